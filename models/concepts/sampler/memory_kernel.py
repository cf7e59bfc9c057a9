"""Response probabilities without a rule, from memories of earlier labels and of own responses.

A memory holds, for each exemplar, the summed similarity to its entries. Only differences between
labels matter, so sums and logits are *contrasts*: those of a later label minus those of the first.
"""

from typing import NamedTuple

import numpy as np

from cogfit.models.concepts.sampler.layout import (
    BIAS,
    MEMORY_WEIGHT,
    RECENCY,
    RETENTION,
    SPECIFICITY,
    Trials,
)
from cogfit.models.concepts.sampler.trials_kernel import has_entries, is_set_end
from cogfit.models.kernel.borrowing import jit_borrowing, jit_borrowing_inline
from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.simd_kernel import (
    SIMD_WIDTH,
    load_vector,
    multiply_add,
    simd_broadcast,
    simd_sum,
    store_vector,
)
from cogfit.models.kernel.vector_kernel import compute_exp

# The limit keeps every response possible.
MAX_LOGIT = 40.0
# The last axis of `Memory.readings`.
_SUM = 0
_PREVIOUS = 1


class Memory(NamedTuple):
    """The work arrays of one memory, for one sequence."""

    kind: int  # 0 for labels, and 1 for responses
    labels: tuple[int, ...]  # its length is the number of labels, as a compile-time constant
    distances: np.ndarray  # (exemplars, padded exemplars)
    similarities: np.ndarray  # likewise
    cached_specificity: np.ndarray  # (exemplars,): that of each row of `similarities`
    sums: np.ndarray  # (contrasts, padded exemplars)
    previous: np.ndarray  # (contrasts,): the mean entry of the previous set
    readings: np.ndarray  # (rows, contrasts, 2): the two values that each row has read


@jit()
def _allocate_memory(
    kind: int, labels: tuple[int, ...], distances: np.ndarray, row_count: int
) -> Memory:
    contrast_count = len(labels) - 1
    return Memory(
        kind,
        labels,
        distances,
        np.empty(distances.shape),
        np.full(len(distances), np.nan),
        np.empty((contrast_count, distances.shape[1])),
        np.empty(contrast_count),
        np.empty((row_count, contrast_count, 2)),
    )


@jit()
def allocate_memories(
    labels: tuple[int, ...], distances: np.ndarray, row_count: int
) -> tuple[Memory, Memory]:
    """Allocate the memories of labels and of responses, for up to `row_count` rows."""
    return (
        _allocate_memory(np.uint8(0), labels, distances, row_count),
        _allocate_memory(np.uint8(1), labels, distances, row_count),
    )


@jit_borrowing_inline
def _encode_contrast(label: int, contrast: int) -> float:
    return 1.0 * ((label == contrast + 1) - (label == 0))


@jit_borrowing_inline
def _locate_similarities(memory: Memory, exemplar: int, specificity: float) -> int:
    """Return the flat offset of an exemplar's similarities, and update them if they are stale."""
    width = memory.distances.shape[1]
    offset = exemplar * width
    if memory.cached_specificity[exemplar] != specificity:
        memory.cached_specificity[exemplar] = specificity
        for i in range(offset, offset + width, SIMD_WIDTH):
            similarity = compute_exp(load_vector(memory.distances, i) * -specificity)
            store_vector(memory.similarities, i, similarity)
    return offset


@jit_borrowing_inline
def clear_memory(memory: Memory) -> None:
    memory.sums[:] = 0
    memory.previous[:] = 0


@jit_borrowing_inline
def read_memory(
    memory: Memory, table: np.ndarray, trials: Trials, row: int, logits: np.ndarray
) -> None:
    """Add the memory's support for each label but the first to `logits[row]`."""
    values = table[trials.segment[row]]
    for contrast in range(len(memory.labels) - 1):
        total = memory.sums[contrast, trials.exemplar[row]]
        previous = memory.previous[contrast]
        memory.readings[row, contrast, _SUM] = total
        memory.readings[row, contrast, _PREVIOUS] = previous
        logits[row, contrast + 1] += (
            values[MEMORY_WEIGHT + memory.kind] * total + values[RECENCY + memory.kind] * previous
        )


@jit_borrowing_inline
def store_set(
    memory: Memory, table: np.ndarray, trials: Trials, codes: np.ndarray, start: int, stop: int
) -> None:
    """Enter the labels or responses `codes` of one set. The memory fades only if there are any."""
    width = memory.sums.shape[1]
    retention = 1.0
    if has_entries(codes, start, stop):
        retention = table[trials.segment[start], RETENTION + memory.kind]
    for contrast in range(len(memory.labels) - 1):
        factor = retention
        total = 0.0
        for row in range(start, stop):
            specificity = table[trials.segment[row], SPECIFICITY + memory.kind]
            offset = _locate_similarities(memory, trials.exemplar[row], specificity)
            entry = _encode_contrast(codes[row], contrast)
            for i in range(0, width, SIMD_WIDTH):
                retained = load_vector(memory.sums, contrast * width + i) * factor
                updated = multiply_add(
                    load_vector(memory.similarities, offset + i), entry, retained
                )
                store_vector(memory.sums, contrast * width + i, updated)
            factor = 1.0
            total += entry
        memory.previous[contrast] = total / (stop - start)


