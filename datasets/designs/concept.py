"""The design of Piantadosi, Tenenbaum & Goodman (2010), with newly drawn stimuli."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from cogfit.datasets.io.files import MAX_TRIALS
from cogfit.datasets.io.reading import read
from cogfit.datasets.schemas.concept import LABELS, MAX_SETS
from cogfit.datasets.table import Table
from cogfit.utils.errors import InputError, require_known

OBJECTS_PER_SET = 4


class Item(NamedTuple):
    shape: str
    color: str
    size: int
    background: str = ""


# Whether an object is an instance of a concept, given its set. None means the label NA.
type Concept = Callable[[Item, Sequence[Item]], bool | None]


def _select_blue(items: Sequence[Item]) -> list[Item]:
    return [item for item in items if item.color == "blue"]


def _select_largest(items: Sequence[Item]) -> list[Item]:
    return [item for item in items if all(item.size >= other.size for other in items)]


def _test_unique_item(items: Sequence[Item], predicate: Callable[[Item], bool]) -> bool | None:
    """Apply `predicate` to the only item, or return None unless there is exactly one."""
    return predicate(items[0]) if len(items) == 1 else None


CONCEPTS: dict[str, Concept] = {
    "blue": lambda x, s: x.color == "blue",
    "circle": lambda x, s: x.shape == "circle",
    "circle or blue": lambda x, s: x.shape == "circle" or x.color == "blue",
    "circle and blue": lambda x, s: x.shape == "circle" and x.color == "blue",
    "everything iff there is a triangle": lambda x, s: any(y.shape == "triangle" for y in s),
    "there exists a smaller object": lambda x, s: any(y.size < x.size for y in s),
    "larger than all other objects": lambda x, s: _select_largest(s) == [x],
    "one of the largest": lambda x, s: x in _select_largest(s),
    "everything iff there is a single blue object": lambda x, s: len(_select_blue(s)) == 1,
    "same shape as the largest": lambda x, s: _test_unique_item(
        _select_largest(s), lambda y: y.shape == x.shape
    ),
    "unique largest blue object": lambda x, s: _test_unique_item(
        _select_largest(_select_blue(s)), lambda y: y == x
    ),
    "same shape as the unique largest blue object": lambda x, s: _test_unique_item(
        _select_largest(_select_blue(s)), lambda y: y.shape == x.shape
    ),
}
# The paper gives five sizes, but does not list the values of the other features.
ITEMS = [
    Item(*values)
    for values in product(
        ("circle", "square", "triangle"), ("blue", "green", "red"), range(1, 6), ("dark", "light")
    )
]


def make_piantadosi2010_design(
    *, subjects: int = 381, seed: int = 0, sets: int = 70, concepts: Sequence[str] = ()
) -> Table:
    """Each subject learns one concept, assigned in rotation, from sets of four objects."""
    names = [concepts] if isinstance(concepts, str) else list(concepts or CONCEPTS)
    require_known("concept", names, CONCEPTS)
    if not (0 < sets <= MAX_SETS and 0 < subjects * sets * OBJECTS_PER_SET <= MAX_TRIALS):
        raise InputError(
            f"`sets` must be from 1 to {MAX_SETS}, and the design must have 1 to {MAX_TRIALS:,} "
            "trials."
        )
    rng = np.random.default_rng(seed)
    sequences = pd.concat([_sample_sequence(name, sets, rng) for name in dict.fromkeys(names)])
    assignments = pd.DataFrame(
        {"subject": range(1, subjects + 1), "concept": np.resize(names, subjects)}
    )
    return read(assignments.merge(sequences, on="concept"), labels=LABELS, design=True)


def _sample_sequence(concept: str, set_count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Sample `set_count` sets of objects, and label each object by `concept`."""
    labels = dict(zip((True, False, None), LABELS, strict=True))
    rows = []
    for set_number in range(1, set_count + 1):
        items = [ITEMS[i] for i in rng.choice(len(ITEMS), OBJECTS_PER_SET, replace=False)]
        for object_number, item in enumerate(items, 1):
            label = labels[CONCEPTS[concept](item, items)]
            rows.append((concept, set_number, object_number, *item, label))
    features = [f"feature_{name}" for name in Item._fields]
    return pd.DataFrame(rows, columns=["concept", "set", "object", *features, "label"])
