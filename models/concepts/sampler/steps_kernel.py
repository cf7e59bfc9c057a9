"""Convert a sequence's rows and parameters to the steps of `filter_kernel`, and back."""

import numpy as np

from cogfit.models.concepts.sampler.filter_kernel import (
    DRAW_NO_RULE,
    DRAW_RULE,
    GROUP_COUNT,
    LIKELIHOOD,
    MATCH,
    MISMATCH,
    NO_RULE,
    PRIOR_SHARE,
    RATIO,
    SWITCH,
    Filter,
)
from cogfit.models.concepts.sampler.layout import (
    ABANDONMENT,
    ADHERENCE,
    ERROR_SWITCH,
    FORGETTING,
    MISMATCH_RATIO,
    RESUMPTION,
    SPONTANEOUS_SWITCH,
    Trials,
)
from cogfit.models.concepts.sampler.trials_kernel import has_entries, is_set_end
from cogfit.models.kernel.borrowing import jit_borrowing, jit_borrowing_inline
from cogfit.models.kernel.jit import jit

# The columns of `steps`.
ROW = 0
STEP_LABEL = 1
FLAGS = 2
# What a step does.
SCORE = 1  # compute the probability of the row's `response`
OBSERVE = 2  # condition on its `observed` response, if there is one
APPLY_LABEL = 4  # learn from its `label`, if there is one, and let a held rule be dropped
FORGET = 8
DRAW = 16


@jit()
def allocate_steps(row_count: int) -> np.ndarray:
    """A row needs at most three steps, and a sequence one more, for the first draw."""
    return np.empty((3 * row_count + 1, 3), np.uint32)


@jit_borrowing_inline
def _append_step(steps: np.ndarray, count: int, row: int, label: int, flags: int) -> int:
    steps[count, ROW] = row
    steps[count, STEP_LABEL] = max(label, 0)
    steps[count, FLAGS] = flags
    return count + 1


@jit_borrowing
def plan_steps(trials: Trials, label_count: int, steps: np.ndarray) -> int:
    """Fill `steps`, and return their number."""
    count = _append_step(steps, 0, 0, 0, DRAW)
    set_start = 0
    for row in range(len(trials.label)):
        if label_count == 2 and row == set_start and is_set_end(trials, row):
            # One label determines the other, so the response and the feedback share a step.
            count = _append_step(
                steps, count, row, trials.label[row], SCORE | OBSERVE | APPLY_LABEL
            )
        else:
            count = _append_step(steps, count, row, trials.response[row], SCORE)
            if trials.observed[row] < 0 or trials.observed[row] == trials.response[row]:
                steps[count - 1, FLAGS] |= OBSERVE
            else:
                count = _append_step(steps, count, row, trials.observed[row], OBSERVE)
            if not is_set_end(trials, row):
                continue
            for member in range(set_start, row + 1):
                count = _append_step(steps, count, member, trials.label[member], APPLY_LABEL)
        steps[count - 1, FLAGS] |= DRAW | FORGET * has_entries(trials.label, set_start, row + 1)
        set_start = row + 1
    return count


@jit_borrowing_inline
def _compute_likelihoods(
    adherence: float, fallback: float, is_match: bool
) -> tuple[float, float, float]:
    """Each group's probability of a response. `is_match` says whether that is the step's label."""
    base = (1 - adherence) * fallback
    return base + adherence * is_match, base + adherence * (not is_match), fallback


@jit_borrowing
def fill_coefficients(
    state: Filter, steps: np.ndarray, table: np.ndarray, trials: Trials, fallback: np.ndarray
) -> None:
    """Fill `state.offsets` and `state.coefficients`. `fallback` is (rows, labels)."""
    coefficients = state.coefficients
    _, label_count, width = state.matches.shape
    for step in range(len(steps)):
        row = steps[step, ROW]
        label = steps[step, STEP_LABEL]
        flags = steps[step, FLAGS]
        segment = trials.segment[row]
        state.offsets[step] = (trials.stimulus[row] * label_count + label) * width
        observed = trials.observed[row]
        likelihoods = (1.0, 1.0, 1.0)
        if flags & OBSERVE and observed >= 0:
            likelihoods = _compute_likelihoods(
                table[segment, ADHERENCE], fallback[row, observed], observed == label
            )
        for group in range(GROUP_COUNT):
            coefficients[step, LIKELIHOOD + group] = likelihoods[group]
        can_switch = bool(flags & APPLY_LABEL)
        has_label = can_switch and trials.label[row] >= 0
        mismatch_column = ERROR_SWITCH if has_label else SPONTANEOUS_SWITCH
        is_draw = bool(flags & DRAW)
        coefficients[step, SWITCH + MATCH] = can_switch * table[segment, SPONTANEOUS_SWITCH]
        coefficients[step, SWITCH + MISMATCH] = can_switch * table[segment, mismatch_column]
        coefficients[step, SWITCH + NO_RULE] = is_draw * table[segment, RESUMPTION]
        coefficients[step, RATIO] = table[segment, MISMATCH_RATIO] if has_label else 1.0
        coefficients[step, PRIOR_SHARE] = bool(flags & FORGET) * table[segment, FORGETTING]
        coefficients[step, DRAW_RULE] = is_draw * (1 - table[segment, ABANDONMENT])
        coefficients[step, DRAW_NO_RULE] = is_draw * table[segment, ABANDONMENT]


