"""The kernel of the probit response: log(lapse / 2 + (1 − lapse) Φ(z)), in vectorizable loops."""

import numpy as np

from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.vector_kernel import compute_exp, compute_log
from cogfit.models.responses.normal_kernel import NORMAL_PEAK, compute_scaled_tail

# Keeps the gradient finite where `lapse` is 0 and Φ underflows.
MIN_PROBABILITY = 1e-130


@jit(nogil=True, error_model="numpy")
def log_probit(z: np.ndarray, lapse: np.ndarray) -> tuple[np.ndarray, ...]:
    """Implements `probit.build_probit_equation`. All inputs and outputs are (rows,)."""
    values = np.empty(len(z))
    grad_z = np.empty(len(z))
    grad_lapse = np.empty(len(z))
    # The first loop stores exp(−z²/2) in `grad_z`, and Φ(z) in `grad_lapse`.
    for row in range(len(z)):
        gaussian = compute_exp(-0.5 * z[row] * z[row])
        tail = gaussian * compute_scaled_tail(z[row])
        grad_z[row] = gaussian
        grad_lapse[row] = tail if z[row] < 0 else 1 - tail
    for row in range(len(z)):
        probability = lapse[row] / 2 + (1 - lapse[row]) * grad_lapse[row] + MIN_PROBABILITY
        # The product propagates NaN, which `compute_log` does not.
        values[row] = compute_log(probability) + 0 * probability
        inverse_probability = 1 / probability
        grad_z[row] *= (1 - lapse[row]) * inverse_probability * NORMAL_PEAK
        grad_lapse[row] = (0.5 - grad_lapse[row]) * inverse_probability
    return values, grad_z, grad_lapse
