"""Spare and kept columns, times, deadlines, attributes and correct labels."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cogfit
from cogfit import InputError
from cogfit.datasets.accuracy import find_correct_labels
from cogfit.datasets.catalog.registry import convert_to_table
from cogfit.datasets.designs.registry import replicate_subjects
from cogfit.datasets.io.writing import write_table
from cogfit.datasets.sources import open_data
from cogfit.utils.cache.hashing import hash_content

TRIALS = pd.DataFrame(
    {"subject": [1, 1, 2, 2], "response": list("ABAB"), "Age": [20, 21, 30, 31], "email": "a@b.c"}
)
TRAINED = pd.DataFrame(
    {
        "phase": ["training", "training", "test", "test", "test"],
        "label": ["A", "B", "B", "", "novel"],
        "feature_x": [0, 1, 1, 0, 2],
        "response": ["", "", "B", "A", "A"],
        "trial": range(5),
    }
)


def get_column(table, name):
    return table.include_columns([name]).rows[name].tolist()


def test_spare_columns_follow_rows():
    table = cogfit.read(TRIALS, where="age>20")
    assert table.include_columns(["subject"]) is table
    assert get_column(table.design().assign(x=1), "age") == [21, 30, 31]
    assert get_column(table.subset([True, False, True]), "AGE") == [21, 31]
    assert get_column(replicate_subjects(table, 3), "age") == [21, 30, 31, 21]
    assert get_column(cogfit.read(TRAINED), "trial") == [2, 3, 4]
    with pytest.raises(InputError, match="Valid names: subject, response, count, Age, email"):
        table.include_columns(["height"])
    with pytest.raises(InputError, match="Unknown column 'age'"):
        replace(table, rows=table.rows[::-1].reset_index(drop=True)).include_columns(["age"])


def test_spare_columns_follow_concept_counts():
    frame = pd.DataFrame({"set": [1, 2], "yes": [3, 0], "no": [1, 2], "day": [5, 6]})
    table = cogfit.read(
        frame.assign(concept="c", object=1, feature_a="x", label="no"), score="set>1"
    )
    assert get_column(table, "day") == [5, 5, 6]
    assert table.counts.tolist() == [0, 0, 2]


def test_spare_columns_are_not_pickled_or_hashed():
    table = cogfit.read(TRIALS)
    assert b"a@b.c" not in pickle.dumps(table)
    assert hash_content(table) == hash_content(cogfit.read(TRIALS.assign(email="other")))
    assert pickle.loads(pickle.dumps(table)).compute_fingerprint() == table.compute_fingerprint()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "2", "", "NA"], [1.5, 2, None, None]),
        (["007", "7", "8", ""], ["007", "7", "8", None]),
        (["1", "2", "x", "X"], ["1", "2", "x", "x"]),
        ([True, False, True, True], ["True", "False", "True", "True"]),
    ],
)
def test_kept_column_is_numeric_if_lossless(cells, expected):
    frame = TRIALS.assign(x=cells)
    for table in (cogfit.read(frame, keep="x"), cogfit.read(frame).include_columns("x")):
        assert [None if pd.isna(value) else value for value in table.rows["x"]] == expected


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (["500", "timeout", "-1", "90000"], [0.5, np.nan, np.nan, 90]),
        (["1,250", "1.5", "[3, 4]", ""], [np.nan] * 4),
        ([np.inf, 0, 250, np.nan], [np.nan, np.nan, 0.25, np.nan]),
    ],
)
def test_choice_times_without_window_never_change_counts(times, expected):
    table = cogfit.read(TRIALS.assign(rt=times), rt_unit="ms")
    np.testing.assert_array_equal(table.rows["rt"], expected)
    assert table.trials == 4
    assert "window" not in table.extras


@pytest.mark.parametrize("columns", [{}, {"left": 1, "right": 2, "question": "more"}])
def test_deadline_counts_missed_trials_and_round_trips(tmp_path, columns):
    responses = ["left", None, "right", "left", None, "right"]
    frame = pd.DataFrame({"response": responses, "rt": [0.5, None, 2.5, 0.7, None, 1], **columns})
    table = cogfit.read(frame.assign(trial=range(6)), deadline=2, score="trial!=4")
    assert table.rows["missed"].tolist() == [0, 1, 1, 0, 0, 0]
    assert table.counts.tolist() == [1, 0, 1, 1, 0, 1]
    assert table.design().counts.tolist() == [1, 1, 1, 1, 0, 1]
    restored = cogfit.read(write_table(table, tmp_path / "trials.csv"), deadline=2)
    assert restored.compute_fingerprint() == table.compute_fingerprint()


def test_new_trials_get_attributes_and_kept_columns():
    frame = TRIALS.assign(options=["A|B|C"] * 3 + ["A|B"], Price_A=1, price_B=2, price_C=3)
    table = cogfit.read(
        frame.assign(code=["007", "7"] * 2), attributes="price", keep=["age", "code"]
    )
    assert table.attributes == ("price",)
    assert table.by_label("price").tolist() == [[1, 2, 3]] * 3 + [[1, 2, 0]]
    new = convert_to_table(frame.drop(columns="response").assign(code="007"), like=table)
    assert new.by_label("price").tolist() == table.by_label("price").tolist()
    assert new.levels("code") == ("007",)
    assert new.rows["age"].tolist() == [20, 21, 30, 31]
    assert get_column(new, "email") == ["a@b.c"] * 4


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (TRIALS, [-1] * 4),
        (TRIALS.assign(target=list("BBAA")), [1, 1, 0, 0]),
        (TRIALS.assign(evidence_A=[0, 1, 2, 3], evidence_B=1), [1, -1, 0, 0]),
        (TRIALS.assign(evidence_A=0, evidence_B=1, target="A"), [0] * 4),
        (TRAINED, [1, -1, -1]),
        (
            TRIALS.assign(left=1, right=[4, 4, 4, 3], reference=2, response="left").assign(
                question=["more", "less", "closer", "farther"]
            ),
            [1, 0, 0, -1],
        ),
    ],
)
def test_find_correct_labels(frame, expected):
    assert find_correct_labels(cogfit.read(frame)).tolist() == expected


def test_test_labels_round_trip(tmp_path):
    table = cogfit.read(TRAINED)
    restored = cogfit.read(write_table(table, tmp_path / "trials.csv"))
    assert restored.compute_fingerprint() == table.compute_fingerprint()
    assert convert_to_table(TRAINED[2:], like=table).trials == 3


def test_catalog_data_accept_score():
    table = open_data(["example"], {"score": ["condition=two options"]})
    assert (len(table), table.trials) == (3840, 1920)


@pytest.mark.parametrize(
    ("name", "trial_count", "subject_count"),
    [
        pytest.param(name, *counts, marks=pytest.mark.real_data(name))
        for name, *counts in [
            ("wills2000", 3240, 36),
            ("sepulveda2020", 7438, 31),
            ("sepulveda2020-dots", 7676, 32),
            ("krajbich2011", 2966, 30),
        ]
    ],
)
def test_timed_data_sets_load(name, trial_count, subject_count):
    table = cogfit.datasets.load(name).include_columns(["trial", "rt"])
    assert (table.trials, len(table.levels("subject"))) == (trial_count, subject_count)
    assert 1 < table.rows["rt"].median() < 5
    correct = find_correct_labels(table)
    is_correct = pd.Series(correct == table.codes("response"))[correct >= 0]
    groups = table.rows["question" if "question" in table else "count"]
    assert is_correct.groupby(groups).mean().min() > 0.6
