from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cogfit
from cogfit.analyses.reproductions.chen2014 import people
from cogfit.analyses.reproductions.chen2014.reproduction import reproduce
from cogfit.analyses.reproductions.chen2014.simulations import Study, compute_rated_discriminability
from cogfit.models.magnitudes.displays import ItemMagnitudes


@pytest.fixture(scope="module")
def leuven():
    return cogfit.datasets.load("chen2014").leuven


def test_published_parameters_scale_variances_as_reported():
    """By 0.1 at the reference point, and at the far end by about 10, or 20 if marked."""
    magnitudes = ItemMagnitudes(pd.Index(["ant", "cow"]), np.array([[0.0, 1]]), np.ones((1, 2)))
    trials = pd.DataFrame({"left": "ant", "right": "cow", "question": ["more", "less"]})
    expected = [(2 / (0.1 + 10)) ** 0.5, (2 / (0.1 + 20)) ** 0.5]
    np.testing.assert_allclose(
        compute_rated_discriminability(trials, magnitudes), expected, rtol=0.01
    )


@pytest.mark.real_data("chen2014")
def test_held_out_animals_are_excluded_from_both_stages(leuven):
    study = Study("leuven", leuven, "size", np.random.default_rng(0))
    held_out = pd.Index(["whale", "lion", "fly"])
    training = study.sample_training(excluded_items=held_out)
    training_items = leuven.features.index[np.r_[training.pairs.ravel(), training.examples]]
    assert not training_items.isin(held_out).any()
    assert len(training.examples) == 36


@pytest.mark.slow
@pytest.mark.real_data("chen2014")
@pytest.mark.real_data("sepulveda2020")
def test_reduced_reproduction_writes_its_report(tmp_path):
    data = cogfit.datasets.load("sepulveda2020")
    data = data.subset(data.codes("subject") == 0)
    # Two theories of one structure share their compiled code. The chains are too short to converge.
    theory = replace(people.THEORIES[0], pooled=True)
    fits = [
        cogfit.fit(replace(theory, label=name), data, seed=seed, chains=2, draws=50, retries=0)
        for seed, name in enumerate(["bartlet", "rival"])
    ]
    page = reproduce(0, runs=2, draws=500, fits=fits).write(tmp_path).read_text(encoding="utf-8")
    assert all(f"Figure {number}." in page for number in range(5, 12))
    claims = pd.read_csv(tmp_path / "claims.csv", index_col="claim")
    assert claims.loc["spearman_leuven_size", "obtained"] == pytest.approx(0.96, abs=0.02)
    assert claims.loc["prior_gain_leuven", "obtained"] == pytest.approx(0.10, abs=0.03)
    assert claims.loc["range_effect", "obtained"] == pytest.approx(0.92, abs=0.4)
    assert claims.loc["held_out_leuven_size", "holds"] == "True"
    # Two runs cannot show that a gain lies between 0.01 and 0.03.
    assert claims.loc["prior_gain_topics", "holds"] == "undecided"
    assert claims.loc["people_markedness_positive", "holds"] == "undecided"
    assert claims.loc["bartlet_predicts_times_best", "holds"] == "undecided"
    assert (tmp_path / "ppc_congruity.png").exists()

    congruity = pd.read_csv(tmp_path / "congruity.csv")
    means = congruity.groupby("question")[["d_a", "d_a_without_markedness"]].mean()
    assert means.loc["more", "d_a"] == means.loc["more", "d_a_without_markedness"]
    assert means.loc["less", "d_a"] < means.loc["less", "d_a_without_markedness"]


def test_reproduction_rejects_a_single_run():
    with pytest.raises(cogfit.InputError, match="`runs` must be at least 2"):
        reproduce(0, runs=1)
