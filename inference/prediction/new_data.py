"""A posterior applied to new trials and new subjects."""

from dataclasses import replace

import numpy as np
import xarray as xr

from cogfit.datasets.sequences import include_order_columns, is_learning_table
from cogfit.datasets.table import Table, make_categorical
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.parameters.prediction import DrawnValues
from cogfit.utils.errors import InputError, format_names, require_known


def apply_to_new_data(
    fitted: Likelihood, draws: xr.Dataset, data: Table, seed: int, new_subjects: bool
) -> tuple[Likelihood, dict[str, DrawnValues]]:
    """The likelihood of `data`, and the parameter values for its rows at each draw."""
    is_fitted_data = data is fitted.data
    if not is_fitted_data:
        if is_learning_table(data) and "training" in fitted.data.extras:
            raise InputError(
                f"{fitted.theory.title} was fitted to training and test rows, and {data.name} "
                "gives feedback on each trial. Give it a `phase` of training or test on each row."
            )
        data = replace(data, extras={**fitted.data.extras, **data.extras})
        data = _include_covariates(_derive_columns(data, fitted), fitted)
        if fitted.theory.sequential:
            data = include_order_columns(data)
        data = _align_levels(data, fitted)
        fitted.theory.validate_new_data(fitted.data.design(), data.design())
    rng = np.random.default_rng(seed)
    values, groups = fitted.parameter_models.predict_values(
        draws, data, rng, new_subjects=new_subjects
    )
    prepared = fitted.prepared if is_fitted_data else None
    return Likelihood(fitted.theory, data, prepared, fitted.parameter_models, groups), values


def _derive_columns(data: Table, fitted: Likelihood) -> Table:
    """Add the columns that the fit derived, but not those that it took from the user's table."""
    derived = fitted.theory.derive_columns(data).rows
    names = [name for name in derived if name not in data]
    rows = fitted.data.rows
    reference = fitted.theory.derive_columns(replace(fitted.data, rows=rows.drop(columns=names)))
    return data.assign(**{n: derived[n] for n in names if rows[n].equals(reference.rows.get(n))})


def _include_covariates(data: Table, fitted: Likelihood) -> Table:
    """A grouping may be absent: all trials then belong to one new level of it."""
    terms = [term for model in fitted.parameter_models for term in model.predictor.terms]
    covariates = {column for term in terms for column in term.regressor.columns}
    populations = fitted.parameter_models.populations
    groupings = {
        column for population in populations for column in population.grouping.columns
    } - covariates
    available = {name.casefold() for name in data.spare.check_alignment(data.rows).names}
    absent = {column for column in groupings if column.casefold() not in available}
    return data.include_columns([c for c in fitted.theory.required_columns if c not in absent])


def _align_levels(data: Table, fitted: Likelihood) -> Table:
    """Number labels, features and any levels with a parameter of their own as the fit did."""
    reference = fitted.data
    require_known("response (the fit has not met it)", data.labels, reference.labels)
    features = reference.list_columns("feature")
    if set(data.list_columns("feature")) != set(features):
        raise InputError(f"New trials need the fitted features: {format_names(features)}.")
    columns = {"response": make_categorical(data.rows["response"], reference.labels)}
    if is_learning_table(data):
        columns["label"] = make_categorical(data.rows["label"], reference.labels)
    if data.list_columns("role"):
        for name in reference.list_columns("role"):
            require_known("role", data.levels(name), reference.roles[0])
            columns[name] = make_categorical(data.rows[name], reference.roles[0])
    if data.labels != reference.labels and "options" not in data:
        columns["options"] = make_categorical(["|".join(data.labels)] * len(data))
    for model in fitted.parameter_models:
        for dim in model.parameter.dims.keys() & set(reference.rows.columns) - {"response"}:
            levels = reference.levels(dim)
            require_known(f"{dim} (each has its own {model.name})", data.levels(dim), levels)
            columns[dim] = make_categorical(data.rows[dim], levels)
    rows = data.rows.assign(**columns)
    shared_columns = [name for name in reference.rows if name in rows]
    rows = rows[shared_columns + [name for name in rows if name not in shared_columns]]
    return replace(data, rows=rows)
