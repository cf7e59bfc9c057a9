"""The likelihood of the hypothesis sampler, its gradient and the filtered rules.

Sequences are processed one at a time, so that the reverse pass finds their states in the CPU cache.
Each entry point takes these arguments:

- `table`, and the stacked `fields` of `Trials`: see `layout`;
- `prior` (rules,) and `matches` (stimuli, labels, padded rules): see `filter_kernel`;
- `distances` (exemplars, padded exemplars) and `labels`: see `memory_kernel`.
"""

from typing import NamedTuple

import numpy as np

from cogfit.models.concepts.sampler.filter_kernel import (
    GROUP_COUNT,
    LIKELIHOOD,
    MATCH,
    MISMATCH,
    NO_RULE,
    NORMALIZER,
    PENDING_AFTER,
    Filter,
    allocate_filter,
    backpropagate_filter,
    run_filter,
)
from cogfit.models.concepts.sampler.layout import BIAS, Trials
from cogfit.models.concepts.sampler.memory_kernel import (
    Memory,
    allocate_memories,
    backpropagate_memory,
    convert_logits,
    run_memory,
)
from cogfit.models.concepts.sampler.steps_kernel import (
    DRAW,
    FLAGS,
    OBSERVE,
    ROW,
    STEP_LABEL,
    allocate_steps,
    backpropagate_coefficients,
    backpropagate_scores,
    fill_coefficients,
    plan_steps,
    score_steps,
)
from cogfit.models.concepts.sampler.trials_kernel import find_sequence_starts, select_trials
from cogfit.models.kernel import Kernel
from cogfit.models.kernel.borrowing import jit_borrowing
from cogfit.models.kernel.elementary_kernel import compute_row_log
from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.reverse import ReverseKernel


class _Workspace(NamedTuple):
    label_memory: Memory
    response_memory: Memory
    fallback: np.ndarray  # (rows, labels): the probabilities of responses without a rule
    state: Filter
    steps: np.ndarray


@jit()
def _allocate_workspace(
    prior: np.ndarray,
    matches: np.ndarray,
    distances: np.ndarray,
    labels: tuple[int, ...],
    row_count: int,
) -> _Workspace:
    steps = allocate_steps(row_count)
    label_memory, response_memory = allocate_memories(labels, distances, row_count)
    return _Workspace(
        label_memory,
        response_memory,
        np.empty((row_count, len(labels))),
        allocate_filter(prior, matches, len(steps)),
        steps,
    )


@jit_borrowing
def _run_sequence(workspace: _Workspace, table: np.ndarray, trials: Trials) -> int:
    """Filter one sequence, and return its number of steps."""
    label_memory, response_memory, fallback, state, steps = workspace
    row_count = len(trials.label)
    fallback[:row_count] = 0
    run_memory(label_memory, table, trials, trials.label, fallback)
    run_memory(response_memory, table, trials, trials.observed, fallback)
    for row in range(row_count):
        convert_logits(label_memory.labels, table, trials, row, fallback)
    step_count = plan_steps(trials, len(label_memory.labels), steps)
    fill_coefficients(state, steps[:step_count], table, trials, fallback)
    run_filter(state, step_count)
    return step_count


@jit(nogil=True)
def compute_log_probability(
    table: np.ndarray,
    prior: np.ndarray,
    matches: np.ndarray,
    distances: np.ndarray,
    fields: np.ndarray,
    labels: tuple[int, ...],
) -> np.ndarray:
    """Compute the log probability of each row's `response` given the earlier rows, as (rows,)."""
    starts, max_length = find_sequence_starts(fields)
    workspace = _allocate_workspace(prior, matches, distances, labels, max_length)
    probabilities = np.empty(fields.shape[1])
    for sequence in range(len(starts) - 1):
        start = starts[sequence]
        trials = select_trials(fields, start, starts[sequence + 1])
        steps = workspace.steps[: _run_sequence(workspace, table, trials)]
        sums = workspace.state.sums
        score_steps(sums, steps, table, trials, workspace.fallback, probabilities[start:])
    return compute_row_log(probabilities)


