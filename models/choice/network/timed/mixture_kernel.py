"""The perceptron that maps a menu's inputs and the threshold to a mixture; see `emulator`.

Options are ranked by descending input. All ranks share the components, which are normal in the log
passage time, and differ in their weights. A component's logit falls from one rank to the next by
a gain times the gap between the two inputs, so tied options have equal densities. A gain can be
negative: at a high threshold, the slowest races are those that a weak option wins.

Derivatives are propagated forward. The first axis of a work array is the `VALUE`, then the
derivative with respect to the threshold, then those with respect to each rank's input.
"""

from math import log, sqrt

import numpy as np

from cogfit.models.choice.network.emulator_kernel import MAX_OPTIONS
from cogfit.models.choice.network.outer_kernel import compute_coordinate
from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.simd_kernel import (
    SIMD_WIDTH,
    SimdVector,
    load_vector,
    multiply_add,
    simd_broadcast,
    simd_maximum,
    simd_reduce_maximum,
    simd_sum,
    store_vector,
)
from cogfit.models.kernel.vector_kernel import compute_exp, jit_inline

# The SD over trials of the log cycle time. It is also the smallest SD of a component.
LOG_CYCLE_TIME_SD = 0.2
COMPONENT_COUNT = 8
# One SIMD vector holds all components. This logit gives its remaining lanes a weight of zero.
PADDING_LOGIT = -1e4
# A multiple of SIMD_WIDTH.
HIDDEN_WIDTH = 32
# The width of every stored layer, which allows a vector load at the last block of outputs.
PADDED_WIDTH = 56
HIDDEN_LAYER_COUNT = 3
# Races do not constrain smaller ratios of weights, so a logit's decrement saturates at this value.
MAX_LOGIT_DECREMENT = 20.0
# A gain is this multiple of the sinh of an output, as a fraction of MAX_LOGIT_DECREMENT.
GAIN_SCALE = 0.3

VALUE = 0
GRAD_THRESHOLD = 1
GRAD_INPUTS = 2
# Blocks of COMPONENT_COUNT outputs of the perceptron. Each gap has one block for its gains.
MEAN_OUTPUT = 0
SD_OUTPUT = 1
LOGIT_OUTPUT = 2
GAIN_OUTPUTS = 3
# Fields of a mixture. Each rank has one field of weights, and TOTAL_WEIGHT is their sum.
MEAN = 0
INVERSE_SD = 1
TOTAL_WEIGHT = 2
WEIGHTS = 3

DIRECTION_COUNT = GRAD_INPUTS + MAX_OPTIONS
FIELD_COUNT = WEIGHTS + MAX_OPTIONS
ACTIVATION_SHAPE = (HIDDEN_LAYER_COUNT + 2, DIRECTION_COUNT, PADDED_WIDTH)
MIXTURE_SHAPE = (DIRECTION_COUNT, FIELD_COUNT, SIMD_WIDTH)
_jit_helper = jit(error_model="numpy")


@_jit_helper
def compute_features(
    inputs: np.ndarray, threshold: float, settings: np.ndarray, features: np.ndarray
) -> None:
    """Writes 3 * len(inputs) + 1 features of order one, with their derivatives.

    inputs: (size,), descending.
    settings: (2,), the network's noise width and its ceiling.
    features: (at least size + 2, at least 3 * size + 1). Column `rank` is half of that input's
    coordinate.
    """
    size = len(inputs)
    ceiling = settings[1]
    features[:] = 0.0
    for rank in range(size):
        coordinate, derivative = compute_coordinate(inputs[rank], settings[0])
        root = sqrt(1 + coordinate**2)
        features[VALUE, rank] = coordinate / 2
        features[GRAD_INPUTS + rank, rank] = derivative / 2
        features[VALUE, size + rank] = 2 * coordinate / root
        features[GRAD_INPUTS + rank, size + rank] = 2 * derivative / root**3
    for rank in range(size - 1):
        denominator = 0.2 + features[VALUE, rank] - features[VALUE, rank + 1]
        features[VALUE, 2 * size + rank] = 1 - 0.4 / denominator
        for direction in range(1, GRAD_INPUTS + size):
            grad_gap = features[direction, rank] - features[direction, rank + 1]
            features[direction, 2 * size + rank] = 0.4 * grad_gap / denominator**2
    features[VALUE, 3 * size - 1] = 4 * threshold / ceiling - 2
    features[GRAD_THRESHOLD, 3 * size - 1] = 4 / ceiling
    features[VALUE, 3 * size] = 0.5 * log(threshold / (ceiling - threshold))
    features[GRAD_THRESHOLD, 3 * size] = 0.5 / threshold + 0.5 / (ceiling - threshold)


