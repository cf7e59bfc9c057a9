"""The record that defines one kind of table."""

from collections.abc import Callable
from dataclasses import dataclass

from cogfit.datasets.io.raw_table import RawTable
from cogfit.datasets.table import Table


@dataclass(frozen=True, kw_only=True)
class TableSchema:
    """The columns of one kind of table, and the function that parses them.

    Attributes
    ----------
    kind : str
        The value of `Table.kind`.
    parse : callable
        Validates a raw table and converts it to a `Table`.
    columns : tuple of str
        The columns that this kind reads in addition to those common to all kinds.
    prefixes : tuple of str
        The prefixes of the columns ``PREFIX_NAME`` that this kind reads.
    optional_columns : tuple of str
        Those of `columns` that count as empty in a file that lacks them or has them twice.
    identifying_columns : tuple of str
        A source with at least two of these columns is inferred to be of this kind.
    """

    kind: str
    parse: Callable[[RawTable], Table]
    columns: tuple[str, ...]
    prefixes: tuple[str, ...] = ()
    optional_columns: tuple[str, ...] = ()
    identifying_columns: tuple[str, ...] = ()
