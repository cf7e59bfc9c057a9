"""The ranking of theories, and the rule that names a winner."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from html import escape
from typing import ClassVar

import pandas as pd

from cogfit.datasets.table import Table
from cogfit.inference.comparison.differences import PointwiseElpd
from cogfit.inference.comparison.holdout import refit_high_pareto_k, repair_scores
from cogfit.inference.comparison.mixture import SubjectMixture
from cogfit.inference.comparison.outcomes import (
    Outcome,
    describe_unconverged,
    require_comparable,
    require_same_choices,
)
from cogfit.inference.diagnostics.bounds import ActiveBound
from cogfit.inference.fit import Fit, require_same_data
from cogfit.inference.scoring.choices import score_choices
from cogfit.inference.scoring.criteria import count_unreliable_waic
from cogfit.inference.scoring.scores import Scores
from cogfit.models.responses.layouts.registry import get_layout
from cogfit.models.theory import Theory
from cogfit.utils.errors import format_names
from cogfit.utils.progress import suppress_slow_step_progress

# Below this difference in elpd, its standard error is itself unreliable.
MIN_DIFFERENCE = 4.0
CHOICES_ONLY_NOTE = "Only choices are scored, though theories of times were also fitted to times."


class Comparison(pd.DataFrame):
    """A table with one row per theory, best first, as `compare` and `cross_validate` return it.

    The column `elpd_diff` is a theory's elpd less the best one's. Tables derived from this one, as
    by `round`, keep its attributes.

    Attributes
    ----------
    winner : str or None
        The name of the theory that is clearly ahead of all others, if one is.
    conclusion : str
        The reason for `winner`, and whether the best theory fits.
    fits : list of Fit
        The fits, best first, with any refits for LOO. It is empty after cross-validation.
    subjects : SubjectMixture or None
        After `compare_subjects`, who follows which theory.

    Examples
    --------
    >>> comparison = cogfit.compare(fits)  # doctest: +SKIP
    >>> comparison.winner, comparison.by("condition")  # doctest: +SKIP
    """

    _metadata: ClassVar[list[str]] = ["winner", "conclusion", "pointwise_elpd", "fits", "subjects"]
    winner: str | None = None
    conclusion: str = ""
    pointwise_elpd: PointwiseElpd
    fits: list[Fit]
    subjects: SubjectMixture | None = None

    @property
    def _constructor(self) -> type[Comparison]:
        return Comparison

    def by(self, column: str) -> pd.DataFrame:
        """Split each theory's difference from the overall best by the levels of a column.

        Parameters
        ----------
        column : str
            A column of the fitted table.

        Returns
        -------
        pandas.DataFrame
            One row per level and rival, with `elpd_diff` and `diff_se`.

        Examples
        --------
        >>> comparison.by("subject")  # doctest: +SKIP
        """
        return self.pointwise_elpd.tabulate_levels(column)

    def __repr__(self) -> str:
        if not self.conclusion:
            return super().__repr__()
        table = self.to_string(
            index="model" not in self,
            float_format="{:.2f}".format,
            formatters={"predictive_p": "{:.3f}".format},
        )
        return f"{table}\n\n{self.conclusion}"

    def _repr_html_(self) -> str | None:
        table = super()._repr_html_()
        return table and f"{table}<p>{escape(self.conclusion)}</p>"


def compare(
    fits: Sequence[Fit],
    *,
    outcome: Outcome = "fitted",
    repair: bool = True,
    executor: Executor | None = None,
    progress: bool = True,
) -> Comparison:
    """Compare fits by PSIS-LOO and WAIC, and check whether each theory fits.

    Parameters
    ----------
    fits : sequence of Fit
        At least two, of the same data.
    outcome : {"fitted", "choice"}, default "fitted"
        "fitted" scores what the theories were fitted to, which must be the same for all. "choice"
        scores the choices alone, on the trials that all fits score, even for theories of times.
    repair : bool, default True
        Score a response that has a high Pareto k with its subject's effects integrated out or, if
        that fails, by refitting without it.
    executor : concurrent.futures.Executor, optional
        Runs those refits. By default, they run on this machine.
    progress : bool, default True

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import cogfit
    >>> from cogfit.models import Luce, Thurstone
    >>> data = cogfit.simulate(Luce(), cogfit.design("menus", subjects=5))
    >>> fits = [cogfit.fit(t, data, seed=1, progress=False) for t in (Luce(), Thurstone())]
    >>> sorted(cogfit.compare(fits, progress=False)["model"])
    ['luce', 'thurstone']
    """
    with suppress_slow_step_progress(not progress):
        comparison = rank_fits(
            fits, outcome=outcome, repair=repair, executor=executor, progress=progress
        )
    add_predictive_checks(comparison, comparison.fits, progress=progress)
    return comparison


def rank_fits(
    fits: Sequence[Fit],
    *,
    outcome: Outcome = "fitted",
    repair: bool = True,
    executor: Executor | None = None,
    progress: bool,
) -> Comparison:
    """`compare` without the predictive checks."""
    fits = list(fits)
    require_comparable([fit.name for fit in fits], [get_layout(fit.timed) for fit in fits], outcome)
    is_marginal = outcome == "choice" and any(fit.timed for fit in fits)
    data = require_same_choices(fits) if is_marginal else require_same_data(fits)
    if is_marginal:
        scores = {fit.name: _score_choices(fit, data) for fit in fits}
        for fit in fits if repair else []:
            scores[fit.name] = repair_scores(
                fit, scores[fit.name], outcome, executor, progress=progress
            )
    else:
        if repair:
            fits = [refit_high_pareto_k(fit, executor, progress=progress) for fit in fits]
        scores = {fit.name: fit.scores for fit in fits}
    objection = describe_unconverged(fits)
    unreliable = [name for name in scores if scores[name].sum_column("unreliable")]
    if unreliable and not objection:
        objection = (
            f"LOO is unreliable for {format_names(unreliable)}, which needs repair by refitting"
        )
    elpd = pd.DataFrame({name: score.rows["elpd_loo"] for name, score in scores.items()})
    bounds = {fit.name: fit.active_bounds for fit in fits}
    comparison = build_comparison(PointwiseElpd(data, elpd), "elpd_loo", objection, bounds)
    fits_by_name = {fit.name: fit for fit in fits}
    comparison.fits = [fits_by_name[name] for name in comparison["model"]]
    _add_fit_columns(comparison, [scores[name] for name in comparison["model"]])
    if is_marginal:
        comparison.conclusion += f" {CHOICES_ONLY_NOTE}"
    return comparison


def build_comparison(
    elpd: PointwiseElpd,
    total_name: str,
    objection: str,
    bounds: Mapping[str, Sequence[ActiveBound]],
) -> Comparison:
    """`objection` is a reason why no winner may be named. So are the `bounds` of a loser."""
    table = elpd.tabulate_differences(total_name)
    rivals = table.iloc[1:]
    is_beaten = (rivals["diff_upper"] < 0) & (rivals["elpd_diff"] <= -MIN_DIFFERENCE)
    objection = objection or "; ".join(
        f"{name} is held back by {bound}"
        for name in rivals.index[is_beaten]
        for bound in bounds[name]
    )
    if objection:
        decision = f"These data do not decide yet: {objection}."
    else:
        decision = _format_decision(elpd.best, rivals, is_beaten)
    comparison = Comparison(table.rename_axis("model").reset_index())
    comparison.winner = elpd.best if is_beaten.all() and not objection else None
    comparison.conclusion = f"{decision} {elpd.scope}"
    comparison.pointwise_elpd = elpd
    comparison.fits = []
    return comparison


def add_predictive_checks(comparison: Comparison, fits: Iterable[Fit], *, progress: bool) -> None:
    """Add the column `predictive_p`, and say in the conclusion whether the best theory fits."""
    with suppress_slow_step_progress(not progress):
        checks = {fit.name: fit.predictive_check for fit in fits}
    comparison["predictive_p"] = [checks[name].p for name in comparison["model"]]
    best = comparison.pointwise_elpd.best
    comparison.conclusion += f" {checks[best].format_conclusion(best)}"


def require_comparable_theories(
    theories: Sequence[Theory], data: Table, outcome: Outcome = "fitted"
) -> None:
    """Refuse, before any sampling, theories whose fits could not be compared."""
    names = [theory.title for theory in theories]
    require_comparable(names, [theory.settle_on_table(data).layout for theory in theories], outcome)


def _score_choices(fit: Fit, common: Table) -> Scores:
    """The fit's scores on the choices that `common` scores."""
    scores = score_choices(fit.likelihood, fit.draws, fit.scores) if fit.timed else fit.scores
    return Scores(scores.rows.loc[common.counts.nonzero()[0]], scores.total)


