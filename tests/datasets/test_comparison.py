import numpy as np
import pandas as pd
import pytest

import cogfit
from cogfit import InputError
from cogfit.datasets.catalog.chen2014 import DIMENSIONS, sample_training_pairs
from cogfit.datasets.io.writing import write_table
from cogfit.datasets.schemas.response_times import get_rt_window

SECONDS = np.array([0.52, 0.61, 0.48, 0.9, 0.75, 0.66])


def make_trials(**changes):
    columns = {
        "subject": [1, 1, 1, 2, 2, 2],
        "left": [1, 7, 3, 9, 2, 4],
        "right": [5, 2, 4, 1, 8, 6],
        "question": ["more", "less", "More", "smaller", "more", "less"],
        "response": ["right", "right", "left", "right", "right", "left"],
        "rt": SECONDS,
    }
    return pd.DataFrame(columns | changes)


def make_named_trials(**changes):
    return make_trials(left=["ant", "Cat", "ant"] * 2, right=["cat", "cow", "cow"] * 2, **changes)


def make_items(**changes):
    return pd.DataFrame({"item": ["ant", "cat", "cow"], "magnitude": [1, 4, 8]} | changes)


def test_read_parses_numbers_questions_and_seconds():
    table = cogfit.read(make_trials())
    assert table.kind == "comparison" and table.labels == ("left", "right")
    assert table.rows["left"].tolist() == [1, 7, 3, 9, 2, 4]
    assert table.rows["question"].tolist() == ["more", "less"] * 3
    np.testing.assert_array_equal(table.rows["rt"], SECONDS)
    assert "Correct: 83.3%" in table.notes


def test_swapped_response_codes_add_note():
    table = cogfit.read(make_trials(), codes={"response": {"left": "right", "right": "left"}})
    assert "below chance" in str(table)


def test_rt_unit_converts_milliseconds():
    table = cogfit.read(make_trials(rt=SECONDS * 1000), rt_unit="ms")
    np.testing.assert_allclose(table.rows["rt"], SECONDS)


@pytest.mark.parametrize(
    ("rt", "options", "message"),
    [
        (SECONDS * 1000, {}, "looks like milliseconds.*--rt-unit ms"),
        (SECONDS * 1000, {"rt_unit": "s"}, "looks like milliseconds"),
        (SECONDS, {"rt_unit": "ms"}, "looks like seconds"),
        (SECONDS * 1000, {"rt_window": (200, 3000)}, "two times in seconds"),
        (SECONDS * 1000, {"rt_window": (0.1, 100)}, "looks like milliseconds"),
        (SECONDS * [1, 1, 1, 1e3, 1e3, 1e3], {}, "row 3.*unlike other times"),
        (SECONDS * [1, 1e3, 1, 1e3, 1, 1], {}, "outside the window"),
        (SECONDS * 1e6, {}, "outside the window"),
        (SECONDS, {"rt_window": (3, 0.2)}, "two times in seconds"),
    ],
)
def test_wrong_rt_unit_or_window_raises(rt, options, message):
    with pytest.raises(InputError, match=message):
        cogfit.read(make_trials(rt=rt), **options)


def test_one_file_in_another_unit_raises(tmp_path):
    for subject in range(12):
        frame = make_trials(subject=subject, rt=SECONDS * (1 if subject == 7 else 1000))
        frame.to_csv(tmp_path / f"{subject}.csv", index=False)
    with pytest.raises(InputError, match=r"7\.csv, row 2.*looks like seconds"):
        cogfit.read(tmp_path, rt_unit="ms")


def test_outliers_and_missed_trials_get_zero_count():
    frame = pd.concat([make_trials()] * 3, ignore_index=True)
    frame.loc[0, "rt"] = 0.15
    frame.loc[1, "rt"] = np.nan
    frame.loc[2, "response"] = None
    table = cogfit.read(frame, rt_window=(0.2, 3))
    assert len(table) == 18 and table.counts.tolist() == [0] * 3 + [1] * 15
    assert sorted(table.left_out.values()) == [1, 1, 1]
    assert get_rt_window(table) == (0.2, 3)


def test_summary_row_is_dropped():
    total = pd.DataFrame({"subject": ["Total"], "left": 26, "right": 26, "rt": 3.92})
    table = cogfit.read(pd.concat([make_trials(), total], ignore_index=True))
    assert table.compute_fingerprint() == cogfit.read(make_trials()).compute_fingerprint()


