"""The tail of the normal distribution as an inline polynomial, which LLVM can vectorize."""

from math import pi, sqrt

from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from cogfit.models.kernel.vector_kernel import evaluate_polynomial, jit_inline

# φ(0).
NORMAL_PEAK = 1 / sqrt(2 * pi)
# For z ≥ 0, Φ(−z) exp(z²/2) is a smooth function of t = (z − MIDPOINT) / (z + MIDPOINT).
MIDPOINT = 5.0


def _fit_tail_coefficients() -> tuple[float, ...]:
    """Φ(−z) exp(z²/2) / (1 − t) as a polynomial of degree 23 in t."""
    series = Chebyshev.interpolate(
        lambda t: erfcx(MIDPOINT * (1 + t) / (1 - t) / sqrt(2)) / (1 - t) / 2, 23
    )
    return tuple(series.convert(kind=Polynomial).coef.tolist())


_TAIL_COEFFICIENTS = _fit_tail_coefficients()
LOW_ORDER_COEFFICIENTS = _TAIL_COEFFICIENTS[:12]
HIGH_ORDER_COEFFICIENTS = _TAIL_COEFFICIENTS[12:]


@jit_inline
def compute_scaled_tail(z: float) -> float:
    """Φ(−|z|) exp(z²/2)."""
    one_minus_t = 2 * MIDPOINT / (abs(z) + MIDPOINT)
    t = 1 - one_minus_t
    t_fourth = (t * t) * (t * t)
    low_order = evaluate_polynomial(LOW_ORDER_COEFFICIENTS, t)
    high_order = evaluate_polynomial(HIGH_ORDER_COEFFICIENTS, t)
    return one_minus_t * (low_order + high_order * t_fourth * t_fourth * t_fourth)
