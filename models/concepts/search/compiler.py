"""Compile a grammar's rules for one sequence of stimuli, to the instructions of `bit_kernel`."""

import operator
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cogfit.models.concepts.language import opcodes
from cogfit.models.concepts.language.functions import tabulate_function
from cogfit.models.concepts.language.grammar import START, Grammar, Production
from cogfit.models.concepts.language.primitives import (
    BOOL,
    OBJECT,
    PREDICATE,
    SET,
    Expression,
    Rule,
    make_parameter_rule,
)
from cogfit.models.concepts.search.bit_kernel import Machine, evaluate_tokens
from cogfit.models.concepts.search.count_kernel import COUNTER_BITS
from cogfit.models.concepts.search.packing import convert_to_answers, pack_bits, unpack_labels
from cogfit.models.concepts.stimuli import StimulusSequence

_COMPARISONS = {
    "==": operator.eq,
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}
_RESULT_REGISTER = -1
_FIRST_ARGUMENT_REGISTER = -2


class _Instruction(NamedTuple):
    """A row of `Machine.code`. An operand is a memory offset, or a register if negative."""

    opcode: int
    lane_count: int
    left: int
    right: int
    out: int
    table: int
    plane_count: int


class _Argument(NamedTuple):
    """An operand, and the lambda depth at which it was computed."""

    operand: int
    depth: int


def compile_grammar(grammar: Grammar, sequence: StimulusSequence) -> Machine:
    """Compile every production, with stack space for the largest expression."""
    return _Compiler(sequence).build_machine(grammar.productions, grammar.max_tokens + 4)


def evaluate_expression(expression: Expression, sequence: StimulusSequence) -> np.ndarray:
    """Compute an expression's answer (YES, NO or NA) for every object of a sequence."""
    production = Production(Rule("", "", BOOL, body=expression), START, ())
    machine = _Compiler(sequence).build_machine([production], stack_depth=1)
    offset = evaluate_tokens(machine, np.zeros(1, np.int16), 1, np.zeros(4, np.int64))
    value = machine.memory[None, offset : offset + 2 * machine.word_count]
    return unpack_labels(convert_to_answers(value, sequence), np.arange(len(sequence.labels)))[0]


