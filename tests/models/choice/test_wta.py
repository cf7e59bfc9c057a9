from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import (
    assert_gradient_matches,
    compute_central_differences,
    compute_probabilities,
    make_design,
)
from oracles.choice import rules

import cogfit
from cogfit import InputError
from cogfit.models import Luce, Network, WinnerTakeAll
from cogfit.models.choice.network import emulator, outer_emulator
from cogfit.models.choice.network.emulator_kernel import CORE_LOWER, CORE_UPPER, log_emulated_choice
from cogfit.models.choice.network.outer_kernel import blend_outer_choice


@pytest.mark.parametrize(
    ("magnitudes", "threshold", "expected"),
    [
        ([0.2, 0.012, 0.388], 0.65, [0.233, 0.054, 0.713]),
        ([0.2, 0.2, 0.2], 0.65, [0.333, 0.333, 0.333]),
        ([0.012, 0.388], 0.18, [0.174, 0.826]),
        ([0.2, 0.2], 0.18, [0.5, 0.5]),
        ([0, 0.012, 0.388], 0.72, [0.022, 0.028, 0.950]),
        ([0, 0.2, 0.2], 0.72, [0.095, 0.453, 0.453]),
    ],
)
def test_default_network_matches_reference_shares(magnitudes, threshold, expected):
    np.testing.assert_allclose(
        Network().shares(magnitudes, threshold, 400_000), expected, atol=0.005
    )


@pytest.mark.parametrize(
    ("magnitudes", "threshold", "settings"),
    [
        ([0.1, 0.5], 0.15, {}),
        ([0.6, 0.1, 0.5, 0.3], 0.6, {}),
        ([0.3, 0.1, 0.4], 0.5, {"E": 0.4, "D": 0.2, "N": 0.6}),
        ([0.3, 0.1, 0.4], 0.9, {"limit": 12}),
    ],
)
def test_races_match_reference_implementation(magnitudes, threshold, settings):
    field_names = {"E": "excitation", "D": "decay", "N": "noise_width", "limit": "cycle_limit"}
    network = Network(**{field_names[key]: value for key, value in settings.items()})
    race_count = 40_000
    winners, cycles = rules.simulate_races(
        np.array(magnitudes), threshold, race_count, np.random.default_rng(0), **settings
    )
    expected = np.bincount(winners) / race_count
    actual = network.race(magnitudes, threshold, race_count)
    tolerance = 4 * np.sqrt(2 / race_count)
    np.testing.assert_allclose(
        np.bincount(actual["choice"]) / race_count, expected, atol=tolerance / 2
    )
    assert actual["cycles"].mean() == pytest.approx(cycles.mean(), abs=tolerance * cycles.std())
    shares_by_threshold = network.shares(magnitudes, [0.05, threshold, threshold + 0.1], race_count)
    np.testing.assert_allclose(shares_by_threshold[1], expected, atol=tolerance / 2)


def test_seed_determines_races():
    simulate_with_seed = partial(Network().race, [0.2, 0.3], 0.5, 70)
    races = simulate_with_seed(1)
    assert races.equals(simulate_with_seed(1))
    assert not races.equals(simulate_with_seed(2))


def test_core_likelihood_matches_held_out_races():
    polynomials = emulator.prepare_polynomials(Network(), {2, 3, 4})
    rng = np.random.default_rng(99)
    race_count = 100_000
    for index in range(200):
        size = 2 + index % 3
        threshold = rng.uniform(0.1, 0.72)
        magnitudes = rng.uniform(CORE_LOWER, CORE_UPPER, size)
        log_probabilities = log_emulated_choice(
            np.tile(emulator.scale_inputs(magnitudes), (size, 1)),
            np.full(size, 100 * threshold - 10),
            np.ones((size, size), bool),
            np.arange(size),
            polynomials["coefficients"],
            polynomials["exponents"],
            polynomials["first_term"],
        )[0]
        actual = np.exp(log_probabilities)
        expected = Network().shares(magnitudes, threshold, race_count, seed=[99, index])
        standard_errors = np.sqrt(expected * (1 - expected) / race_count)
        assert (np.abs(actual - expected) <= 0.005 + 3 * standard_errors).all()
        assert actual.sum() == pytest.approx(1)


def test_network_inputs_follow_equation_13():
    theory = WinnerTakeAll(fix={"sensitivity": 0.047, "threshold": 0.65})
    actual = compute_probabilities(theory, make_design([[4, 0, 8]]))[0]
    np.testing.assert_allclose(
        actual, Network().shares([0.2, 0.012, 0.388], 0.65, 10**6), atol=0.005
    )


