"""Sampling a likelihood's posterior, with one compilation for each model structure."""

from dataclasses import replace

from cogfit.inference.diagnostics.convergence import FIT_CRITERION, Convergence
from cogfit.inference.sampling.density import Density
from cogfit.inference.sampling.initialization import can_whiten, initialize_sampler
from cogfit.inference.sampling.standardization import make_standardizers
from cogfit.models.kernel.compilation import compile_with_disk_cache
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.likelihood.graphs import hash_structure
from cogfit.models.likelihood.pymc_model import build_model, get_shared_values
from cogfit.models.nuts.adapter import Chains, FunctionModel, SamplerError, run_chains
from cogfit.models.nuts.retry import (
    Attempt,
    ConvergenceCriterion,
    SamplingRun,
    Stage,
    sample_with_retries,
)
from cogfit.models.nuts.settings import Sampling
from cogfit.models.parameters.supports import POSITIVE
from cogfit.models.responses.timed.parameters import NONDECISION_TIME
from cogfit.utils.cores import count_cores
from cogfit.utils.errors import InputError
from cogfit.utils.progress import show_progress

MAX_STORED_VALUES = 250_000_000
# In more dimensions than this, low-rank adaptation takes longer than sampling.
MAX_LOW_RANK_DIMENSION = 120
STORED_STATISTICS = ("diverging", "energy", "n_steps", "step_size")
MAX_TITLE_LENGTH = 48
RETRY_TITLES = {Stage.EXTENSION: "  adding chains", Stage.RESTART: "  retrying"}


def sample_posterior(
    likelihood: Likelihood,
    settings: Sampling,
    seed: int,
    *,
    cores: int | None = None,
    title: str | None = None,
    criterion: ConvergenceCriterion = FIT_CRITERION,
) -> SamplingRun[Convergence]:
    """Sample until `criterion` is met or the retries run out. Show progress if given a `title`."""
    max_draws = _compute_draw_limit(likelihood, settings)
    runner = _AttemptRunner(likelihood, cores or min(settings.chains, count_cores()), title)
    try:
        run = sample_with_retries(
            runner.run_attempt,
            lambda chains: Convergence.from_draws(chains.posterior, chains.sample_stats),
            criterion,
            settings,
            seed,
            max_draws=max_draws,
        )
    except SamplerError as error:
        raise InputError(
            "The sampler found no parameters under which these responses are possible. Check "
            f"the fixed values and priors, or allow a lapse rate. (nutpie: {str(error)[:200]})"
        ) from error
    return replace(run, settings=replace(run.settings, low_rank=runner.low_rank))


def compile_density(likelihood: Likelihood) -> Density:
    """Return the compiled model, from the cache if one of the same structure is there."""
    return compile_with_disk_cache(hash_structure(likelihood), lambda: _build_density(likelihood))


class _AttemptRunner:
    """Compiles and initializes during the first attempt, so that its progress bar covers both."""

    def __init__(self, likelihood: Likelihood, cores: int, title: str | None) -> None:
        self._likelihood = likelihood
        self._cores = cores
        self._title = title or ""
        self._density: Density | None = None
        self._model: FunctionModel | None = None
        self.low_rank: bool | None = None

    def run_attempt(self, attempt: Attempt) -> Chains:
        settings = attempt.settings
        title = RETRY_TITLES.get(attempt.stage, self._title[:MAX_TITLE_LENGTH])
        iteration_count = settings.chains * (settings.tune + settings.draws)
        with show_progress(title, iteration_count, show=bool(self._title)) as report:
            if self._density is None or self._model is None:
                self._density = compile_density(self._likelihood)
                self.low_rank = settings.low_rank
                if self.low_rank is None:
                    self.low_rank = _should_use_low_rank(self._likelihood, self._density)
                self._model = initialize_sampler(
                    self._density,
                    self._likelihood,
                    attempt.seed,
                    self._cores,
                    whiten=not self.low_rank,
                )
            chains = run_chains(
                self._model,
                replace(settings, low_rank=self.low_rank),
                seed=attempt.seed,
                cores=self._cores,
                report=report if self._title else None,
            )
        return Chains(
            self._density.unpack_draws(chains),
            chains.sample_stats[list(STORED_STATISTICS)].drop_attrs(),
        )


def _compute_draw_limit(likelihood: Likelihood, settings: Sampling) -> int:
    """The draws per chain that fit in `MAX_STORED_VALUES`. Raise if `settings` asks for more."""
    scalar_count = sum(model.count_scalars() for model in likelihood.parameter_models)
    max_draws = MAX_STORED_VALUES // (max(scalar_count, 1) * settings.chains)
    if settings.draws > max_draws:
        raise InputError(
            f"{scalar_count:,} parameters × {settings.draws * settings.chains:,} draws is past the "
            f"limit of {MAX_STORED_VALUES:,} values. Reduce `draws`, or let fewer parameters vary."
        )
    return max_draws


def _build_density(likelihood: Likelihood) -> Density:
    model = build_model(likelihood, pointwise=False)
    if not model.free_RVs:
        raise InputError(f"{likelihood.theory.title} has no free parameter here. Free one.")
    standardizers = make_standardizers(likelihood.parameter_models.populations)
    data = get_shared_values(likelihood)
    return Density(model, likelihood.variables, data, standardizers, _list_linear_names(likelihood))


def _list_linear_names(likelihood: Likelihood) -> list[str]:
    """A shared non-decision time is subtracted from every response time.

    So subjects' effects depend on it linearly, and its posterior is skewed on the log scale.
    """
    return [
        model.name
        for model in likelihood.parameter_models
        if model.name == NONDECISION_TIME.name
        and model.is_shared
        and model.name in likelihood.free_names
        and model.parameter.domain == model.priors[model.name].support == POSITIVE
    ]


def _should_use_low_rank(likelihood: Likelihood, density: Density) -> bool:
    """Where the group-level coordinates can be correlated, and whitening does not apply."""
    if likelihood.theory.starts > 0:
        return True
    is_small = len(density.start) <= MAX_LOW_RANK_DIMENSION
    return len(density.location_indices) > 1 and is_small and not can_whiten(density)
