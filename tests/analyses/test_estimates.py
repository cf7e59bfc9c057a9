import numpy as np
import pytest
from scipy import stats

from cogfit.analyses.reproductions.estimates import (
    Estimate,
    compute_correlation_interval,
    estimate_by_jackknife,
    estimate_mean,
    judge_estimates,
)

SAMPLES = np.random.default_rng(0).normal(size=(2, 12))


def test_mean_and_jackknife_intervals_match_the_t_test():
    values = SAMPLES[0]
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    replicates = [np.delete(values, index).mean() for index in range(len(values))]
    np.testing.assert_allclose(estimate_mean(values).compute_interval(), expected)
    jackknife = estimate_by_jackknife(values.mean(), replicates)
    np.testing.assert_allclose(jackknife.compute_interval(), expected)


def test_weights_do_not_count_as_independent_units():
    estimate = estimate_mean([0.0, 1.0], [3000, 1000])
    assert estimate.value == 0.25
    assert estimate.standard_error == pytest.approx(0.375)
    assert estimate_mean([0.9], [1000]).compute_interval() == (-np.inf, np.inf)


def test_correlation_interval_matches_scipy():
    expected = stats.pearsonr(*SAMPLES)
    actual = compute_correlation_interval(expected.statistic, SAMPLES.shape[1])
    np.testing.assert_allclose(actual, expected.confidence_interval())


def test_rank_correlation_interval_has_nominal_coverage():
    samples = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], (3000, 44))
    ranks = stats.rankdata(samples, axis=1)
    correlations = stats.pearsonr(ranks[..., 0], ranks[..., 1], axis=1).statistic
    lower, upper = np.array(
        [compute_correlation_interval(r, 44, ranked=True) for r in correlations]
    ).T
    population_rho = 6 / np.pi * np.arcsin(0.8 / 2)
    assert np.mean((lower < population_rho) & (population_rho < upper)) == pytest.approx(
        0.95, abs=0.015
    )


@pytest.mark.parametrize(
    ("weakest_value", "expected"), [(2.0, True), (1.9, None), (-2.0, None), (-3.0, False)]
)
def test_only_failure_of_a_conjunction_is_corrected_for_multiplicity(weakest_value, expected):
    estimates = {f"clear {index}": Estimate(5, 1) for index in range(9)}
    claim = judge_estimates("name", "", "rule", estimates | {"tenth": Estimate(weakest_value, 1)})
    assert claim.holds is expected
    assert claim.obtained == weakest_value
    assert "tenth" in claim.rule
