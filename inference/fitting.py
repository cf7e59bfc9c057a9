"""From a theory and a table to a fit."""

import secrets
import sys

import pandas as pd

from cogfit.datasets.catalog.registry import convert_to_table
from cogfit.datasets.table import Table
from cogfit.inference.fit import Fit
from cogfit.inference.sampling.sampler import sample_posterior
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.nuts.settings import Sampling
from cogfit.models.parameters.description import tabulate_priors
from cogfit.models.theory import Theory
from cogfit.utils.cache.arrays import get_library_versions
from cogfit.utils.errors import InputError


def fit(
    theory: Theory,
    data: Table | pd.DataFrame,
    *,
    seed: int | None = None,
    draws: int = Sampling.draws,
    tune: int = Sampling.tune,
    chains: int = Sampling.chains,
    target_accept: float = Sampling.target_accept,
    low_rank: bool | None = None,
    retries: int = Sampling.retries,
    cores: int | None = None,
    progress: bool = True,
) -> Fit:
    """Sample a theory's posterior with NUTS.

    Parameters
    ----------
    theory : Theory
    data : Table or pandas.DataFrame
        The trials with their responses.
    seed : int, optional
        One seed gives one result, on any number of cores. By default, one is drawn and recorded.
    draws, tune : int, default 1000 and 400
        The draws and the tuning steps of each chain.
    chains : int, default 4
    target_accept : float, default 0.8
        A higher value gives smaller steps, and fewer divergences.
    low_rank : bool, optional
        Adapt to the correlations between parameters. By default, where that pays.
    retries : int, default 3
        The most further runs, if one does not converge.
    cores : int, optional
        By default, one for each chain, up to the number available.
    progress : bool, default True
        Show a progress bar, and then the fit's conclusion.

    Returns
    -------
    Fit

    Examples
    --------
    >>> import cogfit
    >>> from cogfit.models import Luce
    >>> cogfit.fit(Luce(), cogfit.datasets.load("example"), seed=1, progress=False).converged
    True
    """
    if not isinstance(theory, Theory):
        raise TypeError(f"Expected a theory such as Luce(), not {theory!r}.")
    table = convert_to_table(data)
    sampling = Sampling(
        draws=draws,
        tune=tune,
        chains=chains,
        target_accept=target_accept,
        low_rank=low_rank,
        retries=retries,
    )
    if progress and table is not data:
        print(table, file=sys.stderr)
    seed = secrets.randbelow(2**31) if seed is None else seed
    likelihood = Likelihood(theory, table)
    result = fit_likelihood(likelihood, theory.title, sampling, seed, cores, progress)
    if progress:
        print(f"{result.name}: {result.conclusion}", file=sys.stderr)
    return result


def fit_likelihood(
    likelihood: Likelihood[Theory],
    name: str,
    sampling: Sampling,
    seed: int,
    cores: int | None = None,
    progress: bool = False,
) -> Fit:
    if not likelihood.data.answered:
        raise InputError(f"{likelihood.data.name} is a design without responses. Simulate some.")
    if not 0 <= seed < 2**63:
        raise InputError(f"`seed` must be a whole number from 0 to 2**63 - 1, got {seed}.")
    run = sample_posterior(
        likelihood, sampling, seed, cores=cores, title=name if progress else None
    )
    theory = likelihood.theory
    models = likelihood.parameter_models
    return Fit(
        name=name,
        spec=theory.format_text(include_defaults=True),
        timed=theory.timed,
        priors=tabulate_priors(models),
        fitted_priors={key: prior.format_exactly() for key, prior in models.priors.items()},
        data=likelihood.data,
        prepared=likelihood.prepared,
        posterior=run.posterior,
        sample_stats=run.sample_stats.assign_attrs(
            restart_count=sampling.retries - run.settings.retries,
            added_chain_count=run.settings.chains - sampling.chains,
        ),
        sampling=run.settings,
        seed=int(seed),
        versions=get_library_versions(),
        computed={"theory": theory, "likelihood": likelihood, "convergence": run.convergence},
    )
