"""Choice tables: one response among labeled options, with evidence, features or a stimulus."""

import numpy as np
import pandas as pd

from cogfit.datasets.io.building import build_table
from cogfit.datasets.io.cells import match_cells, match_names
from cogfit.datasets.io.menus import list_marker_labels, read_menus, split_menu
from cogfit.datasets.io.raw_table import RawTable
from cogfit.datasets.io.responses import (
    MAX_INVALID_RESPONSE_FRACTION,
    find_scored_rows,
    read_responses,
)
from cogfit.datasets.schemas.choice_labels import infer_labels, map_suffixes
from cogfit.datasets.schemas.deadline import count_missed_trials
from cogfit.datasets.schemas.learning import (
    exclude_training_rows,
    has_learning_rows,
    read_feedback,
    read_order,
    read_requested_order,
)
from cogfit.datasets.schemas.response_times import UNITS_PER_SECOND, read_response_times
from cogfit.datasets.schemas.schema import TableSchema
from cogfit.datasets.schemas.training import (
    STUDIED_COUNT,
    read_feature,
    read_training,
    split_off_training,
)
from cogfit.datasets.sequences import ORDER_COLUMNS
from cogfit.datasets.table import Column, Table, find_offered_labels, make_categorical
from cogfit.utils.errors import format_names

TRAINING_COLUMNS = ("phase", "label", STUDIED_COUNT)
# Fewer responses off the menu are slips, whatever their fraction.
MIN_OFF_MENU_ERROR_COUNT = 5


def parse_choice_table(raw_table: RawTable) -> Table:
    features = raw_table.list_columns("feature")
    _drop_non_trials(raw_table)
    is_learning = bool(features) and has_learning_rows(raw_table)
    training = split_off_training(raw_table) if features and not is_learning else None
    if is_learning:
        exclude_training_rows(raw_table)
    labels = infer_labels(raw_table, raw_table if is_learning else training)
    _reject_unused_columns(raw_table, labels)
    offered = np.ones((len(raw_table), len(labels)), dtype=bool)
    menus = {"options": read_menus(raw_table, labels)} if "options" in raw_table else {}
    if menus:
        offered = find_offered_labels(menus["options"], labels)
        _reject_positions(raw_table, labels, offered)
    response, counts = read_responses(raw_table, labels)
    is_off_menu = (response.codes >= 0) & ~offered[np.arange(len(raw_table)), response.codes]
    counts = raw_table.exclude_from_likelihood(
        counts, is_off_menu, "responses that were not on the trial's menu"
    )
    response[is_off_menu] = None
    groups = raw_table.read_groups()
    order = read_order(raw_table, groups) if is_learning else read_requested_order(raw_table)
    columns: dict[str, Column] = {**groups, **order, "response": response, **menus}

    raw_table.require_response_times()
    if raw_table.options.rt_window is not None:
        columns["rt"], counts = read_response_times(raw_table, counts)
    elif "rt" in raw_table or raw_table.options.deadline:
        columns["rt"] = _read_optional_times(raw_table)
    if raw_table.options.deadline:
        columns["missed"] = count_missed_trials(raw_table, response, columns["rt"])
    if "target" in raw_table and not (is_learning or raw_table.list_columns("evidence")):
        columns |= _convert_target_to_evidence(raw_table, labels)
    else:
        columns |= _read_option_numbers(raw_table, "evidence", labels, offered)
    for attribute in raw_table.options.attributes:
        columns |= _read_option_numbers(raw_table, attribute, labels, offered)
    if "stimulus" in raw_table:
        columns["stimulus"] = raw_table.read_names("stimulus")
    for label, name in _find_label_columns(raw_table, "role", labels).items():
        columns[f"role_{label}"] = raw_table.read_names(name)
    columns |= {name: read_feature(raw_table, name) for name in features}
    if training is not None:
        columns |= _read_correct_labels(raw_table, "label", labels)
    if is_learning:
        columns |= read_feedback(raw_table, labels)
    elif "target" in raw_table and raw_table.list_columns("evidence"):
        columns |= _read_correct_labels(raw_table, "target", labels)
    extras = {}
    if training is not None:
        category = make_categorical(_read_label_column(training, "label", labels), labels)
        extras["training"], order_columns = read_training(training, raw_table, category, groups)
        columns |= order_columns
    return build_table(raw_table, "choice", {**columns, "count": counts}, extras)


def _reject_positions(raw_table: RawTable, labels: list[str], offered: np.ndarray) -> None:
    """Raise if many responses are off their menus, as when they are positions in it."""
    if raw_table.options.design or "response" not in raw_table:
        return
    text = raw_table.read_text("response", keep=labels)
    codes = make_categorical(match_names(text, labels), labels).codes
    is_answered = text.notna().to_numpy() & find_scored_rows(raw_table)
    is_off_menu = is_answered & ((codes < 0) | ~offered[np.arange(len(codes)), codes])
    max_count = max(MIN_OFF_MENU_ERROR_COUNT - 1, MAX_INVALID_RESPONSE_FRACTION * is_answered.sum())
    if is_off_menu.sum() > max_count:
        raw_table.raise_for_invalid_rows(
            is_off_menu,
            "response",
            "is not on the trial's menu. If responses are positions in the menu, use "
            "--response-is position. Otherwise translate them: --code response:OLD=NEW.",
        )


def _read_optional_times(raw_table: RawTable) -> np.ndarray:
    """Read seconds, with NaN for whatever is not a positive number. This never raises."""
    if raw_table.options.design:
        return np.full(len(raw_table), np.nan)
    values, _, is_ambiguous = raw_table.parse_numbers("rt")
    if is_ambiguous.any():
        raw_table.notes.append(f"Times not read without --decimal: {is_ambiguous.sum():,}")
    seconds = values / UNITS_PER_SECOND[raw_table.options.rt_unit or "s"]
    return np.where((seconds > 0) & np.isfinite(seconds), seconds, np.nan)


