"""Whether a theory fits: one posterior predictive p value over all the summaries of a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from cogfit.inference.intervals import compute_interval
from cogfit.inference.prediction.predictive import Predictive
from cogfit.inference.prediction.summary_statistics import (
    TIME_QUANTILES,
    GroupStatistics,
    simulate_summaries,
)
from cogfit.models.summaries.factors import MAX_GROUPS, Factor, Summaries, get_grouping_factors
from cogfit.models.summaries.registry import SUMMARIES_BY_KIND

SIGNIFICANCE_LEVEL = 0.05
MIN_TRIALS_FOR_SHARE = 5
MIN_TRIALS_FOR_TIME = 10
# Misses under these sizes are called small: a difference of shares, and a ratio of times less 1.
SMALL_SHARE_MISS = 0.02
SMALL_TIME_MISS = 0.02


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveCheck:
    """The omnibus posterior predictive check of a fit.

    Attributes
    ----------
    p : float
        The share of simulated experiments that depart from the theory as far as the data do.
        It is NaN if the theory's class is not defined, or if no summary has enough trials.
    table : pandas.DataFrame
        One row for each summary, worst first. `z` is the miss in predictive SDs, and `p` is its
        p value, adjusted for the number of summaries.
    experiment_count : int
        The number of simulated experiments.
    """

    p: float
    table: pd.DataFrame
    experiment_count: int

    @classmethod
    def make_empty(cls) -> PredictiveCheck:
        return cls(np.nan, pd.DataFrame(), 0)

    def format_conclusion(self, name: str) -> str:
        """Whether the theory `name` fits, and its largest miss with that miss's size."""
        if self.table.empty:
            return (
                f"Whether {name} fits is not known: the check needs the theory's class to be "
                f"defined, and {MIN_TRIALS_FOR_SHARE} trials or more."
            )
        relation = "≤" if self.p * (self.experiment_count + 1) < 1.5 else "="
        evidence = f"predictive p {relation} {self.p:.2g} over {len(self.table):,} summaries"
        miss = _format_miss(self.table.iloc[0])
        if self.p >= SIGNIFICANCE_LEVEL:
            return (
                f"{name} fits, as far as these data can tell ({evidence}). Its largest miss is "
                f"within chance: {miss}."
            )
        if self._has_only_small_misses():
            return (
                f"{name} does not fit exactly ({evidence}), but every miss that stands out from "
                f"chance is small. Its largest miss is {miss}."
            )
        return f"{name} does not fit these data ({evidence}). Its largest miss is {miss}."

    def _has_only_small_misses(self) -> bool:
        misses = self.table[self.table["p"] <= max(SIGNIFICANCE_LEVEL, self.table["p"].iloc[0])]
        limit = np.where(
            misses["unit"] == "s", SMALL_TIME_MISS * misses["observed"], SMALL_SHARE_MISS
        )
        return bool((misses["difference"].abs() < limit).all())

    def __repr__(self) -> str:
        table = self.table.head(10).to_string(index=False, float_format="{:.3g}".format)
        return f"{table}\n\n{self.format_conclusion('The theory')}"


def _format_miss(row: pd.Series) -> str:
    size = abs(row["difference"])
    is_time = row["unit"] == "s"
    decimals = int(np.clip(np.ceil(-np.log10(max(size, 1e-9))), 3 if is_time else 2, 5))
    unit = " s" if is_time else ""
    predicted, observed, difference = (
        f"{value:.{decimals}f}{unit}" for value in (row["predicted"], row["observed"], size)
    )
    return (
        f"{row['summary']}, {predicted} predicted against {observed} observed (off by {difference})"
    )


@dataclass(frozen=True, eq=False)
class _Block:
    """One measure in the groups of one factor.

    `values` is (1 + experiments) × groups, the observed first. `stabilized` is the same on a scale
    where it is nearly normal, and has at least `min_sd` as its SD.
    """

    names: np.ndarray
    unit: str
    trial_counts: np.ndarray
    values: np.ndarray
    stabilized: np.ndarray
    min_sd: np.ndarray | float


