"""Scoring responses that a posterior has not seen."""

from concurrent.futures import Executor

import numpy as np
import pandas as pd

from cogfit.inference.comparison.outcomes import Outcome
from cogfit.inference.fit import Fit
from cogfit.inference.jobs import run_jobs
from cogfit.inference.refits import get_refit_settings, refit_without
from cogfit.inference.scoring.choices import (
    compute_choice_log_predictive,
    compute_choice_log_probability,
    thin_draws,
)
from cogfit.inference.scoring.scores import Scores, compute_log_predictive
from cogfit.inference.subjects.effects import can_integrate_effects
from cogfit.inference.subjects.integration import NewSubjects, integrate_left_out_responses
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.nuts.settings import Sampling
from cogfit.models.tensors import Arrays
from cogfit.utils.progress import show_progress

MAX_REFITS = 10
# A large table is slow to refit, and loses little from holding out several responses at once.
MAX_REFITS_IF_LARGE = 4
LARGE_OUTCOME_COUNT = 5000
# Each response of a subject costs a pass over the draws. With more, refits are faster.
MAX_INTEGRATED_PER_SUBJECT = 12


def score_held_out(
    likelihood: Likelihood,
    held_counts: np.ndarray,
    sampling: Sampling,
    seed: int,
    outcome: Outcome = "fitted",
    scored_counts: np.ndarray | None = None,
) -> Arrays:
    """Fit without `held_counts` responses of each row, and score single responses.

    The result covers the rows that have `scored_counts`, by default all that are held out.
    """
    draws, has_converged = refit_without(likelihood, held_counts, sampling, seed)
    held_out = likelihood.replace_counts(held_counts if scored_counts is None else scored_counts)
    is_marginal = outcome == "choice" and likelihood.layout.measures
    score_rows = compute_choice_log_predictive if is_marginal else compute_log_predictive
    return {"elpd": score_rows(held_out, draws), "converged": np.array(has_converged)}


def score_new_subjects(
    likelihood: Likelihood,
    held_counts: np.ndarray,
    sampling: Sampling,
    seed: int,
    outcome: Outcome,
    scored_counts: np.ndarray,
) -> Arrays:
    """As `score_held_out`, but each row gets a share of its subject's joint score."""
    draws, has_converged = refit_without(likelihood, held_counts, sampling, seed)
    held_out = likelihood.replace_counts(scored_counts)
    if outcome == "choice" and likelihood.layout.measures:
        # Each sample costs an integral over time for every cell, so a draw gets only one.
        thinned = thin_draws(draws)
        subjects = NewSubjects(
            held_out, thinned, seed, compute_choice_log_probability, max_sample_count=1
        )
    else:
        subjects = NewSubjects(held_out, draws, seed)
    return {
        "elpd": subjects.apportion_scores(),
        "converged": np.array(has_converged),
        "variance": (subjects.scores["mcse"].to_numpy() ** 2).sum(keepdims=True),
    }


def refit_high_pareto_k(
    fit: Fit, executor: Executor | None = None, *, progress: bool = True
) -> Fit:
    """Return the fit with repaired LOO values wherever importance sampling is unreliable."""
    scores = repair_scores(fit, fit.scores, "fitted", executor, progress=progress)
    return fit if scores is fit.scores else fit.replace_scores(scores)


def repair_scores(
    fit: Fit, scores: Scores, outcome: Outcome, executor: Executor | None, *, progress: bool
) -> Scores:
    """Replace the unreliable LOO values in `scores`, which are those of `fit` on `outcome`.

    An outcome is first scored with its subject's effects integrated out, and by a refit if that is
    unreliable too.
    """
    if not scores.rows["unreliable"].any() or not fit.converged:
        return scores
    rows = scores.rows.copy()
    title = f"{fit.name[:36]}: repairing LOO"
    if outcome == "fitted" and can_integrate_effects(fit.likelihood):
        with show_progress(title, None, show=progress, only_if_slow=True):
            _integrate_unreliable(fit, rows)
    if rows["unreliable"].any():
        _refit_unreliable(fit, rows, outcome, executor, title if progress else None)
    return Scores(rows, scores.total)


def _select_representatives(
    likelihood: Likelihood, rows: pd.Index
) -> tuple[np.ndarray, np.ndarray]:
    """One of `rows` for each of their outcomes, and the index among those for each row."""
    outcomes = likelihood.outcomes.index_of_entry[np.searchsorted(likelihood.scored_rows, rows)]
    _, first_indices, inverse = np.unique(outcomes, return_index=True, return_inverse=True)
    return rows.to_numpy()[first_indices], inverse


def _integrate_unreliable(fit: Fit, rows: pd.DataFrame) -> None:
    """Update `rows`, where that gives a reliable value."""
    unreliable = rows.index[rows["unreliable"]]
    held_rows, inverse = _select_representatives(fit.likelihood, unreliable)
    if np.bincount(fit.data.codes("subject")[held_rows]).max() > MAX_INTEGRATED_PER_SUBJECT:
        return
    scores = integrate_left_out_responses(fit.likelihood, fit.draws, held_rows, fit.seed)
    scores = scores.iloc[inverse].set_axis(unreliable)
    repaired = scores[~scores["unreliable"]].rename(columns={"elpd": "elpd_loo"})
    columns = ["elpd_loo", "pareto_k", "unreliable"]
    rows.loc[repaired.index, columns] = repaired[columns]


def _refit_unreliable(
    fit: Fit, rows: pd.DataFrame, outcome: Outcome, executor: Executor | None, title: str | None
) -> None:
    """Update `rows`. Each outcome gets its own refit, up to `MAX_REFITS`.

    Beyond that they are assigned to the refits round-robin, which separates the outcomes of one
    subject or stimulus where possible.
    """
    likelihood = fit.likelihood
    unreliable = rows.index[rows["unreliable"]]
    held_rows, inverse = _select_representatives(likelihood, unreliable)
    is_large = len(likelihood.outcomes) >= LARGE_OUTCOME_COUNT
    fold_count = min(len(held_rows), MAX_REFITS_IF_LARGE if is_large else MAX_REFITS)
    fold_of_outcome = np.arange(len(held_rows)) % fold_count
    held_counts = (
        np.bincount(held_rows[fold_of_outcome == fold], minlength=len(fit.data))
        for fold in range(fold_count)
    )
    sampling = get_refit_settings(fit.sampling)
    jobs = ((likelihood, counts, sampling, fit.seed, outcome) for counts in held_counts)
    elpd = np.empty(len(held_rows))
    is_converged = np.empty(len(held_rows), dtype=bool)
    for fold, result in enumerate(run_jobs(score_held_out, jobs, fold_count, executor, title)):
        outcomes = np.flatnonzero(fold_of_outcome == fold)
        elpd[outcomes[np.argsort(held_rows[outcomes])]] = result["elpd"]
        is_converged[outcomes] = result["converged"]
    rows.loc[unreliable, "elpd_loo"] = elpd[inverse]
    rows.loc[unreliable, "refitted"] = True
    rows.loc[unreliable, "unreliable"] = ~is_converged[inverse]
