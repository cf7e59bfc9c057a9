"""Bayesian logistic regression with a standard normal prior: by NUTS, or variationally."""

from dataclasses import dataclass, replace

import numpy as np
import pymc as pm

from cogfit.models.kernel.compilation import compile_once
from cogfit.models.nuts.adapter import Chains, compile_pymc_model, replace_model_data, run_chains
from cogfit.models.nuts.mixing import compute_mixing
from cogfit.models.nuts.retry import Attempt, ConvergenceCriterion, sample_with_retries
from cogfit.models.nuts.settings import Sampling
from cogfit.utils.errors import InputError

# The design is padded to a multiple of this many columns, so that compiled models are reused.
COLUMN_BLOCK_SIZE = 20
CHAIN_COUNT = 4
TUNING_STEPS = 300
LEARNING_CRITERION = ConvergenceCriterion(max_rhat=1.01)
MAX_VARIATIONAL_STEPS = 50_000
SCALING_ADVICE = "The prior gives each weight an SD of 1: standardize the features to suit it."


@dataclass(frozen=True, eq=False)
class Regression:
    """logit P(positive) = baseline + design · shift, with no intercept.

    `design` is examples × directions. `baseline` and `positive` (0 or 1) are vectors of examples.
    """

    design: np.ndarray
    baseline: np.ndarray
    positive: np.ndarray


@dataclass(frozen=True)
class _Diagnostics:
    r_hat: float
    ess: float
    divergences: int
    draw_count: int


def build_regression_model(regression: Regression) -> pm.Model:
    with pm.Model() as model:
        shift = pm.Normal("shift", shape=regression.design.shape[1])
        baseline = pm.Data("baseline", regression.baseline)
        logit = baseline + pm.Data("design", regression.design) @ shift
        pm.Bernoulli("example", logit_p=logit, observed=pm.Data("positive", regression.positive))
    return model


def approximate_posterior(regression: Regression) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and covariance of the shift under Jaakkola and Jordan's bound.

    The bound on each example's logistic is tight at ±`xi`, its variational parameter.
    """
    design = regression.design
    baseline = regression.baseline
    xi = np.ones(len(design))
    for _ in range(MAX_VARIATIONAL_STEPS):
        curvature = np.tanh(xi / 2) / (2 * xi)
        covariance = np.linalg.inv(np.eye(design.shape[1]) + design.T * curvature @ design)
        mean = covariance @ design.T @ (regression.positive - 0.5 - curvature * baseline)
        logit_variance = (design @ covariance * design).sum(axis=1)
        previous_xi = xi
        xi = np.sqrt(logit_variance + (baseline + design @ mean) ** 2 + 1e-12)
        if np.abs(xi / previous_xi - 1).max() < 1e-5:
            return mean, covariance
    raise InputError(f"The variational approximation did not converge. {SCALING_ADVICE}")


def sample_shifts(regression: Regression, draws: int, seed: int) -> np.ndarray:
    """Return draws × directions, from `CHAIN_COUNT` chains of at least `draws` each."""
    direction_count = regression.design.shape[1]
    design = np.pad(regression.design, [(0, 0), (0, -direction_count % COLUMN_BLOCK_SIZE)])
    compiled = compile_once(
        f"predicate {design.shape[1]}",
        lambda: compile_pymc_model(build_regression_model(replace(regression, design=design))),
    )
    data = {"design": design, "baseline": regression.baseline, "positive": regression.positive}
    model = replace_model_data(compiled, data)

    def run_attempt(attempt: Attempt) -> Chains:
        return run_chains(model, attempt.settings, seed=attempt.seed)

    def diagnose_chains(chains: Chains) -> _Diagnostics:
        shifts = chains.posterior["shift"].to_numpy()[..., :direction_count]
        mixing = compute_mixing(np.moveaxis(shifts, -1, 0))
        diverging = chains.sample_stats["diverging"]
        return _Diagnostics(
            r_hat=float(mixing.r_hat.max()),
            ess=float(min(mixing.ess_bulk.min(), mixing.ess_tail.min())),
            divergences=int(diverging.sum()),
            draw_count=diverging.size,
        )

    settings = Sampling(draws=draws, tune=TUNING_STEPS, chains=CHAIN_COUNT, low_rank=False)
    run = sample_with_retries(run_attempt, diagnose_chains, LEARNING_CRITERION, settings, seed)
    if not LEARNING_CRITERION.has_converged(run.convergence):
        raise InputError(
            f"The learning stage did not converge (R-hat {run.convergence.r_hat:.3f}, "
            f"{run.convergence.divergences:,} divergences). {SCALING_ADVICE}"
        )
    return run.posterior["shift"].to_numpy()[..., :direction_count].reshape(-1, direction_count)
