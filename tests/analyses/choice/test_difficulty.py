from dataclasses import replace

import pytest

import cogfit
from cogfit.analyses.choice.difficulty import format_difficulty, tabulate_difficulty
from cogfit.models import Alcove, Luce
from cogfit.utils.errors import InputError

# Kruschke (1992, Figure 5), where attention makes type II easier than types III to V.
PAPER_VALUES = {"specificity": 6.5, "learning_rate": 0.03, "attention_rate": 6.5**2 * 0.03 * 0.0033}


@pytest.fixture(scope="module")
def fit():
    """To two of the types, with other names and values than those of the built-in design."""
    rows = cogfit.design("shepard", subjects=4, types=[1, 4]).rows
    rows = rows.drop(columns="response").rename(columns={"feature_1": "feature_size"})
    rows["feature_size"] = 4 - rows["feature_size"]
    rows["label"] = rows["label"].map({"A": "left", "B": "right"})
    theory = Luce(magnitudes=Alcove(nodes="preset"), fix=PAPER_VALUES, pooled=True)
    data = cogfit.simulate(theory, cogfit.read(rows, design=True), values={"sensitivity": 2})
    return cogfit.fit(theory, data, seed=1, chains=2, tune=150, draws=150, progress=False)


@pytest.mark.slow
def test_alcove_has_order_of_paper(fit):
    table = tabulate_difficulty(fit, subjects=40, blocks=25, draws=20)
    order = table["type"].tolist()
    assert order[:2] == ["I", "II"]
    assert order[-1] == "VI"
    assert format_difficulty(table).startswith("I < II ")
    assert table["people"].iloc[[0, -1]].tolist() == [0.010, 0.145]
    assert table["error_rate"].between(table["lower"], table["upper"]).all()
    assert table["error_rate"].between(0, 0.5).all()


@pytest.mark.slow
def test_other_stimuli_are_rejected(fit):
    with pytest.raises(InputError, match="three binary features"):
        tabulate_difficulty(replace(fit, data=cogfit.design("five-four", subjects=2)))
