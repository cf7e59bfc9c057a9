"""Predictive plots of a measure by the columns that a user names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from math import prod

from matplotlib.figure import Figure

from cogfit.analyses.plots.grid import draw_subplots, split_into_subplots
from cogfit.analyses.plots.grouping import (
    Predictions,
    align_trials,
    get_predicted_table,
)
from cogfit.analyses.plots.measures import build_share_subplots, choose_column_count, draw_times
from cogfit.analyses.plots.style import INTERVAL_CAPTION
from cogfit.analyses.reports.parts import Panel
from cogfit.analyses.reports.saving import make_file_names
from cogfit.datasets.table import Table
from cogfit.inference.prediction.measures import (
    FIVE_QUANTILES,
    TIME_MEASURES,
    Measure,
    list_column_names,
    simulate_function,
    validate_bins,
    validate_measure,
)
from cogfit.inference.prediction.summary_statistics import TIME_QUANTILES
from cogfit.models.summaries.columns import (
    RESPONSE_COLUMNS,
    find_correct_responses,
    gather_columns,
    group_by_column,
    mask_correct_responses,
)
from cogfit.models.summaries.factors import Factor, Grouping
from cogfit.models.theory import Theory
from cogfit.utils.errors import InputError

type PlotColumns = Sequence[str | Sequence[str]]

MAX_PANELS = 48
# Each panel of times is a row of subplots.
MAX_TIME_PANELS = 12
MAX_X_GROUPS = 2000
# A numeric column of panels is binned if it has more values than this.
MAX_DISTINCT_PANELS = 8
PANEL_BIN_COUNT = 4
REPORT_TITLES = {"share": "Responses", "accuracy": "Accuracy", "rt": "Response times"}


@dataclass(frozen=True, eq=False)
class ColumnPlot:
    """A validated request for one figure. `data` has the requested columns."""

    data: Table
    columns: Sequence[str]
    measure: Measure
    x: Grouping
    panels: Factor

    @classmethod
    def from_request(
        cls,
        theories: Sequence[Theory],
        tables: Sequence[Table],
        by: str | Sequence[str],
        measure: Measure,
        bins: int | None = None,
    ) -> ColumnPlot:
        """Raise `InputError` if the figure cannot be drawn. Nothing is simulated."""
        columns = list_column_names(by)
        for theory in theories:
            validate_measure(measure, columns, theory.title, "rt" in theory.layout.measures)
        data = gather_columns(tables, columns)
        validate_bins(bins, data, columns)
        if measure == "accuracy":
            mask_correct_responses(data)
        if not columns and measure == "share":
            columns = ["response"]
        x = Grouping("", Factor.from_table(data, "all trials"))
        if columns:
            x = group_by_column(data, columns[0], bins)
        if len(x.factor.names) > MAX_X_GROUPS:
            raise InputError(
                f"{x.title!r} has {len(x.factor.names):,} groups, and an axis can show "
                f"{MAX_X_GROUPS:,}. Name another column first, or use fit.predict(by=...)."
            )
        return cls(data, columns, measure, x, _define_panels(data, columns, measure, bins))

    def draw_figure(self, predictions: Predictions) -> Figure:
        if callable(self.measure):
            groups = self.panels.cross_with(self.x.factor)
            statistics = [
                simulate_function(predictive, self.data, groups, self.measure)
                for predictive in predictions.values()
            ]
            name = getattr(self.measure, "__name__", "<lambda>")
            y_label = "Measure" if name == "<lambda>" else name
            data = get_predicted_table(predictions)
            subplots = split_into_subplots(data, self.panels, self.x, statistics, y_label)
        elif self.measure in TIME_MEASURES:
            is_correct = None if "is_correct" in self.columns else find_correct_responses(self.data)
            quantiles = TIME_QUANTILES if self.measure == "rt" else FIVE_QUANTILES
            return draw_times(predictions, self.panels, self.x, is_correct, quantiles)
        else:
            is_correct = mask_correct_responses(self.data) if self.measure == "accuracy" else None
            subplots = build_share_subplots(predictions, self.panels, [self.x], is_correct)
        subplots = [subplot for subplot in subplots if not subplot.is_empty]
        max_columns = 4 if len(subplots) == 4 or len(subplots) > 9 else 3
        return draw_subplots(predictions, subplots, choose_column_count(self.x, max_columns))


def _define_panels(
    data: Table, columns: Sequence[str], measure: Measure, bins: int | None
) -> Factor:
    """The combinations of all columns but the first and, for shares, of the responses."""
    row_factors = [_group_panels(data, n, bins) for n in columns[1:] if n not in RESPONSE_COLUMNS]
    panels = reduce(Factor.split_by, row_factors, Factor.from_table(data))
    response_factors = [
        group_by_column(data, name).factor.format_names("chose {}" if name == "response" else "{}")
        for name in columns[1:]
        if name in RESPONSE_COLUMNS
    ]
    if measure == "share" and "response" not in columns:
        role_names, role_codes = data.roles
        roles = Factor(role_codes, role_names).format_names("chose {}")
        # The second of two responses would only mirror the first.
        is_binary = len(role_names) == 2
        response_factors = [Factor(-role_codes, roles.names[:1]) if is_binary else roles]
    max_count = MAX_TIME_PANELS if measure in TIME_MEASURES else MAX_PANELS
    count = len(panels.names) * prod(len(factor.names) for factor in response_factors)
    if count > max_count:
        remedy = "Name first the column with the most values, as it is the x axis, or name fewer."
        if measure == "share":
            remedy += " Each response has its own panel, unless `response` is named first."
        raise InputError(
            f"A plot by {', '.join(columns)} would have {count:,} panels, and can have "
            f"{max_count}. {remedy}"
        )
    return reduce(lambda outer, inner: outer.cross_with(inner, ", "), response_factors, panels)


def _group_panels(data: Table, column: str, bins: int | None) -> Factor:
    grouping = group_by_column(data, column, bins or MAX_DISTINCT_PANELS)
    if grouping.is_binned and bins is None:
        grouping = group_by_column(data, column, PANEL_BIN_COUNT)
    return Factor(grouping.factor.codes, [f"{column} {name}" for name in grouping.factor.names])


def define_report_plots(
    theories: Sequence[Theory], tables: Sequence[Table], plot_by: PlotColumns
) -> list[ColumnPlot]:
    """For each entry of `plot_by`, a plot of each measure that can be drawn by those columns.

    Raises `InputError` if there is none.
    """
    if not plot_by:
        return []
    if not theories:
        raise InputError("`plot_by` needs fits, and these results have none. Omit it.")
    theories = [theory.settle_on_table(tables[0]) for theory in theories]
    plots = []
    for by in [plot_by] if isinstance(plot_by, str) else plot_by:
        errors = []
        for measure in REPORT_TITLES:
            try:
                plots.append(ColumnPlot.from_request(theories, tables, by, measure))
            except InputError as error:
                errors.append(error)
        if len(errors) == len(REPORT_TITLES):
            raise errors[0]
    return plots


def draw_report_plots(plots: Sequence[ColumnPlot], predictions: Predictions) -> Iterator[Panel]:
    predictions = align_trials(predictions)
    stems = make_file_names(f"{plot.measure} by {' '.join(plot.columns)}" for plot in plots)
    for plot, stem in zip(plots, stems, strict=True):
        title = f"{REPORT_TITLES[str(plot.measure)]} by {', '.join(plot.columns)}"
        caption = INTERVAL_CAPTION + " Each bin is drawn at its mean." * plot.x.is_binned
        yield Panel(f"ppc_{stem.replace('-', '_')}", title, plot.draw_figure(predictions), caption)
