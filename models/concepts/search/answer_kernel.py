"""Hash, rearrange and score the packed answers of `bit_kernel`."""

import numpy as np

from cogfit.models.concepts.search.bit_kernel import ONE, ZERO
from cogfit.models.kernel.jit import jit

# One byte counts a set's errors: the high bits on objects labeled yes, these low bits on the rest.
ERROR_BITS = 4


@jit(inline="always")
def update_hash(state: np.uint64, word: np.uint64) -> np.uint64:
    """Mix `word` into a 64-bit hash, with the SplitMix64 finalizer."""
    state = (state ^ word) + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@jit(nogil=True)
def hash_rows(values: np.ndarray) -> np.ndarray:
    """Hash each row of (rows, words). Among a million rows, a collision has probability 3e-8."""
    hashes = np.zeros(len(values), np.uint64)
    for row in range(len(values)):
        for i in range(values.shape[1]):
            hashes[row] = update_hash(hashes[row], values[row, i])
    return hashes


@jit(nogil=True)
def select_bits(answers: np.ndarray, object_indices: np.ndarray) -> np.ndarray:
    """Gather the answers (rows, 2 × words) for `object_indices`, and pack them again."""
    source_word_count = answers.shape[1] // 2
    word_count = (len(object_indices) + 63) // 64
    selected = np.zeros((len(answers), 2 * word_count), np.uint64)
    for row in range(len(answers)):
        for i, source in enumerate(object_indices):
            for plane in range(2):
                word = answers[row, plane * source_word_count + (source >> 6)]
                bit = word >> np.uint64(source & 63) & ONE
                selected[row, plane * word_count + (i >> 6)] |= bit << np.uint64(i & 63)
    return selected


@jit(nogil=True)
def count_errors(
    answers: np.ndarray, labels: np.ndarray, has_feedback: np.ndarray, set_starts: np.ndarray
) -> np.ndarray:
    """Count the objects in each set whose answer differs from their label.

    `answers` is (rows, 2 × words), `labels` is (2 × words,), `has_feedback` is (words,) and
    `set_starts` is (sets + 1,). Returns (rows, sets), with two counts per byte: see `ERROR_BITS`.
    """
    word_count = len(has_feedback)
    errors = np.zeros((len(answers), len(set_starts) - 1), np.uint8)
    for row in range(len(answers)):
        for set_index in range(len(set_starts) - 1):
            count = ZERO
            for i in range(set_starts[set_index], set_starts[set_index + 1]):
                word = i >> 6
                mismatches = answers[row, word] ^ labels[word]
                mismatches |= answers[row, word_count + word] ^ labels[word_count + word]
                bit = np.uint64(i & 63)
                is_error = (mismatches & has_feedback[word]) >> bit & ONE
                is_labeled_yes = labels[word] >> bit & ONE
                count += is_error << (np.uint64(ERROR_BITS) * is_labeled_yes)
            errors[row, set_index] = count
    return errors
