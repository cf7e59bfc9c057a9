"""Imports PyTensor's Numba back end, even if `base_compiledir` is not writable.

`pytensor.link.numba.cache` creates a directory at import, and raises if it cannot. That setting
is immutable, so the fallback writes to PyTensor's private table of settings.
"""

import atexit
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytensor


@contextmanager
def _use_temporary_compile_directory() -> Iterator[None]:
    temporary_directory = tempfile.mkdtemp(prefix="cogfit-")
    atexit.register(shutil.rmtree, temporary_directory, ignore_errors=True)
    setting = pytensor.config._config_var_dict["base_compiledir"]
    original_directory = setting.val
    setting.val = Path(temporary_directory)
    try:
        yield
    finally:
        setting.val = original_directory


try:
    import pytensor.link.numba.cache
except OSError:
    with _use_temporary_compile_directory():
        import pytensor.link.numba.cache
