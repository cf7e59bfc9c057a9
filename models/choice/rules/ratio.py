"""The ratio rule: choice probabilities are proportional to the magnitudes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pytensor.tensor as pt

from cogfit.datasets.table import Table
from cogfit.models.choice.magnitudes.base import make_lognormal_prior
from cogfit.models.choice.magnitudes.evidence import Exponential, Linear
from cogfit.models.choice.magnitudes.similarity import Exemplar, Prototype
from cogfit.models.choice.magnitudes.training import StudiedItems
from cogfit.models.choice.rules.base import ChoiceRule
from cogfit.models.choice.rules.equation_terms import build_guarded_log, select_response
from cogfit.models.choice.rules.luce import GUMBEL_SD, apply_luce_rule
from cogfit.models.choice.rules.softmax_kernel import log_ratio
from cogfit.models.kernel import RowKernel
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs
from cogfit.utils.errors import InputError


def build_ratio_equation(strength: Tensor, offered: Tensor, response: Tensor) -> Tensor:
    """log P(i), where P(i) = vᵢ / Σⱼ vⱼ over the offered options (Wills et al., 2000, Equation 1).

    The strengths v are non-negative, as rows × labels. If all of a row's are 0, P(i) is 0.
    """
    total = pt.where(offered, strength, 0).sum(axis=1)
    return build_guarded_log(select_response(strength, response) / pt.where(total > 0, total, 1))


@dataclass(frozen=True, kw_only=True)
class Ratio(ChoiceRule):
    """Options are chosen in proportion to their magnitudes, v / Σv.

    Parameters
    ----------
    background : bool, default False
        Add the constant X to every magnitude. It is always added if a magnitude can be zero.
    response_scaling : bool, default False
        Raise the magnitudes to a power, which makes choice more or less deterministic.

    Examples
    --------
    >>> from cogfit.datasets import load
    >>> Ratio(pooled=True).describe(load("example"))["parameter"].tolist()
    ['background']
    """

    background: bool = False
    response_scaling: bool = False

    @property
    def noise_sd(self) -> float:
        return GUMBEL_SD

    def settle(self, data: Table) -> Self:
        rule = super().settle(data)
        has_scaling = (
            self.response_scaling
            or self.has_setting("response_scaling")
            or rule.account.absorbs_sensitivity
        )
        has_background = (
            self.background or self.has_setting("background") or not rule.account.positive
        )
        has_background = has_background and not rule.account.includes_background
        return replace(rule, background=has_background, response_scaling=has_scaling)

    def validate_new_fit(self, data: Table) -> None:
        super().validate_new_fit(data)
        if not isinstance(self.account, Exemplar) or self.background or self.lapse:
            return
        training = StudiedItems.from_table(data)
        is_studied = (training.count_by_category()[training.probe_of_row] > 0) & data.offered
        response = data.codes("response")
        is_impossible = ~is_studied[np.arange(len(data)), response] & is_studied.any(axis=1)
        if impossible_count := data.counts[is_impossible & (response >= 0)].sum():
            raise InputError(
                f"In {data.name}, {impossible_count:,} responses name a category that had not been "
                "studied yet, which has probability 0 under the ratio rule. Add background noise: "
                "ratio(background=True); in Python, Ratio(background=True)."
            )

    def rule_parameters(self, data: Table) -> list[Parameter]:
        """A common scale cancels, so the parameter that sets determinism varies by subject."""
        account = self.account
        parameters = list(account.parameters(data, self.noise_sd))
        background = Parameter(
            "background",
            "LogNormal(-2, 2)"
            if account.positive
            else make_lognormal_prior(0.2 * account.typical_gap(data)),
            "the constant X, added to every magnitude",
            by=() if account.positive else "subject",
            fixed=1e-300 if account.saturated else None,
            why_fixed="free magnitudes absorb it",
        )
        scaling = Parameter("response_scaling", "LogNormal(0, 0.7)", "power of the magnitudes")
        if account.absorbs_sensitivity:
            scaling = replace(self.sensitivity(data), name="response_scaling")
        elif account.positive:
            parameters[0] = replace(parameters[0], by="subject")
            if isinstance(account, Exponential | Prototype) and not self.background:
                scaling = replace(
                    scaling, fixed=1.0, why_fixed=f"it only rescales {parameters[0].name}"
                )
        if self.background:
            parameters.append(background)
        if self.response_scaling:
            parameters.append(scaling)
        return parameters

    def inputs(self, data: Table, prepared: Arrays) -> Arrays:
        account = self.account
        if isinstance(account, Linear) and not account.positive and account.extremes(data)[0] < 0:
            raise InputError(
                f"The ratio rule needs magnitudes of zero or more, and {data.name} has negative "
                "evidence. Use magnitudes=exponential or magnitudes=monotone."
            )
        return super().inputs(data, prepared)

    def log_choice(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        if not self.account.positive:
            # A learner's output can fall below zero, which counts as a magnitude of zero.
            strength = pt.maximum(self.account.value(p, x), 0) + p.background[:, None]
            if not (self.response_scaling or self.bias):
                kernel = RowKernel(log_ratio, (1, 2), x.label_count, equation=build_ratio_equation)
                return kernel(strength, x.offered, x.response)[0]
            log_strength = pt.log(strength)
        else:
            log_strength = self.account.log_strength(p, x)
            if self.background:
                log_strength = pt.logaddexp(log_strength, pt.log(p.background)[:, None])
        if self.response_scaling:
            log_strength = p.response_scaling[:, None] * log_strength
        return apply_luce_rule(log_strength + p.bias if self.bias else log_strength, x)
