"""`wta(outcome=rt)`: its races against a reference, and its density against fresh races."""

from functools import cache, partial

import numpy as np
import pytensor.tensor as pt
import pytest
from helpers import compute_central_differences, make_design
from oracles.choice import rules
from scipy.stats import ks_2samp, kstest
from timed_helpers import TimedModel

import cogfit
from cogfit import InputError
from cogfit.models import Network, WinnerTakeAll
from cogfit.models.choice.network.timed import emulator
from cogfit.models.choice.network.timed.passage import NetworkPassage
from cogfit.models.tensors import IndexedValues, ParameterValues, TrialInputs

PAIR = (False, True, False, True)
TRIPLE = (True, True, False, True)
WIDE_WINDOW = (1e-3, 1e4)
# A run is four inputs, the threshold, the cycle time, the non-decision time and the lapse rate.
RUN = np.array([0.2, 0.012, 0.9, 0.388, 0.4, 0.06, 0.15, 0.0])
# Errors of the joint CDF of choice and time, including about 0.01 from sampling 10,000 races. They
# are largest where strong inputs nearly tie, since small changes there make races much longer.
CDF_TOLERANCE = 0.03
MEAN_CDF_TOLERANCE = 0.02
MAX_CDF_TOLERANCE = 0.06


@cache
def make_binder(sizes=(2, 3)):
    weights = pt.as_tensor(emulator.prepare_weights(Network(), set(sizes)))

    def bind_network(p, x):
        names = ("threshold", "cycle_time", "nondecision_time")
        values = {name: IndexedValues(p.values[:, 4 + index]) for index, name in enumerate(names)}
        inputs = TrialInputs({"offered": x.offered}, {"timed_weights": weights})
        return NetworkPassage(Network(), p.values[:, :4], ParameterValues(values), inputs)

    return bind_network


def simulate_passages(network, inputs, thresholds, race_count):
    tiled = (np.tile(values, (race_count, 1)) for values in (inputs, thresholds))
    return emulator.run_races(network, np.random.default_rng(0), *tiled)


def measure_cdf_error(model, run, seed):
    """The Kolmogorov distance of the density from races, after checking its total mass."""
    grid, cdf, miss_probability = model.integrate(run, 3001)
    assert cdf[-1] + miss_probability == pytest.approx(1, abs=2e-4)
    response, rt = model.draw(np.random.default_rng(seed), run, 10_000)
    is_missed = response < 0
    assert is_missed.mean() == pytest.approx(miss_probability, abs=CDF_TOLERANCE)
    encoded = model.encode(response, rt)[~is_missed]
    return kstest(encoded, lambda value: np.interp(value, grid, cdf / cdf[-1])).statistic


def measure_held_out_errors(offered, sizes, count):
    model = TimedModel(make_binder(sizes), WIDE_WINDOW, offered=offered)
    rng = np.random.default_rng(7)
    runs = np.tile(RUN, (count, 1))
    runs[:, :4] = rng.uniform(-0.1, 1.2, (count, 4))
    runs[:, 4] = np.linspace(0.05, 0.74, count)
    return np.array([measure_cdf_error(model, run, seed) for seed, run in enumerate(runs)])


@pytest.mark.parametrize(
    ("inputs", "threshold", "settings"),
    [
        ([0.1, 0.5], 0.15, {}),
        ([0.6, 0.1, 0.5, 0.3], 0.5, {}),
        ([0.3, 0.1, 0.4], 0.5, {"E": 0.4, "D": 0.2, "N": 0.6}),
        ([0.3, 0.1, 0.4], 0.5, {"limit": 12}),
    ],
)
def test_passage_times_round_up_to_reference_cycle_counts(inputs, threshold, settings):
    field_names = {"E": "excitation", "D": "decay", "N": "noise_width", "limit": "cycle_limit"}
    network = Network(**{field_names[key]: value for key, value in settings.items()})
    rng = np.random.default_rng(1)
    winners, cycles = rules.simulate_races(np.array(inputs), threshold, 20_000, rng, **settings)
    actual_winners, times = simulate_passages(network, inputs, [0.05, threshold, 0.6], 20_000)
    actual = actual_winners[:, 1] * 1e4 + np.ceil(times[:, 1])
    assert ks_2samp(actual, winners * 1e4 + cycles).pvalue > 1e-3


