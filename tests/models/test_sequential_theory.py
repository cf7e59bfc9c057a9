"""`SequentialTheory` and trial values, through the docs' example and a plain loop."""

import runpy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
from helpers import compute_central_differences
from scipy.special import softmax

import cogfit
from cogfit.inference.prediction import trial_values
from cogfit.inference.prediction.predictive import Predictive
from cogfit.models.kernel.compilation import INTERPRETED_MODE
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.likelihood.graphs import GraphInputs, build_arguments, make_shared_variables

EXAMPLE = Path(__file__).parents[2] / "docs/examples/rescorla_wagner.py"
RescorlaWagner = runpy.run_path(str(EXAMPLE), run_name=__name__)["RescorlaWagner"]
# Draws × subjects.
VALUES = {
    "rate": np.array([[0.2, 0.6], [0.4, 0.5], [0.9, 0.1]]),
    "gain": np.array([[3.0, 1.0], [2.0, 5.0], [1.0, 4.0]]),
}


def make_frame(lengths=(12, 1, 20, 7)):
    """Shuffled rows of two subjects' problems, with missed trials."""
    rng = np.random.default_rng(0)
    sequence = np.arange(len(lengths)).repeat(lengths)
    frame = pd.DataFrame({"subject": sequence // 2, "problem": sequence % 2})
    frame["trial"] = frame.groupby(sequence).cumcount() + 1
    frame["response"] = rng.choice(["A", "B", None], len(frame), p=[0.45, 0.45, 0.1])
    frame["reward"] = np.where(frame["response"].isna(), np.nan, rng.integers(2, size=len(frame)))
    frame = frame.assign(evidence_A=0.8, evidence_B=0.3)
    return frame.sample(frac=1, random_state=0).reset_index(drop=True)


def run_loop(frame, draw_index):
    """The probabilities as rows × labels, and the prediction errors."""
    probabilities = np.zeros((len(frame), 2))
    errors = np.zeros(len(frame))
    for (subject, _), rows in frame.groupby(["subject", "problem"]):
        rate, gain = (VALUES[name][draw_index, int(subject)] for name in ("rate", "gain"))
        value = {"A": 0.5, "B": 0.5}
        for row in rows.sort_values("trial").itertuples():
            probabilities[row.Index] = softmax([gain * value["A"], gain * value["B"]])
            if row.response in value:
                errors[row.Index] = row.reward - value[row.response]
                value[row.response] += rate * errors[row.Index]
    return probabilities, errors


def make_predictive(frame, theory=None, values=VALUES, **options):
    likelihood = Likelihood(theory or RescorlaWagner(), cogfit.read(frame, **options))
    return Predictive(likelihood, values, seed=0)


FRAME = make_frame()


def test_probabilities_equal_a_loop_that_includes_unscored_rows():
    expected = np.mean([run_loop(FRAME, index)[0] for index in range(3)], axis=0)
    np.testing.assert_allclose(make_predictive(FRAME, score="trial>4").probabilities(), expected)


@pytest.mark.parametrize(
    ("column", "change"), [("response", {"A": "B", "B": "A"}), ("reward", {0: 1, 1: 0})]
)
def test_a_trial_moves_only_later_predictions(column, change):
    changed = FRAME.assign(
        **{column: FRAME[column].mask(FRAME["trial"] == 5, FRAME[column].map(change))}
    )
    before, after = (make_predictive(frame).probabilities() for frame in (FRAME, changed))
    is_later = FRAME["trial"] > 5
    np.testing.assert_array_equal(before[~is_later], after[~is_later])
    assert np.abs(before - after)[is_later].max() > 0.01


@pytest.mark.slow
def test_gradient_matches_finite_differences():
    model = RescorlaWagner(pooled=True).build(FRAME)
    log_density = model.compile_logp(mode=INTERPRETED_MODE)
    names = [variable.name for variable in model.value_vars]
    point = [0.3, 0.8]
    expected = compute_central_differences(
        lambda p: log_density(dict(zip(names, p, strict=True))), point
    )
    actual = model.compile_dlogp(mode=INTERPRETED_MODE)(dict(zip(names, point, strict=True)))
    np.testing.assert_allclose(actual, expected, rtol=1e-6)


@pytest.mark.slow
def test_fit_recovers_the_rate_and_reports_trial_values(tmp_path):
    design = cogfit.read(make_frame([100] * 12).assign(reward=0), design=True)
    theory = RescorlaWagner(pooled=True)
    data = cogfit.simulate(theory, design, values={"rate": 0.3, "gain": 4}, seed=1)
    fit = cogfit.fit(theory, data, seed=1, progress=False)
    rate = fit.summary().set_index("parameter").loc["rate"]
    assert abs(rate["mean"] - 0.3) < 3 * rate["sd"] < 0.15
    cogfit.report(fit, tmp_path)
    written = pd.read_csv(tmp_path / "trial_values.csv")
    expected = fit.get_trial_values()["prediction_error"]
    np.testing.assert_allclose(written["prediction_error"], expected, atol=1e-6)


def test_simulated_rewards_follow_the_simulated_responses():
    design = make_frame(lengths=[1500] * 4).drop(columns="response").assign(reward=0)
    predictive = make_predictive(design, design=True)
    rows = next(predictive.iterate_experiments()).rows
    np.testing.assert_allclose(rows.groupby("response")["reward"].mean(), [0.8, 0.3], atol=0.03)
    # If the simulation follows its own history, these residuals have a mean of 0 at any prediction.
    predicted = run_loop(rows, 0)[0][:, 0]
    residuals = ((rows["response"] == "A") - predicted) / np.sqrt(predicted * (1 - predicted))
    z_scores = residuals.groupby(pd.qcut(predicted, 4)).agg(lambda r: r.sum() / np.sqrt(len(r)))
    assert z_scores.abs().max() < 3.5
    assert predictive.probabilities()[:, 0].mean() > 0.6


@dataclass(frozen=True, kw_only=True)
class Reporting(RescorlaWagner):
    categorical_trial_values = ("preferred",)

    def trial_values(self, p, x):
        probabilities = pt.exp(self.log_probability(p, x))
        return super().trial_values(p, x) | {"share": probabilities, "preferred": probabilities}

    def trial_value_labels(self, data, prepared):
        return {"preferred": data.labels}


@pytest.mark.parametrize("values_per_task", [1, 10**6])
def test_trial_values_summarize_a_loop(monkeypatch, values_per_task):
    monkeypatch.setattr(trial_values, "VALUES_PER_TASK", values_per_task)
    table = trial_values.tabulate_trial_values(make_predictive(FRAME, Reporting()))
    probabilities, errors = map(np.array, zip(*(run_loop(FRAME, i) for i in range(3)), strict=True))
    assert table["trial"].tolist() == FRAME["trial"].tolist()
    np.testing.assert_allclose(table["prediction_error"], errors.mean(axis=0))
    np.testing.assert_allclose(table["prediction_error_upper"], np.quantile(errors, 0.975, axis=0))
    means = probabilities.mean(axis=0)
    np.testing.assert_allclose(table[["share_1", "share_2"]], means)
    np.testing.assert_allclose(table["preferred_probability"], means.max(axis=1))
    assert table["preferred"].tolist() == ["AB"[index] for index in means.argmax(axis=1)]


@dataclass(frozen=True, kw_only=True)
class Faulty(RescorlaWagner):
    fault: str = ""

    def initialize_state(self, p, x):
        return super().initialize_state(p, x) | ({"reward": 0} if self.fault == "name" else {})

    def log_probability(self, p, x):
        return x.observed if self.fault == "peek" else super().log_probability(p, x)

    def update_state(self, p, x):
        return {"axes": {"value": x.reward}, "typo": {"valeu": x.value}}.get(self.fault, {})


@pytest.mark.parametrize(
    ("fault", "message"),
    [("name", "name of an input"), ("peek", "observed"), ("axes", "2 axes"), ("typo", "valeu")],
)
def test_faults_are_named(fault, message):
    with pytest.raises((cogfit.InputError, AttributeError), match=message):
        make_predictive(FRAME, Faulty(fault=fault)).probabilities()


@dataclass(frozen=True, kw_only=True)
class Counting(RescorlaWagner):
    """Its state starts from a scalar, and from a parameter that all rows may share."""

    def initialize_state(self, p, x):
        return {"elapsed": 0, "value": p.rate[:, None] * np.array([1.0, 0.0])}

    def update_state(self, p, x):
        return {"elapsed": x.elapsed + p.gain}

    def trial_values(self, p, x):
        return {"total": x.elapsed + x.value[:, 0]}


@pytest.mark.parametrize("pooled", [True, False])
def test_initial_state_is_broadcast_to_the_sequences(pooled):
    likelihood = Likelihood(Counting(pooled=pooled), cogfit.read(FRAME))
    tables = {name: values[0, : 1 if pooled else 2] for name, values in VALUES.items()}
    inputs = GraphInputs(make_shared_variables(tables), make_shared_variables(likelihood.cells), {})
    total = likelihood.theory.build_trial_values(*build_arguments(likelihood, inputs))["total"]
    subject = FRAME["subject"].to_numpy() * (not pooled)
    expected = tables["rate"][subject] + tables["gain"][subject] * (FRAME["trial"] - 1)
    np.testing.assert_allclose(total.eval(mode=INTERPRETED_MODE)[likelihood.cell_of_row], expected)
