"""The link from discriminability to the drift of the diffusion."""

from cogfit.models.kernel.elementary_kernel import row_exp, row_log
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.tensors import Tensor

DRIFT_EXPONENT = Parameter(
    "drift_exponent", "Gamma(3, 4)", "γ: power of d_a in the drift; 1 is proportional drift"
)
# An exponent below 1 shrinks every difference in log d_a, so the same range of drifts needs
# wider priors on the scale of d_a.
PRIOR_WIDTH_FACTOR = 2.0
# With γ < 1 the link has an infinite slope at d_a = 0. It is linear within this distance of 0.
TIE_WIDTH = 1e-6


def compute_drift(discriminability: Tensor, exponent: Tensor) -> Tensor:
    """sign(d_a) · |d_a|^γ."""
    log_squared = row_log(discriminability**2 + TIE_WIDTH**2)
    return discriminability * row_exp(0.5 * (exponent - 1) * log_squared)