def test_passage_time_interpolates_lead_between_cycles():
    # Both inputs are clipped on every cycle, so the race has no noise.
    leads = [0.0]
    for _ in range(20):
        net = 0.2 * (1 + leads[-1])
        leads.append((leads[-1] + net) / (1.1 + net))
    thresholds = [0.05, 0.1, 0.3, 0.7]
    winners, times = simulate_passages(Network(), [-3, 3], thresholds, 100)
    assert (winners == 1).all()
    expected = np.interp(thresholds, leads, range(21))
    np.testing.assert_allclose(times, np.tile(expected, (100, 1)), rtol=1e-5)


def test_tied_units_share_races_at_cycle_limit():
    winners, times = simulate_passages(Network(cycle_limit=30), [3, 3, 3], [0.3], 9000)
    assert (times == 30).all()
    np.testing.assert_allclose(np.bincount(winners[:, 0]) / 9000, 1 / 3, atol=0.02)


@pytest.mark.parametrize("lapse", [0.0, 0.1])
@pytest.mark.parametrize("limits", [((0.1, 100.0), None), ((0.6, 1.5), None), ((0.5, 12), 1.2)])
@pytest.mark.parametrize("offered", [PAIR, TRIPLE])
def test_density_integrates_to_one_and_matches_races(offered, limits, lapse):
    model = TimedModel(make_binder(), *limits, offered)
    assert measure_cdf_error(model, np.r_[RUN[:-1], lapse], 1) < CDF_TOLERANCE


@pytest.mark.parametrize("offered", [PAIR, TRIPLE])
def test_density_matches_held_out_races(offered):
    errors = measure_held_out_errors(offered, (2, 3), 15)
    assert errors.max() < MAX_CDF_TOLERANCE
    assert errors.mean() < MEAN_CDF_TOLERANCE


@pytest.mark.slow
def test_density_of_four_options_matches_held_out_races():
    errors = measure_held_out_errors((True,) * 4, (4,), 15)
    assert errors.max() < MAX_CDF_TOLERANCE
    assert errors.mean() < MEAN_CDF_TOLERANCE


@pytest.mark.parametrize("deadline", [None, 1.2])
def test_gradient_matches_finite_differences_with_repeated_menus(deadline):
    rng = np.random.default_rng(2)
    lower = [-0.5] * 4 + [0.06, 0.03, 0.05, 0.01]
    upper = [1.5] * 4 + [0.6, 0.1, 0.5, 0.2]
    runs = rng.uniform(lower, upper, (6, 8))
    # Runs with equal inputs and thresholds share a mixture, and must keep their own gradients.
    runs[3:, :5] = runs[:3, :5]
    runs[5, [1, 3]] = runs[5, [3, 1]]
    cell = np.arange(6).repeat(5)
    offered = np.array([TRIPLE, PAIR, TRIPLE, TRIPLE, TRIPLE, TRIPLE])[cell]
    model = TimedModel(make_binder(), (0.3, 2.0), deadline, offered)
    response = rng.choice([1, 3, -1] if deadline else [1, 3], len(cell))
    rt = np.where(response < 0, 1.2, rng.uniform(0.3, 1.2, len(cell)))
    weight = rng.uniform(0.5, 2, len(cell))
    evaluate = partial(model.evaluate, rt=rt, response=response, cell=cell, weight=weight)
    expected = compute_central_differences(lambda point: evaluate(point)[0] @ weight, runs, 1e-6)
    np.testing.assert_allclose(evaluate(runs)[1].ravel(), expected, rtol=1e-5, atol=1e-5)


