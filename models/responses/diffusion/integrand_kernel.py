"""One quadrature rule over time, applied to the first-passage density for a block of intervals.

The notation is that of `density_kernel`, for the lower boundary. The drift m is normal, and the
mean over it has a closed form. The loops over intervals have no branch and no call, so that LLVM
vectorizes them.
"""

from math import factorial, pi, sqrt

import numpy as np

from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.vector_kernel import (
    compute_exp,
    compute_log,
    evaluate_polynomial,
    jit_inline,
)
from cogfit.models.responses.diffusion.density_kernel import (
    combine_image_moments,
    compute_image_series,
    compute_sine_series,
)

# With a power of two, the rows of the scratch array would share the same cache sets.
BLOCK_SIZE = 80
PADDING = 8
# The offsets of its rows. An interval extends from `MIN_TIME` to `MAX_TIME`.
# The density is multiplied by (`LEVEL` + `SLOPE` · (u − `CENTER`)) / exp(`LOG_SCALE`).
DRIFT = 0
DRIFT_VARIANCE = BLOCK_SIZE
START = 2 * BLOCK_SIZE
MIN_TIME = 3 * BLOCK_SIZE
MAX_TIME = 4 * BLOCK_SIZE
CENTER = 5 * BLOCK_SIZE
LEVEL = 6 * BLOCK_SIZE
SLOPE = 7 * BLOCK_SIZE
LOG_SCALE = 8 * BLOCK_SIZE
LOG_TIME_RATIO = 9 * BLOCK_SIZE
# Of πw.
SINE = 10 * BLOCK_SIZE
COSINE = 11 * BLOCK_SIZE
# At the current node. `SERIES` has three rows: the density at zero drift, and its derivatives.
TIME = 12 * BLOCK_SIZE
INVERSE_TIME = 13 * BLOCK_SIZE
SHRINKAGE = 14 * BLOCK_SIZE
FACTOR = 15 * BLOCK_SIZE
SERIES = 16 * BLOCK_SIZE
# The results. `GRAD_LOG_RANGE` is for the range of times around `CENTER`.
INTEGRAL = 19 * BLOCK_SIZE
GRAD_DRIFT = 20 * BLOCK_SIZE
GRAD_VARIANCE = 21 * BLOCK_SIZE
GRAD_START = 22 * BLOCK_SIZE
GRAD_CENTER = 23 * BLOCK_SIZE
GRAD_LOG_RANGE = 24 * BLOCK_SIZE
SCRATCH_SIZE = 25 * BLOCK_SIZE

# The series of the density: its two or five nearest images, or five sines.
SERIES_COUNT = 3
TWO_IMAGES, FIVE_IMAGES, SINES = range(SERIES_COUNT)
MAX_EXPONENT = 300.0
COSINE_SERIES = tuple((-1) ** k / factorial(2 * k) for k in range(12))
SINE_SERIES = tuple((-1) ** k / factorial(2 * k + 1) for k in range(12))


@jit_inline
def _compute_two_images(inverse_u: float, w: float) -> tuple[float, float, float]:
    """`compute_image_series`, cut after the start's reflection in the upper boundary."""
    weight = compute_exp(-2 * (1 - w) * inverse_u)
    image = w - 2
    term = image * weight
    first_moment = w + term
    second_moment = w * w + image * term
    third_moment = w * w * w + image * image * term
    return combine_image_moments(inverse_u, 1 + weight, first_moment, second_moment, third_moment)


@jit_inline
def _store_series(scratch: np.ndarray, i: int, series: tuple[float, float, float]) -> None:
    scratch[SERIES + i] = series[0]
    scratch[SERIES + BLOCK_SIZE + i] = series[1]
    scratch[SERIES + 2 * BLOCK_SIZE + i] = series[2]


