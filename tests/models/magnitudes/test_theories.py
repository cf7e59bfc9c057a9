"""The theories against their equations, written out one trial at a time."""

from math import exp, log, sqrt

import numpy as np
import pandas as pd
import pytensor
import pytest
from helpers import assert_gradient_matches
from oracles.responses import diffusion
from scipy.stats import kstest, norm

import cogfit
from cogfit import InputError
from cogfit.models import Bartlet, DistanceRatio, EqualVariance
from cogfit.models.kernel.compilation import INTERPRETED_MODE
from cogfit.models.likelihood.cells import Likelihood, get_group_column
from cogfit.models.likelihood.graphs import build_log_probability, make_placeholders

VALUES = {
    "variance_scale": 0.8,
    "slope": 2.0,
    "markedness": 0.7,
    "sensitivity": 3.0,
    "offset": 0.3,
    "exponent": 0.4,
    "side_bias": 0.1,
    "lapse": 0.03,
    "boundary": 1.3,
    "nondecision_time": 0.3,
    "start_point": 0.45,
    "drift_exponent": 0.6,
}


def make_frame(size=48):
    rng = np.random.default_rng(0)
    context = rng.integers(2, size=size)
    context_items = [[1, 2, 4, 7, 9], [3, 4, 6]]
    pairs = np.array([rng.choice(context_items[index], 2, replace=False) for index in context])
    question = rng.choice(["more", "less", "closer", "farther"], size)
    frame = pd.DataFrame(pairs, columns=["left", "right"]).assign(
        subject=rng.integers(2, size=size),
        context=context,
        question=question,
        reference=np.where(np.isin(question, ["more", "less"]), np.nan, 5),
    )
    frame = pd.concat([frame, frame], ignore_index=True)
    sides = rng.choice(["left", "right"], 2 * size)
    return frame.assign(response=sides, rt=rng.uniform(0.2, 1.5, 2 * size))


def compute_log_probabilities(theory, table, **changes):
    likelihood = Likelihood(theory, table)
    columns = likelihood.outcomes.columns
    inputs = make_placeholders(likelihood, columns)
    symbols = {**inputs.columns, **inputs.prepared}
    values = {symbols[name]: array for name, array in (likelihood.prepared | columns).items()}
    for name, symbol in inputs.tables.items():
        group_count = columns[get_group_column(name)].max() + 1
        values[symbol] = np.full(group_count, (VALUES | changes)[name], float)
    graph = build_log_probability(likelihood, inputs)
    function = pytensor.function(
        list(values), graph, mode=INTERPRETED_MODE, on_unused_input="ignore"
    )
    return function(*values.values())[likelihood.outcomes.index_of_entry]


def compute_discriminability(theory, trial, frame):
    """d_a at the parameters in `VALUES`, with `anchor=4`."""
    apply_scale = {
        "linear": float,
        "log": lambda number: 4 * log(number),
        "power": lambda number: 10 * (number / 4) ** 0.4,
    }[theory.scale]
    context = frame[(frame["subject"] == trial.subject) & (frame["context"] == trial.context)]
    context_items = context[["left", "right"]].to_numpy()
    low = apply_scale(context_items.min())
    high = apply_scale(context_items.max())
    left = apply_scale(trial.left)
    right = apply_scale(trial.right)
    reference = {"more": high, "less": low}.get(trial.question, apply_scale(5))
    sign = -1 if trial.question == "farther" else 1
    is_marked = trial.question in ("less", "farther")
    advantage = sign * (abs(left - reference) - abs(right - reference))
    if isinstance(theory, EqualVariance):
        return advantage / sqrt(0.8)
    if trial.question in ("more", "less") and getattr(theory, "reference", None):
        reference = apply_scale(theory.reference)
    max_distance = max(high - reference, reference - low)
    remoteness = [abs(magnitude - reference) / max_distance for magnitude in (left, right)]
    if isinstance(theory, Bartlet):
        slope = 2.7 if is_marked else 2.0
        return advantage / sqrt(np.mean([0.8 * exp(slope * delta) for delta in remoteness]))
    offset = 0.3 * exp(0.7) if is_marked else 0.3
    return sign * 3.0 * 0.8 * log((remoteness[0] + offset) / (remoteness[1] + offset))


@pytest.mark.parametrize("scale", ["linear", "log", "power"])
@pytest.mark.parametrize(
    ("theory_class", "options"),
    [(Bartlet, {}), (Bartlet, {"reference": 3}), (EqualVariance, {}), (DistanceRatio, {})],
)
def test_choices_match_equations(theory_class, options, scale):
    frame = make_frame()
    theory = theory_class(outcome="choice", scale=scale, anchor=4, **options)
    discriminability = np.array(
        [compute_discriminability(theory, trial, frame) for trial in frame.itertuples()]
    )
    p_right = 0.015 + 0.97 * norm.cdf(discriminability / sqrt(2) + 0.1)
    expected = np.where(frame["response"] == "right", p_right, 1 - p_right)
    np.testing.assert_allclose(
        np.exp(compute_log_probabilities(theory, cogfit.read(frame))), expected
    )


