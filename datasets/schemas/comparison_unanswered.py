"""Reject unanswered rows, such as placeholders for a break, that would set a context's range."""

import numpy as np
import pandas as pd

from cogfit.datasets.io.cells import normalize_cell
from cogfit.datasets.io.raw_table import RawTable
from cogfit.datasets.schemas.comparison_ranges import SIDES, get_stated_magnitudes
from cogfit.datasets.table import find_distinct_rows

# Where every trial has new numbers, a missed trial can hold the most extreme one. It may extend
# the range of the answered trials by this fraction.
MAX_RANGE_EXTENSION = 0.05


def require_answered_range(
    raw_table: RawTable, rows: pd.DataFrame, items: pd.DataFrame | None
) -> None:
    """Raise if an unanswered row extends a subject's range with an item that nobody judged.

    A missed trial is accepted if some subject answered a trial with that magnitude in the same
    condition, context and dimension. So is a row whose `count` the file gives as 0.
    """
    is_answered = rows["response"].notna().to_numpy()
    is_missed = ~is_answered
    if "count" in raw_table:
        is_missed &= raw_table.read_nonnegative_integers("count") > 0
    if raw_table.options.design or not is_missed.any():
        return
    magnitudes = get_stated_magnitudes(rows, items).to_numpy()
    answered = pd.DataFrame(np.where(is_answered[:, None], magnitudes, np.nan))
    context = _get_group_indices(rows, "subject", "context", "dimension")
    low = answered.min(axis=1).groupby(context).transform("min").to_numpy()[:, None]
    high = answered.max(axis=1).groupby(context).transform("max").to_numpy()[:, None]
    extension = np.maximum(low - magnitudes, magnitudes - high)

    pooled_context = _get_group_indices(rows, "condition", "context", "dimension")
    is_judged = _find_judged_magnitudes(magnitudes, is_answered, pooled_context)
    is_plausible = is_judged | (extension <= MAX_RANGE_EXTENSION * (high - low))
    is_plausible &= (rows["left"].to_numpy() != rows["right"].to_numpy())[:, None]
    is_invalid = is_missed[:, None] & (extension > 0) & ~is_plausible
    if not is_invalid.any():
        return
    row, side = np.argwhere(is_invalid)[0]
    column = SIDES[side]
    remedy = "If such rows are not trials, remove them"
    if not (is_answered & (rows[column] == rows[column].iloc[row])).any():
        row_filter = f"{column}!={normalize_cell(raw_table.cells[column].iloc[row])}"
        remedy += f': --where "{row_filter}" (in Python, where=[{row_filter!r}])'
    raw_table.raise_for_invalid_rows(
        is_invalid[:, side],
        column,
        "is in an unanswered row, and would set an end of the range, which is "
        f"{low[row, 0]:.10g} to {high[row, 0]:.10g} in this subject's answered trials. {remedy}. "
        "If they are trials, add a `count` column with 0 for them and 1 for the rest.",
    )


def _get_group_indices(rows: pd.DataFrame, *columns: str) -> np.ndarray:
    codes = (rows[name].cat.codes for name in columns if name in rows)
    return find_distinct_rows(np.zeros(len(rows)), *codes)[1]


def _find_judged_magnitudes(
    magnitudes: np.ndarray, is_answered: np.ndarray, group: np.ndarray
) -> np.ndarray:
    """Mark the magnitudes, shape (rows, sides), that occur in an answered row of the same group."""
    _, indices = find_distinct_rows(group.repeat(len(SIDES)), magnitudes.ravel())
    indices = indices.reshape(-1, len(SIDES))
    return np.isin(indices, indices[is_answered])
