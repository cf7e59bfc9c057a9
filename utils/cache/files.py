"""The files of every cache: their directories and names, and checksummed reads and writes."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from cogfit.utils.cache.directory import get_cache_directory

_CHECKSUM_SIZE = hashlib.sha256().digest_size
KEY_PATTERN = "[0-9a-f]{32}"
_PARTIAL_FILE_PATTERN = r"\.partial-[0-9a-f]{12}\.\w+"


@dataclass(frozen=True)
class CacheDirectory:
    """A directory of entries that can be rebuilt. `pattern` matches their file names."""

    title: str
    path: Path
    pattern: str

    def list_files(self) -> list[Path]:
        with suppress(OSError):
            return [
                path
                for path in self.path.iterdir()
                if re.fullmatch(f"{self.pattern}|{_PARTIAL_FILE_PATTERN}", path.name)
                and path.is_file()
            ]
        return []


def get_jobs_directory() -> Path:
    return get_cache_directory() / "jobs"


def get_prepared_directory() -> Path:
    return get_cache_directory() / "prepared"


def list_array_directories() -> list[CacheDirectory]:
    return [
        CacheDirectory("finished fits", get_jobs_directory(), rf"{KEY_PATTERN}\.npz"),
        CacheDirectory("prepared arrays", get_prepared_directory(), rf"\w*-{KEY_PATTERN}\.npz"),
    ]


def _compute_checksum(path: Path, payload: bytes) -> bytes:
    # Including the file name makes an entry invalid under any other key.
    checksum = hashlib.sha256(path.name.encode())
    checksum.update(payload)
    return checksum.digest()


def read_cache_entry(path: Path) -> bytes | None:
    """The payload at `path`, or None if it is missing, unreadable or damaged."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    payload = content[:-_CHECKSUM_SIZE]
    return payload if content[-_CHECKSUM_SIZE:] == _compute_checksum(path, payload) else None


def write_cache_entry(path: Path, payload: bytes) -> None:
    """Write `payload` atomically. Does nothing if the directory is full or read-only."""
    partial_path = path.with_name(f".partial-{uuid4().hex[:12]}{path.suffix}")
    try:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            # The checksum makes `fsync` unnecessary: a first fit writes hundreds of entries.
            partial_path.write_bytes(payload + _compute_checksum(path, payload))
            partial_path.replace(path)
    finally:
        with suppress(OSError):
            partial_path.unlink()
