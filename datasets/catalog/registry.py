"""The registry of data sets, and the conversion of a `data` argument to a table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, overload

import pandas as pd

from cogfit.datasets.catalog import (
    badham2017,
    chen2014,
    example,
    krajbich2011,
    piantadosi2016,
    rouder2005,
    sepulveda2020,
    wills2000,
)
from cogfit.datasets.catalog.chen2014 import Animals
from cogfit.datasets.catalog.downloads import DatasetSource
from cogfit.datasets.io.grids import convert_to_pandas, is_frame
from cogfit.datasets.io.reading import read
from cogfit.datasets.schemas.training import PHASES
from cogfit.datasets.table import Table
from cogfit.utils.errors import require_known


@dataclass(frozen=True)
class CatalogEntry:
    """A data set's provenance, and the function that loads it."""

    source: DatasetSource
    load: Callable[[], Table | Animals]


CATALOG = {
    entry.source.name: entry
    for entry in (
        CatalogEntry(example.SOURCE, example.load_example),
        CatalogEntry(wills2000.SOURCE, wills2000.load_wills2000),
        CatalogEntry(chen2014.SOURCE, chen2014.load_chen2014),
        CatalogEntry(rouder2005.SOURCE, rouder2005.load_rouder2005),
        CatalogEntry(sepulveda2020.FOOD_SOURCE, sepulveda2020.load_food),
        CatalogEntry(sepulveda2020.DOTS_SOURCE, sepulveda2020.load_dots),
        CatalogEntry(krajbich2011.SOURCE, krajbich2011.load_krajbich2011),
        CatalogEntry(piantadosi2016.SOURCE, piantadosi2016.load_piantadosi2016),
        CatalogEntry(badham2017.SOURCE, badham2017.load_badham2017),
    )
}
DATASET_NAMES = tuple(CATALOG)
# The data sets that need a download.
PUBLIC_DATASETS = tuple(name for name, entry in CATALOG.items() if entry.source.files)


def get_source(name: str) -> DatasetSource:
    require_known("data set", [name], DATASET_NAMES)
    return CATALOG[name].source


@overload
def load(
    name: Literal[
        "example",
        "wills2000",
        "rouder2005",
        "sepulveda2020",
        "sepulveda2020-dots",
        "krajbich2011",
        "piantadosi2016",
        "badham2017",
    ],
) -> Table: ...
@overload
def load(name: Literal["chen2014"]) -> Animals: ...
@overload
def load(name: str) -> Table | Animals: ...
def load(name: str) -> Table | Animals:
    """Load a data set from the catalog, downloading it on first use.

    Files are stored under ``$COGFIT_DATA`` if that is set, and otherwise in the cache directory.
    Their SHA-256 checksums are verified on every call.

    Parameters
    ----------
    name : str
        The data set. ``"example"`` is simulated and needs no download. The command
        ``cogfit datasets`` lists the others, each with its citation and terms of use.

    Returns
    -------
    Table or Animals
        The trials. ``"chen2014"`` has no trials, and returns the paper's model inputs.

    Raises
    ------
    InputError
        If `name` is unknown, or a file cannot be downloaded or has the wrong checksum.

    Examples
    --------
    >>> import cogfit
    >>> data = cogfit.datasets.load("example")
    >>> data.trials, data.labels
    (3840, ('A', 'B', 'C', 'D'))
    """
    source = get_source(name)
    data = CATALOG[name].load()
    if isinstance(data, Table):
        return replace(data, name=name, citation=source.citation)
    return data


def convert_to_table(data: Table | pd.DataFrame, *, like: Table | None = None) -> Table:
    """Return a table unchanged, or read a DataFrame.

    With `like`, the DataFrame holds new trials of that table's kind, and needs no responses. If it
    has no training rows, each trial follows all those of its subject and condition in `like`.
    """
    if isinstance(data, Table):
        return data
    if not is_frame(data):
        raise TypeError(
            f"Expected a table of trials, not {type(data).__name__}. "
            "Use cogfit.read(path), cogfit.datasets.load(name) or a DataFrame."
        )
    return read(data) if like is None else _read_new_trials(convert_to_pandas(data), like)


def _read_new_trials(frame: pd.DataFrame, like: Table) -> Table:
    is_design = {"response", "yes"}.isdisjoint(str(name).casefold() for name in frame)
    labels = () if like.kind == "comparison" else like.labels
    training = like.extras.get("training")
    phases = frame["phase"].unique() if "phase" in frame else ()
    if any(PHASES.get(str(phase).casefold()) in ("training", "learning") for phase in phases):
        training = None
    if training is not None:
        # Drop `condition`: rows of a condition that `frame` lacks would apply to all others.
        training_rows = training.drop(columns="condition", errors="ignore")
        test_rows = frame.assign(phase="test", count=frame.get("count", 1))
        frame = pd.concat([training_rows.assign(phase="training", count=1), test_rows])
    table = read(frame, kind=like.kind, labels=labels, attributes=like.attributes, design=is_design)
    if training is not None:
        table = replace(table, extras={**table.extras, "training": training})
    return _include_kept_columns(table, like)


def _include_kept_columns(table: Table, like: Table) -> Table:
    """Add the spare columns that `like` has. Those that are text in `like` stay text."""
    headers = {name.casefold() for name in table.spare.names} - {"label", "missed"}
    columns = {
        name: table.spare.read_column(name, as_text=like.rows[name].dtype == "category")
        for name in like.rows
        if name not in table and name.casefold() in headers
    }
    return table.assign(**columns)
