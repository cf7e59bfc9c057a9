"""The retry policy of every NUTS run: fits, held-out refits and the learning stage.

A run that fails its `ConvergenceCriterion` is restarted with twice the tuning steps, a higher
`target_accept` if it diverged, and more draws if it has not mixed. If only R-hat fails, and
narrowly, the run is first extended by as many chains again, which uses up no retry.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Protocol

import numpy as np
import xarray as xr

from cogfit.models.nuts.adapter import Chains
from cogfit.models.nuts.settings import Sampling

# The effective sample size that Vehtari et al. (2021) recommend.
RECOMMENDED_ESS = 400
# Retries take at most this multiple of the initial draws.
MAX_DRAW_FACTOR = 16


class Diagnostics(Protocol):
    """A run's largest R-hat, its smallest bulk or tail ESS, and its divergent transitions."""

    @property
    def r_hat(self) -> float: ...

    @property
    def ess(self) -> float: ...

    @property
    def divergences(self) -> int: ...

    @property
    def draw_count(self) -> int: ...


@dataclass(frozen=True, kw_only=True)
class ConvergenceCriterion:
    """A run may have divergences only in a share of its draws below `divergence_rate_limit`."""

    max_rhat: float
    min_ess: float = 0.0
    divergence_rate_limit: float = 0.0

    def has_mixed(self, diagnostics: Diagnostics) -> bool:
        return diagnostics.r_hat <= self.max_rhat and diagnostics.ess >= self.min_ess

    def has_converged(self, diagnostics: Diagnostics) -> bool:
        rate = diagnostics.divergences / diagnostics.draw_count
        return self.has_mixed(diagnostics) and (rate == 0 or rate < self.divergence_rate_limit)

    def has_marginal_rhat(self, diagnostics: Diagnostics) -> bool:
        """Among hundreds of parameters that mix well, one R-hat may exceed the limit by chance."""
        return (
            not diagnostics.divergences
            and diagnostics.ess >= 2 * RECOMMENDED_ESS
            and self.max_rhat < diagnostics.r_hat <= 2 * self.max_rhat - 1
        )


class Stage(Enum):
    INITIAL = auto()
    EXTENSION = auto()
    RESTART = auto()


@dataclass(frozen=True)
class Attempt:
    settings: Sampling
    seed: int
    stage: Stage


@dataclass(frozen=True, eq=False)
class SamplingRun[D: Diagnostics]:
    """The final chains, with the settings that produced them."""

    posterior: xr.Dataset
    sample_stats: xr.Dataset
    settings: Sampling
    convergence: D


def sample_with_retries[D: Diagnostics](
    run_attempt: Callable[[Attempt], Chains],
    diagnose: Callable[[Chains], D],
    criterion: ConvergenceCriterion,
    settings: Sampling,
    seed: int,
    *,
    max_draws: int | None = None,
) -> SamplingRun[D]:
    """Return the first run that meets `criterion`, or else the last one.

    `max_draws` limits the draws per chain. An extension counts as twice the draws.
    """
    draw_limit = MAX_DRAW_FACTOR * settings.draws
    if max_draws is not None:
        draw_limit = min(draw_limit, max_draws)
    stage = Stage.INITIAL
    chains = run_attempt(Attempt(settings, seed, stage))
    while True:
        diagnostics = diagnose(chains)
        is_exhausted = settings.retries <= 0 or (
            settings.draws == draw_limit and not criterion.has_mixed(diagnostics)
        )
        if criterion.has_converged(diagnostics) or is_exhausted:
            settings = replace(settings, chains=chains.posterior.sizes["chain"])
            return SamplingRun(chains.posterior, chains.sample_stats, settings, diagnostics)
        can_extend = stage is not Stage.EXTENSION and 2 * settings.draws <= draw_limit
        if can_extend and criterion.has_marginal_rhat(diagnostics):
            stage = Stage.EXTENSION
            chains = _concatenate_chains(chains, run_attempt(Attempt(settings, seed + 1, stage)))
        else:
            stage = Stage.RESTART
            settings = _escalate_settings(settings, diagnostics, criterion, draw_limit)
            # Free the failed run's draws before the next run allocates its own.
            del chains
            chains = run_attempt(Attempt(settings, seed, stage))


def increase_target_accept(target_accept: float) -> float:
    """Return the `target_accept` to try after divergences."""
    return 1 - (1 - target_accept) / 5


def _escalate_settings(
    settings: Sampling, diagnostics: Diagnostics, criterion: ConvergenceCriterion, draw_limit: int
) -> Sampling:
    settings = replace(settings, retries=settings.retries - 1, tune=2 * settings.tune)
    if diagnostics.divergences:
        settings = replace(settings, target_accept=increase_target_accept(settings.target_accept))
    if not criterion.has_mixed(diagnostics):
        factor = int(np.clip(np.ceil(1.5 * RECOMMENDED_ESS / diagnostics.ess), 2, 6))
        settings = replace(settings, draws=min(factor * settings.draws, draw_limit))
    return settings


def _concatenate_chains(first: Chains, second: Chains) -> Chains:
    def concatenate_datasets(*datasets: xr.Dataset) -> xr.Dataset:
        combined = xr.concat(datasets, "chain")
        return combined.assign_coords(chain=np.arange(combined.sizes["chain"]))

    return Chains(
        concatenate_datasets(first.posterior, second.posterior),
        concatenate_datasets(first.sample_stats, second.sample_stats),
    )