@jit(nogil=True, error_model="numpy")
def compute_gradients(
    cotangent: np.ndarray,
    table: np.ndarray,
    prior: np.ndarray,
    matches: np.ndarray,
    distances: np.ndarray,
    fields: np.ndarray,
    labels: tuple[int, ...],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compute the log probabilities, and backpropagate their `cotangent` to `table` and `prior`."""
    starts, max_length = find_sequence_starts(fields)
    workspace = _allocate_workspace(prior, matches, distances, labels, max_length)
    label_memory, response_memory, fallback, state, all_steps = workspace
    probabilities = np.empty(fields.shape[1])
    grad_probabilities = np.empty(max_length)
    grad_groups = np.empty((len(all_steps), GROUP_COUNT))
    grad_coefficients = np.empty(state.coefficients.shape)
    grad_logits = np.empty(fallback.shape)
    grad_table = np.zeros(table.shape)
    grad_prior = np.zeros(len(prior))
    for sequence in range(len(starts) - 1):
        start = starts[sequence]
        stop = starts[sequence + 1]
        trials = select_trials(fields, start, stop)
        steps = all_steps[: _run_sequence(workspace, table, trials)]
        arguments = (steps, table, trials, fallback)
        score_steps(state.sums, *arguments, probabilities[start:])
        for row in range(start, stop):
            grad_probabilities[row - start] = cotangent[row] / probabilities[row]
        grad_logits[: stop - start] = 0
        backpropagate_scores(
            state.sums, *arguments, grad_probabilities, grad_groups, grad_logits, grad_table
        )
        backpropagate_filter(state, len(steps), grad_groups, grad_coefficients, grad_prior)
        backpropagate_coefficients(*arguments, grad_coefficients, grad_logits, grad_table)
        backpropagate_memory(label_memory, table, trials, trials.label, grad_logits, grad_table)
        backpropagate_memory(
            response_memory, table, trials, trials.observed, grad_logits, grad_table
        )
        for row in range(stop - start):
            for label in range(1, len(labels)):
                grad_table[trials.segment[row], BIAS + label - 1] += grad_logits[row, label]
    return compute_row_log(probabilities), grad_table, grad_prior


@jit(nogil=True, error_model="numpy")
def filter_held_rules(
    table: np.ndarray,
    prior: np.ndarray,
    matches: np.ndarray,
    distances: np.ndarray,
    fields: np.ndarray,
    labels: tuple[int, ...],
) -> tuple[np.ndarray, np.ndarray]:
    """Infer the latent states at each row, from the responses up to and including its own.

    Returns
    -------
    held_rules : (rows, rules + 1)
        The probability of holding each rule, and lastly none.
    switches : (rows,)
        The probability of a new draw after the row. It is 0 except in the last row of a set.
    """
    starts, max_length = find_sequence_starts(fields)
    workspace = _allocate_workspace(prior, matches, distances, labels, max_length)
    state = workspace.state
    held_rules = np.empty((fields.shape[1], len(prior) + 1))
    switches = np.zeros(fields.shape[1])
    for sequence in range(len(starts) - 1):
        start = starts[sequence]
        trials = select_trials(fields, start, starts[sequence + 1])
        steps = workspace.steps[: _run_sequence(workspace, table, trials)]
        for step in range(1, len(steps)):
            row = steps[step, ROW]
            if steps[step, FLAGS] & DRAW:
                switches[start + row] = state.sums[step, PENDING_AFTER]
            if not steps[step, FLAGS] & OBSERVE:
                continue
            inverse = 1 / state.sums[step, NORMALIZER]
            if_match = state.coefficients[step, LIKELIHOOD + MATCH] * inverse
            if_mismatch = state.coefficients[step, LIKELIHOOD + MISMATCH] * inverse
            if_no_rule = state.coefficients[step, LIKELIHOOD + NO_RULE] * inverse
            is_match = matches[trials.stimulus[row], steps[step, STEP_LABEL]]
            for rule in range(len(prior)):
                factor = if_match if is_match[rule] else if_mismatch
                held_rules[start + row, rule] = state.held[step, rule] * factor
            held_rules[start + row, len(prior)] = state.sums[step, NO_RULE] * if_no_rule
    return held_rules, switches


def make_log_probability_op(label_count: int) -> ReverseKernel:
    return ReverseKernel(compute_log_probability, compute_gradients, [2, 1], width=label_count)


def make_held_rules_op(label_count: int) -> Kernel:
    return Kernel(filter_held_rules, [2, 1], width=label_count)
