"""Find the most probable hypotheses before each set of a sequence, from the earlier sets alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import tee
from typing import NamedTuple

import numpy as np

from cogfit.datasets.schemas.concept import LABELS
from cogfit.models.concepts.language.grammar import Grammar, Language, get_grammar
from cogfit.models.concepts.search.pool import STRICT_LEARNER, ClassVersion, HypothesisPool
from cogfit.models.concepts.search.terms import stack_tokens
from cogfit.models.concepts.stimuli import NO, YES, Feature, StimulusSequence
from cogfit.models.specification import Spec
from cogfit.models.tensors import Arrays
from cogfit.utils.errors import InputError

# The search looks for an error-free class only if the best class has at most this many errors.
MAX_NEAR_MISS_ERRORS = 4
MAX_DOUBLINGS = 10
MAX_DOUBLED_BUDGET = 2**20
_MINIMUM_VALUES = {
    "hypotheses": 1,
    "derivations": 1,
    "steps": 0,
    "persistence": 0,
    "doublings": 0,
    "seed": 0,
}


@dataclass(frozen=True)
class Search(Spec):
    """The budget of the search for hypotheses.

    Formulas are enumerated by size, and those with equal answers on a sequence are merged into a
    class. Before each set, MCMC looks for larger formulas, and the best classes are kept. Then
    `steps` and `hypotheses` are doubled until the set's predictions stop changing.

    Parameters
    ----------
    combinations : int, default 400_000
        The maximum number of formulas built for one type and size. It limits the enumeration.
    steps : int, default 1000
        The number of MCMC steps before each set, before doubling.
    persistence : int, default 100
        The maximum number of further chains of `steps` steps. They look for an error-free class
        while the best class has one to four errors on the earlier labels.
    hypotheses : int, default 64
        The number of classes kept for each set, before doubling.
    doublings : int, default 3
        The maximum number of doublings, from 0 to 10.
    tolerance : float, default 0.01
        Doubling stops once it changes the set's predictions by no more than this, on average.
    derivations : int, default 4
        The number of a class's most probable rule-count vectors that represent its prior when the
        grammar is fitted.
    seed : int, default 0
        The seed of the chains.

    Examples
    --------
    >>> from cogfit.models import Quantifiers
    >>> theory = Quantifiers(search=Search(steps=4000, doublings=5))
    >>> theory.search.steps
    4000
    """

    combinations: int = 400_000
    steps: int = 1000
    persistence: int = 100
    hypotheses: int = 64
    doublings: int = 3
    tolerance: float = 0.01
    derivations: int = 4
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, minimum in _MINIMUM_VALUES.items():
            if (value := getattr(self, name)) < minimum:
                raise InputError(f"The search's `{name}` must be at least {minimum}, got {value}.")
        if self.doublings > MAX_DOUBLINGS:
            raise InputError(
                f"The search's `doublings` must be at most {MAX_DOUBLINGS}, got {self.doublings}."
            )
        doubled_budget = max(self.steps, self.hypotheses) << self.doublings
        if doubled_budget > MAX_DOUBLED_BUDGET:
            raise InputError(
                f"After {self.doublings} `doublings`, the search's `steps` and `hypotheses` must "
                f"be at most {MAX_DOUBLED_BUDGET:,}, got {doubled_budget:,}."
            )


class _Shortlist(NamedTuple):
    """The classes kept at one doubling, as they were at that time."""

    classes: np.ndarray
    versions: list[ClassVersion]
    posteriors: np.ndarray  # (learners, classes)


def _generate_shortlists(
    pool: HypothesisPool, search: Search, history_length: int, is_symmetric: bool
) -> Iterator[_Shortlist]:
    """Search further on demand, and yield the best classes after each doubling."""
    max_count = search.hypotheses << search.doublings
    ranked = pool.rank_classes(slice(pool.class_count), history_length, max_count)
    for _ in range(0 if pool.enumeration.is_complete else search.persistence):
        min_errors = pool.errors[ranked, :history_length].sum(axis=1).min()
        if not 0 < min_errors <= MAX_NEAR_MISS_ERRORS:
            break
        updated = pool.run_chains(ranked, history_length, search.steps, STRICT_LEARNER)
        ranked = pool.rank_classes(np.union1d(ranked, updated), history_length, pool.class_count)
    for doubling in range(search.doublings + 1):
        hypothesis_count = search.hypotheses << doubling
        steps = search.steps << max(doubling - 1, 0)  # so that the cumulative total doubles
        updated = pool.run_chains(ranked[:hypothesis_count], history_length, steps)
        ranked = pool.rank_classes(np.union1d(ranked, updated), history_length, pool.class_count)
        classes = ranked[:hypothesis_count]
        if is_symmetric and not history_length:
            classes = np.union1d(classes, classes ^ 1)
        versions = list(map(pool.get_version, classes.tolist()))
        yield _Shortlist(classes, versions, pool.compute_posteriors(classes, history_length))


def _select_shortlist(
    shortlists: Iterable[_Shortlist], pool: HypothesisPool, set_index: int, tolerance: float
) -> tuple[_Shortlist, float]:
    """Return the first shortlist that changes the set's predictions little, and that change."""
    labels = np.arange(len(LABELS))[:, None, None]
    previous_predictions = None
    shift = np.nan
    for shortlist in shortlists:
        predicts_label = pool.unpack_answers(shortlist.classes, set_index) == labels
        predictions = predicts_label @ shortlist.posteriors.T
        if previous_predictions is not None:
            shift = np.abs(predictions - previous_predictions).max(axis=0).mean()
            if shift <= tolerance:
                break
        previous_predictions = predictions
    return shortlist, shift


