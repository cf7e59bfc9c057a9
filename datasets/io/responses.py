"""Read the responses of a raw table, and the number of trials that each row scores."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cogfit.datasets.io.cells import match_names
from cogfit.datasets.io.raw_table import RawTable
from cogfit.datasets.table import make_categorical
from cogfit.utils.errors import format_names

# A larger fraction of responses outside the labels indicates a coding error, not wrong key presses.
MAX_INVALID_RESPONSE_FRACTION = 0.1
# A column is a trial counter if this fraction of its rows continue a run such as 4, 5, 6.
MIN_COUNTER_FRACTION = 0.45
MIN_COUNTER_ROWS = 8


def read_counts(raw_table: RawTable) -> np.ndarray:
    """Read the number of trials that each row represents."""
    if "count" in raw_table:
        return raw_table.read_nonnegative_integers("count")
    return np.ones(len(raw_table), np.int64)


def reject_trial_counter(raw_table: RawTable) -> None:
    """Raise if a column that happens to be named `count` numbers the trials."""
    if "count" not in raw_table or "count" in raw_table.options.columns:
        return
    counts = raw_table.parse_numbers("count").values
    is_filled = ~np.isnan(counts)
    is_increment = np.diff(counts[is_filled]) == 1
    continues_run = is_increment[1:] & is_increment[:-1]
    if is_filled.sum() >= MIN_COUNTER_ROWS and continues_run.mean() >= MIN_COUNTER_FRACTION:
        raw_table.raise_for_invalid_rows(
            is_filled,
            "count",
            "starts a column that rises like a trial counter, but `count` is the number of trials "
            "in a row. To ignore it, use --constant count=1; to confirm it, --column count=count.",
        )


def find_scored_rows(raw_table: RawTable) -> np.ndarray:
    """Return a mask of the rows that pass every filter of the option `score`."""
    return raw_table.cells[list(raw_table.score_columns)].to_numpy(bool).all(axis=1)


def apply_score_filters(raw_table: RawTable, counts: np.ndarray) -> np.ndarray:
    for column, reason in raw_table.score_columns.items():
        is_unscored = ~raw_table.cells[column].to_numpy(bool)
        counts = raw_table.exclude_from_likelihood(counts, is_unscored, reason, is_loss=False)
    return counts


def name_subjects(raw_table: RawTable, mask: np.ndarray) -> str:
    """Return a clause that names the subjects of the rows in `mask`, if those are a minority."""
    if "subject" not in raw_table or not mask.any():
        return ""
    subjects = raw_table.read_text("subject")
    names = subjects[mask].dropna().unique()
    is_minority = 0 < 2 * len(names) <= subjects.nunique()
    return (
        f" (such responses come only from subject {format_names(names, 8)})" if is_minority else ""
    )


def read_responses(raw_table: RawTable, labels: Sequence[str]) -> tuple[pd.Categorical, np.ndarray]:
    """Read each row's response and count. Missing and invalid responses get a count of 0."""
    counts = apply_score_filters(raw_table, read_counts(raw_table))
    if raw_table.options.design:
        return pd.Categorical.from_codes(np.full(len(raw_table), -1), list(labels)), counts
    raw_table.require_columns("response")
    text = raw_table.read_text("response", keep=labels)
    responses = match_names(text, labels)
    is_invalid = (text.notna() & responses.isna()).to_numpy()
    has_many_invalid = counts[is_invalid].sum() > MAX_INVALID_RESPONSE_FRACTION * counts.sum()
    # With many labels, as in paired comparisons, some may well never be chosen.
    if has_many_invalid or responses.nunique() < min(len(labels), 10):
        raw_table.raise_for_invalid_rows(
            is_invalid,
            "response",
            f"is not one of {format_names(labels)}{name_subjects(raw_table, is_invalid)}. "
            "Translate it with --code response:OLD=NEW, or mark it as missed: --code response:OLD=",
        )
    counts = raw_table.exclude_from_likelihood(
        counts, text.isna(), "missed trials", is_loss=raw_table.options.deadline is None
    )
    reason = f"responses that are no option ({format_names(text[is_invalid].unique(), 4)})"
    counts = raw_table.exclude_from_likelihood(counts, is_invalid, reason)
    return make_categorical(responses, labels), counts
