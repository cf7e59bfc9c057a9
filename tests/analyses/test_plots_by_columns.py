"""Plots by the user's columns, and the default plots of menus, attributes and times."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.cbook import is_math_text
from matplotlib.text import Text
from timed_choices import LUCE, make_chooser, predict_trials, simulate_trials

import cogfit
from cogfit.analyses.plots.by_columns import define_report_plots, draw_report_plots
from cogfit.analyses.plots.figures import draw_panels
from cogfit.analyses.plots.grouping import align_trials
from cogfit.inference.prediction import prior
from cogfit.models import Luce


@pytest.fixture(autouse=True)
def use_few_draws(monkeypatch):
    monkeypatch.setattr(prior, "get_default_draw_count", lambda likelihood: 5)


def get_observed_points(axes):
    return axes.lines[-1].get_xydata()


def get_visible_axes(figure):
    return [axes for axes in figure.axes if axes.get_visible()]


def test_first_column_is_the_axis_and_others_are_panels():
    frame, data = simulate_trials()
    figure = cogfit.plot_prior(LUCE, data, by=["trial", "cue"], measure="accuracy")
    frame = frame.assign(correct=frame["response"] == frame["best"]).fillna({"cue": "(missing)"})
    expected = frame.groupby(["cue", (frame["trial"] - 1) // 25])[["trial", "correct"]].mean()
    for axes, cue in zip(figure.axes, ["$x_$", "plain", "(missing)"], strict=True):
        assert axes.get_title().replace("\\", "") == f"cue {cue}"
        np.testing.assert_allclose(get_observed_points(axes), expected.loc[cue])
    assert figure.axes[0].get_xticklabels()[0].get_text() == "1 to 25"
    assert not any(is_math_text(text.get_text()) for text in figure.findobj(Text))


def test_missing_numbers_are_drawn_beyond_the_others():
    frame, data = simulate_trials()
    (axes,) = cogfit.plot_prior(LUCE, data, by="dose", measure=len).axes
    x, trial_counts = get_observed_points(axes).T
    assert [label.get_text() for label in axes.get_xticklabels()] == ["0.5", "2", "(missing)"]
    assert x[:2].tolist() == [0.5, 2] and x[2] > 2
    assert trial_counts.tolist() == frame.groupby("dose", dropna=False).size().tolist()


def test_time_plot_has_quantiles_errors_and_misses():
    frame, data = simulate_trials(1.2)
    figure = cogfit.plot_prior(make_chooser(), data, by="subject", measure="rt")
    *quantiles, errors, misses = get_visible_axes(figure)
    answered = frame.dropna(subset="response")
    for axes, quantile in zip(quantiles, (0.1, 0.5, 0.9), strict=True):
        expected = answered.groupby("subject")["rt"].quantile(quantile)
        np.testing.assert_allclose(get_observed_points(axes)[:, 1], expected)
    is_correct = answered["response"] == answered["best"]
    medians = answered.groupby([is_correct, "subject"])["rt"].median()
    assert errors.lines[1].get_markerfacecolor() == "white"
    np.testing.assert_allclose(errors.lines[1].get_ydata(), medians.loc[False])
    np.testing.assert_allclose(errors.lines[3].get_ydata(), medians.loc[True])
    expected = frame["response"].isna().groupby(frame["subject"]).mean()
    np.testing.assert_allclose(get_observed_points(misses)[:, 1], expected)


def test_times_are_plotted_only_if_every_theory_has_them():
    timed = {"timed": predict_trials(deadline=1.2, draws=3)}
    mixed = timed | {"luce": predict_trials(LUCE, deadline=1.2, draws=3)}
    shares = ["ppc_lead", "ppc_subject", "ppc_response"]
    assert [p.name for p in draw_panels(timed)] == [*shares, "ppc_times", "ppc_subject_times"]
    assert [p.name for p in draw_panels(mixed)] == shares
    np.testing.assert_array_equal(*(p.data.counts for p in align_trials(mixed).values()))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": ["subject", "name"]}, "600 panels"),
        ({"by": "trial", "which": "lead"}, "names a default plot"),
        ({"measure": "rt"}, "predicts choices alone"),
    ],
)
def test_invalid_plot_is_refused(arguments, message):
    data = simulate_trials()[1].assign(name=[f"n{index % 200}" for index in range(600)])
    with pytest.raises(cogfit.InputError, match=message):
        cogfit.plot_prior([make_chooser(), LUCE], data, **arguments)


def test_report_gets_each_measure_that_applies():
    predictive = predict_trials(LUCE, draws=3)
    plots = define_report_plots([LUCE], [predictive.data], [["trial", "subject"]])
    names = [panel.name for panel in draw_report_plots(plots, {"luce": predictive})]
    assert names == ["ppc_share_by_trial_subject", "ppc_accuracy_by_trial_subject"]
    with pytest.raises(cogfit.InputError, match="Unknown column 'trail'"):
        define_report_plots([LUCE], [predictive.data], ["trail"])


@pytest.mark.parametrize("which", ["stimulus", "response"])
def test_default_plots_separate_menus(which):
    frame = pd.DataFrame(
        {"options": ["A|B"] * 2 + ["A|C"] * 2, "response": list("ABAC"), "count": [9, 1, 2, 8]}
    )
    data = cogfit.read(frame.assign(stimulus="s", evidence_A=1, evidence_B=0, evidence_C=2))
    shares_of_a = {
        axes.get_title().removesuffix(", chose A"): get_observed_points(axes)[0, 1]
        for axes in cogfit.plot_prior(LUCE, data, which).axes
    }
    assert (shares_of_a["menu A|B"], shares_of_a["menu A|C"]) == (0.9, 0.2)


def test_pooled_menus_are_named_as_such():
    labels = [f"item{index}" for index in range(20)]
    pairs = pd.DataFrame(list(combinations(labels, 2))[::8], columns=["p", "q"])
    evidence = pd.DataFrame(0, pairs.index, [f"evidence_{label}" for label in labels])
    data = cogfit.read(evidence.assign(options=pairs.p + "|" + pairs.q, response=pairs.p))
    (axes,) = cogfit.plot_prior(LUCE, data, "response").axes
    assert axes.get_title() == f"{len(pairs)} menus of 2 options pooled"


def test_attribute_plot_has_each_attribute_on_its_own_axis():
    rng = np.random.default_rng(3)
    columns = ["price_A", "price_B", "size_A", "size_B"]
    frame = pd.DataFrame(rng.integers(0, 4, (200, 4)) * [10, 10, 1, 1], columns=columns)
    frame["response"] = np.where(frame["price_A"] < frame["price_B"], "A", "B")
    data = cogfit.read(frame, attributes=["price", "size"])
    price, size = cogfit.plot_prior(Luce(magnitudes="free"), data).axes
    shares = [1, 1, 1, 0.5, 0, 0, 0]
    np.testing.assert_allclose(get_observed_points(price).T, [range(-30, 31, 10), shares])
    np.testing.assert_allclose(get_observed_points(size)[:, 0], range(-3, 4))


def test_accuracy_follows_the_labels_of_test_rows():
    training = pd.DataFrame({"feature_x": [0, 9], "label": ["A", "B"], "phase": "training"})
    tests = pd.DataFrame(
        {
            "feature_x": [0, 0, 4, 4, 5],
            "stimulus": ["old", "old", "new", "new", "new"],
            "label": ["A", "A", "B", "B", None],
            "response": list("ABABA"),
            "count": [9, 1, 3, 1, 7],
        }
    )
    data = cogfit.read(pd.concat([training.assign(count=1), tests.assign(phase="test")]))
    (axes,) = cogfit.plot_prior(Luce(magnitudes="delta_rule"), data, "accuracy").axes
    assert get_observed_points(axes)[:, 1].tolist() == [0.25, 0.9]
