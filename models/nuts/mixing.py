"""Rank-normalized R-hat and effective sample sizes (Vehtari et al., 2021), for many scalars.

They equal ArviZ's, whose loop over the scalars adds up to a fifth to the time of a cheap fit.
Every `values` is scalars × chains × draws, and every result has one entry per scalar.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft
from scipy.special import ndtri

from cogfit.utils.cores import create_thread_pool

TAIL_PROBABILITIES = (0.05, 0.95)
# Bounds the temporary arrays of each thread.
VALUES_PER_BLOCK = 2**17


@dataclass(frozen=True, eq=False)
class MixingStatistics:
    r_hat: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray


def compute_mixing(values: np.ndarray) -> MixingStatistics:
    return MixingStatistics(*_map_blocks(_compute_block_mixing, values))


def compute_mean_ess(values: np.ndarray) -> np.ndarray:
    """Return the effective sample size for the posterior mean."""
    return _map_blocks(lambda block: _compute_ess(_split_chains(block)), values)


def _map_blocks(compute: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    """Apply `compute` to blocks of scalars in threads, and join the results on their last axis."""
    block_size = max(1, VALUES_PER_BLOCK // values[0].size)
    blocks = (values[start : start + block_size] for start in range(0, len(values), block_size))
    with create_thread_pool() as pool:
        results = list(pool.map(compute, map(np.ascontiguousarray, blocks)))
    return np.concatenate(results, axis=-1)


def _compute_block_mixing(values: np.ndarray) -> np.ndarray:
    """Return R-hat, bulk ESS and tail ESS, as 3 × scalars."""
    halves = _split_chains(values)
    scores = _normalize_ranks(halves)
    folded = _normalize_ranks(np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True)))
    quantiles = np.quantile(values, TAIL_PROBABILITIES, axis=(1, 2), keepdims=True)
    tail_ess = [_compute_ess((halves <= quantile).astype(float)) for quantile in quantiles]
    r_hat = np.fmax(_compute_r_hat(scores), _compute_r_hat(folded))
    return np.stack([r_hat, _compute_ess(scores), np.minimum(*tail_ess)])


def _split_chains(values: np.ndarray) -> np.ndarray:
    half = values.shape[2] // 2
    return np.concatenate([values[..., :half], values[..., -half:]], axis=1)


@cache
def _tabulate_normal_scores(size: int) -> np.ndarray:
    """Indexed by twice the zero-based rank, since a mean rank can be a half-integer."""
    return ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4))


def _normalize_ranks(values: np.ndarray) -> np.ndarray:
    """Return the normal quantiles of the ranks. Tied draws share their mean rank."""
    size = values[0].size
    flat = values.ravel()
    order = values.reshape(-1, size).argsort(axis=1) + np.arange(0, flat.size, size)[:, None]
    tie_starts = np.flatnonzero(np.diff(flat[order], prepend=np.nan) != 0)
    tie_counts = np.diff(tie_starts, append=flat.size)
    doubled_ranks = tie_starts % size * 2 + tie_counts - 1
    scores = np.empty(flat.size)
    scores[order.ravel()] = _tabulate_normal_scores(size)[doubled_ranks].repeat(tie_counts)
    return scores.reshape(values.shape)


def _compute_r_hat(chains: np.ndarray) -> np.ndarray:
    within = chains.var(axis=2, ddof=1).mean(axis=1)
    between = chains.mean(axis=2).var(axis=1, ddof=1)
    # A constant chain has no within-chain variance, so its R-hat is infinite or NaN.
    with np.errstate(all="ignore"):
        return np.sqrt(between / within + 1 - 1 / chains.shape[2])


def _compute_autocorrelation(chains: np.ndarray) -> np.ndarray:
    """Return scalars × lags, combined over the chains."""
    draw_count = chains.shape[2]
    means = chains.mean(axis=2)
    padded_length = 2 * fft.next_fast_len(draw_count, real=True)
    spectrum = fft.rfft(chains - means[..., None], padded_length).view(float)
    power = np.einsum("ncf,ncf->nf", spectrum, spectrum)
    covariance = fft.irfft(power[:, ::2] + power[:, 1::2])[:, :draw_count] / chains[0].size
    within = covariance[:, :1] * draw_count / (draw_count - 1)
    variance = covariance[:, :1] + means.var(axis=1, ddof=1, keepdims=True)
    with np.errstate(all="ignore"):
        correlation = 1 - (within - covariance) / variance
    correlation[:, 0] = 1
    return correlation


def _compute_ess(chains: np.ndarray) -> np.ndarray:
    """Use Geyer's initial monotone sequence of the sums of pairs of autocorrelations."""
    total_count = chains[0].size
    pair_count = (chains.shape[2] - 1) // 2
    correlation = _compute_autocorrelation(chains)
    even = correlation[:, ::2][:, :pair_count]
    pairs = even + correlation[:, 1::2][:, :pair_count]
    is_included = np.logical_and.accumulate(pairs[:, :-1] > 0, axis=1)
    last = (np.arange(len(chains)), is_included.sum(axis=1))
    remainder = np.where(pairs[last] >= 0, even[last], np.maximum(even[last], 0))
    monotone = np.minimum.accumulate(pairs[:, :-1], axis=1)
    autocorrelation_time = 2 * monotone.sum(axis=1, where=is_included) - 1 + remainder
    ess = total_count / np.maximum(autocorrelation_time, 1 / np.log10(total_count))
    is_constant = np.ptp(chains, axis=(1, 2)) < np.finfo(float).resolution
    return np.where(is_constant, total_count, ess)
