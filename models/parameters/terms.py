"""The definition of a parameter on a table, as the terms of one linear predictor.

    link(value) = group term + sum of coefficient terms + sum of random effects

PyMC construction, prediction, the log prior and the description all derive from these records.
A fit stores these variables:

    NAME                  the group's value; one per condition, if it varies by condition
    NAME_spread           SD between subjects, on the link scale; with a formula, of each effect
    NAME_spread_within    SD between one subject's conditions, if subjects have several
    NAME_by_subject       each subject's value
    NAME_coefficient      with a formula, the coefficients on the link scale
    NAME_GROUPING_effect  with a formula, the random effects on the link scale
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cogfit.models.parameters.declaration import Parameter
from cogfit.models.parameters.formulas.regressors import Grouping, Regressor
from cogfit.models.parameters.formulas.syntax import Formula
from cogfit.models.parameters.priors import Prior
from cogfit.models.parameters.supports import Range, ZeroSum

# The levels of these columns are a sample from a population, and get random effects.
UNIT_COLUMNS = ("subject", "concept")
# The dimension along which a variable holds several terms is its name with this suffix.
TERM_SUFFIX = "_term"

# What a prior is on: the value itself, contrasts along the parameter's last axis, or contrasts
# between the factor's levels on the link scale.
type Coding = Literal["value", "item contrasts", "level contrasts"]


@dataclass(frozen=True, kw_only=True)
class TermPrior:
    """The prior of a term, or of one `element` of it if the parameter has `element_scales`.

    keys: its names in a theory's `priors`, the most specific first.
    sampled_name: its free variable in the PyMC model.
    unit: the term's value where that variable is 1.
    """

    keys: tuple[str, ...]
    prior: Prior
    sampled_name: str
    unit: float
    element: int | None

    @property
    def key(self) -> str:
        return self.keys[0]


@dataclass(frozen=True, eq=False, kw_only=True)
class Term:
    """One summand of a linear predictor: `regressor` times its coefficients.

    name: the stored variable to which the priors belong.
    labels: the term's entries in that variable, or None if it is the variable's only term.
    prior_support: the range to which the priors are truncated.
    """

    name: str
    labels: tuple[str, ...] | None
    priors: tuple[TermPrior, ...]
    prior_support: Range
    regressor: Regressor


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupTerm(Term):
    """The group-level value, with an independent prior for each level of the factor.

    contrasts: the map between the sampled contrasts and values, or None if `coding` is "value".
    index: each unit's level of the factor, or None unless units are nested in the factor.
    """

    coding: Coding
    contrasts: ZeroSum | None
    index: np.ndarray | None


@dataclass(frozen=True, eq=False, kw_only=True)
class RandomEffect(Term):
    """Zero-mean normal coefficients for each level of `grouping`. `name` is their SD.

    block: effects of one parameter with the same block are correlated. None is independent.
    sums_to_zero: the mean over levels is removed, because another parameter absorbs it.
    """

    grouping: Grouping
    block: int | None
    sums_to_zero: bool

    @property
    def label(self) -> str:
        return format_effect_label(self.regressor, self.grouping)


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearPredictor:
    """A parameter with the user's settings applied. If it is fixed, it has no terms.

    unit: the column whose levels each get a stored value, such as "subject".
    factor: the column with independent group-level values, such as "condition".
    levels: the levels of those columns in the fitted table.
    """

    parameter: Parameter
    formula: Formula | None
    unit: str | None
    factor: str | None
    levels: Mapping[str, Sequence[str]]
    group: GroupTerm | None
    coefficients: tuple[Term, ...]
    effects: tuple[RandomEffect, ...]

    @property
    def fixed_terms(self) -> tuple[Term, ...]:
        """The terms that are not random effects."""
        return (self.group, *self.coefficients) if self.group else ()

    @property
    def terms(self) -> tuple[Term, ...]:
        return (*self.fixed_terms, *self.effects)

    @property
    def axes(self) -> tuple[str, ...]:
        """The dimensions of the variable `value_name`."""
        if not self.unit:
            return (self.factor,) if self.factor else ()
        is_crossed = self.factor and not self.formula and len(self.effects) > 1
        return (self.unit, str(self.factor)) if is_crossed else (self.unit,)

    @property
    def value_name(self) -> str:
        """The variable that holds each unit's values, or else the group's."""
        name = self.parameter.name
        return f"{name}_by_{self.unit}" if self.unit else name

    def get_effect_name(self, grouping: Grouping) -> str:
        """The variable that holds a formula's random effects for `grouping`."""
        return f"{self.parameter.name}_{_make_identifier(grouping)}_effect"

    def count_levels(self, column: str | None) -> int:
        return len(self.levels[column]) if column else 1

    def get_shape(self, axes: Sequence[str]) -> tuple[int, ...]:
        return tuple(map(self.count_levels, axes))


def format_effect_label(regressor: Regressor, grouping: Grouping) -> str:
    return f"{regressor.name} | {grouping.name}"


def get_grouping_dimension(grouping: Grouping) -> str:
    """A user's column gets a suffix, so that it cannot clash with another dimension."""
    if grouping.name in (*UNIT_COLUMNS, "condition"):
        return grouping.name
    return f"{_make_identifier(grouping)}_level"


def get_variable_name(key: str) -> str:
    """The stored variable to which the prior or value `key` belongs."""
    return key.partition("[")[0].strip()


def list_term_names(parameter: Parameter) -> list[str]:
    """Every `Term.name` that `parameter` can have, under any grouping or formula."""
    suffixes = ("", "_spread", "_spread_within", "_coefficient")
    return [parameter.name + suffix for suffix in suffixes]


def _make_identifier(grouping: Grouping) -> str:
    return re.sub(r"\W", "_", grouping.name)