def _add_fit_columns(comparison: Comparison, scores: Sequence[Scores]) -> None:
    comparison.insert(2, "elpd_waic", [score.sum_column("elpd_waic") for score in scores])
    comparison["p_loo"] = [s.sum_column("lppd") - s.sum_column("elpd_loo") for s in scores]
    comparison["max_pareto_k"] = [score.rows["pareto_k"].max() for score in scores]
    comparison["refitted"] = [int(score.sum_column("refitted")) for score in scores]
    comparison["waic_reliable"] = [not count_unreliable_waic(score) for score in scores]
    comparison["converged"] = [fit.converged for fit in comparison.fits]


def _format_decision(best: str, rivals: pd.DataFrame, is_beaten: pd.Series) -> str:
    closest = rivals.index[0] if is_beaten.all() else is_beaten.idxmin()
    row = rivals.loc[closest]
    lead = (
        f"{best} leads {closest} by {abs(row.elpd_diff):,.1f} in expected log predictive "
        f"density (95% interval {-row.diff_upper:,.1f} to {-row.diff_lower:,.1f})"
    )
    if is_beaten.all():
        return f"{best} predicts these data best. {lead}."
    if row.diff_upper < 0:
        reason = f"a lead under {MIN_DIFFERENCE:g} is too small to count"
    else:
        reason = "that interval includes zero"
    tied = [best, *rivals.index[~is_beaten]]
    decision = (
        f"These data do not decide between {format_names(tied[:-1])} and {tied[-1]}. "
        f"{lead}, but {reason}."
    )
    if is_beaten.any():
        decision += f" Clearly behind {best}: {format_names(rivals.index[is_beaten])}."
    return decision
