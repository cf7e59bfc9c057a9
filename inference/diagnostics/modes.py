"""Detection of bimodality in the draws of one scalar."""

import numpy as np

# In SDs within the modes. Splitting one normal mode gives 2.7, and a flat posterior 3.5.
MIN_SEPARATION = 5.0
MIN_MODE_SHARE = 0.02


def find_two_modes(draws: np.ndarray) -> tuple[float, float] | None:
    """The medians of two well-separated groups of draws, or None if there are no such groups."""
    ordered = np.sort(draws, axis=None)
    values = np.log(ordered) if ordered[0] > 0 else ordered
    # The split that leaves the least variance within the two groups (Otsu, 1979).
    lower_counts = np.arange(1, len(values))
    upper_counts = len(values) - lower_counts
    lower_sums = values.cumsum()[:-1]
    gaps = (values.sum() - lower_sums) / upper_counts - lower_sums / lower_counts
    split = int(np.argmax(lower_counts * upper_counts * gaps**2)) + 1
    within_sd = np.sqrt((values[:split].var() + values[split:].var()) / 2)
    is_balanced = min(split, len(values) - split) >= MIN_MODE_SHARE * len(values)
    if not (is_balanced and gaps[split - 1] > MIN_SEPARATION * within_sd):
        return None
    return float(np.median(ordered[:split])), float(np.median(ordered[split:]))
