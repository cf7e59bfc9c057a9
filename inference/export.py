"""Fits in ArviZ's terms."""

import logging
import warnings
from collections.abc import Sequence

import arviz_stats
import numpy as np
import pandas as pd
import xarray as xr

from cogfit.inference.diagnostics.bounds import ActiveBound
from cogfit.inference.prediction.prior import draw_from_prior, make_predictive
from cogfit.inference.scoring.scores import map_outcome_blocks, stack_chains
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.responses.layouts.base import Responses
from cogfit.models.tensors import Arrays
from cogfit.utils.errors import InputError

MAX_EXPANDED_VALUES = 100_000_000
PRIOR_DRAW_COUNT = 500
# ArviZ refuses a response whose likelihood is the same at every draw, so it gets this much slope.
RAMP = 1e-9


def build_prior_groups(
    likelihood: Likelihood, posterior: xr.Dataset, seed: int
) -> dict[str, xr.Dataset]:
    prior = draw_from_prior(likelihood, PRIOR_DRAW_COUNT, seed)
    return {
        "prior": prior.expand_dims(chain=[0]),
        "log_prior": _compute_log_prior(likelihood, posterior),
    }


def build_trial_groups(
    likelihood: Likelihood, posterior: xr.Dataset, prior: xr.Dataset, seed: int
) -> dict[str, xr.Dataset]:
    """The groups that have a value for each trial."""
    draws = stack_chains(posterior)
    draw_count = draws.sizes["draw"]
    trial_count = likelihood.data.trials
    if draw_count * trial_count > MAX_EXPANDED_VALUES:
        raise InputError(
            f"{draw_count:,} draws × {trial_count:,} trials is past the limit of "
            f"{MAX_EXPANDED_VALUES:,} values. Use fit.loo(), fit.pointwise() and fit.predict(), "
            "or fit.to_arviz(trials=False) for the parameters alone."
        )
    scored = likelihood.scored_responses
    by_outcome = np.concatenate(map_outcome_blocks(likelihood, draws, lambda block, _: block))
    by_outcome[np.ptp(by_outcome, axis=1) < RAMP] += np.linspace(-RAMP, RAMP, draw_count)
    by_trial = by_outcome.T[:, likelihood.outcomes.index_of_entry.repeat(scored.count)]
    log_likelihood = _build_dataset({"response": by_trial}, posterior)
    # `loo_pit` looks up a log-likelihood under each observed name. As coordinates, these copies of
    # the joint one are hidden from `loo` and `psense`, which take the data variables.
    joint = log_likelihood["response"].variable
    log_likelihood = log_likelihood.assign_coords(dict.fromkeys(scored.measures, joint))
    observed = {name: ("trial", a.repeat(scored.count)) for name, a in _get_columns(scored).items()}
    groups = {
        "log_likelihood": log_likelihood,
        "posterior_predictive": _simulate_trials(likelihood, posterior, seed),
        "prior_predictive": _simulate_trials(likelihood, prior, seed),
        "observed_data": xr.Dataset(observed),
    }
    rows = likelihood.scored_rows.repeat(scored.count)
    coordinates = {"trial": np.arange(trial_count), "row": ("trial", rows)}
    return {name: group.assign_coords(coordinates) for name, group in groups.items()}


def compute_prior_sensitivity(
    likelihood: Likelihood,
    posterior: xr.Dataset,
    log_likelihood: np.ndarray,
    bounds: Sequence[ActiveBound],
) -> pd.DataFrame:
    """ArviZ's power-scaling summary. `log_likelihood` is that of all the data, at each draw."""
    varying_names = [
        name
        for name in likelihood.free_names
        if np.ptp(posterior[name].to_numpy(), axis=(0, 1)).all()
    ]
    if not varying_names:
        return pd.DataFrame()
    groups = {
        "posterior": posterior[varying_names],
        "log_prior": _compute_log_prior(likelihood, posterior),
        "log_likelihood": _build_dataset({"total": log_likelihood}, posterior),
    }
    table = _summarize_power_scaling(xr.DataTree.from_dict(groups))
    # Power-scaling leaves a bound where it is, and so cannot reveal its effect.
    variables = table["parameter"].str.partition("[")[0]
    for bound in bounds:
        diagnosis = f"{bound.origin} at {bound.value:g} decides it"
        table.loc[variables == bound.parameter, "diagnosis"] = diagnosis
    return table


def _summarize_power_scaling(tree: xr.DataTree) -> pd.DataFrame:
    # ArviZ also logs its diagnosis, which the table has already.
    logger = logging.getLogger("arviz_stats.psense")
    was_disabled = logger.disabled
    logger.disabled = True
    try:
        # It warns that it cannot smooth the constant weights of a uniform prior.
        with warnings.catch_warnings(action="ignore"):
            return arviz_stats.psense_summary(tree).rename_axis("parameter").reset_index()
    finally:
        logger.disabled = was_disabled


def _compute_log_prior(likelihood: Likelihood, posterior: xr.Dataset) -> xr.Dataset:
    """Of each parameter's group-level priors, as power-scaling needs it."""
    log_priors = likelihood.parameter_models.compute_log_priors(stack_chains(posterior))
    return _build_dataset(log_priors, posterior)


def _simulate_trials(likelihood: Likelihood, parameters: xr.Dataset, seed: int) -> xr.Dataset:
    predictive = make_predictive(likelihood, stack_chains(parameters), seed)
    scored = likelihood.scored_responses
    cells = scored.group.repeat(scored.count)
    simulator = likelihood.layout.bind_trial_simulator(predictive.evaluator, cells)
    experiments = [_get_columns(responses) for responses in predictive.map_draws(simulator)]
    arrays = {name: np.array([columns[name] for columns in experiments]) for name in experiments[0]}
    return _build_dataset(arrays, parameters)


def _get_columns(responses: Responses) -> Arrays:
    return {"response": responses.response, **responses.measures}


def _build_dataset(arrays: Arrays, parameters: xr.Dataset) -> xr.Dataset:
    """From arrays over draws, or draws × trials, with the chains and draws of `parameters`."""
    shape = (parameters.sizes["chain"], parameters.sizes["draw"])
    variables = {
        name: (("chain", "draw", "trial")[: array.ndim + 1], array.reshape(shape + array.shape[1:]))
        for name, array in arrays.items()
    }
    return xr.Dataset(variables, {dim: parameters[dim] for dim in ("chain", "draw")})
