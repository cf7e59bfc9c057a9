"""Integrals over time of the first-passage density, with a normal drift and a uniform start.

Each integral is cut to the times that hold its mass, and split into one interval for each start
node and series. An interval gets the smallest Gaussian rule that is accurate for it. Intervals with
the same rule and series wait in one queue, so that `integrand_kernel` evaluates them in blocks.
"""

from math import inf, pi, sqrt

import numpy as np
from numpy.polynomial.legendre import leggauss

from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.vector_kernel import jit_inline
from cogfit.models.responses.diffusion import integrand_kernel as block
from cogfit.models.responses.diffusion.density_kernel import SERIES_THRESHOLD


def _make_record_type(fields: str) -> np.dtype:
    return np.dtype([(name, float) for name in fields.split()])


def _make_rule(node_count: int) -> np.ndarray:
    """Nodes × (position, weight) for the mean over the unit interval."""
    positions, weights = leggauss(node_count)
    return np.column_stack([(positions + 1) / 2, weights / 2])


# The integral from `min_time` to `max_time` of the density at the lower boundary, multiplied by
# (level + slope · (u − center)) / exp(log_scale).
INTEGRAL = _make_record_type(
    "drift variance start start_range min_time max_time center level slope log_scale"
)
RESULT = _make_record_type(
    "value grad_drift grad_variance grad_start grad_start_range grad_center grad_log_range"
)
INTERVAL = np.dtype(
    [("row", np.uint32), ("start_node", np.uint32), ("min_time", float), ("max_time", float)]
)

NODE_COUNTS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24, 40)
# The variation of the log density up to which each rule but the last had a relative error of at
# most about 3e-5, in 12,000 random intervals.
MAX_VARIATIONS = (0.05, 0.65, 2.2, 4.6, 7.8, 11.0, 15.0, 20.0, 32.0, 38.0, 60.0, 100.0)
RULE_COUNT = len(NODE_COUNTS)
# The rule for each variation, in steps of the first limit.
STEPS_PER_VARIATION = 1 / MAX_VARIATIONS[0]
MAX_STEP = round(MAX_VARIATIONS[-1] * STEPS_PER_VARIATION)
RULES = np.searchsorted(MAX_VARIATIONS, (np.arange(MAX_STEP + 1) + 0.5) / STEPS_PER_VARIATION)
RULE_EDGES = np.cumsum([0, *NODE_COUNTS])
TIME_NODES = np.concatenate([_make_rule(count) for count in NODE_COUNTS])
# The first node is for a fixed start, and the others for a range.
START_NODES = np.concatenate([_make_rule(1), _make_rule(9)]) - [0.5, 0]
# The image series is accurate to 1e-5 below the first time, and the sine series above the second.
MAX_IMAGE_TIME = 0.6
MIN_SINE_TIME = 0.1
# Two images suffice if the exponent of the third is this far below that of the first.
MIN_THIRD_IMAGE_DECAY = 16.0
# An integral is cut where the log density is this far below its maximum.
LOG_DENSITY_RANGE = 15.0
MIN_TIME = 1e-30
MAX_TIME = 1e30
# A narrower range of times is widened to this share of its center, so that it is an interval.
MIN_RELATIVE_RANGE = 1e-5


@jit_inline
def _estimate_mode(m: float, w: float, min_u: float, max_u: float) -> float:
    """A time in the interval at which the exponent of the density is near its maximum."""
    return min(max(w / (abs(m) + w / SERIES_THRESHOLD), min_u), max_u)


@jit(error_model="numpy")
def estimate_log_peak(m: float, variance: float, w: float, min_u: float, max_u: float) -> float:
    """Roughly the largest exponent of the density between `min_u` and `max_u`."""
    u = _estimate_mode(m, w, min_u, max_u)
    return -0.5 * ((w + m * u) ** 2 / (u * (1 + variance * u)) + pi * pi * u)


@jit(error_model="numpy")
def _cut_interval(
    m: float, variance: float, w: float, min_u: float, max_u: float
) -> tuple[float, float]:
    """Drop the times of negligible density.

    With only one boundary, the exponent is −z² / 2, where z² = (w + mu)² / (u + variance · u²). So
    the limits are the roots of a quadratic. The other boundary adds a decay at the rate π² / 2.
    """
    mode = _estimate_mode(m, w, min_u, max_u)
    max_square = 2 * (LOG_DENSITY_RANGE - estimate_log_peak(m, variance, w, min_u, max_u))
    discriminant = max_square * max(max_square - 4 * w * (m - variance * w), 0.0)
    numerator = 0.5 * (max_square + sqrt(discriminant)) - m * w
    curvature = m * m - max_square * variance
    late_root = numerator / curvature if curvature > 0 else inf
    decay_limit = max(mode, SERIES_THRESHOLD) + 2 * LOG_DENSITY_RANGE / (pi * pi)
    return max(min_u, w * w / numerator), min(max_u, late_root, decay_limit)


