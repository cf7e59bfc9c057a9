"""Summed similarity of probes to the stored items of each category."""

import numpy as np

from cogfit.models.kernel.jit import jit

# The log similarity to a category without items. Its exponential is 0, but unlike -inf it can be
# interpolated, and leaves the options equal if no category has items.
LOG_ZERO = -1e5


@jit(nogil=True)
def compute_log_similarity(
    specificity: np.ndarray,
    attention: np.ndarray,
    probe_of_row: np.ndarray,
    probes: np.ndarray,
    stage_of_probe: np.ndarray,
    items: np.ndarray,
    bounds: np.ndarray,
    sizes: np.ndarray,
    euclidean: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Compute log Σ exp(−specificity × distance) over each category's items, and its derivatives.

    Parameters
    ----------
    specificity : (rows,)
    attention : (rows, features)
    probe_of_row : (rows,)
    probes : (probes, features)
    stage_of_probe : (probes,)
        A stage is a person after some number of their training items.
    items : (items, features)
    bounds : (stages, labels + 1)
    sizes : (stages, labels)
        A category has `sizes[stage, label]` items, which start at index `bounds[stage, label]`.
    euclidean : ()
        Whether the metric is Euclidean. Otherwise it is city-block.

    Returns
    -------
    values, grad_specificity : (rows, labels)
    grad_attention : (rows, labels, features)
    """
    row_count = len(probe_of_row)
    label_count = bounds.shape[1] - 1
    feature_count = items.shape[1]
    is_euclidean = euclidean.item()
    values = np.empty((row_count, label_count))
    grad_specificity = np.empty((row_count, label_count))
    grad_attention = np.zeros((row_count, label_count, feature_count))
    max_item_count = sizes.max()
    feature_distance = np.empty((max_item_count, feature_count))
    distance = np.empty(max_item_count)
    for row in range(row_count):
        probe = probes[probe_of_row[row]]
        stage = stage_of_probe[probe_of_row[row]]
        offsets = bounds[stage]
        for label in range(label_count):
            item_count = sizes[stage, label]
            if item_count == 0:
                values[row, label] = LOG_ZERO
                grad_specificity[row, label] = 0.0
                continue
            for i in range(item_count):
                total = 0.0
                for f in range(feature_count):
                    delta = probe[f] - items[offsets[label] + i, f]
                    feature_distance[i, f] = delta * delta if is_euclidean else abs(delta)
                    total += attention[row, f] * feature_distance[i, f]
                distance[i] = np.sqrt(total) if is_euclidean else total
            # Similarities are relative to that of the nearest item, so that they cannot all be 0.
            min_distance = distance[:item_count].min()
            total_similarity = 0.0
            weighted_distance = 0.0
            for i in range(item_count):
                similarity = np.exp(specificity[row] * (min_distance - distance[i]))
                total_similarity += similarity
                weighted_distance += similarity * distance[i]
                if is_euclidean and distance[i] > 0:
                    similarity /= 2 * distance[i]
                for f in range(feature_count):
                    grad_attention[row, label, f] += similarity * feature_distance[i, f]
            values[row, label] = np.log(total_similarity) - specificity[row] * min_distance
            grad_specificity[row, label] = -weighted_distance / total_similarity
            for f in range(feature_count):
                grad_attention[row, label, f] *= -specificity[row] / total_similarity
    return values, grad_specificity, grad_attention
