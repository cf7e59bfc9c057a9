"""The forward algorithm over the held rule, and its reverse pass.

A *step* concerns one stimulus and one label, and so divides the states into three *groups*: rules
that give that label, rules that give another, and no rule. Each step

1. multiplies each group's probability by a likelihood, and normalizes;
2. moves a share of each group to the *pending* probability of a new draw;
3. updates the learner's posterior over rules, and mixes it with the prior;
4. may distribute the pending probability over that posterior and the state without a rule.

Vectors over rules are in single precision, and padded to a multiple of `SIMD_WIDTH`.
"""

from typing import NamedTuple

import numpy as np

from cogfit.models.kernel.borrowing import jit_borrowing, jit_borrowing_inline
from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.simd_kernel import (
    SIMD_WIDTH,
    SimdVector,
    load_vector,
    multiply_add,
    simd_broadcast,
    simd_sum,
    store_vector,
)

# The groups.
MATCH = 0
MISMATCH = 1
NO_RULE = 2
GROUP_COUNT = 3
# The columns of `Filter.coefficients`. The first two have one column per group.
LIKELIHOOD = 0
SWITCH = 3
RATIO = 6  # the factor on the posterior of the group MISMATCH
PRIOR_SHARE = 7
DRAW_RULE = 8  # the shares of the pending probability that go to rules, and to no rule
DRAW_NO_RULE = 9
COEFFICIENT_COUNT = 10
# The columns of `Filter.sums`, after the probability of each group before the step.
NORMALIZER = 3
PENDING_BEFORE = 4
PENDING_AFTER = 5  # before the draw
_POSTERIOR_MATCH = 6


class Filter(NamedTuple):
    """The work arrays for one sequence."""

    prior: np.ndarray  # (rules,)
    matches: np.ndarray  # (stimuli, labels, rules): 1 if the rule gives the label, else 0
    offsets: np.ndarray  # (steps,): the flat offset in `matches` of each step's stimulus and label
    coefficients: np.ndarray  # (steps, COEFFICIENT_COUNT)
    held: np.ndarray  # (steps + 1, rules): the probability of holding each rule, before the step
    posterior: np.ndarray  # (steps + 1, rules)
    sums: np.ndarray  # (steps, 7)
    gradients: np.ndarray  # (3, rules): for `held`, `posterior` and `prior`, in the reverse pass


@jit()
def allocate_filter(prior: np.ndarray, matches: np.ndarray, step_count: int) -> Filter:
    """Allocate the arrays for sequences of up to `step_count` steps."""
    width = matches.shape[2]
    padded_prior = np.zeros(width, np.float32)
    for rule in range(len(prior)):
        padded_prior[rule] = prior[rule]
    return Filter(
        padded_prior,
        matches,
        np.empty(step_count, np.int64),
        np.empty((step_count, COEFFICIENT_COUNT)),
        np.empty((step_count + 1, width), np.float32),
        np.empty((step_count + 1, width), np.float32),
        np.empty((step_count, _POSTERIOR_MATCH + 1)),
        np.empty((3, width), np.float32),
    )


@jit_borrowing_inline
def _select_by_match(is_match: SimdVector, if_match: float, if_mismatch: float) -> SimdVector:
    """`if_match` where `is_match` is 1, and `if_mismatch` where it is 0."""
    base = np.float32(if_mismatch)
    return multiply_add(is_match, np.float32(if_match) - base, base)


