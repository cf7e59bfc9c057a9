"""Which rows of a table are scored by a theory of choices, and which by a theory of times.

Both functions are idempotent, and each accepts the other's result.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from cogfit.datasets.schemas.response_times import (
    DEFAULT_WINDOW,
    MAX_OUTSIDE_FRACTION,
    MAX_RT_SECONDS,
    get_rt_window,
)
from cogfit.datasets.table import Table
from cogfit.utils.errors import InputError

MISSED_REASON = "missed trials"
OUTSIDE_REASON = "response times outside"


def get_deadline(data: Table) -> float | None:
    """Return the time at which a trial without a response ended, in seconds."""
    return float(data.extras["deadline"].iloc[0, 0]) if "deadline" in data.extras else None


def get_scored_window(data: Table) -> tuple[float, float]:
    """Return the minimum and maximum scored response time. A deadline is the maximum."""
    has_wide_default = data.kind == "choice" and "window" not in data.extras
    min_rt, max_rt = (
        (DEFAULT_WINDOW[0], MAX_RT_SECONDS) if has_wide_default else get_rt_window(data)
    )
    deadline = get_deadline(data)
    if deadline is None:
        return min_rt, max_rt
    if deadline <= min_rt or ("window" in data.extras and deadline > max_rt):
        raise InputError(
            f"The deadline of {deadline:g} s is outside the RT window of {min_rt:g} to "
            f"{max_rt:g} s. Give a window that includes it (--rt-window)."
        )
    return min_rt, deadline


def select_answered_trials(data: Table) -> Table:
    """Return `data` without the missed trials that a theory of times scores."""
    is_missed = (data.codes("response") < 0) & (data.counts > 0)
    if get_deadline(data) is None or not data.answered or not is_missed.any():
        return data
    marked = data.assign(missed=_count_missed_trials(data))
    return _exclude_rows(marked, is_missed, MISSED_REASON)


def select_timed_trials(data: Table) -> Table:
    """Return `data` with missed trials scored if it has a deadline, and unusable times unscored."""
    if not data.answered:
        return data if get_deadline(data) is None else data.design()
    if (deadline := get_deadline(data)) is not None:
        data = _censor_missed_trials(data, deadline)
    return _exclude_unusable_times(data) if data.kind == "choice" else data


def _censor_missed_trials(data: Table, deadline: float) -> Table:
    """Score each unanswered or late trial, with no response and `deadline` as its time."""
    missed_counts = _count_missed_trials(data)
    is_missed = missed_counts > 0
    left_out = dict(data.left_out)
    restored_counts = (missed_counts - data.counts) * is_missed
    is_late = data.codes("response") >= 0
    for reason, count in data.left_out.items():
        if reason == MISSED_REASON:
            left_out[reason] = count - int(restored_counts[~is_late].sum())
        elif reason.startswith(OUTSIDE_REASON):
            left_out[reason] = count - int(restored_counts[is_late].sum())
    left_out = {reason: count for reason, count in left_out.items() if count > 0}
    return replace(data, left_out=left_out).assign(
        response=data.rows["response"].mask(is_missed),
        rt=np.where(is_missed, deadline, data.rows["rt"]),
        count=np.where(is_missed, missed_counts, data.counts),
        missed=missed_counts,
    )


def _count_missed_trials(data: Table) -> np.ndarray:
    """The number of unanswered or late trials of each row, whether they are scored or not."""
    recorded = data.rows["missed"].to_numpy(np.int64) if "missed" in data else 0
    return np.maximum(data.counts * (data.codes("response") < 0), recorded)


def _exclude_unusable_times(data: Table) -> Table:
    min_rt, max_rt = get_scored_window(data)
    rt = data.rows["rt"].to_numpy(float)
    is_answered = (data.codes("response") >= 0) & (data.counts > 0)
    is_absent = is_answered & np.isnan(rt)
    is_outside = is_answered & ((rt < min_rt) | (rt > max_rt))
    window_text = f"{min_rt:g} to {max_rt:g} s"
    _reject_large_loss(data, is_absent | is_outside, window_text)
    data = _exclude_rows(data, is_absent, "responses without a time")
    return _exclude_rows(data, is_outside, f"{OUTSIDE_REASON} {window_text}")


def _reject_large_loss(data: Table, is_unusable: np.ndarray, window_text: str) -> None:
    """Raise if the table loses many responses, or one subject or condition most of its own."""
    counts = pd.DataFrame({"lost": data.counts * is_unusable, "all": data.counts})
    groupings = [("", np.full(len(data), data.name), MAX_OUTSIDE_FRACTION)]
    groupings += [
        (f"{column} ", data.rows[column].to_numpy(), 0.5)
        for column in ("subject", "condition")
        if column in data
    ]
    for prefix, groups, max_fraction in groupings:
        totals = counts.groupby(groups).sum()
        for level, row in totals[totals["lost"] > max_fraction * totals["all"]].iterrows():
            raise InputError(
                f"{row['lost']:,} of the {row['all']:,} responses of {prefix}{level} have no time "
                f"within {window_text}. If the times are in milliseconds, use --rt-unit ms (in "
                "Python, rt_unit='ms'). Otherwise change the window (--rt-window), or filter "
                "those rows out (--where)."
            )


def _exclude_rows(data: Table, is_excluded: np.ndarray, reason: str) -> Table:
    if not is_excluded.any():
        return data
    excluded_count = data.left_out.get(reason, 0) + int(data.counts[is_excluded].sum())
    counted = replace(data, left_out={**data.left_out, reason: excluded_count})
    return counted.assign(count=np.where(is_excluded, 0, data.counts))
