"""The parameters of the diffusion between two boundaries, and its drift and start point."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import pytensor.tensor as pt

from cogfit.models.kernel import broadcast_to_rows
from cogfit.models.kernel.elementary_kernel import row_exp
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.responses.diffusion.wiener import (
    VariableWienerPassage,
    WienerParameters,
    WienerPassage,
)
from cogfit.models.responses.timed.models import MenuEvidence, Process
from cogfit.models.tensors import ParameterValues, Tensor, TrialInputs

BOUNDARY = Parameter(
    "boundary",
    "LogNormal(0.4, 0.4)",
    "distance between the boundaries",
    by="subject",
    spread="HalfNormal(0.3)",
)
# The tasks of choice tables range from detection to deliberation over several seconds.
CHOICE_BOUNDARY = replace(BOUNDARY, prior="LogNormal(0.6, 0.6)", spread="HalfNormal(0.5)")
VARIABILITY = (
    Parameter("drift_sd", "LogNormal(-0.7, 0.8)", "SD of the drift between trials"),
    Parameter(
        "nondecision_range",
        "LogNormal(-2, 0.6)",
        "range of the non-decision time between trials, in seconds",
        by="subject",
        spread="Gamma(6, 20)",
    ),
    Parameter("start_range", "Beta(2, 6)", "range of start points, as a share of boundary"),
)
# Chains start with non-decision times of about 0.25 to 0.3 s. See `SAFE_START`.
VARIABLE_SAFE_START = {"nondecision_time": -0.3, "nondecision_range": -1.0}


class VariabilityOptions(Protocol):
    """A theory with an option for each parameter of `VARIABILITY`."""

    def has_setting(self, parameter: str) -> bool: ...


def settle_variability(theory: VariabilityOptions, default_range: bool) -> dict[str, Any]:
    """The theory's options. A setting enables its parameter, and None means `default_range`."""
    options = {parameter.name: getattr(theory, parameter.name) for parameter in VARIABILITY}
    return {
        name: theory.has_setting(name) or (default_range if option is None else bool(option))
        for name, option in options.items()
    }


def select_variability(theory: VariabilityOptions) -> tuple[Parameter, ...]:
    """The parameters that the options of a settled theory enable."""
    return tuple(parameter for parameter in VARIABILITY if getattr(theory, parameter.name))


@dataclass(frozen=True)
class DiffusionProcess(Process):
    """The Wiener diffusion with unit noise. `variability` is a subset of `VARIABILITY`."""

    boundary: Parameter
    variability: tuple[Parameter, ...]

    @property
    def safe_start(self) -> Mapping[str, float]:
        return VARIABLE_SAFE_START if self.variability else super().safe_start

    def declare_parameters(self) -> list[Parameter]:
        return [self.boundary, *self.variability]

    def bind_pair(
        self, drift: Tensor, start: Tensor, p: ParameterValues, x: TrialInputs
    ) -> WienerPassage:
        drift_sd, nondecision_range, start_range = (
            getattr(p, parameter.name) if parameter in self.variability else pt.zeros(1)
            for parameter in VARIABILITY
        )
        # The range divides the remaining distance at `start`, so it never crosses a boundary.
        mean_start = start + start_range * (0.5 - start)
        values = [drift, p.boundary, mean_start, p.nondecision_time]
        values += [drift_sd, nondecision_range, start_range]
        parameters = WienerParameters(*(broadcast_to_rows(value, x) for value in values))
        lower_label = x.offered.argmax(axis=1) if x.label_count > 2 else None
        passage_class = VariableWienerPassage if self.variability else WienerPassage
        return passage_class(parameters, x.offered, lower_label)

    def bind_menu(
        self, evidence: MenuEvidence, p: ParameterValues, x: TrialInputs
    ) -> WienerPassage:
        def subtract_options(values: Tensor) -> Tensor:
            """The second offered option's value, less the first one's."""
            if x.label_count == 2:
                return values[:, 1] - values[:, 0]
            rank = x.offered.astype("int64").cumsum(axis=1)
            return (x.offered * (2 * rank - 3) * values).sum(axis=1)

        drift = subtract_options(evidence.utility)
        if "sum_effect" in p:
            drift = drift * row_exp(evidence.total_effect)
        start = pt.sigmoid(subtract_options(evidence.bias)) if "bias" in p else pt.full(1, 0.5)
        return self.bind_pair(drift, start, p, x)
