"""Open a data frame, files or a directory as grids of unparsed cells."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Protocol

import pandas as pd
import pyarrow as pa

from cogfit.datasets.io import files
from cogfit.datasets.io.decoding import is_unicode
from cogfit.datasets.io.formats import get_suffix, read_grid
from cogfit.datasets.io.headers import HEADER_SEARCH_ROWS, HeaderRule, MissingHeaderError
from cogfit.datasets.io.options import ReadOptions
from cogfit.datasets.table import WARNING_PREFIX
from cogfit.utils.errors import InputError, format_names


class ArrowFrame(Protocol):
    """A Polars or Arrow table, or any other with Arrow's stream interface."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


type FilePath = str | os.PathLike[str]
type TableSource = pd.DataFrame | ArrowFrame | FilePath | Sequence[FilePath]

FRAME_NAME = "DataFrame"
# Shorter files may be identical by chance.
MIN_COPY_ROWS = 10


@dataclass
class Source:
    """The grids of one input, by file path, and what opening them revealed."""

    name: str
    grids: dict[str, pd.DataFrame] = field(default_factory=dict)
    paths: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    has_semicolons: bool = False

    def is_aborted(self, row_count: int) -> bool:
        """Whether a file with `row_count` rows has under half of the usual number."""
        return 2 * row_count < median(len(grid) for grid in self.grids.values())

    def add_warning(self, problem: str, paths: Sequence[Path]) -> None:
        if paths:
            names = format_names((path.name for path in paths), 8)
            self.notes.append(f"{WARNING_PREFIX}{problem} ({len(paths):,}): {names}")


def is_frame(source: object) -> bool:
    return hasattr(source, "__arrow_c_stream__")


def convert_to_pandas(frame: object) -> pd.DataFrame:
    return frame if isinstance(frame, pd.DataFrame) else pa.table(frame).to_pandas()


def open_source(source: TableSource, rule: HeaderRule, options: ReadOptions) -> Source:
    if is_frame(source):
        frame = convert_to_pandas(source)
        files.require_row_limit(FRAME_NAME, len(frame))
        return Source(FRAME_NAME, {FRAME_NAME: _expose_index(frame)})
    names = [source] if isinstance(source, str | os.PathLike) else source
    paths = [Path(name) for name in names]  # type: ignore[union-attr]
    if not paths:
        raise InputError("The list of files is empty. Check the glob pattern that produced it.")
    data_files, other_entries = files.list_files(paths)
    opened = Source(format_names((path.resolve().name for path in paths), 2), paths=data_files)
    files.enforce_limits(opened.name, data_files)
    _read_files(opened, rule, options)
    opened.add_warning("files not read, being of no known table format", other_entries)
    _check_copies(opened, options)
    return opened


def _expose_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a shallow copy, with each named level of the index as a column too."""
    levels = [name for name in frame.index.names if isinstance(name, str) and name not in frame]
    columns = {name: frame.index.get_level_values(name).array for name in levels}
    return frame.set_axis(frame.index.to_flat_index()).assign(**columns)


def _read_files(source: Source, rule: HeaderRule, options: ReadOptions) -> None:
    """Fill `source.grids`. Skip a file without trials if it is short, or of another format."""
    headerless = {}
    errors = []
    encodings: dict[str, list[str]] = {}
    for path in source.paths:
        try:
            grid = read_grid(path, rule, options)
        except MissingHeaderError as error:
            headerless[path] = error
        except InputError as error:
            errors.append(error)
        else:
            source.grids[str(path)] = grid.cells
            source.has_semicolons |= grid.separator == ";"
            encodings.setdefault(grid.encoding, []).append(path.name)
    suffixes = {get_suffix(Path(name)) for name in source.grids}
    for path, problem in headerless.items():
        is_short = suffixes and problem.row_count < HEADER_SEARCH_ROWS
        is_aborted = is_short and source.is_aborted(problem.row_count)
        if not (is_aborted or (suffixes and get_suffix(path) not in suffixes)):
            errors.append(problem)
    if errors:
        more = [f"{len(errors) - 5:,} more files cannot be read."] if len(errors) > 5 else []
        raise InputError("\n".join([*map(str, errors[:5]), *more])) from errors[0].__cause__
    source.add_warning(f"files left out, having no column {rule.names[0]!r}", list(headerless))
    source.notes += [
        f"Encoding: {encoding} for {format_names(names, 3)}. If names look wrong, use --encoding"
        for encoding, names in encodings.items()
        if encoding and not is_unicode(encoding)
    ]


def _check_copies(source: Source, options: ReadOptions) -> None:
    """Raise for identical files if one is evidently a copy, and otherwise warn."""
    for group in files.group_identical_files([Path(name) for name in source.grids]):
        if options.subject_from == "column" or files.has_copy_name(group):
            raise InputError(
                f"{format_names(group, 4)} are identical, so their trials would count twice. "
                "Remove the copy, or list the files to read."
            )
        if len(source.grids[str(group[0])]) >= MIN_COPY_ROWS:
            source.add_warning("identical files", group)
