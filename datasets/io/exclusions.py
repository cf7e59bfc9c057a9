"""The log of rows and responses that are left out, by subject, condition and reason."""

from collections import Counter

import numpy as np
import pandas as pd

from cogfit.datasets.io.cells import map_cells, match_names
from cogfit.datasets.table import GROUP_COLUMNS, Table
from cogfit.utils.errors import InputError, format_names

NON_TRIAL_REASON = "rows that are not trials"
# Someone with one or two trials may miss them all, so a smaller loss is no error.
MIN_REPORTED_LOSS = 5


class ExclusionLog:
    """Counts exclusions. `totals` has them by reason."""

    def __init__(self) -> None:
        self.totals: Counter[str] = Counter()
        self._entries: list[pd.DataFrame] = []

    def add_rows(
        self, cells: pd.DataFrame, counts: np.ndarray, reason: str, *, is_loss: bool = False
    ) -> None:
        """Record `counts` exclusions for each row of `cells`."""
        if not counts.any():
            return
        self.totals[reason] += int(counts.sum())
        is_excluded = counts > 0
        if keys := [name for name in GROUP_COLUMNS if name in cells]:
            names = {key: map_cells(cells[key][is_excluded], str).array for key in keys}
            entry = pd.DataFrame({**names, "count": counts[is_excluded]})
            entry = entry.groupby(keys, as_index=False).sum().astype(dict.fromkeys(keys, "str"))
            self._entries.append(entry.assign(reason=reason, is_loss=is_loss))

    def tabulate_groups(self, table: Table) -> pd.DataFrame | None:
        """Return the exclusions of `table` and of this log, with the names that `table` uses."""
        if not self._entries:
            return table.exclusions
        entries = pd.concat([table.exclusions, *self._entries], ignore_index=True)
        for key in entries.columns.intersection(GROUP_COLUMNS):
            spellings = match_names(entries[key], table.levels(key)).astype("str")
            entries[key] = spellings.fillna(entries[key])
        return entries


def reject_large_losses(table: Table) -> None:
    """Raise if a subject or condition loses most of its trials without the user asking for it."""
    if table.exclusions is None:
        return
    losses = table.exclusions[table.exclusions["is_loss"]]
    for column in losses.columns.intersection(GROUP_COLUMNS)[::-1]:
        scored = pd.Series(np.bincount(table.codes(column), table.counts), table.levels(column))
        lost = losses.groupby(column)["count"].sum().reindex(scored.index, fill_value=0)
        names = scored.index[(lost > scored) & (lost >= MIN_REPORTED_LOSS)]
        if names.empty:
            continue
        reasons = losses.loc[losses[column].isin(names), "reason"].unique()
        lost_count = lost[names].sum()
        raise InputError(
            f"{table.name}: {column} {format_names(names, 8)} would lose {lost_count:,} of "
            f"{lost_count + scored[names].sum():,.0f} trials, as {'; '.join(reasons)}. Translate "
            "other keys (--code), widen the window (--rt-window), score only the usable trials "
            f'(--score), or leave them out: --where "{column}!={"|".join(names[:50])}".'
        )