@_jit_helper
def _apply_layer(
    weights: np.ndarray, layer: int, size: int, target_count: int, activations: np.ndarray
) -> None:
    """Writes the net inputs of `activations[layer + 1]`. A matrix's last row holds its biases."""
    source_count = HIDDEN_WIDTH if layer else 3 * size + 1
    for direction in range(GRAD_INPUTS + size):
        for block in range(0, target_count, SIMD_WIDTH):
            offset = layer * (HIDDEN_WIDTH + 1) * PADDED_WIDTH + block
            # Two sums halve the chain of dependent additions.
            even_sum = simd_broadcast(0.0)
            odd_sum = simd_broadcast(0.0)
            for source in range(0, source_count, 2):
                even_weights = load_vector(weights, offset + source * PADDED_WIDTH)
                odd_weights = load_vector(weights, offset + (source + 1) * PADDED_WIDTH)
                even_sum = multiply_add(
                    even_weights, activations[layer, direction, source], even_sum
                )
                odd_sum = multiply_add(
                    odd_weights, activations[layer, direction, source + 1], odd_sum
                )
            if direction == VALUE:
                even_sum += load_vector(weights, offset + HIDDEN_WIDTH * PADDED_WIDTH)
            row = (layer + 1) * DIRECTION_COUNT + direction
            store_vector(activations, row * PADDED_WIDTH + block, even_sum + odd_sum)


@_jit_helper
def _apply_activation(units: np.ndarray, size: int) -> None:
    """The squareplus rectifier less 1/2, in place. `units` is one layer of the activations."""
    for unit in range(HIDDEN_WIDTH):
        units[VALUE, unit] = 0.5 * (units[VALUE, unit] + sqrt(units[VALUE, unit] ** 2 + 1) - 1)
    for block in range(0, HIDDEN_WIDTH, SIMD_WIDTH):
        rectified = load_vector(units, block) + 0.5
        derivative = rectified * rectified / multiply_add(rectified, rectified, 0.25)
        for direction in range(1, GRAD_INPUTS + size):
            offset = direction * PADDED_WIDTH + block
            store_vector(units, offset, derivative * load_vector(units, offset))


@jit_inline
def _load_output(outputs: np.ndarray, direction: int, block: int) -> SimdVector:
    return load_vector(outputs, direction * PADDED_WIDTH + block * COMPONENT_COUNT)


@jit_inline
def get_field_offset(direction: int, field: int) -> int:
    """The flat index, within one mixture, of the vector of a `field` or of its derivative."""
    return (direction * FIELD_COUNT + field) * SIMD_WIDTH


@_jit_helper
def _decode_components(outputs: np.ndarray, size: int, mixture: np.ndarray) -> None:
    """Writes each component's mean and inverse SD, and its logit as the weight of rank 0."""
    excess = compute_exp(_load_output(outputs, VALUE, SD_OUTPUT))
    inverse_sd = 1 / (LOG_CYCLE_TIME_SD * (1 + excess))
    sd_derivative = -LOG_CYCLE_TIME_SD * excess * inverse_sd * inverse_sd
    for direction in range(GRAD_INPUTS + size):
        mean = _load_output(outputs, direction, MEAN_OUTPUT)
        grad_inverse_sd = sd_derivative * _load_output(outputs, direction, SD_OUTPUT)
        logit = _load_output(outputs, direction, LOGIT_OUTPUT)
        store_vector(mixture, get_field_offset(direction, MEAN), mean)
        store_vector(mixture, get_field_offset(direction, INVERSE_SD), grad_inverse_sd)
        store_vector(mixture, get_field_offset(direction, WEIGHTS), logit)
    store_vector(mixture, get_field_offset(VALUE, INVERSE_SD), inverse_sd)
    mixture[VALUE, WEIGHTS, COMPONENT_COUNT:] = PADDING_LOGIT


