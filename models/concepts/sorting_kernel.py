"""A counting sort, with which kernels group rows by an integer code."""

import numpy as np

from cogfit.models.kernel.jit import jit


@jit(nogil=True)
def group_rows(codes: np.ndarray, group_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Sort stably by code. Returns the order (rows,) and each group's start (groups + 1,)."""
    starts = np.zeros(group_count + 2, np.int64)
    for code in codes:
        starts[code + 2] += 1
    for code in range(group_count):
        starts[code + 2] += starts[code + 1]
    order = np.empty(len(codes), np.int64)
    for row, code in enumerate(codes):
        order[starts[code + 1]] = row
        starts[code + 1] += 1
    return order, starts[:-1]