@jit_borrowing
def run_filter(state: Filter, step_count: int) -> None:
    """Fill `held`, `posterior` and `sums`. Before the first step, all probability is pending."""
    prior, matches, offsets, coefficients, held, posterior, sums, _ = state
    width = len(prior)
    for rule in range(width):
        held[0, rule] = 0
        posterior[0, rule] = prior[rule]
    no_rule = 0.0
    pending = 1.0
    for step in range(step_count):
        before = step * width
        offset = offsets[step]
        held_match = held_mismatch = posterior_match = simd_broadcast(np.float32(0))
        for i in range(0, width, SIMD_WIDTH):
            is_match = load_vector(matches, offset + i)
            probability = load_vector(held, before + i)
            matching = probability * is_match
            held_match += matching
            held_mismatch += probability - matching
            posterior_match = multiply_add(
                load_vector(posterior, before + i), is_match, posterior_match
            )
        sums[step, MATCH] = simd_sum(held_match)
        sums[step, MISMATCH] = simd_sum(held_mismatch)
        sums[step, NO_RULE] = no_rule
        sums[step, PENDING_BEFORE] = pending
        normalizer = pending
        for group in range(GROUP_COUNT):
            joint = sums[step, group] * coefficients[step, LIKELIHOOD + group]
            normalizer += joint
            pending += joint * coefficients[step, SWITCH + group]
        inverse = 1 / normalizer
        pending *= inverse
        sums[step, NORMALIZER] = normalizer
        sums[step, PENDING_AFTER] = pending
        sums[step, _POSTERIOR_MATCH] = simd_sum(posterior_match)
        stay_match, stay_mismatch, stay_no_rule = _compute_stay_factors(coefficients, step, inverse)
        ratio = coefficients[step, RATIO]
        prior_share = coefficients[step, PRIOR_SHARE]
        scale = (1 - prior_share) / (ratio + (1 - ratio) * sums[step, _POSTERIOR_MATCH])
        drawn = np.float32(pending * coefficients[step, DRAW_RULE])
        for i in range(0, width, SIMD_WIDTH):
            is_match = load_vector(matches, offset + i)
            updated = multiply_add(
                load_vector(posterior, before + i),
                _select_by_match(is_match, scale, scale * ratio),
                load_vector(prior, i) * np.float32(prior_share),
            )
            retained = load_vector(held, before + i) * _select_by_match(
                is_match, stay_match, stay_mismatch
            )
            store_vector(posterior, before + width + i, updated)
            store_vector(held, before + width + i, multiply_add(updated, drawn, retained))
        no_rule = no_rule * stay_no_rule + pending * coefficients[step, DRAW_NO_RULE]
        pending *= _compute_undrawn_share(coefficients, step)


@jit_borrowing_inline
def _compute_stay_factors(
    coefficients: np.ndarray, step: int, scale: float
) -> tuple[float, float, float]:
    """For each group, `scale` × its likelihood × its probability of not switching."""
    return (
        scale * coefficients[step, LIKELIHOOD + MATCH] * (1 - coefficients[step, SWITCH + MATCH]),
        scale
        * coefficients[step, LIKELIHOOD + MISMATCH]
        * (1 - coefficients[step, SWITCH + MISMATCH]),
        scale
        * coefficients[step, LIKELIHOOD + NO_RULE]
        * (1 - coefficients[step, SWITCH + NO_RULE]),
    )


@jit_borrowing_inline
def _compute_undrawn_share(coefficients: np.ndarray, step: int) -> float:
    """The two shares of a draw sum to 1 or to 0."""
    return 1.0 * (coefficients[step, DRAW_RULE] + coefficients[step, DRAW_NO_RULE] < 0.5)


