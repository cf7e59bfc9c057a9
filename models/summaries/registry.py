"""The summaries of each kind of table."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cogfit.datasets.table import Table
from cogfit.models.choice import summaries as choice
from cogfit.models.concepts import summaries as concepts
from cogfit.models.magnitudes import summaries as magnitudes
from cogfit.models.summaries.factors import Summaries, mask_correct_labels


@dataclass(frozen=True)
class FamilySummaries:
    """What the checks know about one kind of table.

    `mask_correct` gives rows × labels. `derive_columns` gives the numbers, one per row, that a user
    can group by although the table has no such column. `derived_names` lists them.
    """

    define_summaries: Callable[[Table], Summaries]
    mask_correct: Callable[[Table], np.ndarray]
    derived_names: tuple[str, ...] = ()
    derive_columns: Callable[[Table], dict[str, np.ndarray]] = lambda data: {}


SUMMARIES_BY_KIND = {
    "choice": FamilySummaries(
        choice.define_choice_summaries,
        mask_correct_labels,
        ("lead",),
        choice.derive_choice_columns,
    ),
    "comparison": FamilySummaries(
        magnitudes.define_comparison_summaries,
        magnitudes.mask_correct_sides,
        ("distance", "position"),
        magnitudes.derive_comparison_columns,
    ),
    "concept": FamilySummaries(concepts.define_concept_summaries, mask_correct_labels),
}
