"""A single-layer network that learns by the delta rule, trial by trial."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from cogfit.datasets.table import Table
from cogfit.models.choice.learners.alcove_kernel import MAX_GAIN
from cogfit.models.choice.learners.base import (
    SequentialMagnitudes,
    require_positive,
    stack_features,
)
from cogfit.models.choice.learners.batches import Batches, LearnerKernel
from cogfit.models.choice.learners.delta_rule_kernel import backpropagate_delta_rule, run_delta_rule
from cogfit.models.choice.magnitudes.base import make_lognormal_prior
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.parameters.supports import Range
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs
from cogfit.utils.errors import InputError

_run_delta_rule = LearnerKernel(run_delta_rule, backpropagate_delta_rule, 2)


@dataclass(frozen=True, kw_only=True)
class DeltaRuleLearner(SequentialMagnitudes):
    """What `delta_rule` becomes on a learning table.

    Parameters
    ----------
    coding : {"centered", "raw"}, default "centered"
    fastest : float, optional
        As in `DeltaRule`.
    lower, upper : sequence of float, optional
        The values of each feature that "centered" maps to −1 and 1. By default, its range.
    """

    coding: Literal["centered", "raw"] = "centered"
    fastest: float | None = None
    lower: tuple[float, ...] = ()
    upper: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive("fastest", self.fastest)
        if self.coding == "raw" and (self.lower or self.upper):
            raise InputError("`lower` and `upper` have no effect with coding=raw.")

    def settle(self, data: Table, named: Callable[[str], bool]) -> Self:
        account = super().settle(data, named)
        if self.coding == "centered":
            features = stack_features(data)
            lower = self.lower or tuple(features.min(axis=0))
            upper = self.upper or tuple(features.max(axis=0))
            account = replace(account, lower=lower, upper=upper)
        inputs = account._encode_features(data)
        fastest = self.fastest or 1 / _compute_max_squared_norm(inputs)
        # At a higher rate, an update would increase the error.
        stable_rate = MAX_GAIN / _compute_max_squared_norm(inputs[data.codes("label") >= 0])
        if fastest > stable_rate:
            raise InputError(
                f"On {data.name}, the delta rule diverges at learning rates above "
                f"{stable_rate:.3g}, and `fastest` is {fastest:.3g}. Fit with "
                f"delta_rule(fastest={stable_rate / MAX_GAIN:.3g})."
            )
        return replace(account, fastest=fastest)

    def parameters(self, data: Table, noise_sd: float) -> list[Parameter]:
        fastest = self.fastest or 1.0
        return [
            Parameter(
                "learning_rate",
                make_lognormal_prior(0.1 * fastest),
                "step size of the delta rule",
                by="subject",
                support=Range(0.0, fastest),
            )
        ]

    def _encode_features(self, data: Table) -> np.ndarray:
        """Rows × input units."""
        features = stack_features(data)
        if self.coding == "raw":
            return features
        for bound in (self.lower, self.upper):
            if np.shape(bound) != features.shape[1:] or np.asarray(bound).dtype.kind not in "if":
                raise InputError(f"`lower` and `upper` need one number per feature, got {bound}.")
        ranges = np.subtract(self.upper, self.lower)
        centered = (2 * features - self.lower - self.upper) / np.where(ranges == 0, np.inf, ranges)
        return np.column_stack([centered, np.ones(len(data))])

    def inputs(self, data: Table, prepared: Arrays) -> Arrays:
        return super().inputs(data, prepared) | {"features": self._encode_features(data)}

    def value(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        batches = Batches.from_inputs(p, x, ["learning_rate"])
        parameters = batches.gather_parameters(batches.p.learning_rate)
        inputs = batches.gather_inputs(x.features, x.targets)
        return batches.restore_rows(_run_delta_rule(parameters, batches.edges, *inputs)[0])


def _compute_max_squared_norm(inputs: np.ndarray) -> float:
    """Over the rows of `inputs`. It is tiny if they are all zero, so that it can be a divisor."""
    return float((inputs**2).sum(axis=1).max(initial=1e-100))
