"""Arrange the hypothesis sampler's parameters and inputs as the arrays of `layout`."""

from functools import reduce
from operator import or_

import pytensor.tensor as pt

from cogfit.models.concepts.learner import compute_error_cost
from cogfit.models.concepts.sampler import layout
from cogfit.models.likelihood.cells import get_group_column
from cogfit.models.tensors import ParameterValues, Tensor, TrialInputs, select_parameter_rows

# Probabilities stay this far from 0 and 1, so that no state underflows in single precision.
MIN_PROBABILITY = 1e-9
# The column of `table` for each parameter.
_PROBABILITY_COLUMNS = {
    "forgetting": layout.FORGETTING,
    "adherence": layout.ADHERENCE,
    "error_switch": layout.ERROR_SWITCH,
    "spontaneous_switch": layout.SPONTANEOUS_SWITCH,
    "abandonment": layout.ABANDONMENT,
    "resumption": layout.RESUMPTION,
}
_MEMORY_COLUMNS = {
    "exemplar_weight": layout.MEMORY_WEIGHT,
    "habit_weight": layout.MEMORY_WEIGHT + 1,
    "specificity": layout.SPECIFICITY,
    "habit_specificity": layout.SPECIFICITY + 1,
    "label_recency": layout.RECENCY,
    "response_recency": layout.RECENCY + 1,
}
_FORGETTING_COLUMNS = {
    "exemplar_forgetting": layout.RETENTION,
    "habit_forgetting": layout.RETENTION + 1,
}
_NAMES = ("reliability", *_PROBABILITY_COLUMNS, *_MEMORY_COLUMNS, *_FORGETTING_COLUMNS, "bias")


def build_kernel_arguments(
    p: ParameterValues, x: TrialInputs, log_prior: Tensor, observed: Tensor, response: Tensor
) -> list[Tensor]:
    """Build `table`, `prior`, `matches`, `distances` and `fields` for `likelihood_kernel`."""
    is_segment_start = _find_segment_starts(p, x)
    (segment_starts,) = is_segment_start.nonzero()
    trials = layout.Trials(
        is_first=x.is_first,
        is_set_start=x.is_set_start,
        segment=is_segment_start.astype("int64").cumsum() - 1,
        stimulus=x.stimulus_index,
        exemplar=x.exemplar_index,
        label=x.label,
        observed=observed,
        response=response,
    )
    table = _build_table(
        select_parameter_rows(p, segment_starts), segment_starts.size, x.label_count
    )
    fields = pt.stack([field.astype("int32") for field in trials])
    return [table, pt.special.softmax(log_prior), x.matches, x.distances, fields]


def _find_segment_starts(p: ParameterValues, x: TrialInputs) -> Tensor:
    """Mark the rows where a sequence starts, or a parameter's group changes."""
    varying_names = [name for name in _NAMES if not getattr(p, name).type.broadcastable[0]]
    groups = [getattr(x, get_group_column(name)) for name in varying_names]
    changes = [pt.neq(group[1:], group[:-1]) for group in groups]
    return pt.concatenate([x.is_first[:1], reduce(or_, changes, x.is_first[1:])])


def _build_table(p: ParameterValues, segment_count: Tensor, label_count: int) -> Tensor:
    columns = {layout.MISMATCH_RATIO: pt.exp(-compute_error_cost(p.reliability, label_count))}
    for name, column in _PROBABILITY_COLUMNS.items():
        columns[column] = _clip_probability(getattr(p, name))
    for name, column in _MEMORY_COLUMNS.items():
        columns[column] = getattr(p, name)
    for name, column in _FORGETTING_COLUMNS.items():
        columns[column] = _clip_probability(1 - getattr(p, name))
    for label in range(1, label_count):
        columns[layout.BIAS + label - 1] = p.bias[:, label] - p.bias[:, 0]
    zeros = pt.zeros((segment_count,))
    return pt.stack([zeros + columns[index] for index in range(len(columns))], axis=1)


def _clip_probability(probability: Tensor) -> Tensor:
    return pt.clip(probability, MIN_PROBABILITY, 1 - MIN_PROBABILITY)
