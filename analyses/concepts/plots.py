"""Observed and predicted learning curves, shares by object, and accuracy by subject."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cogfit.analyses.plots.grouping import (
    Predictions,
    get_predicted_table,
    has_multiple_subjects,
    order_subjects,
    tabulate_shares,
)
from cogfit.analyses.plots.style import (
    MAX_TICK_LABELS,
    add_legend,
    create_grid,
    draw_shares,
    escape_label,
    get_color,
    set_category_ticks,
)
from cogfit.analyses.reports.parts import Panel
from cogfit.datasets.table import Table
from cogfit.models.concepts.stimuli import YES, StimulusIndex
from cogfit.models.summaries.factors import Factor, mask_correct_labels

MAX_SEQUENCE_PANELS = 24
MAX_PANELS = 112


def draw_concept_panels(predictions: Predictions) -> Iterator[Panel]:
    """Draw the learning curves and, if the table has responses, the objects and the subjects."""
    data = get_predicted_table(predictions)
    caption = "Bands hold 95% of repeats of the experiment, if responses are independent."
    if data.answered:
        caption += " r is the correlation of the first theory’s curve with the observed one."
    if len(data.levels("concept")) > MAX_PANELS:
        caption += f" Only the first {MAX_PANELS} concepts are drawn."
    yield Panel("ppc_curves", "Learning curves", draw_learning_curves(predictions), caption)
    if not data.answered:
        return
    caption = "A dot is one object. The black line joins the means of ten equally full bins."
    yield Panel("ppc_objects", "Model against people", draw_object_shares(predictions), caption)
    if has_multiple_subjects(data):
        caption = "Dots are observed. Bars hold 95% of repeats of the experiment."
        figure = _draw_subject_accuracy(predictions)
        yield Panel("ppc_subject", "Accuracy of each subject", figure, caption)


def _compute_correlation(table: pd.DataFrame) -> float:
    """Correlate the observed with the predicted shares. NaN if either is constant."""
    return table[["observed", "predicted"]].round(9).corr().iloc[0, 1]


def _group_by_set_number(data: Table) -> Factor:
    stimuli = StimulusIndex(data)
    names = [str(index + 1) for index in range(stimuli.earlier_set_counts.max() + 1)]
    return Factor(stimuli.earlier_set_counts[stimuli.set_of_row, None], names)


def _choose_grid(panel_count: int) -> tuple[int, float]:
    """Return the number of columns, and the height of a row in inches."""
    if panel_count > MAX_SEQUENCE_PANELS:
        return 8, 1.0
    if panel_count > 6:
        return 4, 1.7
    return 3, 2.4


def draw_learning_curves(predictions: Predictions) -> Figure:
    """Draw one panel per sequence or, above `MAX_SEQUENCE_PANELS` sequences, per concept."""
    data = get_predicted_table(predictions)
    column = "sequence" if len(data.levels("sequence")) <= MAX_SEQUENCE_PANELS else "concept"
    panels = Factor.from_column(data, column)
    panels = Factor(
        np.where(panels.codes < MAX_PANELS, panels.codes, -1), panels.names[:MAX_PANELS]
    )
    sets = _group_by_set_number(data)
    groups = panels.cross_with(sets).select_responses(mask_correct_labels(data))
    tables = tabulate_shares(predictions, groups)
    column_count, height = _choose_grid(len(panels.names))
    figure, grid = create_grid(len(panels.names), column_count, height, sharex=True, sharey=True)
    set_count = len(sets.names)
    x = np.arange(1, set_count + 1)
    marker_size = min(3.0, 300 / column_count / set_count)
    for index, axes in enumerate(grid):
        curves = [table[index * set_count : (index + 1) * set_count] for table in tables]
        for theory_index, curve in enumerate(curves):
            color = get_color(theory_index)
            axes.fill_between(x, curve["lower"], curve["upper"], color=color, alpha=0.25, lw=0)
            axes.plot(x, curve["predicted"], color=color, lw=0.9)
        axes.plot(x, curves[0]["observed"], "o-", color="black", markersize=marker_size, lw=0.4)
        axes.set_title(escape_label(panels.names[index], 130 // column_count), fontsize=8, pad=2)
        axes.set_ylim(0, 1.03)
        axes.locator_params(axis="x", integer=True, nbins=4)
        correlation = _compute_correlation(curves[0])
        if np.isfinite(correlation):
            text = f"r = {correlation:.2f}"
            axes.text(0.98, 0.04, text, ha="right", fontsize=7, transform=axes.transAxes)
    figure.supxlabel("Set", fontsize=10)
    figure.supylabel("Share correct", fontsize=10)
    add_legend(figure, predictions, data)
    return figure


def draw_object_shares(predictions: Predictions) -> Figure:
    """Plot each object's observed share of yes against the predicted one, per theory."""
    data = get_predicted_table(predictions)
    object_of_row = StimulusIndex(data).object_of_row
    objects = Factor(object_of_row[:, None], list(map(str, range(object_of_row.max() + 1))))
    is_yes = np.arange(len(data.labels)) == YES
    tables = tabulate_shares(predictions, objects.select_responses(is_yes))
    column_count = 2 if len(tables) in (1, 2, 4) else 3
    height = 7.5 / column_count
    figure, grid = create_grid(len(tables), column_count, height, sharex=True, sharey=True)
    for index, (axes, name, shares) in enumerate(zip(grid, predictions, tables, strict=True)):
        table = shares[shares["trials"] > 0]
        alpha = float(np.clip(20 / np.sqrt(len(table)), 0.05, 0.8))
        axes.plot([0, 1], [0, 1], color="0.6", lw=0.8)
        axes.scatter(table["predicted"], table["observed"], 6, get_color(index), alpha=alpha, lw=0)
        means = table.groupby(np.ceil(10 * table["predicted"].rank(pct=True))).mean()
        axes.plot(means["predicted"], means["observed"], "o-", color="black", markersize=3, lw=1)
        r_squared = _compute_correlation(table) ** 2
        axes.set_title(f"{escape_label(name, 40)}\nR² = {r_squared:.3f}", fontsize=9)
        axes.set(xlabel="Predicted share of yes", aspect="equal")
    for axes in grid[::column_count]:
        axes.set_ylabel("Observed share of yes")
    return figure


def _draw_subject_accuracy(predictions: Predictions) -> Figure:
    data = get_predicted_table(predictions)
    subjects = Factor.from_column(data, "subject").select_responses(mask_correct_labels(data))
    tables = tabulate_shares(predictions, subjects)
    names = order_subjects(data, tables[0]["observed"].to_numpy()).names
    order = pd.Index(subjects.names).get_indexer(names)
    figure, (axes,) = create_grid(1)
    draw_shares(axes, range(len(names)), [table.iloc[order] for table in tables])
    if len(names) <= MAX_TICK_LABELS:
        set_category_ticks(axes, names, 120)
    axes.set(xlabel="Subjects, in order of accuracy", ylabel="Share correct")
    add_legend(figure, predictions, data)
    return figure
