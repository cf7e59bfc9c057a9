import numpy as np
import pytest
import xarray as xr

import cogfit
from cogfit.analyses.reproductions.chen2014 import people


@pytest.mark.parametrize(("mean", "expected"), [(3, True), (1, None), (-3, False)])
def test_sign_claims_can_hold_fail_or_be_undecided(mean, expected):
    noise = np.random.default_rng(0).normal(size=2000)
    draws = xr.Dataset({"slope": ("draw", mean + noise), "markedness": ("draw", 3 + noise)})
    assert [claim.holds for claim in people.judge_signs(draws)] == [expected, True]


@pytest.mark.parametrize("sign", [1, -1])
def test_regression_recovers_the_simulated_effects_on_log_time(sign):
    rows = cogfit.design("comparison", subjects=6, numbers=(1, 2, 3, 5, 9), repeats=1).rows
    frame = rows[["subject", "left", "right", "question"]].assign(response="left")
    is_marked = frame["question"] == "less"
    position = (frame["left"] + frame["right"] - 10) / 8
    expected = {"distance": -0.05, "congruity": -0.2, "marked": 0.1, "pair_position": 0.3}
    log_time = sign * (
        expected["distance"] * abs(frame["left"] - frame["right"])
        + expected["congruity"] * np.where(is_marked, -position, position)
        + expected["marked"] * is_marked
        + expected["pair_position"] * position
    )
    frame["rt"] = np.exp(log_time + np.random.default_rng(0).normal(0, 0.01, len(frame)))
    # A response outside the window must not enter the regression.
    frame.loc[0, "rt"] = 90.0
    data = cogfit.read(frame)
    actual = people.regress_log_times(data).mean()
    assert actual[list(expected)].to_dict() == pytest.approx(
        {name: sign * value for name, value in expected.items()}, abs=0.005
    )
    assert [claim.holds for claim in people.judge_observed_effects(data)] == [sign > 0] * 3


@pytest.mark.parametrize("theory", people.THEORIES, ids=lambda theory: theory.label)
def test_rivals_have_equal_freedom(theory):
    parameters = theory.describe(cogfit.design("comparison", subjects=3))["parameter"]
    is_spread = parameters.str.contains("_spread")
    assert (is_spread.sum(), (~is_spread).sum()) == (6, 8)
