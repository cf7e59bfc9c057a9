"""The product of a constant sparse matrix and a tensor.

The matrix is stored as segments of equal length, each within one row. A design matrix has the same
number of entries in every row, so a segment is a whole row, and the loop over it is unrolled.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
import scipy.sparse
from pytensor.gradient import disconnected_type
from pytensor.graph.basic import Apply

from cogfit.models.kernel import Kernel
from cogfit.models.kernel.jit import jit
from cogfit.models.tensors import Tensor

MAX_SEGMENT_LENGTH = 32


class Segments(NamedTuple):
    """`rows` is (segments,), and the others (segments, length).

    The indices are unsigned, so that Numba does not test for negative ones.
    """

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        """The matrix's number of rows, none of which is empty, and the length of a segment."""
        return int(self.rows[-1]) + 1, self.columns.shape[1]

    @classmethod
    def from_matrix(cls, matrix: scipy.sparse.csr_array) -> Segments:
        lengths = np.diff(matrix.indptr)
        is_uniform = not np.ptp(lengths) and lengths[0] <= MAX_SEGMENT_LENGTH
        length = lengths[0] if is_uniform else 1
        rows = np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths // length)
        columns = matrix.indices.astype(np.uint32).reshape(-1, length)
        return cls(rows, columns, matrix.data.reshape(-1, length))


@jit(nogil=True, error_model="numpy")
def multiply_segments(
    dense: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    size: np.ndarray,
    width: tuple[int, ...],
) -> np.ndarray:
    """The matrix times `dense`. The result has `size` rows."""
    product = np.zeros((size.item(), dense.shape[1]))
    for axis in range(dense.shape[1]):
        for segment in range(len(rows)):
            total = 0.0
            for entry in range(len(width)):
                total += values[segment, entry] * dense[columns[segment, entry], axis]
            product[rows[segment], axis] += total
    return product


@jit(nogil=True, error_model="numpy")
def multiply_transposed_segments(
    dense: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    size: np.ndarray,
    width: tuple[int, ...],
) -> np.ndarray:
    """The matrix's transpose times `dense`. The result has `size` rows."""
    product = np.zeros((size.item(), dense.shape[1]))
    for axis in range(dense.shape[1]):
        for segment in range(len(rows)):
            factor = dense[rows[segment], axis]
            for entry in range(len(width)):
                product[columns[segment, entry], axis] += values[segment, entry] * factor
    return product


def build_product_equation(
    dense: Tensor, rows: Tensor, columns: Tensor, values: Tensor, size: Tensor
) -> Tensor:
    totals = (values[:, :, None] * dense[columns]).sum(axis=1)
    return pt.zeros((size, dense.shape[1]))[rows].inc(totals)


class _SparseProduct(Kernel):
    """Either product. The gradient of each is the other."""

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[index == 0] for index in range(len(node.inputs))]

    def pullback(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Tensor]:
        dense, *segments, _ = inputs
        is_transposed = self.function is multiply_transposed_segments
        function = multiply_segments if is_transposed else multiply_transposed_segments
        gradient = _SparseProduct(function, [2], self.width)(
            cotangents[0], *segments, dense.shape[0]
        )
        return [pt.specify_shape(gradient, dense.type.shape)] + [disconnected_type()] * 4


def multiply_sparse(
    segments: Sequence[Tensor], length: int, row_count: int, dense: Tensor
) -> Tensor:
    """The matrix with these `Segments` of `length`, times the matrix `dense`."""
    op = _SparseProduct(multiply_segments, [2], length, equation=build_product_equation)
    product = op(dense, *segments, np.int64(row_count))
    return pt.specify_shape(product, (row_count, dense.type.shape[1]))
