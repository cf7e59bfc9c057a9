"""Slow reference implementations of the races."""

import numpy as np
from scipy.integrate import quad
from scipy.special import roots_legendre
from scipy.stats import norm


def compute_wald_density(time, drift, threshold, _):
    return threshold / time * norm.pdf(threshold, drift * time, np.sqrt(time))


def compute_wald_survival(time, drift, threshold, _):
    """The mass of the paths that are below the threshold and have never reached it."""

    def compute_position_density(gap):
        free_density = norm.pdf(threshold - gap, drift * time, np.sqrt(time))
        return free_density * -np.expm1(-2 * threshold * gap / time)

    mode = max(threshold - drift * time, 0)
    reach = 12 * np.sqrt(time)
    return quad(compute_position_density, max(mode - reach, 0), mode + reach, epsabs=0)[0]


def _average_over_starts(function, threshold, start_range):
    positions, weights = roots_legendre(64)
    return function(threshold * (1 - start_range * (positions + 1) / 2)) @ weights / 2


def compute_ballistic_density(time, drift, threshold, start_range):
    def compute_given_distance(distance):
        return distance / time**2 * norm.pdf(distance / time - drift)

    return _average_over_starts(compute_given_distance, threshold, start_range)


def compute_ballistic_survival(time, drift, threshold, start_range):
    return _average_over_starts(lambda d: norm.cdf(d / time - drift), threshold, start_range)


def simulate_diffusion_race(rng, trial_count, drift, threshold, max_time, time_step=2e-3):
    """Euler steps, with the Brownian bridge's probability of a crossing within each step."""
    gap = np.tile(threshold, (trial_count, 1)).astype(float)
    active = np.arange(trial_count)
    winner = np.full(trial_count, -1)
    decision_time = np.full(trial_count, np.inf)
    for elapsed in np.arange(0, max_time, time_step):
        next_gap = gap - rng.normal(np.multiply(drift, time_step), np.sqrt(time_step), gap.shape)
        crosses = gap * next_gap < rng.exponential(time_step / 2, gap.shape)
        times = np.where(crosses, elapsed + time_step * rng.random(gap.shape), np.inf)
        has_ended = crosses.any(axis=1)
        winner[active[has_ended]] = times[has_ended].argmin(axis=1)
        decision_time[active[has_ended]] = times[has_ended].min(axis=1)
        gap = next_gap[~has_ended]
        active = active[~has_ended]
    return winner, decision_time
