"""Fits with formulas, on simulated data."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

import cogfit
from cogfit.cli.commands import main
from cogfit.inference.regression.bayes_factors import estimate_log_density_at_zero
from cogfit.models import Luce, Weighted

SUBJECT_COUNT = 40
TRIAL_COUNT = 60
FORMULA = "sensitivity ~ trial + scale(age) + (1 | subject)"
THEORY = Luce(formulas=[FORMULA], vary={"bias": "subject"}, correlate=True)


@pytest.fixture(scope="module")
def frame():
    """Log sensitivity rises by 1 over the trials, and correlates 0.8 with bias. Age is inert."""
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(SUBJECT_COUNT), TRIAL_COUNT)
    trial = np.tile(np.arange(1, TRIAL_COUNT + 1), SUBJECT_COUNT)
    effects = 0.6 * rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], SUBJECT_COUNT)[subject]
    evidence = rng.choice([-2, -1, 1, 2], len(subject))
    sensitivity = np.exp(effects[:, 0] + (trial - trial.mean()) / (TRIAL_COUNT - 1))
    is_a = rng.random(len(subject)) < expit(sensitivity * evidence + effects[:, 1])
    columns = {"subject": subject, "trial": trial, "evidence_A": evidence, "evidence_B": 0}
    age = rng.integers(20, 70, SUBJECT_COUNT)[subject]
    return pd.DataFrame(columns).assign(age=age, response=np.where(is_a, "A", "B"), name="private")


@pytest.fixture(scope="module")
def fit(frame):
    return cogfit.fit(THEORY, cogfit.read(frame), seed=1, draws=500, progress=False)


def test_trend_and_correlation_are_recovered(fit):
    assert fit.converged
    assert fit.sample_stats["n_steps"].mean() < 16
    estimates = fit.summary().set_index("term")
    expected = {"trial": 1 / 59, "scale(age)": 0, "sensitivity & bias[A] | subject": 0.8}
    for term, value in expected.items():
        assert estimates.loc[term, "lower"] < value < estimates.loc[term, "upper"]
    assert estimates.loc["sensitivity & bias[A] | subject", "lower"] > 0
    factors = fit.bayes_factors().set_index("term")["bayes_factor"]
    assert factors["trial"] > 100
    assert factors["scale(age)"] < 1


def test_effects_and_contrasts_are_on_the_natural_scale(fit):
    slope = fit.draws["sensitivity_coefficient"].to_numpy()[:, 0]
    first, last = (fit.draws["sensitivity"].to_numpy() * np.exp(slope * x) for x in (-29.5, 29.5))
    curve = fit.effects().query("predictor == 'trial'")["mean"].to_numpy()
    np.testing.assert_allclose(curve[[0, -1]], [first.mean(), last.mean()])
    contrast = fit.contrasts().iloc[0]
    assert contrast["contrast"] == "60 − 1"
    assert contrast["mean"] == pytest.approx((last - first).mean())


def test_loo_uses_each_trials_own_value(fit, frame):
    draws = fit.draws
    trial, age = draws["sensitivity_coefficient"].to_numpy().T[:, :, None]
    log_sensitivity = (
        np.log(draws["sensitivity"].to_numpy())[:, None]
        + trial * (frame["trial"] - 30.5).to_numpy()
        + age * np.asarray(stats.zscore(frame["age"]))
        + draws["sensitivity_subject_effect"].to_numpy()[:, frame["subject"], 0]
    )
    bias = 2 * draws["bias_by_subject"].to_numpy()[:, frame["subject"], 0]
    logit = np.exp(log_sensitivity) * frame["evidence_A"].to_numpy() + bias
    expected = np.log(expit(np.where(frame["response"] == "A", logit, -logit)).mean(axis=0))
    np.testing.assert_allclose(fit.pointwise()["lppd"], expected)
    assert max(variable[0, 0].size for variable in fit.posterior.values()) < 100


def test_saved_fit_predicts_new_people_and_covariates(fit, tmp_path):
    loaded = cogfit.load(fit.save(tmp_path / "fit.nc"))
    assert "name" not in loaded.data
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    pd.testing.assert_frame_equal(loaded.bayes_factors(), fit.bayes_factors())
    new = pd.DataFrame({"trial": [1, 90], "age": 45, "evidence_A": 1, "evidence_B": 0})
    early, late = loaded.predict(new, by="trial").query("response == 'A'")["predicted"]
    assert 0.55 < early < 0.7
    assert late > 0.8
    with pytest.raises(cogfit.InputError, match="'age'"):
        loaded.predict(new.drop(columns="age"))


def test_command_line_writes_terms_effects_and_bayes_factors(fit, frame, tmp_path):
    frame.to_csv(tmp_path / "trials.csv", index=False)
    output_directory = tmp_path / "results"
    arguments = ["fit", tmp_path / "trials.csv", "--model", "luce", "--out", output_directory]
    arguments += ["--formula", FORMULA, "--vary", "bias=subject", "--correlate", "--draws", 300]
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    estimates = pd.read_csv(output_directory / "parameters.csv").set_index("parameter")
    assert estimates.loc["sensitivity_coefficient", "term"].tolist() == ["trial", "scale(age)"]
    assert estimates.loc["correlation", "mean"] > 0.3
    assert pd.read_csv(output_directory / "bayes_factors.csv")["prior"][1] == "Normal(0, 1)"
    assert (output_directory / "effects_luce.png").exists()


@pytest.mark.slow
def test_cross_validation_and_recovery_accept_formulas(fit, frame):
    comparison = cogfit.cross_validate(
        [THEORY, Luce()], frame, folds=2, draws=300, chains=2, progress=False
    )
    assert comparison["model"].iloc[0] == THEORY.title
    values = {"sensitivity_coefficient[trial]": 0.02, "correlation": 0.5}
    recovery = cogfit.recover(THEORY, frame, datasets=2, values=values, progress=False)
    rows = recovery.estimates.query("parameter == 'sensitivity_coefficient[trial]'")
    np.testing.assert_allclose(rows["true"], 0.02)
    np.testing.assert_allclose(rows["mean"], 0.02, atol=0.012)


def test_pooled_weights_are_the_multinomial_logit():
    rng = np.random.default_rng(1)
    attributes = rng.uniform(0, 1, (1500, 3, 2)) * [5000, 2]
    response = (attributes @ [-6e-4, 0.8] + rng.gumbel(size=(1500, 3))).argmax(axis=1)
    columns = [f"{name}_{label}" for label in "ABC" for name in ("price", "size")]
    frame = pd.DataFrame(attributes.reshape(-1, 6), columns=columns)
    data = cogfit.read(
        frame.assign(response=np.array([*"ABC"])[response]), attributes=["price", "size"]
    )

    def compute_loss(weights):
        utility = attributes @ (weights * [1e-3, 1])
        return -log_softmax(utility, axis=1)[np.arange(1500), response].sum()

    expected = minimize(compute_loss, np.zeros(2)).x * [1e-3, 1]
    fit = cogfit.fit(Luce(), data, seed=1, draws=500, progress=False)
    assert isinstance(fit.theory.magnitudes, Weighted)
    estimates = fit.summary()
    assert estimates["item"].tolist() == ["price", "size"]
    assert (np.abs(estimates["mean"] - expected) < 0.15 * estimates["sd"]).all()


@pytest.mark.parametrize(
    ("distribution", "tolerance", "expected_method"),
    [
        (stats.norm(0.3, 0.2), 0.1, "kernel density"),
        (stats.skewnorm(4, -0.5), 0.1, "kernel density"),
        (stats.norm(4.2), 0.5, "normal approximation"),
        (stats.multivariate_normal([1, 0.1], [[1, 0.15], [0.15, 0.04]]), 0.15, "kernel density"),
    ],
)
def test_density_at_zero_matches_the_exact_one(distribution, tolerance, expected_method):
    values = distribution.rvs(size=4000, random_state=0).reshape(4000, -1)
    actual, method = estimate_log_density_at_zero(values)
    assert actual == pytest.approx(distribution.logpdf(np.zeros(values.shape[1])), abs=tolerance)
    assert method == expected_method
