"""Thurstone's Case V: equal, independent noise on every magnitude."""

from dataclasses import dataclass, replace
from functools import cache
from math import log, pi, sqrt
from typing import Literal, Self

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.distributions.dist_math import normal_lcdf
from pytensor.gradient import disconnected_grad

from cogfit.datasets.table import Table
from cogfit.models.choice.rules.base import ChoiceRule
from cogfit.models.choice.rules.equation_terms import build_guarded_log, select_response
from cogfit.models.choice.rules.gaussian_kernel import log_gaussian_choice
from cogfit.models.choice.rules.gaussian_tables import build_log_cdf_table, build_two_rival_table
from cogfit.models.choice.rules.luce import GUMBEL_SD, apply_luce_rule
from cogfit.models.choice.rules.rectangular_kernel import NOISE_WIDTH, log_rectangular_choice
from cogfit.models.kernel import RowKernel
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs

# The trapezoid rule's nodes, relative to the estimated mode of the Gaussian integrand.
QUADRATURE_STEP = 0.125
QUADRATURE_OFFSETS = np.arange(-6, 7, QUADRATURE_STEP)


def _build_leads(utility: Tensor, offered: Tensor, response: Tensor) -> tuple[Tensor, Tensor]:
    """dⱼ = uᵢ − uⱼ for the response i, and whether j is an offered rival. Both rows × labels."""
    is_rival = offered & pt.neq(pt.arange(offered.shape[1]), response[:, None])
    return pt.where(is_rival, select_response(utility, response)[:, None] - utility, 0), is_rival


def _estimate_mode(leads: Tensor) -> Tensor:
    """The mode of φ(z) Πⱼ Φ(z + dⱼ) for each row, with log Φ(x) taken as −min(x, 0)² / 2."""
    deficits = -pt.sort(pt.minimum(leads, 0), axis=1)
    return (deficits.cumsum(axis=1) / (pt.arange(leads.shape[1]) + 2)).max(axis=1)


def build_gaussian_equation(
    utility: Tensor, offered: Tensor, response: Tensor, *_tables: Tensor
) -> Tensor:
    """log P(i), where P(i) = ∫ φ(z) Πⱼ Φ(z + uᵢ − uⱼ) dz over the offered rivals j.

    This is Thurstone's Case V. The trapezoid rule is applied in log space around the integrand's
    mode, which keeps it accurate in the tails. Only the kernel reads the lookup tables.
    """
    leads, is_rival = _build_leads(utility, offered, response)
    z = disconnected_grad(_estimate_mode(leads))[:, None] + QUADRATURE_OFFSETS
    log_cdf = normal_lcdf(0, 1, z[:, None, :] + leads[:, :, None])
    log_integrand = pt.where(is_rival[:, :, None], log_cdf, 0).sum(axis=1) - z**2 / 2
    # `pt.logsumexp` is stabilized by a rewrite, which its gradient would not get.
    shift = disconnected_grad(log_integrand.max(axis=1))
    log_sum = shift + pt.log(pt.exp(log_integrand - shift[:, None]).sum(axis=1))
    return log_sum + np.float64(log(QUADRATURE_STEP / sqrt(2 * pi)))


def build_rectangular_equation(
    utility: Tensor, offered: Tensor, response: Tensor, nodes: Tensor, weights: Tensor
) -> Tensor:
    """log P(i), where P(i) = ∫₀¹ Πⱼ clip(t + (uᵢ − uⱼ) / √12, 0, 1) dt over the offered rivals j.

    The integrand is a polynomial between the points at which a factor reaches 1, so
    Gauss–Legendre quadrature with `nodes` and `weights` is exact on each interval.
    """
    leads, is_rival = _build_leads(utility, offered, response)
    # In descending order, so that the factors 0 to k equal 1 on the interval k.
    leads = -pt.sort(-pt.where(is_rival, leads / NOISE_WIDTH, 1), axis=1)
    starts = pt.clip(1 - leads, pt.clip(-leads[:, -1, None], 0, 1), 1)
    widths = pt.concatenate([starts[:, 1:], pt.ones_like(starts[:, 0, None])], axis=1) - starts
    # The axes are rows × intervals × nodes × labels.
    t = starts[:, :, None, None] + widths[:, :, None, None] * (nodes[:, None] + 1) / 2
    index = pt.arange(offered.shape[1])
    factors = pt.where(index > index[:, None, None], t + leads[:, None, None, :], 1)
    # `pt.prod` has no second derivative.
    integrand = pt.exp(pt.log(pt.maximum(factors, 1e-30)).sum(axis=3))
    return build_guarded_log((widths * (integrand * weights / 2).sum(axis=2)).sum(axis=1))


GAUSSIAN_OP = RowKernel(log_gaussian_choice, (1, 2), equation=build_gaussian_equation)
RECTANGULAR_OP = RowKernel(log_rectangular_choice, (1, 2), equation=build_rectangular_equation)


@cache
def get_gaussian_tables() -> list[Tensor]:
    """The last two inputs of `GAUSSIAN_OP`."""
    return [
        pytensor.shared(build_log_cdf_table(), "log_cdf_table"),
        pytensor.shared(build_two_rival_table(), "two_rival_table"),
    ]


@dataclass(frozen=True, kw_only=True)
class Thurstone(ChoiceRule):
    """The option with the largest sensitivity × magnitude + noise is chosen.

    Parameters
    ----------
    noise : {"gaussian", "rectangular", "gumbel"}, default "gaussian"
        Gaussian or rectangular noise with SD 1, or standard Gumbel noise, which gives Luce's rule.
        Rectangular noise is the paper's simple WTA. It gives some responses probability 0, so it
        always has lapses.

    Examples
    --------
    >>> from cogfit.datasets import load
    >>> theory = Thurstone(noise="rectangular", pooled=True)
    >>> theory.describe(load("example"))["parameter"].tolist()
    ['sensitivity', 'lapse']
    """

    noise: Literal["gaussian", "rectangular", "gumbel"] = "gaussian"

    @property
    def noise_sd(self) -> float:
        return GUMBEL_SD if self.noise == "gumbel" else 1.0

    def settle(self, data: Table) -> Self:
        rule = super().settle(data)
        return replace(rule, lapse=rule.lapse or self.noise == "rectangular")

    def prepare(self, data: Table) -> Arrays:
        if self.noise != "rectangular":
            return super().prepare(data)
        nodes, weights = np.polynomial.legendre.leggauss((len(data.labels) + 1) // 2)
        return super().prepare(data) | {"nodes": nodes, "node_weights": weights}

    def log_choice(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        utility = self.utility(p, x)
        if self.noise == "gumbel":
            return apply_luce_rule(utility, x)
        if self.noise == "rectangular":
            return RECTANGULAR_OP(utility, x.offered, x.response, x.nodes, x.node_weights)[0]
        return GAUSSIAN_OP(utility, x.offered, x.response, *get_gaussian_tables())[0]
