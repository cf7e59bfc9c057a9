"""Enumerate all small expressions bottom-up, merging those that agree on a sequence's stimuli.

A *level* holds the distinct values of one nonterminal at one size. A *node* identifies one such
value, by the index of its level and its index in that level, packed into one integer.
"""

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from cogfit.models.concepts.language.grammar import START, Grammar, Nonterminal
from cogfit.models.concepts.search.answer_kernel import hash_rows
from cogfit.models.concepts.search.bit_kernel import ONE, Machine, apply_production
from cogfit.models.concepts.search.packing import convert_to_answers, negate_answers
from cogfit.models.concepts.search.terms import Term, make_term, select_top_terms
from cogfit.models.concepts.sorting_kernel import group_rows
from cogfit.models.concepts.stimuli import StimulusSequence
from cogfit.utils.errors import InputError

MAX_WORDS = 2**24  # the values of one level may occupy 128 MB before they are merged
_MAX_ARITY = 3
_NO_VALUES = np.zeros((0, 0), np.uint64)


class _Candidates(NamedTuple):
    """Values before equal ones are merged."""

    values: np.ndarray  # (candidates, words)
    derivations: np.ndarray  # rows of (token, the node of each argument), or of (node,) for classes
    masses: np.ndarray  # (candidates,)


class _Level:
    """Distinct values, each with its prior mass and its derivations."""

    def __init__(self, candidates: _Candidates) -> None:
        value_indices, hashes = pd.factorize(hash_rows(candidates.values))
        representatives = np.empty(len(hashes), np.int64)
        representatives[value_indices] = np.arange(len(value_indices))
        self.values = candidates.values[representatives]
        self.masses = np.bincount(value_indices, candidates.masses)
        self._derivations = candidates.derivations
        self._derivation_masses = candidates.masses
        self._order, self._starts = group_rows(value_indices, len(representatives))

    def select_top_derivations(
        self, index: int, max_count: int
    ) -> Iterator[tuple[float, list[int]]]:
        """Return the `max_count` most probable derivations of a value, each with its mass."""
        rows = self._order[self._starts[index] : self._starts[index + 1]]
        if len(rows) > max_count:
            rows = rows[np.argpartition(-self._derivation_masses[rows], max_count)[:max_count]]
        masses = self._derivation_masses[rows].tolist()
        return zip(masses, self._derivations[rows].tolist(), strict=True)

    def get_first_derivation(self, index: int) -> list[int]:
        """Return the derivation of a value that came first among the candidates."""
        return self._derivations[self._order[self._starts[index]]].tolist()


class _BudgetExceededError(Exception):
    """A level needs more combinations, or more memory, than the limit."""


