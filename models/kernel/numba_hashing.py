"""Numba's dispatchers, intrinsics and types as content for `hashing`.

Their pickles hold a random identifier, so a key is built from their private attributes instead.
Numba's type stubs omit those attributes, so a dispatcher is annotated as `Any`.
"""

from enum import Enum
from types import ModuleType
from typing import Any

import numba
from llvmlite import ir
from numba import extending
from numba.core.caching import NullCache
from numba.core.dispatcher import Dispatcher
from numba.core.typing import Signature

from cogfit.utils.cache.hashing import (
    Hasher,
    MemoizerState,
    UnknownContentError,
    describe_function,
    get_content,
    get_module_name,
    list_dependencies,
    register_memoizer,
)
from cogfit.utils.cache.provenance import get_module_version, get_source_digest, is_user_module


def hash_kernel(kernel: object) -> str | None:
    """A digest of all code and values that a kernel reaches, or None if that cannot be known."""
    if not isinstance(kernel, Dispatcher):
        return None
    hasher = Hasher()
    try:
        digest = hasher.compute_digest(kernel)
    except UnknownContentError:
        return None
    for dispatcher in hasher.list_visited(Dispatcher):
        function = dispatcher.py_func
        if is_user_module(get_module_name(function)):
            dependencies = (*list_dependencies(function), *(function.__defaults__ or ()))
            if _has_hidden_implementation(dependencies):
                return None
    return digest


def _has_hidden_implementation(value: Any) -> bool:
    """True of a user's `overload`, `vectorize` or `jitclass`, which a snapshot cannot copy."""
    if isinstance(value, tuple):
        return any(map(_has_hidden_implementation, value))
    if isinstance(value, ModuleType):
        return is_user_module(value.__name__)
    if isinstance(value, Dispatcher) or not callable(value):
        return False
    if isinstance(value, type) and issubclass(value, tuple | Enum | Exception):
        return False
    return is_user_module(get_module_name(getattr(value, "__wrapped__", value)))


@get_content.register(ir.Type)
@get_content.register(numba.types.Type)
def _get_compiler_type_content(compiler_type: Any) -> tuple[Any, ...]:
    # Compiling memoizes text in their attributes.
    return type(compiler_type), str(compiler_type)


@get_content.register(extending._Intrinsic)
def _get_intrinsic_content(intrinsic: Any) -> tuple[Any, ...]:
    # Its module also registers types and operators with Numba, which no function refers to.
    module_name = get_module_name(intrinsic._defn)
    version = get_module_version(module_name) or get_source_digest(module_name)
    if version is None:
        raise UnknownContentError(f"Cannot hash the types that {module_name} registers with Numba.")
    return "intrinsic", version, intrinsic._defn


@get_content.register(Dispatcher)
def _get_dispatcher_content(dispatcher: Any) -> tuple[Any, ...]:
    options = sorted(dispatcher.targetoptions.items())
    local_types = sorted((name, str(kind)) for name, kind in dispatcher.locals.items())
    signatures = [str(signature) for signature in list_declared_signatures(dispatcher)]
    pipeline = dispatcher._compiler.pipeline_class
    function = describe_function(dispatcher.py_func, None)
    return "dispatcher", function, options, local_types, signatures, pipeline


def list_declared_signatures(dispatcher: Any) -> list[Signature]:
    """The signatures that were given to `njit`; empty for a function that compiles lazily."""
    return [] if dispatcher._can_compile else list(dispatcher.nopython_signatures)


def _get_dispatcher_state(dispatcher: Any) -> MemoizerState:
    is_empty = not dispatcher.overloads and isinstance(dispatcher._cache, NullCache)
    return MemoizerState(dispatcher.py_func, is_empty)


register_memoizer(Dispatcher, _get_dispatcher_state)
