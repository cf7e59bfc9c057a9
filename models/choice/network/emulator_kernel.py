"""The network's choice probabilities from their fitted polynomials; see `emulator`.

The term with exponents e is deviation ** e[0] × mean ** e[1] × Π (Σ deviation ** k) ** e[k], for k
from 2 to 4. The mean is the moment of order 1. Terms that differ only in e[1] are adjacent, and
begin with e[1] = 0. An option's score is thus a cubic in its deviation, with no constant term. The
cubic's coefficients, called factors here, depend on the threshold and on the menu's moments.

Each SIMD lane holds one menu. The last axis of a work array is the lane, and offsets are flat.
"""

import numpy as np

from cogfit.models.choice.spline_kernel import compute_spline_weights
from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.simd_kernel import (
    SIMD_WIDTH,
    SimdVector,
    load_vector,
    multiply_add,
    simd_broadcast,
    simd_maximum,
    store_vector,
)
from cogfit.models.kernel.vector_kernel import compute_exp, compute_log

MAX_OPTIONS = 4
MAX_DEGREE = 11
# The core region of inputs. Above it, the probabilities of nearly tied options change too steeply
# for polynomials of a practical degree.
CORE_LOWER = -0.1
CORE_UPPER = 0.9
# An option's results: a value, and its derivatives with respect to position and to each magnitude.
RESULT_COUNT = 2 + MAX_OPTIONS
# The components of a factor: its value, and its derivatives with respect to moments and position.
VALUE = 0
GRAD_MEAN = 1
GRAD_SECOND = 2
GRAD_THIRD = 3
GRAD_FOURTH = 4
GRAD_POSITION = 5
COMPONENT_COUNT = 6
_jit_helper = jit(error_model="numpy")


@_jit_helper
def _interpolate_coefficients(
    position: float, coefficients: np.ndarray, interpolated: np.ndarray
) -> None:
    """Writes each term's coefficient at spline `position`, and its derivative.

    coefficients: (terms, knots).
    interpolated: (at least terms, 2).
    """
    knot, basis, basis_derivatives = compute_spline_weights(position, coefficients.shape[1])
    for term in range(len(coefficients)):
        value = 0.0
        derivative = 0.0
        for offset in range(4):
            value += basis[offset] * coefficients[term, knot + offset]
            derivative += basis_derivatives[offset] * coefficients[term, knot + offset]
        interpolated[term, 0] = value
        interpolated[term, 1] = derivative


