"""A linear map that decorrelates the group-level coordinates of a hierarchical posterior.

Standardized effects are nearly independent of all else, so a diagonal mass matrix suits them. The
few other coordinates can be strongly correlated, and adapting to all pairs would take too long.
"""

from dataclasses import replace

import numpy as np
import scipy.linalg

from cogfit.models.kernel.jit import jit
from cogfit.models.nuts.adapter import FunctionModel

# A pilot run has too few draws for a larger covariance matrix.
MAX_WHITENED_SIZE = 40
# Both covariances are shrunk towards their diagonals by this weight.
SHRINKAGE = 1e-3


def whiten_coordinates(
    model: FunctionModel, indices: np.ndarray, draws: np.ndarray, gradients: np.ndarray
) -> FunctionModel:
    """Return `model` in coordinates in which those at `indices` have about unit covariance.

    `draws` and `gradients` are a pilot run's. Together they give a Gaussian's covariance exactly,
    from any sample.
    """
    draws = draws[:, indices]
    gradients = gradients[:, indices]
    if not (np.ptp(draws, axis=0).all() and np.ptp(gradients, axis=0).all()):
        return model
    scale = np.sqrt(draws.std(axis=0) / gradients.std(axis=0))
    covariance = _compute_geometric_mean(
        _estimate_covariance(draws / scale), _estimate_covariance(gradients * scale)
    )
    matrix = np.ascontiguousarray(scale[:, None] * scipy.linalg.sqrtm(covariance))
    transpose = matrix.T.copy()
    inverse = np.linalg.inv(matrix)

    def compute_log_density(position: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = model.log_density(_multiply_block(position, indices, matrix))
        return value, _multiply_block(gradient, indices, transpose)

    def make_initial_point(seed: int) -> np.ndarray:
        return _multiply_block(model.make_initial_point(seed), indices, inverse)

    return replace(
        model,
        log_density=compute_log_density,
        record=lambda position: model.record(_multiply_block(position, indices, matrix)),
        make_initial_point=make_initial_point,
    )


@jit()
def _multiply_block(vector: np.ndarray, indices: np.ndarray, block: np.ndarray) -> np.ndarray:
    """A copy of `vector`, with its elements at `indices` multiplied by the matrix `block`."""
    result = vector.copy()
    for i in range(len(indices)):
        total = 0.0
        for j in range(len(indices)):
            total += block[i, j] * vector[indices[j]]
        result[indices[i]] = total
    return result


def _estimate_covariance(values: np.ndarray) -> np.ndarray:
    covariance = np.cov(values, rowvar=False)
    return covariance + SHRINKAGE * np.diag(np.diag(covariance))


def _compute_geometric_mean(covariance: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """The matrix Σ with Σ · precision · Σ = covariance."""
    eigenvalues, eigenvectors = scipy.linalg.eigh(precision, np.linalg.inv(covariance))
    return (eigenvectors / np.sqrt(eigenvalues)) @ eigenvectors.T
