"""The exemplar nodes of each sequence, and the typical distance between stimuli."""

from typing import NamedTuple

import numpy as np

from cogfit.datasets.sequences import find_sequences
from cogfit.datasets.table import Table, find_distinct_rows
from cogfit.models.choice.learners.base import stack_features


class Nodes(NamedTuple):
    """A sequence has one node for each distinct stimulus that gets feedback, in order of first use.

    The rows of the arrays are those of the table.

    Attributes
    ----------
    positions : (rows, features)
        Row `j` of a sequence holds the position of its node `j`.
    indices : (rows, 1)
        The node of each row's stimulus, or -1 without feedback.
    recruited_counts, total_counts : (rows, 1)
        The number of nodes used up to and including each row, and in its whole sequence.
    """

    positions: np.ndarray
    indices: np.ndarray
    recruited_counts: np.ndarray
    total_counts: np.ndarray


def find_nodes(data: Table) -> Nodes:
    sequences = find_sequences(data)
    features = stack_features(data)[sequences.rows]
    sequence = sequences.sequence_indices
    trained = np.flatnonzero(data.codes("label")[sequences.rows] >= 0)
    first_uses, node_of_trained = find_distinct_rows(sequence[trained], features[trained])
    first_rows = trained[first_uses]
    # Nodes are numbered across all sequences, and `offsets` has the first number of each.
    offsets = np.searchsorted(first_rows, sequences.starts)
    indices = np.full(len(data), -1)
    indices[trained] = node_of_trained - offsets[sequence[trained]]
    positions = np.zeros(features.shape)
    positions[sequences.starts[sequence[first_rows]] + indices[first_rows]] = features[first_rows]
    recruited = np.searchsorted(first_rows, np.arange(len(data)), side="right") - offsets[sequence]
    columns = (indices, recruited, np.diff(offsets)[sequence])
    arrays = (positions, *(column[:, None].astype(float) for column in columns))
    return Nodes(*map(sequences.restore_order, arrays))


def measure_typical_distance(data: Table, *, is_euclidean: bool = False) -> float:
    """The mean absolute, or else RMS, difference in a feature between two of the stimuli."""
    stimuli = np.sort(np.unique(stack_features(data), axis=0), axis=0)
    count = len(stimuli)
    if is_euclidean:
        distance = np.sqrt(2 * stimuli.var(axis=0).mean())
    else:
        # Each value exceeds those before it in sorted order, and is exceeded by the others.
        distance = 2 * (np.arange(1 - count, count, 2) @ (stimuli - stimuli[0])).mean() / count**2
    return float(f"{distance:.2g}") or 1.0
