"""Compiles each graph once, with settings that keep seeded results reproducible.

A subclass of PyTensor's `NumbaLinker` exposes the jitted function itself. Unlike a PyTensor
function, it releases the GIL, is thread-safe, and can be loaded without rebuilding its graph.
"""

import inspect
import pickle
import warnings
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from threading import RLock
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from numba.core.dispatcher import Dispatcher
from numba.core.errors import TypingError
from pytensor.compile.mode import Mode, get_mode
from pytensor.compile.ops import FromFunctionOp
from pytensor.graph.fg import FunctionGraph
from pytensor.graph.op import Op
from pytensor.graph.traversal import explicit_graph_inputs
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key
from pytensor.link.numba.linker import NumbaLinker

from cogfit.models.kernel.cache_directories import get_graphs_directory
from cogfit.models.kernel.graph_hashing import describe_graph, has_unchecked_cache_key, is_user_op
from cogfit.models.kernel.pytensor_cache import jit_generated_function, redirect_pytensor_caches
from cogfit.models.tensors import Tensor
from cogfit.utils.cache.files import read_cache_entry, write_cache_entry
from cogfit.utils.cache.hashing import (
    Hasher,
    UnknownContentError,
    hash_content,
    hash_content_or_none,
)
from cogfit.utils.cache.provenance import hash_source_code, is_source_unchanged

# For graphs that take less time to evaluate than to compile.
INTERPRETED_MODE = Mode(linker="py", optimizer="fast_compile")
MAX_CACHED_BUILDS = 32

# PyTensor's construction and compilation of graphs are not thread-safe.
GRAPH_LOCK = RLock()


@dataclass(frozen=True)
class _Build:
    """A compiled value, with the user's Ops that it calls and their digest when it was built."""

    value: Any
    user_ops: list[Op]
    digest: str | None

    def is_current(self) -> bool:
        """In object mode the value calls these same objects, which may have been mutated."""
        return self.digest is not None and self.digest == hash_content_or_none(self.user_ops)


_builds: OrderedDict[str, _Build] = OrderedDict()
# The user's Ops in the graphs of the builds in progress. Guarded by `GRAPH_LOCK`.
_pending_user_ops: list[Op] = []


def _compile_source(source: str, key: str | None, callees: Mapping[str, Any]) -> Dispatcher:
    """Jit a graph's source. It releases the GIL, so that chains run in parallel threads.

    Numba caches it under `key`, and can then load it without the `callees` that it calls.
    """
    namespace = {**callees, "__name__": __name__}
    function = compile_numba_function_src(source, "graph", namespace, cache_key=key)
    function.source_and_key = source, key
    return jit_generated_function(function, final_function=True, cache=key is not None, nogil=True)


class _Linker(NumbaLinker):
    def fgraph_convert(self, fgraph: FunctionGraph, **options: object) -> Dispatcher:
        # PyTensor would add a wrapper, in which the whole graph is optimized a second time.
        graph, key = numba_funcify_and_cache_key(fgraph, fgraph_name="graph", **options)
        key = key if pytensor.config.numba__cache else None
        return _compile_source(inspect.getsource(graph.py_func), key, graph.py_func.__globals__)

    def jit_compile(self, function: Dispatcher) -> Dispatcher:
        return function


def _list_ops(outputs: Sequence[Tensor]) -> list[Op] | None:
    """Every Op of a graph, nested ones included, or None if the graph cannot be hashed."""
    hasher = Hasher()
    try:
        hasher.compute_digest(describe_graph(outputs))
    except UnknownContentError:
        return None
    return hasher.list_visited(Op)


