"""Learning tables: choice tables in which a row is scored, and then gives its label as feedback."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cogfit.datasets.io.cells import match_names
from cogfit.datasets.io.raw_table import RawTable
from cogfit.datasets.io.responses import read_counts
from cogfit.datasets.schemas.training import STUDIED_COUNT, TRAINING_REASON, read_phases
from cogfit.datasets.sequences import ORDER_COLUMNS, REPEATED_TRIAL_REMEDY
from cogfit.datasets.table import Column, find_distinct_rows, make_categorical
from cogfit.utils.errors import InputError, format_names

SEQUENCE_KEYS = ("subject", "problem")


def has_learning_rows(raw_table: RawTable) -> bool:
    """Whether a table with features has no `phase`, or has rows whose phase is `learning`."""
    raw_table.require_columns("label")
    return "phase" not in raw_table or bool((read_phases(raw_table) == "learning").any())


def exclude_training_rows(raw_table: RawTable) -> None:
    """Keep the training rows in the history, but out of the likelihood."""
    raw_table.reject_unused_columns([STUDIED_COUNT], "in a table with learning rows")
    if "count" in raw_table:
        raw_table.raise_for_invalid_rows(
            read_counts(raw_table) > 1,
            "count",
            "must be 0 or 1 where the order of trials matters. Give each trial its own row.",
        )
    if "phase" not in raw_table:
        return
    is_training = (read_phases(raw_table) == "training").to_numpy()
    counts = read_counts(raw_table)
    if "response" in raw_table:
        is_answered = ~raw_table.find_empty_rows("response")
        raw_table.exclusions.add_rows(
            raw_table.cells, counts * (is_training & is_answered), TRAINING_REASON
        )
    raw_table.cells["count"] = np.where(is_training, 0, counts)


def read_feedback(raw_table: RawTable, labels: list[str]) -> dict[str, Column]:
    """Read `label` as feedback. On a test row it is only the correct answer, or `target`."""
    feedback = _read_optional_labels(raw_table, "label", labels)
    target = _read_optional_labels(raw_table, "target", labels)
    columns: dict[str, Column] = {}
    if "phase" in raw_table:
        phases = read_phases(raw_table)
        is_withheld = (phases == "test").to_numpy() & (feedback.codes >= 0)
        target[is_withheld] = feedback[is_withheld]
        feedback[is_withheld] = None
        columns["phase"] = make_categorical(phases)
    if (feedback.codes < 0).all():
        raise InputError(
            f"{raw_table.name} gives no feedback, so there is nothing to learn from. Fill in "
            "`label` on the rows that had feedback, and include them."
        )
    columns["label"] = feedback
    return columns | ({"target": target} if (target.codes >= 0).any() else {})


def _read_optional_labels(raw_table: RawTable, column: str, labels: list[str]) -> pd.Categorical:
    if column not in raw_table:
        return make_categorical([None] * len(raw_table), labels)
    text = raw_table.read_text(column, keep=labels)
    values = match_names(text, labels)
    raw_table.raise_for_invalid_rows(
        text.notna() & values.isna(),
        column,
        f"is not one of {format_names(labels)}. Correct it, or translate it with --code "
        f"{column}:OLD=NEW.",
    )
    return make_categorical(values, labels)


def read_order(raw_table: RawTable, groups: Mapping[str, Column]) -> dict[str, Column]:
    """Read `problem` and `trial`. Without `trial`, number each sequence's rows from 1."""
    columns: dict[str, Column] = {}
    for name in ORDER_COLUMNS:
        if name in raw_table and raw_table.find_empty_rows(name).all():
            raw_table.ignore_column(name)
    if "problem" in raw_table:
        columns["problem"] = raw_table.read_names("problem", fold_case=True)
    names = {**groups, **columns}
    keys = (np.asarray(names[name]) for name in SEQUENCE_KEYS if name in names)
    sequences = find_distinct_rows(np.zeros(len(raw_table)), *keys)[1]
    if "trial" in raw_table:
        columns["trial"] = _read_trial_numbers(raw_table, sequences)
    else:
        columns["trial"] = pd.Series(sequences).groupby(sequences).cumcount().to_numpy(float) + 1
    order = "`trial`" if "trial" in raw_table else "the rows"
    raw_table.notes.append(f"Labels are feedback after each response, in the order of {order}")
    if "condition" in groups:
        pair_count = len(find_distinct_rows(sequences, np.asarray(groups["condition"]))[0])
        if pair_count > sequences.max() + 1:
            raw_table.notes.append(
                "Learning carries over from one condition to the next. If it starts afresh, name "
                "each problem: --column problem=NAME"
            )
    return columns


def _read_trial_numbers(raw_table: RawTable, sequences: np.ndarray) -> np.ndarray:
    trials = raw_table.read_numbers("trial")
    raw_table.raise_for_invalid_rows(
        pd.DataFrame({"sequence": sequences, "trial": trials}).duplicated(),
        "trial",
        f"is repeated within one subject and problem. {REPEATED_TRIAL_REMEDY}",
    )
    return trials


def read_requested_order(raw_table: RawTable) -> dict[str, Column]:
    """In a table without feedback, read `problem` and `trial` only if an option names them."""
    options = raw_table.options
    requested = {*options.columns, *options.constants, *options.codes, *options.keep}
    columns: dict[str, Column] = {}
    for name in ORDER_COLUMNS:
        if name == "trial" and options.layout == "long":
            continue
        if name in requested and name in raw_table:
            columns[name] = raw_table.read_covariate(name)
        else:
            raw_table.ignore_column(name)
    return columns
