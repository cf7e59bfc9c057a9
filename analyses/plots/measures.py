"""Subplots of shares and of response times, for any panels and any x axis."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from cogfit.analyses.plots.grid import Subplot, draw_subplots, split_into_subplots
from cogfit.analyses.plots.grouping import Predictions, get_predicted_table
from cogfit.inference.prediction.summary_statistics import TIME_QUANTILES, simulate_summaries
from cogfit.models.summaries.factors import Factor, Grouping, Summaries

MAX_CATEGORIES_PER_ROW = 56
ACCURACY_LABEL = "Share correct"
CHOICE_LABEL = "Share of choices"
MISSED_LABEL = "Share missed"
ERRORS_LABEL = "Median RT (s)\n● correct  ○ error"


def format_quantile_label(quantile: float) -> str:
    return "Median RT (s)" if quantile == 0.5 else f"{quantile:.0%} quantile of RT (s)"


def choose_column_count(x: Grouping, max_columns: int) -> int:
    """Fewer than `max_columns`, if the categories of `x` need wider subplots."""
    if x.numbers is not None:
        return max_columns
    return max(1, min(max_columns, MAX_CATEGORIES_PER_ROW // len(x.factor.names)))


def build_share_subplots(
    predictions: Predictions,
    panels: Factor,
    axes: Sequence[Grouping],
    is_correct: np.ndarray | None = None,
) -> list[Subplot]:
    """For each of `axes`, the share of each panel's responses or, with `is_correct`, accuracy."""
    data = get_predicted_table(predictions)
    factors = [panels.cross_with(x.factor) for x in axes]
    if is_correct is not None:
        factors = [factor.select_responses(is_correct) for factor in factors]
    by_theory = [
        simulate_summaries(predictive, Summaries(factors), include_expected=True).shares
        for predictive in predictions.values()
    ]
    y_label = CHOICE_LABEL if is_correct is None else ACCURACY_LABEL
    return [
        subplot
        for x, *statistics in zip(axes, *by_theory, strict=True)
        for subplot in split_into_subplots(data, panels, x, statistics, y_label)
    ]


def draw_times(
    predictions: Predictions,
    panels: Factor,
    x: Grouping,
    is_correct: np.ndarray | None,
    quantiles: Sequence[float] = TIME_QUANTILES,
) -> Figure:
    """For each panel, draw `quantiles`, correct against error medians, and any missed trials."""
    data = get_predicted_table(predictions)
    groups = panels.cross_with(x.factor)
    factors = [groups]
    if is_correct is not None:
        is_error = is_correct.any(axis=1, keepdims=True) & ~is_correct
        factors += map(groups.select_responses, (is_correct, is_error))
    # A missed trial has no response by which to group it.
    summaries = Summaries(times=factors, misses=[groups] if groups.codes.shape[1] == 1 else [])
    results = [simulate_summaries(p, summaries, quantiles) for p in predictions.values()]

    def build_column(factor_index: int, quantile: float, y_label: str) -> list[Subplot]:
        statistics = [result.times[factor_index][quantiles.index(quantile)] for result in results]
        return split_into_subplots(data, panels, x, statistics, y_label)

    columns = [build_column(0, q, format_quantile_label(q)) for q in quantiles]
    if is_correct is not None:
        pairs = zip(*(build_column(index, 0.5, ERRORS_LABEL) for index in (1, 2)), strict=True)
        columns.append([replace(correct, error_tables=error.tables) for correct, error in pairs])
    if any(result.has_misses for result in results):
        misses = [result.misses[0] for result in results]
        columns.append(split_into_subplots(data, panels, x, misses, MISSED_LABEL))
    rows = [row for row in zip(*columns, strict=True) if not row[0].is_empty]
    if len(rows) > 1 and len(columns) <= 5:
        max_columns = len(columns)
    else:
        max_columns = 2 if len(columns) == 4 else 3
    subplots = [subplot for row in rows for subplot in row]
    return draw_subplots(predictions, subplots, choose_column_count(x, max_columns))
