"""Observed and predicted learning curves, and transfer to items without feedback."""

from collections.abc import Iterator

import numpy as np

from cogfit.analyses.choice.plots import (
    MAX_PANELS,
    MAX_ROWS,
    MAX_STIMULI,
    draw_by_label,
    draw_share_grid,
    draw_subject_times,
    rank_subjects,
)
from cogfit.analyses.plots.grouping import (
    Predictions,
    are_all_timed,
    get_predicted_table,
    has_multiple_subjects,
    split_by_column,
)
from cogfit.analyses.plots.measures import draw_times
from cogfit.analyses.plots.style import INTERVAL_CAPTION
from cogfit.analyses.reports.parts import Panel
from cogfit.datasets.table import Table
from cogfit.models.choice.learning_summaries import (
    find_transfer_rows,
    group_by_block,
    group_by_transfer_item,
)
from cogfit.models.summaries.columns import find_correct_responses, group_by_column
from cogfit.models.summaries.factors import Factor, Grouping

BLOCK_CAPTION = f"{INTERVAL_CAPTION} Each block of trials is drawn at its mean."


def draw_learning_panels(predictions: Predictions) -> Iterator[Panel]:
    """Draw the learning curves, transfer, and then what else the table can show."""
    data = get_predicted_table(predictions)
    is_correct = find_correct_responses(data)
    if is_correct is not None:
        yield _draw_curves(predictions, data, is_correct)
    if find_transfer_rows(data).any():
        yield _draw_transfer(predictions, data)
    if is_correct is not None and has_multiple_subjects(data):
        yield _draw_subject_accuracy(predictions, data, is_correct)
    yield draw_by_label(predictions, data)
    if are_all_timed(predictions):
        if is_correct is not None:
            panels = _group_by_condition(data, MAX_ROWS)
            figure = draw_times(predictions, panels, group_by_block(data), is_correct)
            yield Panel("ppc_times", "Response times", figure, BLOCK_CAPTION)
        if has_multiple_subjects(data):
            yield draw_subject_times(predictions, data)


def _group_by_condition(data: Table, max_count: int) -> Factor:
    return split_by_column(data, Factor.from_table(data), "condition", max_count)


def _draw_curves(predictions: Predictions, data: Table, is_correct: np.ndarray) -> Panel:
    panels = _group_by_condition(data, MAX_PANELS)
    max_columns = 2 if len(panels.names) == 4 else 3
    figure = draw_share_grid(predictions, panels, [group_by_block(data)], max_columns, is_correct)
    return Panel("ppc_learning", "Learning curves", figure, BLOCK_CAPTION)


def _draw_transfer(predictions: Predictions, data: Table) -> Panel:
    role_names, role_codes = data.roles
    roles = Factor(role_codes, role_names).format_names("chose {}")
    if len(role_names) == 2:
        # The second of two responses would only mirror the first.
        roles = Factor(-role_codes, roles.names[:1])
    items = group_by_transfer_item(data)
    caption = INTERVAL_CAPTION
    features = data.list_columns("feature")
    if len(items.names) <= MAX_STIMULI:
        names = ", ".join(name.removeprefix("feature_") for name in features)
        axes = [Grouping("Stimulus" if "stimulus" in data else f"Item ({names})", items)]
    else:
        transfer = data.assign(count=data.counts * find_transfer_rows(data))
        axes = [group_by_column(transfer, name) for name in features[:MAX_ROWS]]
        caption += f" There are too many items, so they are grouped by {len(axes)} of the features."
    max_count = max(1, MAX_PANELS // (len(roles.names) * len(axes)))
    panels = _group_by_condition(data, max_count).cross_with(roles, ", ")
    figure = draw_share_grid(predictions, panels.select_responses(items.codes >= 0), axes, 3)
    return Panel("ppc_transfer", "Choices without feedback", figure, caption)


def _draw_subject_accuracy(predictions: Predictions, data: Table, is_correct: np.ndarray) -> Panel:
    was_correct = is_correct[np.arange(len(data)), data.codes("response")]
    subjects = rank_subjects(data, np.where(is_correct.any(axis=1), was_correct, np.nan))
    figure = draw_share_grid(predictions, Factor.from_table(data), [subjects], 1, is_correct)
    caption = f"{INTERVAL_CAPTION} People are in order of their accuracy."
    return Panel("ppc_subject", "Accuracy of each subject", figure, caption)
