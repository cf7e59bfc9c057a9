"""Random learning tables, and a learner's graphs with any parameter values by row."""

import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt

import cogfit
from cogfit.datasets.sequences import find_sequences
from cogfit.models.kernel.compilation import INTERPRETED_MODE
from cogfit.models.likelihood.cells import get_group_column
from cogfit.models.tensors import IndexedValues, ParameterValues, TrialInputs


def make_learning_frame(seed, label_count=2, is_binary=True, subject_count=19, max_length=24):
    """Sequences of different lengths with interleaved rows. A fifth have no feedback."""
    rng = np.random.default_rng(seed)
    lengths = np.append([1, max_length], rng.integers(2, max_length, subject_count - 2))
    subjects = rng.permutation(np.arange(subject_count).repeat(lengths))
    shape = (len(subjects), 3)
    features = rng.integers(2, size=shape) if is_binary else rng.uniform(-1, 1, shape)
    labels = list("ABCD"[:label_count])
    frame = pd.DataFrame(features, columns=["feature_a", "feature_b", "feature_c"])
    frame["subject"] = subjects
    frame["label"] = pd.Series(rng.choice(labels, len(frame))).mask(rng.random(len(frame)) < 0.2)
    frame["response"] = rng.choice(labels, len(frame))
    return frame


def make_learning_table(*arguments, **options):
    return cogfit.read(make_learning_frame(*arguments, **options))


def run_oracle(oracle, data, *values, features=None, **options):
    """Apply `oracle` to each subject's rows. `values` and the result are in the table's order."""
    if features is None:
        features = data.rows[data.list_columns("feature")].to_numpy(float)
    results = {}
    for subject in np.unique(data.codes("subject")):
        rows = np.flatnonzero(data.codes("subject") == subject)
        arguments = (features[rows], data.codes("label")[rows], len(data.labels))
        result = oracle(*arguments, *(value[rows] for value in values), **options)
        results.update(zip(rows, result, strict=True))
    return np.array([results[row] for row in range(len(data))])


class LearnerGraph:
    """Evaluates `account` on `data`, for parameters that have one value for each row."""

    def __init__(self, account, data, values):
        self.account = account.settle(data.design(), values.__contains__)
        self.values = values
        self.sequences = find_sequences(data)
        rows = self.sequences.rows
        prepared = self.account.prepare(data)
        columns = {name: array[rows] for name, array in self.account.inputs(data, prepared).items()}
        columns["is_first"] = self.sequences.is_first
        columns |= {get_group_column(name): rows for name in values}
        tensors = {name: pytensor.shared(array) for name, array in (columns | prepared).items()}
        self.x = TrialInputs(tensors, {"label_count": len(data.labels)})
        self.tables = [pt.tensor(name, shape=(None,) * values[name].ndim) for name in values]
        self.p = ParameterValues(
            {table.name: IndexedValues(table, pt.as_tensor(rows)) for table in self.tables}
        )

    def compile_graph(self, outputs):
        return pytensor.function(self.tables, outputs, INTERPRETED_MODE, on_unused_input="ignore")

    def evaluate_rows(self, graph):
        """The value of a graph of `self.p` and `self.x`, in the table's order."""
        return self.sequences.restore_order(self.compile_graph(graph)(**self.values))

    def compute_trial_values(self):
        graphs = self.account.trial_values(self.p, self.x)
        return {name: self.evaluate_rows(graph) for name, graph in graphs.items()}
