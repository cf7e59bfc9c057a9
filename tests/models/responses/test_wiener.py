"""The density, gradient and generator of the Wiener diffusion against slow references."""

import numpy as np
import pytest
from oracles.responses import diffusion
from scipy.integrate import cumulative_trapezoid
from scipy.stats import ks_2samp, kstest
from timed_helpers import TimedModel, bind_wiener

from cogfit import InputError
from cogfit.models import Bartlet

WINDOW = (0.1, 10.0)
# Drift, boundary, start, non-decision time and lapse.
CASES = [
    (1.5, 1.4, 0.5, 0.3, 0.0),
    (0.0, 0.8, 0.3, 0.2, 0.05),
    (-4.0, 2.0, 0.7, 0.02, 0.0),
    (0.3, 4.0, 0.45, 0.4, 0.2),
    (12.0, 1.0, 0.15, 0.05, 0.01),
]


def evaluate_density(runs, rt, is_upper, window=WINDOW, run_edges=None, weight=1.0):
    """Each trial's log density, and the gradient of their weighted sum, as 5 × runs."""
    cell = 0 if run_edges is None else np.arange(len(runs)).repeat(np.diff(run_edges))
    value, gradient = TimedModel(bind_wiener, window).evaluate(runs, rt, is_upper, cell, weight)
    return value, gradient.T


def draw_responses(rng, runs, trial_count, window=WINDOW):
    return TimedModel(bind_wiener, window).draw(rng, runs, trial_count)


def draw_parameters(rng, run_count):
    return rng.uniform((-5, 0.7, 0.1, 0.02, 0.001), (5, 4, 0.9, 0.5, 0.3), (run_count, 5))


def draw_signed_times(rng, case, trial_count, window):
    """Draw response times, negated at the lower boundary."""
    is_upper, rt = draw_responses(rng, case, trial_count, window)
    return (2 * is_upper - 1) * rt


def integrate_signed_density(times, lower_density, upper_density):
    """A grid of signed times, and the cumulative mass on it."""
    lower_mass = -cumulative_trapezoid(lower_density[::-1], times[::-1], initial=0)
    upper_mass = lower_mass[-1] + cumulative_trapezoid(upper_density, times, initial=0)
    return np.r_[-times[::-1], times], np.r_[lower_mass, upper_mass]


def compute_signed_cdf(case, window):
    times = np.geomspace(*window, 100_001)
    densities = [np.exp(evaluate_density(case, times, side, window)[0]) for side in (0, 1)]
    return integrate_signed_density(times, *densities)


@pytest.mark.parametrize("window", [WINDOW, (0.35, 1.2)])
def test_density_matches_oracle(window):
    rng = np.random.default_rng(1)
    runs = draw_parameters(rng, 60)
    rt = np.exp(rng.uniform(*np.log(window), 60))
    is_upper = rng.integers(2, size=60)
    actual = evaluate_density(runs, rt, is_upper, window, np.arange(61))[0]
    expected = [
        diffusion.compute_log_likelihood(time, side, *run, window)
        for time, side, run in zip(rt, is_upper, runs, strict=True)
    ]
    np.testing.assert_allclose(actual, expected, atol=1e-8, rtol=0)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("window", [WINDOW, (0.2, 0.9)])
def test_density_integrates_to_one_and_matches_generator(case, window):
    grid, cdf = compute_signed_cdf(case, window)
    assert cdf[-1] == pytest.approx(1, abs=1e-6)
    generated = draw_signed_times(np.random.default_rng(2), case, 40_000, window)
    assert kstest(generated, lambda t: np.interp(t, grid, cdf)).pvalue > 1e-3


@pytest.mark.parametrize("case", [CASES[0], (-1.0, 1.0, 0.7, 0.3, 0.0)])
def test_density_and_generator_match_simulated_paths(case):
    rng = np.random.default_rng(3)
    is_upper, decision_time = diffusion.simulate_paths(rng, 30_000, *case[:3])
    simulated = (2 * is_upper - 1) * (decision_time + case[3])
    grid, cdf = compute_signed_cdf(case, WINDOW)
    assert kstest(simulated, lambda t: np.interp(t, grid, cdf)).pvalue > 1e-3
    assert ks_2samp(simulated, draw_signed_times(rng, case, 30_000, WINDOW)).pvalue > 1e-3


@pytest.mark.parametrize("window", [WINDOW, (0.35, 1.2)])
def test_gradient_matches_finite_differences(window):
    rng = np.random.default_rng(4)
    runs = draw_parameters(rng, 40)
    # Runs of unequal length, which cross the boundaries of the kernel's blocks.
    run_edges = np.r_[0, rng.integers(1, 40, 40).cumsum()]
    trial_count = run_edges[-1]
    weight = rng.uniform(1, 3, trial_count)
    rt = np.exp(rng.uniform(*np.log(window), trial_count))
    is_upper = rng.integers(2, size=trial_count)
    trials = (rt, is_upper, window, run_edges)
    gradient = evaluate_density(runs, *trials, weight)[1]
    for actual, step in zip(gradient, 1e-6 * np.eye(5), strict=True):
        forward = evaluate_density(runs + step, *trials)[0]
        backward = evaluate_density(runs - step, *trials)[0]
        expected = np.add.reduceat(weight * (forward - backward), run_edges[:-1]) / 2e-6
        np.testing.assert_allclose(actual, expected, rtol=2e-5, atol=2e-5)


