"""Scores with subjects' effects integrated out, against quadrature on simulated data."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from oracles.subjects import (
    Logistic,
    compute_left_out_scores,
    compute_log_evidence,
    simulate_counts,
)

import cogfit
from cogfit.inference.comparison.holdout import refit_high_pareto_k
from cogfit.inference.subjects.scores import score_subjects, score_with_members

ONE_EFFECT = Logistic(fix={"offset": 0}, label="one")
TWO_EFFECTS = Logistic(label="two")
GAINS = [0.2, 0.5, 0.6, 0.9, 1.0, 1.2, 1.5, 1.9]
OFFSETS = [0.3, -0.8, 0.9, 0.0, -0.4, 1.1, 0.2, -0.1]
FRAME = simulate_counts(GAINS, OFFSETS, 20, seed=0)


@cache
def get_exact_scores(has_offset):
    return compute_left_out_scores(FRAME, has_offset=has_offset)


def fit_frame(theory, frame):
    return cogfit.fit(theory, frame, seed=0, progress=False)


@pytest.mark.parametrize("theory", [ONE_EFFECT, TWO_EFFECTS], ids=["one", "two"])
def test_subject_scores_equal_quadrature(theory):
    scores = score_subjects(fit_frame(theory, FRAME), progress=False)
    expected = get_exact_scores(theory is TWO_EFFECTS)
    np.testing.assert_allclose(scores["elpd"], expected, atol=0.1)
    assert not scores["unreliable"].any()


def test_outlying_subject_is_refitted():
    frame = simulate_counts([-1.2, 0.9, 1.0, 1.0, 1.1, 1.0, 0.9], np.zeros(7), 40, seed=0)
    fit = fit_frame(ONE_EFFECT, frame)
    assert score_subjects(fit, repair=False, progress=False)["unreliable"][0]
    scores = score_subjects(fit, progress=False)
    assert scores["refitted"][0]
    errors = scores["elpd"] - compute_left_out_scores(frame, has_offset=False)
    assert (errors.abs() < 0.05 + 3 * scores["mcse"]).all()


def test_scores_given_some_members_equal_quadrature():
    members = np.arange(1, 7)
    fit = fit_frame(ONE_EFFECT, FRAME)
    scores = score_with_members(fit, members, repair=True, executor=None, progress=False)

    def compute_evidence(subjects):
        return compute_log_evidence(FRAME[FRAME.subject.isin(subjects)], has_offset=False)

    expected = [
        compute_evidence({*members, subject}) - compute_evidence({*members} - {subject})
        for subject in range(8)
    ]
    np.testing.assert_allclose(scores["elpd"], expected, atol=0.1)


@pytest.mark.slow
def test_cross_validation_scores_subjects_jointly():
    frame = FRAME.assign(condition=FRAME.evidence_A.abs())
    with ThreadPoolExecutor(1) as executor:
        comparison = cogfit.cross_validate(
            [ONE_EFFECT, TWO_EFFECTS], frame, executor=executor, progress=False
        )
    pointwise = comparison.pointwise_elpd
    subjects = pointwise.data.codes("subject")
    for name in ("one", "two"):
        actual = np.bincount(subjects, pointwise.elpd[name] * pointwise.counts)
        np.testing.assert_allclose(actual, get_exact_scores(name == "two"), atol=0.1)
    differences = get_exact_scores(False) - get_exact_scores(True)
    assert comparison["diff_se"][1] == pytest.approx(differences.std(ddof=1) * 8**0.5, rel=0.05)
    # Responses to weak evidence are harder to predict, so they get a larger share of the loss.
    is_weak = pointwise.data.codes("condition") == 0
    losses = np.bincount(is_weak, -pointwise.elpd["two"] * pointwise.counts)
    assert losses[1] > 1.15 * losses[0]


def test_influential_response_needs_no_refit():
    frame = simulate_counts(np.tile(GAINS, 2), np.zeros(16), 8, seed=0)
    outlier = {"subject": 6, "evidence_A": 14, "evidence_B": 0, "response": "B", "count": 1}
    complete = pd.concat([frame, pd.DataFrame([outlier])], ignore_index=True)
    fit = fit_frame(ONE_EFFECT, complete)
    assert fit.pointwise()["unreliable"].iloc[-1]
    repaired = refit_high_pareto_k(fit, progress=False).pointwise().iloc[-1]
    expected = compute_log_evidence(complete, has_offset=False)
    expected -= compute_log_evidence(frame, has_offset=False)
    assert repaired["elpd_loo"] == pytest.approx(expected, abs=0.1)
    assert not repaired["refitted"]
    assert not repaired["unreliable"]


def test_table_without_subjects_is_refused():
    fit = fit_frame(ONE_EFFECT, FRAME)
    fit = replace(fit, data=fit.data.subset(fit.data.codes("subject") < 2), computed={})
    with pytest.raises(cogfit.InputError, match="at least 3 subjects"):
        cogfit.compare_subjects([fit, fit])
