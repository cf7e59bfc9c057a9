from dataclasses import dataclass, replace

import numpy as np
import pytest
import xarray as xr

from cogfit import InputError
from cogfit.models.nuts.adapter import Chains
from cogfit.models.nuts.retry import Attempt, ConvergenceCriterion, Stage, sample_with_retries
from cogfit.models.nuts.settings import Sampling

STRICT = ConvergenceCriterion(max_rhat=1.01, min_ess=400)
LENIENT = ConvergenceCriterion(max_rhat=1.05, divergence_rate_limit=0.005)
SETTINGS = Sampling(draws=100, tune=100)


@dataclass(frozen=True)
class FakeDiagnostics:
    r_hat: float = 1.0
    ess: float = 1000
    divergences: int = 0
    draw_count: int = 2000


def record_attempts(results, criterion=STRICT, settings=SETTINGS, max_draws=None):
    """Run the policy on a sampler whose successive diagnostics are `results`."""
    attempts = []

    def run_attempt(attempt):
        attempts.append(attempt)
        shape = (attempt.settings.chains, attempt.settings.draws)
        draws = xr.Dataset({"value": (("chain", "draw"), np.zeros(shape))})
        return Chains(draws, draws)

    def diagnose_chains(_):
        return results[len(attempts) - 1]

    sample_with_retries(run_attempt, diagnose_chains, criterion, settings, 7, max_draws=max_draws)
    return attempts


@pytest.mark.parametrize(
    ("diagnostics", "changes"),
    [
        (FakeDiagnostics(divergences=1), {"target_accept": 0.96}),
        (FakeDiagnostics(r_hat=1.03), {"draws": 200}),
        (FakeDiagnostics(ess=150), {"draws": 400}),
        (FakeDiagnostics(ess=5, divergences=1), {"draws": 600, "target_accept": 0.96}),
    ],
)
def test_restart_addresses_the_failed_diagnostic(diagnostics, changes):
    attempts = record_attempts([diagnostics, FakeDiagnostics()])
    expected = replace(SETTINGS, tune=200, retries=2, **changes)
    assert attempts == [Attempt(SETTINGS, 7, Stage.INITIAL), Attempt(expected, 7, Stage.RESTART)]


def test_marginal_rhat_is_extended_once_with_another_seed():
    marginal = FakeDiagnostics(r_hat=1.015)
    attempts = record_attempts([marginal, marginal, FakeDiagnostics()])
    assert attempts[1] == Attempt(SETTINGS, 8, Stage.EXTENSION)
    assert attempts[2].stage is Stage.RESTART


@pytest.mark.parametrize(("divergences", "attempt_count"), [(9, 1), (10, 2)])
def test_criterion_determines_whether_a_run_is_retried(divergences, attempt_count):
    results = [FakeDiagnostics(r_hat=1.04, ess=50, divergences=divergences), FakeDiagnostics()]
    assert len(record_attempts(results, LENIENT)) == attempt_count


@pytest.mark.parametrize(
    ("retries", "max_draws", "expected"),
    [(0, None, [100]), (1, None, [100, 600]), (9, None, [100, 600, 1600]), (9, 250, [100, 250])],
)
def test_retries_stop_at_the_limits(retries, max_draws, expected):
    settings = replace(SETTINGS, retries=retries)
    attempts = record_attempts([FakeDiagnostics(ess=5)] * 10, STRICT, settings, max_draws)
    assert [attempt.settings.draws for attempt in attempts] == expected


def test_invalid_setting_is_named_with_its_value():
    with pytest.raises(InputError, match="`draws` must be at least 25, got 10"):
        Sampling(draws=10)
