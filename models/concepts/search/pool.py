"""The classes of hypotheses found for one sequence, and the MCMC that adds to them."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from cogfit.models.concepts.language.grammar import Grammar
from cogfit.models.concepts.search.answer_kernel import ERROR_BITS, count_errors, hash_rows
from cogfit.models.concepts.search.classes import EnumeratedClasses
from cogfit.models.concepts.search.mcmc_kernel import (
    compute_canonical_hashes,
    run_chain,
    tabulate_grammar,
)
from cogfit.models.concepts.search.packing import (
    interleave_complements,
    make_na_as_no_mask,
    negate_answers,
    pack_bits,
    pack_labels,
    unpack_labels,
)
from cogfit.models.concepts.search.terms import Term, make_term, select_top_terms, stack_tokens
from cogfit.models.concepts.stimuli import StimulusSequence

# Rows of (error cost, memory decay). The search never reads responses, so it must cover a range of
# learners: a grid (α of 0.46 and 0.96 with two labels), one whose memory is almost limited to the
# last set, and a strict one with the maximum error cost and no decay.
REFERENCE_LEARNERS = np.array([*product((1.0, 4.0), (0.3, 1.0)), (4.0, 3.0), (10.0, 0.0)])
ALL_LEARNERS = slice(None)
STRICT_LEARNER = slice(-1, None)


class ClassVersion(NamedTuple):
    """A class at one time, so that expressions found later cannot change an earlier prior."""

    class_index: int
    sampled_term_count: int


class HypothesisPool:
    """The classes found so far: those enumerated, then those that MCMC has added.

    The first `class_count` rows of `masses`, `answers` and `errors` (classes, sets) are in use.
    Only the sets with feedback have errors, and the `history_length` of a set is the number of
    those before it. If the sequence `is_symmetric`, classes 2k and 2k + 1 are complements.
    """

    def __init__(
        self,
        grammar: Grammar,
        sequence: StimulusSequence,
        max_combinations: int,
        max_terms: int,
        seed: int,
    ) -> None:
        self._grammar = grammar
        self._sequence = sequence
        self._max_terms = max_terms
        self._rng = np.random.default_rng(seed)
        self._grammar_arrays = tabulate_grammar(grammar)
        self._packed_labels = pack_labels(sequence.labels)
        self._na_as_no_mask = make_na_as_no_mask(sequence)
        self._feedback_mask = pack_bits(sequence.has_feedback)
        # An interval also spans the sets without feedback that follow it, which add no errors.
        self._interval_starts = sequence.set_starts[np.append(sequence.set_has_feedback, True)]
        self.enumeration = EnumeratedClasses(grammar, sequence, max_combinations, max_terms)
        self._enumerated_hashes = pd.Index(hash_rows(self.enumeration.answers))
        self._sampled_class_by_hash: dict[int, int] = {}
        self._sampled_expression_hashes: set[int] = set()
        self._sampled_terms: dict[int, list[Term]] = {}
        self._terms_by_version: dict[ClassVersion, list[Term]] = {}
        self.class_count = len(self.enumeration.masses)
        self.masses = self.enumeration.masses.copy()
        self.answers = self.enumeration.answers
        self.errors = self._count_total_errors(self.answers)

    def count_packed_errors(self, answers: np.ndarray, history_length: int) -> np.ndarray:
        """Count the errors as (rows, history_length) bytes: see `count_errors`."""
        starts = self._interval_starts[: history_length + 1]
        return count_errors(answers, self._packed_labels, self._feedback_mask, starts)

    def rank_classes(
        self, classes: np.ndarray | slice, history_length: int, max_count: int
    ) -> np.ndarray:
        """Sort classes by their smallest gap to any reference learner's best score."""
        scores = self._compute_scores(classes, history_length)
        scores -= scores.max(axis=1, keepdims=True)
        gaps = -scores.max(axis=0)
        if max_count < len(gaps):
            top = np.argpartition(gaps, max_count)[:max_count]
        else:
            top = np.arange(len(gaps))
        top = top[np.argsort(gaps[top], kind="stable")]
        return top if isinstance(classes, slice) else classes[top]

    def unpack_answers(self, classes: np.ndarray, set_index: int) -> np.ndarray:
        """Return each class's answers for a set, as (objects, classes)."""
        object_indices = np.arange(*self._sequence.set_starts[set_index : set_index + 2])
        return unpack_labels(self.answers[classes], object_indices).T

    def compute_posteriors(self, classes: np.ndarray, history_length: int) -> np.ndarray:
        """Compute the posterior over `classes`, as (learners, classes)."""
        scores = self._compute_scores(classes, history_length)
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True, dtype=float)

    def get_version(self, class_index: int) -> ClassVersion:
        """Return the current version of a class."""
        return ClassVersion(class_index, len(self._sampled_terms.get(class_index, ())))

    def get_terms(self, version: ClassVersion) -> list[Term]:
        """Return the largest terms of a version of a class, in descending order of mass."""
        if version not in self._terms_by_version:
            if version.sampled_term_count:
                sampled = self._sampled_terms[version.class_index][: version.sampled_term_count]
                terms = select_top_terms(
                    sampled, self._max_terms, sum(term.mass for term in sampled)
                )
            else:
                terms = self.enumeration.compute_terms(version.class_index)
            self._terms_by_version[version] = terms
        return self._terms_by_version[version]

    def find_shortest(self, class_index: int) -> tuple[int, ...]:
        """Return the tokens of the class's formula with the fewest primitives, of those found."""
        if class_index not in self._sampled_terms:
            return self.enumeration.find_shortest(class_index)
        formulas = (term.tokens for term in self._sampled_terms[class_index])
        return min(formulas, key=lambda tokens: self._grammar_arrays.sizes[list(tokens)].sum())

    def run_chains(
        self, classes: np.ndarray, history_length: int, steps: int, learners: slice = ALL_LEARNERS
    ) -> np.ndarray:
        """Run one chain per learner, and return the classes that were added or gained mass.

        The chains share `steps`. Each starts from a draw of its learner's posterior over `classes`.
        """
        if not steps or self.enumeration.is_complete:
            return classes[:0]
        scores = self._compute_scores(classes, history_length)
        best_scores = scores.max(axis=1)
        margin = (best_scores[:, None] - scores).min(axis=0).max()
        initial_classes = classes[(scores + self._rng.gumbel(size=scores.shape)).argmax(axis=1)]
        starts = self._interval_starts[: history_length + 1]
        interval_sizes = np.diff(starts)
        has_feedback = self._sequence.has_feedback[: starts[-1]]
        set_costs = _compute_error_costs(history_length)
        chains = list(zip(initial_classes.tolist(), set_costs, best_scores, strict=True))[learners]
        expression_batches = []
        answer_batches = []
        for initial_class, costs, best_score in chains:
            object_costs = np.zeros(len(has_feedback))
            object_costs[starts[0] :] = np.repeat(costs, interval_sizes)
            initial_term = self.get_terms(self.get_version(initial_class))[0]
            labels = self._packed_labels
            if self.enumeration.is_negated(self.answers[initial_class], initial_term.tokens):
                labels = negate_answers(labels)
            expressions, answers, _ = run_chain(
                self._grammar_arrays,
                self.enumeration.machine,
                initial_tokens=stack_tokens([initial_term.tokens], self._grammar.max_tokens)[0],
                labels=labels,
                na_as_no_mask=self._na_as_no_mask,
                costs=object_costs * has_feedback,
                steps=steps // len(chains),
                rng=self._rng,
                min_size=self.enumeration.size + 1,
                min_score=float(best_score - margin),
            )
            expression_batches.append(expressions)
            answer_batches.append(answers)
        return self._add_expressions(
            np.concatenate(expression_batches), np.concatenate(answer_batches)
        )

    def _count_total_errors(self, answers: np.ndarray) -> np.ndarray:
        packed_errors = self.count_packed_errors(answers, len(self._interval_starts) - 1)
        yes_errors, other_errors = np.divmod(packed_errors, 2**ERROR_BITS)
        return np.add(yes_errors, other_errors, dtype=np.float32)

    def _compute_scores(self, classes: np.ndarray | slice, history_length: int) -> np.ndarray:
        """Compute the unnormalized log posteriors before a set, as (learners, classes)."""
        error_costs = _compute_error_costs(history_length).astype(np.float32)
        costs = error_costs @ self.errors[classes, :history_length].T
        return np.subtract(np.log(self.masses[classes], dtype=np.float32), costs, out=costs)

    def _add_expressions(self, expressions: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Add the new expressions outside the enumerated classes, and return their classes."""
        orientation_count = 2 if self._sequence.is_symmetric else 1
        if self._sequence.is_symmetric:
            answers = interleave_complements(answers)
        answer_hashes = hash_rows(answers)
        is_enumerated = self._enumerated_hashes.get_indexer(answer_hashes[::orientation_count]) >= 0
        expression_hashes, masses = compute_canonical_hashes(self._grammar_arrays, expressions)
        updated_classes = []
        for index in np.flatnonzero(~is_enumerated).tolist():
            expression_hash = expression_hashes[index].item()
            if expression_hash in self._sampled_expression_hashes:
                continue
            self._sampled_expression_hashes.add(expression_hash)
            tokens = tuple(token for token in expressions[index].tolist() if token >= 0)
            term = make_term(masses[index].item() / orientation_count, tokens)
            for row in range(index * orientation_count, (index + 1) * orientation_count):
                answer_hash = answer_hashes[row].item()
                class_index = self._sampled_class_by_hash.setdefault(answer_hash, self.class_count)
                if class_index == self.class_count:
                    self._append_class(answers[row : row + 1])
                self._sampled_terms.setdefault(class_index, []).append(term)
                self.masses[class_index] += term.mass
                updated_classes.append(class_index)
        return np.array(updated_classes, np.int64)

    def _append_class(self, answers: np.ndarray) -> None:
        if self.class_count == len(self.masses):
            padding = (0, self.class_count // 4 + 1)
            self.masses = np.pad(self.masses, padding)
            self.answers = np.pad(self.answers, (padding, (0, 0)))
            self.errors = np.pad(self.errors, (padding, (0, 0)))
        self.answers[self.class_count] = answers
        self.errors[self.class_count] = self._count_total_errors(answers)
        self.class_count += 1


def _compute_error_costs(history_length: int) -> np.ndarray:
    """Compute the cost of an error on each earlier set, as (learners, earlier sets)."""
    ages = np.arange(history_length, 0, -1.0)
    return REFERENCE_LEARNERS[:, :1] * ages ** -REFERENCE_LEARNERS[:, 1:]
