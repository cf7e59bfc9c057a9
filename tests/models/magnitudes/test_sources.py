"""Premise orders, stated variances, free magnitudes and derived covariates in the theories."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from helpers import assert_gradient_matches
from scipy.stats import norm

import cogfit
from cogfit import InputError
from cogfit.inference.prediction.new_data import apply_to_new_data
from cogfit.inference.prediction.prior import draw_from_prior
from cogfit.models import Bartlet, DistanceRatio, EqualVariance
from cogfit.models.likelihood.cells import Likelihood

NAMES = ["ash", "elm", "fir", "oak"]
FREE = EqualVariance(magnitudes="free")
SEMANTIC_CODING = "nondecision_time ~ question + congruity + (1 + congruity || subject)"
EXPECTANCY = "start_point ~ congruity:correct_side + (1 | subject)"


def make_trials(pairs=None, questions=("more", "less"), **columns):
    pairs = pairs or list(permutations(NAMES, 2))
    rows = [(*pair, question) for pair in pairs for question in questions]
    frame = pd.DataFrame(rows, columns=["left", "right", "question"])
    return frame.assign(response=np.resize(["left", "right", "right"], len(frame)), **columns)


def get_inputs(theory, table):
    likelihood = Likelihood(theory, table)
    return {name: cells[likelihood.cell_of_row] for name, cells in likelihood.cells.items()}


def get_priors(theory, table):
    return theory.describe(table).set_index("parameter")["prior"]


def test_opposite_premise_orders_give_opposite_advantages():
    chain = pd.DataFrame({"greater": NAMES[:-1], "lesser": NAMES[1:]})
    reverse = chain.rename(columns={"greater": "lesser", "lesser": "greater"})
    pairs = pd.concat([chain.assign(subject="p1"), reverse.assign(subject="p2")])
    trials = pd.concat(make_trials(questions=["more"], subject=name) for name in ("p1", "p2"))
    variances = pd.DataFrame({"item": NAMES, "variance": [1, 2, 2, 1]})
    table = cogfit.read(trials, items=[pairs, variances])
    inputs = get_inputs(Bartlet(), table)
    steps = trials["left"].map(NAMES.index) - trials["right"].map(NAMES.index)
    expected = np.where(trials["subject"] == "p1", steps, -steps)
    np.testing.assert_allclose(inputs["advantage"], expected)
    np.testing.assert_allclose(inputs["left_variance"], 1 + trials["left"].isin(NAMES[1:3]))
    assert "subject" in FREE.describe(table).set_index("parameter")["varies by"]["magnitude"]


def test_variances_by_item_and_by_trial_agree():
    items = pd.DataFrame({"item": NAMES, "magnitude": [1, 2, 4, 8], "variance": [1, 3, 5, 7]})
    trials = make_trials()
    variances = items.set_index("item")["variance"]
    columns = {f"{side}_variance": trials[side].map(variances) for side in ("left", "right")}
    by_item = cogfit.read(trials, items=items)
    by_trial = cogfit.read(trials.assign(**columns), items=items.drop(columns="variance"))
    for table in (by_item, by_trial):
        inputs = get_inputs(Bartlet(), table)
        for name, expected in columns.items():
            np.testing.assert_allclose(inputs[name], expected)
        assert (get_inputs(EqualVariance(), table)["left_variance"] == 1).all()
    rescaled = items.assign(magnitude=10 * items["magnitude"], variance=100 * items["variance"])
    expected = get_priors(Bartlet(), by_item)
    assert get_priors(Bartlet(), cogfit.read(trials, items=rescaled)).equals(expected)
    with pytest.raises(InputError, match="left_variance and right_variance"):
        Bartlet(magnitudes="stated").validate_new_data(by_trial, by_item)
    with pytest.raises(InputError, match="no variance for elm"):
        Bartlet().describe(cogfit.read(trials, items=items.assign(variance=[1, None, 1, 1])))


def test_free_magnitudes_match_thurstone_equation():
    magnitudes = pd.Series([1.5, -0.5, 0.25, -1.25], NAMES)
    trials = make_trials()
    values = {"magnitude": magnitudes.to_numpy(), "side_bias": 0.2, "lapse": 0.1}
    predictive = cogfit.prior_predictive(FREE, cogfit.read(trials), draws=2, values=values)
    difference = trials["right"].map(magnitudes) - trials["left"].map(magnitudes)
    advantage = np.where(trials["question"] == "more", difference, -difference)
    expected = 0.05 + 0.9 * norm.cdf(advantage / np.sqrt(2) + 0.2)
    np.testing.assert_allclose(predictive.probabilities()[:, 1], expected)


@pytest.mark.slow
def test_free_magnitudes_by_subject_have_exact_gradients():
    table = cogfit.read(pd.concat(make_trials(subject=name) for name in ("p1", "p2")))
    theory = EqualVariance(magnitudes="free", pooled=True, vary={"magnitude": "subject"})
    assert_gradient_matches(theory, table)


def test_free_magnitudes_fix_what_they_absorb():
    assert get_priors(FREE, make_trials())["variance_scale"].startswith("fixed")
    assert not get_priors(FREE, make_trials())["side_bias"].startswith("fixed")
    standard = [("ash", name) for name in NAMES[1:]]
    assert "absorb" in get_priors(FREE, make_trials(standard, ["more"]))["side_bias"]
    assert not get_priors(FREE, make_trials(standard))["side_bias"].startswith("fixed")


def test_free_magnitudes_keep_fitted_items_and_components():
    fitted = cogfit.read(make_trials([("ash", "elm"), ("fir", "oak")]))
    theory = FREE.settle(fitted)
    basis = next(p for p in theory.parameters(fitted) if p.name == "magnitude").support.basis
    np.testing.assert_allclose(abs(basis) * np.sqrt(2), [[1, 1, 0, 0], [0, 0, 1, 1]])
    assert (get_inputs(theory, cogfit.read(make_trials([("oak", "fir")])))["left_item"] == 3).all()
    for pair, message in [(("ash", "oak"), "no common origin"), (("ash", "yew"), "yew")]:
        with pytest.raises(InputError, match=message):
            theory.validate_new_data(fitted, cogfit.read(make_trials([pair])))


def test_free_magnitudes_reject_reference_points():
    for theory_class in (Bartlet, DistanceRatio):
        with pytest.raises(InputError, match="reference point"):
            theory_class(magnitudes="free")
    with pytest.raises(InputError, match="closer or farther"):
        FREE.describe(make_trials(questions=["closer"], reference="elm"))


def test_derived_covariates_have_documented_values():
    names = ["pair_position", "congruity", "correct_side"]
    trials = pd.DataFrame(
        [
            (1, 3, "more", None, -0.75, -0.75, 1),
            (1, 3, "less", None, -0.75, 0.75, -1),
            (9, 7, "more", None, 0.75, 0.75, -1),
            (7, 7, "less", None, 0.5, -0.5, 0),
            (4, 7, "closer", 5, 0.125, 0.25, -1),
            (4, 7, "farther", 5, 0.125, -0.25, 1),
        ],
        columns=["left", "right", "question", "reference", *names],
    ).assign(response="left")
    theory = EqualVariance(formulas=[f"side_bias ~ {' + '.join(names)}"])
    derived = theory.include_columns(cogfit.read(trials.drop(columns=names)))
    np.testing.assert_allclose(derived.rows[names], trials[names])
    own_column = theory.include_columns(cogfit.read(trials.assign(congruity=range(6))))
    np.testing.assert_allclose(own_column.rows["congruity"], range(6))


def test_new_trials_get_derived_covariates_from_the_fitted_items():
    items = pd.DataFrame({"item": NAMES, "magnitude": [1, 2, 4, 9]})
    theory = EqualVariance(formulas=["variance_scale ~ congruity"])
    fitted = Likelihood(theory, cogfit.read(make_trials(), items=items))
    new_trials = cogfit.read(make_trials([("ash", "elm"), ("fir", "oak")]))
    draws = draw_from_prior(fitted, 2, 0, None)
    likelihood, _ = apply_to_new_data(fitted, draws, new_trials, 0, new_subjects=False)
    np.testing.assert_allclose(likelihood.data.rows["congruity"], [-0.875, 0.875, 0.375, -0.375])
    own_column = Likelihood(theory, fitted.data.assign(congruity=np.arange(len(fitted.data))))
    with pytest.raises(InputError, match="Unknown column 'congruity'"):
        apply_to_new_data(own_column, draws, new_trials, 0, new_subjects=False)


@pytest.mark.slow
@pytest.mark.real_data("sepulveda2020")
def test_congruity_formulas_have_exact_gradients():
    data = cogfit.datasets.load("sepulveda2020")
    data = data.subset((data.codes("subject") < 3) & (np.arange(len(data)) % 4 == 0))
    assert_gradient_matches(EqualVariance(formulas=[SEMANTIC_CODING, EXPECTANCY]), data)
