"""What all learners share: feedback as targets, the scale of their outputs, and trial values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import ClassVar, Self

import numpy as np
import pytensor.tensor as pt

from cogfit.datasets.sequences import require_learning_table
from cogfit.datasets.table import Table
from cogfit.models.choice.magnitudes.base import Magnitudes
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs
from cogfit.utils.errors import InputError


@dataclass(frozen=True, kw_only=True)
class SequentialMagnitudes(Magnitudes):
    """An account that gives each trial's magnitudes, and then learns from its label."""

    sequential: ClassVar[bool] = True
    default_rule: ClassVar[str] = "luce"
    # The magnitude of a wrong category after perfect learning. That of the correct one is 1.
    negative_target: ClassVar[float] = 0.0

    def settle(self, data: Table, named: Callable[[str], bool]) -> Self:
        require_learning_table(data, self.name)
        return self

    def inputs(self, data: Table, prepared: Arrays) -> Arrays:
        """`targets` is rows × labels: 1 for the label, and 0 elsewhere."""
        is_label = data.codes("label")[:, None] == np.arange(len(data.labels))
        return {"features": stack_features(data), "targets": is_label.astype(float)}

    def examples(self, data: Table) -> np.ndarray:
        """Perfect learning of the first offered option, so that no prior depends on the labels."""
        is_correct = data.offered.argmax(axis=1)[:, None] == np.arange(len(data.labels))
        return np.where(is_correct, 1.0, self.negative_target)

    def typical_gap(self, data: Table) -> float:
        return (1 - self.negative_target) / 2

    def extremes(self, data: Table) -> tuple[float, float]:
        return -inf, inf

    def trial_values(self, p: ParameterValues, x: TrialInputs) -> Mapping[str, Tensor]:
        magnitude = self.value(p, x)
        error = pt.sum(x.targets * (1 - magnitude), axis=1)
        return {"magnitude": magnitude, "prediction_error": error}

    def trial_value_labels(self, data: Table) -> Mapping[str, Sequence[str]]:
        return {"magnitude": data.labels}


def stack_features(data: Table) -> np.ndarray:
    """Rows × features."""
    return data.rows[data.list_columns("feature")].to_numpy(float)


def list_feature_names(data: Table) -> list[str]:
    return [name.removeprefix("feature_") for name in data.list_columns("feature")]


def require_positive(option: str, value: object) -> None:
    """Raise unless `value` is None or a positive number."""
    if value is not None and not (isinstance(value, int | float) and 0 < value < inf):
        raise InputError(f"`{option}` must be a positive number, got {value!r}.")
