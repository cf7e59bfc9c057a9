"""Conversion between a table's rows and the *batched* layout that the learners' kernels use.

A *batch* is up to `SIMD_WIDTH` sequences of similar length, one in each lane of a SIMD vector. A
*step* is one trial of all of them. A batched array is (steps, channels, lanes), with the batches
concatenated along its first axis. Lanes are padded with zeros after the end of their sequence.
"""

import numpy as np

from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.simd_kernel import SIMD_WIDTH

PADDING = -1


@jit(nogil=True)
def arrange_batches(is_first: np.ndarray, has_new_parameters: np.ndarray) -> tuple[np.ndarray, ...]:
    """Assign each row to a step and a lane.

    A *segment* is a run of rows of one sequence that have the same parameter values.

    Parameters
    ----------
    is_first : (rows,)
    has_new_parameters : (rows - 1,)
        Whether the next row's parameter values can differ from this row's.

    Returns
    -------
    rows, segments : (steps, lanes)
        The index of the row and of its segment, or `PADDING`.
    edges : (batches + 1,)
        Batch `i` has the steps `edges[i]:edges[i + 1]`.
    segment_starts : (segments,)
        The first row of each segment.
    """
    row_count = len(is_first)
    starts = np.empty(row_count + 1, np.int64)
    segment_starts = np.empty(row_count, np.int64)
    segment_of_row = np.empty(row_count, np.int64)
    sequence_count = 0
    segment_count = 0
    for row in range(row_count):
        if is_first[row]:
            starts[sequence_count] = row
            sequence_count += 1
        if is_first[row] or has_new_parameters[row - 1]:
            segment_starts[segment_count] = row
            segment_count += 1
        segment_of_row[row] = segment_count - 1
    starts[sequence_count] = row_count
    order = _sort_by_length(starts[: sequence_count + 1])
    edges = np.zeros((sequence_count + SIMD_WIDTH - 1) // SIMD_WIDTH + 1, np.int64)
    for batch in range(len(edges) - 1):
        longest = order[batch * SIMD_WIDTH]
        edges[batch + 1] = edges[batch] + starts[longest + 1] - starts[longest]
    rows = np.full((edges[-1], SIMD_WIDTH), PADDING)
    segments = np.full((edges[-1], SIMD_WIDTH), PADDING)
    for rank, sequence in enumerate(order):
        batch, lane = divmod(rank, SIMD_WIDTH)
        for step, row in enumerate(range(starts[sequence], starts[sequence + 1]), edges[batch]):
            rows[step, lane] = row
            segments[step, lane] = segment_of_row[row]
    return rows, segments, edges, segment_starts[:segment_count]


@jit(nogil=True)
def _sort_by_length(starts: np.ndarray) -> np.ndarray:
    """The indices of the sequences, longest first, by a counting sort."""
    sequence_count = len(starts) - 1
    max_length = 0
    for sequence in range(sequence_count):
        max_length = max(max_length, starts[sequence + 1] - starts[sequence])
    next_rank = np.zeros(max_length + 1, np.int64)
    for sequence in range(sequence_count):
        next_rank[starts[sequence + 1] - starts[sequence] - 1] += 1
    for length in range(max_length - 1, 0, -1):
        next_rank[length] += next_rank[length + 1]
    order = np.empty(sequence_count, np.int64)
    for sequence in range(sequence_count):
        length = starts[sequence + 1] - starts[sequence]
        order[next_rank[length]] = sequence
        next_rank[length] += 1
    return order


@jit(nogil=True)
def gather_rows(table: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """(rows, channels) → (steps, channels, lanes), for `indices` of shape (steps, lanes)."""
    batched = np.empty((len(indices), table.shape[1], SIMD_WIDTH))
    for step in range(len(indices)):
        for channel in range(table.shape[1]):
            for lane in range(SIMD_WIDTH):
                index = indices[step, lane]
                batched[step, channel, lane] = table[index, channel] if index >= 0 else 0.0
    return batched


@jit(nogil=True)
def scatter_rows(batched: np.ndarray, indices: np.ndarray, row_count: np.ndarray) -> np.ndarray:
    """The transpose of `gather_rows`: entries with the same index are added."""
    table = np.zeros((row_count.item(), batched.shape[1]))
    for step in range(len(indices)):
        for channel in range(batched.shape[1]):
            for lane in range(SIMD_WIDTH):
                index = indices[step, lane]
                if index >= 0:
                    table[index, channel] += batched[step, channel, lane]
    return table
