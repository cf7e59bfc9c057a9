"""The PyMC models against the equations, their gradients, and fits of simulated data."""

from functools import partial

import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
import pytest
from helpers import compute_central_differences
from oracles.concepts import brute_force
from oracles.concepts.brute_force import make_count_frame, sample_sets
from oracles.concepts.interpreter import evaluate_formula
from pymc.pytensorf import join_nonshared_inputs
from scipy.special import expit

import cogfit
from cogfit.datasets import InputError
from cogfit.datasets.designs.concept import make_piantadosi2010_design
from cogfit.models.choice.rules.luce import Luce
from cogfit.models.concepts.mixture import RulesAndExemplars
from cogfit.models.concepts.search.driver import Search
from cogfit.models.concepts.theory import Quantifiers, SimpleBoolean
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.likelihood.evaluator import Evaluator
from cogfit.models.specification import parse_specification
from cogfit.models.theory import Theory

SETS = sample_sets(9, seed=11)
TARGET = "color(x) == color(unique_largest(S, size))"
SET_NUMBERS = np.repeat(np.arange(1, 10), [len(objects) for objects in SETS])
# Sets 1, 4 and 5 have no feedback, nor has the last object of set 7.
HAS_FEEDBACK = ~np.isin(SET_NUMBERS, [1, 4, 5]) & (
    np.arange(len(SET_NUMBERS)) != SET_NUMBERS.searchsorted(8) - 1
)
EXACT_OPTIONS = {"max_size": 2, "search": Search(hypotheses=5000, derivations=1000, doublings=0)}
SHORT_SEARCH = Search(combinations=20_000, steps=300, persistence=5, hypotheses=16)


def make_two_subject_table(label_count):
    """Make two subjects' counts on two concepts, in shuffled rows."""
    frames = [
        make_count_frame(SETS[::-1], "True", label_count, "a"),
        make_count_frame(SETS, TARGET, label_count, "b"),
    ]
    frames[1].loc[~HAS_FEEDBACK, "label"] = None
    rows = pd.concat([frame.assign(subject=subject) for frame in frames for subject in "pq"])
    return cogfit.read(rows.sample(frac=1, random_state=0).reset_index(drop=True))


def compute_model_probabilities(theory, table, values, subject):
    """Return the probabilities for concept b, as (objects, labels)."""
    likelihood = Likelihood(theory, table)
    draw = {name: np.array(value, float, ndmin=1) for name, value in values.items()}
    probabilities = Evaluator(likelihood).compute_probabilities(draw)[likelihood.cell_of_row]
    rows = table.rows.query(f"concept == 'b' and subject == '{subject}' and response == 'yes'")
    return probabilities[rows.sort_values(["set", "object"]).index]


def make_exact_predictor(theory, table, log_factors, label_count):
    """Bind the brute-force predictions to all but `reliability`, `decay` and `emphasis`."""
    grammar = theory.grammar(table)
    expressions = brute_force.list_expressions(grammar)
    prior = brute_force.compute_priors(grammar, expressions, log_factors)
    answers = brute_force.evaluate_expressions(grammar, expressions, SETS, label_count)
    labels = np.where(HAS_FEEDBACK, evaluate_formula(TARGET, SETS, label_count), -1)
    return partial(brute_force.compute_predictions, prior, answers, SETS, labels, label_count)


@pytest.mark.parametrize("label_count", [2, 3])
def test_subject_probabilities_match_equation_1_with_lapse(label_count):
    table = make_two_subject_table(label_count)
    theory = Quantifiers(
        vary={"reliability": "subject", "memory_decay": "subject"}, **EXACT_OPTIONS
    )
    values = {"reliability": [0.6, 0.95], "memory_decay": [0.2, 1.5], "lapse": [0.1, 0.3]}
    predict_exactly = make_exact_predictor(theory, table, 0.0, label_count)
    for subject, reliability, decay, lapse in zip("pq", *values.values(), strict=True):
        shares, _ = predict_exactly(reliability, decay)
        expected = (1 - lapse) * shares + lapse / label_count
        actual = compute_model_probabilities(theory, table, values, subject)
        np.testing.assert_allclose(actual, expected, atol=2e-6)


def test_rules_and_exemplars_matches_brute_force():
    table = make_two_subject_table(3)
    theory = RulesAndExemplars(pooled=True, **EXACT_OPTIONS)
    log_factors = np.random.default_rng(0).normal(size=len(theory.grammar(table).rules))
    guess = np.array([0.2, 0.7, 0.1])
    values = {
        "reliability": 0.9,
        "memory_decay": 0.4,
        "lapse": 0.05,
        "emphasis": 2.0,
        "lax_share": 0.3,
        "lax_cost": 0.25,
        "rule_use": 0.5,
        "practice": 0.8,
        "doubt": 1.5,
        "specificity": 1.7,
        "exemplar_decay": 0.6,
        "guess_weight": 0.4,
        "rule_weight": [log_factors],
        "guess": [guess],
    }
    predict_exactly = make_exact_predictor(theory, table, log_factors, 3)
    strict_shares, log_evidence = predict_exactly(0.9, decay=0.4, emphasis=2.0)
    lax_odds = (1 + 3 * 0.9 / 0.1) ** 0.25 - 1
    lax_shares, _ = predict_exactly(lax_odds / (3 + lax_odds), decay=0.4, emphasis=2.0)
    rule_shares = 0.7 * strict_shares + 0.3 * lax_shares
    labels = np.where(HAS_FEEDBACK, evaluate_formula(TARGET, SETS), -1)
    votes = brute_force.compute_summed_similarity(SETS, labels, 3, 1.7, 0.6) + 0.4 * guess
    exemplar_shares = votes / votes.sum(axis=1, keepdims=True)
    set_numbers = 1 + np.array(
        [brute_force.compute_age(SET_NUMBERS, labels, 1, number) for number in SET_NUMBERS]
    )
    rule_log_odds = 0.5 + 0.8 * np.log(set_numbers / 10) - 1.5 * np.log((1 - log_evidence) / 10)
    rule_weight = expit(rule_log_odds)[:, None]
    shares = rule_weight * rule_shares + (1 - rule_weight) * exemplar_shares
    actual = compute_model_probabilities(theory, table, values, "p")
    np.testing.assert_allclose(actual, 0.95 * shares + 0.05 * guess, atol=2e-6)