def test_rows_have_same_density_alone_and_together():
    rng = np.random.default_rng(3)
    runs = np.tile(RUN, (200, 1))
    runs[:, :5] = rng.choice([0.2, 0.4], (200, 5))
    runs[:, 5] = rng.uniform(0.03, 0.1, 200)
    model = TimedModel(make_binder(), WIDE_WINDOW, offered=TRIPLE)
    together = model.evaluate(runs, np.ones(200), 1, np.arange(200))[0]
    np.testing.assert_array_equal(together, [model.evaluate(run, [1], 1)[0][0] for run in runs])


def test_tied_options_have_equal_densities():
    model = TimedModel(make_binder(), WIDE_WINDOW, offered=TRIPLE)
    run = np.r_[0.3, 0.1, 0.0, 0.3, RUN[4:]]
    first, second = (model.evaluate(run, [0.4, 1, 5], label)[0] for label in (0, 3))
    np.testing.assert_allclose(first, second, rtol=1e-12)


@pytest.mark.parametrize("lapse", [0.0, 0.02])
@pytest.mark.parametrize("inputs", [RUN[:4], [50, 50, 0, -50], [-50] * 4, [50, -50, 0, -50]])
def test_extreme_values_give_no_nan(inputs, lapse):
    model = TimedModel(make_binder(), WIDE_WINDOW, offered=TRIPLE)
    rt = [1e-3, 0.15, 0.15 + 1e-14, 0.151, 1, 1e4]
    for threshold in (0.05, 0.74):
        values, gradient = model.evaluate(np.r_[inputs, threshold, RUN[5:7], lapse], rt, 3)
        assert not np.isnan(values).any()
        assert np.isfinite(gradient[:, :-1]).all()
        assert np.isfinite(values).all() == (lapse > 0)


def test_simulation_follows_equation_13_and_cycle_time():
    values = {"sensitivity": 0.047, "threshold": 0.65, "nondecision_time": 0.3, "lapse": 0}
    theory = WinnerTakeAll(outcome="rt", fix=values | {"cycle_time": 0.02})
    rows = cogfit.simulate(theory, make_design([[4, 0, 8]], count=20_000), seed=1).rows
    shares = rows["response"].value_counts(normalize=True, sort=False)
    np.testing.assert_allclose(shares, [0.233, 0.054, 0.713], atol=0.012)
    cycles = Network().race([0.2, 0.012, 0.388], 0.65, 20_000)["cycles"]
    # A race ends about halfway through its last cycle. The cycle time's factor has a median of 1.
    expected = np.log(0.02 * (cycles - 0.5)).mean()
    assert np.log(rows["rt"] - 0.3).mean() == pytest.approx(expected, abs=0.02)


def test_times_free_threshold_and_need_no_choice_emulator():
    design = cogfit.design("menus", subjects=2, options=3)
    theory = WinnerTakeAll(outcome="rt").settle_on_table(design)
    assert {"threshold", "cycle_time_spread", "nondecision_time_spread", "lapse"} <= set(
        theory.describe(design)["parameter"]
    )
    assert theory.prepare(design).keys() == {"window", "timed_weights"}


def test_invalid_settings_are_refused():
    with pytest.raises(InputError, match="Leave out bounded"):
        WinnerTakeAll(outcome="rt", bounded=True)
    with pytest.raises(InputError, match="milliseconds"):
        WinnerTakeAll(outcome="rt", fix={"nondecision_time": 300})
    with pytest.raises(InputError, match="Use racing-diffusion"):
        WinnerTakeAll(outcome="rt").describe(cogfit.design("menus", options=5))


def test_inaccurate_emulator_is_refused(monkeypatch):
    monkeypatch.setitem(emulator.BUDGETS, 2, emulator.Budget(16, 16, 20))
    with pytest.raises(InputError, match="per held-out race"):
        emulator.prepare_weights(Network(cycle_limit=100), {2})
