"""The density and the survival function of response times, from the table of `table_kernel`.

Both kernels return a value per row and its gradients with respect to their first four arguments:
`inputs` (rows, labels), and `threshold`, `cycle_time` and `nondecision_time` (rows,). The first
two affect the value only through `mixtures`, which holds their derivatives. Each SIMD lane is one
component of a row's mixture.
"""

from math import inf, log, prod

import numpy as np

from cogfit.models.choice.network.timed.mixture_kernel import (
    GRAD_INPUTS,
    GRAD_THRESHOLD,
    INVERSE_SD,
    MEAN,
    MIXTURE_SHAPE,
    TOTAL_WEIGHT,
    VALUE,
    WEIGHTS,
    get_field_offset,
)
from cogfit.models.choice.network.timed.table_kernel import MENU_SIZE, MIXTURE_INDEX, RANKED_LABELS
from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.simd_kernel import (
    SimdVector,
    load_vector,
    mask_below,
    multiply_add,
    simd_broadcast,
    simd_maximum,
    simd_sum,
)
from cogfit.models.kernel.vector_kernel import compute_exp, evaluate_polynomial, jit_inline
from cogfit.models.responses.normal_kernel import (
    HIGH_ORDER_COEFFICIENTS,
    LOW_ORDER_COEFFICIENTS,
    MIDPOINT,
    NORMAL_PEAK,
)

MIXTURE_SIZE = prod(MIXTURE_SHAPE)

# One vector each for the components' means, inverse SDs and weights.
type Components = tuple[SimdVector, SimdVector, SimdVector]


@jit_inline
def _load_components(
    mixtures: np.ndarray, index: int, direction: int, weight_field: int
) -> Components:
    start = index * MIXTURE_SIZE
    return (
        load_vector(mixtures, start + get_field_offset(direction, MEAN)),
        load_vector(mixtures, start + get_field_offset(direction, INVERSE_SD)),
        load_vector(mixtures, start + get_field_offset(direction, weight_field)),
    )


@jit_inline
def _apply_chain_rule(partials: Components, derivatives: Components) -> float:
    total = multiply_add(partials[0], derivatives[0], partials[1] * derivatives[1])
    return simd_sum(multiply_add(partials[2], derivatives[2], total))


@jit_inline
def _compute_upper_tail(z: SimdVector, gaussian: SimdVector) -> SimdVector:
    """Φ(−z), given `gaussian` = exp(−z²/2)."""
    one_minus_t = 2 * MIDPOINT / (simd_maximum(z, -1 * z) + MIDPOINT)
    t = 1 - one_minus_t
    t_fourth = (t * t) * (t * t)
    high_order = evaluate_polynomial(HIGH_ORDER_COEFFICIENTS, t) * t_fourth * t_fourth * t_fourth
    tail = gaussian * one_minus_t * (evaluate_polynomial(LOW_ORDER_COEFFICIENTS, t) + high_order)
    is_upper = mask_below(simd_broadcast(1.0), z, 0.0)
    return is_upper * tail + (1 - is_upper) * (1 - tail)


@jit(nogil=True, error_model="numpy")
def compute_log_density(
    inputs: np.ndarray,
    threshold: np.ndarray,
    cycle_time: np.ndarray,
    nondecision_time: np.ndarray,
    mixtures: np.ndarray,
    rankings: np.ndarray,
    run_index: np.ndarray,
    response: np.ndarray,
    rt: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """The log density of each row's `response` and `rt`. `run_index` is its row of `rankings`."""
    values = np.full(len(rt), -inf)
    grad_inputs = np.zeros(inputs.shape)
    grad_threshold = np.zeros(len(rt))
    grad_cycle_time = np.zeros(len(rt))
    grad_nondecision_time = np.zeros(len(rt))
    for row in range(len(rt)):
        decision_time = rt[row] - nondecision_time[row]
        if decision_time <= 0:
            continue
        run = run_index[row]
        index = int(rankings[run, MIXTURE_INDEX])
        size = int(rankings[run, MENU_SIZE])
        field = WEIGHTS
        for rank in range(size):
            field += rank * (rankings[run, RANKED_LABELS + rank] == response[row])
        mean, inverse_sd, weight = _load_components(mixtures, index, VALUE, field)
        z = (log(decision_time / cycle_time[row]) - mean) * inverse_sd
        gaussian = compute_exp(-0.5 * z * z)
        height = weight * gaussian
        total = simd_sum(height * inverse_sd)
        if total == 0:
            continue
        values[row] = log(NORMAL_PEAK * total / decision_time)
        grad_mean = height * z * inverse_sd * inverse_sd
        partials = (grad_mean, height * (1 - z * z), gaussian * inverse_sd)
        scale = 1 / total
        grad_shift = scale * simd_sum(grad_mean)
        grad_cycle_time[row] = grad_shift / cycle_time[row]
        grad_nondecision_time[row] = (grad_shift + 1) / decision_time
        derivatives = _load_components(mixtures, index, GRAD_THRESHOLD, field)
        grad_threshold[row] = scale * _apply_chain_rule(partials, derivatives)
        for rank in range(size):
            label = int(rankings[run, RANKED_LABELS + rank])
            derivatives = _load_components(mixtures, index, GRAD_INPUTS + rank, field)
            grad_inputs[row, label] = scale * _apply_chain_rule(partials, derivatives)
    return values, grad_inputs, grad_threshold, grad_cycle_time, grad_nondecision_time


@jit(nogil=True, error_model="numpy")
def compute_survival(
    inputs: np.ndarray,
    threshold: np.ndarray,
    cycle_time: np.ndarray,
    nondecision_time: np.ndarray,
    mixtures: np.ndarray,
    rankings: np.ndarray,
    time: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """The probability that each row has no response by `time`, of shape (1,)."""
    values = np.ones(len(inputs))
    grad_inputs = np.zeros(inputs.shape)
    grad_threshold = np.zeros(len(inputs))
    grad_cycle_time = np.zeros(len(inputs))
    grad_nondecision_time = np.zeros(len(inputs))
    for row in range(len(inputs)):
        decision_time = time[0] - nondecision_time[row]
        if decision_time <= 0:
            continue
        index = int(rankings[row, MIXTURE_INDEX])
        mean, inverse_sd, weight = _load_components(mixtures, index, VALUE, TOTAL_WEIGHT)
        deviation = log(decision_time / cycle_time[row]) - mean
        z = deviation * inverse_sd
        gaussian = compute_exp(-0.5 * z * z)
        tail = _compute_upper_tail(z, gaussian)
        values[row] = simd_sum(weight * tail)
        height = NORMAL_PEAK * weight * gaussian
        partials = (height * inverse_sd, -1 * height * deviation, tail)
        grad_shift = simd_sum(height * inverse_sd)
        grad_cycle_time[row] = grad_shift / cycle_time[row]
        grad_nondecision_time[row] = grad_shift / decision_time
        derivatives = _load_components(mixtures, index, GRAD_THRESHOLD, TOTAL_WEIGHT)
        grad_threshold[row] = _apply_chain_rule(partials, derivatives)
        for rank in range(int(rankings[row, MENU_SIZE])):
            label = int(rankings[row, RANKED_LABELS + rank])
            derivatives = _load_components(mixtures, index, GRAD_INPUTS + rank, TOTAL_WEIGHT)
            grad_inputs[row, label] = _apply_chain_rule(partials, derivatives)
    return values, grad_inputs, grad_threshold, grad_cycle_time, grad_nondecision_time
