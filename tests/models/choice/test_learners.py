"""Learners as theories: under every rule, with their options, formulas and errors."""

from dataclasses import dataclass

import numpy as np
import pytest
from learner_helpers import make_learning_frame, make_learning_table, run_oracle
from oracles.choice import learners as oracles
from scipy.special import softmax

import cogfit
from cogfit.inference.prediction.prior import draw_from_prior
from cogfit.inference.scoring.scores import extract_parameter_values
from cogfit.models import Alcove, DeltaRule, Exemplar, Luce, Prototype, Ratio
from cogfit.models.kernel.compilation import INTERPRETED_MODE
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.likelihood.evaluator import select_draw
from cogfit.models.likelihood.graphs import (
    GraphInputs,
    build_log_probability,
    make_shared_variables,
)
from cogfit.models.theory import parse_theory
from cogfit.utils.errors import InputError

LEARNERS = ["delta_rule", "exemplar", "prototype", "alcove"]


def compute_log_probabilities(theory, data):
    """Of each row's response, at a draw from the prior. The graph is interpreted, to save time."""
    likelihood = Likelihood(theory, data)
    draws = draw_from_prior(likelihood, 1, 0)
    tables = select_draw(extract_parameter_values(likelihood, draws), 0)
    arrays = (tables, likelihood.outcomes.columns, likelihood.prepared)
    graph = build_log_probability(likelihood, GraphInputs(*map(make_shared_variables, arrays)))
    return graph.eval(mode=INTERPRETED_MODE)[likelihood.outcomes.index_of_entry]


def select_log_responses(probabilities, data):
    return np.log(probabilities[np.arange(len(data)), data.codes("response")])


def repeat_values(data, *values):
    return [np.broadcast_to(value, (len(data), *np.shape(value))) for value in values]


@pytest.fixture(scope="module")
def data():
    return make_learning_table(5)


def test_alcove_under_luce_is_model_of_paper(data):
    """With the parameters of its Figure 5."""
    phi, c, lambda_w, lambda_a = 2.0, 6.5, 0.03, 0.0033
    rates = {"learning_rate": lambda_w, "attention_rate": c**2 * lambda_w * lambda_a}
    theory = Luce(
        magnitudes=Alcove(nodes="preset"), fix={"sensitivity": phi, "specificity": c, **rates}
    )
    values = repeat_values(data, c, lambda_w, lambda_a)
    outputs = run_oracle(lambda *arguments: oracles.run_alcove(*arguments)[0], data, *values)
    expected = select_log_responses(softmax(phi * outputs, axis=1), data)
    np.testing.assert_allclose(compute_log_probabilities(theory, data), expected, atol=1e-10)


@pytest.mark.parametrize("background", [False, True])
def test_exemplars_under_ratio_are_context_model_with_one_background(data, background):
    fix = {"specificity": 3, "forgetting": 0.1, "background": 0.4, "response_scaling": 2}
    strengths = run_oracle(
        oracles.run_exemplars, data, *repeat_values(data, 3.0, 0.1, 0.4, np.full(3, 1 / 3))
    )
    expected = select_log_responses(softmax(2 * np.log(strengths), axis=1), data)
    actual = compute_log_probabilities(Ratio(background=background, fix=fix), data)
    np.testing.assert_allclose(actual, expected, atol=1e-10)


@pytest.mark.parametrize(
    ("rule", "values"),
    [
        ("thurstone", ""),
        ("racing-diffusion", "base_drift: 1, threshold: 1, nondecision_time: 0.2, lapse: 0.02"),
    ],
)
def test_rule_treats_outputs_as_it_treats_evidence(rule, values):
    frame = make_learning_frame(8, label_count=3, is_binary=False)
    frame["rt"] = np.random.default_rng(0).uniform(0.4, 2, len(frame))
    data = cogfit.read(frame)
    outputs = run_oracle(oracles.run_delta_rule, data, *repeat_values(data, 0.2))
    evidence = {f"evidence_{label}": outputs[:, index] for index, label in enumerate(data.labels)}
    static = cogfit.read(frame[["subject", "response", "rt"]].assign(**evidence))
    fixed = f"sensitivity: 2, {values}"
    expected = compute_log_probabilities(parse_theory(f"{rule}(fix={{{fixed}}})"), static)
    learner = f"{rule}(magnitudes=delta_rule(coding=raw), fix={{learning_rate: 0.2, {fixed}}})"
    np.testing.assert_allclose(compute_log_probabilities(parse_theory(learner), data), expected)


