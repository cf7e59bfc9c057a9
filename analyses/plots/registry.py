"""The predictive plots and extra report parts for each kind of table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from cogfit.analyses.choice import ratio_test
from cogfit.analyses.choice.learning_plots import draw_learning_panels
from cogfit.analyses.choice.plots import draw_choice_panels
from cogfit.analyses.concepts import beliefs
from cogfit.analyses.concepts.plots import draw_concept_panels
from cogfit.analyses.magnitudes import learned_magnitudes
from cogfit.analyses.magnitudes.plots import draw_comparison_panels
from cogfit.analyses.plots.grouping import Predictions
from cogfit.analyses.reports.parts import Listing, Panel
from cogfit.datasets.sequences import is_learning_table
from cogfit.datasets.table import Table
from cogfit.inference.fit import Fit


@dataclass(frozen=True)
class FamilyPlots:
    """`draw_panels` yields the predictive plots lazily, the main one first."""

    draw_panels: Callable[[Predictions], Iterator[Panel]]
    build_report_parts: Callable[[Sequence[Fit]], Iterator[Panel | Listing]]


PLOTS_BY_KIND = {
    "choice": FamilyPlots(draw_choice_panels, ratio_test.build_report_parts),
    "comparison": FamilyPlots(draw_comparison_panels, learned_magnitudes.build_report_parts),
    "concept": FamilyPlots(draw_concept_panels, beliefs.build_report_parts),
}
LEARNING_PLOTS = FamilyPlots(draw_learning_panels, beliefs.build_report_parts)


def get_family_plots(data: Table) -> FamilyPlots:
    return LEARNING_PLOTS if is_learning_table(data) else PLOTS_BY_KIND[data.kind]
