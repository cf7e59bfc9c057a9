"""The hashing scheme of every cache: a digest of values and of the loaded code that they reach.

A digest is the same in every process. It ignores file names, line numbers and object identity.
Higher layers add their types through `get_content.register` and `register_memoizer`.
"""

import copyreg
import hashlib
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, singledispatch
from importlib import import_module
from importlib.util import resolve_name
from pathlib import PurePath
from types import CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, TypeAliasType, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from cogfit.utils.cache.cpython import (
    LRU_CACHE_TYPE,
    describe_code,
    find_references,
    is_extension_type,
    list_class_members,
)
from cogfit.utils.cache.provenance import get_module_version, is_user_module

_ATOMIC_TYPES = frozenset({type(None), type(...), bool, int, float, complex, str})
# Built-in and library functions whose result is not determined by their arguments.
_EXTERNAL_INPUT = re.compile(
    r"open|input|eval|exec|globals|__import__|import_module|environ|getenv|argv|modules|Path"
    r"|load|loadtxt|loadmat|genfromtxt|fromfile|memmap|imread|read|(read|open)_\w+"
)
_first_digests: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


class UnknownContentError(TypeError):
    """A value depends on something that cannot be hashed, and so must not be cached."""


@dataclass(frozen=True)
class MemoizerState:
    """The `function` whose results a wrapper keeps, and whether it has kept none so far."""

    function: Callable[..., Any]
    is_empty: bool


_memoizer_types: dict[type, Callable[[Any], MemoizerState]] = {}


def register_memoizer(kind: type, get_state: Callable[[Any], MemoizerState]) -> None:
    """Declare a type of wrapper that keeps results, which go stale when globals change."""
    _memoizer_types[kind] = get_state


class Hasher:
    """Hashes values recursively, and records the objects that it reaches."""

    def __init__(self) -> None:
        # Holding each object keeps its id from being reused.
        self._visited: dict[int, tuple[Any, bytes]] = {}
        self._depth = 0

    def compute_digest(self, value: Any) -> str:
        try:
            return hashlib.sha256(self._encode_value(value)).hexdigest()
        except UnknownContentError:
            raise
        except Exception as error:
            # `__reduce__` and lazy imports run foreign code, which may raise anything.
            raise UnknownContentError(f"Cannot hash the content: {error!r}") from error

    def list_visited(self, kind: type) -> list[Any]:
        return [value for value, _ in self._visited.values() if isinstance(value, kind)]

    def _encode_value(self, value: Any) -> bytes:
        kind = type(value)
        if kind in _ATOMIC_TYPES:
            return f"{value!r};".encode()
        if kind is bytes or kind is memoryview:
            return b"b" + hashlib.sha256(value).digest()
        if id(value) in self._visited:
            return self._visited[id(value)][1]
        self._visited[id(value)] = value, b"@%d;" % self._depth
        self._depth += 1
        if kind is tuple or kind is list:
            parts = [kind.__name__.encode(), *map(self._encode_value, tuple(value))]
        elif kind is set or kind is frozenset:
            parts = [kind.__name__.encode(), *sorted(map(self._encode_value, tuple(value)))]
        else:
            parts = [b"object", *map(self._encode_value, get_content(value))]
        self._depth -= 1
        encoded = b"#" + hashlib.sha256(b"".join(parts)).digest()
        self._visited[id(value)] = value, encoded
        return encoded


def hash_content(*content: Any) -> str:
    """A digest of values, classes and functions. Raises `UnknownContentError`."""
    hasher = Hasher()
    digest = hasher.compute_digest(content)
    for kind, get_state in _memoizer_types.items():
        for wrapper in hasher.list_visited(kind):
            _require_current_cache(wrapper, get_state(wrapper))
    return digest


def hash_content_or_none(*content: Any) -> str | None:
    """`hash_content`, or None if the content cannot be known."""
    with suppress(UnknownContentError):
        return hash_content(*content)
    return None


def _require_current_cache(wrapper: Any, state: MemoizerState) -> None:
    """Reject a user's memoizer that may hold results from earlier values of its globals."""
    function = state.function
    if not isinstance(function, FunctionType) or not is_user_module(get_module_name(function)):
        return
    dependencies = [value for value in list_dependencies(function) if value is not wrapper]
    if all(map(_get_library_name, dependencies)):
        return
    digest = Hasher().compute_digest(wrapper)
    if state.is_empty:
        _first_digests[wrapper] = digest
    elif _first_digests.get(wrapper) != digest:
        raise UnknownContentError(f"{function.__qualname__} has a cache that may be stale.")


def get_module_name(value: Any) -> str:
    """The module that defines `value`. `functools.wraps` overwrites a function's `__module__`."""
    if isinstance(value, FunctionType):
        return str(value.__globals__.get("__name__"))
    if isinstance(value, ModuleType):
        return value.__name__
    return str(getattr(value, "__module__", None) or type(value).__module__)


