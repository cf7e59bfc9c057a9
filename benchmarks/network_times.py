"""The error of the likelihood of `wta(outcome=rt)` against fresh races.

python benchmarks/network_times.py
"""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import rel_entr
from scipy.stats import norm

from cogfit.models import Network
from cogfit.models.choice.network.timed import emulator, mixture_kernel
from cogfit.models.choice.network.timed.mixture_kernel import LOG_CYCLE_TIME_SD, VALUE, WEIGHTS
from cogfit.models.choice.network.timed.table_kernel import tabulate_mixtures

NETWORK = Network()
SIZES = (2, 3, 4)
INPUT_RANGES = {"0 to 1": (0, 1), "−1.1 to 2.1": (-1.1, 2.1)}
MENU_COUNT = 150
# The threshold of each condition of Experiment 2, and the input of category a if it is offered.
PAPER_CONDITIONS = {0.18: (), 0.65: (0.2,), 0.72: (0.0,)}
RACE_COUNT = 10_000
QUANTILES = (0.1, 0.5, 0.9)
# Log passage times. The densities are evaluated at the centers of these bins.
EDGES = np.arange(-3, 11, 0.02)
CENTERS = (EDGES[1:] + EDGES[:-1]) / 2
SMOOTHER = norm.pdf(CENTERS, CENTERS[:, None], LOG_CYCLE_TIME_SD)


def compute_emulated_masses(inputs: np.ndarray, threshold: float, weights: np.ndarray):
    """Options × bins, for descending `inputs`."""
    offered = np.ones((1, len(inputs)), bool)
    settings = emulator.get_feature_settings(NETWORK)
    mixtures, _ = tabulate_mixtures(inputs[None], np.array([threshold]), offered, weights, settings)
    mixture = mixtures[0, VALUE, :, :, None]
    kernels = norm.pdf(
        CENTERS, mixture[mixture_kernel.MEAN], 1 / mixture[mixture_kernel.INVERSE_SD]
    )
    return mixture[WEIGHTS : WEIGHTS + len(inputs), :, 0] @ kernels * np.diff(EDGES)


def simulate_masses(inputs: np.ndarray, threshold: float, rng: np.random.Generator):
    """Options × bins, with the variability of the cycle time integrated out."""
    thresholds = np.full((RACE_COUNT, 1), threshold)
    winners, times = emulator.run_races(NETWORK, rng, np.tile(inputs, (RACE_COUNT, 1)), thresholds)
    bins = (np.arange(len(inputs) + 1), EDGES)
    counts = np.histogram2d(winners[:, 0], np.log(times[:, 0]), bins)[0]
    return counts @ SMOOTHER * np.diff(EDGES) / RACE_COUNT


def measure_errors(
    inputs: np.ndarray, threshold: float, weights: np.ndarray, rng: np.random.Generator
) -> dict[str, float]:
    descending = -np.sort(-inputs)
    emulated = compute_emulated_masses(descending, threshold, weights)
    simulated = simulate_masses(descending, threshold, rng)
    log_quantiles = [
        np.interp(QUANTILES, masses.sum(axis=0).cumsum(), EDGES[1:])
        for masses in (emulated, simulated)
    ]
    return {
        "choice probability": np.abs((emulated - simulated).sum(axis=1)).max(),
        "log time quantile": np.abs(log_quantiles[0] - log_quantiles[1]).max(),
        "log density": rel_entr(simulated, emulated + 1e-300).sum(),
    }


def main() -> None:
    rng = np.random.default_rng(2000)
    weights = emulator.prepare_weights(NETWORK, set(SIZES))
    span = emulator.compute_threshold_range(NETWORK)
    rows = []
    for (name, limits), size, _ in product(INPUT_RANGES.items(), SIZES, range(MENU_COUNT)):
        inputs = rng.uniform(*limits, size)
        threshold = rng.uniform(span.lower, span.upper)
        errors = measure_errors(inputs, threshold, weights, rng)
        rows.append({"inputs": name, "options": size, **errors})
    for threshold, first_inputs in PAPER_CONDITIONS.items():
        for count in range(5):
            inputs = np.array([*first_inputs, *(0.012 + 0.047 * np.array([count, 8 - count]))])
            errors = measure_errors(inputs, threshold, weights, rng)
            rows.append({"inputs": f"paper, {threshold}", "options": len(inputs), **errors})
    errors_by_menu = pd.DataFrame(rows).groupby(["inputs", "options"])
    print(errors_by_menu.agg(["mean", "max"]).round(3).to_string())


if __name__ == "__main__":
    main()
