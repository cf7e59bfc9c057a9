import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import cogfit
from cogfit import InputError
from cogfit.models import Luce

# luce(lapse=True), fitted to the simulated `example` with 2 chains of 100 draws.
FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1-simulated.nc"


def test_format_1_fit_loads_completely():
    fit = cogfit.load(FORMAT_1)
    assert fit.theory == Luce(magnitudes="linear", lapse=True)
    assert (fit.data.trials, fit.data.simulated, fit.seed) == (3840, True, 1)
    assert set(fit.summary()["parameter"]) == {
        "sensitivity",
        "sensitivity_spread",
        "sensitivity_by_subject",
        "lapse",
    }
    data = fit.data
    draws = fit.draws
    slope = draws["sensitivity_by_subject"].to_numpy()[:, data.codes("subject"), None]
    attentive = softmax(np.where(data.offered, slope * data.by_label("evidence"), -np.inf), axis=2)
    lapse = draws["lapse"].to_numpy()[:, None, None]
    probability = (
        (1 - lapse) * attentive + lapse * data.offered / data.offered.sum(1)[:, None]
    ).mean(0)
    np.testing.assert_allclose(fit.predictive(draws=200).probabilities(), probability)
    chosen = probability[range(len(data)), data.codes("response")]
    np.testing.assert_allclose(fit.pointwise()["lppd"], np.log(chosen))


def test_newer_format_is_refused(tmp_path):
    with h5py.File(shutil.copy(FORMAT_1, tmp_path / "new.nc"), "r+") as file:
        file.attrs["cogfit_format"] = 3
    with pytest.raises(InputError, match=r"format 3.*Upgrade"):
        cogfit.load(tmp_path / "new.nc")


@pytest.mark.parametrize("damage", ["cut", "empty", "changed draw"])
def test_damaged_file_is_refused(tmp_path, damage):
    content = FORMAT_1.read_bytes()
    draw = cogfit.load(FORMAT_1).draws["lapse"].to_numpy()[5].tobytes()
    assert draw in content
    damaged = {
        "cut": content[: len(content) // 2],
        "empty": b"",
        "changed draw": content.replace(draw, bytes(8)),
    }
    (tmp_path / "fit.nc").write_bytes(damaged[damage])
    with pytest.raises(InputError, match="is damaged"):
        cogfit.load(tmp_path / "fit.nc")


def test_header_keys_are_those_of_format_2(tmp_path):
    with h5py.File(cogfit.load(FORMAT_1).save(tmp_path / "fit.nc")) as file:
        assert file.attrs["cogfit_format"] == 2
        assert set(file) == {
            *("posterior", "sample_stats", "trials", "prepared", "scores", "predictive_check")
        }
        header = json.loads(file.attrs["cogfit"])
    with h5py.File(FORMAT_1) as file:
        released = json.loads(file.attrs["cogfit"])
    assert header.pop("active_bounds") == []
    assert header.pop("fitted_priors")["lapse"] == "Beta(1.5, 15)"
    assert set(header.pop("predictive_check")) == {"p", "experiments"}
    assert header == released


def test_fits_compare_without_their_theory_class(tmp_path):
    def load_with_unknown_class(source, name):
        with h5py.File(shutil.copy(source, tmp_path / name), "r+") as file:
            header = json.loads(file.attrs["cogfit"]) | {"name": name, "spec": "undefined()"}
            file.attrs["cogfit"] = json.dumps(header)
        return cogfit.load(tmp_path / name)

    fit = cogfit.load(FORMAT_1)
    current = load_with_unknown_class(fit.save(tmp_path / "fit.nc"), "current")
    released = load_with_unknown_class(FORMAT_1, "released")
    pd.testing.assert_frame_equal(current.predictive_check.table, fit.predictive_check.table)
    comparison = cogfit.compare([released, current], repair=False)
    np.testing.assert_array_equal(comparison["predictive_p"], [np.nan, fit.predictive_check.p])
    assert "Whether released fits is not known" in comparison.conclusion
