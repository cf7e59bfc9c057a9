"""Grouping of responses for the predictive plots of every family."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from cogfit.datasets.table import Table
from cogfit.inference.prediction.predictive import Predictive
from cogfit.models.summaries.factors import Factor, count_answered

# By the name of the theory. All are predictions for one table.
type Predictions = Mapping[str, Predictive]


def get_predicted_table(predictions: Predictions) -> Table:
    return next(iter(predictions.values())).data


def are_all_timed(predictions: Predictions) -> bool:
    """Whether every theory predicts times. Otherwise, only shares can be set side by side."""
    return all(predictive.predicts_times for predictive in predictions.values())


def align_trials(predictions: Predictions) -> Predictions:
    """Keep the responses that all theories score, so that they have the same observed values."""
    is_mixed = len({predictive.predicts_times for predictive in predictions.values()}) > 1
    if not is_mixed:
        return predictions
    counts = np.min([count_answered(p.data) for p in predictions.values()], axis=0)
    return {
        name: Predictive(p.likelihood.replace_counts(counts), p.values, p.seed)
        for name, p in predictions.items()
    }


def split_by_column(data: Table, panels: Factor, column: str, max_count: int) -> Factor:
    """Split `panels` by `column` or, if that gives over `max_count`, say that it is pooled."""
    levels = Factor.from_column(data, column)
    if panels.is_nested_in(levels):
        return panels
    split = panels.split_by(levels.format_names("{}" if column == "condition" else column + " {}"))
    if len(split.names) <= max_count:
        return split
    return panels.split_by(Factor.from_table(data, f"{len(levels.names):,} {column}s pooled"))


def has_multiple_subjects(data: Table) -> bool:
    return "subject" in data and len(data.levels("subject")) > 1


def reorder_groups(factor: Factor, order: np.ndarray) -> Factor:
    """Put the group `order[i]` at index i. Every response must be in a group."""
    return Factor(np.argsort(order)[factor.codes], [factor.names[index] for index in order])


def order_subjects(data: Table, scores: np.ndarray) -> Factor:
    """Group by subject, in ascending order of `scores`, which has one value per subject."""
    return reorder_groups(Factor.from_column(data, "subject"), np.argsort(scores))


def tabulate_shares(predictions: Predictions, factor: Factor) -> list[pd.DataFrame]:
    """Tabulate each theory's observed and predicted shares, with one row per group."""
    bins = np.broadcast_to(factor.codes, get_predicted_table(predictions).offered.shape)
    group_count = len(factor.names)
    return [predictive.tabulate_shares(bins, group_count) for predictive in predictions.values()]
