import pandas as pd
import pytest

from cogfit.inference.recovery_results import Recovery


def test_sample_size_has_a_monte_carlo_interval():
    win_counts = {10: 20, 20: 37, 40: 43, 80: 50}
    decisions = pd.DataFrame(
        {"subjects": size, "model": model, "winner": model if index < count else "undecided"}
        for size, count in win_counts.items()
        for model in ("a", "b")
        for index in range(50)
    ).assign(converged=True)
    values = {"true": 0.0, "mean": 0.0, "lower": -1.0, "upper": 1.0, "rank": 0.5}
    estimates = decisions.assign(parameter="x", **values)
    study = Recovery(estimates, decisions, from_prior=False)
    rate = study.win_rates().query("subjects == 10 and model == winner == 'a'").iloc[0]
    # Wilson's interval for 20 of 50.
    assert [rate["rate"], rate["lower"], rate["upper"]] == pytest.approx(
        [0.4, 0.276, 0.538], abs=1e-3
    )
    assert study.parameters()["coverage_lower"][0] == pytest.approx(50 / (50 + 1.96**2), abs=1e-4)
    assert study.subjects_needed() == 40
    assert study.subjects_needed_interval() == (20, 80)
    assert "from 20 to 80" in study.conclusion
    assert study.subjects_needed_interval(power=0.95) == (80, None)
