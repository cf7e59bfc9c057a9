"""The learner's posterior over its hypotheses, summed into predictions, with derivatives.

The inner loops run over one set's hypotheses in single precision, so that they compile to SIMD
instructions. Rows are sorted by set. A *run* of consecutive rows with the same set and parameters
shares one posterior.
"""

from collections.abc import Sequence

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph.basic import Apply

from cogfit.datasets.schemas.concept import LABELS, MAX_OBJECTS
from cogfit.models.concepts.search.answer_kernel import ERROR_BITS
from cogfit.models.concepts.sorting_kernel import group_rows
from cogfit.models.concepts.weights_kernel import compute_weighted_sums, exponentiate_in_place
from cogfit.models.kernel import Kernel
from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.simd_kernel import multiply_add
from cogfit.models.tensors import Tensor

# The columns of `layout`, which has one row per set. Earlier sets count only if they had feedback.
HYPOTHESIS_COUNT = 0
EARLIER_SET_COUNT = 1
MEMBERS_OFFSET = 2
ERRORS_OFFSET = 3
OUTPUTS_OFFSET = 4

# The last axis of the values.
SHARE = 0
LOG_EVIDENCE = 1

# The last axis of the Jacobian.
_COST = 0
_EMPHASIS = 1
_DECAY = 2

_MAX_LABELS = len(LABELS)
_MAX_ANSWERS = MAX_OBJECTS * _MAX_LABELS
_DIFFERENTIABLE_INPUT_COUNT = 4


