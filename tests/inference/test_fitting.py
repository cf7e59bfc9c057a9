import os
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import cogfit
from cogfit import InputError
from cogfit.inference.diagnostics.convergence import Convergence
from cogfit.models import Luce

DATA = cogfit.datasets.load("example")


def fit_theory(theory, data=DATA, **settings):
    return cogfit.fit(theory, data, **{"seed": 1, "progress": False, **settings})


@pytest.fixture(scope="module")
def luce():
    return fit_theory(Luce())


def test_seeded_draws_are_independent_of_the_core_count(luce):
    assert fit_theory(Luce(), cores=1).posterior.equals(luce.posterior)
    assert fit_theory(Luce(), cores=3).posterior.equals(luce.posterior)
    assert not fit_theory(Luce(), seed=2).posterior.equals(luce.posterior)


def test_seeded_draws_are_equal_with_cold_and_warm_caches(tmp_path):
    code = (
        "import cogfit; theory, data = cogfit.models.Thurstone(), cogfit.datasets.load('example'); "
        "fit = cogfit.fit(theory, data, seed=1, draws=50, retries=0, progress=False); "
        "print(fit.posterior['sensitivity'].values.tolist())"
    )
    empty_caches = {
        "NUMBA_CACHE_DIR": str(tmp_path),
        "PYTENSOR_FLAGS": f"base_compiledir={tmp_path}",
    }
    cold, warm = (
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | empty_caches)
        for _ in range(2)
    )
    assert cold == warm


@pytest.mark.parametrize("trial_count", [4, 400])
def test_hierarchical_posterior_matches_quadrature(trial_count):
    chose_a = np.round(trial_count * np.array([0.55, 0.7, 0.75, 0.8, 0.9, 0.95])).astype(int)
    frame = pd.DataFrame(
        {
            "subject": [*range(6)] * 2,
            "response": [*"A" * 6, *"B" * 6],
            "count": [*chose_a, *(trial_count - chose_a)],
        }
    )
    theory = Luce(priors={"sensitivity": "LogNormal(0, 1)"})
    result = fit_theory(theory, frame.assign(evidence_A=1, evidence_B=0), draws=3000)
    assert result.converged

    mean, sd = np.meshgrid(np.linspace(-4, 3, 141), np.linspace(0.01, 4, 134))
    weight = stats.norm.pdf(mean) * stats.norm.pdf(sd)
    z = np.linspace(-6, 6, 301)
    probability = expit(np.exp((mean[..., None] + sd[..., None] * z).clip(max=3.4)))
    for successes in chose_a:
        weight *= stats.binom.pmf(successes, trial_count, probability) @ stats.norm.pdf(z)
    posterior_draws = [np.log(result.draws["sensitivity"]), result.draws["sensitivity_spread"]]
    for draws, grid in zip(posterior_draws, (mean, sd), strict=True):
        expected_mean = np.average(grid, weights=weight)
        expected_sd = np.sqrt(np.average((grid - expected_mean) ** 2, weights=weight))
        assert float(draws.mean()) == pytest.approx(expected_mean, abs=0.07 * expected_sd)
        assert float(draws.std()) == pytest.approx(expected_sd, rel=0.07)


@dataclass(frozen=True, kw_only=True)
class UnmergedLuce(Luce):
    def inputs(self, data, prepared):
        return super().inputs(data, prepared) | {"row": np.arange(len(data))}


def test_merging_equal_trials_preserves_scores_and_predictions(luce):
    unmerged = replace(luce, computed={"theory": UnmergedLuce(magnitudes="linear")})
    assert (
        len(unmerged.likelihood.trial_counts)
        == DATA.trials
        > 30 * len(luce.likelihood.trial_counts)
    )
    pd.testing.assert_frame_equal(unmerged.pointwise(), luce.pointwise())
    np.testing.assert_allclose(unmerged.predict()["predicted"], luce.predict()["predicted"])