def run_predictive_check(predictive: Predictive) -> PredictiveCheck:
    """Rank the data among the simulated experiments, by the worst of several discrepancies.

    Those are the mean squared z of each block of summaries, which finds a diffuse misfit, and the
    largest z of all, which finds a local one. The data and the simulations are standardized
    together, so that they are exchangeable if the theory is true.
    """
    blocks = [block for block in _build_blocks(predictive) if len(block.names)]
    if not blocks:
        return PredictiveCheck.make_empty()
    z_scores = [_compute_z_scores(block.stabilized, block.min_sd) for block in blocks]
    largest_z = np.max([np.abs(z).max(axis=1) for z in z_scores], axis=0)
    # The cube root makes a mean of squares nearly normal (Wilson & Hilferty, 1931).
    diffuse = [np.cbrt((z**2).mean(axis=1)) for z in z_scores]
    discrepancy = _compute_z_scores(np.column_stack([*diffuse, np.log1p(largest_z)])).max(axis=1)

    table = pd.concat(map(_tabulate_block, blocks), ignore_index=True)
    observed_z = np.abs(np.concatenate([z[0] for z in z_scores]))
    table["p"] = 1 - np.searchsorted(np.sort(largest_z), observed_z) / len(largest_z)
    table = table.sort_values("z", key=np.abs, ascending=False, kind="stable", ignore_index=True)
    return PredictiveCheck(float(np.mean(discrepancy >= discrepancy[0])), table, predictive.draws)


def _compute_z_scores(
    values: np.ndarray, min_sd: np.ndarray | float = 1e-9, reference: np.ndarray | None = None
) -> np.ndarray:
    """By the mean and SD of each column of `reference`, by default `values`. NaN becomes 0."""
    reference = values if reference is None else reference
    sd = np.maximum(np.nanstd(reference, axis=0), min_sd)
    return np.nan_to_num((values - np.nanmean(reference, axis=0)) / sd)


def _build_blocks(predictive: Predictive) -> Iterator[_Block]:
    def drop_large_factors(factors: Sequence[Factor]) -> list[Factor]:
        return [factor for factor in factors if len(factor.names) <= MAX_GROUPS]

    data = predictive.data
    defined = SUMMARIES_BY_KIND[data.kind].define_summaries(data)
    missed = Factor.from_table(data, "share of missed trials")
    misses = [missed, *map(missed.cross_with, get_grouping_factors(data))]
    summaries = Summaries(*map(drop_large_factors, (defined.shares, defined.times, misses)))
    statistics = simulate_summaries(predictive, summaries)
    yield from map(_build_share_block, summaries.shares, statistics.shares, strict=True)
    for factor, by_quantile in zip(summaries.times, statistics.times, strict=False):
        yield from map(partial(_build_time_block, factor), TIME_QUANTILES, by_quantile, strict=True)
    if statistics.has_misses:
        yield from map(_build_share_block, summaries.misses, statistics.misses, strict=True)


def _select_groups(statistics: GroupStatistics, min_trials: int) -> np.ndarray:
    # A group is empty in an experiment that has no error in it, or only missed trials.
    is_simulated = np.isfinite(statistics.simulated).mean(axis=0) > 0.5
    return is_simulated & (statistics.trial_counts >= min_trials)


def _build_share_block(factor: Factor, statistics: GroupStatistics) -> _Block:
    is_used = _select_groups(statistics, MIN_TRIALS_FOR_SHARE)
    count = statistics.trial_counts[is_used]
    values = np.vstack([statistics.observed[is_used], statistics.simulated[:, is_used]])
    # Anscombe's (1948) transform. Its binomial SD is a floor for shares that hardly ever vary.
    stabilized = np.arcsin(np.sqrt((values * count + 3 / 8) / (count + 3 / 4)))
    names = np.array(factor.names)[is_used]
    return _Block(names, "share", count, values, stabilized, 1 / np.sqrt(4 * count + 2))


def _build_time_block(factor: Factor, quantile: float, statistics: GroupStatistics) -> _Block:
    is_used = _select_groups(statistics, MIN_TRIALS_FOR_TIME)
    measure = "median time" if quantile == 0.5 else f"{quantile:.0%} quantile of time"
    names = np.array([f"{measure} {name}" for name in factor.names])[is_used]
    values = np.vstack([statistics.observed, statistics.simulated])[:, is_used]
    return _Block(names, "s", statistics.trial_counts[is_used], values, np.log(values), 1e-9)


def _tabulate_block(block: _Block) -> pd.DataFrame:
    observed = block.values[0]
    predicted = np.nanmean(block.values[1:], axis=0)
    lower, upper = compute_interval(block.values[1:], ignore_nan=True)
    return pd.DataFrame(
        {
            "summary": block.names,
            "unit": block.unit,
            "trials": block.trial_counts.astype(np.int64),
            "observed": observed,
            "predicted": predicted,
            "lower": lower,
            "upper": upper,
            "difference": observed - predicted,
            "z": _compute_z_scores(block.stabilized[0], block.min_sd, block.stabilized[1:]),
        }
    )
