"""The design of a number comparison experiment."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
import pandas as pd

from cogfit.datasets.io.files import MAX_TRIALS
from cogfit.datasets.io.reading import read
from cogfit.datasets.table import Table
from cogfit.utils.errors import InputError


def make_comparison_design(
    *,
    subjects: int = 20,
    seed: int = 0,
    numbers: Sequence[float] = tuple(range(1, 10)),
    questions: Sequence[str] = ("more", "less"),
    reference: float | None = None,
    restricted: Sequence[float] = (),
    repeats: int = 2,
    timed: bool = True,
) -> Table:
    """Every ordered pair of numbers under each question, in random order.

    `restricted` adds a second context that presents only those numbers.
    """
    questions = [questions] if isinstance(questions, str) else questions
    try:
        contexts = {"full": np.unique(np.array(numbers, float))}
        if restricted:
            contexts["restricted"] = np.unique(np.array(restricted, float))
    except (TypeError, ValueError) as error:
        raise InputError(
            "`numbers` and `restricted` must be lists of numbers, such as [1, 2, 3]."
        ) from error
    if not all(isinstance(count, int | np.integer) and count > 0 for count in (subjects, repeats)):
        raise InputError("`subjects` and `repeats` must be positive integers.")
    pair_counts = [len(values) * (len(values) - 1) for values in contexts.values()]
    trial_count = sum(pair_counts) * len(questions) * repeats * subjects
    if min(pair_counts) == 0 or not 0 < trial_count <= MAX_TRIALS:
        raise InputError(
            f"A design needs two numbers in each context, a question, and at most {MAX_TRIALS:,} "
            "trials."
        )
    block = pd.DataFrame(
        [
            (context, left, right, question)
            for context, values in contexts.items()
            for left, right in permutations(values, 2)
            for question in questions
        ],
        columns=["context", "left", "right", "question"],
    )
    rng = np.random.default_rng(seed)
    order = rng.permuted(np.tile(np.arange(len(block)), (subjects, repeats)), axis=1)
    subject_ids = np.arange(1, subjects + 1).repeat(len(block) * repeats)
    frame = block.iloc[order.ravel()].assign(subject=subject_ids)
    frame = frame.sort_values(["subject", "context"], kind="stable", ignore_index=True)
    if not restricted:
        frame = frame.drop(columns="context")
    if reference is not None:
        frame["reference"] = reference
    if timed:
        frame["rt"] = np.nan
    return read(frame, design=True)
