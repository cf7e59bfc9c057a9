"""Draws of a diffusion that is truncated to a window, however little mass the window holds.

The log density is interpolated linearly on a grid of log times, which is narrowed until it spans
the mass. The notation is that of `density_kernel`.
"""

from math import cos, exp, expm1, inf, log, log1p, pi, sin

import numpy as np

from cogfit.models.kernel.jit import jit
from cogfit.models.responses.diffusion.density_kernel import (
    SERIES_THRESHOLD,
    compute_image_series,
    compute_sine_series,
)

NODE_COUNT = 48
MAX_REFINEMENTS = 12
# Nodes whose log density is this far below the maximum hold negligible mass.
LOG_DENSITY_RANGE = 14.0


@jit(error_model="numpy")
def _compute_log_density(m: float, u: float, w: float, sine: float, cosine: float) -> float:
    """The log density at the lower boundary. `sine` and `cosine` are those of πw."""
    if u < SERIES_THRESHOLD:
        exponent = -0.5 * w * w / u
        series = compute_image_series(1 / u, w, exp(-2 * (1 - w) / u), exp(-4 * w / u))[0]
    else:
        exponent = -0.5 * pi * pi * u
        series = compute_sine_series(exp(exponent), sine, cosine)[0]
    return log(max(series, 1e-300)) + exponent - m * w - 0.5 * m * m * u


@jit(error_model="numpy")
def _compute_log_densities(
    m: float, u: float, w: float, sine: float, cosine: float
) -> tuple[float, float]:
    """The log density at the upper boundary, and that at either boundary."""
    lower = _compute_log_density(m, u, w, sine, cosine)
    upper = _compute_log_density(-m, u, 1 - w, sine, -cosine)
    return upper, max(lower, upper) + log1p(exp(-abs(lower - upper)))


@jit(error_model="numpy")
def _draw_grid_position(rng: np.random.Generator, log_density: np.ndarray) -> float:
    """Draw a fractional node index. `log_density` is (nodes,), and linear between the nodes."""
    max_log_density = log_density.max()
    total = 0.0
    cumulative = np.empty(len(log_density) - 1)
    for segment in range(len(cumulative)):
        slope = max(abs(log_density[segment + 1] - log_density[segment]), 1e-9)
        peak = max(log_density[segment], log_density[segment + 1])
        total -= exp(peak - max_log_density) * expm1(-slope) / slope
        cumulative[segment] = total
    segment = min(int(np.searchsorted(cumulative, total * rng.random())), len(cumulative) - 1)
    slope = max(abs(log_density[segment + 1] - log_density[segment]), 1e-9)
    from_peak = -log1p(rng.random() * expm1(-slope)) / slope
    return segment + (
        from_peak if log_density[segment] > log_density[segment + 1] else 1 - from_peak
    )


@jit(error_model="numpy")
def draw_truncated_passage(
    rng: np.random.Generator, m: float, w: float, min_u: float, max_u: float
) -> tuple[bool, float]:
    """Draw whether a path ends at the upper boundary, and its time u between `min_u` and `max_u`.

    The time is NaN if the density overflows or vanishes in the whole window.
    """
    sine = sin(pi * w)
    cosine = cos(pi * w)
    log_density = np.empty(NODE_COUNT)
    grid_start = log(max(min_u, 1e-9 * max_u))
    step = (log(max_u) - grid_start) / (NODE_COUNT - 1)
    for refinement in range(MAX_REFINEMENTS + 1):
        for node in range(NODE_COUNT):
            log_u = grid_start + node * step
            log_density[node] = log_u + _compute_log_densities(m, exp(log_u), w, sine, cosine)[1]
        if not -inf < log_density.sum() < inf:
            return False, np.nan
        relevant = np.flatnonzero(log_density >= log_density.max() - LOG_DENSITY_RANGE)
        first = max(relevant[0] - 1, 0)
        last = min(relevant[-1] + 1, NODE_COUNT - 1)
        if 3 * (last - first) > 2 * NODE_COUNT or refinement == MAX_REFINEMENTS:
            break
        grid_start += first * step
        step *= (last - first) / (NODE_COUNT - 1)
    u = exp(grid_start + step * _draw_grid_position(rng, log_density))
    log_upper, log_total = _compute_log_densities(m, u, w, sine, cosine)
    return rng.random() < exp(log_upper - log_total), u