@pytest.mark.parametrize("magnitudes", ["linear", "free"])
def test_model_gradient_matches_finite_differences(magnitudes):
    theory = WinnerTakeAll(
        magnitudes=magnitudes, bias=True, vary={"threshold": "subject", "intercept": "none"}
    )
    assert_gradient_matches(
        theory, cogfit.simulate(theory, cogfit.design("menus", subjects=2, stimuli=6))
    )


def test_values_outside_validated_region_raise_input_error():
    with pytest.raises(InputError, match="2 to 4 options"):
        WinnerTakeAll().build(make_design([[1, 2, 3, 4, 5]]))
    with pytest.raises(InputError, match="between"):
        WinnerTakeAll(fix={"threshold": 0.75}).build(make_design([[4, 0, 8]]))
    with pytest.raises(InputError, match="between"):
        WinnerTakeAll(bounded=True, fix={"sensitivity": 0.2}).build(make_design([[4, 0, 8]]))
    with pytest.raises(InputError, match="outside the range"):
        WinnerTakeAll(bounded=True).settle_on_table(make_design([[4, 0, 8]])).build(
            make_design([[4, 0, 9]])
        )


@pytest.mark.real_data("wills2000")
def test_fitted_log_likelihood_matches_held_out_races():
    data = cogfit.datasets.load("wills2000")
    fit = cogfit.fit(
        WinnerTakeAll(pooled=True, vary={"threshold": "condition"}), data, seed=1, progress=False
    )
    assert fit.converged
    threshold_draws = fit.draws["threshold"]
    assert ((threshold_draws < 0.1124) | (threshold_draws > 0.7076)).mean("draw").max() < 0.05
    posterior_mean = fit.draws.mean("draw")
    sensitivity = float(posterior_mean["sensitivity"])
    thresholds = posterior_mean["threshold"].to_series().to_dict()
    fitted_theory = WinnerTakeAll(fix={"sensitivity": sensitivity, "threshold": thresholds})
    probabilities = compute_probabilities(fitted_theory, data)
    responses = data.codes("response")
    actual = np.log(probabilities[range(len(data)), responses]).sum()
    evidence = data.by_label("evidence")
    chosen_evidence = pd.Series(evidence[range(len(data)), responses])
    menus = [tuple(sorted(row[menu])) for row, menu in zip(evidence, data.offered, strict=True)]
    groups = chosen_evidence.groupby([data.rows["condition"], pd.Series(menus)])
    expected = 0.0
    for (condition, menu), values in groups:
        inputs = 0.012 + sensitivity * np.array(menu)
        shares = Network().shares(inputs, thresholds[condition], 10**6)
        expected += sum(np.log(shares[np.equal(menu, value)].mean()) for value in values)
    assert actual == pytest.approx(expected, abs=1)


def test_threshold_and_sensitivity_are_not_both_free_by_default():
    def list_free_parameters(theory):
        table = theory.describe(make_design([[4, 0, 8]]))
        return table.loc[~table["prior"].str.startswith("fixed"), "parameter"].tolist()

    assert list_free_parameters(WinnerTakeAll()) == ["sensitivity"]
    assert list_free_parameters(WinnerTakeAll(fix={"sensitivity": 0.047})) == ["threshold"]
    theory = WinnerTakeAll(priors={"threshold": "Beta(2, 2)"})
    assert list_free_parameters(theory) == ["sensitivity", "threshold"]


TYPICAL_EVIDENCE = [[1, 0, 0], [2, 0, 1], [2, 2, 0], [0, 3, 1], [0, 4, 0], [1, 2, 4]]


def predict_shares(inputs, threshold=0.65):
    """The theory's probabilities for rows of network inputs. NaN marks an option not offered."""
    inputs = np.array(inputs, dtype=float)
    fixed = {"sensitivity": 1, "intercept": 0, "threshold": threshold}
    design = make_design(np.nan_to_num(inputs), ~np.isnan(inputs))
    return compute_probabilities(WinnerTakeAll(fix=fixed, magnitude_range=(0, 1)), design)


def simulate_races(evidence, trial_counts, sensitivity=0.1, subject_count=8):
    """Trials whose responses come from `Network.race`, with `trial_counts` rows per subject."""
    frames = []
    for seed, (row, trial_count) in enumerate(zip(evidence, trial_counts, strict=True)):
        inputs = 0.012 + sensitivity * np.array(row)
        choices = Network().race(inputs, 0.65, trial_count * subject_count, seed)["choice"]
        frame = pd.DataFrame({"response": np.array(list("ABC"))[choices]})
        frame["subject"] = frame.index % subject_count
        frame[["evidence_A", "evidence_B", "evidence_C"]] = row
        frames.append(frame)
    return pd.concat(frames, ignore_index=True)


