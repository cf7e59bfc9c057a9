"""A learner that holds one formula at a time, and replaces it by a draw from the posterior."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NoReturn, Self

import numpy as np
import pandas as pd
import pytensor.tensor as pt

from cogfit.datasets.designs.learning import make_shepard_design
from cogfit.datasets.sequences import find_sequences
from cogfit.datasets.table import Table, find_distinct_rows
from cogfit.models.concepts.language.grammar import LANGUAGES
from cogfit.models.concepts.language.primitives import BOOL, OBJECT, Rule
from cogfit.models.concepts.learning_tables import has_symmetric_labels
from cogfit.models.concepts.sampler.graphs import build_kernel_arguments
from cogfit.models.concepts.sampler.likelihood_kernel import (
    make_held_rules_op,
    make_log_probability_op,
)
from cogfit.models.concepts.sampler.parameters import (
    MEMORY_PARAMETERS,
    RULE_PARAMETERS,
    declare_bias,
)
from cogfit.models.concepts.sampler.rules import Catalog, build_rule_arrays
from cogfit.models.concepts.sampler.simulation_kernel import simulate_responses
from cogfit.models.concepts.search.driver import Search
from cogfit.models.concepts.stimuli import StimulusIndex
from cogfit.models.concepts.theory import RuleLearner
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.responses.layouts.base import ResponseGenerator
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs
from cogfit.utils.errors import InputError

NO_RULE_NAME = "no rule"


@dataclass(frozen=True, kw_only=True)
class HypothesisSampler(RuleLearner):
    """Holds one formula at a time, and draws a new one from the posterior mostly after errors.

    A response follows the held rule with the probability `adherence`. Otherwise, or if no rule is
    held, it follows the remembered labels and own responses of similar objects. The likelihood
    sums over all paths of held rules. It takes the options of `RuleLearner`, and needs a row for
    each response.

    Parameters
    ----------
    language : str, default "set-logic"
        "set-logic", the language of `RulesAndExemplars`, or the name of another concept theory.
        On a learning table, primitives about sets or pairs of objects are removed.
    max_rules : int, default 1024
        The maximum number of rules. Those with the highest prior are kept.
    search : Search, optional
        Only its `combinations` and `derivations` apply, because the rules are enumerated.

    Examples
    --------
    >>> import cogfit
    >>> design = cogfit.design("shepard", subjects=2, types=[1], blocks=1)
    >>> HypothesisSampler().grammar(design).labels[:4]
    ['not ·', '· and ·', '· or ·', 'iff(·, ·)']
    """

    citation: ClassVar[str] = ""

    language: str = "set-logic"
    max_rules: int = 1024

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_rules < 1:
            raise InputError(f"`max_rules` must be at least 1, got {self.max_rules}.")
        search = self.search
        if search != Search(combinations=search.combinations, derivations=search.derivations):
            raise InputError(
                f"{self.name} enumerates its rules, so `search` takes only `combinations` and "
                f"`derivations`, got {search.format_text()}. To keep more rules, set `max_rules`."
            )

    @property
    def sequential(self) -> bool:
        return True

    @property
    def reads_responses(self) -> bool:
        return True

    @property
    def categorical_trial_values(self) -> Sequence[str]:
        return ("held_rule",)

    def settle(self, data: Table) -> Self:
        settled = super().settle(data)
        if not has_symmetric_labels(data):
            return settled
        # For a single object these are constant, or repeat a simpler formula.
        redundant = {
            rule.primitive for rule in settled.grammar().rules if _is_relational_rule(rule)
        }
        redundant &= set(LANGUAGES[self.language]) - set(self.add)
        return replace(settled, remove=(*self.remove, *sorted(redundant)))

    def validate_new_fit(self, data: Table) -> None:
        super().validate_new_fit(data)
        sequences = find_sequences(data)
        objects = StimulusIndex(data).object_of_row[sequences.rows]
        distinct_rows, _ = find_distinct_rows(sequences.sequence_indices, objects)
        if len(distinct_rows) < len(data) or (data.counts > 1).any():
            raise InputError(
                f"{self.name} infers each subject's rule from their own responses, and "
                f"{data.name} pools several responses to one object. Give one row per response, "
                "with the columns subject and response, or fit rules-and-exemplars."
            )

    def learner(self, data: Table | pd.DataFrame, **values: object) -> NoReturn:
        """Raise `InputError`: this theory's beliefs depend on each subject's responses."""
        raise InputError(
            f"{self.name} has no learner that ignores responses. For the rules that subjects hold, "
            "fit it and call get_trial_values()."
        )

    def example(self) -> Table:
        return make_shepard_design(subjects=2, types=[1], blocks=1)

    def parameters(self, data: Table) -> list[Parameter]:
        grammar_weights = [item for item in super().parameters(data) if item.name == "rule_weight"]
        return [*RULE_PARAMETERS, *MEMORY_PARAMETERS, declare_bias(data.labels), *grammar_weights]

    def prepare(self, data: Table) -> Arrays:
        grammar = self.grammar()
        catalog = Catalog(StimulusIndex(data), grammar.features)
        return build_rule_arrays(
            grammar, catalog, self.search, self.max_rules, has_terms=self.fit_grammar
        )

    def inputs(self, data: Table, prepared: Arrays) -> Arrays:
        stimuli = StimulusIndex(data)
        catalog = Catalog(stimuli, self.grammar().features)
        sequences = find_sequences(data)
        has_new_set = np.diff(stimuli.set_of_row[sequences.rows], prepend=-1) != 0
        return {
            "stimulus_index": catalog.stimulus_of_row,
            "exemplar_index": catalog.exemplar_of_row,
            "label": stimuli.labels[stimuli.object_of_row],
            "is_set_start": sequences.restore_order(has_new_set | sequences.is_first),
        }

    def _build_arguments(
        self, p: ParameterValues, x: TrialInputs, observed: Tensor, response: Tensor
    ) -> list[Tensor]:
        return build_kernel_arguments(p, x, self.compute_class_log_prior(p, x), observed, response)

    def log_probability(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        arguments = self._build_arguments(p, x, x.observed, x.response)
        return make_log_probability_op(x.label_count)(*arguments)

    def generator(self, p: ParameterValues, x: TrialInputs) -> ResponseGenerator:
        placeholder = pt.zeros_like(x.label)
        return _draw_responses, self._build_arguments(p, x, placeholder, placeholder)

    def trial_values(self, p: ParameterValues, x: TrialInputs) -> Mapping[str, Tensor]:
        arguments = self._build_arguments(p, x, x.observed, pt.maximum(x.observed, 0))
        held_rules, switches = make_held_rules_op(x.label_count)(*arguments)
        return {"held_rule": held_rules, "switch_probability": switches}

    def trial_value_labels(self, data: Table, prepared: Arrays) -> Mapping[str, Sequence[str]]:
        formulas = map(self.grammar().format_tokens, prepared["example"])
        format_hypothesis = StimulusIndex(data).format_hypothesis
        names = map(format_hypothesis, formulas, prepared["is_negated"], strict=True)
        return {"held_rule": [*names, NO_RULE_NAME]}


def _is_relational_rule(rule: Rule) -> bool:
    """Whether `rule` gives a truth value from a set, or from several objects."""
    non_truth_arguments = [kind for kind in rule.arguments if kind != BOOL]
    return rule.result == BOOL and non_truth_arguments not in ([], [OBJECT])


def _draw_responses(rng: np.random.Generator, *arguments: np.ndarray) -> np.ndarray:
    label_count = arguments[2].shape[1]
    return simulate_responses(rng, *arguments, (0,) * label_count)
