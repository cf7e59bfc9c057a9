"""The learner's equations, summed over every expression of a small language."""

from itertools import product

import numpy as np
import pandas as pd
from oracles.concepts.interpreter import evaluate_formula

import cogfit

FEATURES = {"color": ("blue", "red"), "shape": ("circle", "square", "star"), "size": (1, 2, 3)}
RESPONSE_COUNTS = (("yes", 3), ("no", 2), ("na", 1))


def sample_sets(set_count, seed, max_objects=4, features=FEATURES):
    rng = np.random.default_rng(seed)
    return [
        [
            {name: values[rng.integers(len(values))] for name, values in features.items()}
            for _ in range(rng.integers(1, max_objects + 1))
        ]
        for _ in range(set_count)
    ]


def make_count_frame(sets, formula, label_count=2, concept="c"):
    """Make a frame of counts in which every object gets every response."""
    rows = [
        {"set": set_number, "object": object_number}
        | {f"feature_{name}": value for name, value in item.items()}
        for set_number, objects in enumerate(sets, 1)
        for object_number, item in enumerate(objects, 1)
    ]
    labels = np.array(["yes", "no", "NA"])[evaluate_formula(formula, sets, label_count)]
    counts = dict(RESPONSE_COUNTS[:label_count])
    return pd.DataFrame(rows).assign(concept=concept, label=labels, **counts)


def make_table(sets, formula, label_count=2):
    return cogfit.read(make_count_frame(sets, formula, label_count))


def generate_derivations(grammar, parent, size):
    """Yield every expression of exactly `size` primitives, as tokens in prefix order."""
    for token, production in enumerate(grammar.productions):
        is_variable = production.rule.template in ("x", "y", "z", "w", "S")
        remaining_size = size if is_variable else size - 1
        if production.parent != parent or remaining_size < 0:
            continue
        for sizes in product(range(remaining_size + 1), repeat=len(production.children)):
            if sum(sizes) != remaining_size:
                continue
            derivations_by_child = [
                list(generate_derivations(grammar, child, child_size))
                for child, child_size in zip(production.children, sizes, strict=True)
            ]
            for subtrees in product(*derivations_by_child):
                yield sum(subtrees, (token,))


def list_expressions(grammar):
    return [
        tokens
        for size in range(1, grammar.language.max_size + 1)
        for tokens in generate_derivations(grammar, ("bool", 0), size)
    ]


def evaluate_expressions(grammar, expressions, sets, label_count):
    """Return the answers as (expressions, objects)."""
    formulas = map(grammar.format_tokens, expressions)
    return np.array([evaluate_formula(formula, sets, label_count) for formula in formulas])


def compute_priors(grammar, expressions, log_factors=0.0):
    weights = dict(zip(grammar.rules, grammar.weights * np.exp(log_factors), strict=True))
    probabilities = [
        weights[production.rule]
        / sum(
            weights[other.rule]
            for other in grammar.productions
            if other.parent == production.parent
        )
        for production in grammar.productions
    ]
    return np.array([np.prod([probabilities[token] for token in tokens]) for tokens in expressions])


def compute_age(set_indices, labels, source_set, target_set):
    """Count the sets with feedback from `source_set` up to, but excluding, `target_set`."""
    labeled_sets = {index for index, label in zip(set_indices, labels, strict=True) if label >= 0}
    return len(labeled_sets & set(range(source_set, target_set)))


def compute_predictions(
    prior, answers, sets, labels, label_count, reliability, decay, emphasis=1.0
):
    """Return the shares (objects, labels) and the log evidence (objects,).

    The evidence is Σ prior × likelihood, relative to the likelihood of an error-free hypothesis.
    The label -1 is no feedback.
    """
    set_indices = np.repeat(np.arange(len(sets)), [len(objects) for objects in sets])
    likelihood = reliability * (answers == labels) + (1 - reliability) / label_count
    log_ratios = np.log(likelihood / (reliability + (1 - reliability) / label_count))
    log_ratios = log_ratios * np.where(np.array(labels) == 0, emphasis, 1)
    shares = []
    log_evidence = []
    for object_index, set_index in enumerate(set_indices):
        is_earlier = (set_indices < set_index) & (np.array(labels) >= 0)
        ages = np.array(
            [compute_age(set_indices, labels, source, set_index) for source in set_indices], float
        )[is_earlier]
        weights = prior * np.exp(log_ratios[:, is_earlier] @ ages ** -float(decay))
        shares.append(np.bincount(answers[:, object_index], weights, label_count) / weights.sum())
        log_evidence.append(np.log(weights.sum()))
    return np.array(shares), np.array(log_evidence)


def compute_summed_similarity(sets, labels, label_count, specificity, decay):
    items = [(set_index, item) for set_index, objects in enumerate(sets) for item in objects]
    set_indices = [set_index for set_index, _ in items]
    totals = np.zeros((len(items), label_count))
    for row, (target_set, target) in enumerate(items):
        for (exemplar_set, exemplar), label in zip(items, labels, strict=True):
            age = compute_age(set_indices, labels, exemplar_set, target_set)
            if age > 0 and label >= 0:
                distance = sum(target[name] != exemplar[name] for name in ("color", "shape"))
                distance += abs(target["size"] - exemplar["size"]) / 2
                totals[row, label] += np.exp(-specificity * distance) * age**-decay
    return totals
