"""Learning tables as a concept learner sees them: each trial is a set of one object."""

from itertools import pairwise

import numpy as np
import pandas as pd

from cogfit.datasets.schemas.concept import MAX_FEATURE_VALUES, MAX_FEATURES, join_keys
from cogfit.datasets.sequences import Sequences, find_sequences, require_learning_table
from cogfit.datasets.table import Table, find_distinct_rows, make_categorical
from cogfit.utils.errors import InputError, format_names


def has_symmetric_labels(data: Table) -> bool:
    """Whether the labels are two categories, neither of which is the concept's extension."""
    return data.kind == "choice"


def validate_learning_table(data: Table, name: str) -> None:
    """Raise `InputError` unless the concept theory `name` can fit the choice table `data`."""
    require_learning_table(data, name)
    if len(data.labels) != 2:
        raise InputError(
            f"{name} learns a rule that separates two labels, and {data.name} has "
            f"{len(data.labels)}: {format_names(data.labels)}. Merge them into two (--code "
            "label:OLD=NEW --code response:OLD=NEW), or fit a theory of choice trials."
        )
    features = data.list_columns("feature")
    if len(features) > MAX_FEATURES:
        raise InputError(
            f"{name} takes at most {MAX_FEATURES} features, and {data.name} has {len(features)}. "
            "Remove some feature columns."
        )
    for column in features:
        if (value_count := data.rows[column].nunique()) > MAX_FEATURE_VALUES:
            raise InputError(
                f"{name} takes at most {MAX_FEATURE_VALUES} values for one feature, and the column "
                f"{column!r} of {data.name} has {value_count}. Group them into fewer."
            )


def tabulate_sets(data: Table) -> Table:
    """Add the columns `sequence`, `set` and `object`. Equal sequences are merged."""
    sequences = find_sequences(data)
    names = _name_merged_sequences(data, sequences)
    return data.assign(
        sequence=names[sequences.restore_order(sequences.sequence_indices)],
        set=sequences.restore_order(sequences.positions + 1),
        object=1,
    )


def _name_merged_sequences(data: Table, sequences: Sequences) -> pd.Categorical:
    """Name each sequence after the first one with the same stimuli and feedback."""
    columns = [*data.list_columns("feature"), "label"]
    trial_types = find_distinct_rows(*map(data.codes, columns))[1][sequences.rows]
    contents = [trial_types[start:stop].tobytes() for start, stop in pairwise(sequences.starts)]
    first_sequences, groups = find_distinct_rows(np.array(contents, object))
    first_rows = data.rows.iloc[sequences.rows[sequences.starts[first_sequences]]]
    keys = {
        name: make_categorical([f"{name} {value}" for value in first_rows[name]])
        for name in ("subject", "problem")
        if name in data
    }
    names = join_keys(pd.DataFrame(keys)).tolist() if keys else [data.name]
    suffixes = [f" and {count - 1} more" if count > 1 else "" for count in np.bincount(groups)]
    return make_categorical(np.char.add(names, suffixes)[groups])
