"""A test row is scored with the preceding training items of its subject and condition."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import assert_gradient_matches, compute_probabilities
from oracles.choice import rules
from scipy.special import softmax

import cogfit
from cogfit import InputError
from cogfit.datasets.designs.registry import replicate_subjects
from cogfit.datasets.io.writing import write_table
from cogfit.models import DeltaRule, Exemplar, Luce, Prototype, Ratio
from cogfit.models.choice.magnitudes.training import StudiedItems

FEATURES = ["feature_x", "feature_y"]
GCM = Ratio(magnitudes=Exemplar(distance=1), fix={"specificity": np.log(9)})


def make_interleaved_frame():
    """Study and test in random order, with training rows that subjects or conditions share."""
    rng = np.random.default_rng(3)
    row_count = 90
    frame = pd.DataFrame(rng.random((row_count, 2)), columns=FEATURES)
    frame["phase"] = rng.choice(["training", "test"], row_count)
    frame.loc[:3, "phase"] = "test"
    is_test = frame["phase"] == "test"
    for column, tested, shared in [("subject", "pq", [None]), ("condition", "uv", [None, "study"])]:
        training_names = rng.choice([*tested, *shared], row_count)
        frame[column] = np.where(is_test, rng.choice(list(tested), row_count), training_names)
    return frame.assign(label=rng.choice(list("ABC"), row_count))


INTERLEAVED = make_interleaved_frame()


def iterate_test_rows(frame):
    """Each test row's features, with the features and labels of the preceding training items."""
    for index, row in frame[frame["phase"] == "test"].iterrows():
        earlier = frame.loc[:index].query("phase == 'training'")
        matches_subject = earlier["subject"].isna() | (earlier["subject"] == row["subject"])
        matches_condition = ~earlier["condition"].isin({"u", "v"} - {row["condition"]})
        studied = earlier[matches_subject & matches_condition]
        yield row[FEATURES].to_numpy(float), studied[FEATURES].to_numpy(), studied["label"]


def make_frame(*blocks):
    """Blocks of two rows, as (phase, condition, the labels of sizes 0 and 1)."""
    rows = [
        {"phase": phase, "condition": condition, "feature_size": size, "label": labels[size]}
        for phase, condition, labels in blocks
        for size in (0, 1)
    ]
    frame = pd.DataFrame(rows)
    return frame.assign(response=frame["label"])


def predict_first_label(table):
    """The probability of A for size 0, in each test block."""
    return compute_probabilities(GCM, table)[table.rows["feature_size"] == 0, 0].round(4).tolist()


BY_CONDITION = make_frame(
    ("training", "normal", "AB"),
    ("training", "reversed", "BA"),
    ("test", "normal", "AB"),
    ("test", "reversed", "BA"),
)
PRETEST = make_frame(("test", "pre", "AB"), ("training", None, "AB"), ("test", "post", "AB"))


@pytest.mark.parametrize("account", [Exemplar, Prototype])
@pytest.mark.parametrize("attention", [None, [0.7, 0.3]])
def test_similarity_uses_preceding_items(account, attention):
    weights = np.array(attention or [0.5, 0.5])
    expected = []
    for probe, items, labels in iterate_test_rows(INTERLEAVED):
        strengths = np.zeros(3)
        for index, label in enumerate("ABC"):
            if len(members := items[labels == label]):
                stored = members if account is Exemplar else [members.mean(axis=0)]
                strengths[index] = rules.compute_summed_similarity(probe, stored, 5, weights, 1)
        expected.append(strengths / strengths.sum() if len(items) else np.full(3, 1 / 3))
    assert (np.array(expected) == 0).any()
    fixed = {"specificity": 5}
    if attention:
        fixed["attention"] = attention
    actual = compute_probabilities(
        Ratio(magnitudes=account(), fix=fixed), cogfit.read(INTERLEAVED, design=True)
    )
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("passes", [1, 3])
def test_delta_rule_uses_preceding_items(passes):
    outputs = [
        [
            rules.compute_delta_rule_output(
                probe, [*items] * passes, [*(labels == label)] * passes, 0.2
            )
            for label in "ABC"
        ]
        for probe, items, labels in iterate_test_rows(INTERLEAVED)
    ]
    theory = Luce(magnitudes=DeltaRule(passes=passes), fix={"learning_rate": 0.2, "sensitivity": 4})
    actual = compute_probabilities(theory, cogfit.read(INTERLEAVED, design=True))
    np.testing.assert_allclose(actual, softmax(4 * np.array(outputs), axis=1), atol=1e-4)


def test_gradient_with_unstudied_categories():
    theory = Ratio(magnitudes=Exemplar(attention=True), background=True, response_scaling=True)
    assert_gradient_matches(theory, cogfit.read(INTERLEAVED.assign(response=INTERLEAVED["label"])))


