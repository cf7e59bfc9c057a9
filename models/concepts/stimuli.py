"""A learner's input: sequences of sets of objects, with their features and labels."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from cogfit.datasets.table import Table
from cogfit.models.concepts.learning_tables import has_symmetric_labels, tabulate_sets
from cogfit.utils.errors import require_known

YES = 0
NO = 1
NA = 2
NO_FEEDBACK = -1

type Value = str | int | float


class Feature(NamedTuple):
    """A dimension of the stimuli. The values of an ordered feature are in ascending order."""

    name: str
    values: tuple[Value, ...]
    ordered: bool = False


@dataclass(frozen=True)
class StimulusSequence:
    """Objects in presentation order. Set t is objects `set_starts[t]` to `set_starts[t + 1]`.

    If it `is_symmetric`, a formula describes the label YES or the label NO with equal probability.
    """

    features: np.ndarray  # (objects, features), as indices in each feature's values
    set_starts: np.ndarray  # (sets + 1,)
    labels: np.ndarray  # (objects,): YES, NO, NA or NO_FEEDBACK
    label_count: int = 2
    is_symmetric: bool = False

    @property
    def set_count(self) -> int:
        return len(self.set_starts) - 1

    @property
    def set_of_object(self) -> np.ndarray:
        """The index of each object's set."""
        return np.repeat(np.arange(self.set_count), np.diff(self.set_starts))

    @property
    def has_feedback(self) -> np.ndarray:
        """Whether each object has a label."""
        return self.labels != NO_FEEDBACK

    @property
    def set_has_feedback(self) -> np.ndarray:
        """Whether each set has an object with a label."""
        return np.logical_or.reduceat(self.has_feedback, self.set_starts[:-1])

    def find_distinct_sets(self) -> tuple[StimulusSequence, np.ndarray]:
        """Return the distinct sets, sorted and without labels, and each object's index in them."""
        objects = list(map(tuple, self.features.tolist()))
        sets = [tuple(objects[start:stop]) for start, stop in pairwise(self.set_starts)]
        distinct_sets = sorted(set(sets))
        set_starts = np.cumsum([0, *map(len, distinct_sets)])
        start_by_set = dict(zip(distinct_sets, set_starts[:-1], strict=True))
        shifts = np.array([start_by_set[members] for members in sets]) - self.set_starts[:-1]
        distinct = replace(
            self,
            features=np.concatenate(distinct_sets),
            set_starts=set_starts,
            labels=np.full(set_starts[-1], NO_FEEDBACK),
        )
        return distinct, np.arange(len(objects)) + shifts[self.set_of_object]

    def count_contradictions(self) -> int:
        """Count the errors that no formula can avoid, where equal stimuli have unequal labels."""
        _, object_indices = self.find_distinct_sets()
        counts = np.zeros((len(self.labels), self.label_count), np.int64)
        np.add.at(counts, (object_indices, self.labels), self.has_feedback)
        return int(counts.sum() - counts.max(axis=1).sum())


def list_feature_values(data: Table, feature: str) -> tuple[Value, ...]:
    """List the values of `feature` in `data`, as the literals that formulas use."""
    column = data.rows[f"feature_{feature}"]
    if isinstance(column.dtype, pd.CategoricalDtype):
        return tuple(column.cat.categories)
    return tuple(int(value) if value % 1 == 0 else float(value) for value in np.unique(column))


def get_label_codes(data: Table) -> np.ndarray:
    """Return each row's index in `data.labels` or NO_FEEDBACK, even if a subset lacks a label."""
    indices = pd.Index(data.labels).get_indexer(data.levels("label"))
    return np.append(indices, NO_FEEDBACK)[data.codes("label")]


