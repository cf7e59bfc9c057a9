"""The delta rule on batched arrays, and its reverse pass.

`parameters` has one channel, the learning rate. `targets` is 1 for the label and 0 elsewhere.
"""

import numpy as np

from cogfit.models.choice.learners.lane_kernel import (
    add_to_element,
    add_to_row,
    allocate_matrix,
    get_element,
    jit_kernel,
    multiply_rows,
    set_element,
    sum_row,
)


@jit_kernel
def run_delta_rule(
    parameters: np.ndarray, edges: np.ndarray, features: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return the outputs and their errors, both (steps, labels, lanes)."""
    outputs = np.empty(targets.shape)
    errors = np.empty(targets.shape)
    for batch in range(len(edges) - 1):
        weights = allocate_matrix(targets.shape[1], features.shape[1])
        for step in range(edges[batch], edges[batch + 1]):
            has_feedback = sum_row(targets, step)
            for label in range(targets.shape[1]):
                output = multiply_rows(weights, label, features, step)
                error = has_feedback * (get_element(targets, step, label) - output)
                set_element(outputs, step, label, output)
                set_element(errors, step, label, error)
                add_to_row(weights, label, get_element(parameters, step, 0) * error, features, step)
    return outputs, errors


@jit_kernel
def backpropagate_delta_rule(
    grad_outputs: np.ndarray,
    outputs: np.ndarray,
    errors: np.ndarray,
    parameters: np.ndarray,
    edges: np.ndarray,
    features: np.ndarray,
    targets: np.ndarray,
) -> np.ndarray:
    """Return the gradient for `parameters`."""
    gradients = np.zeros(parameters.shape)
    for batch in range(len(edges) - 1):
        grad_weights = allocate_matrix(targets.shape[1], features.shape[1])
        for step in range(edges[batch + 1] - 1, edges[batch] - 1, -1):
            rate = sum_row(targets, step) * get_element(parameters, step, 0)
            for label in range(targets.shape[1]):
                grad_update = multiply_rows(grad_weights, label, features, step)
                add_to_element(gradients, step, 0, grad_update * get_element(errors, step, label))
                grad_output = get_element(grad_outputs, step, label) - rate * grad_update
                add_to_row(grad_weights, label, grad_output, features, step)
    return gradients
