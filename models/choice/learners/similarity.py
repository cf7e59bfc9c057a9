"""Learners whose magnitudes are similarities to the labeled items so far, or to their means."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np
import pytensor.tensor as pt

from cogfit.datasets.table import Table
from cogfit.models.choice.learners.base import (
    SequentialMagnitudes,
    list_feature_names,
    require_positive,
)
from cogfit.models.choice.learners.batches import Batches, LearnerKernel
from cogfit.models.choice.learners.exemplar_kernel import backpropagate_exemplars, run_exemplars
from cogfit.models.choice.learners.nodes import find_nodes, measure_typical_distance
from cogfit.models.choice.learners.prototype_kernel import backpropagate_prototypes, run_prototypes
from cogfit.models.choice.magnitudes.base import make_lognormal_prior
from cogfit.models.kernel.elementary_kernel import row_log
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.parameters.supports import Simplex, make_zero_sum_basis
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs

_run_exemplars = LearnerKernel(run_exemplars, backpropagate_exemplars, 2)
_run_prototypes = LearnerKernel(run_prototypes, backpropagate_prototypes, 4)
# With `background` fixed at 0, this keeps the categories equal before the first feedback.
MIN_BACKGROUND = 1e-100


def declare_attention(data: Table) -> Parameter:
    features = list_feature_names(data)
    return Parameter(
        "attention",
        "Normal(0, 1)",
        "weight of each feature",
        support=Simplex(make_zero_sum_basis(len(features))),
        dims={"feature": features},
    )


@dataclass(frozen=True, kw_only=True)
class SimilarityLearner(SequentialMagnitudes):
    """A category's strength is `background` plus its similarity to the stimulus.

    Parameters
    ----------
    attention, metric, similarity, distance
        As in `Exemplar`.
    """

    positive: ClassVar[bool] = True
    includes_background: ClassVar[bool] = True

    attention: bool = False
    metric: Literal["city-block", "euclidean"] = "city-block"
    similarity: Literal["exponential", "gaussian"] = "exponential"
    distance: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive("distance", self.distance)

    def settle(self, data: Table, named: Callable[[str], bool]) -> Self:
        account = super().settle(data, named)
        is_euclidean = self.metric == "euclidean"
        distance = self.distance or measure_typical_distance(data, is_euclidean=is_euclidean)
        attention = (self.attention or named("attention")) and len(list_feature_names(data)) > 1
        return replace(account, attention=attention, distance=distance)

    def parameters(self, data: Table, noise_sd: float) -> list[Parameter]:
        # At the prior median, stimuli at the typical distance have the similarity exp(−4).
        median = (2 if self.similarity == "gaussian" else 4) / (self.distance or 1)
        parameters = [
            Parameter(
                "specificity", make_lognormal_prior(median), "fall of similarity with distance"
            ),
            Parameter(
                "forgetting",
                make_lognormal_prior(0.05),
                "fall of an item's log weight with each later item",
                by="subject",
            ),
            Parameter("background", "LogNormal(-1, 1.5)", "strength of a category without items"),
        ]
        return [*parameters, declare_attention(data)] if self.attention else parameters

    @property
    def _metric_exponent(self) -> int:
        return 2 if self.metric == "euclidean" else 1

    def prepare(self, data: Table) -> Arrays:
        power = (2 if self.similarity == "gaussian" else 1) / self._metric_exponent
        return {"exponents": np.array([self._metric_exponent, power])}

    def extremes(self, data: Table) -> tuple[float, float]:
        return 0.0, 1.0

    @abstractmethod
    def _run_kernel(self, parameters: Tensor, batches: Batches, x: TrialInputs) -> Tensor:
        """The batched strengths."""

    def _build_strength(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        """Rows × labels."""
        names = ["specificity", "forgetting", "background"]
        batches = Batches.from_inputs(p, x, [*names, "attention"] if self.attention else names)
        feature_count = x.features.shape[1]
        equal_attention = pt.ones((1, feature_count)) / feature_count
        attention = batches.p.attention if self.attention else equal_attention
        parameters = batches.gather_parameters(
            batches.p.specificity[:, None] ** self._metric_exponent * attention,
            batches.p.forgetting,
            batches.p.background + MIN_BACKGROUND,
        )
        return batches.restore_rows(self._run_kernel(parameters, batches, x))

    def log_strength(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        return row_log(self._build_strength(p, x).ravel()).reshape((-1, x.label_count))

    def value(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        """Each category's share of all strength, offered or not."""
        strength = self._build_strength(p, x)
        return strength / strength.sum(axis=1, keepdims=True)


@dataclass(frozen=True, kw_only=True)
class ExemplarLearner(SimilarityLearner):
    """What `exemplar` becomes on a learning table."""

    def inputs(self, data: Table, prepared: Arrays) -> Arrays:
        nodes = find_nodes(data)
        return super().inputs(data, prepared) | {
            "positions": nodes.positions,
            "node_counts": nodes.recruited_counts,
            "node_indices": nodes.indices,
        }

    def _run_kernel(self, parameters: Tensor, batches: Batches, x: TrialInputs) -> Tensor:
        inputs = batches.gather_inputs(
            x.features, x.targets, x.positions, x.node_counts, x.node_indices
        )
        return _run_exemplars(parameters, batches.edges, *inputs, x.exponents)[0]


@dataclass(frozen=True, kw_only=True)
class PrototypeLearner(SimilarityLearner):
    """What `prototype` becomes on a learning table."""

    def _run_kernel(self, parameters: Tensor, batches: Batches, x: TrialInputs) -> Tensor:
        inputs = batches.gather_inputs(x.features, x.targets)
        return _run_prototypes(parameters, batches.edges, *inputs, x.exponents)[0]