def test_formula_gives_each_trial_its_own_rate(data):
    """The column changes within sequences, at other trials for each subject."""
    is_late = data.rows["trial"].to_numpy() > data.codes("subject") % 7
    theory = Luce(
        magnitudes=DeltaRule(coding="raw", fastest=0.3),
        formulas=["learning_rate ~ late"],
        fix={"sensitivity": 1},
    )
    table = data.assign(late=is_late.astype(float))
    likelihood = Likelihood(theory, table)
    draws = extract_parameter_values(likelihood, draw_from_prior(likelihood, 1, 0))
    groups = likelihood.cells["learning_rate.group"][likelihood.cell_of_row]
    rates = select_draw(draws, 0)["learning_rate"][groups]
    assert len({*rates[is_late]}) == len({*rates[~is_late]}) == len({*rates}) - 1
    outputs = run_oracle(oracles.run_delta_rule, data, rates)
    expected = select_log_responses(softmax(outputs, axis=1), data)
    np.testing.assert_allclose(compute_log_probabilities(theory, table), expected, atol=1e-10)


@pytest.mark.parametrize("account", [Exemplar, Prototype])
def test_learner_without_forgetting_equals_static_account(account):
    frame = make_learning_frame(6, is_binary=False, subject_count=2).assign(subject=1)
    frame["label"] = np.resize(["A", "B", "B"], len(frame))
    is_test = np.arange(len(frame)) >= 15
    frame.loc[is_test, "label"] = None
    static = cogfit.read(frame.assign(phase=np.where(is_test, "test", "training")))
    fix = {"specificity": 2, "attention": [0.2, 0.3, 0.5]}
    expected = compute_log_probabilities(Ratio(magnitudes=account(), fix=fix), static)
    learner = Ratio(magnitudes=account(), fix=fix | {"forgetting": 0, "background": 0})
    actual = compute_log_probabilities(learner, cogfit.read(frame))
    np.testing.assert_allclose(actual[is_test], expected, atol=1e-10)
    assert actual[0] == pytest.approx(np.log(0.5))


@pytest.mark.parametrize("learner", LEARNERS)
def test_recoding_features_changes_no_prediction(learner):
    frame = make_learning_frame(7)
    recoded = frame.assign(**{name: 7 - 10 * frame[name] for name in frame.filter(like="feature")})
    theory = Luce(magnitudes=learner, pooled=True)
    actual, expected = (compute_log_probabilities(theory, cogfit.read(x)) for x in (recoded, frame))
    # Priors are rounded to two digits.
    np.testing.assert_allclose(actual, expected, atol=0.01)


@pytest.mark.parametrize(
    "rule", ["thurstone", "ratio", "wta", "racing-diffusion", "lba", "diffusion"]
)
@pytest.mark.parametrize("learner", LEARNERS)
def test_settled_theory_round_trips_under_every_rule(rule, learner):
    design = cogfit.design("five-four", subjects=2, blocks=2)
    settled = parse_theory(f"{rule}(magnitudes={learner})").settle_on_table(design)
    assert settled.sequential
    restored = parse_theory(settled.format_text(include_defaults=True))
    assert restored.settle_on_table(design) == settled
    assert settled.describe(design)["parameter"].is_unique


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("alcove", Luce(magnitudes=Alcove())),
        ("delta-rule", Luce(magnitudes=DeltaRule())),
        ("Alcove(lapse=true, nodes=preset)", Luce(magnitudes=Alcove(nodes="preset"), lapse=True)),
        ("exemplar(fix={forgetting: 0})", Luce(magnitudes=Exemplar(), fix={"forgetting": 0})),
    ],
)
def test_learner_name_is_short_for_luce(text, expected):
    assert parse_theory(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("delta_rule(passes=2)", "`passes` must be 1"),
        ("delta_rule(fastest=0.9)", r"diverges .* delta_rule\(fastest=0.25\)"),
        ("alcove(max_attention_rate=-1)", "must be a positive number"),
        ("exemplar(distance=far)", "must be a positive number"),
        ("alcove(nodse=preset)", "nodse"),
        ("alcove(3)", "go by name"),
        ("wta(magnitudes=alcove, bounded=True)", "bounded=False"),
    ],
)
def test_invalid_option_is_rejected(data, text, message):
    with pytest.raises(InputError, match=message):
        parse_theory(text).describe(data)


@pytest.mark.parametrize(
    "text", ["alcove", "exemplar(similarity=gaussian)", "delta_rule(coding=centered)"]
)
def test_learner_options_need_learning_table(text):
    with pytest.raises(InputError, match="learns trial by trial"):
        parse_theory(text).describe(cogfit.design("wills-experiment-2", subjects=2))


def test_subclass_of_static_account_is_not_replaced_silently(data):
    @dataclass(frozen=True, kw_only=True)
    class SquaredExemplar(Exemplar):
        def value(self, p, x):
            return super().value(p, x) ** 2

    with pytest.raises(InputError, match="cannot fit a learning table"):
        Luce(magnitudes=SquaredExemplar()).describe(data)
