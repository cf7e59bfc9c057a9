"""Choice probabilities for inputs outside the polynomials' core region; see `outer_emulator`.

The options are sorted by input. The difference between the logits of two adjacent options is the
gap between their coordinates times a positive gain, so tied options are equally probable and the
order of probabilities is that of the inputs. A multilayer perceptron maps the sorted inputs to the
coefficients of each gain's cubic spline over the log threshold.
"""

from math import exp, log, sqrt, tanh

import numpy as np

from cogfit.models.choice.network.emulator_kernel import CORE_LOWER, CORE_UPPER, MAX_OPTIONS
from cogfit.models.choice.spline_kernel import compute_spline_weights
from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.simd_kernel import (
    SIMD_WIDTH,
    load_vector,
    multiply_add,
    simd_broadcast,
    simd_sum,
    store_vector,
)

# The polynomials' mixture weight falls from 1 to 0 over this distance outside the core.
BAND_WIDTH = 0.04
# The scale on which the discontinuities at -noise_width and 1 + noise_width are smoothed.
CORNER_WIDTH = 0.02
# A multiple of SIMD_WIDTH.
HIDDEN_WIDTH = 32
LAYER_COUNT = 3
COEFFICIENT_COUNT = 16
GAIN_SCALE = 4.0
# Races do not constrain probabilities below about 1e-6. Logit differences saturate smoothly at this
# value, so that a response that never occurred in the races has a bounded, flat log probability.
MAX_LOGIT_DIFFERENCE = 20.0
_jit_helper = jit(error_model="numpy")


@_jit_helper
def compute_coordinate(value: float, noise_width: float) -> tuple[float, float]:
    """The smoothed logit of `value` on [-noise_width, 1 + noise_width], and its derivative."""
    span = 1 + 2 * noise_width
    excess = min(max(value + noise_width, 0.0), span)
    deficit = span - excess
    lower_square = excess**2 + CORNER_WIDTH**2
    upper_square = deficit**2 + CORNER_WIDTH**2
    coordinate = 0.5 * log(lower_square / upper_square)
    derivative = excess / lower_square + deficit / upper_square
    # Subtracting the tangent at the ends makes the derivative continuous where `value` is clipped.
    end_derivative = span / (span**2 + CORNER_WIDTH**2)
    return coordinate - end_derivative * (excess - span / 2), derivative - end_derivative


@_jit_helper
def compute_features(coordinates: np.ndarray, size: int, features: np.ndarray) -> None:
    """Writes 3 * size - 1 features of the descending `coordinates`, each of order one."""
    for rank in range(size):
        coordinate = coordinates[rank]
        features[3 * rank] = coordinate / 2
        features[3 * rank + 1] = 2 * coordinate / sqrt(1 + coordinate**2)
        if rank < size - 1:
            gap = coordinate - coordinates[rank + 1]
            features[3 * rank + 2] = 2 * gap / (gap + 0.4) - 1


@_jit_helper
def _backpropagate_features(
    coordinates: np.ndarray, size: int, grad_features: np.ndarray, grad_coordinates: np.ndarray
) -> None:
    """Adds the gradient through `compute_features` to `grad_coordinates`."""
    for rank in range(size):
        square = 1 + coordinates[rank] ** 2
        grad_coordinates[rank] += grad_features[3 * rank] / 2
        grad_coordinates[rank] += grad_features[3 * rank + 1] * 2 / (square * sqrt(square))
        if rank < size - 1:
            gap = coordinates[rank] - coordinates[rank + 1]
            grad_gap = grad_features[3 * rank + 2] * 0.8 / (gap + 0.4) ** 2
            grad_coordinates[rank] += grad_gap
            grad_coordinates[rank + 1] -= grad_gap


@_jit_helper
def _apply_squareplus(value: float) -> tuple[float, float]:
    """A smooth rectifier and its derivative."""
    root = sqrt(value * value + 1)
    result = 0.5 * (value + root)
    return result, result / root


@_jit_helper
def _evaluate_layers(
    weights: np.ndarray, size: int, activations: np.ndarray, derivatives: np.ndarray
) -> None:
    """Fills `activations[1:]` from the features in `activations[0]`. Biases are the last row."""
    for layer in range(LAYER_COUNT):
        for block in range(0, HIDDEN_WIDTH, SIMD_WIDTH):
            offset = layer * (HIDDEN_WIDTH + 1) * HIDDEN_WIDTH + block
            total = load_vector(weights, offset + HIDDEN_WIDTH * HIDDEN_WIDTH)
            for source in range(HIDDEN_WIDTH if layer else 3 * size - 1):
                source_weights = load_vector(weights, offset + source * HIDDEN_WIDTH)
                total = multiply_add(source_weights, activations[layer, source], total)
            store_vector(activations, (layer + 1) * HIDDEN_WIDTH + block, total)
        for unit in range(HIDDEN_WIDTH):
            value, derivative = _apply_squareplus(activations[layer + 1, unit])
            activations[layer + 1, unit] = value - 0.5
            derivatives[layer, unit] = derivative


