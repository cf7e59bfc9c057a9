"""Fits to the real data, against values from independent implementations."""

from functools import cache

import arviz as az
import pytest

import cogfit
from cogfit.models import Luce, Thurstone

pytestmark = pytest.mark.real_data("wills2000")


@cache
def fit_theory(theory):
    return cogfit.fit(theory, cogfit.datasets.load("wills2000"), seed=1, progress=False)


@pytest.mark.parametrize(
    ("rule", "slope", "maximum", "elpd", "maximum_by_condition", "elpd_by_subject"),
    [
        (Luce, 0.287, -2436.3, -2437.3, -2407.5, -2301),
        (Thurstone, 0.230, -2430.3, -2431.3, -2409.3, -2294),
    ],
)
def test_fits_match_independent_values(
    rule, slope, maximum, elpd, maximum_by_condition, elpd_by_subject
):
    pooled = fit_theory(rule(pooled=True))
    assert pooled.summary()["mean"].item() == pytest.approx(slope, abs=0.002)
    assert pooled.scores.total.max() == pytest.approx(maximum, abs=0.06)
    assert pooled.loo().elpd == pytest.approx(elpd, abs=0.2)
    by_condition = fit_theory(rule(vary={"sensitivity": "condition"}))
    assert by_condition.scores.total.max() == pytest.approx(maximum_by_condition, abs=0.1)
    assert fit_theory(rule()).converged
    assert fit_theory(rule()).loo().elpd == pytest.approx(elpd_by_subject, abs=1.5)


def test_pooled_comparison_is_undecided():
    result = cogfit.compare([fit_theory(Luce(pooled=True)), fit_theory(Thurstone(pooled=True))])
    assert result.winner is None
    assert result.conclusion.startswith("These data do not decide")
    assert result.loc[1, ["elpd_diff", "diff_se"]].tolist() == pytest.approx([-6.0, 4.5], abs=0.25)


def test_weighted_loo_equals_arviz_on_every_trial():
    actual = fit_theory(Thurstone()).loo()
    expected = az.loo(fit_theory(Thurstone()).to_arviz(), pointwise=True)
    assert actual.elpd == pytest.approx(expected.elpd, abs=1e-4)
    assert float(abs(actual.elpd_i.to_numpy() - expected.elpd_i).max()) < 1e-5
