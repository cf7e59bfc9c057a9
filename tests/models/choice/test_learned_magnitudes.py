"""Exemplar, prototype and delta-rule magnitudes against their reference implementations."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_gradient_matches, compute_probabilities
from oracles.choice import rules
from scipy.special import softmax

import cogfit
from cogfit import InputError
from cogfit.models import DeltaRule, Exemplar, Luce, Prototype, Ratio, Thurstone

FEATURES = ["feature_x", "feature_y", "feature_z"]


def make_frame():
    """Two subjects with different training items, whose rows are interleaved."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((30, 3)), columns=FEATURES)
    frame.loc[20, FEATURES] = frame.loc[0, FEATURES]
    return frame.assign(
        subject=["p", "q"] * 15, phase=["training"] * 18 + ["test"] * 12, label=list("ABC") * 10
    )


FRAME = make_frame()
DESIGN = cogfit.read(FRAME, design=True)


def evaluate_test_trials(compute_magnitude):
    """Trials × labels of `compute_magnitude(probe, items, is_member)`, on the subject's items."""
    training = FRAME[FRAME["phase"] == "training"]
    magnitudes = []
    for _, row in FRAME[FRAME["phase"] == "test"].iterrows():
        studied = training[training["subject"] == row["subject"]]
        probe = row[FEATURES].to_numpy(float)
        items = studied[FEATURES].to_numpy()
        labels = studied["label"].to_numpy()
        magnitudes.append([compute_magnitude(probe, items, labels == label) for label in "ABC"])
    return np.array(magnitudes)


@pytest.mark.parametrize("account", [Exemplar, Prototype])
@pytest.mark.parametrize(("metric", "power"), [("city-block", 1), ("euclidean", 2)])
@pytest.mark.parametrize("attention", [None, [0.6, 0.3, 0.1]])
def test_similarity_matches_oracle(account, metric, power, attention):
    def compute_strength(probe, items, is_member):
        stored = items[is_member] if account is Exemplar else [items[is_member].mean(axis=0)]
        return rules.compute_summed_similarity(
            probe, stored, 7.3, np.array(attention or [1 / 3] * 3), power
        )

    fixed = {"specificity": 7.3, "response_scaling": 1.4}
    if attention:
        fixed["attention"] = attention
    actual = compute_probabilities(Ratio(magnitudes=account(metric=metric), fix=fixed), DESIGN)
    expected = softmax(1.4 * np.log(evaluate_test_trials(compute_strength)), axis=1)
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("rate", [0.001, 0.05, 0.35])
def test_delta_rule_matches_oracle(rate):
    outputs = evaluate_test_trials(lambda *trial: rules.compute_delta_rule_output(*trial, rate))
    actual = compute_probabilities(
        Luce(magnitudes=DeltaRule(), fix={"learning_rate": rate, "sensitivity": 4}), DESIGN
    )
    np.testing.assert_allclose(actual, softmax(4 * outputs, axis=1), atol=1e-4)


@pytest.mark.parametrize(
    "theory",
    [
        Ratio(magnitudes=Exemplar(attention=True, metric="euclidean"), background=True),
        Thurstone(magnitudes="prototype"),
        Luce(magnitudes=DeltaRule(fit_rate=True)),
    ],
    ids=lambda theory: theory.title,
)
def test_gradient_matches_finite_differences(theory):
    assert_gradient_matches(theory, cogfit.read(FRAME.assign(response=list("ABBCA") * 6)))


def test_unidentifiable_parameters_are_fixed():
    prototype_priors = Ratio(magnitudes="prototype", response_scaling=True).describe(DESIGN)
    assert prototype_priors.set_index("parameter")["prior"]["response_scaling"].startswith(
        "fixed at 1"
    )
    delta_rule_priors = Luce(magnitudes="delta_rule").describe(DESIGN)
    assert delta_rule_priors.set_index("parameter")["prior"]["learning_rate"].startswith("fixed")


def test_category_without_training_items_is_rejected():
    is_dropped = (
        (FRAME["subject"] == "q") & (FRAME["label"] == "B") & (FRAME["phase"] == "training")
    )
    with pytest.raises(InputError, match="studied an item of B"):
        Ratio().build(cogfit.read(FRAME[~is_dropped], design=True))


def test_new_stimuli_are_compared_with_the_fitted_training_items():
    data = cogfit.read(FRAME.assign(response=list("ABBCA") * 6))
    fit = cogfit.fit(Ratio(pooled=True), data, seed=1, progress=False)
    new_trials = FRAME.loc[[29, 19], ["subject", *FEATURES]]
    np.testing.assert_allclose(
        fit.predictive(new_trials).probabilities(), fit.predictive().probabilities()[[11, 1]]
    )