@_jit_helper
def _backpropagate_layers(
    weights: np.ndarray, size: int, derivatives: np.ndarray, gradients: np.ndarray
) -> None:
    """Fills `gradients[:-1]` from the gradient of the last activations in `gradients[-1]`."""
    for layer in range(LAYER_COUNT - 1, -1, -1):
        for unit in range(HIDDEN_WIDTH):
            gradients[layer + 1, unit] *= derivatives[layer, unit]
        for source in range(HIDDEN_WIDTH if layer else 3 * size - 1):
            offset = (layer * (HIDDEN_WIDTH + 1) + source) * HIDDEN_WIDTH
            total = simd_broadcast(0.0)
            for block in range(0, HIDDEN_WIDTH, SIMD_WIDTH):
                cotangent = load_vector(gradients, (layer + 1) * HIDDEN_WIDTH + block)
                total = multiply_add(load_vector(weights, offset + block), cotangent, total)
            gradients[layer, source] = simd_sum(total)


@_jit_helper
def _interpolate_readout(
    output_weights: np.ndarray, size: int, position: float, readout: np.ndarray
) -> None:
    """Writes the output weights at spline `position`, and their derivatives, to `readout`."""
    knot, basis, basis_derivatives = compute_spline_weights(position, COEFFICIENT_COUNT)
    for rank in range(size - 1):
        for unit in range(HIDDEN_WIDTH + 1):
            value = 0.0
            derivative = 0.0
            for offset in range(4):
                coefficient = output_weights[unit, rank, knot + offset]
                value += basis[offset] * coefficient
                derivative += basis_derivatives[offset] * coefficient
            readout[0, rank, unit] = value
            readout[1, rank, unit] = derivative


@_jit_helper
def _apply_readout(readout: np.ndarray, hidden: np.ndarray) -> float:
    total = readout[HIDDEN_WIDTH]
    for unit in range(HIDDEN_WIDTH):
        total += readout[unit] * hidden[unit]
    return total


@_jit_helper
def _compute_core_weight(value: float) -> tuple[float, float]:
    """One input's factor in the polynomials' mixture weight, and the derivative of its log."""
    distance = max(value - CORE_UPPER, CORE_LOWER - value, 0.0) / BAND_WIDTH
    if distance >= 1:
        return 0.0, 0.0
    weight = (1 - distance) ** 2 * (1 + 2 * distance)
    grad_distance = -6 * distance / ((1 - distance) * (1 + 2 * distance))
    direction = 1.0 if value > CORE_UPPER else -1.0
    return weight, grad_distance * direction / BAND_WIDTH


@_jit_helper
def _sort_labels(inputs: np.ndarray, offered: np.ndarray, row: int, labels: np.ndarray) -> int:
    """Writes the offered labels of `row` in descending order of input, and returns their count."""
    size = 0
    for label in range(inputs.shape[1]):
        if offered[row, label]:
            rank = size
            while rank > 0 and inputs[row, labels[rank - 1]] < inputs[row, label]:
                labels[rank] = labels[rank - 1]
                rank -= 1
            labels[rank] = label
            size += 1
    return size


