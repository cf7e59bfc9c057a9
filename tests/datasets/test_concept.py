"""Concept tables, the piantadosi2016 data set and the piantadosi2010 design."""

import numpy as np
import pandas as pd
import pytest

import cogfit
from cogfit.datasets import InputError
from cogfit.datasets.catalog.piantadosi2016 import CONCEPTS_OF_2010
from cogfit.datasets.designs.concept import CONCEPTS, Item, make_piantadosi2010_design
from cogfit.datasets.io.writing import write_table

TRIALS_CSV = """subject,concept,set,object,feature_color,feature_size,label,response
1,big,1,1,red,2,TRUE,y
1,big,1,2,Blue,1,False,NA
1,big,2,1,blue,1,NA,
2,big,1,1,red,2,yes,0
2,big,1,2,blue,1,no,No
"""


@pytest.fixture
def frame(tmp_path):
    (tmp_path / "trials.csv").write_text(TRIALS_CSV)
    return pd.read_csv(tmp_path / "trials.csv", keep_default_na=False)


@pytest.mark.parametrize("name", ["trials.csv", "trials.xlsx"])
def test_na_is_response_and_empty_cell_is_missed_trial(frame, tmp_path, name):
    frame.to_excel(tmp_path / "trials.xlsx", index=False)
    table = cogfit.read(tmp_path / name)
    assert table.labels == ("yes", "no", "NA")
    assert table.codes("response").tolist() == [0, 2, -1, 1, 1]
    assert table.codes("label").tolist() == [0, 1, 2, 0, 1]
    assert table.counts.tolist() == [1, 1, 0, 1, 1]
    assert table.levels("sequence") == ("big",)
    assert table.levels("feature_color") == ("blue", "red")


def test_na_responses_without_na_labels_add_note(frame):
    frame = frame[frame["set"] == 1]
    assert "--code response:NA=" in repr(cogfit.read(frame))
    table = cogfit.read(frame, codes={"response": {"NA": None}})
    assert table.labels == ("yes", "no")
    assert table.left_out == {"missed trials": 1}


def test_empty_label_is_no_feedback(frame, tmp_path):
    table = cogfit.read(frame.assign(label=["yes", "", "no", "yes", None]))
    assert table.codes("label").tolist() == [0, -1, 1, 0, -1]
    assert table.counts.tolist() == [1, 1, 0, 1, 1]
    assert table.levels("sequence") == ("big",)
    assert "Rows without feedback (an empty label): 2" in repr(table)
    write_table(table, tmp_path / "written.csv")
    assert cogfit.read(tmp_path / "written.csv").codes("label").tolist() == [0, -1, 1, 0, -1]
    differing = cogfit.read(frame.assign(label=["yes", "", "no", "yes", "no"]))
    assert differing.levels("sequence") == ("big 1", "big 2")


def test_counts_are_unpivoted_and_unanswered_objects_retained(frame):
    counts = frame[:3].drop(columns=["subject", "response"])
    table = cogfit.read(counts.assign(yes=[3, 0, 0], no=[1, 2, 0], na=[0, 5, 0]))
    assert table.codes("response").tolist() == [0, 1, 1, 2, -1]
    assert table.counts.tolist() == [3, 1, 2, 5, 0]
    with pytest.raises(InputError, match="no column 'na'"):
        cogfit.read(counts.assign(yes=1, no=1))


def test_subjects_with_different_stimuli_get_separate_sequences(frame):
    frame.loc[3, "feature_size"] = 3
    assert cogfit.read(frame).levels("sequence") == ("big 1", "big 2")
    with pytest.raises(InputError, match=r"row 3, column 'feature_size'.*contradicts"):
        cogfit.read(frame.drop(columns="subject"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": ["yes", "maybe", "no", "yes", "no"]}, "row 1, column 'label'"),
        ({"label": None}, "empty in every row"),
        ({"feature_size": ["2", "1", "l", "2", "1"]}, "row 2, .* is not a number"),
        ({"feature_color": ["red", "", "red", "red", "red"]}, "is empty"),
        ({"set": [1, 1, 1.5, 1, 1]}, "non-negative integer"),
        ({"subject": 1}, "appears twice"),
        ({"response": "left"}, "--code response"),
    ],
)
def test_invalid_cell_raises(frame, change, message):
    with pytest.raises(InputError, match=message):
        cogfit.read(frame.assign(**change))


@pytest.mark.parametrize(
    ("column", "size", "message"),
    [("object", 11, "limit is 10"), ("set", 501, "limit of 500"), ("feature_a", 31, "limit of 30")],
)
def test_input_over_limit_raises(column, size, message):
    base = {"concept": "c", "set": 1, "object": 1, "feature_a": 1, "label": 1, "response": 1}
    varied = [column, "set"] if column == "feature_a" else [column]
    frame = pd.DataFrame(base | dict.fromkeys(varied, np.arange(size)))
    assert len(cogfit.read(frame[:-1])) == size - 1
    with pytest.raises(InputError, match=message):
        cogfit.read(frame)


def test_piantadosi2010_design_is_complete_and_seeded():
    design = make_piantadosi2010_design(subjects=24, seed=1)
    assert (design.trials, design.labels) == (24 * 70 * 4, ("yes", "no", "NA"))
    assert not design.answered
    assert len(design.levels("sequence")) == 12
    assert design.levels("feature_background") == ("dark", "light")
    undefined = design.rows.loc[design.rows["label"] == "NA", "concept"]
    assert set(undefined) == set(list(CONCEPTS)[-3:])
    assert (
        design.compute_fingerprint()
        == make_piantadosi2010_design(subjects=24, seed=1).compute_fingerprint()
    )


@pytest.mark.real_data("piantadosi2016")
def test_piantadosi2016_labels_match_concept_definitions():
    data = cogfit.datasets.load("piantadosi2016")
    objects = data.rows.drop_duplicates(["sequence", "set", "object"])
    assert (data.trials, len(objects), len(data.levels("sequence"))) == (389_458, 16_976, 224)
    objects_of_2010 = objects[objects["concept"].isin(CONCEPTS_OF_2010)]
    for (concept, *_), rows in objects_of_2010.groupby(["concept", "list", "set"]):
        items = [Item(*features) for features in rows[data.list_columns("feature")].to_numpy()]
        expected = [bool(CONCEPTS[CONCEPTS_OF_2010[concept]](item, items)) for item in items]
        assert (rows["label"] == "yes").tolist() == expected, concept


def test_summary_lists_mistyped_feature_value(frame):
    table = cogfit.read(frame.replace({"feature_color": {"red": "rde"}}))
    assert "feature_color: blue, rde" in str(table)
