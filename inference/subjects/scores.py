"""Each subject's log marginal likelihood, with the population learned from other subjects."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor

import numpy as np
import pandas as pd

from cogfit.datasets.table import Table
from cogfit.inference.fit import Fit
from cogfit.inference.jobs import run_jobs
from cogfit.inference.refits import get_refit_settings, refit_without
from cogfit.inference.subjects.integration import NewSubjects, integrate_fitted_subjects
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.nuts.settings import Sampling
from cogfit.models.tensors import Arrays
from cogfit.utils.errors import InputError
from cogfit.utils.progress import show_progress

MIN_SUBJECTS = 3


def require_subjects(data: Table) -> None:
    count = len(np.unique(data.codes("subject")[data.counts > 0])) if "subject" in data else 0
    if count < MIN_SUBJECTS:
        raise InputError(
            f"Scores by subject need at least {MIN_SUBJECTS} subjects, and {data.name} has "
            f"{count}. Name the column of subjects (--column subject=NAME), or use `compare` "
            "without --by-subject."
        )


def score_subjects(
    fit: Fit, *, repair: bool = True, executor: Executor | None = None, progress: bool = True
) -> pd.DataFrame:
    """Score each subject's responses jointly, with the population learned from all others.

    The index is subject codes, and the columns are `elpd`, `mcse`, `pareto_k`, `unreliable` and
    `refitted`. With `repair`, each unreliable subject is scored by a refit without them.
    """
    require_subjects(fit.data)
    with show_progress(
        f"{fit.name[:36]}: scoring subjects", None, show=progress, only_if_slow=True
    ):
        scores = integrate_fitted_subjects(fit.likelihood, fit.draws, fit.seed)
    scores["refitted"] = False
    if not (repair and fit.converged):
        return scores
    return _repair_scores(fit, scores, scores.index.to_numpy(), executor, progress)


def score_with_members(
    fit: Fit, members: np.ndarray, *, repair: bool, executor: Executor | None, progress: bool
) -> pd.DataFrame:
    """As `score_subjects`, with the population learned from the other `members` alone."""
    subjects = np.unique(fit.data.codes("subject")[fit.data.counts > 0])
    job = (fit.likelihood, members, subjects, get_refit_settings(fit.sampling), fit.seed)
    title = f"{fit.name[:28]}: refitting to {len(members):,} subjects" if progress else None
    scores = _tabulate_results(run_jobs(_refit_members, [job], 1, executor, title))
    return _repair_scores(fit, scores, members, executor, progress) if repair else scores


def join_column(scores: Mapping[str, pd.DataFrame], column: str) -> pd.DataFrame:
    """Subjects × theories, from the scores of each theory."""
    return pd.DataFrame({name: table[column] for name, table in scores.items()})


def _repair_scores(
    fit: Fit,
    scores: pd.DataFrame,
    members: np.ndarray,
    executor: Executor | None,
    progress: bool,
) -> pd.DataFrame:
    unreliable = scores.index[scores["unreliable"]].intersection(pd.Index(members))
    if unreliable.empty:
        return scores
    sampling = get_refit_settings(fit.sampling)
    jobs = (
        (fit.likelihood, np.setdiff1d(members, subject), np.array([subject]), sampling, fit.seed)
        for subject in unreliable
    )
    title = f"{fit.name[:28]}: refitting without subjects" if progress else None
    results = run_jobs(_refit_members, jobs, len(unreliable), executor, title)
    return pd.concat([scores.drop(unreliable), _tabulate_results(results)]).sort_index()


def _refit_members(
    likelihood: Likelihood, members: np.ndarray, scored: np.ndarray, sampling: Sampling, seed: int
) -> Arrays:
    """Fit the subjects in `members`, and score those in `scored`."""
    counts = likelihood.data.counts
    codes = likelihood.data.codes("subject")
    is_member = np.isin(codes, members)
    draws, has_converged = refit_without(likelihood, counts * ~is_member, sampling, seed)
    scored_counts = counts * np.isin(codes, scored)
    tables = []
    if (seen_counts := scored_counts * is_member).any():
        tables.append(
            integrate_fitted_subjects(likelihood.replace_counts(seen_counts), draws, seed)
        )
    if (new_counts := scored_counts * ~is_member).any():
        tables.append(NewSubjects(likelihood.replace_counts(new_counts), draws, seed).scores)
    scores = pd.concat(tables).reset_index(names="subject")
    scores["unreliable"] |= not has_converged
    return {name: scores[name].to_numpy() for name in scores.columns}


def _tabulate_results(results: Sequence[Arrays]) -> pd.DataFrame:
    table = pd.concat(pd.DataFrame(dict(result)) for result in results)
    return table.set_index("subject").rename_axis(None).sort_index().assign(refitted=True)
