"""Simulations before any fit: from the priors, or from chosen values."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from cogfit.datasets.catalog.registry import convert_to_table
from cogfit.datasets.table import Table
from cogfit.inference.prediction.predictive import Predictive, get_default_draw_count
from cogfit.inference.scoring.scores import extract_parameter_values
from cogfit.models.kernel.compilation import INTERPRETED_MODE
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.likelihood.pymc_model import build_model
from cogfit.models.parameters.declaration import FixedValue
from cogfit.models.theory import Theory
from cogfit.utils.progress import show_progress

# A simulated table's note lists the values of parameters up to this size.
MAX_LISTED_SIZE = 12


def prior_predictive(
    theory: Theory,
    data: Table | pd.DataFrame,
    *,
    draws: int | None = None,
    seed: int = 0,
    values: Mapping[str, FixedValue] | None = None,
) -> Predictive:
    """Simulate a table's trials with parameters drawn from the priors.

    Parameters
    ----------
    theory : Theory
    data : Table or pandas.DataFrame
        The trials, with or without responses.
    draws : int, optional
        The number of simulated experiments. By default 100 to 500, by the table's size.
    seed : int, default 0
    values : dict, optional
        Group-level values to use in place of their priors.

    Returns
    -------
    Predictive

    Examples
    --------
    >>> import cogfit
    >>> from cogfit.models import Luce
    >>> cogfit.prior_predictive(Luce(), cogfit.datasets.load("example"), draws=20).draws
    20
    """
    likelihood = Likelihood(theory, convert_to_table(data))
    prior = draw_from_prior(likelihood, draws or get_default_draw_count(likelihood), seed, values)
    return make_predictive(likelihood, prior, seed)


def simulate(
    theory: Theory,
    design: Table | pd.DataFrame,
    *,
    values: Mapping[str, FixedValue] | None = None,
    seed: int = 0,
) -> Table:
    """Simulate one experiment.

    Parameters
    ----------
    theory : Theory
    design : Table or pandas.DataFrame
        The trials. Any responses are replaced.
    values : dict, optional
        True group-level values. Other parameters are drawn from their priors.
    seed : int, default 0

    Returns
    -------
    Table
        It is marked as simulated, and its notes give the true values.

    Examples
    --------
    >>> import cogfit
    >>> from cogfit.models import Luce
    >>> design = cogfit.design("menus", subjects=2)
    >>> cogfit.simulate(Luce(), design, values={"sensitivity": 1.0}).trials
    480
    """
    likelihood = Likelihood(theory, convert_to_table(design).design())
    prior = draw_from_prior(likelihood, 1, seed, values)
    table = next(make_predictive(likelihood, prior, seed).iterate_experiments())
    listed = [
        f"{name} = {np.round(prior[name].values[0], 4).tolist()}"
        for name in likelihood.free_names
        if prior[name].size <= MAX_LISTED_SIZE
    ]
    return replace(table, notes=(f"Simulated with {'; '.join(listed) or 'fixed parameters'}",))


def make_predictive(likelihood: Likelihood, draws: xr.Dataset, seed: int) -> Predictive:
    return Predictive(likelihood, extract_parameter_values(likelihood, draws), seed)


def draw_from_prior(
    likelihood: Likelihood,
    draw_count: int,
    seed: int,
    values: Mapping[str, FixedValue] | None = None,
) -> xr.Dataset:
    """Draws of the stored variables. Those in `values` are set, and not drawn."""
    interventions = likelihood.parameter_models.convert_values(values or {})
    model = build_model(likelihood)
    if interventions:
        model = pm.do(model, interventions, make_interventions_shared=False)
    names = likelihood.variables
    variables = [model[name] for name in names]
    with show_progress("Drawing from the priors", None, only_if_slow=True):
        # For a single draw, PyMC would omit the axis of draws.
        arrays = (
            pm.draw(variables, max(draw_count, 2), seed, mode=INTERPRETED_MODE) if names else []
        )
    dims = {name: model.named_vars_to_dims.get(name, ()) for name in names}
    coordinates = {dim: list(model.coords[dim]) for name in names for dim in dims[name]}
    data_variables = {
        name: (("draw", *dims[name]), array[:draw_count])
        for name, array in zip(names, arrays, strict=True)
    }
    return xr.Dataset(data_variables, coordinates | {"draw": range(draw_count)})
