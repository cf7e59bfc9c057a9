"""The observed and predicted distance, congruity and markedness effects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cogfit.analyses.plots.grid import Subplot, draw_subplots, split_into_subplots
from cogfit.analyses.plots.grouping import (
    Predictions,
    are_all_timed,
    get_predicted_table,
    has_multiple_subjects,
    order_subjects,
    reorder_groups,
    split_by_column,
)
from cogfit.analyses.plots.measures import ACCURACY_LABEL, MISSED_LABEL, format_quantile_label
from cogfit.analyses.plots.style import INTERVAL_CAPTION
from cogfit.analyses.reports.parts import Panel
from cogfit.datasets.table import Table
from cogfit.inference.prediction.predictive import Predictive
from cogfit.inference.prediction.summary_statistics import (
    TIME_QUANTILES,
    GroupStatistics,
    simulate_summaries,
)
from cogfit.models.magnitudes.displays import MARKED_QUESTIONS, has_question
from cogfit.models.magnitudes.summaries import PairGeometry
from cogfit.models.summaries.factors import Factor, Grouping, Summaries, count_answered
from cogfit.utils.errors import InputError

# One theory's statistics for one figure, by the label of the measure.
type GroupMeasures = dict[str, GroupStatistics]

TIME_LABELS = tuple(map(format_quantile_label, TIME_QUANTILES))
GREATER_LABEL = "Share judged greater"
MAX_ROWS = 6
UNMARKED_BY_MARKED = {"less": "more", "farther": "closer"}


@dataclass(frozen=True, eq=False, kw_only=True)
class PlotSpec:
    """One figure: a row of `measures` per group of `rows`, with the groups of `x` on each axis.

    `questions` splits each row, and adds a row for marked minus unmarked.
    """

    name: str
    title: str
    caption: str
    x_label: str
    x: Factor
    rows: Factor
    questions: Factor | None = None
    measures: Sequence[str] = (ACCURACY_LABEL, *TIME_LABELS, MISSED_LABEL)
    max_columns: int | None = None

    @cached_property
    def axis(self) -> Grouping:
        return Grouping(self.x_label, self.x)

    @property
    def panels(self) -> Factor:
        return self.rows if self.questions is None else self.rows.cross_with(self.questions, ", ")


def draw_comparison_panels(predictions: Predictions) -> Iterator[Panel]:
    """Draw the distance effect, and then each other effect that the design can show."""
    data = get_predicted_table(predictions)
    try:
        geometry = PairGeometry.from_table(data)
    except InputError:
        # Without known magnitudes, neither distances nor correct responses are defined.
        yield from _draw_item_panels(predictions)
        return
    is_timed = are_all_timed(predictions)

    def draw_plots(specs: Sequence[PlotSpec]) -> Iterator[Panel]:
        factors = [spec.panels.cross_with(spec.x) for spec in specs]
        by_theory = [measure_groups(p, geometry, factors, is_timed) for p in predictions.values()]
        for spec, *results in zip(specs, *by_theory, strict=True):
            yield _draw_panel(predictions, spec, results)

    # The main figure is often requested alone. The others share one run of simulations.
    yield from draw_plots([_define_distance_plot(data, geometry)])
    specs = list(_define_position_plots(data, geometry))
    if is_timed:
        specs.append(_define_error_plot(data, geometry))
    if has_multiple_subjects(data):
        specs.append(_define_subject_plot(data, geometry, order_by_time=is_timed))
    yield from draw_plots(specs)


def _draw_item_panels(predictions: Predictions) -> Iterator[Panel]:
    """Draw, for each side, how often the item on that side is judged the greater one."""
    data = get_predicted_table(predictions)
    asks_more = has_question(data, "more", "closer")
    rows = split_by_column(data, Factor.from_table(data), "dimension", MAX_ROWS)
    for side in data.labels:
        spec = PlotSpec(
            name=f"{side}_item",
            title=f"Each item on the {side}",
            caption="An item is judged greater if it is chosen as more, or rejected as less.",
            x_label=f"Item on the {side}",
            x=Factor.from_column(data, side),
            rows=rows,
            measures=(GREATER_LABEL,),
        )
        is_greater = asks_more[:, None] == (np.array(data.labels) == side)
        summaries = Summaries([rows.cross_with(spec.x).select_responses(is_greater)], [])
        results = [
            {GREATER_LABEL: simulate_summaries(predictive, summaries).shares[0]}
            for predictive in predictions.values()
        ]
        yield _draw_panel(predictions, spec, results)


def _draw_panel(
    predictions: Predictions, spec: PlotSpec, results: Sequence[GroupMeasures]
) -> Panel:
    figure = _draw_grid(predictions, spec, results)
    return Panel(f"ppc_{spec.name}", spec.title, figure, f"{spec.caption} {INTERVAL_CAPTION}")


def measure_groups(
    predictive: Predictive, geometry: PairGeometry, factors: Sequence[Factor], is_timed: bool
) -> list[GroupMeasures]:
    """Compute each factor's accuracy and, if `is_timed`, its times and misses, without ties."""
    has_answer = geometry.is_correct.any(axis=1, keepdims=True)
    timed_factors = [factor.select_responses(has_answer) for factor in factors if is_timed]
    # A missed trial has no response by which to group it.
    missed_indices = [i for i, factor in enumerate(timed_factors) if factor.codes.shape[1] == 1]
    summaries = Summaries(
        shares=[factor.select_responses(geometry.is_correct) for factor in factors],
        times=timed_factors,
        misses=[timed_factors[index] for index in missed_indices],
    )
    statistics = simulate_summaries(predictive, summaries)
    results = [{ACCURACY_LABEL: accuracy} for accuracy in statistics.shares]
    for result, by_quantile in zip(results, statistics.times, strict=False):
        result.update(zip(TIME_LABELS, by_quantile, strict=True))
    for index, misses in zip(missed_indices, statistics.misses, strict=True):
        results[index][MISSED_LABEL] = misses
    return results


