"""The claim rules of piantadosi2010 and piantadosi2016, on constructed results."""

import numpy as np
import pandas as pd
import pytest

import cogfit
from cogfit.analyses.reproductions import piantadosi2016
from cogfit.analyses.reproductions.piantadosi2010 import claims

SIGNS = np.tile([-1, 1], 6)


def collect_verdicts(judged_claims):
    return {claim.claim: claim.holds for claim in judged_claims}


@pytest.mark.parametrize(
    ("means", "expected"),
    [
        ((-0.8, -0.7, -0.5, -0.48), [True, True, True, True]),
        ((-0.4, -0.5, -0.7, -0.8), [False, False, False, False]),
        ((-0.8, -0.5, -0.502, -0.50201), [True, None, None, None]),
        ((-0.8, -0.5, -0.498, -0.49799), [True, None, None, None]),
        ((-0.8, -0.7, -0.6, -0.4), [True, True, True, False]),
        ((-0.69, -0.69, -0.69, -0.69), [None, None, None, None]),
    ],
    ids=["published", "reversed", "tiny losses", "tiny gains", "large quantifier gain", "null"],
)
def test_language_rules(means, expected):
    noise = np.outer(SIGNS, [0, 0.01, 0.02, 0.03])
    table = pd.DataFrame(noise + means, claims.CONCEPT_NAMES, claims.LANGUAGE_NAMES)
    assert [claim.holds for claim in claims.judge_languages(table)] == expected


@pytest.mark.parametrize(
    ("boolean_means", "same_shape_means", "sd", "expected"),
    [
        ((-0.7, -0.3, -0.3, -0.3), (-0.7, -0.9, -0.6, -0.6), 0.01, [True, True]),
        ((-0.7, -0.3, -0.3, -0.3), (-0.7, -0.71, -0.7, -0.7), 0.1, [None, None]),
        ((-0.7, -0.4, -0.3, -0.3), (-0.7, -0.6, -0.5, -0.5), 0.01, [False, False]),
        ((-0.69, -0.69, -0.69, -0.69), (-0.69, -0.69, -0.69, -0.69), 0.0, [False, False]),
    ],
    ids=["published", "noisy", "contradicted", "null"],
)
def test_boolean_language_rules(boolean_means, same_shape_means, sd, expected):
    means = dict.fromkeys(claims.BOOLEAN_CONCEPTS, boolean_means)
    means |= dict.fromkeys(claims.SAME_SHAPE_CONCEPTS, same_shape_means)
    noise = np.outer(SIGNS, [0, sd, 0, 0])
    set_scores = pd.concat(
        pd.DataFrame(noise + values, columns=claims.LANGUAGE_NAMES).assign(concept=name, count=20)
        for name, values in means.items()
    )
    assert [claim.holds for claim in claims.judge_boolean_language(set_scores)] == expected


def judge_slopes(slopes, se):
    rates = pd.DataFrame({"slope": slopes, "se": se}, claims.CONCEPT_NAMES)
    return collect_verdicts(claims.judge_learning_rates(rates))


def test_learning_rate_rules_need_precise_slopes():
    slopes = [0.3, 0.3, 0.1, 0.2, 0.0, 0.1, 0.1, 0.1, 0.0, 0.1, 0.2, 0.1]
    assert set(judge_slopes(slopes, 0.002).values()) == {True}
    assert set(judge_slopes(slopes, 0.2).values()) == {None}
    assert set(judge_slopes(0.001, 0.02).values()) == {None}


def test_learning_rate_rules_can_fail():
    slopes = [-0.3, -0.3, -0.1, -0.2, 0.3, 0.1, 0.3, 0.1, 0.3, 0.1, 0.1, 0.2]
    assert set(judge_slopes(slopes, 0.002).values()) == {False}


@pytest.mark.parametrize(("slope", "expected"), [(-20, True), (-1, None), (20, False)])
def test_memory_decay_rule(slope, expected):
    accuracy = pd.Series(np.linspace(0.5, 1, 12))
    assert claims.judge_memory_decay(25 + slope * accuracy + SIGNS, accuracy).holds is expected


@pytest.mark.parametrize(
    ("shares", "set_count", "expected"),
    [
        ((0.8, 0.2), 20, True),
        ((0.2, 0.8), 20, False),
        ((0.51, 0.49), 20, None),
        ((0.2, 0.8), 2, None),
    ],
)
def test_agreement_rules(shares, set_count, expected):
    table = pd.DataFrame({"published": [0.9, 0.46], "obtained": shares})
    table = table.assign(target="a", alternative="b", se=0.05, sets=set_count)
    assert [claim.holds for claim in claims.judge_agreement(table)] == [expected, expected]


def judge_held_out_predictions(accuracies, **options):
    """People are always right. The model predicts the label with each concept's accuracy."""
    rows = [
        (f"c{index:02}", 1, size, size, label, 20 * (label == "yes"), 20 * (label == "no"))
        for index in range(12)
        for size, label in enumerate(["yes", "no"])
    ]
    columns = ["concept", "set", "object", "feature_size", "label", "yes", "no"]
    data = cogfit.read(pd.DataFrame(rows, columns=columns))
    is_label = data.rows["label"].to_numpy(str)[:, None] == np.array(data.labels)
    accuracy = accuracies[data.codes("concept"), None]
    probabilities = np.where(is_label, accuracy, 1 - accuracy)
    return [
        claim.holds for claim in piantadosi2016.judge_predictions(data, probabilities, **options)
    ]


def test_held_out_rules():
    accurate = 0.9 + 0.01 * SIGNS
    guessing = 0.5 + np.linspace(-0.05, 0.05, 12)
    variable = 0.72 + 0.2 * SIGNS
    assert judge_held_out_predictions(accurate, converged=True) == [True] * 2
    assert judge_held_out_predictions(guessing, converged=True) == [False] * 2
    assert judge_held_out_predictions(variable, converged=True)[0] is None
    assert judge_held_out_predictions(accurate, converged=False) == [None] * 2
    assert judge_held_out_predictions(accurate, converged=True, subset=True) == [None] * 2


@pytest.mark.parametrize(("miss_count", "r_hat", "expected"), [(6, 1.005, True), (7, 1.02, False)])
def test_computation_rules(miss_count, r_hat, expected):
    fewest_errors = pd.Series(np.arange(224) < miss_count).astype(int)
    verdicts = collect_verdicts(piantadosi2016.judge_computation(fewest_errors, r_hat))
    assert verdicts == {"error_free_sequences": expected, "largest_r_hat": expected}
