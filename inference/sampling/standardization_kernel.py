"""The map of `standardization`, and its gradient, for all levels of a population at once.

Levels are the last axis of every work array, so that the innermost loops vectorize.
"""

from collections.abc import Sequence

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph.basic import Apply

from cogfit.models.kernel import Kernel
from cogfit.models.kernel.jit import jit
from cogfit.models.tensors import Tensor

# This many diagonal elements of a Cholesky factor share one call of the logarithm.
LOG_BATCH_SIZE = 8


@jit(error_model="numpy")
def _factorize(precision: np.ndarray) -> None:
    """Overwrite the lower triangle of (d, d, levels) with C, and its diagonal with 1 / Cᵢᵢ."""
    size, _, level_count = precision.shape
    for j in range(size):
        for k in range(j):
            for i in range(j, size):
                for level in range(level_count):
                    precision[i, j, level] -= precision[i, k, level] * precision[j, k, level]
        for level in range(level_count):
            precision[j, j, level] = 1 / np.sqrt(precision[j, j, level])
        for i in range(j + 1, size):
            for level in range(level_count):
                precision[i, j, level] *= precision[j, j, level]


@jit(error_model="numpy")
def _solve(cholesky: np.ndarray, vectors: np.ndarray, transpose: bool) -> None:
    """Overwrite `vectors` (d, levels) with C⁻¹ or C⁻ᵀ times them."""
    size, level_count = vectors.shape
    for step in range(size):
        i = size - 1 - step if transpose else step
        for previous_step in range(step):
            k = size - 1 - previous_step if transpose else previous_step
            weights = cholesky[max(i, k), min(i, k)]
            for level in range(level_count):
                vectors[i, level] -= weights[level] * vectors[k, level]
        for level in range(level_count):
            vectors[i, level] *= cholesky[i, i, level]


@jit(error_model="numpy")
def _transpose(matrix: np.ndarray) -> np.ndarray:
    result = np.empty((matrix.shape[1], matrix.shape[0]))
    for j in range(matrix.shape[1]):
        for i in range(matrix.shape[0]):
            result[j, i] = matrix[i, j]
    return result


@jit(error_model="numpy")
def _reflect(vectors: np.ndarray, normal: np.ndarray) -> None:
    """Reflect each row of `vectors` (d, levels) along `normal`, which may be empty."""
    for i in range(len(vectors)):
        projection = 0.0
        for level in range(len(normal)):
            projection += normal[level] * vectors[i, level]
        for level in range(len(normal)):
            vectors[i, level] -= 2 * projection * normal[level]


