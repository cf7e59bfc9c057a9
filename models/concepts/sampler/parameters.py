"""The parameters of the hypothesis sampler, with their default priors."""

from collections.abc import Sequence

from cogfit.models.parameters.declaration import Parameter
from cogfit.models.parameters.supports import ZeroSum, make_zero_sum_basis

RULE_PARAMETERS = (
    Parameter(
        "reliability",
        "Uniform(0, 0.9999)",
        "α: probability that a label follows the rule",
        by="subject",
    ),
    Parameter(
        "forgetting", "Beta(2, 8)", "share of the posterior that reverts to the prior per set"
    ),
    Parameter("adherence", "Beta(5, 2)", "probability of answering by the held rule"),
    Parameter("error_switch", "Beta(1, 1)", "probability of a new draw after the rule's error"),
    Parameter("spontaneous_switch", "Beta(1, 20)", "probability of a new draw without an error"),
    Parameter("abandonment", "Beta(2, 6)", "probability that a draw gives no rule"),
    Parameter("resumption", "Beta(1, 10)", "probability per set of a new draw without a rule"),
)


def _declare_log_odds(name: str, about: str) -> Parameter:
    return Parameter(name, "Normal(0, 0.5)", about, by="subject", spread="HalfNormal(0.5)")


MEMORY_PARAMETERS = (
    Parameter("exemplar_weight", "LogNormal(0, 1)", "log odds per remembered label", by="subject"),
    Parameter("specificity", "LogNormal(0.5, 0.7)", "log similarity lost per feature, for labels"),
    Parameter("exemplar_forgetting", "Beta(2, 2)", "share of a label's weight lost per set"),
    _declare_log_odds("habit_weight", "log odds per remembered own response"),
    Parameter(
        "habit_specificity", "LogNormal(0.5, 0.7)", "log similarity lost per feature, for responses"
    ),
    Parameter("habit_forgetting", "Beta(1, 10)", "share of a response's weight lost per set"),
    _declare_log_odds("label_recency", "log odds of repeating the previous label"),
    _declare_log_odds("response_recency", "log odds of repeating the previous response"),
)


def declare_bias(labels: Sequence[str]) -> Parameter:
    return Parameter(
        "bias",
        "Normal(0, 1)",
        "log weight of each response, where no rule is used",
        support=ZeroSum(make_zero_sum_basis(len(labels))),
        dims={"answer": labels},
    )
