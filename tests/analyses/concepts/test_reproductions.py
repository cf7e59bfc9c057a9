"""Both reproductions at reduced size, on the real data."""

import numpy as np
import pandas as pd
import pytest

from cogfit import InputError
from cogfit.analyses.reproductions import piantadosi2016
from cogfit.analyses.reproductions.piantadosi2010 import reproduction
from cogfit.analyses.reproductions.piantadosi2010.claims import CONCEPT_NAMES
from cogfit.models import Search
from cogfit.models.nuts.settings import Sampling

pytestmark = pytest.mark.real_data("piantadosi2016")
SEARCH = Search(combinations=5000, steps=0, hypotheses=8, doublings=1)
SAMPLING = Sampling(draws=50, tune=100, chains=2, retries=0)


@pytest.mark.slow
def test_reduced_piantadosi2010_writes_its_report(tmp_path):
    report = reproduction.reproduce(0, search=SEARCH, sampling=SAMPLING)
    page = report.write(tmp_path).read_text(encoding="utf-8")
    assert "not the paper’s uniform one" in report.conclusion
    assert "a variable has 5 times the weight of a primitive" in page
    assert [fit.theory.search for fit in report.fits] == [SEARCH] * 4
    assert {fit.draws.sizes["draw"] for fit in report.fits} == {100}

    verdicts = pd.read_csv(tmp_path / "claims.csv", index_col="claim")["holds"]
    assert len(verdicts) == 15
    assert verdicts["response_biased_worst"] == "True"
    assert verdicts["uniqueness_costs_nothing"] == "undecided"
    assert verdicts["simple_beats_conjunction"] == "undecided"

    table = pd.read_csv(tmp_path / "table2.csv", index_col="concept").loc[CONCEPT_NAMES]
    assert table.loc["blue", "simple-boolean"] > table.loc["blue", "response-biased"] + 0.2
    sets = pd.read_csv(tmp_path / "table2_sets.csv", index_col="concept")
    totals = sets[table.columns].mul(sets["count"], axis=0).groupby("concept").sum()
    means = totals.div(sets["count"].groupby("concept").sum(), axis=0)
    np.testing.assert_allclose(means.loc[table.index], table)


@pytest.mark.slow
def test_reduced_piantadosi2016_writes_its_report(tmp_path):
    concepts = ["hg03", "hg06", "hg09", "hg32"]
    report = piantadosi2016.reproduce(0, concepts=concepts, search=SEARCH, sampling=SAMPLING)
    page = report.write(tmp_path).read_text(encoding="utf-8")
    assert "learn 4 concepts" in page
    assert all(set(fit.data.rows["list"]) == {"L1"} for fit in report.fits)

    scores = pd.read_csv(tmp_path / "scores.csv").query("list == 'L2'").set_index("model")
    assert (scores["log_likelihood"] > np.log(0.5) + 0.2).all()
    assert (scores["r2"] > 0.7).all()
    parameter_counts = scores["parameters"]
    assert parameter_counts["extended-logic"] == 3
    assert parameter_counts["rules-and-exemplars"] > 30

    claims = pd.read_csv(tmp_path / "claims.csv", index_col="claim")
    log_likelihood = scores["log_likelihood"]
    assert claims.loc["heldout_r2", "obtained"] == pytest.approx(scores["r2"].iloc[0])
    assert claims.loc["heldout_loglik", "holds"] == "undecided"
    assert f"{log_likelihood['rules-and-exemplars']:.4f}" in report.conclusion


@pytest.mark.parametrize(
    ("concepts", "message"), [(["hg03", "red"], "red"), (["hg03"], "at least 2")]
)
def test_piantadosi2016_rejects_invalid_concepts(concepts, message):
    with pytest.raises(InputError, match=message):
        piantadosi2016.reproduce(0, concepts=concepts)
