"""Operations on a column of unparsed cells, which may hold text, numbers or a mix."""

import re
import unicodedata
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

MISSING_VALUES = frozenset(
    {"", "none", "null", "nan", "na", "n/a", "#n/a", "<na>", "undefined", "[]"}
)
# Missing-value markers that are also valid as the name of a subject, condition or item.
VALID_NAME_MARKERS = ("none", "na")
_SINGLETON_LIST = re.compile(r"""\[(?:'([^']*)'|"([^"]*)"|(-?\d*\.?\d+))\]""")
_ESCAPED_FORMULA = re.compile(r"'[=+@-]")
_WHOLE_NUMBER = re.compile(r"-?\d+[.,]0")


def normalize_text(text: object) -> str:
    """Trim `text`, and compose accented letters, which macOS may store as two code points."""
    return unicodedata.normalize("NFC", str(text).strip())


def normalize_cell(cell: object) -> str:
    """Convert a cell to text, without an escaping `'`, an integer's `.0` or a list's `[]`."""
    text = normalize_text(cell)
    if match := _SINGLETON_LIST.fullmatch(text):
        text = match[match.lastindex or 0]
    if _ESCAPED_FORMULA.match(text):
        text = text[1:]
    return text[:-2] if _WHOLE_NUMBER.fullmatch(text) else text


def simplify_spelling(name: str) -> str:
    """Remove what typing adds unnoticed: full-width letters, odd spaces and a final period."""
    return " ".join(unicodedata.normalize("NFKC", name).split()).rstrip(".\0") or name


def convert_to_text(cells: pd.Series) -> pd.Series:
    """Convert to trimmed strings, with "" for a missing cell."""
    return cells.astype("str").fillna("").str.strip()


def convert_to_array(cells: pd.DataFrame) -> np.ndarray:
    """Apply `convert_to_text` to all columns in one call, which is faster if there are many."""
    text = convert_to_text(pd.Series(cells.to_numpy(object).ravel(), dtype=object))
    return text.to_numpy(object).reshape(cells.shape)


def _factorize_cells(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return each row's index in a list of normalized cells, in which a missing cell is ""."""
    # As objects, True equals 1, and a list cannot be hashed.
    codes, unique_cells = pd.factorize(cells.astype("str") if cells.dtype == object else cells)
    texts = [normalize_cell(cell) for cell in unique_cells.tolist()]
    # Missing cells have the code -1, which selects the last entry.
    return codes, [*texts, ""] if (codes < 0).any() else texts


def map_cells(cells: pd.Series, convert: Callable[[str], str | None]) -> pd.Series:
    """Call `convert` once for each distinct normalized cell, and return a categorical."""
    codes, texts = _factorize_cells(cells)
    value_codes, values = pd.factorize(pd.Index([convert(text) for text in texts], dtype="str"))
    return pd.Series(pd.Categorical.from_codes(value_codes[codes], values), index=cells.index)


def match_cells(cells: pd.Series, predicate: Callable[[str], object]) -> np.ndarray:
    """Return a mask of the rows whose normalized cell satisfies `predicate`."""
    codes, texts = _factorize_cells(cells)
    return np.array([bool(predicate(text)) for text in texts], dtype=bool)[codes]


def match_names(cells: pd.Series, names: Iterable[str]) -> pd.Series:
    """Replace each cell by the name that it equals, else equals in another case, else by None."""
    exact = {name: name for name in names}
    folded = {name.casefold(): name for name in reversed(exact)}
    return map_cells(cells, lambda cell: exact.get(cell, folded.get(cell.casefold())))


def find_missing_cells(cells: pd.Series, keep: Iterable[str] = ()) -> np.ndarray:
    """Return a mask of the cells that are empty, or hold a marker that is not in `keep`."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells.isna().to_numpy()
    markers = MISSING_VALUES - {name.casefold() for name in keep}
    return convert_to_text(cells).str.lower().isin(markers).to_numpy()
