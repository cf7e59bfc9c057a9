"""The order in which each subject saw the rows of a table."""

from dataclasses import dataclass

import numpy as np

from cogfit.datasets.table import Table, find_distinct_rows
from cogfit.utils.errors import InputError

ORDER_COLUMNS = ("problem", "trial")
REPEATED_TRIAL_REMEDY = (
    "Name each subject, and each problem on which learning starts afresh: --column subject=NAME, "
    "--column problem=NAME. Or use the order of the rows: --constant trial= (in Python, "
    "constants={'trial': None})."
)


@dataclass(frozen=True, eq=False)
class Sequences:
    """The rows of a table in the order shown. The properties are in that order too.

    Attributes
    ----------
    rows : (rows,)
        Sequence `i` consists of the table's rows `rows[starts[i]:starts[i + 1]]`.
    starts : (sequences + 1,)
    """

    rows: np.ndarray
    starts: np.ndarray

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def sequence_indices(self) -> np.ndarray:
        return np.arange(len(self)).repeat(np.diff(self.starts))

    @property
    def positions(self) -> np.ndarray:
        """The number of earlier rows in each row's sequence."""
        return np.arange(len(self.rows)) - self.starts[self.sequence_indices]

    @property
    def is_first(self) -> np.ndarray:
        return self.positions == 0

    def restore_order(self, values: np.ndarray) -> np.ndarray:
        """Rearrange the first axis of `values` from the order shown to that of the table."""
        restored = np.empty_like(values)
        restored[self.rows] = values
        return restored


def find_sequences(data: Table) -> Sequences:
    """Group the rows by `subject` and `problem`, and order them by `trial` or as they stand.

    In a concept table, they are grouped by `subject` and `sequence`, and ordered by `set`.
    """
    is_concept = data.kind == "concept"
    keys = ("subject", "sequence" if is_concept else "problem")
    key_codes = (data.codes(name) for name in keys if name in data)
    groups = find_distinct_rows(np.zeros(len(data)), *key_codes)[1]
    ranks = data.rows["set"].to_numpy() if is_concept else _get_trial_numbers(data, groups)
    rows = np.lexsort((ranks, groups))
    return Sequences(rows, np.append(0, np.bincount(groups).cumsum()))


def _get_trial_numbers(data: Table, groups: np.ndarray) -> np.ndarray:
    if "trial" not in data or data.rows["trial"].isna().all():
        return np.arange(len(data))
    trials = data.rows["trial"]
    if trials.dtype == "category" or trials.isna().any():
        problem = "is not a number on every row"
    elif len(find_distinct_rows(groups, trials.to_numpy())[0]) < len(data):
        problem = "repeats a number within one subject and problem"
    else:
        return trials.to_numpy()
    raise InputError(f"{data.name}: the column 'trial' {problem}. {REPEATED_TRIAL_REMEDY}")


def include_order_columns(data: Table) -> Table:
    """Add the columns `problem` and `trial`, if the source has them."""
    if data.kind == "concept":
        return data
    headers = {name.casefold() for name in data.spare.check_alignment(data.rows).names}
    return data.include_columns([name for name in ORDER_COLUMNS if name in headers])


def is_learning_table(data: Table) -> bool:
    """Whether each row's `label` is the feedback that followed its response."""
    is_choice = data.kind == "choice" and "training" not in data.extras
    return is_choice and "label" in data and bool(data.list_columns("feature"))


def require_learning_table(data: Table, name: str) -> None:
    """Raise `InputError` unless `data` is a learning table, as the theory `name` requires."""
    if "training" in data.extras:
        raise InputError(
            f"{name} learns trial by trial, and {data.name} has only training and test rows. Read "
            "it with --code phase:training=learning and, if the training rows have no responses, "
            "--score phase=test."
        )
    if not is_learning_table(data):
        raise InputError(
            f"{name} learns from feedback, and {data.name} has none. Add the columns feature_NAME "
            "and label, or map yours: --column label=NAME."
        )