def _group_by_context(data: Table) -> Factor:
    return split_by_column(data, Factor.from_table(data), "context", MAX_ROWS)


def _define_distance_plot(data: Table, geometry: PairGeometry) -> PlotSpec:
    x_label = "Distance between the items"
    if geometry.is_distance_relative:
        x_label += ", as a share of the range"
    return PlotSpec(
        name="distance",
        title="The distance effect",
        caption="Items that lie further apart should be easier to compare.",
        x_label=x_label,
        x=geometry.distance,
        rows=split_by_column(data, _group_by_context(data), "condition", MAX_ROWS),
    )


def _define_position_plots(data: Table, geometry: PairGeometry) -> Iterator[PlotSpec]:
    """Congruity and markedness or, with a single question, the effect of position alone."""
    questions = Factor.from_column(data, "question")
    is_marked = np.isin(questions.names, MARKED_QUESTIONS)
    questions = reorder_groups(questions, np.argsort(is_marked, kind="stable"))
    x_label = "Middle of the pair"
    if geometry.is_position_relative:
        x_label += ", from the low end of its range (0) to the high end (1)"
    if len(questions.names) == 1:
        yield PlotSpec(
            name="position",
            title="Along the scale",
            caption="With one question, compression and a reference point both tilt this curve.",
            x_label=x_label,
            x=geometry.position,
            rows=_group_by_context(data),
        )
        return
    yield PlotSpec(
        name="congruity",
        title="The congruity effect",
        caption="A question should be easier near the end of the range that it points to.",
        x_label=x_label,
        x=geometry.position,
        rows=_group_by_context(data),
        questions=questions,
    )
    yield PlotSpec(
        name="markedness",
        title="The markedness effect",
        caption="The marked questions, less and farther, should be the harder ones.",
        x_label="Question",
        x=questions,
        rows=_group_by_context(data),
    )


def _define_error_plot(data: Table, geometry: PairGeometry) -> PlotSpec:
    return PlotSpec(
        name="errors",
        title="Times of errors",
        caption="A plain diffusion makes errors about as slow as correct answers to the same pair.",
        x_label="Response",
        x=Factor(geometry.is_correct.astype(int), ["wrong", "correct"]),
        rows=_group_by_context(data),
        measures=TIME_LABELS,
    )


def _define_subject_plot(data: Table, geometry: PairGeometry, *, order_by_time: bool) -> PlotSpec:
    if order_by_time and "rt" in data:
        scores = data.rows["rt"]
    else:
        scores = pd.Series(geometry.is_correct[np.arange(len(data)), data.codes("response")])
    means = (
        scores.where(count_answered(data) > 0).astype(float).groupby(data.codes("subject")).mean()
    )
    return PlotSpec(
        name="subject",
        title="Each subject",
        caption=f"People are in order of their {'mean time' if order_by_time else 'accuracy'}.",
        x_label="Subject",
        x=order_subjects(data, means.to_numpy()),
        rows=Factor.from_table(data),
        measures=(ACCURACY_LABEL, format_quantile_label(0.5), MISSED_LABEL),
        max_columns=1,
    )


def _draw_grid(
    predictions: Predictions, spec: PlotSpec, results: Sequence[GroupMeasures]
) -> Figure:
    measures = [label for label in spec.measures if label in results[0]]
    if MISSED_LABEL in measures and not any(r[MISSED_LABEL].has_positive_value for r in results):
        measures.remove(MISSED_LABEL)
    data = get_predicted_table(predictions)
    columns = [
        _build_column(data, spec, [result[label] for result in results], label)
        for label in measures
    ]
    subplots = [subplot for row in zip(*columns, strict=True) for subplot in row]
    max_columns = spec.max_columns or (len(measures) if len(measures) > 1 else 3)
    return draw_subplots(predictions, subplots, max_columns)


def _build_column(
    data: Table, spec: PlotSpec, statistics: Sequence[GroupStatistics], y_label: str
) -> list[Subplot]:
    """The subplots of one measure: each row's questions, followed by their differences."""
    subplots = split_into_subplots(data, spec.panels, spec.axis, statistics, y_label)
    if spec.questions is None:
        return subplots
    questions = list(spec.questions.names)
    groups = np.arange(len(subplots) * len(spec.x.names)).reshape(-1, len(spec.x.names))
    column = []
    for row, row_name in enumerate(spec.rows.names):
        start = row * len(questions)
        column += subplots[start : start + len(questions)]
        for pair in UNMARKED_BY_MARKED.items():
            if set(pair) <= set(questions):
                marked, unmarked = (groups[start + questions.index(name)] for name in pair)
                tables = [s.subtract_groups(marked, unmarked).to_frame() for s in statistics]
                title = ", ".join(filter(None, (row_name, " − ".join(pair))))
                column.append(
                    replace(subplots[start], title=title, tables=tables, is_contrast=True)
                )
    return column
