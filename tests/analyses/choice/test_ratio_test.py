import numpy as np
import pytest

import cogfit
from cogfit.analyses.choice.ratio_test import build_report_parts, q_check
from cogfit.models import Luce


def test_q_check_matches_the_ratio_rule():
    data = cogfit.datasets.load("example")
    fit = cogfit.fit(Luce(pooled=True), data, seed=1, progress=False)
    table = q_check(fit).query("stimulus == 'A leads by 1'").set_index("option")
    rows = data.rows.query("stimulus == 'A leads by 1'")
    share = (rows["response"] == "B").groupby(rows["options"]).mean()
    assert table["observed"]["B"] == pytest.approx(share["A|B"] / share["A|B|C|D"] - 1)
    # Equation 6: the strength of what was removed, over the strength of what remains.
    expected = 2 / (1 + np.exp(fit.summary()["mean"].item()))
    np.testing.assert_allclose(table["predicted"], expected, atol=0.05)


@pytest.mark.real_data("wills2000")
def test_report_on_the_wills_design_has_the_general_q_check():
    data = cogfit.datasets.load("wills2000")
    fit = cogfit.fit(Luce(pooled=True), data, seed=1, draws=100, retries=0, progress=False)
    panel, listing = build_report_parts([fit])
    assert panel.name == listing.name == "q"
    assert set(listing.table["reduced menu"]) == {"b|c"}
