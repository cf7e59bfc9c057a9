"""Combine grids into one raw table, applying the options for columns, filters, codes and layout."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from cogfit.datasets.io.cells import find_missing_cells, normalize_text
from cogfit.datasets.io.codes import apply_codes
from cogfit.datasets.io.columns import ColumnSources, map_source_columns
from cogfit.datasets.io.filters import ORDERING_OPERATORS, Filter
from cogfit.datasets.io.grids import Source
from cogfit.datasets.io.headers import get_column, get_optional_column, list_matching_headers
from cogfit.datasets.io.layouts import pivot_long_layout, unpivot_counts_layout
from cogfit.datasets.io.menus import combine_option_columns, resolve_menu_positions
from cogfit.datasets.io.options import ReadOptions
from cogfit.datasets.io.raw_table import ROW_INDEX, RawTable
from cogfit.datasets.io.remarks import find_non_data_rows
from cogfit.datasets.io.responses import reject_trial_counter
from cogfit.datasets.io.subjects import assign_subjects, validate_subjects
from cogfit.datasets.schemas.schema import TableSchema
from cogfit.datasets.table import GROUP_COLUMNS
from cogfit.utils.errors import InputError, format_names


def assemble_raw_table(source: Source, schema: TableSchema, options: ReadOptions) -> RawTable:
    """Concatenate the columns that `schema` reads, then recode, filter and reshape the rows."""
    where = {f"filter {i}": Filter.parse(text) for i, text in enumerate(options.where)}
    score = {f"score {i}": Filter.parse(text) for i, text in enumerate(options.score)}
    menu_sources = {f"menu {i}": [header] for i, header in enumerate(options.options_from)}
    sources = map_source_columns(source.grids, schema, options) | menu_sources
    # A filter tests a copy of its column, which the codes leave as it is in the source.
    sources |= {
        column: sources.get(row_filter.column, [row_filter.column])
        for column, row_filter in (where | score).items()
        if row_filter.column in sources or row_filter.column not in GROUP_COLUMNS
    }
    raw_table = RawTable(pd.DataFrame(), options, source.name, source.has_semicolons)
    raw_table.notes = source.notes
    raw_table.sources = sources
    raw_table.headers = {column: " + ".join(headers) for column, headers in sources.items()}
    raw_table.filter_columns = [row_filter.column for row_filter in (where | score).values()]
    _concatenate_grids(raw_table, source, sources, _list_optional_columns(schema, options))
    reject_trial_counter(raw_table)
    apply_codes(raw_table)
    assign_subjects(raw_table, has_multiple_files=len(source.paths) > 1)
    _apply_filters(raw_table, where, score)
    validate_subjects(raw_table)
    _reshape_rows(raw_table, list(menu_sources))
    return raw_table


def _list_optional_columns(schema: TableSchema, options: ReadOptions) -> set[str]:
    needed = ["rt"] if options.rt_window or options.deadline else []
    needed += ["trial"] if options.layout == "long" else []
    return set(schema.optional_columns) - {*options.columns, *options.keep, *needed}


def _concatenate_grids(
    raw_table: RawTable, source: Source, sources: ColumnSources, optional_columns: Collection[str]
) -> None:
    """Set the cells of `raw_table` to the selected columns of all grids, plus the constants."""
    frames = {}
    aborted_files = []
    required = [headers for column, headers in sources.items() if column not in optional_columns]
    for name, grid in source.grids.items():
        is_complete = all(any(list_matching_headers(grid, h) for h in group) for group in required)
        if not is_complete and source.is_aborted(len(grid)):
            aborted_files.append(Path(name))
            continue
        grid = _drop_non_data_rows(raw_table, grid, sources.get("response", ()))
        columns = {
            column: _merge_columns(grid, headers, name).array
            if column not in optional_columns or len(list_matching_headers(grid, headers[0])) == 1
            else np.nan
            for column, headers in sources.items()
        }
        raw_table.grids[name] = grid
        frames[name] = pd.DataFrame(columns, index=grid.index)
    source.add_warning("short files left out, lacking a column", aborted_files)
    _require_merged_headers(source, sources)
    raw_table.cells = pd.concat(frames).assign(**raw_table.options.constants)
    if not len(raw_table):
        raise InputError(f"{raw_table.name} has a header but no trials. Check the file.")
    source.add_warning("files without rows", [Path(n) for n in frames if not len(frames[n])])
    raw_table.cells[ROW_INDEX] = np.arange(len(raw_table))


def _drop_non_data_rows(
    raw_table: RawTable, grid: pd.DataFrame, response_headers: Sequence[str]
) -> pd.DataFrame:
    first_column = grid.iloc[:0, :1]
    starts_with_response = any(list_matching_headers(first_column, h) for h in response_headers)
    is_blank, is_skipped = find_non_data_rows(grid, allows_remarks=not starts_with_response)
    if is_skipped.any():
        raw_table.exclusions.totals["remarks and repeats of the header"] += int(is_skipped.sum())
    is_data = ~is_blank & ~is_skipped
    return grid if is_data.all() else grid[is_data]


def _merge_columns(grid: pd.DataFrame, headers: Sequence[str], source: str) -> pd.Series:
    """Return the one filled cell of each row among `headers`, of which the grid needs one."""
    if len(headers) == 1 or not any(list_matching_headers(grid, header) for header in headers):
        return get_column(grid, headers[0], source)
    columns = [get_optional_column(grid, header, source) for header in headers]
    is_filled = np.column_stack([~find_missing_cells(cells, keep=()) for cells in columns])
    if (is_repeated := is_filled.sum(axis=1) > 1).any():
        row = is_repeated.argmax()
        names = format_names(np.compress(is_filled[row], headers))
        raise InputError(
            f"{source}, row {grid.index[row]}: {names} are all filled, but are merged into one "
            "column. Keep one of them on each row."
        )
    cells = np.column_stack([column.to_numpy(object) for column in columns])
    # Without a filled cell, take a marker such as "none", which may prove to be a label.
    is_written = np.column_stack([~find_missing_cells(c, keep=("none", "na")) for c in columns])
    selected = (2 * is_filled + is_written).argmax(axis=1)
    return pd.Series(cells[np.arange(len(grid)), selected], grid.index, dtype=object)


def _require_merged_headers(source: Source, sources: ColumnSources) -> None:
    """Raise for a merged column that no file has, which is probably misspelled."""
    for headers in sources.values():
        for header in headers[1:] and headers:
            if not any(list_matching_headers(grid, header) for grid in source.grids.values()):
                get_column(next(iter(source.grids.values())), header, source.name)


def _apply_filters(
    raw_table: RawTable, where: Mapping[str, Filter], score: Mapping[str, Filter]
) -> None:
    """Move the rows that fail `where` to `filtered_cells`. Each key is the column to test."""
    all_cells = raw_table.cells
    for column, row_filter in where.items():
        is_match = _match_rows(raw_table, row_filter, column)
        raw_table.drop_rows(~is_match, f"rows that fail the filter {row_filter}")
    if where:
        is_kept = np.isin(all_cells[ROW_INDEX], raw_table.cells[ROW_INDEX], kind="table")
        raw_table.filtered_cells = all_cells[~is_kept]
        raw_table.cells = raw_table.cells.drop(columns=list(where), errors="ignore")
    for column, row_filter in score.items():
        raw_table.cells[column] = _match_rows(raw_table, row_filter, column)
        raw_table.score_columns[column] = f"responses not scored, since they fail {row_filter}"


def _match_rows(raw_table: RawTable, row_filter: Filter, column: str) -> np.ndarray:
    """Test the source's values. A name that only a code or file gives is also accepted."""
    if row_filter.column in GROUP_COLUMNS:
        raw_table.require_columns(row_filter.column)
        is_ordering = row_filter.symbol in ORDERING_OPERATORS
        is_in_source = column in raw_table and (
            is_ordering or row_filter.find_equal_rows(raw_table, column).any()
        )
        column = column if is_in_source else row_filter.column
    return row_filter.match_rows(raw_table, column)


def _reshape_rows(raw_table: RawTable, menu_columns: Sequence[str]) -> None:
    options = raw_table.options
    if options.layout == "long":
        pivot_long_layout(raw_table)
    elif options.layout == "counts":
        unpivot_counts_layout(raw_table)
    if menu_columns:
        combine_option_columns(raw_table, menu_columns)
    elif options.response_is == "position":
        resolve_menu_positions(raw_table)


def describe_unused_columns(raw_table: RawTable) -> list[str]:
    """Return a note that lists the source's columns that the parsed table did not read, if any."""
    used = {header.casefold() for headers in raw_table.sources.values() for header in headers}
    headers = dict.fromkeys(normalize_text(n) for grid in raw_table.grids.values() for n in grid)
    unused = [header for header in headers if header.casefold() not in used]
    return [f"Columns not used: {format_names(unused)}"] if unused else []
