"""Reading and validation of the columns on which a parameter depends."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cogfit.datasets.table import Table
from cogfit.utils.errors import InputError, format_names, require_known

MAX_NUMERIC_LEVELS = 6
# Numbers in these columns are identifiers, not quantities.
IDENTIFIER_COLUMNS = (
    "subject",
    "condition",
    "concept",
    "stimulus",
    "list",
    "sequence",
    "object",
    "context",
    "dimension",
)
# A prediction must not depend on what it predicts.
OUTCOME_COLUMNS = ("response", "rt", "count", "missed")


def require_filled(data: Table, column: str) -> None:
    """Raise unless every scored row has a value in `column`."""
    require_known(f"column of {data.name}:", [column], data.rows.columns)
    is_missing = data.rows[column].isna().to_numpy() & (data.counts > 0)
    if not is_missing.any():
        return
    location = f"the first is trial {is_missing.argmax() + 1:,}"
    if "subject" in data:
        location = f"subjects: {format_names(data.rows['subject'][is_missing].unique(), 6)}"
    raise InputError(
        f"In {data.name}, {column!r} is empty in {is_missing.sum():,} rows ({location}), and a "
        "parameter depends on it. Fill them in, or leave them out with --where or --score."
    )


def find_level_indices(data: Table, column: str, levels: Sequence[str]) -> np.ndarray:
    """Each row's index in `levels`, or 0 for an unscored row that has no value."""
    require_filled(data, column)
    require_known(f"{column} (the fit has not met it)", data.levels(column), levels)
    indices = pd.Index(levels).get_indexer(pd.Index(data.levels(column)))
    return np.append(indices, 0)[data.codes(column)]


def read_numbers(data: Table, column: str) -> np.ndarray:
    """Each row's number, or NaN for an unscored row that has none."""
    require_filled(data, column)
    if pd.api.types.is_numeric_dtype(data.rows[column]):
        return data.rows[column].to_numpy(float)
    numbers = _parse_levels(data, column)
    if not (is_number := np.isfinite(numbers)).all():
        raise InputError(
            f"In {data.name}, {column!r} must hold numbers, and has "
            f"{format_names(map(repr, numbers.index[~is_number]), 4)}. Correct those cells."
        )
    return np.append(numbers, np.nan)[data.codes(column)]


def reject_numeric_text(data: Table, column: str) -> None:
    """Raise if a text column is mostly numbers, as a covariate with a mistyped cell is."""
    if _count_quantities(data, column) <= MAX_NUMERIC_LEVELS:
        return
    numbers = _parse_levels(data, column)
    examples = format_names(map(repr, numbers.index[numbers.isna()]), 4)
    raise InputError(
        f"In {data.name}, {column!r} mixes numbers with text ({examples or 'leading zeros'}). "
        f"Correct those cells for a slope, or write C({column}) for unrelated levels."
    )


def reject_numeric_grouping(parameter: str, column: str, data: Table) -> None:
    """Raise if `column` holds more than `MAX_NUMERIC_LEVELS` numbers, as a covariate does."""
    if column in data and (count := _count_quantities(data, column)) > MAX_NUMERIC_LEVELS:
        formula = f"{parameter} ~ {column} + (1 | subject)"
        raise InputError(
            f"{parameter} cannot vary by {column!r}: the {count:,} numbers of that column in "
            f"{data.name} would become unrelated levels. For a trend, use a formula: "
            f'--formula "{formula}" (in Python, formulas=["{formula}"]).'
        )


def _count_quantities(data: Table, column: str) -> int:
    return 0 if column in IDENTIFIER_COLUMNS else int(_parse_levels(data, column).count())


def _parse_levels(data: Table, column: str) -> pd.Series:
    """The number that each level spells, or NaN, indexed by the level."""
    levels = pd.Index(data.levels(column), dtype="str")
    return pd.Series(pd.to_numeric(levels.str.replace(",", "."), errors="coerce"), levels, float)
