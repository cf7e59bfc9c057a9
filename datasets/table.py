"""The validated table of trials that every theory, fit and plot takes as input."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from cogfit.datasets.schemas.comparison_ranges import describe_ranges
from cogfit.datasets.spare_columns import SpareColumns
from cogfit.utils.errors import format_names, make_unknown_name_error, require_known

type Column = np.ndarray | pd.Series | pd.Categorical
type RowMask = np.ndarray | pd.Series | Sequence[bool]

# The columns whose levels the summary lists, and their titles.
SUMMARY_TITLES = {
    "subject": "Subjects",
    "condition": "Conditions",
    "problem": "Problems",
    "concept": "Concepts",
    "stimulus": "Stimuli",
    "options": "Menus",
    "question": "Questions",
}
GROUP_COLUMNS = ("subject", "condition")
# Starts a note about a suspected fault in the data.
WARNING_PREFIX = "Warning: "
# The extras that record a reading option, not data.
OPTION_EXTRAS = ("window", "deadline", "attributes")


def sort_naturally(names: Iterable[str]) -> list[str]:
    """Sort embedded numbers by value, so that "s2" precedes "s10"."""

    def make_sort_key(name: str) -> tuple[list[float | str], str]:
        parts = re.split(r"(^-\d+(?:\.\d+)?|\d+(?:\.\d+)?)", name)
        return [float(part) if i % 2 else part.casefold() for i, part in enumerate(parts)], name

    return sorted(names, key=make_sort_key)


def make_categorical(
    values: Column | Sequence[object], levels: Sequence[str] | None = None
) -> pd.Categorical:
    """Convert `values` to a categorical of strings. Values outside `levels` become missing."""
    codes, unique_values = pd.factorize(pd.Series(values))
    names = [str(value) for value in unique_values.tolist()]
    index = pd.Index(sort_naturally(names) if levels is None else list(levels), dtype="str")
    return pd.Categorical.from_codes(np.append(index.get_indexer(names), -1)[codes], index)


def find_distinct_rows(*arrays: Column) -> tuple[np.ndarray, np.ndarray]:
    """Group the rows that are equal in all `arrays`, in order of first appearance.

    Returns the first row of each group, shape (groups,), and each row's group, shape (rows,).
    """
    row_count = len(arrays[0])
    group_indices = np.zeros(row_count, dtype=np.int64)
    shape = (row_count, -1 if row_count else 0)
    columns = (column for array in arrays for column in np.reshape(array, shape).T)
    for column in columns:
        codes, values = pd.factorize(column, use_na_sentinel=False)
        group_indices, groups = pd.factorize(group_indices * len(values) + codes)
        if len(groups) == row_count:
            break
    first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(group_indices), prepend=-1))
    return first_rows, group_indices


def find_offered_labels(menus: pd.Categorical, labels: Sequence[str]) -> np.ndarray:
    """Return a mask of the labels in each menu `A|B`, with shape (rows, labels)."""
    indices = {label: index for index, label in enumerate(labels)}
    offered = np.zeros((len(menus.categories), len(labels)), dtype=bool)
    for row, menu in zip(offered, menus.categories.tolist(), strict=True):
        row[[indices[item] for item in menu.split("|") if item in indices]] = True
    return offered[menus.codes]


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Validated trials of one kind.

    Create one with `cogfit.read`, `cogfit.design` or `cogfit.datasets.load`. Printing it shows
    how the input was interpreted. ``len(table)`` is the number of rows, and ``name in table``
    tests for a column.

    Attributes
    ----------
    kind : {"choice", "comparison", "concept"}
        The kind of trial.
    rows : DataFrame
        The trials. Text columns are categorical, and the others numeric. The column ``count`` is
        the number of responses that a row represents: 0 for a trial that is presented but not
        scored.
    extras : mapping of str to DataFrame
        Data other than trials, such as training items.
    name : str
        The name used in messages and reports.
    left_out : mapping of str to int
        The number of excluded rows or responses, by reason.
    notes : tuple of str
        Remarks on how the input was interpreted.
    citation : str
        The reference of a public data set.
    simulated : bool
        Whether the responses were simulated.
    source_paths : tuple of str
        The absolute paths of the input files, which a report must not overwrite.
    exclusions : DataFrame or None
        `left_out` by subject and condition, for `summarize_subjects`. It is not saved.
    spare : SpareColumns
        The source's unparsed columns, for `include_columns`. They are never saved or pickled.

    Examples
    --------
    >>> import cogfit
    >>> table = cogfit.read(pd.DataFrame({"subject": [1, 1, 2], "response": ["A", "B", None]}))
    >>> table
    DataFrame: 2 choice trials
      Responses: A, B
      Subjects (2): 1, 2
      Left out (1): missed trials
    >>> table.counts.tolist()
    [1, 1, 0]
    """

    kind: str
    rows: pd.DataFrame
    extras: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    name: str = "data"
    left_out: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    citation: str = ""
    simulated: bool = False
    source_paths: tuple[str, ...] = ()
    exclusions: pd.DataFrame | None = None
    spare: SpareColumns = field(default_factory=SpareColumns)

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, column: str) -> bool:
        return column in self.rows

    @property
    def labels(self) -> tuple[str, ...]:
        """The possible responses."""
        return self.levels("response")

    @property
    def attributes(self) -> tuple[str, ...]:
        """The names of the numbers that each option has, for `by_label`."""
        return tuple(self.extras["attributes"]["name"]) if "attributes" in self.extras else ()

    @property
    def counts(self) -> np.ndarray:
        """The number of scored responses in each row, with shape (rows,)."""
        return self.rows["count"].to_numpy(np.int64)

    @property
    def trials(self) -> int:
        """The total number of scored responses."""
        return int(self.counts.sum())

    @property
    def answered(self) -> bool:
        """Whether any row has a response. False for a design."""
        return bool((self.codes("response") >= 0).any())

    @property
    def offered(self) -> np.ndarray:
        """A mask of the responses that each trial allowed, with shape (rows, labels)."""
        labels = self.labels
        if "options" not in self:
            return np.ones((len(self), len(labels)), dtype=bool)
        return find_offered_labels(self._get_categorical("options"), labels)

    @property
    def cluster(self) -> str | None:
        """The column by which standard errors are clustered: subject, else concept, else None."""
        return next((name for name in ("subject", "concept") if name in self), None)

    @property
    def roles(self) -> tuple[tuple[str, ...], np.ndarray]:
        """The role names, and the index of each label's role, with shape (rows, labels).

        Without ``role_LABEL`` columns, the roles are the labels.
        """
        labels = self.labels
        if not self.list_columns("role"):
            return labels, np.broadcast_to(range(len(labels)), (len(self), len(labels)))
        columns = [f"role_{label}" for label in labels]
        roles = pd.Index(sort_naturally({role for name in columns for role in self.levels(name)}))
        indices = [roles.get_indexer(self.levels(name))[self.codes(name)] for name in columns]
        return tuple(roles), np.column_stack(indices)

    def _get_categorical(self, column: str) -> pd.Categorical:
        require_known("column", [column], self.rows.columns)
        values = self.rows[column]
        if isinstance(values.dtype, pd.CategoricalDtype):
            return values.array
        return pd.Categorical(values).rename_categories(lambda value: f"{value:.15g}")

    def levels(self, column: str) -> tuple[str, ...]:
        """Return the categories of a column.

        Parameters
        ----------
        column : str
            A column of `rows`. The distinct values of a numeric column are sorted and formatted.

        Returns
        -------
        tuple of str
            The categories, in the order that `codes` indexes.

        Examples
        --------
        >>> import cogfit
        >>> cogfit.datasets.load("example").levels("condition")
        ('four options', 'two options')
        """
        return tuple(self._get_categorical(column).categories)

    def codes(self, column: str) -> np.ndarray:
        """Return each row's index in ``levels(column)``.

        Parameters
        ----------
        column : str
            A column of `rows`.

        Returns
        -------
        ndarray of int, shape (rows,)
            The indices, with -1 where the cell is missing.

        Examples
        --------
        >>> import cogfit
        >>> cogfit.read(pd.DataFrame({"response": ["B", "A", "B"]})).codes("response").tolist()
        [1, 0, 1]
        """
        return self._get_categorical(column).codes.astype(np.int64)

    def list_columns(self, prefix: str) -> list[str]:
        """List the columns named ``PREFIX_NAME``.

        Parameters
        ----------
        prefix : str
            The prefix, without the underscore.

        Returns
        -------
        list of str
            The full column names.

        Examples
        --------
        >>> import cogfit
        >>> cogfit.datasets.load("example").list_columns("evidence")
        ['evidence_A', 'evidence_B', 'evidence_C', 'evidence_D']
        """
        return [name for name in self.rows if name.startswith(f"{prefix}_")]

    def by_label(self, prefix: str) -> np.ndarray:
        """Stack the columns ``PREFIX_LABEL`` in the order of `labels`.

        Parameters
        ----------
        prefix : str
            The prefix, without the underscore.

        Returns
        -------
        ndarray, shape (rows, labels)
            The values of those columns.

        Examples
        --------
        >>> import cogfit
        >>> cogfit.datasets.load("example").by_label("evidence").shape
        (3840, 4)
        """
        return self.rows[[f"{prefix}_{label}" for label in self.labels]].to_numpy()

    def assign(self, **columns: object) -> Table:
        """Return a copy with columns added or replaced. The new values are not validated.

        Parameters
        ----------
        **columns : array_like or scalar
            The values by column name, as for `pandas.DataFrame.assign`.

        Returns
        -------
        Table
            The modified copy.

        Examples
        --------
        >>> import cogfit
        >>> "session" in cogfit.datasets.load("example").assign(session=1)
        True
        """
        return replace(self, rows=self.rows.assign(**columns))

    def include_columns(self, names: str | Iterable[str]) -> Table:
        """Add columns of the source, as if they had been read with `keep`.

        Parameters
        ----------
        names : str or iterable of str
            Headers of the source, in any letter case. Those already in the table are ignored.

        Returns
        -------
        Table
            A copy with those columns, or this table if it has them all.

        Examples
        --------
        >>> import cogfit
        >>> table = cogfit.read(pd.DataFrame({"Age": [21, 64], "response": ["A", "B"]}))
        >>> table.include_columns(["age"]).rows["age"].tolist()
        [21.0, 64.0]
        """
        spare = self.spare.check_alignment(self.rows)
        headers = {header.casefold() for header in spare.names}
        columns = {}
        for name in [names] if isinstance(names, str) else names:
            if name in self:
                continue
            if name.casefold() not in headers:
                raise make_unknown_name_error(
                    "column", name, dict.fromkeys([*self.rows, *spare.names])
                )
            columns[name] = spare.read_column(name)
        return self.assign(**columns) if columns else self

    def subset(self, keep: RowMask) -> Table:
        """Select rows, as if the others had never been presented.

        Parameters
        ----------
        keep : array_like of bool, shape (rows,)
            True for each row to retain.

        Returns
        -------
        Table
            Those rows, with `left_out` cleared. Unused levels are removed, except from `labels`.

        Examples
        --------
        >>> import cogfit
        >>> data = cogfit.datasets.load("example")
        >>> data.subset(data.rows["condition"] == "two options").trials
        1920
        """
        rows = self.rows[np.asarray(keep)].reset_index(drop=True)
        for name in rows.select_dtypes("category").columns.drop("response"):
            if name != "label" or self.levels(name) != self.labels:
                rows[name] = rows[name].cat.remove_unused_categories()
        spare = self.spare.check_alignment(self.rows).select_rows(np.asarray(keep), rows)
        return replace(self, rows=rows, left_out={}, exclusions=None, spare=spare)

    def design(self) -> Table:
        """Return the same trials without responses or response times.

        Returns
        -------
        Table
            A copy in which ``response`` and ``rt`` are missing. Trials that missed a deadline
            move from ``missed`` to ``count``, so that they are simulated too.

        Examples
        --------
        >>> import cogfit
        >>> cogfit.datasets.load("example").design().answered
        False
        """
        dtype = self.rows["response"].dtype
        table = self.assign(response=pd.Categorical.from_codes(np.full(len(self), -1), dtype=dtype))
        if "deadline" in self.extras and "missed" in self:
            table = table.assign(count=np.maximum(self.counts, self.rows["missed"]), missed=0)
        return table.assign(rt=np.nan) if "rt" in self else table

    def compute_fingerprint(self) -> str:
        """Return a SHA-256 hex digest of the kind, labels, rows and extras."""
        digest = hashlib.sha256(repr((self.kind, self.labels)).encode())
        for name, frame in [("", self.rows), *sorted(self.extras.items())]:
            columns = sorted(frame.columns)
            digest.update(repr((name, columns)).encode())
            digest.update(pd.util.hash_pandas_object(frame[columns], index=False).to_numpy().data)
        return digest.hexdigest()

    def __repr__(self) -> str:
        """Summarize how the input was interpreted."""
        qualifier = "simulated " if self.simulated else ""
        lines = [
            f"{self.name}: {self.trials:,} {qualifier}{self.kind} trials",
            f"Responses: {format_names(self.labels)}",
        ]
        for column, title in SUMMARY_TITLES.items():
            if column in self:
                levels = self.levels(column)
                lines.append(f"{title} ({len(levels):,}): {format_names(levels, 6)}")
        if self.attributes:
            lines.append(f"Attributes: {format_names(self.attributes)}")
        if self.kind == "comparison":
            lines += describe_ranges(self.rows, self.extras.get("items"))
        if self.cluster is None:
            lines.append("No subject column: all trials count as one person's")
        extras = {name: rows for name, rows in self.extras.items() if name not in OPTION_EXTRAS}
        lines += [f"{name.capitalize()}: {len(rows):,} rows" for name, rows in extras.items()]
        lines += [f"Left out ({count:,}): {reason}" for reason, count in self.left_out.items()]
        notes = sorted(self.notes, key=lambda note: note.startswith(WARNING_PREFIX))
        return "\n  ".join([*lines, *notes])
