"""ALCOVE: exemplar nodes with error-driven learning of associations and of attention."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np
import pytensor.tensor as pt

from cogfit.datasets.table import Table
from cogfit.models.choice.learners.alcove_kernel import MAX_GAIN, backpropagate_alcove, run_alcove
from cogfit.models.choice.learners.base import (
    SequentialMagnitudes,
    list_feature_names,
    require_positive,
)
from cogfit.models.choice.learners.batches import Batches, LearnerKernel
from cogfit.models.choice.learners.nodes import find_nodes, measure_typical_distance
from cogfit.models.choice.magnitudes.base import make_lognormal_prior
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.parameters.supports import TabulatedRange
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs

_run_alcove = LearnerKernel(run_alcove, backpropagate_alcove, 3)
PARAMETER_NAMES = ("specificity", "learning_rate", "attention_rate")
# The default bound of `attention_rate`, times nodes × distance².
MAX_ATTENTION_GAIN = 1.0
# Keeps λ_α finite if `specificity` or `learning_rate` is fixed at 0.
MIN_DIVISOR = 1e-100


@dataclass(frozen=True, kw_only=True)
class Alcove(SequentialMagnitudes):
    """Exemplar nodes, whose weights and attention to features are learned from errors.

    This is the network of Kruschke (1992), with city-block distances and humble teachers. The
    paper's φ is `sensitivity` under Luce's rule, c is `specificity`, and λ_w is `learning_rate`.
    `attention_rate` is the product c² λ_w λ_α, which sets how fast attention first moves.

    Parameters
    ----------
    nodes : {"recruited", "preset"}, default "recruited"
        A stimulus gets its node when it first has feedback, or from the start as in the paper.
        With "preset", a prediction depends on which stimuli will be trained later.
    distance : float, optional
        A typical difference in one feature, which scales the priors. By default, the mean over
        all pairs of distinct stimuli.
    max_learning_rate : float, optional
        The upper bound of `learning_rate`. By default 2 / nodes, or 1 if that is less. Above it,
        the weights can oscillate.
    max_attention_rate : float, optional
        The upper bound of `attention_rate`. By default 1 / (nodes × distance²). Above it, attention
        can be chaotic.

    Examples
    --------
    >>> import cogfit
    >>> from cogfit.models import Luce
    >>> theory = Luce(magnitudes=Alcove(), pooled=True)
    >>> theory.describe(cogfit.design("shepard", subjects=2))["parameter"].tolist()
    ['sensitivity', 'specificity', 'learning_rate', 'attention_rate']
    """

    negative_target: ClassVar[float] = -1.0

    nodes: Literal["recruited", "preset"] = "recruited"
    distance: float | None = None
    max_learning_rate: float | None = None
    max_attention_rate: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for option in ("distance", "max_learning_rate", "max_attention_rate"):
            require_positive(option, getattr(self, option))

    def settle(self, data: Table, named: Callable[[str], bool]) -> Self:
        account = super().settle(data, named)
        distance = self.distance or measure_typical_distance(data)
        # An update moves the output in proportion to the number of active nodes.
        node_count = max(float(find_nodes(data).total_counts.mean()), MAX_GAIN)
        learning_bound = float(f"{MAX_GAIN / node_count:.2g}")
        attention_bound = float(f"{MAX_ATTENTION_GAIN / (node_count * distance**2):.2g}")
        return replace(
            account,
            distance=distance,
            max_learning_rate=self.max_learning_rate or learning_bound,
            max_attention_rate=self.max_attention_rate or attention_bound,
        )

    def parameters(self, data: Table, noise_sd: float) -> list[Parameter]:
        max_learning_rate = self.max_learning_rate or 1.0
        max_attention_rate = self.max_attention_rate or 1.0
        return [
            Parameter(
                "specificity",
                make_lognormal_prior(2 / (self.distance or 1)),
                "fall of a node's activation with distance",
            ),
            Parameter(
                "learning_rate",
                make_lognormal_prior(max_learning_rate / 5),
                "step size of the association weights",
                by="subject",
                support=TabulatedRange(0.0, max_learning_rate),
            ),
            Parameter(
                "attention_rate",
                make_lognormal_prior(max_attention_rate / 5),
                "specificity² × learning_rate × step size of attention",
                support=TabulatedRange(0.0, max_attention_rate),
            ),
        ]

    def inputs(self, data: Table, prepared: Arrays) -> Arrays:
        inputs = super().inputs(data, prepared)
        targets = inputs["targets"]
        teachers = 2 * targets - targets.sum(axis=1, keepdims=True)
        nodes = find_nodes(data)
        return inputs | {
            # With two labels the outputs are opposite, so only the first is computed.
            "teachers": teachers[:, :1] if len(data.labels) == 2 else teachers,
            "positions": nodes.positions,
            "node_counts": nodes.total_counts if self.nodes == "preset" else nodes.recruited_counts,
        }

    def _build_network(self, p: ParameterValues, x: TrialInputs) -> tuple[Tensor, Tensor]:
        """The outputs as rows × labels, and the attention as rows × features."""
        batches = Batches.from_inputs(p, x, PARAMETER_NAMES)
        is_mirrored = x.label_count == 2
        divisor = pt.maximum(batches.p.specificity * batches.p.learning_rate, MIN_DIVISOR)
        attention_step = batches.p.attention_rate / divisor
        parameters = batches.gather_parameters(
            batches.p.specificity,
            batches.p.learning_rate,
            2 * attention_step if is_mirrored else attention_step,
        )
        inputs = batches.gather_inputs(x.features, x.teachers, x.positions, x.node_counts)
        outputs, attention, _ = _run_alcove(parameters, batches.edges, *inputs)
        outputs = batches.restore_rows(outputs)
        if is_mirrored:
            outputs = pt.specify_shape(outputs, (None, 1)) * np.array([1.0, -1.0])
        return outputs, batches.restore_rows(attention)

    def value(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        return self._build_network(p, x)[0]

    def trial_values(self, p: ParameterValues, x: TrialInputs) -> Mapping[str, Tensor]:
        values = super().trial_values(p, x)
        return {
            **values,
            "prediction_error": pt.maximum(values["prediction_error"], 0),
            "attention": self._build_network(p, x)[1],
        }

    def trial_value_labels(self, data: Table) -> Mapping[str, Sequence[str]]:
        return {**super().trial_value_labels(data), "attention": list_feature_names(data)}
