"""A mixture of rule learners and an exemplar model, weighted by how well a simple rule fits."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pytensor.tensor as pt

from cogfit.datasets.table import Table
from cogfit.models.concepts.exemplar_kernel import summed_similarity_op
from cogfit.models.concepts.learner import compute_error_cost
from cogfit.models.concepts.learning_tables import has_symmetric_labels
from cogfit.models.concepts.posterior_kernel import LOG_EVIDENCE, SHARE
from cogfit.models.concepts.stimuli import Feature, StimulusIndex
from cogfit.models.concepts.theory import RuleLearner
from cogfit.models.kernel import broadcast_to_rows
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.parameters.supports import Simplex, make_zero_sum_basis
from cogfit.models.responses.lapses import mix_lapses
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs
from cogfit.utils.errors import InputError

# Indices of the two rule learners.
_STRICT = 0
_LAX = 1


@dataclass(frozen=True, kw_only=True)
class RulesAndExemplars(RuleLearner):
    """Strict and lax rule learners, who fall back on exemplars when no simple rule fits.

    It takes the options of `RuleLearner`, with `fit_grammar=True` by default. In set t, the odds
    of using a rule are exp(rule_use) × (t / 10)^practice × ((1 + surprise) / 10)^-doubt, where
    surprise is the strict learner's negative log evidence. Otherwise each earlier object votes for
    its label with the weight exp(-specificity × distance) × age^-exemplar_decay.

    Examples
    --------
    Use `fix` to disable a component.

    >>> import cogfit
    >>> design = cogfit.design("piantadosi2010", subjects=2, sets=5)
    >>> theory = RulesAndExemplars(fix={"emphasis": 1})
    >>> "specificity" in theory.describe(design)["parameter"].tolist()
    True
    """

    language = "set-logic"

    fit_grammar: bool = True

    def settle(self, data: Table) -> Self:
        settled = super().settle(data)
        if not has_symmetric_labels(data):
            return settled
        if self.has_setting("emphasis") and self.fix.get("emphasis") != 1:
            raise InputError(
                f"`emphasis` weights the label yes, and neither label of {data.name} is yes to "
                "the learner. Remove that setting, or write the trials as a concept table."
            )
        return replace(settled, fix={**self.fix, "emphasis": 1})

    def parameters(self, data: Table) -> list[Parameter]:
        return [
            *super().parameters(data),
            Parameter("emphasis", "LogNormal(0, 0.7)", "factor on errors where the label was yes"),
            Parameter("lax_share", "Beta(2, 2)", "share of rule learners who are lax"),
            Parameter("lax_cost", "Beta(2, 4)", "ratio of the lax to the strict error cost"),
            Parameter("rule_use", "Normal(0, 2)", "log odds of a rule, in set 10 at surprise 9"),
            Parameter("practice", "Normal(0, 1)", "exponent of the set number in the rule odds"),
            Parameter("doubt", "Normal(0, 1)", "exponent of 1 / (1 + surprise) in the rule odds"),
            Parameter("specificity", "LogNormal(0.5, 0.7)", "log similarity lost per feature"),
            Parameter("exemplar_decay", "LogNormal(-0.5, 0.8)", "β of the memory for exemplars"),
            Parameter("guess_weight", "LogNormal(0, 1)", "weight of a guess, as a similarity"),
            Parameter(
                "guess",
                "Normal(0, 1)",
                "distribution of guesses over the responses",
                support=Simplex(make_zero_sum_basis(len(data.labels))),
                dims={"answer": data.labels},
            ),
        ]

    def prepare(self, data: Table) -> Arrays:
        space = super().prepare(data)
        return space | _build_exemplar_arrays(StimulusIndex(data), self.grammar().features)

    def inputs(self, data: Table, prepared: Arrays) -> Arrays:
        stimuli = StimulusIndex(data)
        return super().inputs(data, prepared) | {
            "object_index": stimuli.object_of_row,
            "set_number": stimuli.feedback_set_counts[stimuli.set_of_row] + 1.0,
        }

    def log_probability(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        guess = _select_response(broadcast_to_rows(p.guess, x), x)
        cost = compute_error_cost(p.reliability, x.offered.shape[1])
        rules = self.compute_rule_predictions(p, x, [cost, cost * p.lax_cost], p.emphasis)
        rule_share = _compute_rule_share(p, x, surprise=-rules[:, _STRICT, LOG_EVIDENCE])
        # The components are strict rules, lax rules and exemplars.
        weights = pt.stack(
            [rule_share * (1 - p.lax_share), rule_share * p.lax_share, 1 - rule_share]
        )
        exemplar_probability = _compute_exemplar_probability(p, x, guess)
        probabilities = pt.stack(
            [rules[:, _STRICT, SHARE], rules[:, _LAX, SHARE], exemplar_probability]
        )
        return mix_lapses((weights * probabilities).sum(axis=0), p.lapse, guess)


def _build_exemplar_arrays(stimuli: StimulusIndex, features: tuple[Feature, ...]) -> Arrays:
    """Build the coordinates (key `places`), labels and history that `exemplar_kernel` reads.

    Unequal nominal values are at distance 1, as are the two extremes of an ordered feature.
    """
    scales = [max(len(values) - 1, 1) if ordered else 1 for _, values, ordered in features]
    first_sets = stimuli.sequence_starts[stimuli.sequence_of_set]
    # Sets with the same history have the same time, and no two sequences share a time.
    times = first_sets + stimuli.feedback_set_counts
    history_starts = stimuli.set_starts[first_sets]
    history_stops = stimuli.set_starts[times.searchsorted(times)]
    return {
        "places": (stimuli.encode_features(features) / scales).T.astype(np.float32),
        "labels": stimuli.labels.astype(np.uint8),
        "history": np.column_stack([times, history_starts, history_stops])[stimuli.set_of_object],
    }


def _compute_rule_share(p: ParameterValues, x: TrialInputs, surprise: Tensor) -> Tensor:
    """Compute the probability of using a rule.

    `surprise` is the code length in nats of the earlier labels, as a rule and its exceptions.
    """
    log_set_number = pt.log(x.set_number / 10)
    log_surprise = pt.log((1 + surprise) / 10)
    return pt.sigmoid(p.rule_use + p.practice * log_set_number - p.doubt * log_surprise)


def _compute_exemplar_probability(p: ParameterValues, x: TrialInputs, guess: Tensor) -> Tensor:
    specificity = broadcast_to_rows(p.specificity, x)
    decay = broadcast_to_rows(p.exemplar_decay, x)
    similarity = summed_similarity_op(
        specificity, decay, x.object_index, x.places, x.labels, x.history
    )[0]
    response_weight = _select_response(similarity, x) + p.guess_weight * guess
    return response_weight / (similarity.sum(axis=1) + p.guess_weight)


def _select_response(values: Tensor, x: TrialInputs) -> Tensor:
    """Select the entry of each row's response from (rows, labels)."""
    return (values * pt.eq(x.response[:, None], pt.arange(values.shape[1]))).sum(axis=1)
