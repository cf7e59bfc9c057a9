import numpy as np
import pandas as pd
import pytest
from helpers import assert_gradient_matches, compute_probabilities, make_design
from oracles.choice import rules
from scipy.special import softmax

import cogfit
from cogfit import InputError
from cogfit.models import Exponential, Luce, Monotone, Power, Ratio, Thurstone

RNG = np.random.default_rng(0)
EVIDENCE = RNG.integers(0, 5, (12, 4)).astype(float)
MENUS = RNG.random((12, 4)).argsort(axis=1) < RNG.integers(2, 5, (12, 1))
DESIGN = make_design(EVIDENCE, MENUS)


def normalize_over_menus(strength):
    return strength * MENUS / (strength * MENUS).sum(axis=1, keepdims=True)


@pytest.mark.parametrize(
    "theory",
    [
        Luce(fix={"sensitivity": 0.7}),
        Thurstone(noise="gumbel", fix={"sensitivity": 0.7}),
        Ratio(magnitudes=Exponential(), fix={"rate": 0.7}),
    ],
    ids=["luce", "gumbel", "ratio"],
)
def test_three_formulations_of_luce_rule_agree(theory):
    np.testing.assert_allclose(
        compute_probabilities(theory, DESIGN), normalize_over_menus(np.exp(0.7 * EVIDENCE))
    )


@pytest.mark.parametrize(
    ("account", "fixed", "magnitude"),
    [
        ("linear", {}, EVIDENCE),
        (Power(), {"exponent": 2}, EVIDENCE**2 / 4),
        (
            Monotone(),
            {"rise": [0.1, 0.2, 0.3, 0.4]},
            np.array([0, 0.4, 1.2, 2.4, 4])[EVIDENCE.astype(int)],
        ),
    ],
)
def test_ratio_rule(account, fixed, magnitude):
    theory = Ratio(magnitudes=account, fix={"background": 0.5, "response_scaling": 1.5, **fixed})
    np.testing.assert_allclose(
        compute_probabilities(theory, DESIGN), normalize_over_menus((magnitude + 0.5) ** 1.5)
    )


def test_bias_and_lapse():
    bias = np.array([0.3, -0.1, 0.0, -0.2])
    actual = compute_probabilities(
        Thurstone(fix={"sensitivity": 0.6, "bias": bias, "lapse": 0.1}), DESIGN
    )
    for row, menu in enumerate(MENUS):
        utility = (0.6 * EVIDENCE[row] + bias)[menu]
        without_lapses = np.exp(
            [rules.compute_gaussian_log_probability(utility, i) for i in range(menu.sum())]
        )
        np.testing.assert_allclose(
            actual[row, menu], 0.9 * without_lapses + 0.1 / menu.sum(), atol=1e-6
        )
    assert not actual[~MENUS].any()


def test_ratio_rule_rejects_negative_evidence():
    with pytest.raises(InputError, match="negative evidence"):
        Ratio().build(make_design([[1, -1]]))


@pytest.mark.parametrize(
    "theory",
    [
        Thurstone(magnitudes="power", bias=True, lapse=True, vary={"bias": "subject"}),
        Thurstone(noise="rectangular", magnitudes="exponential"),
        Ratio(magnitudes="monotone", response_scaling=True),
        Luce(magnitudes="free"),
    ],
    ids=lambda theory: theory.title,
)
def test_model_gradient_matches_finite_differences(theory):
    design = cogfit.design("menus", subjects=3, stimuli=6)
    assert_gradient_matches(theory, cogfit.simulate(Luce(), design, values={"sensitivity": 0.5}))


def test_rival_rules_have_matching_prior_predictives():
    design = cogfit.design("menus", subjects=1)
    best = np.where(design.offered, design.by_label("evidence"), -1).argmax(axis=1)
    accuracies = [
        cogfit.prior_predictive(rule, design, draws=2000).probabilities()[range(len(best)), best]
        for rule in (Luce(), Thurstone(), Thurstone(noise="rectangular", fix={"lapse": 0}))
    ]
    assert np.ptp(np.mean(accuracies, axis=1)) < 0.02


def test_free_magnitudes_recover_a_confusion_matrix():
    expected = softmax(np.array([[2.0, 0, 0.5], [0, 1.5, 0], [1, 0, 1.2]]), axis=1)
    stimulus, response = np.indices((3, 3)).reshape(2, -1)
    frame = pd.DataFrame(
        {"stimulus": stimulus, "response": response, "count": (expected * 5000).round().ravel()}
    )
    fit = cogfit.fit(Luce(bias=True), frame, seed=1, progress=False)
    assert fit.converged
    assert "bias is fixed" in fit.verdict
    magnitudes = fit.posterior["magnitude"]
    np.testing.assert_allclose(magnitudes.sum("option"), 0, atol=1e-12)
    np.testing.assert_allclose(
        softmax(magnitudes.mean(("chain", "draw")), axis=1), expected, atol=0.003
    )


def test_unlinked_options_are_identified_separately():
    frame = pd.DataFrame(
        {
            "options": ["a|b", "a|b", "c|d", "c|d"],
            "response": list("abcd"),
            "count": [300, 100, 50, 450],
        }
    )
    fit = cogfit.fit(Luce(), frame, seed=1, progress=False)
    actual = fit.posterior["magnitude"].mean(("chain", "draw")).squeeze()
    np.testing.assert_allclose(actual, np.log([3, 1 / 3, 1 / 9, 9]) / 2, atol=0.02)
