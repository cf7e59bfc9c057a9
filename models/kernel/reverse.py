"""An Op whose reverse pass repeats its forward pass, so that it stores no intermediate values.

A rewrite in PyTensor's database removes the forward Op from a graph that has both.
"""

from collections.abc import Callable, Sequence
from typing import Any

from pytensor.compile.mode import optdb
from pytensor.gradient import disconnected_type
from pytensor.graph.basic import Apply
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.traversal import ancestors

from cogfit.models.kernel import Kernel
from cogfit.models.tensors import Tensor


class ReverseKernel(Kernel):
    """`function(*inputs)` returns (rows,), where rows is the last axis of the last input.

    `reverse(cotangent, *inputs)` returns the same values, followed by the gradient for each of the
    leading inputs. `gradient_ndims` has the number of dimensions of each gradient.
    """

    __props__ = (*Kernel.__props__, "reverse")  # type: ignore[assignment]

    def __init__(
        self,
        function: Callable[..., Any],
        reverse: Callable[..., Any],
        gradient_ndims: Sequence[int],
        width: int = 0,
    ) -> None:
        super().__init__(function, [1], width)
        self.reverse = Kernel(reverse, [1, *gradient_ndims], width)

    def infer_shape(
        self, node: Apply, shapes: Sequence[Sequence[Tensor]]
    ) -> list[Sequence[Tensor]]:
        # Otherwise the cotangent would depend on the output, through its shape.
        return [shapes[-1][-1:]]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[index < len(self.reverse.ndims) - 1] for index in range(len(node.inputs))]

    def pullback(
        self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]
    ) -> list[Tensor]:
        _, *gradients = self.reverse(cotangents[0], *inputs)
        return gradients + [disconnected_type() for _ in inputs[len(gradients) :]]


@node_rewriter([ReverseKernel])
def _reuse_reverse_values(graph: FunctionGraph, node: Apply) -> list[Tensor] | None:
    """Take the values from the reverse pass, unless its cotangent depends on them."""
    for client, _ in graph.clients[node.inputs[0]]:
        is_reverse_pass = client.op == node.op.reverse and client.inputs[1:] == node.inputs
        if is_reverse_pass and node.outputs[0] not in ancestors(client.inputs[:1]):
            return [client.outputs[0]]
    return None


# The position follows the merging of equal nodes at 49, and precedes in-place rewrites at 49.5.
optdb.register(
    "cogfit_reuse_reverse_values",
    in2out(_reuse_reverse_values),
    "fast_run",
    position=49.1,
    overwrite_existing=True,
)