@jit(nogil=True)
def _find_runs(
    set_indices: np.ndarray,
    cost: np.ndarray,
    emphasis: np.ndarray,
    decay: np.ndarray,
    set_count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Sort the rows by set. Returns the order (rows,) and each run's start (runs + 1,)."""
    order = group_rows(set_indices, set_count)[0]
    is_run_start = np.ones(len(order) + 1, np.bool_)
    for i in range(1, len(order)):
        previous_row = order[i - 1]
        row = order[i]
        is_run_start[i] = (
            set_indices[previous_row] != set_indices[row]
            or emphasis[previous_row] != emphasis[row]
            or decay[previous_row] != decay[row]
        )
        for learner in range(cost.shape[1]):
            is_run_start[i] |= cost[previous_row, learner] != cost[row, learner]
    return order, np.flatnonzero(is_run_start)


@jit(inline="always")
def _accumulate_errors(
    errors: np.ndarray,
    hypothesis_count: int,
    earlier_set_count: int,
    age_weights: np.ndarray,
    emphasis: float,
    out: np.ndarray,
) -> None:
    """Sum each hypothesis's errors on the earlier sets, weighted by their age.

    `errors` starts with (earlier sets, hypotheses), flattened. `age_weights` is (2, ages): each
    weight and its derivative. `out` is (3, hypotheses): each sum, and its derivatives with
    respect to emphasis and decay.
    """
    total = out[0]
    grad_emphasis = out[1]
    grad_decay = out[2]
    for h in range(hypothesis_count):
        total[h] = grad_emphasis[h] = grad_decay[h] = 0
    for age in range(earlier_set_count):
        packed_errors = errors[(earlier_set_count - 1 - age) * hypothesis_count :]
        weight = age_weights[0, age]
        weight_derivative = age_weights[1, age]
        for h in range(hypothesis_count):
            yes_errors = np.float32(np.uint8(packed_errors[h] >> ERROR_BITS))
            other_errors = np.float32(np.uint8(packed_errors[h] & (2**ERROR_BITS - 1)))
            emphasized_errors = multiply_add(np.float32(emphasis), yes_errors, other_errors)
            total[h] = multiply_add(weight, emphasized_errors, total[h])
            grad_emphasis[h] = multiply_add(weight, yes_errors, grad_emphasis[h])
            grad_decay[h] = multiply_add(weight_derivative, emphasized_errors, grad_decay[h])


@jit(inline="always")
def _normalize_costs(
    weights: np.ndarray,
    values: tuple[np.ndarray, np.ndarray, np.ndarray],
    scratch: np.ndarray,
    count: int,
) -> tuple[float, float, float, float]:
    """Convert the first `count` costs in `weights` to probabilities, in place.

    Returns log Σ exp(-cost), and the expectation of each array of `values`.
    """
    # Nonnegative floats have the order of their bit patterns, and an integer minimum vectorizes.
    cost_bits = weights.view(np.int32)
    min_bits = cost_bits[0]
    for h in range(count):
        min_bits = np.int32(min(min_bits, cost_bits[h]))
    min_cost = np.int32(min_bits).view(np.float32)
    for h in range(count):
        weights[h] = min_cost - weights[h]
    exponentiate_in_place(weights, scratch, count)
    total, sum0, sum1, sum2 = compute_weighted_sums(weights, values, count)
    scale = np.float32(1) / total
    for h in range(count):
        weights[h] *= scale
    return np.log(float(total)) - min_cost, sum0 * scale, sum1 * scale, sum2 * scale


@jit(nogil=True, error_model="numpy")
def compute_posterior_predictions(
    log_prior: np.ndarray,
    cost: np.ndarray,
    emphasis: np.ndarray,
    decay: np.ndarray,
    set_indices: np.ndarray,
    positions: np.ndarray,
    labels: np.ndarray,
    layout: np.ndarray,
    members: np.ndarray,
    errors: np.ndarray,
    outputs: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compute the posterior share of each row's label, and log Σ prior × exp(-cost × errors).

    Parameters
    ----------
    log_prior : (classes,)
    cost : (rows, learners)
        The log-likelihood lost per error.
    emphasis, decay : (rows,)
    set_indices, positions, labels : (rows,)
        Each row's set, its object's position in that set, and the label to predict.
    layout : (sets, 5)
        Each set's sizes, and its offsets in `members`, `errors` and `outputs`.
    members, errors, outputs : flat
        For each set: the class indices (hypotheses,), the packed error counts
        (earlier sets, hypotheses), and the answers (objects, hypotheses).

    Returns
    -------
    values : (rows, learners, 2)
        The `SHARE` and the `LOG_EVIDENCE`.
    jacobian : (rows, learners, 2, 3)
        Their derivatives with respect to cost, emphasis and decay.
    packed_posteriors : flat
        For each run, the posteriors (learners, hypotheses), as two float32 per float64.
    """
    order, run_starts = _find_runs(set_indices, cost, emphasis, decay, len(layout))
    row_count = len(set_indices)
    learner_count = cost.shape[1]
    max_hypotheses = layout[:, HYPOTHESIS_COUNT].max()
    run_sets = set_indices[order[run_starts[:-1]]]
    posterior_size = learner_count * layout[run_sets, HYPOTHESIS_COUNT].sum()
    values = np.empty((row_count, learner_count, 2))
    jacobian = np.empty((row_count, learner_count, 2, 3))
    packed_posteriors = np.zeros(posterior_size // 2 + 1)
    posteriors = packed_posteriors.view(np.float32)
    posterior_offset = 0

    error_sums = np.empty((3, max_hypotheses), np.float32)
    error_sum_rows = (error_sums[0], error_sums[1], error_sums[2])
    total_errors = error_sum_rows[0]
    prior_costs = np.empty(max_hypotheses, np.float32)
    masked_weights = np.empty(max_hypotheses, np.float32)
    scratch = np.empty(max_hypotheses, np.int32)
    row_of_answer = np.empty(_MAX_ANSWERS, np.int64)
    log_age = np.log(np.arange(1.0, layout[:, EARLIER_SET_COUNT].max() + 1))
    age_weights = np.empty((2, len(log_age)), np.float32)
    cached_age_count = 0
    cached_row = -1  # the row whose parameters the buffers were computed for, if any

    for run in range(len(run_starts) - 1):
        first_row = order[run_starts[run]]
        set_index = set_indices[first_row]
        hypothesis_count = layout[set_index, HYPOTHESIS_COUNT]
        earlier_set_count = layout[set_index, EARLIER_SET_COUNT]
        if cached_row < 0 or decay[first_row] != decay[cached_row]:
            cached_age_count = 0
            cached_row = -1
        for age in range(cached_age_count, earlier_set_count):
            age_weights[0, age] = np.exp(-decay[first_row] * log_age[age])
            age_weights[1, age] = -age_weights[0, age] * log_age[age]
        if (
            cached_row < 0
            or set_index != set_indices[cached_row]
            or emphasis[first_row] != emphasis[cached_row]
        ):
            set_errors = errors[layout[set_index, ERRORS_OFFSET] :]
            _accumulate_errors(
                set_errors,
                hypothesis_count,
                earlier_set_count,
                age_weights,
                emphasis[first_row],
                error_sums,
            )
            classes = members[layout[set_index, MEMBERS_OFFSET] :]
            for h in range(hypothesis_count):
                prior_costs[h] = abs(log_prior[np.uint32(classes[h])])
        cached_age_count = max(cached_age_count, earlier_set_count)
        cached_row = first_row

        for learner in range(learner_count):
            weights = posteriors[posterior_offset : posterior_offset + hypothesis_count]
            posterior_offset += hypothesis_count
            error_cost = cost[first_row, learner]
            for h in range(hypothesis_count):
                weights[h] = prior_costs[h] + np.float32(error_cost) * total_errors[h]
            log_evidence, mean_errors, mean_grad_emphasis, mean_grad_decay = _normalize_costs(
                weights, error_sum_rows, scratch, hypothesis_count
            )
            row_of_answer[:] = -1
            for i in range(run_starts[run], run_starts[run + 1]):
                row = order[i]
                values[row, learner, LOG_EVIDENCE] = log_evidence
                jacobian[row, learner, LOG_EVIDENCE, _COST] = -mean_errors
                jacobian[row, learner, LOG_EVIDENCE, _EMPHASIS] = -error_cost * mean_grad_emphasis
                jacobian[row, learner, LOG_EVIDENCE, _DECAY] = -error_cost * mean_grad_decay
                answer = positions[row] * _MAX_LABELS + labels[row]
                source_row = row_of_answer[answer]
                if source_row >= 0:
                    values[row, learner, SHARE] = values[source_row, learner, SHARE]
                    for j in range(3):
                        jacobian[row, learner, SHARE, j] = jacobian[source_row, learner, SHARE, j]
                    continue
                row_of_answer[answer] = row
                offset = layout[set_index, OUTPUTS_OFFSET] + positions[row] * hypothesis_count
                predicted_labels = outputs[offset:]
                label = np.uint8(labels[row])
                for h in range(hypothesis_count):
                    masked_weights[h] = weights[h] * np.float32(predicted_labels[h] == label)
                share, sum_errors, sum_grad_emphasis, sum_grad_decay = compute_weighted_sums(
                    masked_weights, error_sum_rows, hypothesis_count
                )
                values[row, learner, SHARE] = min(share, np.float32(1))
                emphasis_term = share * mean_grad_emphasis - sum_grad_emphasis
                decay_term = share * mean_grad_decay - sum_grad_decay
                jacobian[row, learner, SHARE, _COST] = share * mean_errors - sum_errors
                jacobian[row, learner, SHARE, _EMPHASIS] = error_cost * emphasis_term
                jacobian[row, learner, SHARE, _DECAY] = error_cost * decay_term
    return values, jacobian, packed_posteriors


@jit(nogil=True)
def compute_log_prior_gradient(
    grad_values: np.ndarray,
    values: np.ndarray,
    packed_posteriors: np.ndarray,
    log_prior: np.ndarray,
    cost: np.ndarray,
    emphasis: np.ndarray,
    decay: np.ndarray,
    set_indices: np.ndarray,
    positions: np.ndarray,
    labels: np.ndarray,
    layout: np.ndarray,
    members: np.ndarray,
    outputs: np.ndarray,
) -> np.ndarray:
    """Backpropagate `grad_values` (rows, learners, 2) to the log prior (classes,).

    The other arguments are the results and arguments of `compute_posterior_predictions`.
    """
    order, run_starts = _find_runs(set_indices, cost, emphasis, decay, len(layout))
    posteriors = np.ascontiguousarray(packed_posteriors).view(np.float32)
    posterior_offset = 0
    gradient = np.zeros(len(log_prior))
    grad_answers = np.zeros(_MAX_ANSWERS)
    max_hypotheses = layout[:, HYPOTHESIS_COUNT].max()
    grad_weights = np.empty(max_hypotheses, np.float32)
    run_gradient = np.empty(max_hypotheses, np.float32)
    for run in range(len(run_starts) - 1):
        set_index = set_indices[order[run_starts[run]]]
        hypothesis_count = layout[set_index, HYPOTHESIS_COUNT]
        run_gradient[:hypothesis_count] = 0
        for learner in range(cost.shape[1]):
            grad_normalizer = 0.0
            for i in range(run_starts[run], run_starts[run + 1]):
                row = order[i]
                grad_share = grad_values[row, learner, SHARE]
                grad_log_evidence = grad_values[row, learner, LOG_EVIDENCE]
                grad_normalizer += grad_log_evidence - grad_share * values[row, learner, SHARE]
                grad_answers[positions[row] * _MAX_LABELS + labels[row]] += grad_share
            grad_weights[:hypothesis_count] = grad_normalizer
            for answer in range(_MAX_ANSWERS):
                if grad_answers[answer]:
                    position = answer // _MAX_LABELS
                    label = np.uint8(answer % _MAX_LABELS)
                    offset = layout[set_index, OUTPUTS_OFFSET] + position * hypothesis_count
                    predicted_labels = outputs[offset:]
                    grad_answer = np.float32(grad_answers[answer])
                    for h in range(hypothesis_count):
                        grad_weights[h] += grad_answer * np.float32(predicted_labels[h] == label)
                    grad_answers[answer] = 0
            weights = posteriors[posterior_offset:]
            posterior_offset += hypothesis_count
            for h in range(hypothesis_count):
                run_gradient[h] += weights[h] * grad_weights[h]
        classes = members[layout[set_index, MEMBERS_OFFSET] :]
        for h in range(hypothesis_count):
            gradient[np.uint32(classes[h])] += run_gradient[h]
    return gradient


class PosteriorKernel(Kernel):
    """The Op of `compute_posterior_predictions`, differentiable in its first four inputs."""

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [
            [index < _DIFFERENTIABLE_INPUT_COUNT, False, False] for index in range(len(node.inputs))
        ]

    def pullback(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Tensor]:
        values, jacobian, packed_posteriors = outputs
        *leading_inputs, _errors, hypothesis_outputs = inputs
        grad_values = cotangents[0]
        grad_log_prior = Kernel(compute_log_prior_gradient, [1])(
            grad_values, values, packed_posteriors, *leading_inputs, hypothesis_outputs
        )
        gradients = grad_values[:, :, SHARE, None] * jacobian[:, :, SHARE]
        gradients += grad_values[:, :, LOG_EVIDENCE, None] * jacobian[:, :, LOG_EVIDENCE]
        return [
            grad_log_prior,
            gradients[..., _COST],
            pt.sum(gradients[..., _EMPHASIS], axis=1),
            pt.sum(gradients[..., _DECAY], axis=1),
            *(disconnected_type() for _ in inputs[_DIFFERENTIABLE_INPUT_COUNT:]),
        ]


posterior_op = PosteriorKernel(compute_posterior_predictions, [3, 4, 1])
