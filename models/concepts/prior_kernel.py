"""The prior of each class of hypotheses, as a function of the production probabilities.

An expression's probability is a *monomial* in the production probabilities, stored as its tokens
padded with -1. A class's prior is a sum of terms, each a monomial times a multiplicity. Many
classes share each monomial. Indices are cast to unsigned types, which need no wraparound check.
"""

from collections.abc import Sequence

import numpy as np
from pytensor.gradient import disconnected_type
from pytensor.graph.basic import Apply

from cogfit.models.kernel import Kernel
from cogfit.models.kernel.jit import jit
from cogfit.models.tensors import Tensor

_MIN_MASS = 1e-300


@jit(nogil=True, error_model="numpy")
def compute_class_masses(
    probabilities: np.ndarray,
    monomials: np.ndarray,
    term_starts: np.ndarray,
    term_monomials: np.ndarray,
    multiplicities: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the prior mass of each class.

    Parameters
    ----------
    probabilities : (productions,)
    monomials : (monomials, max tokens)
    term_starts : (classes + 1,)
        The index of each class's first term.
    term_monomials, multiplicities : (terms,)
        Each term's index in `monomials`, and its coefficient.

    Returns
    -------
    masses : (classes,)
    monomial_values : (monomials,)
    """
    monomial_values = np.empty(len(monomials))
    for monomial in range(len(monomials)):
        product = 1.0
        for i in range(monomials.shape[1]):
            if monomials[monomial, i] < 0:
                break
            product *= probabilities[np.uint16(monomials[monomial, i])]
        monomial_values[monomial] = product
    masses = np.empty(len(term_starts) - 1)
    for index in range(len(masses)):
        total = _MIN_MASS
        for term in range(np.uint32(term_starts[index]), np.uint32(term_starts[index + 1])):
            total += multiplicities[term] * monomial_values[np.uint32(term_monomials[term])]
        masses[index] = total
    return masses, monomial_values


@jit(nogil=True, error_model="numpy")
def compute_production_gradient(
    grad_masses: np.ndarray,
    monomial_values: np.ndarray,
    probabilities: np.ndarray,
    monomials: np.ndarray,
    term_starts: np.ndarray,
    term_monomials: np.ndarray,
    multiplicities: np.ndarray,
) -> np.ndarray:
    """Backpropagate `grad_masses` (classes,) through `compute_class_masses`, to (productions,)."""
    grad_monomials = np.zeros(len(monomials))
    grad_log_probabilities = np.zeros(len(probabilities))
    for index in range(len(grad_masses)):
        for term in range(np.uint32(term_starts[index]), np.uint32(term_starts[index + 1])):
            monomial_index = np.uint32(term_monomials[term])
            grad_monomials[monomial_index] += grad_masses[index] * multiplicities[term]
    for monomial in range(len(monomials)):
        grad_log_monomial = grad_monomials[monomial] * monomial_values[monomial]
        for i in range(monomials.shape[1]):
            if monomials[monomial, i] < 0:
                break
            grad_log_probabilities[np.uint16(monomials[monomial, i])] += grad_log_monomial
    return grad_log_probabilities / probabilities


class ClassMassesKernel(Kernel):
    """The Op of `compute_class_masses`, differentiable with respect to `probabilities`."""

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[index == 0, False] for index in range(len(node.inputs))]

    def pullback(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Tensor]:
        gradient = Kernel(compute_production_gradient, [1])(cotangents[0], outputs[1], *inputs)
        return [gradient, *(disconnected_type() for _ in inputs[1:])]


class_masses_op = ClassMassesKernel(compute_class_masses, [1, 1])
