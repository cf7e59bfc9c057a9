"""Designs of category learning with feedback."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from cogfit.datasets.catalog.badham2017 import TYPE_NAMES
from cogfit.datasets.io.files import MAX_TRIALS
from cogfit.datasets.io.reading import read
from cogfit.datasets.table import Table
from cogfit.utils.errors import InputError

LABELS = np.array(["A", "B"])
CUBE = np.array(list(product((0, 1), repeat=3)))
# The category of each row of `CUBE`.
SHEPARD_CATEGORIES = {
    1: (0, 0, 0, 0, 1, 1, 1, 1),
    2: (0, 0, 1, 1, 1, 1, 0, 0),
    3: (0, 0, 0, 1, 1, 0, 1, 1),
    4: (0, 0, 0, 1, 0, 1, 1, 1),
    5: (0, 0, 0, 1, 1, 1, 1, 0),
    6: (0, 1, 1, 0, 1, 0, 0, 1),
}
SHEPARD_BLOCK = np.tile(np.arange(len(CUBE)), 2)
# The items of categories A and B, and the transfer items.
FIVE_FOUR_ITEMS = {
    "A": ("1110", "1010", "1011", "1101", "0111"),
    "B": ("1100", "0110", "0001", "0000"),
    "T": ("1001", "1000", "1111", "0010", "0101", "0011", "0100"),
}


def make_shepard_design(
    *, subjects: int = 24, seed: int = 0, types: Sequence[int] = (1, 2, 3, 4, 5, 6), blocks: int = 6
) -> Table:
    """The types of Shepard, Hovland and Jenkins (1961), all learned by each subject.

    A block shows the eight stimuli twice. The order of the types, and the assignment of features
    and their values, are random.
    """
    is_list = isinstance(types, list | tuple | range)
    if not (is_list and types and all(number in list(SHEPARD_CATEGORIES) for number in types)):
        raise InputError(f"`types` must be a list of numbers from 1 to 6, got {types!r}.")
    _validate_size(subjects, blocks, len(types) * blocks * len(SHEPARD_BLOCK))
    rng = np.random.default_rng(seed)
    frames = [
        _sample_shepard_problem(number, blocks, rng).assign(subject=subject, problem=problem)
        for subject in range(1, subjects + 1)
        for problem, number in enumerate(rng.permutation(types), start=1)
    ]
    return read(pd.concat(frames, ignore_index=True), design=True)


def _sample_shepard_problem(
    type_number: int, block_count: int, rng: np.random.Generator
) -> pd.DataFrame:
    stimuli = _shuffle_blocks(SHEPARD_BLOCK, block_count, rng)
    features = rng.permutation(CUBE, axis=1) ^ rng.integers(2, size=CUBE.shape[1])
    frame = pd.DataFrame(features[stimuli], columns=["feature_1", "feature_2", "feature_3"])
    categories = np.array(SHEPARD_CATEGORIES[type_number])
    return frame.assign(condition=TYPE_NAMES[type_number], label=LABELS[categories[stimuli]])


def make_five_four_design(
    *, subjects: int = 24, seed: int = 0, blocks: int = 16, test_blocks: int = 2
) -> Table:
    """The 5-4 structure of Medin and Schaffer (1978): nine items with feedback, then a test of 16.

    Each block shows its items once, in random order.
    """
    items = pd.DataFrame(
        {"stimulus": f"{group}{number}", "label": group if group in LABELS else None}
        | {f"feature_{index}": int(bit) for index, bit in enumerate(bits, start=1)}
        for group, members in FIVE_FOUR_ITEMS.items()
        for number, bits in enumerate(members, start=1)
    )
    trained = np.flatnonzero(items["label"].notna())
    if test_blocks < 0:
        raise InputError(f"`test_blocks` must be at least 0, got {test_blocks}.")
    _validate_size(subjects, blocks, blocks * len(trained) + test_blocks * len(items))
    rng = np.random.default_rng(seed)
    phases = {"learning": (trained, blocks), "test": (np.arange(len(items)), test_blocks)}
    frames = [
        items.iloc[_shuffle_blocks(indices, block_count, rng)].assign(subject=subject, phase=phase)
        for subject in range(1, subjects + 1)
        for phase, (indices, block_count) in phases.items()
    ]
    return read(pd.concat(frames, ignore_index=True), design=True)


def _shuffle_blocks(block: np.ndarray, block_count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.permuted(np.tile(block, (block_count, 1)), axis=1).ravel()


def _validate_size(subject_count: int, block_count: int, trials_per_subject: int) -> None:
    if min(subject_count, block_count) < 1 or subject_count * trials_per_subject > MAX_TRIALS:
        raise InputError(
            f"`subjects` and `blocks` must be at least 1, and give at most {MAX_TRIALS:,} trials, "
            f"got {subject_count:,} and {block_count:,}."
        )