@_jit_helper
def _find_menus(
    magnitudes: np.ndarray, position: np.ndarray, offered: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Groups adjacent rows that differ only in their response into menus.

    Returns each menu's first row followed by the row count, with shape (menus + 1,), and each
    menu's size, with shape (menus,).
    """
    row_count, label_count = magnitudes.shape
    start_rows = np.empty(row_count + 1, np.int64)
    sizes = np.empty(row_count, np.int64)
    menu_count = 0
    for row in range(row_count):
        size = 0
        is_new_menu = row == 0 or position[row] != position[row - 1]
        for label in range(label_count):
            size += offered[row, label]
            is_new_menu |= offered[row, label] != offered[row - 1, label]
            is_new_menu |= magnitudes[row, label] != magnitudes[row - 1, label]
        # Branchless: the entry is overwritten later unless this row starts a menu.
        start_rows[menu_count] = row
        sizes[menu_count] = size
        menu_count += is_new_menu
    start_rows[menu_count] = row_count
    return start_rows[: menu_count + 1], sizes[:menu_count]


@_jit_helper
def _center_magnitudes(magnitudes: np.ndarray, size: int, moments: np.ndarray) -> None:
    """Replaces `magnitudes` with their deviations from the mean, and writes their `moments`.

    magnitudes: (MAX_OPTIONS, SIMD_WIDTH).
    moments: (4, SIMD_WIDTH).
    """
    mean = simd_broadcast(0.0)
    for option in range(size):
        mean += load_vector(magnitudes, option * SIMD_WIDTH) * (1 / size)
    second = simd_broadcast(0.0)
    third = simd_broadcast(0.0)
    fourth = simd_broadcast(0.0)
    for option in range(size):
        deviation = load_vector(magnitudes, option * SIMD_WIDTH) - mean
        store_vector(magnitudes, option * SIMD_WIDTH, deviation)
        second += deviation * deviation
        third += deviation * deviation * deviation
        fourth += deviation * deviation * deviation * deviation
    for index, moment in enumerate((mean, second, third, fourth)):
        store_vector(moments, index * SIMD_WIDTH, moment)


@_jit_helper
def _load_power(powers: np.ndarray, order: int, exponent: int) -> tuple[SimdVector, SimdVector]:
    """The moment of this `order` raised to `exponent`, and the derivative of that power."""
    offset = (order * (MAX_DEGREE + 1) + exponent) * 2 * SIMD_WIDTH
    return load_vector(powers, offset), load_vector(powers, offset + SIMD_WIDTH)


@_jit_helper
def _add_product(
    sums: np.ndarray, offset: int, left: SimdVector, right: SimdVector | float
) -> None:
    store_vector(sums, offset, multiply_add(left, right, load_vector(sums, offset)))


@_jit_helper
def _compute_factors(
    moments: np.ndarray,
    coefficients: np.ndarray,
    exponents: np.ndarray,
    powers: np.ndarray,
    factors: np.ndarray,
) -> None:
    """Writes the factor of each power of the deviation, and its derivatives, to `factors`.

    moments: (4, SIMD_WIDTH).
    coefficients: (at least terms, 2), from `_interpolate_coefficients`.
    exponents: (terms, 5).
    powers: (5, MAX_DEGREE + 1, 2, SIMD_WIDTH), a work array.
    factors: (MAX_OPTIONS, COMPONENT_COUNT, SIMD_WIDTH).
    """
    zero = simd_broadcast(0.0)
    for order in range(1, 5):
        power = simd_broadcast(1.0)
        derivative = zero
        for exponent in range(MAX_DEGREE // order + 1):
            offset = (order * (MAX_DEGREE + 1) + exponent) * 2 * SIMD_WIDTH
            store_vector(powers, offset, power)
            store_vector(powers, offset + SIMD_WIDTH, derivative)
            derivative = power * (exponent + 1.0)
            power = power * load_vector(moments, (order - 1) * SIMD_WIDTH)
    for offset in range(0, factors.size, SIMD_WIDTH):
        store_vector(factors, offset, zero)
    value = zero
    grad_mean = zero
    grad_position = zero
    # In reverse order, the mean's exponent 0 ends each group of terms that share other exponents.
    for term in range(len(exponents) - 1, -1, -1):
        power, derivative = _load_power(powers, 1, exponents[term, 1])
        value = multiply_add(power, coefficients[term, 0], value)
        grad_mean = multiply_add(derivative, coefficients[term, 0], grad_mean)
        grad_position = multiply_add(power, coefficients[term, 1], grad_position)
        if exponents[term, 1] == 0:
            second, grad_second = _load_power(powers, 2, exponents[term, 2])
            third, grad_third = _load_power(powers, 3, exponents[term, 3])
            fourth, grad_fourth = _load_power(powers, 4, exponents[term, 4])
            product = second * third * fourth
            grad_second = grad_second * (third * fourth)
            grad_third = grad_third * (second * fourth)
            grad_fourth = grad_fourth * (second * third)
            offset = exponents[term, 0] * COMPONENT_COUNT * SIMD_WIDTH
            _add_product(factors, offset + VALUE * SIMD_WIDTH, value, product)
            _add_product(factors, offset + GRAD_MEAN * SIMD_WIDTH, grad_mean, product)
            _add_product(factors, offset + GRAD_SECOND * SIMD_WIDTH, value, grad_second)
            _add_product(factors, offset + GRAD_THIRD * SIMD_WIDTH, value, grad_third)
            _add_product(factors, offset + GRAD_FOURTH * SIMD_WIDTH, value, grad_fourth)
            _add_product(factors, offset + GRAD_POSITION * SIMD_WIDTH, grad_position, product)
            value = zero
            grad_mean = zero
            grad_position = zero


@_jit_helper
def _load_factors(factors: np.ndarray, component: int) -> tuple[SimdVector, SimdVector, SimdVector]:
    """One `component` of the linear, quadratic and cubic factors."""
    offset = component * SIMD_WIDTH
    stride = COMPONENT_COUNT * SIMD_WIDTH
    return (
        load_vector(factors, offset + stride),
        load_vector(factors, offset + 2 * stride),
        load_vector(factors, offset + 3 * stride),
    )


@_jit_helper
def _evaluate_cubic(factors: np.ndarray, component: int, deviation: SimdVector) -> SimdVector:
    linear, quadratic, cubic = _load_factors(factors, component)
    return deviation * (linear + deviation * (quadratic + deviation * cubic))


@_jit_helper
def _compute_scores(
    deviations: np.ndarray, size: int, factors: np.ndarray, results: np.ndarray
) -> None:
    """Writes each option's score and its derivatives to `results`.

    deviations: (MAX_OPTIONS, SIMD_WIDTH).
    factors: (MAX_OPTIONS, COMPONENT_COUNT, SIMD_WIDTH).
    results: (MAX_OPTIONS, RESULT_COUNT, SIMD_WIDTH).
    """
    linear, quadratic, cubic = _load_factors(factors, VALUE)
    for option in range(size):
        deviation = load_vector(deviations, option * SIMD_WIDTH)
        offset = option * RESULT_COUNT * SIMD_WIDTH
        store_vector(results, offset, _evaluate_cubic(factors, VALUE, deviation))
        grad_position = _evaluate_cubic(factors, GRAD_POSITION, deviation)
        store_vector(results, offset + SIMD_WIDTH, grad_position)
        grad_second = 2 * _evaluate_cubic(factors, GRAD_SECOND, deviation)
        grad_third = 3 * _evaluate_cubic(factors, GRAD_THIRD, deviation)
        grad_fourth = 4 * _evaluate_cubic(factors, GRAD_FOURTH, deviation)
        grad_mean = _evaluate_cubic(factors, GRAD_MEAN, deviation)
        gradient_offset = offset + 2 * SIMD_WIDTH
        for other_option in range(size):
            other = load_vector(deviations, other_option * SIMD_WIDTH)
            grad_other = other * (grad_second + other * (grad_third + other * grad_fourth))
            if option == other_option:
                grad_other += linear + deviation * (2 * quadratic + 3 * deviation * cubic)
            store_vector(results, gradient_offset + other_option * SIMD_WIDTH, grad_other)
            grad_mean -= grad_other
        # Each magnitude also changes the mean, and through it every deviation.
        for other_option in range(size):
            _add_product(results, gradient_offset + other_option * SIMD_WIDTH, grad_mean, 1 / size)


@_jit_helper
def _apply_log_softmax(
    results: np.ndarray, size: int, weights: np.ndarray, log_totals: np.ndarray
) -> None:
    """Replaces the scores and derivatives in `results` with those of the log probabilities.

    results: (MAX_OPTIONS, RESULT_COUNT, SIMD_WIDTH).
    weights, log_totals: (MAX_OPTIONS, SIMD_WIDTH) and (SIMD_WIDTH,), work arrays.
    """
    stride = RESULT_COUNT * SIMD_WIDTH
    max_score = load_vector(results, 0)
    for option in range(1, size):
        max_score = simd_maximum(max_score, load_vector(results, option * stride))
    total = simd_broadcast(0.0)
    for option in range(size):
        weight = compute_exp(load_vector(results, option * stride) - max_score)
        store_vector(weights, option * SIMD_WIDTH, weight)
        total += weight
    store_vector(log_totals, 0, total)
    for lane in range(SIMD_WIDTH):
        log_totals[lane] = compute_log(log_totals[lane])
    for option in range(size):
        shifted_score = load_vector(results, option * stride) - max_score
        store_vector(results, option * stride, shifted_score - load_vector(log_totals, 0))
    negative_reciprocal = -1.0 / total
    for offset in range(SIMD_WIDTH, (size + 2) * SIMD_WIDTH, SIMD_WIDTH):
        weighted_sum = simd_broadcast(0.0)
        for option in range(size):
            weight = load_vector(weights, option * SIMD_WIDTH)
            weighted_sum += weight * load_vector(results, option * stride + offset)
        for option in range(size):
            _add_product(results, option * stride + offset, weighted_sum, negative_reciprocal)


@jit(nogil=True, error_model="numpy")
def log_emulated_choice(
    magnitudes: np.ndarray,
    position: np.ndarray,
    offered: np.ndarray,
    response: np.ndarray,
    coefficients: np.ndarray,
    exponents: np.ndarray,
    first_term: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """log P per row, and its gradients with respect to `magnitudes` and `position`.

    magnitudes, offered: (rows, labels). The magnitudes are from `emulator.scale_inputs`.
    position, response: (rows,). The position is the threshold's coordinate on the spline's grid.
    coefficients: (terms, knots).
    exponents: (terms, 5).
    first_term: (MAX_OPTIONS,), the first term for each menu size from 2, then the term count.
    """
    row_count, label_count = magnitudes.shape
    values = np.empty(row_count)
    grad_magnitudes = np.zeros((row_count, label_count))
    grad_position = np.zeros(row_count)
    start_rows, sizes = _find_menus(magnitudes, position, offered)
    deviations = np.zeros((MAX_OPTIONS, SIMD_WIDTH))
    moments = np.empty((4, SIMD_WIDTH))
    weights = np.empty((MAX_OPTIONS, SIMD_WIDTH))
    powers = np.empty((5, MAX_DEGREE + 1, 2, SIMD_WIDTH))
    interpolated = np.empty((len(coefficients), 2))
    factors = np.empty((MAX_OPTIONS, COMPONENT_COUNT, SIMD_WIDTH))
    results = np.empty((MAX_OPTIONS, RESULT_COUNT, SIMD_WIDTH))
    option_labels = np.empty((SIMD_WIDTH, MAX_OPTIONS + 1), np.int64)
    log_totals = np.empty(SIMD_WIDTH)
    for size in range(2, MAX_OPTIONS + 1):
        terms = slice(first_term[size - 2], first_term[size - 1])
        menus = np.where(sizes == size)[0]
        size_exponents = exponents[terms]
        batch_start = 0
        batch_position = np.nan
        while batch_start < len(menus):
            if position[start_rows[menus[batch_start]]] != batch_position:
                batch_position = position[start_rows[menus[batch_start]]]
                _interpolate_coefficients(batch_position, coefficients[terms], interpolated)
            # A batch is a run of menus with one size and one threshold.
            batch_size = 1
            max_batch_size = min(SIMD_WIDTH, len(menus) - batch_start)
            while (
                batch_size < max_batch_size
                and position[start_rows[menus[batch_start + batch_size]]] == batch_position
            ):
                batch_size += 1
            for lane in range(batch_size):
                row = start_rows[menus[batch_start + lane]]
                # Branchless: a label that is not offered is overwritten, or lies beyond `size`.
                option = 0
                for label in range(label_count):
                    option_labels[lane, option] = label
                    option += offered[row, label]
                for option in range(size):
                    deviations[option, lane] = magnitudes[row, option_labels[lane, option]]
            _center_magnitudes(deviations, size, moments)
            _compute_factors(moments, interpolated, size_exponents, powers, factors)
            _compute_scores(deviations, size, factors, results)
            _apply_log_softmax(results, size, weights, log_totals)
            for lane in range(batch_size):
                menu = menus[batch_start + lane]
                for row in range(start_rows[menu], start_rows[menu + 1]):
                    chosen = 0
                    for option in range(size):
                        if option_labels[lane, option] == response[row]:
                            chosen = option
                    values[row] = results[chosen, 0, lane]
                    grad_position[row] = results[chosen, 1, lane]
                    for option in range(size):
                        label = option_labels[lane, option]
                        grad_magnitudes[row, label] = results[chosen, 2 + option, lane]
            batch_start += batch_size
    return values, grad_magnitudes, grad_position
