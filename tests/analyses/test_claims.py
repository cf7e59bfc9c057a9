import re

import numpy as np
import pandas as pd
import pytest

from cogfit.analyses.reports.claims import Claim, combine_verdicts, judge_interval, summarize_claims
from cogfit.analyses.reports.document import Report


def make_claims(*verdicts):
    return [Claim(f"c{index}", 1.0, 2.0, "rule", holds) for index, holds in enumerate(verdicts)]


@pytest.mark.parametrize(
    ("lower", "upper", "region", "expected"),
    [
        (0.1, 0.2, {"above": 0}, True),
        (-0.1, 0.2, {"above": 0}, None),
        (-0.2, -0.1, {"above": 0}, False),
        (0, 0, {"above": 0}, False),
        (0, 0.1, {"above": 0}, None),
        (0.1, 0.2, {"below": 0}, False),
        (-0.5, 0.5, {"above": -1, "below": 1}, True),
        (-2, 2, {"above": -1, "below": 1}, None),
        (1.5, 2, {"above": -1, "below": 1}, False),
        (-np.inf, np.inf, {"above": 0}, None),
        (np.nan, np.nan, {"above": 0}, None),
    ],
)
def test_judge_interval(lower, upper, region, expected):
    assert judge_interval(lower, upper, **region) is expected


def test_combine_verdicts_is_a_three_valued_conjunction():
    assert combine_verdicts([True, True]) is True
    assert combine_verdicts([True, None]) is None
    assert combine_verdicts([None, False, True]) is False


def test_summary_counts_undecided_claims_separately_from_failures():
    summary = summarize_claims(make_claims(True, np.True_, np.False_, None, None))
    assert summary == "2 of 5 claims hold, 1 fails (c2) and 2 are undecided"
    assert summarize_claims(make_claims(True, True)) == "2 of 2 claims hold"


def test_report_writes_all_three_verdicts(tmp_path):
    report = Report(title="title", conclusion="conclusion", claims=make_claims(True, False, None))
    page = report.write(tmp_path).read_text(encoding="utf-8")
    table = pd.read_csv(tmp_path / "claims.csv")
    assert list(table) == ["claim", "published", "obtained", "rule", "holds"]
    assert list(table["holds"]) == ["True", "False", "undecided"]
    assert re.findall(r"<td>(\w+)</td></tr>", page) == ["yes", "no", "undecided"]
