"""Checks that new fits meet and saved fits do not."""

from pathlib import Path

import pandas as pd
import pytest

import cogfit
from cogfit import InputError
from cogfit.analyses.reports.output import MANIFEST
from cogfit.models import Luce, Ratio

AGES = pd.DataFrame(
    {"evidence_A": 1, "evidence_B": 0, "age": range(8), "response": list("AAAB") * 2}
)
SAMPLING = {"seed": 1, "draws": 200, "progress": False}


def test_numeric_vary_is_refused_only_in_new_fit(tmp_path, monkeypatch):
    theory = Luce(vary={"sensitivity": "age"})
    table = cogfit.read(AGES, keep=["age"])
    with monkeypatch.context() as patch:
        patch.setattr("cogfit.models.parameters.formulas.columns.MAX_NUMERIC_LEVELS", 100)
        path = cogfit.fit(theory, table, **SAMPLING).save(tmp_path / "fit.nc")
    with pytest.raises(InputError, match="unrelated levels"):
        cogfit.fit(theory, table)
    assert cogfit.load(path).predictive(table.subset(table.counts > 0)).probabilities().shape == (
        8,
        2,
    )


def test_ratio_needs_background_for_response_of_unstudied_category():
    frame = pd.DataFrame({"phase": ["training", "test"] * 2, "feature_x": [0, 0, 1, 1]})
    table = cogfit.read(frame.assign(label=list("AABB"), response="B", count=5))
    with pytest.raises(InputError, match=r"5 responses.*background=True"):
        cogfit.fit(Ratio(), table)
    assert (
        cogfit.fit(Ratio(background=True), table, **SAMPLING).predictive().probabilities()[0, 1]
        > 0.1
    )


def test_report_leaves_loaded_fit_in_place(tmp_path):
    path = cogfit.fit(Luce(), AGES, **SAMPLING).save(tmp_path / "saved.nc")
    Path(tmp_path, MANIFEST).write_text(path.name)
    cogfit.report(cogfit.load(path), tmp_path)
    assert path.exists()
