"""Observed and predicted shares and times of choices."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure

from cogfit.analyses.plots.grid import draw_subplots
from cogfit.analyses.plots.grouping import (
    Predictions,
    are_all_timed,
    get_predicted_table,
    has_multiple_subjects,
    order_subjects,
    reorder_groups,
    split_by_column,
)
from cogfit.analyses.plots.measures import build_share_subplots, choose_column_count, draw_times
from cogfit.analyses.plots.style import INTERVAL_CAPTION, MAX_TICK_LABELS
from cogfit.analyses.reports.parts import Panel
from cogfit.datasets.table import Table
from cogfit.models.choice.summaries import (
    bin_gaps,
    bin_leads,
    compute_advantages,
    compute_gaps,
    compute_leads,
    compute_support,
    group_by_menu,
    group_by_menu_size,
    has_stated_answers,
)
from cogfit.models.summaries.columns import find_correct_responses, group_by_column
from cogfit.models.summaries.factors import Factor, Grouping, count_answered

MAX_PANELS = 24
MAX_STIMULI = 30
MAX_MENUS = 12
# Of a figure whose panels are as wide as the page.
MAX_ROWS = 6


def draw_choice_panels(predictions: Predictions) -> Iterator[Panel]:
    """Draw the shares by stimulus, lead or attribute, and then what else the table can show."""
    data = get_predicted_table(predictions)
    support = compute_support(data)
    if _has_few_stimuli(data) and len(data.labels) <= MAX_PANELS:
        yield _draw_by_stimulus(predictions, data)
    elif support is not None or not data.attributes:
        yield _draw_by_lead(predictions, data, *(support or _get_observed_support(data)))
    if data.attributes:
        yield _draw_by_attribute(predictions, data)
        support = support or (data.by_label(data.attributes[0]), data.attributes[0])
    if has_multiple_subjects(data):
        yield _draw_by_subject(predictions, data, *(support or _get_observed_support(data)))
    yield draw_by_label(predictions, data)
    is_correct = find_correct_responses(data)
    if is_correct is not None and has_stated_answers(data):
        yield _draw_accuracy(predictions, data, is_correct)
    if are_all_timed(predictions):
        yield _draw_times(predictions, data, support, is_correct)
        if has_multiple_subjects(data):
            yield draw_subject_times(predictions, data)


def _has_few_stimuli(data: Table) -> bool:
    return "stimulus" in data and len(data.levels("stimulus")) <= MAX_STIMULI


def _get_observed_support(data: Table) -> tuple[np.ndarray, str]:
    return _compute_observed_shares(data), "observed share"


def _group_by_context(data: Table, menus: Factor, max_count: int) -> Factor:
    """The combinations of condition and menu, named by the condition if that implies the menu."""
    conditions = Factor.from_column(data, "condition", max_count)
    is_implied = len(conditions.names) > 1 and conditions.is_nested_in(menus)
    return conditions if is_implied else split_by_column(data, menus, "condition", max_count)


def draw_share_grid(
    predictions: Predictions,
    panels: Factor,
    axes: Sequence[Grouping],
    max_columns: int,
    is_correct: np.ndarray | None = None,
) -> Figure:
    subplots = build_share_subplots(predictions, panels, axes, is_correct)
    filled = [subplot for subplot in subplots if not subplot.is_empty]
    return draw_subplots(predictions, filled, choose_column_count(axes[0], max_columns))


def _draw_by_stimulus(predictions: Predictions, data: Table) -> Panel:
    # Where the table has roles, the labels differ between subjects.
    role_names, role_codes = data.roles
    roles = Factor(role_codes, role_names).format_names("chose {}")
    stimuli = Factor.from_column(data, "stimulus")
    max_count = max(1, MAX_PANELS // len(role_names))
    menus = group_by_menu(data, max_count, by_role=True)
    if stimuli.is_nested_in(group_by_menu(data, len(data), by_role=True)):
        menus = Factor.from_table(data)
    panels = _group_by_context(data, menus, max_count).cross_with(roles, ", ")
    # Empty panels stay, so that each response keeps its column.
    subplots = build_share_subplots(predictions, panels, [Grouping("Stimulus", stimuli)])
    figure = draw_subplots(predictions, subplots, len(role_names) if len(role_names) <= 4 else 3)
    return Panel("ppc_stimulus", "Choices by stimulus", figure, INTERVAL_CAPTION)


def _draw_by_lead(predictions: Predictions, data: Table, support: np.ndarray, source: str) -> Panel:
    leads = compute_leads(support, data.offered)
    x = Grouping(
        f"An option’s lead over its best rival, in {source}", bin_leads(data, leads), leads
    )
    panels = _group_by_context(data, group_by_menu_size(data), MAX_PANELS)
    figure = draw_share_grid(predictions, panels, [x], 3)
    caption = f"{INTERVAL_CAPTION} Each bin of leads is drawn at its mean."
    return Panel("ppc_lead", "Choices by the strength of an option", figure, caption)


def _draw_by_attribute(predictions: Predictions, data: Table) -> Panel:
    axes = []
    for attribute in data.attributes:
        advantages = compute_advantages(data, attribute)
        title = f"An option’s {attribute}, less its rivals’ mean"
        axes.append(Grouping(title, bin_leads(data, advantages), advantages))
    panels = _group_by_context(data, group_by_menu_size(data), MAX_PANELS // len(axes))
    figure = draw_share_grid(predictions, panels, axes, 2 if len(panels.names) == 2 else 3)
    caption = f"{INTERVAL_CAPTION} Each bin of differences is drawn at its mean."
    return Panel("ppc_attributes", "Choices by the attributes of an option", figure, caption)


def _draw_by_subject(
    predictions: Predictions, data: Table, support: np.ndarray, source: str
) -> Panel:
    offered = data.offered
    is_strongest = compute_leads(support, offered) > 0
    # The weaker of two options would only mirror the stronger.
    is_weakest = (compute_leads(-support, offered) > 0) & (offered.sum(axis=1, keepdims=True) > 2)
    if is_strongest[offered].any():
        codes = np.where(is_strongest, 0, np.where(is_weakest, 1, -1))
        targets = Factor(codes, ["Chose the strongest of", "Chose the weakest of"])
    else:
        targets = Factor.from_labels(data).format_names("Chose {} of")
    sizes = group_by_menu_size(data)
    if len(sizes.names) > MAX_ROWS // 2:
        sizes = Factor.from_table(data, f"its options ({len(sizes.names)} sizes of menu pooled)")
    is_target = (targets.codes == 0) & offered
    was_chosen = is_target[np.arange(len(data)), data.codes("response")]
    subjects = rank_subjects(data, np.where(is_target.any(axis=1), was_chosen, np.nan))
    figure = draw_share_grid(predictions, targets.cross_with(sizes), [subjects], 1)
    caption = (
        f"{INTERVAL_CAPTION} Options are ranked by {source}, and people by their share of the "
        "strongest."
    )
    return Panel("ppc_subject", "Choices of each subject", figure, caption)


def rank_subjects(data: Table, values: np.ndarray) -> Grouping:
    """In order of the mean of `values`, one per row, over their answered trials that have one."""
    weights = count_answered(data) * ~np.isnan(values)
    subject = data.codes("subject")
    totals = np.bincount(subject, weights * np.nan_to_num(values))
    return Grouping("Subject", order_subjects(data, totals / np.bincount(subject, weights).clip(1)))


def draw_by_label(predictions: Predictions, data: Table) -> Panel:
    x = Grouping("Response", Factor.from_labels(data))
    if len(data.labels) > MAX_TICK_LABELS:
        chosen_counts = np.bincount(data.codes("response") + 1, data.counts, len(data.labels) + 1)
        shares = chosen_counts[1:] / (data.counts @ data.offered).clip(1)
        x = Grouping("Responses by observed share", reorder_groups(x.factor, np.argsort(shares)))
    max_count = MAX_PANELS if choose_column_count(x, 3) > 1 else MAX_ROWS
    panels = _group_by_context(data, group_by_menu(data, min(MAX_MENUS, max_count)), max_count)
    figure = draw_share_grid(predictions, panels, [x], 3)
    caption = (
        f"{INTERVAL_CAPTION} A miss here suggests a response bias: try bias=True (--set bias=True)."
    )
    return Panel("ppc_response", "Choices by response label", figure, caption)


def _draw_accuracy(predictions: Predictions, data: Table, is_correct: np.ndarray) -> Panel:
    answer_column = "label" if "label" in data else "target"
    x = group_by_column(data, "stimulus" if _has_few_stimuli(data) else answer_column)
    panels = _group_by_context(data, group_by_menu(data, MAX_MENUS, by_role=True), MAX_PANELS)
    figure = draw_share_grid(predictions, panels, [x], 3, is_correct)
    return Panel("ppc_accuracy", f"Accuracy by {x.title}", figure, INTERVAL_CAPTION)


def _draw_times(
    predictions: Predictions,
    data: Table,
    support: tuple[np.ndarray, str] | None,
    is_correct: np.ndarray | None,
) -> Panel:
    if support is not None:
        gaps = compute_gaps(support[0], data.offered)
        title = f"The strongest option’s lead over the next, in {support[1]}"
        x = Grouping(title, bin_gaps(data, gaps), gaps)
    elif _has_few_stimuli(data):
        x = Grouping("Stimulus", Factor.from_column(data, "stimulus"))
    else:
        x = Grouping("", Factor.from_table(data, "all trials"))
    panels = _group_by_context(data, group_by_menu_size(data), MAX_ROWS)
    caption = INTERVAL_CAPTION
    if is_correct is not None and not has_stated_answers(data):
        caption += " The option with the most evidence counts as correct."
    figure = draw_times(predictions, panels, x, is_correct)
    return Panel("ppc_times", "Response times", figure, caption)


def draw_subject_times(predictions: Predictions, data: Table) -> Panel:
    times = data.rows["rt"].to_numpy(float) if "rt" in data else np.zeros(len(data))
    figure = draw_times(predictions, Factor.from_table(data), rank_subjects(data, times), None)
    caption = f"{INTERVAL_CAPTION} People are in order of their mean time."
    return Panel("ppc_subject_times", "Response times of each subject", figure, caption)


def _compute_observed_shares(data: Table) -> np.ndarray:
    """Rows × labels: how often all subjects chose each option for this stimulus, when offered."""
    role_names, role_codes = data.roles
    groups = Factor.from_column(data, "stimulus").cross_with(Factor(role_codes, role_names))
    is_chosen = data.codes("response")[:, None] == np.arange(len(data.labels))
    chosen_count = np.bincount(groups.codes.ravel(), (is_chosen * data.counts[:, None]).ravel())
    offered_count = np.bincount(groups.codes.ravel(), (data.offered * data.counts[:, None]).ravel())
    return (chosen_count / offered_count.clip(1))[groups.codes]
