"""Luce's choice rule."""

from dataclasses import dataclass
from math import inf, pi, sqrt

import pytensor.tensor as pt

from cogfit.models.choice.rules.base import ChoiceRule
from cogfit.models.choice.rules.equation_terms import select_response
from cogfit.models.choice.rules.softmax_kernel import log_softmax
from cogfit.models.kernel import RowKernel
from cogfit.models.tensors import ParameterValues, Tensor, TrialInputs

GUMBEL_SD = pi / sqrt(6)


def build_luce_equation(utility: Tensor, offered: Tensor, response: Tensor) -> Tensor:
    """log P(i), where P(i) = exp(uᵢ) / Σⱼ exp(uⱼ) over the offered options.

    This is Equation 1 of Wills et al. (2000) with v = exp(u). The utilities u are rows × labels.
    """
    log_probabilities = pt.special.log_softmax(pt.where(offered, utility, -inf), axis=1)
    return select_response(log_probabilities, response)


def apply_luce_rule(utility: Tensor, x: TrialInputs) -> Tensor:
    """`build_luce_equation` as an Op with a Numba kernel."""
    op = RowKernel(log_softmax, (1, 2), x.label_count, equation=build_luce_equation)
    return op(utility, x.offered, x.response)[0]


@dataclass(frozen=True, kw_only=True)
class Luce(ChoiceRule):
    """Options are chosen in proportion to exp(sensitivity × magnitude).

    Examples
    --------
    >>> from cogfit.datasets import load
    >>> Luce(lapse=True, pooled=True).describe(load("example"))["parameter"].tolist()
    ['sensitivity', 'lapse']
    """

    @property
    def noise_sd(self) -> float:
        return GUMBEL_SD

    def log_choice(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        return apply_luce_rule(self.utility(p, x), x)
