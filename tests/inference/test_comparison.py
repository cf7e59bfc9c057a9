from dataclasses import replace

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from scipy.optimize import minimize_scalar
from scipy.special import expit

import cogfit
from cogfit import InputError
from cogfit.inference.scoring.psis import compute_pointwise_scores
from cogfit.models import Luce, Thurstone


def fit_theories(data, *theories, **settings):
    return [cogfit.fit(theory, data, seed=1, progress=False, **settings) for theory in theories]


@pytest.mark.parametrize("spread", [0.05, 1.0, 3.0])
def test_psis_equals_arviz(spread):
    values = -np.abs(np.random.default_rng(0).standard_t(5, (2, 1000, 12)) * spread)
    dataset = xr.Dataset({"y": (("chain", "draw", "trial"), values)})
    expected = az.loo(
        xr.DataTree.from_dict({"posterior": dataset, "log_likelihood": dataset}),
        pointwise=True,
        reff=0.7,
    )
    actual = compute_pointwise_scores(values.reshape(-1, 12).T, 0.7)
    np.testing.assert_allclose(actual["elpd_loo"], expected.elpd_i, atol=1e-8)
    np.testing.assert_allclose(actual["pareto_k"], expected.pareto_k, atol=1e-8)


@pytest.mark.parametrize("source", [0, 1])
@pytest.mark.slow
def test_generating_rule_wins_on_large_data(source):
    rules = (Luce(), Thurstone())
    design = cogfit.design("menus", options=5, repeats=200)
    data = cogfit.simulate(
        rules[source], design, values={"sensitivity": 1, "sensitivity_spread": 0.3}
    )
    result = cogfit.compare(fit_theories(data, *rules), progress=False)
    assert result.winner == result["model"][0] == rules[source].title
    assert result["weight"][0] > 0.8


@pytest.fixture(scope="module")
def example():
    return fit_theories(cogfit.datasets.load("example"), Luce(pooled=True), Thurstone(pooled=True))


def test_standard_errors_and_weights_match_definitions(example):
    result = cogfit.compare(example, progress=False)
    best, rival = (fit.pointwise()["elpd_loo"] for fit in result.fits)
    by_subject = (rival - best).groupby(example[0].data.rows["subject"]).sum()
    assert result["diff_se"][1] == pytest.approx(by_subject.std() * np.sqrt(12))
    np.testing.assert_allclose(result.by("subject")["elpd_diff"], by_subject)
    optimum = minimize_scalar(
        lambda w: -np.log(w * np.exp(best) + (1 - w) * np.exp(rival)).sum(), bounds=(0, 1)
    )
    assert result["weight"][0] == pytest.approx(optimum.x, abs=1e-3)


def test_standard_error_is_over_trials_with_few_subjects(example):
    data = example[0].data
    subset = data.subset(data.codes("subject") < 3)
    result = cogfit.compare(fit_theories(subset, *(fit.theory for fit in example)), progress=False)
    best, rival = (fit.pointwise()["elpd_loo"] for fit in result.fits)
    assert result["diff_se"][1] == pytest.approx((rival - best).std(ddof=0) * np.sqrt(len(best)))
    assert "these people only" in result.conclusion
    with pytest.raises(InputError, match="different data"):
        cogfit.compare([replace(example[0], name="all"), result.fits[0]])


def test_unconverged_fit_prevents_winner(example):
    misspecified = Luce(pooled=True, priors={"sensitivity": "LogNormal(-5, 0.001)"})
    assert cogfit.compare([example[1], *fit_theories(example[0].data, misspecified)]).winner
    result = cogfit.compare(
        [example[1], *fit_theories(example[0].data, misspecified, draws=25, retries=0)]
    )
    assert result.winner is None
    assert "did not converge" in result.conclusion


def test_refit_for_high_pareto_k_equals_quadrature():
    frame = pd.DataFrame(
        {"evidence_A": [1, 1, 12], "evidence_B": 0, "response": list("ABB"), "count": [9, 3, 1]}
    )
    theory = Luce(priors={"sensitivity": "LogNormal(0, 0.5)"})
    fit, other = fit_theories(frame, theory, replace(theory, lapse=True))
    assert fit.pointwise()["unreliable"].tolist() == [False, False, True]
    with pytest.warns(UserWarning, match="WAIC is unreliable.* 1 of the responses"):
        fit.waic()
    repaired = next(
        f for f in cogfit.compare([fit, other], progress=False).fits if f.name == fit.name
    )
    slope = np.linspace(0.001, 8, 8000)
    weight = stats.lognorm(0.5).pdf(slope) * expit(slope) ** 9 * expit(-slope) ** 3
    exact = np.log(np.average(expit(-12 * slope), weights=weight))
    assert repaired.pointwise()["refitted"].tolist() == [False, False, True]
    assert repaired.pointwise()["elpd_loo"][2] == pytest.approx(exact, abs=0.4)
