"""The `jit` decorator of every kernel, cached under a hash of all the code that it reaches.

A dispatcher keeps machine code that was compiled from earlier values of its globals. So what is
compiled and cached is a *snapshot*: a new dispatcher with its own copy of everything that it reads.
Numba has no public way to copy a dispatcher or to replace its cache, so this uses its attributes.
"""

from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import sigutils
from numba.core.caching import NullCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher

from cogfit.models.kernel.machine_code import MachineCodeCache
from cogfit.models.kernel.numba_hashing import hash_kernel, list_declared_signatures
from cogfit.utils.cache.cpython import find_references
from cogfit.utils.cache.hashing import (
    Hasher,
    list_dependencies,
)
from cogfit.utils.cache.provenance import get_module_version

_snapshots: dict[str, Any] = {}


def jit(**options: object) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit(**options)` with a disk cache. Nothing is hashed until the first call."""

    def decorate_function(function: Callable[..., Any]) -> Any:
        dispatcher: Any = numba.njit(**options)(function)
        # Under NUMBA_DISABLE_JIT it is the plain function.
        if not numba.config.DISABLE_JIT:
            dispatcher._cache = _SnapshotCache(dispatcher)
        return dispatcher

    return decorate_function


class _SnapshotCache(NullCache):
    """Supplies a dispatcher with the machine code of its snapshot."""

    def __init__(self, dispatcher: Any) -> None:
        self.dispatcher = dispatcher
        # A dispatcher unregisters its machine code when it is collected.
        self.snapshots: list[Any] = []

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        snapshot = snapshot_kernel(self.dispatcher)
        self.snapshots.append(snapshot)
        snapshot.compile(signature)
        argument_types, _ = sigutils.normalize_signature(signature)
        # Like any cached result, it has no metadata: Numba records its timers there only once.
        return snapshot.overloads[tuple(argument_types)]._replace(metadata=None)


def snapshot_kernel(kernel: Any) -> Any:
    """A dispatcher that compiles `kernel` from the current values of its globals and closure."""
    if not isinstance(kernel, Dispatcher):
        return kernel
    with global_compiler_lock:
        builder = _SnapshotBuilder()
        snapshot = builder.copy_dispatcher(kernel)
        builder.finalize_snapshots()
        return snapshot


def _is_recursive(dispatcher: Any) -> bool:
    hasher = Hasher()
    hasher.compute_digest(list_dependencies(dispatcher.py_func))
    return dispatcher in hasher.list_visited(Dispatcher)


class _SnapshotBuilder:
    """Copies a dispatcher and those that it calls, which may be recursive."""

    def __init__(self) -> None:
        self._copies: dict[Any, Any] = {}
        self._keyed_copies: dict[str, Any] = {}

    def copy_dispatcher(self, dispatcher: Any) -> Any:
        if dispatcher in self._copies:
            return self._copies[dispatcher]
        key = hash_kernel(dispatcher)
        if key is not None and key in _snapshots:
            return _snapshots[key]
        original = dispatcher.py_func
        # Numba imports a cached function's module, and a user's may not be importable.
        namespace = {"__name__": __name__, "__builtins__": original.__builtins__}
        cells = tuple(CellType() for _ in original.__closure__ or ())
        # PyTensor writes the name into source code, where `<lambda>` is a syntax error.
        name = original.__name__.replace("<lambda>", "kernel")
        function = FunctionType(original.__code__, namespace, name, closure=cells)
        references = find_references(original.__code__)
        function.__defaults__ = self._copy_value(original.__defaults__, references.names)
        function.__kwdefaults__ = original.__kwdefaults__
        snapshot = type(dispatcher)(
            function,
            locals=dict(dispatcher.locals),
            targetoptions=dict(dispatcher.targetoptions),
            pipeline_class=dispatcher._compiler.pipeline_class,
        )
        self._copies[dispatcher] = snapshot
        if key is not None:
            self._keyed_copies[key] = snapshot
            # Numba links a recursive call by a symbol name that is valid in one process only.
            if not _is_recursive(dispatcher):
                snapshot._cache = MachineCodeCache(key)
        for name in {path[0] for path in references.paths} & original.__globals__.keys():
            namespace[name] = self._copy_value(original.__globals__[name], references.names)
        for cell, original_cell in zip(cells, original.__closure__ or (), strict=True):
            cell.cell_contents = self._copy_value(original_cell.cell_contents, references.names)
        return snapshot

    def finalize_snapshots(self) -> None:
        for dispatcher, snapshot in reversed(self._copies.items()):
            if signatures := list_declared_signatures(dispatcher):
                for signature in signatures:
                    snapshot.compile(signature)
                snapshot.disable_compile()
        _snapshots.update(self._keyed_copies)

    def _copy_value(self, value: Any, names: frozenset[str]) -> Any:
        """`names` are the attributes that the kernel may read from a module."""
        if isinstance(value, Dispatcher):
            return self.copy_dispatcher(value)
        if isinstance(value, np.ndarray):
            return value.copy(order="K")
        if isinstance(value, tuple):
            items = [self._copy_value(item, names) for item in value]
            return getattr(type(value), "_make", tuple)(items)
        if isinstance(value, ModuleType) and get_module_version(value.__name__) is None:
            module = ModuleType(value.__name__)
            for name in names & vars(value).keys():
                setattr(module, name, self._copy_value(getattr(value, name), names - {name}))
            return module
        return value
