"""The races and the variable diffusion, with windows and deadlines, against slow references."""

from functools import partial

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from oracles.responses import diffusion, races
from pytensor.compile.mode import Mode
from scipy.stats import binomtest, ks_2samp, kstest, norm
from timed_helpers import (
    TimedModel,
    bind_lba,
    bind_racing_diffusion,
    bind_variable_wiener,
    bind_wiener,
)

from cogfit.models.kernel.compilation import INTERPRETED_MODE
from cogfit.models.responses.diffusion.survival_kernel import compute_survival
from cogfit.models.responses.diffusion.window_kernel import compute_window_mass
from cogfit.models.responses.races.passage import BALLISTIC, WALD

UNOPTIMIZED = Mode(linker="py", optimizer=None)
MENU = (True, False, True, True)
PAIR = (True, True)
# Four drifts, four thresholds, the start range and the non-decision time.
RACE = (2.0, 9.0, -0.5, 0.7, 1.2, 1.0, 0.8, 1.5, 0.5, 0.15)
SLOW_RACE = (-0.3, 9.0, -0.6, 0.1, 1.2, 1.0, 0.8, 1.5, 0.9, 0.3)
CASES = {
    "racing diffusion": (bind_racing_diffusion, MENU, RACE),
    "slow racing diffusion": (bind_racing_diffusion, MENU, SLOW_RACE),
    "lba": (bind_lba, MENU, RACE),
    "slow lba": (bind_lba, MENU, SLOW_RACE),
    "diffusion": (bind_wiener, PAIR, (0.8, 2.0, 0.4, 0.15)),
    "time range": (bind_variable_wiener, PAIR, (1.5, 1.4, 0.45, 0.25, 0, 0.2, 0)),
    "drift sd": (bind_variable_wiener, PAIR, (-1.0, 2.0, 0.5, 0.1, 1.2, 0, 0)),
    "full diffusion": (bind_variable_wiener, PAIR, (1.0, 1.6, 0.55, 0.3, 0.8, 0.3, 0.4)),
    "slow diffusion": (bind_variable_wiener, PAIR, (0.2, 4.0, 0.5, 0.5, 0.5, 0.4, 0.1)),
}
# The window, and the deadline.
LIMITS = {"wide": ((0.1, 100.0), None), "narrow": ((0.4, 1.5), None), "deadline": ((0.3, 12), 1.2)}
# The bounds of random parameters, with the lapse rate last.
RACE_RANGES = [(-2, 5)] * 4 + [(0.4, 3)] * 4 + [(0.05, 0.95), (0.02, 0.5), (0.001, 0.3)]
WIENER_RANGES = [(-4, 4), (0.7, 3), (0.3, 0.7), (0.1, 0.5)]
WIENER_RANGES += [(0.05, 1.5), (0.02, 0.4), (0.02, 0.4), (0.001, 0.3)]
# Which parameters of the variable diffusion are not 0.
VARIABILITY_MASKS = {
    "time range": [1, 1, 1, 1, 0, 1, 0, 1],
    "drift sd and time range": [1, 1, 1, 1, 1, 1, 0, 1],
    "all": [1] * 8,
}


@pytest.mark.parametrize("lapse", [0.0, 0.1])
@pytest.mark.parametrize("limits", LIMITS)
@pytest.mark.parametrize("name", CASES)
def test_density_integrates_to_one_and_matches_generator(name, limits, lapse):
    bind, offered, values = CASES[name]
    model = TimedModel(bind, *LIMITS[limits], offered)
    grid, cdf, miss_probability = model.integrate((*values, lapse), 4001)
    assert cdf[-1] + miss_probability == pytest.approx(1, abs=5e-5)
    response, rt = model.draw(np.random.default_rng(1), (*values, lapse), 10_000)
    is_missed = response < 0
    assert binomtest(is_missed.sum(), len(rt), miss_probability).pvalue > 1e-4
    assert (rt[is_missed] == model.deadline).all()
    encoded = model.encode(response, rt)[~is_missed]
    assert kstest(encoded, lambda value: np.interp(value, grid, cdf / cdf[-1])).pvalue > 1e-4


