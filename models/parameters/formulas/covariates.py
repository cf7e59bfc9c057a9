"""A formula's variables as columns of a design matrix.

A covariate keeps what it took from the fitted table, such as a mean or the levels, so that new
trials are encoded in the same way.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline

from cogfit.datasets.table import Table
from cogfit.models.parameters.formulas.columns import (
    find_level_indices,
    read_numbers,
    reject_numeric_text,
    require_filled,
)
from cogfit.models.parameters.formulas.syntax import Variable
from cogfit.models.parameters.supports import make_zero_sum_basis
from cogfit.utils.errors import InputError


class SparseRows(NamedTuple):
    """The nonzero entries of each row of a matrix. Both arrays are rows × entries."""

    indices: np.ndarray
    values: np.ndarray

    @classmethod
    def from_dense(cls, values: np.ndarray) -> SparseRows:
        return cls(np.broadcast_to(np.arange(values.shape[1]), values.shape), values)


@dataclass(frozen=True, eq=False, kw_only=True)
class Covariate(ABC):
    """`is_centered`: a number has its mean removed, and coefficients of levels sum to zero."""

    name: str
    column: str
    is_centered: bool

    @property
    @abstractmethod
    def labels(self) -> list[str]:
        """The name of each coefficient."""

    @property
    def scale(self) -> float:
        """The root mean square of the encoded values, by which priors are divided."""
        return 1.0

    @property
    def basis(self) -> np.ndarray:
        """Free values × coefficients. Each coefficient has the SD of one free value."""
        size = len(self.labels)
        if size == 1 or not self.is_centered:
            return np.eye(size)
        return make_zero_sum_basis(size) * np.sqrt(size / (size - 1))

    @abstractmethod
    def encode_rows(self, data: Table) -> SparseRows:
        """Rows × coefficients. A row that is not scored may lack its value."""

    @abstractmethod
    def encode_reference(self) -> np.ndarray:
        """The weight of each coefficient at the mean, or in the average over levels."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Factor(Covariate):
    """One coefficient for each level."""

    levels: tuple[str, ...]

    @property
    def labels(self) -> list[str]:
        return [f"{self.name}[{level}]" for level in self.levels]

    def encode_rows(self, data: Table) -> SparseRows:
        indices = find_level_indices(data, self.column, self.levels)[:, None]
        return SparseRows(indices, np.ones(indices.shape))

    def encode_reference(self) -> np.ndarray:
        return np.full(len(self.levels), 1 / len(self.levels))


@dataclass(frozen=True, eq=False, kw_only=True)
class Indicator(Covariate):
    """1 at one level of a factor, and 0 at the others."""

    factor: Factor
    level_index: int

    @property
    def labels(self) -> list[str]:
        return [self.name]

    def encode_rows(self, data: Table) -> SparseRows:
        is_level = self.factor.encode_rows(data).indices == self.level_index
        return SparseRows.from_dense(is_level.astype(float))

    def encode_reference(self) -> np.ndarray:
        return self.factor.encode_reference()[[self.level_index]]


@dataclass(frozen=True)
class Transform:
    """The numeric functions of a variable. A step is (shift, divisor), or None for the log."""

    variable: Variable
    steps: tuple[tuple[float, float] | None, ...]

    @classmethod
    def from_table(cls, variable: Variable, data: Table) -> Transform:
        transform = cls(variable, ((-variable.offset, 1.0),))
        for function in variable.functions:
            mean, sd = _compute_moments(transform.apply_to_table(data), data, variable)
            steps = {"log": None, "center": (mean, 1.0), "scale": (mean, sd), "spline": (0.0, 1.0)}
            transform = cls(variable, (*transform.steps, steps[function]))
        return transform

    def apply_to_table(self, data: Table) -> np.ndarray:
        """One value for each row, or NaN if an unscored row has none."""
        column = self.variable.column
        values = read_numbers(data, column)
        for step in self.steps:
            if step is not None:
                values = (values - step[0]) / step[1]
                continue
            if (is_invalid := (values <= 0) & (data.counts > 0)).any():
                raise InputError(
                    f"{self.variable} takes the log of {values[is_invalid].min():g} in "
                    f"{data.name}. Add a number to the column, as in log({column} + 1)."
                )
            values = np.log(np.where(values > 0, values, np.nan))
        return values


