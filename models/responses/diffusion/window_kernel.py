"""The probability that a diffusion ends inside a time window, in `density_kernel`'s notation."""

from math import cos, erfc, exp, log, pi, sin, sqrt

import numpy as np

from cogfit.models.kernel.jit import jit
from cogfit.models.responses.diffusion.density_kernel import SERIES_THRESHOLD

TERM_COUNT = 5
SQRT_TWO_PI = sqrt(2 * pi)
# The log of a term that is too small to change a probability.
LOG_NEGLIGIBLE_TERM = -32.0

# A probability, and its derivatives by m, u and w.
type ValueAndGradient = tuple[float, float, float, float]


@jit(error_model="numpy")
def _compute_scaled_normal_cdf(exponent: float, z: float) -> float:
    """exp(exponent) · Φ(z), where the first factor may overflow and the second underflow."""
    if z > -35:
        return exp(exponent + log(0.5 * erfc(-z / sqrt(2))))
    return exp(exponent - 0.5 * z * z) * (1 - 1 / z**2 + 3 / z**4) / (-z * SQRT_TWO_PI)


@jit(error_model="numpy")
def _compute_small_time_cdf(m: float, u: float, w: float) -> ValueAndGradient:
    """The probability of absorption at the lower boundary by time u, from the image series."""
    total = grad_m = grad_u = grad_w = 0.0
    sqrt_u = sqrt(u)
    for j in range(TERM_COUNT):
        sign = 1.0 - 2 * (j % 2)
        image = j + (1 - w if j % 2 else w)
        if (w * w - image * image) / (2 * u) < LOG_NEGLIGIBLE_TERM:
            break
        direct = _compute_scaled_normal_cdf(-m * (w + image), (m * u - image) / sqrt_u)
        reflected = _compute_scaled_normal_cdf(m * (image - w), -(m * u + image) / sqrt_u)
        density = exp(-m * w - 0.5 * (image * image / u + m * m * u)) / (SQRT_TWO_PI * sqrt_u)
        total += sign * (direct + reflected)
        grad_m += sign * image * (reflected - direct)
        grad_u += sign * image * density / u
        grad_w += m * (reflected - direct) - 2 * density
    return total, grad_m - w * total, grad_u, grad_w - m * total


@jit(inline="always", error_model="numpy")
def _compute_large_time_tail(
    m: float, u: float, w: float, sine: float, cosine: float
) -> ValueAndGradient:
    """The probability of absorption at the lower boundary after time u, from the sine series."""
    total = grad_m = grad_u = grad_w = 0.0
    sine_k = sine
    cosine_k = cosine
    for k in range(1, TERM_COUNT + 1):
        rate = 0.5 * (m * m + (k * pi) ** 2)
        if -m * w - rate * u < LOG_NEGLIGIBLE_TERM:
            break
        amplitude = k * pi * exp(-m * w - rate * u) / rate
        total += amplitude * sine_k
        grad_m -= amplitude * sine_k * (w + m * u + m / rate)
        grad_u -= amplitude * sine_k * rate
        grad_w += amplitude * (k * pi * cosine_k - m * sine_k)
        next_sine = sine_k * cosine + cosine_k * sine
        cosine_k = cosine_k * cosine - sine_k * sine
        sine_k = next_sine
    return total, grad_m, grad_u, grad_w


@jit(inline="always", error_model="numpy")
def compute_cdf(m: float, u: float, w: float, sine: float, cosine: float) -> ValueAndGradient:
    """The probability of absorption at either boundary by time u. `sine`, `cosine` are of πw."""
    if u <= 0:
        return 0.0, 0.0, 0.0, 0.0
    if u < SERIES_THRESHOLD:
        offset = 0.0
        sign = 1.0
        lower = _compute_small_time_cdf(m, u, w)
        upper = _compute_small_time_cdf(-m, u, 1 - w)
    else:
        offset = 1.0
        sign = -1.0
        lower = _compute_large_time_tail(m, u, w, sine, cosine)
        upper = _compute_large_time_tail(-m, u, 1 - w, sine, -cosine)
    return (
        offset + sign * (lower[0] + upper[0]),
        sign * (lower[1] - upper[1]),
        sign * (lower[2] + upper[2]),
        sign * (lower[3] - upper[3]),
    )


@jit(error_model="numpy")
def compute_window_mass(
    drift: np.ndarray,
    boundary: np.ndarray,
    start: np.ndarray,
    nondecision_time: np.ndarray,
    window: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Compute the probability of a response time inside `window`, and its derivatives.

    Parameters
    ----------
    drift, boundary, start, nondecision_time : (rows,)
    window : (2,)
        The minimum and maximum response time.

    Returns
    -------
    mass, grad_drift, grad_boundary, grad_start, grad_nondecision_time : (rows,)
    """
    mass, grad_drift, grad_boundary, grad_start, grad_nondecision_time = np.empty((5, len(drift)))
    w = sine = cosine = np.nan
    for i in range(len(drift)):
        if start[i] != w:
            w = start[i]
            sine = sin(pi * w)
            cosine = cos(pi * w)
        v = drift[i]
        a = boundary[i]
        inverse_squared_boundary = 1 / (a * a)
        min_u = (window[0] - nondecision_time[i]) * inverse_squared_boundary
        max_u = (window[1] - nondecision_time[i]) * inverse_squared_boundary
        at_min = compute_cdf(v * a, min_u, w, sine, cosine)
        at_max = compute_cdf(v * a, max_u, w, sine, cosine)
        grad_m = at_max[1] - at_min[1]
        grad_log_u = max_u * at_max[2] - min_u * at_min[2]
        mass[i] = max(at_max[0] - at_min[0], 0.0)
        grad_drift[i] = a * grad_m
        grad_boundary[i] = v * grad_m - 2 * a * inverse_squared_boundary * grad_log_u
        grad_start[i] = at_max[3] - at_min[3]
        grad_nondecision_time[i] = inverse_squared_boundary * (at_min[2] - at_max[2])
    return mass, grad_drift, grad_boundary, grad_start, grad_nondecision_time
