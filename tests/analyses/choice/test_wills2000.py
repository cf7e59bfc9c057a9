import numpy as np
import pandas as pd
import pytest

import cogfit
from cogfit.analyses.reproductions.wills2000 import claims, reproduction
from cogfit.analyses.reproductions.wills2000.measures import bootstrap_shares, simulate_shares
from cogfit.models import Luce

pytestmark = pytest.mark.real_data("wills2000")


def test_bootstrap_of_subjects_has_the_standard_error_of_their_mean():
    data = cogfit.datasets.load("wills2000")
    resampled = bootstrap_shares(data, seed=0)
    observed = simulate_shares(cogfit.prior_predictive(Luce(), data, draws=1)).observed
    np.testing.assert_allclose(resampled.mean(axis=0), observed, atol=0.01)
    rows = data.rows.query("condition == 'three-choice' and stimulus == '4b 4c'")
    chose_a = pd.Series([row[f"role_{row['response']}"] == "a" for _, row in rows.iterrows()])
    by_subject = chose_a.groupby(rows["subject"].astype(str).to_numpy()).mean()
    expected = by_subject.std(ddof=0) / np.sqrt(12)
    assert resampled[:, 0, 4, 0].std() == pytest.approx(expected, rel=0.05)


def test_trend_claims_are_undecided_for_pure_noise():
    rng = np.random.default_rng(0)
    resampled = rng.uniform(0.3, 0.36, (500, 3, 9, 3))
    assert claims.judge_opposite_trends(resampled[0], resampled).holds is None
    judged_claims = claims.judge_model_trends("wta", resampled, resampled[0], misses=("q",))
    assert [claim.holds for claim in judged_claims] == [None] * 4


def test_every_checked_rule_gets_one_parameter_by_condition():
    contests = reproduction.define_contests()
    assert contests["subject"].keys() == contests["subject condition"].keys()
    data = cogfit.datasets.load("wills2000")
    for contest, expected_count in (("subject", 0), ("subject condition", 1)):
        for rule in contests[contest].values():
            assert (
                rule.describe(data)["varies by"].str.contains("condition").sum() == expected_count
            )


@pytest.mark.slow
def test_reduced_reproduction_finds_that_freedom_by_condition_explains_q(tmp_path):
    contests = reproduction.CHECKED_CONTESTS.values()
    reproduction.reproduce(rules=("luce", "wta"), contests=contests).write(tmp_path)
    gap_p = pd.read_csv(tmp_path / "slope_gap.csv").pivot_table("p", "model", "conditions")
    assert (gap_p["shared"] < 0.05).all()
    assert (gap_p["by condition"] > 0.2).all()
    holds = pd.read_csv(tmp_path / "claims.csv", index_col="claim")["holds"].astype(str)
    assert holds["quadratic_q"] == holds["ratio_rule_fails_with_individual_differences"] == "True"
    assert holds["only_wta_explains_q_with_equal_freedom"] == "False"
