"""Rows of a grid that hold no data: blanks, remarks, rules, totals and further headers."""

import re

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from cogfit.datasets.io.cells import convert_to_array, convert_to_text, normalize_text

TOTAL_WORDS = ("total", "totals", "sum", "mean", "average")
# Qualtrics writes the questions and their identifiers as rows below the header.
_QUALTRICS_CELL = re.compile(r'Response ID|\{"ImportId":.*')
_QUALTRICS_ROW_COUNT = 2
_MAX_EXAMINED_ROWS = 50


def find_non_data_rows(
    grid: pd.DataFrame, *, allows_remarks: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the blank rows, and of the other rows that are no trial.

    With `allows_remarks`, those include a row such as "END OF FILE" that fills only its first cell.
    """
    is_blank = np.zeros(len(grid), dtype=bool)
    is_skipped = np.zeros(len(grid), dtype=bool)
    if grid.empty:
        return is_blank, is_skipped
    if (candidates := _find_candidates(grid)).size:
        text = convert_to_array(grid.iloc[candidates])
        is_empty = text == ""
        is_blank[candidates] = is_empty.all(axis=1)
        is_skipped[candidates] = (text == [normalize_text(name) for name in grid]).all(axis=1)
        if grid.shape[1] > 2:
            is_remark = is_empty[:, 1:].all(axis=1) & allows_remarks
            is_rule = np.strings.startswith(text.astype("T"), "---").all(axis=1)
            is_skipped[candidates] |= is_remark | is_rule
    is_skipped[: _count_qualtrics_rows(grid)] = True
    if grid.shape[1] > 1 and (filled_rows := np.flatnonzero(~is_blank & ~is_skipped)).size:
        is_skipped[filled_rows[-1]] = _is_total_row(grid, filled_rows[-1])
    return is_blank, is_skipped & ~is_blank


def _find_candidates(grid: pd.DataFrame) -> np.ndarray:
    """Exclude rows that have data after the first cell, until few enough remain to examine."""
    rows = np.arange(len(grid))
    # Each column tests only the remaining rows, and a numeric one needs no conversion to text.
    is_text = [not is_numeric_dtype(dtype) for dtype in grid.dtypes]
    for index in sorted(range(1, grid.shape[1]) or [0], key=is_text.__getitem__):
        if len(rows) <= _MAX_EXAMINED_ROWS:
            break
        name = grid.columns[index]
        cells = grid.iloc[:, index]
        cells = cells if len(rows) == len(cells) else cells.iloc[rows]
        if is_numeric_dtype(cells):
            rows = rows[cells.isna().to_numpy()]
        else:
            text = convert_to_text(cells)
            is_match = text.isin(["", normalize_text(name)]) | text.str.startswith("---")
            rows = rows[is_match.to_numpy(bool)]
    return rows


def _count_qualtrics_rows(grid: pd.DataFrame) -> int:
    rows = grid.head(_QUALTRICS_ROW_COUNT).to_numpy(object)
    has_marker = [any(_QUALTRICS_CELL.fullmatch(str(cell)) for cell in row) for row in rows]
    return max((index + 1 for index, is_header in enumerate(has_marker) if is_header), default=0)


def _is_total_row(grid: pd.DataFrame, index: int) -> bool:
    """Whether the row starts with a word such as "Total", which no other row does."""
    word = normalize_text(grid.iloc[index, 0])
    is_total = word.casefold().removesuffix(":") in TOTAL_WORDS
    return is_total and (convert_to_text(grid.iloc[:, 0]) == word).sum() == 1
