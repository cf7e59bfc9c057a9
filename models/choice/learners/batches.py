"""The graph of a learner: rows are batched, a kernel runs over the steps, and rows are restored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph.basic import Apply

from cogfit.models.choice.learners.batch_kernel import arrange_batches, gather_rows, scatter_rows
from cogfit.models.kernel import Kernel
from cogfit.models.likelihood.cells import get_group_column
from cogfit.models.tensors import ParameterValues, Tensor, TrialInputs, select_parameter_rows
from cogfit.utils.allocator import raise_trim_threshold

raise_trim_threshold()


class _IndexKernel(Kernel):
    """Its outputs are integers."""

    def make_node(self, *inputs: Tensor | np.ndarray) -> Apply:
        outputs = [pt.tensor(dtype="int64", shape=(None,) * ndim) for ndim in self.ndims]
        return Apply(self, [pt.as_tensor(value) for value in inputs], outputs)


class _UnaryKernel(Kernel):
    """Only its first output is differentiable, and only with respect to its first input."""

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        pattern = [[False] * len(node.outputs) for _ in node.inputs]
        pattern[0][0] = True
        return pattern

    def pullback(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Tensor]:
        gradient = self.build_gradient(inputs, outputs, cotangents[0])
        return [gradient, *(disconnected_type() for _ in inputs[1:])]

    def build_gradient(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangent: Tensor
    ) -> Tensor:
        raise NotImplementedError


class _Gather(_UnaryKernel):
    def build_gradient(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangent: Tensor
    ) -> Tensor:
        table, indices = inputs
        return _scatter(cotangent, indices, table.shape[0])


class _Scatter(_UnaryKernel):
    def build_gradient(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangent: Tensor
    ) -> Tensor:
        return _gather(cotangent, inputs[1])


_arrange = _IndexKernel(arrange_batches, (2, 2, 1, 1))
_gather = _Gather(gather_rows, (3,))
_scatter = _Scatter(scatter_rows, (2,))


class LearnerKernel(_UnaryKernel):
    """A recurrence over batched arrays, with its reverse pass.

    `function(parameters, edges, *data)` returns `output_count` batched arrays, of which the first
    has the magnitudes. `reverse(cotangent, *outputs, parameters, edges, *data)` returns the
    gradient for `parameters`.
    """

    __props__ = (*Kernel.__props__, "reverse")  # type: ignore[assignment]

    def __init__(
        self, function: Callable[..., Any], reverse: Callable[..., Any], output_count: int
    ) -> None:
        super().__init__(function, (3,) * output_count)
        self.reverse = Kernel(reverse, (3,))

    def build_gradient(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangent: Tensor
    ) -> Tensor:
        return self.reverse(cotangent, *outputs, *inputs)


@dataclass(frozen=True, eq=False)
class Batches:
    """The layout of `batch_kernel` for the rows of `x`.

    Attributes
    ----------
    p : ParameterValues
        With one entry for each segment, or a single one.
    """

    p: ParameterValues
    edges: Tensor
    rows: Tensor
    segments: Tensor
    row_count: Tensor
    segment_count: Tensor

    @classmethod
    def from_inputs(cls, p: ParameterValues, x: TrialInputs, names: Sequence[str]) -> Batches:
        """A segment ends wherever one of the parameters `names` can change."""
        groups = [getattr(x, get_group_column(name)) for name in names]
        has_new_parameters = reduce(or_, (pt.neq(group[1:], group[:-1]) for group in groups))
        rows, segments, edges, segment_starts = _arrange(x.is_first, has_new_parameters)
        return cls(
            p=select_parameter_rows(p, segment_starts),
            edges=edges,
            rows=rows,
            segments=segments,
            row_count=x.is_first.shape[0],
            segment_count=segment_starts.shape[0],
        )

    def gather_parameters(self, *columns: Tensor) -> Tensor:
        """Batch vectors and matrices that are computed from `self.p`, with a channel per column."""
        zeros = pt.zeros((self.segment_count, 1))
        blocks = [zeros + (column[:, None] if column.ndim == 1 else column) for column in columns]
        return _gather(pt.concatenate(blocks, axis=1), self.segments)

    def gather_inputs(self, *inputs: Tensor) -> list[Tensor]:
        """Batch each of `inputs`, which are rows × channels."""
        return [_gather(values, self.rows) for values in inputs]

    def restore_rows(self, batched: Tensor) -> Tensor:
        """(steps, channels, lanes) → rows × channels."""
        return _scatter(batched, self.rows, self.row_count)