@pytest.mark.parametrize(
    ("frame", "options", "expected"),
    [
        (BY_CONDITION, {}, [0.9, 0.1]),
        (BY_CONDITION.assign(subject="p"), {}, [0.9, 0.1]),
        (BY_CONDITION.sort_values("phase", kind="stable"), {}, [0.9, 0.1]),
        (BY_CONDITION.sort_values(["condition", "phase"]), {}, [0.9, 0.1]),
        (PRETEST, {}, [0.5, 0.9]),
        (PRETEST.fillna({"condition": "study"}), {}, [0.5, 0.9]),
        (PRETEST.fillna({"condition": "POST"}), {}, [0.5, 0.9]),
        (PRETEST.drop(columns="condition"), {}, [0.5, 0.9]),
        (PRETEST.iloc[:4], {}, [0.9]),
        (PRETEST, {"where": "condition!=post"}, [0.5]),
        (BY_CONDITION.assign(kept=[1] * 6 + [0] * 2), {"where": "kept=1"}, [0.9]),
        (PRETEST.assign(studied_count=[2, 2, None, None, None, None]), {}, [0.9, 0.9]),
    ],
)
def test_row_order_and_condition_select_training(frame, options, expected):
    assert predict_first_label(cogfit.read(frame, **options)) == expected


def test_training_rows_last_apply_per_subject():
    frame = pd.concat([PRETEST.assign(subject="p"), PRETEST.iloc[:4].assign(subject="q")])
    table = cogfit.read(frame)
    assert predict_first_label(table) == [0.5, 0.9, 0.9]
    assert "read as trained first: 1" in str(table)


def test_untrained_condition_is_rejected_until_stated():
    frame = BY_CONDITION.drop(index=[2, 3])
    with pytest.raises(InputError, match=r"row 6.*'reversed' has no training rows"):
        cogfit.read(frame)
    stated = frame.assign(studied_count=np.where(frame["condition"] == "reversed", 0, np.nan))
    assert predict_first_label(cogfit.read(stated)) == [0.9, 0.5]


@pytest.mark.parametrize("count", [-1, 0.5, 3])
def test_invalid_studied_count_is_rejected(count):
    with pytest.raises(InputError, match=r"'studied_count'.*whole number from 0"):
        cogfit.read(BY_CONDITION.assign(studied_count=count))


def test_between_subject_table_gains_no_column():
    frame = BY_CONDITION.assign(subject=BY_CONDITION["condition"])
    table = cogfit.read(frame)
    assert " ".join(table.rows) == "subject condition response feature_size label count"
    assert list(table.extras["training"]) == ["label", "subject", "feature_size"]


def test_table_without_new_columns_uses_all_training():
    table = cogfit.read(BY_CONDITION)
    training = table.extras["training"].drop(columns="condition")
    assert predict_first_label(replace(table, extras={"training": training})) == [0.5, 0.5]


@pytest.mark.parametrize("query", ["count > 0", "condition == 'u'", "studied_count < 2"])
def test_simulated_subset_reads_back(tmp_path, query):
    simulated = cogfit.simulate(GCM, cogfit.read(INTERLEAVED.assign(count=5), design=True))
    is_selected = simulated.rows.eval(query).to_numpy()
    subset = simulated.subset(is_selected)
    expected = compute_probabilities(GCM, simulated)[is_selected]
    np.testing.assert_allclose(compute_probabilities(GCM, subset), expected)
    read_back = cogfit.read(write_table(subset, tmp_path / "simulated.csv"))
    np.testing.assert_allclose(compute_probabilities(GCM, read_back), expected)
    assert (read_back.compute_fingerprint() == simulated.compute_fingerprint()) == is_selected.all()


def test_copied_subjects_keep_training_order():
    design = cogfit.read(INTERLEAVED.replace({"condition": {"v": "u"}}), design=True)
    is_first = design.rows["subject"] == design.rows["subject"][0]
    copies = replicate_subjects(design, 3)
    actual = compute_probabilities(GCM, copies)[copies.rows["subject"] == "3"]
    np.testing.assert_allclose(actual, compute_probabilities(GCM, design)[is_first])


def test_saved_fit_predicts_new_trials_after_all_training(tmp_path):
    frame = pd.concat([make_frame(("test", "normal", "AB")), BY_CONDITION]).assign(count=20)
    fit = cogfit.fit(Ratio(), frame, seed=1, draws=200, progress=False)
    loaded = cogfit.load(fit.save(tmp_path / "fit.nc"))
    fitted = loaded.predictive().probabilities()
    assert fitted[0, 0] == pytest.approx(0.5)
    assert fitted[4, 1] > 0.9
    for condition, row in [("normal", 2), ("reversed", 4)]:
        new = pd.DataFrame({"feature_size": [0], "condition": condition})
        np.testing.assert_allclose(loaded.predictive(new).probabilities(), fitted[[row]])
    with pytest.raises(InputError, match="needs a column 'condition'"):
        loaded.predict(pd.DataFrame({"feature_size": [0]}))
    with pytest.raises(InputError, match="condition other has no training rows"):
        loaded.predict(pd.DataFrame({"feature_size": [0], "condition": "other"}))


def test_interleaved_training_stores_each_item_once():
    table = cogfit.read(INTERLEAVED.drop(columns=["subject", "condition"]), design=True)
    assert len(StudiedItems.from_table(table).items) == (INTERLEAVED["phase"] == "training").sum()
