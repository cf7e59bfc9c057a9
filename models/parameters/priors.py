"""Priors, written as text such as `LogNormal(0, 1)`, with PyMC's names and order of arguments."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from math import exp, isfinite, log
from typing import Any

import numpy as np
import pymc as pm
from scipy import stats

from cogfit.models.parameters.supports import POSITIVE, Range
from cogfit.models.tensors import Tensor
from cogfit.utils.errors import InputError, make_unknown_name_error


@dataclass(frozen=True)
class Family:
    """`make_reference` takes the same arguments, and returns SciPy's distribution."""

    distribution: type[pm.Distribution]
    argument_names: tuple[str, ...]
    support: Range
    make_reference: Callable[..., Any]


FAMILIES = {
    "Normal": Family(pm.Normal, ("mu", "sigma"), Range(), stats.norm),
    "StudentT": Family(pm.StudentT, ("nu", "mu", "sigma"), Range(), stats.t),
    "LogNormal": Family(
        pm.LogNormal, ("mu", "sigma"), POSITIVE, lambda mu, sd: stats.lognorm(sd, 0, exp(mu))
    ),
    "HalfNormal": Family(pm.HalfNormal, ("sigma",), POSITIVE, lambda sd: stats.halfnorm(0, sd)),
    "Exponential": Family(pm.Exponential, ("lam",), POSITIVE, lambda lam: stats.expon(0, 1 / lam)),
    "Gamma": Family(pm.Gamma, ("alpha", "beta"), POSITIVE, lambda a, b: stats.gamma(a, 0, 1 / b)),
    "Beta": Family(pm.Beta, ("alpha", "beta"), Range(0.0, 1.0), stats.beta),
    "Uniform": Family(
        pm.Uniform, ("lower", "upper"), Range(), lambda a, b: stats.uniform(a, b - a)
    ),
}
# All other arguments must be positive.
_SIGNED_ARGUMENTS = ("mu", "lower", "upper")


@dataclass(frozen=True)
class Prior:
    """A key of `FAMILIES`, with its arguments in PyMC's order."""

    family: str
    arguments: tuple[float, ...]

    @classmethod
    def parse(cls, text: str) -> Prior:
        match = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", text) if isinstance(text, str) else None
        if match is None:
            raise InputError(f"Cannot read the prior {text!r}. Write it as text: 'Normal(0, 1)'.")
        family = next((name for name in FAMILIES if name.casefold() == match[1].casefold()), None)
        if family is None:
            raise make_unknown_name_error("prior", match[1], FAMILIES)
        names = FAMILIES[family].argument_names
        try:
            arguments = {}
            for name, part in zip(names, match[2].split(","), strict=True):
                keyword, _, number = part.rpartition("=")
                arguments[keyword.strip() or name] = float(number)
            prior = cls(family, tuple(arguments[name] for name in names))
        except (ValueError, KeyError) as error:
            raise InputError(f"{text!r} needs numbers: {family}({', '.join(names)}).") from error
        is_valid = all(
            isfinite(value) and (value > 0 or name in _SIGNED_ARGUMENTS)
            for name, value in arguments.items()
        )
        if not is_valid or prior.support.lower >= prior.support.upper:
            raise InputError(f"{text!r} is no distribution: check {', '.join(names)}.")
        return prior

    @property
    def support(self) -> Range:
        return Range(*self.arguments) if self.family == "Uniform" else FAMILIES[self.family].support

    @property
    def is_symmetric(self) -> bool:
        """Whether it is a Normal or a StudentT around 0."""
        return self.family in ("Normal", "StudentT") and self._keywords["mu"] == 0

    @property
    def _keywords(self) -> dict[str, float]:
        return dict(zip(FAMILIES[self.family].argument_names, self.arguments, strict=True))

    def __str__(self) -> str:
        return f"{self.family}({', '.join(f'{value:g}' for value in self.arguments)})"

    def format_exactly(self) -> str:
        """Return text that parses to an equal prior. `str` rounds the arguments."""
        return f"{self.family}({', '.join(map(repr, self.arguments))})"

    def is_truncated_by(self, support: Range) -> bool:
        return self.support.lower < support.lower or self.support.upper > support.upper

    def truncate_support(self, support: Range) -> Range:
        """Return the intersection of the prior's support with `support`."""
        return Range(max(support.lower, self.support.lower), min(support.upper, self.support.upper))

    def compute_log_density(self, values: np.ndarray) -> np.ndarray:
        """Return the log density, without the normalizing constant of any truncation."""
        return FAMILIES[self.family].make_reference(*self.arguments).logpdf(values)

    def compute_link_width(self, support: Range) -> float:
        """Return half of the central 68% interval on the link scale of `support`: a robust SD."""
        reference = FAMILIES[self.family].make_reference(*self.arguments)
        lower, upper = reference.cdf([support.lower, support.upper])
        ends = support.link(reference.ppf(lower + (upper - lower) * stats.norm.cdf([-1, 1])))
        return float(f"{(ends[1] - ends[0]) / 2:.2g}")

    def rescale(self, factor: float) -> Prior:
        """Return the distribution of `factor` times a variable with this one."""
        if factor == 1:
            return self
        match self.family, self.arguments:
            case "LogNormal", (mu, sigma):
                return Prior(self.family, (mu + log(factor), sigma))
            case "StudentT", (nu, mu, sigma):
                return Prior(self.family, (nu, mu * factor, sigma * factor))
            case "Exponential" | "Gamma", (*shape, rate):
                return Prior(self.family, (*shape, rate / factor))
            case "Beta", _:
                raise InputError(f"{self} cannot be the prior of a slope or its SD. Use a Normal.")
        return Prior(self.family, tuple(value * factor for value in self.arguments))

    def add_variable(
        self,
        name: str,
        support: Range,
        *,
        shape: tuple[int, ...] | None = None,
        dims: tuple[str, ...] | None = None,
    ) -> Tensor:
        """Add a variable with this prior, truncated to `support`, to the current model."""
        distribution = FAMILIES[self.family].distribution
        if not self.is_truncated_by(support):
            return distribution(name, **self._keywords, shape=shape, dims=dims)
        truncated = self.truncate_support(support)
        if truncated.lower >= truncated.upper:
            raise InputError(
                f"{name} lies between {support.lower:g} and {support.upper:g}, where {self} has "
                "no mass."
            )
        if self.family == "Uniform":
            return distribution(
                name, lower=truncated.lower, upper=truncated.upper, shape=shape, dims=dims
            )
        return pm.Truncated(
            name,
            distribution.dist(**self._keywords),
            lower=truncated.lower if isfinite(truncated.lower) else None,
            upper=truncated.upper if isfinite(truncated.upper) else None,
            shape=shape,
            dims=dims,
        )
