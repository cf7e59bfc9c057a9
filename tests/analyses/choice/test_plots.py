import numpy as np
import pandas as pd
import pytest

import cogfit
from cogfit.models import Luce, Ratio
from cogfit.models.summaries.factors import bin_values


def test_lead_bins_hold_similar_trial_counts_and_never_span_zero():
    rng = np.random.default_rng(0)
    for _ in range(50):
        values = rng.integers(-60, rng.integers(1, 40), 300)
        counts = rng.integers(0, 4, 300)
        bins = bin_values(values, counts, max_distinct=18, bin_count=8)
        frame = pd.DataFrame({"value": values, "bin": bins.codes}).loc[
            np.arange(300).repeat(counts)
        ]
        groups = frame.groupby("bin")["value"]
        assert (np.sign(groups.min()) == np.sign(groups.max())).all()
        assert groups.size().max() < 1.5 * counts.sum() / 8
        np.testing.assert_allclose(np.array(bins.names, float), groups.mean(), rtol=0.005)


def test_leads_are_drawn_at_their_means():
    rng = np.random.default_rng(1)
    rivals = np.column_stack([rng.choice([29, 49, 59], 600), rng.integers(0, 29, 600)])
    frame = pd.DataFrame(rivals, columns=["evidence_B", "evidence_C"])
    data = cogfit.read(frame.assign(evidence_A=60, response="A"))
    leads, shares = cogfit.plot_prior(Luce(), data, "lead").axes[0].lines[-1].get_data()
    assert leads[leads > 0] == pytest.approx([1, 11, 31])
    assert (shares == (leads > 0)).all()


@pytest.mark.parametrize("which", ["lead", "subject"])
def test_observed_shares_do_not_depend_on_the_order_of_theories(which):
    rng = np.random.default_rng(2)
    training = pd.DataFrame({"feature_x": [0, 9, 4, 5], "label": list("AABB"), "phase": "training"})
    tests = pd.DataFrame(
        {
            "feature_x": rng.uniform(0, 9, 80),
            "response": rng.choice(["A", "B"], 80),
            "subject": np.repeat(["p1", "p2"], 40),
            "phase": "test",
        }
    )
    data = cogfit.read(pd.concat([training, tests]))
    theories = [Ratio(magnitudes="exemplar"), Luce(magnitudes="delta_rule")]
    forward, backward = (
        cogfit.plot_prior(ordered, data, which).axes[0].lines[-1].get_xydata()
        for ordered in (theories, theories[::-1])
    )
    np.testing.assert_array_equal(forward, backward)
