"""Which modules a cache key identifies by version, and those versions.

Installed libraries and cogfit's core have a version. Theories, kernels and users' modules have
none: `hashing` follows their loaded code.
"""

import hashlib
import re
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

NUMERICAL_LIBRARIES = (
    *("arviz", "llvmlite", "numba", "numpy", "nutpie"),
    *("pandas", "pymc", "pytensor", "scipy", "xarray"),
)
# Every other subpackage of `cogfit.models` holds theories.
_CORE_MODEL_PACKAGES = ("kernel", "likelihood", "parameters", "responses")


def _list_source_files() -> dict[str, Path]:
    """The source files that a fit depends on, by module name."""
    files = {}
    for package in ("cogfit.utils", "cogfit.datasets", "cogfit.models", "cogfit.inference"):
        spec = find_spec(package)
        for directory in (spec and spec.submodule_search_locations) or ():
            for path in sorted(Path(directory).rglob("*.py")):
                parts = path.relative_to(directory).with_suffix("").parts
                files[".".join([package, *parts])] = path
    return files


def _read_file_stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_mtime_ns, status.st_size
    return None


# Read at import, so that they describe the loaded code.
_SOURCE_FILES = {name: path for name, path in _list_source_files().items() if path.is_file()}
_STAMPS = {name: _read_file_stamp(path) for name, path in _SOURCE_FILES.items()}
_DIGESTS = {
    name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in _SOURCE_FILES.items()
}
_THEORY_PACKAGES = tuple(
    name.removesuffix("__init__")
    for name in _SOURCE_FILES
    if (match := re.fullmatch(r"cogfit\.models\.(\w+)\.__init__", name))
    and match[1] not in _CORE_MODEL_PACKAGES
)


def get_source_digest(module_name: str) -> str | None:
    """The digest of a cogfit module's file; None for other modules, or if edited since import."""
    path = _SOURCE_FILES.get(module_name)
    if path is None or _read_file_stamp(path) != _STAMPS[module_name]:
        return None
    return _DIGESTS[module_name]


def is_source_unchanged() -> bool:
    """False after an edit to cogfit, when lazily imported modules may be of either version."""
    return all(map(get_source_digest, _SOURCE_FILES))


def is_cogfit_module(module_name: str) -> bool:
    return module_name.partition(".")[0] == "cogfit"


def _is_core_module(module_name: str) -> bool:
    if module_name.endswith("_kernel") or f"{module_name}.".startswith(_THEORY_PACKAGES):
        return False
    return is_cogfit_module(module_name)


def _combine_versions(module_names: list[str]) -> str:
    parts = [(name, _DIGESTS[name]) for name in module_names]
    libraries = [get_module_version(name) for name in NUMERICAL_LIBRARIES]
    return hashlib.sha256(repr((parts, libraries, sys.version_info)).encode()).hexdigest()


@cache
def hash_source_code() -> str:
    """The digest of cogfit's source at import, and of the numerical libraries' versions."""
    return _combine_versions(list(_DIGESTS))


@cache
def _get_core_version() -> str:
    core_modules = filter(_is_core_module, _DIGESTS)
    return _combine_versions([name for name in core_modules if ".inference." not in name])


def get_module_version(module_name: str) -> str | None:
    """The version of the library that owns a module, or None if its code must be hashed."""
    if not is_cogfit_module(module_name):
        return _get_package_version(module_name.partition(".")[0])
    if not _is_core_module(module_name):
        return None
    if module_name.startswith(("cogfit.utils", "cogfit.datasets", "cogfit.models.")):
        return _get_core_version()
    return hash_source_code()


def is_user_module(module_name: str) -> bool:
    return not is_cogfit_module(module_name) and get_module_version(module_name) is None


@cache
def _get_package_version(package: str) -> str | None:
    try:
        spec = find_spec(package) if package.isidentifier() and package != "__main__" else None
    except ValueError:
        return None
    if spec is None:
        return None
    if spec.origin in ("built-in", "frozen"):
        return _format_python_version()
    locations = [*(spec.submodule_search_locations or ()), spec.origin]
    if locations[0] is None:
        return None
    path = Path(locations[0])
    if package in sys.stdlib_module_names and _is_in_python_installation(path):
        return _format_python_version()
    metadata = _find_metadata_directory(path)
    loaded_version = getattr(sys.modules.get(package), "__dict__", {}).get("__version__")
    if metadata is None:
        is_installed = path.parent.name in ("site-packages", "dist-packages")
        return str(loaded_version) if is_installed and loaded_version else None
    version = metadata.stem
    if isinstance(loaded_version, str) and not version.endswith(loaded_version):
        version += f" loaded as {loaded_version}"
    if (metadata / "direct_url.json").exists():
        # An install from a directory or repository can change without a new version number.
        version += hashlib.sha256(_read_record(metadata).encode()).hexdigest()
    return version


def _format_python_version() -> str:
    return f"python {tuple(sys.version_info)}"


def _is_in_python_installation(path: Path) -> bool:
    directories = (sysconfig.get_path("stdlib"), Path(sys.base_prefix, "DLLs"))
    return any(path.is_relative_to(directory) for directory in directories)


@cache
def _list_metadata_directories(site_directory: Path) -> list[Path]:
    return sorted(site_directory.glob("*.dist-info"))


def _read_record(metadata: Path) -> str:
    with suppress(OSError):
        return "\n" + (metadata / "RECORD").read_text(encoding="utf-8")
    return ""


def _find_metadata_directory(path: Path) -> Path | None:
    """The `.dist-info` of the package at `path`. Much faster than `importlib.metadata`."""
    candidates = _list_metadata_directories(path.parent)
    for metadata in candidates:
        if metadata.name.lower().startswith(f"{path.stem.lower()}-"):
            return metadata
    entry = f"\n{path.name}/" if path.is_dir() else f"\n{path.name},"
    return next((metadata for metadata in candidates if entry in _read_record(metadata)), None)
