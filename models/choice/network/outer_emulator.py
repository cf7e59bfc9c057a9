"""The network's likelihood for any inputs: polynomials in the core, and a perceptron outside it.

A unit's noisy input is clipped to [0, 1], so the network is constant in an input below
-noise_width or above 1 + noise_width. The perceptron is fitted once to races over that whole span.
It is also fitted to the polynomials on the core's boundary. In a narrow band outside that boundary,
the likelihood is a mixture of the two approximations.
"""

from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

from cogfit.models.choice.network import emulator
from cogfit.models.choice.network.emulator_kernel import (
    CORE_LOWER,
    CORE_UPPER,
    MAX_OPTIONS,
    log_emulated_choice,
)
from cogfit.models.choice.network.outer_kernel import (
    BAND_WIDTH,
    COEFFICIENT_COUNT,
    HIDDEN_WIDTH,
    LAYER_COUNT,
    blend_outer_choice,
    compute_coordinate,
)
from cogfit.models.choice.network.outer_training import fit_perceptron
from cogfit.models.choice.network.simulator import Network
from cogfit.models.kernel import RowKernel, broadcast_to_rows
from cogfit.models.tensors import Arrays, Tensor, TrialInputs
from cogfit.utils.cache.arrays import cached
from cogfit.utils.cores import create_thread_pool
from cogfit.utils.errors import InputError
from cogfit.utils.progress import iterate_with_progress


class Budget(NamedTuple):
    """The numbers of training points, races per point and optimizer steps for one menu size."""

    point_count: int
    race_count: int
    step_count: int


BUDGETS = {2: Budget(2048, 768, 5000), 3: Budget(8192, 320, 8000), 4: Budget(16384, 256, 11000)}
THRESHOLD_COUNT = 32
VALIDATION_POINT_COUNT = 128
VALIDATION_RACE_COUNT = 2048
RMS_TOLERANCE = 0.01
# The network is discontinuous where two inputs saturate or all are clipped to zero. Validation
# omits the points within this distance of those corners.
CORNER_MARGIN = 0.1
# Piecewise-linear quantile functions of the training points, as (probabilities, values). The
# largest input is a fraction of the span; it is dense where near ties are sharpest.
LARGEST_INPUT_QUANTILES = (
    (0, 0.02, 0.11, 0.21, 0.38, 0.77, 0.9, 0.98, 1),
    (0, 0.03, 0.31, 0.61, 0.72, 0.86, 0.95, 1, 1),
)
COORDINATE_GAP_QUANTILES = ((0, 0.35, 0.6, 0.8, 0.93, 1), (0, 0.12, 0.35, 1, 2.5, 7))

_blend_outer_choice = RowKernel(blend_outer_choice, (1, 1, 2, 1))


def prepare_weights(network: Network, sizes: set[int]) -> Arrays:
    """The perceptrons for menus of these `sizes`, indexed by size - 2. Other sizes hold zeros."""
    perceptrons = {size: cached(_fit_outer_region, network, size) for size in sorted(sizes)}
    weights: Arrays = {}
    for size, perceptron in perceptrons.items():
        if not perceptron["rms_error"] <= RMS_TOLERANCE:
            raise InputError(
                f"The likelihood of {network.format_text()} for {size} options has an RMS error of "
                f"{perceptron['rms_error']:.3f} for inputs outside [{CORE_LOWER}, {CORE_UPPER}], "
                f"above the tolerance of {RMS_TOLERANCE}. Use settings nearer the paper's, or "
                "bounded=True."
            )
        for name in ("outer_hidden_weights", "outer_output_weights"):
            weights.setdefault(name, np.zeros((MAX_OPTIONS - 1, *perceptron[name].shape)))
            weights[name][size - 2] = perceptron[name]
    return weights


def compute_log_choice(
    network: Network, inputs: Tensor, threshold: Tensor, x: TrialInputs
) -> Tensor:
    """The log probability of each row's response, given rows × labels of `inputs`."""
    core_inputs = pt.clip(inputs, CORE_LOWER - BAND_WIDTH, CORE_UPPER + BAND_WIDTH)
    return _blend_outer_choice(
        emulator.compute_log_choice(network, core_inputs, threshold, x),
        inputs,
        broadcast_to_rows(pt.as_tensor(threshold), x),
        x.offered,
        x.response,
        x.outer_hidden_weights,
        x.outer_output_weights,
        _get_kernel_settings(network),
    )[0]


def _get_kernel_settings(network: Network) -> np.ndarray:
    span = emulator.compute_threshold_range(network)
    return np.array([network.noise_width, span.lower, span.upper])


