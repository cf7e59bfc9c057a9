"""The rules and exemplars of a table. Neither depends on a label or a response.

Saved fits store these keys:

- `matches` and `distances`, which the kernels read;
- per rule: `log_prior`, `example`, a shortest formula, and `is_negated`, as in `search.space`;
- if the grammar is fitted, the `PRIOR_KEYS` of `search.space`.
"""

import numpy as np

from cogfit.models.concepts.language.grammar import Grammar, Language, get_grammar
from cogfit.models.concepts.search.classes import EnumeratedClasses
from cogfit.models.concepts.search.driver import Search
from cogfit.models.concepts.search.packing import unpack_labels
from cogfit.models.concepts.search.terms import Term, stack_tokens
from cogfit.models.concepts.stimuli import NO_FEEDBACK, Feature, StimulusIndex, StimulusSequence
from cogfit.models.kernel.simd_kernel import SIMD_WIDTH
from cogfit.models.tensors import Arrays
from cogfit.utils.cache.arrays import cache_on_disk
from cogfit.utils.errors import InputError

MAX_MATCH_BYTES = 1_000_000_000
MAX_EXEMPLARS = 2000
# Priors that differ by less than this factor are tied.
TIE_FACTOR = 1 + 1e-9


class Catalog:
    """The distinct stimuli of a table.

    Attributes
    ----------
    sets : StimulusSequence
        The distinct sets. Each of their objects is a *stimulus*.
    exemplars : (exemplars, features)
        The distinct objects, whatever their sets.
    stimulus_of_row, exemplar_of_row : (rows,)
    """

    def __init__(self, stimuli: StimulusIndex, features: tuple[Feature, ...]) -> None:
        codes = stimuli.encode_features(features)
        all_sets = StimulusSequence(
            features=codes,
            set_starts=stimuli.set_starts,
            labels=np.full(len(codes), NO_FEEDBACK),
            label_count=len(stimuli.data.labels),
            is_symmetric=stimuli.is_symmetric,
        )
        self.sets, stimulus_of_object = all_sets.find_distinct_sets()
        self.stimulus_of_row = stimulus_of_object[stimuli.object_of_row]
        self.exemplars, exemplar_of_stimulus = np.unique(
            self.sets.features, axis=0, return_inverse=True
        )
        self.exemplar_of_row = exemplar_of_stimulus[self.stimulus_of_row]


def build_rule_arrays(
    grammar: Grammar, catalog: Catalog, search: Search, max_rules: int, *, has_terms: bool
) -> Arrays:
    """Enumerate the rules or load them from the disk cache, and measure the distances."""
    distances = _compute_distances(catalog.exemplars, grammar.features)
    arrays = cache_on_disk(enumerate_rules)(
        grammar.language, grammar.features, catalog.sets, search, max_rules, has_terms
    )
    return arrays | {"distances": distances}


def enumerate_rules(
    language: Language,
    features: tuple[Feature, ...],
    sets: StimulusSequence,
    search: Search,
    max_rules: int,
    has_terms: bool,
) -> Arrays:
    """Keep the classes of formulas with the highest prior, in descending order."""
    grammar = get_grammar(language, features)
    classes = EnumeratedClasses(grammar, sets, search.combinations, search.derivations)
    selected = _select_top_classes(classes.masses, max_rules).tolist()
    stimulus_count = len(sets.labels)
    bytes_per_rule = stimulus_count * sets.label_count * np.float32().nbytes
    if len(selected) * bytes_per_rule > MAX_MATCH_BYTES:
        raise InputError(
            f"The answers of {len(selected):,} rules for {stimulus_count:,} distinct stimuli need "
            f"over {MAX_MATCH_BYTES // 10**9} GB. Fit the concepts separately, or set `max_rules` "
            f"to at most {MAX_MATCH_BYTES // bytes_per_rule}."
        )
    answers = unpack_labels(classes.answers[selected], np.arange(stimulus_count))
    formulas = [classes.find_shortest(index) for index in selected]
    is_negated = map(classes.is_negated, classes.answers[selected], formulas, strict=True)
    matches = answers.T[:, None] == np.arange(sets.label_count)[:, None]
    arrays = {
        "matches": _pad_last_axis(matches).astype(np.float32, order="C"),
        "log_prior": np.log(classes.masses[selected]),
        "example": stack_tokens(formulas, grammar.max_tokens),
        "is_negated": np.array(list(is_negated)),
    }
    if has_terms:
        arrays |= _tabulate_terms([classes.compute_terms(index) for index in selected], grammar)
    return arrays


def _select_top_classes(masses: np.ndarray, max_count: int) -> np.ndarray:
    """Classes with equal priors are kept or dropped together, so that no feature is favored."""
    order = np.argsort(-masses, kind="stable")
    if len(order) <= max_count:
        return order
    selected = order[masses[order] > masses[order[max_count]] * TIE_FACTOR]
    if not len(selected):
        tied_count = np.count_nonzero(masses * TIE_FACTOR >= masses.max())
        raise InputError(
            f"`max_rules` must be at least {tied_count}, the number of rules that share the "
            f"highest prior, got {max_count}."
        )
    return selected


def _tabulate_terms(terms_by_rule: list[list[Term]], grammar: Grammar) -> Arrays:
    terms = [term for rule_terms in terms_by_rule for term in rule_terms]
    tokens = stack_tokens([term.tokens for term in terms], grammar.max_tokens)
    # The padding token -1 selects the appended probability of 1.
    monomial_values = np.append(grammar.probabilities, 1.0)[tokens].prod(axis=1)
    return {
        "recipes": tokens,
        "term_starts": np.cumsum([0, *map(len, terms_by_rule)]),
        "term_recipe": np.arange(len(terms), dtype=np.int32),
        "multiplicity": np.array([term.mass for term in terms]) / monomial_values,
    }


def _compute_distances(exemplars: np.ndarray, features: tuple[Feature, ...]) -> np.ndarray:
    """Unequal nominal values are at distance 1, as are the two extremes of an ordered feature."""
    if len(exemplars) > MAX_EXEMPLARS:
        raise InputError(
            f"The hypothesis sampler takes at most {MAX_EXEMPLARS:,} distinct objects, got "
            f"{len(exemplars):,}. Group the values of a feature into fewer."
        )
    distances = np.zeros((len(exemplars), len(exemplars)))
    for codes, (_, values, ordered) in zip(exemplars.T, features, strict=True):
        differences = np.abs(codes[:, None] - codes)
        distances += differences / max(len(values) - 1, 1) if ordered else differences > 0
    return _pad_last_axis(distances)


def _pad_last_axis(array: np.ndarray) -> np.ndarray:
    """Repeat the last entry up to a multiple of `SIMD_WIDTH`, so that gradients stay bounded."""
    widths = [(0, 0)] * (array.ndim - 1) + [(0, -array.shape[-1] % SIMD_WIDTH)]
    return np.pad(array, widths, mode="edge")
