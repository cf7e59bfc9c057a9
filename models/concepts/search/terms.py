"""The terms of a class's prior, by which it is reweighted when the grammar is fitted."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np


class Term(NamedTuple):
    """Expressions that use each production equally often, and so always have the same prior."""

    mass: float  # their total, under the grammar's own probabilities
    counts: int  # the count of each production, packed one per byte
    tokens: tuple[int, ...]  # a representative expression


def make_term(mass: float, tokens: tuple[int, ...]) -> Term:
    """Make the term that the expression `tokens` represents."""
    return Term(mass, sum(1 << 8 * token for token in tokens), tokens)


def select_top_terms(terms: Iterable[Term], max_count: int, total_mass: float) -> list[Term]:
    """Merge equal terms, keep the `max_count` largest, and rescale them to sum to `total_mass`."""
    # Plain lists with the fields of `Term`, so that the mass accumulates in place.
    merged: dict[int, list] = {}
    for mass, counts, tokens in terms:
        merged.setdefault(counts, [0.0, counts, tokens])[0] += mass
    selected = sorted(merged.values(), reverse=True)[:max_count]
    scale = total_mass / sum(mass for mass, _, _ in selected)
    return [Term(mass * scale, counts, tokens) for mass, counts, tokens in selected]


def stack_tokens(expressions: list[tuple[int, ...]], length: int) -> np.ndarray:
    """Stack tokens as (expressions, length), padded with -1."""
    return np.array([tokens + (-1,) * (length - len(tokens)) for tokens in expressions], np.int16)