class _Compiler:
    def __init__(self, sequence: StimulusSequence) -> None:
        self.sequence = sequence
        set_of_object = sequence.set_of_object
        set_sizes = np.diff(sequence.set_starts)
        self.position_count = int(set_sizes.max())
        positions = np.arange(self.position_count)[:, None]
        # These are (positions, objects), and describe each position of the set that contains x.
        member_indices = sequence.set_starts[set_of_object] + positions
        is_present = positions < set_sizes[set_of_object]
        self.member_features = sequence.features[np.where(is_present, member_indices, 0)]
        self.present_bits = pack_bits(is_present)
        self.x_bits = pack_bits(member_indices == np.arange(len(set_of_object)))
        self.word_count = self.present_bits.shape[1]
        self.plane_counts = {BOOL: 2, OBJECT: self.position_count, SET: self.position_count + 1}
        self.blocks: list[np.ndarray] = []
        self.memory_size = 0
        self.table_offsets: dict[tuple, int] = {}
        self.code: list[_Instruction] = []

    def build_machine(self, productions: Iterable[Production], stack_depth: int) -> Machine:
        entry_points = [0]
        result_sizes = []
        arities = []
        for rule, (kind, depth), children in productions:
            arguments = [
                _Argument(_FIRST_ARGUMENT_REGISTER - index, child.depth)
                for index, child in enumerate(children)
            ]
            parameters = tuple(
                Expression(make_parameter_rule(index, child.kind))
                for index, child in enumerate(children)
            )
            self._emit_expression(
                Expression(rule, parameters), depth, 0, arguments, _RESULT_REGISTER
            )
            entry_points.append(len(self.code))
            result_sizes.append(self.plane_counts[kind] * self._count_lanes(depth))
            arities.append(len(children))
        stack_offset = self._allocate_words(stack_depth * max(result_sizes))
        return Machine(
            memory=np.concatenate(self.blocks),
            code=np.array(self.code, np.int64),
            entry_points=np.array(entry_points, np.int64),
            result_sizes=np.array(result_sizes, np.int64),
            arities=np.array(arities, np.int64),
            stack_offset=stack_offset,
            word_count=self.word_count,
            position_count=self.position_count,
        )

    def _emit_expression(
        self,
        node: Expression,
        depth: int,
        base_depth: int,
        arguments: list[_Argument],
        out: int | None = None,
    ) -> int:
        """Emit the instructions of `node`, and return the operand that holds its value.

        `node` is part of a body that was called with `arguments` at `base_depth`. The levels of
        that body's bound variables are relative to `base_depth`.
        """
        rule = node.rule
        child_depths = [depth + (kind == PREDICATE) for kind in rule.arguments]
        operands = [
            self._emit_expression(child, child_depth, base_depth, arguments)
            for child, child_depth in zip(node.children, child_depths, strict=True)
        ]
        if rule.body:
            body_arguments = list(map(_Argument, operands, child_depths, strict=True))
            return self._emit_expression(rule.body, depth, depth, body_arguments, out)
        if not operands:
            operands = [self._emit_leaf(rule, depth, base_depth, arguments)]
            if out is None:
                return operands[0]
        plane_count = self.plane_counts[rule.result]
        lane_count = self._count_lanes(depth)
        if out is None:
            out = self._allocate_words(plane_count * lane_count)
        table = self._get_table_offset(rule.table_key) if rule.arguments and rule.table_key else 0
        self.code.append(
            _Instruction(
                rule.opcode, lane_count, operands[0], operands[-1], out, table, plane_count
            )
        )
        return out

    def _emit_leaf(
        self, rule: Rule, depth: int, base_depth: int, arguments: list[_Argument]
    ) -> int:
        match rule.table_key:
            case ("parameter", index):
                return self._emit_lifts(arguments[index], depth, self.plane_counts[rule.result])
            case ("variable", level) if level:
                return self._get_table_offset(("variable", base_depth + level, depth))
        return self._get_table_offset((*rule.table_key, depth))

    def _emit_lifts(self, argument: _Argument, depth: int, plane_count: int) -> int:
        """Broadcast `argument` over the variables that are bound between its depth and `depth`."""
        operand = argument.operand
        for source_depth in range(argument.depth, depth):
            out = self._allocate_words(plane_count * self._count_lanes(source_depth + 1))
            mask = self._get_table_offset(("truth", True, source_depth + 1))
            lane_count = self._count_lanes(source_depth)
            self.code.append(
                _Instruction(opcodes.LIFT, lane_count, operand, operand, out, mask, plane_count)
            )
            operand = out
        return operand

    def _count_lanes(self, depth: int) -> int:
        return self.word_count * self.position_count**depth

    def _allocate_words(self, size: int) -> int:
        return self._store_block(np.zeros(size, np.uint64))

    def _store_block(self, block: np.ndarray) -> int:
        offset = self.memory_size
        self.blocks.append(block.ravel())
        self.memory_size += block.size
        return offset

    def _get_table_offset(self, key: tuple) -> int:
        if key not in self.table_offsets:
            self.table_offsets[key] = self._store_block(self._build_table(key))
        return self.table_offsets[key]

    def _build_table(self, key: tuple) -> np.ndarray:
        features = self.member_features  # (positions, objects, features)
        all_objects = self.present_bits[0]
        match key:
            case ("truth", value, depth):
                planes = np.array([[value is True], [value is False]]) * all_objects
                return self._lift_planes(planes, depth)
            case ("full_set", depth):
                return self._lift_planes(np.vstack([self.present_bits, all_objects]), depth)
            case ("variable", 0, depth):
                return self._lift_planes(self.x_bits, depth)
            case ("variable", level, depth):
                mask = self._lift_planes(all_objects[None], level).reshape(self.position_count, -1)
                planes = np.eye(self.position_count, dtype=bool)[:, :, None] * mask
                return self._lift_planes(planes.reshape(self.position_count, -1), depth - level)
            case ("count", comparison, constant):
                digits = [constant >> digit & 1 for digit in range(COUNTER_BITS)]
                accepts = [_COMPARISONS[comparison](difference, 0) for difference in (1, 0)]
                return np.array([*digits, *accepts], np.uint64) * ~np.uint64(0)
            case ("function", function, feature_values):
                return tabulate_function(function, feature_values, self.sequence)
            case ("same",):
                return pack_bits((features[:, None] == features).all(axis=-1))
            case (comparison, feature, value):
                return pack_bits(_COMPARISONS[comparison](features[..., feature], value))
        comparison, feature = key
        return pack_bits(
            _COMPARISONS[comparison](features[:, None, :, feature], features[..., feature])
        )

    def _lift_planes(self, planes: np.ndarray, variable_count: int) -> np.ndarray:
        """Broadcast a value over more bound variables. It is NA where a position has no object."""
        for _ in range(variable_count):
            mask = np.tile(self.present_bits, planes.shape[1] // self.word_count)
            planes = (planes[:, None] & mask).reshape(len(planes), -1)
        return planes
