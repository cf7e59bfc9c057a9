"""Split the stacked fields of `Trials` into sequences and sets."""

import numpy as np

from cogfit.models.concepts.sampler.layout import Trials
from cogfit.models.kernel.borrowing import jit_borrowing_inline
from cogfit.models.kernel.jit import jit


@jit()
def select_trials(fields: np.ndarray, start: int, stop: int) -> Trials:
    """Return views of the rows from `start` to `stop`."""
    rows = slice(start, stop)
    return Trials(
        fields[0][rows],
        fields[1][rows],
        fields[2][rows],
        fields[3][rows],
        fields[4][rows],
        fields[5][rows],
        fields[6][rows],
        fields[7][rows],
    )


@jit()
def find_sequence_starts(fields: np.ndarray) -> tuple[np.ndarray, int]:
    """Return each sequence's first row, followed by the row count, and the maximum length."""
    row_count = fields.shape[1]
    is_first = select_trials(fields, 0, row_count).is_first
    starts = np.empty(row_count + 1, np.int64)
    count = 0
    for row in range(row_count):
        starts[count] = row
        count += is_first[row]
    starts[count] = row_count
    max_length = 0
    for sequence in range(count):
        max_length = max(max_length, starts[sequence + 1] - starts[sequence])
    return starts[: count + 1], max_length


@jit_borrowing_inline
def is_set_end(trials: Trials, row: int) -> bool:
    return row + 1 == len(trials.label) or trials.is_set_start[row + 1] != 0


@jit_borrowing_inline
def has_entries(codes: np.ndarray, start: int, stop: int) -> bool:
    """Whether any of `codes[start:stop]` is a label."""
    row = start
    while row < stop and codes[row] < 0:
        row += 1
    return row < stop
