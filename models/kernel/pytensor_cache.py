"""Replacements for PyTensor's disk caches, patched in while it compiles cogfit's graphs.

PyTensor's caches raise if a file is truncated or the disk is full, and have no extension point.
"""

import hashlib
import linecache
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numba
from pytensor.link import utils as link_utils
from pytensor.link.numba import cache as numba_cache
from pytensor.link.numba.dispatch import basic as numba_dispatch

from cogfit.models.kernel.machine_code import MachineCodeCache
from cogfit.utils.cache.hashing import hash_content

_numba_njit = numba_dispatch.numba_njit


def jit_generated_function(*arguments: Any, cache: bool = False, **options: Any) -> Any:
    """PyTensor's `numba_njit`, with `MachineCodeCache` under the key that PyTensor registered."""
    dispatcher = _numba_njit(*arguments, **options)
    if not cache or numba.config.DISABLE_JIT:
        return dispatcher
    if key := numba_cache.CACHED_SRC_FUNCTIONS.get(dispatcher.py_func):
        target_options = sorted(dispatcher.targetoptions.items())
        full_key = hash_content(key, dispatcher.py_func.__code__.co_code, target_options)
        dispatcher._cache = MachineCodeCache(full_key)
    return dispatcher


def _register_source(source: str) -> str:
    """Make generated source available to `inspect` and tracebacks without writing a file."""
    filename = f"<pytensor-{hashlib.sha256(source.encode()).hexdigest()[:32]}>"
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    return filename


@contextmanager
def redirect_pytensor_caches() -> Iterator[None]:
    """Patch PyTensor's module attributes for the duration of the block."""
    replacements = [
        (numba_dispatch, "numba_njit", jit_generated_function),
        (link_utils, "write_generated_src", _register_source),
        (numba_cache, "write_generated_src", _register_source),
    ]
    with ExitStack() as stack:
        for module, name, replacement in replacements:
            stack.callback(setattr, module, name, getattr(module, name))
            setattr(module, name, replacement)
        yield
