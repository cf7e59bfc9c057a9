"""Read files or a DataFrame, with the user's column names and codes, into a validated table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from cogfit.datasets.io import formats
from cogfit.datasets.io.assembly import assemble_raw_table, describe_unused_columns
from cogfit.datasets.io.cells import match_cells
from cogfit.datasets.io.columns import normalize_column_name
from cogfit.datasets.io.files import list_files
from cogfit.datasets.io.filter_effects import describe_filter_effects
from cogfit.datasets.io.grids import Source, TableSource, open_source
from cogfit.datasets.io.headers import HeaderRule
from cogfit.datasets.io.options import ColumnCodes, ItemSources, ReadOptions, format_option
from cogfit.datasets.io.raw_table import RawTable
from cogfit.datasets.quality import list_warnings
from cogfit.datasets.schemas.registry import get_schema, infer_kind
from cogfit.datasets.table import Table
from cogfit.utils.errors import InputError

# Columns that identify the header row of a design, which may have no response column.
DESIGN_HEADER_NAMES = ("subject", "options", "stimulus", "left", "set")
MATRIX_HEADER_NAMES = ("stimulus", "target", "subject", "condition")
# The formats on which each option has an effect, and their description.
FORMATS_BY_OPTION = {
    "worksheet": ((formats.WORKBOOK, formats.R_DATA), "a workbook"),
    "encoding": ((formats.TEXT, formats.JSON), "a text file"),
    "header": ((formats.TEXT, formats.WORKBOOK), "a text file or workbook"),
}


def read(
    source: TableSource,
    *,
    kind: str | None = None,
    columns: Mapping[str, str | int | Sequence[str]] | None = None,
    constants: Mapping[str, object] | None = None,
    codes: ColumnCodes | None = None,
    where: str | Sequence[str] = (),
    score: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    labels: Sequence[str] = (),
    options_from: Sequence[str] = (),
    attributes: str | Sequence[str] = (),
    layout: str | None = None,
    response_is: str | None = None,
    subject_from: str | None = None,
    worksheet: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    items: ItemSources | None = None,
    rt_unit: str | None = None,
    rt_window: tuple[float, float] | None = None,
    deadline: float | None = None,
    design: bool = False,
) -> Table:
    """Read and validate a table of trials.

    Parameters
    ----------
    source : data frame, path or sequence of paths
        A file of delimited text, JSON, Parquet, Feather, SPSS or R data, or a workbook; several
        files or a directory; or a pandas, Polars or Arrow frame, which is not modified.
    kind : {"choice", "comparison", "concept"}, optional
        The kind of table. By default it is inferred from the column names.
    columns : mapping of str to str, optional
        Maps cogfit's column names to yours, as in ``{"response": "key"}``. The columns of a
        list are merged. A number selects a column of a file without a header, counting from 1.
    constants : mapping of str to scalar, optional
        Columns to add, each with one value for all rows, as in ``{"question": "more"}``.
    codes : mapping of str to mapping, optional
        Replacement values by column, as in ``{"response": {"f": "A", "x": None}}``. None marks
        the cell as missing.
    where : str or sequence of str, optional
        Filters that a row must all pass, such as ``"block>1"`` or ``"type=a|b"``. The operators
        are ``=``, ``!=``, ``<``, ``<=``, ``>`` and ``>=``.
    score : str or sequence of str, optional
        Filters like `where`. A row that fails one is not scored, but stays in a learner's history
        and in the range of a comparison.
    keep : str or sequence of str, optional
        Additional columns to retain, as numbers if every filled cell is one.
    labels : sequence of str, optional
        The possible responses, in order. Not for comparison tables.
    options_from : sequence of str, optional
        Columns that each name one option offered on the trial. A row that fills fewer than two
        offers all options. For choice tables only.
    attributes : str or sequence of str, optional
        Names of numbers that each option has, in the columns ``NAME_LABEL``. For choice tables.
    layout : {"wide", "long", "counts"}, optional
        What a row of a choice table is: a trial (the default), one option of a trial, or a
        stimulus with a column of counts for each response.
    response_is : {"label", "position"}, optional
        Whether a response names its option (the default), or gives its position in the menu.
    subject_from : {"file", "column", "both"}, optional
        Whether subjects are named after their files, by the ``subject`` column, or by both.
        Required if one subject name occurs in several files.
    worksheet : str, optional
        The worksheet to read. Required if several worksheets contain trials.
    header : bool, optional
        Whether files have a header. By default they do, unless the response column is a number.
    encoding : str, optional
        The encoding of text files, if it is neither Unicode nor Windows-1252. With a list such as
        ``"utf-8,cp1252"``, each line is read in the first that fits.
    decimal : {".", ","}, optional
        The decimal separator. Required if a number such as ``1,234`` is ambiguous.
    items : DataFrame, path, or list of these, optional
        Magnitudes, features and training examples of the items of a comparison table.
    rt_unit : {"s", "ms"}, optional
        The unit of the ``rt`` column. The default is seconds.
    rt_window : tuple of float, optional
        The minimum and maximum response time to score, in seconds whatever `rt_unit` is. The
        default is (0.1, 10) for comparison tables, and no window for choice tables.
    deadline : float, optional
        The response deadline in seconds. The column ``missed`` then counts the trials with no
        response or a later one.
    design : bool, default False
        Read trials that have no responses yet.

    Returns
    -------
    Table
        The validated trials. Print it to check how the input was interpreted.

    Raises
    ------
    InputError
        If the input is invalid, or an option would have no effect on it.

    Examples
    --------
    >>> import cogfit
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"block": [1, 2, 2], "key": ["f", "j", "f"]})
    >>> table = cogfit.read(
    ...     frame,
    ...     columns={"response": "key"},
    ...     codes={"response": {"f": "A", "j": "B"}},
    ...     where="block>1",
    ... )
    >>> table.rows["response"].tolist()
    ['B', 'A']
    >>> table.left_out
    {'rows that fail the filter block > 1': 1}
    """
    options = ReadOptions(
        kind=kind,
        columns=columns or {},  # type: ignore[arg-type]
        constants=constants or {},
        codes=codes or {},
        where=where,
        score=score,
        keep=keep,
        labels=labels,
        options_from=options_from,
        attributes=attributes,
        layout=layout,
        response_is=response_is,
        subject_from=subject_from,
        worksheet=worksheet,
        header=header,
        encoding=encoding,
        decimal=decimal,
        items=items,
        rt_unit=rt_unit,
        rt_window=rt_window,
        deadline=deadline,
        design=design,
    )
    opened = open_source(source, _make_header_rule(options), options)
    _validate_file_options(opened, options)
    longest_grid = max(opened.grids.values(), key=len)
    column_names = map(normalize_column_name, [*longest_grid, *options.columns, *options.constants])
    is_reshaped = options.layout in ("long", "counts")
    schema = get_schema(options.kind or ("choice" if is_reshaped else infer_kind(column_names)))
    options.validate_for_kind(schema.kind)

    raw_table = assemble_raw_table(opened, schema, options)
    table = schema.parse(raw_table)
    return replace(
        table,
        notes=(
            *describe_unused_columns(raw_table),
            *table.notes,
            *describe_filter_effects(raw_table, table),
            *list_warnings(table),
        ),
        simulated=_is_simulated(raw_table),
        source_paths=tuple(str(p.absolute()) for p in [*opened.paths, *_list_item_files(options)]),
    )


def _make_header_rule(options: ReadOptions) -> HeaderRule:
    """Identify the header by the column of responses or, in a concept table, of objects."""
    columns = {"long": ["option"], "counts": [*MATRIX_HEADER_NAMES]}.get(
        options.layout or "", ["response", "object"]
    )
    if options.design or options.layout == "counts":
        columns = [*columns, *options.columns, *(DESIGN_HEADER_NAMES if options.design else ())]
    names = [name for column in columns for name in options.columns.get(column, [column])]
    return HeaderRule(names, options.header, is_matrix=options.layout == "counts")


def _validate_file_options(source: Source, options: ReadOptions) -> None:
    present_formats = set(map(formats.get_format, source.paths))
    for name, (valid_formats, description) in FORMATS_BY_OPTION.items():
        if getattr(options, name) is not None and present_formats.isdisjoint(valid_formats):
            raise InputError(f"{source.name} is not {description}. Omit {format_option(name)}.")
    if options.subject_from in ("file", "both") and not source.paths:
        raise InputError(f"A DataFrame has no file name. Omit {format_option('subject_from')}.")


def _list_item_files(options: ReadOptions) -> list[Path]:
    sources = options.list_item_sources()
    return list_files([Path(source) for source in sources if isinstance(source, str | Path)])[0]


def _is_simulated(raw_table: RawTable) -> bool:
    if "simulated" not in raw_table:
        return False
    return bool(
        match_cells(raw_table.cells["simulated"], lambda cell: cell.lower() == "true").any()
    )
