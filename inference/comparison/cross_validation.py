"""Grouped k-fold cross-validation, by subject, condition, concept or item."""

from collections.abc import Sequence
from concurrent.futures import Executor
from itertools import product

import numpy as np
import pandas as pd

from cogfit.datasets.catalog.registry import convert_to_table
from cogfit.datasets.table import Table
from cogfit.inference.comparison.differences import Clusters, PointwiseElpd
from cogfit.inference.comparison.folds import encode_units, include_unit_columns, split_into_folds
from cogfit.inference.comparison.holdout import score_held_out, score_new_subjects
from cogfit.inference.comparison.outcomes import Outcome, select_common_choices
from cogfit.inference.comparison.ranking import (
    CHOICES_ONLY_NOTE,
    Comparison,
    add_predictive_checks,
    build_comparison,
    require_comparable_theories,
)
from cogfit.inference.fitting import fit_likelihood
from cogfit.inference.jobs import run_jobs
from cogfit.inference.subjects.effects import require_integrable_effects
from cogfit.inference.subjects.integration import MAX_NEW_SUBJECT_ERROR
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.nuts.settings import Sampling
from cogfit.models.theory import Theory, include_required_columns
from cogfit.utils.errors import format_names


def cross_validate(
    theories: Sequence[Theory],
    data: Table | pd.DataFrame,
    *,
    by: str = "subject",
    folds: int = 10,
    outcome: Outcome = "fitted",
    seed: int = 0,
    executor: Executor | None = None,
    progress: bool = True,
    draws: int = Sampling.draws,
    tune: int = Sampling.tune,
    chains: int = Sampling.chains,
    target_accept: float = Sampling.target_accept,
    low_rank: bool | None = None,
    retries: int = 0,
) -> Comparison:
    """Refit without some levels of the column `by`, and score their responses.

    A held-out subject's responses are scored jointly, with that subject's parameters integrated
    over the population. Other responses are scored singly, and a held-out condition's own
    parameters come from the prior. One further fit of each theory, to all the data, says whether it
    fits and whether a bound holds it back.

    Parameters
    ----------
    theories : sequence of Theory
        At least two.
    data : Table or pandas.DataFrame
    by : str, default "subject"
        The column whose levels are held out. "item" holds out a stimulus or, in a comparison
        table, every pair with that item.
    folds : int, default 10
        It is reduced to the number of levels, if there are fewer.
    outcome : {"fitted", "choice"}, default "fitted"
        As in `compare`.
    seed : int, default 0
        Sets the folds and the sampling.
    executor : concurrent.futures.Executor, optional
        Runs the refits. By default, they run on this machine. Finished ones are cached.
    progress : bool, default True
    draws, tune, chains, target_accept, low_rank, retries
        As in `fit`, except that `retries` is 0 by default.

    Returns
    -------
    Comparison
        Its column `elpd_cv` is the held-out log predictive density.

    Examples
    --------
    >>> cogfit.cross_validate([Luce(), Thurstone()], data, by="subject")  # doctest: +SKIP
    """
    table = include_unit_columns(include_required_columns(theories, convert_to_table(data)), by)
    sampling = Sampling(
        draws=draws,
        tune=tune,
        chains=chains,
        target_accept=target_accept,
        low_rank=low_rank,
        retries=retries,
    )
    names = [theory.title for theory in theories]
    require_comparable_theories(theories, table, outcome)
    likelihoods = [Likelihood(theory, table) for theory in theories]
    views = [likelihood.data for likelihood in likelihoods]
    is_marginal = outcome == "choice" and any(item.layout.measures for item in likelihoods)
    table = select_common_choices(views) if is_marginal else views[0]
    splits = split_into_folds(table, by, folds, seed)
    is_joint = by == "subject"
    for likelihood in likelihoods if is_joint else []:
        require_integrable_effects(likelihood)
    jobs = [
        (
            likelihood,
            likelihood.data.counts * fold.is_held_out,
            sampling,
            seed,
            outcome,
            table.counts * fold.is_scored,
        )
        for likelihood in likelihoods
        for fold in splits
    ]
    title = f"Cross-validating by {by}" if progress else None
    score_fold = score_new_subjects if is_joint else score_held_out
    results = run_jobs(score_fold, jobs, len(jobs), executor, title)

    elpd = {name: np.zeros(len(table)) for name in names}
    converged = dict.fromkeys(names, True)
    variances = dict.fromkeys(names, 0.0)
    for (name, fold), result in zip(product(names, splits), results, strict=True):
        elpd[name][fold.is_scored] = result["elpd"]
        converged[name] &= bool(result["converged"])
        variances[name] += np.sum(result.get("variance", 0.0))
    fits = [
        fit_likelihood(likelihood, name, sampling, seed, progress=progress)
        for name, likelihood in zip(names, likelihoods, strict=True)
    ]
    scored_elpd = pd.DataFrame(elpd)[table.counts > 0]
    held_out = Clusters(by, encode_units(table, by))
    pointwise_elpd = PointwiseElpd(table, scored_elpd, held_out, is_joint=is_joint)
    objection = _find_objection(converged, variances, table)
    bounds = {fit.name: fit.active_bounds for fit in fits}
    comparison = build_comparison(pointwise_elpd, "elpd_cv", objection, bounds)
    comparison["converged"] = [converged[name] for name in comparison["model"]]
    if is_marginal:
        comparison.conclusion += f" {CHOICES_ONLY_NOTE}"
    add_predictive_checks(comparison, fits, progress=progress)
    return comparison


def _find_objection(converged: dict[str, bool], variances: dict[str, float], table: Table) -> str:
    """`variances` are those of each theory's total, from importance sampling."""
    if unconverged := [name for name in converged if not converged[name]]:
        return f"a refit of {format_names(unconverged)} did not converge"
    limit = MAX_NEW_SUBJECT_ERROR**2 * (len(table.levels("subject")) if "subject" in table else 1)
    if imprecise := [name for name, variance in variances.items() if variance > limit]:
        return f"the joint scores of {format_names(imprecise)} are imprecise, and need more draws"
    return ""
