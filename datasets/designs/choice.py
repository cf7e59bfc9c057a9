"""Designs of choice experiments."""

from collections.abc import Sequence
from string import ascii_uppercase

import numpy as np
import pandas as pd

from cogfit.datasets.catalog.wills2000 import CONDITIONS, ICON_COUNT, build_trial_rows
from cogfit.datasets.io.files import MAX_TRIALS
from cogfit.datasets.io.reading import read
from cogfit.datasets.table import Table
from cogfit.utils.errors import InputError

ELEMENTS_PER_STIMULUS = 12
CATEGORY_ICON_COUNT = 3 * ELEMENTS_PER_STIMULUS
REPLACEMENT_PROBABILITY = 0.1
TRAINING_ITEMS_PER_CATEGORY = 30
TEST_REPEATS = 10
# The number of elements from categories a, b and c in each test stimulus.
TARGET_COMPOSITIONS = [(4, b_count, 8 - b_count) for b_count in range(9)]
DUMMY_COMPOSITIONS = [(8, 0, 4), (8, 4, 0), (0, 4, 8), (0, 8, 4)]
MAX_SUBJECTS = 5000


def make_wills_experiment_1(*, subjects: int = 24, seed: int = 0, dummies: bool = True) -> Table:
    """Experiment 1 of Wills et al. (2000): three options or two, and category a is always A."""
    return _make_wills_design(
        subjects, seed, dummies, CONDITIONS[:2], rotation_count=1, icon_count=CATEGORY_ICON_COUNT
    )


def make_wills_experiment_2(*, subjects: int = 36, seed: int = 0, dummies: bool = True) -> Table:
    """Experiment 2 of Wills et al. (2000): adds novel elements, and rotates the labels."""
    return _make_wills_design(
        subjects, seed, dummies, CONDITIONS, rotation_count=3, icon_count=ICON_COUNT
    )


def _make_wills_design(
    subject_count: int,
    seed: int,
    has_dummies: bool,
    conditions: Sequence[str],
    rotation_count: int,
    icon_count: int,
) -> Table:
    if not 0 < subject_count <= MAX_SUBJECTS:
        raise InputError(f"`subjects` must be from 1 to {MAX_SUBJECTS:,}, got {subject_count:,}.")
    compositions = TARGET_COMPOSITIONS + DUMMY_COMPOSITIONS if has_dummies else TARGET_COMPOSITIONS
    rng = np.random.default_rng(seed)
    frames = []
    for subject_index in range(subject_count):
        cycle_index, condition_index = divmod(subject_index, len(conditions))
        frame = _sample_subject_rows(
            subject=subject_index + 1,
            condition=conditions[condition_index],
            fixed_label=cycle_index % rotation_count,
            icon_count=icon_count,
            compositions=compositions,
            rng=rng,
        )
        frames.append(frame)
    return read(pd.concat(frames, ignore_index=True), design=True)


def _sample_subject_rows(
    subject: int,
    condition: str,
    fixed_label: int,
    icon_count: int,
    compositions: Sequence[tuple[int, int, int]],
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Sample one subject's prototypes, training items and test stimuli."""
    icons = rng.permutation(icon_count)
    prototypes = icons[:CATEGORY_ICON_COUNT].reshape(3, ELEMENTS_PER_STIMULUS)
    novel_icons = icons[CATEGORY_ICON_COUNT:]
    categories = rng.permutation(np.repeat(range(3), TRAINING_ITEMS_PER_CATEGORY))
    stimuli = [_sample_training_item(prototypes, category, rng) for category in categories]
    for composition in rng.permutation(np.repeat(compositions, TEST_REPEATS, axis=0)):
        pools = list(np.roll(prototypes, -fixed_label, axis=0))
        if condition == "novel-elements" and composition[0] == len(novel_icons):
            pools[0] = novel_icons
        elements = [
            rng.permutation(pool)[:size] for pool, size in zip(pools, composition, strict=True)
        ]
        stimuli.append(np.concatenate(elements))
    row_count = len(stimuli)
    return build_trial_rows(
        subject=np.full(row_count, subject),
        condition=np.full(row_count, condition),
        fixed_label=np.full(row_count, fixed_label),
        icon_counts=_count_icons(np.array(stimuli)),
        prototypes=np.broadcast_to(_count_icons(prototypes), (row_count, 3, ICON_COUNT)),
        training_label=np.append(categories, np.full(row_count - len(categories), -1)),
    )


def _sample_training_item(
    prototypes: np.ndarray, category: int, rng: np.random.Generator
) -> np.ndarray:
    """Replace each element of the prototype, at random, with one from another category."""
    other_icons = np.delete(prototypes, category, axis=0).ravel()
    replacements = rng.permutation(other_icons)[:ELEMENTS_PER_STIMULUS]
    is_replaced = rng.random(ELEMENTS_PER_STIMULUS) < REPLACEMENT_PROBABILITY
    return np.where(is_replaced, replacements, prototypes[category])


def _count_icons(stimuli: np.ndarray) -> np.ndarray:
    """Convert icon indices of shape (stimuli, elements) to counts of shape (stimuli, icons)."""
    return (stimuli[:, :, None] == np.arange(ICON_COUNT)).sum(axis=1)


def make_menus_design(
    *,
    subjects: int = 20,
    seed: int = 0,
    options: int = 4,
    stimuli: int = 24,
    repeats: int = 10,
    shared: bool = True,
) -> Table:
    """Stimuli with random evidence from 0 to 4, each on a random menu of two options or more.

    If `shared` is False, every subject gets different stimuli.
    """
    if not (2 <= options <= 26 and min(subjects, stimuli, repeats) > 0):
        raise InputError(
            "`options` must be from 2 to 26, and `subjects`, `stimuli` and `repeats` at least 1."
        )
    if subjects * stimuli * repeats > MAX_TRIALS:
        raise InputError(
            f"This design would have over {MAX_TRIALS:,} trials. Reduce `subjects`, `stimuli` "
            "or `repeats`."
        )
    rng = np.random.default_rng(seed)
    labels = np.array(list(ascii_uppercase[:options]))
    stimulus_count = stimuli if shared else stimuli * subjects
    menu_sizes = 2 + np.arange(stimulus_count) % (options - 1)
    offered = rng.random((stimulus_count, options)).argsort(axis=1) < menu_sizes[:, None]
    evidence = rng.uniform(0, 4, (stimulus_count, options))
    frame = pd.DataFrame(evidence, columns=[f"evidence_{label}" for label in labels])
    frame = frame.assign(options=["|".join(labels[menu]) for menu in offered], count=repeats)
    if shared:
        frame = pd.concat([frame.assign(stimulus=frame.index + 1)] * subjects, ignore_index=True)
    return read(frame.assign(subject=frame.index // stimuli + 1), design=True)
