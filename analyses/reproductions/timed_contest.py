"""A contest between a paper's theory and its rivals on choices with their times."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from cogfit.analyses.reports.claims import Claim
from cogfit.analyses.reports.document import Report
from cogfit.analyses.reports.results import build_comparison_parts
from cogfit.inference.comparison.ranking import MIN_DIFFERENCE, Comparison, compare
from cogfit.inference.fit import Fit
from cogfit.inference.prediction.predictive_check import SIGNIFICANCE_LEVEL

TITLE = "Choices with their times"
NOT_TESTED = "not tested"


def build_contest_report(
    fits: Sequence[Fit], claim_prefix: str, judge_parameters: Callable[[Fit], Iterable[Claim]]
) -> Report:
    """Compare `fits`, and judge whether the first, the paper's theory, wins and fits.

    `judge_parameters` gives further claims about that fit. If it has not converged, all are
    undecided.
    """
    comparison = compare(fits)
    candidate = next(fitted for fitted in comparison.fits if fitted.name == fits[0].name)
    claims = [_judge_predictive_check(claim_prefix, candidate), *judge_parameters(candidate)]
    if not candidate.converged:
        claims = [replace(claim, holds=None) for claim in claims]
    panel, table, *_ = build_comparison_parts(comparison, "contest_times", TITLE)
    return Report(
        title=TITLE,
        conclusion=f"On choices with their times: {comparison.conclusion}",
        claims=[_judge_ranking(claim_prefix, comparison, candidate), *claims],
        parts=[replace(panel, caption=comparison.conclusion), table],
        fits=comparison.fits,
    )


def _judge_ranking(claim_prefix: str, comparison: Comparison, candidate: Fit) -> Claim:
    row = comparison.set_index("model").loc[candidate.name]
    is_reliable = all(
        fitted.converged and not fitted.scores.sum_column("unreliable")
        for fitted in comparison.fits
    )
    is_beaten = row["diff_upper"] < 0 and row["elpd_diff"] <= -MIN_DIFFERENCE
    fails = is_beaten and is_reliable and not candidate.active_bounds
    return Claim(
        f"{claim_prefix}_predicts_times_best",
        NOT_TESTED,
        round(row["elpd_diff"], 1),
        f"With equal freedom, {candidate.name} wins the contest on choices with times. This fails "
        "if the 95% interval of its elpd less the best one's is below zero, all fits and their LOO "
        "are reliable, and no bound holds it back.",
        False if fails else comparison.winner == candidate.name or None,
    )


def _judge_predictive_check(claim_prefix: str, candidate: Fit) -> Claim:
    predictive_p = candidate.predictive_check.p
    return Claim(
        f"{claim_prefix}_fits_times",
        NOT_TESTED,
        round(predictive_p, 4),
        f"{candidate.name} passes the predictive check on choices and times (p ≥ 0.05).",
        bool(predictive_p >= SIGNIFICANCE_LEVEL),
    )
