"""The timed decision rules on tables: drifts, deadlines, and scores on choices alone."""

from dataclasses import dataclass, replace

import arviz as az
import numpy as np
import pytest
from helpers import make_design
from scipy.special import expit, logsumexp

import cogfit
from cogfit.inference.comparison.holdout import score_held_out
from cogfit.inference.comparison.ranking import rank_fits
from cogfit.inference.scoring.choices import score_choices
from cogfit.models import Bartlet, Diffusion, EqualVariance, Lba, Luce, RacingDiffusion
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.likelihood.evaluator import Evaluator

SETTINGS = {"draws": 300, "tune": 200, "chains": 2, "retries": 0, "progress": False, "seed": 1}
RACE_VALUES = {"sensitivity": 0.8, "base_drift": 1.2, "threshold": 1.5, "nondecision_time": 0.3}
EVIDENCE = np.array([[3.0, 1.0, 2.0], [0.0, 1.0, 5.0], [4.0, 2.0, 4.5]])
PAIRS = np.array([[1, 1, 0], [1, 0, 1], [0, 1, 1]], dtype=bool)


def make_predictive(theory, design):
    """For a theory whose parameters are all fixed."""
    predictive = cogfit.prior_predictive(theory, design, draws=1)
    draw = {name: np.array(table[0]) for name, table in predictive.values.items()}
    return predictive, predictive.evaluator.compute_probabilities(draw)


def test_diffusion_has_the_choice_probabilities_of_its_closed_form():
    bias = np.array([0.3, -0.1, -0.2])
    values = {"sensitivity": 0.5, "boundary": 2.0, "nondecision_time": 0.3, "sum_effect": 0.2}
    theory = Diffusion(
        lapse=False, nondecision_range=False, typical_magnitude=2, fix=values | {"bias": bias}
    )
    predictive, actual = make_predictive(theory, make_design(EVIDENCE, PAIRS, count=20_000))
    utility = 0.5 * (EVIDENCE[PAIRS].reshape(3, 2) - 2)
    scaled_drift = 2.0 * np.diff(utility)[:, 0] * np.exp(0.2 * utility.sum(axis=1))
    start = expit(np.diff(bias[np.nonzero(PAIRS)[1]].reshape(3, 2))[:, 0])
    expected = np.expm1(-2 * scaled_drift * start) / np.expm1(-2 * scaled_drift)
    np.testing.assert_allclose(actual[PAIRS].reshape(3, 2)[:, 1], expected, atol=2e-4)
    shares = predictive.table("options")["predicted"]
    np.testing.assert_allclose(shares, actual[PAIRS], atol=0.015)


@pytest.mark.parametrize("rule", [RacingDiffusion, Lba])
def test_race_depends_on_magnitudes_relative_to_the_menu(rule):
    values = RACE_VALUES | {"lapse": 0.05} | ({"start_range": 0.5} if rule is Lba else {})
    evidence = np.vstack([EVIDENCE[0], EVIDENCE[0] + 10, EVIDENCE[0], [3, 1, 99]])
    menus = np.array([[1, 1, 1], [1, 1, 1], [1, 1, 0], [1, 1, 0]], dtype=bool)
    design = make_design(evidence, menus, count=20_000, stimulus=list("abcd"))
    predictive, actual = make_predictive(rule(fix=values), design)
    actual = actual[predictive.likelihood.cell_of_row]
    np.testing.assert_allclose(actual[0::2], actual[1::2], atol=1e-9)
    assert actual[0, 0] > actual[0, 2] > actual[0, 1]
    shares = predictive.table("stimulus")["predicted"]
    np.testing.assert_allclose(shares, actual[menus], atol=0.015)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Diffusion().describe(make_design(EVIDENCE)), "Use racing-diffusion or lba"),
        (lambda: Lba(typical_magnitude=1), "no effect without sum_effect"),
        (lambda: Lba(fix={"nondecision_time": 300}), "is in seconds"),
        (lambda: Bartlet(response="lba", outcome="choice"), "predicts times"),
        (lambda: Bartlet(response="lba", drift_sd=True), "needs outcome=rt and response=diffusion"),
    ],
)
def test_options_without_an_effect_are_rejected(build, message):
    with pytest.raises(cogfit.InputError, match=message):
        build()


def test_settings_enable_variability():
    design = cogfit.design("comparison", subjects=2)
    theory = EqualVariance(fix={"drift_sd": 0.5}, nondecision_range=False, pooled=True)
    names = set(theory.describe(design)["parameter"])
    assert names & {"drift_sd", "nondecision_range", "start_range"} == {"drift_sd"}