class Enumeration:
    """The classes of all expressions of up to `size` primitives, and the prior mass of each.

    `size` is the largest for which no level needs more than `max_combinations`. No label is read.
    A class keeps its `max_terms` largest terms. If the sequence `is_symmetric`, a class includes
    its complement.
    """

    def __init__(
        self,
        grammar: Grammar,
        sequence: StimulusSequence,
        machine: Machine,
        max_combinations: int,
        max_terms: int,
    ) -> None:
        self._grammar = grammar
        self._machine = machine
        self._max_combinations = max_combinations
        self._max_terms = max_terms
        self._level_indices: dict[tuple[Nonterminal, int], int | None] = {}
        self._levels: list[_Level] = []
        self._terms_by_node: dict[int, list[Term]] = {}
        self._terms_by_class: dict[int, list[Term]] = {}
        self._tokens_by_node: dict[int, tuple[int, ...]] = {}
        self.size = 0
        root_indices = []
        try:
            for size in range(1, grammar.language.max_size + 1):
                if (level_index := self._get_level_index(START, size)) is not None:
                    root_indices.append(level_index)
                self.size = size
        except _BudgetExceededError:
            if not self.size:
                raise InputError(
                    f"The search's `combinations` is too small for the formulas of size 1, got "
                    f"{max_combinations}."
                ) from None
        self._classes = self._merge_root_levels(root_indices, sequence)
        self.answers = self._classes.values
        self.masses = self._classes.masses

    def get_terms(self, class_index: int) -> list[Term]:
        """Return the largest terms of a class, in descending order of mass."""
        if class_index not in self._terms_by_class:
            derivations = self._classes.select_top_derivations(class_index, self._max_terms)
            terms = (term for _, (node,) in derivations for term in self._get_node_terms(node))
            mass = self.masses[class_index].item()
            self._terms_by_class[class_index] = select_top_terms(terms, self._max_terms, mass)
        return self._terms_by_class[class_index]

    def find_shortest(self, class_index: int) -> tuple[int, ...]:
        """Return the tokens of a formula of the class with the fewest primitives."""
        # The root levels were merged in ascending order of size.
        (node,) = self._classes.get_first_derivation(class_index)
        return self._get_node_tokens(node)

    def _get_node_tokens(self, node: int) -> tuple[int, ...]:
        """Return the expression that the most probable derivations of a node form."""
        if node not in self._tokens_by_node:
            level_index, index = _decode_node(node)
            ((_, (token, *children)),) = self._levels[level_index].select_top_derivations(index, 1)
            arity = len(self._grammar.productions[token].children)
            self._tokens_by_node[node] = sum(map(self._get_node_tokens, children[:arity]), (token,))
        return self._tokens_by_node[node]

    def _merge_root_levels(self, level_indices: list[int], sequence: StimulusSequence) -> _Level:
        """Merge the formulas of all sizes into classes with equal answers."""
        levels = [self._levels[index] for index in level_indices]
        nodes = [
            _encode_nodes(index, np.arange(len(level.masses)))
            for index, level in zip(level_indices, levels, strict=True)
        ]
        answers = convert_to_answers(np.vstack([level.values for level in levels]), sequence)
        if sequence.is_symmetric:
            answers = np.where(answers[:, :1] & ONE, answers, negate_answers(answers))
        candidates = _Candidates(
            values=answers,
            derivations=np.concatenate(nodes)[:, None],
            masses=np.concatenate([level.masses for level in levels]),
        )
        return _Level(candidates)

    def _get_node_terms(self, node: int) -> list[Term]:
        if node in self._terms_by_node:
            return self._terms_by_node[node]
        level_index, index = _decode_node(node)
        level = self._levels[level_index]
        terms = []
        for mass, (token, *children) in level.select_top_derivations(index, self._max_terms):
            prefixes = [make_term(mass, (token,))]
            for child in children[: len(self._grammar.productions[token].children)]:
                child_terms = self._get_node_terms(child)
                child_mass = sum(term.mass for term in child_terms)
                prefixes = [
                    Term(
                        prefix_mass * term.mass / child_mass,
                        counts + term.counts,
                        tokens + term.tokens,
                    )
                    for prefix_mass, counts, tokens in prefixes
                    for term in child_terms
                ]
            terms += prefixes
        top_terms = select_top_terms(terms, self._max_terms, level.masses[index].item())
        self._terms_by_node[node] = top_terms
        return top_terms

    def _get_level_index(self, parent: Nonterminal, size: int) -> int | None:
        """Return the index of a level, built on first use. None if no expression has that size."""
        if (parent, size) not in self._level_indices:
            self._level_indices[parent, size] = self._build_level(parent, size)
        return self._level_indices[parent, size]

    def _build_level(self, parent: Nonterminal, size: int) -> int | None:
        expansions = []
        combination_count = 0
        for token, level_indices in self._generate_expansions(parent, size):
            expansions.append((token, level_indices))
            combination_count += prod(len(self._levels[index].masses) for index in level_indices)
            max_values = MAX_WORDS // self._machine.result_sizes[token]
            if combination_count > min(self._max_combinations, max_values):
                raise _BudgetExceededError
        if not expansions:
            return None
        batches = (self._evaluate_expansion(*expansion) for expansion in expansions)
        columns = map(np.concatenate, zip(*batches, strict=True))
        self._levels.append(_Level(_Candidates(*columns)))
        return len(self._levels) - 1

    def _generate_expansions(self, parent: Nonterminal, size: int) -> Iterator[tuple[int, list]]:
        """Yield each token, with each choice of levels for its arguments that gives `size`."""
        for token, production in enumerate(self._grammar.productions):
            if production.parent != parent:
                continue
            remaining_size = size - production.size
            # Truth values have at least one primitive; objects and sets may be bare variables.
            size_ranges = (
                range(1 if child.kind == START.kind else 0, remaining_size + 1)
                for child in production.children
            )
            for sizes in product(*size_ranges):
                is_mirror_image = production.rule.symmetric and sizes[0] > sizes[1]
                if sum(sizes) != remaining_size or is_mirror_image:
                    continue
                level_indices = list(
                    map(self._get_level_index, production.children, sizes, strict=True)
                )
                if None not in level_indices:
                    yield token, level_indices

    def _evaluate_expansion(self, token: int, level_indices: list[int]) -> _Candidates:
        """Apply a production to every combination of the values in the argument levels."""
        levels = [self._levels[index] for index in level_indices]
        shape = [len(level.masses) for level in levels]
        indices = np.indices(shape).reshape(len(shape), prod(shape)).T
        masses = np.full(len(indices), self._grammar.probabilities[token])
        if self._grammar.productions[token].rule.symmetric:
            # Evaluate one argument order, and count it twice.
            is_same_level = level_indices[0] == level_indices[1]
            if is_same_level:
                indices = indices[indices[:, 0] <= indices[:, 1]]
            has_distinct_arguments = (not is_same_level) | (indices[:, 0] != indices[:, 1])
            masses = masses[0] * np.where(has_distinct_arguments, 2, 1)
        derivations = np.full((len(indices), 1 + _MAX_ARITY), token)
        arguments = [_NO_VALUES] * _MAX_ARITY
        for k, level in enumerate(levels):
            masses *= level.masses[indices[:, k]]
            derivations[:, k + 1] = _encode_nodes(level_indices[k], indices[:, k])
            arguments[k] = level.values
        values = apply_production(
            self._machine, token, tuple(arguments), np.ascontiguousarray(indices)
        )
        return _Candidates(values, derivations, masses)


def _encode_nodes(level_index: int, indices: np.ndarray) -> np.ndarray:
    return (level_index << 32) + indices


def _decode_node(node: int) -> tuple[int, int]:
    return node >> 32, node & 0xFFFFFFFF