def _get_library_name(value: Any) -> tuple[str, str, str] | None:
    """(module, name, version), if that identifies `value` in a library."""
    if isinstance(value, ModuleType):
        version = get_module_version(value.__name__)
        return (value.__name__, "", version) if version else None
    if not callable(value):
        return None
    module_name = str(getattr(value, "__module__", None) or type(value).__module__)
    version = get_module_version(module_name)
    if version is None:
        return None
    module = sys.modules.get(module_name)
    name = getattr(value, "__qualname__", None) or getattr(value, "__name__", None)
    if not isinstance(name, str):
        # A callable singleton, such as `scipy.stats.norm`.
        members = list(getattr(module, "__dict__", {}).items())
        name = next((key for key, member in members if member is value), "")
    target: Any = module
    for part in name.split("."):
        target = getattr(target, part, None)
    is_builtin_type = isinstance(value, type) and is_extension_type(value)
    return (module_name, name, version) if target is value or is_builtin_type else None


@singledispatch
def get_content(value: Any) -> tuple[Any, ...]:
    """The values that determine `value`. By default, those that pickling it would store."""
    if library_name := _get_library_name(value):
        return library_name
    if value is NotImplemented:
        return ("NotImplemented",)
    # This comes first, since it creates the empty `__dict__` of a `partial`, which is then pickled.
    has_attributes = hasattr(value, "__dict__")
    reducer = copyreg.dispatch_table.get(type(value))
    reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return _get_singleton_name(value, reduced)
    parts = [list(part) if isinstance(part, Iterator) else part for part in reduced]
    if len(parts) > 2 and isinstance(parts[2], dict):
        parts[2] = _drop_cached_properties(value, parts[2])
    if has_attributes and get_module_version(type(value).__module__) is None:
        # A user's `__getstate__` may omit attributes that the object's methods read.
        parts.append(get_attributes(value))
    return type(value), *parts


def _get_singleton_name(value: Any, name: str) -> tuple[str, str, str]:
    """For an object that pickles by name. SciPy's ufuncs do not say where they are defined."""
    module_name = getattr(value, "__module__", None) or "scipy.special"
    version = get_module_version(module_name)
    if version is None or getattr(sys.modules.get(module_name), name, None) is not value:
        raise UnknownContentError(f"Cannot hash the content of {name}.")
    return module_name, name, version


def get_attributes(value: Any) -> list[tuple[str, Any]]:
    """An object's instance attributes by name, without the values of its cached properties."""
    return _drop_cached_properties(value, vars(value))


def _drop_cached_properties(value: Any, state: dict[str, Any]) -> list[tuple[str, Any]]:
    return [
        (name, state[name])
        for name in sorted(state)
        if not isinstance(getattr(type(value), name, None), cached_property)
    ]


@get_content.register(dict)
@get_content.register(MappingProxyType)
def _get_mapping_content(mapping: Any) -> tuple[Any, ...]:
    default_factory = getattr(mapping, "default_factory", None)
    attributes = get_attributes(mapping) if hasattr(mapping, "__dict__") else None
    return type(mapping), default_factory, attributes, list(mapping.items())


@get_content.register(np.ndarray)
@get_content.register(np.generic)
def _get_array_content(array: Any) -> tuple[Any, ...]:
    if array.dtype.hasobject:
        values = array.tolist()
    else:
        values = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
    mask = np.ma.getmaskarray(array) if isinstance(array, np.ma.MaskedArray) else None
    return type(array), str(array.dtype), array.shape, values, mask


@get_content.register(pd.DataFrame)
def _get_frame_content(frame: pd.DataFrame) -> tuple[Any, ...]:
    columns = [column.array for _, column in frame.items()]
    return type(frame), frame.index, frame.columns, frame.attrs, columns


@get_content.register(pd.Categorical)
def _get_categorical_content(values: pd.Categorical) -> tuple[Any, ...]:
    return type(values), values.categories, values.ordered, values.codes


@get_content.register(pd.Index)
@get_content.register(pd.api.extensions.ExtensionArray)
def _get_column_content(values: Any) -> tuple[Any, ...]:
    names = list(getattr(values, "names", ()))
    categories = getattr(values, "categories", None)
    return type(values), str(values.dtype), names, categories, np.asarray(values)


@get_content.register(PurePath)
def _reject_path(path: PurePath) -> tuple[Any, ...]:
    raise UnknownContentError(f"The file {path} can change while its path does not.")


get_content.register(CodeType, describe_code)


@get_content.register(CellType)
def _get_cell_content(cell: CellType) -> tuple[Any, ...]:
    try:
        return "cell", cell.cell_contents
    except ValueError:
        return ("empty cell",)


