"""Evaluate primitives on a whole sequence at once, as packed bits.

Each bit represents one choice of the object x. Each bound variable multiplies the number of words
(the *lanes*) by the number of positions in a set: block j holds the case where the innermost
variable is the object at position j. A value is an array of bit planes, (planes, lanes):

- a truth value has a plane for true and one for false;
- an object has a plane for each position;
- a set has a plane for each position, and a last one that marks where it is defined.

NA is all zeros in each case. Values and lookup tables share the flat array `memory`, so the
operands `left`, `right`, `out` and `table` are offsets in it.
"""

from typing import NamedTuple

import numpy as np

from cogfit.models.concepts.language.opcodes import (
    AND,
    CONTAINS,
    COPY,
    EXACTLY_ONE,
    EXISTS,
    EXTREMES,
    FORALL,
    IFF,
    LIFT,
    MOST,
    NOT,
    ONLY,
    OR,
    RELATE_COUNTS,
    TEST_FEATURE,
    WITHOUT,
)
from cogfit.models.concepts.search.count_kernel import (
    apply_count_comparison,
    apply_lookup,
    apply_most,
)
from cogfit.models.kernel.jit import jit

ZERO = np.uint64(0)
ONE = np.uint64(1)


class Machine(NamedTuple):
    """A grammar compiled for one sequence."""

    memory: np.ndarray  # lookup tables, then scratch space
    code: np.ndarray  # rows of (opcode, lane count, left, right, out, table, plane count)
    entry_points: np.ndarray  # production i runs code[entry_points[i] : entry_points[i + 1]]
    result_sizes: np.ndarray  # (productions,), in words
    arities: np.ndarray  # (productions,)
    stack_offset: int  # the start of the unused memory
    word_count: int  # the lane count when no variable is bound
    position_count: int  # the size of the largest set


@jit(inline="always")
def _apply_connective(
    memory: np.ndarray, opcode: int, lane_count: int, left: int, right: int, out: int
) -> None:
    """Apply one of Kleene's three-valued connectives."""
    for lane in range(lane_count):
        left_true = memory[left + lane]
        left_false = memory[left + lane_count + lane]
        if opcode == NOT:
            true = left_false
            false = left_true
        else:
            right_true = memory[right + lane]
            right_false = memory[right + lane_count + lane]
            if opcode == AND:
                true = left_true & right_true
                false = left_false | right_false
            elif opcode == OR:
                true = left_true | right_true
                false = left_false & right_false
            else:
                true = (left_true & right_true) | (left_false & right_false)
                false = (left_true & right_false) | (left_false & right_true)
        memory[out + lane] = true
        memory[out + lane_count + lane] = false


@jit(inline="always")
def _apply_binder(
    memory: np.ndarray,
    opcode: int,
    lane_count: int,
    predicate: int,
    domain: int,
    out: int,
    position_count: int,
) -> None:
    """Quantify the truth value `predicate` over the set `domain`, or filter the set by it."""
    for lane in range(lane_count):
        any_true = multiple_true = any_false = any_undefined = ZERO
        for position in range(position_count):
            offset = position * lane_count + lane
            member = memory[domain + offset]
            true = member & memory[predicate + offset]
            false = member & memory[predicate + (position_count + position) * lane_count + lane]
            multiple_true |= any_true & true
            any_true |= true
            any_false |= false
            any_undefined |= member & ~(true | false)
        defined = memory[domain + position_count * lane_count + lane] & ~any_undefined
        if opcode == EXISTS:
            memory[out + lane] = any_true
            memory[out + lane_count + lane] = defined & ~any_true
        elif opcode == FORALL:
            memory[out + lane] = defined & ~any_false
            memory[out + lane_count + lane] = any_false
        elif opcode == EXACTLY_ONE:
            memory[out + lane] = defined & any_true & ~multiple_true
            memory[out + lane_count + lane] = multiple_true | (defined & ~any_true)
        else:
            for position in range(position_count):
                offset = position * lane_count + lane
                memory[out + offset] = (
                    defined & memory[domain + offset] & memory[predicate + offset]
                )
            memory[out + position_count * lane_count + lane] = defined


@jit(inline="always")
def _apply_test(
    memory: np.ndarray,
    opcode: int,
    lane_count: int,
    left: int,
    right: int,
    out: int,
    table: int,
    position_count: int,
    word_count: int,
) -> None:
    """Test an object's feature, relate two objects, or test whether set `left` contains `right`."""
    word = 0
    for lane in range(lane_count):
        true = left_defined = right_defined = ZERO
        for position in range(position_count):
            left_bits = memory[left + position * lane_count + lane]
            left_defined |= left_bits
            if opcode == TEST_FEATURE:
                true |= left_bits & memory[table + position * word_count + word]
                continue
            right_bits = memory[right + position * lane_count + lane]
            right_defined |= right_bits
            if opcode == CONTAINS:
                true |= left_bits & right_bits
            elif left_bits:
                for other in range(position_count):
                    related = memory[
                        table + (position * position_count + other) * word_count + word
                    ]
                    true |= left_bits & memory[right + other * lane_count + lane] & related
        if opcode == CONTAINS:
            left_defined = memory[left + position_count * lane_count + lane]
        defined = left_defined if opcode == TEST_FEATURE else left_defined & right_defined
        memory[out + lane] = true
        memory[out + lane_count + lane] = defined & ~true
        word = word + 1 if word + 1 < word_count else 0


