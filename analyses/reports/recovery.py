"""The report of a recovery study."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import kstwo

from cogfit.analyses.plots.style import create_grid, escape_label, get_color
from cogfit.analyses.reports.document import Report
from cogfit.analyses.reports.parts import Listing, Panel
from cogfit.inference.recovery_results import Recovery

MAX_PANELS = 18


def build_recovery_report(recovery: Recovery) -> Report:
    panels = []
    listings = []
    if not recovery.decisions.empty:
        caption = "For data from each theory, the share of data sets that each theory won."
        confusion = recovery.confusion()
        panels.append(Panel("confusion", "Model recovery", _draw_confusion(confusion), caption))
        listings.append(Listing("confusion", "Model recovery", confusion, caption))
        caption = "lower and upper are the ends of each rate’s 95% Monte Carlo interval."
        listings.append(
            Listing("win_rates", "How sure are those rates?", recovery.win_rates(), caption)
        )
    figure = _draw_parameter_grid(recovery, _draw_estimates, "True value", "Estimate")
    caption = "Posterior means and 95% intervals. Perfect recovery lies on the line."
    panels.append(Panel("recovery", "Parameter recovery", figure, caption))
    if recovery.from_prior:
        x_label = "Rank of the true value among the draws"
        figure = _draw_parameter_grid(recovery, _draw_ranks, x_label, "Excess over uniform")
        caption = "If inference is calibrated, 95% of such curves stay within the grey band."
        panels.append(Panel("ranks", "Rank calibration", figure, caption))
    caption = (
        "coverage is the share of 95% intervals that held the true value, with its Monte Carlo "
        "interval. rank_p tests whether the ranks of the true values are uniform; a very small one "
        "means miscalibration."
    )
    listings += [
        Listing("recovery", "Parameter recovery", recovery.parameters(), caption),
        Listing("estimates", "Every simulated data set", recovery.estimates, collapsed=True),
    ]
    origin = (
        "drawn from the priors" if recovery.from_prior else "set, or else drawn from the priors"
    )
    return Report(
        title="Can this experiment tell?",
        conclusion=f"All data here are simulated. {recovery.conclusion}",
        parts=[*panels, *listings],
        methods=(
            f"Data sets were simulated from each theory, with true parameters {origin}, and every "
            "theory was fitted to each. A theory wins where `compare` names it the winner."
        ),
    )


def _draw_parameter_grid(
    recovery: Recovery, draw: Callable[[Axes, pd.DataFrame], None], x_label: str, y_label: str
) -> Figure:
    """Call `draw` with the axes and the estimates of each theory's parameters."""
    groups = list(recovery.estimates.groupby(["model", "parameter"], sort=False))[:MAX_PANELS]
    figure, grid = create_grid(len(groups), 4 if len(groups) == 4 else 3)
    for axes, ((model, parameter), estimates) in zip(grid, groups, strict=True):
        axes.set_title(escape_label(f"{model}: {parameter}", 32), fontsize=9)
        draw(axes, estimates)
    handles, labels = grid[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=6, frameon=False)
    figure.supxlabel(x_label, fontsize=10)
    figure.supylabel(y_label, fontsize=10)
    return figure


def _draw_estimates(axes: Axes, estimates: pd.DataFrame) -> None:
    for index, (subject_count, rows) in enumerate(estimates.groupby("subjects")):
        color = get_color(index)
        label = f"{subject_count} subjects"
        axes.vlines(rows["true"], rows["lower"], rows["upper"], color, lw=0.8, alpha=0.4)
        axes.plot(rows["true"], rows["mean"], "o", markersize=2.5, color=color, label=label)
    anchor = estimates["true"].iloc[0]
    axes.axline((anchor, anchor), slope=1, color="black", lw=0.8)


def _draw_ranks(axes: Axes, estimates: pd.DataFrame) -> None:
    """Draw the ECDF of the ranks minus the uniform CDF, with the 95% Kolmogorov–Smirnov band."""
    groups = estimates.groupby("subjects")
    for index, (subject_count, rows) in enumerate(groups):
        ranks = np.sort(rows["rank"])
        excess = np.arange(1, len(rows) + 1) / len(rows) - ranks
        label = f"{subject_count} subjects"
        axes.step(ranks, excess, where="post", color=get_color(index), label=label)
    limit = kstwo.ppf(0.95, groups.size().iloc[-1])
    axes.axhspan(-limit, limit, color="0.92", zorder=0)


def _draw_confusion(confusion: pd.DataFrame) -> Figure:
    groups = confusion.set_index("model").groupby("subjects")
    figure, grid = create_grid(len(groups), 3, height=2.6, sharey=True)
    for axes, (subject_count, rows) in zip(grid, groups, strict=True):
        shares = rows.drop(columns="subjects")
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1.4)
        for (row, column), share in np.ndenumerate(shares.to_numpy()):
            axes.text(column, row, f"{share:.0%}", ha="center", va="center")
        axes.set_xticks(range(shares.shape[1]), [escape_label(name, 14) for name in shares.columns])
        axes.set_yticks(range(len(shares)), [escape_label(name, 20) for name in shares.index])
        axes.set(title=f"{subject_count} subjects", xlabel="Winner")
    grid[0].set_ylabel("Data from")
    return figure
