"""The instructions of `bit_kernel` that count members, or look up a Python primitive.

A *counter* is four words, least significant first: an independent 4-bit number at each bit index.
"""

import numpy as np

from cogfit.datasets.schemas.concept import MAX_OBJECTS
from cogfit.models.concepts.language.opcodes import TEST_COUNT
from cogfit.models.kernel.jit import jit

type Counter = tuple[np.uint64, np.uint64, np.uint64, np.uint64]

COUNTER_BITS = 4
_ZERO = np.uint64(0)
_ONE = np.uint64(1)
_ZERO_COUNTER = (_ZERO,) * COUNTER_BITS


@jit(forceinline=True)
def _increment_counter(counter: Counter, mask: np.uint64) -> Counter:
    ones, twos, fours, eights = counter
    carry = ones & mask
    return ones ^ mask, twos ^ carry, fours ^ (twos & carry), eights ^ (fours & twos & carry)


@jit(forceinline=True)
def _compare_counters(left: Counter, right: Counter) -> tuple[np.uint64, np.uint64]:
    """Return the masks of `left` > `right` and of `left` == `right`."""
    greater = _ZERO
    equal = ~_ZERO
    for digit in range(COUNTER_BITS - 1, -1, -1):
        greater |= equal & left[digit] & ~right[digit]
        equal &= ~(left[digit] ^ right[digit])
    return greater, equal


@jit(forceinline=True)
def apply_count_comparison(
    memory: np.ndarray,
    opcode: int,
    lane_count: int,
    left: int,
    right: int,
    out: int,
    table: int,
    position_count: int,
) -> None:
    """Compare the size of the set `left` with a constant, or with the size of the set `right`.

    The table holds a counter with the constant, and masks that accept greater and equal sizes.
    """
    for lane in range(lane_count):
        left_count = _ZERO_COUNTER
        right_count = (memory[table], memory[table + 1], memory[table + 2], memory[table + 3])
        for position in range(position_count):
            offset = position * lane_count + lane
            left_count = _increment_counter(left_count, memory[left + offset])
            if opcode != TEST_COUNT:
                right_count = _increment_counter(right_count, memory[right + offset])
        greater, equal = _compare_counters(left_count, right_count)
        true = (greater & memory[table + COUNTER_BITS]) | (equal & memory[table + COUNTER_BITS + 1])
        offset = position_count * lane_count + lane
        defined = memory[left + offset] & memory[right + offset]
        memory[out + lane] = defined & true
        memory[out + lane_count + lane] = defined & ~true


@jit(forceinline=True)
def apply_most(
    memory: np.ndarray, lane_count: int, predicate: int, domain: int, out: int, position_count: int
) -> None:
    """Test whether `predicate` holds for over half of `domain`. NA if its NA values decide that."""
    for lane in range(lane_count):
        true_count = not_true_count = false_count = not_false_count = _ZERO_COUNTER
        for position in range(position_count):
            member = memory[domain + position * lane_count + lane]
            true = memory[predicate + position * lane_count + lane]
            false = memory[predicate + (position_count + position) * lane_count + lane]
            true_count = _increment_counter(true_count, member & true)
            not_true_count = _increment_counter(not_true_count, member & ~true)
            false_count = _increment_counter(false_count, member & false)
            not_false_count = _increment_counter(not_false_count, member & ~false)
        defined = memory[domain + position_count * lane_count + lane]
        is_certain, _ = _compare_counters(true_count, not_true_count)
        is_possible, _ = _compare_counters(not_false_count, false_count)
        memory[out + lane] = is_certain
        memory[out + lane_count + lane] = defined & ~is_possible


@jit(forceinline=True)
def apply_lookup(
    memory: np.ndarray,
    lane_count: int,
    domain: int,
    item: int,
    out: int,
    table: int,
    position_count: int,
    word_count: int,
) -> None:
    """Look up the set `domain` and the object `item` in a table of `tabulate_function`."""
    for lane in range(lane_count):
        true = false = _ZERO
        defined = memory[domain + position_count * lane_count + lane]
        for bit_index in range(64):
            bit = np.uint64(bit_index)
            if not defined >> bit & _ONE:
                continue
            subset = item_mask = _ZERO
            for position in range(position_count):
                offset = position * lane_count + lane
                subset |= (memory[domain + offset] >> bit & _ONE) << np.uint64(position)
                item_mask |= (memory[item + offset] >> bit & _ONE) << np.uint64(position)
            block = memory[table + 64 * (lane % word_count) + bit_index]
            entry = memory[table + np.int64(block + subset)]
            true |= np.uint64((entry & item_mask) != _ZERO) << bit
            false |= np.uint64((entry >> np.uint64(MAX_OBJECTS) & item_mask) != _ZERO) << bit
        memory[out + lane] = true
        memory[out + lane_count + lane] = false
