"""A smooth likelihood for the network in its core region of inputs, fitted once to races.

Choice probabilities are the softmax of scores. An option's score is a polynomial in its deviation
from the menu's mean magnitude and in the menu's moments, so permuting options permutes the result
exactly. The coefficients are fitted at each threshold of a grid, and joined by a spline.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
from scipy.special import log_softmax
from scipy.stats import qmc

from cogfit.models.choice.network.emulator_kernel import (
    CORE_LOWER,
    CORE_UPPER,
    MAX_OPTIONS,
    log_emulated_choice,
)
from cogfit.models.choice.network.emulator_training import (
    enumerate_exponents,
    evaluate_terms,
    fit_coefficients,
)
from cogfit.models.choice.network.simulator import Network
from cogfit.models.kernel import RowKernel, broadcast_to_rows
from cogfit.models.kernel.elementary_kernel import row_exp
from cogfit.models.parameters.supports import TabulatedRange
from cogfit.models.tensors import Arrays, Tensor, TrialInputs
from cogfit.utils.cache.arrays import cached
from cogfit.utils.cores import create_thread_pool
from cogfit.utils.errors import InputError
from cogfit.utils.progress import iterate_with_progress


class Budget(NamedTuple):
    """The number of training points for one menu size, and the number of races at each."""

    point_count: int
    race_count: int


BUDGETS = {2: Budget(512, 50_000), 3: Budget(2048, 30_000), 4: Budget(4096, 20_000)}
# The threshold's range under the paper's settings, and the number of spline intervals in it.
PAPER_MIN_THRESHOLD = 0.1
PAPER_MAX_THRESHOLD = 0.72
THRESHOLD_INTERVAL_COUNT = 62
# A held-out share may differ from its fitted probability by this many standard errors, plus
# EXCESS_ERROR_TOLERANCE.
MAX_STANDARD_ERRORS = 4.5
EXCESS_ERROR_TOLERANCE = 0.005

_log_emulated_choice = RowKernel(log_emulated_choice, (1, 2, 1))


def compute_threshold_range(network: Network) -> TabulatedRange:
    """The range under the paper's settings, scaled in proportion to `network.ceiling`."""
    scale = network.ceiling / Network().ceiling
    lower = round(PAPER_MIN_THRESHOLD * scale, 3)
    upper = round(PAPER_MAX_THRESHOLD * scale, 3)
    return TabulatedRange(lower, upper)


def prepare_polynomials(network: Network, sizes: set[int]) -> Arrays:
    """The arrays of `log_emulated_choice` for menus of these `sizes`. Other sizes have no terms."""
    polynomials = {size: cached(_fit_core_region, network, size) for size in sorted(sizes)}
    excess_error = max(float(polynomial["excess_error"]) for polynomial in polynomials.values())
    if excess_error > EXCESS_ERROR_TOLERANCE:
        raise InputError(
            f"The likelihood of {network.format_text()} differs from held-out races by "
            f"{excess_error:.3f} beyond their sampling error, above the tolerance of "
            f"{EXCESS_ERROR_TOLERANCE}. Use settings nearer the paper's, or simulate with "
            "Network.race."
        )
    term_counts = [
        len(polynomials[size]["exponents"]) if size in polynomials else 0
        for size in range(2, MAX_OPTIONS + 1)
    ]
    concatenated = {
        name: np.concatenate([polynomial[name] for polynomial in polynomials.values()])
        for name in ("coefficients", "exponents")
    }
    return concatenated | {"first_term": np.cumsum([0, *term_counts])}


def compute_log_choice(
    network: Network, inputs: Tensor, threshold: Tensor, x: TrialInputs
) -> Tensor:
    """The log probability of each row's response, given rows × labels of `inputs` in the core."""
    span = compute_threshold_range(network)
    knot_density = THRESHOLD_INTERVAL_COUNT / (span.upper - span.lower)
    position = pt.as_tensor(threshold - span.lower) * knot_density
    return _log_emulated_choice(
        scale_inputs(inputs.ravel(), row_exp).reshape(inputs.shape),
        broadcast_to_rows(position, x),
        x.offered,
        x.response,
        x.coefficients,
        x.exponents,
        x.first_term,
    )[0]


def scale_inputs[Values: (np.ndarray, Tensor)](
    inputs: Values, exp: Callable[[Values], Values] = np.exp
) -> Values:
    """Maps the core to [-1, 1], expanding its upper end, where probabilities change fastest."""
    return 2 * (exp((inputs - CORE_LOWER) / (CORE_UPPER - CORE_LOWER)) - 1) / np.expm1(1) - 1


def _fit_core_region(network: Network, size: int) -> Arrays:
    point_count, race_count = BUDGETS[size]
    span = compute_threshold_range(network)
    knots = np.arange(-1, THRESHOLD_INTERVAL_COUNT + 2)
    thresholds = span.lower + knots * (span.upper - span.lower) / THRESHOLD_INTERVAL_COUNT
    validation_point_count = point_count // 8
    sobol_points = qmc.Sobol(size, rng=size).random(2 * point_count)
    uniform = sobol_points[: point_count + validation_point_count]
    # The arcsine distribution is dense near the boundary, where polynomials oscillate most.
    points = CORE_LOWER + (CORE_UPPER - CORE_LOWER) * np.sin(uniform * np.pi / 2) ** 2

    def simulate_point(index: int) -> np.ndarray:
        return network.shares(points[index], thresholds, race_count, seed=[size, index])

    with create_thread_pool() as pool:
        results = pool.map(simulate_point, range(len(points)))
        title = f"Simulating races of {size} options (once)"
        shares_by_point = np.array(list(iterate_with_progress(results, title, len(points))))
    shares = shares_by_point.swapaxes(0, 1)
    training = slice(point_count)
    validation = slice(point_count, None)
    exponents = enumerate_exponents(size)
    terms = evaluate_terms(scale_inputs(points), exponents)
    coefficients = fit_coefficients(terms[training], shares[:, training], race_count)
    fitted = np.exp(log_softmax(terms[validation] @ coefficients, axis=1)).transpose(2, 0, 1)
    standard_errors = np.sqrt((fitted * (1 - fitted) + 1 / race_count) / race_count)
    excess_errors = np.abs(fitted - shares[:, validation]) - MAX_STANDARD_ERRORS * standard_errors
    return {
        "coefficients": coefficients,
        "exponents": exponents,
        "excess_error": excess_errors.max(),
    }
