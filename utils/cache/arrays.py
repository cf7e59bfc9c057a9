"""A disk cache of expensive functions that return arrays, keyed by content."""

from collections.abc import Callable, Mapping
from functools import cache
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from cogfit.utils.cache.files import get_prepared_directory, read_cache_entry, write_cache_entry
from cogfit.utils.cache.hashing import hash_content_or_none
from cogfit.utils.cache.provenance import is_source_unchanged

LIBRARIES = ("cogfit", "pymc", "pytensor", "nutpie", "arviz", "numba", "numpy")


@cache
def get_library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


def cached(
    compute: Callable[..., dict[str, np.ndarray]], *arguments: Any, uses: tuple[Any, ...] = ()
) -> dict[str, np.ndarray]:
    """Return `compute(*arguments)`, from the disk cache if it has been computed before.

    The key covers the arguments, the code of `compute`, and the globals and functions that it
    refers to, recursively. If any of these cannot be hashed, `compute` runs at every call.

    Parameters
    ----------
    compute : callable
        A deterministic top-level function that returns a dict of arrays.
    *arguments
        Its positional arguments.
    uses : tuple, optional
        Further values for the key, which `compute` depends on but does not refer to.

    Returns
    -------
    dict of str to numpy.ndarray

    Examples
    --------
    >>> def compute_squares(count):
    ...     return {"squares": np.arange(count) ** 2}
    >>> cached(compute_squares, 4)
    {'squares': array([0, 1, 4, 9])}
    """
    if not getattr(compute, "__qualname__", "").isidentifier():
        raise TypeError(
            f"{compute!r} may depend on more than its arguments. Give `cached` a top-level "
            "function, and pass it everything that it reads."
        )
    return cache_on_disk(compute, uses)(*arguments)


def cache_on_disk(
    compute: Callable[..., dict[str, np.ndarray]], uses: tuple[Any, ...] = ()
) -> Callable[..., dict[str, np.ndarray]]:
    """`cached` for a batch of calls: the code and globals of `compute` are hashed once, now."""
    code_key = hash_content_or_none(compute, uses)

    def load_or_compute(*arguments: Any) -> dict[str, np.ndarray]:
        key = code_key and hash_content_or_none(code_key, arguments)
        if key is None or not is_source_unchanged():
            return _convert_to_arrays(compute(*arguments))
        path = get_prepared_directory() / f"{compute.__name__.strip('_')}-{key[:32]}.npz"
        if (arrays := read_arrays(path)) is None:
            arrays = _convert_to_arrays(compute(*arguments))
            write_arrays(path, arrays)
        return arrays

    return load_or_compute


def _convert_to_arrays(values: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Give a cache miss the same types as a cache hit."""
    return {name: np.asarray(value) for name, value in values.items()}


def read_arrays(path: Path) -> dict[str, np.ndarray] | None:
    payload = read_cache_entry(path)
    if payload is None:
        return None
    with np.load(BytesIO(payload)) as stored:
        return dict(stored)


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    has_objects = any(np.asarray(array).dtype.hasobject for array in arrays.values())
    if has_objects or not is_source_unchanged():
        return
    buffer = BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    write_cache_entry(path, buffer.getvalue())
