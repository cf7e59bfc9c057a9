"""The style of all figures: observed values in black, and one color per theory."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache, partial
from math import ceil
from textwrap import fill

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from numpy.typing import ArrayLike

from cogfit.datasets.table import Table

# Distinguishable under the common kinds of color blindness.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#8C6D31", "#777777")
FIGURE_WIDTH = 9.6
MAX_TICK_LABELS = 60
INTERVAL_CAPTION = (
    "Dots are observed. Bars hold 95% of repeats of the experiment under each theory."
)


def get_color(index: int) -> str:
    return COLORS[index % len(COLORS)]


def escape_label(text: object, width: int = 60) -> str:
    """Wrap `text`, and escape it so that Matplotlib does not parse it as mathtext."""
    return fill(str(text), width, max_lines=3, placeholder="…").replace("$", r"\$")


class MultilingualFigure(Figure):
    """A figure that adds installed fonts to any text whose own font lacks some characters."""

    def draw(self, renderer: RendererBase) -> None:
        for text in self.findobj(Text):
            if not text.get_text().isascii():
                _add_fallback_fonts(text)
        super().draw(renderer)


def _add_fallback_fonts(text: Text) -> None:
    own_font = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
    missing = [
        c for c in text.get_text() if c.isprintable() and not own_font.get_char_index(ord(c))
    ]
    families = [*text.get_fontfamily(), *filter(None, map(find_font_family, missing))]
    text.set_fontfamily(list(dict.fromkeys(families)))


@cache
def find_font_family(character: str) -> str | None:
    """Return an installed family whose regular face has `character`, preferably a sans-serif."""
    entries = [
        entry
        for entry in font_manager.fontManager.ttflist
        # The Last Resort font has a placeholder for every character.
        if entry.style == "normal" and "Last Resort" not in entry.name
    ]
    entries.sort(key=lambda entry: (entry.weight != 400, "Sans" not in entry.name, entry.name))
    for entry in entries:
        # Matplotlib's list of fonts is cached, and may name a file that has been removed.
        with suppress(OSError):
            if font_manager.get_font(entry.fname).get_char_index(ord(character)):
                return entry.name
    return None


def register_notebook_hook(figure: Figure) -> Figure:
    """Keep a notebook from showing `figure` both as a cell's value and as an open figure."""
    if "inline" in plt.get_backend():
        figure._repr_mimebundle_ = partial(_close_on_display, figure)  # type: ignore[attr-defined]
    return figure


def _close_on_display(figure: Figure, **_: object) -> None:
    """IPython calls this first, and falls back to its PNG formatter because it returns None."""
    plt.close(figure)


def create_grid(
    panel_count: int,
    max_columns: int = 3,
    height: float = 2.4,
    *,
    sharex: bool = False,
    sharey: bool = False,
    height_ratios: Sequence[float] | None = None,
) -> tuple[Figure, list[Axes]]:
    """Create a figure of the report's width, with rows of `height` inches."""
    column_count = min(max_columns, panel_count)
    row_count = ceil(panel_count / column_count)
    figure, grid = plt.subplots(
        row_count,
        column_count,
        figsize=(FIGURE_WIDTH, 0.9 + height * row_count),
        FigureClass=MultilingualFigure,
        layout="constrained",
        squeeze=False,
        sharex=sharex,
        sharey=sharey,
        height_ratios=height_ratios,
    )
    for axes in grid.flat[panel_count:]:
        axes.set_visible(False)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
    return register_notebook_hook(figure), list(grid.flat[:panel_count])


def draw_shares(
    axes: Axes, x: ArrayLike, tables: Sequence[pd.DataFrame], *, spread: float = 0.6
) -> None:
    """Draw `observed` as dots, and each table's `predicted`, `lower` and `upper` as bars."""
    centers = np.asarray(x, dtype=float)
    marker_size = float(np.clip(160 / max(len(centers), 1), 1.5, 4.5))
    bar_size = marker_size * min(1, 4 / len(tables))
    for index, table in enumerate(tables):
        positions = centers + spread * ((index + 0.5) / len(tables) - 0.5)
        color = get_color(index)
        axes.vlines(positions, table["lower"], table["upper"], color, lw=0.6 * bar_size, alpha=0.55)
        axes.plot(positions, table["predicted"], "_", color=color, markersize=bar_size + 1)
    axes.plot(centers, tables[0]["observed"], "o", color="black", markersize=0.8 * marker_size)


def set_category_ticks(axes: Axes, names: Sequence[str], max_characters: int = 30) -> None:
    """Label the x positions 0, 1, …, and rotate the labels if they exceed `max_characters`."""
    positions = range(len(names))
    labels = [escape_label(name, 24) for name in names]
    if len(names) * (max(map(len, names)) + 1) > max_characters:
        axes.set_xticks(positions, labels, rotation=45, ha="right", rotation_mode="anchor")
    else:
        axes.set_xticks(positions, labels)
    axes.set_xlim(-0.6, len(names) - 0.4)


def add_legend(figure: Figure, theory_names: Collection[str], data: Table) -> None:
    handles = [Line2D([], [], color=get_color(index), lw=3) for index in range(len(theory_names))]
    labels = [escape_label(name, 44) for name in theory_names]
    if data.answered:
        handles.append(Line2D([], [], color="black", marker="o", ls="", markersize=4))
        labels.append("simulated data" if data.simulated else "people")
    entry_width = min(max(map(len, labels)), 44) + 8
    column_count = max(1, min(len(labels), 110 // entry_width))
    figure.legend(handles, labels, loc="outside upper center", ncols=column_count, frameon=False)