@jit(inline="always")
def _apply_selection(
    memory: np.ndarray,
    opcode: int,
    lane_count: int,
    left: int,
    right: int,
    out: int,
    table: int,
    position_count: int,
    word_count: int,
) -> None:
    """Select from the set `left` its only member, its extremes, or all but the object `right`."""
    word = 0
    for lane in range(lane_count):
        defined = memory[left + position_count * lane_count + lane]
        any_present = multiple_present = ZERO
        if opcode != EXTREMES:
            for position in range(position_count):
                present = memory[(left if opcode == ONLY else right) + position * lane_count + lane]
                multiple_present |= any_present & present
                any_present |= present
            defined &= any_present & ~multiple_present
        for position in range(position_count):
            selected = defined & memory[left + position * lane_count + lane]
            if opcode == WITHOUT:
                selected &= ~memory[right + position * lane_count + lane]
            elif opcode == EXTREMES and selected:
                for other in range(position_count):
                    exceeds = memory[
                        table + (other * position_count + position) * word_count + word
                    ]
                    selected &= ~(memory[left + other * lane_count + lane] & exceeds)
            memory[out + position * lane_count + lane] = selected
        if opcode != ONLY:
            memory[out + position_count * lane_count + lane] = defined
        word = word + 1 if word + 1 < word_count else 0


@jit(nogil=True)
def _execute_instructions(
    memory: np.ndarray,
    code: np.ndarray,
    start: int,
    stop: int,
    registers: tuple[int, int, int, int],
    position_count: int,
    word_count: int,
) -> None:
    """Run `code[start:stop]`. Operand -1 - k is `registers[k]`: the result, then the arguments."""
    for instruction in range(start, stop):
        opcode = code[instruction, 0]
        lane_count = code[instruction, 1]
        left = code[instruction, 2]
        right = code[instruction, 3]
        out = code[instruction, 4]
        table = code[instruction, 5]
        plane_count = code[instruction, 6]
        left = left if left >= 0 else registers[-1 - left]
        right = right if right >= 0 else registers[-1 - right]
        out = out if out >= 0 else registers[0]
        if opcode == COPY:
            for i in range(plane_count * lane_count):
                memory[out + i] = memory[left + i]
        elif opcode == LIFT:  # the table masks the lanes in which every variable has an object
            for plane in range(plane_count):
                for position in range(position_count):
                    for lane in range(lane_count):
                        out_lane = position * lane_count + lane
                        value = memory[left + plane * lane_count + lane] & memory[table + out_lane]
                        memory[out + plane * position_count * lane_count + out_lane] = value
        elif opcode <= IFF:
            _apply_connective(memory, opcode, lane_count, left, right, out)
        elif opcode <= CONTAINS:
            _apply_test(
                memory, opcode, lane_count, left, right, out, table, position_count, word_count
            )
        elif opcode <= EXTREMES:
            _apply_selection(
                memory, opcode, lane_count, left, right, out, table, position_count, word_count
            )
        elif opcode <= EXACTLY_ONE:
            _apply_binder(memory, opcode, lane_count, left, right, out, position_count)
        elif opcode == MOST:
            apply_most(memory, lane_count, left, right, out, position_count)
        elif opcode <= RELATE_COUNTS:
            apply_count_comparison(
                memory, opcode, lane_count, left, right, out, table, position_count
            )
        else:
            apply_lookup(memory, lane_count, left, right, out, table, position_count, word_count)


@jit(nogil=True)
def evaluate_tokens(machine: Machine, tokens: np.ndarray, length: int, stack: np.ndarray) -> int:
    """Evaluate `tokens[:length]`, in prefix order, and return the memory offset of the value.

    `stack` is scratch space for the offsets of the operands, (at least length + 3,).
    """
    memory, code, entry_points, result_sizes, arities, out, word_count, position_count = machine
    top = 3  # three unused entries at the bottom let any production read three arguments
    for i in range(length - 1, -1, -1):
        token = tokens[i]
        registers = (out, stack[top - 1], stack[top - 2], stack[top - 3])
        start = entry_points[token]
        stop = entry_points[token + 1]
        _execute_instructions(memory, code, start, stop, registers, position_count, word_count)
        top += 1 - arities[token]
        stack[top - 1] = out
        out += result_sizes[token]
    return stack[top - 1]


@jit(nogil=True)
def apply_production(
    machine: Machine, token: int, values: tuple[np.ndarray, ...], indices: np.ndarray
) -> np.ndarray:
    """Apply one production to many arguments: argument k of row i is `values[k][indices[i, k]]`.

    `values` is three arrays (values, words) and `indices` is (rows, arity). Returns (rows, words).
    """
    memory, code, entry_points, result_sizes, arities, out, word_count, position_count = machine
    first_argument = out + result_sizes[token]
    second_argument = first_argument + values[0].shape[1]
    registers = (out, first_argument, second_argument, second_argument + values[1].shape[1])
    start = entry_points[token]
    stop = entry_points[token + 1]
    results = np.empty((len(indices), result_sizes[token]), np.uint64)
    for row in range(len(indices)):
        for k in range(arities[token]):
            if row == 0 or indices[row, k] != indices[row - 1, k]:
                for i in range(values[k].shape[1]):
                    memory[registers[k + 1] + i] = values[k][indices[row, k], i]
        _execute_instructions(memory, code, start, stop, registers, position_count, word_count)
        for i in range(result_sizes[token]):
            results[row, i] = memory[out + i]
    return results
