"""The figures and tables of a report."""

from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Panel:
    """A figure, saved as `name`.png."""

    name: str
    title: str
    figure: Figure
    caption: str


@dataclass(frozen=True, eq=False)
class Listing:
    """A table, saved as `name`.csv. If `excerpt` is given, the page displays it instead."""

    name: str
    title: str
    table: pd.DataFrame
    caption: str = ""
    excerpt: pd.DataFrame | None = None
    collapsed: bool = False
