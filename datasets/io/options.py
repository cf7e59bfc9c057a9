"""The options of `cogfit.read`, and their validation."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from cogfit.utils.errors import InputError, format_names, require_known

type ItemSource = pd.DataFrame | str | Path
type ItemSources = ItemSource | Sequence[ItemSource]
# Old and new values by column. The keys are `Any` because `Mapping` is invariant in its key type.
type ColumnCodes = Mapping[str, Mapping[Any, object]]

# The options that only some kinds of table read.
KINDS_BY_OPTION = {
    "labels": ("choice", "concept"),
    "options_from": ("choice",),
    "attributes": ("choice",),
    "layout": ("choice",),
    "response_is": ("choice",),
    "items": ("comparison",),
    "rt_unit": ("choice", "comparison"),
    "rt_window": ("choice", "comparison"),
    "deadline": ("choice", "comparison"),
}
CHOICES = {
    "layout": ("wide", "long", "counts"),
    "response_is": ("label", "position"),
    "subject_from": ("file", "column", "both"),
    "decimal": (".", ","),
    "rt_unit": ("s", "ms"),
}
LIST_OPTIONS = ("where", "score", "keep", "labels", "options_from", "attributes")
# Column prefixes with a meaning of their own.
RESERVED_ATTRIBUTES = ("evidence", "feature", "role")
MAX_DEADLINE_SECONDS = 100


def format_option(name: str) -> str:
    """Format a reading option as both a command-line flag and a Python keyword."""
    flag = name.removesuffix("s") if name in ("columns", "constants", "codes") else name
    return f"--{flag.replace('_', '-')} (in Python, {name}=)"


def _list_headers(value: object) -> tuple[str, ...]:
    """Convert a header, a column number or a list of these to distinct strings."""
    headers = tuple(dict.fromkeys(map(str, value if isinstance(value, list | tuple) else [value])))
    if not headers:
        raise InputError(f"{format_option('columns')} maps a name to no column. Name one.")
    return headers


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The keyword arguments of `cogfit.read`, which documents each."""

    kind: str | None = None
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    constants: Mapping[str, object] = field(default_factory=dict)
    codes: ColumnCodes = field(default_factory=dict)
    where: Sequence[str] = ()
    score: Sequence[str] = ()
    keep: Sequence[str] = ()
    labels: Sequence[str] = ()
    options_from: Sequence[str] = ()
    attributes: Sequence[str] = ()
    layout: str | None = None
    response_is: str | None = None
    subject_from: str | None = None
    worksheet: str | None = None
    header: bool | None = None
    encoding: str | None = None
    decimal: str | None = None
    items: ItemSources | None = None
    rt_unit: str | None = None
    rt_window: tuple[float, float] | None = None
    deadline: float | None = None
    design: bool = False

    def __post_init__(self) -> None:
        for name in LIST_OPTIONS:
            value = getattr(self, name)
            texts = (value,) if isinstance(value, str) else tuple(map(str, value))
            object.__setattr__(self, name, texts)
        columns = {name: _list_headers(value) for name, value in self.columns.items()}
        object.__setattr__(self, "columns", columns)
        for name, valid in CHOICES.items():
            if (value := getattr(self, name)) is not None:
                require_known(name, [value], valid)
        self._validate_encoding()
        self._validate_layout()
        self._validate_attributes()
        self._validate_deadline()
        self._reject_conflicts()

    def fold_case(self, name: str) -> str:
        """Fold the case of `name`, unless `labels` lists it beside another spelling of it."""
        return name if name in self._case_sensitive_labels else name.casefold()

    @cached_property
    def _case_sensitive_labels(self) -> set[str]:
        counts = Counter(label.casefold() for label in self.labels)
        return {label for label in self.labels if counts[label.casefold()] > 1}

    def _validate_encoding(self) -> None:
        for name in () if self.encoding is None else self.encoding.split(","):
            try:
                "a".encode(name)
            except (LookupError, ValueError) as error:
                raise InputError(
                    f"Unknown encoding {name!r}. Use one such as utf-8, cp1251 or shift-jis."
                ) from error

    def _validate_layout(self) -> None:
        is_position = self.response_is == "position"
        if is_position and (self.layout in ("long", "counts") or self.design):
            raise InputError(f"{format_option('response_is')} needs a response column. Omit it.")
        if self.layout == "long" and self.options_from:
            raise InputError(
                f"In the long layout, the rows are the menu. Omit {format_option('options_from')}."
            )

    def _validate_attributes(self) -> None:
        names = [name.casefold() for name in self.attributes]
        if len(set(names) - {"", *RESERVED_ATTRIBUTES}) < len(names):
            raise InputError(
                f"{format_option('attributes')} needs distinct names other than "
                f"{format_names(RESERVED_ATTRIBUTES)}, got {format_names(self.attributes)}."
            )

    def _validate_deadline(self) -> None:
        deadline = self.deadline
        if deadline is None:
            return
        if not (isinstance(deadline, Real) and 0 < deadline <= MAX_DEADLINE_SECONDS):
            raise InputError(
                f"{format_option('deadline')} must be above 0 and at most {MAX_DEADLINE_SECONDS} "
                f"seconds, whatever the unit of the file, got {deadline!r}."
            )

    def build_extras(self) -> dict[str, pd.DataFrame]:
        """Return the options that a table records in its extras."""
        extras = {}
        if self.rt_window is not None:
            extras["window"] = pd.DataFrame({"seconds": self.rt_window}, dtype=float)
        if self.deadline is not None:
            extras["deadline"] = pd.DataFrame({"seconds": [self.deadline]}, dtype=float)
        if self.attributes:
            extras["attributes"] = pd.DataFrame({"name": pd.Categorical(self.attributes)})
        return extras

    def list_item_sources(self) -> list[object]:
        """Return `items` as a list, whose entries are not yet validated."""
        return list(self.items) if isinstance(self.items, list | tuple) else [self.items]

    def _reject_conflicts(self) -> None:
        """Raise if two options define one column, since only one of them could take effect."""
        defined_columns = {
            "columns": set(self.columns),
            "constants": set(self.constants),
            "options_from": {"options"} if self.options_from else set(),
        }
        conflicts = [
            (first, second, column)
            for first, second in combinations(defined_columns, 2)
            for column in sorted(defined_columns[first] & defined_columns[second])
        ]
        if self.subject_from in ("file", "both") and "subject" in self.constants:
            conflicts.append(("constants", "subject_from", "subject"))
        if conflicts:
            first, second, column = conflicts[0]
            raise InputError(
                f"{format_option(first)} and {format_option(second)} both define the column "
                f"{column!r}. Omit one of them."
            )

    def validate_for_kind(self, kind: str) -> None:
        """Raise for an option that would have no effect on a table of this kind."""
        for name, kinds in KINDS_BY_OPTION.items():
            value = getattr(self, name)
            is_given = bool(value) if name in LIST_OPTIONS else value is not None
            if is_given and kind not in kinds:
                raise InputError(
                    f"{format_option(name)} is for {' and '.join(kinds)} tables, and this is read "
                    f"as a {kind} table. Omit it, or check the columns and --kind."
                )
