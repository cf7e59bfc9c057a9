"""The items of a comparison table: stated magnitudes, or features and examples to learn from.

The table of items has `item` and any of `magnitude`, `variance`, `feature_NAME` and `example`; with
several dimensions, `magnitude_DIMENSION` and so on. A table of ordered pairs has `greater` and
`lesser`. Where nothing else gives magnitudes, they are the ranks that the pairs imply.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogfit.datasets.io.cells import convert_to_text, match_names, normalize_text
from cogfit.datasets.io.grids import is_frame, open_source
from cogfit.datasets.io.headers import HeaderRule
from cogfit.datasets.io.options import ReadOptions
from cogfit.datasets.io.raw_table import RawTable
from cogfit.datasets.schemas.comparison_orders import rank_premise_items
from cogfit.datasets.schemas.comparison_ranges import list_group_columns
from cogfit.datasets.table import Column, make_categorical
from cogfit.utils.errors import InputError, format_names

EXAMPLE_KEYWORDS = {"positive": "positive", "negative": "negative"}
MAX_FEATURES = 5_000
PAIR_COLUMNS = ("greater", "lesser")


def read_items(trials: RawTable) -> dict[str, pd.DataFrame]:
    """Read the option `items` into the extras "items" and, if there are ordered pairs, "pairs"."""
    raw_tables = [
        raw_table
        for source in trials.options.list_item_sources()
        for raw_table in _open_raw_tables(source, trials)
    ]
    item_tables = [raw_table for raw_table in raw_tables if "item" in raw_table]
    pair_tables = [raw_table for raw_table in raw_tables if "item" not in raw_table]
    if not raw_tables or len(item_tables) > 1 or len(pair_tables) > 1:
        names = format_names(raw_table.name for raw_table in raw_tables)
        raise InputError(
            f"The items ({names}) need one table with the column 'item', one with the columns "
            "'greater' and 'lesser', or one of each."
        )
    has_magnitudes = any(map(_has_magnitudes, item_tables))
    if not (has_magnitudes or pair_tables):
        raise InputError(
            f"{item_tables[0].name} needs a column 'magnitude', or columns 'feature_NAME'. To "
            "estimate the magnitudes, omit that table and use magnitudes=free."
        )
    extras = {"items": _parse_items(item_tables[0], trials)} if item_tables else {}
    if not pair_tables:
        return extras
    pairs = _parse_pairs(pair_tables[0], extras.get("items"))
    if has_magnitudes:
        _reject_grouped_pairs(pair_tables[0], item_tables[0].name)
        return extras | {"pairs": pairs}
    pairs = pairs.drop(columns="dimension", errors="ignore")
    pairs = pairs.assign(**_read_groups(pair_tables[0], trials))
    items = rank_premise_items(pairs, pair_tables[0].name)
    if item_tables:
        items = items.merge(extras["items"], how="left")
    keys = {name: make_categorical(items[name]) for name in ("item", *list_group_columns(items))}
    trials.notes.append("Magnitudes are ranks in the order that the pairs imply")
    return {"items": items.assign(**keys), "pairs": pairs}


def read_variances(raw_table: RawTable, column: str, *, required: bool = True) -> np.ndarray:
    variances = raw_table.read_numbers(column, required=required)
    raw_table.raise_for_invalid_rows(variances <= 0, column, "must be above 0. Correct it.")
    return variances


def _has_magnitudes(raw_table: RawTable) -> bool:
    """Whether a table of items states magnitudes, or has the features to learn them from."""
    return bool(
        raw_table.list_columns("feature") or _list_dimension_columns(raw_table, "magnitude")
    )


def _read_groups(raw_table: RawTable, trials: RawTable) -> dict[str, Column]:
    """Read the group columns that the trials have too. Any other must be constant."""
    groups: dict[str, Column] = {}
    for name in list_group_columns(raw_table.cells):
        levels = raw_table.read_names(name, fold_case=name != "subject")
        if name in trials:
            groups[name] = levels
        elif len(levels.categories) > 1:
            raise InputError(
                f"{raw_table.name} differs by {name!r}, and {trials.name} has no such column. "
                f"Add it, or name yours: --column {name}=NAME."
            )
    return groups


def _reject_grouped_pairs(raw_table: RawTable, items_name: str) -> None:
    for name in list_group_columns(raw_table.cells):
        if name != "dimension":
            raise InputError(
                f"{raw_table.name} has the column {name!r}, but the magnitudes of {items_name} "
                f"cannot be learned by {name}. For an order per {name}, give the pairs without "
                f"{items_name}. To pool the pairs, remove that column."
            )


def _open_raw_tables(source: Any, trials: RawTable) -> list[RawTable]:
    if not (is_frame(source) or isinstance(source, str | Path)):
        raise InputError(f"`items` must be a path or a DataFrame, got {source!r:.40}.")
    raw_tables = []
    item_options = ReadOptions(decimal=trials.options.decimal, encoding=trials.options.encoding)
    opened = open_source(source, HeaderRule(["item", "greater"]), item_options)
    trials.notes += opened.notes
    for name, grid in opened.grids.items():
        grid = grid.rename(
            columns=lambda column: "_".join(normalize_text(column).casefold().split())
        )
        if grid.columns.has_duplicates:
            duplicate = grid.columns[grid.columns.duplicated()][0]
            raise InputError(f"{name} has the column {duplicate!r} twice. Rename or remove one.")
        is_filled = (grid.apply(convert_to_text) != "").any(axis=1)
        cells = pd.concat({name: grid[is_filled]})
        raw_tables.append(RawTable(cells, item_options, name, opened.has_semicolons))
    return raw_tables


def _list_dimension_columns(raw_table: RawTable, prefix: str) -> list[str]:
    """List the column `prefix`, if it exists, and the columns `prefix_DIMENSION`."""
    columns = raw_table.list_columns(prefix)
    return [prefix, *columns] if prefix in raw_table else columns


def _parse_items(raw_table: RawTable, trials: RawTable) -> pd.DataFrame:
    features = raw_table.list_columns("feature")
    if len(features) > MAX_FEATURES:
        raise InputError(f"{raw_table.name} has over {MAX_FEATURES:,} features. Remove some.")
    table: dict[str, Column] = {"item": raw_table.read_names("item")}
    if pd.Series(table["item"]).duplicated().any() and not features:
        table |= _read_groups(raw_table, trials)
    raw_table.raise_for_invalid_rows(
        pd.DataFrame(table).duplicated(), "item", "appears twice. Give each item one row."
    )
    table |= {
        name: read_variances(raw_table, name, required=False)
        for name in _list_dimension_columns(raw_table, "variance")
    }
    table |= {
        name: raw_table.read_numbers(name, required=False)
        for name in _list_dimension_columns(raw_table, "magnitude")
    }
    table |= {
        name: make_categorical(raw_table.read_keywords(name, EXAMPLE_KEYWORDS))
        for name in _list_dimension_columns(raw_table, "example")
    }
    return pd.DataFrame(table | {name: raw_table.read_numbers(name) for name in features})


def _parse_pairs(raw_table: RawTable, items: pd.DataFrame | None) -> pd.DataFrame:
    for column in PAIR_COLUMNS:
        if column not in raw_table:
            raise InputError(
                f"{raw_table.name} needs the column 'item', or the columns 'greater' and 'lesser'."
            )
    if items is None:
        spellings = [name for column in PAIR_COLUMNS for name in raw_table.read_names(column)]
        names = list({name.casefold(): name for name in reversed(spellings)}.values())
    else:
        names = list(items["item"])
    pairs: dict[str, Column] = {}
    for column in PAIR_COLUMNS:
        matches = match_names(raw_table.cells[column], names)
        raw_table.raise_for_invalid_rows(
            matches.isna(), column, "is not in the table of items. Add it, or correct it."
        )
        pairs[column] = make_categorical(matches)
    is_same_item = np.asarray(pairs["greater"]) == np.asarray(pairs["lesser"])
    raw_table.raise_for_invalid_rows(
        is_same_item, "lesser", "is also the greater item. Remove the row."
    )
    if "dimension" in raw_table:
        pairs["dimension"] = raw_table.read_names("dimension", fold_case=True)
    return pd.DataFrame(pairs)