@jit_borrowing
def score_steps(
    sums: np.ndarray,
    steps: np.ndarray,
    table: np.ndarray,
    trials: Trials,
    fallback: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    """Set the probability of each row's `response` in `probabilities` (rows,)."""
    for step in range(len(steps)):
        if steps[step, FLAGS] & SCORE:
            row = steps[step, ROW]
            response = trials.response[row]
            likelihoods = _compute_likelihoods(
                table[trials.segment[row], ADHERENCE],
                fallback[row, response],
                response == steps[step, STEP_LABEL],
            )
            probability = 0.0
            for group in range(GROUP_COUNT):
                probability += sums[step, group] * likelihoods[group]
            probabilities[row] = probability


@jit_borrowing_inline
def _backpropagate_likelihoods(
    grad_likelihoods: tuple[float, float, float],
    response: int,
    is_match: bool,
    adherence: float,
    row: int,
    fallback: np.ndarray,
    grad_logits: np.ndarray,
) -> float:
    """Add to `grad_logits[row]`, and return the gradient for `adherence`."""
    grad_match, grad_mismatch, grad_no_rule = grad_likelihoods
    probability = fallback[row, response]
    grad_base = grad_match + grad_mismatch
    grad_log_probability = probability * ((1 - adherence) * grad_base + grad_no_rule)
    for label in range(fallback.shape[1]):
        slope = (label == response) - fallback[row, label]
        grad_logits[row, label] += grad_log_probability * slope
    return (grad_match if is_match else grad_mismatch) - probability * grad_base


@jit_borrowing
def backpropagate_scores(
    sums: np.ndarray,
    steps: np.ndarray,
    table: np.ndarray,
    trials: Trials,
    fallback: np.ndarray,
    grad_probabilities: np.ndarray,
    grad_groups: np.ndarray,
    grad_logits: np.ndarray,
    grad_table: np.ndarray,
) -> None:
    """Backpropagate through `score_steps`. It overwrites `grad_groups`, and adds to the others."""
    for step in range(len(steps)):
        if not steps[step, FLAGS] & SCORE:
            for group in range(GROUP_COUNT):
                grad_groups[step, group] = 0
            continue
        row = steps[step, ROW]
        segment = trials.segment[row]
        response = trials.response[row]
        is_match = response == steps[step, STEP_LABEL]
        adherence = table[segment, ADHERENCE]
        gradient = grad_probabilities[row]
        likelihoods = _compute_likelihoods(adherence, fallback[row, response], is_match)
        for group in range(GROUP_COUNT):
            grad_groups[step, group] = gradient * likelihoods[group]
        grad_likelihoods = (
            gradient * sums[step, MATCH],
            gradient * sums[step, MISMATCH],
            gradient * sums[step, NO_RULE],
        )
        grad_table[segment, ADHERENCE] += _backpropagate_likelihoods(
            grad_likelihoods, response, is_match, adherence, row, fallback, grad_logits
        )


@jit_borrowing
def backpropagate_coefficients(
    steps: np.ndarray,
    table: np.ndarray,
    trials: Trials,
    fallback: np.ndarray,
    grad_coefficients: np.ndarray,
    grad_logits: np.ndarray,
    grad_table: np.ndarray,
) -> None:
    """Backpropagate through `fill_coefficients`, into `grad_logits` and `grad_table`."""
    for step in range(len(steps)):
        row = steps[step, ROW]
        flags = steps[step, FLAGS]
        segment = trials.segment[row]
        observed = trials.observed[row]
        if flags & OBSERVE and observed >= 0:
            grad_likelihoods = (
                grad_coefficients[step, LIKELIHOOD + MATCH],
                grad_coefficients[step, LIKELIHOOD + MISMATCH],
                grad_coefficients[step, LIKELIHOOD + NO_RULE],
            )
            is_match = observed == steps[step, STEP_LABEL]
            adherence = table[segment, ADHERENCE]
            grad_table[segment, ADHERENCE] += _backpropagate_likelihoods(
                grad_likelihoods, observed, is_match, adherence, row, fallback, grad_logits
            )
        if flags & APPLY_LABEL:
            has_label = trials.label[row] >= 0
            mismatch_column = ERROR_SWITCH if has_label else SPONTANEOUS_SWITCH
            grad_table[segment, SPONTANEOUS_SWITCH] += grad_coefficients[step, SWITCH + MATCH]
            grad_table[segment, mismatch_column] += grad_coefficients[step, SWITCH + MISMATCH]
            grad_table[segment, MISMATCH_RATIO] += has_label * grad_coefficients[step, RATIO]
        if flags & FORGET:
            grad_table[segment, FORGETTING] += grad_coefficients[step, PRIOR_SHARE]
        if flags & DRAW:
            grad_table[segment, RESUMPTION] += grad_coefficients[step, SWITCH + NO_RULE]
            grad_table[segment, ABANDONMENT] += (
                grad_coefficients[step, DRAW_NO_RULE] - grad_coefficients[step, DRAW_RULE]
            )
