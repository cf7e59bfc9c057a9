"""The correct response of each trial, for any kind of table."""

import numpy as np
import pandas as pd

from cogfit.datasets.schemas.comparison_ranges import SIDES, get_stated_magnitudes
from cogfit.datasets.table import Table

# Distances from a reference that differ by less than this fraction are tied.
TIE_TOLERANCE = 1e-12


def find_correct_labels(table: Table) -> np.ndarray:
    """Return each row's correct response as an index in `labels`, or -1 if none is defined.

    That is its `label` or `target`. Without those it is the offered option with the most
    evidence or, in a comparison, the item that the stated magnitudes imply. A tie has none.
    """
    if table.kind == "comparison":
        return _find_correct_sides(table)
    if columns := [name for name in ("label", "target") if name in table]:
        first, last = (_get_label_indices(table, columns[index]) for index in (0, -1))
        return np.where(first >= 0, first, last)
    if not table.list_columns("evidence"):
        return np.full(len(table), -1)
    # Reductions are faster along the leading axis, which is that of the labels here.
    evidence = np.ascontiguousarray(np.where(table.offered, table.by_label("evidence"), -np.inf).T)
    is_strongest = evidence == evidence.max(axis=0)
    return np.where(is_strongest.sum(axis=0) == 1, is_strongest.argmax(axis=0), -1)


def _get_label_indices(table: Table, column: str) -> np.ndarray:
    indices = pd.Index(table.labels).get_indexer(table.levels(column))
    return np.append(indices, -1)[table.codes(column)]


def _find_correct_sides(table: Table) -> np.ndarray:
    columns = [*SIDES, "reference"] if "reference" in table else SIDES
    magnitudes = get_stated_magnitudes(table.rows, table.extras.get("items"), columns)
    left, right, reference = magnitudes.reindex(columns=[*SIDES, "reference"]).to_numpy(float).T
    question = table.rows["question"]
    has_reference = question.isin(["closer", "farther"]).to_numpy()
    advantage = np.where(
        has_reference, abs(right - reference) - abs(left - reference), right - left
    )
    advantage *= np.where(question.isin(["less", "closer"]), -1, 1)
    is_decided = abs(advantage) > TIE_TOLERANCE * abs(right - left)
    return np.where(is_decided, advantage > 0, -1)
