"""Gaussian approximations of each level's likelihood, from derivatives at a pilot run's draws.

The curvature is averaged over draws, so it describes the likelihood where the posterior lies. All
derivatives are taken at the same draws: an intercept then cancels against the effects exactly.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import scipy.sparse

from cogfit.inference.sampling.density import Density
from cogfit.inference.sampling.standardization import GaussianLikelihood
from cogfit.models.nuts.adapter import LogDensity
from cogfit.models.tensors import Arrays

# The step of a finite difference. For an effect, it is relative to the effect's SD.
STEP = 1e-5
# The number of draws is what this many gradients allow, within the limits.
GRADIENT_BUDGET = 600
MIN_DRAW_COUNT = 3
MAX_DRAW_COUNT = 24
# Limits on the part of the context that gets derivatives, and on the size of H while it is dense.
MAX_CONTEXT_SIZE = 1000
MAX_COUPLING_SIZE = 20_000_000
# An entry of H is dropped if it is below this fraction of the largest in its row.
MIN_RELATIVE_COUPLING = 1e-4
# Of the gradients on those that the curvature predicts. It is 1 for a Gaussian likelihood.
MIN_GRADIENT_SLOPE = 0.1


@dataclass(frozen=True, eq=False)
class _Point:
    """A position in the non-centered form, with the factor L of each population."""

    position: np.ndarray
    factors: Sequence[np.ndarray]


def estimate_standardization(
    density: Density, data: Arrays, pilot_data: Arrays, positions: np.ndarray, seed: int
) -> Arrays:
    """Return the arrays of all standardizers. `positions` are draws under `pilot_data`.

    The last population comes first. With it standardized and held at its conditional mode, the
    derivatives for an earlier one are those of the marginal likelihood.
    """
    rng = np.random.default_rng(seed)
    draws = rng.permutation(positions)[:MAX_DRAW_COUNT]
    points = [_Point(*density.undo_standardization(pilot_data, draw)) for draw in draws]
    arrays: Arrays = {}
    for index, standardizer in reversed(list(enumerate(density.standardizers))):
        estimator = _Estimator(density, density.log_density(data | arrays), index)
        arrays |= standardizer.format_arrays(estimator.estimate_likelihood(points, rng))
        for point in points:
            point.position[density.slices[standardizer.name]] = 0
    return arrays


@dataclass(frozen=True, eq=False)
class _Estimator:
    """For the population `index`, which `log_density` leaves in the non-centered form."""

    density: Density
    log_density: LogDensity
    index: int

    def estimate_likelihood(
        self, points: Sequence[_Point], rng: np.random.Generator
    ) -> GaussianLikelihood:
        level_count, size = self.density.standardizers[self.index].shape
        context_size = min(
            len(self._get_context(points[0])),
            MAX_CONTEXT_SIZE,
            MAX_COUPLING_SIZE // (level_count * size),
        )
        points = points[: max(GRADIENT_BUDGET // (1 + size + context_size), MIN_DRAW_COUNT)]
        gradients = np.array([self._compute_gradient(point, point.position) for point in points])
        information = np.zeros((level_count, size, size))
        coupling = np.zeros((level_count, size, context_size))
        for point, base in zip(points, gradients, strict=True):
            for column in range(size):
                # Random signs cancel any dependence between levels, on average.
                steps = rng.choice([-1, 1], level_count) * self._get_step(point, self.index, column)
                shifted = self._shift_effects(point, self.index, column, steps)
                change = base - self._compute_gradient(point, shifted)
                information[:, :, column] += change / (steps[:, None] * len(points))
            shifts = zip(range(context_size), self._shift_context(point), strict=False)
            for column, (shifted, step) in shifts:
                change = base - self._compute_gradient(point, shifted)
                coupling[:, :, column] += change / (step * len(points))
        effects = np.array([self._get_effects(point, self.index) for point in points])
        contexts = np.array([self._get_context(point)[:context_size] for point in points])
        is_valid = np.isfinite(information).all(axis=(1, 2)) & np.isfinite(coupling).all(
            axis=(1, 2)
        )
        # A separate mean moves all levels between draws, without changing their gradients.
        if not self.density.standardizers[self.index].separates_mean:
            is_valid &= _find_gaussian_levels(gradients, information, coupling, effects, contexts)
        gradient = gradients.mean(axis=0)
        for array in (gradient, information, coupling):
            array[~is_valid] = 0
        return _build_likelihood(gradient, information, coupling, effects.mean(0), contexts.mean(0))

    def _get_latent(self, vector: np.ndarray, index: int) -> np.ndarray:
        standardizer = self.density.standardizers[index]
        return vector[self.density.slices[standardizer.name]].reshape(standardizer.shape)

    def _get_effects(self, point: _Point, index: int) -> np.ndarray:
        return self._get_latent(point.position, index) @ point.factors[index].T

    def _get_context(self, point: _Point) -> np.ndarray:
        effects = (self._get_effects(point, index).ravel() for index in range(self.index))
        return np.concatenate([point.position[self.density.location_indices], *effects])

    def _get_step(self, point: _Point, index: int, column: int) -> float:
        return STEP * float(np.linalg.norm(point.factors[index][column]))

    def _compute_gradient(self, point: _Point, position: np.ndarray) -> np.ndarray:
        """Of the log-likelihood, for the effects. The prior's gradient for w is −w."""
        grad_latent = self._get_latent(self.log_density(position)[1] + position, self.index)
        return grad_latent @ np.linalg.inv(point.factors[self.index])

    def _shift_effects(
        self, point: _Point, index: int, column: int, steps: np.ndarray
    ) -> np.ndarray:
        position = point.position.copy()
        latent = self._get_latent(position, index)
        latent += steps[:, None] * np.linalg.inv(point.factors[index])[:, column]
        return position

    def _shift_context(self, point: _Point) -> Iterator[tuple[np.ndarray, float]]:
        """Yield a position and a step for each element of the context."""
        for coordinate in self.density.location_indices:
            position = point.position.copy()
            position[coordinate] += STEP
            yield position, STEP
        for index, standardizer in enumerate(self.density.standardizers[: self.index]):
            for level, column in np.ndindex(standardizer.shape):
                step = self._get_step(point, index, column)
                steps = step * np.eye(1, standardizer.shape[0], level)[0]
                yield self._shift_effects(point, index, column, steps), step


