"""The directories of compiled code, under PyTensor's `base_compiledir`, and the list of caches."""

from pathlib import Path

import pytensor

from cogfit.utils.cache.files import KEY_PATTERN, CacheDirectory, list_array_directories


def get_graphs_directory() -> Path:
    return pytensor.config.base_compiledir / "cogfit"


def get_machine_code_directory() -> Path:
    return get_graphs_directory() / "numba"


def list_cache_directories() -> list[CacheDirectory]:
    """Every cache whose entries cogfit can rebuild."""
    directories = [
        *list_array_directories(),
        CacheDirectory("compiled graphs", get_graphs_directory(), rf"{KEY_PATTERN}\.pickle"),
        CacheDirectory("machine code", get_machine_code_directory(), rf"{KEY_PATTERN}\.bin"),
    ]
    # Release 0.1.0 had PyTensor write generated source there.
    sources_directory = get_graphs_directory() / "sources"
    if sources_directory.is_dir():
        directories.append(CacheDirectory("graph sources", sources_directory, r"m[0-9a-f]{64}\.py"))
    return directories