def test_racing_diffusion_matches_simulated_paths():
    rng = np.random.default_rng(2)
    model = TimedModel(bind_racing_diffusion, (0.1, 12), 1.2, MENU)
    labels = np.flatnonzero(MENU)
    drift, threshold = np.reshape(RACE[:8], (2, 4))[:, labels]
    winner, time = races.simulate_diffusion_race(rng, 20_000, drift, threshold, 1.05)
    simulated = np.where(winner < 0, -1, model.encode(labels[winner], time + RACE[-1]))
    response, rt = model.draw(rng, (*RACE, 0.0), 20_000)
    generated = np.where(response < 0, -1, model.encode(response, rt))
    assert ks_2samp(simulated, generated).pvalue > 1e-3


def test_full_diffusion_matches_simulated_paths():
    rng = np.random.default_rng(3)
    bind, _, values = CASES["full diffusion"]
    drift, boundary, start, nondecision_time, drift_sd, time_range, start_range = values
    count = 10_000
    starts = start + start_range * rng.uniform(-0.5, 0.5, count)
    drifts = rng.normal(drift, drift_sd, count)
    is_upper, time = diffusion.simulate_paths(rng, count, drifts, boundary, starts, 2e-3)
    rt = time + nondecision_time + time_range * rng.uniform(-0.5, 0.5, count)
    model = TimedModel(bind, (0.1, 100.0))
    grid, cdf, _ = model.integrate((*values, 0.0), 4001)
    assert kstest(model.encode(is_upper, rt), lambda x: np.interp(x, grid, cdf)).pvalue > 1e-3


@pytest.mark.parametrize(
    ("accumulator", "density", "survival"),
    [
        (WALD, races.compute_wald_density, races.compute_wald_survival),
        (BALLISTIC, races.compute_ballistic_density, races.compute_ballistic_survival),
    ],
    ids=["racing diffusion", "lba"],
)
def test_race_kernel_matches_quadrature_and_equation(accumulator, density, survival):
    rng = np.random.default_rng(4)
    row_count = 15
    drift = rng.uniform(-2, 4, (row_count, 10))
    threshold = rng.uniform(0.5, 2, drift.shape)
    start_range = rng.uniform(0.05, 0.95, row_count)
    offered = rng.random(drift.shape).argsort(axis=1) < rng.integers(2, 11, (row_count, 1))
    response = np.where(np.arange(row_count) % 5, (offered * threshold).argmax(axis=1), -1)
    time = np.exp(rng.uniform(-1.2, 1.2, row_count))
    expected = np.zeros(row_count)
    for row, label in np.argwhere(offered):
        compute_factor = density if label == response[row] else survival
        values = (time[row], drift[row, label], threshold[row, label], start_range[row])
        expected[row] += np.log(compute_factor(*values))
    race = (drift, threshold, start_range, np.full(row_count, 0.25), offered)
    kind = np.array([accumulator.is_ballistic])
    density_inputs = (*race[:4], np.arange(row_count), offered, response, time + 0.25, kind)
    actual = accumulator.density_op.function(*density_inputs)[0]
    np.testing.assert_allclose(actual, expected, atol=1e-7)

    mass_inputs = (*race, np.array([0.4, 2.0]), kind)
    for op, inputs in (accumulator.density_op, density_inputs), (accumulator.mass_op, mass_inputs):
        outputs = op.build_plain_outputs([pt.as_tensor(value) for value in inputs])
        plain = pytensor.function([], outputs, mode=INTERPRETED_MODE)()
        for kernel_output, plain_output in zip(op.function(*inputs), plain, strict=True):
            np.testing.assert_allclose(kernel_output, plain_output, rtol=1e-5, atol=1e-6)


