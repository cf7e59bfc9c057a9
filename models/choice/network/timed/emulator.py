"""A smooth joint density of the network's winner and its time, fitted once to races.

The decision time is `cycle_time` times the race's passage time, times a log-normal factor for the
trial. Its log is approximated by a mixture of normal components, with a weight for each pair of
option and component. The weights sum to one, so the density is normalized whatever its error. A
perceptron gives the mixture for any inputs and any threshold in `compute_threshold_range`.
"""

from math import log, prod
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, softmax
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

from cogfit.models.choice.network.emulator_kernel import MAX_OPTIONS
from cogfit.models.choice.network.race_kernel import LANE_COUNT
from cogfit.models.choice.network.simulator import Network
from cogfit.models.choice.network.timed.mixture_kernel import (
    ACTIVATION_SHAPE,
    HIDDEN_LAYER_COUNT,
    HIDDEN_WIDTH,
    LOG_CYCLE_TIME_SD,
    PADDED_WIDTH,
    VALUE,
    compute_features,
)
from cogfit.models.choice.network.timed.passage_kernel import simulate_passages
from cogfit.models.choice.network.timed.training import Examples, train_perceptron
from cogfit.models.parameters.supports import TabulatedRange
from cogfit.models.tensors import Arrays
from cogfit.utils.cache.arrays import cached
from cogfit.utils.cores import create_thread_pool
from cogfit.utils.errors import InputError
from cogfit.utils.progress import iterate_with_progress


class Budget(NamedTuple):
    """The numbers of menus, races per menu and optimizer steps for one menu size."""

    menu_count: int
    race_count: int
    step_count: int


BUDGETS = {2: Budget(2048, 256, 4500), 3: Budget(4096, 192, 8000), 4: Budget(8192, 128, 12000)}
THRESHOLDS_PER_MENU = 12
MENUS_PER_BATCH = 16
VALIDATION_MENU_COUNT = 64
VALIDATION_RACE_COUNT = 1024
# In nats per race. It includes the sampling error of the validation races.
LOSS_TOLERANCE = 0.03
# The threshold's range under the paper's settings.
MIN_THRESHOLD = 0.05
MAX_THRESHOLD = 0.74
# Log passage times are counted in this many bins per node before they are smoothed.
BINS_PER_NODE = 8
# Piecewise-linear quantile functions of the menus, as (probabilities, values). The largest input
# is a fraction of the span from -noise_width to 1 + noise_width. Each further input is a fraction
# of the previous one, measured from -noise_width.
LARGEST_INPUT_QUANTILES = (
    (0, 0.03, 0.1, 0.5, 0.75, 0.9, 0.99, 1),
    (0, 0.15, 0.33, 0.5, 0.68, 0.88, 1, 1),
)
INPUT_RATIO_QUANTILES = ((0, 0.02, 0.15, 0.4, 0.7, 1), (0, 0, 0.5, 0.78, 0.94, 1))
WEIGHT_SHAPE = (HIDDEN_LAYER_COUNT + 1, HIDDEN_WIDTH + 1, PADDED_WIDTH)


def compute_threshold_range(network: Network) -> TabulatedRange:
    """The range under the paper's settings, scaled in proportion to `network.ceiling`."""
    scale = network.ceiling / Network().ceiling
    return TabulatedRange(round(MIN_THRESHOLD * scale, 3), round(MAX_THRESHOLD * scale, 3))


def get_feature_settings(network: Network) -> np.ndarray:
    """The `settings` of `compute_features`."""
    return np.array([network.noise_width, network.ceiling])


