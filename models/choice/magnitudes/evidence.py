"""Magnitudes as a function of the `evidence_LABEL` columns (Wills et al., 2000, Figure 1)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np
import pytensor.tensor as pt

from cogfit.datasets.table import Table
from cogfit.models.choice.magnitudes.base import Magnitudes, make_lognormal_prior
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.parameters.supports import Simplex, make_zero_sum_basis
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs
from cogfit.utils.errors import InputError

MAX_KNOT_COUNT = 10


@dataclass(frozen=True, kw_only=True)
class Linear(Magnitudes):
    """The evidence itself.

    Examples
    --------
    >>> import cogfit
    >>> from cogfit.models import Luce
    >>> design = cogfit.design("menus", subjects=2)
    >>> theory = Luce(magnitudes=Linear(), pooled=True)
    >>> theory.describe(design)["parameter"].tolist()
    ['sensitivity']
    """

    def examples(self, data: Table) -> np.ndarray:
        if not data.list_columns("evidence"):
            raise InputError(
                f"{self.name} magnitudes need a column evidence_LABEL for each option, or a "
                f"`target` column, and {data.name} has neither. Add them, or use magnitudes=free."
            )
        return data.by_label("evidence") * data.offered

    def inputs(self, data: Table, prepared: Arrays) -> Arrays:
        return {"evidence": self.examples(data)}

    def value(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        return x.evidence


@dataclass(frozen=True, kw_only=True)
class _ScaledCurve(Linear):
    """A curve that equals the evidence at zero and at `top`.

    Parameters
    ----------
    top : float, optional
        By default, the maximum absolute evidence in the table.
    """

    top: float | None = None

    def settle(self, data: Table, named: Callable[[str], bool]) -> Self:
        return replace(self, top=self.top or float(np.abs(self.examples(data)).max()) or 1.0)

    def extremes(self, data: Table) -> tuple[float, float]:
        lower, upper = super().extremes(data)
        # Beyond `top`, no bound holds for all parameter values.
        bound = self.top if self.top and max(-lower, upper) <= self.top else np.inf
        return (-bound if lower < 0 else 0.0), bound


@dataclass(frozen=True, kw_only=True)
class Exponential(_ScaledCurve):
    """exp(rate × evidence). Under the ratio rule, this is Luce's rule.

    Notes
    -----
    Other rules get the curve rescaled, to equal the evidence at zero and at the option `top`.
    That is by default the maximum absolute evidence.

    Examples
    --------
    >>> import cogfit
    >>> from cogfit.models import Luce
    >>> design = cogfit.design("menus", subjects=2)
    >>> theory = Luce(magnitudes=Exponential(), pooled=True)
    >>> theory.describe(design)["parameter"].tolist()
    ['sensitivity', 'rate']
    """

    positive: ClassVar[bool] = True

    def parameters(self, data: Table, noise_sd: float) -> list[Parameter]:
        prior = make_lognormal_prior(np.pi / 6**0.5 / self.typical_gap(data))
        return [Parameter("rate", prior, "growth of log magnitude with evidence")]

    def log_strength(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        return p.rate[:, None] * x.evidence

    def value(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        return self.top * pt.expm1(self.log_strength(p, x)) / pt.expm1(p.rate[:, None] * self.top)


@dataclass(frozen=True, kw_only=True)
class Power(_ScaledCurve):
    """evidence ** exponent: accelerating above one, and decelerating below.

    Notes
    -----
    The curve keeps the sign of the evidence, and is rescaled to equal it at the option `top`.
    That is by default the maximum absolute evidence.

    Examples
    --------
    >>> import cogfit
    >>> from cogfit.models import Luce
    >>> design = cogfit.design("menus", subjects=2)
    >>> theory = Luce(magnitudes=Power(), pooled=True)
    >>> theory.describe(design)["parameter"].tolist()
    ['sensitivity', 'exponent']
    """

    def parameters(self, data: Table, noise_sd: float) -> list[Parameter]:
        return [
            Parameter("exponent", "LogNormal(0, 0.5)", "above 1 accelerates, below decelerates")
        ]

    def inputs(self, data: Table, prepared: Arrays) -> Arrays:
        share = self.examples(data) / self.top
        log_share = np.log(np.abs(share), where=share != 0, out=np.zeros(share.shape))
        return {"sign": np.sign(share), "log_share": log_share}

    def value(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        return self.top * x.sign * pt.exp(p.exponent[:, None] * x.log_share)


@dataclass(frozen=True, kw_only=True)
class Monotone(Linear):
    """Any increasing function of the evidence that is linear between `knots`.

    Parameters
    ----------
    knots : sequence of float, optional
        At least three levels of evidence. By default, the distinct levels in the table, or ten
        quantiles of them if there are more.

    Examples
    --------
    >>> import cogfit
    >>> from cogfit.models import Luce
    >>> design = cogfit.design("menus", subjects=2)
    >>> theory = Luce(magnitudes=Monotone(), pooled=True)
    >>> theory.describe(design)["parameter"].tolist()
    ['sensitivity', 'rise']
    """

    knots: tuple[float, ...] = ()

    def settle(self, data: Table, named: Callable[[str], bool]) -> Self:
        knots = np.unique(self.knots or self.examples(data)[data.offered])
        if not self.knots and len(knots) > MAX_KNOT_COUNT:
            knots = np.quantile(knots, np.linspace(0, 1, MAX_KNOT_COUNT))
        if len(knots) < 3:
            raise InputError("A monotone curve needs three levels of evidence. Use linear ones.")
        return replace(self, knots=tuple(knots.tolist()))

    def parameters(self, data: Table, noise_sd: float) -> list[Parameter]:
        steps = [f"{low:.4g} to {high:.4g}" for low, high in pairwise(self.knots)]
        return [
            Parameter(
                "rise",
                "Normal(0, 1)",
                "share of the whole rise in each step",
                support=Simplex(make_zero_sum_basis(len(steps))),
                dims={"step": steps},
            )
        ]

    def extremes(self, data: Table) -> tuple[float, float]:
        return 0.0, self.knots[-1] - self.knots[0]

    def value(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        knots = np.array(self.knots)
        step_fractions = pt.clip((x.evidence[..., None] - knots[:-1]) / np.diff(knots), 0, 1)
        return np.ptp(knots) * (step_fractions * p.rise[:, None, :]).sum(axis=-1)