def get_sensitivity_prior(evidence, magnitude_range=()):
    theory = WinnerTakeAll(magnitude_range=magnitude_range)
    return theory.describe(make_design(evidence)).loc[0, "prior"]


def test_saturated_units_share_wins_equally():
    actual = Network().shares([3, 0, 2.1], 0.65, 1000)
    np.testing.assert_allclose(actual, [0.5, 0, 0.5], atol=0.05)


@pytest.mark.parametrize("size", [2, 3, 4])
def test_likelihood_matches_held_out_races_over_whole_span(size):
    rng = np.random.default_rng(size)
    race_count = 6000
    inputs = rng.uniform(-1.3, 2.3, (60, size))
    # Half of the points have a near tie for the largest input.
    inputs[:30] = np.sort(inputs[:30], descending=True)
    inputs[:30, 1] = inputs[:30, 0] - rng.exponential(0.07, 30)
    ordered = np.sort(inputs)
    inputs = inputs[(ordered[:, -2] < 2) & (ordered[:, -1] > -1)]
    thresholds = [0.1, 0.18, 0.4, 0.65, 0.72]
    expected = np.stack([Network().shares(row, thresholds, race_count, 7) for row in inputs], 1)
    actual = np.stack([predict_shares(inputs, threshold) for threshold in thresholds])
    variance = expected * (1 - expected) / race_count
    error = np.abs(actual - expected)
    assert np.mean(error**2 - variance) < 0.006**2
    assert (error < 0.06 + 3 * np.sqrt(variance)).all()
    np.testing.assert_allclose(actual.sum(axis=-1), 1)


def test_likelihood_is_equivariant_and_constant_beyond_span():
    actual = predict_shares(
        [
            [1.3, 1.2, np.nan, 0.91],
            [np.nan, 0.91, 1.3, 1.2],
            [2.1, 2.1, 2.0, -1.1],
            [1e6, 40, 2.0, -1e6],
        ]
    )
    np.testing.assert_allclose(actual[0, [0, 1, 3]], actual[1, [2, 3, 1]], rtol=1e-9)
    np.testing.assert_allclose(actual[2], actual[3], rtol=1e-9)
    np.testing.assert_allclose(actual[3], [0.5, 0.5, 0, 0], atol=0.01)
    assert (actual[3] > 0).all()


@pytest.mark.parametrize("edge", [-0.14, -0.1, 0.9, 0.94, 2.1])
def test_likelihood_is_continuous_at_region_boundaries(edge):
    below, above = predict_shares([[edge + step, 0.8, 0.1] for step in (-1e-7, 1e-7)], 0.18)
    np.testing.assert_allclose(below, above, rtol=1e-4)


@pytest.mark.parametrize("size", [2, 3, 4])
@pytest.mark.parametrize(
    ("lower", "upper"), [(-0.1, 0.9), (-0.14, -0.1), (0.9, 0.94), (-1.3, 2.3), (1.9, 2.2)]
)
def test_outer_kernel_gradients_match_finite_differences(size, lower, upper):
    rng = np.random.default_rng(size)
    weights = outer_emulator.prepare_weights(Network(), {size})
    for response in list(range(size)) * 5:

        def evaluate_kernel(point, response=response):
            return blend_outer_choice(
                point[:1],
                point[None, 1:-1],
                point[-1:],
                np.ones((1, size), dtype=bool),
                np.array([response]),
                weights["outer_hidden_weights"],
                weights["outer_output_weights"],
                np.array([1.1, 0.1, 0.72]),
            )

        point = np.r_[-rng.random(), rng.uniform(lower, upper, size), rng.uniform(0.1, 0.72)]
        actual = np.concatenate([gradient.ravel() for gradient in evaluate_kernel(point)[1:]])
        expected = compute_central_differences(
            lambda point: evaluate_kernel(point)[0][0], point, step=1e-7
        )
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def test_model_gradient_matches_across_core_band_and_outer_region():
    # Levels 2% apart put rows in all three regions for any plausible sensitivity.
    levels = np.geomspace(1, 60, 200)[:, None]
    design = make_design(levels * [1, 0.9, -0.2])
    settings = {"magnitude_range": (0, 4), "bias": True}
    data = cogfit.simulate(WinnerTakeAll(**settings), design, values={"sensitivity": 0.05})
    assert_gradient_matches(WinnerTakeAll(priors={"threshold": "Beta(2, 2)"}, **settings), data)


