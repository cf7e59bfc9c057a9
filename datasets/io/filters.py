"""Row filters such as `block > 1` and `phase = test|transfer`."""

import operator
import re
from dataclasses import dataclass

import numpy as np

from cogfit.datasets.io.cells import convert_to_text, match_cells, normalize_cell
from cogfit.datasets.io.raw_table import RawTable
from cogfit.utils.errors import InputError

ORDERING_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
# A leading zero, or more digits than a float holds, marks an identifier: 007 is not 7.
_IDENTIFIER = r"0[0-9]+|[0-9]{15,}"
# Accepts the rounding error of a computed value such as 0.1 + 0.2.
_RELATIVE_TOLERANCE = 1e-15


@dataclass(frozen=True)
class Filter:
    """A test of one column against `value`, where `symbol` is the comparison operator."""

    column: str
    symbol: str
    value: str

    @classmethod
    def parse(cls, text: str) -> Filter:
        parts = [part.strip() for part in re.split("(==|!=|<=|>=|=|<|>)", text, maxsplit=1)]
        if (
            len(parts) < 3
            or not parts[0]
            or (parts[1] in ORDERING_OPERATORS and not _NUMBER.fullmatch(parts[2]))
        ):
            raise InputError(
                f"Cannot parse the filter {text!r}. Write COLUMN=VALUE, COLUMN!=VALUE, "
                "COLUMN=A|B, or COLUMN<NUMBER (also <=, >, >=)."
            )
        return cls(*parts)

    def __str__(self) -> str:
        return f"{self.column} {self.symbol} {self.value}"

    def match_rows(self, raw_table: RawTable, column: str) -> np.ndarray:
        """Return a mask of the rows whose cell in `column` passes the filter."""
        if self.symbol in ORDERING_OPERATORS:
            numbers = raw_table.read_numbers(column, required=False)
            return ORDERING_OPERATORS[self.symbol](numbers, float(self.value))
        is_equal = self.find_equal_rows(raw_table, column)
        if self.symbol != "!=":
            return is_equal
        if not is_equal.any():
            raw_table.notes.append(f"The filter {self} leaves out no row")
        return ~is_equal

    def find_equal_rows(self, raw_table: RawTable, column: str) -> np.ndarray:
        """Mark the cells that equal one of the values as text or, like 0.10 and 0.1, as numbers."""
        cells = raw_table.cells[column]
        fold_case = raw_table.options.fold_case
        values = {fold_case(normalize_cell(value).strip("'\"")) for value in self.value.split("|")}
        is_equal = match_cells(cells, lambda cell: fold_case(cell) in values)
        numerals = [v for v in values if _NUMBER.fullmatch(v) and not re.fullmatch(_IDENTIFIER, v)]
        if not numerals or self.column == "subject":
            return is_equal
        numbers = raw_table.read_numbers(column, required=False, allows_text=True)
        is_same_number = np.zeros(len(cells), dtype=bool)
        for numeral in numerals:
            is_same_number |= np.isclose(numbers, float(numeral), _RELATIVE_TOLERANCE, 0)
        is_respelled = is_same_number & ~is_equal
        is_identifier = convert_to_text(cells[is_respelled]).str.fullmatch(f"({_IDENTIFIER})")
        is_equal[is_respelled] = ~is_identifier.to_numpy(bool)
        return is_equal
