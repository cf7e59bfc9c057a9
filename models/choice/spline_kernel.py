"""Cubic B-splines on evenly spaced knots."""

import numpy as np

from cogfit.models.kernel.jit import jit

type CubicWeights = tuple[float, float, float, float]


@jit(inline="always")
def compute_spline_weights(
    position: float, coefficient_count: int
) -> tuple[int, CubicWeights, CubicWeights]:
    """The index of the first of four coefficients, their weights, and the weights' derivatives.

    `position` is in units of the knot spacing, and is 0 at the second coefficient.
    """
    first_index = min(int(position), coefficient_count - 4) if position > 0 else 0
    t = position - first_index
    s = 1 - t
    weights = (s**3 / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t**3 / 6)
    derivatives = (-s * s / 2, t * (1.5 * t - 2), s * (2 - 1.5 * s), t * t / 2)
    return first_index, weights, derivatives


@jit(nogil=True)
def evaluate_splines(
    position: np.ndarray, curve_index: np.ndarray, coefficients: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Evaluate each row's splines at its position.

    Parameters
    ----------
    position, curve_index : (rows,)
    coefficients : (curves, coefficients, labels)

    Returns
    -------
    values, grad_position : (rows, labels)
    """
    values = np.zeros((len(position), coefficients.shape[2]))
    grad_position = np.zeros(values.shape)
    for row in range(len(position)):
        first_index, weights, derivatives = compute_spline_weights(
            position[row], coefficients.shape[1]
        )
        for k in range(4):
            for label in range(coefficients.shape[2]):
                coefficient = coefficients[curve_index[row], first_index + k, label]
                values[row, label] += weights[k] * coefficient
                grad_position[row, label] += derivatives[k] * coefficient
    return values, grad_position