def test_race_with_shared_threshold_has_the_derivatives_of_its_equation():
    """Trials fill several blocks. The square makes the Hessian use every output of the Op."""
    rng = np.random.default_rng(8)
    values = [rng.uniform(-1, 3, (6, 3)), *rng.uniform(0.5, 2, (1, 6, 1)), *rng.random((2, 6)) / 3]
    tables = [pt.tensor(shape=value.shape) for value in values]
    run_index = rng.integers(6, size=300)
    trials = (rng.integers(-1, 3, 300), rng.uniform(0.5, 2, 300))
    constants = [*map(pt.as_tensor, (run_index, np.ones((6, 3), bool), *trials, [False]))]
    op = WALD.density_op
    rows = [table[run_index] for table in tables]
    results = []
    for log_density in op(*tables, *constants)[0], op.equation(*rows, *constants):
        differentiate = partial(pt.grad, wrt=tables, disconnected_inputs="ignore")
        gradients = differentiate((log_density**2).sum())
        products = differentiate(sum(gradient.sum() for gradient in gradients))
        function = pytensor.function(tables, gradients + products, mode=UNOPTIMIZED)
        results.append(function(*values))
    for actual, expected in zip(*results, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-7)


@pytest.mark.parametrize("lapse", [0.0, 0.01])
@pytest.mark.parametrize("mask", VARIABILITY_MASKS)
def test_variable_density_matches_oracle(mask, lapse):
    rng = np.random.default_rng(5)
    runs = rng.uniform(*np.transpose(WIENER_RANGES), (80, 8)) * VARIABILITY_MASKS[mask]
    runs[:, -1] = lapse
    runs[:, 3] += 0.21
    rt = runs[:, 3] - runs[:, 5] / 2 + runs[:, 1] ** 2 * np.exp(rng.uniform(-4, 0.5, 80))
    is_upper = rng.integers(2, size=80)
    model = TimedModel(bind_variable_wiener, (0.1, 1e4))
    actual = model.evaluate(runs, rt, is_upper, np.arange(80))[0]
    trials = zip(rt, is_upper, runs, strict=True)
    density = np.array([diffusion.compute_mean_density(t, s, *run[:-1]) for t, s, run in trials])
    expected = np.log((1 - lapse) * density + lapse / (2 * rt * np.log(1e5)))
    np.testing.assert_allclose(actual, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("mask", VARIABILITY_MASKS)
def test_variable_survival_matches_mean_of_closed_form(mask):
    """Both the survival and its complement have a small relative error."""
    rng = np.random.default_rng(7)
    runs = rng.uniform(*np.transpose(WIENER_RANGES), (40, 8)) * VARIABILITY_MASKS[mask]
    positions, weights = np.polynomial.legendre.leggauss(32)
    start_positions, start_weights = np.polynomial.legendre.leggauss(10 if mask == "all" else 1)
    deviations = np.linspace(-7, 7, 71)
    weight = np.einsum("i,j,k", norm.pdf(deviations) / 5, weights / 2, start_weights / 2).ravel()
    for v, a, w, t0, drift_sd, time_range, start_range, _ in runs:
        late = a * a * np.exp(rng.uniform(-4.5, 0.5))
        width = min(time_range, late)
        axes = [v + drift_sd * deviations, late - width * (positions + 1) / 2]
        axes.append(w + start_range * start_positions / 2)
        drifts, times, starts = (axis.ravel() for axis in np.meshgrid(*axes, indexing="ij"))
        boundaries = np.full(len(times), a)
        tail = compute_window_mass(drifts, boundaries, starts, -times, np.array([0, 1e30]))[0]
        expected = 1 - width / time_range * (weight @ (1 - tail))
        time = late + t0 - time_range / 2
        inputs = (v * a, (drift_sd * a) ** 2, w, start_range, a**-2, t0, time_range, time)
        actual = compute_survival(*(np.array([value]) for value in inputs))[0][0]
        assert abs(actual - expected) < 5e-5 * min(expected, 1 - expected) + 1e-10


@pytest.mark.parametrize("limits", LIMITS)
@pytest.mark.parametrize(
    ("bind", "mask"),
    [(bind_racing_diffusion, 1), (bind_lba, 1)]
    + [(bind_variable_wiener, mask) for mask in VARIABILITY_MASKS.values()],
)
def test_gradient_matches_finite_differences(bind, mask, limits):
    rng = np.random.default_rng(6)
    offered = PAIR if bind is bind_variable_wiener else MENU
    model = TimedModel(bind, *LIMITS[limits], offered)
    lower, upper = np.transpose(WIENER_RANGES if bind is bind_variable_wiener else RACE_RANGES)
    runs = rng.uniform(lower, upper, (40, len(lower))) * mask
    cell = np.arange(40).repeat(rng.integers(1, 30, 40))
    weight = rng.uniform(1, 3, len(cell))
    rt = np.exp(rng.uniform(np.log(model.window[0]), np.log(min(model.window[1], 5)), len(cell)))
    is_missed = rt > (model.deadline or np.inf)
    response = np.where(is_missed, -1, rng.choice(np.flatnonzero(offered), len(cell)))
    trials = (np.minimum(rt, model.deadline or np.inf), response, cell)
    gradient = model.evaluate(runs, *trials, weight)[1]
    # The variable diffusion integrates its derivatives by the same rules as its density.
    tolerance = 2e-3 if bind is bind_variable_wiener else 2e-5
    for index in np.flatnonzero(runs[0]):
        step = 1e-6 * np.eye(len(lower))[index]
        values = [model.evaluate(runs + count * step, *trials)[0] for count in (-3, -1, 1, 3)]
        # The median ignores a difference that spans a change of quadrature rule.
        change = np.median(np.diff(values, axis=0), axis=0)
        expected = np.bincount(cell, weight * change) / 2e-6
        np.testing.assert_allclose(gradient[:, index], expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("scale", [0.01, 1.5, 200.0])
@pytest.mark.parametrize("drift", [0.0, 3.0, -300.0, 1e5])
@pytest.mark.parametrize("deadline", [None, 1e5])
def test_extreme_times_and_parameters_give_no_nan(drift, scale, deadline):
    rt = [1e-9, 0.1, 0.2, 0.2 + 1e-9, 0.3, np.nextafter(0.3, 1), 0.3 + 1e-9, 0.31, 5, 100, 1e5]
    race = (drift, 1.0, scale, scale, 0.5, 0.3)
    cases = [(bind_racing_diffusion, race), (bind_lba, race)]
    for variability in (0, 0.2, 0), (1.0, 0.2, 0.3), (1e-9, 1e-12, 0):
        cases.append((bind_variable_wiener, (drift, scale, 0.4, 0.3, *variability)))
    for bind, values in cases:
        model = TimedModel(bind, (1e-9, 1e6), deadline)
        for response in range(-1 if deadline else 0, 2):
            value, gradient = model.evaluate((*values, 0.01), rt, response)
            assert np.isfinite(value).all() and np.isfinite(gradient).all()
            value, gradient = model.evaluate((*values, 0.0), rt, response)
            assert (value < np.inf).all() and np.isfinite(gradient[:, :-1]).all()


def test_far_tails_without_lapses_do_not_underflow():
    """At 100 s, each accumulator's log survival is near −(b − vt)² / 2t = −1,240."""
    model = TimedModel(bind_racing_diffusion, (0.1, 1e3))
    value = model.evaluate((5.0, 5.0, 2.0, 2.0, 0.0, 0.5, 0.0), [100.5], 0)[0]
    z_direct, z_reflected = 49.8, 50.2
    log_density = -(z_direct**2) / 2 + np.log(2 / 1000 / np.sqrt(2 * np.pi))
    tail_difference = (1 / z_direct - 1 / z_reflected) / np.sqrt(2 * np.pi)
    log_survival = -(z_direct**2) / 2 + np.log(tail_difference)
    assert value[0] == pytest.approx(log_density + log_survival, abs=0.01)


def test_window_with_almost_no_mass_does_not_inflate_the_density():
    """Otherwise, races that end before the window would be a spurious mode of the posterior."""
    model = TimedModel(bind_lba, (0.1, 100.0))
    for drift in np.arange(4.0, 7.0, 0.25):
        _, cdf, _ = model.integrate((drift, drift, 0.05, 0.05, 0.5, 0.0, 0.0), 2001)
        assert cdf[-1] < 1.001
