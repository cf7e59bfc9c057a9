"""Refits of a theory without some of its responses."""

from dataclasses import replace

import numpy as np
import xarray as xr

from cogfit.inference.sampling.sampler import sample_posterior
from cogfit.inference.scoring.scores import stack_chains
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.nuts.retry import ConvergenceCriterion
from cogfit.models.nuts.settings import Sampling

# A refit estimates only a predictive mean, which needs fewer effective draws than an interval.
REFIT_CRITERION = ConvergenceCriterion(max_rhat=1.05, divergence_rate_limit=0.005)


def get_refit_settings(fitted: Sampling) -> Sampling:
    return replace(fitted, chains=2, draws=1000, retries=0)


def refit_without(
    likelihood: Likelihood, held_counts: np.ndarray, sampling: Sampling, seed: int
) -> tuple[xr.Dataset, bool]:
    """The draws without `held_counts` responses of each row, and whether they converged.

    The theory still sees all rows. A refit gets one more retry than `sampling.retries`.
    """
    run = sample_posterior(
        likelihood.replace_counts(likelihood.data.counts - held_counts),
        replace(sampling, retries=sampling.retries + 1),
        seed,
        cores=1,
        criterion=REFIT_CRITERION,
    )
    return stack_chains(run.posterior), REFIT_CRITERION.has_converged(run.convergence)
