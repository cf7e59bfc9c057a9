from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import cogfit
from cogfit.analyses.magnitudes.plots import TIME_LABELS, draw_comparison_panels, measure_groups
from cogfit.analyses.plots.figures import draw_panels
from cogfit.analyses.plots.measures import ACCURACY_LABEL
from cogfit.inference.prediction.summary_statistics import TIME_QUANTILES
from cogfit.models import Bartlet, EqualVariance, MagnitudeLearner
from cogfit.models.magnitudes.summaries import PairGeometry
from cogfit.models.summaries.factors import Factor

THEORY = EqualVariance(pooled=True)


def simulate_comparisons(**options):
    design = cogfit.design("comparison", subjects=3, numbers=(1, 2, 4, 8), **options)
    return cogfit.simulate(THEORY, design, values={"variance_scale": 4.0})


def test_group_measures_match_pandas():
    data = simulate_comparisons()
    data = data.assign(count=data.counts * (np.arange(len(data)) % 7 > 0))
    predictive = cogfit.prior_predictive(THEORY, data, draws=3)
    rows = data.rows[data.counts > 0]
    # The last of the four groups is empty.
    subjects = Factor(data.codes("subject")[:, None], list("abcd"))
    (measures,) = measure_groups(
        predictive, PairGeometry.from_table(data), [subjects], is_timed=True
    )
    greater = (rows["right"] > rows["left"]) == (rows["response"] == "right")
    accuracy = (greater == (rows["question"] == "more")).groupby(rows["subject"]).mean()
    times = rows.groupby("subject")["rt"].quantile(list(TIME_QUANTILES)).unstack()
    expected = pd.concat([accuracy, times], axis=1).T.to_numpy()
    for label, values in zip([ACCURACY_LABEL, *TIME_LABELS], expected, strict=True):
        np.testing.assert_allclose(measures[label].observed[:3], values)
        assert measures[label].simulated.shape == (3, 4)
        assert np.isnan(measures[label].simulated[:, 3]).all()


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, "distance congruity markedness errors subject"),
        ({"timed": False, "questions": "more", "restricted": (2, 4)}, "distance position subject"),
        (
            {"timed": False, "questions": ("closer", "farther"), "reference": 3},
            "distance congruity markedness subject",
        ),
    ],
)
def test_each_design_gets_its_figures(options, names):
    data = simulate_comparisons(**options)
    panels = list(draw_panels({"$odd$ name": cogfit.prior_predictive(THEORY, data, draws=20)}))
    assert [panel.name for panel in panels] == [f"ppc_{name}" for name in names.split()]
    for panel in panels:
        panel.figure.draw_without_rendering()


def test_congruity_plot_draws_the_difference_between_questions():
    data = simulate_comparisons()
    _, congruity, *_ = draw_panels({"theory": cogfit.prior_predictive(THEORY, data, draws=20)})
    more, less, difference = (congruity.figure.axes[i].lines[1].get_ydata() for i in (2, 6, 10))
    rows = data.rows[data.rows["question"] == "more"]
    np.testing.assert_allclose(more, rows.groupby(rows["left"] + rows["right"])["rt"].median())
    np.testing.assert_allclose(difference, less - more)


def test_congruity_plot_separates_contexts():
    data = simulate_comparisons(timed=False, restricted=(2, 4))
    grid = cogfit.plot_prior(THEORY, data, "congruity").axes
    titles = [axes.get_title() for axes in grid]
    rows = data.rows.loc[data.rows.index.repeat(data.counts)]
    is_greater = (rows["right"] > rows["left"]) == (rows["response"] == "right")
    accuracy = (is_greater == (rows["question"] == "more")).groupby(
        [rows["context"], rows["question"]]
    )
    narrow = rows.groupby("context")["left"].nunique().idxmin()
    more, less = accuracy.mean()[narrow][["more", "less"]]
    assert len(titles) == 6
    for title, expected in {"more": more, "less": less, "less − more": less - more}.items():
        observed = grid[titles.index(f"context {narrow}, {title}")].lines[1].get_ydata()
        assert observed[~np.isnan(observed)] == pytest.approx([expected])


def test_times_can_be_grouped_by_distance():
    data = simulate_comparisons()
    table = cogfit.prior_predictive(THEORY, data, draws=3).table("distance", "rt")
    rows = data.rows[data.counts > 0]
    expected = rows.groupby((rows["left"] - rows["right"]).abs())["rt"].median()
    np.testing.assert_allclose(table[["distance", "observed"]], expected.reset_index())


def test_design_without_responses_has_a_prior_plot():
    design = cogfit.design("comparison", subjects=2, numbers=(1, 2, 4))
    predicted, observed = cogfit.plot_prior(THEORY, design).axes[0].lines
    assert np.isnan(observed.get_ydata()).all()
    assert (np.diff(predicted.get_ydata()) > 0).all()


@pytest.mark.parametrize("is_rated", [True, False])
def test_observed_accuracy_does_not_depend_on_the_theory(is_rated):
    # The feature orders the middle two items against their ratings.
    items = pd.DataFrame(
        {
            "item": list("abcd"),
            "feature_x": [-3, 1, -1, 3],
            "example": ["negative", "", "", "positive"],
        }
    )
    pairs = pd.DataFrame(combinations("abcd", 2), columns=["left", "right"])
    data = cogfit.read(
        pairs.assign(question="more", response="right", count=5),
        items=items.assign(magnitude=[1, 2, 3, 4]) if is_rated else items,
    )
    learned = Bartlet(learner=MagnitudeLearner(posterior="variational"))
    theories = [Bartlet(magnitudes="stated") if is_rated else Bartlet(), learned]
    forward, backward = (
        cogfit.plot_prior(ordered, data).axes[0].lines[-1].get_ydata()
        for ordered in (theories, theories[::-1])
    )
    np.testing.assert_array_equal(forward, backward)
    assert (forward == 1).all() == is_rated


def test_items_without_magnitudes_are_plotted_by_side():
    # "ash" is always judged greater: chosen as more, and rejected as less.
    rows = [("ash", "elm", "more", "left"), ("ash", "elm", "less", "right")]
    rows += [("elm", "ash", "more", "right"), ("elm", "ash", "less", "left")]
    table = cogfit.read(pd.DataFrame(rows * 5, columns=["left", "right", "question", "response"]))
    predictive = cogfit.prior_predictive(EqualVariance(magnitudes="free"), table, draws=20)
    panels = list(draw_comparison_panels({"free": predictive}))
    assert [panel.name for panel in panels] == ["ppc_left_item", "ppc_right_item"]
    for panel in panels:
        lines = panel.figure.axes[0].lines
        assert any(np.array_equal(line.get_ydata(), [1, 0]) for line in lines)
