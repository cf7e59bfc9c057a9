"""The claim rules of chen2014, on constructed results."""

import numpy as np
import pandas as pd
import pytest

from cogfit.analyses.reproductions.chen2014 import claims

# Ten runs' deviations, with mean 0 and SD 1.
DEVIATIONS = np.tile([-1, 1], 5) * np.sqrt(0.9)


def collect_verdicts(judged):
    return {claim.claim: claim.holds for claim in judged}


@pytest.mark.parametrize(
    ("rho", "ablated_rho", "sd", "expected_rho", "expected_gain"),
    [
        (0.78, 0.76, 0.005, True, True),
        (0.78, 0.78, 0.0, False, False),
        (0.78, 0.78, 0.005, None, False),
        (0.78, 0.76, 0.05, None, None),
        (0.69, 0.67, 0.005, False, True),
        (0.78, 0.72, 0.005, True, False),
    ],
    ids=["published", "no prior", "useless prior", "noisy", "below the range", "excess gain"],
)
def test_correlation_rules(rho, ablated_rho, sd, expected_rho, expected_gain):
    keys = {"inputs": "topics", "dimension": "size"}
    runs = pd.DataFrame({**keys, "run": range(10), "rho": rho + sd * DEVIATIONS})
    baselines = pd.DataFrame([{**keys, "without_pairs": ablated_rho}])
    actual = collect_verdicts(claims.judge_correlations(runs, baselines))
    assert actual == {"spearman_topics_size": expected_rho, "prior_gain_topics": expected_gain}


@pytest.mark.parametrize(
    ("rise", "expected"), [(1, True), (0.01, None), (-0.01, None), (-1, False)]
)
def test_distance_rule(rise, expected):
    runs = pd.DataFrame({1: 0.0, 2: 2.0, 3: 2 + rise + 0.1 * DEVIATIONS}).rename_axis("run")
    table = runs.reset_index().melt("run", var_name="bin", value_name="d_a").assign(inputs="leuven")
    assert collect_verdicts(claims.judge_distance(table)) == {"distance_leuven": expected}


def make_congruity_table(advantages, ablated_advantages):
    """Each argument is the unmarked question's advantage at the high and the low end."""
    rows = []
    for run, deviation in enumerate(0.1 * DEVIATIONS):
        for number, advantage, ablated in zip((1, 2), advantages, ablated_advantages, strict=True):
            rows.append((run, number, "more", 5 + advantage + deviation, 5 + ablated + deviation))
            rows.append((run, number, "less", 5, 5))
    table = pd.DataFrame(rows, columns=["run", "set", "question", "d_a", "d_a_without_markedness"])
    return table.assign(inputs="leuven", dimension="size", context="ends")


@pytest.mark.parametrize(
    ("advantages", "ablated_advantages", "congruity", "markedness"),
    [
        ((3, -1), (2, -2), True, True),
        ((3, -1), (3, -1), True, False),
        ((2.02, -2), (1, -2), True, None),
        ((1, 1), (0, 0), False, True),
        ((0.01, -0.01), (0, -0.02), None, None),
    ],
    ids=["published", "asymmetric pairs alone", "tiny markedness", "no reference point", "tiny"],
)
def test_congruity_rules(advantages, ablated_advantages, congruity, markedness):
    table = make_congruity_table(advantages, ablated_advantages)
    actual = collect_verdicts(claims.judge_congruity(table))
    assert actual == {"congruity_leuven": congruity, "markedness_leuven": markedness}


@pytest.mark.parametrize(
    ("full", "restricted", "sd", "expected"),
    [
        (1.1, 2.0, 0.1, [True, True, True]),
        (0.0, 0.0, 0.0, [False, False, False]),
        (1.1, 2.0, 1.5, [None, None, None]),
        (1.0, 1.8, 0.02, [False, False, True]),
    ],
    ids=["published", "equal variances", "noisy", "precise mismatch"],
)
def test_range_rules(full, restricted, sd, expected):
    noise = sd * DEVIATIONS
    effects = pd.DataFrame({"full": full + noise, "restricted": restricted - noise})
    assert [claim.holds for claim in claims.judge_range(effects)] == expected


def test_nonsignificant_held_out_correlation_is_undecided():
    lower = np.array([0.2, -0.1, -0.6])
    columns = {"held_out_lower": lower, "held_out": lower + 0.2, "held_out_upper": lower + 0.4}
    baselines = pd.DataFrame({"inputs": "leuven", "dimension": "size", **columns})
    assert [claim.holds for claim in claims.judge_held_out(baselines)] == [True, None, False]
