"""Find the header among the leading rows of a file, and the data rows below it."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from cogfit.datasets.io.cells import convert_to_array, normalize_text
from cogfit.utils.errors import InputError, format_names, make_unknown_name_error

type TextRows = Sequence[Sequence[str]]

HEADER_SEARCH_ROWS = 100
MAX_NAME_LENGTH = 40


class MissingHeaderError(InputError):
    """A readable file has none of the expected columns. It has at least `row_count` rows."""

    row_count = 0


@dataclass(frozen=True)
class HeaderRule:
    """How to recognize the header of a file.

    Attributes
    ----------
    names : sequence of str
        Any one of these identifies the header.
    is_present : bool or None
        Whether there is a header. If None, there is one unless `names` starts with a number.
    is_matrix : bool
        Whether the header may lack all `names`, and leave the column of stimuli unnamed.
    """

    names: Sequence[str]
    is_present: bool | None = True
    is_matrix: bool = False

    @property
    def is_numbered(self) -> bool:
        """Whether columns are named by their numbers."""
        return self.names[0].isdecimal() if self.is_present is None else not self.is_present

    @cached_property
    def _folded_names(self) -> set[str]:
        return {normalize_text(name).casefold() for name in self.names}

    def match_names(self, cells: Iterable[object]) -> bool:
        return any(normalize_text(cell).casefold() in self._folded_names for cell in cells)

    def find_row(self, rows: TextRows) -> int | None:
        """Find the first of the widest rows that qualify, since a title may have a name too."""
        filled = (index for index, row in enumerate(rows) if measure_width(row))
        if self.is_numbered:
            return next(filled, None)
        indices = [index for index, row in enumerate(rows) if self.match_names(row)]
        candidates = filled if self.is_matrix and not indices else indices
        return max(candidates, key=lambda index: measure_width(rows[index]), default=None)

    def make_error(self, path: Path, rows: TextRows) -> MissingHeaderError:
        widest_row = max(rows, key=measure_width, default=[])
        names = (repr(name[:MAX_NAME_LENGTH])[1:-1] for name in widest_row)
        error = MissingHeaderError(
            f"{path} has no column {self.names[0]!r}. Its columns seem to be: "
            f"{format_names(names, 30)}. Map your columns with --column NAME=YOURS, as in "
            "--column response=key, or --column response=3 if there is no header."
            if measure_width(widest_row)
            else f"{path} is empty. It needs a header and one row per trial."
        )
        error.row_count = len(rows)
        return error


def measure_width(row: Sequence[str]) -> int:
    """Count cells up to the last filled one, since R and pandas leave the index column unnamed."""
    return max((index + 1 for index, cell in enumerate(row) if cell.strip()), default=0)


def list_leading_rows(cells: pd.DataFrame) -> list[list[str]]:
    rows = cells.head(HEADER_SEARCH_ROWS).to_numpy(object).tolist()
    return [["" if pd.isna(cell) else str(cell).strip() for cell in row] for row in rows]


def split_header(
    path: Path, cells: pd.DataFrame, header_index: int, rule: HeaderRule
) -> pd.DataFrame:
    """Return the rows below the header, under its names and indexed by row number."""
    cells = cells.set_axis(pd.RangeIndex(1, len(cells) + 1)).iloc[header_index:]
    if rule.is_numbered:
        if rule.is_present is None:
            _reject_possible_header(path, list_leading_rows(cells), rule)
        return cells.set_axis([str(index + 1) for index in range(cells.shape[1])], axis=1)
    names = [normalize_text(name) for name in list_leading_rows(cells.head(1))[0]]
    if rule.is_matrix and not names[0] and not rule.match_names(names):
        names[0] = "stimulus"
    body = cells.iloc[1:].set_axis(names, axis=1)
    has_extra_cells = (convert_to_array(body.iloc[:, measure_width(names) :]) != "").any(axis=1)
    if has_extra_cells.any():
        raise InputError(
            f"{path}, row {body.index[has_extra_cells.argmax()]}: more cells than the header has. "
            "Name every column, and put quotes around cells that contain the separator."
        )
    return body.loc[:, body.columns != ""]


def _reject_possible_header(path: Path, rows: TextRows, rule: HeaderRule) -> None:
    """Raise if the first row has the column number as a cell, or only words that never recur."""
    first_row, *other_rows = rows
    other_cells = {cell for row in other_rows for cell in row}
    is_unlike_data = all(cell[:1].isalpha() and cell not in other_cells for cell in first_row)
    if rule.match_names(first_row) or is_unlike_data:
        raise InputError(
            f"{path}: the first row could be a header or a trial. If it is a trial, use "
            "--no-header (in Python, header=False). Otherwise use --header, and name the columns."
        )


def list_matching_headers(grid: pd.DataFrame, name: str) -> list[Hashable]:
    """List the headers that equal `name`, or else those that differ only in letter case."""
    name = normalize_text(name)
    matches = _index_headers(tuple(grid.columns.tolist())).get(name.casefold(), [])
    return [header for header in matches if normalize_text(header) == name] or matches


@lru_cache(maxsize=1)
def _index_headers(headers: tuple[Hashable, ...]) -> dict[str, list[Hashable]]:
    """Group headers by folded text, once for the many lookups in one grid."""
    groups: dict[str, list[Hashable]] = {}
    for header in headers:
        groups.setdefault(normalize_text(header).casefold(), []).append(header)
    return groups


def get_column(grid: pd.DataFrame, name: str, source: str) -> pd.Series:
    matches = list_matching_headers(grid, name)
    if not matches:
        raise make_unknown_name_error(f"column of {source}:", name, map(str, grid))
    if len(matches) > 1:
        raise InputError(f"{source} has the column {name!r} twice. Rename or remove one.")
    return grid[matches[0]]


def get_optional_column(grid: pd.DataFrame, name: str, source: str) -> pd.Series:
    """Like `get_column`, but an absent column is empty."""
    if list_matching_headers(grid, name):
        return get_column(grid, name, source)
    return pd.Series(np.nan, grid.index)
