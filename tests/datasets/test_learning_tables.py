"""Learning tables: feedback, the order of trials, phases, and the built-in designs."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest

import cogfit
from cogfit.datasets.accuracy import find_correct_labels
from cogfit.datasets.io.writing import write_table
from cogfit.datasets.sequences import (
    find_sequences,
    include_order_columns,
    is_learning_table,
    require_learning_table,
)

FRAME = pd.DataFrame(
    {
        "subject": list("pqpqppq"),
        "problem": [1, 1, 1, 1, 2, 1, 1],
        "trial": [3, 1, 1, 2, 1, 2, 3],
        "feature_size": [0, 1, 1, 0, 1, 0, 1],
        "label": ["A", "B", "B", None, "A", "A", "B"],
        "response": ["A", "A", None, "B", "B", "A", "B"],
    }
)
PHASES = ["test", "training", "training", "learning", "learning", "learning", "test"]


def list_sequences(table):
    sequences = find_sequences(table)
    return [rows.tolist() for rows in np.split(sequences.rows, sequences.starts[1:-1])]


@pytest.mark.parametrize(
    ("frame", "options", "expected"),
    [
        (FRAME, {}, [[2, 5, 0], [1, 3, 6], [4]]),
        (FRAME.drop(columns="trial"), {}, [[0, 2, 5], [1, 3, 6], [4]]),
        (FRAME.drop(columns="problem"), {"constants": {"trial": None}}, [[0, 2, 4, 5], [1, 3, 6]]),
        (FRAME.drop(columns="problem"), {"constants": {"trial": ""}}, [[0, 2, 4, 5], [1, 3, 6]]),
    ],
)
def test_sequences_follow_trial_or_row_order(frame, options, expected):
    assert list_sequences(cogfit.read(frame, **options)) == expected


def test_empty_label_is_no_feedback():
    table = cogfit.read(FRAME)
    assert is_learning_table(table)
    assert table.codes("label").tolist() == [0, 1, 1, -1, 0, 0, 1]
    assert table.counts.tolist() == [1, 1, 0, 1, 1, 1, 1]
    assert table.subset(FRAME["label"] == "B").codes("label").tolist() == [1, 1, 1]


def test_phases_decide_feedback_and_scoring():
    table = cogfit.read(FRAME.assign(phase=PHASES))
    assert table.codes("label").tolist() == [-1, 1, 1, -1, 0, 0, -1]
    assert table.counts.tolist() == [1, 0, 0, 1, 1, 1, 1]
    assert table.codes("response")[1] == 0
    assert find_correct_labels(table).tolist() == [0, 1, 1, -1, 0, 0, 1]
    assert list(table.left_out.values()) == [1]


def test_written_table_reads_back(tmp_path):
    table = cogfit.read(FRAME.assign(phase=PHASES))
    write_table(table, tmp_path / "table.csv")
    assert cogfit.read(tmp_path / "table.csv").compute_fingerprint() == table.compute_fingerprint()


def test_training_and_test_table_counts_training_responses():
    frame = FRAME.assign(phase=np.where(FRAME["trial"] == 3, "test", "training")).fillna("A")
    table = cogfit.read(frame)
    assert (table.trials, sum(table.left_out.values())) == (2, 5)
    assert "trial" not in table
    assert "Columns not used: problem, trial" in table.notes
    with pytest.raises(cogfit.InputError, match="phase:training=learning"):
        require_learning_table(table, "alcove")
    assert cogfit.read(frame, codes={"phase": {"training": "learning"}}).trials == 7


def test_only_where_changes_the_history():
    assert any(
        "changed a learner's history" in n for n in cogfit.read(FRAME, where="trial>1").notes
    )
    assert not any("history" in note for note in cogfit.read(FRAME, where="trial<3").notes)
    scored = cogfit.read(FRAME, score="trial>1")
    assert (len(scored), scored.trials) == (7, 4)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.drop(columns="problem"), "row .*'trial'.*--column problem=NAME"),
        (FRAME.assign(count=2), "own row"),
        (FRAME.assign(phase="training"), "--constant phase=learning"),
        (FRAME.assign(label=None), "no feedback"),
        (FRAME.assign(label=list("ABABABC")), "'C' is not one of A, B"),
    ],
)
def test_invalid_table_names_a_remedy(frame, message):
    with pytest.raises(cogfit.InputError, match=message):
        cogfit.read(frame, labels=["A", "B"])


def count_neighbors(members):
    """The sorted numbers of neighbors on the cube within a category, which identify its type."""
    distances = np.abs(members[:, None] - members).sum(axis=2)
    return sorted((distances == 1).sum(axis=1).tolist())


def test_shepard_design_has_the_six_structures():
    expected = {
        "I": [2, 2, 2, 2],
        "II": [1, 1, 1, 1],
        "III": [1, 1, 2, 2],
        "IV": [1, 1, 1, 3],
        "V": [0, 1, 1, 2],
        "VI": [0, 0, 0, 0],
    }
    table = cogfit.design("shepard", subjects=3, blocks=2)
    assert np.diff(find_sequences(table).starts).tolist() == [32] * 18
    for (_, name, _), rows in table.rows.groupby(["subject", "condition", "label"]):
        members = rows[table.list_columns("feature")].drop_duplicates().to_numpy()
        assert count_neighbors(members) == expected[name]


def test_five_four_design_is_linearly_separable_with_a_test_of_all_items():
    table = cogfit.design("five-four", subjects=1, blocks=2, test_blocks=1)
    features = table.rows[table.list_columns("feature")].to_numpy()
    labels = table.codes("label")
    assert np.bincount(labels + 1).tolist() == [16, 10, 8]
    assert set(map(tuple, features[labels < 0])) == set(product((0, 1), repeat=4))
    sums = [features @ weights for weights in permutations((0, 1, 1, 1))]
    assert any(s[labels == 0].min() > s[labels == 1].max() for s in sums)


@pytest.mark.real_data("badham2017")
def test_badham2017_has_the_published_accuracy():
    table = cogfit.datasets.load("badham2017")
    assert (table.trials, len(find_sequences(table))) == (33_440, 380)
    is_correct = pd.Series(table.codes("label") == table.codes("response"))
    accuracy = is_correct.groupby(table.codes("condition")).mean()
    np.testing.assert_allclose(accuracy, [0.848, 0.647, 0.658, 0.670], atol=0.001)


def test_table_without_feedback_has_order_columns_only_on_request():
    frame = FRAME.drop(columns=["feature_size", "label"])
    assert list_sequences(cogfit.read(frame)) == [[0, 2, 4, 5], [1, 3, 6]]
    assert list_sequences(include_order_columns(cogfit.read(frame)))[0] == [2, 5, 0]
    frame = frame.drop(columns="problem")
    with pytest.raises(cogfit.InputError, match="--constant trial="):
        find_sequences(include_order_columns(cogfit.read(frame)))
    table = include_order_columns(cogfit.read(frame, constants={"trial": ""}))
    assert list_sequences(table)[0] == [0, 2, 4, 5]


def test_named_feature_values_need_codes():
    frame = FRAME.assign(feature_size=FRAME["feature_size"].map({0: "small", 1: "big"}))
    with pytest.raises(cogfit.InputError, match="--code feature_size:NAME=0"):
        cogfit.read(frame)
    table = cogfit.read(frame, codes={"feature_size": {"small": 0, "big": 1}})
    assert table.rows["feature_size"].tolist() == FRAME["feature_size"].tolist()
