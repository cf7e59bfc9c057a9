"""Numbers written as text, with any decimal and thousands separators."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cogfit.datasets.io.cells import convert_to_text, find_missing_cells

_PLAIN = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"
_LEADING_GROUP = r"[+-]?[1-9][0-9]{0,2}"
_SPACE = "[ \u00a0\u202f'’]"


class ParsedNumbers(NamedTuple):
    """A column as floats. They are NaN for missing cells, and for those in either mask."""

    values: np.ndarray
    is_text: np.ndarray
    is_ambiguous: np.ndarray


def parse_numbers(cells: pd.Series, decimal: str | None, *, has_semicolons: bool) -> ParsedNumbers:
    """Parse `cells`. A file that `has_semicolons` as separators may group thousands by points."""
    values = np.full(len(cells), np.nan)
    is_typed = np.full(len(cells), pd.api.types.is_numeric_dtype(cells))
    if cells.dtype == object:
        is_typed = cells.map(pd.api.types.is_float).to_numpy(bool)
    values[is_typed] = cells[is_typed].to_numpy(float, na_value=np.nan)
    is_text = np.zeros(len(cells), dtype=bool)
    is_ambiguous = np.zeros(len(cells), dtype=bool)
    if not is_typed.all():
        text = cells[~is_typed].astype("str") if is_typed.any() else cells.astype("str")
        codes, distinct = pd.factorize(text, use_na_sentinel=False)
        parsed = _parse_distinct(convert_to_text(pd.Series(distinct)), decimal, has_semicolons)
        for result, part in zip((values, is_text, is_ambiguous), parsed, strict=True):
            result[~is_typed] = part[codes]
    return ParsedNumbers(values, is_text, is_ambiguous)


def _parse_distinct(text: pd.Series, decimal: str | None, has_semicolons: bool) -> ParsedNumbers:
    is_text = np.zeros(len(text), dtype=bool)
    numerals = text
    if not (is_plain := text.str.fullmatch(_PLAIN).to_numpy(bool)).all():
        other = _remove_decoration(text[~is_plain])
        is_numeral = _find_numerals(other).to_numpy(bool)
        is_text[~is_plain] = ~is_numeral & ~find_missing_cells(other)
        numerals = pd.concat([text[is_plain], other[is_numeral]])
        decimal = decimal or _infer_decimal(other[is_numeral])
    if decimal is None:
        is_unclear = _find_ambiguous_numerals(numerals, has_semicolons)
    else:
        thousands = "," if decimal == "." else "."
        is_grouped = numerals.str.fullmatch(_make_grouped_pattern(thousands, decimal))
        numerals = numerals.mask(is_grouped, numerals.str.replace(thousands, ""))
        is_unclear = numerals.str.contains(thousands, regex=False)
        is_unclear |= numerals.str.count(rf"\{decimal}") > 1
    clear = numerals[~is_unclear].str.replace(",", ".")
    values = np.full(len(text), np.nan)
    values[clear.index] = clear.astype("float64[pyarrow]").to_numpy(float)
    is_ambiguous = np.zeros(len(text), dtype=bool)
    is_ambiguous[numerals.index] = is_unclear
    return ParsedNumbers(values, is_text, is_ambiguous)


def _make_grouped_pattern(thousands: str, decimal: str) -> str:
    return rf"{_LEADING_GROUP}(\{thousands}[0-9]{{3}})+(\{decimal}[0-9]*)?"


def _remove_decoration(text: pd.Series) -> pd.Series:
    """Remove a list's brackets, a formula-escaping `'`, and spaces between thousands."""
    text = text.str.replace("−", "-").str.replace(r"^'([+-])", r"\1", regex=True)
    text = text.str.replace(r"^\[([^,]+)\]$", r"\1", regex=True)
    is_spaced = text.str.fullmatch(rf"{_LEADING_GROUP}({_SPACE}[0-9]{{3}})+([.,][0-9]*)?")
    return text.mask(is_spaced, text.str.replace(_SPACE, "", regex=True))


def _find_numerals(text: pd.Series) -> pd.Series:
    grouped = f"{_make_grouped_pattern(',', '.')}|{_make_grouped_pattern('.', ',')}"
    return text.str.replace(",", ".").str.fullmatch(_PLAIN) | text.str.fullmatch(f"({grouped})")


def _infer_decimal(text: pd.Series) -> str | None:
    """Return the decimal separator that a number such as 1,234.5 or 1.234.567 implies."""
    text = text[text.str.count("[.,]") > 1]
    for thousands, decimal in (",.", ".,"):
        if text.str.fullmatch(_make_grouped_pattern(thousands, decimal)).any():
            return decimal
    return None


def _find_ambiguous_numerals(text: pd.Series, has_semicolons: bool) -> pd.Series:
    """Return a mask of the cells whose "," or "." could be a decimal or a thousands separator."""
    has_comma = text.str.contains(",", regex=False)
    has_point = text.str.contains(".", regex=False)
    has_separator = has_comma | has_point
    if has_comma.any() and has_point.any():
        return has_separator
    separated = text[has_separator]
    if not separated.str.fullmatch(rf"{_LEADING_GROUP}[.,][0-9]{{3}}").all():
        return has_separator & False
    # "1,250" is ambiguous by itself. "1.250" is ambiguous beside "987", or beside any integer,
    # since software that writes the final zero would also write "50.000".
    integers = text[~has_separator]
    is_padded = separated.str.endswith("0").any() and (integers != "0").any()
    may_be_grouped = is_padded or integers.str.fullmatch("[0-9]{3}").any()
    return has_separator & bool(has_comma.any() or has_semicolons or may_be_grouped)
