import numpy as np
import pytest
import xarray as xr
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from cogfit.inference.diagnostics.convergence import Convergence, compute_relative_ess


def make_posterior(values):
    """From scalars × chains × draws."""
    return xr.Dataset({"weight": (("chain", "draw", "item"), np.moveaxis(values, 0, -1))})


def diagnose_values(values):
    statistics = xr.Dataset({"diverging": (("chain", "draw"), np.zeros(values.shape[1:], bool))})
    return Convergence.from_draws(make_posterior(values), statistics)


@pytest.mark.parametrize(("chains", "draws"), [(2, 25), (3, 26), (4, 101), (4, 1000)])
def test_diagnostics_equal_those_of_arviz(chains, draws):
    rng = np.random.default_rng(draws)
    noise = rng.normal(size=(8, chains, draws))
    autocorrelated = [lfilter([1], [1, -rho], noise) for rho in (-0.9, -0.3, 0, 0.5, 0.99)]
    tied = noise.round()
    separated = noise + rng.normal(0, 3, (8, chains, 1))
    values = np.concatenate([*autocorrelated, tied, separated, np.exp(5 * noise)])
    expected = {
        "r_hat": array_stats.rhat(values),
        "ess_bulk": array_stats.ess(values, method="bulk"),
        "ess_tail": array_stats.ess(values, method="tail", prob=(0.05, 0.95)),
    }
    table = diagnose_values(values).table
    for name, column in expected.items():
        np.testing.assert_allclose(table[name], column, rtol=1e-8, err_msg=name)
    relative_ess = array_stats.ess(values, method="mean").mean() / (chains * draws)
    assert compute_relative_ess(make_posterior(values)) == pytest.approx(relative_ess, rel=1e-7)


@pytest.mark.filterwarnings("error")
def test_chains_that_are_constant_at_different_values_have_not_mixed():
    convergence = diagnose_values(np.arange(4.0)[None, :, None] + np.zeros(100))
    assert convergence.r_hat > 100
    assert not convergence.mixed


@pytest.mark.filterwarnings("error")
def test_constant_scalar_has_no_diagnostics():
    values = np.random.default_rng(0).normal(size=(2, 4, 500))
    values[1] = 1
    convergence = diagnose_values(values)
    assert convergence.table.loc[1, ["r_hat", "ess_bulk", "ess_tail"]].isna().all()
    assert convergence.converged
    assert np.isfinite(compute_relative_ess(make_posterior(values)))
