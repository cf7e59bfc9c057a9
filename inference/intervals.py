"""Central intervals of draws, and of simulated rates."""

import numpy as np
from scipy.stats import binomtest

INTERVAL_MASS = 0.95


def compute_interval(
    draws: np.ndarray, axis: int | tuple[int, ...] = 0, *, ignore_nan: bool = False
) -> np.ndarray:
    """The lower and upper ends of the central 95%."""
    # `nanquantile` loops over columns in Python, so it is used only where it is needed.
    quantile = np.nanquantile if ignore_nan and np.isnan(draws).any() else np.quantile
    return quantile(draws, [(1 - INTERVAL_MASS) / 2, (1 + INTERVAL_MASS) / 2], axis=axis)


def compute_rate_interval(success_count: int, trial_count: int) -> tuple[float, float]:
    """Wilson's 95% interval."""
    interval = binomtest(success_count, trial_count).proportion_ci(INTERVAL_MASS, "wilson")
    return float(interval.low), float(interval.high)
