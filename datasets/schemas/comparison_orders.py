"""The rank of each item in the order that premise pairs imply (Chen et al., 2014, section 5.4)."""

from graphlib import CycleError, TopologicalSorter

import pandas as pd

from cogfit.datasets.schemas.comparison_ranges import list_group_columns
from cogfit.utils.errors import InputError, format_names


def rank_premise_items(pairs: pd.DataFrame, source_name: str) -> pd.DataFrame:
    """Return the group columns of `pairs`, `item`, and `magnitude`: 1 for a group's least item."""
    if pairs.empty:
        raise InputError(f"{source_name} has no pairs. Add rows with 'greater' and 'lesser'.")
    columns = list_group_columns(pairs)
    tables = []
    for levels, premises in pairs.groupby(columns) if columns else [((), pairs)]:
        group = dict(zip(columns, levels, strict=True))
        scope = ", ".join([source_name, *(f"{name} {level!r}" for name, level in group.items())])
        order = _sort_items(premises, scope)
        tables.append(pd.DataFrame(group | {"item": order, "magnitude": range(1, len(order) + 1)}))
    return pd.concat(tables, ignore_index=True).astype({"magnitude": float})


def _sort_items(premises: pd.DataFrame, scope: str) -> list[str]:
    """Return the items in ascending order. Raise unless exactly one order satisfies `premises`."""
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for greater, lesser in zip(premises["greater"], premises["lesser"], strict=True):
        sorter.add(greater, lesser)
    try:
        sorter.prepare()
    except CycleError as error:
        raise InputError(
            f"{scope}: the pairs contradict each other ({format_names(error.args[1], 8)} is a "
            "cycle). Correct them or, if they teach several orders, add a column 'subject', "
            "'condition', 'context' or 'dimension'."
        ) from error
    order = []
    while sorter.is_active():
        item, *unordered = sorter.get_ready()
        if unordered:
            raise InputError(
                f"{scope}: the pairs do not determine the order of {item!r} and {unordered[0]!r}. "
                "Add a pair that does or, for separate lists, a column 'context' in the pairs and "
                "the trials. To estimate the order, omit the pairs and use magnitudes=free."
            )
        order.append(item)
        sorter.done(item)
    return order
