"""The first-passage density of a diffusion, mixed with contaminants, and its derivatives.

A path with unit noise starts a fraction `w` of the way from the lower boundary to the upper one.
With boundary separation `a`, drift `v` and decision time `t`, the density depends on m = v·a,
u = t / a² and w. The series describe the lower boundary; the upper one follows from (−m, 1 − w).

The loop of `_evaluate_block` has no branch and no call, so that LLVM vectorizes it over trials.
"""

from math import cos, inf, pi, sin, sqrt

import numpy as np

from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.vector_kernel import compute_exp, compute_log

# Below this u, five terms of the image series are accurate to about 1e-12. Above it, five terms of
# the sine series are.
SERIES_THRESHOLD = 0.25
# The number of differentiable inputs of `compute_log_mixture`.
PARAMETER_COUNT = 6

# Trials pass through a flat scratch array in blocks. These are the offsets of its rows.
BLOCK_SIZE = 256
DECISION_TIME = 0
INVERSE_SQUARED_BOUNDARY = BLOCK_SIZE
SIDE = 2 * BLOCK_SIZE
SCALED_DRIFT = 3 * BLOCK_SIZE
START = 4 * BLOCK_SIZE
SINE = 5 * BLOCK_SIZE
COSINE = 6 * BLOCK_SIZE
DENSITY_FACTOR = 7 * BLOCK_SIZE
CONTAMINANT_WEIGHT = 8 * BLOCK_SIZE
RT = 9 * BLOCK_SIZE
RESULTS = 10 * BLOCK_SIZE


@jit(inline="always", error_model="numpy")
def combine_image_moments(
    inverse_u: float,
    total_weight: float,
    first_moment: float,
    second_moment: float,
    third_moment: float,
) -> tuple[float, float, float]:
    """The results of `compute_image_series`, from the weighted moments of the images' positions."""
    scale = inverse_u * sqrt(inverse_u * (0.5 / pi))
    grad_u = (0.5 * third_moment * inverse_u - 1.5 * first_moment) * inverse_u
    grad_w = total_weight - second_moment * inverse_u
    return scale * first_moment, scale * grad_u, scale * grad_w


@jit(inline="always", error_model="numpy")
def compute_image_series(
    inverse_u: float, w: float, upper_factor: float, lower_factor: float
) -> tuple[float, float, float]:
    """The small-time density at zero drift and its derivatives by u and w, over exp(−w² / 2u).

    Each image's Gaussian, relative to that of the nearest image, is a product of powers of
    `upper_factor` = exp(−2(1 − w) / u) and `lower_factor` = exp(−4w / u).
    """
    weight_1 = upper_factor
    weight_2 = upper_factor * lower_factor
    weight_3 = weight_2 * upper_factor * upper_factor * upper_factor
    weight_4 = weight_3 * lower_factor * lower_factor
    image_1 = w - 2
    image_2 = w + 2
    image_3 = w - 4
    image_4 = w + 4
    total_weight = 1 + weight_1 + weight_2 + weight_3 + weight_4
    term_1 = image_1 * weight_1
    term_2 = image_2 * weight_2
    term_3 = image_3 * weight_3
    term_4 = image_4 * weight_4
    first_moment = w + term_1 + term_2 + term_3 + term_4
    term_1 = image_1 * term_1
    term_2 = image_2 * term_2
    term_3 = image_3 * term_3
    term_4 = image_4 * term_4
    second_moment = w * w + term_1 + term_2 + term_3 + term_4
    third_moment = (
        w * w * w + image_1 * term_1 + image_2 * term_2 + image_3 * term_3 + image_4 * term_4
    )
    return combine_image_moments(inverse_u, total_weight, first_moment, second_moment, third_moment)


@jit(inline="always", error_model="numpy")
def compute_sine_series(decay: float, sine: float, cosine: float) -> tuple[float, float, float]:
    """The large-time density at zero drift and its derivatives by u and w, over `decay`.

    `decay` is exp(−π²u / 2), and `sine` and `cosine` are those of πw.
    """
    weight = 1.0
    weight_ratio = decay
    sine_k = sine
    cosine_k = cosine
    total = grad_u = grad_w = 0.0
    for k in (1.0, 2.0, 3.0, 4.0, 5.0):
        total += k * sine_k * weight
        grad_u += k * k * k * sine_k * weight
        grad_w += k * k * cosine_k * weight
        weight_ratio *= decay * decay
        weight *= weight_ratio
        next_sine = sine_k * cosine + cosine_k * sine
        cosine_k = cosine_k * cosine - sine_k * sine
        sine_k = next_sine
    return pi * total, -0.5 * pi**3 * grad_u, pi * pi * grad_w


