"""Vectorized exp and log of a vector. PyTensor's call a scalar function for each element."""

from collections.abc import Sequence
from math import inf, nan

import numpy as np
import pytensor.tensor as pt

from cogfit.models.kernel import Kernel
from cogfit.models.kernel.jit import jit
from cogfit.models.kernel.vector_kernel import compute_exp, compute_log
from cogfit.models.tensors import Tensor


@jit(nogil=True, error_model="numpy")
def compute_row_exp(x: np.ndarray) -> np.ndarray:
    """(rows,) → (rows,)."""
    result = np.empty(len(x))
    for row in range(len(x)):
        result[row] = inf if x[row] > 700 else compute_exp(x[row])
    return result


@jit(nogil=True, error_model="numpy")
def compute_row_log(x: np.ndarray) -> np.ndarray:
    """(rows,) → (rows,)."""
    result = np.empty(len(x))
    for row in range(len(x)):
        limit = inf if x[row] > 1 else -inf if x[row] >= 0 else nan
        result[row] = compute_log(x[row]) if (x[row] > 1e-307) & (x[row] < inf) else limit
    return result


class _RowExp(Kernel):
    def pullback(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Tensor]:
        return [cotangents[0] * outputs[0]]


class _RowLog(Kernel):
    def pullback(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Tensor]:
        return [cotangents[0] / inputs[0]]


row_exp = _RowExp(compute_row_exp, [1], equation=pt.exp)
row_log = _RowLog(compute_row_log, [1], equation=pt.log)
