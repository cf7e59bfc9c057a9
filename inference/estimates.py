"""Tables of estimates from a posterior."""

from itertools import combinations

import pandas as pd
import xarray as xr

from cogfit.inference.diagnostics.convergence import Convergence, flatten_posterior
from cogfit.inference.intervals import compute_interval
from cogfit.inference.regression.effects import tabulate_effect_contrasts
from cogfit.inference.scoring.scores import stack_chains
from cogfit.models.likelihood.cells import Likelihood

# Of the arrays from `flatten_posterior`.
SAMPLE_AXES = (1, 2)


def summarize_posterior(posterior: xr.Dataset, convergence: Convergence) -> pd.DataFrame:
    labels, values = flatten_posterior(posterior)
    lower, upper = compute_interval(values, SAMPLE_AXES)
    table = labels.assign(
        mean=values.mean(SAMPLE_AXES), sd=values.std(SAMPLE_AXES), lower=lower, upper=upper
    )
    return table.join(convergence.table[["r_hat", "ess_bulk", "ess_tail"]])


def tabulate_contrasts(likelihood: Likelihood, posterior: xr.Dataset) -> pd.DataFrame:
    tables = [
        _summarize_contrast(posterior[model.name], model.factor, first, second)
        for model in likelihood.parameter_models
        if model.factor and model.priors and not model.predictor.formula
        for first, second in combinations(model.levels[model.factor], 2)
    ]
    tables.append(tabulate_effect_contrasts(likelihood, stack_chains(posterior)))
    table = pd.concat(tables, ignore_index=True)
    labels = table.select_dtypes(exclude="number").fillna("")
    return labels.loc[:, labels.ne("").any()].join(table.select_dtypes("number"))


def _summarize_contrast(draws: xr.DataArray, factor: str, first: str, second: str) -> pd.DataFrame:
    difference = draws.sel({factor: first}, drop=True) - draws.sel({factor: second}, drop=True)
    labels, values = flatten_posterior(difference.to_dataset())
    lower, upper = compute_interval(values, SAMPLE_AXES)
    return labels.assign(
        contrast=f"{first} − {second}",
        mean=values.mean(SAMPLE_AXES),
        lower=lower,
        upper=upper,
        p_positive=(values > 0).mean(SAMPLE_AXES),
    )
