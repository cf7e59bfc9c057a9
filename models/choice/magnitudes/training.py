"""What each person studied, and the distinct stimuli on which they were then tested."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cogfit.datasets.schemas.training import LEARNER_COLUMNS, STUDIED_COUNT
from cogfit.datasets.table import Table, find_distinct_rows
from cogfit.models.choice.magnitudes.base import Magnitudes
from cogfit.utils.cache.provenance import is_cogfit_module
from cogfit.utils.errors import InputError


@dataclass(frozen=True, eq=False)
class StudiedItems:
    """The training items and the probes of each person.

    A *person* is a subject in one condition, as far as the training items differ by those. A
    *probe* is a distinct test stimulus of one person after some number of their items.

    Attributes
    ----------
    items : (items, features)
        Person `i` studied `items[start[i]:start[i + 1]]`, in that order.
    category : (items,)
        The index of each item's label.
    start : (persons + 1,)
    probes : (probes, features)
    person, studied_count : (probes,)
        Who was tested on each probe, and how many of their items they had studied by then.
    probe_of_row : (rows,)
    label_count : int
    """

    items: np.ndarray
    category: np.ndarray
    start: np.ndarray
    probes: np.ndarray
    person: np.ndarray
    studied_count: np.ndarray
    probe_of_row: np.ndarray
    label_count: int

    @classmethod
    def from_table(cls, data: Table) -> StudiedItems:
        if "training" not in data.extras:
            raise InputError(
                f"Learned magnitudes need training items, and {data.name} has none. Add "
                "feature_NAME columns, and rows whose `phase` is training with their `label`. "
                "If every trial has feedback, feature_NAME and `label` are enough."
            )
        studied = data.extras["training"]
        feature_columns = data.list_columns("feature")
        person_of_item, person = _get_person_indices(studied, data)
        order = np.argsort(person_of_item, kind="stable")[(person_of_item < 0).sum() :]
        start = np.searchsorted(person_of_item[order], np.arange(person.max() + 2))
        studied_count = _get_studied_counts(data, np.diff(start)[person])
        features = data.rows[feature_columns].to_numpy(float)
        first_rows, probe_of_row = find_distinct_rows(person, studied_count, features)
        return cls(
            items=np.ascontiguousarray(studied[feature_columns].to_numpy(float)[order]),
            category=pd.Index(data.labels).get_indexer(studied["label"].astype(str))[order],
            start=start,
            probes=np.ascontiguousarray(features[first_rows]),
            person=person[first_rows],
            studied_count=studied_count[first_rows],
            probe_of_row=probe_of_row,
            label_count=len(data.labels),
        )

    @property
    def person_of_item(self) -> np.ndarray:
        """The person who studied each item."""
        return np.repeat(np.arange(len(self.start) - 1), np.diff(self.start))

    def count_by_category(self) -> np.ndarray:
        """Probes × labels: how many items of each category had been studied."""
        cumulative = np.zeros((len(self.items) + 1, self.label_count), dtype=np.int64)
        cumulative[np.arange(len(self.items)) + 1, self.category] = 1
        cumulative = cumulative.cumsum(axis=0)
        start = self.start[self.person]
        return cumulative[start + self.studied_count] - cumulative[start]


def require_built_in(account: Magnitudes) -> None:
    """On a learning table a learner replaces the account, which would discard a subclass's code."""
    if not is_cogfit_module(type(account).__module__):
        raise InputError(
            f"{account.name} extends an account of training and test rows, so it cannot fit a "
            "learning table. Write it as a SequentialTheory."
        )


def _get_person_indices(studied: pd.DataFrame, data: Table) -> tuple[np.ndarray, np.ndarray]:
    """The person of each training item (-1 if `data` has no such person) and of each trial."""
    person_of_item = np.zeros(len(studied), dtype=np.int64)
    person = np.zeros(len(data), dtype=np.int64)
    for column in LEARNER_COLUMNS:
        if column not in studied:
            continue
        if column not in data:
            raise InputError(
                f"The training items differ by {column}, so {data.name} needs a column {column!r}."
            )
        levels = pd.Index(data.levels(column))
        codes = levels.get_indexer(studied[column].astype(str))
        person_of_item = np.where(
            (person_of_item < 0) | (codes < 0), -1, person_of_item * len(levels) + codes
        )
        person = person * len(levels) + data.codes(column)
    return person_of_item, person


def _get_studied_counts(data: Table, total_count: np.ndarray) -> np.ndarray:
    """For each trial, how many of the `total_count` items of its person precede it."""
    if STUDIED_COUNT in data:
        counts = data.rows[STUDIED_COUNT].to_numpy(np.int64)
        is_invalid = (counts > total_count) | (not total_count.any())
    else:
        counts = total_count
        is_invalid = total_count == 0
    if not is_invalid.any():
        return counts
    row = is_invalid.argmax()
    columns = [name for name in LEARNER_COLUMNS if name in data.extras["training"]]
    person = " in ".join(f"{name} {data.rows[name].iloc[row]}" for name in columns) or "the subject"
    if total_count[row] == 0:
        raise InputError(f"In {data.name}, {person} has no training rows. Add them.")
    raise InputError(
        f"In {data.name}, {person} has {total_count[row]:,} training items, and a "
        f"`{STUDIED_COUNT}` of {counts[row]:,}. Correct it, or remove the column."
    )
