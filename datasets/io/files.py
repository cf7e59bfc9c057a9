"""List the files to read, enforce the size limits, and find copies among them."""

import hashlib
import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path

from cogfit.datasets.io import formats
from cogfit.datasets.io.decoding import MAX_TEXT_BYTES, read_bytes
from cogfit.datasets.io.formats import FORMATS_BY_SUFFIX, get_format, get_stem, get_suffix
from cogfit.utils.errors import InputError, format_names

MAX_WORKBOOK_BYTES = 50 * 2**20
MAX_TRIALS = 20_000_000


def list_files(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Expand directories. Return the data files, and the directories' other entries."""
    files = []
    other_entries = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        if not path.is_dir():
            files.append(path)
            continue
        # Excel's lock files begin with "~$".
        entries = [item for item in sorted(path.iterdir()) if not item.name.startswith((".", "~$"))]
        tables = [e for e in entries if get_suffix(e) in FORMATS_BY_SUFFIX and not e.is_dir()]
        if not tables:
            raise InputError(
                f"{path} contains no file ending in {format_names(FORMATS_BY_SUFFIX, 20)}. "
                "Subdirectories are not searched: list their files."
            )
        files += tables
        other_entries += sorted(set(entries) - set(tables))
    if len({file.resolve() for file in files}) < len(files):
        raise InputError("A file is listed twice, so its trials would count twice. List it once.")
    return files, other_entries


def enforce_limits(name: str, files: Sequence[Path]) -> None:
    """Raise for too many bytes or rows, before any file is parsed."""
    workbooks = [file for file in files if get_format(file) is formats.WORKBOOK]
    _require_size(name, sum(file.stat().st_size for file in workbooks), MAX_WORKBOOK_BYTES)
    _require_size(name, sum(file.stat().st_size for file in files), MAX_TEXT_BYTES)
    byte_count = 0
    row_count = 0
    for file in files:
        try:
            file_bytes, file_rows = _measure_file(file)
        except (OSError, EOFError, ValueError, zlib.error) as error:
            raise formats.make_read_error(file, error) from error
        byte_count += file_bytes
        row_count += file_rows
        _require_size(name, byte_count, MAX_TEXT_BYTES)
        require_row_limit(name, row_count)


def _measure_file(path: Path) -> tuple[int, int]:
    """Count the bytes of decompressed text, and the rows, where that needs no parsing."""
    file_format = get_format(path)
    if file_format in (formats.PARQUET, formats.FEATHER):
        from pyarrow import dataset

        return 0, dataset.dataset(path, format=file_format.name.lower()).count_rows()
    if file_format not in (formats.TEXT, formats.JSON):
        return 0, 0
    content = read_bytes(path)
    if file_format is formats.JSON:
        return len(content), content.count(b"{")
    return len(content), (content.count(b"\n") or content.count(b"\r")) - 1


def _require_size(name: str, byte_count: int, limit: int) -> None:
    if byte_count > limit:
        raise InputError(
            f"{name}: over the limit of {limit // 2**20} MB. Save only the columns that you need "
            "as CSV, or merge equal trials into a `count` column."
        )


def require_row_limit(name: str, row_count: int) -> None:
    if row_count > MAX_TRIALS:
        raise InputError(f"{name} has over {MAX_TRIALS:,} rows. Fit it in parts.")


def group_identical_files(files: Sequence[Path]) -> list[list[Path]]:
    """Return each group of two or more files with the same bytes."""
    if len(files) < 2:
        return []
    groups = defaultdict(list)
    for path in files:
        with path.open("rb") as file:
            groups[hashlib.file_digest(file, "sha256").digest()].append(path)
    return [group for group in groups.values() if len(group) > 1]


def has_copy_name(files: Sequence[Path]) -> bool:
    """Whether one name contains another, as "s01 - Copy" and "s01 (1)" contain "s01"."""
    return any(
        first in second and re.search(rf"(?<![^\W_]){re.escape(first)}(?![^\W_])", second)
        for first, second in permutations(map(get_stem, files), 2)
    )
