"""Exponentiate and sum the weights of hypotheses or exemplars, in single precision."""

import numpy as np

from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.simd_kernel import (
    SIMD_WIDTH,
    load_vector,
    multiply_add,
    simd_broadcast,
    simd_maximum,
    simd_sum,
)

_MIN_LOG_WEIGHT = -60.0
_LOG2_E = 1.4426950408889634
_LN_2 = 0.6931471805599453
_TAYLOR_COEFFICIENTS = tuple(map(np.float32, (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1, 1)))


@jit(forceinline=True)
def exponentiate_in_place(x: np.ndarray, scratch: np.ndarray, count: int) -> None:
    """Replace the first `count` entries x ≤ 0 by exp(x), to 2e-7. libm's exp does not vectorize.

    `x` is float32 and `scratch` is int32. Both are (at least count,).
    """
    for i in range(count):
        log2_value = simd_maximum(np.float32(_MIN_LOG_WEIGHT), x[i]) * np.float32(_LOG2_E)
        exponent = np.floor(log2_value + np.float32(0.5))
        remainder = (log2_value - exponent) * np.float32(_LN_2)
        polynomial = np.float32(1 / 720)
        for coefficient in _TAYLOR_COEFFICIENTS:
            polynomial = multiply_add(polynomial, remainder, coefficient)
        x[i] = polynomial
        # The IEEE 754 representation of 2 ** exponent.
        scratch[i] = (np.int32(exponent) + np.int32(127)) << np.int32(23)
    scale = scratch.view(np.float32)
    for i in range(count):
        x[i] *= scale[i]


@jit(forceinline=True)
def compute_weighted_sums(
    weights: np.ndarray, values: tuple[np.ndarray, np.ndarray, np.ndarray], count: int
) -> tuple[float, float, float, float]:
    """Compute Σ weight, and Σ weight × value for each array, over the first `count` entries.

    All four arrays are float32, (at least count,).
    """
    values0, values1, values2 = values
    vector_total = vector_sum0 = vector_sum1 = vector_sum2 = simd_broadcast(np.float32(0))
    vectorized_count = count - count % SIMD_WIDTH
    for i in range(0, vectorized_count, SIMD_WIDTH):
        weight = load_vector(weights, i)
        vector_total += weight
        vector_sum0 = multiply_add(weight, load_vector(values0, i), vector_sum0)
        vector_sum1 = multiply_add(weight, load_vector(values1, i), vector_sum1)
        vector_sum2 = multiply_add(weight, load_vector(values2, i), vector_sum2)
    total = simd_sum(vector_total)
    sum0 = simd_sum(vector_sum0)
    sum1 = simd_sum(vector_sum1)
    sum2 = simd_sum(vector_sum2)
    for i in range(vectorized_count, count):
        total += weights[i]
        sum0 += weights[i] * values0[i]
        sum1 += weights[i] * values1[i]
        sum2 += weights[i] * values2[i]
    return total, sum0, sum1, sum2