def test_gradients_match_finite_differences():
    vary = {"reliability": "subject", "memory_decay": "concept", "specificity": "subject"}
    model = RulesAndExemplars(vary=vary, **EXACT_OPTIONS).build(make_two_subject_table(3))
    log_density = model.logp()
    outputs = [
        log_density,
        pt.concatenate([part.ravel() for part in pt.grad(log_density, model.value_vars)]),
    ]
    initial_point = model.initial_point()
    outputs, position = join_nonshared_inputs(initial_point, outputs, model.value_vars)
    # The Python linker calls the same kernels, and saves compiling the graph around them.
    compute_log_density, compute_gradient = (
        pytensor.function([position], output, mode=pytensor.Mode("py", "merge"))
        for output in outputs
    )
    start = np.concatenate([initial_point[value.name].ravel() for value in model.value_vars])
    point = start + np.random.default_rng(0).normal(0, 0.5, len(start))
    # The kernels work in single precision, so the step cannot be small.
    expected = compute_central_differences(compute_log_density, point, step=0.01)
    np.testing.assert_allclose(compute_gradient(point), expected, atol=0.02, rtol=0.002)


@pytest.mark.parametrize("theory_class", [SimpleBoolean, RulesAndExemplars])
def test_chains_start_at_high_reliability(theory_class):
    theory = theory_class(**EXACT_OPTIONS)
    center = theory.build(make_two_subject_table(2)).initial_point()["reliability_interval__"]
    assert 0.75 < expit(center + theory.safe_start["reliability"]) < 0.95


def test_settled_theory_round_trips_through_text():
    theory = Quantifiers(define="nor(a: bool, b: bool) = not (a or b)", weights={"nor": 2.0})
    settled = theory.settle_on_table(make_two_subject_table(2))
    assert parse_specification(settled.format_text(include_defaults=True), Theory) == settled
    assert parse_specification("simple-boolean(search=search(steps=5))", Theory).search.steps == 5


def test_unknown_feature_value_raises_input_error():
    settled = SimpleBoolean(**EXACT_OPTIONS).settle_on_table(make_two_subject_table(2))
    with pytest.raises(InputError, match="Unknown value of the feature color 'pink'"):
        settled.learner(make_count_frame(SETS, TARGET).assign(feature_color="pink"))


def test_quantifiers_fit_recovers_parameters_and_outscores_simple_boolean(tmp_path):
    design = make_piantadosi2010_design(
        subjects=40, sets=25, concepts=["circle or blue", "one of the largest"]
    )
    true_values = {"reliability": 0.8, "memory_decay": 0.7, "lapse": 0.1}
    theories = [
        theory_class(pooled=True, search=SHORT_SEARCH)
        for theory_class in (Quantifiers, SimpleBoolean)
    ]
    data = cogfit.simulate(theories[0], design, values=true_values, seed=1)
    fits = [cogfit.fit(theory, data, seed=1, draws=400, progress=False) for theory in theories]
    summary = fits[0].summary().set_index("parameter").loc[list(true_values)]
    assert (abs(summary["mean"] - list(true_values.values())) < 3 * summary["sd"]).all()
    assert (summary["sd"] < 0.06).all()
    assert cogfit.compare(fits, progress=False)["model"][0] == fits[0].name
    assert fits[0].loo().elpd > fits[1].loo().elpd + 100
    reloaded = cogfit.load(fits[0].save(tmp_path / "fit.nc"))
    pd.testing.assert_frame_equal(reloaded.predict(by="set"), fits[0].predict(by="set"))


def test_compare_ranks_concept_and_choice_theories_on_one_learning_table(tmp_path):
    design = cogfit.design("shepard", types=[1], subjects=6, blocks=2)
    design = design.assign(evidence_A=design.rows["feature_3"], evidence_B=0.5)
    learner = SimpleBoolean(pooled=True, search=SHORT_SEARCH)
    true_values = {"reliability": 0.8, "memory_decay": 0.7, "lapse": 0.1}
    data = cogfit.simulate(learner, design, values=true_values, seed=1)
    fits = [
        cogfit.fit(theory, data, seed=1, draws=300, progress=False)
        for theory in (Luce(pooled=True, magnitudes="linear"), learner)
    ]
    assert cogfit.compare(fits, progress=False)["model"][0] == fits[1].name
    reloaded = cogfit.load(fits[1].save(tmp_path / "fit.nc"))
    new_trials = data.rows.drop(columns="response").query("subject == '1' and trial <= 10")
    curve = reloaded.predict(new_trials, by="trial", measure="accuracy")["predicted"]
    assert curve.iloc[0] == pytest.approx(0.5, abs=1e-6)
    assert curve.iloc[-1] > 0.7
