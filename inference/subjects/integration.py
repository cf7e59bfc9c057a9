"""Predictive densities with each subject's effects integrated out.

Let L(θ) be a subject's likelihood given the group-level values θ. Their predictive density is

    the mean of L(θ)           over a posterior that has not seen them, or
    1 / the mean of 1 / L(θ)   over one that has.

L(θ) is estimated by a mean of importance weights. The second mean stays unbiased for any number of
them, provided that one is the weight of the posterior's own vector (Andrieu & Roberts, 2009).
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from cogfit.inference.scoring.psis import compute_pointwise_scores
from cogfit.inference.scoring.scores import find_unreliable
from cogfit.inference.subjects.proposal import Proposal
from cogfit.inference.subjects.sampling import (
    EffectSampler,
    Sample,
    SubjectResponses,
)
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.likelihood.evaluator import Evaluator, OutcomeFunction

# The samples at each draw are doubled until the Monte Carlo error of a log density is this small.
TARGET_ERROR = 0.03
MAX_SAMPLE_COUNT = 16
# Or until they cause less than this share of its variance, so that more of them would not help.
MIN_VARIANCE_SHARE = 0.15
BATCH_COUNT = 40
# Reweighting is unreliable above this Monte Carlo error, or at a high Pareto k.
MAX_ERROR = 0.1
# A subject who alone keeps an SD from zero shows only a moderate k, so for subjects the limit is
# that of a finite variance, unless `TARGET_ERROR` is met.
MAX_SUBJECT_PARETO_K = 0.5
# The ratios of a new subject are bounded, so their Monte Carlo error tells all.
MAX_NEW_SUBJECT_ERROR = 0.5


def integrate_fitted_subjects(likelihood: Likelihood, draws: xr.Dataset, seed: int) -> pd.DataFrame:
    """Each scored subject's log density given the others, from a posterior that has seen all.

    The columns are `elpd`, `mcse`, `pareto_k` and `unreliable`, and the index is subject codes.
    """
    sampler = EffectSampler(likelihood, draws, seed)
    responses = SubjectResponses.from_likelihood(likelihood)
    log_ratios = -_integrate_posterior(sampler, responses, sampler.match_posterior(responses))
    scores = _summarize_ratios(log_ratios, responses)
    is_doubtful = (scores["pareto_k"] > MAX_SUBJECT_PARETO_K) & (scores["mcse"] > TARGET_ERROR)
    return scores.assign(elpd=-scores["elpd"], unreliable=scores["unreliable"] | is_doubtful)


class NewSubjects:
    """The scored subjects of `likelihood`, under `draws` from a posterior without them."""

    def __init__(
        self,
        likelihood: Likelihood,
        draws: xr.Dataset,
        seed: int,
        evaluate: OutcomeFunction = Evaluator.compute_log_probability,
        max_sample_count: int = MAX_SAMPLE_COUNT,
    ) -> None:
        self._likelihood = likelihood
        self._sampler = sampler = EffectSampler(likelihood, draws, seed, evaluate)
        self._responses = responses = SubjectResponses.from_likelihood(likelihood)
        self._proposals = [sampler.adapt_proposal(responses)]
        first = sampler.average_weights(responses, self._proposals, 1)
        log_ratios = _refine_weights(
            sampler, responses, self._proposals, first, power=1, max_sample_count=max_sample_count
        )
        # As `integrate_fitted_subjects` gives them.
        self.scores = _summarize_ratios(log_ratios, responses)
        self.scores["unreliable"] = self.scores["mcse"] > MAX_NEW_SUBJECT_ERROR

    def apportion_scores(self) -> np.ndarray:
        """For one response of each scored row, a share of its subject's `elpd`.

        It is the response's mean log probability under the subject's own posterior, less an equal
        part of what learning that posterior cost: its divergence from the population.
        """
        likelihood = self._likelihood
        codes = likelihood.data.codes("subject")[likelihood.scored_rows]
        subjects = np.searchsorted(self._responses.subjects, codes)
        outcomes = likelihood.outcomes.index_of_entry
        elpd = self.scores["elpd"].to_numpy()

        def sum_block(sample: Sample) -> np.ndarray:
            weights = np.exp(sample.log_weights - elpd)[:, subjects]
            return np.stack([weights * sample.log_probabilities[:, outcomes], weights]).sum(axis=1)

        blocks = self._sampler.map_samples(self._responses, self._proposals, sum_block)
        totals, weights = np.sum(blocks, axis=0)
        means = totals / weights
        counts = likelihood.scored_responses.count
        remainders = (elpd - np.bincount(subjects, counts * means)) / np.bincount(subjects, counts)
        return means + remainders[subjects]


def integrate_left_out_responses(
    likelihood: Likelihood, draws: xr.Dataset, rows: np.ndarray, seed: int
) -> pd.DataFrame:
    """LOO for one response of each of `rows`, from the ratio of L(θ) without it to L(θ) with it.

    A response that dominates its subject's effects has little influence on θ.
    """
    sampler = EffectSampler(likelihood, draws, seed)
    codes = likelihood.data.codes("subject")
    counts = likelihood.data.counts * np.isin(codes, codes[rows])
    complete = SubjectResponses.from_likelihood(likelihood.replace_counts(counts))
    proposals = sampler.match_posterior(complete)
    log_complete = _integrate_posterior(sampler, complete, proposals)
    outcome_of_row = np.zeros(len(counts), dtype=np.int64)
    outcome_of_row[counts > 0] = likelihood.replace_counts(counts).outcomes.index_of_entry
    scores = []
    # A pass leaves out at most one response of each subject.
    passes = pd.Series(rows).groupby(codes[rows]).cumcount()
    for _, pass_rows in pd.Series(rows).groupby(passes):
        indices = np.searchsorted(complete.subjects, codes[pass_rows])
        reduced = complete.remove_responses(indices, outcome_of_row[pass_rows])
        adapted = [sampler.adapt_proposal(reduced, proposals[0].select_subjects(indices))]
        offset = -log_complete[:, indices]
        first = sampler.average_weights(reduced, adapted, 1)
        log_reduced = _refine_weights(sampler, reduced, adapted, first, power=1, offset=offset)
        scores.append(_summarize_ratios(log_reduced + offset, reduced).set_axis(pass_rows))
    table = pd.concat(scores).loc[rows]
    return table.assign(elpd=-table["elpd"])


def _integrate_posterior(
    sampler: EffectSampler, responses: SubjectResponses, proposals: Sequence[Proposal]
) -> np.ndarray:
    """log L(θ) as draws × subjects, from weights that include the posterior's own."""
    first = sampler.weigh_fitted(responses, proposals)
    return _refine_weights(sampler, responses, proposals, first, power=-1)


