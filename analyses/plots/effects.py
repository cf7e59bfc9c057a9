"""Parameters against the predictors of their formulas."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cogfit.analyses.plots.style import create_grid, escape_label, get_color, set_category_ticks
from cogfit.inference.fit import Fit
from cogfit.utils.errors import InputError

MAX_PANEL_COUNT = 24


def plot_effects(fit: Fit) -> Figure:
    """Plot each parameter against each predictor of its formula, with 95% intervals.

    A predictor that interacts with another has a line for each value of that one. Up to 24 panels
    are drawn. `Fit.effects` has the numbers.

    Parameters
    ----------
    fit : Fit

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import cogfit
    >>> theory = cogfit.models.Luce(formulas=["sensitivity ~ condition + (1 | subject)"])
    >>> fit = cogfit.fit(theory, cogfit.datasets.load("example"), seed=1, progress=False)
    >>> cogfit.plot_effects(fit).axes[0].get_xlabel()
    'condition'
    """
    table = fit.effects()
    if table.empty:
        raise InputError(f"{fit.name} has no formula with a predictor. Add one with formulas=.")
    keys = ["parameter", "item", "predictor"]
    # The average is drawn only for a predictor that interacts with no other.
    has_moderator = table["given"].ne("").groupby([table[key] for key in keys]).transform("any")
    table = table[table["given"].ne("") | ~has_moderator]
    moderators = table["given"].str.partition(" = ")[0]
    panels = [rows for _, rows in table.groupby([*keys, moderators], sort=False)][:MAX_PANEL_COUNT]
    figure, all_axes = create_grid(len(panels))
    for axes, rows in zip(all_axes, panels, strict=False):
        _draw_panel(axes, rows)
    if fit.data.simulated:
        figure.suptitle("Simulated data")
    return figure


def _draw_panel(axes: Axes, table: pd.DataFrame) -> None:
    parameter, item, predictor, value = table.iloc[0][["parameter", "item", "predictor", "value"]]
    curves = table.groupby("given", sort=False)
    for index, (given, rows) in enumerate(curves):
        color = get_color(index)
        label = escape_label(given, 30)
        if isinstance(value, str):
            x = np.arange(len(rows)) + 0.4 * ((index + 0.5) / len(curves) - 0.5)
            axes.vlines(x, rows["lower"], rows["upper"], color=color)
            axes.plot(x, rows["mean"], "o", color=color, label=label)
            set_category_ticks(axes, rows["value"].tolist(), max_characters=40)
        else:
            x = rows["value"].to_numpy(float)
            axes.fill_between(x, rows["lower"], rows["upper"], color=color, alpha=0.18, lw=0)
            axes.plot(x, rows["mean"], color=color, label=label)
    axes.set_xlabel(escape_label(predictor, 30))
    axes.set_ylabel(escape_label(f"{parameter}[{item}]" if item else parameter, 30))
    if len(curves) > 1:
        axes.margins(y=0.2)
        axes.legend(
            axes.lines, [str(line.get_label()) for line in axes.lines], frameon=False, fontsize=8
        )
