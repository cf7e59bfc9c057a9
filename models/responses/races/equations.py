"""The equations of the races in plain PyTensor. `race_kernel` implements them for Numba."""

from collections.abc import Callable
from math import inf, sqrt

import pytensor.tensor as pt
from pymc.distributions.dist_math import normal_lcdf

from cogfit.models.responses.normal_kernel import NORMAL_PEAK
from cogfit.models.responses.races.accumulator_kernel import MIN_VALUE
from cogfit.models.responses.races.race_kernel import MIN_DECISION_TIME
from cogfit.models.tensors import Tensor

# From the drift, threshold, start range and decision time, to the density and the survival.
type AccumulatorEquation = Callable[[Tensor, Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]


def _build_pdf(z: Tensor) -> Tensor:
    return NORMAL_PEAK * pt.exp(-(z**2) / 2)


def _build_cdf(z: Tensor) -> Tensor:
    return pt.erfc(-z / sqrt(2)) / 2


def build_wald_equation(v: Tensor, b: Tensor, _: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
    """The first passage of a diffusion with drift v and unit noise through the threshold b."""
    z = (b - v * t) / pt.sqrt(t)
    reflected = pt.exp(2 * v * b + normal_lcdf(0, 1, -(b + v * t) / pt.sqrt(t)))
    return b / t**1.5 * _build_pdf(z), _build_cdf(z) - reflected


def build_ballistic_equation(v: Tensor, b: Tensor, r: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
    """A line with slope Normal(v, 1) from a start Uniform(0, r·b) to the threshold b."""
    z_near = (1 - r) * b / t - v
    z_far = b / t - v
    pdf_difference = _build_pdf(z_far) - _build_pdf(z_near)
    density = (v * (_build_cdf(-z_near) - _build_cdf(-z_far)) - pdf_difference) / (r * b)
    integral = z_far * _build_cdf(z_far) - z_near * _build_cdf(z_near) + pdf_difference
    return density, integral * t / (r * b)


def build_race_equation(
    accumulator: AccumulatorEquation,
    drift: Tensor,
    threshold: Tensor,
    start_range: Tensor,
    nondecision_time: Tensor,
    run_index: Tensor,
    offered: Tensor,
    response: Tensor,
    rt: Tensor,
    *_kind: Tensor,
) -> Tensor:
    """log(fᵢ(t) Πⱼ Sⱼ(t)) for the response i and its offered rivals j; for -1, all are rivals.

    `offered` has a row for each run, and the others for each trial.
    """
    has_started = rt - nondecision_time >= MIN_DECISION_TIME
    time = pt.where(has_started, rt - nondecision_time, 1)[:, None]
    density, survival = accumulator(drift, threshold, start_range[:, None], time)
    is_winner = pt.eq(pt.arange(offered.shape[1]), response[:, None])
    factors = pt.maximum(pt.where(is_winner, density, survival), MIN_VALUE)
    log_product = pt.where(offered[run_index], pt.log(factors), 0).sum(axis=1)
    return pt.where(has_started, log_product, pt.where(response < 0, 0, -inf))


def build_mass_equation(accumulator: AccumulatorEquation, *inputs: Tensor) -> Tensor:
    """S(t₁) − S(t₂) of the whole race, for the window from t₁ to t₂."""
    *race, offered, window, _ = inputs
    no_response = pt.full(offered.shape[:1], -1)
    trials = (pt.arange(offered.shape[0]), offered, no_response)
    start, end = (
        pt.exp(build_race_equation(accumulator, *race, *trials, window[index]))
        for index in range(2)
    )
    return start - end
