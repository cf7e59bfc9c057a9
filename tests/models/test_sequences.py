"""The contract for sequential theories, against a plain loop."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from scipy.special import expit

import cogfit
from cogfit.analyses.plots.figures import draw_panels
from cogfit.inference.prediction.new_data import apply_to_new_data
from cogfit.inference.prediction.predictive_check import run_predictive_check
from cogfit.inference.scoring import scores
from cogfit.models import Parameter, Theory
from cogfit.models.kernel.compilation import INTERPRETED_MODE
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.likelihood.evaluator import Evaluator
from cogfit.models.likelihood.pymc_model import build_model

PULLS = {"follow": 0.8, "repeat": 1.5}
DRAW = {name: np.array([value]) for name, value in PULLS.items()}


def get_previous_sign(codes, is_first):
    return pt.where(is_first, 0, pt.roll(pt.where(codes < 0, 0, 2 * codes - 1), 1))


@dataclass(frozen=True, kw_only=True)
class Recency(Theory):
    """Drawn to the previous label and to the previous response."""

    sequential = reads_responses = True

    def parameters(self, data):
        return [Parameter(name, "Normal(0, 1)") for name in PULLS]

    def inputs(self, data, prepared):
        return {"label": data.codes("label")}

    def log_probability(self, p, x):
        logit = p.follow * get_previous_sign(x.label, x.is_first)
        logit += p.repeat * get_previous_sign(x.observed, x.is_first)
        return -pt.softplus(pt.stack([logit, -logit], axis=1))

    def generator(self, p, x):
        def draw(rng, label_logits, is_first, repeat):
            responses = np.zeros(len(is_first), dtype=int)
            for row, logit in enumerate(label_logits):
                logit += 0 if is_first[row] else repeat[0] * (2 * responses[row - 1] - 1)
                responses[row] = rng.random() < expit(logit)
            return responses

        return draw, [p.follow * get_previous_sign(x.label, x.is_first), x.is_first, p.repeat]


def make_frame(seed=0, lengths=(9, 1, 14, 6)):
    """Shuffled rows of two subjects' problems, with missed trials and missing feedback."""
    rng = np.random.default_rng(seed)
    sequence = np.arange(len(lengths)).repeat(lengths)
    frame = pd.DataFrame({"subject": sequence // 2, "problem": sequence % 2, "feature_x": 0})
    frame["trial"] = frame.groupby(sequence).cumcount() + 1
    for column in ("label", "response"):
        frame[column] = rng.choice(["A", "B", None], len(frame), p=[0.45, 0.45, 0.1])
    return frame.sample(frac=1, random_state=seed).reset_index(drop=True)


def compute_expected(frame):
    """Rows × labels."""
    signs = {"A": -1, "B": 1}
    probability = np.zeros(len(frame))
    for _, rows in frame.groupby(["subject", "problem"]):
        logit = 0
        for row in rows.sort_values("trial").itertuples():
            probability[row.Index] = expit(logit)
            logit = PULLS["follow"] * signs.get(row.label, 0)
            logit += PULLS["repeat"] * signs.get(row.response, 0)
    return np.column_stack([1 - probability, probability])


def compute_expected_scores(frame, data):
    rows = np.flatnonzero(data.counts)
    return np.log(compute_expected(frame)[rows, data.codes("response")[rows]])


FRAME = make_frame()
DATA = cogfit.read(FRAME, score="trial!=3")
DRAWS = xr.Dataset({name: ("draw", [value] * 2) for name, value in PULLS.items()})


@pytest.fixture(scope="module")
def likelihood():
    return Likelihood(Recency(), DATA)


def test_probabilities_equal_a_loop(likelihood):
    actual = Evaluator(likelihood).compute_probabilities(DRAW)[likelihood.cell_of_row]
    np.testing.assert_allclose(actual, compute_expected(FRAME))


def test_any_subset_of_outcomes_keeps_its_history(likelihood):
    evaluator = Evaluator(likelihood)
    columns = likelihood.outcomes.columns
    expected = evaluator.compute_log_probability(DRAW, columns)
    for indices in (
        [5],
        [7, 7, 2, 20],
        np.arange(len(expected))[::-1],
        np.arange(1, len(expected)),
    ):
        subset = {name: column[indices] for name, column in columns.items()}
        np.testing.assert_allclose(
            evaluator.compute_log_probability(DRAW, subset), expected[indices]
        )


@pytest.mark.parametrize("values_per_task", [6, 1000])
def test_held_out_rows_are_scored_with_their_history(likelihood, monkeypatch, values_per_task):
    monkeypatch.setattr(scores, "VALUES_PER_TASK", values_per_task)
    is_held_out = (FRAME["trial"] > 1) & (FRAME["problem"] == 0)
    held_out = likelihood.replace_counts(DATA.counts * is_held_out.to_numpy())
    actual = scores.compute_log_predictive(held_out, DRAWS)
    np.testing.assert_allclose(actual, compute_expected_scores(FRAME, held_out.data))


@pytest.mark.parametrize("pointwise", [True, False])
def test_pymc_model_sums_the_scored_rows(likelihood, pointwise):
    model = build_model(likelihood, pointwise=pointwise)
    actual = model.compile_logp(model.observed_RVs, mode=INTERPRETED_MODE)(PULLS)
    assert actual == pytest.approx(compute_expected_scores(FRAME, DATA).sum())


def test_pymc_model_takes_the_history_from_its_value(likelihood):
    reversed_responses = FRAME["response"].map({"A": "B", "B": "A"})
    frame = FRAME.assign(response=reversed_responses.where(DATA.counts > 0, FRAME["response"]))
    other = Likelihood(Recency(), cogfit.read(frame, score="trial!=3"))
    counts = other.layout.pack_observed(other.scored_responses, other.cells["offered"])
    model = Recency(fix=PULLS).build(DATA)
    value = pt.lmatrix()
    actual = pm.logp(model["response"], value).sum().eval({value: counts}, mode=INTERPRETED_MODE)
    assert actual == pytest.approx(compute_expected_scores(frame, other.data).sum())


def test_new_trials_have_their_own_history(likelihood):
    frame = make_frame(seed=1, lengths=(4, 7))
    new, _ = apply_to_new_data(likelihood, DRAWS, cogfit.read(frame), 0, new_subjects=False)
    actual = scores.compute_log_predictive(new, DRAWS)
    np.testing.assert_allclose(actual, compute_expected_scores(frame, new.data))


def test_simulation_follows_its_own_responses():
    frame = pd.DataFrame({"feature_x": 0, "label": ["A", "B"] * 2000, "response": "A"})
    design = cogfit.read(frame.assign(block=frame.index % 4), score="block>0")
    simulated = cogfit.simulate(Recency(), design, values={"follow": 0, "repeat": 1.5})
    assert simulated.counts.tolist() == design.counts.tolist()
    repeats = np.diff(simulated.codes("response")) == 0
    assert repeats.mean() == pytest.approx(expit(1.5), abs=0.025)


def test_rows_with_several_trials_are_refused():
    data = cogfit.read(
        pd.DataFrame({"response": ["A", "B"], "label": "A", "count": 2}), keep="label"
    )
    with pytest.raises(cogfit.InputError, match="own row"):
        Likelihood(Recency(), data)


def test_predictive_check_has_the_learning_curve_and_transfer():
    design = cogfit.design("five-four", subjects=3, blocks=4, test_blocks=2)
    data = cogfit.simulate(Recency(), design, values=PULLS)
    predictive = cogfit.prior_predictive(Recency(), data, draws=20)
    table = run_predictive_check(predictive).table.set_index("summary")
    rows = data.rows.assign(is_correct=data.codes("response") == data.codes("label"))
    expected = rows.query("7 <= trial <= 12")["is_correct"].mean()
    assert table.loc["accuracy in trials 7 to 12", "observed"] == pytest.approx(expected)
    assert table.loc["share of response A for the item A1 without feedback", "trials"] == 6
    assert len(table) < 120


@pytest.mark.parametrize(("item_count", "x_label"), [(3, "Item (x)"), (40, "feature_x")])
def test_plots_show_learning_and_transfer(item_count, x_label):
    frame = pd.DataFrame({"feature_x": np.arange(80) % item_count, "condition": ["p", "q"] * 40})
    frame = frame.assign(subject=frame["condition"], label=["A", "A", "B", "B"] * 10 + [None] * 40)
    data = cogfit.read(frame.assign(response=["A"] * 20 + ["B"] * 60))
    panels = draw_panels({"recency": cogfit.prior_predictive(Recency(), data, draws=5)})
    curves, transfer = next(panels).figure, next(panels).figure
    assert [axes.get_title() for axes in curves.axes] == ["p", "q"]
    np.testing.assert_allclose(curves.axes[0].lines[-1].get_xdata(), np.arange(1.5, 20, 2))
    assert transfer.get_supxlabel() == x_label
    assert np.nanmax(transfer.axes[0].lines[-1].get_ydata()) == 0


def test_pymc_model_draws_one_response_for_each_scored_row(likelihood):
    counts = pm.draw(Recency(fix=PULLS).build(DATA)["response"], mode=INTERPRETED_MODE)
    assert counts.sum(axis=1)[likelihood.cell_of_row].tolist() == DATA.counts.tolist()
