"""Linear algebra on C-contiguous arrays of shape (rows, columns, lanes).

Each is a matrix whose elements are SIMD vectors. Bounds are not checked.
"""

from typing import Any

import numpy as np

from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.simd_kernel import (
    SIMD_WIDTH,
    load_vector,
    multiply_add,
    simd_broadcast,
    store_vector,
)

# A `SimdVector`, which exists only in compiled code.
type Vector = Any

jit_kernel = jit(nogil=True, error_model="numpy")
# Inlining by LLVM compiles several times faster than Numba's own.
jit_helper = jit(forceinline=True, error_model="numpy")


@jit_helper
def allocate_matrix(row_count: int, column_count: int) -> np.ndarray:
    """A matrix of zeros."""
    return np.zeros((row_count, column_count, SIMD_WIDTH))


@jit_helper
def get_element(matrix: np.ndarray, row: int, column: int) -> Vector:
    return load_vector(matrix, (row * matrix.shape[1] + column) * SIMD_WIDTH)


@jit_helper
def set_element(matrix: np.ndarray, row: int, column: int, value: Vector) -> None:
    store_vector(matrix, (row * matrix.shape[1] + column) * SIMD_WIDTH, value)


@jit_helper
def add_to_element(matrix: np.ndarray, row: int, column: int, value: Vector) -> None:
    set_element(matrix, row, column, get_element(matrix, row, column) + value)


@jit_helper
def sum_row(matrix: np.ndarray, row: int) -> Vector:
    total = simd_broadcast(0.0)
    for column in range(matrix.shape[1]):
        total += get_element(matrix, row, column)
    return total


@jit_helper
def multiply_rows(a: np.ndarray, a_row: int, b: np.ndarray, b_row: int) -> Vector:
    """The dot product of a row of `a` and a row of `b`."""
    total = simd_broadcast(0.0)
    for column in range(a.shape[1]):
        total = multiply_add(get_element(a, a_row, column), get_element(b, b_row, column), total)
    return total


@jit_helper
def multiply_columns(a: np.ndarray, column: int, b: np.ndarray, row_count: int) -> Vector:
    """The dot product of a column of `a` and the first of `b`, over the first `row_count` rows."""
    total = simd_broadcast(0.0)
    for row in range(row_count):
        total = multiply_add(get_element(a, row, column), get_element(b, row, 0), total)
    return total


@jit_helper
def add_to_column(a: np.ndarray, column: int, scale: Vector, b: np.ndarray, row_count: int) -> None:
    """Add `scale` times the first column of `b` to a column of `a`, in the first rows."""
    for row in range(row_count):
        value = multiply_add(scale, get_element(b, row, 0), get_element(a, row, column))
        set_element(a, row, column, value)


@jit_helper
def add_to_row(a: np.ndarray, a_row: int, scale: Vector, b: np.ndarray, b_row: int) -> None:
    """Add `scale` times a row of `b` to a row of `a`."""
    for column in range(a.shape[1]):
        value = multiply_add(scale, get_element(b, b_row, column), get_element(a, a_row, column))
        set_element(a, a_row, column, value)
