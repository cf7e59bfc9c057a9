"""ALCOVE on batched arrays, and its reverse pass. Equations are those of Kruschke (1992).

The reverse pass recomputes the activations and undoes each update of the weights, so that memory
is linear in the trials for any number of nodes.

Arguments
---------
parameters : (steps, 3, lanes)
    c, λ_w and c × λ_α.
features : (steps, features, lanes)
targets : (steps, outputs, lanes)
    1 for the label, −1 for another category, and 0 without feedback.
positions : (steps, features, lanes)
    Step `j` of a batch holds the position of its node `j`. Weights are indexed likewise.
node_counts : (steps, 1, lanes)
    The number of nodes that exist on that trial.
"""

import numpy as np

from cogfit.models.choice.learners.distance_kernel import (
    TINY,
    compute_decay,
    compute_distance,
    count_nodes,
)
from cogfit.models.choice.learners.lane_kernel import (
    Vector,
    add_to_column,
    add_to_element,
    allocate_matrix,
    get_element,
    jit_helper,
    jit_kernel,
    multiply_columns,
    multiply_rows,
    set_element,
)
from cogfit.models.kernel.simd_kernel import mask_below, multiply_add, simd_broadcast, simd_maximum

SPECIFICITY = 0
LEARNING_RATE = 1
ATTENTION_STEP = 2
# If λ_w Σ activation² exceeds this, Equation 5 increases the error, and the weights can diverge.
MAX_GAIN = 2.0


@jit_helper
def _activate_nodes(
    step: int,
    parameters: np.ndarray,
    features: np.ndarray,
    attention: np.ndarray,
    positions: np.ndarray,
    node_counts: np.ndarray,
    differences: np.ndarray,
    activations: np.ndarray,
) -> Vector:
    """Equation 1, into `activations`. Returns the sum of their squares."""
    squared_norm = simd_broadcast(0.0)
    for node in range(count_nodes(node_counts, step)):
        distance = compute_distance(features, attention, step, positions, node, False, differences)
        activation = compute_decay(get_element(parameters, step, SPECIFICITY) * distance)
        activation = mask_below(activation, get_element(node_counts, step, 0), node + 1)
        set_element(activations, node, 0, activation)
        squared_norm = multiply_add(activation, activation, squared_norm)
    return squared_norm


@jit_helper
def _limit_rate(rate: Vector, squared_norm: Vector) -> Vector:
    """min(rate, MAX_GAIN / squared_norm)."""
    return rate / simd_maximum(rate * squared_norm * (1 / MAX_GAIN), 1.0)


@jit_helper
def _compute_error(target: Vector, output: Vector) -> Vector:
    """The humble teacher of Equation 4b, minus the output."""
    return target * simd_maximum(1.0 - target * output, 0.0)


