"""Parameter and model recovery: simulate from each theory, and fit all theories to the result."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from cogfit.datasets.catalog.registry import convert_to_table
from cogfit.datasets.designs.registry import replicate_subjects
from cogfit.datasets.table import Table
from cogfit.inference.comparison.ranking import rank_fits, require_comparable_theories
from cogfit.inference.diagnostics.convergence import name_scalars
from cogfit.inference.fitting import fit_likelihood
from cogfit.inference.intervals import compute_interval
from cogfit.inference.jobs import run_jobs
from cogfit.inference.prediction.prior import draw_from_prior, make_predictive
from cogfit.inference.recovery_results import UNDECIDED, Recovery
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.nuts.settings import Sampling
from cogfit.models.parameters.declaration import FixedValue
from cogfit.models.parameters.keys import require_known_keys, select_settings
from cogfit.models.tensors import Arrays
from cogfit.models.theory import Theory, include_required_columns
from cogfit.utils.errors import InputError


@dataclass(frozen=True)
class _SimulatedDataset:
    """`likelihoods` has one entry per theory, and `source_index` marks the generating one."""

    likelihoods: list[Likelihood]
    source_index: int
    index: int
    parameter_names: list[str]
    true_values: np.ndarray
    seed: int


def recover(
    theories: Theory | Sequence[Theory],
    design: Table | pd.DataFrame,
    *,
    datasets: int = 50,
    subjects: Sequence[int] = (),
    values: Mapping[str, FixedValue] | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    progress: bool = True,
    draws: int = 500,
    tune: int = Sampling.tune,
    chains: int = Sampling.chains,
    target_accept: float = Sampling.target_accept,
    low_rank: bool | None = None,
    retries: int = Sampling.retries,
) -> Recovery:
    """Simulate experiments from each theory, and fit every theory to each of them.

    Parameters
    ----------
    theories : Theory or sequence of Theory
        With one theory, only its parameters are recovered.
    design : Table or pandas.DataFrame
        The trials. Any responses are ignored.
    datasets : int, default 50
        The number of simulations for each theory and each sample size.
    subjects : sequence of int, optional
        The sample sizes. By default, that of `design`.
    values : dict, optional
        True group-level values, for every theory that has them. Others are drawn from the priors.
    seed : int, default 0
    executor : concurrent.futures.Executor, optional
        Runs the fits. By default, they run on this machine. Finished ones are cached.
    progress : bool, default True
    draws, tune, chains, target_accept, low_rank, retries
        As in `fit`, except that `draws` is 500 by default.

    Returns
    -------
    Recovery

    Examples
    --------
    >>> design = cogfit.design("menus")  # doctest: +SKIP
    >>> cogfit.recover([Luce(), Thurstone()], design, subjects=[10, 40])  # doctest: +SKIP
    """
    rivals = [theories] if isinstance(theories, Theory) else list(theories)
    names = [theory.title for theory in rivals]
    if datasets < 1:
        raise InputError(f"`datasets` must be at least 1, got {datasets}.")
    sampling = Sampling(
        draws=draws,
        tune=tune,
        chains=chains,
        target_accept=target_accept,
        low_rank=low_rank,
        retries=retries,
    )
    base = include_required_columns(rivals, convert_to_table(design)).design()
    if len(rivals) != 1:
        require_comparable_theories(rivals, base)
    designs = [replicate_subjects(base, size) for size in subjects] or [base]
    keys: list[dict[str, object]] = []
    truths: list[dict[str, object]] = []

    # Simulated tables are generated as the executor takes them, and only their labels are kept.
    def iterate_jobs() -> Iterator[tuple[_SimulatedDataset, Sampling]]:
        for table in designs:
            subject_count = len(table.levels("subject")) if "subject" in table else 1
            seeds = [
                int(np.random.SeedSequence([seed, subject_count, index]).generate_state(1)[0])
                for index in range(len(rivals))
            ]
            for dataset in _simulate_datasets(rivals, table, datasets, values or {}, seeds):
                source = names[dataset.source_index]
                keys.append({"subjects": subject_count, "model": source, "dataset": dataset.index})
                truths.append({"parameter": dataset.parameter_names, "true": dataset.true_values})
                yield dataset, sampling

    job_count = len(designs) * len(rivals) * datasets
    title = "Fitting simulated data" if progress else None
    results = run_jobs(_fit_simulated_dataset, iterate_jobs(), job_count, executor, title)
    estimates = []
    decisions = []
    for key, truth, result in zip(keys, truths, results, strict=True):
        winner = [*names, UNDECIDED][int(result.pop("winner_index"))]
        all_converged = bool(result.pop("all_converged"))
        is_free = result["lower"] < result["upper"]
        estimates.append(pd.DataFrame({**key, **truth, **result})[is_free])
        if len(rivals) > 1:
            decisions.append(key | {"winner": winner, "converged": all_converged})
    return Recovery(pd.concat(estimates, ignore_index=True), pd.DataFrame(decisions), not values)


def _simulate_datasets(
    theories: Sequence[Theory],
    design: Table,
    dataset_count: int,
    values: Mapping[str, FixedValue],
    seeds: Sequence[int],
) -> Iterator[_SimulatedDataset]:
    likelihoods = [Likelihood(theory, design) for theory in theories]
    keys = [key for likelihood in likelihoods for key in likelihood.parameter_models.value_keys]
    require_known_keys("free parameter", values, keys)
    for source_index, (source, seed) in enumerate(zip(likelihoods, seeds, strict=True)):
        source_values = select_settings(values, source.parameter_models.value_keys)
        truth = draw_from_prior(source, dataset_count, seed, source_values)
        names, true_values = _flatten_parameters(truth[source.free_names].expand_dims("chain"))
        for index, data in enumerate(make_predictive(source, truth, seed).iterate_experiments()):
            yield _SimulatedDataset(
                likelihoods=[Likelihood(x.theory, data, x.prepared) for x in likelihoods],
                source_index=source_index,
                index=index,
                parameter_names=names,
                true_values=true_values[:, index],
                seed=seed + index,
            )


def _flatten_parameters(posterior: xr.Dataset) -> tuple[list[str], np.ndarray]:
    """The name of each scalar, and their values as scalars × draws."""
    names, values = name_scalars(posterior)
    return names, values.reshape(len(values), -1)


def _fit_simulated_dataset(dataset: _SimulatedDataset, sampling: Sampling) -> Arrays:
    """The generating theory's estimates, and the index of the winner, or -1 if there is none."""
    fits = [
        fit_likelihood(likelihood, str(index), sampling, dataset.seed, 1)
        for index, likelihood in enumerate(dataset.likelihoods)
    ]
    source = fits[dataset.source_index]
    _, draws = _flatten_parameters(source.posterior[source.group_level])
    winner = rank_fits(fits, progress=False).winner if len(fits) > 1 else None
    lower, upper = compute_interval(draws, axis=1)
    return {
        "mean": draws.mean(axis=1),
        "lower": lower,
        "upper": upper,
        "rank": ((draws < dataset.true_values[:, None]).sum(axis=1) + 0.5) / (draws.shape[1] + 1),
        "converged": np.full(len(draws), source.converged),
        "all_converged": np.array(all(fit.converged for fit in fits)),
        "winner_index": np.array(int(winner or -1)),
    }
