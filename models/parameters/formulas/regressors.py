"""The columns of one term of a formula, and the levels of one grouping."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import product as cross_product
from math import prod

import numpy as np
import pandas as pd

from cogfit.datasets.table import Table
from cogfit.models.parameters.formulas.columns import require_filled
from cogfit.models.parameters.formulas.covariates import (
    Covariate,
    Factor,
    Indicator,
    SparseRows,
    build_covariate,
)
from cogfit.models.parameters.formulas.syntax import Product
from cogfit.utils.errors import InputError

MAX_COEFFICIENT_COUNT = 1000


@dataclass(frozen=True, eq=False)
class Regressor:
    """The product of some covariates. Without any, it is the intercept."""

    covariates: tuple[Covariate, ...] = ()

    @classmethod
    def from_product(cls, product: Product, others: Collection[Product], data: Table) -> Regressor:
        """A variable is centered if `others` has the product without it.

        That term absorbs the shift, so the model is the same, whatever the origin of a number
        or the order of levels.
        """
        margins = set(map(frozenset, others))
        regressor = cls(
            tuple(
                build_covariate(variable, data, is_centered=set(product) - {variable} in margins)
                for variable in product
            )
        )
        if regressor.size > MAX_COEFFICIENT_COUNT:
            raise InputError(
                f"{regressor.name} has {regressor.size:,} coefficients, past the limit of "
                f"{MAX_COEFFICIENT_COUNT:,}. Write a factor with many levels as (1 | COLUMN)."
            )
        return regressor

    @property
    def name(self) -> str:
        return ":".join(covariate.name for covariate in self.covariates) or "1"

    @property
    def labels(self) -> list[str]:
        """The name of each coefficient."""
        combinations = cross_product(*(covariate.labels for covariate in self.covariates))
        return [":".join(labels) or "1" for labels in combinations]

    @property
    def size(self) -> int:
        return prod(len(covariate.labels) for covariate in self.covariates)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(covariate.column for covariate in self.covariates))

    @property
    def scale(self) -> float:
        return prod(covariate.scale for covariate in self.covariates)

    @property
    def basis(self) -> np.ndarray:
        """Free values × coefficients."""
        return reduce(np.kron, (covariate.basis for covariate in self.covariates), np.eye(1))

    @property
    def has_contrasts(self) -> bool:
        """Whether the coefficients are constrained to sum to zero."""
        return len(self.basis) < self.size

    def encode_rows(self, data: Table, columns: Collection[str] | None = None) -> SparseRows:
        """Rows × coefficients. Covariates outside `columns`, if given, are at their reference."""
        indices, values = SparseRows.from_dense(np.ones((len(data), 1)))
        for covariate in self.covariates:
            if columns is None or covariate.column in columns:
                rows = covariate.encode_rows(data)
            else:
                rows = SparseRows.from_dense(np.tile(covariate.encode_reference(), (len(data), 1)))
            indices = indices[:, :, None] * len(covariate.labels) + rows.indices[:, None]
            indices = indices.reshape(len(data), -1)
            values = (values[:, :, None] * rows.values[:, None]).reshape(len(data), -1)
        return SparseRows(indices, values)

    def split_levels(self) -> Iterator[Regressor]:
        """One regressor for each combination of the levels that do not sum to zero."""
        return map(Regressor, cross_product(*map(_split_factor, self.covariates)))


def _split_factor(covariate: Covariate) -> list[Covariate]:
    if not isinstance(covariate, Factor) or covariate.is_centered:
        return [covariate]
    return [
        Indicator(
            name=label,
            column=covariate.column,
            is_centered=False,
            factor=covariate,
            level_index=index,
        )
        for index, label in enumerate(covariate.labels)
    ]


@dataclass(frozen=True)
class Grouping:
    """The combinations of some columns' levels that a table has, each with its own effects."""

    columns: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]

    @property
    def name(self) -> str:
        return ":".join(self.columns)

    @property
    def labels(self) -> list[str]:
        return [":".join(level) for level in self.levels]

    def __len__(self) -> int:
        return len(self.levels)

    def find_levels(self, other: Grouping) -> np.ndarray:
        """The index here of each level of `other`, or -1."""
        index_of_level = {level: index for index, level in enumerate(self.levels)}
        return np.array([index_of_level.get(level, -1) for level in other.levels])


def group_rows(data: Table, columns: tuple[str, ...]) -> tuple[Grouping, np.ndarray]:
    """The grouping, and each row's level. A column that the table lacks has one level, ""."""
    codes = np.zeros((len(columns), len(data)), dtype=np.int64)
    names = [data.levels(column) if column in data else ("",) for column in columns]
    for index, column in enumerate(columns):
        if column in data:
            require_filled(data, column)
            codes[index] = np.maximum(data.codes(column), 0)
    if len(columns) == 1:
        return Grouping(columns, tuple(zip(names[0], strict=True))), codes[0]
    shape = tuple(map(len, names))
    level_of_row, combinations = pd.factorize(np.ravel_multi_index(tuple(codes), shape), sort=True)
    labels = map(np.take, names, np.unravel_index(combinations, shape), strict=True)
    levels = zip(*(column.tolist() for column in labels), strict=True)
    return Grouping(columns, tuple(levels)), level_of_row
