"""A choice between two options, from their discriminability (Chen et al., 2014, section 2.5)."""

from math import sqrt

import pytensor.tensor as pt

from cogfit.models.kernel import RowKernel, broadcast_to_rows
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.responses.base import DesignLimits, Representation, ResponseModel
from cogfit.models.responses.lapses import BINARY_LAPSE, mix_lapses
from cogfit.models.responses.probit_kernel import MIN_PROBABILITY, log_probit
from cogfit.models.tensors import ParameterValues, Tensor, TrialInputs

SIDE_BIAS = Parameter(
    "side_bias",
    "Normal(0, 0.3)",
    "bias towards the right item, in probits",
    by="subject",
    spread="HalfNormal(0.2)",
)


def build_probit_equation(z: Tensor, lapse: Tensor) -> Tensor:
    """log((1 − lapse) Φ(z) + lapse / 2) for each row (Chen et al., 2014, section 2.5)."""
    normal_cdf = pt.erfc(-z / sqrt(2)) / 2
    return mix_lapses(normal_cdf + MIN_PROBABILITY, lapse, 0.5)


PROBIT_OP = RowKernel(log_probit, (1, 1, 1), equation=build_probit_equation)


class ProbitResponse(ResponseModel):
    """P(right) = Φ(d_a / √2 + side_bias), mixed with lapses. Its representation is d_a."""

    def declare_parameters(self, limits: DesignLimits) -> list[Parameter]:
        return [SIDE_BIAS.fix_if(limits.why_bias_fixed, 0.0), BINARY_LAPSE]

    def compute_log_density(
        self, representation: Representation, p: ParameterValues, x: TrialInputs
    ) -> Tensor:
        side = 2 * x.response - 1
        z = side * (representation(p, x) / sqrt(2) + p.side_bias)
        return PROBIT_OP(z, broadcast_to_rows(p.lapse, x))[0]
