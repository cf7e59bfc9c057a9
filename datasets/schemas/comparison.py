"""Comparison tables: which of two items is more, less, closer or farther, with optional times."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cogfit.datasets.io.building import build_table
from cogfit.datasets.io.cells import VALID_NAME_MARKERS, match_names
from cogfit.datasets.io.raw_table import RawTable
from cogfit.datasets.io.responses import read_responses
from cogfit.datasets.schemas.comparison_items import read_items, read_variances
from cogfit.datasets.schemas.comparison_ranges import find_item_rows, list_group_columns
from cogfit.datasets.schemas.comparison_unanswered import require_answered_range
from cogfit.datasets.schemas.deadline import count_missed_trials
from cogfit.datasets.schemas.response_times import read_response_times
from cogfit.datasets.schemas.schema import TableSchema
from cogfit.datasets.table import Column, Table, make_categorical
from cogfit.utils.errors import InputError, format_names

SIDES = ("left", "right")
VARIANCE_COLUMNS = ("left_variance", "right_variance")
QUESTIONS = {name: name for name in ("more", "less", "closer", "farther")} | {
    "larger": "more",
    "greater": "more",
    "smaller": "less",
    "further": "farther",
}
REFERENCE_QUESTIONS = ("closer", "farther")
# A lower accuracy suggests that the responses or questions are miscoded.
MIN_PLAUSIBLE_ACCURACY = 0.6
SAMPLE_ROWS = 10_000


def parse_comparison_table(raw_table: RawTable) -> Table:
    raw_table.require_columns(*SIDES)
    if "question" not in raw_table:
        raise InputError(
            f"{raw_table.name} has no column 'question'. Name yours (--column question=NAME) or, "
            "if every trial asked for the greater item, use --constant question=more "
            "(in Python, constants={'question': 'more'})."
        )
    raw_table.drop_non_trials(SIDES)
    raw_table.drop_rows(
        _find_summary_rows(raw_table), "closing rows that are no trial, such as totals"
    )
    question = raw_table.read_keywords("question", QUESTIONS)
    raw_table.raise_for_invalid_rows(
        question.isna(), "question", "is empty. Write more, less, closer or farther."
    )
    groups = {
        name: raw_table.read_names(name, fold_case=True)
        for name in ("dimension", "context")
        if name in raw_table
    }
    extras = {} if raw_table.options.items is None else read_items(raw_table)
    if "items" in extras:
        raw_table.notes.append(f"Columns read from the items: {format_names(extras['items'], 8)}")
    item_columns = _read_item_columns(
        raw_table, question.isin(REFERENCE_QUESTIONS).to_numpy(), extras.get("items")
    )
    response, counts = read_responses(raw_table, SIDES)
    columns: dict[str, Column] = {**raw_table.read_groups(), **groups, **item_columns}
    columns |= {"question": make_categorical(question), "response": response}
    columns |= _read_trial_variances(raw_table, extras.get("items"))
    if "items" in extras:
        _require_grouped_items(raw_table, pd.DataFrame(columns), extras["items"])
    require_answered_range(raw_table, pd.DataFrame(columns), extras.get("items"))
    raw_table.require_response_times()
    if "rt" in raw_table or raw_table.options.deadline:
        columns["rt"], counts = read_response_times(raw_table, counts)
    if raw_table.options.deadline:
        columns["missed"] = count_missed_trials(raw_table, response, columns["rt"])
    if "items" not in extras and isinstance(item_columns["left"], np.ndarray):
        difference = item_columns["right"] - item_columns["left"]
        _report_accuracy(raw_table, difference, question, response.codes, counts)
    return build_table(raw_table, "comparison", {**columns, "count": counts}, extras)


def _find_summary_rows(raw_table: RawTable) -> np.ndarray:
    """Mark each file's last row if it has no response, and no other row has either of its items.

    Such a row is a total or a mean. If it were read as a trial, it could set the range.
    """
    if raw_table.options.design or "response" not in raw_table:
        return np.zeros(len(raw_table), dtype=bool)
    is_last = np.diff(raw_table.cells.index.codes[0], append=-1) != 0
    is_candidate = is_last & raw_table.find_empty_rows("response")
    if not is_candidate.any():
        return is_candidate
    items = pd.DataFrame({side: raw_table.read_text(side).to_numpy() for side in SIDES})
    trial_items = pd.unique(items[~is_candidate].to_numpy().ravel())
    return is_candidate & ~items.isin(trial_items).any(axis=1).to_numpy()


def _read_item_columns(
    raw_table: RawTable, needs_reference: np.ndarray, items: pd.DataFrame | None
) -> dict[str, Column]:
    """Read `left`, `right` and `reference`: as numbers if most are and `items` is None."""
    required: dict[str, bool | np.ndarray] = dict.fromkeys(SIDES, True)
    if needs_reference.any() or "reference" in raw_table:
        raw_table.require_columns("reference")
        required["reference"] = needs_reference
    if items is None and _has_mostly_numbers(raw_table):
        return {
            column: raw_table.read_numbers(column, required=mask)
            for column, mask in required.items()
        }

    texts = {
        column: raw_table.read_text(column, keep=VALID_NAME_MARKERS if column in SIDES else ())
        for column in required
    }
    frequencies = pd.concat(texts.values()).value_counts()
    if items is None:
        names = list({name.casefold(): name for name in frequencies.index[::-1]}.values())
    else:
        names = list(items["item"])
    columns = {}
    for column, text in texts.items():
        raw_table.raise_for_invalid_rows(
            text.isna() & required[column], column, "is empty. Name the item."
        )
        matches = match_names(text, names)
        problem = f"is not in the table of items ({format_names(names, 4)}). Add it, or correct it."
        raw_table.raise_for_invalid_rows(text.notna() & matches.isna(), column, problem)
        columns[column] = make_categorical(matches)
    return columns


def _require_grouped_items(raw_table: RawTable, rows: pd.DataFrame, items: pd.DataFrame) -> None:
    """Raise if a trial names an item that `items` lists only for other groups."""
    if not (groups := list_group_columns(items)):
        return
    for column in rows.columns.intersection([*SIDES, "reference"]):
        is_unlisted = rows[column].notna() & (find_item_rows(rows, items, column) < 0)
        group = ", ".join(f"{name} {rows[name].iloc[is_unlisted.argmax()]!r}" for name in groups)
        raw_table.raise_for_invalid_rows(
            is_unlisted, column, f"is not in the items or pairs of {group}. Add it, or correct it."
        )


def _read_trial_variances(raw_table: RawTable, items: pd.DataFrame | None) -> dict[str, Column]:
    if not any(column in raw_table for column in VARIANCE_COLUMNS):
        return {}
    raw_table.require_columns(*VARIANCE_COLUMNS)
    if items is not None and items.columns.str.startswith("variance").any():
        raise InputError(
            f"Both {raw_table.name} and its table of items state variances. Remove one of the two."
        )
    raw_table.notes.append(f"Variances read from: {format_names(VARIANCE_COLUMNS)}")
    return {column: read_variances(raw_table, column) for column in VARIANCE_COLUMNS}


def _has_mostly_numbers(raw_table: RawTable) -> bool:
    """Judge by evenly spaced rows, which is enough to tell numbers from names."""
    sample = replace(raw_table, cells=raw_table.cells.iloc[:: len(raw_table) // SAMPLE_ROWS + 1])
    return bool(np.mean([sample.parse_numbers(side).is_text for side in SIDES]) < 0.5)


def _report_accuracy(
    raw_table: RawTable,
    difference: np.ndarray,
    question: pd.Series,
    response_codes: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add the accuracy as a note, since it is the only sign of swapped response codes."""
    direction = (question == "more").to_numpy(int) - (question == "less").to_numpy(int)
    # 1 if "right" is correct, -1 if "left" is, and 0 if neither is.
    correct_side = np.sign(difference) * direction
    weights = counts * (correct_side != 0) * (response_codes >= 0)
    if not weights.any():
        return
    accuracy = np.average((correct_side > 0) == (response_codes == 1), weights=weights)
    note = f"Correct: {accuracy:.1%}"
    if accuracy < MIN_PLAUSIBLE_ACCURACY:
        note += (
            ". That is near or below chance: check the codes of response and question, and that "
            "left and right hold the magnitudes that people judged"
        )
    raw_table.notes.append(note)


COMPARISON_SCHEMA = TableSchema(
    kind="comparison",
    parse=parse_comparison_table,
    columns=(*SIDES, *VARIANCE_COLUMNS, "question", "reference", "rt", "dimension", "context"),
    identifying_columns=("left", "right", "question"),
)
