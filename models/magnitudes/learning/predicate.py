"""The posterior of a one-place predicate's weights (Equations 1 and 2), and magnitudes from it.

The examples inform only the directions that they span. Those are sampled, and all others keep the
prior exactly, so that hundreds of features cost no more than a few dozen.
"""

from dataclasses import dataclass

import numpy as np

from cogfit.models.magnitudes.learning.regression import (
    CHAIN_COUNT,
    Regression,
    approximate_posterior,
    sample_shifts,
)


@dataclass(frozen=True, eq=False)
class Weights:
    """The posterior of the feature weights, as `MagnitudeLearner.learn` returns it.

    Within the span of `directions`, the weights are `prior_mean + directions @ shift`. Orthogonal
    to it, they keep their prior, which has unit variance.

    Attributes
    ----------
    prior_mean : numpy.ndarray
        One entry per feature.
    directions : numpy.ndarray
        Features × directions, with orthonormal columns.
    shift_mean, shift_covariance : numpy.ndarray
        The posterior moments of the shift.
    shifts : numpy.ndarray
        Draws × directions.

    Examples
    --------
    >>> features = np.array([[1.0, 0.0], [-1.0, 0.0]])
    >>> positive = np.array([True, False])
    >>> weights = learn_predicate(features, positive, np.zeros(2), exact=False, draws=100, seed=0)
    >>> mean, variance = weights.magnitudes(np.eye(2))
    >>> variance.round(1).tolist()
    [0.7, 1.0]
    """

    prior_mean: np.ndarray
    directions: np.ndarray
    shift_mean: np.ndarray
    shift_covariance: np.ndarray
    shifts: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        """The posterior mean of each feature's weight."""
        return self.prior_mean + self.directions @ self.shift_mean

    def magnitudes(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compute the magnitudes of any items (Equations 4 and 5, with the full covariance).

        Parameters
        ----------
        features : numpy.ndarray
            Items × features.

        Returns
        -------
        mean, variance : numpy.ndarray
            One entry per item.
        """
        projected = features @ self.directions
        spanned_variance = ((projected @ self.shift_covariance) * projected).sum(axis=1)
        orthogonal_variance = ((features - projected @ self.directions.T) ** 2).sum(axis=1)
        return features @ self.mean, spanned_variance + orthogonal_variance

    def draws(self, rng: np.random.Generator) -> np.ndarray:
        """Return draws × features. `rng` draws the components orthogonal to `directions`."""
        noise = rng.normal(size=(len(self.shifts), len(self.prior_mean)))
        return self.prior_mean + noise + (self.shifts - noise @ self.directions) @ self.directions.T


def learn_predicate(
    features: np.ndarray,
    positive: np.ndarray,
    prior_mean: np.ndarray,
    *,
    exact: bool,
    draws: int,
    seed: int,
) -> Weights:
    """Return the posterior under the prior N(prior_mean, I). `draws` is per chain."""
    directions = np.linalg.svd(features, full_matrices=False).Vh.T
    regression = Regression(features @ directions, features @ prior_mean, positive.astype(float))
    if exact:
        shifts = sample_shifts(regression, draws, seed)
        mean = shifts.mean(axis=0)
        covariance = np.atleast_2d(np.cov(shifts, rowvar=False))
    else:
        mean, covariance = approximate_posterior(regression)
        rng = np.random.default_rng(seed)
        shifts = rng.multivariate_normal(mean, covariance, CHAIN_COUNT * draws)
    return Weights(prior_mean, directions, mean, covariance, shifts)
