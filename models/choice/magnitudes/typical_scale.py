"""The scale of a design's magnitudes, robust to a few extreme rows such as catch trials."""

from math import isfinite
from typing import NamedTuple

import numpy as np

from cogfit.datasets.table import Table, find_distinct_rows
from cogfit.models.choice.magnitudes.base import Magnitudes
from cogfit.models.choice.magnitudes.evidence import Linear, Monotone

# A row is an outlier if its gap or its largest absolute magnitude exceeds this many medians.
OUTLIER_RATIO = 5
# Linear evidence has a common offset if its distance from zero exceeds this many times its range.
OFFSET_RATIO = 2


class TypicalScale(NamedTuple):
    """A range that includes zero unless there is a common offset, and the RMS gap in a menu."""

    lower: float
    upper: float
    gap: float


def estimate_typical_scale(account: Magnitudes, data: Table) -> TypicalScale:
    """The account's `extremes` and `typical_gap`, without the outliers among the distinct rows."""
    examples = np.where(data.offered, account.examples(data), 0.0)
    rows = find_distinct_rows(examples, data.offered)[0]
    menus = np.where(data.offered[rows], examples[rows], np.nan)
    minima = np.nanmin(menus, axis=1)
    maxima = np.nanmax(menus, axis=1)
    gaps = maxima - minima
    is_typical = _select_inliers(gaps) & _select_inliers(np.maximum(maxima, -minima))
    lower, upper = account.extremes(data)
    # The prior of `Monotone` spaces its knots evenly, so extreme evidence does not affect it.
    has_outliers = not is_typical.all() and not isinstance(account, Monotone)
    minimum = float(minima[is_typical].min())
    maximum = float(maxima[is_typical].max())
    has_offset = max(minimum, -maximum) > OFFSET_RATIO * (maximum - minimum) > 0
    if has_offset and type(account) is Linear:
        lower = minimum
        upper = maximum
    elif has_outliers or not isfinite(upper - lower):
        lower = min(minimum, 0.0)
        upper = max(maximum, 0.0)
    if has_outliers and gaps[is_typical].any():
        rms_gap = float(np.sqrt(np.mean(gaps[is_typical] ** 2)))
        return TypicalScale(lower, upper, rms_gap)
    return TypicalScale(lower, upper, account.typical_gap(data))


def _select_inliers(values: np.ndarray) -> np.ndarray:
    """A mask of the `values` within OUTLIER_RATIO times the lower median of the positive ones."""
    positive = values[values > 0]
    if not positive.size:
        return np.ones(len(values), dtype=bool)
    return values <= OUTLIER_RATIO * np.quantile(positive, 0.5, method="lower")
