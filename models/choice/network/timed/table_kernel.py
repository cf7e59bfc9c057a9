"""The mixture of each distinct menu, so that rows which differ only in their times share it."""

import numpy as np

from cogfit.models.choice.network.emulator_kernel import MAX_OPTIONS
from cogfit.models.choice.network.timed.mixture_kernel import (
    ACTIVATION_SHAPE,
    MIXTURE_SHAPE,
    compute_mixture,
)
from cogfit.models.kernel.jit import jit

# Columns of `rankings`: a row's index in the table, its menu's size, and the label of each rank.
MIXTURE_INDEX = 0
MENU_SIZE = 1
RANKED_LABELS = 2
# Columns of a key, which is all that a mixture depends on.
KEY_THRESHOLD = 0
KEY_SIZE = 1
KEY_INPUTS = 2
# 2 ** 64 divided by the golden ratio, for multiplicative hashing.
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_jit_helper = jit(error_model="numpy")


@_jit_helper
def _rank_options(
    inputs: np.ndarray, offered: np.ndarray, keys: np.ndarray, rankings: np.ndarray
) -> None:
    """Writes each row's size, and its offered inputs in descending order with their labels."""
    for row in range(len(inputs)):
        size = 0
        for label in range(inputs.shape[1]):
            if not offered[row, label]:
                continue
            rank = size
            while rank > 0 and keys[row, KEY_INPUTS + rank - 1] < inputs[row, label]:
                keys[row, KEY_INPUTS + rank] = keys[row, KEY_INPUTS + rank - 1]
                rankings[row, RANKED_LABELS + rank] = rankings[row, RANKED_LABELS + rank - 1]
                rank -= 1
            keys[row, KEY_INPUTS + rank] = inputs[row, label]
            rankings[row, RANKED_LABELS + rank] = label
            size += 1
        keys[row, KEY_SIZE] = size
        rankings[row, MENU_SIZE] = size


@_jit_helper
def _find_first_equal_rows(words: np.ndarray) -> np.ndarray:
    """For each row of the uint64 `words`, the first row that equals it, by linear probing."""
    bit_count = 1
    while 1 << bit_count < 2 * len(words):
        bit_count += 1
    slots = np.full(1 << bit_count, -1)
    first_rows = np.empty(len(words), np.int64)
    for row in range(len(words)):
        digest = np.uint64(0)
        for column in range(KEY_INPUTS + MAX_OPTIONS):
            digest = (digest ^ (digest >> np.uint64(32)) ^ words[row, column]) * HASH_MULTIPLIER
        slot = np.int64(digest >> np.uint64(64 - bit_count))
        while slots[slot] >= 0:
            is_equal = True
            for column in range(KEY_INPUTS + MAX_OPTIONS):
                is_equal &= words[slots[slot], column] == words[row, column]
            if is_equal:
                break
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot] = row
        first_rows[row] = slots[slot]
    return first_rows


@jit(nogil=True, error_model="numpy")
def tabulate_mixtures(
    inputs: np.ndarray,
    threshold: np.ndarray,
    offered: np.ndarray,
    weights: np.ndarray,
    settings: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """`mixtures` (distinct menus, *MIXTURE_SHAPE) and `rankings` (rows, 2 + MAX_OPTIONS).

    inputs, offered: (rows, labels).
    threshold: (rows,).
    weights: those of `compute_mixture` for each menu size, indexed by size - 2.

    A mixture's entries for ranks beyond its menu's size are not initialized.
    """
    row_count = len(inputs)
    keys = np.zeros((row_count, KEY_INPUTS + MAX_OPTIONS))
    rankings = np.zeros((row_count, RANKED_LABELS + MAX_OPTIONS))
    for row in range(row_count):
        keys[row, KEY_THRESHOLD] = threshold[row]
    _rank_options(inputs, offered, keys, rankings)
    first_rows = _find_first_equal_rows(keys.view(np.uint64))
    mixture_count = 0
    for row in range(row_count):
        is_new = first_rows[row] == row
        index = mixture_count if is_new else rankings[first_rows[row], MIXTURE_INDEX]
        rankings[row, MIXTURE_INDEX] = index
        mixture_count += is_new
    mixtures = np.empty((mixture_count, *MIXTURE_SHAPE))
    activations = np.zeros(ACTIVATION_SHAPE)
    for row in range(row_count):
        if first_rows[row] == row:
            size = int(keys[row, KEY_SIZE])
            menu = keys[row, KEY_INPUTS : KEY_INPUTS + size]
            mixture = mixtures[int(rankings[row, MIXTURE_INDEX])]
            compute_mixture(menu, threshold[row], weights[size - 2], settings, activations, mixture)
    return mixtures, rankings
