"""The hypothesis sampler from its definition: explicit sums over memories and paths of rules."""

from dataclasses import dataclass
from itertools import groupby, product

import numpy as np
from oracles.concepts.brute_force import compute_priors, evaluate_expressions, list_expressions
from scipy.special import softmax


@dataclass
class Row:
    """A label or response of -1 is absent. `values` are the row's parameters."""

    set_index: int
    item: dict
    label: int
    response: int
    values: dict


def list_rules(grammar, sets, label_count, is_symmetric):
    """Return the answers (rules, objects) and the prior of the distinct rules."""
    expressions = list_expressions(grammar)
    answers = evaluate_expressions(grammar, expressions, sets, label_count)
    masses = compute_priors(grammar, expressions)
    if is_symmetric:
        answers = np.vstack([answers, 1 - answers])
        masses = np.tile(masses, 2)
    distinct, indices = np.unique(answers, axis=0, return_inverse=True)
    return distinct, np.bincount(indices, masses) / masses.sum()


def compute_distance(first, second):
    """`size` is ordered and runs from 1 to 3, and the other features are nominal."""
    return sum(
        abs(value - second[name]) / 2 if name == "size" else value != second[name]
        for name, value in first.items()
    )


def compute_fallback(rows, index, label_count):
    """Return the probability of each response on `rows[index]`, without a rule."""
    target = rows[index]
    logits = np.array(target.values["bias"], float)
    for field, weight, specificity, forgetting, recency in (
        ("label", "exemplar_weight", "specificity", "exemplar_forgetting", "label_recency"),
        ("response", "habit_weight", "habit_specificity", "habit_forgetting", "response_recency"),
    ):
        earlier = [row for row in rows if row.set_index < target.set_index]
        entries = [row for row in earlier if getattr(row, field) >= 0]
        first_rows = {row.set_index: row for row in reversed(earlier)}
        previous_size = sum(row.set_index == target.set_index - 1 for row in earlier)
        for row in entries:
            later_sets = {other.set_index for other in entries if other.set_index > row.set_index}
            retention = np.prod([1 - first_rows[k].values[forgetting] for k in later_sets])
            similarity = np.exp(-row.values[specificity] * compute_distance(row.item, target.item))
            logits[getattr(row, field)] += target.values[weight] * retention * similarity
            if row.set_index == target.set_index - 1:
                logits[getattr(row, field)] += target.values[recency] / previous_size
    return softmax(logits)


def build_chain(rows, answers, prior, label_count):
    """Return the hidden Markov model whose states are the rules, and lastly no rule.

    Returns the initial distribution (states,), the transitions (sets, states, states) and the
    response probabilities (rows, states, labels).
    """

    def make_draw(posterior, row):
        return np.append((1 - row.values["abandonment"]) * posterior, row.values["abandonment"])

    posterior = prior
    transitions = []
    emissions = []
    for _, members in groupby(enumerate(rows), lambda item: item[1].set_index):
        stay = np.ones(len(prior))
        has_feedback = False
        for index, row in members:
            fallback = compute_fallback(rows, index, label_count)
            adherence = row.values["adherence"]
            by_rule = (
                adherence * np.eye(label_count)[answers[:, index]] + (1 - adherence) * fallback
            )
            emissions.append(np.vstack([by_rule, fallback]))
            is_error = (answers[:, index] != row.label) & (row.label >= 0)
            stay *= 1 - np.where(
                is_error, row.values["error_switch"], row.values["spontaneous_switch"]
            )
            reliability = row.values["reliability"]
            posterior = posterior * (reliability * ~is_error + (1 - reliability) / label_count)
            has_feedback |= row.label >= 0
        forgetting = row.values["forgetting"] * has_feedback
        posterior = (1 - forgetting) * posterior / posterior.sum() + forgetting * prior
        stay = np.append(stay, 1 - row.values["resumption"])
        transitions.append(np.diag(stay) + np.outer(1 - stay, make_draw(posterior, row)))
    return make_draw(prior, rows[0]), np.array(transitions), np.array(emissions)


def sum_over_paths(rows, answers, prior, label_count):
    """Return each row's response probabilities given the earlier responses, (rows, labels), and
    its distribution over states given the responses up to its own, (rows, states)."""
    initial, transitions, emissions = build_chain(rows, answers, prior, label_count)
    paths = np.array(list(product(range(len(initial)), repeat=len(transitions)))).T
    weights = initial[paths[0]]
    for index in range(len(paths) - 1):
        weights = weights * transitions[index, paths[index], paths[index + 1]]
    predictions = []
    held = []
    for row, emission in zip(rows, emissions, strict=True):
        states = paths[row.set_index]
        predictions.append(weights @ emission[states] / weights.sum())
        if row.response >= 0:
            weights = weights * emission[states, row.response]
        held.append(np.bincount(states, weights) / weights.sum())
    return np.array(predictions), np.array(held)


def run_forward_algorithm(rows, answers, prior, label_count):
    """Return the predictions of `sum_over_paths` by dense matrices, for one object per set."""
    state, transitions, emissions = build_chain(rows, answers, prior, label_count)
    predictions = []
    for row, transition, emission in zip(rows, transitions, emissions, strict=True):
        predictions.append(state @ emission)
        if row.response >= 0:
            state = state * emission[:, row.response] / predictions[-1][row.response]
        state = state @ transition
    return np.array(predictions)
