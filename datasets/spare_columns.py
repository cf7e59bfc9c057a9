"""The unparsed columns of a table's source, which are parsed only when something names them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

# Parses one column of the source. If the second argument is true, numbers stay text.
type ColumnReader = Callable[[str, bool], np.ndarray | pd.Categorical]


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class SpareColumns:
    """Columns that may hold personal data, and so are omitted from pickles and hashes.

    `source_rows` gives, for each entry of `index`, its row in a result of `read_source`.
    """

    names: Sequence[str] = ()
    read_source: ColumnReader | None = None
    source_rows: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    index: pd.Index | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return SpareColumns, ()

    def check_alignment(self, rows: pd.DataFrame) -> SpareColumns:
        """Return these columns, or none if `rows` were rebuilt and so may be in another order."""
        return self if rows.index.is_(self.index) else SpareColumns()

    def select_rows(self, selection: np.ndarray, rows: pd.DataFrame) -> SpareColumns:
        """Align with `rows`, which result from indexing the current rows with `selection`."""
        if not self.names:
            return self
        return replace(self, source_rows=self.source_rows[selection], index=rows.index)

    def read_column(self, name: str, *, as_text: bool = False) -> np.ndarray | pd.Categorical:
        assert self.read_source is not None
        values = self.read_source(name, as_text)[self.source_rows]
        return values.remove_unused_categories() if isinstance(values, pd.Categorical) else values
