"""Random-effects model selection (Stephan et al., 2009; Rigoux et al., 2014).

Each subject follows one theory. The theories' shares of the population have a uniform Dirichlet
prior, so given how many subjects follow each theory, their posterior is a Dirichlet too.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp, softmax

PARTICLE_COUNT = 20_000


@dataclass(frozen=True, eq=False)
class Shares:
    """The posterior of a mixture of theories.

    Attributes
    ----------
    draws : draws × theories, the shares of the population.
    probabilities : subjects × theories, that the subject follows the theory.
    protected_exceedance : for each theory, the probability that it is the most common one, allowing
        that all may be equally common.
    log_evidence : the log marginal likelihood of the mixture.
    """

    draws: np.ndarray
    probabilities: np.ndarray
    protected_exceedance: np.ndarray
    log_evidence: float


def estimate_shares(log_likelihoods: np.ndarray, seed: int) -> Shares:
    """`log_likelihoods` is subjects × theories."""
    rng = np.random.default_rng(seed)
    theory_count = log_likelihoods.shape[1]
    likelihoods = softmax(log_likelihoods, axis=1)
    concentrations, log_ratio = _filter_counts(rng.permutation(likelihoods), rng)
    draws = rng.gamma(concentrations)
    draws /= draws.sum(axis=1, keepdims=True)
    probabilities = [row * (draws.T @ (1 / (draws @ row))) / len(draws) for row in likelihoods]
    exceedance = np.bincount(draws.argmax(axis=1), minlength=theory_count) / len(draws)
    # The Bayesian omnibus risk is the posterior probability that all shares are equal.
    risk = expit(-len(likelihoods) * np.log(theory_count) - log_ratio)
    return Shares(
        draws,
        np.array(probabilities),
        (1 - risk) * exceedance + risk / theory_count,
        log_ratio + logsumexp(log_likelihoods, axis=1).sum(),
    )


def _filter_counts(likelihoods: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """Particles × theories of 1 + the number of followers, and the log marginal likelihood.

    The filter adds one subject at a time, and resamples systematically from every extension.
    """
    theory_count = likelihoods.shape[1]
    concentrations = np.ones((PARTICLE_COUNT, theory_count))
    particles = np.arange(PARTICLE_COUNT)
    log_evidence = 0.0
    for index, row in enumerate(likelihoods):
        cumulative = np.cumsum((concentrations * row).T)
        log_evidence += np.log(cumulative[-1] / (PARTICLE_COUNT * (theory_count + index)))
        points = (particles + rng.random()) * cumulative[-1] / PARTICLE_COUNT
        theories, parents = np.divmod(np.searchsorted(cumulative, points), PARTICLE_COUNT)
        concentrations = concentrations[parents]
        concentrations[particles, theories] += 1
    return concentrations, log_evidence
