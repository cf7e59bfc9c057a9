"""The terms of a parameter's linear predictor, from its formula or from the columns in `by`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import starmap

import numpy as np

from cogfit.datasets.table import Table
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.parameters.formulas.covariates import Factor
from cogfit.models.parameters.formulas.regressors import Grouping, Regressor, group_rows
from cogfit.models.parameters.formulas.syntax import INTERCEPT, Formula
from cogfit.models.parameters.keys import find_setting, list_keys
from cogfit.models.parameters.priors import Prior
from cogfit.models.parameters.supports import POSITIVE, Range, ZeroSum, make_zero_sum_basis
from cogfit.models.parameters.terms import (
    UNIT_COLUMNS,
    Coding,
    GroupTerm,
    LinearPredictor,
    RandomEffect,
    Term,
    TermPrior,
    format_effect_label,
)
from cogfit.utils.errors import InputError, format_names


def specify_predictor(
    parameter: Parameter, formula: Formula | None, data: Table, priors: Mapping[str, str]
) -> LinearPredictor:
    """`priors` override the defaults, by key. A formula takes the place of `parameter.by`."""
    builder = _TermBuilder(parameter, data, priors)
    return builder.expand_formula(formula) if formula else builder.expand_columns()


@dataclass(frozen=True)
class _TermBuilder:
    parameter: Parameter
    data: Table
    priors: Mapping[str, str]

    def expand_columns(self) -> LinearPredictor:
        """`0 + factor + (1 | unit)`, and an effect of each unit's levels if it has several."""
        parameter = self.parameter
        unit, factor = _split_grouping_columns(parameter)
        group = None
        effects = []
        if parameter.fixed is None:
            level_of_unit = (
                _find_nested_levels(self.data, unit, factor) if unit and factor else None
            )
            group = self._build_group_term(factor, level_of_unit)
            if unit:
                grouping = group_rows(self.data, (unit,))[0]
                effects.append(self._build_effect("spread", Regressor(), grouping))
            if unit and factor and level_of_unit is None:
                effects.append(self._build_effect("spread_within", group.regressor, grouping))
        return LinearPredictor(
            parameter=parameter,
            formula=None,
            unit=unit,
            factor=factor,
            levels={column: self.data.levels(column) for column in parameter.by},
            group=group,
            coefficients=(),
            effects=tuple(effects),
        )

    def expand_formula(self, formula: Formula) -> LinearPredictor:
        margins = [INTERCEPT, *formula.products]
        regressors = [
            Regressor.from_product(product, margins, self.data)
            for product in formula.products
            if product != INTERCEPT
        ]
        factor = None if INTERCEPT in formula.products else self._pop_factor(regressors)
        effects = self._build_formula_effects(formula)
        groupings = {effect.grouping.name for effect in effects}
        unit = next((column for column in UNIT_COLUMNS if column in groupings), None)
        return LinearPredictor(
            parameter=self.parameter,
            formula=formula,
            unit=unit,
            factor=factor,
            levels={column: self.data.levels(column) for column in (unit, factor) if column},
            group=self._build_group_term(factor, None),
            coefficients=tuple(starmap(self._build_coefficient_term, enumerate(regressors))),
            effects=tuple(effects),
        )

    def _pop_factor(self, regressors: list[Regressor]) -> str:
        """Remove the first factor, whose levels take the place of the intercept."""
        for regressor in regressors:
            if [type(covariate) for covariate in regressor.covariates] == [Factor]:
                regressors.remove(regressor)
                return regressor.covariates[0].column
        raise InputError(
            f"The formula of {self.parameter.name} needs an intercept, or a factor to take its "
            "place. Remove the 0 or the -1."
        )

    def _build_formula_effects(self, formula: Formula) -> list[RandomEffect]:
        effects: list[RandomEffect] = []
        groupings: dict[frozenset[str], Grouping] = {}
        for block, part in enumerate(formula.random_parts):
            columns = frozenset(part.grouping)
            grouping = groupings.setdefault(columns, group_rows(self.data, part.grouping)[0])
            siblings = (other for other in formula.random_parts if set(other.grouping) == columns)
            margins = [product for other in siblings for product in other.products]
            for product in part.products:
                regressor = Regressor.from_product(product, margins, self.data)
                if list(map(frozenset, margins)).count(frozenset(product)) > 1:
                    raise InputError(
                        f"The formula of {formula.parameter} has "
                        f"({format_effect_label(regressor, grouping)}) twice. An intercept is "
                        "implied, unless it is removed as in (0 + x | subject)."
                    )
                for level in regressor.split_levels():
                    effect = self._build_effect("spread", level, grouping, len(effects))
                    effects.append(replace(effect, block=block if part.is_correlated else None))
        return effects

    def _build_group_term(self, factor: str | None, index: np.ndarray | None) -> GroupTerm:
        parameter = self.parameter
        regressor = Regressor()
        if factor:
            levels = self.data.levels(factor)
            indicators = Factor(name=factor, column=factor, is_centered=False, levels=levels)
            regressor = Regressor((indicators,))
        coding: Coding = "value"
        contrasts = None
        if parameter.relative:
            coding = "level contrasts"
            contrasts = ZeroSum(make_zero_sum_basis(regressor.size))
        elif isinstance(parameter.domain, ZeroSum):
            coding = "item contrasts"
            contrasts = parameter.domain
        sampled_name = f"{parameter.name}_contrasts" if contrasts else parameter.name
        return GroupTerm(
            name=parameter.name,
            labels=None,
            priors=self._select_priors(
                parameter.name, None, sampled_name, Prior.parse(parameter.prior), regressor
            ),
            prior_support=self._get_prior_support(),
            regressor=regressor,
            coding=coding,
            contrasts=contrasts,
            index=index,
        )

    def _get_prior_support(self) -> Range:
        support = self.parameter.domain
        return support if isinstance(support, Range) and not self.parameter.relative else Range()

    def _build_coefficient_term(self, index: int, regressor: Regressor) -> Term:
        name = f"{self.parameter.name}_coefficient"
        width = Prior.parse(self.parameter.prior).compute_link_width(self._get_prior_support())
        default = Prior("Normal", (0.0, width))
        priors = self._select_priors(name, regressor.name, f"{name}_{index}", default, regressor)
        for entry in priors:
            if regressor.has_contrasts and not entry.prior.is_symmetric:
                raise InputError(
                    f"The coefficients of {entry.key} sum to zero, so their prior must be a "
                    f"Normal or StudentT with a mean of 0, not {entry.prior}."
                )
        return Term(
            name=name,
            labels=tuple(regressor.labels),
            priors=priors,
            prior_support=Range(),
            regressor=regressor,
        )

    def _build_effect(
        self, suffix: str, regressor: Regressor, grouping: Grouping, index: int | None = None
    ) -> RandomEffect:
        """`index` is the effect's position in a formula."""
        name = f"{self.parameter.name}_{suffix}"
        label = None if index is None else format_effect_label(regressor, grouping)
        sampled_name = name if index is None else f"{name}_{index}"
        default = Prior.parse(self.parameter.spread)
        return RandomEffect(
            name=name,
            labels=None if label is None else (label,),
            priors=self._select_priors(name, label, sampled_name, default, regressor),
            prior_support=POSITIVE,
            regressor=regressor,
            grouping=grouping,
            block=None,
            sums_to_zero=self.parameter.relative and (index is None or not regressor.covariates),
        )

    def _select_priors(
        self, name: str, label: str | None, sampled_name: str, default: Prior, regressor: Regressor
    ) -> tuple[TermPrior, ...]:
        """`default` is the prior of the free variable."""

        def select_prior(element: int | None, item: str | None, scale: float) -> TermPrior:
            keys = list_keys(name, label, item)
            setting = find_setting(self.priors, keys)
            unit = scale / regressor.scale
            return TermPrior(
                keys=keys,
                prior=Prior.parse(setting[1]) if setting else default.rescale(unit),
                unit=unit,
                sampled_name=sampled_name if element is None else f"{sampled_name}_item{element}",
                element=element,
            )

        scales: Sequence[float] = self.parameter.element_scales
        if not scales:
            return (select_prior(None, None, 1.0),)
        (items,) = self.parameter.dims.values()
        return tuple(map(select_prior, range(len(items)), items, scales, strict=True))


