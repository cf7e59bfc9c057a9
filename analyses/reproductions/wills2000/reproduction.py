"""The reproduction of Wills et al. (2000), and a contest of fitted rules."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from cogfit.analyses.reports.claims import summarize_claims
from cogfit.analyses.reports.document import Report
from cogfit.analyses.reports.parts import Listing, Panel
from cogfit.analyses.reports.results import build_comparison_parts, build_fit_listings
from cogfit.analyses.reproductions.wills2000 import claims, figures, predictions, times
from cogfit.analyses.reproductions.wills2000.checks import build_trend_checks
from cogfit.analyses.reproductions.wills2000.measures import (
    SLOPE_GAP,
    bootstrap_shares,
    simulate_shares,
)
from cogfit.datasets.catalog.registry import load
from cogfit.datasets.designs.choice import make_wills_experiment_1
from cogfit.inference.comparison.ranking import Comparison, compare
from cogfit.inference.fit import Fit
from cogfit.inference.fitting import fit
from cogfit.inference.prediction.predictive_check import SIGNIFICANCE_LEVEL
from cogfit.models.choice.network.theory import WinnerTakeAll
from cogfit.models.choice.rules.base import ChoiceRule
from cogfit.models.choice.rules.luce import Luce
from cogfit.models.choice.rules.ratio import Ratio
from cogfit.models.choice.rules.thurstone import Thurstone

# Each rule, and the one parameter that may differ between conditions. Luce's rule is also the
# ratio rule with exponential magnitudes, and Thurstone's with Gumbel noise.
RULES: dict[str, tuple[ChoiceRule, str]] = {
    "ratio linear": (Ratio(), "background"),
    "ratio power": (Ratio(magnitudes="power"), "background"),
    "ratio monotone": (Ratio(magnitudes="monotone"), "background"),
    "luce": (Luce(), "sensitivity"),
    "thurstone": (Thurstone(), "sensitivity"),
    "simple wta": (Thurstone(noise="rectangular"), "sensitivity"),
    "wta": (WinnerTakeAll(priors={"threshold": "Uniform(0.1, 0.72)"}), "threshold"),
}
LEARNERS: dict[str, tuple[ChoiceRule, str]] = {
    "ratio exemplar": (Ratio(magnitudes="exemplar"), "specificity"),
    "ratio exemplar scaled": (Ratio(magnitudes="exemplar", response_scaling=True), "specificity"),
    "ratio prototype": (Ratio(magnitudes="prototype"), "specificity"),
    "ratio delta rule": (Ratio(magnitudes="delta_rule"), "background"),
    "thurstone delta rule": (Thurstone(magnitudes="delta_rule"), "sensitivity"),
}
RATIO_RULES = ("ratio linear", "ratio power", "ratio monotone", "luce")
PLOTTED_RULES = ("ratio power", "luce", "ratio exemplar", "thurstone", "simple wta", "wta")
TITLES = {
    "shared": "One set of parameters for everyone",
    "condition": "One parameter of each rule differs by condition",
    "bias lapse": "As by condition, with response bias and lapses",
    "subject": "People differ, and magnitudes may be learned",
    "subject condition": "People and conditions differ",
}
# The contests whose fits are checked on q and q′, by how their conditions are parameterized.
CHECKED_CONTESTS = {"shared": "subject", "by condition": "subject condition"}
CHECK_DRAWS = 2000
# The contest on choices with their times, which has its own rules.
TIMED_CONTEST = "times"


def define_contests() -> dict[str, dict[str, ChoiceRule]]:
    def vary_by_condition(rule: ChoiceRule, name: str, pooled: bool) -> ChoiceRule:
        varies_by_subject = not pooled and name != "threshold"
        columns = ["subject", "condition"] if varies_by_subject else ["condition"]
        return replace(rule, pooled=pooled, vary={name: columns})

    by_condition = {name: vary_by_condition(*entry, pooled=True) for name, entry in RULES.items()}
    entries = (RULES | LEARNERS).items()
    return {
        "shared": {name: replace(rule, pooled=True) for name, (rule, _) in RULES.items()},
        "condition": by_condition,
        "bias lapse": {
            name: replace(rule, bias=True, lapse=True) for name, rule in by_condition.items()
        },
        "subject": {name: rule for name, (rule, _) in entries},
        "subject condition": {
            name: vary_by_condition(*entry, pooled=False) for name, entry in entries
        },
    }


def reproduce(
    seed: int = 0,
    *,
    rules: Collection[str] = (*RULES, *LEARNERS),
    contests: Collection[str] = (*TITLES, TIMED_CONTEST),
) -> Report:
    """Redo the paper's analyses, fit the rules in each contest, and judge the claims.

    Parameters
    ----------
    seed
        Seed of the sampler, the bootstrap and the simulations.
    rules
        Names of the rules to fit to choices. They must include "wta" and one of `RATIO_RULES`.
    contests
        Names of the contests to run. They must include both values of `CHECKED_CONTESTS`.
    """
    data = load("wills2000")
    fits = {
        contest: {
            name: fit(replace(rule, label=f"{name} ({contest})"), data, seed=seed)
            for name, rule in rivals.items()
            if name in rules
        }
        for contest, rivals in define_contests().items()
        if contest in contests
    }
    comparisons = {contest: compare(list(rivals.values())) for contest, rivals in fits.items()}
    check_panels, trends = _build_trend_parts(fits)
    gaps = trends.table[trends.table["trend"] == SLOPE_GAP].drop(columns="trend")
    gap_p = gaps.pivot_table("p", "model", "conditions", sort=False)

    network_fit = fits["subject condition"]["wta"]
    observed = simulate_shares(network_fit.predictive(draws=1)).observed
    resampled = bootstrap_shares(data, seed)
    network = predictions.simulate_network_shares(seed)
    simple = predictions.predict_simple_network_shares()
    judged_claims = [
        *claims.judge_quadratics(observed),
        claims.judge_opposite_trends(observed, resampled),
        *claims.judge_slope_gaps(gap_p, RATIO_RULES),
        *claims.judge_model_trends("wta", resampled, network),
        *claims.judge_model_trends("simple_wta", resampled, simple, misses=("q_novel",)),
    ]
    caption = (
        "The observed gap, and its median and 95% interval over repeats with new subjects. A "
        "small p means that the rule cannot produce it."
    )
    parts: list[Panel | Listing] = [
        figures.draw_figure_1(),
        figures.draw_figure_3(_simulate_experiment_1(network_fit, seed), network_fit.name),
        figures.draw_figure_4(observed),
        figures.draw_figure_6(observed, network, simple),
        *check_panels,
        Listing("slope_gap", "The gap between the slopes of q′ and q", gaps, caption),
        trends,
    ]
    for contest, comparison in comparisons.items():
        panel, table, *_ = build_comparison_parts(
            comparison, f"contest_{contest.replace(' ', '_')}", TITLES[contest]
        )
        parts += [replace(panel, caption=comparison.conclusion), table]
    all_fits = [fitted for comparison in comparisons.values() for fitted in comparison.fits]
    sentences = [_format_gaps(gap_p), _format_contests(comparisons)]
    if TIMED_CONTEST in contests:
        timed = times.run_contest(data, seed)
        judged_claims += timed.claims
        parts += timed.parts
        all_fits += timed.fits
        sentences.append(timed.conclusion)
    parts += build_fit_listings(all_fits)
    return Report(
        title="Wills et al. (2000): tests of the ratio rule in categorization",
        conclusion=" ".join([f"{summarize_claims(judged_claims)}.", *sentences]),
        notes=[str(data)],
        claims=judged_claims,
        parts=parts,
        fits=all_fits,
        methods=(
            "The simple WTA rules some responses out, so it always has a lapse rate. Intervals of "
            f"observed trends come from {len(resampled):,} resamples of each condition’s subjects."
        ),
    )


def _build_trend_parts(fits: Mapping[str, Mapping[str, Fit]]) -> tuple[list[Panel], Listing]:
    """Every rule's predictive trends: with shared parameters, and with one by condition."""
    panels = []
    tables = {}
    for conditions, contest in CHECKED_CONTESTS.items():
        predictives = {
            name: fitted.predictive(new_subjects=True, draws=CHECK_DRAWS)
            for name, fitted in fits[contest].items()
        }
        panel, listing = build_trend_checks(predictives, PLOTTED_RULES)
        name = panel.name if conditions == "shared" else f"{panel.name}_by_condition"
        panels.append(replace(panel, name=name, title=f"{panel.title}, parameters {conditions}"))
        tables[conditions] = listing.table
    table = pd.concat(tables, names=["conditions"]).reset_index("conditions")
    return panels, replace(listing, table=table.reset_index(drop=True))


def _simulate_experiment_1(source: Fit, seed: int) -> np.ndarray:
    simulation = source.predictive(make_wills_experiment_1(seed=seed), new_subjects=True, draws=1)
    return simulate_shares(simulation).simulated[0]


def _format_gaps(gap_p: pd.DataFrame) -> str:
    passing_counts = (gap_p >= SIGNIFICANCE_LEVEL).sum()
    return (
        f"Of {len(gap_p)} fitted rules, {passing_counts['shared']} can produce the gap between the "
        f"slopes of q and q′ if conditions share all parameters, and "
        f"{passing_counts['by condition']} can if one parameter differs by condition."
    )


def _format_contests(comparisons: Mapping[str, Comparison]) -> str:
    winners = [comparison.winner for comparison in comparisons.values()]
    sentences = [f"{winner} wins its contest." for winner in winners if winner]
    if not sentences:
        sentences.append(f"None of the {len(comparisons)} contests of fitted rules has a winner.")
    leaders = [comparison.fits[0] for comparison in comparisons.values()]
    best = max(leaders, key=lambda leader: leader.loo().elpd)
    sentences.append(f"The highest elpd of all is that of {best.name}.")
    return " ".join([*sentences, best.predictive_check.format_conclusion("It")])
