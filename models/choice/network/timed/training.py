"""Fits the perceptron of `mixture_kernel` to the densities of simulated races."""

from itertools import pairwise
from math import pi, sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr, softmax

from cogfit.models.choice.network.soap import SoapOptimizer
from cogfit.models.choice.network.timed.mixture_kernel import (
    COMPONENT_COUNT,
    GAIN_OUTPUTS,
    GAIN_SCALE,
    HIDDEN_LAYER_COUNT,
    HIDDEN_WIDTH,
    LOG_CYCLE_TIME_SD,
    LOGIT_OUTPUT,
    MAX_LOGIT_DECREMENT,
    MEAN_OUTPUT,
    SD_OUTPUT,
)
from cogfit.utils.progress import iterate_with_progress

BATCH_SIZE = 192
LEARNING_RATE = 0.01
WARMUP_STEPS = 100
# Keeps products of densities and weights above the subnormal range of float32, which is slow.
MIN_EXPONENT = -35.0
MIN_WEIGHT = 1e-12


class Examples(NamedTuple):
    """Menus with a threshold each, and the joint density of the winner and the log passage time."""

    # Shape (examples, features).
    features: np.ndarray
    # Shape (examples, ranks, nodes): the density at each node times the nodes' spacing.
    masses: np.ndarray
    # Shape (nodes,): evenly spaced log passage times.
    nodes: np.ndarray


class _Mixtures:
    """`compute_mixture` for a batch, from the perceptron's `outputs`, evaluated at `nodes`."""

    def __init__(self, outputs: np.ndarray, features: np.ndarray, nodes: np.ndarray) -> None:
        blocks = outputs.reshape(len(outputs), -1, COMPONENT_COUNT)
        size = blocks.shape[1] - GAIN_OUTPUTS + 1
        self.sd = LOG_CYCLE_TIME_SD * (1 + np.exp(blocks[:, SD_OUTPUT]))
        scaled_gaps = -GAIN_SCALE * np.diff(features[:, :size])[..., None]
        fractions = np.tanh(scaled_gaps * np.sinh(blocks[:, GAIN_OUTPUTS:]))
        grad_fractions = (1 - fractions**2) * scaled_gaps * np.cosh(blocks[:, GAIN_OUTPUTS:])
        self.decrement_derivatives = MAX_LOGIT_DECREMENT * grad_fractions
        logits = np.repeat(blocks[:, LOGIT_OUTPUT, None], size, axis=1)
        logits[:, 1:] -= MAX_LOGIT_DECREMENT * fractions.cumsum(axis=1)
        self.weights = softmax(logits, axis=(1, 2)) + MIN_WEIGHT
        self.z = (nodes - blocks[:, MEAN_OUTPUT, :, None]) / self.sd[..., None]
        self.kernels = np.exp(np.maximum(-0.5 * self.z * self.z, MIN_EXPONENT))
        spacing = nodes[1] - nodes[0]
        self.heights = self.weights * (spacing / sqrt(2 * pi) / self.sd[:, None])
        self.masses = self.heights @ self.kernels

    def compute_gradient(self, target_masses: np.ndarray) -> np.ndarray:
        """Of each example's cross-entropy with respect to its outputs."""
        ratios = target_masses / self.masses
        responsibilities = self.heights * (ratios @ self.kernels.swapaxes(1, 2))
        weighted_z = (self.heights.swapaxes(1, 2) @ ratios) * self.kernels * self.z
        grad_logits = self.weights - responsibilities
        grad_log_sd = responsibilities.sum(axis=1) - np.vecdot(weighted_z, self.z)
        tail_sums = grad_logits[:, :0:-1].cumsum(axis=1)[:, ::-1]
        example_count, size, _ = self.weights.shape
        gradient = np.empty((example_count, GAIN_OUTPUTS + size - 1, COMPONENT_COUNT), np.float32)
        gradient[:, MEAN_OUTPUT] = -np.einsum("ecn->ec", weighted_z) / self.sd
        gradient[:, SD_OUTPUT] = grad_log_sd * (1 - LOG_CYCLE_TIME_SD / self.sd)
        gradient[:, LOGIT_OUTPUT] = grad_logits.sum(axis=1)
        gradient[:, GAIN_OUTPUTS:] = -tail_sums * self.decrement_derivatives
        return gradient.reshape(example_count, -1)


