"""Delimited text: cells separated by commas, semicolons, tabs, bars or spaces."""

import csv
import io
import re
from itertools import islice
from pathlib import Path

import pandas as pd

from cogfit.datasets.io.headers import HEADER_SEARCH_ROWS, HeaderRule, split_header
from cogfit.utils.errors import InputError

# In order of precedence, in a file without a header.
SEPARATORS = "\t;,| "
SAMPLE_LENGTH = 2**20


def parse_delimited(path: Path, text: str, rule: HeaderRule) -> tuple[pd.DataFrame, str]:
    """Return the cells below the header, and the separator."""
    separator, header_index, width = _find_layout(path, text[:SAMPLE_LENGTH], rule)
    cells = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=r"\s+" if separator == " " else separator,
        names=range(width),
        dtype="str",
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    grid = split_header(path, cells, header_index, rule)
    if '"' in text and _count_lines(text) > len(cells):
        _reject_swallowed_rows(path, grid, separator)
    if separator == " ":
        _reject_short_rows(path, grid)
    return grid, separator


def _count_lines(text: str) -> int:
    break_count = text.count("\n") + text.count("\r") - text.count("\r\n")
    return break_count + (not text.endswith(("\n", "\r")))


def _split_rows(sample: str, separator: str) -> list[list[str]]:
    # The limit is global, and its default is below the length of a cell of mouse coordinates.
    csv.field_size_limit(max(csv.field_size_limit(), SAMPLE_LENGTH))
    rows = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True)
    return list(islice(rows, HEADER_SEARCH_ROWS))


def _find_layout(path: Path, sample: str, rule: HeaderRule) -> tuple[str, int, int]:
    """Return the separator that gives the widest header, the header's index, and a row's width."""
    rows = {separator: _split_rows(sample, separator) for separator in SEPARATORS}
    indices = {separator: rule.find_row(rows[separator]) for separator in SEPARATORS}
    headers = {key: rows[key][index] for key, index in indices.items() if index is not None}
    if " " in headers and _has_other_separator(sample, indices[" "] or 0):
        del headers[" "]
    if not headers:
        separator = max(SEPARATORS, key=lambda key: _rank_separator(key, rows[key]))
        raise rule.make_error(path, rows[separator])
    if rule.is_numbered:
        separator = max(headers, key=lambda key: _rank_separator(key, rows[key]))
    else:
        # A file of one column is comma-separated, since a comma in a cell would be quoted.
        separator = max(headers, key=lambda key: (len(headers[key]), key == ","))
    return separator, indices[separator] or 0, max(map(len, rows[separator]))


def _has_other_separator(sample: str, row_index: int) -> bool:
    """Whether that row has a tab, semicolon or comma outside quotes."""
    rows = _split_rows(re.sub('"[^"]*"', "", sample), " ")[row_index : row_index + 1]
    return any(re.search("[\t;,]", cell) for row in rows for cell in row)


def _rank_separator(separator: str, rows: list[list[str]]) -> tuple[bool, int]:
    """Without a header, prefer a separator that splits most rows, and then by precedence."""
    widths = [len(row) for row in rows if row]
    return 2 * sum(width > 1 for width in widths) > len(widths), -SEPARATORS.index(separator)


def _reject_swallowed_rows(path: Path, grid: pd.DataFrame, separator: str) -> None:
    """Raise for a quoted cell that has a row's worth of separators for each of its line breaks."""
    for name, cells in grid.items():
        multiline = cells[cells.str.contains(r"[\r\n]")]
        if multiline.empty:
            continue
        separator_counts = multiline.str.count(f"[{separator}]")
        is_rows = separator_counts >= multiline.str.count(r"\r\n|\r|\n") * (grid.shape[1] - 1)
        # Prose and markup may have as many commas, but they put spaces after them.
        is_rows &= 2 * multiline.str.count(f"[{separator}] ") < separator_counts
        if is_rows.any():
            raise InputError(
                f"{path}, row {is_rows.idxmax()}, column {name!r}: a quote opens a cell that "
                "takes in the following rows. Close or remove the quote. If this is one cell, "
                "remove its line breaks."
            )


def _reject_short_rows(path: Path, grid: pd.DataFrame) -> None:
    """Raise if a row lacks a cell, since spaces do not show which. One cell is a remark."""
    is_filled = grid.fillna("") != ""
    is_short = is_filled.iloc[:, 1:2].any(axis=1) & ~is_filled.iloc[:, -1]
    if is_short.any():
        raise InputError(
            f"{path}, row {is_short.idxmax()}: fewer cells than the other rows, in a file "
            "separated by spaces. Write NA for each empty cell."
        )
