"""The omnibus check flags wrong theories, spares true ones, and gives each miss its size."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import cogfit
from cogfit.inference.prediction.predictive_check import run_predictive_check
from cogfit.models import EqualVariance, Luce, Search, SimpleBoolean, Thurstone

VALUES = {"sensitivity": 0.8, "sensitivity_spread": 0.3}


def fit_theory(theory, data, **settings):
    return cogfit.fit(theory, data, seed=1, progress=False, **settings)


def make_menus():
    return cogfit.design("menus", subjects=5, options=3, stimuli=8, repeats=20)


@pytest.fixture(scope="module")
def biased_fits():
    values = VALUES | {"bias": [0.4, -0.2, -0.2]}
    data = cogfit.simulate(Luce(bias=True), make_menus(), values=values, seed=1)
    return [fit_theory(theory, data) for theory in (Luce(), Thurstone(), Luce(bias=True))]


def test_missing_response_bias_is_flagged(biased_fits):
    comparison = cogfit.compare(biased_fits[:2], progress=False)
    assert (comparison["predictive_p"] < 0.05).all()
    assert "does not fit these data" in comparison.conclusion
    assert "largest miss is share of response A," in comparison.conclusion
    worst = biased_fits[0].predictive_check.table.iloc[0]
    data = biased_fits[0].data
    chosen_count = data.counts[data.codes("response") == 0].sum()
    assert worst["trials"] == data.counts[data.offered[:, 0]].sum()
    assert worst["observed"] == pytest.approx(chosen_count / worst["trials"])


def test_generating_theory_is_not_flagged(biased_fits):
    comparison = cogfit.compare(biased_fits, progress=False)
    assert (comparison["predictive_p"] >= 0.05).tolist() == [True, False, False]
    assert "luce(bias=True) fits" in comparison.conclusion


def test_report_lists_summaries_worst_first(biased_fits, tmp_path):
    page = cogfit.report(biased_fits[:2], tmp_path).read_text(encoding="utf-8")
    checks = pd.read_csv(tmp_path / "predictive_checks.csv")
    assert checks["z"].abs().is_monotonic_decreasing
    assert set(checks["model"]) == {"luce", "thurstone"}
    assert pd.read_csv(tmp_path / "comparison.csv")["predictive_p"].max() < 0.05
    assert "does not fit these data" in page
    assert "does not fit these data" in repr(biased_fits[0])


def test_comparison_keeps_conclusion_after_rounding_and_in_html(biased_fits):
    comparison = cogfit.compare(biased_fits, progress=False)
    rounded = comparison.round(1)
    assert rounded.winner == comparison.winner == "luce(bias=True)"
    assert comparison.conclusion in repr(rounded)
    assert "predicts these data best" in rounded._repr_html_()
    assert "elpd_loo" in repr(comparison.describe().T)


def test_trivial_miss_in_huge_data_is_called_small():
    lead = np.array([-1.0, 0.0, 1.0])
    counts = np.round(10**6 * expit(lead + 0.02))
    frame = pd.DataFrame(
        {
            "evidence_A": np.tile(lead, 2),
            "evidence_B": 0,
            "response": np.repeat(["A", "B"], 3),
            "count": np.r_[counts, 10**6 - counts],
        }
    )
    fit = fit_theory(Luce(), frame)
    assert fit.predictive_check.p < 0.05
    assert "every miss that stands out from chance is small" in fit.conclusion
    assert "(off by 0.004)" in fit.conclusion


@pytest.mark.parametrize(
    ("theory", "make_design"),
    [
        (Luce(fix={"sensitivity": 2.0}), make_menus),
        (
            EqualVariance(
                fix={
                    "variance_scale": 4,
                    "drift_exponent": 0.7,
                    "boundary": 1.5,
                    "nondecision_time": 0.3,
                    "start_point": 0.5,
                    "lapse": 0.02,
                }
            ),
            lambda: cogfit.design("comparison", subjects=2, numbers=(1, 2, 4), repeats=8),
        ),
    ],
    ids=["choices", "times"],
)
def test_p_is_uniform_when_parameters_are_known(theory, make_design):
    experiments = cogfit.prior_predictive(
        theory, make_design(), draws=100, seed=1000
    ).iterate_experiments()
    p_values = np.array(
        [
            run_predictive_check(cogfit.prior_predictive(theory, data, draws=39, seed=seed)).p
            for seed, data in enumerate(experiments)
        ]
    )
    # The limits are the 99.9% ranges for 100 uniform values.
    assert p_values.mean() == pytest.approx(0.5125, abs=0.095)
    assert (p_values <= 0.05).sum() <= 13


@pytest.mark.slow
def test_at_most_five_of_100_data_sets_from_the_fitted_theory_are_flagged():
    source = fit_theory(Luce(), cogfit.simulate(Luce(), make_menus(), values=VALUES, seed=2))
    p_values = [
        fit_theory(Luce(), data, draws=250, chains=2, retries=0).predictive_check.p
        for data in source.predictive(draws=100).iterate_experiments()
    ]
    assert np.less(p_values, 0.05).sum() <= 5


def test_learner_without_memory_decay_misses_the_learning_curves():
    search = Search(combinations=5000, steps=100, persistence=2, hypotheses=8, doublings=1)
    design = cogfit.design("piantadosi2010", subjects=40, sets=12, concepts=["circle or blue"])

    def make_learner(memory_decay):
        fixed = {"reliability": 0.8, "lapse": 0.1, "memory_decay": memory_decay}
        return SimpleBoolean(search=search, fix=fixed)

    data = cogfit.simulate(make_learner(2.5), design, seed=1)
    right, wrong = (
        run_predictive_check(cogfit.prior_predictive(make_learner(decay), data, draws=200))
        for decay in (2.5, 0.0)
    )
    assert wrong.p < 0.05 < right.p
    curve = wrong.table[wrong.table["summary"].str.startswith("accuracy in set")]
    assert len(curve) == 12
    assert curve["p"].min() < 0.05


@pytest.mark.slow
@pytest.mark.real_data("rouder2005")
def test_proportional_drift_misses_accuracy_at_distance_1():
    theory = EqualVariance(fix={"drift_exponent": 1})
    fit = fit_theory(theory, cogfit.datasets.load("rouder2005"), draws=200, chains=2, retries=0)
    assert fit.predictive_check.p < 0.05
    miss = "accuracy at distance 1, 0.86 predicted against 0.97 observed"
    assert f"Its largest miss is {miss}" in fit.conclusion


def test_probabilities_of_timed_theory_match_its_simulations():
    design = cogfit.design("comparison", subjects=1, numbers=(1, 2), repeats=2000)
    predictive = cogfit.prior_predictive(cogfit.models.EqualVariance(), design, draws=2)
    expected = predictive.table([])["predicted"]
    actual = np.average(predictive.probabilities(), axis=0, weights=design.counts)
    np.testing.assert_allclose(actual, expected, atol=0.015)
