"""A `RowKernel` that reads its parameters from tables, so that no graph copies them to each row."""

from collections.abc import Sequence

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, disconnected_type
from pytensor.graph.basic import Apply
from pytensor.graph.replace import graph_replace

from cogfit.models.kernel import Kernel, RowKernel
from cogfit.models.kernel.jit import jit
from cogfit.models.tensors import Tensor


@jit(nogil=True, error_model="numpy")
def sum_into_table(
    weight: np.ndarray, rows: np.ndarray, index: np.ndarray, table_length: np.ndarray
) -> np.ndarray:
    """Σ weight · rows for each value of `index`. `rows` is 2-D, and `table_length` is (1,)."""
    totals = np.zeros((table_length[0], rows.shape[1]))
    for column in range(rows.shape[1]):
        for row in range(len(rows)):
            totals[np.uint64(index[row]), column] += weight[row] * rows[row, column]
    return totals


def _build_table_sum(weight: Tensor, rows: Tensor, index: Tensor, table_length: Tensor) -> Tensor:
    return pt.zeros((table_length[0], rows.shape[1]))[index].inc(weight[:, None] * rows)


class _TableSum(Kernel):
    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True], [True], [False], [False]]

    def pullback(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Tensor]:
        weight, rows, index, _ = inputs
        cotangent = cotangents[0][index]
        gradients = [(cotangent * rows).sum(axis=1), cotangent * weight[:, None]]
        return [*gradients, disconnected_type(), disconnected_type()]


_sum_into_table = _TableSum(sum_into_table, (2,), equation=_build_table_sum)


class IndexedRowKernel(RowKernel):
    """Its differentiable inputs are tables, and its next input is each row's index in them.

    Its values are (rows,), and its derivatives are for each row. `equation` gets the tables' rows.
    """

    def build_plain_outputs(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        count = self.derivative_count
        rows = [table[inputs[count]] for table in inputs[:count]]
        return super().build_plain_outputs([*rows, *inputs[count:]])

    def pullback(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Tensor]:
        count = self.derivative_count
        if all(isinstance(cotangent.type, DisconnectedType) for cotangent in cotangents[1:]):
            gradients = [
                _pull_back_table(table, inputs[count], derivative, cotangents[0])
                for table, derivative in zip(inputs, outputs[1:], strict=False)
            ]
        else:
            gradients = self._pull_back_equation(inputs, cotangents)
        return gradients + [disconnected_type() for _ in inputs[count:]]

    def _pull_back_equation(
        self, inputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Tensor]:
        # Placeholders keep the derivatives partial when one input depends on another.
        placeholders = [value.type() for value in inputs]
        known_gradients = {
            output: cotangent
            for output, cotangent in zip(
                self.build_plain_outputs(placeholders), cotangents, strict=True
            )
            if not isinstance(cotangent.type, DisconnectedType)
        }
        tables = placeholders[: self.derivative_count]
        gradients = pt.grad(None, tables, known_grads=known_gradients, disconnected_inputs="ignore")
        return graph_replace(gradients, dict(zip(placeholders, inputs, strict=True)), strict=False)


def _pull_back_table(table: Tensor, index: Tensor, derivative: Tensor, cotangent: Tensor) -> Tensor:
    rows = derivative if table.ndim == 2 else derivative[:, None]
    totals = _sum_into_table(cotangent, rows, index, table.shape[:1])
    return pt.specify_shape(totals if table.ndim == 2 else totals[:, 0], table.type.shape)
