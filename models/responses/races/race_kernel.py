"""The density and the survival of races, from those of their accumulators.

Trials pass through in blocks. A trial's winner has the *slot* 0, and its offered rivals follow. One
slot of all trials in a block is evaluated at once. The parameters are tables:

drift : (runs, labels)
threshold : (runs, labels), or (runs, 1) if the labels share it
start_range, nondecision_time : (runs,)
"""

from math import inf

import numpy as np

from cogfit.models.kernel.jit import jit
from cogfit.models.responses.races import accumulator_kernel as block
from cogfit.models.responses.races.accumulator_kernel import BLOCK_SIZE

# In seconds. No accumulator finishes sooner.
MIN_DECISION_TIME = 1e-12
# Further rows of the scratch array. A trial has the slots from `FIRST_SLOT` to before `END_SLOT`.
FIRST_SLOT = block.SCRATCH_SIZE
END_SLOT = FIRST_SLOT + BLOCK_SIZE
TOTAL_LOG_VALUE = FIRST_SLOT + 2 * BLOCK_SIZE
TOTAL_GRAD_THRESHOLD = FIRST_SLOT + 3 * BLOCK_SIZE
TOTAL_GRAD_START_RANGE = FIRST_SLOT + 4 * BLOCK_SIZE
TOTAL_GRAD_NONDECISION_TIME = FIRST_SLOT + 5 * BLOCK_SIZE
SCRATCH_SIZE = FIRST_SLOT + 6 * BLOCK_SIZE

type ValuesAndGradients = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@jit(error_model="numpy")
def _assign_slots(
    scratch: np.ndarray,
    labels: np.ndarray,
    offered: np.ndarray,
    runs: np.ndarray,
    response: np.ndarray,
) -> range:
    """Write the label of each slot × trial to `labels`. Return the slots that any trial has."""
    slot_count = 0
    has_winner = False
    for i in range(len(runs)):
        run = np.uint64(runs[i])
        winner = response[i]
        end_slot = 1
        for label in range(offered.shape[1]):
            # A label that is no rival is overwritten by the next one.
            labels[np.uint64(end_slot), i] = label
            end_slot += offered[run, label] & (label != winner)
        labels[0, i] = max(winner, 0)
        scratch[FIRST_SLOT + i] = winner < 0
        scratch[END_SLOT + i] = end_slot
        slot_count = max(slot_count, end_slot)
        has_winner |= winner >= 0
    return range(0 if has_winner else 1, slot_count)


@jit(error_model="numpy")
def _reset_totals(scratch: np.ndarray) -> None:
    """A trial that precedes its non-decision time has no slot, and a density of 0."""
    for i in range(BLOCK_SIZE):
        is_early = scratch[block.TIME + i] < MIN_DECISION_TIME
        scratch[TOTAL_LOG_VALUE + i] = -inf if is_early & (scratch[FIRST_SLOT + i] == 0) else 0.0
        scratch[TOTAL_GRAD_THRESHOLD + i] = 0.0
        scratch[TOTAL_GRAD_START_RANGE + i] = 0.0
        scratch[TOTAL_GRAD_NONDECISION_TIME + i] = 0.0
        scratch[END_SLOT + i] = 0.0 if is_early else scratch[END_SLOT + i]
        scratch[block.TIME + i] = 1.0 if is_early else scratch[block.TIME + i]


@jit(error_model="numpy")
def _evaluate_slot(scratch: np.ndarray, slot: int, is_ballistic: bool) -> None:
    """Add the slot to the totals. Its derivatives are 0 for the trials that lack it."""
    if is_ballistic:
        block.evaluate_ballistic_block(scratch, slot == 0)
    elif slot == 0:
        block.evaluate_wald_density(scratch)
    else:
        block.evaluate_wald_survival(scratch)
    for i in range(BLOCK_SIZE):
        is_active = (scratch[FIRST_SLOT + i] <= slot) & (slot < scratch[END_SLOT + i])
        log_value = scratch[block.LOG_VALUE + i]
        grad_drift = scratch[block.GRAD_DRIFT + i]
        grad_threshold = scratch[block.GRAD_THRESHOLD + i]
        grad_start_range = scratch[block.GRAD_START_RANGE + i]
        grad_time = scratch[block.GRAD_TIME + i]
        scratch[block.GRAD_DRIFT + i] = grad_drift if is_active else 0.0
        scratch[block.GRAD_THRESHOLD + i] = grad_threshold if is_active else 0.0
        scratch[TOTAL_LOG_VALUE + i] += log_value if is_active else 0.0
        scratch[TOTAL_GRAD_THRESHOLD + i] += grad_threshold if is_active else 0.0
        scratch[TOTAL_GRAD_START_RANGE + i] += grad_start_range if is_active else 0.0
        scratch[TOTAL_GRAD_NONDECISION_TIME + i] -= grad_time if is_active else 0.0


