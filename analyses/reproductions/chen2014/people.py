"""BARTlet against its rivals on people's choices and times, which the paper did not analyze."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from cogfit.analyses.plots.figures import draw_panels
from cogfit.analyses.reports.claims import Claim, judge_interval, summarize_claims
from cogfit.analyses.reports.document import Report
from cogfit.analyses.reports.results import build_fit_listings
from cogfit.analyses.reproductions.estimates import estimate_mean, format_interval, judge_estimates
from cogfit.analyses.reproductions.timed_contest import build_contest_report
from cogfit.datasets.catalog.registry import load
from cogfit.datasets.table import Table
from cogfit.inference.fit import Fit
from cogfit.inference.fitting import fit
from cogfit.inference.intervals import compute_interval
from cogfit.models.magnitudes.bartlet import PUBLISHED_PARAMETERS, Bartlet
from cogfit.models.magnitudes.covariates import add_covariates
from cogfit.models.magnitudes.displays import MARKED_QUESTIONS, has_question
from cogfit.models.magnitudes.rivals import DistanceRatio, EqualVariance
from cogfit.models.magnitudes.summaries import derive_comparison_columns
from cogfit.models.summaries.factors import count_answered

# Each theory has six values per person: the scale of d_a, the boundary, the non-decision time, the
# start point, an effect of the question and an effect of the pair's position.
RIVAL_FORMULAS = {
    # A pair shares one variance. Both effects act on it, as in BARTlet, but they do not interact.
    "no reference point": (
        "variance_scale ~ question + pair_position + (1 + question + pair_position || subject)",
    ),
    "semantic coding": (
        "nondecision_time ~ question + congruity + (1 + question + congruity || subject)",
    ),
    "expectancy": (
        "start_point ~ congruity:correct_side + (1 + congruity:correct_side || subject)",
        "nondecision_time ~ question + (1 + question || subject)",
    ),
}
THEORIES = (
    Bartlet(nondecision_range=False, label="bartlet"),
    DistanceRatio(nondecision_range=False, label="distance ratio"),
    *(
        EqualVariance(formulas=formulas, nondecision_range=False, label=name)
        for name, formulas in RIVAL_FORMULAS.items()
    ),
)


def fit_theories(seed: int) -> list[Fit]:
    """Fit each of `THEORIES` to `sepulveda2020`."""
    data = load("sepulveda2020")
    return [fit(theory, data, seed=seed) for theory in THEORIES]


def build_report(fits: Sequence[Fit]) -> Report:
    """Judge the claims on people, from `fits` of `THEORIES` with BARTlet's first."""
    data = fits[0].data
    contest = build_contest_report(fits, "bartlet", lambda fitted: judge_signs(fitted.draws))
    claims = [*judge_observed_effects(data), *contest.claims]
    predictions = {fitted.name: fitted.predictive() for fitted in contest.fits}
    return replace(
        contest,
        conclusion=f"On people ({data.name}), {summarize_claims(claims)}. {contest.conclusion}",
        notes=[str(data)],
        claims=claims,
        parts=[*contest.parts, *draw_panels(predictions), *build_fit_listings(contest.fits)],
    )


def judge_signs(draws: xr.Dataset) -> Iterator[Claim]:
    """Judge the group-level `slope` and `markedness` from BARTlet's posterior."""
    for name in ("slope", "markedness"):
        values = draws[name].to_numpy()
        interval = compute_interval(values)
        yield Claim(
            f"people_{name}_positive",
            PUBLISHED_PARAMETERS[name],
            round(values.mean(), 2),
            f"The 95% interval of the group’s {name} is above zero. This fails if all of it is "
            f"below ({format_interval(*interval)}).",
            judge_interval(*interval, above=0),
        )


def judge_observed_effects(data: Table) -> Iterator[Claim]:
    """Judge the three effects on response times, without a theory. Intervals are over people."""
    coefficients = regress_log_times(data)
    for name, slowing, description in (
        ("distance", -coefficients["distance"], "falls with the distance between the items"),
        ("congruity", -coefficients["congruity"], "falls with congruity"),
        ("markedness", coefficients["marked"], "is higher under the marked question"),
    ):
        rule = f"In a regression for each person, log time {description}"
        yield judge_estimates(
            f"people_{name}_effect", "above 0", rule, {name: estimate_mean(slowing)}
        )


def regress_log_times(data: Table) -> pd.DataFrame:
    """Regress log `rt` on the design by least squares, with one row of coefficients per subject."""
    predictors = add_covariates(data, ("pair_position", "congruity")).rows
    predictors = predictors[["pair_position", "congruity"]].assign(
        distance=derive_comparison_columns(data)["distance"],
        marked=has_question(data, *MARKED_QUESTIONS).astype(float),
        intercept=1.0,
    )
    answered = predictors[count_answered(data) > 0]
    log_times = np.log(data.rows["rt"])
    coefficients = [
        np.linalg.lstsq(rows, log_times.loc[rows.index])[0]
        for _, rows in answered.groupby(data.rows["subject"], observed=True)
    ]
    return pd.DataFrame(coefficients, columns=predictors.columns)