@jit(error_model="numpy")
def _evaluate_block(scratch: np.ndarray) -> None:
    """Write seven rows at `RESULTS`: the log mixture density, and its derivatives.

    Those are by m, log(1 / a²), w, the non-decision time, the log of the diffusion's weight, and
    the contaminants' weight. `SIDE` is 1 at the lower boundary and −1 at the upper one.
    """
    for i in range(BLOCK_SIZE):
        time = scratch[DECISION_TIME + i]
        inverse_squared_boundary = scratch[INVERSE_SQUARED_BOUNDARY + i]
        side = scratch[SIDE + i]
        contaminant_weight = scratch[CONTAMINANT_WEIGHT + i]
        m = side * scratch[SCALED_DRIFT + i]
        w = 0.5 + side * (scratch[START + i] - 0.5)
        has_started = time * inverse_squared_boundary > 1e-30
        u = time * inverse_squared_boundary if has_started else 1.0
        is_small_time = u < SERIES_THRESHOLD
        inverse_u = 1 / u

        large_time_exponent = -0.5 * pi * pi * u
        # Each trial needs one series, so the two share this exponential.
        decay = compute_exp(-2 * (1 - w) * inverse_u if is_small_time else large_time_exponent)
        image_series = compute_image_series(inverse_u, w, decay, compute_exp(-4 * w * inverse_u))
        sine_series = compute_sine_series(decay, scratch[SINE + i], side * scratch[COSINE + i])
        series = image_series[0] if is_small_time else sine_series[0]
        series_grad_u = image_series[1] if is_small_time else sine_series[1]
        series_grad_w = image_series[2] if is_small_time else sine_series[2]
        exponent = -0.5 * w * w * inverse_u if is_small_time else large_time_exponent
        exponent -= m * w + 0.5 * m * m * u

        # Without contaminants, the exponent is added after the logarithm, and cannot underflow.
        log_offset = 0.0 if contaminant_weight > 1e-200 else exponent
        scale = (
            scratch[DENSITY_FACTOR + i] * compute_exp(exponent - log_offset) if has_started else 0.0
        )
        inverse_rt = 1 / scratch[RT + i]
        mixture = scale * series + contaminant_weight * inverse_rt
        is_positive = mixture > 1e-300
        inverse_mixture = 1 / mixture if is_positive else 0.0
        # The posterior probability that the diffusion produced this response.
        responsibility = scale * series * inverse_mixture
        grad_u = scale * series_grad_u * inverse_mixture - 0.5 * m * m * responsibility
        grad_w = scale * series_grad_w * inverse_mixture - m * responsibility
        scratch[RESULTS + i] = log_offset + compute_log(mixture) if is_positive else -inf
        scratch[RESULTS + BLOCK_SIZE + i] = -side * responsibility * (w + m * u)
        scratch[RESULTS + 2 * BLOCK_SIZE + i] = grad_u * u + responsibility
        scratch[RESULTS + 3 * BLOCK_SIZE + i] = side * grad_w
        scratch[RESULTS + 4 * BLOCK_SIZE + i] = -grad_u * inverse_squared_boundary
        scratch[RESULTS + 5 * BLOCK_SIZE + i] = responsibility
        scratch[RESULTS + 6 * BLOCK_SIZE + i] = inverse_rt * inverse_mixture


