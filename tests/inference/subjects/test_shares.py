import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from cogfit.inference.subjects.shares import estimate_shares


@pytest.mark.parametrize(("subject_count", "spread"), [(6, 2.0), (40, 0.3), (40, 8.0), (300, 1.0)])
def test_shares_equal_quadrature(subject_count, spread):
    log_likelihoods = spread * np.random.default_rng(0).normal([0.3, 0, 0], 1, (subject_count, 3))
    # The centroids of a triangulation of the simplex.
    first, second = np.indices((150, 150)).reshape(2, -1)
    grid = np.vstack([np.column_stack([first + shift, second + shift]) for shift in (1 / 3, 2 / 3)])
    grid = grid[grid.sum(axis=1) < 150] / 150
    grid = np.column_stack([grid, 1 - grid.sum(axis=1)])
    mixtures = grid @ np.exp(log_likelihoods).T
    log_joint = np.log(mixtures).sum(axis=1)
    posterior = softmax(log_joint)
    log_evidence = logsumexp(log_joint) - np.log(len(grid))
    log_null = np.log(np.exp(log_likelihoods).mean(axis=1)).sum()
    risk = softmax([log_null, log_evidence])[0]
    exceedance = np.bincount(grid.argmax(axis=1), posterior)
    probabilities = np.exp(log_likelihoods) * ((posterior[:, None] / mixtures).T @ grid)

    shares = estimate_shares(log_likelihoods, seed=0)
    assert shares.log_evidence == pytest.approx(log_evidence, abs=0.05)
    np.testing.assert_allclose(shares.draws.mean(axis=0), posterior @ grid, atol=0.01)
    np.testing.assert_allclose((shares.draws**2).mean(axis=0), posterior @ grid**2, atol=0.01)
    np.testing.assert_allclose(shares.probabilities, probabilities, atol=0.01)
    expected = (1 - risk) * exceedance + risk / 3
    np.testing.assert_allclose(shares.protected_exceedance, expected, atol=0.02)
