"""Which theory each subject follows, and each theory's share of the population."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from cogfit.analyses.plots.style import (
    MAX_TICK_LABELS,
    create_grid,
    escape_label,
    get_color,
    set_category_ticks,
)
from cogfit.inference.comparison.mixture import SubjectMixture


def plot_mixture(mixture: SubjectMixture) -> Figure:
    names = mixture.shares["model"].tolist()
    share_height = 0.2 + 0.13 * len(names)
    figure, (upper, lower) = create_grid(
        2, 1, height=1.1 * (1 + share_height), height_ratios=[1, share_height]
    )
    table = mixture.probabilities.pivot(index="subject", columns="model", values="probability")
    _draw_probabilities(upper, table[names])
    _draw_shares(lower, mixture.shares)
    handles = [Patch(color=get_color(index)) for index in range(len(names))]
    labels = [escape_label(name, 30) for name in names]
    figure.legend(handles, labels, loc="outside upper center", ncols=4, frameon=False)
    return figure


def _draw_probabilities(axes: Axes, table: pd.DataFrame) -> None:
    """`table` is subjects × theories. Subjects are sorted by their most probable theory."""
    values = table.to_numpy()
    order = np.lexsort((-values[:, 0], values.argmax(axis=1)))
    edges = np.arange(len(table) + 1) - 0.5
    tops = values[order].cumsum(axis=1)
    for index in range(table.shape[1]):
        baseline = tops[:, index] - values[order, index]
        axes.stairs(tops[:, index], edges, baseline=baseline, fill=True, color=get_color(index))
    if len(table) <= MAX_TICK_LABELS:
        axes.vlines(edges, 0, 1, "white", lw=1)
        set_category_ticks(axes, table.index[order].tolist(), max_characters=130)
    else:
        axes.set(xticks=[], xlim=(edges[0], edges[-1]))
    axes.set(xlabel="Subject", ylabel="Probability", ylim=(0, 1))


def _draw_shares(axes: Axes, shares: pd.DataFrame) -> None:
    positions = range(len(shares))
    colors = list(map(get_color, positions))
    axes.hlines(positions, shares["lower"], shares["upper"], colors, lw=2)
    axes.scatter(shares["share"], positions, color=colors)
    axes.set_yticks(positions, [escape_label(name, 24) for name in shares["model"]])
    axes.set(xlabel="Share of the population", xlim=(0, 1), ylim=(len(shares) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
