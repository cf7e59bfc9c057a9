"""The log density or log survival of single accumulators, and its derivatives.

Accumulators pass through a flat scratch array in blocks. The loops have no branch and no call, so
that LLVM vectorizes them. Each value is computed relative to its Gaussian factor, so that it does
not underflow in the tails. `equations` has the formulas.
"""

from math import sqrt

import numpy as np

from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.vector_kernel import compute_exp, compute_log, jit_inline
from cogfit.models.responses.normal_kernel import NORMAL_PEAK, compute_scaled_tail

# With a power of two, the rows of the scratch array would share the same cache sets.
BLOCK_SIZE = 144
# The offsets of the scratch array's rows: inputs, results and intermediate values.
DRIFT = 0
THRESHOLD = BLOCK_SIZE
START_RANGE = 2 * BLOCK_SIZE
TIME = 3 * BLOCK_SIZE
LOG_VALUE = 4 * BLOCK_SIZE
GRAD_DRIFT = 5 * BLOCK_SIZE
GRAD_THRESHOLD = 6 * BLOCK_SIZE
GRAD_START_RANGE = 7 * BLOCK_SIZE
GRAD_TIME = 8 * BLOCK_SIZE
INVERSE_SD = 9 * BLOCK_SIZE
Z_DIRECT = 10 * BLOCK_SIZE
Z_REFLECTED = 11 * BLOCK_SIZE
GAUSSIAN = 12 * BLOCK_SIZE
REFLECTED = 13 * BLOCK_SIZE
SURVIVAL = 14 * BLOCK_SIZE
SCRATCH_SIZE = 15 * BLOCK_SIZE
# A smaller relative value, or a negative one, is the result of cancellation.
MIN_VALUE = 1e-100


@jit_inline
def _compute_log_and_inverse(value: float) -> tuple[float, float]:
    """log(value) and 1 / value. Below `MIN_VALUE`, the log is constant and the inverse is 0."""
    is_resolved = value > MIN_VALUE
    log_value = compute_log(value if is_resolved else MIN_VALUE) + 0 * value
    return log_value, 1 / value if is_resolved else 0.0


@jit(error_model="numpy")
def evaluate_wald_density(scratch: np.ndarray) -> None:
    """Diffusions with unit noise and one absorbing threshold. The drift may have either sign."""
    for i in range(BLOCK_SIZE):
        drift = scratch[DRIFT + i]
        threshold = scratch[THRESHOLD + i]
        inverse_time = 1 / scratch[TIME + i]
        shortfall = threshold - drift * scratch[TIME + i]
        squared_peak = (NORMAL_PEAK * threshold * inverse_time) ** 2 * inverse_time
        log_peak = 0.5 * compute_log(max(squared_peak, MIN_VALUE**2))
        z_product = shortfall * (2 * threshold - shortfall) * inverse_time
        scratch[LOG_VALUE + i] = log_peak - 0.5 * shortfall * shortfall * inverse_time
        scratch[GRAD_DRIFT + i] = shortfall
        scratch[GRAD_THRESHOLD + i] = 1 / threshold - shortfall * inverse_time
        scratch[GRAD_TIME + i] = 0.5 * (z_product - 3) * inverse_time