def _split_grouping_columns(parameter: Parameter) -> tuple[str | None, str | None]:
    """The unit and the factor."""
    units = [column for column in parameter.by if column in UNIT_COLUMNS]
    factors = [column for column in parameter.by if column not in UNIT_COLUMNS]
    if len(units) > 1 or len(factors) > 1:
        terms = [" * ".join(factors) or "1", *(f"(1 | {unit})" for unit in units)]
        raise InputError(
            f"{parameter.name} can vary by one of {format_names(UNIT_COLUMNS)} and one other "
            f"column, not by {format_names(parameter.by)}. Use a formula: "
            f'--formula "{parameter.name} ~ {" + ".join(terms)}" (in Python, formulas=).'
        )
    return next(iter(units), None), next(iter(factors), None)


def _find_nested_levels(data: Table, unit: str, factor: str) -> np.ndarray | None:
    """Each unit's level of `factor`, or None if some unit has more than one."""
    is_filled = data.codes(factor) >= 0
    unit_codes = data.codes(unit)[is_filled]
    level_codes = data.codes(factor)[is_filled]
    level_of_unit = np.zeros(len(data.levels(unit)), dtype=np.int64)
    level_of_unit[unit_codes] = level_codes
    return level_of_unit if (level_of_unit[unit_codes] == level_codes).all() else None
