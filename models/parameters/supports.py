"""The values that a parameter can take, and the link to the unbounded scale of its predictor.

`link` and `unlink` take `math`, so that one definition serves PyTensor graphs and NumPy draws.
"""

from dataclasses import dataclass
from math import inf, isfinite
from types import ModuleType

import numpy as np
import scipy.linalg
import scipy.special

from cogfit.models.tensors import Tensor


class NumpyMath:
    """The functions of `pytensor.tensor` that links use, for arrays."""

    log = np.log
    exp = np.exp
    sigmoid = scipy.special.expit


type Math = type[NumpyMath] | ModuleType
type Values = np.ndarray | Tensor


@dataclass(frozen=True)
class Range:
    """An interval. Its link is the identity, the log or the logit, by which ends are finite."""

    lower: float = -inf
    upper: float = inf

    @property
    def scale(self) -> str:
        if isfinite(self.upper):
            return "logit"
        return "log" if isfinite(self.lower) else "natural"

    def link(self, value: Values, math: Math = NumpyMath) -> Values:
        if self.scale == "natural":
            return value
        log_excess = math.log(value - self.lower)
        return log_excess if self.scale == "log" else log_excess - math.log(self.upper - value)

    def unlink(self, linked: Values, math: Math = NumpyMath) -> Values:
        if self.scale == "natural":
            return linked
        if self.scale == "log":
            return self.lower + math.exp(linked)
        return self.lower + (self.upper - self.lower) * math.sigmoid(linked)

    def expand_contrasts(self, linked: Values) -> Values:
        """From the link scale to one value per element, without the nonlinear part of the link."""
        return linked

    def extract_contrasts(self, values: Values) -> Values:
        """The inverse of `expand_contrasts`."""
        return values


class TabulatedRange(Range):
    """The range over which an approximation was validated. Its ends are numerical bounds."""


POSITIVE = Range(0.0)


@dataclass(frozen=True, eq=False)
class ZeroSum:
    """Values that matter only through their differences. The prior is on orthonormal contrasts.

    `basis` is (..., contrasts, values); `make_zero_sum_basis` gives the usual one.
    """

    basis: np.ndarray
    lower = -inf
    upper = inf
    scale = "contrast"

    @property
    def contrast_count(self) -> int:
        return self.basis.shape[-2]

    def link(self, value: Values, math: Math = NumpyMath) -> Values:
        return self.extract_contrasts(value)

    def unlink(self, linked: Values, math: Math = NumpyMath) -> Values:
        return self.expand_contrasts(linked)

    def expand_contrasts(self, linked: Values) -> Values:
        return (linked[..., None] * self.basis).sum(axis=-2)

    def extract_contrasts(self, values: Values) -> Values:
        return (values[..., None, :] * self.basis).sum(axis=-1)


class Simplex(ZeroSum):
    """Weights that sum to one: the softmax of zero-sum values."""

    lower = 0.0
    upper = 1.0
    scale = "log contrast"

    def link(self, value: Values, math: Math = NumpyMath) -> Values:
        return super().link(math.log(value))

    def unlink(self, linked: Values, math: Math = NumpyMath) -> Values:
        weight = math.exp(super().unlink(linked))
        return weight / weight.sum(axis=-1, keepdims=True)


def make_zero_sum_basis(size: int) -> np.ndarray:
    """Return orthonormal Helmert contrasts: (size − 1) × size."""
    return scipy.linalg.helmert(size)
