"""Fits saved by the released commit give the values that it gave."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cogfit
from cogfit.inference.storage.migrations import migrate_header

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "fixtures/format_1"
EXPECTED = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module", params=EXPECTED)
def name(request):
    return request.param


@pytest.fixture(scope="module", params=["as released", "saved again"])
def fit(request, name, tmp_path_factory):
    loaded = cogfit.load(FIXTURE_DIRECTORY / f"{name}.nc")
    if request.param == "as released":
        return loaded
    return cogfit.load(loaded.save(tmp_path_factory.mktemp("fits") / "fit.nc"))


def test_estimates_and_priors_are_preserved(name, fit):
    expected = EXPECTED[name]
    summary = fit.summary()
    assert fit.verdict == expected["verdict"]
    assert fit.data.trials == expected["trials"]
    assert summary["parameter"].tolist() == expected["parameters"]
    np.testing.assert_allclose(summary["mean"], expected["means"])
    sensitivity = fit.prior_sensitivity()["prior"]
    np.testing.assert_allclose(sensitivity, expected["prior_sensitivity"], atol=0.002)


def test_stored_loo_is_preserved_and_matches_current_likelihood(name, fit):
    assert fit.loo().elpd == pytest.approx(EXPECTED[name]["elpd_loo"])
    assert fit.waic()["elpd"] == pytest.approx(EXPECTED[name]["elpd_waic"])
    log_likelihood = fit.to_arviz().log_likelihood["response"].sum("trial")
    np.testing.assert_allclose(log_likelihood.to_numpy().ravel(), fit.scores.total, atol=1e-5)


@pytest.mark.parametrize("new_subjects", [False, True])
def test_predictions_are_preserved(name, fit, new_subjects):
    expected = EXPECTED[name]["predicted_for_new_subjects" if new_subjects else "predicted"]
    predicted = fit.predict(draws=100, new_subjects=new_subjects)["predicted"]
    # Shares of timed responses are means of 600 simulated trials, with an SD of up to 0.02.
    np.testing.assert_allclose(predicted, expected, atol=0.09 if fit.timed else 1e-8)


def test_report_is_written(name, tmp_path):
    fit = cogfit.load(FIXTURE_DIRECTORY / f"{name}.nc")
    page = cogfit.report(fit, tmp_path).read_text(encoding="utf-8")
    estimates = pd.read_csv(tmp_path / "parameters.csv")
    np.testing.assert_allclose(estimates["mean"], EXPECTED[name]["means"])
    assert "These data are simulated" in page
    assert "Its largest miss is" in page


def test_timed_fit_keeps_proportional_drift():
    assert cogfit.load(FIXTURE_DIRECTORY / "timed-bartlet.nc").theory.fix == {"drift_exponent": 1}
    assert cogfit.load(FIXTURE_DIRECTORY / "learned-bartlet.nc").theory.fix == {}


def test_migration_covers_a_users_subclass_and_keeps_its_options():
    options = "label='α, fix={}', outcome='rt', anchor=None, learner=magnitude_learner(seed=0)"
    spec = f"my-theory(fix={{'lapse': {{'é': 0.1}}}}, {options})"
    header = migrate_header({"spec": spec, "priors": {"parameter": [], "prior": []}}, 1)
    fixed = {"lapse": {"é": 0.1}, "drift_exponent": 1}
    assert header["spec"] == f"my-theory(fix={fixed}, {options})"
