"""Figures 5 to 11 of Chen, Lu & Holyoak (2014), and the held-out animals."""

from collections.abc import Iterator
from itertools import pairwise

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cogfit.analyses.plots.style import create_grid, get_color, set_category_ticks
from cogfit.analyses.reports.parts import Panel
from cogfit.analyses.reproductions.chen2014.simulations import DISTANCE_BINS, Results
from cogfit.datasets.catalog.chen2014 import DIMENSIONS

TITLES = {"leuven": "Leuven features", "topics": "topics features"}
FIGURE_NUMBERS = {"leuven": (5, 6, 7), "topics": (9, 10, 11)}
QUESTIONS = {
    "size": ("larger", "smaller"),
    "fierceness": ("fiercer", "meeker"),
    "intelligence": ("smarter", "dumber"),
    "speed": ("faster", "slower"),
}
RUN_CAPTION = "Lines are means over draws of the random training pairs; bars span all the draws."
DISCRIMINABILITY_LABEL = "Discriminability, $d_a$"


def draw_figures(results: Results) -> Iterator[Panel]:
    for name, (scatter, distance, congruity) in FIGURE_NUMBERS.items():
        subset = results.select_rows("inputs", name).select_rows("posterior", "exact")
        caption = (
            "Bars are 95% posterior intervals of each magnitude, in the first run. ρ is for the "
            "posterior means, with its range over runs. The ratings also chose the training items."
        )
        yield _make_panel(
            scatter, f"Magnitudes from {TITLES[name]}", _draw_magnitudes(subset), caption
        )
        yield _make_panel(
            distance,
            f"Distance effect, {TITLES[name]}",
            _draw_distance_effect(subset, name),
            RUN_CAPTION,
        )
        yield _make_panel(
            congruity,
            f"Congruity effect, {TITLES[name]}",
            _draw_congruity_effect(subset),
            RUN_CAPTION,
        )
        if name == "leuven":
            yield _make_panel(
                8,
                "The range of sizes changes the congruity effect",
                _draw_range_effect(subset),
                RUN_CAPTION,
            )
    caption = (
        "Each animal’s magnitude comes from a fit that met it in neither learning stage. Dots are "
        "from the first split into folds, and ρ is the mean over all splits."
    )
    yield Panel("held_out", "Animals held out of learning", _draw_held_out(results), caption)


def _make_panel(number: int, title: str, figure: Figure, caption: str) -> Panel:
    return Panel(f"figure_{number}", f"Figure {number}. {title}", figure, caption)


def _draw_magnitudes(results: Results) -> Figure:
    figure, panels = create_grid(4, 4, sharex=True)
    for axes, dimension in zip(panels, DIMENSIONS, strict=True):
        animals = results.animals[results.animals["dimension"] == dimension]
        rho = results.correlations.set_index("dimension").loc[[dimension], "rho"]
        axes.vlines(animals["rating"], animals["lower"], animals["upper"], get_color(0), alpha=0.3)
        axes.plot(animals["rating"], animals["magnitude"], "o", color=get_color(0), markersize=3)
        title = f"{dimension}\nρ = {rho.mean():.2f} ({rho.min():.2f} to {rho.max():.2f})"
        axes.set_title(title, fontsize=9)
    return _label_axes(figure, "People’s rating", "Learned magnitude")


def _draw_held_out(results: Results) -> Figure:
    figure, panels = create_grid(8, 4, height=2.1, sharex=True)
    for axes, row in zip(panels, results.baselines.itertuples(), strict=True):
        animals = (
            results.animals.set_index(["inputs", "dimension"])
            .sort_index()
            .loc[row.inputs, row.dimension]
        )
        axes.plot(animals["rating"], animals["held_out"], "o", color=get_color(0), markersize=3)
        axes.set_title(f"{TITLES[row.inputs]}\n{row.dimension}: ρ = {row.held_out:.2f}", fontsize=9)
    return _label_axes(figure, "People’s rating", "Held-out magnitude")


def _draw_distance_effect(results: Results, name: str) -> Figure:
    figure, (axes,) = create_grid(1)
    _draw_run_means(axes, results.distance, "bin", color=get_color(0))
    set_category_ticks(
        axes, [f"{low:g} to {high:g}" for low, high in pairwise(DISTANCE_BINS[name])], 99
    )
    axes.set_ylim(bottom=0)
    return _label_axes(
        figure, "Difference between the two animals’ ratings", DISCRIMINABILITY_LABEL
    )


def _draw_congruity_effect(results: Results) -> Figure:
    figure, panels = create_grid(4, 4, sharey=True)
    ends = results.congruity[results.congruity["context"] == "ends"]
    for axes, dimension in zip(panels, DIMENSIONS, strict=True):
        _draw_questions(axes, ends[ends["dimension"] == dimension], dimension)
        set_category_ticks(axes, ["both high", "both low"])
        axes.set_title(dimension, fontsize=9)
    return _label_axes(figure, "The two animals’ place on the dimension", DISCRIMINABILITY_LABEL)


def _draw_range_effect(results: Results) -> Figure:
    figure, panels = create_grid(2, sharey=True)
    for axes, context in zip(panels, ("full", "restricted"), strict=True):
        rows = results.congruity[results.congruity["context"] == context]
        _draw_questions(axes, rows, "size")
        set_category_ticks(axes, [f"Set {number}" for number in sorted(rows["set"].unique())])
        axes.set_title(f"{context} range", fontsize=9)
    return _label_axes(
        figure, "Pairs, from the largest animals to the smallest", DISCRIMINABILITY_LABEL
    )


def _draw_questions(axes: Axes, rows: pd.DataFrame, dimension: str) -> None:
    for index, question in enumerate(("more", "less")):
        label = f"choose {QUESTIONS[dimension][index]}"
        _draw_run_means(
            axes, rows[rows["question"] == question], "set", color=get_color(index), label=label
        )
    axes.margins(y=0.25)
    axes.legend(fontsize=8, frameon=False, loc="upper center", borderaxespad=0)


def _draw_run_means(
    axes: Axes, rows: pd.DataFrame, x: str, color: str, label: str | None = None
) -> None:
    runs = rows.pivot_table("d_a", "run", x)
    mean = runs.mean()
    error_bars = [mean - runs.min(), runs.max() - mean]
    axes.errorbar(
        range(len(mean)),
        mean,
        error_bars,
        marker="o",
        markersize=4,
        capsize=2,
        color=color,
        label=label,
    )


def _label_axes(figure: Figure, x_label: str, y_label: str) -> Figure:
    figure.supxlabel(x_label, fontsize=10)
    figure.supylabel(y_label, fontsize=10)
    return figure
