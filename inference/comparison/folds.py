"""The folds of cross-validation, and the units that they hold out."""

from dataclasses import dataclass

import numpy as np

from cogfit.datasets.schemas.comparison import SIDES
from cogfit.datasets.table import Table, make_categorical
from cogfit.utils.errors import InputError

ITEM = "item"


@dataclass(frozen=True, eq=False)
class Fold:
    """Masks of the rows that a refit does not see, and of those among them that it scores."""

    is_held_out: np.ndarray
    is_scored: np.ndarray


def include_unit_columns(data: Table, by: str) -> Table:
    return data.include_columns(_list_unit_columns(data, by))


def encode_units(data: Table, by: str) -> np.ndarray:
    """Rows × the codes of each row's units. A comparison has two items, and all else has one."""
    columns = _list_unit_columns(data, by)
    if len(columns) == 1:
        return data.codes(columns[0])[:, None]
    items = make_categorical(data.rows[columns].astype(str).to_numpy().ravel())
    pairs = items.codes.astype(np.int64).reshape(len(data), -1)
    # A standard that every trial has cannot be held out.
    for standard in pairs[0]:
        if (pairs == standard).any(axis=1).all():
            return pairs.sum(axis=1, keepdims=True) - standard
    return pairs


def split_into_folds(data: Table, by: str, fold_count: int, seed: int) -> list[Fold]:
    """A fold holds out every row with one of its units, and scores those where it is the first."""
    units = encode_units(data, by)
    has_count = data.counts > 0
    levels = np.random.default_rng(seed).permutation(np.unique(units[has_count]))
    count = min(fold_count, len(levels))
    if count < 2:
        raise InputError(
            f"Cross-validation by {by} needs at least two folds and two {by}s, "
            f"got folds={fold_count} and {len(levels)}."
        )
    masks = (np.isin(units, levels[index::count]) for index in range(count))
    folds = [Fold(mask.any(axis=1), mask[:, 0] & has_count) for mask in masks]
    folds = [fold for fold in folds if fold.is_scored.any()]
    if any(fold.is_held_out[has_count].all() for fold in folds):
        raise InputError(
            f"With folds={fold_count}, every trial of {data.name} has an item of one fold, which "
            "leaves nothing to fit. Use more folds."
        )
    return folds


def _list_unit_columns(data: Table, by: str) -> list[str]:
    if by == ITEM and ITEM not in data:
        if data.kind == "comparison":
            return list(SIDES)
        if "stimulus" in data:
            return ["stimulus"]
    return [by]
