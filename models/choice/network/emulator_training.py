"""Fits the polynomials of `emulator_kernel` to simulated choice shares, by maximum likelihood."""

from itertools import product

import numpy as np
from scipy.special import log_softmax

from cogfit.models.choice.network.emulator_kernel import MAX_DEGREE, MAX_OPTIONS

MAX_NEWTON_STEPS = 50


def enumerate_exponents(size: int) -> np.ndarray:
    """Shape (terms, 5): the exponents of the deviation, the mean and the moments of order 2 to 4.

    In a menu of `size` options, powers of the deviation from `size` up, and moments of an order
    above `size`, are polynomials in the other terms, and so are omitted.
    """
    mean_exponents, *moment_exponents = (
        range(MAX_DEGREE // order + 1 if order <= size else 1)
        for order in range(1, MAX_OPTIONS + 1)
    )
    # The kernel requires that the mean's exponent varies fastest, and is in column 1.
    combinations = np.array(list(product(range(1, size), *moment_exponents, mean_exponents)))
    exponents = combinations[:, [0, 4, 1, 2, 3]]
    degrees = exponents @ [1, 1, 2, 3, 4]
    return np.ascontiguousarray(exponents[degrees <= MAX_DEGREE], dtype=np.uint8)


def evaluate_terms(magnitudes: np.ndarray, exponents: np.ndarray) -> np.ndarray:
    """Shape (points, options, terms), centered over options, for (points, options) `magnitudes`."""
    mean = magnitudes.mean(axis=1, keepdims=True)
    deviations = magnitudes - mean
    moments = [
        (deviations**order).sum(axis=1, keepdims=True) for order in range(2, MAX_OPTIONS + 1)
    ]
    moment_products = (np.stack([mean, *moments], axis=-1) ** exponents[:, 1:]).prod(axis=-1)
    terms = deviations[..., None] ** exponents[:, 0] * moment_products[:, None]
    return terms - terms.mean(axis=1, keepdims=True)


def fit_coefficients(terms: np.ndarray, shares: np.ndarray, race_count: int) -> np.ndarray:
    """Shape (terms, thresholds): one multinomial regression per threshold, by Newton's method.

    terms: (points, options, terms).
    shares: (thresholds, points, options), each from `race_count` races.
    """
    term_count = terms.shape[-1]
    basis, triangular_factor = np.linalg.qr(terms.reshape(-1, term_count))
    design = basis.reshape(terms.shape)
    # A small ridge penalty keeps the score finite where an option never wins.
    ridge = 1e-3 / race_count
    # Each regression starts from the solution at the previous threshold.
    weights = np.zeros(term_count)
    solutions = []
    for observed in shares:
        for _ in range(MAX_NEWTON_STEPS):
            probabilities = np.exp(log_softmax(design @ weights, axis=1))
            centered = design - np.einsum("po,pot->pt", probabilities, design)[:, None]
            hessian_root = (centered * np.sqrt(probabilities)[..., None]).reshape(basis.shape)
            hessian = hessian_root.T @ hessian_root + ridge * np.eye(term_count)
            gradient = (observed - probabilities).ravel() @ basis - ridge * weights
            step = np.linalg.solve(hessian, gradient)
            # Damp the step so that no score changes by more than 2.
            weights = weights + step / max(1, np.abs(basis @ step).max() / 2)
            squared_newton_decrement = race_count * step @ gradient
            if squared_newton_decrement < 1:
                break
        solutions.append(weights)
    return np.ascontiguousarray(np.linalg.solve(triangular_factor, np.transpose(solutions)))
