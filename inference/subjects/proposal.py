"""Importance proposals for each subject's effects, which follow the group-level values.

A subject's likelihood is approximated by a Gaussian function of their vector. Multiplied by one
draw's population, that gives a conditional posterior, which narrows where the population does. The
proposal is a Student t distribution with that location and scale.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, softmax

DEGREES_OF_FREEDOM = 12
# A location is regressed on at most this many group-level values, and on one per so many draws.
MAX_PREDICTOR_COUNT = 40
DRAWS_PER_PREDICTOR = 40
RIDGE = 1e-6
# Weights are tempered until their effective sample size is this share of the draws.
MIN_EFFECTIVE_SHARE = 0.25
TEMPERING_STEP = 0.7


def make_predictors(group_values: np.ndarray) -> np.ndarray:
    """Draws × predictors: a constant, and the first `group_values` that vary, standardized."""
    count = min(MAX_PREDICTOR_COUNT, len(group_values) // DRAWS_PER_PREDICTOR)
    values = group_values[:, np.ptp(group_values, axis=0) > 0][:, :count]
    standardized = (values - values.mean(axis=0)) / values.std(axis=0)
    return np.column_stack([np.ones(len(values)), standardized])


def temper_weights(log_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Normalize draws × subjects, each column raised to a power of at most 1. Return both."""
    powers = np.ones(log_weights.shape[1])
    while True:
        weights = softmax(powers * log_weights, axis=0)
        is_degenerate = (weights**2).sum(axis=0) * len(weights) > 1 / MIN_EFFECTIVE_SHARE
        if not is_degenerate.any():
            return weights, powers
        powers[is_degenerate] *= TEMPERING_STEP


@dataclass(frozen=True, eq=False)
class Proposal:
    """log likelihood(u) ≈ u · (`slopes` @ predictors) − u · `precisions` @ u / 2, by subject."""

    precisions: np.ndarray
    slopes: np.ndarray

    @classmethod
    def from_population(cls, subject_count: int, size: int, predictor_count: int) -> Proposal:
        shape = (subject_count, size)
        return cls(np.zeros((*shape, size)), np.zeros((*shape, predictor_count)))

    @classmethod
    def from_moments(
        cls, vectors: np.ndarray, weights: np.ndarray, factors: np.ndarray, predictors: np.ndarray
    ) -> Proposal:
        """Match the weighted draws × subjects × size, in mean given `predictors` and covariance."""
        size = vectors.shape[2]
        weighted = (weights[:, :, None] * vectors).transpose(1, 2, 0)
        gram = np.tensordot(weights, predictors[:, :, None] * predictors[:, None, :], (0, 0))
        ridge = RIDGE * np.eye(predictors.shape[1])
        coefficients = np.linalg.solve(gram + ridge, (weighted @ predictors).mT).mT
        residuals = vectors.transpose(1, 2, 0) - coefficients @ predictors.T
        covariance = (residuals * weights.T[:, None]) @ residuals.mT
        # With few effective draws, a covariance has too narrow directions.
        shrinkage = np.minimum(size * (weights**2).sum(axis=0), 1)[:, None, None]
        covariance *= 1 - shrinkage * (1 - np.eye(size))

        population = np.tensordot(weights, factors @ factors.mT, (0, 0))
        whitener = np.linalg.inv(np.linalg.cholesky(population))
        variances, directions = np.linalg.eigh(whitener @ covariance @ whitener.mT)
        directions = whitener.mT @ directions
        posterior_precisions = np.maximum(1 / variances, 1)[:, None]
        return cls(
            (directions * (posterior_precisions - 1)) @ directions.mT,
            (directions * posterior_precisions) @ directions.mT @ coefficients,
        )

    def select_subjects(self, indices: np.ndarray) -> Proposal:
        return Proposal(self.precisions[indices], self.slopes[indices])


class ConditionalProposal:
    """A proposal at some draws. Vectors are draws × subjects × size.

    A log ratio is that of the population's density to the proposal's.
    """

    def __init__(self, proposal: Proposal, factors: np.ndarray, predictors: np.ndarray) -> None:
        self._factors = factors[:, None]
        size = factors.shape[1]
        precisions = np.eye(size) + self._factors.mT @ proposal.precisions @ self._factors
        self._root = np.linalg.cholesky(precisions, upper=True)
        self._inverse_root = np.linalg.inv(self._root)
        slopes = np.vecmat(np.matvec(proposal.slopes, predictors[:, None]), self._factors)
        self._mean = np.matvec(self._inverse_root, np.vecmat(slopes, self._inverse_root))

    def draw_vectors(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return one vector for each draw and subject, and its log ratio."""
        shape = self._mean.shape
        scales = rng.chisquare(DEGREES_OF_FREEDOM, (*shape[:2], 1)) / DEGREES_OF_FREEDOM
        residuals = rng.normal(size=shape) / np.sqrt(scales)
        latents = self._mean + np.matvec(self._inverse_root, residuals)
        return np.matvec(self._factors, latents), self._compute_log_ratio(latents, residuals)

    def compute_log_ratio(self, vectors: np.ndarray) -> np.ndarray:
        latents = np.matvec(np.linalg.inv(self._factors), vectors)
        return self._compute_log_ratio(latents, np.matvec(self._root, latents - self._mean))

    def _compute_log_ratio(self, latents: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        size = latents.shape[2]
        half = DEGREES_OF_FREEDOM / 2
        log_determinant = np.log(self._root.diagonal(axis1=2, axis2=3)).sum(axis=2)
        log_proposal = (
            gammaln(half + size / 2)
            - gammaln(half)
            - size / 2 * np.log(half)
            - (half + size / 2) * np.log1p(np.vecdot(residuals, residuals) / DEGREES_OF_FREEDOM)
        )
        return -np.vecdot(latents, latents) / 2 - log_proposal - log_determinant
