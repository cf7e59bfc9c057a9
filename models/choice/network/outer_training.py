"""Fits the perceptron of `outer_kernel` to simulated choice shares, by maximum likelihood."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline

from cogfit.models.choice.network.outer_kernel import (
    COEFFICIENT_COUNT,
    GAIN_SCALE,
    HIDDEN_WIDTH,
    LAYER_COUNT,
    MAX_LOGIT_DIFFERENCE,
    compute_features,
)
from cogfit.models.choice.network.soap import SoapOptimizer
from cogfit.utils.progress import iterate_with_progress

BATCH_SIZE = 256
LEARNING_RATE = 0.01
WARMUP_STEPS = 100


class _ForwardPass(NamedTuple):
    activations: list[np.ndarray]
    activation_derivatives: list[np.ndarray]
    # Shape (options - 1, points, thresholds).
    difference_derivatives: np.ndarray
    # Shape (options, points, thresholds).
    probabilities: np.ndarray


def fit_perceptron(
    coordinates: np.ndarray, shares: np.ndarray, step_count: int
) -> list[np.ndarray]:
    """Each layer's weight matrix, with the biases as its last row.

    coordinates: (points, options), descending within each point.
    shares: (points, thresholds, options), at log-spaced thresholds that span the whole range.
    """
    point_count, threshold_count, size = shares.shape
    features = _compute_feature_matrix(coordinates)
    gaps = -np.diff(coordinates).astype(np.float32)
    targets = np.ascontiguousarray(shares.transpose(2, 0, 1), np.float32)
    basis = _make_spline_basis(threshold_count)
    rng = np.random.default_rng(size)
    layers = _initialize_layers(features.shape[1], (size - 1) * COEFFICIENT_COUNT, rng)
    optimizers = [SoapOptimizer(weights) for weights in layers]
    title = f"Fitting the outer region for {size} options (once)"
    for step in iterate_with_progress(range(step_count), title, step_count):
        batch = rng.integers(point_count, size=BATCH_SIZE)
        forward = _run_forward(layers, features[batch], gaps[batch], basis)
        gradients = _compute_gradients(layers, forward, targets[:, batch], basis)
        learning_rate = LEARNING_RATE * min((step + 1) / WARMUP_STEPS, 1 - step / step_count)
        for optimizer, gradient in zip(optimizers, gradients, strict=True):
            optimizer.apply_gradient(gradient, learning_rate)
    return layers


def _compute_feature_matrix(coordinates: np.ndarray) -> np.ndarray:
    point_count, size = coordinates.shape
    features = np.empty((point_count, 3 * size - 1))
    for point, row in zip(coordinates, features, strict=True):
        compute_features(point, size, row)
    return features.astype(np.float32)


def _make_spline_basis(threshold_count: int) -> np.ndarray:
    """Shape (coefficients, thresholds)."""
    positions = np.linspace(0, COEFFICIENT_COUNT - 3, threshold_count)
    knots = np.arange(-3.0, COEFFICIENT_COUNT + 1)
    return BSpline.design_matrix(positions, knots, 3).toarray().T.astype(np.float32)


def _initialize_layers(
    input_width: int, output_width: int, rng: np.random.Generator
) -> list[np.ndarray]:
    widths = [input_width] + [HIDDEN_WIDTH] * LAYER_COUNT + [output_width]
    layers = [
        rng.normal(0, fan_in**-0.5, (fan_in + 1, fan_out)).astype(np.float32)
        for fan_in, fan_out in pairwise(widths)
    ]
    # All gains start near one value.
    layers[-1] *= 0.1
    layers[-1][-1] = 1
    return layers


def _apply_squareplus(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    root = np.sqrt(values * values + 1)
    result = 0.5 * (values + root)
    return result, result / root


def _run_forward(
    layers: list[np.ndarray], features: np.ndarray, gaps: np.ndarray, basis: np.ndarray
) -> _ForwardPass:
    activations = [features]
    activation_derivatives = []
    for weights in layers[:-1]:
        hidden, derivative = _apply_squareplus(activations[-1] @ weights[:-1] + weights[-1])
        activations.append(hidden - 0.5)
        activation_derivatives.append(derivative)
    coefficients = activations[-1] @ layers[-1][:-1] + layers[-1][-1]
    outputs = (coefficients.reshape(-1, COEFFICIENT_COUNT) @ basis).reshape(*gaps.shape, -1)
    gains, gain_derivatives = _apply_squareplus(outputs.swapaxes(0, 1))
    scaled_gaps = GAIN_SCALE * gaps.T[:, :, None]
    fractions = np.tanh(gains * (scaled_gaps / MAX_LOGIT_DIFFERENCE))
    difference_derivatives = (1 - fractions * fractions) * gain_derivatives * scaled_gaps
    ratios = np.exp(-MAX_LOGIT_DIFFERENCE * fractions)
    odds = np.ones((len(ratios) + 1, *ratios.shape[1:]), np.float32)
    for rank, ratio in enumerate(ratios):
        odds[rank + 1] = odds[rank] * ratio
    probabilities = odds / odds.sum(axis=0)
    return _ForwardPass(activations, activation_derivatives, difference_derivatives, probabilities)


def _compute_gradients(
    layers: list[np.ndarray], forward: _ForwardPass, targets: np.ndarray, basis: np.ndarray
) -> list[np.ndarray]:
    """Gradients of the cross-entropy per point with respect to each weight matrix."""
    _, point_count, threshold_count = targets.shape
    grad_differences = forward.probabilities[:-1] - targets[:-1]
    for rank in range(1, len(grad_differences)):
        grad_differences[rank] += grad_differences[rank - 1]
    grad_outputs = (grad_differences * forward.difference_derivatives).swapaxes(0, 1)
    cotangent = grad_outputs.reshape(-1, threshold_count) @ basis.T
    cotangent = cotangent.reshape(point_count, -1) / point_count
    gradients = []
    for index in reversed(range(len(layers))):
        grad_weights = forward.activations[index].T @ cotangent
        gradients.append(np.vstack([grad_weights, cotangent.sum(axis=0)]))
        if index:
            cotangent = cotangent @ layers[index][:-1].T * forward.activation_derivatives[index - 1]
    return gradients[::-1]
