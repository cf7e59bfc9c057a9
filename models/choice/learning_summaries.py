"""Summaries of a learning table: accuracy by block of trials, and responses without feedback."""

import numpy as np

from cogfit.datasets.accuracy import find_correct_labels
from cogfit.datasets.sequences import find_sequences
from cogfit.datasets.table import Table, find_distinct_rows, make_categorical
from cogfit.models.summaries.factors import Factor, Grouping, cross_with_each

MAX_BLOCKS = 12


def group_by_block(data: Table) -> Grouping:
    """Equal runs of trials from the start of a sequence, for the rows that have a correct label."""
    sequences = find_sequences(data)
    positions = sequences.restore_order(sequences.positions)
    is_judged = (find_correct_labels(data) >= 0) & (data.counts > 0)
    length = positions[is_judged].max(initial=0) + 1
    width = -(-length // MAX_BLOCKS)
    ranges = [(start + 1, min(start + width, length)) for start in range(0, length, width)]
    names = [f"trials {low} to {high}" if low < high else f"trial {low}" for low, high in ranges]
    blocks = Factor(np.where(is_judged, positions // width, -1)[:, None], names)
    return Grouping("Trial", blocks, positions[:, None] + 1.0)


def find_transfer_rows(data: Table) -> np.ndarray:
    """A mask of the scored rows that give no feedback."""
    return (data.codes("label") < 0) & (data.counts > 0)


def group_by_transfer_item(data: Table) -> Factor:
    """The rows without feedback, by their `stimulus` or else by their features."""
    rows = np.flatnonzero(find_transfer_rows(data))
    if "stimulus" in data:
        items = make_categorical(data.rows["stimulus"].iloc[rows])
    else:
        features = data.rows[data.list_columns("feature")].to_numpy(float)[rows]
        first_rows, item_indices = find_distinct_rows(features)
        names = [", ".join(f"{value:.8g}" for value in row) for row in features[first_rows]]
        items = make_categorical(np.array(names)[item_indices])
    codes = np.full((len(data), 1), -1)
    codes[rows, 0] = items.codes
    return Factor(codes, list(items.categories))


def _group_by_condition(data: Table, factor: Factor) -> list[Factor]:
    """`factor`, and its groups in each condition if there are several."""
    conditions = Factor.from_column(data, "condition").format_names("in condition {}")
    return [factor, factor.split_by(conditions, " ")] if len(conditions.names) > 1 else [factor]


def list_block_factors(data: Table) -> list[Factor]:
    """The steps of the learning curve, overall and by condition."""
    return _group_by_condition(data, group_by_block(data).factor.format_names("in {}"))


def summarize_transfer(data: Table, responses: Factor) -> list[Factor]:
    """The share of each group of `responses` for each item without feedback."""
    if not find_transfer_rows(data).any():
        return []
    items = group_by_transfer_item(data).format_names("for the item {} without feedback")
    return cross_with_each(responses, _group_by_condition(data, items))
