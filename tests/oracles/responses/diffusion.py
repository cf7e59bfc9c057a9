"""Slow reference implementations of the Wiener diffusion."""

import numpy as np
from scipy.integrate import quad
from scipy.special import roots_legendre


def compute_density(time, is_upper, drift, boundary, start):
    """The first-passage density as a sum over 401 images, at small and large times alike."""
    if time <= 0:
        return 0.0
    v = -drift if is_upper else drift
    z = boundary * (1 - start) if is_upper else boundary * start
    images = z + 2 * boundary * np.arange(-200, 201)
    terms = images * np.exp(-(images**2) / (2 * time) - v * z - v * v * time / 2)
    return terms.sum() / np.sqrt(2 * np.pi * time**3)


def compute_mean_density(rt, is_upper, *parameters):
    """The density under all three kinds of variability, by dense product quadrature."""
    drift, boundary, start, nondecision_time, drift_sd, nondecision_range, start_range = parameters
    late = rt - nondecision_time + nondecision_range / 2
    if late <= 0:
        return 0.0
    early = max(late - nondecision_range, 0)
    positions, weights = roots_legendre(64)
    share = (late - early) / nondecision_range if nondecision_range else 1
    time = (early + (late - early) * (positions + 1) / 2)[:, None]
    start_positions, start_weights = roots_legendre(16 if start_range else 1)
    w = start + start_range * start_positions / 2
    z = boundary * (1 - w if is_upper else w)
    images = z[:, None] + 2 * boundary * np.arange(-12, 13)
    series = (images * np.exp(-(images**2) / (2 * time[..., None]))).sum(axis=2)
    deviations = np.linspace(-9, 9, 91)
    v = (-drift if is_upper else drift) + drift_sd * deviations[:, None, None]
    log_weights = -(deviations[:, None, None] ** 2) / 2 + np.log(0.2 / np.sqrt(2 * np.pi))
    tilt = np.exp(log_weights - v * z - v * v * time / 2).sum(axis=0)
    return share * weights @ (tilt * series / np.sqrt(2 * np.pi * time**3)) @ start_weights / 4


def compute_log_likelihood(rt, is_upper, drift, boundary, start, nondecision_time, lapse, window):
    """The density truncated to `window` by quadrature, and mixed with log-uniform contaminants."""

    def compute_rt_density(time, side):
        return compute_density(time - nondecision_time, side, drift, boundary, start)

    def sum_both_sides(time):
        return compute_rt_density(time, 0) + compute_rt_density(time, 1)

    min_rt = max(window[0], nondecision_time)
    mass = quad(sum_both_sides, min_rt, window[1], epsabs=1e-13, limit=200)[0]
    contaminant = 1 / (2 * rt * np.log(window[1] / window[0]))
    diffusion = compute_rt_density(rt, is_upper) / mass
    return np.log((1 - lapse) * diffusion + lapse * contaminant)


def simulate_paths(rng, path_count, drift, boundary, start, time_step=5e-4):
    """Euler steps, with the Brownian bridge's probability of a crossing within each step."""
    position = np.full(path_count, boundary * start)
    drift = np.full(path_count, drift)
    active = np.arange(path_count)
    is_upper = np.zeros(path_count, dtype=int)
    decision_time = np.zeros(path_count)
    elapsed = 0.0
    while len(active):
        noise = np.sqrt(time_step) * rng.normal(size=len(active))
        next_position = position + drift[active] * time_step + noise
        crossing_threshold = rng.exponential(size=len(active)) * time_step / 2
        crosses_upper = (boundary - position) * (boundary - next_position) < crossing_threshold
        crosses_lower = position * next_position < crossing_threshold
        is_absorbed = crosses_upper | crosses_lower
        is_upper[active[crosses_upper]] = 1
        decision_time[active[is_absorbed]] = elapsed + time_step * rng.random(is_absorbed.sum())
        position = next_position[~is_absorbed]
        active = active[~is_absorbed]
        elapsed += time_step
    return is_upper, decision_time
