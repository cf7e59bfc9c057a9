"""Concept theories on learning tables, where neither label is the concept's extension."""

import numpy as np
import pandas as pd
import pytest
from oracles.concepts import brute_force

import cogfit
from cogfit.datasets import InputError
from cogfit.models import RulesAndExemplars, Search, SimpleBoolean
from cogfit.models.concepts.stimuli import get_label_codes

FEATURES = {"hue": (0, 1), "tail": (0, 1), "size": (1, 2, 3)}
SHORT_SEARCH = Search(combinations=300, steps=200, persistence=3, hypotheses=7, doublings=2)


def make_frame(subject, seed, trial_count=14):
    """Make one person's trials. The first and the sixth have no feedback."""
    sets = brute_force.sample_sets(trial_count, seed, max_objects=1, features=FEATURES)
    frame = pd.DataFrame([members[0] for members in sets]).add_prefix("feature_")
    is_first_label = (frame["feature_hue"] == 1) ^ (frame["feature_size"] == 3)
    frame["label"] = np.where(is_first_label, "A", "B")
    frame["response"] = np.resize(["A", "B"], trial_count)
    frame.loc[[0, 5], "label"] = None
    return frame.assign(subject=subject, trial=range(1, trial_count + 1))


def predict_rows(theory, table):
    learner = theory.learner(table, reliability=0.8, memory_decay=0.6)
    return learner.compute_shares()[learner.stimuli.object_of_row]


def test_predictions_match_brute_force_over_formulas_and_labels():
    frames = [make_frame("p", 0), make_frame("q", 1, trial_count=9), make_frame("r", 0)]
    table = cogfit.read(pd.concat(frames).sample(frac=1, random_state=0))
    theory = SimpleBoolean(max_size=3, search=Search(hypotheses=5000, doublings=0))
    actual = predict_rows(theory, table)
    grammar = theory.grammar(table)
    expressions = brute_force.list_expressions(grammar)
    prior = np.tile(brute_force.compute_priors(grammar, expressions), 2)
    for _, rows in table.rows.sort_values("trial").groupby("subject"):
        objects = rows.filter(like="feature_").rename(columns=lambda name: name[len("feature_") :])
        sets = [[item] for item in objects.to_dict("records")]
        answers = brute_force.evaluate_expressions(grammar, expressions, sets, 2)
        labels = get_label_codes(table)[rows.index]
        expected, _ = brute_force.compute_predictions(
            prior, np.vstack([answers, 1 - answers]), sets, labels, 2, 0.8, 0.6
        )
        np.testing.assert_allclose(actual[rows.index], expected, atol=2e-6)
    assert len(theory.learner(table).search_report()) == 2


def test_order_of_labels_has_no_effect_on_a_truncated_search():
    frame = make_frame("p", 2)
    theory = SimpleBoolean(search=SHORT_SEARCH)
    forward = predict_rows(theory, cogfit.read(frame, labels=["A", "B"]))
    backward = predict_rows(theory, cogfit.read(frame, labels=["B", "A"]))
    np.testing.assert_allclose(forward, backward[:, ::-1], atol=1e-6)
    np.testing.assert_allclose(forward[:2], 0.5, atol=1e-6)
    assert np.ptp(forward) > 0.4


@pytest.mark.parametrize("first_changed", [1, 8])
def test_predictions_ignore_current_and_later_feedback(first_changed):
    frame = make_frame("p", 2)
    exchanged = frame["label"].map({"A": "B", "B": "A"})
    changed = frame.assign(label=exchanged.where(frame.index >= first_changed, frame["label"]))
    theory = SimpleBoolean(search=SHORT_SEARCH)
    original = predict_rows(theory, cogfit.read(frame))
    modified = predict_rows(theory, cogfit.read(changed))
    np.testing.assert_array_equal(original[: first_changed + 1], modified[: first_changed + 1])
    assert np.abs(original - modified).max() > 0.2


@pytest.mark.parametrize("labels", [["A", "B"], ["B", "A"]])
def test_sampled_hypothesis_names_the_label_that_its_formula_describes(labels):
    frame = make_frame("p", 3, trial_count=40)
    theory = SimpleBoolean(search=Search(combinations=100, steps=600))
    table = cogfit.read(frame, labels=labels)
    learner = theory.learner(table, reliability=0.9999, memory_decay=0)
    label, formula = learner.posterior("subject p", top=1)["formula"].iloc[-1].split(" if ")
    labeled = frame.dropna()
    objects = labeled.filter(like="feature_").rename(columns=lambda name: name[len("feature_") :])
    answers = brute_force.evaluate_formula(formula, [[item] for item in objects.to_dict("records")])
    assert learner.search_report()["enumerated_size"].item() < 5
    assert (np.array(answers) == 0).tolist() == (labeled["label"] == label).tolist()


def test_emphasis_is_fixed_on_a_learning_table():
    table = cogfit.read(make_frame("p", 0))
    settled = RulesAndExemplars().settle_on_table(table)
    assert settled.fix == {"emphasis": 1}
    assert settled.settle_on_table(table) == settled
    with pytest.raises(InputError, match="`emphasis` weights the label yes"):
        RulesAndExemplars(priors={"emphasis": "LogNormal(0, 1)"}).describe(table)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": np.resize(["A", "B", "C"], 40)}, "separates two labels"),
        ({"feature_size": range(40)}, "at most 30 values"),
        ({"phase": ["test"] * 6 + ["training"] * 34, "label": list("AB") * 20}, "=learning"),
    ],
)
def test_unsuitable_choice_table_raises_input_error(change, message):
    table = cogfit.read(make_frame("p", 0, trial_count=40).assign(**change))
    with pytest.raises(InputError, match=message):
        SimpleBoolean().describe(table)
