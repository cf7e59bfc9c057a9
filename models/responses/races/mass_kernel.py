"""The probability that a race ends inside a time window. The tables are those of `race_kernel`.

Most races cannot have ended at the window's start, and have ended by its end. Bounds find them, so
that only the others need their survival function.
"""

from math import exp, inf

import numpy as np

from cogfit.models.kernel.jit import jit
from cogfit.models.responses.races.race_kernel import (
    MIN_DECISION_TIME,
    ValuesAndGradients,
    compute_log_race,
)

# If every accumulator is this many SDs short of its threshold, S is within 1e-14 of 1.
UNFINISHED_Z = 8.0
# If the squared z scores of the accumulators past their thresholds sum to this, S is below 3e-7.
FINISHED_SQUARED_Z = 28.0


@jit(error_model="numpy")
def _find_uncertain_runs(
    drift: np.ndarray,
    threshold: np.ndarray,
    start_range: np.ndarray,
    nondecision_time: np.ndarray,
    rt: float,
    is_ballistic: bool,
) -> np.ndarray:
    """The runs whose survival at `rt` may be below 1."""
    threshold_stride = np.uint64(threshold.shape[1] > 1)
    runs = np.empty(len(drift), np.int64)
    count = 0
    for run in range(len(drift)):
        time = rt - nondecision_time[run]
        if time < MIN_DECISION_TIME:
            continue
        min_shortfall = inf
        for label in range(drift.shape[1]):
            height = threshold[run, np.uint64(label) * threshold_stride]
            height *= 1 - start_range[run] if is_ballistic else 1.0
            min_shortfall = min(min_shortfall, height - max(drift[run, label], 0.0) * time)
        runs[np.uint64(count)] = run
        count += min_shortfall < UNFINISHED_Z * (time if is_ballistic else np.sqrt(time))
    return runs[:count]


@jit(error_model="numpy")
def _find_surviving_runs(
    drift: np.ndarray,
    threshold: np.ndarray,
    nondecision_time: np.ndarray,
    offered: np.ndarray,
    rt: float,
    is_ballistic: bool,
) -> np.ndarray:
    """The runs whose survival at `rt` may be above 0."""
    threshold_stride = np.uint64(threshold.shape[1] > 1)
    runs = np.empty(len(drift), np.int64)
    count = 0
    for run in range(len(drift)):
        time = max(rt - nondecision_time[run], 0.0)
        squared_excess = 0.0
        for label in range(drift.shape[1]):
            excess = drift[run, label] * time - threshold[run, np.uint64(label) * threshold_stride]
            squared_excess += offered[run, label] * max(excess, 0.0) ** 2
        runs[np.uint64(count)] = run
        count += squared_excess <= FINISHED_SQUARED_Z * (time * time if is_ballistic else time)
    return runs[:count]


@jit(nogil=True, error_model="numpy")
def compute_race_mass(
    drift: np.ndarray,
    threshold: np.ndarray,
    start_range: np.ndarray,
    nondecision_time: np.ndarray,
    offered: np.ndarray,
    window: np.ndarray,
    is_ballistic: np.ndarray,
) -> ValuesAndGradients:
    """The probability of a response within `window`, of shape (2,), in each run."""
    mass = np.ones(len(drift))
    grad_drift = np.zeros(drift.shape)
    grad_threshold = np.zeros(threshold.shape)
    grad_start_range = np.zeros(len(drift))
    grad_nondecision_time = np.zeros(len(drift))
    race = (drift, threshold, start_range, nondecision_time)
    # Omitting a small survival at the start would understate a tiny mass, and reward it.
    start_runs = _find_uncertain_runs(*race, window[0], is_ballistic[0])
    end_runs = _find_surviving_runs(
        drift, threshold, nondecision_time, offered, window[1], is_ballistic[0]
    )
    for run in start_runs:
        mass[run] = 0
    for runs, rt, sign in ((start_runs, window[0], 1.0), (end_runs, window[1], -1.0)):
        responses = (np.full(len(runs), -1), np.full(len(runs), rt))
        terms = compute_log_race(*race, runs, offered, *responses, is_ballistic)
        for index in range(len(runs)):
            run = np.uint64(runs[index])
            survival = sign * exp(terms[0][index])
            mass[run] += survival
            for label in range(drift.shape[1]):
                grad_drift[run, label] += survival * terms[1][index, label]
            for column in range(threshold.shape[1]):
                grad_threshold[run, column] += survival * terms[2][index, column]
            grad_start_range[run] += survival * terms[3][index]
            grad_nondecision_time[run] += survival * terms[4][index]
    return mass, grad_drift, grad_threshold, grad_start_range, grad_nondecision_time
