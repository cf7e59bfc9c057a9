"""Resolve a DATA argument of the command line to a data set, a design or files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cogfit.datasets.catalog.registry import DATASET_NAMES, load
from cogfit.datasets.designs.registry import DESIGNS, design, replicate_subjects
from cogfit.datasets.io.filter_effects import describe_filter_effects
from cogfit.datasets.io.filters import Filter
from cogfit.datasets.io.options import format_option
from cogfit.datasets.io.raw_table import ROW_INDEX, RawTable
from cogfit.datasets.io.reading import read
from cogfit.datasets.table import Table
from cogfit.utils.errors import InputError, make_unknown_name_error


def open_data(names: Sequence[str], reading: Mapping[str, Any]) -> Table:
    """Open a data set of the catalog, or files. `reading` holds keywords of `cogfit.read`."""
    name = names[0]
    if len(names) == 1 and name in DATASET_NAMES:
        _reject_reading_options(f"{name} is in the catalog", name, reading)
        table = load(name)
        if not isinstance(table, Table):
            raise InputError(f"{name} contains no trials. Use `cogfit reproduce {name}`.")
        return _apply_filters(table, reading)
    if not Path(name).exists() and name == Path(name).stem:
        valid_names = list(DATASET_NAMES)
        if "design" in reading:
            valid_names += DESIGNS
        raise make_unknown_name_error("file or data set", name, valid_names)
    return read(list(names), **reading)


def open_design(
    names: Sequence[str], reading: Mapping[str, Any], options: Mapping[str, Any], seed: int = 0
) -> Table:
    """Open a built-in design with `options` and a default `seed`, or the design of any table."""
    name = names[0]
    if len(names) == 1 and name in DESIGNS:
        _reject_reading_options(f"{name} is a built-in design", name, reading)
        table = design(name, **{"seed": seed, **options})
        return _apply_filters(table, reading)
    if unused := sorted(options.keys() - {"subjects"}):
        raise InputError(f"Only built-in designs have options. Leave out {unused[0]}.")
    table = open_data(names, {**reading, "design": True}).design()
    return replicate_subjects(table, options["subjects"]) if "subjects" in options else table


def _reject_reading_options(description: str, name: str, reading: Mapping[str, object]) -> None:
    if unused := sorted(reading.keys() - {"where", "score", "design"}):
        raise InputError(
            f"{description}, and takes no reading option but --where and --score: leave out "
            f"{format_option(unused[0])}. For a file or directory of that name, write ./{name}"
        )


def _apply_filters(table: Table, reading: Mapping[str, Any]) -> Table:
    """Apply the options `where` and `score` to a table that has already been read."""
    where = [Filter.parse(text) for text in reading.get("where", ())]
    score = [Filter.parse(text) for text in reading.get("score", ())]
    if not (where or score):
        return table
    rows = table.include_columns(row_filter.column for row_filter in where + score).rows
    all_cells = pd.concat({table.name: rows.assign(**{ROW_INDEX: range(len(rows))})})
    raw_table = RawTable(all_cells, name=table.name)
    for row_filter in where:
        is_match = row_filter.match_rows(raw_table, row_filter.column)
        raw_table.drop_rows(~is_match, f"rows that fail {row_filter}")
    is_kept = np.isin(all_cells[ROW_INDEX], raw_table.cells[ROW_INDEX])
    raw_table.filtered_cells = all_cells[~is_kept]
    counts = table.counts[is_kept]
    for row_filter in score:
        is_match = row_filter.match_rows(raw_table, row_filter.column)
        reason = f"responses not scored, since they fail {row_filter}"
        counts = raw_table.exclude_from_likelihood(counts, ~is_match, reason, is_loss=False)
    if not counts.any():
        raise InputError(f"{table.name} has no response that passes the filters. Relax them.")
    return replace(
        table.subset(is_kept).assign(count=counts),
        left_out={**table.left_out, **raw_table.exclusions.totals},
        exclusions=raw_table.exclusions.tabulate_groups(table),
        notes=(*table.notes, *raw_table.notes, *describe_filter_effects(raw_table, table)),
    )