@jit_borrowing_inline
def convert_logits(
    labels: tuple[int, ...], table: np.ndarray, trials: Trials, row: int, values: np.ndarray
) -> None:
    """Add the bias to the logits `values[row]`, and replace them by probabilities."""
    normalizer = 1.0
    values[row, 0] = 1.0
    for label in range(1, len(labels)):
        logit = values[row, label] + table[trials.segment[row], BIAS + label - 1]
        values[row, label] = compute_exp(min(max(logit, -MAX_LOGIT), MAX_LOGIT))
        normalizer += values[row, label]
    for label in range(len(labels)):
        values[row, label] /= normalizer


@jit_borrowing
def run_memory(
    memory: Memory, table: np.ndarray, trials: Trials, codes: np.ndarray, logits: np.ndarray
) -> None:
    """Add the memory's support to `logits` (rows, labels), for a whole sequence."""
    clear_memory(memory)
    set_start = 0
    for row in range(len(codes)):
        read_memory(memory, table, trials, row, logits)
        if not is_set_end(trials, row):
            continue
        if set_start == row:
            # With this literal range, the compiler removes the loops over the set.
            store_set(memory, table, trials, codes, row, row + 1)
        else:
            store_set(memory, table, trials, codes, set_start, row + 1)
        set_start = row + 1


@jit_borrowing
def backpropagate_memory(
    memory: Memory,
    table: np.ndarray,
    trials: Trials,
    codes: np.ndarray,
    grad_logits: np.ndarray,
    grad_table: np.ndarray,
) -> None:
    """Backpropagate `grad_logits` (rows, labels) through `run_memory`, into `grad_table`."""
    grad_sums = memory.sums
    grad_sums[:] = 0
    # Of the sums and their gradient. It is updated at each read and write, so no sum is stored.
    inner_product = 0.0
    set_stop = len(codes)
    for start in range(len(codes) - 1, -1, -1):
        if not trials.is_set_start[start]:
            continue
        arguments = (memory, table, trials, codes, grad_logits, grad_table, inner_product)
        if set_stop == start + 1:
            inner_product = _backpropagate_set(*arguments, start, start + 1)
        else:
            inner_product = _backpropagate_set(*arguments, start, set_stop)
        set_stop = start


@jit_borrowing_inline
def _backpropagate_set(
    memory: Memory,
    table: np.ndarray,
    trials: Trials,
    codes: np.ndarray,
    grad_logits: np.ndarray,
    grad_table: np.ndarray,
    inner_product: float,
    start: int,
    stop: int,
) -> float:
    """Undo the writes of a set, and then its reads. Return the new `inner_product`."""
    kind = memory.kind
    grad_sums = memory.sums
    width = grad_sums.shape[1]
    contrast_count = len(memory.labels) - 1
    for row in range(start, stop):
        segment = trials.segment[row]
        offset = _locate_similarities(
            memory, trials.exemplar[row], table[segment, SPECIFICITY + kind]
        )
        for contrast in range(contrast_count):
            by_similarity = by_distance = simd_broadcast(0.0)
            for i in range(0, width, SIMD_WIDTH):
                gradient = load_vector(grad_sums, contrast * width + i)
                product = gradient * load_vector(memory.similarities, offset + i)
                by_similarity += product
                by_distance += product * load_vector(memory.distances, offset + i)
            entry = _encode_contrast(codes[row], contrast)
            inner_product -= entry * simd_sum(by_similarity)
            grad_table[segment, SPECIFICITY + kind] -= entry * simd_sum(by_distance)
    if has_entries(codes, start, stop):
        segment = trials.segment[start]
        retention = table[segment, RETENTION + kind]
        grad_table[segment, RETENTION + kind] += inner_product / retention
        for i in range(0, contrast_count * width, SIMD_WIDTH):
            store_vector(grad_sums, i, load_vector(grad_sums, i) * retention)
    for row in range(start, stop):
        segment = trials.segment[row]
        for contrast in range(contrast_count):
            grad_logit = grad_logits[row, contrast + 1]
            grad_sum = grad_logit * table[segment, MEMORY_WEIGHT + kind]
            total = memory.readings[row, contrast, _SUM]
            previous = memory.readings[row, contrast, _PREVIOUS]
            grad_table[segment, MEMORY_WEIGHT + kind] += grad_logit * total
            grad_table[segment, RECENCY + kind] += grad_logit * previous
            grad_sums[contrast, trials.exemplar[row]] += grad_sum
            inner_product += grad_sum * total
    return inner_product