@get_content.register(FunctionType)
def _get_function_content(function: FunctionType) -> tuple[Any, ...]:
    if library_name := _get_library_name(function):
        return library_name
    # A closure from a library's factory or decorator may hold a user's values, unlike its globals.
    return describe_function(function, get_module_version(get_module_name(function)))


def describe_function(function: FunctionType, version: str | None) -> tuple[Any, ...]:
    """A function's content. Its module's `version`, if given, stands for its globals."""
    defaults = function.__defaults__ or (), function.__kwdefaults__ or {}
    environment = version or (_resolve_globals(function), _resolve_imports(function))
    return function.__code__, defaults, function.__closure__, vars(function), environment


def list_dependencies(function: FunctionType) -> list[Any]:
    """The values that a function reads from its globals and closure."""
    cells = [value for cell in function.__closure__ or () for value in get_content(cell)[1:]]
    return [*_resolve_globals(function).values(), *cells]


def _resolve_globals(function: FunctionType) -> dict[tuple[str, ...], Any]:
    """Each global that is read. Of a module without a version, only the attributes read."""
    is_user_code = is_user_module(get_module_name(function))
    resolved = {}
    for path in find_references(function.__code__).paths:
        if path[0] not in function.__globals__:
            if is_user_code:
                _reject_external_input(path[:1])
            continue
        value = function.__globals__[path[0]]
        length = 1
        while length < len(path) and _is_hashed_by_attribute(value):
            value = getattr(value, path[length], None)
            length += 1
        if type(value) is list and path[length:] == ("append",):
            # Appending to a list does not read its content.
            continue
        if is_user_code and (library_name := _get_library_name(value)):
            module_name, name, _ = library_name
            names = (name, *path[length:])
            # The catalog's files are pinned by checksum.
            if not (module_name.startswith("cogfit.datasets") and "load" in names):
                _reject_external_input(names)
        resolved[path[:length]] = value
    return resolved


def _is_hashed_by_attribute(value: Any) -> bool:
    if not isinstance(value, ModuleType):
        return False
    # These two packages re-export the theories, which have no version.
    is_facade = value.__name__ in ("cogfit", "cogfit.models")
    return is_facade or get_module_version(value.__name__) is None


def _reject_external_input(names: tuple[str, ...]) -> None:
    if name := next(filter(_EXTERNAL_INPUT.fullmatch, names), None):
        raise UnknownContentError(f"The result of `{name}` is not determined by the code.")


def _resolve_imports(function: FunctionType) -> list[Any]:
    """For each import statement in a function: a version, or the attributes that it may read."""
    references = find_references(function.__code__)
    resolved: list[Any] = []
    for name in references.imports:
        absolute_name = resolve_name(name, function.__globals__.get("__package__"))
        if version := get_module_version(absolute_name):
            if is_user_module(get_module_name(function)):
                _reject_external_input(tuple(references.names))
            resolved.append(version)
            continue
        module = import_module(absolute_name)
        if hasattr(module, "__path__"):
            # `from package import submodule` has not run yet.
            for attribute in sorted(references.names - vars(module).keys()):
                with suppress(ModuleNotFoundError):
                    import_module(f"{absolute_name}.{attribute}")
        resolved.append(module)
    return resolved


@get_content.register(ModuleType)
def _get_module_content(module: ModuleType) -> tuple[Any, ...]:
    if library_name := _get_library_name(module):
        return library_name
    if not str(getattr(module, "__file__", None) or ".py").endswith(".py"):
        raise UnknownContentError(f"The extension module {module.__name__} has no version.")
    return "module", [item for item in get_attributes(module) if not item[0].startswith("__")]


@get_content.register(type)
def _get_class_content(cls: type) -> tuple[Any, ...]:
    if library_name := _get_library_name(cls):
        return library_name
    if is_extension_type(cls):
        raise UnknownContentError(f"The extension type {cls.__name__} has no version.")
    return "class", cls.__name__, type(cls), cls.__bases__, list_class_members(cls)


def _register_wrapper(kind: type, get_parts: Callable[[Any], Any]) -> None:
    get_content.register(kind, lambda wrapper: (type(wrapper), get_parts(wrapper)))


_register_wrapper(MethodType, lambda method: (method.__func__, method.__self__))
_register_wrapper(staticmethod, lambda method: method.__func__)
_register_wrapper(classmethod, lambda method: method.__func__)
_register_wrapper(property, lambda member: (member.fget, member.fset, member.fdel))
_register_wrapper(cached_property, lambda member: member.func)
_register_wrapper(TypeAliasType, lambda alias: alias.__value__)
_register_wrapper(TypeVar, lambda variable: variable.__name__)
_register_wrapper(
    LRU_CACHE_TYPE, lambda memoized: _get_library_name(memoized) or memoized.__wrapped__
)


register_memoizer(
    LRU_CACHE_TYPE,
    lambda memoized: MemoizerState(memoized.__wrapped__, memoized.cache_info().currsize == 0),
)
