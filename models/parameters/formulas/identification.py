"""Rejection of the terms of a formula that a table cannot estimate."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import scipy.linalg
import scipy.sparse

from cogfit.datasets.table import Table, find_distinct_rows
from cogfit.models.parameters.design import convert_to_matrix
from cogfit.models.parameters.formulas.covariates import Factor, Indicator
from cogfit.models.parameters.formulas.regressors import Regressor, group_rows
from cogfit.models.parameters.terms import LinearPredictor, RandomEffect
from cogfit.utils.errors import InputError, format_names

# On the eigenvalues of the columns' correlation matrix.
RANK_TOLERANCE = 1e-10


def require_identified(predictor: LinearPredictor, data: Table) -> None:
    """Raise `InputError` for the first term that the scored trials cannot estimate."""
    name = predictor.parameter.name
    scored = data.subset(data.counts > 0)
    regressors = [term.regressor for term in predictor.fixed_terms]
    _reject_collinear_terms(name, regressors, scored)
    codes = {
        effect.grouping.name: group_rows(scored, effect.grouping.columns)[1]
        for effect in predictor.effects
    }
    for (first, first_codes), (second, second_codes) in combinations(codes.items(), 2):
        if _is_same_partition(first_codes, second_codes):
            raise InputError(
                f"In the formula of {name}, {first} and {second} group the trials of {data.name} "
                "in the same way. Keep one of them."
            )
    for effect in predictor.effects:
        if problem := _find_effect_problem(effect, regressors, codes[effect.grouping.name], scored):
            raise InputError(
                f"In the formula of {name}, ({effect.label}) cannot be estimated from "
                f"{data.name}: {problem}"
            )
    for first_effect, second_effect in combinations(predictor.effects, 2):
        if first_effect.block is not None and first_effect.block == second_effect.block:
            level_of_row = codes[first_effect.grouping.name]
            _require_shared_level(name, first_effect, second_effect, level_of_row, scored)


def _reject_collinear_terms(parameter: str, regressors: Sequence[Regressor], data: Table) -> None:
    matrices = [convert_to_matrix(term.encode_rows(data), term.size) for term in regressors]
    design = scipy.sparse.hstack(matrices)
    basis = scipy.linalg.block_diag(*(term.basis / term.scale for term in regressors))
    gram = basis @ (design.T @ design).toarray() @ basis.T
    norms = np.sqrt(np.maximum(np.diag(gram), RANK_TOLERANCE))
    gram /= np.outer(norms, norms)
    owners = np.repeat(np.arange(len(regressors)), [len(term.basis) for term in regressors])
    for index, regressor in enumerate(regressors):
        size = np.count_nonzero(owners <= index)
        eigenvalues, eigenvectors = np.linalg.eigh(gram[:size, :size])
        is_involved = (np.abs(eigenvectors[:, eigenvalues < RANK_TOLERANCE]) > 1e-4).any(axis=1)
        if not is_involved.any():
            continue
        others = [regressors[i].name for i in np.unique(owners[:size][is_involved]) if i < index]
        names = format_names("the intercept" if other == "1" else other for other in others)
        remedy = "Remove one of them."
        if len(regressor.covariates) > 1:
            remedy = "Write an interaction with *, and only if all its combinations have trials."
        raise InputError(
            f"In the formula of {parameter}, {regressor.name} is collinear with "
            f"{names or 'itself'} in {data.name}. {remedy}"
        )


def _is_same_partition(first: np.ndarray, second: np.ndarray) -> bool:
    return np.array_equal(find_distinct_rows(first)[1], find_distinct_rows(second)[1])


def _find_effect_problem(
    effect: RandomEffect, regressors: Sequence[Regressor], level_of_row: np.ndarray, data: Table
) -> str:
    grouping = effect.grouping.name
    level_count = len(np.unique(level_of_row))
    if level_count < 2:
        return f"it has one {grouping}. Remove the term."
    if level_count == data.trials:
        return f"each {grouping} has one trial. Remove the term."
    for covariate in effect.regressor.covariates:
        is_constant = _is_same_partition(
            level_of_row, find_distinct_rows(level_of_row, data.codes(covariate.column))[1]
        )
        if covariate.is_centered and is_constant:
            return f"{covariate.name} is constant within each {grouping}. Keep it outside the (|)."
    for regressor in regressors:
        factors = [covariate for covariate in regressor.covariates if isinstance(covariate, Factor)]
        if effect.regressor.covariates or not 0 < len(factors) == len(regressor.covariates):
            continue
        cells = find_distinct_rows(*(data.codes(factor.column) for factor in factors))[1]
        if _is_same_partition(cells, level_of_row):
            return f"{regressor.name} gives each {grouping} its own value. Keep one of the two."
    return ""


def _require_shared_level(
    parameter: str, first: RandomEffect, second: RandomEffect, level_of_row: np.ndarray, data: Table
) -> None:
    """A correlation needs some level in which both effects apply."""
    effects = (first, second)
    covariates = [covariate for effect in effects for covariate in effect.regressor.covariates]
    if not any(isinstance(covariate, Indicator) for covariate in covariates):
        return
    first_levels, second_levels = (
        level_of_row[effect.regressor.encode_rows(data).values.any(axis=1)] for effect in effects
    )
    if not np.isin(first_levels, second_levels).any():
        raise InputError(
            f"In the formula of {parameter}, no {first.grouping.name} of {data.name} has both "
            f"{first.regressor.name} and {second.regressor.name}, so their correlation cannot be "
            "estimated. Write || in place of |."
        )
