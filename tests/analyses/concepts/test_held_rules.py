"""Each subject's likely rule over time."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import cogfit
from cogfit.analyses.concepts import held_rules
from cogfit.models.concepts.sampler.theory import HypothesisSampler
from cogfit.models.likelihood.cells import Likelihood
from cogfit.utils.errors import InputError

THEORY = HypothesisSampler(language="simple-boolean", max_size=3)
VALUES = pd.DataFrame(
    [
        ("p1", 2, 0, "a", 0.1),
        ("p1", 2, 1, "b", 0.6),
        ("p1", 1, 0, "a", 0.5),
        ("p1", 3, 0, "b", 0.8),
        ("p1", 4, 0, "a", 0.9),
        ("$p2$", 1, 0, "a", 0.4),
    ],
    columns=["subject", "set", "object", "held_rule", "held_rule_probability"],
)


def make_two_strategies():
    """The labels depend on color. One subject answers by color, and the other by shape."""
    items = list(product(("blue", "green"), ("circle", "square")))
    return pd.DataFrame(
        {"subject": subject, "concept": "c", "set": number, "object": position}
        | {"feature_color": item[0], "feature_shape": item[1]}
        | {"label": "blue" in item, "response": value in item}
        for subject, value in (("p1", "blue"), ("p2", "circle"))
        for number in range(8)
        for position, item in enumerate(items)
    )


def test_runs_follow_last_row_of_each_set():
    runs = held_rules.tabulate_held_rules(VALUES).query("subject == 'p1'")
    assert runs[["first", "last", "rule"]].to_numpy().tolist() == [
        [1, 1, "a"],
        [2, 3, "b"],
        [4, 4, "a"],
    ]
    np.testing.assert_allclose(runs["probability"], [0.5, 0.7, 0.9])


def test_plot_has_one_marker_per_set():
    axes = held_rules.plot_held_rules(VALUES).axes
    assert axes[0].get_title() == r"subject \$p2\$"
    assert axes[1].collections[0].get_offsets().tolist() == [[1, 0], [2, 1], [3, 1], [4, 0]]


def test_values_without_rules_are_an_error():
    with pytest.raises(InputError, match="get_trial_values"):
        held_rules.tabulate_held_rules(VALUES.drop(columns="held_rule"))


def test_coverage_counts_sequences_that_no_rule_fits():
    design = cogfit.design("shepard", subjects=2, types=[1, 2], blocks=1)
    likelihood = Likelihood(THEORY, design)
    # The best conjunction errs on two of the eight stimuli of type II, each shown twice.
    assert sorted(held_rules.count_fewest_errors(likelihood)["fewest_errors"]) == [0, 0, 4, 4]
    assert held_rules.describe_coverage(likelihood).startswith("On 2 of 4 sequences")


@pytest.mark.slow
def test_fit_finds_each_subjects_rule():
    data = cogfit.read(make_two_strategies())
    fit = cogfit.fit(HypothesisSampler(), data, seed=1, draws=300, retries=0, progress=False)
    _, listing = held_rules.build_report_parts([fit])
    final_rules = listing.table.groupby("subject")["rule"].last()
    assert final_rules["p1"] == "color(x) == 'blue'"
    assert final_rules["p2"] == "shape(x) == 'circle'"
