"""Staged writes to an output directory, which preserve input files and earlier results."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from cogfit.utils.errors import InputError

# Lists the files of the latest run, so that the next run can archive all of them.
MANIFEST = ".cogfit-files"

_input_paths: ContextVar[tuple[Path, ...]] = ContextVar("input_paths", default=())


@contextmanager
def protect_input_files(paths: Iterable[str | os.PathLike[str]]) -> Iterator[None]:
    """Within the block, `stage_output_directory` neither moves nor overwrites these files."""
    with _input_paths.set((*_input_paths.get(), *(Path(path).absolute() for path in paths))):
        yield


def is_input_file(path: Path) -> bool:
    """Whether `path` is a protected file, through any equivalent path or symlink."""
    return any(_is_same_file(path, input_path) for input_path in _input_paths.get())


def _is_same_file(first: Path, second: Path) -> bool:
    with suppress(OSError):
        return first.samefile(second)
    return False


def reject_input_directory(output_directory: Path, sources: Iterable[str]) -> None:
    """Raise if `output_directory` is one of `sources`, all of whose tables are read as input."""
    for source in sources:
        if Path(source).is_dir() and _is_same_file(output_directory, Path(source)):
            raise InputError(
                f"--out writes into the input directory {source}, where the next run would read "
                f"the output as input. Write to another, such as {Path(source, 'results')}."
            )


def reject_output_collisions(output_directory: Path, output_names: Collection[str]) -> None:
    """Raise if a protected file in `output_directory` has one of the `output_names`."""
    for path in output_directory.glob("*"):
        if path.name.casefold() in output_names and is_input_file(path):
            raise InputError(
                f"The input file {path} has the name of a result. Choose another directory for "
                "--out, or rename the file."
            )


@contextmanager
def _open_staging_directory(output_directory: Path) -> Iterator[Path]:
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial-", dir=output_directory) as staging_directory:
            yield Path(staging_directory)
    except OSError as error:
        raise InputError(
            f"Cannot write to {output_directory} ({error.strerror or error}). Free some space, "
            "close its files, or choose another directory. Earlier results are intact."
        ) from error


def require_writable(output_directory: Path) -> None:
    """Raise if `output_directory` cannot be written. Call it before any expensive work."""
    with _open_staging_directory(output_directory):
        pass


@contextmanager
def stage_output_directory(output_directory: Path) -> Iterator[Path]:
    """Yield an empty subdirectory, whose files move to `output_directory` on success."""
    with _open_staging_directory(output_directory) as staging_directory:
        yield staging_directory
        input_names = {
            path.name.casefold() for path in output_directory.iterdir() if is_input_file(path)
        }
        _rename_collisions(staging_directory, input_names)
        names = sorted(path.name for path in staging_directory.iterdir())
        manifest = output_directory / MANIFEST
        previous_names = (
            manifest.read_text(encoding="utf-8").splitlines() if manifest.exists() else []
        )
        # An earlier result that served as input stays listed, for a later run to move.
        retained_names = [name for name in previous_names if name.casefold() in input_names]
        (staging_directory / MANIFEST).write_text(
            "\n".join(names + retained_names), encoding="utf-8"
        )
        names.append(MANIFEST)
        _archive_files(
            output_directory, {name.casefold() for name in names + previous_names} - input_names
        )
        for name in names:
            (staging_directory / name).replace(output_directory / name)


def _rename_collisions(staging_directory: Path, input_names: Collection[str]) -> None:
    """Give a numbered name to each new file that has the name of an input file."""
    for path in sorted(staging_directory.iterdir()):
        if path.name.casefold() in input_names:
            candidates = (path.with_stem(f"{path.stem}_{number}") for number in count(2))
            target = next(
                candidate
                for candidate in candidates
                if not candidate.exists() and candidate.name.casefold() not in input_names
            )
            path.replace(target)
            print(f"{path.name} is an input file, so the result is {target.name}", file=sys.stderr)


def _archive_files(output_directory: Path, names: Collection[str]) -> None:
    """Move the files with these casefolded `names` to `earlier/N/`: all of them, or none."""
    paths = [path for path in output_directory.iterdir() if path.name.casefold() in names]
    if not paths:
        return
    candidates = (output_directory / "earlier" / str(number) for number in count(1))
    archive = next(path for path in candidates if not path.exists())
    archive.mkdir(parents=True)
    try:
        for path in paths:
            path.replace(archive / path.name)
    except OSError:
        # Windows cannot move a file that another program has open.
        for path in archive.iterdir():
            path.replace(output_directory / path.name)
        archive.rmdir()
        raise
    print(f"Earlier results were moved to {archive}", file=sys.stderr)
