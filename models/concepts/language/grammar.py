"""Representation languages, and the probabilistic grammars that serve as their priors."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cogfit.models.concepts.language import formulas
from cogfit.models.concepts.language.counting import generate_counting_rules
from cogfit.models.concepts.language.functions import (
    PrimitiveFunction,
    make_function_rule,
    validate_function,
)
from cogfit.models.concepts.language.primitives import (
    BOOL,
    DERIVED_DEFINITIONS,
    PREDICATE,
    VARIABLES,
    Expression,
    Rule,
    generate_basic_rules,
)
from cogfit.models.concepts.stimuli import Feature
from cogfit.models.tensors import Tensor
from cogfit.utils.errors import InputError, require_known

# With equal weights, most derivations in the set languages do not terminate. So in every language
# a variable has the weight of five primitives, and the prior is conditioned on a maximum size.
VARIABLE_WEIGHT = 5.0
MAX_SIZE_LIMIT = 30

_BOOLEAN = ("features", "equal", "and", "or", "not")
_SETS = (
    *_BOOLEAN,
    *("contains", "filter", "only", "same_object"),
    *("unique_largest", "unique_smallest", "set_of_largest", "set_of_smallest"),
)
_QUANTIFIERS = (*_SETS, "exists", "forall")
_SET_LOGIC = (
    *("features", "threshold", "and", "or", "not", "implies", "iff", "contains", "some", "single"),
    *("others", "filter", "matching", "set_of_largest", "set_of_smallest"),
)
LANGUAGES = {
    "response-biased": ("true", "false", "undefined"),
    "simple-boolean": _BOOLEAN,
    "set-functions": _SETS,
    "quantifiers": _QUANTIFIERS,
    "set-logic": _SET_LOGIC,
    "extended-logic": (
        *_QUANTIFIERS,
        *("true", "false", "iff", "implies", "greater", "at_least", "threshold"),
        *("others", "matching", "exactly_one", "some", "single"),
    ),
}


@dataclass(frozen=True)
class Language:
    """A named language, with primitives added, removed, defined or weighted.

    `define` holds text such as `"nor(a: bool, b: bool) = not (a or b)"`. `weights` pairs a
    primitive or a single rule with a factor on its weight. An expression has at most `max_size`
    primitives, not counting variables, and nests at most `bound_variables` lambdas. `primitives`
    holds Python functions of a set and an object.
    """

    base: str = "quantifiers"
    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()
    define: tuple[str, ...] = ()
    weights: tuple[tuple[str, float], ...] = ()
    bound_variables: int = 2
    max_size: int = 12
    primitives: tuple[PrimitiveFunction, ...] = ()

    def __post_init__(self) -> None:
        for function in self.primitives:
            validate_function(function)
        require_known("language", [self.base], LANGUAGES)
        if not 0 <= self.bound_variables < len(VARIABLES):
            raise InputError(
                f"`bound_variables` must be from 0 to {len(VARIABLES) - 1}, "
                f"got {self.bound_variables}."
            )
        if not 1 <= self.max_size <= MAX_SIZE_LIMIT:
            raise InputError(f"`max_size` must be from 1 to {MAX_SIZE_LIMIT}, got {self.max_size}.")
        for name, weight in self.weights:
            if not (isinstance(weight, int | float) and 0 < weight < np.inf):
                raise InputError(
                    f"`weights` must be positive and finite, got {weight!r} for {name!r}. "
                    "To drop a primitive, use `remove`."
                )

    @property
    def user_names(self) -> list[str]:
        """The names of `primitives`, and of those in `define`."""
        function_names = [function.__name__ for function in self.primitives]
        return [*function_names, *map(formulas.parse_definition_name, self.define)]


class Nonterminal(NamedTuple):
    """A type in a scope."""

    kind: str
    depth: int  # the number of bound variables in scope, excluding x


class Production(NamedTuple):
    """A rule at one depth. Its index in the grammar is called a token."""

    rule: Rule
    parent: Nonterminal
    children: tuple[Nonterminal, ...]

    @property
    def size(self) -> int:
        """The number of primitives that it adds to an expression."""
        return int(not self.rule.is_variable)


START = Nonterminal(BOOL, 0)


class Grammar:
    """A language over particular features: the prior P(E | L) of Equation 1.

    Primitives of one type are equally probable. A primitive with several rules, such as a feature
    with one rule per value, divides its probability equally among them. Get a grammar from
    `theory.grammar(data)`. `print(grammar)` lists every production with its probability.

    Parameters
    ----------
    language : Language
        The primitives, their weights and the size limits.
    features : tuple of Feature
        The features of the stimuli.

    Attributes
    ----------
    rules : list of Rule
        The rules of the language, in the order of the parameter `rule_weight`.
    labels : list of str
        The name of each rule, with a dot for each argument.
    weights : numpy.ndarray
        The unnormalized weight of each rule.
    productions : list of Production
        Each rule at each lambda depth where it can occur.
    probabilities : numpy.ndarray
        The probability of each production, given its nonterminal.

    Examples
    --------
    >>> import cogfit
    >>> design = cogfit.design("piantadosi2010", subjects=1, sets=5)
    >>> cogfit.models.ResponseBiased().grammar(design).labels
    ['True', 'False', 'NA']
    """

    def __init__(self, language: Language, features: tuple[Feature, ...]) -> None:
        self.language = language
        self.features = features
        self.vocabulary = _build_vocabulary(language, features)
        selected_rules = _select_rules(language, self.vocabulary)
        self.productions = _list_reachable_productions(selected_rules, language.bound_variables)
        production_rules = [production.rule for production in self.productions]
        parents = [production.parent for production in self.productions]
        self.rules = list(dict.fromkeys(production_rules))
        self.nonterminals = list(dict.fromkeys(parents))
        # For each production, an index in `rules` and an index in `nonterminals`.
        self.rule_indices = np.array([self.rules.index(rule) for rule in production_rules])
        self.parent_indices = np.array([self.nonterminals.index(parent) for parent in parents])
        self.labels = [formulas.format_rule(rule) for rule in self.rules]
        self.weights = self._compute_weights()
        self.probabilities = self.normalize_weights(self.weights)
        self.max_tokens = language.max_size * max(len(rule.arguments) for rule in self.rules) + 1

    def __str__(self) -> str:
        rows = zip(self.productions, self.rule_indices, self.probabilities, strict=True)
        return "\n".join(
            f"{parent.kind:>6}{parent.depth} → {self.labels[rule_index]:<32} {probability:.4f}"
            for (_, parent, _), rule_index, probability in rows
        )

    def normalize_weights(self, weights: np.ndarray | Tensor) -> np.ndarray | Tensor:
        """Convert an array or tensor of rule weights to the probability of each production."""
        production_weights = weights[self.rule_indices]
        has_same_parent = self.parent_indices[:, None] == self.parent_indices
        return production_weights / (production_weights * has_same_parent).sum(axis=1)

    def parse(self, formula: str) -> Expression:
        """Parse and type-check a formula. It is never executed.

        Parameters
        ----------
        formula : str
            A truth-valued formula about the object `x` and its set `S`, in Python's syntax. It may
            use any built-in or defined primitive, including those outside the language.

        Returns
        -------
        Expression
            A tree of rules.

        Raises
        ------
        InputError
            If the formula has a syntax error, an unknown primitive or a type error.

        Examples
        --------
        >>> import cogfit
        >>> design = cogfit.design("piantadosi2010", subjects=1, sets=5)
        >>> grammar = cogfit.models.Quantifiers().grammar(design)
        >>> grammar.parse("exists(lambda y: size(y) < size(x), S)").rule.primitive
        'exists'
        """
        return formulas.parse_formula(formula, self.vocabulary)

    def decode_tokens(self, tokens: Iterable[int]) -> Expression:
        """Build the expression from tokens in prefix order. Trailing tokens are ignored."""
        stream = iter(tokens)
        rule = self.productions[next(stream)].rule
        return Expression(rule, tuple(self.decode_tokens(stream) for _ in rule.arguments))

    def format_tokens(self, tokens: Iterable[int]) -> str:
        """Format tokens in prefix order as a formula."""
        return formulas.format_expression(self.decode_tokens(tokens))

    def _compute_weights(self) -> np.ndarray:
        factors = dict(self.language.weights)
        rule_counts = Counter(rule.primitive for rule in self.rules)
        require_known("primitive or rule to weight", factors, [*rule_counts, *self.labels])
        weights = []
        for rule, label in zip(self.rules, self.labels, strict=True):
            base_weight = VARIABLE_WEIGHT if rule.is_variable else 1 / rule_counts[rule.primitive]
            weights.append(base_weight * factors.get(label, factors.get(rule.primitive, 1.0)))
        return np.array(weights)


get_grammar = lru_cache(maxsize=16)(Grammar)


def _build_vocabulary(language: Language, features: tuple[Feature, ...]) -> list[Rule]:
    """List every rule that a formula may use. The user's own come last."""
    vocabulary = list(generate_basic_rules(features))

    def add_rule(rule: Rule) -> None:
        if any(rule.primitive == other.primitive for other in vocabulary):
            raise InputError(
                f"The primitive {rule.primitive!r} is already defined. Use another name."
            )
        vocabulary.append(rule)

    for definition in DERIVED_DEFINITIONS:
        add_rule(formulas.parse_definition(definition, vocabulary))
    used_names = {*(rule.primitive for rule in vocabulary), *language.user_names}
    vocabulary.extend(generate_counting_rules(used_names))
    for function in language.primitives:
        add_rule(make_function_rule(function, features))
    for definition in language.define:
        add_rule(formulas.parse_definition(definition, vocabulary))
    return vocabulary