@dataclass(frozen=True, eq=False, kw_only=True)
class Numeric(Covariate):
    """One slope. `mean` and `sd` are those of the transformed values over the scored trials."""

    transform: Transform
    mean: float
    sd: float

    @property
    def labels(self) -> list[str]:
        return [self.name]

    @property
    def scale(self) -> float:
        return self.sd if self.is_centered else float(np.hypot(self.sd, self.mean))

    def encode_rows(self, data: Table) -> SparseRows:
        values = np.nan_to_num(self.transform.apply_to_table(data), nan=self.mean)
        return SparseRows.from_dense(self._encode_values(values))

    def encode_reference(self) -> np.ndarray:
        return self._encode_values(np.array([self.mean]))[0]

    def _encode_values(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean if self.is_centered else values)[:, None]


@dataclass(frozen=True, eq=False, kw_only=True)
class Spline(Numeric):
    """A natural cubic spline, whose coefficients are its values at the knots."""

    knots: tuple[float, ...]

    @property
    def labels(self) -> list[str]:
        # The fewest digits that tell the knots apart.
        candidates = ([f"{knot:.{digits}g}" for knot in self.knots] for digits in range(4, 18))
        texts = next(texts for texts in candidates if len(set(texts)) == len(texts))
        return [f"{self.name}[{text}]" for text in texts]

    @property
    def scale(self) -> float:
        return 1.0

    def _encode_values(self, values: np.ndarray) -> np.ndarray:
        basis = CubicSpline(self.knots, np.eye(len(self.knots)), bc_type="natural")
        inside = np.clip(values, self.knots[0], self.knots[-1])
        # A natural spline is linear beyond its outer knots.
        return basis(inside) + basis(inside, 1) * (values - inside)[:, None]


def build_covariate(variable: Variable, data: Table, *, is_centered: bool) -> Covariate:
    """Text, and C(...), give a factor. Numbers give a slope, or a spline."""
    name = str(variable)
    column = variable.column
    require_filled(data, column)
    is_text = not pd.api.types.is_numeric_dtype(data.rows[column])
    if variable.functions == ("C",) or (is_text and not variable.functions):
        if not variable.functions:
            reject_numeric_text(data, column)
        levels = data.levels(column)
        if len(levels) < 2:
            raise _make_constant_error(variable, data)
        return Factor(name=name, column=column, is_centered=is_centered, levels=levels)
    transform = Transform.from_table(variable, data)
    values = transform.apply_to_table(data)
    mean, sd = _compute_moments(values, data, variable)
    numeric = Numeric(
        name=name, column=column, is_centered=is_centered, transform=transform, mean=mean, sd=sd
    )
    if "spline" not in variable.functions:
        return numeric
    distinct_values = np.unique(values[data.counts > 0])
    if len(distinct_values) <= variable.df:
        raise InputError(
            f"{name} needs over {variable.df} distinct values, and {data.name} has "
            f"{len(distinct_values)}. Lower its df, or write C({column})."
        )
    knots = np.quantile(distinct_values, np.linspace(0, 1, variable.df + 1))
    return Spline(**vars(numeric), knots=tuple(knots.tolist()))


def _compute_moments(values: np.ndarray, data: Table, variable: Variable) -> tuple[float, float]:
    """The mean and the SD over the scored trials."""
    is_scored = data.counts > 0
    counts = data.counts[is_scored]
    values = values[is_scored]
    if not np.ptp(values) > 0:
        raise _make_constant_error(variable, data)
    mean = np.average(values, weights=counts)
    return float(mean), float(np.sqrt(np.average((values - mean) ** 2, weights=counts)))


def _make_constant_error(variable: Variable, data: Table) -> InputError:
    return InputError(
        f"{variable} has one value in all trials of {data.name}, so its effect cannot be "
        "estimated. Remove it from the formula."
    )
