import numpy as np
import pytest
from helpers import compute_central_differences
from oracles.choice import rules
from scipy import stats

from cogfit.models.choice.rules.gaussian_kernel import log_gaussian_choice
from cogfit.models.choice.rules.gaussian_tables import build_log_cdf_table, build_two_rival_table
from cogfit.models.choice.rules.rectangular_kernel import log_rectangular_choice
from cogfit.models.choice.rules.softmax_kernel import log_ratio, log_softmax

TABLES = build_log_cdf_table(), build_two_rival_table()


def evaluate_all_responses(kernel, utility, offered=None):
    size = len(utility)
    extra_arguments = {
        log_gaussian_choice: TABLES,
        log_rectangular_choice: np.polynomial.legendre.leggauss((size + 1) // 2),
        log_softmax: [(0,) * size],
        log_ratio: [(0,) * size],
    }.get(kernel, ())
    offered = np.ones(size, bool) if offered is None else offered
    chosen = np.flatnonzero(offered)
    repetitions = (len(chosen), 1)
    return kernel(
        np.tile(utility, repetitions), np.tile(offered, repetitions), chosen, *extra_arguments
    )


@pytest.mark.parametrize("size", [2, 3, 4, 6, 10, 13, 14, 50])
@pytest.mark.parametrize("scale", [0.0, 0.4, 1.5, 5.0])
def test_gaussian_matches_quadrature(size, scale):
    for utility in np.random.default_rng(size).normal(0, scale, (1 + 40 // size, size)):
        actual = evaluate_all_responses(log_gaussian_choice, utility)[0]
        expected = [
            rules.compute_gaussian_log_probability(utility, chosen) for chosen in range(size)
        ]
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6)
        assert np.exp(actual).sum() == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("size", [2, 3, 4, 10, 50])
@pytest.mark.parametrize("deficit", [7.99, 8.0, 10.0, 14.2, 39.0])
def test_gaussian_matches_quadrature_in_the_tail(size, deficit):
    for rivals in (np.full(size - 1, deficit), np.linspace(deficit, 0, size - 1)):
        utility = np.array([0, *rivals])
        actual = evaluate_all_responses(log_gaussian_choice, utility)[0][0]
        assert actual == pytest.approx(rules.compute_gaussian_log_probability(utility, 0), abs=1e-6)


@pytest.mark.parametrize("size", [2, 3, 5])
def test_gaussian_handles_extreme_utilities(size):
    utility = np.linspace(0, 500, size)
    actual, gradients = evaluate_all_responses(log_gaussian_choice, utility)
    assert actual[0] == pytest.approx(rules.compute_gaussian_log_probability(utility, 0), rel=0.02)
    assert actual[-1] == pytest.approx(0, abs=1e-6)
    assert gradients[0, 0] > 0
    for non_finite in (np.nan, np.inf):
        assert np.isnan(
            evaluate_all_responses(log_gaussian_choice, np.array([non_finite, *utility[1:]]))[0]
        ).all()


@pytest.mark.parametrize("size", [2, 3, 4, 7, 10])
@pytest.mark.parametrize(
    ("kernel", "noise"),
    [(log_rectangular_choice, rules.RECTANGULAR), (log_softmax, stats.gumbel_r)],
)
def test_other_noise_matches_quadrature(kernel, noise, size):
    utility = np.random.default_rng(size).normal(0, 1.3, size)
    actual = np.exp(evaluate_all_responses(kernel, utility)[0])
    expected = [rules.compute_choice_probability(utility, chosen, noise) for chosen in range(size)]
    np.testing.assert_allclose(actual, expected, atol=1e-5)
    assert actual.sum() == pytest.approx(1, abs=1e-12)


def test_rectangular_noise_gives_distant_options_zero_probability():
    actual, gradients = evaluate_all_responses(log_rectangular_choice, np.array([0.0, 3.5]))
    assert actual.tolist() == [-np.inf, pytest.approx(0)]
    assert not gradients.any()


@pytest.mark.parametrize("kernel", [log_gaussian_choice, log_rectangular_choice, log_softmax])
@pytest.mark.parametrize("size", [2, 3, 4, 10, 16])
def test_gradients_on_random_menus(kernel, size):
    rng = np.random.default_rng(size)
    for _ in range(10):
        utility = rng.uniform(-1.5, 1.5, size) * (1 if kernel is log_rectangular_choice else 4)
        offered = rng.permutation(size) < rng.integers(2, size + 1)
        actual, gradients = evaluate_all_responses(kernel, utility, offered)
        numeric = compute_central_differences(
            lambda u, offered=offered: evaluate_all_responses(kernel, u, offered)[0], utility
        )
        np.testing.assert_allclose(gradients, numeric.T, atol=2e-5, rtol=1e-5)
        np.testing.assert_allclose(
            actual, evaluate_all_responses(kernel, utility[offered])[0], atol=1e-12
        )


@pytest.mark.parametrize("size", [2, 3, 10])
def test_ratio_normalizes_offered_strengths(size):
    rng = np.random.default_rng(size)
    for _ in range(10):
        strength = rng.uniform(0.1, 5, size)
        offered = rng.permutation(size) < rng.integers(2, size + 1)
        actual, gradients = evaluate_all_responses(log_ratio, strength, offered)
        np.testing.assert_allclose(np.exp(actual), strength[offered] / strength[offered].sum())
        numeric = compute_central_differences(
            lambda v, offered=offered: evaluate_all_responses(log_ratio, v, offered)[0], strength
        )
        np.testing.assert_allclose(gradients, numeric.T, atol=1e-6)


def test_ratio_gives_zero_strength_zero_probability():
    actual, gradients = evaluate_all_responses(log_ratio, np.array([0.0, 2.0]))
    assert actual.tolist() == [-np.inf, 0]
    assert not gradients[0].any()
