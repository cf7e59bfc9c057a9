"""Translate the values of columns by the option `codes`."""

import pandas as pd

from cogfit.datasets.io.cells import map_cells, normalize_cell
from cogfit.datasets.io.raw_table import RawTable
from cogfit.utils.errors import format_names


def apply_codes(raw_table: RawTable) -> None:
    for column in raw_table.options.codes:
        raw_table.require_columns(column)
        raw_table.cells[column] = _recode_column(raw_table, column)


def _recode_column(raw_table: RawTable, column: str) -> pd.Series:
    """Replace values. An exact match takes precedence over a case-insensitive one."""
    fold_case = raw_table.options.fold_case
    exact_codes = {
        normalize_cell(old): "" if new is None else normalize_cell(new)
        for old, new in raw_table.options.codes[column].items()
    }
    folded_codes = {fold_case(old): new for old, new in exact_codes.items()}
    cells = raw_table.cells[column]
    text = map_cells(cells, str)
    present_values = set(map(fold_case, text.cat.categories))
    # A note, not an error, since the same codes may be used for files that lack a value.
    if unused := [old for old in exact_codes if fold_case(old) not in present_values]:
        raw_table.notes.append(f"Codes of {column} that match no cell: {format_names(unused)}")
    recoded = map_cells(text, lambda cell: exact_codes.get(cell, folded_codes.get(fold_case(cell))))
    # Other cells keep their type, so that a stored number is not parsed again as text.
    return cells.astype(object).mask(recoded.notna().to_numpy(), recoded.to_numpy(object))
