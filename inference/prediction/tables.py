"""Tables of a measure, observed and predicted, by the columns that a user names."""

from collections.abc import Sequence
from functools import reduce
from itertools import product

import numpy as np
import pandas as pd

from cogfit.datasets.table import Table, find_distinct_rows
from cogfit.inference.prediction.experiments import Experiments
from cogfit.inference.prediction.measures import (
    FIVE_QUANTILES,
    OUTCOME_COLUMNS,
    Measure,
    list_column_names,
    simulate_function,
    validate_bins,
    validate_measure,
)
from cogfit.inference.prediction.summary_statistics import simulate_summaries
from cogfit.models.summaries.columns import (
    RESPONSE_COLUMNS,
    gather_columns,
    group_by_column,
    is_numeric,
    mask_correct_responses,
)
from cogfit.models.summaries.factors import Factor, Summaries, compute_group_means
from cogfit.utils.errors import InputError

MISSED_LABEL = "(missed)"


def tabulate_measure(
    experiments: Experiments, by: str | Sequence[str] | None, measure: Measure, bins: int | None
) -> pd.DataFrame:
    """Implement `Predictive.table`."""
    named_columns = [] if by is None else list_column_names(by)
    title = experiments.likelihood.theory.title
    validate_measure(measure, named_columns, title, experiments.predicts_times)
    data = gather_columns([experiments.data], named_columns)
    validate_bins(bins, data, named_columns)
    columns = _list_trial_columns(data) if by is None else named_columns
    row_columns = [name for name in columns if name not in RESPONSE_COLUMNS]
    keys, groups = _group_rows(data, row_columns, bins, is_binnable=by is not None)
    if callable(measure):
        table = simulate_function(experiments, data, groups, measure).to_frame()
    elif measure == "share":
        table = _tabulate_shares(experiments, groups)
    elif measure == "accuracy":
        summaries = Summaries([groups.select_responses(mask_correct_responses(data))])
        statistics = simulate_summaries(experiments, summaries, include_expected=True)
        table = statistics.shares[0].to_frame()
    else:
        response_columns = [name for name in columns if name in RESPONSE_COLUMNS]
        table = _tabulate_times(experiments, groups, response_columns, measure == "rt_quantiles")
    if conflicts := set(keys) & set(table):
        raise InputError(
            f"The column {conflicts.pop()!r} has the name of a column of the result. Rename it."
        )
    table = table[(table["trials"] > 0) | table["predicted"].notna()].sort_index(kind="stable")
    table = keys.iloc[table.index].reset_index(drop=True).join(table.reset_index(drop=True))
    return table.sort_values(row_columns, kind="stable", ignore_index=True)


def _list_trial_columns(data: Table) -> list[str]:
    """The columns that tell trials apart. A stimulus name stands for its features."""
    excluded = {"subject", "response", "count", *OUTCOME_COLUMNS}
    if data.kind == "choice":
        excluded.update(["label", "target"])
    if "stimulus" in data:
        excluded.update(data.list_columns("feature"))
    return [name for name in data.rows if name not in excluded]


def _encode_values(values: pd.Series) -> np.ndarray:
    return pd.factorize(values)[0]


def _group_rows(
    data: Table, columns: Sequence[str], bins: int | None, *, is_binnable: bool
) -> tuple[pd.DataFrame, Factor]:
    """The combinations of `columns` that occur: a table of their values, and their factor.

    A binned column holds ranges, and is followed by its mean in each group.
    """
    cells = {name: data.rows[name] for name in columns}
    binned_numbers = {}
    for name in columns:
        if is_binnable and is_numeric(data, name):
            grouping = group_by_column(data, name, bins)
            if grouping.is_binned:
                factor = grouping.factor
                ranges = pd.Categorical.from_codes(factor.codes[:, 0], factor.names, ordered=True)
                present = pd.Series(ranges, data.rows.index).where(cells[name].notna())
                cells[name] = present.cat.remove_unused_categories()
                binned_numbers[name] = data.rows[[name]].to_numpy(float)
    first_rows, codes = find_distinct_rows(
        np.zeros(len(data)), *map(_encode_values, cells.values())
    )
    groups = Factor(codes[:, None], [""] * len(first_rows))
    keys = {}
    for name, values in cells.items():
        keys[name] = values.array[first_rows]
        if name in binned_numbers:
            keys[f"{name}_mean"] = compute_group_means(data, groups, binned_numbers[name])
    return pd.DataFrame(keys, index=pd.RangeIndex(len(first_rows))), groups


def _split_by_response(
    data: Table, groups: Factor, inner: Factor
) -> tuple[Factor, np.ndarray, np.ndarray]:
    """The combinations that are offered, and the index of each in `groups` and in `inner`."""
    is_used = data.offered & (inner.codes >= 0)
    keys = np.broadcast_to(groups.codes * len(inner.names) + inner.codes, is_used.shape)
    distinct, index = np.unique(keys[is_used], return_inverse=True)
    codes = np.full(is_used.shape, -1)
    codes[is_used] = index
    return Factor(codes, [""] * len(distinct)), *np.divmod(distinct, len(inner.names))


def _tabulate_shares(experiments: Experiments, groups: Factor) -> pd.DataFrame:
    """Indexed by group, with a row for each offered response and, if any occur, for misses."""
    data = experiments.data
    factor, group, label = _split_by_response(data, groups, Factor.from_labels(data))
    summaries = Summaries([factor], misses=[groups])
    statistics = simulate_summaries(experiments, summaries, include_expected=True)
    table = statistics.shares[0].to_frame().set_axis(group)
    table.insert(0, "response", np.array(data.labels)[label])
    if not statistics.has_misses:
        return table
    return pd.concat([table, statistics.misses[0].to_frame().assign(response=MISSED_LABEL)])


def _tabulate_times(
    experiments: Experiments, groups: Factor, columns: Sequence[str], has_five_quantiles: bool
) -> pd.DataFrame:
    """Indexed by group, with a row for each quantile and each value of the response `columns`."""
    data = experiments.data
    factors = [group_by_column(data, name).factor for name in columns]
    inner = reduce(Factor.cross_with, factors, Factor.from_table(data))
    factor, group, inner_index = _split_by_response(data, groups, inner)
    values = [data.labels if name == "response" else (False, True) for name in columns]
    keys = pd.DataFrame(product(*values), columns=columns).iloc[inner_index].reset_index(drop=True)
    quantiles = FIVE_QUANTILES if has_five_quantiles else (0.5,)
    (by_quantile,) = simulate_summaries(experiments, Summaries(times=[factor]), quantiles).times
    tables = [
        keys.assign(quantile=quantile).join(statistics.to_frame())
        for quantile, statistics in zip(quantiles, by_quantile, strict=True)
    ]
    table = pd.concat(tables).sort_index(kind="stable")
    table = table.set_axis(group[table.index])
    return table if has_five_quantiles else table.drop(columns="quantile")