def test_directory_of_logs_loads_with_options(tmp_path):
    log = "leftStimulus,rightStimulus,response,response_time,subject_nr\n5,2,a,783,5\n2,6,l,621,5\n"
    for name in ("subject-5", "subject-10"):
        (tmp_path / f"{name}.csv").write_text(log)
    columns = {"left": "leftStimulus", "right": "rightStimulus", "rt": "response_time"}
    options = {
        "columns": columns | {"subject": "subject_nr"},
        "codes": {"response": {"a": "left", "l": "right"}},
        "constants": {"question": "more"},
        "rt_unit": "ms",
    }
    with pytest.raises(InputError, match="--subject-from file"):
        cogfit.read(tmp_path, **options)
    table = cogfit.read(tmp_path, subject_from="file", **options)
    assert table.levels("subject") == ("subject-5", "subject-10")
    assert table.rows["rt"].tolist() == [0.783, 0.621] * 2


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (make_trials().drop(columns="question"), {}, "--constant question=more"),
        (make_trials().drop(columns="right"), {}, "no column 'right'"),
        (make_trials(question="bigger?"), {}, "row 0.*not one of more"),
        (make_trials(question="closer"), {}, "no column 'reference'"),
        (make_trials(question="closer", reference=[5] * 5 + [None]), {}, "row 5.*needs a number"),
        (make_trials(left=[1, 7, "3x", 9, 2, 4]), {}, "row 2.*not a number"),
        (make_trials().drop(columns="rt"), {"rt_unit": "ms"}, "no column 'rt'"),
        (
            make_named_trials(),
            {"items": make_items(item=["ant", "cat", "dog"])},
            "'cow' is not in the table",
        ),
        (make_named_trials(), {"items": make_items(item=["ant", "cat", "cat"])}, "appears twice"),
        (
            make_named_trials(),
            {"items": make_items().drop(columns="magnitude")},
            "needs a column 'magnitude'",
        ),
        (
            make_named_trials(),
            {"items": make_items(feature_a=[1, None, 2])},
            "row 1.*needs a number",
        ),
        (
            make_named_trials(),
            {"items": make_items(example=["yes", "", ""])},
            "not one of positive",
        ),
        (make_named_trials(), {"items": [make_items(), make_items()]}, "need one table"),
        (
            make_named_trials(),
            {"items": [make_items(), pd.DataFrame({"greater": ["cow"], "lesser": ["bee"]})]},
            "'bee' is not in the table",
        ),
    ],
)
def test_invalid_table_error_gives_location(frame, options, message):
    with pytest.raises(InputError, match=message):
        cogfit.read(frame, **options)


def test_table_with_items_round_trips(tmp_path):
    item_table = make_items(feature_legs=[6, 4, 4], example=["negative", None, "positive"])
    pairs = pd.DataFrame({"greater": ["Cow"], "lesser": ["cat"]})
    table = cogfit.read(make_named_trials(), items=[item_table, pairs])
    assert table.levels("left") == ("ant", "cat")
    path, *item_paths = write_table(table, tmp_path / "trials.csv")
    assert cogfit.read(path, items=item_paths).compute_fingerprint() == table.compute_fingerprint()


def test_design_is_balanced_and_seeded():
    options = {"subjects": 3, "numbers": (1, 2, 4, 8), "restricted": (2, 4), "repeats": 2}
    design = cogfit.design("comparison", **options)
    cells = design.rows.groupby(["subject", "context", "left", "right", "question"]).size()
    assert len(cells) == 3 * (12 + 2) * 2 and (cells == 2).all() and not design.answered
    assert (
        design.compute_fingerprint() == cogfit.design("comparison", **options).compute_fingerprint()
    )
    assert (
        design.compute_fingerprint()
        != cogfit.design("comparison", **options, seed=1).compute_fingerprint()
    )


@pytest.mark.parametrize("options", [{"numbers": [1]}, {"subjects": 10**7}, {"numbers": ["a"]}])
def test_invalid_design_options_raise(options):
    with pytest.raises(InputError):
        cogfit.design("comparison", **options)


def test_training_pairs_include_landmarks_and_exclude_ties():
    ratings = pd.Series(np.arange(40.0), [f"a{i}" for i in range(40)])
    pairs = sample_training_pairs(ratings, np.random.default_rng(0))
    assert len(pairs.drop_duplicates()) == 6 * 34 + 15 + 100
    assert (pairs["greater"] == "a37").sum() == 37
    tied = ratings // 2
    pairs = sample_training_pairs(tied, np.random.default_rng(0))
    assert (tied[pairs["greater"]].to_numpy() > tied[pairs["lesser"]].to_numpy()).all()


@pytest.mark.real_data("rouder2005")
def test_rouder2005_has_distance_effect():
    table = cogfit.datasets.load("rouder2005")
    assert len(table) == 19_440 == table.trials + sum(table.left_out.values())
    assert len(table.levels("subject")) == 54
    means = table.rows[table.counts > 0].groupby("right")["rt"].mean()
    assert (1000 * means).round().tolist() == [594, 628, 653, 649, 615, 605]


@pytest.mark.real_data("chen2014")
def test_chen2014_matches_published_inputs():
    animals = cogfit.datasets.load("chen2014")
    for inputs, size in [(animals.leuven, (44, 50)), (animals.topics, (77, 52))]:
        assert inputs.features.loc[inputs.ratings.index].shape == size
        for dimension in DIMENSIONS:
            assert inputs.examples[dimension].value_counts().tolist() == [20, 20]
            ratings = inputs.ratings[dimension]
            pairs = inputs.congruity[dimension].reshape(-1, 2)
            assert (ratings[pairs[:, 0]].to_numpy() > ratings[pairs[:, 1]].to_numpy()).all()
    table = cogfit.read(
        make_trials(left="cat", right="cow", dimension="size"), items=animals.leuven.items()
    )
    assert set(table.extras["pairs"]["dimension"]) == set(DIMENSIONS)
