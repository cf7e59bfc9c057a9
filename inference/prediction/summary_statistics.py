"""Shares of responses and quantiles of time in groups, observed and in simulated experiments."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap

import numpy as np
import pandas as pd
from scipy import sparse

from cogfit.datasets.table import find_distinct_rows
from cogfit.inference.intervals import compute_interval
from cogfit.inference.prediction.experiments import Experiments
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.responses.layouts.base import Responses
from cogfit.models.summaries.factors import Factor, Summaries

TIME_QUANTILES = (0.1, 0.5, 0.9)


@dataclass(frozen=True, eq=False)
class GroupStatistics:
    """One statistic in the groups of one factor, NaN where a group has no trials.

    `simulated` is draws × groups. `expected` has the same expectation, with less noise.
    """

    trial_counts: np.ndarray
    observed: np.ndarray
    simulated: np.ndarray
    expected: np.ndarray | None = None

    @property
    def has_positive_value(self) -> bool:
        return bool((self.observed > 0).any() or (self.simulated > 0).any())

    def subtract_groups(self, first: np.ndarray, second: np.ndarray) -> GroupStatistics:
        """The differences between the groups at the indices `first` and those at `second`."""
        return GroupStatistics(
            np.minimum(self.trial_counts[first], self.trial_counts[second]),
            self.observed[first] - self.observed[second],
            self.simulated[:, first] - self.simulated[:, second],
        )

    def to_frame(self) -> pd.DataFrame:
        """One row per group, with the mean and the 95% interval of the experiments that fill it."""
        is_filled = ~np.isnan(self.simulated).all(axis=0)
        expected = self.simulated if self.expected is None else self.expected
        predicted, lower, upper = np.full((3, len(is_filled)), np.nan)
        predicted[is_filled] = np.nanmean(expected[:, is_filled], axis=0)
        interval = compute_interval(self.simulated[:, is_filled], ignore_nan=True)
        lower[is_filled], upper[is_filled] = interval
        return pd.DataFrame(
            {
                "trials": self.trial_counts.astype(np.int64),
                "observed": self.observed,
                "predicted": predicted,
                "lower": lower,
                "upper": upper,
            }
        )


@dataclass(frozen=True, eq=False)
class SummaryStatistics:
    """The statistics of each factor of a `Summaries`. A factor of times has one per quantile."""

    shares: list[GroupStatistics]
    times: list[list[GroupStatistics]]
    misses: list[GroupStatistics]

    @property
    def has_misses(self) -> bool:
        """Whether any trial was missed, in the data or in a simulation."""
        return any(statistics.has_positive_value for statistics in self.misses)


class _Outcomes:
    """Indexes the offered responses of merged rows, and after them each row's missed trial."""

    def __init__(self, likelihood: Likelihood, factors: Sequence[Factor]) -> None:
        data = likelihood.data
        # Rows that agree in their cell and in all their groups are simulated together.
        row_codes = [factor.codes for factor in factors if len(factor.codes) == len(data)]
        self.first_rows, self.merged_row = find_distinct_rows(likelihood.cell_of_row, *row_codes)
        self.trial_counts = np.bincount(self.merged_row, data.counts).astype(np.int64)
        offered = likelihood.cells["offered"][likelihood.cell_of_row[self.first_rows]]
        self.table_shape = (len(data), offered.shape[1])
        self.row, self.label = np.nonzero(offered)
        self.size = len(self.row) + len(offered)
        # A missed trial has the response -1, which selects the last column.
        self.index = np.full((len(offered), offered.shape[1] + 1), -1)
        self.index[self.row, self.label] = np.arange(len(self.row))
        self.index[:, -1] = np.arange(len(self.row), self.size)

    def encode_responses(self, factor: Factor) -> np.ndarray:
        """Each outcome's group. Missed trials are in none."""
        codes = np.broadcast_to(factor.codes, self.table_shape)
        missed_codes = np.full(len(self.first_rows), -1)
        return np.concatenate([codes[self.first_rows[self.row], self.label], missed_codes])

    def encode_misses(self, factor: Factor) -> np.ndarray:
        """Each outcome's group, for a factor of rows. Responses are in none."""
        return np.concatenate([np.full(len(self.row), -1), factor.codes[self.first_rows, 0]])

    def count_responses(self, responses: Responses, weights: np.ndarray) -> np.ndarray:
        entries = np.flatnonzero(weights)
        index = self.index[responses.group[entries], responses.response[entries]]
        return np.bincount(index + 1, weights[entries], self.size + 1)[1:]

    def count_opportunities(self, counts: np.ndarray) -> np.ndarray:
        """The denominator of each outcome: its row's answered trials or, for a miss, all trials."""
        answered_counts = self.trial_counts - counts[len(self.row) :]
        return np.concatenate([answered_counts[self.row], self.trial_counts])

    def sort_by_time(self, responses: Responses) -> tuple[np.ndarray, np.ndarray]:
        """The outcome and the time of each trial, from the fastest."""
        order = np.argsort(responses.measures["rt"])
        order = order.repeat(responses.count[order])
        index = self.index[responses.group[order], responses.response[order]]
        return index, responses.measures["rt"][order]


