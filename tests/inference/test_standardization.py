"""The sampler's coordinates, against dense linear algebra and finite differences."""

import numpy as np
import pytest
import scipy.sparse
from helpers import compute_central_differences

from cogfit.inference.sampling.standardization import GaussianLikelihood, Standardizer
from cogfit.inference.sampling.standardization_kernel import pull_back_levels, standardize_levels
from cogfit.inference.sampling.whitening import whiten_coordinates
from cogfit.models.nuts.adapter import FunctionModel

LEVEL_COUNT = 11
CONTEXT_SIZE = 4


def make_inputs(size, separates_mean):
    rng = np.random.default_rng(size)
    roots = rng.normal(size=(LEVEL_COUNT, size, size))
    likelihood = GaussianLikelihood(
        roots @ roots.swapaxes(1, 2),
        rng.normal(size=(LEVEL_COUNT, size)),
        scipy.sparse.random_array((LEVEL_COUNT * size, CONTEXT_SIZE), density=0.5, rng=rng),
    )
    standardizer = Standardizer("latent", "factor", (LEVEL_COUNT, size), separates_mean)
    variables = [
        rng.normal(size=(LEVEL_COUNT, size)),
        np.tril(rng.normal(size=(size, size))),
        rng.normal(size=CONTEXT_SIZE),
    ]
    return likelihood, variables, list(standardizer.format_arrays(likelihood).values())


@pytest.mark.parametrize("size", [1, 4])
def test_map_gives_the_conditional_normal(size):
    likelihood, (position, factor, context), constants = make_inputs(size, False)
    latent, log_jacobian, *_ = standardize_levels(position, factor, context, *constants)
    precision = np.eye(size) + factor.T @ likelihood.information @ factor
    score = likelihood.score - (likelihood.coupling @ context).reshape(size, -1).T
    mean = np.linalg.solve(precision, (score @ factor)[:, :, None])
    standardized = np.linalg.cholesky(precision).swapaxes(1, 2) @ (latent[:, :, None] - mean)
    np.testing.assert_allclose(standardized[:, :, 0], position)
    np.testing.assert_allclose(log_jacobian, -np.linalg.slogdet(precision)[1].sum() / 2)


@pytest.mark.parametrize("separates_mean", [False, True])
def test_jacobian_and_gradients_match_finite_differences(separates_mean):
    _, variables, constants = make_inputs(3, separates_mean)
    weights = np.random.default_rng(0).normal(size=variables[0].shape)

    def apply_map(index, value):
        arguments = [*variables[:index], value, *variables[index + 1 :]]
        return standardize_levels(*arguments, *constants)

    _, log_jacobian, *work = apply_map(0, variables[0])
    jacobian = compute_central_differences(lambda z: apply_map(0, z)[0].ravel(), variables[0])
    np.testing.assert_allclose(np.linalg.slogdet(jacobian)[1], log_jacobian, rtol=1e-7)
    gradients = pull_back_levels(weights, np.array([0.7]), *work, *variables[1:], *constants[2:])
    for index, gradient in enumerate(gradients):

        def compute_loss(value, index=index):
            latent, log_jacobian, *_ = apply_map(index, value)
            return (weights * latent).sum() + 0.7 * log_jacobian[0]

        expected = compute_central_differences(compute_loss, variables[index])
        np.testing.assert_allclose(gradient.ravel(), expected, rtol=1e-5, atol=1e-7)


def test_whitening_gives_a_gaussian_unit_covariance():
    rng = np.random.default_rng(0)
    precision = np.linalg.inv([[4.0, 0.18, 0], [0.18, 0.01, 0], [0, 0, 1]])
    model = FunctionModel(
        dimension=3,
        log_density=lambda x: (-x @ precision @ x / 2, -precision @ x),
        record=lambda x: x,
        record_size=3,
        make_initial_point=lambda seed: np.array([1.0, 2.0, 3.0]),
    )
    draws = rng.multivariate_normal(np.zeros(3), np.linalg.inv(precision), 20)
    whitened = whiten_coordinates(model, np.array([0, 1]), draws, -draws @ precision)
    hessian = [whitened.log_density(axis)[1] for axis in np.eye(3)]
    np.testing.assert_allclose(hessian, -np.eye(3), atol=0.03)
    np.testing.assert_allclose(whitened.record(whitened.make_initial_point(0)), [1, 2, 3])
