"""A loop over trials as one PyTensor `scan`, in which all sequences advance together."""

from collections.abc import Callable, Mapping

import pytensor
import pytensor.tensor as pt
from pytensor.graph import ancestors

from cogfit.models.tensors import (
    ParameterValues,
    Tensor,
    TrialInputs,
    get_row_tensors,
    list_shared_parameters,
    replace_row_tensors,
)
from cogfit.utils.errors import InputError, format_names, require_known

type NamedTensors = Mapping[str, Tensor]
# From one row of each sequence and their state, to the changed state and that step's results.
type Step = Callable[
    [ParameterValues, TrialInputs, NamedTensors], tuple[NamedTensors, NamedTensors]
]


def run_steps(
    initialize_state: Callable[[ParameterValues, TrialInputs], NamedTensors],
    step: Step,
    p: ParameterValues,
    x: TrialInputs,
) -> NamedTensors:
    """The results of `step` for every row of `x`, which has whole sequences.

    A sequence that has ended repeats its last row with its state frozen, so the cost is
    proportional to the number of sequences times the length of the longest.
    """
    starts = pt.flatnonzero(x.is_first)
    lengths = pt.concatenate([starts[1:], x.is_first.shape]) - starts
    positions = pt.arange(lengths.max())[:, None]
    # Both are steps × sequences.
    rows = starts + pt.minimum(positions, lengths - 1)
    has_next = positions < lengths - 1

    tensors = get_row_tensors(p, x)
    first_tensors = {name: tensor[starts] for name, tensor in tensors.items()}
    first_rows = replace_row_tensors(p, x, first_tensors)
    initial_state = _broadcast_state(initialize_state(*first_rows), x, starts.shape[0])

    def advance_state(
        current: NamedTensors, state: NamedTensors
    ) -> tuple[NamedTensors, NamedTensors]:
        changes, results = step(*replace_row_tensors(p, x, {**first_tensors, **current}), state)
        _validate_changes(changes, state)
        return {**state, **changes}, results

    # `scan` must be told its inputs and outputs, so the step is traced once beforehand.
    traced_state, traced_results = advance_state({}, initial_state)
    traced = [*traced_state.values(), *traced_results.values()]
    used = set(ancestors(traced, blockers=[*initial_state.values(), *first_tensors.values()]))
    used_names = [name for name, tensor in first_tensors.items() if tensor in used]

    def scan_step(is_continued: Tensor, *values: Tensor) -> list[Tensor]:
        state = dict(zip(initial_state, values[len(used_names) :], strict=False))
        next_state, results = advance_state(dict(zip(used_names, values, strict=False)), state)
        frozen_state = [
            pt.where(pt.shape_padright(is_continued, old.ndim - 1), next_state[name], old)
            for name, old in state.items()
        ]
        return [*frozen_state, *results.values()]

    outputs = pytensor.scan(
        scan_step,
        sequences=[has_next, *(tensors[name][rows] for name in used_names)],
        outputs_info=[*initial_state.values(), *[None] * len(traced_results)],
        # Otherwise the loop would absorb their graphs, random variables included.
        non_sequences=[table for table in list_shared_parameters(p) if table in used],
        return_list=True,
        return_updates=False,
    )
    sequence_of_row = x.is_first.astype("int64").cumsum() - 1
    position_of_row = pt.arange(x.is_first.shape[0]) - starts[sequence_of_row]
    results = zip(traced_results, outputs[len(initial_state) :], strict=True)
    return {name: result[position_of_row, sequence_of_row] for name, result in results}


def _validate_changes(changes: NamedTensors, state: NamedTensors) -> None:
    require_known("entry of the state", changes, state)
    for name, tensor in changes.items():
        if tensor.ndim != state[name].ndim:
            raise InputError(
                f"The state {name!r} starts with {state[name].ndim} axes, and update_state gives "
                f"it {tensor.ndim}. Its first axis must be the rows."
            )


def _broadcast_state(state: NamedTensors, x: TrialInputs, row_count: Tensor) -> NamedTensors:
    """Floating-point tensors with `row_count` rows. A scalar becomes one number per row."""
    if conflicts := [name for name in state if name in x]:
        raise InputError(
            f"The state {format_names(conflicts)} has the name of an input. Rename it."
        )
    tensors = {name: pt.as_tensor(value).astype("float64") for name, value in state.items()}
    return {
        name: pt.alloc(tensor, row_count, *tuple(tensor.shape)[1:])
        for name, tensor in tensors.items()
    }