def _orient_labels(sequence: StimulusSequence) -> tuple[StimulusSequence, bool]:
    """Exchange symmetric labels if the first is NO, so that their order cannot affect the search.

    Also returns whether they were exchanged.
    """
    labels = sequence.labels
    if not sequence.is_symmetric or NO not in labels[sequence.has_feedback][:1]:
        return sequence, False
    exchanged = np.where(sequence.has_feedback, YES + NO - labels, labels)
    return replace(sequence, labels=exchanged), True


def find_hypotheses(
    language: Language, features: tuple[Feature, ...], sequence: StimulusSequence, search: Search
) -> Arrays:
    """Search one sequence. The module `space` describes the arrays."""
    grammar = get_grammar(language, features)
    oriented, is_exchanged = _orient_labels(sequence)
    pool = HypothesisPool(grammar, oriented, search.combinations, search.derivations, search.seed)
    history_lengths = (sequence.set_has_feedback.cumsum() - sequence.set_has_feedback).tolist()
    version_indices: dict[ClassVersion, int] = {}
    members = []
    errors = []
    outputs = []
    shifts = []
    for set_index, history_length in enumerate(history_lengths):
        if not set_index or history_length != history_lengths[set_index - 1]:
            shortlists = _generate_shortlists(pool, search, history_length, sequence.is_symmetric)
        # Sets with the same history replay the same search.
        shortlists, replay = tee(shortlists)
        (classes, versions, _), shift = _select_shortlist(replay, pool, set_index, search.tolerance)
        errors.append(pool.count_packed_errors(pool.answers[classes], history_length).T.ravel())
        if is_exchanged and history_length:
            classes = classes ^ 1
            versions = [ClassVersion(index ^ 1, term_count) for index, term_count in versions]
        members.append(
            [version_indices.setdefault(version, len(version_indices)) for version in versions]
        )
        outputs.append(pool.unpack_answers(classes, set_index).ravel())
        shifts.append(shift)
    return {
        "n_members": np.array([len(set_members) for set_members in members]),
        "shift": np.array(shifts),
        "members": np.concatenate(members).astype(np.int32),
        "errors": np.concatenate(errors),
        "outputs": np.concatenate(outputs),
        **_describe_classes(grammar, pool, list(version_indices)),
        "enumerated_size": np.array([pool.enumeration.size]),
        "n_classes": np.array([pool.class_count]),
        "fewest_errors": pool.errors[: pool.class_count].sum(axis=1).min(keepdims=True).astype(int),
    }


def _describe_classes(
    grammar: Grammar, pool: HypothesisPool, versions: list[ClassVersion]
) -> Arrays:
    """Build the arrays that have an entry per class, or per term."""
    terms_by_class = [pool.get_terms(version) for version in versions]
    terms = [term for class_terms in terms_by_class for term in class_terms]
    tokens = stack_tokens([term.tokens for term in terms], grammar.max_tokens)
    # The padding token -1 selects the appended probability of 1.
    monomial_values = np.append(grammar.probabilities, 1.0)[tokens].prod(axis=1)
    classes = [version.class_index for version in versions]
    examples = list(map(pool.find_shortest, classes))
    is_negated = list(
        map(pool.enumeration.is_negated, pool.answers[classes], examples, strict=True)
    )
    return {
        "n_terms": np.array([len(class_terms) for class_terms in terms_by_class], np.int32),
        "tokens": tokens,
        "multiplicity": np.array([term.mass for term in terms]) / monomial_values,
        "example": stack_tokens(examples, grammar.max_tokens),
        "is_negated": np.array(is_negated, np.uint8),
    }
