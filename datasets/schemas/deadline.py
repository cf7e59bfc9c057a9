"""The response deadline of an experiment, and the trials that missed it."""

import numpy as np
import pandas as pd

from cogfit.datasets.io.raw_table import RawTable
from cogfit.datasets.io.responses import find_scored_rows, read_counts

# A larger fraction of responses after the deadline indicates a wrong unit.
MAX_LATE_FRACTION = 0.5


def count_missed_trials(
    raw_table: RawTable, response: pd.Categorical, seconds: np.ndarray
) -> np.ndarray:
    """Count each row's trials that have no response, or one later than the deadline."""
    deadline = raw_table.options.deadline
    if raw_table.options.design:
        return np.zeros(len(raw_table), dtype=np.int64)
    counts = read_counts(raw_table) * find_scored_rows(raw_table)
    is_unanswered = raw_table.read_text("response", keep=response.categories).isna().to_numpy()
    is_late = ~is_unanswered & (seconds > deadline)
    if counts[is_late].sum() > MAX_LATE_FRACTION * counts[~is_unanswered].sum():
        raw_table.raise_for_invalid_rows(
            is_late,
            "rt",
            f"is later than the deadline of {deadline:g} s, as are most times. Check --deadline, "
            "which is in seconds, and --rt-unit.",
        )
    raw_table.notes.append(
        f"Deadline: {deadline:g} s, with {counts[is_unanswered].sum():,} unanswered and "
        f"{counts[is_late].sum():,} late trials"
    )
    return counts * (is_unanswered | is_late)
