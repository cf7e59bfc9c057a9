"""A Numba function as a PyTensor Op, compiled once for all processes.

This package holds every use of the internals of Numba and PyTensor. Each module's docstring gives
its reason, and `tests/models/test_library_internals.py` fails when one of them changes.
"""

# This must precede any import of PyTensor's Numba back end.
import cogfit.models.kernel.backend_import  # noqa: F401

# isort: split
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.compile.mode import optdb
from pytensor.gradient import DisconnectedType, disconnected_type, grad, grad_undefined, jacobian
from pytensor.graph.basic import Apply
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.op import Op
from pytensor.graph.replace import graph_replace
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from cogfit.models.kernel.jit import snapshot_kernel
from cogfit.models.kernel.numba_hashing import hash_kernel
from cogfit.models.tensors import Tensor, TrialInputs
from cogfit.utils.cache.hashing import (
    UnknownContentError,
    get_attributes,
    get_content,
    hash_content,
)
from cogfit.utils.cache.provenance import is_cogfit_module


class Kernel(Op):
    """An Op that a Numba function implements. A subclass defines its gradient, in `pullback`.

    Parameters
    ----------
    function : numba dispatcher
        Returns a new float64 array, or a tuple of them.
    ndims : sequence of int
        The number of dimensions of each array that it returns.
    width : int, default 0
        If positive, the last argument of `function` is a tuple of this length. A tuple's length
        is a compile-time constant, so loops over it can be unrolled and rows vectorized.
    equation : callable, optional
        The same computation in plain PyTensor, from the Op's inputs. JAX runs it instead.

    Examples
    --------
    >>> import numba
    >>> double = Kernel(numba.njit(lambda x: 2 * x), [1], equation=lambda x: 2 * x)
    >>> double(np.array([1.0, 2.0])).eval(mode="FAST_COMPILE")
    array([2., 4.])
    """

    __props__ = ("function", "ndims", "width", "equation")

    def __init__(
        self,
        function: Callable[..., Any],
        ndims: Sequence[int],
        width: int = 0,
        *,
        equation: Callable[..., Tensor] | None = None,
    ) -> None:
        self.function = function
        self.ndims = tuple(ndims)
        self.width = width
        self.equation = equation
        self.constants = ((0,) * width,) if width else ()

    def __str__(self) -> str:
        return f"{type(self).__name__}{{{self.function.__name__}}}"

    def make_node(self, *inputs: Tensor | np.ndarray) -> Apply:
        outputs = [pt.tensor(dtype="float64", shape=(None,) * ndim) for ndim in self.ndims]
        return Apply(self, [pt.as_tensor(value) for value in inputs], outputs)

    def perform(
        self, node: Apply, inputs: Sequence[np.ndarray], storage: Sequence[list[Any]]
    ) -> None:
        function = self.function
        # A user's dispatcher may hold machine code from earlier values of its globals.
        if not is_cogfit_module(str(function.__module__)) and hash_kernel(function):
            function = snapshot_kernel(function)
        results = function(*inputs, *self.constants)
        for cell, result in zip(storage, results if len(storage) > 1 else [results], strict=True):
            cell[0] = result

    def build_plain_outputs(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """The Op's outputs in plain PyTensor, from its `equation`."""
        if self.equation is None:
            raise NotImplementedError(f"{self} has no `equation`.")
        outputs = self.equation(*inputs)
        outputs = outputs if isinstance(outputs, list | tuple) else [outputs]
        return [output.astype("float64") for output in outputs]


class RowKernel(Kernel):
    """An Op whose Numba function returns values for each row, and their first derivatives.

    Rows must be independent. Every differentiable input has rows as its first axis, and is not
    broadcast: see `broadcast_to_rows`.

    Parameters
    ----------
    function : numba dispatcher
        Returns `(values, *derivatives)` as new float64 arrays, with one derivative for each of the
        leading inputs. A derivative has the axes of `values`, then the input's axes after the rows.
    ndims : sequence of int
        The number of dimensions of each array that it returns.
    width : int, default 0
        If positive, the last argument of `function` is a tuple of this length. A tuple's length
        is a compile-time constant, so loops over it can be unrolled and rows vectorized.
    equation : callable, optional
        `values` in plain PyTensor, from the Op's inputs. It supplies second derivatives, and JAX
        runs it in place of `function`. Without it, neither is available.

    Examples
    --------
    >>> import numba
    >>> kernel = numba.njit(lambda x: (x**3, 3 * x**2))
    >>> cube = RowKernel(kernel, (1, 1), equation=lambda x: x**3)
    >>> x = pt.vector("x")
    >>> gradient = pt.grad(cube(x)[0].sum(), x)
    >>> pt.grad(gradient.sum(), x).eval({x: [1.0, 2.0]}, mode="FAST_COMPILE")
    array([ 6., 12.])
    """

    @property
    def derivative_count(self) -> int:
        """The number of leading inputs that are differentiable."""
        return len(self.ndims) - 1

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        indices = range(len(node.inputs))
        return [[index < self.derivative_count] * len(self.ndims) for index in indices]

    def build_plain_outputs(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        # Placeholders keep the derivatives partial when one input depends on another.
        placeholders = [value.type() for value in inputs]
        (values,) = super().build_plain_outputs(placeholders)
        derivatives = [
            _differentiate_rows(values, placeholder)
            for placeholder in placeholders[: self.derivative_count]
        ]
        return _substitute_inputs([values, *derivatives], placeholders, inputs)

    def pullback(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Tensor]:
        terms = []
        if _is_connected(cotangents[0]):
            terms.append([_contract_rows(cotangents[0], output) for output in outputs[1:]])
        if any(map(_is_connected, cotangents[1:])):
            if self.equation is None:
                reason = "Second derivatives of a RowKernel need its `equation`."
                return [grad_undefined(self, *item, reason) for item in enumerate(inputs)]
            terms.append(self._pull_back_derivatives(inputs, cotangents[1:]))
        gradients = [sum(others, first) for first, *others in zip(*terms, strict=True)]
        return gradients + [disconnected_type() for _ in inputs[len(gradients) :]]

    def _pull_back_derivatives(
        self, inputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Tensor]:
        """The gradients that the derivative outputs' `cotangents` contribute, from the equation."""
        placeholders = [value.type() for value in inputs]
        derivatives = self.build_plain_outputs(placeholders)[1:]
        weights = [cotangent.type() for cotangent in cotangents if _is_connected(cotangent)]
        connected = [
            (derivative, cotangent)
            for derivative, cotangent in zip(derivatives, cotangents, strict=True)
            if _is_connected(cotangent)
        ]
        total = sum(
            (weight * derivative).sum()
            for weight, (derivative, _) in zip(weights, connected, strict=True)
        )
        gradients = grad(total, placeholders[: self.derivative_count], disconnected_inputs="ignore")
        values = [*inputs, *(cotangent for _, cotangent in connected)]
        return _substitute_inputs(gradients, placeholders + weights, values)


def _is_connected(cotangent: Tensor) -> bool:
    return not isinstance(cotangent.type, DisconnectedType)


def _contract_rows(cotangent: Tensor, derivative: Tensor) -> Tensor:
    """The vector-Jacobian product within each row."""
    weighted = pt.shape_padright(cotangent, derivative.ndim - cotangent.ndim) * derivative
    return weighted.sum(tuple(range(1, cotangent.ndim)))


def _differentiate_rows(values: Tensor, variable: Tensor) -> Tensor:
    """The Jacobian within each row. Rows are independent, so their sum has all of its entries."""
    derivative = jacobian(
        values.sum(axis=0), variable, disconnected_inputs="ignore", vectorize=True
    )
    return pt.moveaxis(derivative, values.ndim - 1, 0).astype("float64")


def _substitute_inputs(
    outputs: Sequence[Tensor], placeholders: Sequence[Tensor], values: Sequence[Tensor]
) -> list[Tensor]:
    return graph_replace(list(outputs), dict(zip(placeholders, values, strict=True)), strict=False)


def broadcast_to_rows(value: Tensor, x: TrialInputs) -> Tensor:
    """Give a parameter one entry for each row, as `RowKernel` requires.

    Parameters
    ----------
    value : Tensor
        A parameter from `p`, which has a single row if all rows share its value.
    x : TrialInputs
        The inputs, which determine the number of rows.

    Returns
    -------
    Tensor

    Examples
    --------
    >>> x = TrialInputs({"offered": pt.ones((3, 2), dtype=bool)})
    >>> broadcast_to_rows(pt.as_tensor([0.5]), x).type.shape
    (3,)
    """
    shape = (x.offered.shape[0], *(value.shape[axis] for axis in range(1, value.ndim)))
    return pt.broadcast_to(value, shape) if value.type.broadcastable[0] else value


@get_content.register(Kernel)
def _get_kernel_content(op: Kernel) -> tuple[Any, ...]:
    kernel_key = hash_kernel(op.function)
    if kernel_key is None:
        raise UnknownContentError(f"Cannot hash the code that {op} compiles.")
    return type(op), kernel_key, [item for item in get_attributes(op) if item[0] != "function"]


@register_funcify_and_cache_key(Kernel)
def _convert_to_numba(op: Kernel, **_: object) -> tuple[Callable[..., Any], str | None]:
    function = snapshot_kernel(op.function)
    constants = op.constants

    @numba_njit
    def call_with_constants(*inputs: np.ndarray) -> Any:
        return function(*(inputs + constants))

    kernel_key = hash_kernel(op.function)
    key = kernel_key and hash_content(kernel_key, constants, call_with_constants.py_func.__code__)
    return call_with_constants if constants else function, key


@node_rewriter([Kernel])
def _inline_equation(_: FunctionGraph, node: Apply) -> list[Tensor] | None:
    return None if node.op.equation is None else node.op.build_plain_outputs(node.inputs)


# Only the JAX mode selects this tag. The position precedes canonicalization, which is at 1.
optdb.register(
    "cogfit_inline_equations",
    in2out(_inline_equation),
    "jax",
    position=0.1,
    overwrite_existing=True,
)
