"""Distances from the stimulus to points in memory, and their similarities, on batched arrays."""

import numpy as np

from cogfit.models.choice.learners.lane_kernel import Vector, get_element, jit_helper, set_element
from cogfit.models.kernel.simd_kernel import (
    SIMD_WIDTH,
    mask_below,
    multiply_add,
    simd_broadcast,
    simd_maximum,
    simd_reduce_maximum,
)
from cogfit.models.kernel.vector_kernel import compute_exp

# The smallest value that counts as positive in a mask.
TINY = 1e-150


@jit_helper
def count_nodes(node_counts: np.ndarray, step: int) -> int:
    """The largest number of nodes that a lane has at `step`."""
    return int(simd_reduce_maximum(get_element(node_counts, step, 0)))


@jit_helper
def compute_distance(
    features: np.ndarray,
    weights: np.ndarray,
    step: int,
    positions: np.ndarray,
    node: int,
    is_squared: bool,
    differences: np.ndarray,
) -> Vector:
    """Σ weight × difference over the features, whose differences it writes to `differences[node]`.

    A difference is |features[step] − positions[node]|, or its square if `is_squared`.
    """
    total = simd_broadcast(0.0)
    for feature in range(features.shape[1]):
        delta = get_element(features, step, feature) - get_element(positions, node, feature)
        difference = delta * delta if is_squared else simd_maximum(delta, 0.0 - delta)
        set_element(differences, node, feature, difference)
        total = multiply_add(get_element(weights, step, feature), difference, total)
    return total


@jit_helper
def compute_decay(exponent: Vector) -> Vector:
    """exp(−exponent)."""
    return compute_exp(0.0 - exponent)


@jit_helper
def compute_similarity(
    distance: Vector, power: float, scratch: np.ndarray
) -> tuple[Vector, Vector]:
    """exp(−distance ** power) and its derivative, for a `power` of ½, 1 or 2.

    `scratch` is a 1 × 1 matrix. At a distance of 0, the infinite slope of the root counts as 0.
    """
    if power == 1:
        exponent = distance
        slope = simd_broadcast(-1.0)
    elif power == 2:
        exponent = distance * distance
        slope = -2.0 * distance
    else:
        set_element(scratch, 0, 0, distance)
        for lane in range(SIMD_WIDTH):
            scratch[0, 0, lane] = np.sqrt(scratch[0, 0, lane])
        exponent = get_element(scratch, 0, 0)
        slope = mask_below(-0.5 / exponent, distance, TINY)
    similarity = compute_decay(exponent)
    return similarity, similarity * slope
