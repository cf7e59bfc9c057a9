"""Lookup tables of the normal distribution, in the memory layout that `gaussian_kernel` reads."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import log_ndtr, ndtr
from scipy.stats import norm

from cogfit.models.choice.rules.gaussian_kernel import (
    CDF_ORIGIN,
    CDF_POINTS_PER_UNIT,
    MAX_LEAD,
    PAIR_CELLS_PER_UNIT,
    PAIR_MAX_LEAD,
    PHASE_COUNT,
)

# A cubic's coefficients from its values and derivatives at both ends, as power × derivative × end.
HERMITE = np.array([[[1, 0], [0, 0]], [[0, 0], [1, 0]], [[-3, 3], [-2, -1]], [[2, -2], [1, 1]]])


def build_log_cdf_table() -> np.ndarray:
    """Cubic Taylor terms of log Φ, as phase × term × node, so that nodes are contiguous."""
    indices = np.arange(CDF_ORIGIN * CDF_POINTS_PER_UNIT, (2 * MAX_LEAD + 8) * CDF_POINTS_PER_UNIT)
    x = indices / CDF_POINTS_PER_UNIT
    first = np.exp(norm.logpdf(x) - log_ndtr(x))
    second = -first * (x + first)
    third = -second * (x + 2 * first) - first
    terms = np.array([log_ndtr(x), first, second / 2, third / 6])
    # Arithmetic on subnormal numbers is slow.
    terms[np.abs(terms) < 1e-100] = 0
    return np.ascontiguousarray(terms.reshape(4, -1, PHASE_COUNT).transpose(2, 0, 1))


def build_two_rival_table() -> np.ndarray:
    """log P against two rivals: a bicubic for each cell of a grid of leads, as cell × 4 × 4."""
    max_index = PAIR_MAX_LEAD * PAIR_CELLS_PER_UNIT
    leads = np.arange(-max_index, max_index + 1) / PAIR_CELLS_PER_UNIT
    noise = np.arange(-16, 16, 0.25)
    cdf = ndtr(leads[:, None] + noise)
    density = norm.pdf(leads[:, None] + noise) / PAIR_CELLS_PER_UNIT

    def integrate_product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        # A BLAS matrix product would round differently with another number of threads.
        return np.einsum("in,jn->ij", first * 0.25 * norm.pdf(noise), second)

    probability = integrate_product(cdf, cdf)
    derivative = integrate_product(density, cdf) / probability
    mixed_derivative = integrate_product(density, density) / probability - derivative * derivative.T
    grid = np.array([[np.log(probability), derivative.T], [derivative, mixed_derivative]])
    corners = sliding_window_view(grid, (2, 2), axis=(2, 3))
    return np.einsum("pax,qby,abijxy->ijpq", HERMITE, HERMITE, corners).reshape(-1, 4, 4).copy()