class StimulusIndex:
    """The distinct objects of a table, in order. Set indices continue across its sequences.

    In a learning table, each trial is a set of one object.

    Attributes
    ----------
    data : Table
        The table, with the columns `sequence`, `set` and `object` in either case.
    object_of_row : (rows,)
    first_row, set_of_object, position, labels : (objects,)
        The object's first row in the table, its set, its index in that set, and its label code.
    first_row_of_set, sequence_of_set : (sets,)
    earlier_set_counts, feedback_set_counts : (sets,)
        The number of earlier sets in the set's sequence, and of those with any feedback.
    set_starts : (sets + 1,)
        The index of each set's first object.
    sequence_starts : (sequences + 1,)
        The index of each sequence's first set.
    """

    def __init__(self, data: Table) -> None:
        self.is_symmetric = has_symmetric_labels(data)
        data = tabulate_sets(data) if self.is_symmetric else data
        keys = pd.DataFrame({name: data.codes(name) for name in ("sequence", "set", "object")})
        self.data = data
        self.object_of_row = keys.groupby(list(keys)).ngroup().to_numpy()
        self.first_row = np.unique(self.object_of_row, return_index=True)[1]
        objects = keys.iloc[self.first_row]
        self.set_of_object = objects.groupby(["sequence", "set"]).ngroup().to_numpy()
        self.set_starts = np.append(0, np.bincount(self.set_of_object).cumsum())
        self.position = np.arange(len(objects)) - self.set_starts[self.set_of_object]
        self.first_row_of_set = self.first_row[self.set_starts[:-1]]
        self.sequence_of_set = pd.factorize(keys["sequence"].to_numpy()[self.first_row_of_set])[0]
        self.sequence_starts = np.append(0, np.bincount(self.sequence_of_set).cumsum())
        first_sets = self.sequence_starts[self.sequence_of_set]
        self.earlier_set_counts = np.arange(len(first_sets)) - first_sets
        self.labels = get_label_codes(data)[self.first_row]
        has_feedback = np.logical_or.reduceat(self.labels != NO_FEEDBACK, self.set_starts[:-1])
        feedback_counts = has_feedback.cumsum() - has_feedback
        self.feedback_set_counts = feedback_counts - feedback_counts[first_sets]

    @property
    def set_of_row(self) -> np.ndarray:
        """The index of each row's set."""
        return self.set_of_object[self.object_of_row]

    @property
    def sequence_of_row(self) -> np.ndarray:
        """The index of each row's sequence."""
        return self.sequence_of_set[self.set_of_row]

    @property
    def sequence_names(self) -> list[str]:
        first_rows = self.first_row_of_set[self.sequence_starts[:-1]]
        return self.data.rows["sequence"].iloc[first_rows].tolist()

    def format_hypothesis(self, formula: str, is_negated: bool) -> str:
        """Name the label that `formula` describes, if the labels are symmetric."""
        return f"{self.data.labels[int(is_negated)]} if {formula}" if self.is_symmetric else formula

    def encode_features(self, features: tuple[Feature, ...]) -> np.ndarray:
        """Return each value's index in its feature's `values`, as (objects, features)."""
        columns = []
        for name, values, _ in features:
            table_values = list_feature_values(self.data, name)
            require_known(f"value of the feature {name}", table_values, values)  # type: ignore[arg-type]
            indices = np.array([values.index(value) for value in table_values])
            columns.append(indices[self.data.codes(f"feature_{name}")[self.first_row]])
        return np.column_stack(columns)

    def split_sequences(self, features: tuple[Feature, ...]) -> list[StimulusSequence]:
        """Split the objects by sequence."""
        codes = self.encode_features(features)
        sequences = []
        for start, stop in pairwise(self.sequence_starts):
            set_starts = self.set_starts[start : stop + 1]
            objects = slice(set_starts[0], set_starts[-1])
            sequence = StimulusSequence(
                features=codes[objects],
                set_starts=set_starts - set_starts[0],
                labels=self.labels[objects],
                label_count=len(self.data.labels),
                is_symmetric=self.is_symmetric,
            )
            sequences.append(sequence)
        return sequences
