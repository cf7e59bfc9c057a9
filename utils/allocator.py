"""Keeps the memory of large temporary arrays in the process between calls."""

import numpy as np

# glibc adapts its thresholds to freed blocks of up to 32 MiB.
ADAPTIVE_BLOCK_BYTES = 31 * 2**20


def raise_trim_threshold() -> None:
    """Allocate and free one large block, without touching its pages.

    glibc returns free memory to the system once it exceeds twice the largest block freed so far
    (see M_MMAP_THRESHOLD in mallopt(3)). A gradient with many temporary arrays then has a page
    fault for every page on every call, which can take longer than its arithmetic.
    """
    np.empty(ADAPTIVE_BLOCK_BYTES, dtype=np.uint8)
