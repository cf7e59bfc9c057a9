"""Importance samples of each subject's effects, at every posterior draw.

The mean of a subject's weights at one draw estimates their likelihood given that draw's
group-level values, with their own effects integrated out.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse
import xarray as xr
from scipy.special import logsumexp

from cogfit.inference.subjects.effects import SubjectEffects
from cogfit.inference.subjects.proposal import (
    ConditionalProposal,
    Proposal,
    make_predictors,
    temper_weights,
)
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.likelihood.evaluator import Evaluator, OutcomeFunction, evaluate_draws
from cogfit.models.tensors import Arrays
from cogfit.utils.cores import create_thread_pool

VALUES_PER_BLOCK = 2_000_000
MAX_DRAWS_PER_BLOCK = 250
# With fewer outcomes than this for each, threads would only contend for the GIL.
OUTCOMES_PER_THREAD = 1500
# Stands for the log of zero, and for a log probability that an extreme sample makes NaN.
MIN_LOG_PROBABILITY = -1e9
MAX_ADAPTATION_ROUNDS = 30
# Adaptation ends once a round raises no subject's median log weight by this much.
MIN_IMPROVEMENT = 0.1


@dataclass(frozen=True, eq=False)
class SubjectResponses:
    """The responses of some `subjects`. Both matrices are subjects × the outcomes in `columns`.

    `needed` is nonzero at a subject's outcomes, and at the unscored rows of their sequences.
    """

    subjects: np.ndarray
    counts: scipy.sparse.csr_array
    needed: scipy.sparse.csr_array
    columns: Arrays

    @classmethod
    def from_likelihood(cls, likelihood: Likelihood) -> SubjectResponses:
        codes = likelihood.data.codes("subject")
        subjects, subject_of_entry = np.unique(codes[likelihood.scored_rows], return_inverse=True)
        outcomes = likelihood.outcomes
        shape = (len(subjects), len(outcomes))
        entries = (subject_of_entry, outcomes.index_of_entry)
        counts = needed = scipy.sparse.csr_array(
            (likelihood.scored_responses.count, entries), shape
        )
        if likelihood.histories:
            rows = likelihood.histories.sequences.rows[outcomes.columns["cell"]]
            entries = (np.searchsorted(subjects, codes[rows]), np.arange(len(rows)))
            needed = scipy.sparse.csr_array((np.ones(len(rows)), entries), shape)
        return cls(subjects, counts, needed, outcomes.columns)

    def select_subjects(self, indices: np.ndarray) -> SubjectResponses:
        needed = self.needed[indices]
        used = np.unique(needed.indices)
        columns = {name: column[used] for name, column in self.columns.items()}
        counts = self.counts[indices][:, used]
        return SubjectResponses(self.subjects[indices], counts, needed[:, used], columns)

    def remove_responses(self, indices: np.ndarray, outcomes: np.ndarray) -> SubjectResponses:
        """Select the subjects at `indices`, each without one response of one of `outcomes`."""
        entries = (np.ones_like(indices), (indices, outcomes))
        removed = scipy.sparse.csr_array(entries, self.counts.shape)
        return replace(self, counts=self.counts - removed).select_subjects(indices)


@dataclass(frozen=True, eq=False)
class Sample:
    """At a block of draws: vectors and log weights by subject, and log probabilities by outcome."""

    vectors: np.ndarray
    log_weights: np.ndarray
    log_probabilities: np.ndarray


class EffectSampler:
    """`evaluate` gives each outcome's log probability at one draw.

    A sequence of proposals splits the draws into as many equal parts. Results are draws × subjects.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        draws: xr.Dataset,
        seed: int,
        evaluate: OutcomeFunction = Evaluator.compute_log_probability,
    ) -> None:
        self._rng = np.random.default_rng(seed)
        self._effects = SubjectEffects(likelihood, draws, self._rng)
        self._predictors = make_predictors(self._effects.group_values)
        self._evaluator = Evaluator(likelihood)
        self._evaluate = evaluate
        self.draw_count, self._subject_count, self.size = self._effects.fitted.shape

    def match_posterior(self, responses: SubjectResponses) -> list[Proposal]:
        """A proposal for each half of the draws. Each is fitted to the other, to avoid bias."""
        proposals = []
        for half in reversed(self._split_draws(2)):
            vectors = self._effects.fitted[half][:, responses.subjects]
            weights = np.full(vectors.shape[:2], 1 / len(vectors))
            factors = self._effects.factors[half]
            proposals.append(
                Proposal.from_moments(vectors, weights, factors, self._predictors[half])
            )
        return proposals

    def adapt_proposal(
        self, responses: SubjectResponses, start: Proposal | None = None
    ) -> Proposal:
        """Match tempered importance samples repeatedly, from `start` or else the population."""
        shape = (len(responses.subjects), self.size, self._predictors.shape[1])
        proposal = start or Proposal.from_population(*shape)
        previous = np.full(shape[0], -np.inf)
        is_done = np.full(shape[0], self.size == 0)
        for _ in range(MAX_ADAPTATION_ROUNDS):
            if is_done.all():
                break
            blocks = self.map_samples(
                responses, [proposal], lambda sample: (sample.vectors, sample.log_weights)
            )
            vectors, log_weights = map(np.concatenate, zip(*blocks, strict=True))
            weights, powers = temper_weights(log_weights)
            factors = self._effects.factors
            proposal = Proposal.from_moments(vectors, weights, factors, self._predictors)
            median = np.median(log_weights, axis=0)
            is_done |= (powers == 1) | (median < previous + MIN_IMPROVEMENT)
            previous = median
        return proposal

    def weigh_fitted(
        self, responses: SubjectResponses, proposals: Sequence[Proposal]
    ) -> np.ndarray:
        """The log weights of the posterior's own vectors."""

        def weigh_block(draws: slice, proposal: ConditionalProposal, _: object) -> np.ndarray:
            vectors = self._effects.fitted[draws][:, responses.subjects]
            ratios = proposal.compute_log_ratio(vectors)
            return self._weigh_vectors(responses, draws, vectors, ratios).log_weights

        return np.concatenate(self._map_blocks(responses, proposals, weigh_block))

    def average_weights(
        self, responses: SubjectResponses, proposals: Sequence[Proposal], sample_count: int
    ) -> np.ndarray:
        """The log of the mean weight of `sample_count` new vectors."""

        def average_block(
            draws: slice, proposal: ConditionalProposal, rng: np.random.Generator
        ) -> np.ndarray:
            log_weights = [
                self._weigh_vectors(responses, draws, *proposal.draw_vectors(rng)).log_weights
                for _ in range(sample_count)
            ]
            return logsumexp(log_weights, axis=0) - np.log(sample_count)

        return np.concatenate(self._map_blocks(responses, proposals, average_block))

    def map_samples[T](
        self,
        responses: SubjectResponses,
        proposals: Sequence[Proposal],
        reduce: Callable[[Sample], T],
    ) -> list[T]:
        """Draw one new vector for each draw and subject, and `reduce` each block of draws."""

        def sample_block(
            draws: slice, proposal: ConditionalProposal, rng: np.random.Generator
        ) -> T:
            return reduce(self._weigh_vectors(responses, draws, *proposal.draw_vectors(rng)))

        return self._map_blocks(responses, proposals, sample_block)

    def _weigh_vectors(
        self, responses: SubjectResponses, draws: slice, vectors: np.ndarray, log_ratios: np.ndarray
    ) -> Sample:
        all_vectors = np.zeros((len(vectors), self._subject_count, self.size))
        all_vectors[:, responses.subjects] = vectors
        with np.errstate(all="ignore"):
            values = self._effects.build_values(draws, all_vectors)
            log_probabilities = evaluate_draws(
                self._evaluator, self._evaluate, values, responses.columns, len(vectors)
            )
        floored = np.fmax(log_probabilities, MIN_LOG_PROBABILITY)
        return Sample(vectors, log_ratios + floored @ responses.counts.T, floored)

    def _map_blocks[T](
        self,
        responses: SubjectResponses,
        proposals: Sequence[Proposal],
        function: Callable[[slice, ConditionalProposal, np.random.Generator], T],
    ) -> list[T]:
        def run_block(block: tuple[slice, Proposal], rng: np.random.Generator) -> T:
            draws, proposal = block
            factors = self._effects.factors[draws]
            conditional = ConditionalProposal(proposal, factors, self._predictors[draws])
            return function(draws, conditional, rng)

        outcome_count = responses.counts.shape[1]
        blocks = list(self._iterate_blocks(proposals, outcome_count))
        with create_thread_pool(1 + outcome_count // OUTCOMES_PER_THREAD) as pool:
            return list(pool.map(run_block, blocks, self._rng.spawn(len(blocks))))

    def _iterate_blocks(
        self, proposals: Sequence[Proposal], outcome_count: int
    ) -> Iterator[tuple[slice, Proposal]]:
        values_per_draw = outcome_count + self._subject_count * self.size**2
        length = int(np.clip(VALUES_PER_BLOCK // values_per_draw, 1, MAX_DRAWS_PER_BLOCK))
        for part, proposal in zip(self._split_draws(len(proposals)), proposals, strict=True):
            for start in range(part.start, part.stop, length):
                yield slice(start, min(start + length, part.stop)), proposal

    def _split_draws(self, count: int) -> list[slice]:
        total = self.draw_count
        return [
            slice(index * total // count, (index + 1) * total // count) for index in range(count)
        ]
