"""ArviZ's functions on `Fit.to_arviz()`, with and without response times."""

import arviz as az
import numpy as np
import pytest
from scipy import stats

import cogfit
from cogfit.models import EqualVariance, Luce

SETTINGS = {"seed": 1, "draws": 300, "tune": 300, "chains": 2, "retries": 0, "progress": False}


@pytest.fixture(scope="module", params=["choices", "times"])
def fit(request):
    if request.param == "choices":
        theory = Luce()
        design = cogfit.design("menus", subjects=5, options=3, stimuli=8, repeats=5)
        values = {"sensitivity": 0.8, "sensitivity_spread": 0.3}
    else:
        theory = EqualVariance(pooled=True)
        design = cogfit.design("comparison", subjects=3, numbers=(1, 3, 6, 9), repeats=4)
        values = {"variance_scale": 4.0, "drift_exponent": 0.8, "boundary": 1.5}
    return cogfit.fit(theory, cogfit.simulate(theory, design, values=values, seed=1), **SETTINGS)


@pytest.fixture(scope="module")
def tree(fit):
    return fit.to_arviz()


def test_export_has_prior_groups(fit, tree):
    assert set(tree.prior) >= set(fit.group_level)
    assert set(tree.prior_predictive) == set(tree.observed_data)
    assert tree.prior_predictive.sizes["trial"] == fit.data.trials
    assert {"prior", "log_prior"} <= set(fit.to_arviz(trials=False).children)


def test_loo_pit_is_uniform_for_generating_theory(fit, tree):
    pit = az.loo_pit(tree)
    assert set(pit) == ({"response", "rt"} if fit.timed else {"response"})
    for values in pit.values():
        assert stats.kstest(values, "uniform").pvalue > 0.001


def test_loo_counts_each_trial_once(fit, tree):
    assert az.loo(tree).elpd == pytest.approx(fit.loo().elpd, abs=0.05)


def test_psense_summary_equals_prior_sensitivity(fit, tree):
    expected = fit.prior_sensitivity().set_index("parameter")[["prior", "likelihood"]]
    actual = az.psense_summary(tree, var_names=fit.group_level).loc[expected.index]
    np.testing.assert_allclose(actual[["prior", "likelihood"]], expected, atol=2e-3)


def test_plot_prior_posterior_draws_each_parameter(fit, tree):
    plot = az.plot_prior_posterior(tree, var_names=fit.group_level, backend="matplotlib")
    axes = [axis for axis in plot.viz["figure"].item().axes if axis.lines]
    assert len(axes) == len(fit.group_level)
