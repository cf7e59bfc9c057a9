"""The claims of Chen, Lu & Holyoak (2014), each with its rule. Intervals are over runs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from cogfit.analyses.reports.claims import Claim, judge_interval
from cogfit.analyses.reproductions.chen2014.simulations import Results
from cogfit.analyses.reproductions.estimates import (
    Estimate,
    estimate_mean,
    format_interval,
    judge_estimates,
)
from cogfit.analyses.reproductions.timed_contest import NOT_TESTED

# The text gives only the range of each input's four correlations.
CORRELATIONS = {"leuven": (0.86, 0.96), "topics": (0.73, 0.82)}
GAINS = {"leuven": 0.10, "topics": 0.02}
# The smallest difference in ρ that the paper reports as an effect.
CORRELATION_MARGIN = min(GAINS.values())
RANGE_EFFECTS = {"full": 1.11, "restricted": 2.03}
RANGE_DIFFERENCE = round(RANGE_EFFECTS["restricted"] - RANGE_EFFECTS["full"], 2)
# The widest margin at which no value matches both published range effects.
RANGE_MARGIN = RANGE_DIFFERENCE / 2


def judge_claims(results: Results) -> Iterator[Claim]:
    yield from judge_correlations(results.correlations, results.baselines)
    yield from _judge_discriminability(results.select_rows("posterior", "exact"))
    for claim in _judge_discriminability(results.select_rows("posterior", "variational")):
        rule = f"With the authors’ approximation: {claim.rule[0].lower()}{claim.rule[1:]}"
        yield replace(claim, claim=f"{claim.claim}_variational", rule=rule)
    yield from judge_held_out(results.baselines)


def judge_correlations(correlations: pd.DataFrame, baselines: pd.DataFrame) -> Iterator[Claim]:
    """Judge each ρ and the prior's gain, against the paper and the model without the prior."""
    runs = correlations.merge(baselines, on=["inputs", "dimension"])
    for (name, dimension), rows in runs.groupby(["inputs", "dimension"], sort=False):
        low, high = CORRELATIONS[name]
        ablated_rho = rows["without_pairs"].iloc[0]
        yield judge_estimates(
            f"spearman_{name}_{dimension}",
            f"{low} to {high}",
            f"The mean ρ over runs is within {CORRELATION_MARGIN} of the published range, and "
            f"above the {ablated_rho:.3f} obtained without the RankSVM prior",
            {"ρ": estimate_mean(rows["rho"])},
            above=max(low - CORRELATION_MARGIN, ablated_rho),
            below=high + CORRELATION_MARGIN,
        )
    for name, rows in runs.groupby("inputs"):
        gains = (rows["rho"] - rows["without_pairs"]).groupby(rows["run"]).mean()
        yield judge_estimates(
            f"prior_gain_{name}",
            GAINS[name],
            "The RankSVM prior raises the mean ρ by 0.5 to 1.5 times the published gain",
            {"gain": estimate_mean(gains)},
            above=0.5 * GAINS[name],
            below=1.5 * GAINS[name],
        )


def judge_held_out(baselines: pd.DataFrame) -> Iterator[Claim]:
    for row in baselines.itertuples():
        interval = row.held_out_lower, row.held_out_upper
        rule = (
            "Animals held out of both learning stages give ρ above 0 "
            f"(over animals, {format_interval(*interval)})"
        )
        holds = judge_interval(*interval, above=0)
        yield Claim(f"held_out_{row.inputs}_{row.dimension}", NOT_TESTED, row.held_out, rule, holds)


def _judge_discriminability(results: Results) -> Iterator[Claim]:
    """Judge the claims about d_a, which depends on the width of the posterior."""
    yield from judge_distance(results.distance)
    yield from judge_congruity(results.congruity)
    yield from judge_range(compute_range_effects(results.congruity))


def _estimate_column_means(runs: pd.DataFrame, label_format: str) -> dict[str, Estimate]:
    return {label_format.format(column): estimate_mean(runs[column]) for column in runs}


def judge_distance(distance: pd.DataFrame) -> Iterator[Claim]:
    for name, rows in distance.groupby("inputs"):
        increments = rows.pivot_table("d_a", "run", "bin").diff(axis=1).iloc[:, 1:]
        rule = "Every rise in mean d_a from one bin of distance to the next is above 0"
        estimates = _estimate_column_means(increments, "the rise to bin {}")
        yield judge_estimates(f"distance_{name}", "above 0", rule, estimates)


def _compute_advantage(congruity: pd.DataFrame, by: list[str], column: str = "d_a") -> pd.Series:
    """Compute the mean of `column` under the unmarked question, less that under the marked one."""
    table = congruity.pivot_table(column, by, "question")
    return table["more"] - table["less"]


def judge_congruity(congruity: pd.DataFrame) -> Iterator[Claim]:
    keys = ["run", "dimension"]
    for name, rows in congruity[congruity["context"] == "ends"].groupby("inputs"):
        high_end = _compute_advantage(rows[rows["set"] == 1], keys).unstack()
        low_end = _compute_advantage(rows[rows["set"] != 1], keys).unstack()
        rule = "On all four dimensions, at both ends, the congruent question has the higher d_a"
        estimates = _estimate_column_means(high_end, "high {}")
        estimates |= _estimate_column_means(-low_end, "low {}")
        yield judge_estimates(f"congruity_{name}", "above 0", rule, estimates)

        # The tested pairs are not symmetric, so equal slopes can favour the unmarked question too.
        advantage = _compute_advantage(rows, keys).unstack()
        ablated_advantage = _compute_advantage(rows, keys, "d_a_without_markedness").unstack()
        rule = (
            "On all four dimensions, the unmarked question has the higher d_a over both ends, "
            "and by more than with one β for both questions"
        )
        estimates = _estimate_column_means(advantage, "{}")
        estimates |= _estimate_column_means(advantage - ablated_advantage, "{} against one β")
        smallest = advantage.mean().min()
        yield judge_estimates(f"markedness_{name}", "above 0", rule, estimates, obtained=smallest)


def compute_range_effects(congruity: pd.DataFrame) -> pd.DataFrame:
    """Compute the congruity effect between the two middle sets, as runs × contexts."""
    rows = congruity[congruity["context"] != "ends"]
    table = _compute_advantage(rows, ["run", "context", "set"]).unstack()
    return (table[2] - table[3]).unstack()


def judge_range(effects: pd.DataFrame) -> Iterator[Claim]:
    """Judge the table of `compute_range_effects`."""
    for context, published in RANGE_EFFECTS.items():
        mean = estimate_mean(effects[context])
        # The paper reports one run with unseeded pairs.
        one_run = replace(mean, standard_error=mean.standard_error * np.sqrt(len(effects) + 1))
        lower, upper = one_run.compute_interval()
        claim = judge_estimates(
            f"range_{context}",
            published,
            f"The published value is in the 95% prediction interval of one run ({lower:.2f} to "
            f"{upper:.2f}), and the mean over runs is within {RANGE_MARGIN} of it",
            {context: mean},
            above=published - RANGE_MARGIN,
            below=published + RANGE_MARGIN,
        )
        yield claim if lower <= published <= upper else replace(claim, holds=False)
    rule = "The congruity effect of the restricted range, less that of the full one, is above 0"
    difference = estimate_mean(effects["restricted"] - effects["full"])
    yield judge_estimates("range_effect", RANGE_DIFFERENCE, rule, {"difference": difference})
