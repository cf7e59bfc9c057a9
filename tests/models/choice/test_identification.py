"""Priors, estimates and predictions do not depend on what the design cannot identify."""

import numpy as np
import pandas as pd
import pytest

import cogfit
from cogfit import InputError
from cogfit.models import Luce, Ratio, Thurstone


@pytest.mark.parametrize(
    "theory",
    [Luce(), Thurstone(), Luce(magnitudes="linear", bias=True), Ratio(magnitudes="exponential")],
)
@pytest.mark.parametrize("offset", [1000, -1000])
def test_priors_ignore_a_constant_added_to_all_evidence(theory, offset):
    def describe_priors(constant):
        evidence = np.array([[3, 0, np.nan], [3, 0, 0]]) + constant
        frame = pd.DataFrame(evidence, columns=["evidence_A", "evidence_B", "evidence_C"])
        return theory.describe(cogfit.read(frame.assign(options=["A|B", "A|B|C"]), design=True))

    pd.testing.assert_frame_equal(describe_priors(offset), describe_priors(0))


@pytest.mark.parametrize("columns", [["subject"], ["subject", "condition"]])
def test_identical_observers_have_a_relative_sensitivity_of_one(columns):
    labels = list("uvwxyz")
    rows = [
        (subject, condition, stimulus, response, 50 if stimulus == response else 10)
        for subject in "abcd"
        for condition in ("early", "late")
        for stimulus in labels
        for response in labels
    ]
    frame = pd.DataFrame(rows, columns=["subject", "condition", "stimulus", "response", "count"])
    fit = cogfit.fit(Luce(vary={"sensitivity": columns}), frame, seed=1, progress=False)
    np.testing.assert_allclose(fit.draws["sensitivity_by_subject"].mean("draw"), 1, atol=0.03)
    predicted = fit.predict(new_subjects=True, by="stimulus").query("stimulus == response")
    np.testing.assert_allclose(predicted["predicted"], 0.5, atol=0.03)


def test_prediction_across_unlinked_options_is_rejected():
    frame = pd.DataFrame(
        {"options": ["a|b", "a|b", "b|c", "b|c", "x|y", "x|y"], "response": list("abbcxy")}
    )
    fit = cogfit.fit(Luce(), frame.assign(count=10), seed=1, progress=False)
    linked = fit.predict(pd.DataFrame({"options": ["a|c"]}))
    np.testing.assert_allclose(linked["predicted"], 0.5, atol=0.05)
    with pytest.raises(InputError, match=r"trial 2 .* \{a, b, c\} and \{x, y\}"):
        fit.predict(pd.DataFrame({"options": ["a|c", "a|x"]}))
