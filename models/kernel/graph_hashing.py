"""PyTensor's graphs, Ops and types as content for `hashing`.

PyTensor's own keys omit the code of users' Ops, so this reads Ops' private attributes.
"""

from collections.abc import Callable, Sequence
from typing import Any

from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant, NominalVariable, Variable
from pytensor.graph.op import HasInnerGraph, Op
from pytensor.graph.traversal import toposort
from pytensor.graph.type import Type
from pytensor.link.numba.dispatch.basic import (
    numba_funcify,
    numba_funcify_and_cache_key,
    numba_funcify_default_op_cache_key,
)
from pytensor.scalar.basic import ScalarOp

from cogfit.utils.cache.hashing import get_attributes, get_content, get_module_name
from cogfit.utils.cache.provenance import is_user_module

_KEYED_REGISTRIES = (numba_funcify_and_cache_key, numba_funcify_default_op_cache_key)
# Attributes of PyTensor's Ops that it fills lazily, or that `describe_graph` covers.
_DERIVED_ATTRIBUTES = frozenset(
    {
        *("fgraph", "_fgraph", "_frozen_fgraph", "inputs", "outputs", "_fn", "_py_perform_fn"),
        *("_c_code", "_name", "_hash", "_hash_inner_graph", "_cmodule_key", "_connection_pattern"),
        *("_lop_op_cache", "_rop_op_cache", "mode", "mode_instance", "profile", "__doc__"),
    }
)


def describe_graph(outputs: Sequence[Variable], inputs: Sequence[Variable] = ()) -> list[Any]:
    """A flat list of a graph's leaves and nodes, which refer to variables by index."""
    indices: dict[Variable, int] = {}
    entries: list[Any] = []

    def get_index(variable: Variable) -> int:
        if variable not in indices:
            indices[variable] = len(indices)
            entries.append(_describe_leaf(variable))
        return indices[variable]

    for variable in inputs:
        get_index(variable)
    for node in toposort(outputs, blockers=inputs):
        input_indices = [get_index(variable) for variable in node.inputs]
        entries.append((node.op, input_indices, [output.type for output in node.outputs]))
        for output in node.outputs:
            indices[output] = len(indices)
    output_indices = [get_index(output) for output in outputs]
    return [entries, output_indices]


def _describe_leaf(variable: Variable) -> tuple[Any, ...]:
    if isinstance(variable, Constant):
        return "constant", variable.type, variable.data
    if isinstance(variable, SharedVariable):
        return "shared", variable.type, variable.name, variable.get_value(borrow=True)
    if isinstance(variable, NominalVariable):
        return "nominal", variable.type, variable.id
    return "input", variable.type, variable.name


def is_user_op(op: Op | Type) -> bool:
    return is_user_module(type(op).__module__)


def has_unchecked_cache_key(op: Op) -> bool:
    """Whether PyTensor would cache a user's Op under a key that omits the Op's code."""
    if isinstance(op, ScalarOp) and is_user_op(op):
        return True
    return bool(_list_user_implementations(op, _KEYED_REGISTRIES))


def _list_user_implementations(op: Op, registries: Sequence[Any]) -> list[Callable[..., Any]]:
    implementations = [registry.dispatch(type(op)) for registry in registries]
    return [
        function
        for function in implementations
        if is_user_module(get_module_name(getattr(function, "__wrapped__", function)))
    ]


@get_content.register(Variable)
def _get_variable_content(variable: Variable) -> tuple[Any, ...]:
    return "graph", describe_graph([variable])


@get_content.register(Type)
def _get_type_content(variable_type: Type) -> tuple[Any, ...]:
    if hasattr(variable_type, "__props__") and not is_user_op(variable_type):
        return type(variable_type), variable_type._props()
    return type(variable_type), get_attributes(variable_type)


@get_content.register(Op)
def _get_op_content(op: Op) -> tuple[Any, ...]:
    content = [type(op), _list_user_implementations(op, (numba_funcify, *_KEYED_REGISTRIES))]
    has_inner_graph = isinstance(op, HasInnerGraph)
    if has_inner_graph:
        content.append(describe_graph(op.inner_outputs, op.inner_inputs))
    if hasattr(op, "__props__"):
        content.append(op._props())
    if is_user_op(op) and not has_inner_graph:
        # A user's `__props__` may omit attributes that `perform` reads.
        content.append(get_attributes(op))
    elif has_inner_graph or not hasattr(op, "__props__"):
        content.append([item for item in get_attributes(op) if item[0] not in _DERIVED_ATTRIBUTES])
    return tuple(content)