@jit(error_model="numpy")
def standardize_levels(
    position: np.ndarray,
    factor: np.ndarray,
    context: np.ndarray,
    information: np.ndarray,
    score: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    coupling: np.ndarray,
    normal: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """From z (levels, d), return w (levels, d), the log Jacobian (1,), and work arrays.

    `information` is (d, d, levels) and `score` (d, levels). `rows` index the flattened `score`.
    """
    level_count, size = position.shape
    # The residual score r, C⁻¹Lᵀr, and that plus z.
    vectors = np.zeros((3, size, level_count))
    residual = vectors[0]
    flat_residual = residual.reshape(-1)
    flat_score = score.ravel()
    for index in range(len(flat_score)):
        flat_residual[index] = flat_score[index]
    for entry in range(len(coupling)):
        flat_residual[rows[entry]] -= coupling[entry] * context[columns[entry]]
    weighted = np.zeros((size, size, level_count))
    cholesky = np.zeros((size, size, level_count))
    for j in range(size):
        for level in range(level_count):
            cholesky[j, j, level] = 1.0
        for k in range(j, size):
            weight = factor[k, j]
            if weight == 0:
                continue
            for level in range(level_count):
                vectors[1, j, level] += weight * residual[k, level]
            for i in range(size):
                for level in range(level_count):
                    weighted[i, j, level] += weight * information[i, k, level]
    for i in range(size):
        for k in range(i, size):
            weight = factor[k, i]
            if weight == 0:
                continue
            for j in range(i + 1):
                for level in range(level_count):
                    cholesky[i, j, level] += weight * weighted[k, j, level]
    _factorize(cholesky)
    _solve(cholesky, vectors[1], False)
    latent = _transpose(position)
    _reflect(latent, normal)
    log_jacobian = np.zeros(1)
    for i in range(size):
        for level in range(level_count):
            latent[i, level] += vectors[1, i, level]
            vectors[2, i, level] = latent[i, level]
        for first in range(0, level_count, LOG_BATCH_SIZE):
            product = 1.0
            for level in range(first, min(first + LOG_BATCH_SIZE, level_count)):
                product *= cholesky[i, i, level]
            log_jacobian[0] += np.log(product)
    _solve(cholesky, latent, True)
    return _transpose(latent), log_jacobian, cholesky, weighted, vectors


@jit(error_model="numpy")
def pull_back_levels(
    grad_latent: np.ndarray,
    grad_log_jacobian: np.ndarray,
    cholesky: np.ndarray,
    weighted: np.ndarray,
    vectors: np.ndarray,
    factor: np.ndarray,
    context: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    coupling: np.ndarray,
    normal: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The gradients for `position`, the lower triangle of `factor`, and `context`."""
    level_count, size = grad_latent.shape
    grad_position = _transpose(grad_latent)
    _solve(cholesky, grad_position, False)
    grad_mean = grad_position.copy()
    _solve(cholesky, grad_mean, True)
    # Twice the gradient for the precision, by the adjoint of its Cholesky factorization.
    inner = np.empty((size, size, level_count))
    for i in range(size):
        for j in range(i + 1):
            shift = grad_log_jacobian[0] if i == j else 0.0
            for level in range(level_count):
                value = vectors[2, i, level] * grad_position[j, level]
                value += grad_position[i, level] * vectors[1, j, level]
                inner[i, j, level] = inner[j, i, level] = -value - shift
    for i in range(size):
        _solve(cholesky, inner[i], True)
    grad_precision = np.empty((size, size, level_count))
    for j in range(size):
        for i in range(size):
            for level in range(level_count):
                grad_precision[j, i, level] = inner[i, j, level]
        _solve(cholesky, grad_precision[j], True)
    grad_factor = np.zeros((size, size))
    grad_residual = np.zeros((size, level_count))
    terms = np.empty(level_count)
    for i in range(size):
        for j in range(i + 1):
            for level in range(level_count):
                terms[level] = vectors[0, i, level] * grad_mean[j, level]
                grad_residual[i, level] += factor[i, j] * grad_mean[j, level]
            for k in range(size):
                for level in range(level_count):
                    terms[level] += weighted[i, k, level] * grad_precision[k, j, level]
            for level in range(level_count):
                grad_factor[i, j] += terms[level]
    grad_context = np.zeros(len(context))
    flat_grad_residual = grad_residual.reshape(-1)
    for entry in range(len(coupling)):
        grad_context[columns[entry]] -= coupling[entry] * flat_grad_residual[rows[entry]]
    _reflect(grad_position, normal)
    return _transpose(grad_position), grad_factor, grad_context


class Standardize(Kernel):
    """`standardize_levels`, differentiable once in its first three inputs."""

    def __init__(self) -> None:
        super().__init__(standardize_levels, (2, 1, 3, 3, 3))

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[index < 3] * len(self.ndims) for index in range(len(node.inputs))]

    def pullback(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Tensor]:
        _, factor, context, _, _, *constants = inputs
        op = Kernel(pull_back_levels, (2, 2, 1))
        gradients = op(*cotangents[:2], *outputs[2:], factor, context, *constants)
        shaped = map(pt.specify_shape, gradients, [x.type.shape for x in inputs[:3]], strict=True)
        return [*shaped, *(disconnected_type() for _ in inputs[3:])]
