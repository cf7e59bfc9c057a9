"""A choice among the offered options, with optional lapses."""

from dataclasses import dataclass

import pytensor.tensor as pt

from cogfit.models.parameters.declaration import Parameter
from cogfit.models.responses.base import DesignLimits, Representation, ResponseModel
from cogfit.models.responses.lapses import mix_lapses
from cogfit.models.tensors import ParameterValues, Tensor, TrialInputs

LAPSE = Parameter("lapse", "Beta(1.5, 15)", "share of guesses")


@dataclass(frozen=True)
class CategoricalResponse(ResponseModel):
    """Its representation is the log probability of each row's response, lapses aside."""

    has_lapses: bool

    def declare_parameters(self, limits: DesignLimits) -> list[Parameter]:
        return [LAPSE] if self.has_lapses else []

    def compute_log_density(
        self, representation: Representation, p: ParameterValues, x: TrialInputs
    ) -> Tensor:
        log_probability = representation(p, x)
        if not self.has_lapses:
            return log_probability
        return mix_lapses(pt.exp(log_probability), p.lapse, 1 / x.offered.sum(axis=1))
