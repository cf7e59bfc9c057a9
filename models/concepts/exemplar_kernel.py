"""An object's summed similarity to the objects of earlier sets, by their label."""

import numpy as np

from cogfit.datasets.schemas.concept import LABELS
from cogfit.models.concepts.sorting_kernel import group_rows
from cogfit.models.concepts.weights_kernel import compute_weighted_sums, exponentiate_in_place
from cogfit.models.kernel import RowKernel
from cogfit.models.kernel.jit import jit

_MAX_LABELS = len(LABELS)
# The columns of `history`.
_TIME = 0
_HISTORY_START = 1
_HISTORY_STOP = 2


@jit(nogil=True)
def compute_summed_similarity(
    specificity: np.ndarray,
    decay: np.ndarray,
    object_indices: np.ndarray,
    coordinates: np.ndarray,
    labels: np.ndarray,
    history: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compute Σ exp(-specificity × distance) × age^-decay over the exemplars of each label.

    Parameters
    ----------
    specificity, decay, object_indices : (rows,)
    coordinates : (features, objects)
        Each feature adds at most 1 to a distance.
    labels : (objects,)
        An exemplar with any other code than those of the three labels has no weight.
    history : (objects, 3)
        The time of the object's set, and the range of the objects at earlier times.

    Returns
    -------
    similarity, grad_specificity, grad_decay : (rows, 3 labels)
    """
    result = np.zeros((3, len(object_indices), _MAX_LABELS))
    max_exemplars = (history[:, _HISTORY_STOP] - history[:, _HISTORY_START]).max()
    distance = np.empty(max_exemplars, np.float32)
    log_age = np.empty(max_exemplars, np.float32)
    weights = np.empty(max_exemplars, np.float32)
    scratch = np.empty(max_exemplars, np.int32)
    log_table = np.log(np.arange(1.0, max_exemplars + 1))
    masked_weights = np.empty(max_exemplars, np.float32)
    previous_row = -1
    for row in group_rows(object_indices, len(labels))[0]:
        target = object_indices[row]
        has_same_parameters = (
            previous_row >= 0
            and specificity[row] == specificity[previous_row]
            and decay[row] == decay[previous_row]
        )
        if has_same_parameters and target == object_indices[previous_row]:
            for output in range(3):
                for label in range(_MAX_LABELS):
                    result[output, row, label] = result[output, previous_row, label]
            continue
        time = history[target, _TIME]
        start = history[target, _HISTORY_START]
        exemplar_count = history[target, _HISTORY_STOP] - start
        if previous_row < 0 or time != history[object_indices[previous_row], _TIME]:
            for i in range(exemplar_count):
                log_age[i] = log_table[time - history[start + i, _TIME] - 1]
        distance[:exemplar_count] = 0
        for feature in range(len(coordinates)):
            exemplar_coordinates = coordinates[feature, start:]
            target_coordinate = coordinates[feature, target]
            for i in range(exemplar_count):
                distance[i] += min(abs(exemplar_coordinates[i] - target_coordinate), np.float32(1))
        row_specificity = np.float32(specificity[row])
        row_decay = np.float32(decay[row])
        exemplar_labels = labels[start:]
        for i in range(exemplar_count):
            weights[i] = -row_specificity * distance[i] - row_decay * log_age[i]
        exponentiate_in_place(weights, scratch, exemplar_count)
        for label in range(_MAX_LABELS):
            for i in range(exemplar_count):
                masked_weights[i] = weights[i] * np.float32(exemplar_labels[i] == label)
            total, distance_sum, log_age_sum, _ = compute_weighted_sums(
                masked_weights, (distance, log_age, log_age), exemplar_count
            )
            result[0, row, label] = total
            result[1, row, label] = -distance_sum
            result[2, row, label] = -log_age_sum
        previous_row = row
    return result[0], result[1], result[2]


summed_similarity_op = RowKernel(compute_summed_similarity, [2, 2, 2])
