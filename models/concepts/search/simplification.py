"""Remove the redundant parts of a formula, such as those that MCMC leaves in it."""

from collections.abc import Iterator

import numpy as np

from cogfit.models.concepts.language.grammar import Grammar
from cogfit.models.concepts.search.bit_kernel import evaluate_tokens
from cogfit.models.concepts.search.compiler import compile_grammar
from cogfit.models.concepts.search.packing import make_na_as_no_mask
from cogfit.models.concepts.stimuli import StimulusSequence


class Simplifier:
    """Shortens formulas without changing their answers on one sequence."""

    def __init__(self, grammar: Grammar, sequence: StimulusSequence) -> None:
        self._productions = grammar.productions
        self._machine = compile_grammar(grammar, sequence)
        self._na_as_no_mask = make_na_as_no_mask(sequence)
        self._stack = np.zeros(grammar.max_tokens + 3, np.int64)

    def simplify_tokens(self, padded_tokens: np.ndarray) -> list[int]:
        """Replace subtrees by their own descendants, for as long as the answers stay the same."""
        tokens = padded_tokens[padded_tokens >= 0].tolist()
        answers = self._compute_answers(tokens)
        while True:
            candidates = sorted(self._generate_reductions(tokens), key=len)
            equivalent = (other for other in candidates if self._compute_answers(other) == answers)
            if (shorter := next(equivalent, None)) is None:
                return tokens
            tokens = shorter

    def _compute_answers(self, tokens: list[int]) -> bytes:
        machine = self._machine
        offset = evaluate_tokens(machine, np.array(tokens, np.int16), len(tokens), self._stack)
        true, false = machine.memory[offset : offset + 2 * machine.word_count].reshape(2, -1)
        return true.tobytes() + (false & ~self._na_as_no_mask).tobytes()

    def _generate_reductions(self, tokens: list[int]) -> Iterator[list[int]]:
        productions = [self._productions[token] for token in tokens]
        stops = [0] * len(tokens)
        for start in reversed(range(len(tokens))):
            stops[start] = start + 1
            for _ in productions[start].children:
                stops[start] = stops[stops[start]]
            for descendant in range(start + 1, stops[start]):
                if productions[descendant].parent == productions[start].parent:
                    subtree = tokens[descendant : stops[descendant]]
                    yield tokens[:start] + subtree + tokens[stops[start] :]
