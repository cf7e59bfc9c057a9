"""Menus: the options that a trial offers, written as `A|B`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cogfit.datasets.io.cells import map_cells, match_cells, match_names, normalize_cell
from cogfit.datasets.io.raw_table import RawTable
from cogfit.datasets.table import find_distinct_rows, make_categorical
from cogfit.utils.errors import InputError, format_names

MAX_OPTIONS = 50
MAX_LABELS = 2_000
# Tables and likelihoods hold arrays of shape (rows, labels).
MAX_ROW_LABEL_PAIRS = 1_000_000_000


def split_menu(menu: str) -> list[str]:
    return [normalize_cell(item) for item in menu.split("|") if item.strip()]


def join_menus(codes: np.ndarray, names: Sequence[str]) -> pd.Categorical:
    """Join each row of `codes`, shape (rows, positions), which index `names` or are -1."""
    first_rows, menu_indices = find_distinct_rows(codes)
    name_array = np.asarray(names, dtype=object)
    menus = ["|".join(name_array[row[row >= 0]]) for row in codes[first_rows]]
    return pd.Categorical(menus)[menu_indices]


def reject_menu_separator(raw_table: RawTable, column: str) -> None:
    raw_table.raise_for_invalid_rows(
        match_cells(raw_table.cells[column], lambda cell: "|" in cell),
        column,
        "names one option but contains |, which separates options. Rename it.",
    )


def require_label_limit(raw_table: RawTable, label_count: int, row_count: int) -> None:
    if label_count > MAX_LABELS or label_count * row_count > MAX_ROW_LABEL_PAIRS:
        raise InputError(
            f"{raw_table.name} has {label_count:,} different options in {row_count:,} rows. The "
            f"limits are {MAX_LABELS:,} options and {MAX_ROW_LABEL_PAIRS:,} rows × options. Check "
            "the response column, or fit the table in parts."
        )


def list_marker_labels(raw_table: RawTable) -> list[str]:
    """List the names that are options although they look missing: stated ones, and `none`.

    Software marks a missing value as `None` or `NA`, so only a response in lowercase counts.
    """
    if raw_table.options.labels:
        return list(raw_table.options.labels)
    if "response" not in raw_table or raw_table.options.response_is == "position":
        return ["none", "na"]
    responses = map_cells(raw_table.cells["response"], str).cat.categories
    return [name for name in ("none", "na") if name in responses]


def combine_option_columns(raw_table: RawTable, columns: Sequence[str]) -> None:
    """Set `options` from columns that each name one. A row with fewer than two offers all."""
    keep = list_marker_labels(raw_table)
    for column in columns:
        reject_menu_separator(raw_table, column)
    stacked = pd.concat([raw_table.read_text(column, keep).astype("str") for column in columns])
    codes, names = pd.factorize(stacked)
    codes = codes.reshape(len(columns), -1).T
    if raw_table.options.response_is == "position":
        _replace_positions(raw_table, codes, names)
    has_menu = (codes >= 0).sum(axis=1, keepdims=True) > 1
    raw_table.cells["options"] = join_menus(np.where(has_menu, codes, -1), names)


def resolve_menu_positions(raw_table: RawTable) -> None:
    """Replace each response by the option at that position of the column `options`."""
    raw_table.require_columns("options")
    menus = map_cells(raw_table.cells["options"], str)
    names = menus.cat.categories
    items = pd.DataFrame([dict(enumerate(split_menu(menu)[:MAX_OPTIONS])) for menu in names])
    codes, options = pd.factorize(items.to_numpy(object).ravel())
    _replace_positions(raw_table, codes.reshape(items.shape)[menus.cat.codes], options)


def _replace_positions(raw_table: RawTable, codes: np.ndarray, names: Sequence[str]) -> None:
    """Replace positions, counted from 1, by the options in `codes`, shape (rows, positions)."""
    raw_table.require_columns("response")
    has_menu = (codes >= 0).any(axis=1)
    is_answered = has_menu & ~raw_table.find_empty_rows("response")
    positions = raw_table.parse_numbers("response").values
    is_position = np.isin(positions, np.arange(codes.shape[1]) + 1)
    response_codes = np.full(len(codes), -1)
    response_codes[is_position] = codes[is_position, positions[is_position].astype(int) - 1]
    raw_table.raise_for_invalid_rows(
        is_answered & (response_codes < 0),
        "response",
        "is not the position of an option, counted from 1. Translate each response, as in "
        "--code response:0=1 --code response:1=2, or mark it as missed: --code response:OLD=",
    )
    raw_table.cells["response"] = pd.Categorical.from_codes(response_codes, list(names))


def read_menus(raw_table: RawTable, labels: Sequence[str]) -> pd.Categorical:
    """Read each row's menu, with its options in the order of `labels`."""
    text = map_cells(raw_table.read_text("options"), str)
    menus = [split_menu(menu) or labels for menu in text.cat.categories]
    items = pd.Series([item for menu in menus for item in menu], dtype="str")
    label_indices = make_categorical(match_names(items, labels), labels).codes
    parts = np.split(label_indices, np.cumsum([len(menu) for menu in menus])[:-1])
    index_sets = [sorted(set(part.tolist())) for part in parts]
    menu_codes = text.cat.codes.to_numpy()
    raw_table.raise_for_invalid_rows(
        np.array([indices[0] < 0 for indices in index_sets])[menu_codes],
        "options",
        f"has an option other than {format_names(labels)}. Write {'|'.join(labels[:2])}.",
    )
    sizes = np.array([len(indices) for indices in index_sets])[menu_codes]
    raw_table.raise_for_invalid_rows(
        sizes < 2, "options", "has fewer than two options. Filter the row out (--where)."
    )
    raw_table.raise_for_invalid_rows(
        sizes > MAX_OPTIONS,
        "options",
        f"offers more than the limit of {MAX_OPTIONS} options. List those that the trial offered.",
    )
    names = ["|".join(labels[index] for index in indices) for indices in index_sets]
    return make_categorical(names)[menu_codes]
