"""The probabilities of a timed theory's choices, by integrating its density over time.

The trapezoid rule in log time converges exponentially for a smooth density that vanishes at both
ends. Each cell's step is halved until its probabilities are stable.
"""

from collections.abc import Callable

import numpy as np

from cogfit.models.responses.layouts.base import MISSED

# From equally long arrays of cells, responses and times to log densities.
type TimedDensity = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

INITIAL_INTERVAL_COUNT = 16
MAX_INTERVAL_COUNT = 2048
# The largest relative change of a probability in the last halving. Its error is far smaller.
TOLERANCE = 0.02
# A grid that finds less of the total probability may have missed a narrow peak.
MIN_TOTAL = 0.9
MAX_POINTS_PER_CALL = 200_000


def integrate_over_time(
    log_density: TimedDensity,
    cells: np.ndarray,
    offered: np.ndarray,
    window: tuple[float, float],
    *,
    has_deadline: bool,
) -> np.ndarray:
    """Cells × labels: the probability of each response, given that one occurs within `window`.

    `offered` has one row for each entry of `cells`. A deadline is at the end of `window`.
    """

    def sum_nodes(indices: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The density of log time, summed over `positions` in the unit interval."""
        times = np.clip(window[0] * (window[1] / window[0]) ** positions, *window)
        rows, labels = np.nonzero(offered[indices])
        sums = np.zeros((len(indices), offered.shape[1]))
        chunk_size = max(MAX_POINTS_PER_CALL // len(times), 1)
        for start in range(0, len(rows), chunk_size):
            row = rows[start : start + chunk_size]
            label = labels[start : start + chunk_size]
            point_cells = cells[indices[row]].repeat(len(times))
            point_times = np.tile(times, len(row))
            densities = np.exp(log_density(point_cells, label.repeat(len(times)), point_times))
            sums[row, label] = densities.reshape(len(row), -1) @ times
        return sums * np.log(window[1] / window[0])

    miss_probability = np.zeros(len(cells))
    if has_deadline:
        misses = (np.full(len(cells), value) for value in (MISSED, window[1]))
        miss_probability = np.exp(log_density(cells, *misses))
    pending = np.arange(len(cells))
    count = INITIAL_INTERVAL_COUNT
    ends = sum_nodes(pending, np.array([0.0, 1.0]))
    masses = (ends / 2 + sum_nodes(pending, np.arange(1, count) / count)) / count
    while len(pending) and count < MAX_INTERVAL_COUNT:
        coarse = masses[pending]
        fine = (coarse + sum_nodes(pending, (np.arange(count) + 0.5) / count) / count) / 2
        masses[pending] = fine
        is_stable = (abs(fine - coarse) <= TOLERANCE * fine).all(axis=1)
        is_complete = fine.sum(axis=1) + miss_probability[pending] > MIN_TOTAL
        pending = pending[~(is_stable & is_complete)]
        count *= 2
    return masses / masses.sum(axis=1, keepdims=True)