def _refine_weights(
    sampler: EffectSampler,
    responses: SubjectResponses,
    proposals: Sequence[Proposal],
    first: np.ndarray,
    *,
    power: int,
    offset: np.ndarray | float = 0.0,
    max_sample_count: int = MAX_SAMPLE_COUNT,
) -> np.ndarray:
    """log L(θ) from `first` and more weights, for the mean of exp(power · log L(θ) + offset)."""
    log_means = first.copy()
    pending = np.arange(first.shape[1] if sampler.size else 0)
    sample_count = 1
    while len(pending) and sample_count < max_sample_count:
        selected = [proposal.select_subjects(pending) for proposal in proposals]
        old = log_means[:, pending]
        new = sampler.average_weights(responses.select_subjects(pending), selected, sample_count)
        log_means[:, pending] = np.logaddexp(old, new) - np.log(2)
        sample_count *= 2
        log_ratios = (power * log_means + offset)[:, pending]
        # Half the difference between two means has the variance of their mean.
        sample_variance = (np.tanh((old - new) / 2) ** 2).mean(axis=0)
        is_noisy = sample_variance > MIN_VARIANCE_SHARE * np.minimum(log_ratios.var(axis=0), 1)
        pending = pending[is_noisy & (_compute_error(log_ratios) > TARGET_ERROR)]
    return log_means


def _compute_error(log_ratios: np.ndarray) -> np.ndarray:
    """The Monte Carlo error of the log of each column's mean, from the sums of batches of draws."""
    starts = np.arange(BATCH_COUNT) * len(log_ratios) // BATCH_COUNT
    shares = np.add.reduceat(softmax(log_ratios, axis=0), starts)
    return np.sqrt(BATCH_COUNT) * shares.std(axis=0, ddof=1)


def _summarize_ratios(log_ratios: np.ndarray, responses: SubjectResponses) -> pd.DataFrame:
    """`elpd` is the log of each column's Pareto-smoothed mean."""
    scores = pd.DataFrame(compute_pointwise_scores(-log_ratios.T, 1.0), responses.subjects)
    error = _compute_error(log_ratios)
    return pd.DataFrame(
        {
            "elpd": -scores["elpd_loo"],
            "mcse": error,
            "pareto_k": scores["pareto_k"],
            "unreliable": find_unreliable(scores, len(log_ratios)) | (error > MAX_ERROR),
        }
    )
