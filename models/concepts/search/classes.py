"""The enumerated classes of one sequence. No label is read."""

from functools import lru_cache

import numpy as np

from cogfit.models.concepts.language.grammar import Grammar
from cogfit.models.concepts.search.answer_kernel import select_bits
from cogfit.models.concepts.search.bit_kernel import ONE, evaluate_tokens
from cogfit.models.concepts.search.compiler import compile_grammar
from cogfit.models.concepts.search.enumeration import Enumeration
from cogfit.models.concepts.search.packing import interleave_complements
from cogfit.models.concepts.search.terms import Term
from cogfit.models.concepts.stimuli import StimulusSequence
from cogfit.utils.cache.hashing import hash_content_or_none

# An enumeration over at most this many distinct objects stays in memory for the next sequence.
MAX_SHARED_OBJECTS = 64


class EnumeratedClasses:
    """The classes of all formulas of up to `size` primitives, with their answers on a sequence.

    Sequences with the same distinct sets get the same classes, in the same order. If the sequence
    `is_symmetric`, classes 2k and 2k + 1 are complements, and share their formulas and their mass.

    Attributes
    ----------
    answers : (classes, 2 × words)
    masses : (classes,)
    is_complete : whether every formula of the language is in one of the classes.
    machine : the grammar, compiled for the sequence.
    """

    def __init__(
        self, grammar: Grammar, sequence: StimulusSequence, max_combinations: int, max_terms: int
    ) -> None:
        distinct, object_indices = sequence.find_distinct_sets()
        self._enumeration = _get_enumeration(grammar, distinct, max_combinations, max_terms)
        self._is_symmetric = sequence.is_symmetric
        self._orientation_count = 2 if sequence.is_symmetric else 1
        self.machine = compile_grammar(grammar, sequence)
        self.size = self._enumeration.size
        self.answers = select_bits(self._enumeration.answers, object_indices)
        if sequence.is_symmetric:
            self.answers = interleave_complements(self.answers)
        masses = self._enumeration.masses / self._orientation_count
        self.masses = masses.repeat(self._orientation_count)
        has_every_labeling = len(self.masses) == sequence.label_count ** len(distinct.labels)
        self.is_complete = has_every_labeling or self.size == grammar.language.max_size

    def compute_terms(self, class_index: int) -> list[Term]:
        """Compute the largest terms of a class, in descending order of mass."""
        terms = self._enumeration.get_terms(class_index // self._orientation_count)
        return [term._replace(mass=term.mass / self._orientation_count) for term in terms]

    def find_shortest(self, class_index: int) -> tuple[int, ...]:
        """Return the tokens of a formula of the class with the fewest primitives."""
        return self._enumeration.find_shortest(class_index // self._orientation_count)

    def is_negated(self, answers: np.ndarray, tokens: tuple[int, ...]) -> bool:
        """Whether `answers` (2 × words,) are the complement of those of their class's `tokens`."""
        if not self._is_symmetric:
            return False
        stack = np.zeros(len(tokens) + 3, np.int64)
        offset = evaluate_tokens(self.machine, np.array(tokens, np.int16), len(tokens), stack)
        return bool((self.machine.memory[offset] ^ answers[0]) & ONE)


@lru_cache(maxsize=2)
def _get_cache_slot(digest: str) -> list[Enumeration]:
    """The list that holds the enumeration with `digest`, once that has been built."""
    return []


def _get_enumeration(
    grammar: Grammar, distinct: StimulusSequence, max_combinations: int, max_terms: int
) -> Enumeration:
    budget = (max_combinations, max_terms)
    slot = []
    if len(distinct.labels) <= MAX_SHARED_OBJECTS:
        digest = hash_content_or_none(grammar.language, grammar.features, distinct, budget)
        slot = _get_cache_slot(digest) if digest else []
    if not slot:
        slot.append(Enumeration(grammar, distinct, compile_grammar(grammar, distinct), *budget))
    return slot[0]
