"""The kernel of Thurstone's rule with standard Gaussian noise.

With leads d over the rivals, P = ∫ φ(z) Π Φ(z + d) dz. One rival has a closed form, two have a
lookup table, and more use the trapezoid rule, which converges exponentially for this integrand.
"""

from math import log, pi, sqrt
from typing import Any

import numpy as np
from numba import uint64

from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.simd_kernel import (
    SIMD_WIDTH,
    load_vector,
    multiply_add,
    simd_broadcast,
    simd_maximum,
    simd_reduce_maximum,
    simd_sum,
    store_vector,
)
from cogfit.models.kernel.vector_kernel import compute_exp, jit_inline

# log Φ is tabulated at steps of 1 / CDF_POINTS_PER_UNIT from CDF_ORIGIN.
CDF_POINTS_PER_UNIT = 32
CDF_ORIGIN = -48
# Adjacent quadrature nodes are this many table points apart.
PHASE_COUNT = 8
NODE_COUNT = 48
NODE_STEP = PHASE_COUNT / CDF_POINTS_PER_UNIT
# For a lead below −MAX_LEAD, log P is below −400 and is extrapolated as a quadratic.
MAX_LEAD = 40
# The table for two rivals covers leads within ±PAIR_MAX_LEAD.
PAIR_CELLS_PER_UNIT = 8
PAIR_MAX_LEAD = 8
_PAIR_BOUND = PAIR_MAX_LEAD - 1e-9
# More rivals narrow the integrand, which then needs a second pass between the nodes.
MAX_SINGLE_PASS_RIVALS = 12
_NODE_OFFSETS = NODE_STEP * np.arange(NODE_COUNT)


@jit_inline
def _find_table_point(x: float) -> tuple[int, int, float]:
    """The phase and node of the nearest point in the table of log Φ, and the distance from it."""
    nearest = uint64(int((x - CDF_ORIGIN) * CDF_POINTS_PER_UNIT + 0.5))
    distance = x - CDF_ORIGIN - int(nearest) / CDF_POINTS_PER_UNIT
    return nearest % uint64(PHASE_COUNT), nearest // uint64(PHASE_COUNT), distance


@jit_inline
def _evaluate_cubic(t: float, a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any]:
    """a + bt + ct² + dt³ and its derivative, for scalar or `SimdVector` coefficients."""
    inner = multiply_add(t, d, c)
    outer = multiply_add(t, inner, b)
    return multiply_add(t, outer, a), multiply_add(t, multiply_add(t, d, inner), outer)


@jit_inline
def _interpolate_one_rival(lead: float, table: np.ndarray) -> tuple[float, float]:
    """log Φ(lead / √2) and its derivative."""
    phase, node, t = _find_table_point(lead * sqrt(0.5))
    a = table[phase, 0, node]
    b = table[phase, 1, node]
    value, derivative = _evaluate_cubic(t, a, b, table[phase, 2, node], table[phase, 3, node])
    return value, derivative * sqrt(0.5)


@jit_inline
def _evaluate_cell_row(t: float, table: np.ndarray, cell: int, k: int) -> tuple[float, float]:
    """The coefficient of sᵏ in a cell's bicubic at `t`, and its derivative."""
    return _evaluate_cubic(
        t, table[cell, k, 0], table[cell, k, 1], table[cell, k, 2], table[cell, k, 3]
    )


@jit_inline
def _interpolate_two_rivals(
    first_lead: float, second_lead: float, table: np.ndarray
) -> tuple[float, float, float]:
    """log P, and its derivatives with respect to the two leads."""
    x = (first_lead + PAIR_MAX_LEAD) * PAIR_CELLS_PER_UNIT
    y = (second_lead + PAIR_MAX_LEAD) * PAIR_CELLS_PER_UNIT
    cell = uint64(int(x) * (2 * PAIR_MAX_LEAD * PAIR_CELLS_PER_UNIT) + int(y))
    s = x - int(x)
    t = y - int(y)
    a = _evaluate_cell_row(t, table, cell, 0)
    b = _evaluate_cell_row(t, table, cell, 1)
    c = _evaluate_cell_row(t, table, cell, 2)
    d = _evaluate_cell_row(t, table, cell, 3)
    value, grad_s = _evaluate_cubic(s, a[0], b[0], c[0], d[0])
    grad_t = _evaluate_cubic(s, a[1], b[1], c[1], d[1])[0]
    return value, grad_s * PAIR_CELLS_PER_UNIT, grad_t * PAIR_CELLS_PER_UNIT


@jit_inline
def _estimate_mode(leads: np.ndarray, rival_count: int) -> float:
    """The approximate mode of the integrand, with log Φ(x) taken as −x²/2 below zero."""
    mode = 0.0
    for _ in range(rival_count):
        term_count = 1
        total = 0.0
        for rival in range(rival_count):
            if mode + leads[rival] < 0:
                term_count += 1
                total -= leads[rival]
        if total / term_count <= mode:
            break
        mode = total / term_count
    return mode + 0.5


