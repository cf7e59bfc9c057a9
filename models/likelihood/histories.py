"""The cells of a sequential theory: one for each row, in the order shown.

Its graphs need whole sequences, so a request for some cells is completed with the other cells of
their sequences. Those get placeholder responses, whose results are discarded.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cogfit.datasets.sequences import Sequences, find_sequences
from cogfit.datasets.table import Table
from cogfit.models.tensors import Arrays
from cogfit.utils.errors import InputError

# The inputs that a sequential theory is given, which its own must not replace.
HISTORY_NAMES = {"is_chosen", "is_first", "observed", "uniform"}


@dataclass(frozen=True, eq=False)
class Histories:
    """`sequence_of_cell` and `is_last` have one entry for each cell."""

    sequences: Sequences
    sequence_of_cell: np.ndarray
    is_last: np.ndarray

    @classmethod
    def from_table(cls, data: Table, theory_name: str) -> Histories:
        if (data.counts > 1).any():
            raise InputError(
                f"{theory_name} follows each subject trial by trial, and {data.name} has rows that "
                "count several trials. Give each trial its own row, in the order shown."
            )
        sequences = find_sequences(data)
        return cls(sequences, sequences.sequence_indices, np.roll(sequences.is_first, -1))

    def build_columns(self, data: Table) -> Arrays:
        """The further columns of the cells."""
        observed = data.codes("response")[self.sequences.rows]
        return {"is_first": self.sequences.is_first, "observed": observed}

    def has_whole_sequences(self, columns: Arrays) -> bool:
        """Whether `columns` consists of whole sequences, in any order and with any repeats."""
        cells = columns["cell"]
        is_last = self.is_last[cells]
        is_first = columns["is_first"]
        is_connected = np.where(is_last[:-1], is_first[1:], cells[1:] == cells[:-1] + 1)
        return bool(is_first[0] and is_last[-1] and is_connected.all())

    def complete_sequences(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Complete the sequences of the distinct `cells`.

        Returns
        -------
        all_cells : (completed,)
            In increasing order.
        positions : (len(cells),)
            The index of each of `cells` in `all_cells`.
        donors : (completed,)
            For each of `all_cells`, an index in `cells`: its own, or one of the same sequence.
        """
        sequences, first_indices = np.unique(self.sequence_of_cell[cells], return_index=True)
        starts = self.sequences.starts
        lengths = starts[sequences + 1] - starts[sequences]
        offsets = starts[sequences] - (lengths.cumsum() - lengths)
        all_cells = np.arange(lengths.sum()) + offsets.repeat(lengths)
        positions = np.searchsorted(all_cells, cells)
        donors = first_indices.repeat(lengths)
        donors[positions] = np.arange(len(cells))
        return all_cells, positions, donors


def split_into_passes(cells: np.ndarray) -> list[np.ndarray]:
    """Partition the indices of `cells`, so that no part has a cell twice."""
    occurrences = pd.Series(cells).groupby(cells).cumcount()
    return list(occurrences.groupby(occurrences).indices.values())
