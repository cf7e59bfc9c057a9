"""Grids of subplots, each with one statistic in the groups of an x axis."""

from collections.abc import Sequence
from dataclasses import dataclass

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cogfit.analyses.plots.grouping import Predictions, get_predicted_table
from cogfit.analyses.plots.style import (
    MAX_TICK_LABELS,
    add_legend,
    create_grid,
    draw_shares,
    escape_label,
    set_category_ticks,
)
from cogfit.datasets.table import Table
from cogfit.inference.prediction.summary_statistics import GroupStatistics
from cogfit.models.summaries.factors import Factor, Grouping, compute_group_means

# How many characters of a title or of tick labels fit across a figure.
FIGURE_CHARACTERS = 120
# How many rotated tick labels fit across a figure.
FIGURE_TICKS = 46
# The group of missing numbers is drawn this share of their range beyond the largest.
MISSING_OFFSET = 0.2


@dataclass(frozen=True, eq=False, kw_only=True)
class Subplot:
    """`tables` has one table per theory, with one row per group of `x`, drawn at `positions`.

    `error_tables` are drawn beside them, with open dots and pale bars. Texts are not yet escaped.
    """

    title: str
    x: Grouping
    positions: np.ndarray
    y_label: str
    tables: Sequence[pd.DataFrame]
    error_tables: Sequence[pd.DataFrame] = ()
    is_contrast: bool = False

    @property
    def is_empty(self) -> bool:
        return not self.tables[0]["trials"].any() and self.tables[0]["predicted"].isna().all()


def split_into_subplots(
    data: Table, panels: Factor, x: Grouping, statistics: Sequence[GroupStatistics], y_label: str
) -> list[Subplot]:
    """One subplot per group of `panels`. Each theory's `statistics` are for panels × x."""
    tables = [by_theory.to_frame() for by_theory in statistics]
    size = len(x.factor.names)
    return [
        Subplot(
            title=title,
            x=x,
            positions=positions,
            y_label=y_label,
            tables=[table[index * size : (index + 1) * size] for table in tables],
        )
        for index, (title, positions) in enumerate(
            zip(panels.names, _locate_groups(data, panels, x), strict=True)
        )
    ]


def _locate_groups(data: Table, panels: Factor, x: Grouping) -> np.ndarray:
    """Panels × groups of `x`: a category's index, or the mean of a numeric group's trials."""
    shape = (len(panels.names), len(x.factor.names))
    if x.numbers is None:
        return np.broadcast_to(np.arange(shape[1], dtype=float), shape)
    means = compute_group_means(data, panels.cross_with(x.factor), x.numbers).reshape(shape)
    if x.has_missing_group:
        means[:, -1] = _locate_ticks(data, x)[-1]
    return means


def _locate_ticks(data: Table, x: Grouping) -> np.ndarray:
    assert x.numbers is not None
    means = compute_group_means(data, x.factor, x.numbers)
    if x.has_missing_group:
        present = means[:-1] if len(means) > 1 else np.zeros(1)
        means[-1] = present.max() + (MISSING_OFFSET * np.ptp(present) or 1)
    return means


def draw_subplots(
    predictions: Predictions, subplots: Sequence[Subplot], max_columns: int
) -> Figure:
    """Draw `subplots` in rows. Those with equal labels share the axis."""
    data = get_predicted_table(predictions)
    column_count = min(max_columns, len(subplots))
    has_one_x = len({subplot.x for subplot in subplots}) == 1
    has_one_y = len({(subplot.y_label, subplot.is_contrast) for subplot in subplots}) == 1
    height = 2.1 if len(subplots) > column_count else 2.8
    figure, grid = create_grid(
        len(subplots), column_count, height, sharex=has_one_x, sharey=has_one_y
    )
    first_axes: dict[tuple[str, bool], Axes] = {}
    for index, (axes, subplot) in enumerate(zip(grid, subplots, strict=True)):
        _draw_subplot(axes, subplot, [other for other in subplots if other.x is subplot.x])
        title = escape_label(subplot.title, (FIGURE_CHARACTERS - 10) // column_count)
        axes.set_title(title, fontsize=9)
        if not has_one_x or index >= len(subplots) - column_count:
            axes.tick_params(labelbottom=True)
            _set_ticks(axes, data, subplot.x, column_count)
        if has_one_x and index < (len(subplots) - 1) // column_count * column_count:
            # These labels extend into an empty cell of the last row.
            plt.setp(axes.get_xticklabels(), in_layout=False)
        if not has_one_x:
            axes.set_xlabel(escape_label(subplot.x.title, 100 // column_count), fontsize=9)
        if not has_one_y:
            axes.set_ylabel(subplot.y_label, fontsize=9)
            first = first_axes.setdefault((subplot.y_label, subplot.is_contrast), axes)
            if first is not axes:
                axes.sharey(first)
                axes.autoscale(axis="y")
    if has_one_x:
        x = subplots[0].x
        is_unlabeled = x.numbers is None and len(x.factor.names) > MAX_TICK_LABELS
        suffix = f" ({len(x.factor.names):,}, in order)" if is_unlabeled else ""
        figure.supxlabel(escape_label(x.title, 100) + suffix, fontsize=10)
    if has_one_y:
        figure.supylabel(escape_label(subplots[0].y_label), fontsize=10)
    add_legend(figure, predictions, data)
    return figure


def _draw_subplot(axes: Axes, subplot: Subplot, same_axis: Sequence[Subplot]) -> None:
    spread = 0.6
    if subplot.x.numbers is not None:
        positions = np.concatenate([other.positions for other in same_axis])
        span = np.ptp(positions[np.isfinite(positions)]) or 1
        spread = span * min(0.12 if subplot.error_tables else 0.04, 0.6 / len(subplot.positions))
    if subplot.error_tables:
        spread /= 2
        draw_shares(axes, subplot.positions + 0.6 * spread, subplot.error_tables, spread=spread)
        axes.lines[-1].set_markerfacecolor("white")
        plt.setp(axes.collections, alpha=0.25)
        draw_shares(axes, subplot.positions - 0.6 * spread, subplot.tables, spread=spread)
    else:
        draw_shares(axes, subplot.positions, subplot.tables, spread=spread)
    if subplot.is_contrast:
        axes.axhline(0, color="0.8", lw=0.8, zorder=0)
    if subplot.is_empty:
        axes.text(0.5, 0.5, "no trials", ha="center", color="0.5", transform=axes.transAxes)


def _set_ticks(axes: Axes, data: Table, x: Grouping, column_count: int) -> None:
    names = x.factor.names
    if x.numbers is None:
        if len(names) <= MAX_TICK_LABELS:
            set_category_ticks(axes, names, FIGURE_CHARACTERS // column_count)
        return
    if not x.is_binned and not x.has_missing_group:
        axes.locator_params(axis="x", integer=bool((x.numbers % 1 == 0).all()))
        return
    positions = _locate_ticks(data, x)
    min_gap = np.ptp(positions) * column_count / FIGURE_TICKS
    labels = []
    last_position = -np.inf
    for position, name in zip(positions, names, strict=True):
        has_room = position - last_position >= min_gap
        labels.append(name if has_room else "")
        last_position = position if has_room else last_position
    axes.set_xticks(positions, labels, rotation=45, ha="right", rotation_mode="anchor")
