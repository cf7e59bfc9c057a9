"""Who follows which theory, and what a report says of subjects, on simulated data."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from oracles.subjects import Logistic, simulate_counts

import cogfit
from cogfit.analyses.reports.methods import format_methods
from cogfit.cli.commands import main

# Subjects 0 to 8 respond to the evidence, and the others have a strong preference instead.
MIXED = simulate_counts(
    [0.6, 0.7, 0.8, 0.9, 1.0, 1.0, 1.1, 1.2, 1.4, 0, 0, 0, 0], [0] * 9 + [1.3, 1.4, 1.6, 1.8], 20, 0
)
THEORIES = [Logistic(fix={"offset": 0}, label="evidence"), Logistic(fix={"gain": 0}, label="habit")]


def fit_theories(frame, theories=THEORIES, **options):
    return [cogfit.fit(theory, frame, seed=0, progress=False, **options) for theory in theories]


def test_minority_is_judged_on_its_own_population():
    comparison = cogfit.compare_subjects(fit_theories(MIXED), progress=False)
    mixture = comparison.subjects
    assert mixture.is_mixed
    assert "Subjects differ in kind" in comparison.conclusion
    habit = mixture.probabilities.query("model == 'habit'")
    np.testing.assert_allclose(habit["probability"], [0] * 9 + [1] * 4, atol=0.01)
    shares = mixture.shares.set_index("model")
    assert shares["share"]["habit"] == pytest.approx(5 / 15, abs=0.01)
    scores = mixture.scores.query("model == 'habit'")
    assert (scores["elpd_mixture"] - scores["elpd_subject"])[-4:].mean() > 0.5
    totals = comparison.set_index("model")["elpd_subject"]
    assert totals["habit"] == pytest.approx(scores["elpd_subject"].sum())


def test_one_theory_is_not_called_a_mixture():
    comparison = cogfit.compare_subjects(fit_theories(MIXED.query("subject < 9")), progress=False)
    assert not comparison.subjects.is_mixed
    assert "For new subjects: evidence predicts these data best" in comparison.conclusion
    assert comparison.subjects.shares["protected_exceedance"][0] > 0.95


def test_reliability_follows_the_share_of_true_variance():
    gains = np.random.default_rng(0).normal(0, 0.2, 300)
    frame = simulate_counts(gains, np.zeros(300), 10, seed=0)
    (fit,) = fit_theories(frame, THEORIES[:1], draws=400, chains=2, retries=0)
    # Near a gain of 0, this score estimates it with an error variance of 4 / Σ evidence² = 0.04.
    signs = np.where(frame["response"] == "A", 1, -1)
    scores = np.bincount(frame["subject"], signs * frame["count"] * frame["evidence_A"]) / 50
    (reliability,) = fit.reliability()["reliability"]
    assert reliability == pytest.approx(1 - 0.04 / scores.var(), abs=0.05)


def test_methods_state_retries_after_loading(tmp_path):
    (fit,) = fit_theories(MIXED, THEORIES[:1], draws=25, tune=50, retries=1)
    methods = format_methods([cogfit.load(fit.save(tmp_path / "fit.nc"))])
    assert "100 tuning steps" in methods
    assert "replaced 1 run that had not converged" in methods
    assert "replaced" not in format_methods(
        [replace(fit, sample_stats=fit.sample_stats.drop_attrs())]
    )


def test_command_writes_tables_by_subject(tmp_path):
    models = ["--model", "luce", "--model", "thurstone"]
    arguments = ["compare", "example", *models, "--by-subject", "--out", str(tmp_path)]
    assert CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code == 0
    comparison = pd.read_csv(tmp_path / "comparison.csv")
    assert (comparison["elpd_subject"] < comparison["elpd_loo"]).all()
    assert comparison["subject_diff"].max() == 0
    probabilities = pd.read_csv(tmp_path / "subject_probabilities.csv")
    assert list(probabilities) == ["subject", "model", "probability"]
    np.testing.assert_allclose(probabilities.groupby("subject")["probability"].sum(), np.ones(12))
    assert pd.read_csv(tmp_path / "population_shares.csv")["share"].sum() == pytest.approx(1)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Who follows which theory?" in page
    assert "Can this task measure differences" in page