class Perceptron:
    """`layers` holds each layer's weight matrix, with the biases as its last row."""

    def __init__(self, examples: Examples, rng: np.random.Generator) -> None:
        block_count = GAIN_OUTPUTS + examples.masses.shape[1] - 1
        hidden_widths = [HIDDEN_WIDTH] * HIDDEN_LAYER_COUNT
        widths = [examples.features.shape[1], *hidden_widths, block_count * COMPONENT_COUNT]
        self.layers = [
            rng.standard_normal((rows + 1, columns), np.float32) / sqrt(rows)
            for rows, columns in pairwise(widths)
        ]
        # The components start wide, and staggered over the common log passage times.
        self.layers[-1] *= 0.1
        biases = self.layers[-1][-1].reshape(block_count, COMPONENT_COUNT)
        biases[MEAN_OUTPUT] = np.linspace(1, 4, COMPONENT_COUNT)
        biases[SD_OUTPUT] = 1.5
        biases[GAIN_OUTPUTS:] = 1

    def compute_activations(self, features: np.ndarray) -> list[np.ndarray]:
        """The features, each hidden layer's activations, and the outputs."""
        activations = [features]
        for layer in self.layers[:-1]:
            net = activations[-1] @ layer[:-1] + layer[-1]
            activations.append(0.5 * (net + np.sqrt(net * net + 1) - 1))
        return [*activations, activations[-1] @ self.layers[-1][:-1] + self.layers[-1][-1]]

    def compute_gradients(self, batch: Examples) -> list[np.ndarray]:
        """Of the mean cross-entropy with respect to each of `layers`."""
        *activations, outputs = self.compute_activations(batch.features)
        mixtures = _Mixtures(outputs, batch.features, batch.nodes)
        cotangent = mixtures.compute_gradient(batch.masses) / len(outputs)
        gradients = []
        for layer, sources in zip(self.layers[::-1], activations[::-1], strict=True):
            gradients.append(np.vstack([sources.T @ cotangent, cotangent.sum(axis=0)]))
            # The derivative of squareplus, in terms of its value y, is y² / (y² + 1/4).
            squares = (sources + 0.5) ** 2
            cotangent = cotangent @ layer[:-1].T * (squares / (squares + 0.25))
        return gradients[::-1]

    def measure_losses(self, examples: Examples) -> np.ndarray:
        """The Kullback–Leibler divergence of the fitted density from each example's."""
        outputs = self.compute_activations(examples.features)[-1]
        fitted = _Mixtures(outputs, examples.features, examples.nodes).masses
        return rel_entr(examples.masses, fitted).sum(axis=(1, 2))


def train_perceptron(examples: Examples, step_count: int) -> Perceptron:
    """Minimize the cross-entropy by seeded stochastic gradient descent."""
    example_count, size, _ = examples.masses.shape
    rng = np.random.default_rng(size)
    perceptron = Perceptron(examples, rng)
    optimizers = [SoapOptimizer(layer) for layer in perceptron.layers]
    title = f"Fitting the times of {size} options (once)"
    for step in iterate_with_progress(range(step_count), title, step_count):
        rows = rng.integers(example_count, size=BATCH_SIZE)
        batch = Examples(examples.features[rows], examples.masses[rows], examples.nodes)
        rate = LEARNING_RATE * min((step + 1) / WARMUP_STEPS, 1 - step / step_count)
        for optimizer, gradient in zip(
            optimizers, perceptron.compute_gradients(batch), strict=True
        ):
            optimizer.apply_gradient(gradient, rate)
    return perceptron