@pytest.mark.parametrize("theory", [Bartlet(), DistanceRatio(scale="power", anchor=4)])
@pytest.mark.parametrize("exponent", [0.2, 1, 1.7])
def test_times_match_diffusion_with_power_drift(theory, exponent):
    frame = make_frame(20)
    window = (0.15, 2.0)
    # A tie, where the link is infinitely steep.
    frame.loc[0, "left"] = frame.loc[0, "right"]
    discriminability = np.array(
        [compute_discriminability(theory, trial, frame) for trial in frame.itertuples()]
    )
    drifts = np.sign(discriminability) * np.abs(discriminability) ** exponent
    expected = [
        diffusion.compute_log_likelihood(
            trial.rt, trial.response == "right", drift, 1.3, 0.45, 0.3, 0.03, window
        )
        for trial, drift in zip(frame.itertuples(), drifts, strict=True)
    ]
    table = cogfit.read(frame, rt_window=window)
    actual = compute_log_probabilities(theory, table, drift_exponent=exponent)
    np.testing.assert_allclose(actual, expected, atol=1e-7)


def test_gradient_is_exact_with_ties():
    frame = make_frame(12)
    frame.loc[:3, "left"] = frame.loc[:3, "right"]
    assert_gradient_matches(EqualVariance(), cogfit.read(frame))


def test_exponent_multiplier_preserves_subject_prior():
    design = cogfit.design("comparison", subjects=400, numbers=(10, 20, 40), repeats=1)
    values = {"variance_scale": 3.0, "variance_scale_spread": 0.5, "drift_exponent": 0.2}
    predictive = cogfit.prior_predictive(EqualVariance(), design, draws=5, values=values)
    log_values = np.log(predictive.values["variance_scale"]).ravel()
    assert kstest(log_values, norm(log(3), 0.5).cdf).pvalue > 1e-3


def test_nested_theories_agree():
    table = cogfit.read(make_frame())
    without_slope = compute_log_probabilities(Bartlet(), table, slope=0, markedness=0)
    np.testing.assert_allclose(without_slope, compute_log_probabilities(EqualVariance(), table))
    for scale, exponent in [("linear", 1), ("log", 0)]:
        power_scale = compute_log_probabilities(Bartlet(scale="power"), table, exponent=exponent)
        np.testing.assert_allclose(
            power_scale, compute_log_probabilities(Bartlet(scale=scale), table)
        )


def test_named_items_match_their_stated_numbers():
    frame = make_frame()
    items = pd.DataFrame({"item": [f"n{i}" for i in range(1, 10)], "magnitude_size": range(1, 10)})
    names = {
        column: frame[column].map(lambda number: f"n{number:.0f}", "ignore")
        for column in ("left", "right", "reference")
    }
    table = cogfit.read(frame.assign(**names, dimension="Size"), items=items)
    expected = compute_log_probabilities(Bartlet(reference=3), cogfit.read(frame))
    np.testing.assert_allclose(compute_log_probabilities(Bartlet(reference="n3"), table), expected)


def test_missed_trial_counts_toward_context_range():
    frame = pd.DataFrame({"left": [1, 2, 9], "right": [2, 3, 1], "question": "more"})
    complete = cogfit.read(frame.assign(response=["right", "left", "left"]))
    missed = cogfit.read(frame.assign(response=["right", "left", None], count=[1, 1, 0]))
    expected = compute_log_probabilities(Bartlet(), complete)[:2]
    np.testing.assert_allclose(compute_log_probabilities(Bartlet(), missed), expected)


def get_fixed_parameters(theory, design):
    descriptions = theory.describe(design).set_index("parameter")["prior"]
    return dict(descriptions[descriptions.str.startswith("fixed")])