def _fit_outer_region(network: Network, size: int) -> Arrays:
    budget = BUDGETS[size]
    span = emulator.compute_threshold_range(network)
    thresholds = np.geomspace(span.lower, span.upper, THRESHOLD_COUNT)
    points = _sample_inputs(network, size, budget.point_count + VALIDATION_POINT_COUNT)
    race_counts = np.full(len(points), budget.race_count)
    race_counts[budget.point_count :] = VALIDATION_RACE_COUNT

    def simulate_point(index: int) -> np.ndarray:
        seed = [size, index, 1]
        return network.shares(points[index], thresholds, int(race_counts[index]), seed)

    with create_thread_pool() as pool:
        results = pool.map(simulate_point, range(len(points)))
        title = f"Simulating the outer region for {size} options (once)"
        shares = np.array(list(iterate_with_progress(results, title, len(points))))
    training = slice(budget.point_count)
    validation = slice(budget.point_count, None)
    boundary_points = _sample_core_boundary(size, budget.point_count // 4)
    boundary_shares = _evaluate_polynomials(network, boundary_points, thresholds)
    coordinates = _compute_coordinates(network, np.concatenate([points[training], boundary_points]))
    targets = np.concatenate([shares[training], boundary_shares])
    # With one BLAS thread, rounding does not depend on the number of cores.
    with threadpool_limits(1):
        weights = _pack_layers(fit_perceptron(coordinates, targets, budget.step_count))
    rms_error = _estimate_rms_error(
        network, weights, points[validation], thresholds, shares[validation]
    )
    return weights | {"rms_error": np.array(rms_error)}


def _compute_coordinates(network: Network, inputs: np.ndarray) -> np.ndarray:
    noise_width = float(network.noise_width)
    coordinates = [compute_coordinate(value, noise_width)[0] for value in inputs.flat]
    return np.reshape(coordinates, inputs.shape)


def _sample_inputs(network: Network, size: int, point_count: int) -> np.ndarray:
    """Shape (point_count, size), descending within each point, and dense at near ties."""
    grid = np.linspace(-network.noise_width, 1 + network.noise_width, 4001)
    grid_coordinates = _compute_coordinates(network, grid)
    uniform = qmc.Sobol(size, rng=size).random_base2(point_count.bit_length() + 1)
    largest = grid[0] + np.ptp(grid) * np.interp(uniform[:, 0], *LARGEST_INPUT_QUANTILES)
    gaps = np.interp(uniform, *COORDINATE_GAP_QUANTILES)
    gaps[:, 0] = 0
    coordinates = np.interp(largest, grid, grid_coordinates)[:, None] - gaps.cumsum(axis=1)
    inputs = np.interp(coordinates, grid_coordinates, grid)
    is_outer = (inputs[:, 0] > CORE_UPPER) | (inputs[:, -1] < CORE_LOWER)
    return inputs[is_outer][:point_count]


def _sample_core_boundary(size: int, point_count: int) -> np.ndarray:
    """Descending points on the core's faces, where the two approximations must agree."""
    inputs = CORE_LOWER + (CORE_UPPER - CORE_LOWER) * qmc.Sobol(size, rng=size).random(point_count)
    inputs[:, 0] = np.where(inputs[:, 0] < (CORE_LOWER + CORE_UPPER) / 2, CORE_LOWER, CORE_UPPER)
    return np.sort(inputs, axis=1, descending=True)


def _evaluate_polynomials(
    network: Network, points: np.ndarray, thresholds: np.ndarray
) -> np.ndarray:
    """The core's probabilities, with shape (points, thresholds, options)."""
    point_count, size = points.shape
    polynomials = emulator.prepare_polynomials(network, {size})
    span = emulator.compute_threshold_range(network)
    inputs = np.repeat(emulator.scale_inputs(points), size, axis=0)
    positions = np.interp(
        thresholds, (span.lower, span.upper), (0, emulator.THRESHOLD_INTERVAL_COUNT)
    )
    log_probabilities = [
        log_emulated_choice(
            inputs,
            np.full(len(inputs), position),
            np.ones(inputs.shape, dtype=bool),
            np.tile(np.arange(size), point_count),
            polynomials["coefficients"],
            polynomials["exponents"],
            polynomials["first_term"],
        )[0].reshape(points.shape)
        for position in positions
    ]
    return np.exp(np.stack(log_probabilities, axis=1))


def _pack_layers(layers: list[np.ndarray]) -> Arrays:
    """Zero-pads one menu size's weight matrices to the shapes of `blend_outer_choice`."""
    hidden_weights = np.zeros((LAYER_COUNT, HIDDEN_WIDTH + 1, HIDDEN_WIDTH))
    for padded, weights in zip(hidden_weights, layers[:-1], strict=True):
        padded[: len(weights) - 1] = weights[:-1]
        padded[-1] = weights[-1]
    output_layer = layers[-1].reshape(HIDDEN_WIDTH + 1, -1, COEFFICIENT_COUNT)
    output_weights = np.zeros((HIDDEN_WIDTH + 1, MAX_OPTIONS - 1, COEFFICIENT_COUNT))
    output_weights[:, : output_layer.shape[1]] = output_layer
    return {"outer_hidden_weights": hidden_weights, "outer_output_weights": output_weights}


def _estimate_rms_error(
    network: Network,
    weights: Arrays,
    points: np.ndarray,
    thresholds: np.ndarray,
    shares: np.ndarray,
) -> float:
    """The kernel's RMS error on held-out `shares` outside the band, less their sampling error."""
    is_outer = (points[:, 0] > CORE_UPPER + BAND_WIDTH) | (points[:, -1] < CORE_LOWER - BAND_WIDTH)
    is_saturated = points[:, 1] > 1 + network.noise_width - CORNER_MARGIN
    is_inactive = points[:, 0] < CORNER_MARGIN - network.noise_width
    is_scored = is_outer & ~is_saturated & ~is_inactive
    observed = shares[is_scored]
    point_index, threshold_index, response = np.indices(observed.shape).reshape(3, -1)
    inputs = points[is_scored][point_index]
    log_probability = blend_outer_choice(
        np.zeros(len(inputs)),
        inputs,
        thresholds[threshold_index],
        np.ones(inputs.shape, dtype=bool),
        response,
        np.stack([weights["outer_hidden_weights"]] * (MAX_OPTIONS - 1)),
        np.stack([weights["outer_output_weights"]] * (MAX_OPTIONS - 1)),
        _get_kernel_settings(network),
    )[0]
    squared_error = (np.exp(log_probability) - observed.ravel()) ** 2
    sampling_variance = observed * (1 - observed) / (VALIDATION_RACE_COUNT - 1)
    return float(np.sqrt(max(squared_error.mean() - sampling_variance.mean(), 0.0)))
