"""The summary by subject, the warnings, and the notes on filters. All trials are simulated."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import cogfit
from cogfit.analyses.reports.document import Report
from cogfit.cli.commands import main
from cogfit.datasets import summarize_subjects
from cogfit.datasets.quality import list_warnings


def simulate_trials(accuracies, trial_count=40, seed=0):
    """Give everyone the same targets. `accuracies` broadcasts to (subjects, trials)."""
    accuracies = np.broadcast_to(accuracies, (len(accuracies), trial_count))
    is_correct = np.random.default_rng(seed).random(accuracies.shape) < accuracies
    subject, trial = np.indices(accuracies.shape).reshape(2, -1)
    columns = {"subject": subject, "condition": trial // 2 % 2, "target": trial % 2}
    return pd.DataFrame({**columns, "response": (trial + ~is_correct.ravel()) % 2})


def test_summary_counts_trials_by_subject_and_condition():
    frame = pd.DataFrame(
        {
            "subject": [1, 1, 1, 1, 1, 2, 3],
            "condition": ["x", "x", "X", "x", "y", "x", "x"],
            "target": list("abababa"),
            "response": ["a", "a", None, "b", "a", "b", "a"],
            "rt": [1, 2, 3, 30, 5, 6, 7],
            "count": [3, 1, 1, 1, 1, 1, 1],
        }
    )
    summary = summarize_subjects(cogfit.read(frame, where="subject!=3", rt_window=(0.1, 10)))
    assert summary.fillna(-1).to_numpy().tolist() == [
        ["1", "x", 4, 2, 0.75, 1, "1: missed trials; 1: response times outside 0.1 to 10 s"],
        ["1", "y", 1, 0, 1, 5, ""],
        ["2", "x", 1, 0, 1, 6, ""],
        ["3", "x", 0, 1, -1, -1, "1: rows that fail the filter subject != 3"],
    ]


def test_reversed_keys_are_flagged_in_check_and_report(tmp_path):
    frame = simulate_trials([[0.9], [0.1], [0.9]])
    frame.replace({"subject": {1: "<i>"}}).to_csv(tmp_path / "trials.csv", index=False)
    output = CliRunner().invoke(main, ["check", str(tmp_path / "trials.csv")]).output
    assert "Warning: far below chance, as with reversed keys (1): subject <i> (" in output
    assert "left_out  accuracy" in output
    table = cogfit.read(tmp_path / "trials.csv")
    page = Path(Report(title="", conclusion="", notes=[str(table)]).write(tmp_path / "report"))
    assert '<p class="warning">Warning: far below chance' in page.read_text()
    assert "subject &lt;i&gt;" in page.read_text()


def test_subject_without_trials_is_flagged():
    frame = pd.DataFrame({"subject": [1, 1, 2], "target": ["a", "b", None], "response": "a"})
    assert cogfit.read(frame).notes == ("Warning: subjects without any trial (1): 2",)


def test_summary_of_as_many_trials_as_keys():
    frame = pd.DataFrame({"subject": 1, "condition": "x", "response": list("ab"), "rt": [1, 2]})
    assert summarize_subjects(cogfit.read(frame))["median_rt"].tolist() == [1.5]


def test_keys_reversed_in_one_condition_are_flagged():
    frame = simulate_trials([[0.95]] * 3, 80)
    frame.loc[(frame["subject"] == 2) & (frame["condition"] == 1), "response"] ^= 1
    (warning,) = list_warnings(cogfit.read(frame))
    assert "(1): subject 2 condition 1 (" in warning


@pytest.mark.parametrize(("accuracy", "has_times"), [(0.75, False), (1.0, True)])
def test_copied_subject_is_flagged(accuracy, has_times):
    frame = simulate_trials([[accuracy]] * 5)
    if has_times:
        frame["rt"] = np.random.default_rng(0).uniform(0.3, 2, len(frame))
    copy = frame[frame["subject"] == 3].assign(subject=9)
    (warning,) = list_warnings(cogfit.read(pd.concat([frame, copy])))
    assert warning.endswith("(1): 3 = 9")


@pytest.mark.parametrize(
    ("accuracy", "trial_count"), [(0.5, 8), (0.5, 16), (0.5, 60), (0.97, 60), (1.0, 60)]
)
def test_honest_subjects_are_rarely_flagged(accuracy, trial_count):
    """Guessers and people at ceiling are the closest to being below chance, or identical."""
    frames = (simulate_trials([[accuracy]] * 30, trial_count, seed) for seed in range(20))
    assert sum(bool(list_warnings(cogfit.read(frame))) for frame in frames) <= 1


@pytest.mark.parametrize(
    ("columns", "harmless", "harmful", "effect"),
    [
        (
            {"left": [1, 4, 1], "right": [5, 5, 9], "question": "more", "response": "left"},
            "row!=1",
            "row!=2",
            "the range",
        ),
        (
            {"left": list("aab"), "right": list("bbc"), "question": "more", "response": "left"},
            "row!=1",
            "row!=2",
            "the range",
        ),
        (
            {"concept": "c", "set": range(3), "object": 1, "feature_a": 1}
            | {"label": "no", "response": "no"},
            "row<2",
            "row>0",
            "a learner's history",
        ),
        (
            {"phase": ["training"] * 3 + ["test"] * 2, "label": list("ABAAA"), "feature_a": 1}
            | {"response": "A"},
            "row!=3",
            "row>0",
            "a learner's history",
        ),
    ],
)
def test_summary_says_when_where_changes_predictions(columns, harmless, harmful, effect):
    frame = pd.DataFrame(columns).rename_axis("row")
    assert f"--where changed {effect}" in str(cogfit.read(frame, where=harmful))
    assert "--where changed" not in str(cogfit.read(frame, where=harmless))
    assert "--where changed" not in str(cogfit.read(frame, score=harmful))
