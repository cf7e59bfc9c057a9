"""Similarity to the running mean of each category on batched arrays, and its reverse pass.

The arguments are those of `exemplar_kernel`, without the nodes.
"""

import numpy as np

from cogfit.models.choice.learners.distance_kernel import (
    TINY,
    compute_decay,
    compute_distance,
    compute_similarity,
)
from cogfit.models.choice.learners.lane_kernel import (
    add_to_element,
    allocate_matrix,
    get_element,
    jit_kernel,
    set_element,
    sum_row,
)
from cogfit.models.kernel.simd_kernel import mask_below, simd_broadcast, simd_maximum


@jit_kernel
def run_prototypes(
    parameters: np.ndarray,
    edges: np.ndarray,
    features: np.ndarray,
    targets: np.ndarray,
    exponents: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Return the strengths, and what the reverse pass needs from before each trial's feedback.

    Returns
    -------
    strengths, slopes, counts : (steps, labels, lanes)
        `slopes` is the derivative of a strength for its distance, and `counts` is the total
        weight of the category's items.
    deltas : (steps × labels, features, lanes)
        The stimulus minus the category's mean.
    """
    step_count, feature_count, lane_count = features.shape
    label_count = targets.shape[1]
    strengths = np.empty(targets.shape)
    slopes = np.empty(targets.shape)
    counts = np.empty(targets.shape)
    deltas = np.empty((step_count * label_count, feature_count, lane_count))
    differences = allocate_matrix(label_count, feature_count)
    scratch = allocate_matrix(1, 1)
    for batch in range(len(edges) - 1):
        means = allocate_matrix(label_count, feature_count)
        current_counts = allocate_matrix(label_count, 1)
        for step in range(edges[batch], edges[batch + 1]):
            forgetting = get_element(parameters, step, feature_count)
            background = get_element(parameters, step, feature_count + 1)
            retention = compute_decay(forgetting * sum_row(targets, step))
            for label in range(label_count):
                count = get_element(current_counts, label, 0)
                distance = compute_distance(
                    features, parameters, step, means, label, exponents[0] == 2, differences
                )
                similarity, slope = compute_similarity(distance, exponents[1], scratch)
                strength = mask_below(similarity, count, TINY) + background
                set_element(strengths, step, label, strength)
                set_element(slopes, step, label, mask_below(slope, count, TINY))
                set_element(counts, step, label, count)
                target = get_element(targets, step, label)
                count = retention * count + target
                set_element(current_counts, label, 0, count)
                gain = target / simd_maximum(count, 1.0)
                for feature in range(feature_count):
                    mean = get_element(means, label, feature)
                    delta = get_element(features, step, feature) - mean
                    set_element(deltas, step * label_count + label, feature, delta)
                    set_element(means, label, feature, mean + gain * delta)
    return strengths, slopes, counts, deltas


@jit_kernel
def backpropagate_prototypes(
    grad_strengths: np.ndarray,
    strengths: np.ndarray,
    slopes: np.ndarray,
    counts: np.ndarray,
    deltas: np.ndarray,
    parameters: np.ndarray,
    edges: np.ndarray,
    features: np.ndarray,
    targets: np.ndarray,
    exponents: np.ndarray,
) -> np.ndarray:
    """Return the gradient for `parameters`."""
    feature_count = features.shape[1]
    label_count = targets.shape[1]
    is_squared = exponents[0] == 2
    gradients = np.zeros(parameters.shape)
    for batch in range(len(edges) - 1):
        grad_means = allocate_matrix(label_count, feature_count)
        grad_counts = allocate_matrix(label_count, 1)
        for step in range(edges[batch + 1] - 1, edges[batch] - 1, -1):
            has_feedback = sum_row(targets, step)
            retention = compute_decay(get_element(parameters, step, feature_count) * has_feedback)
            set_element(gradients, step, feature_count + 1, sum_row(grad_strengths, step))
            for label in range(label_count):
                retained = retention * get_element(counts, step, label)
                target = get_element(targets, step, label)
                gain = target / (retained + 1.0)
                grad_distance = get_element(grad_strengths, step, label)
                grad_distance *= get_element(slopes, step, label)
                grad_gain = simd_broadcast(0.0)
                for feature in range(feature_count):
                    delta = get_element(deltas, step * label_count + label, feature)
                    sign = mask_below(simd_broadcast(2.0), delta, 0.0) - 1.0
                    difference = delta * (delta if is_squared else sign)
                    add_to_element(gradients, step, feature, grad_distance * difference)
                    grad_difference = grad_distance * get_element(parameters, step, feature)
                    grad_delta = grad_difference * (2.0 * delta if is_squared else sign)
                    grad_mean = get_element(grad_means, label, feature)
                    grad_gain += grad_mean * delta
                    set_element(grad_means, label, feature, (1.0 - gain) * grad_mean - grad_delta)
                grad_count = get_element(grad_counts, label, 0) - grad_gain * gain * gain
                grad_forgetting = 0.0 - has_feedback * retained * grad_count
                add_to_element(gradients, step, feature_count, grad_forgetting)
                set_element(grad_counts, label, 0, retention * grad_count)
    return gradients