@jit_inline
def _bound_variation(m: float, variance: float, w: float, min_u: float, max_u: float) -> float:
    """An upper bound on the rise plus the fall of the log density over the interval."""
    drift_rate = (m - variance * w) ** 2 / ((1 + variance * min_u) * (1 + variance * max_u))
    inverse_u = 1 / sqrt(min_u * max_u)
    return 0.5 * (max_u - min_u) * ((w * w * inverse_u + 4) * inverse_u + pi * pi + drift_rate)


@jit_inline
def _select_queue(variation: float, w: float, max_u: float, is_cumulative: bool) -> np.uint64:
    """`RULE_COUNT` × the series, plus the rule."""
    step = variation * STEPS_PER_VARIATION
    # A slope raises the degree of the integrand, so it gets the next rule.
    rule = RULES[np.uint64(step if step < MAX_STEP else MAX_STEP)] + is_cumulative
    series = (MIN_THIRD_IMAGE_DECAY * max_u > 2 * (1 + w)) + (max_u > MAX_IMAGE_TIME)
    return np.uint64(RULE_COUNT * series + min(rule, RULE_COUNT - 1))


@jit(error_model="numpy")
def _flush_queue(
    intervals: np.ndarray,
    queue: int,
    is_cumulative: bool,
    integrals: np.ndarray,
    results: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Add the contribution of each of `intervals` to its row of `results`."""
    for i in range(len(intervals)):
        interval = intervals[i]
        integral = integrals[interval.row]
        start_offset = START_NODES[interval.start_node, 0]
        start_weight = START_NODES[interval.start_node, 1]
        scratch[block.DRIFT + i] = integral.drift
        scratch[block.DRIFT_VARIANCE + i] = integral.variance
        scratch[block.START + i] = integral.start + start_offset * integral.start_range
        scratch[block.MIN_TIME + i] = interval.min_time
        scratch[block.MAX_TIME + i] = interval.max_time
        scratch[block.CENTER + i] = integral.center
        scratch[block.LEVEL + i] = start_weight * integral.level
        scratch[block.SLOPE + i] = start_weight * integral.slope
        scratch[block.LOG_SCALE + i] = integral.log_scale
    series, rule = divmod(np.int64(queue), RULE_COUNT)
    nodes = TIME_NODES[RULE_EDGES[rule] : RULE_EDGES[rule + 1]]
    block.apply_rule(scratch, len(intervals), nodes, series, is_cumulative)
    for i in range(len(intervals)):
        result = results[intervals[i].row]
        grad_start = scratch[block.GRAD_START + i]
        result.value += scratch[block.INTEGRAL + i]
        result.grad_drift += scratch[block.GRAD_DRIFT + i]
        result.grad_variance += scratch[block.GRAD_VARIANCE + i]
        result.grad_start += grad_start
        result.grad_start_range += grad_start * START_NODES[intervals[i].start_node, 0]
        result.grad_center += scratch[block.GRAD_CENTER + i]
        result.grad_log_range += scratch[block.GRAD_LOG_RANGE + i]


@jit(error_model="numpy")
def integrate_density(integrals: np.ndarray, is_cumulative: bool) -> np.ndarray:
    """One `RESULT` for each `INTEGRAL`. See `integrand_kernel.apply_rule` for `is_cumulative`."""
    results = np.zeros(len(integrals), RESULT)
    scratch = np.full(block.SCRATCH_SIZE, 0.5)
    queues = np.empty((block.SERIES_COUNT * RULE_COUNT, block.BLOCK_SIZE), INTERVAL)
    counts = np.zeros(len(queues), np.int64)
    for row in range(len(integrals)):
        integral = integrals[row]
        m = integral.drift
        variance = integral.variance
        has_start_range = integral.start_range > 0
        for start_node in range(has_start_range, len(START_NODES) if has_start_range else 1):
            w = integral.start + START_NODES[start_node, 0] * integral.start_range
            min_u = max(integral.min_time, MIN_TIME)
            max_u = integral.max_time
            variation = _bound_variation(m, variance, w, min_u, max_u)
            if variation > LOG_DENSITY_RANGE:
                min_u, max_u = _cut_interval(m, variance, w, min_u, max_u)
                variation = _bound_variation(m, variance, w, min_u, max_u)
            while min_u < max_u:
                is_split = (min_u < MIN_SINE_TIME) & (max_u > MAX_IMAGE_TIME)
                end = SERIES_THRESHOLD if is_split else max_u
                queue = _select_queue(variation, w, end, is_cumulative)
                interval = queues[queue, np.uint64(counts[queue])]
                interval.row = row
                interval.start_node = start_node
                interval.min_time = min_u
                interval.max_time = end
                counts[queue] += 1
                if counts[queue] == block.BLOCK_SIZE:
                    _flush_queue(queues[queue], queue, is_cumulative, integrals, results, scratch)
                    counts[queue] = 0
                min_u = end
    for queue in np.flatnonzero(counts).astype(np.uint64):
        remaining = queues[queue, : counts[queue]]
        _flush_queue(remaining, queue, is_cumulative, integrals, results, scratch)
    return results
