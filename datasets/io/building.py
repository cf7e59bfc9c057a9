"""Turn the parsed columns of a raw table into a `Table`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from cogfit.datasets.io.cells import normalize_text
from cogfit.datasets.io.exclusions import reject_large_losses
from cogfit.datasets.io.files import MAX_TRIALS
from cogfit.datasets.io.headers import get_optional_column
from cogfit.datasets.io.layouts import collapse_to_trials
from cogfit.datasets.io.options import ReadOptions
from cogfit.datasets.io.raw_table import ROW_INDEX, RawTable
from cogfit.datasets.spare_columns import SpareColumns
from cogfit.datasets.table import Column, Table
from cogfit.utils.errors import InputError, format_names


def build_table(
    raw_table: RawTable,
    kind: str,
    columns: Mapping[str, Column] | pd.DataFrame,
    extras: Mapping[str, pd.DataFrame] | None = None,
) -> Table:
    """Combine parsed columns with the name, notes and exclusions of `raw_table`.

    If `columns` is a DataFrame, its index gives the position of each row in `raw_table`.
    """
    frame = pd.DataFrame(columns)
    rows = frame.reset_index(drop=True)
    headers = dict.fromkeys(normalize_text(n) for grid in raw_table.grids.values() for n in grid)
    source = replace(raw_table, cells=raw_table.cells[[ROW_INDEX]], filtered_cells=None)
    table = Table(
        kind=kind,
        rows=rows,
        extras={**(extras or {}), **raw_table.options.build_extras()},
        name=raw_table.name,
        left_out=dict(raw_table.exclusions.totals),
        notes=tuple(raw_table.notes),
        spare=SpareColumns(
            tuple(headers), partial(_read_spare_column, source), frame.index.to_numpy(), rows.index
        ),
    )
    if not table.trials:
        reasons = format_names(table.left_out) or "every count is 0"
        raise InputError(f"{table.name} has no response to score: {reasons}.")
    if table.trials > MAX_TRIALS:
        raise InputError(f"{table.name} has over {MAX_TRIALS:,} trials. Fit it in parts.")
    table = replace(table, exclusions=raw_table.exclusions.tabulate_groups(table))
    reject_large_losses(table)
    return table


def _read_spare_column(
    raw_table: RawTable, name: str, as_text: bool
) -> np.ndarray | pd.Categorical:
    """Read any column of the source, with empty cells for the files that lack it."""
    parts = {key: get_optional_column(grid, name, key) for key, grid in raw_table.grids.items()}
    options = ReadOptions(decimal=raw_table.options.decimal)
    column = replace(raw_table, cells=pd.concat(parts).to_frame(name), options=options, headers={})
    row_indices = raw_table.cells[ROW_INDEX].to_numpy()
    if (trial_indices := raw_table.trial_indices) is not None:
        trial_codes, trials = pd.factorize(trial_indices)
        column.cells = column.cells.iloc[trial_indices.index]
        column.cells = collapse_to_trials(column, name, trial_codes).to_frame()
        row_indices = trials.get_indexer(row_indices)
    column.cells = column.cells.iloc[row_indices]
    return column.read_covariate(name, as_text)
