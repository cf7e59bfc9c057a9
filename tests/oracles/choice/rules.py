"""Unoptimized reference implementations of the choice rules, written from the equations."""

import numpy as np
from scipy import integrate, optimize, stats
from scipy.special import log_ndtr

RECTANGULAR = stats.uniform(-np.sqrt(3), 2 * np.sqrt(3))


def compute_gaussian_log_probability(utility, chosen):
    """Adaptive quadrature over the chosen option's noise, scaled by the integrand's maximum."""
    leads = utility[chosen] - np.delete(utility, chosen)

    def log_integrand(z):
        return -z * z / 2 - np.log(2 * np.pi) / 2 + log_ndtr(z + leads).sum()

    mode = optimize.minimize_scalar(lambda z: -log_integrand(z)).x
    area, _ = integrate.quad(
        lambda z: np.exp(log_integrand(z) - log_integrand(mode)), mode - 12, mode + 12, epsrel=1e-12
    )
    return log_integrand(mode) + np.log(area)


def compute_choice_probability(utility, chosen, noise):
    """The same integral for any SciPy distribution, on a fine grid of its quantiles."""
    z = noise.ppf((np.arange(200_000) + 0.5) / 200_000)
    return noise.cdf(z[:, None] + utility[chosen] - np.delete(utility, chosen)).prod(axis=1).mean()


def simulate_races(magnitudes, threshold, size, rng, E=0.2, D=0.1, N=1.1, limit=2000):
    """Equations 10 to 12, for `size` races at once. Returns the winners and the cycle counts."""
    output = np.zeros((size, len(magnitudes)))
    winners = np.zeros(size, int)
    cycle_counts = np.zeros(size, int)
    active = np.arange(size)
    for cycle in range(1, limit + 1):
        drive = np.clip(magnitudes + rng.uniform(-N, N, output.shape), 0, 1)
        net = drive + output - (output.sum(axis=1, keepdims=True) - output)
        output = (output + E * net) / np.where(net > 0, 1 + E * net + D, 1 - E * net + D)
        output = np.maximum(output, 0)
        winners[active] = output.argmax(axis=1)
        cycle_counts[active] = cycle
        ranked = np.sort(output, axis=1)
        is_undecided = ranked[:, -1] - ranked[:, -2] <= threshold
        output = output[is_undecided]
        active = active[is_undecided]
        if not len(active):
            break
    return winners, cycle_counts


def compute_summed_similarity(probe, items, specificity, attention, power):
    distances = [(attention @ np.abs(probe - item) ** power) ** (1 / power) for item in items]
    return sum(np.exp(-specificity * distance) for distance in distances)


def compute_delta_rule_output(probe, items, targets, rate):
    weights = np.zeros(len(probe))
    for item, target in zip(items, targets, strict=True):
        weights = weights + rate * (target - weights @ item) * item
    return weights @ probe
