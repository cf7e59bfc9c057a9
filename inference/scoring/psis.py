"""Pareto-smoothed importance sampling (Vehtari et al., 2024), for many responses at once."""

import numpy as np
from scipy.special import softmax


def compute_pointwise_scores(
    log_likelihood: np.ndarray, relative_ess: float
) -> dict[str, np.ndarray]:
    """LOO, WAIC and Pareto k for each row of responses × draws."""
    draw_count = log_likelihood.shape[1]
    tail_length = _choose_tail_length(draw_count, relative_ess)
    lowest = log_likelihood.min(axis=1)
    highest = log_likelihood.max(axis=1)
    lppd = highest + np.log(np.exp(log_likelihood - highest[:, None]).mean(axis=1))

    log_ratios = lowest[:, None] - log_likelihood
    ratios = np.exp(np.partition(log_ratios, draw_count - tail_length - 1, axis=1))
    cutoff = ratios[:, -tail_length - 1, None]
    tail = np.sort(ratios[:, -tail_length:], axis=1)
    shape, smoothed = _smooth_tail(tail, cutoff)
    with np.errstate(all="ignore"):
        # Outside the tail, weight × likelihood is the same for every draw.
        weighted = draw_count - tail_length + np.where(tail > 0, smoothed / tail, 1).sum(axis=1)
    total_weight = ratios[:, :-tail_length].sum(axis=1) + smoothed.sum(axis=1)
    return {
        "elpd_loo": lowest + np.log(weighted / total_weight),
        "elpd_waic": lppd - log_likelihood.var(axis=1, ddof=1),
        "lppd": lppd,
        "pareto_k": shape[:, 0],
        "log_ratio_range": highest - lowest,
    }


def compute_smoothed_weights(log_likelihood: np.ndarray) -> np.ndarray:
    """The normalized leave-one-out weights, for responses × independent draws."""
    tail_length = _choose_tail_length(log_likelihood.shape[1], 1.0)
    ratios = np.exp(log_likelihood.min(axis=1, keepdims=True) - log_likelihood)
    largest = np.argsort(ratios, axis=1)[:, -tail_length - 1 :]
    cutoff, tail = np.split(np.take_along_axis(ratios, largest, axis=1), [1], axis=1)
    np.put_along_axis(ratios, largest[:, 1:], _smooth_tail(tail, cutoff)[1], axis=1)
    return ratios / ratios.sum(axis=1, keepdims=True)


def _smooth_tail(tail: np.ndarray, cutoff: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Pareto shape of the sorted ratios above `cutoff`, and their expected order statistics."""
    tail_length = tail.shape[1]
    with np.errstate(all="ignore"):
        shape, scale = _fit_pareto(tail - cutoff)
        log_survival = np.log1p(-(np.arange(tail_length) + 0.5) / tail_length)
        smoothed = np.minimum(cutoff + scale * np.expm1(-shape * log_survival) / shape, 1)
    return shape, np.where(np.isfinite(smoothed), smoothed, tail)


def _choose_tail_length(draw_count: int, relative_ess: float) -> int:
    if draw_count * relative_ess > 225:
        return max(5, int(3 * np.sqrt(draw_count / relative_ess)))
    return max(5, int(draw_count / 5))


def _fit_pareto(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shape and scale of sorted excesses (Zhang & Stephens, 2009); NaN for a flat tail."""
    tail_length = excess.shape[1]
    grid_size = 30 + int(np.sqrt(tail_length))
    quartile = excess[:, int(tail_length / 4 - 0.5), None]
    quartile = np.where(quartile > excess[:, :1], quartile, np.nan)
    offsets = 1 - np.sqrt(grid_size / (np.arange(grid_size) + 0.5))
    grid = 1 / excess[:, -1:] + offsets / (3 * quartile)
    shapes = np.log1p(-grid[:, :, None] * excess[:, None, :]).mean(axis=2)
    profile = tail_length * (np.log(-grid / shapes) - shapes - 1)
    rate = (softmax(profile, axis=1) * grid).sum(axis=1, keepdims=True)
    shape = np.log1p(-rate * excess).mean(axis=1, keepdims=True)
    # A weak prior, worth ten draws, shrinks the shape towards 0.5.
    return (tail_length * shape + 5) / (tail_length + 10), -shape / rate
