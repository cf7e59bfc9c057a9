"""Convert response times to seconds and apply the window. The unit is never inferred."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cogfit.datasets.io.raw_table import RawTable
from cogfit.datasets.table import Table
from cogfit.utils.errors import InputError

DEFAULT_WINDOW = (0.1, 10.0)
# A window with a larger maximum could include times in milliseconds that were read as seconds.
MAX_RT_SECONDS = 100.0
# A larger fraction of times outside the window indicates an input error, not outliers.
MAX_OUTSIDE_FRACTION = 0.2
UNITS_PER_SECOND = {"s": 1.0, "ms": 1000.0}


def get_rt_window(data: Table) -> tuple[float, float]:
    """Return the minimum and maximum response times that are scored, in seconds."""
    return _validate_window(data.extras["window"]["seconds"] if "window" in data.extras else None)


def _validate_window(window: Sequence[float] | None) -> tuple[float, float]:
    try:
        min_rt, max_rt = map(float, DEFAULT_WINDOW if window is None else window)
    except TypeError, ValueError:
        min_rt = np.nan
        max_rt = np.nan
    if not 0 < min_rt < max_rt <= MAX_RT_SECONDS:
        raise InputError(
            f"The RT window needs two times in seconds, above 0 and up to {MAX_RT_SECONDS:g}, "
            f"such as 0.2 and 3, whatever the unit of the file. It is {window!r}."
        )
    return min_rt, max_rt


def read_response_times(raw_table: RawTable, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's time in seconds, and `counts` with 0 where it is outside the window."""
    window = _validate_window(raw_table.options.rt_window)
    min_rt, max_rt = window
    if raw_table.options.rt_window is None:
        max_rt = max(max_rt, raw_table.options.deadline or 0)
    if raw_table.options.design:
        return np.full(len(raw_table), np.nan), counts
    unit = raw_table.options.rt_unit or "s"
    seconds = raw_table.read_numbers("rt", required=False) / UNITS_PER_SECOND[unit]
    counts = raw_table.exclude_from_likelihood(
        counts, np.isnan(seconds), "responses without a time"
    )
    if not counts.any():
        return seconds, counts
    _reject_wrong_unit(raw_table, np.where(counts > 0, seconds, np.nan), window, unit)
    is_outside = (seconds < min_rt) | (seconds > max_rt)
    window_text = f"{min_rt:g} to {max_rt:g} s"
    if counts[is_outside].sum() > MAX_OUTSIDE_FRACTION * counts.sum():
        raw_table.raise_for_invalid_rows(
            is_outside & (counts > 0),
            "rt",
            f"is outside the window of {window_text}, as are over {MAX_OUTSIDE_FRACTION:.0%} of "
            f"the times. Check that all are in {unit} (--rt-unit), or widen the window "
            "(--rt-window).",
        )
    counts = raw_table.exclude_from_likelihood(
        counts, is_outside, f"response times outside {window_text}"
    )
    median = np.median(seconds[counts > 0])
    raw_table.notes.append(
        f"Response times: read in {unit}, median {median:.3f} s, scored from {window_text}"
    )
    return seconds, counts


def _reject_wrong_unit(
    raw_table: RawTable, seconds: np.ndarray, window: tuple[float, float], unit: str
) -> None:
    """Raise if the table, or any one file, subject or condition, appears to use the other unit."""
    other_unit = "ms" if unit == "s" else "s"
    converted = seconds * UNITS_PER_SECOND[unit] / UNITS_PER_SECOND[other_unit]
    is_misread = ~pd.Series(seconds).between(*window) & pd.Series(converted).between(*window)
    misread_indicator = is_misread.astype(float).where(~np.isnan(seconds))
    name = {"s": "seconds", "ms": "milliseconds"}[other_unit]
    if misread_indicator.mean() > 1 - MAX_OUTSIDE_FRACTION:
        raw_table.raise_for_invalid_rows(
            is_misread,
            "rt",
            f"looks like {name}. If so, use --rt-unit {other_unit} "
            f"(in Python, rt_unit={other_unit!r}).",
        )
    groupings = [
        raw_table.read_text(name).to_numpy()
        for name in ("subject", "condition")
        if name in raw_table
    ]
    for grouping in [raw_table.cells.index.get_level_values(0).to_numpy(), *groupings]:
        raw_table.raise_for_invalid_rows(
            is_misread & (misread_indicator.groupby(grouping).transform("mean") > 0.5),
            "rt",
            f"looks like {name}, unlike other times in the table. Convert them to one unit.",
        )
