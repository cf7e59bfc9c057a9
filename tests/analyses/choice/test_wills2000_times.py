import numpy as np
import pandas as pd
import pytest

import cogfit
from cogfit.analyses.reproductions.wills2000 import times


@pytest.mark.parametrize(
    ("means", "sd", "expected"),
    [
        ((0.65, 0.18, 0.72), 0.01, [True, True, True, True]),
        ((0.65, 0.18, 0.72), 0.2, [None, None, None, None]),
        ((0.5, 0.2, 0.3), 0.01, [False, True, False, False]),
    ],
)
def test_threshold_claims_can_hold_fail_or_be_undecided(means, sd, expected):
    draws = np.random.default_rng(0).normal(means, sd, (2000, 3))
    claims = times.judge_thresholds(pd.DataFrame(draws, columns=list(times.PAPER_THRESHOLDS)))
    assert [claim.holds for claim in claims] == expected


@pytest.mark.real_data("wills2000")
def test_timed_rivals_have_equal_freedom():
    data = cogfit.datasets.load("wills2000")
    for theory in times.THEORIES:
        priors = theory.describe(data)
        assert priors["parameter"].str.contains("_spread").sum() == 4
        is_by_condition = priors["varies by"].str.contains("condition")
        assert priors.loc[is_by_condition, "parameter"].tolist() == ["threshold"]
