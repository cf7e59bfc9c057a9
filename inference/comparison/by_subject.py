"""Which theory predicts a new subject, and which one each subject follows."""

from collections.abc import Sequence
from concurrent.futures import Executor

import pandas as pd

from cogfit.inference.comparison.differences import PointwiseElpd
from cogfit.inference.comparison.mixture import fit_mixture
from cogfit.inference.comparison.outcomes import describe_unconverged
from cogfit.inference.comparison.ranking import Comparison, build_comparison, compare
from cogfit.inference.fit import Fit
from cogfit.inference.subjects.scores import (
    MIN_SUBJECTS,
    join_column,
    require_subjects,
    score_subjects,
)

SUBJECT_COLUMNS = {
    "elpd_subject": "elpd_subject",
    "elpd_diff": "subject_diff",
    "diff_se": "subject_diff_se",
}


def compare_subjects(
    fits: Sequence[Fit],
    *,
    repair: bool = True,
    executor: Executor | None = None,
    progress: bool = True,
) -> Comparison:
    """Compare fits as `compare` does, and also by each subject's marginal likelihood.

    That is the joint probability of a subject's responses, with their own effects integrated out
    and the population learned from other subjects.

    Parameters
    ----------
    fits : sequence of Fit
        At least two, of the same data and outcome.
    repair : bool, default True
        Refit without each response or subject for which importance sampling is unreliable.
    executor : concurrent.futures.Executor, optional
        Runs the refits. By default, they run on this machine. Finished ones are cached.
    progress : bool, default True

    Returns
    -------
    Comparison
        It has the further columns `elpd_subject`, `subject_diff` and `subject_diff_se`, and its
        attribute `subjects` says who follows which theory.

    Examples
    --------
    >>> comparison = cogfit.compare_subjects(fits)  # doctest: +SKIP
    >>> comparison.subjects.probabilities, comparison.subjects.shares  # doctest: +SKIP
    """
    for fit in fits:
        require_subjects(fit.data)
    comparison = compare(fits, repair=repair, executor=executor, progress=progress)
    fits = comparison.fits
    scores = {
        fit.name: score_subjects(fit, repair=repair, executor=executor, progress=progress)
        for fit in fits
    }
    mixture = fit_mixture(fits, scores, repair=repair, executor=executor, progress=progress)
    ranking = _rank_on_new_subjects(fits, scores)
    table = ranking.set_index("model").loc[comparison["model"]]
    for source, name in SUBJECT_COLUMNS.items():
        comparison[name] = table[source].to_numpy()
    comparison.subjects = mixture
    comparison.conclusion += f" For new subjects: {ranking.conclusion} {mixture.conclusion}"
    return comparison


def _rank_on_new_subjects(fits: Sequence[Fit], scores: dict[str, pd.DataFrame]) -> Comparison:
    """A winner must also win without the subjects whose scores are unreliable."""
    data = fits[0].data
    bounds = {fit.name: fit.active_bounds for fit in fits}

    def rank_theories(elpd: pd.DataFrame, objection: str = "") -> Comparison:
        pointwise = PointwiseElpd.from_subjects(data, elpd)
        return build_comparison(pointwise, "elpd_subject", objection, bounds)

    elpd = join_column(scores, "elpd")
    ranking = rank_theories(elpd, describe_unconverged(fits))
    reliable = elpd[~join_column(scores, "unreliable").any(axis=1)]
    if ranking.winner is None:
        return ranking
    if len(reliable) >= MIN_SUBJECTS and rank_theories(reliable).winner == ranking.winner:
        return ranking
    return rank_theories(elpd, "the lead rests on subjects whose scores are unreliable")
