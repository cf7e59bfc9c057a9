"""The range of magnitudes in each context of a comparison table."""

import numpy as np
import pandas as pd

from cogfit.utils.errors import format_names

SIDES = ["left", "right"]
# The columns by which an item can have several magnitudes, and premise pairs several orders.
ITEM_GROUP_COLUMNS = ("subject", "condition", "context", "dimension")


def list_group_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in ITEM_GROUP_COLUMNS if name in table]


def find_item_rows(rows: pd.DataFrame, items: pd.DataFrame, column: str) -> np.ndarray:
    """Return the row of `items` that `column` names in each trial's group, or -1 if none does."""
    groups = list_group_columns(items)
    if not set(groups) <= set(rows):
        return np.full(len(rows), -1)

    def build_keys(table: pd.DataFrame, item_column: str) -> pd.MultiIndex:
        levels = [table[name].astype("str").str.casefold() for name in groups]
        return pd.MultiIndex.from_arrays([table[item_column].astype("str"), *levels])

    return build_keys(items, "item").get_indexer(build_keys(rows, column))


def get_dimension_column(items: pd.DataFrame, prefix: str, dimension: str) -> pd.Series | None:
    """Return the column `prefix_DIMENSION` of `items`, else the column `prefix`, else None."""
    names = (f"{prefix}_{dimension.casefold()}", prefix)
    return next((items[name] for name in names if name in items), None)


def get_stated_magnitudes(
    rows: pd.DataFrame, items: pd.DataFrame | None, columns: list[str] = SIDES
) -> pd.DataFrame:
    """Return the magnitudes of each row's items in `columns`, NaN where none is stated."""
    if pd.api.types.is_numeric_dtype(rows["left"]):
        return rows[columns]
    magnitudes = pd.DataFrame(index=rows.index, columns=columns, dtype=float)
    if items is None:
        return magnitudes
    parts = rows.groupby("dimension") if "dimension" in rows else [("", rows)]
    for dimension, part in parts:
        if (column := get_dimension_column(items, "magnitude", dimension)) is not None:
            values = np.append(column, np.nan)
            for side in columns:
                magnitudes.loc[part.index, side] = values[find_item_rows(part, items, side)]
    return magnitudes


def describe_ranges(rows: pd.DataFrame, items: pd.DataFrame | None) -> list[str]:
    """Return a summary line with the distinct ranges, or no line if no magnitude is stated."""
    magnitudes = get_stated_magnitudes(rows, items)
    row_bounds = pd.DataFrame({"low": magnitudes.min(axis=1), "high": magnitudes.max(axis=1)})
    context_columns = [name for name in ("context", "dimension") if name in rows]
    keys = [rows[name] for name in ("subject", *context_columns) if name in rows]
    groups = row_bounds.groupby(keys or pd.Series(0, rows.index))
    ranges = groups.agg({"low": "min", "high": "max"}).dropna().reset_index()
    texts = []
    for context in ranges[[*context_columns, "low", "high"]].drop_duplicates().to_dict("records"):
        name = " ".join(context[column] for column in context_columns)
        text = f"{context['low']:.10g} to {context['high']:.10g}"
        texts.append(f"{text} ({name})" if name else text)
    title = "Range" if len(texts) == 1 else f"Ranges ({len(texts):,})"
    return [f"{title}: {format_names(texts, 6)}"] if texts else []
