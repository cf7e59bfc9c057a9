"""Summaries of comparisons: accuracy and times by distance, position, question and subject."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cogfit.datasets.table import Table
from cogfit.models.magnitudes.displays import (
    ItemMagnitudes,
    build_displays,
    compute_relations,
    list_dimensions,
)
from cogfit.models.magnitudes.learning.learner import MagnitudeLearner, has_training_examples
from cogfit.models.summaries.factors import (
    Factor,
    Summaries,
    bin_values,
    get_grouping_factors,
    round_differences,
    summarize_labels,
)
from cogfit.utils.errors import InputError

MAX_DISTINCT_VALUES = 8
BIN_COUNT = 5


@dataclass(frozen=True, eq=False)
class PairGeometry:
    """Where each row's pair lies on the table's own scale, whatever the theory.

    Attributes
    ----------
    distance, position : Factor
        Bins of the distance between the items, and of their midpoint.
    columns : dict of (rows,)
        The `distance` and `position` before binning.
    is_distance_relative, is_position_relative : bool
        Whether those are shares of the context's range.
    is_correct : (rows, 2)
        Whether the left and the right item are correct. Neither is, in a tie.
    """

    distance: Factor
    position: Factor
    columns: dict[str, np.ndarray]
    is_distance_relative: bool
    is_position_relative: bool
    is_correct: np.ndarray

    @classmethod
    def from_table(cls, data: Table) -> PairGeometry:
        display = build_displays(data, get_reference_magnitudes(data))
        low = display["low"]
        span = np.where(display["high"] > low, display["high"] - low, 1)
        advantage = compute_relations(display)["advantage"]
        advantage = np.where(abs(advantage) > 1e-12 * span, advantage, 0)
        midpoint = (display["left"] + display["right"]) / 2
        is_distance_relative = len(list_dimensions(data)) > 1
        is_position_relative = is_distance_relative or bool(np.ptp(span) > 0)

        def bin_rows(values: np.ndarray) -> Factor:
            trial_counts = data.counts * (advantage != 0)
            return bin_values(
                values[:, None],
                trial_counts[:, None],
                max_distinct=MAX_DISTINCT_VALUES,
                bin_count=BIN_COUNT,
            )

        distance = abs(advantage) / span if is_distance_relative else abs(advantage)
        position = (midpoint - low) / span if is_position_relative else midpoint
        return cls(
            bin_rows(distance),
            bin_rows(position),
            {"distance": round_differences(distance), "position": round_differences(position)},
            is_distance_relative,
            is_position_relative,
            np.column_stack([advantage < 0, advantage > 0]),
        )


def get_reference_magnitudes(data: Table) -> ItemMagnitudes:
    """The magnitudes that define correct answers: stated ones, or else the default learner's."""
    if not has_training_examples(data):
        return ItemMagnitudes.from_stated(data)
    with suppress(InputError):
        stated = ItemMagnitudes.from_stated(data)
        # Raises if an item of the trials has no stated magnitude.
        build_displays(data, stated)
        return stated
    learned = MagnitudeLearner().magnitudes(data)
    items = data.extras["items"]["item"].astype(str)
    return ItemMagnitudes(pd.Index(items), learned["magnitude_mean"], learned["magnitude_variance"])


def mask_correct_sides(data: Table) -> np.ndarray:
    """Rows × labels: whether that side is correct, by stated or else by learned magnitudes."""
    return PairGeometry.from_table(data).is_correct


def derive_comparison_columns(data: Table) -> dict[str, np.ndarray]:
    """The `distance` between each row's items, and the `position` of their midpoint."""
    return PairGeometry.from_table(data).columns


def define_comparison_summaries(data: Table) -> Summaries:
    """The statistics of the predictive check for a table of comparisons."""
    template = "share of response right for {} against {} under “{}”"
    pairs = Factor.from_combinations(data, template, "left", "right", "question")
    shares = [*summarize_labels(data), pairs.select_responses(np.array([False, True]))]
    factors = get_grouping_factors(data)
    questions = Factor.from_column(data, "question").format_names("under “{}”")
    try:
        geometry = PairGeometry.from_table(data)
    except InputError:
        # A user's theory may compare named items whose magnitudes the table does not give.
        return Summaries(shares, [questions, *factors])

    distance = geometry.distance.format_names("at distance {}")
    position = geometry.position.format_names("at position {}")
    if len(questions.names) > 1:
        factors += [questions, position.cross_with(questions)]
    else:
        factors.append(position)
    conditions = Factor.from_column(data, "condition").format_names("in condition {}")
    if len(conditions.names) > 1:
        factors.append(distance.cross_with(conditions))
    contexts = Factor.from_column(data, "context").format_names("in context {}")
    if len(contexts.names) > 1:
        factors.append(distance.cross_with(contexts))
        factors.append(position.cross_with(questions).cross_with(contexts))
    factors.append(distance)
    accuracy = Factor(np.where(geometry.is_correct, 0, -1), ["accuracy"])
    is_tie = ~geometry.is_correct.any(axis=1, keepdims=True)
    outcome_codes = np.where(is_tie, 2, geometry.is_correct)
    outcomes = Factor(outcome_codes, ["of errors", "of correct responses", "on ties"])
    shares += [accuracy.cross_with(factor) for factor in factors]
    return Summaries(shares, [*factors, outcomes])
