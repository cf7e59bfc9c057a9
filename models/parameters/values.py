"""Validation of the values that a user gives to `fix` and to `simulate`."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from cogfit.models.parameters.declaration import FixedValue
from cogfit.models.parameters.keys import find_setting
from cogfit.models.parameters.prediction import convert_to_prior_scale
from cogfit.models.parameters.supports import Simplex
from cogfit.models.parameters.terms import GroupTerm, LinearPredictor, RandomEffect, Term
from cogfit.models.tensors import Arrays
from cogfit.utils.errors import InputError, require_known

# Stands for a share of 0, whose log contrasts are infinite.
MIN_SHARE = 1e-100


def convert_group_values(predictor: LinearPredictor, value: FixedValue) -> np.ndarray:
    """Return levels × the parameter's shape, with a single level unless `value` is a mapping."""
    parameter = predictor.parameter
    items = _order_by_level(predictor, value) if isinstance(value, Mapping) else [value]
    try:
        values = np.array([np.broadcast_to(item, parameter.shape) for item in items], dtype=float)
    except (TypeError, ValueError) as error:
        expected = f"numbers in the shape {parameter.shape}" if parameter.shape else "a number"
        raise InputError(f"{parameter.name} must be fixed at {expected}, not {value!r}.") from error
    lower = parameter.domain.lower
    upper = parameter.domain.upper
    if not (np.isfinite(values) & (values >= lower) & (values <= upper)).all():
        raise InputError(f"Fix {parameter.name} between {lower:g} and {upper:g}, not at {value!r}.")
    return values


def list_value_keys(predictor: LinearPredictor) -> list[str]:
    """The keys by which `convert_term_values` finds values."""
    return [key for term in predictor.terms for entry in term.priors for key in entry.keys]


def convert_term_values(predictor: LinearPredictor, values: Mapping[str, FixedValue]) -> Arrays:
    """Return the free variables that give the terms named in `values` those values."""
    variables = {}
    for term in predictor.terms:
        for entry in term.priors:
            if not (setting := find_setting(values, entry.keys)):
                continue
            stored = _convert_stored_value(predictor, term, *setting)
            free_values = convert_to_prior_scale(predictor, term, stored[None])[0]
            if entry.element is not None:
                free_values = free_values[..., entry.element]
            # A relative parameter without a factor has no free variable.
            if free_values.size:
                variables[entry.sampled_name] = np.asarray(free_values / entry.unit)
    return variables


def _convert_stored_value(
    predictor: LinearPredictor, term: Term, key: str, value: FixedValue
) -> np.ndarray:
    """`value` in the shape that a fit stores for one draw of `term`."""
    parameter = predictor.parameter
    if isinstance(term, GroupTerm):
        values = convert_group_values(predictor, value)
        if isinstance(parameter.domain, Simplex):
            values = np.maximum(values, MIN_SHARE)
        if not predictor.factor:
            return values[0]
        return np.broadcast_to(values, (term.regressor.size, *parameter.shape))
    is_sd = isinstance(term, RandomEffect)
    shape = (term.regressor.size, *parameter.shape)
    if is_sd:
        shape = parameter.shape if parameter.element_scales else ()
    try:
        values = np.asarray(value, dtype=float)
        if not is_sd and values.ndim == 0 and len(term.regressor.basis) == 1:
            # One number for a factor with two levels is the coefficient of the first.
            values = values * np.sign(term.regressor.basis).reshape(-1, *[1] * len(parameter.shape))
        values = np.broadcast_to(values, shape)
    except (TypeError, ValueError) as error:
        raise InputError(f"{key} must be numbers in the shape {shape}, not {value!r}.") from error
    if not np.isfinite(values).all() or (is_sd and not (values > 0).all()):
        raise InputError(
            f"{key} must be a {'positive' if is_sd else 'finite'} number, not {value!r}."
        )
    if not is_sd:
        free_values = convert_to_prior_scale(predictor, term, values[None])[0]
        restored = (term.regressor.basis.T @ free_values).reshape(-1, *parameter.link_shape)
        if not np.allclose(parameter.domain.expand_contrasts(restored), values):
            raise InputError(
                f"{key} must be numbers in the shape {shape} that sum to zero over the levels, "
                f"not {value!r}."
            )
    return values


def _order_by_level(predictor: LinearPredictor, value: Mapping[str, ArrayLike]) -> list[ArrayLike]:
    name = predictor.parameter.name
    if not predictor.factor:
        raise InputError(f"{name} does not vary by condition here. Give one value.")
    levels = predictor.levels[predictor.factor]
    by_level = {str(level): item for level, item in value.items()}
    require_known(f"{predictor.factor} in the fixed values of {name}", by_level, levels)
    require_known(f"fixed value of {name} for", levels, by_level)
    return [by_level[level] for level in levels]