@jit(error_model="numpy")
def _evaluate_node(scratch: np.ndarray, size: int, position: float, series: int) -> None:
    """Write the rows from `TIME` to `SERIES`. Short loops let successive iterations overlap."""
    for i in range(size):
        u = scratch[MIN_TIME + i] * compute_exp(position * scratch[LOG_TIME_RATIO + i])
        scratch[TIME + i] = u
    for i in range(size):
        scratch[INVERSE_TIME + i] = 1 / scratch[TIME + i]
        scratch[SHRINKAGE + i] = 1 / (1 + scratch[DRIFT_VARIANCE + i] * scratch[TIME + i])
    for i in range(size):
        m = scratch[DRIFT + i]
        w = scratch[START + i]
        u = scratch[TIME + i]
        exponent = (scratch[DRIFT_VARIANCE + i] * w - 2 * m) * w - m * m * u
        exponent *= scratch[SHRINKAGE + i]
        exponent -= w * w * scratch[INVERSE_TIME + i] if series != SINES else pi * pi * u
        exponent = min(0.5 * exponent - scratch[LOG_SCALE + i], MAX_EXPONENT)
        scratch[FACTOR + i] = sqrt(scratch[SHRINKAGE + i]) * compute_exp(exponent)
    if series == TWO_IMAGES:
        for i in range(size):
            w = scratch[START + i]
            inverse_u = scratch[INVERSE_TIME + i]
            _store_series(scratch, i, _compute_two_images(inverse_u, w))
    elif series == FIVE_IMAGES:
        for i in range(size):
            w = scratch[START + i]
            scratch[SERIES + i] = compute_exp(-2 * (1 - w) * scratch[INVERSE_TIME + i])
            scratch[SERIES + BLOCK_SIZE + i] = compute_exp(-4 * w * scratch[INVERSE_TIME + i])
        for i in range(size):
            factors = scratch[SERIES + i], scratch[SERIES + BLOCK_SIZE + i]
            inverse_u = scratch[INVERSE_TIME + i]
            images = compute_image_series(inverse_u, scratch[START + i], factors[0], factors[1])
            _store_series(scratch, i, images)
    else:
        for i in range(size):
            scratch[SERIES + i] = compute_exp(-0.5 * pi * pi * scratch[TIME + i])
        for i in range(size):
            sines = compute_sine_series(scratch[SERIES + i], scratch[SINE + i], scratch[COSINE + i])
            _store_series(scratch, i, sines)


@jit(error_model="numpy")
def _add_node(scratch: np.ndarray, size: int, node_weight: float, is_cumulative: bool) -> None:
    for i in range(size):
        m = scratch[DRIFT + i]
        variance = scratch[DRIFT_VARIANCE + i]
        w = scratch[START + i]
        u = scratch[TIME + i]
        shrinkage = scratch[SHRINKAGE + i]
        offset = u - scratch[CENTER + i]
        measure = node_weight * u * scratch[LOG_TIME_RATIO + i] * scratch[FACTOR + i]
        scale = measure * (scratch[LEVEL + i] + scratch[SLOPE + i] * offset)
        term = scale * scratch[SERIES + i]
        posterior_drift = (m - variance * w) * shrinkage
        score = -(w + m * u) * shrinkage
        grad_u = scale * scratch[SERIES + BLOCK_SIZE + i]
        grad_u -= 0.5 * term * (posterior_drift * posterior_drift + variance * shrinkage)
        grad_weight = -measure * scratch[SERIES + i] * scratch[SLOPE + i]
        grad_center = grad_weight if is_cumulative else grad_u
        grad_w = scale * scratch[SERIES + 2 * BLOCK_SIZE + i] - term * posterior_drift
        scratch[INTEGRAL + i] += term
        scratch[GRAD_DRIFT + i] += term * score
        scratch[GRAD_VARIANCE + i] += 0.5 * term * (score * score - u * shrinkage)
        scratch[GRAD_START + i] += grad_w
        scratch[GRAD_CENTER + i] += grad_center
        scratch[GRAD_LOG_RANGE + i] += grad_center * offset


@jit(error_model="numpy")
def apply_rule(
    scratch: np.ndarray, size: int, rule: np.ndarray, series: int, is_cumulative: bool
) -> None:
    """Write the results of the first `size` intervals.

    `rule` is nodes × (position, weight) on the unit interval, which is mapped to log times. A
    change of the center or range moves the weights if `is_cumulative`, and otherwise the nodes.
    """
    for i in range(INTEGRAL, SCRATCH_SIZE):
        scratch[i] = 0.0
    # A remainder would be computed without vectors, which is slower than the stale entries.
    size += -size % PADDING
    for i in range(size):
        scratch[LOG_TIME_RATIO + i] = compute_log(scratch[MAX_TIME + i] / scratch[MIN_TIME + i])
    if series == SINES:
        for i in range(size):
            angle = pi * (scratch[START + i] - 0.5)
            scratch[SINE + i] = evaluate_polynomial(COSINE_SERIES, angle * angle)
            scratch[COSINE + i] = -angle * evaluate_polynomial(SINE_SERIES, angle * angle)
    for node in range(len(rule)):
        _evaluate_node(scratch, size, rule[node, 0], series)
        _add_node(scratch, size, rule[node, 1], is_cumulative)
