"""Posterior predictive checks on the four functions of Wills et al. (2000)."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from cogfit.analyses.choice.ratio_test import summarize_statistic
from cogfit.analyses.plots.grouping import Predictions, get_predicted_table
from cogfit.analyses.plots.style import add_legend, create_grid, draw_shares
from cogfit.analyses.reports.parts import Listing, Panel
from cogfit.analyses.reproductions.wills2000.measures import (
    ELEMENTS,
    TITLES,
    Shares,
    compute_measures,
    compute_trends,
    get_axis_label,
    simulate_shares,
)


def build_trend_checks(
    predictions: Predictions, plotted_names: Collection[str] | None = None
) -> tuple[Panel, Listing]:
    """Plot the functions of `plotted_names` (by default all), and tabulate all theories' trends."""
    shares = {name: simulate_shares(predictive) for name, predictive in predictions.items()}
    names = [name for name in shares if name in (plotted_names or shares)]
    figure, grid = create_grid(4, 2)
    for axes, (key, title) in zip(grid, TITLES.items(), strict=True):
        draw_shares(axes, ELEMENTS, [_summarize_measure(shares[name], key) for name in names])
        axes.set(ylabel=title, xlabel=get_axis_label(key))
    add_legend(figure, names, get_predicted_table(predictions))
    caption = (
        "Under the ratio rule, one person’s four functions rise and fall together. Bars hold 95% "
        "of repeats of the experiment with new subjects."
    )
    panel = Panel("ratio_rule_checks", "The paper’s four functions", figure, caption)
    tables = {name: _tabulate_trends(values) for name, values in shares.items()}
    listing = Listing(
        "trends",
        "Trends of the paper’s four functions",
        pd.concat(tables, names=["model", "trend"]).reset_index(),
        "p is the two-sided share of repeats that were as extreme as the observed trend.",
        collapsed=True,
    )
    return panel, listing


def _summarize_measure(shares: Shares, key: str) -> pd.DataFrame:
    observed = compute_measures(shares.observed)[key]
    return summarize_statistic(observed, compute_measures(shares.simulated)[key])


def _tabulate_trends(shares: Shares) -> pd.DataFrame:
    observed = pd.DataFrame(compute_trends(shares.observed[None])).iloc[0]
    simulated = pd.DataFrame(compute_trends(shares.simulated))
    above_count = (simulated >= observed).sum()
    below_count = (simulated <= observed).sum()
    table = summarize_statistic(observed.to_numpy(), simulated.to_numpy()).set_axis(observed.index)
    return table.assign(p=2 * np.minimum(above_count, below_count) / (above_count + below_count))