def _select_rules(language: Language, vocabulary: list[Rule]) -> list[Rule]:
    """Select the rules of `vocabulary` that are in the language."""
    defined_rules = vocabulary[len(vocabulary) - len(language.user_names) :]
    for rule in defined_rules:
        if rule.lambda_depth > language.bound_variables:
            raise InputError(
                f"{rule.primitive!r} needs bound_variables={rule.lambda_depth} or more."
            )

    def expand_features(names: Iterable[str]) -> set[str]:
        """Expand the shorthand "features" to the name of each feature."""
        expanded = set(names)
        if "features" in expanded:
            expanded.update(rule.feature for rule in vocabulary if rule.feature)
        return expanded

    valid_names = ["features", *(rule.primitive for rule in vocabulary if not rule.is_variable)]
    require_known("primitive", language.add + language.remove, dict.fromkeys(valid_names))
    defined_names = [rule.primitive for rule in defined_rules]
    included = expand_features([*LANGUAGES[language.base], *language.add, *defined_names])
    included -= expand_features(language.remove)
    return [
        rule
        for rule in vocabulary
        if rule.is_variable or (rule.primitive in included and rule.feature not in language.remove)
    ]


def _expand_nonterminal(
    parent: Nonterminal, rules: list[Rule], max_depth: int
) -> Iterator[Production]:
    for rule in rules:
        is_in_scope = rule.primitive not in VARIABLES[parent.depth + 1 :]
        is_within_depth = parent.depth + rule.lambda_depth <= max_depth
        if rule.result == parent.kind and is_within_depth and is_in_scope:
            children = tuple(
                Nonterminal(BOOL, parent.depth + 1)
                if kind == PREDICATE
                else Nonterminal(kind, parent.depth)
                for kind in rule.arguments
            )
            yield Production(rule, parent, children)


def _list_reachable_productions(rules: list[Rule], max_depth: int) -> list[Production]:
    """List the productions that are reachable from `START`, grouped by nonterminal."""
    productions: list[Production] = []
    reachable = [START]
    for parent in reachable:
        for production in _expand_nonterminal(parent, rules, max_depth):
            productions.append(production)
            for child in production.children:
                if child not in reachable:
                    reachable.append(child)
    has_base_case = any(
        production.parent == START and all(child.kind != BOOL for child in production.children)
        for production in productions
    )
    if not has_base_case:
        raise InputError("The language has no atomic formula. Add a feature or a constant.")
    return productions
