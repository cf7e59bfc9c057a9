import time

import pytest

from cogfit.utils import progress
from cogfit.utils.progress import show_progress, suppress_slow_step_progress


def read_until(capsys, expected):
    text = ""
    deadline = time.monotonic() + 30
    while expected not in text and time.monotonic() < deadline:
        time.sleep(0.01)
        text += capsys.readouterr().err
    return text


@pytest.mark.parametrize("only_if_slow", [False, True])
def test_slow_step_reports_before_it_ends(capsys, monkeypatch, only_if_slow):
    monkeypatch.setattr(progress, "SLOW_STEP_SECONDS", 0.01)
    monkeypatch.setattr(progress, "LINE_INTERVAL_SECONDS", 0.01)
    with show_progress("[b]step", 10, only_if_slow=only_if_slow) as report_progress:
        report_progress(4)
        assert "[b]step" in read_until(capsys, "40%")
    assert "100%" in capsys.readouterr().err


def test_quick_step_is_silent(capsys, monkeypatch):
    monkeypatch.setattr(progress, "SLOW_STEP_SECONDS", 60)
    with show_progress("step", 10, only_if_slow=True):
        pass
    assert not capsys.readouterr().err


def test_slow_step_can_be_silenced(capsys, monkeypatch):
    monkeypatch.setattr(progress, "SLOW_STEP_SECONDS", 0)
    with suppress_slow_step_progress(True), show_progress("step", 10, only_if_slow=True):
        time.sleep(0.05)
    assert not capsys.readouterr().err
