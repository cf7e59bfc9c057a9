"""Exact draws of a diffusion's choices and times, with no time step.

For a path that starts at the center of an interval, the exit time is independent of the exit side
and has a tilted Jacobi distribution (Devroye, 2009). A path crosses a sequence of such intervals,
each of which extends to the nearer boundary, until it is absorbed.
"""

from math import erfc, exp, pi, sqrt

import numpy as np

from cogfit.models.kernel.jit import jit
from cogfit.models.responses.diffusion.truncation_kernel import draw_truncated_passage

# The time at which the proposal changes from an inverse Gaussian to an exponential.
PROPOSAL_SPLIT = 0.64
# After this many paths have missed the window, a draw from the truncated density is cheaper.
MAX_ATTEMPTS = 32
# That draw uses the last path's parameters, so it is approximate if they vary between trials.
MAX_VARIABLE_ATTEMPTS = 1024
# In units of boundary². The survival function falls by a factor of over e⁴⁹ in this time.
MAX_TAIL_DURATION = 10.0


@jit()
def _draw_inverse_gaussian(rng: np.random.Generator, tilt: float) -> float:
    """Draw from an inverse Gaussian with mean 1 / `tilt` and shape 1, below `PROPOSAL_SPLIT`."""
    while True:
        if tilt * PROPOSAL_SPLIT < 1:
            excess = rng.standard_exponential()
            time = PROPOSAL_SPLIT / (1 + PROPOSAL_SPLIT * excess) ** 2
            if 0.5 * (PROPOSAL_SPLIT * excess**2 + tilt**2 * time) < rng.standard_exponential():
                return time
        else:
            half_chi_square = 0.5 * rng.standard_normal() ** 2 / tilt
            ratio = 1 + half_chi_square + sqrt(half_chi_square * (2 + half_chi_square))
            time = (ratio if rng.random() * (1 + ratio) < 1 else 1 / ratio) / tilt
            if time < PROPOSAL_SPLIT:
                return time


@jit()
def _draw_exit_time(rng: np.random.Generator, tilt: float) -> float:
    """Draw the time at which a path from 0 with absolute drift `tilt` first leaves (−1, 1)."""
    rate = pi * pi / 8 + 0.5 * tilt * tilt
    exponential_mass = 0.5 * pi * exp(tilt - rate * PROPOSAL_SPLIT) / rate
    gaussian_mass = erfc((1 - tilt * PROPOSAL_SPLIT) / sqrt(2 * PROPOSAL_SPLIT))
    if tilt < 30:
        gaussian_mass += exp(2 * tilt) * erfc(
            (1 + tilt * PROPOSAL_SPLIT) / sqrt(2 * PROPOSAL_SPLIT)
        )
    while True:
        if rng.random() * (exponential_mass + gaussian_mass) < exponential_mass:
            time = PROPOSAL_SPLIT + rng.standard_exponential() / rate
            decay = exp(-pi * pi * time)
        else:
            time = _draw_inverse_gaussian(rng, tilt)
            decay = exp(-4 / time)
        # The acceptance ratio is an alternating series, whose next term is below 1e-15.
        if rng.random() < 1 - 3 * decay + 5 * decay**3:
            return time


@jit()
def _draw_first_passage(
    rng: np.random.Generator, drift: float, boundary: float, start: float
) -> tuple[bool, float]:
    """Draw whether a path ends at the upper boundary, and its decision time."""
    position = start
    time = 0.0
    while 0 < position < 1:
        radius = min(position, 1 - position)
        tilt = drift * boundary * radius
        time += (boundary * radius) ** 2 * _draw_exit_time(rng, abs(tilt))
        position += radius if rng.random() * (1 + exp(-2 * tilt)) < 1 else -radius
    return position >= 1, time


@jit(nogil=True, error_model="numpy")
def draw_passages(
    rng: np.random.Generator,
    drift: np.ndarray,
    boundary: np.ndarray,
    start: np.ndarray,
    nondecision_time: np.ndarray,
    drift_sd: np.ndarray,
    nondecision_range: np.ndarray,
    start_range: np.ndarray,
    window: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw a response and a response time within `window` for each trial.

    Parameters
    ----------
    rng : numpy.random.Generator
    drift, boundary, start, nondecision_time, drift_sd, nondecision_range, start_range : (trials,)
    window : (2,)
        The minimum and maximum response time.

    Returns
    -------
    response : (trials,)
        1 for the upper boundary, and 0 for the lower one.
    rt : (trials,)
        NaN if no passage can occur within `window`.
    """
    response = np.zeros(len(drift), dtype=np.int64)
    rt = np.full(len(drift), np.nan)
    for i in range(len(drift)):
        v = drift[i]
        a = boundary[i]
        w = start[i]
        t0 = nondecision_time[i]
        is_reachable = window[1] > t0 - nondecision_range[i] / 2
        if not (is_reachable and np.isfinite(((abs(v) + drift_sd[i]) * a) ** 2)):
            continue
        is_variable = drift_sd[i] + nondecision_range[i] + start_range[i] > 0
        for _ in range(MAX_VARIABLE_ATTEMPTS if is_variable else MAX_ATTEMPTS):
            if is_variable:
                v = drift[i] + drift_sd[i] * rng.standard_normal()
                w = start[i] + start_range[i] * (rng.random() - 0.5)
                t0 = nondecision_time[i] + nondecision_range[i] * (rng.random() - 0.5)
            response[i], time = _draw_first_passage(rng, v, a, w)
            if window[0] <= t0 + time <= window[1]:
                rt[i] = t0 + time
                break
        if np.isnan(rt[i]) and window[1] > t0:
            min_u = (window[0] - t0) / (a * a)
            max_u = min((window[1] - t0) / (a * a), max(min_u, 0.0) + MAX_TAIL_DURATION)
            response[i], u = draw_truncated_passage(rng, v * a, w, min_u, max_u)
            rt[i] = t0 + u * a * a
    return response, rt
