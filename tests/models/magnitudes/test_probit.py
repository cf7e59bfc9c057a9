import numpy as np
import pytest
from scipy.special import log_ndtr, ndtr

from cogfit.models.responses.probit_kernel import log_probit

Z = np.linspace(-22, 9, 621)


def test_probit_without_lapses_matches_normal_log_cdf():
    np.testing.assert_allclose(log_probit(Z, 0 * Z)[0], log_ndtr(Z), rtol=0, atol=1e-11)


@pytest.mark.parametrize("lapse", [0.001, 0.3])
def test_values_and_gradients_with_lapses(lapse):
    def compute_reference(z, lapse):
        return np.log(lapse / 2 + (1 - lapse) * ndtr(z))

    values, grad_z, grad_lapse = log_probit(Z, np.full_like(Z, lapse))
    step = 1e-7
    np.testing.assert_allclose(values, compute_reference(Z, lapse), atol=1e-12)
    expected_grad_z = (compute_reference(Z + step, lapse) - compute_reference(Z - step, lapse)) / (
        2 * step
    )
    expected_grad_lapse = (
        compute_reference(Z, lapse + step) - compute_reference(Z, lapse - step)
    ) / (2 * step)
    np.testing.assert_allclose(grad_z, expected_grad_z, atol=1e-6)
    np.testing.assert_allclose(grad_lapse, expected_grad_lapse, atol=1e-6, rtol=1e-6)


def test_extreme_inputs_stay_finite_and_nan_propagates():
    actual = np.array(log_probit(np.array([-1e9, -40, 1e9, np.nan]), np.zeros(4)))
    assert np.isfinite(actual[:, :3]).all()
    assert np.isnan(actual[:, 3]).all()