@pytest.mark.parametrize("catch_row", [[40, 0, 0], [1000, 0, 0], [0, -40, -40], [50, 50, 49]])
def test_catch_trials_do_not_change_prior_or_range(catch_row):
    evidence = [*TYPICAL_EVIDENCE, catch_row]
    assert get_sensitivity_prior(evidence) == get_sensitivity_prior(TYPICAL_EVIDENCE)
    assert WinnerTakeAll().settle_on_table(make_design(evidence)).magnitude_range == (0, 4)
    assert (
        Luce()
        .describe(make_design(evidence))
        .equals(Luce().describe(make_design(TYPICAL_EVIDENCE)))
    )


def test_catch_trials_do_not_bound_sensitivity():
    data = simulate_races([*TYPICAL_EVIDENCE, [40, 0, 0]], [10] * 6 + [2])
    network_fit = cogfit.fit(WinnerTakeAll(), data, seed=1, progress=False)
    luce_fit = cogfit.fit(Luce(), data, seed=1, progress=False)
    assert network_fit.converged
    assert float(network_fit.draws["sensitivity"].mean()) == pytest.approx(0.1, abs=0.02)
    assert network_fit.loo().elpd > luce_fit.loo().elpd - 4
    new_design = make_design([[0, 1000, 0]])
    assert network_fit.predictive(new_design).probabilities()[0, 1] > 0.999


@pytest.mark.parametrize("offset", [1000, -1000])
def test_large_common_offset_changes_neither_prior_nor_probabilities(offset):
    evidence = np.add(TYPICAL_EVIDENCE, offset)
    assert get_sensitivity_prior(evidence) == get_sensitivity_prior(TYPICAL_EVIDENCE)
    theory = WinnerTakeAll(fix={"sensitivity": 0.1, "threshold": 0.65})
    expected = compute_probabilities(theory, make_design(TYPICAL_EVIDENCE))
    np.testing.assert_allclose(compute_probabilities(theory, make_design(evidence)), expected)


def test_prior_median_stays_below_saturation():
    prior = get_sensitivity_prior(TYPICAL_EVIDENCE, magnitude_range=(0, 1000))
    assert prior == f"LogNormal({np.log(0.5 / 1000):.1f}, 1)"


def test_magnitude_range_sets_origin_of_inputs():
    theory = WinnerTakeAll(magnitude_range=(3, 11), fix={"sensitivity": 0.047, "threshold": 0.65})
    actual = compute_probabilities(theory, make_design([[7, 3, 11]]))[0]
    np.testing.assert_allclose(actual, [0.233, 0.054, 0.713], atol=0.008)
    with pytest.raises(InputError, match="LOW < HIGH"):
        WinnerTakeAll(magnitude_range=(8, 0)).build(make_design([[4, 0, 8]]))


def test_bias_is_linear_unless_bounded():
    fixed = {"sensitivity": 0.1, "threshold": 0.65, "bias": [0.3, -0.3]}
    for bounded, bias in ((False, 0.3), (True, 0.1 * np.tanh(3))):
        actual = compute_probabilities(
            WinnerTakeAll(bounded=bounded, fix=fixed), make_design([[1, 4]])
        )[0]
        expected = Network().shares([0.112 + bias, 0.412 - bias], 0.65, 200_000)
        np.testing.assert_allclose(actual, expected, atol=0.008)


def test_free_magnitudes_reach_certain_choice_at_lowest_threshold():
    theory = WinnerTakeAll(magnitudes="free", fix={"threshold": 0.1, "magnitude": [[6, -6]]})
    assert compute_probabilities(theory, make_design([[0, 0]], stimulus="only"))[0, 0] > 0.999


def test_bounded_model_prepares_only_polynomials():
    design = make_design([[4, 0, 8]])
    prepared = WinnerTakeAll(bounded=True).settle_on_table(design).prepare(design)
    assert prepared.keys() == {"coefficients", "exponents", "first_term"}


def test_outer_weights_do_not_depend_on_thread_count(monkeypatch):
    monkeypatch.setitem(outer_emulator.BUDGETS, 2, outer_emulator.Budget(64, 64, 50))
    results = []
    for thread_count in (1, 3):
        create_pool = partial(ThreadPoolExecutor, thread_count)
        monkeypatch.setattr(outer_emulator, "create_thread_pool", create_pool)
        results.append(outer_emulator._fit_outer_region(Network(), 2))
    np.testing.assert_equal(*results)
    # Held-out races must detect that 50 steps are too few.
    assert results[0]["rms_error"] > outer_emulator.RMS_TOLERANCE