@pytest.mark.parametrize("drift", [0.0, 3.0, -300.0, 1e5])
@pytest.mark.parametrize("boundary", [0.01, 1.5, 200.0])
def test_extreme_times_and_parameters_give_no_nan(drift, boundary):
    rt = [1e-9, 0.3, np.nextafter(0.3, 1), 0.3 + 1e-9, 0.31, 5, 100, 1e6]
    for side in (0, 1):
        value, gradient = evaluate_density((drift, boundary, 0.4, 0.3, 0.01), rt, side, (1e-9, 1e6))
        assert np.isfinite(value).all() and np.isfinite(gradient).all()
        value, gradient = evaluate_density((drift, boundary, 0.4, 0.3, 0.0), rt, side, (1e-9, 1e6))
        assert (value[:2] == -np.inf).all() and np.isfinite(value[3:]).all()
        assert np.isfinite(gradient[:4]).all()


def test_far_tail_without_lapses_does_not_underflow():
    value = evaluate_density((2.0, 0.5, 0.5, 0.2, 0.0), [100.0], 1, (0.1, 100))[0]
    first_sine_term = np.log(np.pi / 0.25) + 0.5 - (2 + np.pi**2 / 0.5) * 99.8
    assert value[0] == pytest.approx(first_sine_term)


def test_window_before_nondecision_time_gives_only_contaminants():
    case = (1.0, 1.0, 0.5, 11.0, 0.0)
    _, rt = draw_responses(np.random.default_rng(0), case, 200)
    assert kstest(np.log10(rt), "uniform", (-1, 2)).pvalue > 1e-3


@pytest.mark.parametrize(
    ("case", "window"),
    [
        ((40.0, 1.5, 0.5, 0.1, 0.0), (0.3, 20.0)),
        ((0.5, 0.2, 0.3, 0.1, 0.0), (0.3, 20.0)),
        ((0.1, 20.0, 0.48, 0.3, 0.0), (0.2, 1.5)),
        ((-0.2, 12.0, 0.5, 0.3, 0.0), (0.1, 5.0)),
        ((1.0, 1.5, 0.4, 0.3, 0.0), (0.7, 0.71)),
        ((0.0, 4.0, 0.002, 0.05, 0.0), (0.1, 10.0)),
    ],
    ids=["strong drift", "low boundary", "high boundary", "slow", "narrow window", "long tail"],
)
def test_draws_match_truncated_density_in_low_mass_window(case, window):
    drift, boundary, start, nondecision_time, _ = case
    min_rt = max(window[0], nondecision_time)
    times = min_rt + (window[1] - min_rt) * np.linspace(0, 1, 3001) ** 3
    decision_times = times - nondecision_time
    densities = [
        np.array(
            [diffusion.compute_density(t, side, drift, boundary, start) for t in decision_times]
        )
        for side in (0, 1)
    ]
    grid, cdf = integrate_signed_density(times, *densities)
    assert cdf[-1] < 0.05
    generated = draw_signed_times(np.random.default_rng(5), case, 40_000, window)
    assert kstest(generated, lambda t: np.interp(t, grid, cdf / cdf[-1])).pvalue > 1e-3


def test_any_parameters_give_a_time_in_the_window():
    rng = np.random.default_rng(6)
    trial_count = 20_000
    drift = rng.choice([-1, 0, 1], trial_count) * 10 ** rng.uniform(-8, 170, trial_count)
    drift[::2] = rng.normal(0, 30, trial_count // 2)
    boundary = 10 ** (rng.uniform(-170, 170, trial_count) * rng.choice([0.02, 1], trial_count))
    start = rng.beta(0.05, 0.05, trial_count)
    nondecision_time = rng.uniform(0, 11, trial_count)
    runs = np.column_stack([drift, boundary, start, nondecision_time, np.zeros(trial_count)])
    _, rt = draw_responses(rng, runs, 1)
    assert ((rt >= WINDOW[0]) & (rt <= WINDOW[1])).all()


def test_nondecision_time_in_milliseconds_is_rejected():
    with pytest.raises(InputError, match="nondecision_time is in seconds"):
        Bartlet(fix={"nondecision_time": 300})
    with pytest.raises(InputError, match="nondecision_time is in seconds"):
        draw_responses(np.random.default_rng(0), (1.0, 1.0, 0.5, 300.0, 0.0), 1)