def test_unidentifiable_parameters_are_fixed_with_a_reason():
    one_question = cogfit.design("comparison", subjects=2, questions="less")
    assert not get_fixed_parameters(Bartlet(scale="power"), cogfit.design("comparison", subjects=2))
    assert "its opposite" in get_fixed_parameters(Bartlet(), one_question)["markedness"]
    assert set(get_fixed_parameters(DistanceRatio(), one_question)) == {"markedness"}
    assert "compression" in get_fixed_parameters(Bartlet(scale="power"), one_question)["exponent"]
    assert not get_fixed_parameters(EqualVariance(scale="power"), one_question)
    assert not get_fixed_parameters(Bartlet(priors={"markedness": "Normal(0, 1)"}), one_question)
    assert set(get_fixed_parameters(Bartlet(), cogfit.design("comparison", numbers=(1, 2)))) == {
        "slope",
        "drift_exponent",
    }
    adjacent = one_question.subset(abs(one_question.rows["left"] - one_question.rows["right"]) == 1)
    assert "same distance" in get_fixed_parameters(EqualVariance(), adjacent)["drift_exponent"]
    assert not get_fixed_parameters(EqualVariance(scale="log"), adjacent)
    sorted_pairs = one_question.subset(one_question.rows["left"] < one_question.rows["right"])
    assert set(get_fixed_parameters(EqualVariance(), sorted_pairs)) == {"start_point"}


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1, 1000])
def test_prior_predictive_accuracy_matches_between_theories_in_any_unit(unit):
    design = cogfit.design("comparison", subjects=2, numbers=unit * np.arange(1, 7), timed=False)
    rows = design.rows
    is_correct = ((rows["right"] > rows["left"]) == (rows["question"] == "more")).to_numpy()
    bins = np.where(np.c_[~is_correct, is_correct], 0, -1)
    theories = (Bartlet(), EqualVariance(), DistanceRatio(), EqualVariance(scale="log"))
    # At the default 500 draws, the Monte Carlo error of a quartile is a quarter of the tolerance.
    simulated = (
        cogfit.prior_predictive(theory, design, draws=4000).simulate_shares(bins, 1).simulated
        for theory in theories
    )
    quartiles = np.array([np.quantile(accuracies, [0.25, 0.5, 0.75]) for accuracies in simulated])
    assert np.ptp(quartiles, axis=0).max() < 0.06
    assert 0.75 < quartiles[0, 1] < 0.95


@pytest.mark.parametrize(
    ("theory", "changes", "message"),
    [
        (Bartlet(scale="log"), {"left": 0}, "needs magnitudes above 0"),
        (Bartlet(magnitudes="learned"), {}, "To learn magnitudes"),
        (Bartlet(reference="cat"), {}, "must be a number"),
        (Bartlet(), {"left": "ant", "right": "cat", "reference": "bee"}, "--items"),
        (Bartlet(), {"left": 3, "right": 3}, "never differ"),
    ],
)
def test_invalid_tables_are_rejected(theory, changes, message):
    with pytest.raises(InputError, match=message):
        theory.build(make_frame().assign(**changes))


def test_rt_outcome_requires_rt_column():
    with pytest.raises(InputError, match="no column 'rt'"):
        Bartlet(outcome="rt").build(make_frame().drop(columns="rt"))


def test_fit_by_subject_and_condition_recovers_true_values():
    design = cogfit.design("comparison", subjects=8, numbers=(1, 3, 6, 9), repeats=10)
    design = cogfit.read(design.rows.assign(condition=design.codes("subject") % 2), design=True)
    true_values = {
        name: VALUES[name] for name in ("markedness", "boundary", "nondecision_time", "lapse")
    }
    true_values["drift_exponent"] = 1.0
    true_values |= {
        "variance_scale": 0.8,
        "variance_scale_spread": 0.3,
        "slope": {"0": 1.0, "1": 4.0},
    }
    vary = {"variance_scale": "subject", "slope": "condition"}
    theory = Bartlet(pooled=True, vary=vary, fix={"start_point": 0.5})
    data = cogfit.simulate(theory, design, values=true_values, seed=1)
    fit = cogfit.fit(theory, data, seed=1, progress=False)
    assert fit.converged
    for name, value in (true_values | {"slope": [1.0, 4.0]}).items():
        draws = fit.draws[name].to_numpy()
        assert (abs(draws.mean(axis=0) - value) < 3.5 * draws.std(axis=0)).all(), name
    assert fit.draws["slope"].std("draw").max() < 0.4
    assert fit.contrasts()["upper"].item() < -2


@pytest.mark.slow
@pytest.mark.real_data("rouder2005")
def test_number_line_is_not_decided_by_the_drift_link():
    data = cogfit.datasets.load("rouder2005")
    data = data.subset(data.codes("subject") < 8)

    def compute_lead_of_linear(**settings):
        theories = [EqualVariance(scale=scale, **settings) for scale in ("linear", "log")]
        options = {"seed": 1, "chains": 2, "draws": 300, "retries": 0, "progress": False}
        linear, logarithmic = (cogfit.fit(theory, data, **options) for theory in theories)
        return linear.waic()["elpd"] - logarithmic.waic()["elpd"]

    assert compute_lead_of_linear(fix={"drift_exponent": 1}) > 100
    assert abs(compute_lead_of_linear()) < 10