def test_within_subject_contrast_is_recovered():
    theory = Luce(vary={"sensitivity": ["subject", "condition"]})
    truth = {
        "sensitivity": {"four options": 1.0, "two options": 0.4},
        "sensitivity_spread": 0.2,
        "sensitivity_spread_within": 0.1,
    }
    result = fit_theory(theory, cogfit.simulate(theory, DATA, values=truth))
    assert result.converged
    assert result.posterior["sensitivity_by_subject"].dims[2:] == ("subject", "condition")
    (contrast,) = result.contrasts().itertuples()
    assert contrast.contrast == "four options − two options"
    assert 0.3 < contrast.lower < 0.6 < contrast.upper


def test_predictions_for_new_stimuli_and_new_subjects(luce):
    new = pd.DataFrame({"subject": ["1", "unseen"], "options": "A|C", "count": 10_000})
    new = new.assign(evidence_A=0, evidence_B=0, evidence_C=2.5, evidence_D=0)
    table = (
        luce.predict(new, by="subject", draws=4000).query("response == 'C'").set_index("subject")
    )
    fitted_sensitivity = luce.draws["sensitivity_by_subject"].sel(subject="1").to_numpy()
    assert table["predicted"]["1"] == pytest.approx(
        expit(2.5 * fitted_sensitivity).mean(), abs=1e-9
    )
    z = np.random.default_rng(0).normal(size=(50, 1))
    z = (z - z.mean()) / z.std()
    population_sensitivity = luce.draws["sensitivity"].to_numpy() * np.exp(
        luce.draws["sensitivity_spread"].to_numpy() * z
    )
    assert table["predicted"]["unseen"] == pytest.approx(
        expit(2.5 * population_sensitivity).mean(), abs=0.01
    )
    width = table["upper"] - table["lower"]
    assert width["unseen"] > 1.5 * width["1"]


def test_prior_data_conflict_is_flagged(luce):
    conflicting = fit_theory(Luce(pooled=True, priors={"sensitivity": "LogNormal(-1, 0.03)"}))
    assert conflicting.prior_sensitivity()["prior"].item() > 0.05
    assert luce.prior_sensitivity()["prior"].max() < 0.05


def test_unconverged_run_is_reported_and_retried_by_default():
    assert "Not converged" in fit_theory(Luce(), draws=30, retries=0).verdict
    assert fit_theory(Luce(), draws=30).sampling.draws > 30


def test_marginal_rhat_extends_the_run_by_more_chains(monkeypatch):
    first = fit_theory(Luce(), retries=0)
    diagnose = Convergence.from_draws

    def inflate_rhat_of_four_chains(posterior, statistics):
        result = diagnose(posterior, statistics)
        if len(posterior.chain) == 4:
            result.table.loc[0, "r_hat"] = 1.015
        return result

    monkeypatch.setattr(Convergence, "from_draws", inflate_rhat_of_four_chains)
    extended = fit_theory(Luce())
    assert extended.converged
    assert (extended.sampling.chains, extended.sampling.draws) == (8, 1000)
    draws = extended.posterior["sensitivity"].to_numpy()
    np.testing.assert_array_equal(draws[:4], first.posterior["sensitivity"])
    assert len(np.unique(draws[:, 0])) == 8


def test_keyboard_interrupt_stops_the_fit(luce, request):
    # A job in the background inherits an ignored SIGINT.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        fit_theory(Luce(), draws=100_000, retries=0)


def test_retries_stay_within_the_limit_on_stored_draws(monkeypatch):
    monkeypatch.setattr("cogfit.inference.sampling.sampler.MAX_STORED_VALUES", 4 * 50)
    assert fit_theory(Luce(pooled=True), draws=30).sampling.draws == 50


def test_oversized_and_impossible_requests_raise_input_error(luce):
    with pytest.raises(InputError, match="past the limit"):
        fit_theory(Luce(), draws=10**8)
    large = fit_theory(Luce(), DATA.assign(count=DATA.counts * 10))
    with pytest.raises(InputError, match=r"fit.loo\(\)"):
        large.to_arviz()
    with pytest.raises(InputError, match="no parameters under which"):
        fit_theory(
            cogfit.models.Thurstone(
                noise="rectangular", fix={"lapse": 0, "sensitivity": 9}, bias=True
            )
        )
