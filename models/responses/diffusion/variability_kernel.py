"""The density of a diffusion whose parameters vary between trials, mixed with contaminants.

It is the mean of the first-passage density over the decision times that a response allows.
"""

from math import inf

import numpy as np

from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.vector_kernel import compute_log
from cogfit.models.responses.diffusion.integration_kernel import (
    INTEGRAL,
    MIN_RELATIVE_RANGE,
    MIN_TIME,
    estimate_log_peak,
    integrate_density,
)

PARAMETER_COUNT = 9
MIN_MIXTURE = 1e-200


@jit(error_model="numpy")
def _estimate_log_scale(integral: np.record) -> float:
    """Without contaminants, the density is computed relative to this, and does not underflow."""
    log_scale = -inf
    for offset in (-0.5, 0.5):
        w = integral.start + offset * integral.start_range
        times = max(integral.min_time, MIN_TIME), max(integral.max_time, MIN_TIME)
        log_scale = max(log_scale, estimate_log_peak(integral.drift, integral.variance, w, *times))
    return log_scale


@jit(nogil=True, error_model="numpy")
def compute_log_mixture(
    scaled_drift: np.ndarray,
    scaled_variance: np.ndarray,
    start: np.ndarray,
    start_range: np.ndarray,
    time_scale: np.ndarray,
    nondecision_time: np.ndarray,
    nondecision_range: np.ndarray,
    weight: np.ndarray,
    contaminant_weight: np.ndarray,
    run_edges: np.ndarray,
    is_upper: np.ndarray,
    rt: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Compute log(weight · density of u + contaminant_weight / rt) for each trial.

    The first `PARAMETER_COUNT` inputs are (runs,). With the boundary a, `scaled_drift` is v·a,
    `scaled_variance` is its variance, and `time_scale` is 1 / a². `run_edges` is (runs + 1,), and
    `is_upper` and `rt` are (trials,).

    Returns
    -------
    values : (trials,)
    partials : (trials, PARAMETER_COUNT)
    """
    integrals = np.empty(len(rt), INTEGRAL)
    for run in range(len(start)):
        for trial in range(np.uint64(run_edges[run]), np.uint64(run_edges[run + 1])):
            side = 1.0 - 2 * is_upper[trial]
            center = (rt[trial] - nondecision_time[run]) * time_scale[run]
            time_range = nondecision_range[run] * time_scale[run]
            time_range = max(time_range, MIN_RELATIVE_RANGE * center, MIN_TIME)
            integral = integrals[trial]
            integral.drift = side * scaled_drift[run]
            integral.variance = scaled_variance[run]
            integral.start = 0.5 + side * (start[run] - 0.5)
            integral.start_range = start_range[run]
            integral.min_time = center - 0.5 * time_range
            integral.max_time = center + 0.5 * time_range
            integral.center = center
            integral.level = 1 / time_range
            integral.slope = 0.0
            integral.log_scale = 0.0 if contaminant_weight[run] else _estimate_log_scale(integral)
    means = integrate_density(integrals, np.bool_(False))

    values = np.empty(len(rt))
    partials = np.empty((len(rt), PARAMETER_COUNT))
    for run in range(len(start)):
        inverse_scale = 1 / time_scale[run]
        for trial in range(np.uint64(run_edges[run]), np.uint64(run_edges[run + 1])):
            integral = integrals[trial]
            mean = means[trial]
            side = 1.0 - 2 * is_upper[trial]
            inverse_rt = 1 / rt[trial]
            mixture = weight[run] * mean.value + contaminant_weight[run] * inverse_rt
            inverse_mixture = 1 / mixture if mixture > MIN_MIXTURE else 0.0
            factor = weight[run] * inverse_mixture
            grad_log_scale = mean.grad_center * integral.center + mean.grad_log_range
            values[trial] = mixture
            partials[trial, 0] = factor * side * mean.grad_drift
            partials[trial, 1] = factor * mean.grad_variance
            partials[trial, 2] = factor * side * mean.grad_start
            partials[trial, 3] = factor * mean.grad_start_range
            partials[trial, 4] = factor * grad_log_scale * inverse_scale
            partials[trial, 5] = -factor * mean.grad_center * time_scale[run]
            partials[trial, 6] = factor * mean.grad_log_range * integral.level * time_scale[run]
            partials[trial, 7] = mean.value * inverse_mixture
            partials[trial, 8] = inverse_rt * inverse_mixture
    for i in range(len(rt)):
        values[i] = compute_log(values[i]) if values[i] > MIN_MIXTURE else -inf
    for i in range(len(rt)):
        values[i] += integrals[i].log_scale
    return values, partials


@jit(nogil=True, error_model="numpy")
def sum_over_runs(run_edges: np.ndarray, partials: np.ndarray, cotangent: np.ndarray) -> np.ndarray:
    """(PARAMETER_COUNT, runs): Σ cotangent · partials over the trials of each run."""
    gradient = np.empty((PARAMETER_COUNT, len(run_edges) - 1))
    totals = np.empty(PARAMETER_COUNT)
    for run in range(len(run_edges) - 1):
        for k in range(PARAMETER_COUNT):
            totals[k] = 0
        for trial in range(np.uint64(run_edges[run]), np.uint64(run_edges[run + 1])):
            for k in range(PARAMETER_COUNT):
                totals[k] += cotangent[trial] * partials[trial, k]
        for k in range(PARAMETER_COUNT):
            gradient[k, run] = totals[k]
    return gradient