@jit(error_model="numpy")
def _gather_row(row: np.ndarray, table: np.ndarray, runs: np.ndarray, labels: np.ndarray) -> None:
    for i in range(len(runs)):
        row[i] = table[np.uint64(runs[i]), labels[i]]


@jit(error_model="numpy")
def _scatter_row(row: np.ndarray, gradient: np.ndarray, labels: np.ndarray) -> None:
    for i in range(len(gradient)):
        gradient[i, labels[i]] += row[i]


@jit(nogil=True, error_model="numpy")
def compute_log_race(
    drift: np.ndarray,
    threshold: np.ndarray,
    start_range: np.ndarray,
    nondecision_time: np.ndarray,
    run_index: np.ndarray,
    offered: np.ndarray,
    response: np.ndarray,
    rt: np.ndarray,
    is_ballistic: np.ndarray,
) -> ValuesAndGradients:
    """The log density of each `response` at `rt`, or the log survival where `response` is -1.

    `run_index`, `response` and `rt` are (trials,), and all outputs have trials as their first axis.
    `offered` is (runs, labels), and `is_ballistic` is (1,).
    """
    trial_count = len(rt)
    has_label_thresholds = threshold.shape[1] > 1
    values = np.empty(trial_count)
    grad_drift = np.zeros((trial_count, drift.shape[1]))
    grad_threshold = np.zeros((trial_count, threshold.shape[1]))
    grad_start_range = np.empty(trial_count)
    grad_nondecision_time = np.empty(trial_count)
    scratch = np.ones(SCRATCH_SIZE)
    scratch[block.GRAD_START_RANGE : block.GRAD_TIME] = 0
    labels = np.zeros((drift.shape[1] + 1, BLOCK_SIZE), np.uint64)
    for offset in range(0, trial_count, BLOCK_SIZE):
        trials = slice(offset, offset + BLOCK_SIZE)
        runs = run_index[trials]
        slots = _assign_slots(scratch, labels, offered, runs, response[trials])
        for i in range(len(runs)):
            run = np.uint64(runs[i])
            scratch[block.TIME + i] = rt[np.uint64(offset + i)] - nondecision_time[run]
            scratch[block.THRESHOLD + i] = threshold[run, 0]
            scratch[block.START_RANGE + i] = start_range[run]
        _reset_totals(scratch)
        for slot in slots:
            _gather_row(scratch[block.DRIFT :], drift, runs, labels[slot])
            if has_label_thresholds:
                _gather_row(scratch[block.THRESHOLD :], threshold, runs, labels[slot])
            _evaluate_slot(scratch, slot, is_ballistic[0])
            _scatter_row(scratch[block.GRAD_DRIFT :], grad_drift[trials], labels[slot])
            if has_label_thresholds:
                _scatter_row(scratch[block.GRAD_THRESHOLD :], grad_threshold[trials], labels[slot])
        for i in range(len(runs)):
            trial = np.uint64(offset + i)
            values[trial] = scratch[TOTAL_LOG_VALUE + i]
            grad_start_range[trial] = scratch[TOTAL_GRAD_START_RANGE + i]
            grad_nondecision_time[trial] = scratch[TOTAL_GRAD_NONDECISION_TIME + i]
            if not has_label_thresholds:
                grad_threshold[trial, 0] = scratch[TOTAL_GRAD_THRESHOLD + i]
    return values, grad_drift, grad_threshold, grad_start_range, grad_nondecision_time
