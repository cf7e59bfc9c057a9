"""Reshape the long and counts layouts to one row per trial, or per group of equal trials."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cogfit.datasets.io.cells import VALID_NAME_MARKERS, find_missing_cells, map_cells
from cogfit.datasets.io.menus import join_menus, reject_menu_separator, require_label_limit
from cogfit.datasets.io.raw_table import ROW_INDEX, RawTable
from cogfit.datasets.table import find_distinct_rows
from cogfit.utils.errors import InputError, format_names

LONG_COLUMNS = ("trial", "option", "chosen", "evidence", "role")
# In the counts layout, the prefix of each response's column.
RESPONSE_PREFIX = "response "
CHOSEN_KEYWORDS = {
    **dict.fromkeys(("1", "true", "yes"), "yes"),
    **dict.fromkeys(("0", "false", "no"), "no"),
}


def pivot_long_layout(raw_table: RawTable) -> None:
    """Replace the rows of each trial's options by one row with a menu and columns `NAME_LABEL`."""
    options = raw_table.options
    raw_table.require_columns("trial", "option", *options.attributes)
    raw_table.drop_non_trials(["option"], keep=(*VALID_NAME_MARKERS, *options.labels))
    option = raw_table.read_names("option")
    reject_menu_separator(raw_table, "option")
    first_rows, trial_codes = _group_trials(raw_table)
    require_label_limit(raw_table, len(option.categories), len(first_rows))
    raw_table.raise_for_invalid_rows(
        pd.Index(trial_codes * len(option.categories) + option.codes).duplicated(),
        "option",
        "appears twice in one trial. Give each trial of a subject its own value of `trial`.",
    )

    def spread_values(values: np.ndarray, fill_value: object) -> np.ndarray:
        matrix = np.full((len(first_rows), len(option.categories)), fill_value, dtype=values.dtype)
        matrix[trial_codes, option.codes] = values
        return matrix

    option_columns = [n for n in ("evidence", "role", *options.attributes) if n in raw_table]
    consumed = {*option_columns, *LONG_COLUMNS, ROW_INDEX} - {"trial"}
    columns = {
        name: collapse_to_trials(raw_table, name, trial_codes).array
        for name in raw_table.cells
        if name not in consumed
    }
    columns["options"] = join_menus(spread_values(option.codes, -1), option.categories)
    if not options.design:
        chosen_rows = _find_chosen_rows(raw_table, trial_codes)
        response_codes = np.full(len(first_rows), -1)
        response_codes[trial_codes[chosen_rows]] = option.codes[chosen_rows]
        columns["response"] = pd.Categorical.from_codes(response_codes, option.categories)
    for name in option_columns:
        if name == "role":
            matrix = spread_values(np.asarray(raw_table.read_names(name), dtype=object), None)
        else:
            matrix = spread_values(raw_table.read_numbers(name), np.nan)
        columns |= {f"{name}_{label}": matrix[:, i] for i, label in enumerate(option.categories)}
    row_indices = raw_table.cells[ROW_INDEX].to_numpy()
    columns[ROW_INDEX] = row_indices[first_rows]
    raw_table.trial_indices = pd.Series(row_indices[first_rows][trial_codes], row_indices)
    raw_table.cells = pd.DataFrame(columns, index=raw_table.cells.index[first_rows])


def _group_trials(raw_table: RawTable) -> tuple[np.ndarray, np.ndarray]:
    """Group the rows by file, subject, condition and trial."""
    keys = [
        map_cells(raw_table.cells[name], str.casefold).cat.codes
        for name in ("subject", "condition")
        if name in raw_table
    ]
    files = raw_table.cells.index.codes[0]
    return find_distinct_rows(files, *keys, raw_table.read_names("trial").codes)


def _find_chosen_rows(raw_table: RawTable, trial_codes: np.ndarray) -> np.ndarray:
    raw_table.require_columns("chosen")
    is_chosen = (raw_table.read_keywords("chosen", CHOSEN_KEYWORDS) == "yes").to_numpy()
    raw_table.raise_for_invalid_rows(
        is_chosen & (np.bincount(trial_codes, is_chosen)[trial_codes] > 1),
        "chosen",
        "marks one of several chosen options of a trial. Give each trial of a subject its own "
        "value of `trial`, and one chosen option.",
    )
    return np.flatnonzero(is_chosen)


def collapse_to_trials(raw_table: RawTable, column: str, trial_codes: np.ndarray) -> pd.Series:
    """Return each trial's cell of `column`. Its options must agree on it, or leave it empty."""
    cells = raw_table.cells[column]
    is_missing = find_missing_cells(cells, keep=("none",))
    order = np.lexsort((is_missing, trial_codes))
    representatives = order[np.flatnonzero(np.diff(trial_codes[order], prepend=-1))]
    is_numeric = pd.api.types.is_numeric_dtype(cells)
    values = cells.to_numpy() if is_numeric else map_cells(cells, str.casefold).cat.codes.to_numpy()
    differs = np.zeros(len(cells), dtype=bool)
    differs[~is_missing] = values[~is_missing] != values[representatives][trial_codes][~is_missing]
    raw_table.raise_for_invalid_rows(
        differs,
        column,
        "differs between the options of one trial. Correct it or, if each option has its own "
        "number, read the column with --attributes.",
    )
    return cells.iloc[representatives]


def unpivot_counts_layout(raw_table: RawTable) -> None:
    """Replace each row of a confusion matrix by one row for each response that occurred."""
    columns = [name for name in raw_table.cells if name.startswith(RESPONSE_PREFIX)]
    labels = [name.removeprefix(RESPONSE_PREFIX) for name in columns]
    if len(labels) < 2:
        raise InputError(
            f"{raw_table.name} needs a column of counts for each response, and has "
            f"{format_names(labels) or 'none'}. List them with --labels, or omit --layout."
        )
    _reject_extra_columns(raw_table, labels)
    counts = np.column_stack(
        [raw_table.read_nonnegative_integers(name, required=False) for name in columns]
    )
    rows, label_indices = np.nonzero(counts)
    raw_table.cells = raw_table.cells.drop(columns=columns).iloc[rows]
    raw_table.cells["response"] = pd.Categorical.from_codes(label_indices, labels)
    raw_table.cells["count"] = counts[rows, label_indices]
    raw_table.options = replace(raw_table.options, labels=labels)
    if not len(rows):
        raise InputError(f"{raw_table.name} has no response to score: every count is 0.")


def _reject_extra_columns(raw_table: RawTable, labels: list[str]) -> None:
    """Raise if the rows name all columns but a few, which may then not be responses."""
    for column in ("stimulus", "target"):
        if column in raw_table and not raw_table.options.labels:
            names = {name.casefold() for name in raw_table.read_names(column).categories}
            extra_labels = [label for label in labels if label.casefold() not in names]
            if extra_labels and len(labels) - len(extra_labels) >= len(names) > 1:
                raise InputError(
                    f"{raw_table.name}: the columns {format_names(extra_labels)} match no "
                    f"{column}, and may not be responses. List the responses with --labels."
                )