@jit_borrowing
def backpropagate_filter(
    state: Filter,
    step_count: int,
    grad_groups: np.ndarray,
    grad_coefficients: np.ndarray,
    grad_prior: np.ndarray,
) -> None:
    """Backpropagate through `run_filter`, from the gradient for the groups' probabilities.

    It overwrites `grad_groups` and `grad_coefficients`, and adds to `grad_prior`. The gradient for
    PRIOR_SHARE is valid only where that is positive.

    Parameters
    ----------
    grad_groups : (steps, groups)
    grad_coefficients : (steps, COEFFICIENT_COUNT)
    grad_prior : (rules,), not padded
    """
    prior, matches, offsets, coefficients, held, posterior, sums, gradients = state
    width = len(prior)
    gradients[:] = 0
    grad_held = gradients[0]
    grad_posterior = gradients[1]
    grad_mixed_prior = gradients[2]
    grad_no_rule = 0.0
    grad_pending = 0.0
    for step in range(step_count - 1, -1, -1):
        before = step * width
        offset = offsets[step]
        pending = sums[step, PENDING_AFTER]
        drawn = np.float32(pending * coefficients[step, DRAW_RULE])
        # Inner products of the gradients with the vectors that they multiply.
        by_held = by_held_match = by_draw = simd_broadcast(np.float32(0))
        by_posterior = by_posterior_match = by_held
        for i in range(0, width, SIMD_WIDTH):
            is_match = load_vector(matches, offset + i)
            gradient = load_vector(grad_held, i)
            product = gradient * load_vector(held, before + i)
            by_held += product
            by_held_match = multiply_add(product, is_match, by_held_match)
            by_draw = multiply_add(gradient, load_vector(posterior, before + width + i), by_draw)
            gradient = multiply_add(gradient, drawn, load_vector(grad_posterior, i))
            product = gradient * load_vector(posterior, before + i)
            by_posterior += product
            by_posterior_match = multiply_add(product, is_match, by_posterior_match)

        grad_draw = simd_sum(by_draw)
        grad_coefficients[step, DRAW_RULE] = pending * grad_draw
        grad_coefficients[step, DRAW_NO_RULE] = pending * grad_no_rule
        grad_pending *= _compute_undrawn_share(coefficients, step)
        grad_pending += coefficients[step, DRAW_RULE] * grad_draw
        grad_pending += coefficients[step, DRAW_NO_RULE] * grad_no_rule
        by_stay = (
            np.float64(simd_sum(by_held_match)),
            np.float64(simd_sum(by_held - by_held_match)),
            grad_no_rule * sums[step, NO_RULE],
        )
        inverse = 1 / sums[step, NORMALIZER]
        # The normalization subtracts the mean of the gradient over the states.
        mean = sums[step, PENDING_BEFORE] * grad_pending * inverse
        for group in range(GROUP_COUNT):
            likelihood = coefficients[step, LIKELIHOOD + group]
            gain = (sums[step, group] * grad_pending - by_stay[group]) * inverse
            value = by_stay[group] * inverse + coefficients[step, SWITCH + group] * gain
            grad_coefficients[step, SWITCH + group] = likelihood * gain
            grad_coefficients[step, LIKELIHOOD + group] = value
            mean += likelihood * value
        for group in range(GROUP_COUNT):
            grad_coefficients[step, LIKELIHOOD + group] -= sums[step, group] * mean * inverse
            excess = coefficients[step, SWITCH + group] * grad_pending - mean
            grad_groups[step, group] += coefficients[step, LIKELIHOOD + group] * excess * inverse
        stay_match, stay_mismatch, stay_no_rule = _compute_stay_factors(coefficients, step, inverse)
        grad_no_rule = grad_no_rule * stay_no_rule + grad_groups[step, NO_RULE]
        grad_pending = (grad_pending - mean) * inverse

        ratio = coefficients[step, RATIO]
        prior_share = coefficients[step, PRIOR_SHARE]
        posterior_match = sums[step, _POSTERIOR_MATCH]
        inverse = 1 / (ratio + (1 - ratio) * posterior_match)
        scale = (1 - prior_share) * inverse
        by_mismatch = simd_sum(by_posterior - by_posterior_match)
        mean = (simd_sum(by_posterior_match) + ratio * by_mismatch) * inverse
        # `grad_posterior` is orthogonal to the posterior, which gives the product with the prior.
        grad_coefficients[step, PRIOR_SHARE] = (drawn * grad_draw - mean) / prior_share
        grad_coefficients[step, RATIO] = scale * (by_mismatch - mean * (1 - posterior_match))
        grad_match = grad_groups[step, MATCH]
        grad_mismatch = grad_groups[step, MISMATCH]
        for i in range(0, width, SIMD_WIDTH):
            is_match = load_vector(matches, offset + i)
            grad_probability = load_vector(grad_held, i)
            gradient = multiply_add(grad_probability, drawn, load_vector(grad_posterior, i))
            mixed = multiply_add(
                gradient, np.float32(prior_share), load_vector(grad_mixed_prior, i)
            )
            store_vector(grad_mixed_prior, i, mixed)
            gradient = (gradient - np.float32(mean)) * _select_by_match(
                is_match, scale, scale * ratio
            )
            store_vector(grad_posterior, i, gradient)
            gradient = multiply_add(
                grad_probability,
                _select_by_match(is_match, stay_match, stay_mismatch),
                _select_by_match(is_match, grad_match, grad_mismatch),
            )
            store_vector(grad_held, i, gradient)
    for rule in range(len(grad_prior)):
        grad_prior[rule] += grad_mixed_prior[rule] + grad_posterior[rule]