def run_races(
    network: Network, rng: np.random.Generator, inputs: np.ndarray, thresholds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`simulate_passages` with the settings of `network`."""
    seeds = rng.integers(1, 2**32, (4, LANE_COUNT), dtype=np.uint32)
    settings = [network.excitation, network.decay, network.noise_width]
    arrays = (np.array(values, np.float32, order="C") for values in (inputs, thresholds, settings))
    return simulate_passages(seeds, *arrays, network.cycle_limit)


def prepare_weights(network: Network, sizes: set[int]) -> np.ndarray:
    """The perceptrons for menus of these `sizes`, indexed by size - 2. Other sizes hold zeros."""
    weights = np.zeros((MAX_OPTIONS - 1, *WEIGHT_SHAPE))
    for size in sorted(sizes):
        perceptron = cached(_fit_passage_times, network, size)
        if not perceptron["loss"] <= LOSS_TOLERANCE:
            raise InputError(
                f"The likelihood of the times of {network.format_text()} for {size} options loses "
                f"{perceptron['loss']:.3f} in log density per held-out race, above the tolerance "
                f"of {LOSS_TOLERANCE}. Use settings nearer the paper's, or outcome=choice."
            )
        weights[size - 2] = perceptron["weights"]
    return weights


def _fit_passage_times(network: Network, size: int) -> Arrays:
    budget = BUDGETS[size]
    rng = np.random.default_rng(size)
    # With one BLAS thread, rounding does not depend on the number of cores.
    with threadpool_limits(1):
        training = _simulate_examples(network, size, budget.menu_count, budget.race_count, rng)
        validation = _simulate_examples(
            network, size, VALIDATION_MENU_COUNT, VALIDATION_RACE_COUNT, rng
        )
        perceptron = train_perceptron(training, budget.step_count)
        loss = perceptron.measure_losses(validation).mean()
    weights = np.zeros(WEIGHT_SHAPE)
    for padded, layer in zip(weights, perceptron.layers, strict=True):
        padded[: len(layer) - 1, : layer.shape[1]] = layer[:-1]
        padded[-1, : layer.shape[1]] = layer[-1]
    return {"weights": weights, "loss": loss}


def _sample_inputs(
    network: Network, size: int, menu_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Shape (menu_count, size), descending within each menu, and dense at near ties."""
    uniform = qmc.Sobol(size, rng=rng).random(menu_count)
    ratios = np.interp(uniform, *INPUT_RATIO_QUANTILES)
    ratios[:, 0] = np.interp(uniform[:, 0], *LARGEST_INPUT_QUANTILES)
    return (1 + 2 * network.noise_width) * ratios.cumprod(axis=1) - network.noise_width


def _sample_thresholds(network: Network, menu_count: int, rng: np.random.Generator) -> np.ndarray:
    """Shape (menu_count, THRESHOLDS_PER_MENU), evenly spaced in logit(threshold / ceiling)."""
    span = compute_threshold_range(network)
    lower, upper = logit(np.array([span.lower, span.upper]) / network.ceiling)
    fractions = (np.arange(THRESHOLDS_PER_MENU) + rng.random((menu_count, 1))) / THRESHOLDS_PER_MENU
    return network.ceiling * expit(lower + (upper - lower) * fractions)


def _make_nodes(network: Network) -> np.ndarray:
    """Log passage times that cover every race with a margin of 4 SDs, one SD apart."""
    max_first_lead = network.excitation / (1 + network.excitation + network.decay)
    lower = log(min(compute_threshold_range(network).lower / max_first_lead, 1))
    margin = 4 * LOG_CYCLE_TIME_SD
    return np.arange(lower - margin, log(network.cycle_limit) + margin, LOG_CYCLE_TIME_SD)


def _simulate_examples(
    network: Network, size: int, menu_count: int, race_count: int, rng: np.random.Generator
) -> Examples:
    inputs = _sample_inputs(network, size, menu_count, rng)
    thresholds = _sample_thresholds(network, menu_count, rng)
    nodes = _make_nodes(network)
    bin_width = LOG_CYCLE_TIME_SD / BINS_PER_NODE
    bin_centers = nodes[0] + bin_width * np.arange(BINS_PER_NODE * len(nodes))
    smoother = softmax(-0.5 * ((nodes - bin_centers[:, None]) / LOG_CYCLE_TIME_SD) ** 2, axis=1)
    batches = np.arange(menu_count).reshape(-1, MENUS_PER_BATCH)

    def simulate_batch(menus: np.ndarray, batch_rng: np.random.Generator) -> np.ndarray:
        races = menus.repeat(race_count)
        winners, passage_times = run_races(network, batch_rng, inputs[races], thresholds[races])
        bins = np.rint((np.log(passage_times) - nodes[0]) / bin_width).astype(int)
        shape = (MENUS_PER_BATCH, THRESHOLDS_PER_MENU, size, len(bin_centers))
        indices = (races[:, None] - menus[0], np.arange(THRESHOLDS_PER_MENU), winners, bins)
        counts = np.bincount(np.ravel_multi_index(indices, shape).ravel(), minlength=prod(shape))
        masses = counts.reshape(-1, len(bin_centers)) @ smoother / race_count
        # Masses that underflow to subnormal float32 values would slow the training.
        return masses.round(12).astype(np.float32).reshape(-1, size, len(nodes))

    with create_thread_pool() as pool:
        results = pool.map(simulate_batch, batches, rng.spawn(len(batches)))
        title = f"Simulating the times of {size} options (once)"
        masses = np.concatenate(list(iterate_with_progress(results, title, len(batches))))
    return Examples(_tabulate_features(network, inputs, thresholds), masses, nodes.astype("f4"))


def _tabulate_features(network: Network, inputs: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Shape (menus × thresholds, features)."""
    settings = get_feature_settings(network)
    work_array = np.empty(ACTIVATION_SHAPE[1:])
    features = np.empty((thresholds.size, 3 * inputs.shape[1] + 1), np.float32)
    for row, threshold in enumerate(thresholds.flat):
        compute_features(inputs[row // THRESHOLDS_PER_MENU], threshold, settings, work_array)
        features[row] = work_array[VALUE, : features.shape[1]]
    return features
