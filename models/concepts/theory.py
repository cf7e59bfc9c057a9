"""The rule learner of Piantadosi, Tenenbaum & Goodman (2010), in each of its languages."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd
import pytensor.tensor as pt

from cogfit.datasets.catalog.registry import convert_to_table
from cogfit.datasets.designs.concept import make_piantadosi2010_design
from cogfit.datasets.table import Table
from cogfit.models.concepts.language.functions import PrimitiveFunction
from cogfit.models.concepts.language.grammar import Grammar, Language, get_grammar
from cogfit.models.concepts.learner import Learner, compute_error_cost
from cogfit.models.concepts.learning_tables import has_symmetric_labels, validate_learning_table
from cogfit.models.concepts.posterior_kernel import SHARE, posterior_op
from cogfit.models.concepts.prior_kernel import class_masses_op
from cogfit.models.concepts.search.driver import Search
from cogfit.models.concepts.search.space import POSTERIOR_KEYS, PRIOR_KEYS, build_hypothesis_space
from cogfit.models.concepts.stimuli import Feature, StimulusIndex, Value, list_feature_values
from cogfit.models.kernel import broadcast_to_rows
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.parameters.resolution import parse_formulas
from cogfit.models.responses.lapses import mix_lapses
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs
from cogfit.models.theory import Theory
from cogfit.utils.errors import InputError, require_known

CITATION = (
    "Piantadosi, S. T., Tenenbaum, J. B., & Goodman, N. D. (2010). Beyond Boolean logic: Exploring "
    "representation languages for learning complex concepts. Proceedings of the Cognitive Science "
    "Society, 32."
)


@dataclass(frozen=True, kw_only=True)
class RuleLearner(Theory):
    """Bayesian inference over formulas, from the labels of the earlier sets.

    This is the base class of the concept learners, each of which selects a language. The posterior
    over formulas h is P(h) × exp(-λ × Σₙ n^-β × errors of h on the set n back), with
    λ = log(1 + Kα / (1 - α)) for K labels. A response is the answer of a formula drawn from it, or
    a lapse. It also takes the options of `Theory`.

    It fits concept tables, and learning tables with two labels. In those, a formula describes
    either label with equal probability.

    Parameters
    ----------
    add, remove : sequence of str, optional
        The names of primitives to add to the language, or to remove from it.
    define : sequence of str, optional
        New primitives, such as "nor(a: bool, b: bool) = not (a or b)".
    weights : dict, optional
        Maps a primitive or a rule to a factor on its weight in the grammar.
    fit_grammar : bool, default False
        Estimate a further factor for each rule, as the parameter `rule_weight`.
    bound_variables : int, default 2
        The maximum number of nested lambdas in a formula, from 0 to 3.
    max_size : int, default 12
        The maximum number of primitives in a formula, from 1 to 30.
    features : dict, optional
        Maps a feature to its values, in ascending order if it is ordered. By default, the values
        in the table.
    ordered : sequence of str, optional
        The ordered features. By default, the numeric ones and those in `features`.
    search : Search, optional
        The budget of the search for hypotheses.

    Attributes
    ----------
    primitives : tuple of callable
        Further primitives, as Python functions of a set and an object. A class variable, which a
        subclass sets. An object is a mapping from features to values, and a set is a tuple of
        objects. A function returns True, False, or None for NA.

    Examples
    --------
    >>> import cogfit
    >>> design = cogfit.design("piantadosi2010", subjects=2, sets=5)
    >>> theory = Quantifiers(remove=["forall"], define=["nor(a: bool, b: bool) = not (a or b)"])
    >>> "nor(·, ·)" in theory.grammar(design).labels
    True
    """

    kind: ClassVar[str] = "concept"
    citation: ClassVar[str] = CITATION
    primitives: ClassVar[Sequence[PrimitiveFunction]] = ()

    add: Sequence[str] = ()
    remove: Sequence[str] = ()
    define: Sequence[str] = ()
    weights: Mapping[str, float] = field(default_factory=dict)
    fit_grammar: bool = False
    bound_variables: int = 2
    max_size: int = 12
    features: Mapping[str, Sequence[Value]] = field(default_factory=dict)
    ordered: Sequence[str] | None = None
    search: Search = field(default_factory=Search)

    def __post_init__(self) -> None:
        for name in ("add", "remove", "define", "ordered"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, (value,))
        super().__post_init__()
        if not isinstance(self.search, Search):
            raise InputError(f"`search` must be Search(option=value, ...), got {self.search!r}.")
        has_formula = "rule_weight" in parse_formulas(self.formulas)
        if self.fit_grammar and (has_formula or self.vary.get("rule_weight", "none") != "none"):
            raise InputError(
                "`rule_weight` cannot vary. To compare grammars, fit each group separately."
            )
        self._build_language()  # validates the options

    @property
    @abstractmethod
    def language(self) -> str:
        """A key of `grammar.LANGUAGES`."""

    @property
    def starts(self) -> int:
        # Primitives can substitute for each other, and each choice between them is a mode.
        return 16 if self.fit_grammar else 0

    @property
    def safe_start(self) -> Mapping[str, float]:
        # From a low reliability, a chain can overshoot until it rounds to its bound, and stall.
        return {"reliability": 1.5}

    def _build_language(self) -> Language:
        if not isinstance(self.primitives, Sequence):
            raise InputError(
                f"`primitives` must be a tuple of functions, such as (is_median,), got "
                f"{self.primitives!r}."
            )
        return Language(
            base=self.language,
            add=tuple(self.add),
            remove=tuple(self.remove),
            define=tuple(self.define),
            weights=tuple(self.weights.items()),
            bound_variables=self.bound_variables,
            max_size=self.max_size,
            primitives=tuple(self.primitives),
        )

    def accepts_table(self, data: Table) -> bool:
        is_categorization = has_symmetric_labels(data) and bool(data.list_columns("feature"))
        return is_categorization or super().accepts_table(data)

    def settle(self, data: Table) -> Self:
        if has_symmetric_labels(data):
            validate_learning_table(data, self.name)
        names = sorted(column.removeprefix("feature_") for column in data.list_columns("feature"))
        require_known("feature", [*self.features, *(self.ordered or ())], names)
        features = {
            name: self.features.get(name) or list_feature_values(data, name) for name in names
        }
        orderable = [
            name
            for name in names
            if name in self.features or not isinstance(features[name][0], str)
        ]
        ordered = orderable if self.ordered is None else self.ordered
        for name in ordered:
            if name not in orderable:
                example = f"features={{{name!r}: [lowest, ..., highest]}}"
                raise InputError(f"Give the order of {name}: {example}.")
        return replace(self, features=features, ordered=ordered)

    def grammar(self, data: Table | pd.DataFrame | None = None) -> Grammar:
        """Build the grammar of the language over the features of a table.

        Parameters
        ----------
        data : Table or pandas.DataFrame, optional
            A concept or learning table. The theory of a fit needs none: it has its features.

        Returns
        -------
        Grammar
            `print(grammar)` lists every production with its probability.

        Examples
        --------
        >>> import cogfit
        >>> design = cogfit.design("piantadosi2010", subjects=1, sets=5)
        >>> "color(·) == 'blue'" in SimpleBoolean().grammar(design).labels
        True
        """
        theory = self if data is None else self.settle_on_table(convert_to_table(data))
        if theory.ordered is None:
            raise InputError("A grammar depends on the features: pass a table to grammar(data).")
        features = tuple(
            Feature(name, tuple(values), ordered=name in theory.ordered)
            for name, values in theory.features.items()
        )
        return get_grammar(theory._build_language(), features)

    def learner(
        self,
        data: Table | pd.DataFrame,
        *,
        reliability: float = Learner.reliability,
        memory_decay: float = Learner.memory_decay,
        emphasis: float = Learner.emphasis,
        rule_weight: float | np.ndarray = Learner.rule_weight,
    ) -> Learner:
        """Search for hypotheses, and return the rule learner at fixed parameter values.

        Parameters
        ----------
        data : Table or pandas.DataFrame
            A concept or learning table. Its responses, if any, are ignored.
        reliability : float, default 0.9
            α, the probability that a label follows the rule. At least 0 and less than 1.
        memory_decay : float, default 0.5
            β. The set shown n sets ago has the weight n^-β.
        emphasis : float, default 1.0
            The factor on the cost of errors on objects labeled yes.
        rule_weight : float or numpy.ndarray, default 0.0
            The log factor on the weight of each of `grammar(data).rules`.

        Returns
        -------
        Learner

        Examples
        --------
        >>> import cogfit
        >>> design = cogfit.design("piantadosi2010", subjects=1, sets=10, concepts=["blue"])
        >>> learner = SimpleBoolean(max_size=2).learner(design, reliability=0.95)
        >>> learner.posterior("blue", top=1)["formula"].iloc[-1]
        "color(x) == 'blue'"
        """
        design = convert_to_table(data).design()
        theory = self.settle_on_table(design)
        return Learner(
            theory.grammar(),
            StimulusIndex(design),
            theory.prepare(design),
            reliability=reliability,
            memory_decay=memory_decay,
            emphasis=emphasis,
            rule_weight=rule_weight,
        )

    def example(self) -> Table:
        return make_piantadosi2010_design(
            subjects=4, sets=5, concepts=["blue", "one of the largest"]
        )

    def parameters(self, data: Table) -> list[Parameter]:
        parameters = [
            # At the upper bound an error costs about 10 nats, the maximum that the search covers.
            Parameter(
                "reliability", "Uniform(0, 0.9999)", "α: probability that a label follows the rule"
            ),
            Parameter("memory_decay", "LogNormal(-0.5, 0.8)", "β: a set n back weighs n^-β"),
            Parameter("lapse", "Beta(1, 4)", "share of responses that are guesses", by="subject"),
        ]
        if self.fit_grammar:
            description = "log factor on a rule's weight"
            dims = {"rule": self.grammar().labels}
            parameters.append(Parameter("rule_weight", "Normal(0, 1.5)", description, dims=dims))
        return parameters

    def prepare(self, data: Table) -> Arrays:
        return build_hypothesis_space(self.grammar(), StimulusIndex(data), self.search)

    def inputs(self, data: Table, prepared: Arrays) -> Arrays:
        stimuli = StimulusIndex(data)
        return {
            "set_index": stimuli.set_of_row,
            "position": stimuli.position[stimuli.object_of_row],
        }

    def compute_class_log_prior(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        """Compute log P(E | L) of Equation 1, summed over the expressions of each class."""
        if not self.fit_grammar:
            return x.log_prior
        grammar = self.grammar()
        probabilities = grammar.normalize_weights(grammar.weights * pt.exp(p.rule_weight[0]))
        masses, _ = class_masses_op(probabilities, *(getattr(x, key) for key in PRIOR_KEYS))
        return pt.log(masses)

    def compute_rule_predictions(
        self, p: ParameterValues, x: TrialInputs, costs: list[Tensor], emphasis: Tensor
    ) -> Tensor:
        """Sum Equation 1 over hypotheses, for one learner per error cost in `costs`.

        `emphasis` multiplies the cost where the label was yes. Returns (rows, learners, 2): the
        posterior share of the response, and the log evidence.
        """
        return posterior_op(
            self.compute_class_log_prior(p, x),
            pt.stack([broadcast_to_rows(cost, x) for cost in costs], axis=1),
            broadcast_to_rows(emphasis, x),
            broadcast_to_rows(p.memory_decay, x),
            x.set_index,
            x.position,
            x.response,
            *(getattr(x, key) for key in POSTERIOR_KEYS),
        )[0]

    def log_probability(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        label_count = x.offered.shape[1]
        cost = compute_error_cost(p.reliability, label_count)
        share = self.compute_rule_predictions(p, x, [cost], emphasis=pt.ones(1))[:, 0, SHARE]
        return mix_lapses(share, p.lapse, 1 / label_count)


@dataclass(frozen=True, kw_only=True)
class ResponseBiased(RuleLearner):
    """Learns which response is common, and ignores the objects.

    Its primitives are `true`, `false` and `undefined`. It takes the options of `RuleLearner`.

    Examples
    --------
    >>> import cogfit
    >>> design = cogfit.design("piantadosi2010", subjects=1, sets=5)
    >>> ResponseBiased().grammar(design).labels
    ['True', 'False', 'NA']
    """

    language = "response-biased"


@dataclass(frozen=True, kw_only=True)
class SimpleBoolean(RuleLearner):
    """Learns Boolean formulas over an object's own features.

    Its primitives are the features, `equal`, `and`, `or` and `not`. It takes the options of
    `RuleLearner`.

    Examples
    --------
    >>> import cogfit
    >>> design = cogfit.design("piantadosi2010", subjects=1, sets=5)
    >>> "iff(·, ·)" in SimpleBoolean(add=["iff"]).grammar(design).labels
    True
    """

    language = "simple-boolean"


@dataclass(frozen=True, kw_only=True)
class SetFunctions(RuleLearner):
    """Learns Boolean formulas that may also filter the set and pick its extremes.

    Its primitives are those of `SimpleBoolean`, and `contains`, `filter`, `only`, `same_object`,
    `unique_largest`, `unique_smallest`, `set_of_largest` and `set_of_smallest`. It takes the
    options of `RuleLearner`.

    Examples
    --------
    >>> import cogfit
    >>> design = cogfit.design("piantadosi2010", subjects=1, sets=5)
    >>> "unique_largest(·, size)" in SetFunctions().grammar(design).labels
    True
    """

    language = "set-functions"


@dataclass(frozen=True, kw_only=True)
class Quantifiers(RuleLearner):
    """Learns formulas with set functions, `exists` and `forall`.

    Its primitives are those of `SetFunctions`, and `exists` and `forall`. It takes the options of
    `RuleLearner`.

    Examples
    --------
    >>> import cogfit
    >>> design = cogfit.design("piantadosi2010", subjects=1, sets=5)
    >>> "exists(·, ·)" in Quantifiers().grammar(design).labels
    True
    """

    language = "quantifiers"


@dataclass(frozen=True, kw_only=True)
class ExtendedLogic(RuleLearner):
    """Learns quantified formulas with comparisons, uniqueness and more connectives.

    Its primitives are those of `Quantifiers`, and `true`, `false`, `iff`, `implies`, `greater`,
    `at_least`, `threshold`, `others`, `matching`, `exactly_one`, `some` and `single`. It takes the
    options of `RuleLearner`.

    Examples
    --------
    >>> import cogfit
    >>> design = cogfit.design("piantadosi2010", subjects=1, sets=5)
    >>> "size(·) > size(·)" in ExtendedLogic().grammar(design).labels
    True
    """

    language = "extended-logic"