@jit(error_model="numpy")
def compute_log_mixture(
    drift: np.ndarray,
    boundary: np.ndarray,
    start: np.ndarray,
    nondecision_time: np.ndarray,
    diffusion_weight: np.ndarray,
    contaminant_weight: np.ndarray,
    run_edges: np.ndarray,
    is_upper: np.ndarray,
    rt: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Compute log(diffusion_weight · density + contaminant_weight / rt) for each trial.

    Parameters
    ----------
    drift, boundary, start, nondecision_time, diffusion_weight, contaminant_weight : (runs,)
    run_edges : (runs + 1,)
        Trials `run_edges[i]:run_edges[i + 1]` share the parameters at index `i`.
    is_upper, rt : (trials,)

    Returns
    -------
    values : (trials,)
    partials : (PARAMETER_COUNT, trials)
        The derivatives of `_evaluate_block`, for `accumulate_gradient`.
    """
    values = np.empty(len(rt))
    partials = np.empty((PARAMETER_COUNT, len(rt)))
    scratch = np.ones(RESULTS + (1 + PARAMETER_COUNT) * BLOCK_SIZE)
    run = 0
    w = sine = cosine = np.nan
    for offset in range(0, len(rt), BLOCK_SIZE):
        trial_count = min(BLOCK_SIZE, len(rt) - offset)
        run_start = 0
        while run_start < trial_count:
            while run_edges[run + 1] <= offset + run_start:
                run += 1
            if start[run] != w:
                w = start[run]
                sine = sin(pi * w)
                cosine = cos(pi * w)
            run_end = min(run_edges[run + 1] - offset, trial_count)
            # Loaded before the loop, because LLVM must assume that `scratch` aliases the inputs.
            inverse_squared_boundary = 1 / boundary[run] ** 2
            scaled_drift = drift[run] * boundary[run]
            run_nondecision_time = nondecision_time[run]
            density_factor = diffusion_weight[run] * inverse_squared_boundary
            run_contaminant_weight = contaminant_weight[run]
            for j in range(np.uint64(run_start), np.uint64(run_end)):
                # Subtracted from the response time below.
                scratch[DECISION_TIME + j] = run_nondecision_time
                scratch[INVERSE_SQUARED_BOUNDARY + j] = inverse_squared_boundary
                scratch[SCALED_DRIFT + j] = scaled_drift
                scratch[DENSITY_FACTOR + j] = density_factor
                scratch[CONTAMINANT_WEIGHT + j] = run_contaminant_weight
                scratch[START + j] = w
                scratch[SINE + j] = sine
                scratch[COSINE + j] = cosine
            run_start = run_end
        block_rt = rt[offset : offset + trial_count]
        block_is_upper = is_upper[offset : offset + trial_count]
        for j in range(trial_count):
            trial_rt = block_rt[j]
            decision_time = trial_rt - scratch[DECISION_TIME + j]
            scratch[RT + j] = trial_rt
            scratch[DECISION_TIME + j] = decision_time
            scratch[SIDE + j] = -1.0 if block_is_upper[j] else 1.0
        _evaluate_block(scratch)
        for k in range(1 + PARAMETER_COUNT):
            target = values[offset:] if k == 0 else partials[k - 1, offset:]
            source = scratch[RESULTS + k * BLOCK_SIZE :]
            for j in range(trial_count):
                target[j] = source[j]
    return values, partials


@jit(error_model="numpy")
def accumulate_gradient(
    drift: np.ndarray,
    boundary: np.ndarray,
    diffusion_weight: np.ndarray,
    run_edges: np.ndarray,
    partials: np.ndarray,
    cotangent: np.ndarray,
) -> np.ndarray:
    """Differentiate Σ cotangent · values by the parameters of `compute_log_mixture`.

    Parameters
    ----------
    drift, boundary, diffusion_weight : (runs,)
    run_edges : (runs + 1,)
    partials : (PARAMETER_COUNT, trials)
    cotangent : (trials,)

    Returns
    -------
    gradient : (PARAMETER_COUNT, runs)
    """
    gradient = np.empty((PARAMETER_COUNT, len(drift)))
    for run in range(len(drift)):
        grad_m = grad_log_inverse_square = grad_start = grad_nondecision_time = 0.0
        grad_log_weight = grad_contaminant_weight = 0.0
        for i in range(np.uint64(run_edges[run]), np.uint64(run_edges[run + 1])):
            grad_m += cotangent[i] * partials[0, i]
            grad_log_inverse_square += cotangent[i] * partials[1, i]
            grad_start += cotangent[i] * partials[2, i]
            grad_nondecision_time += cotangent[i] * partials[3, i]
            grad_log_weight += cotangent[i] * partials[4, i]
            grad_contaminant_weight += cotangent[i] * partials[5, i]
        gradient[0, run] = boundary[run] * grad_m
        gradient[1, run] = drift[run] * grad_m - 2 * grad_log_inverse_square / boundary[run]
        gradient[2, run] = grad_start
        gradient[3, run] = grad_nondecision_time
        gradient[4, run] = grad_log_weight / diffusion_weight[run]
        gradient[5, run] = grad_contaminant_weight
    return gradient
