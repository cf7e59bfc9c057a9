"""The parameters of the races, and their drifts and thresholds."""

from dataclasses import dataclass, replace
from typing import ClassVar

import pytensor.tensor as pt

from cogfit.models.kernel import broadcast_to_rows
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.responses.races.passage import BALLISTIC, WALD, Accumulator, RacePassage
from cogfit.models.responses.timed.models import MenuEvidence, Process
from cogfit.models.responses.timed.parameters import CHOICE_NONDECISION_TIME
from cogfit.models.tensors import ParameterValues, Tensor, TrialInputs

# The LBA's equations divide by the start range.
MIN_START_RANGE = 1e-5


def _declare_shared(base_drift_prior: str, threshold_prior: str) -> tuple[Parameter, ...]:
    spread = "HalfNormal(0.5)"
    return (
        Parameter(
            "base_drift", base_drift_prior, "mean drift of the options", "subject", spread=spread
        ),
        Parameter(
            "threshold", threshold_prior, "evidence that ends the race", "subject", spread=spread
        ),
    )


@dataclass(frozen=True)
class Race(Process):
    """One accumulator for each option. The SD of its noise is 1, which sets the scale."""

    # A subject's value trades off with the threshold along a curved ridge, on which NUTS diverges.
    menu_nondecision_time: ClassVar[Parameter] = replace(CHOICE_NONDECISION_TIME, by=())

    accumulator: Accumulator
    parameters: tuple[Parameter, ...]

    def declare_parameters(self) -> list[Parameter]:
        return list(self.parameters)

    def bind_pair(
        self, drift: Tensor, start: Tensor, p: ParameterValues, x: TrialInputs
    ) -> RacePassage:
        drifts = p.base_drift[:, None] + drift[:, None] * [-0.5, 0.5]
        return self._bind(drifts, 2 * pt.stack([start, 1 - start], axis=1), p, x)

    def bind_menu(self, evidence: MenuEvidence, p: ParameterValues, x: TrialInputs) -> RacePassage:
        common_drift = p.base_drift + evidence.total_effect - evidence.mean_utility
        return self._bind(evidence.utility + common_drift[:, None], pt.exp(-evidence.bias), p, x)

    def _bind(
        self, drift: Tensor, threshold_factor: Tensor, p: ParameterValues, x: TrialInputs
    ) -> RacePassage:
        start_range = pt.zeros(1)
        if self.accumulator.is_ballistic:
            start_range = pt.maximum(p.start_range, MIN_START_RANGE)
        values = (drift, p.threshold[:, None] * threshold_factor, start_range, p.nondecision_time)
        drift, threshold, start_range, time = (broadcast_to_rows(value, x) for value in values)
        return RacePassage(self.accumulator, drift, threshold, start_range, time, x.offered)


RACING_DIFFUSION = Race(WALD, _declare_shared("LogNormal(0.3, 0.7)", "LogNormal(0.4, 0.6)"))
LBA = Race(
    BALLISTIC,
    (
        *_declare_shared("LogNormal(0.6, 0.5)", "LogNormal(0.9, 0.8)"),
        Parameter("start_range", "Beta(2, 2)", "range of start points, as a share of threshold"),
    ),
)