@_jit_helper
def _decrement_logits(
    outputs: np.ndarray, features: np.ndarray, size: int, mixture: np.ndarray
) -> None:
    """Writes the logits of the ranks after 0."""
    for rank in range(size - 1):
        gap = features[VALUE, rank] - features[VALUE, rank + 1]
        exponential = compute_exp(_load_output(outputs, VALUE, GAIN_OUTPUTS + rank))
        gain = GAIN_SCALE / 2 * (exponential - 1 / exponential)
        gain_derivative = GAIN_SCALE * exponential - gain
        # tanh(gain * gap), which is -1 to machine precision below -20.
        fraction = 2 / (1 + compute_exp(-2 * simd_maximum(gain * gap, -20.0))) - 1
        for direction in range(GRAD_INPUTS + size):
            grad_gap = features[direction, rank] - features[direction, rank + 1]
            grad_gain = gain_derivative * _load_output(outputs, direction, GAIN_OUTPUTS + rank)
            grad_fraction = (1 - fraction * fraction) * (gain * grad_gap + gap * grad_gain)
            decrement = MAX_LOGIT_DECREMENT * (fraction if direction == VALUE else grad_fraction)
            offset = get_field_offset(direction, WEIGHTS + rank)
            store_vector(mixture, offset + SIMD_WIDTH, load_vector(mixture, offset) - decrement)


@_jit_helper
def _normalize_weights(size: int, mixture: np.ndarray) -> None:
    """Replaces the logits by their softmax over ranks and components, and sums it over ranks."""
    fields = range(WEIGHTS, WEIGHTS + size)
    # The other ranks' logits exceed this by at most MAX_LOGIT_DECREMENT per rank.
    max_logit = simd_reduce_maximum(load_vector(mixture, get_field_offset(VALUE, WEIGHTS)))
    for direction in range(GRAD_INPUTS + size):
        # The normalizing constant or, for a derivative, the weighted mean of the logits'.
        total = 0.0
        for field in fields:
            offset = get_field_offset(direction, field)
            if direction == VALUE:
                terms = compute_exp(load_vector(mixture, offset) - max_logit)
            else:
                weights = load_vector(mixture, get_field_offset(VALUE, field))
                terms = weights * load_vector(mixture, offset)
            store_vector(mixture, offset, terms)
            total += simd_sum(terms)
        sum_over_ranks = simd_broadcast(0.0)
        for field in fields:
            offset = get_field_offset(direction, field)
            weights = load_vector(mixture, get_field_offset(VALUE, field))
            if direction == VALUE:
                result = weights * (1 / total)
            else:
                result = load_vector(mixture, offset) - total * weights
            store_vector(mixture, offset, result)
            sum_over_ranks += result
        store_vector(mixture, get_field_offset(direction, TOTAL_WEIGHT), sum_over_ranks)


@_jit_helper
def compute_mixture(
    inputs: np.ndarray,
    threshold: float,
    weights: np.ndarray,
    settings: np.ndarray,
    activations: np.ndarray,
    mixture: np.ndarray,
) -> None:
    """Writes the mixture of one menu, with its derivatives.

    inputs: (size,), descending.
    weights: (HIDDEN_LAYER_COUNT + 1, HIDDEN_WIDTH + 1, PADDED_WIDTH), for this size of menu.
    activations: ACTIVATION_SHAPE, a work array of finite values.
    mixture: MIXTURE_SHAPE.
    """
    size = len(inputs)
    compute_features(inputs, threshold, settings, activations[0])
    for layer in range(HIDDEN_LAYER_COUNT):
        _apply_layer(weights, layer, size, HIDDEN_WIDTH, activations)
        _apply_activation(activations[layer + 1], size)
    output_count = (GAIN_OUTPUTS + size - 1) * COMPONENT_COUNT
    _apply_layer(weights, HIDDEN_LAYER_COUNT, size, output_count, activations)
    _decode_components(activations[-1], size, mixture)
    _decrement_logits(activations[-1], activations[0], size, mixture)
    _normalize_weights(size, mixture)
