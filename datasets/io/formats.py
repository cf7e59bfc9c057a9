"""Read one file, in the format that its extension names, as a grid of unparsed cells."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from python_calamine import CalamineWorkbook, SheetTypeEnum

from cogfit.datasets.io.decoding import identify_format, read_text
from cogfit.datasets.io.delimited import parse_delimited
from cogfit.datasets.io.headers import HeaderRule, list_leading_rows, split_header
from cogfit.datasets.io.json_records import is_json, parse_json
from cogfit.datasets.io.options import ReadOptions
from cogfit.utils.errors import InputError, format_names, make_unknown_name_error


@dataclass(frozen=True)
class Grid:
    """The cells below a header, indexed by row number. Only text has an encoding and separator."""

    cells: pd.DataFrame
    encoding: str = ""
    separator: str = ""


@dataclass(frozen=True)
class FileFormat:
    """A format's name for messages, its file extensions, and the function that reads it."""

    name: str
    suffixes: tuple[str, ...]
    read: Callable[[Path, HeaderRule, ReadOptions], Grid]


def _read_text_file(path: Path, rule: HeaderRule, options: ReadOptions) -> Grid:
    text, encoding = read_text(path, options.encoding)
    if get_format(path) is JSON or is_json(text):
        return Grid(_number_rows(path, parse_json(path, text, rule), rule), encoding)
    cells, separator = parse_delimited(path, text, rule)
    return Grid(cells, encoding, separator)


def _read_workbook(path: Path, rule: HeaderRule, options: ReadOptions) -> Grid:
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
        worksheets = {
            sheet.name: _read_worksheet(workbook, sheet.name)
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet
        }
    leading_rows = {name: list_leading_rows(cells) for name, cells in worksheets.items()}
    name = _select_worksheet(path, leading_rows, rule, options.worksheet)
    header_index = rule.find_row(leading_rows[name]) or 0
    return Grid(split_header(path, worksheets[name], header_index, rule))


def _read_worksheet(workbook: CalamineWorkbook, name: str) -> pd.DataFrame:
    """Read cells with their stored types. A workbook stores whole numbers as floats."""
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    rows = [
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
        for row in sheet.to_python(skip_empty_area=False)
    ]
    return pd.DataFrame(rows, dtype=object)


def _read_arrow_file(path: Path, rule: HeaderRule, options: ReadOptions) -> Grid:
    from pyarrow import dataset

    table = dataset.dataset(path, format=get_format(path).name.lower()).to_table()
    # Without pandas's metadata, a stored index is an ordinary column.
    return Grid(_number_rows(path, table.to_pandas(ignore_metadata=True), rule))


def _read_spss_file(path: Path, rule: HeaderRule, options: ReadOptions) -> Grid:
    return Grid(_number_rows(path, pd.read_spss(path), rule))


def _read_r_file(path: Path, rule: HeaderRule, options: ReadOptions) -> Grid:
    import rdata

    is_single = path.suffix.lower() == ".rds"
    objects = {path.stem: rdata.read_rds(path)} if is_single else rdata.read_rda(path)
    frames = {str(key): item for key, item in objects.items() if isinstance(item, pd.DataFrame)}
    headers = {name: [list(map(str, frame))] for name, frame in frames.items()}
    name = _select_worksheet(path, headers, rule, options.worksheet)
    return Grid(_number_rows(path, frames[name], rule))


def _select_worksheet(
    path: Path, leading_rows: Mapping[str, list[list[str]]], rule: HeaderRule, selected: str | None
) -> str:
    """Return the name of the one worksheet, or data frame, that has trials."""
    if selected is not None and selected not in leading_rows:
        raise make_unknown_name_error(f"worksheet of {path}", selected, leading_rows)
    candidates = list(leading_rows) if selected is None else [selected]
    names = [name for name in candidates if rule.find_row(leading_rows[name]) is not None]
    if not names:
        raise rule.make_error(path, [row for name in candidates for row in leading_rows[name]])
    if len(names) > 1:
        raise InputError(
            f"{path} has trials on {format_names(names)}. Select one with --worksheet NAME."
        )
    return names[0]


def _number_rows(path: Path, frame: pd.DataFrame, rule: HeaderRule) -> pd.DataFrame:
    """Index from 1 the rows of a format with named columns, which must include an expected one."""
    if not (rule.is_matrix or rule.match_names(frame)):
        error = rule.make_error(path, [list(map(str, frame))])
        error.row_count = len(frame)
        raise error
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


TEXT = FileFormat("delimited text", (".csv", ".tsv", ".txt", ".dat", ".iqdat"), _read_text_file)
JSON = FileFormat("JSON", (".json", ".jsonl", ".ndjson"), _read_text_file)
WORKBOOK = FileFormat("a workbook", (".xlsx", ".xlsm", ".xls", ".ods"), _read_workbook)
PARQUET = FileFormat("Parquet", (".parquet",), _read_arrow_file)
FEATHER = FileFormat("Feather", (".feather", ".arrow"), _read_arrow_file)
SPSS = FileFormat("SPSS data", (".sav", ".zsav"), _read_spss_file)
R_DATA = FileFormat("R data", (".rds", ".rdata", ".rda"), _read_r_file)
FORMATS_BY_SUFFIX = {
    suffix: file_format
    for file_format in (TEXT, JSON, WORKBOOK, PARQUET, FEATHER, SPSS, R_DATA)
    for suffix in file_format.suffixes
} | {f"{suffix}.gz": item for item in (TEXT, JSON) for suffix in item.suffixes}


def get_suffix(path: Path) -> str:
    """Return the extension in lowercase, such as ".csv" or ".csv.gz"."""
    suffix = path.suffix.lower()
    return Path(path.stem).suffix.lower() + suffix if suffix == ".gz" else suffix


def get_stem(path: Path) -> str:
    return path.name[: len(path.name) - len(get_suffix(path))]


def get_format(path: Path) -> FileFormat:
    """Return the format that the extension names. Any other extension is read as text."""
    return FORMATS_BY_SUFFIX.get(get_suffix(path), TEXT)


def read_grid(path: Path, rule: HeaderRule, options: ReadOptions) -> Grid:
    file_format = get_format(path)
    try:
        return file_format.read(path, rule, options)
    except InputError, MemoryError:
        raise
    except Exception as error:
        # The libraries share no base class of errors.
        raise make_read_error(path, error) from error


def make_read_error(path: Path, error: Exception) -> InputError:
    file_format = get_format(path)
    if isinstance(error, ImportError) and file_format in (SPSS, R_DATA):
        return InputError(f"{path} is {file_format.name}. Run: pip install pyreadstat rdata")
    reason = str(error).strip()[:200]
    remedy = "Check that it is intact and has the extension of its format, or export it as CSV."
    if isinstance(error, pd.errors.ParserError):
        remedy = "Check that quotes are closed, and that no row has more cells than the header."
    elif not isinstance(error, OSError):
        with path.open("rb") as file:
            description = identify_format(file.read(200))
        reason += f"; it starts like {description}" if description else ""
    return InputError(f"{path} cannot be read as {file_format.name} ({reason}). {remedy}")
