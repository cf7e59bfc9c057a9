"""Unparsed cells, and the methods that convert them to validated columns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from cogfit.datasets.io.cells import (
    MISSING_VALUES,
    VALID_NAME_MARKERS,
    find_missing_cells,
    map_cells,
    simplify_spelling,
)
from cogfit.datasets.io.exclusions import NON_TRIAL_REASON, ExclusionLog
from cogfit.datasets.io.files import MAX_TRIALS
from cogfit.datasets.io.numerals import ParsedNumbers, parse_numbers
from cogfit.datasets.io.options import ReadOptions, format_option
from cogfit.datasets.table import Column, RowMask, make_categorical
from cogfit.utils.errors import InputError, format_names

# The column that indexes the concatenated rows of all files, before filtering.
ROW_INDEX = "row index"
# Larger integers are identifiers, which formatting as a float would merge.
MAX_COVARIATE = 1e15


def _map_to_first(names: Iterable[str], get_key: Callable[[str], str]) -> dict[str, str]:
    """Map each name to the first one with the same key."""
    first_names: dict[str, str] = {}
    return {name: first_names.setdefault(get_key(name), name) for name in names}


@dataclass
class RawTable:
    """Unparsed columns under cogfit's names, indexed by (source, row number) for error messages."""

    cells: pd.DataFrame
    options: ReadOptions = field(default_factory=ReadOptions)
    name: str = "data"
    has_semicolons: bool = False
    exclusions: ExclusionLog = field(default_factory=ExclusionLog)
    notes: list[str] = field(default_factory=list)
    # The headers in the source of the columns that have other names here.
    headers: dict[str, str] = field(default_factory=dict)
    # The headers in the source that each column is read from.
    sources: dict[str, Sequence[str]] = field(default_factory=dict)
    # The columns that filters read, and the rows that `where` removed.
    filter_columns: Sequence[str] = ()
    filtered_cells: pd.DataFrame | None = None
    # For each filter of `score`: a Boolean column of `cells`, and the reason for `left_out`.
    score_columns: dict[str, str] = field(default_factory=dict)
    # All columns of each source. `ROW_INDEX` indexes their concatenated rows.
    grids: dict[str, pd.DataFrame] = field(default_factory=dict)
    # In the long layout, the `ROW_INDEX` of each option's trial, indexed by the option's own.
    trial_indices: pd.Series | None = None

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def __len__(self) -> int:
        return len(self.cells)

    def list_columns(self, prefix: str) -> list[str]:
        """List the columns named `prefix_NAME`."""
        return [name for name in self.cells if name.startswith(f"{prefix}_")]

    def select_rows(self, mask: RowMask) -> RawTable:
        """Return a view of some rows, which shares `notes` and `exclusions`."""
        return replace(self, cells=self.cells[np.asarray(mask)])

    def ignore_column(self, column: str) -> None:
        """Remove `column`, if it is present, so that the summary lists it as not used."""
        self.cells = self.cells.drop(columns=column, errors="ignore")
        self.sources.pop(column, None)

    def require_columns(self, *columns: str) -> None:
        for column in columns:
            if column not in self:
                raise InputError(
                    f"{self.name} has no column {column!r}. Add it, or map one of yours to it: "
                    f"--column {column}=NAME (in Python, columns={{{column!r}: NAME}})."
                )

    def require_response_times(self) -> None:
        """Raise if an option needs the column `rt`, and it is absent. A design needs none."""
        options = self.options
        if not options.design and (options.rt_unit or options.rt_window or options.deadline):
            self.require_columns("rt")

    def raise_for_invalid_rows(self, is_invalid: RowMask, column: str, problem: str) -> None:
        """Raise for the first row marked in `is_invalid`, if any. `problem` includes the remedy."""
        indices = np.flatnonzero(is_invalid)
        if not len(indices):
            return
        source, row_number = self.cells.index[indices[0]]
        cell = self.cells[column].iloc[indices[:1]].astype("str").fillna("").item()
        cell_text = repr(cell[:60]) if cell else "the cell"
        header = self.headers.get(column, column)
        message = f"{source}, row {row_number}, column {header!r}: {cell_text} {problem}"
        if len(indices) > 1:
            message += f" ({len(indices):,} rows are affected.)"
        raise InputError(message)

    def reject_unused_columns(self, columns: Iterable[str], reason: str) -> None:
        """Raise if the option `columns`, `constants` or `codes` names one of these columns."""
        for column in columns:
            for option in ("columns", "constants", "codes"):
                # A filter reads a renamed column, even if the table does not.
                is_filtered = option == "columns" and column in self.filter_columns
                if column in getattr(self.options, option) and not is_filtered:
                    raise InputError(
                        f"{self.name}: the column {column!r} is not read {reason}, so "
                        f"{format_option(option)} has no effect on it. Omit that option."
                    )

    def drop_rows(self, mask: RowMask, reason: str) -> None:
        """Remove the rows marked in `mask`, and count them as left out for `reason`."""
        is_dropped = np.asarray(mask, dtype=bool)
        if is_dropped.any():
            self.exclusions.add_rows(self.cells, is_dropped.astype(np.int64), reason)
            self.cells = self.cells[~is_dropped]
        if not len(self):
            raise InputError(f"{self.name} has no trials left. Every row is excluded: {reason}.")

    def drop_non_trials(self, columns: Sequence[str], keep: Iterable[str] = ()) -> None:
        """Remove instruction and feedback rows, in which all of `columns` are empty."""
        is_empty = np.full(len(self), bool(columns))
        for column in columns:
            is_empty[is_empty] = find_missing_cells(self.cells[column][is_empty], keep)
        self.drop_rows(is_empty, f"{NON_TRIAL_REASON} (no {format_names(columns, 3)})")

    def exclude_from_likelihood(
        self, counts: np.ndarray, mask: RowMask, reason: str, *, is_loss: bool = True
    ) -> np.ndarray:
        """Return `counts` with 0 for the rows in `mask`, which remain as presented trials.

        It is a loss unless the user asked for it. No subject or condition may lose most trials.
        """
        excluded_counts = counts * np.asarray(mask, dtype=bool)
        self.exclusions.add_rows(self.cells, excluded_counts, reason, is_loss=is_loss)
        return counts - excluded_counts

    def find_empty_rows(self, column: str) -> np.ndarray:
        """Return a mask of the rows in which `column` is missing."""
        return find_missing_cells(self.cells[column])

    def read_text(self, column: str, keep: Iterable[str] = ()) -> pd.Series:
        """Read trimmed text as a categorical. Markers in `keep`, such as "NA", are not missing."""
        missing_values = MISSING_VALUES - {value.casefold() for value in keep}
        return map_cells(
            self.cells[column], lambda cell: None if cell.casefold() in missing_values else cell
        )

    def read_names(
        self, column: str, *, fold_case: bool = False, required: bool = True
    ) -> pd.Categorical:
        """Read identifiers. Case variants are merged if `fold_case`, and otherwise an error."""
        text = self.read_text(column, keep=(*VALID_NAME_MARKERS, *self.options.labels))
        self.raise_for_invalid_rows(
            text.isna() & required, column, "is empty. Fill it in, or filter the row out (--where)."
        )
        names = text.value_counts().index.tolist()
        spellings = _map_to_first(names, self.options.fold_case if fold_case else str)
        usual_names = _map_to_first(
            spellings.values(), lambda name: simplify_spelling(self.options.fold_case(name))
        )
        if variants := [name for name, usual in usual_names.items() if name != usual]:
            usual_name = usual_names[variants[0]]
            self.raise_for_invalid_rows(
                text == variants[0],
                column,
                f"also appears in another letter case or spelling, as {usual_name!r}. "
                f"Use one spelling, or give each its own code: --code {column}:OLD=NEW.",
            )
        return make_categorical(map_cells(text, spellings.get))

    def read_keywords(self, column: str, keywords: Mapping[str, str]) -> pd.Series:
        """Look up each case-folded cell in `keywords`: missing if empty, an error if unknown."""
        text = self.read_text(column, keep=keywords)
        values = map_cells(text, lambda cell: keywords.get(cell.casefold()))
        self.raise_for_invalid_rows(
            text.notna() & values.isna(),
            column,
            f"is not one of {format_names(keywords)}. Translate it with --code {column}:OLD=NEW.",
        )
        return values

    def parse_numbers(self, column: str) -> ParsedNumbers:
        """Parse `column` without raising for any cell."""
        cells = self.cells[column]
        return parse_numbers(cells, self.options.decimal, has_semicolons=self.has_semicolons)

    def read_numbers(
        self, column: str, *, required: bool | np.ndarray = True, allows_text: bool = False
    ) -> np.ndarray:
        """Read finite numbers. An empty cell is an error where `required`, and NaN elsewhere."""
        values, is_text, is_ambiguous = self.parse_numbers(column)
        if not allows_text:
            self.raise_for_invalid_rows(is_text, column, "is not a number. Correct it.")
        self.raise_for_invalid_rows(
            is_ambiguous,
            column,
            "could have a decimal separator or a thousands separator. Use one format in the "
            "column, and specify the decimal separator: --decimal , or --decimal .",
        )
        self.raise_for_invalid_rows(np.isinf(values), column, "is not a finite number. Correct it.")
        self.raise_for_invalid_rows(
            np.isnan(values) & required, column, "needs a number. Fill it in."
        )
        return values

    def read_nonnegative_integers(self, column: str, *, required: bool = True) -> np.ndarray:
        """Read whole numbers. Unless `required`, an empty cell is 0."""
        values = np.nan_to_num(self.read_numbers(column, required=required))
        self.raise_for_invalid_rows(
            (values < 0) | (values % 1 != 0), column, "must be a non-negative integer."
        )
        self.raise_for_invalid_rows(
            values > MAX_TRIALS, column, f"exceeds the limit of {MAX_TRIALS:,}."
        )
        return values.astype(np.int64)

    def read_covariate(self, column: str, as_text: bool = False) -> np.ndarray | pd.Categorical:
        """Read numbers if that keeps all cells distinct, and else names. Cells may be empty."""
        cells = self.cells[column]
        is_text = as_text or pd.api.types.is_bool_dtype(cells)
        if not (is_text or self.parse_numbers(column).is_text.any()):
            numbers = self.read_numbers(column, required=False)
            is_lossless = pd.api.types.is_float_dtype(cells) or (
                0 < pd.Series(numbers).nunique() == self.read_text(column).nunique()
                and np.nanmax(abs(numbers)) < MAX_COVARIATE
            )
            if is_lossless:
                return numbers
        return self.read_names(column, fold_case=True, required=False)

    def read_groups(self) -> dict[str, Column]:
        """Read `subject`, `condition` and the columns in the option `keep`."""
        groups: dict[str, Column] = {
            name: self.read_names(name, fold_case=name != "subject")
            for name in ("subject", "condition")
            if name in self
        }
        kept = [name for name in self.options.keep if name in self and name not in groups]
        return groups | {name: self.read_covariate(name) for name in kept}