@jit(error_model="numpy")
def _integrate_rivals(
    leads: np.ndarray, rival_count: int, table: np.ndarray, workspace: np.ndarray
) -> float:
    """Return log P, and overwrite `leads[:rival_count]` with its gradient.

    `workspace` is (labels, 2 × NODE_COUNT). Its first row receives the integrand at each node, and
    the others the derivative of each rival's log Φ.
    """
    pass_count = 2 if rival_count > MAX_SINGLE_PASS_RIVALS else 1
    max_deficit = float(MAX_LEAD)
    for rival in range(rival_count):
        if not np.isfinite(leads[rival]):
            return np.nan
        max_deficit = max(max_deficit, -leads[rival])
    scale = max_deficit / MAX_LEAD
    inverse_scale = MAX_LEAD / max_deficit
    for rival in range(rival_count):
        leads[rival] = min(leads[rival] * inverse_scale, MAX_LEAD)
    start = _estimate_mode(leads, rival_count) - NODE_STEP * NODE_COUNT / 2
    term_stride = table.shape[2]
    row_stride = 2 * NODE_COUNT
    for pass_index in range(pass_count):
        first_node = start + pass_index * NODE_STEP / 2
        for block in range(0, NODE_COUNT, SIMD_WIDTH):
            z = first_node + load_vector(_NODE_OFFSETS, block)
            store_vector(workspace, pass_index * NODE_COUNT + block, -0.5 * z * z)
        for rival in range(rival_count):
            phase, node, t = _find_table_point(first_node + leads[rival])
            for block in range(0, NODE_COUNT, SIMD_WIDTH):
                source = np.int64(phase) * 4 * term_stride + np.int64(node) + block
                target = pass_index * NODE_COUNT + block
                a = load_vector(table, source)
                b = load_vector(table, source + term_stride)
                c = load_vector(table, source + 2 * term_stride)
                d = load_vector(table, source + 3 * term_stride)
                value, derivative = _evaluate_cubic(t, a, b, c, d)
                store_vector(workspace, target, load_vector(workspace, target) + value)
                store_vector(workspace, (rival + 1) * row_stride + target, derivative)
    maxima = load_vector(workspace, 0)
    for block in range(SIMD_WIDTH, NODE_COUNT, SIMD_WIDTH):
        maxima = simd_maximum(maxima, load_vector(workspace, block))
    log_shift = simd_reduce_maximum(maxima)
    sums = simd_broadcast(0.0)
    for block in range(0, pass_count * NODE_COUNT, SIMD_WIDTH):
        mass = compute_exp(load_vector(workspace, block) - log_shift)
        store_vector(workspace, block, mass)
        sums += mass
    total = simd_sum(sums)
    for rival in range(rival_count):
        sums = simd_broadcast(0.0)
        for block in range(0, pass_count * NODE_COUNT, SIMD_WIDTH):
            derivatives = load_vector(workspace, (rival + 1) * row_stride + block)
            sums = multiply_add(load_vector(workspace, block), derivatives, sums)
        leads[rival] = simd_sum(sums) * (scale / total)
    log_probability = log_shift + log(total * NODE_STEP / pass_count / sqrt(2 * pi))
    return min(log_probability, 0.0) * scale * scale


@jit(nogil=True, error_model="numpy")
def log_gaussian_choice(
    utility: np.ndarray,
    offered: np.ndarray,
    response: np.ndarray,
    log_cdf_table: np.ndarray,
    two_rival_table: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Implements `thurstone.build_gaussian_equation`, with the tables of `gaussian_tables`.

    `utility` and `offered` are (rows, labels), and `response` is (rows,). Returns `values` (rows,)
    and `gradients` (rows, labels).
    """
    row_count, label_count = utility.shape
    values = np.empty(row_count)
    gradients = np.zeros((row_count, label_count))
    # Holds a row's leads, and then the gradient with respect to them.
    leads = np.empty(label_count)
    rival_labels = np.empty(label_count, np.uint64)
    workspace = np.empty((label_count, 2 * NODE_COUNT))
    log_cdf_table = np.ascontiguousarray(log_cdf_table)
    cells = np.ascontiguousarray(two_rival_table).reshape(-1, 4, 4)
    for row in range(row_count):
        # Unsigned indices avoid Numba's check for negative ones.
        chosen = uint64(response[row])
        rival_count = uint64(0)
        for label in range(uint64(label_count)):
            leads[rival_count] = utility[row, chosen] - utility[row, label]
            rival_labels[rival_count] = label
            rival_count += uint64(offered[row, label] & (label != chosen))
        if rival_count == 1 and abs(leads[0]) < MAX_LEAD:
            values[row], leads[0] = _interpolate_one_rival(leads[0], log_cdf_table)
        elif rival_count == 2 and abs(leads[0]) < _PAIR_BOUND and abs(leads[1]) < _PAIR_BOUND:
            values[row], leads[0], leads[1] = _interpolate_two_rivals(leads[0], leads[1], cells)
        else:
            values[row] = _integrate_rivals(leads, np.int64(rival_count), log_cdf_table, workspace)
        grad_chosen = 0.0
        for rival in range(rival_count):
            gradients[row, rival_labels[rival]] = -leads[rival]
            grad_chosen += leads[rival]
        gradients[row, chosen] = grad_chosen
    return values, gradients
