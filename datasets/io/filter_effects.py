"""Say when `where` removed rows that would have shaped the predictions for the remaining ones."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cogfit.datasets.io.cells import VALID_NAME_MARKERS, map_cells, match_cells
from cogfit.datasets.io.raw_table import ROW_INDEX, RawTable
from cogfit.datasets.schemas.comparison_ranges import SIDES, get_stated_magnitudes
from cogfit.datasets.schemas.training import PHASES
from cogfit.datasets.sequences import is_learning_table
from cogfit.datasets.table import Table, find_distinct_rows


def describe_filter_effects(raw_table: RawTable, table: Table) -> list[str]:
    """Return a note if `raw_table.filtered_cells` would have changed a history or a range."""
    removed = raw_table.filtered_cells
    if removed is None or not len(removed):
        return []
    combined = replace(raw_table, cells=pd.concat([raw_table.cells, removed]))
    is_removed = np.arange(len(combined)) >= len(raw_table)
    if table.kind == "comparison":
        effect = "the range of a comparison"
        is_influential = _find_range_ends(combined, is_removed, table)
    elif table.kind == "concept":
        effect = "a learner's history"
        is_influential = _find_earlier_objects(combined, is_removed)
    elif "training" in table.extras and "phase" in combined:
        effect = "a learner's history"
        is_influential = _find_training_rows(combined, is_removed)
    elif is_learning_table(table):
        effect = "a learner's history"
        is_influential = _find_earlier_trials(combined, is_removed)
    else:
        return []
    if not is_influential.any():
        return []
    return [
        f"--where changed {effect}, by removing {is_influential.sum():,} rows. To keep rows shown "
        "but not scored, use --score (in Python, score=)"
    ]


def _group_rows(raw_table: RawTable, *columns: str) -> np.ndarray:
    codes = (
        map_cells(raw_table.cells[name], str.casefold).cat.codes
        for name in columns
        if name in raw_table
    )
    return find_distinct_rows(np.zeros(len(raw_table)), *codes)[1]


def _reduce_kept(
    values: np.ndarray, is_removed: np.ndarray, groups: np.ndarray, statistic: str
) -> np.ndarray:
    """Return for each row a statistic of its group's kept rows, or NaN if there are none."""
    return pd.Series(values).mask(is_removed).groupby(groups).transform(statistic).to_numpy()


def _find_earlier_objects(raw_table: RawTable, is_removed: np.ndarray) -> np.ndarray:
    sequence_columns = ("subject", "condition", "concept", "list")
    sets = raw_table.parse_numbers("set").values
    last_set = _reduce_kept(sets, is_removed, _group_rows(raw_table, *sequence_columns), "max")
    objects = _group_rows(raw_table, *sequence_columns, "set", "object")
    is_object = ~raw_table.find_empty_rows("object")
    return is_object & (sets <= last_set) & ~np.isin(objects, objects[~is_removed])


def _find_earlier_trials(raw_table: RawTable, is_removed: np.ndarray) -> np.ndarray:
    order = raw_table.cells[ROW_INDEX].to_numpy(float)
    if "trial" in raw_table and not raw_table.find_empty_rows("trial")[~is_removed].any():
        order = raw_table.parse_numbers("trial").values
    sequences = _group_rows(raw_table, "subject", "problem")
    is_trial = ~raw_table.find_empty_rows(raw_table.list_columns("feature")[0])
    return is_trial & is_removed & (order < _reduce_kept(order, is_removed, sequences, "max"))


def _find_training_rows(raw_table: RawTable, is_removed: np.ndarray) -> np.ndarray:
    phases = raw_table.cells["phase"]
    is_influential = is_removed & match_cells(phases, lambda c: PHASES.get(c.lower()) == "training")
    for column in ("subject", "condition"):
        if column in raw_table:
            groups = _group_rows(raw_table, column)
            is_tested = np.isin(groups, groups[~is_removed])
            is_influential &= is_tested | raw_table.find_empty_rows(column)
    return is_influential


def _find_range_ends(raw_table: RawTable, is_removed: np.ndarray, table: Table) -> np.ndarray:
    """Mark rows with an item beyond the kept range or, without magnitudes, in no kept row."""
    names = [name for name in (*SIDES, "dimension") if name in raw_table]
    rows = pd.DataFrame({n: raw_table.read_text(n, VALID_NAME_MARKERS).to_numpy() for n in names})
    if pd.api.types.is_numeric_dtype(table.rows["left"]):
        rows = pd.DataFrame({side: raw_table.parse_numbers(side).values for side in SIDES})
    magnitudes = get_stated_magnitudes(rows, table.extras.get("items")).to_numpy(float).ravel()
    contexts = _group_rows(raw_table, "subject", "context", "dimension").repeat(len(SIDES))
    is_removed = is_removed.repeat(len(SIDES))
    if np.isnan(magnitudes).all():
        cells = rows[SIDES].to_numpy(object).ravel()
        items = find_distinct_rows(contexts, cells)[1]
        is_beyond = ~np.isin(items, items[~is_removed]) & pd.notna(cells)
        is_beyond &= np.isin(contexts, contexts[~is_removed])
    else:
        is_beyond = magnitudes < _reduce_kept(magnitudes, is_removed, contexts, "min")
        is_beyond |= magnitudes > _reduce_kept(magnitudes, is_removed, contexts, "max")
    return is_beyond.reshape(-1, len(SIDES)).any(axis=1)
