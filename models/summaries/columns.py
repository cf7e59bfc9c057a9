"""Groups of trials by the columns that a user names."""

from collections.abc import Sequence
from itertools import batched

import numpy as np
import pandas as pd

from cogfit.datasets.table import Table
from cogfit.models.summaries.factors import (
    Factor,
    Grouping,
    assign_quantile_bins,
    count_answered,
    format_distinctly,
)
from cogfit.models.summaries.registry import SUMMARIES_BY_KIND
from cogfit.utils.errors import InputError

# These group single responses, so a simulated trial can be in another group than the observed one.
RESPONSE_COLUMNS = ("response", "is_correct")
MAX_DISTINCT_VALUES = 30
BIN_COUNT = 8
MISSING_NAME = "(missing)"


def gather_columns(tables: Sequence[Table], names: Sequence[str]) -> Table:
    """The first of `tables`, which hold the same trials, with the others' columns and `names`.

    A name that no table holds is read from a table's source or, failing that, derived.
    """
    data = tables[0]
    for other in tables[1:]:
        data = data.assign(**{name: other.rows[name] for name in other.rows if name not in data})
    family = SUMMARIES_BY_KIND[data.kind]
    for name in names:
        if name in data or name in RESPONSE_COLUMNS:
            continue
        sources = [table for table in tables if _has_spare_column(table, name)]
        if not sources and name in family.derived_names:
            data = data.assign(**{name: family.derive_columns(data)[name]})
            continue
        try:
            source = (sources or [data])[0].include_columns([name])
        except InputError as error:
            if sources or any(table.spare.names for table in tables):
                raise
            raise InputError(
                f"{error} A saved fit has only the columns that its table was read with: add "
                f"--keep {name} (in Python, keep=[{name!r}]) when you fit."
            ) from error
        data = data.assign(**{name: source.rows[name]})
    return data


def _has_spare_column(data: Table, name: str) -> bool:
    return name.casefold() in map(str.casefold, data.spare.names)


def is_numeric(data: Table, column: str) -> bool:
    return column in data and pd.api.types.is_any_real_numeric_dtype(data.rows[column])


def mask_correct_responses(data: Table) -> np.ndarray:
    """Rows × labels: whether that response is correct. Raises if no scored trial has one."""
    is_correct = SUMMARIES_BY_KIND[data.kind].mask_correct(data)
    if not is_correct[data.counts > 0].any():
        raise InputError(
            f"No trial of {data.name} has a correct response, so accuracy is not defined. Give "
            "the table a column `target`, or `label` on its test rows, or use measure='share'."
        )
    return is_correct


def find_correct_responses(data: Table) -> np.ndarray | None:
    """`mask_correct_responses`, or None if accuracy is not defined."""
    try:
        return mask_correct_responses(data)
    except InputError:
        return None


def group_by_column(data: Table, column: str, bin_count: int | None = None) -> Grouping:
    """Group by the values that have trials, with missing values as the last group.

    Over `bin_count` numbers are cut into that many bins of equally many trials, or fewer if values
    are tied. By default, over `MAX_DISTINCT_VALUES` numbers are cut into `BIN_COUNT` bins.
    """
    if column == "response":
        return Grouping(column, Factor.from_labels(data))
    if column == "is_correct":
        is_correct = mask_correct_responses(data)
        return Grouping(column, Factor.from_correct_responses(is_correct, ["error", "correct"]))
    if not is_numeric(data, column):
        codes, values = pd.factorize(data.rows[column], sort=True)
        return Grouping(column, _build_factor(data, codes, list(map(str, values))))
    numbers = data.rows[column].to_numpy(float, na_value=np.nan)
    codes, values = pd.factorize(numbers, sort=True)
    trial_counts = np.bincount(codes + 1, count_answered(data), len(values) + 1)[1:]
    # The sets of a concept table are the steps of a learning curve.
    is_exempt = data.kind == "concept" and column == "set" and bin_count is None
    if np.count_nonzero(trial_counts) <= (bin_count or MAX_DISTINCT_VALUES) or is_exempt:
        return Grouping(
            column,
            _build_factor(data, codes, [f"{value:.8g}" for value in values]),
            numbers[:, None],
        )
    bins, names = _cut_at_quantiles(values, trial_counts, bin_count or BIN_COUNT)
    factor = _build_factor(data, np.append(bins, -1)[codes], names)
    return Grouping(column, factor, numbers[:, None], is_binned=True)


def _cut_at_quantiles(
    values: np.ndarray, trial_counts: np.ndarray, bin_count: int
) -> tuple[np.ndarray, list[str]]:
    """The bin of each of the ascending `values`, and each bin's range."""
    used_values = values[trial_counts > 0]
    bins = assign_quantile_bins(trial_counts[trial_counts > 0], bin_count)
    starts = np.flatnonzero(np.diff(bins, prepend=-1))
    lows = used_values[starts]
    highs = used_values[np.append(starts[1:], 0) - 1]
    ends = np.column_stack([lows, highs]).ravel()
    if (used_values % 1 == 0).all():
        texts = [f"{value:.15g}" for value in ends]
    else:
        texts = format_distinctly(ends, np.union1d(lows, highs[-1]))
    names = [
        low if low == high else f"{low} to {high}" for low, high in batched(texts, 2, strict=True)
    ]
    return np.searchsorted(lows[1:], values, side="right"), names


def _build_factor(data: Table, codes: np.ndarray, names: Sequence[str]) -> Factor:
    """Make a group of the code -1, and drop the groups that have no trials."""
    names = [*names, MISSING_NAME]
    codes = codes % len(names)
    has_trials = np.bincount(codes, data.counts, len(names)) > 0
    new_codes = np.where(has_trials, has_trials.cumsum() - 1, -1)
    return Factor(new_codes[codes, None], [names[index] for index in np.flatnonzero(has_trials)])