@jit(nogil=True, error_model="numpy")
def blend_outer_choice(
    core_log_probability: np.ndarray,
    inputs: np.ndarray,
    threshold: np.ndarray,
    offered: np.ndarray,
    response: np.ndarray,
    hidden_weights: np.ndarray,
    output_weights: np.ndarray,
    settings: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """log P per row, and its gradients with respect to the first three arguments.

    core_log_probability, threshold, response: (rows,). Rows in the core keep their value.
    inputs, offered: (rows, labels).
    hidden_weights: (menu sizes, LAYER_COUNT, HIDDEN_WIDTH + 1, HIDDEN_WIDTH).
    output_weights: (menu sizes, HIDDEN_WIDTH + 1, MAX_OPTIONS - 1, COEFFICIENT_COUNT).
    settings: the noise width, and the lower and upper end of the threshold's range.
    """
    row_count, label_count = inputs.shape
    noise_width = settings[0]
    knot_density = (COEFFICIENT_COUNT - 3) / log(settings[2] / settings[1])
    values = np.empty(row_count)
    grad_core = np.ones(row_count)
    grad_inputs = np.zeros((row_count, label_count))
    grad_threshold = np.zeros(row_count)
    labels = np.empty(MAX_OPTIONS, np.int64)
    coordinates = np.empty(MAX_OPTIONS)
    coordinate_derivatives = np.empty(MAX_OPTIONS)
    grad_coordinates = np.empty(MAX_OPTIONS)
    gap_derivatives = np.empty(MAX_OPTIONS)
    output_derivatives = np.empty(MAX_OPTIONS)
    odds = np.ones(MAX_OPTIONS)
    activations = np.empty((LAYER_COUNT + 1, HIDDEN_WIDTH))
    derivatives = np.empty((LAYER_COUNT, HIDDEN_WIDTH))
    gradients = np.empty((LAYER_COUNT + 1, HIDDEN_WIDTH))
    readout = np.empty((2, MAX_OPTIONS - 1, HIDDEN_WIDTH + 1))
    hidden = activations[LAYER_COUNT]
    readout_size = 0
    readout_threshold = np.nan
    for row in range(row_count):
        values[row] = core_log_probability[row]
        core_weight = 1.0
        for label in range(label_count):
            if offered[row, label] and not CORE_LOWER <= inputs[row, label] <= CORE_UPPER:
                core_weight *= _compute_core_weight(inputs[row, label])[0]
        if core_weight >= 1:
            continue

        size = _sort_labels(inputs, offered, row, labels)
        if size != readout_size or threshold[row] != readout_threshold:
            readout_size = size
            readout_threshold = threshold[row]
            position = knot_density * log(threshold[row] / settings[1])
            _interpolate_readout(output_weights[size - 2], size, position, readout)
        chosen_rank = 0
        for rank in range(size):
            coordinate, derivative = compute_coordinate(inputs[row, labels[rank]], noise_width)
            coordinates[rank] = coordinate
            coordinate_derivatives[rank] = derivative
            grad_coordinates[rank] = 0.0
            if labels[rank] == response[row]:
                chosen_rank = rank
        compute_features(coordinates, size, activations[0])
        _evaluate_layers(hidden_weights[size - 2], size, activations, derivatives)

        # The logit of rank 0 is zero and is the largest, so the softmax cannot overflow.
        logit = 0.0
        chosen_logit = 0.0
        total_odds = 1.0
        for rank in range(size - 1):
            gain, derivative = _apply_squareplus(_apply_readout(readout[0, rank], hidden))
            gap = coordinates[rank] - coordinates[rank + 1]
            fraction = tanh(GAIN_SCALE / MAX_LOGIT_DIFFERENCE * gain * gap)
            logit -= MAX_LOGIT_DIFFERENCE * fraction
            gap_derivatives[rank] = GAIN_SCALE * (1 - fraction**2) * gain
            output_derivatives[rank] = GAIN_SCALE * (1 - fraction**2) * gap * derivative
            odds[rank + 1] = exp(logit)
            total_odds += odds[rank + 1]
            if rank + 1 == chosen_rank:
                chosen_logit = logit
        outer_value = chosen_logit - log(total_odds)

        values[row] = outer_value
        grad_core[row] = 0.0
        outer_share = 1.0
        if core_weight > 0:
            core_term = log(core_weight) + core_log_probability[row]
            outer_term = log(1 - core_weight) + outer_value
            peak = max(core_term, outer_term)
            values[row] = peak + log(exp(core_term - peak) + exp(outer_term - peak))
            grad_core[row] = exp(core_term - values[row])
            outer_share = exp(outer_term - values[row])
            grad_log_weight = grad_core[row] - outer_share * core_weight / (1 - core_weight)
            for rank in range(size):
                derivative = _compute_core_weight(inputs[row, labels[rank]])[1]
                grad_inputs[row, labels[rank]] = grad_log_weight * derivative

        for unit in range(HIDDEN_WIDTH):
            gradients[LAYER_COUNT, unit] = 0.0
        tail_probability = 0.0
        for rank in range(size - 2, -1, -1):
            tail_probability += odds[rank + 1] / total_odds
            grad_difference = outer_share * (tail_probability - (chosen_rank > rank))
            grad_coordinates[rank] += grad_difference * gap_derivatives[rank]
            grad_coordinates[rank + 1] -= grad_difference * gap_derivatives[rank]
            grad_output = grad_difference * output_derivatives[rank]
            grad_position = grad_output * _apply_readout(readout[1, rank], hidden)
            grad_threshold[row] += grad_position * knot_density / threshold[row]
            for unit in range(HIDDEN_WIDTH):
                gradients[LAYER_COUNT, unit] += grad_output * readout[0, rank, unit]
        _backpropagate_layers(hidden_weights[size - 2], size, derivatives, gradients)
        _backpropagate_features(coordinates, size, gradients[0], grad_coordinates)
        for rank in range(size):
            grad_inputs[row, labels[rank]] += grad_coordinates[rank] * coordinate_derivatives[rank]
    return values, grad_core, grad_inputs, grad_threshold
