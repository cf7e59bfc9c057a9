"""Figures 1, 3, 4 and 6 of Wills et al. (2000)."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from cogfit.analyses.plots.style import create_grid, get_color
from cogfit.analyses.reports.parts import Panel
from cogfit.analyses.reproductions.wills2000.measures import (
    ELEMENTS,
    TITLES,
    compute_generalization,
    compute_measures,
    fit_polynomial,
    get_axis_label,
)
from cogfit.analyses.reproductions.wills2000.predictions import EXPONENTS, predict_ratio_shares
from cogfit.datasets.catalog.wills2000 import CONDITIONS

MARKERS = "os^"
# Each function has the color of the condition that distinguishes it.
COLOR_INDICES = ({"pa": 0, "pa_novel": 2}, {"q": 1, "q_novel": 2})


def _label_panel(axes: Axes, title: str, x_label: str) -> None:
    axes.set_title(title, fontsize=10, loc="left")
    axes.set_xlabel(x_label, fontsize=9)
    axes.legend(frameon=False, fontsize=8)


def _draw_with_quadratic(axes: Axes, values: np.ndarray, index: int, label: str) -> None:
    x = np.linspace(0, len(values) - 1)
    axes.plot(values, MARKERS[index], color=get_color(index), markersize=4, label=label)
    axes.plot(x, np.polyval(fit_polynomial(values), x), color=get_color(index))


def _draw_three_panels(
    panels: Sequence[Axes], letters: str, observed: np.ndarray, model: np.ndarray | None = None
) -> None:
    """Draw `observed` as markers. Lines are `model`, or else quadratic fits to `observed`."""
    for axes, letter, keys in zip(panels[::2], letters[::2], COLOR_INDICES, strict=True):
        for key, index in keys.items():
            values = compute_measures(observed)[key]
            if model is None:
                _draw_with_quadratic(axes, values, index, TITLES[key])
            else:
                axes.plot(values, MARKERS[index], color=get_color(index), ms=4, label=TITLES[key])
                axes.plot(compute_measures(model)[key], color=get_color(index))
        _label_panel(
            axes, f"{letter}) {' and '.join(TITLES[key] for key in keys)}", get_axis_label(key)
        )
    _draw_generalization(panels[1], letters[1], observed, observed if model is None else model)


def _draw_generalization(axes: Axes, letter: str, observed: np.ndarray, lines: np.ndarray) -> None:
    for index, (name, values) in enumerate(
        zip(CONDITIONS, compute_generalization(observed), strict=True)
    ):
        if not np.isnan(values).all():
            axes.plot(values, MARKERS[index], color=get_color(index), markersize=4, label=name)
            axes.plot(compute_generalization(lines)[index], color=get_color(index))
    _label_panel(axes, f"{letter}) Mean response probability", get_axis_label("q"))


def draw_figure_1() -> Panel:
    figure, (magnitude_axes, *ratio_axes) = create_grid(3)
    x = np.linspace(0, 8)
    for index, (name, exponent) in enumerate(EXPONENTS.items()):
        magnitude_axes.plot(x, (x / 8) ** exponent, color=get_color(3 + index), label=name)
        measures = compute_measures(predict_ratio_shares(exponent))
        axes = ratio_axes[index]
        for color_index, key in enumerate(("pa", "q")):
            axes.plot(ELEMENTS, measures[key], color=get_color(color_index), label=TITLES[key])
        _label_panel(axes, f"{'bc'[index]}) Ratio rule, {name}", get_axis_label("q"))
    _label_panel(magnitude_axes, "a) Magnitude", get_axis_label("q"))
    caption = (
        "Whatever the magnitude function, the ratio rule bends q and P(a) the same way. The paper "
        "sketches this; here magnitudes are powers of 2 and ½, with a background of 0.5."
    )
    return Panel("figure_1", "Figure 1: what the ratio rule predicts", figure, caption)


def draw_figure_3(simulated: np.ndarray, source: str) -> Panel:
    figure, (left, middle, right) = create_grid(3)
    _draw_generalization(left, "a", simulated, simulated)
    for index, key in enumerate(("pa", "q")):
        values = compute_measures(simulated)[key]
        _draw_with_quadratic(middle, values, index, TITLES[key])
        _draw_with_quadratic(right, (values[4:] + values[4::-1]) / 2, index, TITLES[key])
    _label_panel(middle, "b) P(a) and q", get_axis_label("q"))
    _label_panel(right, "c) The same, folded", "Distance from four elements")
    figure.suptitle("Simulated data", fontsize=10)
    caption = (
        "Experiment 1’s data were not archived. This is its analysis on 24 people simulated from "
        f"the fit of {source}. Curves in b and c are quadratics. At this size q is noisy, and "
        "changes much with the seed."
    )
    return Panel("figure_3", "Figure 3: a simulated Experiment 1", figure, caption)


def draw_figure_4(observed: np.ndarray) -> Panel:
    figure, panels = create_grid(3)
    _draw_three_panels(panels, "abc", observed)
    caption = "Real data. Curves in a and c are unweighted quadratics, as in the paper."
    return Panel("figure_4", "Figure 4: Experiment 2", figure, caption)


def draw_figure_6(observed: np.ndarray, network: np.ndarray, simple: np.ndarray) -> Panel:
    figure, panels = create_grid(6, height=2.8)
    _draw_three_panels(panels[:3], "abc", observed, network)
    _draw_three_panels(panels[3:], "def", observed, simple)
    panels[0].set_ylabel("Full network")
    panels[3].set_ylabel("Simple WTA")
    caption = "Symbols are people. Lines are the models at the paper’s parameters, with no fitting."
    return Panel("figure_6", "Figure 6: the winner-take-all models", figure, caption)
