"""The log of a mixture of a density, given as its log, with contaminants."""

from math import inf

import numpy as np

from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.vector_kernel import compute_exp, compute_log

# Below this density of contaminants, the mixture is computed relative to the other component.
MIN_CONTAMINANT_DENSITY = 1e-100


@jit(nogil=True, error_model="numpy")
def log_mixture(
    log_density: np.ndarray, weight: np.ndarray, contaminant_density: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Implements `passage.build_mixture_equation`. All inputs and outputs are (rows,)."""
    values = np.empty(len(weight))
    grad_log_density = np.empty(len(weight))
    grad_weight = np.empty(len(weight))
    grad_contaminant = np.empty(len(weight))
    # The first loop stores the log of a common factor in `values`, and the rest in `grad_weight`.
    for row in range(len(weight)):
        is_mixed = contaminant_density[row] > MIN_CONTAMINANT_DENSITY
        values[row] = 0.0 if is_mixed else log_density[row]
        grad_weight[row] = compute_exp(log_density[row]) if is_mixed else 1.0
    for row in range(len(weight)):
        is_mixed = contaminant_density[row] > MIN_CONTAMINANT_DENSITY
        mixture = weight[row] * grad_weight[row] + (contaminant_density[row] if is_mixed else 0.0)
        # The product propagates NaN, which `compute_log` does not.
        values[row] += compute_log(mixture) + 0 * mixture
        grad_contaminant[row] = 1 / mixture
    for row in range(len(weight)):
        grad_weight[row] *= grad_contaminant[row] if values[row] > -inf else 0.0
        grad_log_density[row] = weight[row] * grad_weight[row]
    return values, grad_log_density, grad_weight, grad_contaminant
