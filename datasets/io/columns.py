"""Decide which columns of a source cogfit reads, and under which of its own names."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

from cogfit.datasets.io.cells import normalize_text
from cogfit.datasets.io.filters import Filter
from cogfit.datasets.io.layouts import LONG_COLUMNS, RESPONSE_PREFIX
from cogfit.datasets.io.options import ReadOptions
from cogfit.datasets.io.remarks import TOTAL_WORDS
from cogfit.datasets.schemas.schema import TableSchema
from cogfit.utils.errors import make_unknown_name_error

# For each of cogfit's names, the headers of the source that are merged into it.
type ColumnSources = dict[str, Sequence[str]]

COMMON_COLUMNS = ("subject", "condition", "response", "count", "simulated")
# The columns that each layout derives from others.
DERIVED_COLUMNS = {"long": ("response", "options"), "counts": ("response", "count")}


def normalize_column_name(name: object) -> str:
    """Lowercase the first word, so that `Evidence A` becomes `evidence_A`."""
    head, *tail = re.split(r"[_ -]", normalize_text(name), maxsplit=1)
    return "_".join([head.casefold(), *tail])


def map_source_columns(
    grids: Mapping[str, pd.DataFrame], schema: TableSchema, options: ReadOptions
) -> ColumnSources:
    valid_columns = _list_valid_columns(schema, options)
    prefixes = [f"{normalize_column_name(name)}_" for name in schema.prefixes]
    if options.layout == "long":
        prefixes = ["feature_"]
    else:
        prefixes += [f"{normalize_column_name(name)}_".casefold() for name in options.attributes]

    def is_valid(column: str) -> bool:
        folded = normalize_column_name(column).casefold()
        has_prefix = folded.startswith(tuple(prefixes)) and folded not in prefixes
        return has_prefix or column in valid_columns

    for column in [*options.columns, *options.constants, *options.codes]:
        if not is_valid(column):
            patterns = [f"{prefix}NAME" for prefix in prefixes]
            raise make_unknown_name_error("cogfit column", column, [*valid_columns, *patterns])

    renamed = [header for headers in options.columns.values() for header in headers]
    renamed += options.labels if options.layout == "counts" else ()
    folded_renamed = {header.casefold() for header in renamed}
    sources: ColumnSources = {}
    for grid in grids.values():
        # Files may spell one column in different letter cases. The first file's spelling is used.
        earlier_columns = {column.casefold() for column in sources}
        for header in map(normalize_text, grid):
            column = _respell_attribute(normalize_column_name(header), options.attributes)
            is_new = column.casefold() not in earlier_columns
            if is_new and is_valid(column) and header.casefold() not in folded_renamed:
                sources.setdefault(column, [header])
    sources |= {column: [column] for column in options.keep} | dict(options.columns)
    if options.layout == "counts":
        labels = options.labels or _list_response_headers(grids, sources, options)
        sources |= {f"{RESPONSE_PREFIX}{label}": [label] for label in labels}
    return {
        column: headers for column, headers in sources.items() if column not in options.constants
    }


def _respell_attribute(column: str, attributes: Sequence[str]) -> str:
    """Spell an attribute's name in `column` as the option `attributes` does."""
    for attribute in sorted(attributes, key=len, reverse=True):
        name = normalize_column_name(attribute).casefold()
        if f"{column}_".casefold().startswith(f"{name}_"):
            return attribute + column[len(name) :]
    return column


def _list_valid_columns(schema: TableSchema, options: ReadOptions) -> list[str]:
    columns = [*COMMON_COLUMNS, *schema.columns, *options.keep]
    if options.layout == "long":
        columns += [*LONG_COLUMNS, *options.attributes]
    return [name for name in columns if name not in DERIVED_COLUMNS.get(options.layout or "", ())]


def _list_response_headers(
    grids: Mapping[str, pd.DataFrame], sources: ColumnSources, options: ReadOptions
) -> list[str]:
    """List the headers of a confusion matrix that nothing else reads."""
    used = [header for headers in sources.values() for header in headers]
    used += [Filter.parse(text).column for text in (*options.where, *options.score)]
    excluded = {name.casefold() for name in (*used, *options.options_from, *TOTAL_WORDS)}
    headers = dict.fromkeys(normalize_text(header) for grid in grids.values() for header in grid)
    return [header for header in headers if header.casefold() not in excluded]
