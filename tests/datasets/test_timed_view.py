"""The rows that theories of times and theories of choices score."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cogfit
from cogfit.datasets.schemas.timed_view import select_answered_trials, select_timed_trials


def make_table(rt, response="A", subject=1, deadline=None):
    frame = pd.DataFrame({"subject": subject, "response": response}, index=range(len(rt)))
    table = cogfit.read(frame, labels=["A", "B"]).assign(rt=np.array(rt, float))
    if deadline is None:
        return table
    table = table.assign(missed=frame["response"].isna().astype(int))
    return replace(table, extras={"deadline": pd.DataFrame({"seconds": [deadline]})})


def test_unusable_times_are_left_out_and_counted_once():
    table = make_table([0.05, np.nan, 150, 37, *[1] * 20])
    view = select_timed_trials(select_timed_trials(table))
    assert view.counts[:5].tolist() == [0, 0, 0, 1, 1]
    assert view.left_out == {
        "responses without a time": 1,
        "response times outside 0.1 to 100 s": 2,
    }
    assert select_answered_trials(table) is table


def test_milliseconds_are_rejected():
    with pytest.raises(cogfit.InputError, match="--rt-unit ms"):
        select_timed_trials(make_table([400, 650, 900]))
    with pytest.raises(cogfit.InputError, match="2 of the 2 responses of subject 2 "):
        select_timed_trials(make_table([1] * 20 + [400, 650], subject=[1] * 20 + [2, 2]))


def test_missed_trials_are_scored_only_with_times_and_a_deadline():
    responses = ["A", None, "B"]
    assert select_timed_trials(make_table([1, np.nan, 1.5], responses)).trials == 2
    table = make_table([1, np.nan, 1.5], responses, deadline=2.0)
    view = select_timed_trials(table)
    assert view.counts.tolist() == [1, 1, 1]
    assert view.rows["rt"].tolist() == [1, 2, 1.5]
    assert not view.left_out
    assert select_timed_trials(view).compute_fingerprint() == view.compute_fingerprint()
    answered = select_answered_trials(view)
    assert answered.counts.tolist() == [1, 0, 1]
    assert answered.left_out == table.left_out
    assert select_timed_trials(answered).compute_fingerprint() == view.compute_fingerprint()
