"""Unoptimized learners, written from the equations, for one sequence at a time.

Each takes `stimuli` (trials × features), `labels` (trials; -1 without feedback), the number of
categories, and one value of each parameter for each trial. It returns trials × categories.
"""

import numpy as np


def run_delta_rule(stimuli, labels, category_count, learning_rate):
    weights = np.zeros((category_count, stimuli.shape[1]))
    outputs = []
    for stimulus, label, rate in zip(stimuli, labels, learning_rate, strict=True):
        outputs.append(weights @ stimulus)
        if label >= 0:
            weights += rate * np.outer(np.eye(category_count)[label] - outputs[-1], stimulus)
    return np.array(outputs)


def compute_similarity(a, b, specificity, attention, r, q):
    """The generalized context model's, with the metric `r` and the gradient `q`."""
    distance = np.sum(attention * np.abs(a - b) ** r) ** (1 / r)
    return np.exp(-((specificity * distance) ** q))


def list_memory(labels, trial, category, forgetting):
    """The earlier trials of `category`, and their weights after the labeled trials since each."""
    items = [item for item in range(trial) if labels[item] == category]
    ages = [np.sum((forgetting * (labels >= 0))[item + 1 : trial]) for item in items]
    return items, np.exp(-np.array(ages))


def run_exemplars(
    stimuli, labels, category_count, specificity, forgetting, background, attention, r=1, q=1
):
    strengths = np.tile(background[:, None], category_count)
    for trial, category in np.ndindex(strengths.shape):
        for item, weight in zip(*list_memory(labels, trial, category, forgetting), strict=True):
            strengths[trial, category] += weight * compute_similarity(
                stimuli[trial], stimuli[item], specificity[trial], attention[trial], r, q
            )
    return strengths


def run_prototypes(
    stimuli, labels, category_count, specificity, forgetting, background, attention, r=1, q=1
):
    strengths = np.tile(background[:, None], category_count)
    for trial, category in np.ndindex(strengths.shape):
        items, weights = list_memory(labels, trial, category, forgetting)
        if items:
            prototype = np.average(stimuli[items], axis=0, weights=weights)
            strengths[trial, category] += compute_similarity(
                stimuli[trial], prototype, specificity[trial], attention[trial], r, q
            )
    return strengths


def run_alcove(
    stimuli, labels, category_count, c, lambda_w, lambda_a, preset=True, max_gain=np.inf
):
    """Kruschke (1992), with r = q = 1. It returns the outputs and the attention strengths.

    The defaults of `preset` and `max_gain` give the paper's network.
    """
    nodes = np.unique(stimuli[labels >= 0], axis=0)
    exists = np.full(len(nodes), preset)
    alpha = np.full(stimuli.shape[1], 1 / stimuli.shape[1])
    weights = np.zeros((category_count, len(nodes)))
    outputs = []
    attention = []
    for trial, (stimulus, label) in enumerate(zip(stimuli, labels, strict=True)):
        differences = np.abs(nodes - stimulus)
        if label >= 0:
            exists |= ~differences.any(axis=1)
        hidden = exists * np.exp(-c[trial] * differences @ alpha)
        output = weights @ hidden
        outputs.append(output)
        attention.append(alpha)
        if label < 0:
            continue
        is_correct = np.arange(category_count) == label
        error = np.where(is_correct, np.maximum(1, output), np.minimum(-1, output)) - output
        change = -lambda_a[trial] * (error @ weights * hidden * c[trial]) @ differences
        alpha = np.maximum(alpha + change, 0)
        weights += min(lambda_w[trial], max_gain / (hidden @ hidden)) * np.outer(error, hidden)
    return np.array(outputs), np.array(attention)
