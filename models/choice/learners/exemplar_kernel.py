"""Summed similarity to decaying exemplars on batched arrays, and its reverse pass.

Equal stimuli share a node, which holds their total weight for each label.

Arguments
---------
parameters : (steps, features + 2, lanes)
    The weight of each feature in the distance, the rate of forgetting, and the background.
features : (steps, features, lanes)
targets : (steps, labels, lanes)
    1 for the label, and 0 elsewhere.
positions : (steps, features, lanes)
    Step `j` of a batch holds the position of its node `j`.
node_counts, node_indices : (steps, 1, lanes)
    The number of nodes that exist on that trial, and the node of its stimulus.
exponents : (2,)
    The similarity is exp(−(Σ weight × |difference| ** exponents[0]) ** exponents[1]).
"""

import numpy as np

from cogfit.models.choice.learners.distance_kernel import (
    compute_decay,
    compute_distance,
    compute_similarity,
    count_nodes,
)
from cogfit.models.choice.learners.lane_kernel import (
    Vector,
    allocate_matrix,
    get_element,
    jit_helper,
    jit_kernel,
    multiply_columns,
    multiply_rows,
    set_element,
    sum_row,
)
from cogfit.models.kernel.simd_kernel import mask_below, multiply_add, simd_broadcast


@jit_helper
def _mask_other_nodes(value: Vector, node_index: Vector, node: int) -> Vector:
    """`value`, or 0 in the lanes where `node_index` is not `node`."""
    return mask_below(mask_below(value, node_index, node), node, node_index)


@jit_kernel
def run_exemplars(
    parameters: np.ndarray,
    edges: np.ndarray,
    features: np.ndarray,
    targets: np.ndarray,
    positions: np.ndarray,
    node_counts: np.ndarray,
    node_indices: np.ndarray,
    exponents: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Return the strengths, and their derivatives for the features' weights on the same step.

    The latter are (steps × features, labels, lanes).
    """
    step_count, feature_count, lane_count = features.shape
    label_count = targets.shape[1]
    is_squared = exponents[0] == 2
    strengths = np.empty(targets.shape)
    jacobian = np.empty((step_count * feature_count, label_count, lane_count))
    max_length = edges[1] if len(edges) > 1 else 0
    differences = allocate_matrix(max_length, feature_count)
    similarities = allocate_matrix(max_length, 1)
    slopes = allocate_matrix(max_length, 1)
    weighted_slopes = allocate_matrix(max_length, 1)
    scratch = allocate_matrix(1, 1)
    for batch in range(len(edges) - 1):
        nodes = positions[edges[batch] :]
        memory = allocate_matrix(edges[batch + 1] - edges[batch], label_count)
        for step in range(edges[batch], edges[batch + 1]):
            node_count = count_nodes(node_counts, step)
            for node in range(node_count):
                distance = compute_distance(
                    features, parameters, step, nodes, node, is_squared, differences
                )
                similarity, slope = compute_similarity(distance, exponents[1], scratch)
                set_element(similarities, node, 0, similarity)
                set_element(slopes, node, 0, slope)
            forgetting = get_element(parameters, step, feature_count)
            background = get_element(parameters, step, feature_count + 1)
            retention = compute_decay(forgetting * sum_row(targets, step))
            for label in range(label_count):
                total = multiply_columns(memory, label, similarities, node_count)
                set_element(strengths, step, label, total + background)
                target = get_element(targets, step, label)
                for node in range(node_count):
                    weight = get_element(memory, node, label)
                    set_element(weighted_slopes, node, 0, weight * get_element(slopes, node, 0))
                    added = _mask_other_nodes(target, get_element(node_indices, step, 0), node)
                    set_element(memory, node, label, multiply_add(retention, weight, added))
                for feature in range(feature_count):
                    slope = multiply_columns(differences, feature, weighted_slopes, node_count)
                    set_element(jacobian, step * feature_count + feature, label, slope)
    return strengths, jacobian


@jit_kernel
def backpropagate_exemplars(
    grad_strengths: np.ndarray,
    strengths: np.ndarray,
    jacobian: np.ndarray,
    parameters: np.ndarray,
    edges: np.ndarray,
    features: np.ndarray,
    targets: np.ndarray,
    positions: np.ndarray,
    node_counts: np.ndarray,
    node_indices: np.ndarray,
    exponents: np.ndarray,
) -> np.ndarray:
    """Return the gradient for `parameters`.

    Forgetting on a step scales what all earlier items contribute to all later strengths. That
    total is updated from step to step, so no earlier state of the memory is needed.
    """
    feature_count = features.shape[1]
    label_count = targets.shape[1]
    is_squared = exponents[0] == 2
    gradients = np.empty(parameters.shape)
    differences = allocate_matrix(edges[1] if len(edges) > 1 else 0, feature_count)
    scratch = allocate_matrix(1, 1)
    for batch in range(len(edges) - 1):
        nodes = positions[edges[batch] :]
        grad_memory = allocate_matrix(edges[batch + 1] - edges[batch], label_count)
        contribution = simd_broadcast(0.0)
        for step in range(edges[batch + 1] - 1, edges[batch] - 1, -1):
            has_feedback = sum_row(targets, step)
            retention = compute_decay(get_element(parameters, step, feature_count) * has_feedback)
            for node in range(count_nodes(node_counts, step)):
                grad_item = multiply_rows(grad_memory, node, targets, step)
                node_index = get_element(node_indices, step, 0)
                contribution -= _mask_other_nodes(grad_item, node_index, node)
                distance = compute_distance(
                    features, parameters, step, nodes, node, is_squared, differences
                )
                similarity = compute_similarity(distance, exponents[1], scratch)[0]
                for label in range(label_count):
                    direct = similarity * get_element(grad_strengths, step, label)
                    total = multiply_add(retention, get_element(grad_memory, node, label), direct)
                    set_element(grad_memory, node, label, total)
            set_element(gradients, step, feature_count, 0.0 - has_feedback * contribution)
            grad_background = sum_row(grad_strengths, step)
            set_element(gradients, step, feature_count + 1, grad_background)
            contribution += multiply_rows(grad_strengths, step, strengths, step)
            contribution -= grad_background * get_element(parameters, step, feature_count + 1)
            for feature in range(feature_count):
                index = step * feature_count + feature
                total = multiply_rows(grad_strengths, step, jacobian, index)
                set_element(gradients, step, feature, total)
    return gradients