@jit_kernel
def run_alcove(
    parameters: np.ndarray,
    edges: np.ndarray,
    features: np.ndarray,
    targets: np.ndarray,
    positions: np.ndarray,
    node_counts: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Return the outputs and the attention before each trial's feedback, and the final weights."""
    feature_count = features.shape[1]
    outputs = np.empty(targets.shape)
    attention = np.empty(features.shape)
    final_weights = np.zeros(targets.shape)
    max_length = edges[1] if len(edges) > 1 else 0
    differences = allocate_matrix(max_length, feature_count)
    activations = allocate_matrix(max_length, 1)
    node_errors = allocate_matrix(max_length, 1)
    errors = allocate_matrix(1, targets.shape[1])
    for batch in range(len(edges) - 1):
        start = edges[batch]
        weights = final_weights[start:]
        nodes = positions[start:]
        for feature in range(feature_count):
            set_element(attention, start, feature, simd_broadcast(1 / feature_count))
        for step in range(start, edges[batch + 1]):
            node_count = count_nodes(node_counts, step)
            squared_norm = _activate_nodes(
                step, parameters, features, attention, nodes, node_counts, differences, activations
            )
            # Equation 2.
            for unit in range(targets.shape[1]):
                output = multiply_columns(weights, unit, activations, node_count)
                set_element(outputs, step, unit, output)
                error = _compute_error(get_element(targets, step, unit), output)
                set_element(errors, 0, unit, error)
            if step + 1 == edges[batch + 1]:
                break
            # Equation 6.
            for node in range(node_count):
                node_error = multiply_rows(errors, 0, weights, node)
                set_element(node_errors, node, 0, node_error * get_element(activations, node, 0))
            for feature in range(feature_count):
                slope = multiply_columns(differences, feature, node_errors, node_count)
                change = get_element(parameters, step, ATTENTION_STEP) * slope
                updated = simd_maximum(get_element(attention, step, feature) - change, 0.0)
                set_element(attention, step + 1, feature, updated)
            # Equation 5.
            rate = _limit_rate(get_element(parameters, step, LEARNING_RATE), squared_norm)
            for unit in range(targets.shape[1]):
                change = rate * get_element(errors, 0, unit)
                add_to_column(weights, unit, change, activations, node_count)
    return outputs, attention, final_weights


@jit_kernel
def backpropagate_alcove(
    grad_outputs: np.ndarray,
    outputs: np.ndarray,
    attention: np.ndarray,
    final_weights: np.ndarray,
    parameters: np.ndarray,
    edges: np.ndarray,
    features: np.ndarray,
    targets: np.ndarray,
    positions: np.ndarray,
    node_counts: np.ndarray,
) -> np.ndarray:
    """Return the gradient for `parameters`."""
    feature_count = features.shape[1]
    unit_count = targets.shape[1]
    gradients = np.empty(parameters.shape)
    max_length = edges[1] if len(edges) > 1 else 0
    differences = allocate_matrix(max_length, feature_count)
    activations = allocate_matrix(max_length, 1)
    # For each node, the gradients for Σ error × weight and for the logarithm of its activation.
    grad_node_errors = allocate_matrix(max_length, 1)
    grad_log_activations = allocate_matrix(max_length, 1)
    errors = allocate_matrix(1, unit_count)
    grad_units = allocate_matrix(1, unit_count)
    for batch in range(len(edges) - 1):
        start = edges[batch]
        stop = edges[batch + 1]
        weights = final_weights[start:stop].copy()
        nodes = positions[start:]
        grad_weights = allocate_matrix(stop - start, unit_count)
        grad_attention = allocate_matrix(1, feature_count)
        for step in range(stop - 1, start - 1, -1):
            node_count = count_nodes(node_counts, step)
            squared_norm = _activate_nodes(
                step, parameters, features, attention, nodes, node_counts, differences, activations
            )
            nominal_rate = get_element(parameters, step, LEARNING_RATE)
            rate = _limit_rate(nominal_rate, squared_norm)
            for unit in range(unit_count):
                # The last step of a batch makes no update.
                target = get_element(targets, step, unit) * (1.0 if step + 1 < stop else 0.0)
                error = _compute_error(target, get_element(outputs, step, unit))
                set_element(errors, 0, unit, error)
                add_to_column(weights, unit, 0.0 - rate * error, activations, node_count)
            # Equations 5 and 6, for the errors held constant.
            grad_rate = simd_broadcast(0.0)
            grad_step = simd_broadcast(0.0)
            for node in range(node_count):
                activation = get_element(activations, node, 0)
                grad_change = 0.0 - activation * multiply_rows(grad_attention, 0, differences, node)
                set_element(
                    grad_node_errors,
                    node,
                    0,
                    grad_change * get_element(parameters, step, ATTENTION_STEP),
                )
                step_term = grad_change * multiply_rows(errors, 0, weights, node)
                rate_term = activation * multiply_rows(errors, 0, grad_weights, node)
                grad_step += step_term
                grad_rate += rate_term
                total = step_term * get_element(parameters, step, ATTENTION_STEP) + rate_term * rate
                set_element(grad_log_activations, node, 0, total)
            grad_limit = mask_below(grad_rate, nominal_rate * squared_norm, MAX_GAIN)
            set_element(gradients, step, LEARNING_RATE, grad_rate - grad_limit)
            set_element(gradients, step, ATTENTION_STEP, grad_step)
            # The errors, and Equation 2.
            for unit in range(unit_count):
                error = get_element(errors, 0, unit)
                grad_error = rate * multiply_columns(grad_weights, unit, activations, node_count)
                grad_error += multiply_columns(weights, unit, grad_node_errors, node_count)
                grad_error = mask_below(grad_error, error * error, TINY)
                grad_output = get_element(grad_outputs, step, unit) - grad_error
                set_element(grad_units, 0, unit, grad_output)
                add_to_column(grad_weights, unit, error, grad_node_errors, node_count)
                add_to_column(grad_weights, unit, grad_output, activations, node_count)
            grad_norm = grad_limit * rate * rate * (-1 / MAX_GAIN)
            for node in range(node_count):
                activation = get_element(activations, node, 0)
                total = multiply_rows(grad_units, 0, weights, node) + 2.0 * grad_norm * activation
                add_to_element(grad_log_activations, node, 0, total * activation)
            # Equation 1, and the clipping of the previous step's attention.
            grad_specificity = simd_broadcast(0.0)
            for feature in range(feature_count):
                total = multiply_columns(differences, feature, grad_log_activations, node_count)
                strength = get_element(attention, step, feature)
                grad_specificity -= total * strength
                change = total * get_element(parameters, step, SPECIFICITY)
                updated = get_element(grad_attention, 0, feature) - change
                set_element(grad_attention, 0, feature, mask_below(updated, strength, TINY))
            set_element(gradients, step, SPECIFICITY, grad_specificity)
    return gradients