class CompiledFunction:
    """Graphs as a thread-safe function of named arrays. Create it in `compile_once`.

    Shared variables that are not in `example` keep their value, unless a call gives another.
    """

    def __init__(self, outputs: Sequence[Tensor], example: Mapping[str, np.ndarray]) -> None:
        inputs = sorted(explicit_graph_inputs(outputs), key=lambda symbol: symbol.name)
        mode = Mode(_Linker(), get_mode("NUMBA").provided_optimizer)
        ops = _list_ops(outputs)
        is_cacheable = ops is not None and not any(map(has_unchecked_cache_key, ops))
        _pending_user_ops.extend(
            op for op in ops or () if is_user_op(op) or isinstance(op, FromFunctionOp)
        )
        use_cache = is_cacheable and pytensor.config.numba__cache
        with pytensor.config.change_flags(numba__cache=use_cache):
            function = pm.compile(inputs, list(outputs), mode=mode)
        self._dispatcher = function.vm.jit_fn
        self._inputs = [
            (variable.name, None if variable.name in example else variable.get_value())
            for variable in (*inputs, *function.get_shared())
        ]
        # Numba compiles at the first call, which must see the same settings.
        self(example)

    def __getstate__(self) -> tuple[Any, ...]:
        source, key = self._dispatcher.py_func.source_and_key
        if key is None:
            raise pickle.PicklingError("Numba cannot cache this graph.")
        return source, key, self._dispatcher.signatures[0], self._inputs

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        """Raises TypingError if Numba no longer has the code."""
        source, key, signature, self._inputs = state
        self._dispatcher = _compile_source(source, key, {})
        self._dispatcher.compile(signature)

    def _collect_arguments(
        self, values: Mapping[str, np.ndarray], start: int = 0
    ) -> list[np.ndarray]:
        # Another memory layout, or a read-only array, would trigger another compilation.
        arrays = (values.get(name, default) for name, default in self._inputs[start:])
        return [
            array if array.flags.carray else np.array(array, order="C")
            for array in map(np.asarray, arrays)
        ]

    def __call__(self, values: Mapping[str, np.ndarray]) -> Sequence[np.ndarray]:
        return self._dispatcher(*self._collect_arguments(values))

    def bind_data(self, values: Mapping[str, np.ndarray]) -> Callable[[np.ndarray], Any]:
        """Bind every input but the first to `values`."""
        dispatcher = self._dispatcher
        data_arguments = self._collect_arguments(values, start=1)
        return lambda position: dispatcher(position, *data_arguments)


def hash_graph(outputs: Sequence[Tensor]) -> str | None:
    """Equal for graphs that compute the same thing from inputs of the same names.

    None if the graph holds something that cannot be hashed.
    """
    return hash_content_or_none(describe_graph(outputs))


def _run_build(build: Callable[[], Any]) -> _Build:
    # PyTensor's settings are global, and with `fastmath` a warm cache changes the draws.
    settings = {"numba__fastmath": False, "cxx": "", "mode": "NUMBA"}
    start = len(_pending_user_ops)
    with pytensor.config.change_flags(**settings), redirect_pytensor_caches():
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Loop fusion failed")
                value = build()
            user_ops = _pending_user_ops[start:]
        finally:
            del _pending_user_ops[start:]
    return _Build(value, user_ops, hash_content_or_none(user_ops))


def compile_once[T](key: str | None, build: Callable[[], T]) -> T:
    """`build()`, once in a process; or at every call, if `key` is None."""
    with GRAPH_LOCK:
        if key is None:
            return _run_build(build).value
        if key not in _builds or not _builds[key].is_current():
            _builds[key] = _run_build(build)
        _builds.move_to_end(key)
        if len(_builds) > MAX_CACHED_BUILDS:
            _builds.popitem(last=False)
        return _builds[key].value


def compile_with_disk_cache[T](key: str | None, build: Callable[[], T]) -> T:
    """`build()`, once on a machine: later processes need not build and rewrite its graphs.

    The pickle refers to machine code in `MachineCodeCache`. If `key` is None, nothing is cached.
    """

    def load_or_build() -> T:
        if key is None or not pytensor.config.numba__cache or not is_source_unchanged():
            return build()
        name = hash_content(key, hash_source_code(), pytensor.config.floatX)
        path = get_graphs_directory() / f"{name[:32]}.pickle"
        if (payload := read_cache_entry(path)) is not None:
            with suppress(TypingError):
                return pickle.loads(payload)
        value = build()
        if is_source_unchanged():
            with suppress(pickle.PicklingError):
                write_cache_entry(path, pickle.dumps(value))
        return value

    return compile_once(key, load_or_build)