@jit(error_model="numpy")
def evaluate_wald_survival(scratch: np.ndarray) -> None:
    """Of the same diffusions. Short loops let the processor overlap successive iterations."""
    for i in range(BLOCK_SIZE):
        inverse_sd = 1 / sqrt(scratch[TIME + i])
        distance = scratch[DRIFT + i] * scratch[TIME + i]
        scratch[INVERSE_SD + i] = inverse_sd
        scratch[Z_DIRECT + i] = (scratch[THRESHOLD + i] - distance) * inverse_sd
        scratch[Z_REFLECTED + i] = (scratch[THRESHOLD + i] + distance) * inverse_sd
    for i in range(BLOCK_SIZE):
        z_direct = scratch[Z_DIRECT + i]
        scratch[GAUSSIAN + i] = compute_exp(-0.5 * max(z_direct, 0.0) ** 2)
        # The probability of ever reaching the threshold. It is used only if the drift is negative.
        log_hit_probability = min(2 * scratch[DRIFT + i] * scratch[THRESHOLD + i], 0.0)
        scratch[REFLECTED + i] = compute_exp(log_hit_probability)
    for i in range(BLOCK_SIZE):
        z_reflected = scratch[Z_REFLECTED + i]
        tail = scratch[GAUSSIAN + i] * compute_scaled_tail(z_reflected)
        scratch[REFLECTED + i] = scratch[REFLECTED + i] - tail if z_reflected < 0 else tail
    for i in range(BLOCK_SIZE):
        z_direct = scratch[Z_DIRECT + i]
        tail = scratch[GAUSSIAN + i] * compute_scaled_tail(z_direct)
        scratch[SURVIVAL + i] = (tail if z_direct < 0 else 1 - tail) - scratch[REFLECTED + i]
    for i in range(BLOCK_SIZE):
        threshold = scratch[THRESHOLD + i]
        inverse_sd = scratch[INVERSE_SD + i]
        reflected = scratch[REFLECTED + i]
        peak = NORMAL_PEAK * scratch[GAUSSIAN + i] * inverse_sd
        log_value, inverse = _compute_log_and_inverse(scratch[SURVIVAL + i])
        scratch[LOG_VALUE + i] = log_value - 0.5 * min(scratch[Z_DIRECT + i], 0.0) ** 2
        scratch[GRAD_DRIFT + i] = -2 * threshold * reflected * inverse
        scratch[GRAD_THRESHOLD + i] = 2 * (peak - scratch[DRIFT + i] * reflected) * inverse
        scratch[GRAD_TIME + i] = -peak * threshold * inverse_sd * inverse_sd * inverse


@jit(error_model="numpy")
def evaluate_ballistic_block(scratch: np.ndarray, is_winner: bool) -> None:
    """Linear paths with a unit-normal rate, from a uniform start below `START_RANGE` × threshold.

    The density and the survival are means over the rates that reach the threshold at exactly this
    time, which lie between `near_rate` and `far_rate`. `is_winner` selects the density.
    """
    for i in range(BLOCK_SIZE):
        drift = scratch[DRIFT + i]
        start_range = scratch[START_RANGE + i]
        time = scratch[TIME + i]
        inverse_time = 1 / time
        far_rate = scratch[THRESHOLD + i] * inverse_time
        near_rate = far_rate * (1 - start_range)
        inverse_width = 1 / (far_rate * start_range)
        z_near = near_rate - drift
        z_far = far_rate - drift
        z_scale = z_near if is_winner & (z_near > 0) else min(z_far, 0.0)
        log_scale = -0.5 * z_scale * z_scale
        gaussian_near = compute_exp(0.5 * (z_scale - z_near) * (z_scale + z_near))
        gaussian_far = compute_exp(0.5 * (z_scale - z_far) * (z_scale + z_far))
        tail_near = gaussian_near * compute_scaled_tail(z_near)
        tail_far = gaussian_far * compute_scaled_tail(z_far)
        pdf_near = NORMAL_PEAK * gaussian_near
        pdf_far = NORMAL_PEAK * gaussian_far
        cdf_near = tail_near if z_near < 0 else 1 - tail_near
        cdf_far = tail_far if z_far < 0 else 1 - tail_far
        mass = tail_near - tail_far if z_near > 0 else cdf_far - cdf_near
        # The density is `flux` / time.
        flux = (drift * mass + pdf_near - pdf_far) * inverse_width
        survival = cdf_near + (z_far * mass + pdf_far - pdf_near) * inverse_width
        edge_near = near_rate * pdf_near
        edge_far = far_rate * pdf_far

        value = flux * inverse_time if is_winner else survival
        log_value, inverse = _compute_log_and_inverse(value)
        inverse *= inverse_time if is_winner else 1.0
        grad_drift = (mass + edge_near - edge_far if is_winner else -mass) * inverse_width
        grad_log_rate = (
            (far_rate * edge_far - near_rate * edge_near) * inverse_width - flux
            if is_winner
            else flux
        )
        grad_log_width = edge_near - flux if is_winner else cdf_near - survival
        grad_log_rate *= inverse
        scratch[LOG_VALUE + i] = log_scale + log_value
        scratch[GRAD_DRIFT + i] = grad_drift * inverse
        scratch[GRAD_THRESHOLD + i] = grad_log_rate / scratch[THRESHOLD + i]
        scratch[GRAD_START_RANGE + i] = grad_log_width * inverse * far_rate * inverse_width
        scratch[GRAD_TIME + i] = -(grad_log_rate + (1.0 if is_winner else 0.0)) * inverse_time
