"""The layout of choices with their times."""

from collections.abc import Mapping, Sequence

import numpy as np

from cogfit.datasets.schemas.timed_view import select_timed_trials
from cogfit.datasets.table import Table
from cogfit.models.responses.layouts.base import (
    ObservedTerms,
    ResponseLayout,
    Responses,
)
from cogfit.models.tensors import Arrays
from cogfit.utils.errors import InputError


class TimedLayout(ResponseLayout):
    """A label and its time in seconds. The observed variable is trials × (response, rt)."""

    description = "choices with their times"
    measures = ("rt",)
    dtype = "float64"

    def select_scored_trials(self, data: Table) -> Table:
        return select_timed_trials(data)

    def validate_prepared(self, data: Table, prepared: Arrays, name: str) -> None:
        if "deadline" in data.extras and "deadline" not in prepared:
            raise InputError(
                f"{name} gives no probability of missing a deadline. Read the table without "
                "--deadline, which leaves missed trials out."
            )

    def get_coordinates(
        self, trial_counts: np.ndarray, labels: Sequence[str]
    ) -> Mapping[str, Sequence[object]]:
        return {"trial": range(trial_counts.sum()), "answer": ("response", "rt")}

    def pack_observed(self, responses: Responses, offered: np.ndarray) -> np.ndarray:
        entries = np.column_stack([responses.response, responses.measures["rt"]])
        return entries.repeat(responses.count, axis=0)

    def unpack_observed(
        self, value: np.ndarray, scored: Responses, offered: np.ndarray
    ) -> ObservedTerms:
        trial_cells = scored.group.repeat(scored.count)
        trial_count = len(trial_cells)
        response = value[:, 0].astype("int64")
        responses = Responses(trial_cells, response, np.ones(trial_count), {"rt": value[:, 1]})
        return ObservedTerms(responses, np.arange(trial_count), np.zeros(trial_count))

    def count_simulated_values(self, trial_count: int, offered: np.ndarray) -> int:
        return trial_count


TIMED_LAYOUT = TimedLayout()
