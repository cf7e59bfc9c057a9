"""A disk cache for Numba, with one checksummed file for each key and signature.

Numba's own cache watches only the defining file, raises if its directory is damaged or full, and
numbers its data files through an index that concurrent processes can corrupt. Its replacement
implements Numba's private cache interface, and serializes a `CompileResult` as Numba does.
"""

import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import config, types
from numba.core import serialize, sigutils
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from cogfit.models.kernel.cache_directories import get_machine_code_directory
from cogfit.utils.cache.files import read_cache_entry, write_cache_entry
from cogfit.utils.cache.hashing import hash_content
from cogfit.utils.cache.provenance import get_module_version

_COMPILER_PACKAGES = ("builtins", "llvmlite", "numba", "numpy", "pytensor", "scipy")
_COMPILER_SETTINGS = (
    *("BOUNDSCHECK", "DEBUGINFO_DEFAULT", "ENABLE_AVX"),
    *("LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE"),
)


def _describe_type(numba_type: types.Type | None) -> Any:
    if isinstance(numba_type, types.BaseTuple):
        # The text of a named tuple's type omits the order of its fields.
        fields = getattr(numba_type, "fields", None)
        return str(numba_type), fields, [_describe_type(item) for item in numba_type]
    return str(numba_type)


def _has_recursive_call(library: Any) -> bool:
    """Numba leaves such a call unresolved in code that it loads from disk, which then crashes."""
    variables = library._final_module.global_variables
    return any(variable.name.startswith(".numba.unresolved$") for variable in variables)


class MachineCodeCache(NullCache):
    """Replaces a dispatcher's `_cache`. `key` must cover all the code that it reaches."""

    def __init__(self, key: str) -> None:
        self.key = key

    def _get_path(self, signature: Any, codegen: Any) -> Path | None:
        argument_types, return_type = sigutils.normalize_signature(signature)
        description = [_describe_type(item) for item in (*argument_types, return_type)]
        if "0x" in repr(description):
            # The type of a function argument names it by its address.
            return None
        versions = [get_module_version(name) for name in _COMPILER_PACKAGES]
        settings = [repr(getattr(config, name, None)) for name in _COMPILER_SETTINGS]
        name = hash_content(self.key, description, codegen.magic_tuple(), versions, settings)
        return get_machine_code_directory() / f"{name[:32]}.bin"

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        target_context.refresh()
        path = self._get_path(signature, target_context.codegen())
        payload = read_cache_entry(path) if path else None
        if payload is not None:
            # An intact entry can still name a class or module that this process lacks.
            with suppress(pickle.UnpicklingError, ImportError, AttributeError):
                return CompileResult._rebuild(target_context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, result: CompileResult) -> None:
        # Object mode and dynamic globals refer to this process's memory.
        if result.objectmode or result.lifted or result.library.has_dynamic_globals:
            return
        if _has_recursive_call(result.library):
            return
        if path := self._get_path(signature, result.codegen):
            with suppress(pickle.PicklingError, TypeError):
                write_cache_entry(path, serialize.dumps(result._reduce()))