@pytest.mark.parametrize("response", ["racing-diffusion", "lba"])
def test_race_of_a_comparison_favors_the_correct_item(response):
    design = cogfit.design("comparison", subjects=1, numbers=(1, 9), questions="more", repeats=500)
    values = {"variance_scale": 16.0, "start_point": 0.5}
    rows = cogfit.simulate(EqualVariance(response=response), design, values=values).rows
    assert ((rows["response"] == "right") == (rows["right"] > rows["left"])).mean() > 0.75


@pytest.fixture(scope="module")
def censored_data():
    """Simulated trials, of which those slower than 1.3 s are recorded without a response."""
    design = cogfit.design("menus", subjects=1, options=3, stimuli=8, repeats=60)
    values = RACE_VALUES | {"lapse": 0.02}
    rows = cogfit.simulate(RacingDiffusion(), design, values=values, seed=1).rows
    is_late = rows["rt"] > 1.3
    rows = rows.assign(response=rows["response"].mask(is_late), rt=rows["rt"].mask(is_late))
    return cogfit.read(rows, deadline=1.3)


@pytest.fixture(scope="module")
def censored_fit(censored_data):
    return cogfit.fit(RacingDiffusion(), censored_data, **SETTINGS)


def test_missed_trials_are_scored_and_simulated(censored_data, censored_fit, tmp_path):
    fit = cogfit.load(censored_fit.save(tmp_path / "fit.nc"))
    missed_share = 1 - censored_data.trials / 480
    assert missed_share > 0.1
    assert fit.data.trials == fit.loo().n_data_points == 480
    estimates = fit.summary().set_index("parameter")
    for name, value in RACE_VALUES.items():
        assert abs(estimates["mean"][name] - value) < 3 * estimates["sd"][name]
    tree = fit.to_arviz()
    assert fit.loo().elpd == pytest.approx(az.loo(tree).elpd, abs=0.05)
    simulated_share = float((tree.posterior_predictive["response"] < 0).mean())
    assert simulated_share == pytest.approx(missed_share, abs=0.02)
    simulated = cogfit.simulate(fit.theory, censored_data, values=RACE_VALUES)
    assert Likelihood(fit.theory, simulated).data.trials == 480
    assert Likelihood(Luce(), simulated).data.trials == simulated.rows["response"].count() < 450


def test_theory_without_a_survival_function_rejects_a_deadline(censored_data):
    @dataclass(frozen=True, kw_only=True)
    class Uncensored(RacingDiffusion):
        def prepare(self, data):
            return {}

    with pytest.raises(cogfit.InputError, match="without --deadline"):
        Likelihood(Uncensored(), censored_data)


def test_choice_scores_match_importance_sampling_and_a_refit(censored_fit):
    fit = censored_fit
    likelihood = fit.likelihood
    rows = score_choices(likelihood, fit.draws, fit.scores).rows
    row = rows["elpd_loo"].idxmin()
    cell = likelihood.cell_of_row[[row]]
    response = fit.data.codes("response")[[row]]
    columns = likelihood.select_cells(
        cell, {"response": response, "rt": fit.data.rows["rt"][[row]]}
    )
    evaluator = Evaluator(likelihood)
    draws = [
        {name: np.array([fit.draws[name].values[index]]) for name in fit.draws}
        for index in range(fit.draws.sizes["draw"])
    ]
    joint = np.array([evaluator.compute_log_probability(draw, columns)[0] for draw in draws])
    choice = [evaluator.integrate_probabilities(draw, cell)[0, response[0]] for draw in draws]
    expected = logsumexp(np.log(choice) - joint) - logsumexp(-joint)
    assert rows["elpd_loo"][row] == pytest.approx(expected, abs=0.03)
    held_counts = np.bincount([row], minlength=len(fit.data))
    refit = score_held_out(likelihood, held_counts, fit.sampling, 2, "choice")
    assert rows["elpd_loo"][row] == pytest.approx(refit["elpd"][0], abs=0.06)


def test_timed_theory_is_compared_with_luce_on_common_choices(censored_data, censored_fit):
    fits = [censored_fit, cogfit.fit(Luce(), censored_data, **SETTINGS)]
    with pytest.raises(cogfit.InputError, match="outcome='choice'"):
        cogfit.compare(fits)
    comparison = rank_fits(fits, outcome="choice", progress=False)
    elpd = comparison.set_index("model")["elpd_loo"]
    assert comparison.pointwise_elpd.counts.sum() == censored_data.trials
    assert elpd["luce"] == pytest.approx(fits[1].loo().elpd)
    assert elpd["racing-diffusion"] == pytest.approx(elpd["luce"], abs=6)
    other_data = censored_data.assign(evidence_A=censored_data.rows["evidence_A"] + 1)
    with pytest.raises(cogfit.InputError, match="different data"):
        cogfit.compare([fits[0], replace(fits[1], data=other_data)], outcome="choice")
