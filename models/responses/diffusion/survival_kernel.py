"""The survival function of a diffusion whose parameters vary between trials.

It is an integral of the first-passage density at both boundaries. A decision time has the weight of
the share of non-decision times with which it ends late, which is linear across their range. If the
survival is probably above a half, its complement is integrated, so that both tails are accurate.
"""

from math import pi

import numpy as np

from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.vector_kernel import jit_inline
from cogfit.models.responses.diffusion.density_kernel import SERIES_THRESHOLD
from cogfit.models.responses.diffusion.integration_kernel import (
    INTEGRAL,
    MAX_TIME,
    MIN_RELATIVE_RANGE,
    integrate_density,
)

# The log of a probability that is treated as 0. It must be below `observation.MIN_MASS`.
LOG_NEGLIGIBLE = -30.0
# For each boundary, one integral across the range and one beyond it.
INTEGRALS_PER_ROW = 4


@jit_inline
def _is_too_early(m: float, variance: float, distance: float, u: float) -> bool:
    """Whether a negligible share of paths has covered `distance` by the time u."""
    shortfall = max(distance - abs(m) * u, 0.0)
    return u <= 0 or shortfall * shortfall > -2 * LOG_NEGLIGIBLE * u * (1 + variance * u)


@jit_inline
def _is_too_late(m: float, variance: float, u: float) -> bool:
    """Whether a negligible share of paths survives until the time u."""
    exponent = (abs(m) + 0.5 * variance - 0.5 * m * m * u) / (1 + variance * u) - 0.5 * pi * pi * u
    return u > SERIES_THRESHOLD and exponent < LOG_NEGLIGIBLE


@jit_inline
def _estimate_median(m: float, w: float) -> float:
    """Roughly the median decision time."""
    distance = w if m < 0 else 1 - w
    return 1 / (abs(m) / distance + 1.2 / (w * (1 - w)))


@jit(nogil=True, error_model="numpy")
def compute_survival(
    scaled_drift: np.ndarray,
    scaled_variance: np.ndarray,
    start: np.ndarray,
    start_range: np.ndarray,
    time_scale: np.ndarray,
    nondecision_time: np.ndarray,
    nondecision_range: np.ndarray,
    time: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """The probability of no response by `time`, of shape (1,), and its seven derivatives.

    The other inputs are those of `variability_kernel.compute_log_mixture`. They and all outputs
    are (rows,).
    """
    outputs = np.zeros((8, len(start)))
    integrals = np.empty(INTEGRALS_PER_ROW * len(start), INTEGRAL)
    rows = np.empty(len(integrals), np.int64)
    sides = np.empty(len(integrals))
    count = 0
    for row in range(len(start)):
        m = scaled_drift[row]
        variance = scaled_variance[row]
        center = (time[0] - nondecision_time[row]) * time_scale[row]
        time_range = max(nondecision_range[row] * time_scale[row], MIN_RELATIVE_RANGE * center)
        early_u = center - 0.5 * time_range
        late_u = center + 0.5 * time_range
        distance = 0.5 - abs(start[row] - 0.5) - 0.5 * start_range[row]
        if _is_too_early(m, variance, distance, late_u):
            outputs[0, row] = 1
            continue
        if _is_too_late(m, variance, early_u):
            continue
        is_complement = center < _estimate_median(m, start[row])
        outputs[0, row] = is_complement
        sign = -1.0 if is_complement else 1.0
        beyond = (0.0, early_u) if is_complement else (late_u, MAX_TIME)
        across = (early_u, late_u)
        for side in (1.0, -1.0):
            for times, level, slope in ((across, 0.5 * sign, 1 / time_range), (beyond, sign, 0.0)):
                integral = integrals[count]
                integral.drift = side * m
                integral.variance = variance
                integral.start = 0.5 + side * (start[row] - 0.5)
                integral.start_range = start_range[row]
                integral.min_time = times[0]
                integral.max_time = times[1]
                integral.center = center
                integral.level = level
                integral.slope = slope
                integral.log_scale = 0.0
                rows[count] = row
                sides[count] = side
                count += times[1] > 0

    results = integrate_density(integrals[:count], np.bool_(True))
    for index in range(count):
        row = rows[index]
        result = results[index]
        grad_log_scale = result.grad_center * integrals[index].center + result.grad_log_range
        outputs[0, row] += result.value
        outputs[1, row] += sides[index] * result.grad_drift
        outputs[2, row] += result.grad_variance
        outputs[3, row] += sides[index] * result.grad_start
        outputs[4, row] += result.grad_start_range
        outputs[5, row] += grad_log_scale / time_scale[row]
        outputs[6, row] -= result.grad_center * time_scale[row]
        outputs[7, row] += result.grad_log_range * integrals[index].slope * time_scale[row]
    o = outputs
    return o[0], o[1], o[2], o[3], o[4], o[5], o[6], o[7]