def simulate_summaries(
    experiments: Experiments,
    summaries: Summaries,
    quantiles: Sequence[float] = TIME_QUANTILES,
    *,
    include_expected: bool = False,
) -> SummaryStatistics:
    """The statistics of all factors of `summaries`, from the same experiments.

    There are no times and no misses if the theory predicts choices alone.
    """
    if not experiments.predicts_times:
        summaries = Summaries(summaries.shares)
    share_factors = [*summaries.shares, *summaries.misses]
    outcomes = _Outcomes(experiments.likelihood, [*share_factors, *summaries.times])
    share_codes = [
        *map(outcomes.encode_responses, summaries.shares),
        *map(outcomes.encode_misses, summaries.misses),
    ]
    edges = np.cumsum([0, *(len(factor.names) for factor in share_factors)])
    membership = _build_membership(share_codes, edges, outcomes.size)
    time_groups = [(outcomes.encode_responses(f), len(f.names)) for f in summaries.times]

    def compute_shares(responses: Responses, weights: np.ndarray) -> np.ndarray:
        counts = outcomes.count_responses(responses, weights)
        totals = membership @ outcomes.count_opportunities(counts)
        return membership @ counts / np.where(totals > 0, totals, np.nan)

    def compute_times(responses: Responses) -> list[np.ndarray]:
        if not time_groups:
            return []
        index, rt = outcomes.sort_by_time(responses)
        return [_compute_quantiles(codes[index], n, rt, quantiles) for codes, n in time_groups]

    def summarize_experiment(responses: Responses) -> list[np.ndarray]:
        statistics = [compute_shares(responses, responses.count), *compute_times(responses)]
        if include_expected and responses.expected_count is not None:
            statistics.append(compute_shares(responses, responses.expected_count))
        return statistics

    simulate_rows = experiments.bind_simulator(outcomes.first_rows, outcomes.trial_counts)
    results = experiments.map_draws(lambda *draw: summarize_experiment(simulate_rows(*draw)))
    simulated_shares, *simulated_times = map(np.array, zip(*results, strict=True))
    expected = simulated_times.pop() if len(simulated_times) > len(time_groups) else None

    responses = _get_observed_responses(experiments.likelihood, outcomes.merged_row)
    counts = outcomes.count_responses(responses, responses.count)
    opportunities = outcomes.count_opportunities(counts)
    totals = membership @ opportunities
    observed = compute_shares(responses, responses.count)
    if not experiments.data.answered:
        observed[:] = np.nan
    shares = [
        GroupStatistics(
            totals[span],
            observed[span],
            simulated_shares[:, span],
            None if expected is None else expected[:, span],
        )
        for span in starmap(slice, pairwise(edges))
    ]

    def count_timed_trials(codes: np.ndarray, group_count: int) -> np.ndarray:
        if experiments.data.answered:
            return np.bincount(codes + 1, counts, group_count + 1)[1:]
        # In a design, these are the trials that can give a response of the group.
        keys = np.unique(np.stack([codes[: len(outcomes.row)], outcomes.row]), axis=1)
        return np.bincount(keys[0] + 1, outcomes.trial_counts[keys[1]], group_count + 1)[1:]

    times = [
        [
            GroupStatistics(count_timed_trials(*group), *values)
            for values in zip(observed_times, simulated.swapaxes(0, 1), strict=True)
        ]
        for group, observed_times, simulated in zip(
            time_groups, compute_times(responses), simulated_times, strict=True
        )
    ]
    share_count = len(summaries.shares)
    return SummaryStatistics(shares[:share_count], times, shares[share_count:])


def _get_observed_responses(likelihood: Likelihood, group_of_row: np.ndarray) -> Responses:
    """The scored rows' responses. Those of a design have a count of 0."""
    scored = likelihood.scored_responses
    count = scored.count * likelihood.data.answered
    return Responses(group_of_row[likelihood.scored_rows], scored.response, count, scored.measures)


def _build_membership(
    factor_codes: Sequence[np.ndarray], edges: np.ndarray, outcome_count: int
) -> sparse.csr_array:
    """Groups × outcomes: 1 for a member. The groups of factor i start at the row `edges[i]`."""
    codes = np.array(factor_codes, dtype=np.int64).reshape(-1, outcome_count)
    factor, outcome = np.nonzero(codes >= 0)
    entries = (np.ones(len(outcome)), (edges[factor] + codes[factor, outcome], outcome))
    return sparse.csr_array(entries, shape=(edges[-1], outcome_count))


def _compute_quantiles(
    group: np.ndarray, group_count: int, sorted_rt: np.ndarray, quantiles: Sequence[float]
) -> np.ndarray:
    """Quantiles × groups. Trials whose `group` is -1 are left out."""
    values = np.full((len(quantiles), group_count), np.nan)
    counts = np.bincount(group + 1, minlength=group_count + 1)
    filled = np.flatnonzero(counts[1:])
    if len(filled):
        # NumPy sorts short integers in linear time.
        order = np.argsort(group.astype(np.min_scalar_type(-group_count)), kind="stable")
        positions = counts.cumsum()[filled] + np.outer(quantiles, counts[1:][filled] - 1)
        values[:, filled] = np.interp(positions, np.arange(len(group)), sorted_rt[order])
    return values
