"""The figures of a fit, and the components of the two reproductions."""

import numpy as np
import pandas as pd
import pytest
from oracles.concepts.brute_force import make_count_frame, sample_sets
from scipy.special import expit

import cogfit
from cogfit.analyses.concepts import beliefs
from cogfit.analyses.reproductions import piantadosi2016
from cogfit.analyses.reproductions.piantadosi2010 import behavior, best_fit, reproduction
from cogfit.models import Search, SimpleBoolean

SMALL_SEARCH = Search(combinations=5000, steps=0, hypotheses=16, doublings=1)
TRUE_VALUES = {"reliability": 0.8, "memory_decay": 0.5, "lapse": 0.0}


def make_design(count):
    formulas = {"$red$": "color(x) == 'red'", "stars": "shape(x) == 'star' or size(x) == 1"}
    frames = [
        make_count_frame(sample_sets(15, seed), formula, concept=name)
        for seed, (name, formula) in enumerate(formulas.items())
    ]
    return cogfit.read(pd.concat(frames).assign(yes=count, no=0), design=True)


def test_fitted_grammar_recovers_the_weighted_primitive():
    generating_theory = SimpleBoolean(search=SMALL_SEARCH, weights={"color": 8.0}, fix=TRUE_VALUES)
    data = cogfit.simulate(generating_theory, make_design(200), seed=1)
    theory = SimpleBoolean(search=SMALL_SEARCH, fit_grammar=True, fix={"lapse": 0.001})
    fit = cogfit.fit(theory, data, seed=1, draws=200, tune=200, chains=2, retries=0, progress=False)
    rules = beliefs.rule_probabilities(fit).set_index("rule")
    red = rules.loc["color(·) == 'red'"]
    true_probability = 4 / 14  # half of a weight of 8, among 6 others
    assert red["unfitted"] < red["lower"] < true_probability < red["upper"]
    np.testing.assert_allclose(rules.groupby("type")["mean"].sum(), 1)

    parts = {type(part).__name__ + part.name: part for part in beliefs.build_report_parts([fit])}
    figure = parts["Panelhypotheses"].figure
    assert "color(x) == 'red'" in [
        design_matrix.get_label() for design_matrix in figure.axes[0].lines
    ]
    assert parts["Listingsearch"].excerpt["error_free"].item() == 2

    curve = cogfit.plot_ppc(fit).axes[0].lines[-1].get_ydata()
    rows = data.rows[data.rows["concept"] == "$red$"]
    correct = rows["count"] * (rows["response"] == rows["label"])
    np.testing.assert_allclose(
        curve, correct.groupby(rows["set"]).sum() / rows.groupby("set")["count"].sum()
    )
    r2 = piantadosi2016.score_predictions(data, fit.predictive().probabilities())["r2"]
    assert f"R² = {r2:.3f}" in cogfit.plot_ppc(fit, "objects").axes[0].get_title()
    figure.canvas.draw()


def test_grid_search_recovers_each_concepts_parameters():
    theory = SimpleBoolean(search=SMALL_SEARCH, fix=TRUE_VALUES)
    best = best_fit.find_best_parameters(theory, cogfit.simulate(theory, make_design(5000), seed=1))
    np.testing.assert_allclose(best["reliability"], 0.8, atol=0.06)
    np.testing.assert_allclose(best["memory_decay"], 0.5, atol=0.15)
    np.testing.assert_allclose(best_fit.apply_floor(np.array([[0, 1, 0.0]])), [[0.01, 0.98, 0.01]])


def test_learning_rates_are_logistic_slopes():
    sets = pd.DataFrame({"concept": "c", "sequence": "c", "set": range(1, 26), "count": 1000})
    sets["correct"] = np.random.default_rng(0).binomial(1000, expit(0.3 + 0.1 * sets["set"]))
    rate = behavior.estimate_learning_rates(sets).loc["c"]
    probability = expit(0.3 + 0.1 * sets["set"].to_numpy())
    design_matrix = np.stack([np.ones(25), sets["set"]])
    exact_se = np.sqrt(
        np.linalg.inv(design_matrix * (1000 * probability * (1 - probability)) @ design_matrix.T)[
            1, 1
        ]
    )
    assert rate["slope"] == pytest.approx(0.1, abs=3 * exact_se)
    assert rate["se"] == pytest.approx(exact_se, rel=0.5)


@pytest.mark.real_data("piantadosi2016")
def test_table_1_counts_objects_on_which_two_concepts_differ():
    objects = behavior.tabulate_objects(reproduction.load_twelve_concepts())
    table = behavior.tabulate_agreement(objects).set_index(["target", "alternative"])
    rows = objects.query(
        "concept == 'unique largest blue object' and set >= 13 and feature_color == 'blue' "
        "and label == 'no'"
    )
    actual = table.loc[("unique largest blue object", "blue")]
    assert actual["objects"] == len(rows)
    assert actual["obtained"] == pytest.approx(rows["correct"].sum() / rows["count"].sum())
