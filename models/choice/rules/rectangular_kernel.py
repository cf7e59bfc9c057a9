"""The kernel of Thurstone's rule with uniform noise of SD 1.

With leads d in units of the noise's width, P = ∫₀¹ Π clip(t + d, 0, 1) dt. The integrand is a
polynomial between the points at which a factor reaches 1, so Gauss–Legendre quadrature is exact.
"""

from math import sqrt

import numpy as np

from cogfit.models.kernel.jit import jit

NOISE_WIDTH = sqrt(12)


@jit(nogil=True, error_model="numpy")
def log_rectangular_choice(
    utility: np.ndarray,
    offered: np.ndarray,
    response: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Implements `thurstone.build_rectangular_equation`.

    `utility` and `offered` are (rows, labels), `response` is (rows,), and `nodes` and `weights`
    are (nodes,). Returns `values` (rows,) and `gradients` (rows, labels).
    """
    row_count, label_count = utility.shape
    values = np.empty(row_count)
    gradients = np.zeros((row_count, label_count))
    leads = np.empty(label_count)
    for row in range(row_count):
        chosen = response[row]
        start = 0.0
        probability = 0.0
        for label in range(label_count):
            is_rival = offered[row, label] and label != chosen
            difference = utility[row, chosen] - utility[row, label]
            leads[label] = difference / NOISE_WIDTH if is_rival else 1.0
            start = max(start, -leads[label])
        while start < 1:
            end = 1.0
            for lead in leads:
                if start < 1 - lead < end:
                    end = 1 - lead
            for node in range(len(nodes)):
                t = start + (end - start) * (nodes[node] + 1) / 2
                mass = weights[node] * (end - start) / 2
                for lead in leads:
                    mass *= min(t + lead, 1.0)
                probability += mass
                for label in range(label_count):
                    if 0 < t + leads[label] < 1:
                        gradients[row, label] -= mass / (t + leads[label])
            start = end
        values[row] = np.log(probability)
        for label in range(label_count):
            if probability > 0 and label != chosen:
                gradients[row, label] /= probability * NOISE_WIDTH
                gradients[row, chosen] -= gradients[row, label]
    return values, gradients
