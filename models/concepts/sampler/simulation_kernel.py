"""Simulate the hypothesis sampler: each sequence has one path of rules, and its own responses."""

import numpy as np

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
from cogfit.models.concepts.sampler.memory_kernel import (
    Memory,
    allocate_memories,
    clear_memory,
    convert_logits,
    read_memory,
    store_set,
)
from cogfit.models.concepts.sampler.trials_kernel import (
    find_sequence_starts,
    has_entries,
    is_set_end,
    select_trials,
)
from cogfit.models.kernel.jit import jit

_NO_RULE = -1


@jit()
def _draw_index(rng: np.random.Generator, probabilities: np.ndarray) -> int:
    remainder = rng.random()
    for index in range(len(probabilities) - 1):
        remainder -= probabilities[index]
        if remainder < 0:
            return index
    return len(probabilities) - 1


@jit()
def _draw_rule(rng: np.random.Generator, posterior: np.ndarray, abandonment: float) -> int:
    return _NO_RULE if rng.random() < abandonment else _draw_index(rng, posterior)


@jit(error_model="numpy")
def _update_posterior(posterior: np.ndarray, is_match: np.ndarray, ratio: float) -> None:
    total = 0.0
    for rule in range(len(posterior)):
        posterior[rule] *= ratio + (1 - ratio) * is_match[rule]
        total += posterior[rule]
    for rule in range(len(posterior)):
        posterior[rule] /= total


@jit()
def _mix_with_prior(posterior: np.ndarray, prior: np.ndarray, prior_share: float) -> None:
    for rule in range(len(prior)):
        posterior[rule] += prior_share * (prior[rule] - posterior[rule])


@jit(error_model="numpy")
def _simulate_sequence(
    rng: np.random.Generator,
    table: np.ndarray,
    prior: np.ndarray,
    matches: np.ndarray,
    memories: tuple[Memory, Memory],
    trials: Trials,
) -> None:
    """Overwrite `trials.observed`."""
    label_memory, response_memory = memories
    clear_memory(label_memory)
    clear_memory(response_memory)
    fallback = np.zeros((len(trials.label), len(label_memory.labels)))
    posterior = prior.copy()
    rule = _draw_rule(rng, posterior, table[trials.segment[0], ABANDONMENT])
    is_switching = False
    set_start = 0
    for row, label in enumerate(trials.label):
        values = table[trials.segment[row]]
        is_match = matches[trials.stimulus[row]]
        if rule != _NO_RULE and rng.random() < values[ADHERENCE]:
            trials.observed[row] = is_match[:, rule].argmax()
        else:
            read_memory(label_memory, table, trials, row, fallback)
            read_memory(response_memory, table, trials, row, fallback)
            convert_logits(label_memory.labels, table, trials, row, fallback)
            trials.observed[row] = _draw_index(rng, fallback[row])
        if label >= 0:
            _update_posterior(posterior, is_match[label], values[MISMATCH_RATIO])
        if rule != _NO_RULE:
            is_error = label >= 0 and not is_match[label, rule]
            is_switching |= rng.random() < values[ERROR_SWITCH if is_error else SPONTANEOUS_SWITCH]
        if not is_set_end(trials, row):
            continue
        if has_entries(trials.label, set_start, row + 1):
            _mix_with_prior(posterior, prior, values[FORGETTING])
        if is_switching or (rule == _NO_RULE and rng.random() < values[RESUMPTION]):
            rule = _draw_rule(rng, posterior, values[ABANDONMENT])
        store_set(label_memory, table, trials, trials.label, set_start, row + 1)
        store_set(response_memory, table, trials, trials.observed, set_start, row + 1)
        is_switching = False
        set_start = row + 1


@jit(nogil=True)
def simulate_responses(
    rng: np.random.Generator,
    table: np.ndarray,
    prior: np.ndarray,
    matches: np.ndarray,
    distances: np.ndarray,
    design: np.ndarray,
    labels: tuple[int, ...],
) -> np.ndarray:
    """Draw a response for every row. `design` is the `fields` of `likelihood_kernel`."""
    fields = design.copy()
    starts, max_length = find_sequence_starts(fields)
    memories = allocate_memories(labels, distances, max_length)
    for sequence in range(len(starts) - 1):
        trials = select_trials(fields, starts[sequence], starts[sequence + 1])
        _simulate_sequence(rng, table, prior, matches, memories, trials)
    return select_trials(fields, 0, fields.shape[1]).observed