def _read_correct_labels(raw_table: RawTable, column: str, labels: list[str]) -> dict[str, Column]:
    """Read a column that only defines accuracy. It is omitted if no cell is a label."""
    values = match_names(raw_table.cells[column], labels)
    return {column: make_categorical(values)} if values.notna().any() else {}


def _drop_non_trials(raw_table: RawTable) -> None:
    """Remove the rows that fill none of the columns that describe a trial."""
    prefixes = ("evidence", "feature", *raw_table.options.attributes)
    columns = [name for prefix in prefixes for name in raw_table.list_columns(prefix)]
    if columns:
        raw_table.drop_non_trials([*columns, "target"] if "target" in raw_table else columns)
        return
    # Instruction rows often fill `stimulus`, so `target` takes precedence.
    column = next((name for name in ("target", "stimulus", "options") if name in raw_table), None)
    if column is None:
        return
    if column == "options":
        _fill_empty_menus(raw_table)
    keep = list_marker_labels(raw_table)
    if column == "stimulus":
        cells = raw_table.cells[column]
        keep += [name for name in ("none", "na") if match_cells(cells, name.__eq__).any()]
    if "none" not in map(str.casefold, keep):
        _reject_answered_none(raw_table, column)
    raw_table.drop_non_trials([column], keep)


def _fill_empty_menus(raw_table: RawTable) -> None:
    """Offer all options on a row with no menu whose response is an option, which is a trial."""
    menus = raw_table.read_text("options")
    if "response" not in raw_table or menus.notna().all():
        return
    items = (item for menu in menus.cat.categories for item in split_menu(menu))
    labels = raw_table.options.labels or list(dict.fromkeys(items))
    is_trial = menus.isna() & match_names(raw_table.read_text("response"), labels).notna()
    # A menu that lists no option offers them all, and is not an empty cell.
    raw_table.cells["options"] = menus.astype("str").mask(is_trial, "|")


def _reject_answered_none(raw_table: RawTable, column: str) -> None:
    """Raise if rows with `None` in `column` have the responses of trials, and so may be trials."""
    is_none = match_cells(raw_table.cells[column], lambda cell: cell.casefold() == "none")
    if is_none.any() and "response" in raw_table:
        responses = raw_table.read_text("response")
        trial_responses = responses[~raw_table.find_empty_rows(column)].dropna().unique()
        raw_table.raise_for_invalid_rows(
            is_none & responses.isin(trial_responses).to_numpy(),
            column,
            f"could be a name or a missing value. If it is a name, rename it (--code {column}:"
            f"None=NAME) or list it in --labels. If not, use --code {column}:None=",
        )


def _reject_unused_columns(raw_table: RawTable, labels: list[str]) -> None:
    if not raw_table.list_columns("feature"):
        raw_table.reject_unused_columns(TRAINING_COLUMNS, "without feature_NAME columns")
    for prefix in ("evidence", "role"):
        expected = {f"{prefix}_{label}".casefold() for label in labels}
        unused = [
            name for name in raw_table.list_columns(prefix) if name.casefold() not in expected
        ]
        raw_table.reject_unused_columns(unused, f"with the labels {format_names(labels)}")


def _read_label_column(raw_table: RawTable, column: str, labels: list[str]) -> pd.Series:
    values = match_names(raw_table.cells[column], labels)
    raw_table.raise_for_invalid_rows(
        values.isna(),
        column,
        f"is not one of {format_names(labels)}. Correct it, or translate it with --code "
        f"{column}:OLD=NEW.",
    )
    return values


def _find_label_columns(raw_table: RawTable, prefix: str, labels: list[str]) -> dict[str, str]:
    """Map each label to its column `prefix_LABEL`. Either all labels have one, or none does."""
    suffixes = map_suffixes(raw_table, prefix)
    if not suffixes and prefix not in raw_table.options.attributes:
        return {}
    folded = {suffix.casefold(): name for suffix, name in suffixes.items() if suffix not in labels}
    columns = {
        label: suffixes.get(label, folded.get(label.casefold(), f"{prefix}_{label}"))
        for label in labels
    }
    raw_table.require_columns(*columns.values())
    return columns


def _read_option_numbers(
    raw_table: RawTable, prefix: str, labels: list[str], offered: np.ndarray
) -> dict[str, np.ndarray]:
    """Read the columns `prefix_LABEL`. A cell may be empty where its option is not offered."""
    columns = {}
    for index, (label, name) in enumerate(_find_label_columns(raw_table, prefix, labels).items()):
        values = raw_table.read_numbers(name, required=False)
        raw_table.raise_for_invalid_rows(
            np.isnan(values) & offered[:, index],
            name,
            f"needs a number. If {label} was not offered, list each trial's options in a column "
            f"`options`, as in {'|'.join(labels[:2])}.",
        )
        is_used = ~np.isnan(values) if prefix == "evidence" else offered[:, index]
        columns[f"{prefix}_{label}"] = np.where(is_used, values, 0.0)
    return columns


def _convert_target_to_evidence(raw_table: RawTable, labels: list[str]) -> dict[str, np.ndarray]:
    target = _read_label_column(raw_table, "target", labels)
    return {f"evidence_{label}": (target == label).to_numpy(float) for label in labels}


CHOICE_SCHEMA = TableSchema(
    kind="choice",
    parse=parse_choice_table,
    columns=("options", "stimulus", "target", "rt", *TRAINING_COLUMNS, *ORDER_COLUMNS),
    optional_columns=("rt", *ORDER_COLUMNS),
    prefixes=("evidence", "feature", "role"),
)
