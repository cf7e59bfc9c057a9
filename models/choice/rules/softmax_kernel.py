"""Kernels of Luce's rule and the ratio rule: the log probability of a response, and its gradient.

Both take a (rows, labels) array, `offered` (rows, labels), `response` (rows,) and a tuple whose
length is the number of labels. They return `values` (rows,) and `gradients` (rows, labels).
The loops use selects in place of branches, so that they can be vectorized.
"""

import numpy as np

from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.vector_kernel import compute_exp, compute_log


@jit(nogil=True, error_model="numpy")
def log_softmax(
    utility: np.ndarray, offered: np.ndarray, response: np.ndarray, width: tuple[int, ...]
) -> tuple[np.ndarray, ...]:
    """Implements `luce.build_luce_equation`."""
    row_count = len(response)
    label_count = len(width)
    values = np.empty(row_count)
    totals = np.empty(row_count)
    # Holds the shifted utilities, then their exponentials, and finally the gradients.
    gradients = np.empty(row_count * label_count)
    utility = utility.ravel()
    offered = offered.ravel()
    for row in range(row_count):
        offset = row * label_count
        max_utility = -np.inf
        chosen_utility = 0.0
        for label in range(label_count):
            value = utility[offset + label]
            value = value if offered[offset + label] else -np.inf
            max_utility = value if value > max_utility else max_utility
            chosen_utility = value if response[row] == label else chosen_utility
        for label in range(label_count):
            shifted = utility[offset + label] - max_utility
            gradients[offset + label] = shifted if offered[offset + label] else -np.inf
        values[row] = chosen_utility - max_utility
    for index in range(len(gradients)):
        gradients[index] = compute_exp(gradients[index])
    for row in range(row_count):
        offset = row * label_count
        total = 0.0
        for label in range(label_count):
            total += gradients[offset + label]
        totals[row] = total
        inverse_total = 1 / total
        for label in range(label_count):
            probability = gradients[offset + label] * inverse_total
            gradients[offset + label] = (response[row] == label) - probability
    for row in range(row_count):
        # The product propagates NaN, which `compute_log` does not.
        values[row] -= compute_log(totals[row]) + 0 * totals[row]
    return values, gradients.reshape(row_count, label_count)


@jit(nogil=True, error_model="numpy")
def log_ratio(
    strength: np.ndarray, offered: np.ndarray, response: np.ndarray, width: tuple[int, ...]
) -> tuple[np.ndarray, ...]:
    """Implements `ratio.build_ratio_equation`."""
    row_count = len(response)
    label_count = len(width)
    values = np.empty(row_count)
    gradients = np.empty(row_count * label_count)
    strength = strength.ravel()
    offered = offered.ravel()
    for row in range(row_count):
        offset = row * label_count
        total = 0.0
        chosen_strength = 0.0
        for label in range(label_count):
            value = strength[offset + label]
            total += value if offered[offset + label] else 0.0
            chosen_strength = value if response[row] == label else chosen_strength
        # At probability 0 the gradient is 0: an infinite one would make a lapse mixture's NaN.
        inverse_total = 1 / total if chosen_strength > 0 else 0.0
        inverse_chosen = 1 / chosen_strength if chosen_strength > 0 else 0.0
        for label in range(label_count):
            gradient = inverse_chosen - inverse_total if response[row] == label else -inverse_total
            gradients[offset + label] = gradient if offered[offset + label] else 0.0
        values[row] = chosen_strength * inverse_total
    for row in range(row_count):
        values[row] = compute_log(values[row]) if values[row] > 1e-307 else -np.inf
    return values, gradients.reshape(row_count, label_count)
