"""exp and log as inline polynomials, which LLVM can vectorize.

Numba's own are library calls, and a loop that contains a call is not vectorized.
"""

from math import factorial, log, sqrt
from typing import Any

import numpy as np

from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.simd_kernel import mask_below, multiply_add, shift_into_exponent

jit_inline = jit(inline="always", error_model="numpy")

LOG_TWO = log(2)
EXP_SERIES = tuple(1 / factorial(k) for k in range(12))
LOG_SERIES = tuple(2 / (2 * k + 1) for k in range(12))
SQRT_HALF_BITS = int(np.float64(sqrt(0.5)).view(np.int64))
# Adding this to a small number rounds it, and leaves a biased exponent in the lowest bits.
ROUNDING_OFFSET = 1.5 * 2.0**52 + 1023


@jit_inline
def evaluate_polynomial(c: tuple[float, ...], x: Any) -> Any:
    """Σ c[k] xᵏ for 12 coefficients, by Estrin's scheme, which shortens the dependency chain."""
    square = x * x
    low = multiply_add(multiply_add(x, c[3], c[2]), square, multiply_add(x, c[1], c[0]))
    middle = multiply_add(multiply_add(x, c[7], c[6]), square, multiply_add(x, c[5], c[4]))
    high = multiply_add(multiply_add(x, c[11], c[10]), square, multiply_add(x, c[9], c[8]))
    return multiply_add(multiply_add(high, square * square, middle), square * square, low)


@jit_inline
def compute_exp(x: Any) -> Any:
    """exp of a scalar or `SimdVector`, for x ≤ 700. It is 0 for x < −300, to avoid subnormals."""
    rounded = multiply_add(x, 1 / LOG_TWO, ROUNDING_OFFSET)
    total = evaluate_polynomial(EXP_SERIES, multiply_add(rounded - ROUNDING_OFFSET, -LOG_TWO, x))
    return mask_below(total * shift_into_exponent(rounded), x, -300.0)


@jit_inline
def compute_log(x: float) -> float:
    """log of a positive, normal floating-point number."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    return evaluate_polynomial(LOG_SERIES, ratio * ratio) * ratio + np.int32(exponent) * LOG_TWO