def _find_gaussian_levels(
    gradients: np.ndarray,
    information: np.ndarray,
    coupling: np.ndarray,
    effects: np.ndarray,
    contexts: np.ndarray,
) -> np.ndarray:
    """A mask of the levels whose mean curvature predicts how the gradient differs between draws.

    It does not if the draws lie in two modes. `gradients`, `effects` and `contexts` have draws as
    their first axis.
    """
    shifts = np.einsum("lij,plj->pli", information, effects - effects.mean(axis=0))
    shifts += np.einsum("lic,pc->pli", coupling, contexts - contexts.mean(axis=0))
    weighted = shifts / (np.abs(np.diagonal(information, axis1=1, axis2=2)) + 1e-12)
    actual = -(weighted * gradients).sum(axis=(0, 2))
    return actual >= MIN_GRADIENT_SLOPE * (weighted * shifts).sum(axis=(0, 2))


def _build_likelihood(
    gradient: np.ndarray,
    information: np.ndarray,
    coupling: np.ndarray,
    effects: np.ndarray,
    context: np.ndarray,
) -> GaussianLikelihood:
    """From means over draws. A direction without positive curvature is left to the prior."""
    eigenvalues, eigenvectors = np.linalg.eigh((information + information.swapaxes(1, 2)) / 2)
    positive_axes = eigenvectors * (eigenvalues > 0)[:, None]
    information = (positive_axes * eigenvalues[:, None]) @ positive_axes.swapaxes(1, 2)
    coupling = positive_axes @ (positive_axes.swapaxes(1, 2) @ coupling)
    largest = np.abs(coupling).max(axis=2, keepdims=True, initial=0)
    coupling[np.abs(coupling) <= MIN_RELATIVE_COUPLING * largest] = 0
    score = gradient + np.matvec(information, effects) + coupling @ context
    matrix = coupling.swapaxes(0, 1).reshape(prod(score.shape), -1)
    return GaussianLikelihood(information, score, scipy.sparse.coo_array(matrix))
