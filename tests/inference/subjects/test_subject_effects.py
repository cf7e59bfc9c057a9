import numpy as np
import pytest

import cogfit
from cogfit.inference.prediction.prior import draw_from_prior
from cogfit.inference.scoring.scores import extract_parameter_values
from cogfit.inference.subjects.effects import SubjectEffects
from cogfit.models import Luce
from cogfit.models.likelihood.cells import Likelihood

CASES = {
    "crossed": (Luce(vary={"sensitivity": ["subject", "condition"]}), 3),
    "correlated": (Luce(bias=True, vary={"bias": "subject"}, correlate=True), 3),
    "nested": (
        Luce(
            formulas="sensitivity ~ (1 + condition | subject) + (1 | subject:block) + (1 | block)"
        ),
        5,
    ),
    "relative": (Luce(magnitudes="free"), 1),
}


def make_design():
    rows = cogfit.design("menus", subjects=4, options=3, stimuli=4, repeats=6).rows
    order = np.random.default_rng(0).permutation(len(rows))
    frame = rows.drop(columns="count").assign(
        condition=np.array(["x", "y"])[order % 2], block=np.array(["p", "q", "r"])[order % 3]
    )
    frame["response"] = frame["options"].astype(str).str[0]
    # The first subject has fewer blocks than the others.
    is_dropped = (frame["subject"] == frame["subject"][0]) & (frame["block"] == "p")
    return cogfit.read(frame[~is_dropped], keep=["block"], labels=["A", "B", "C"])


@pytest.mark.parametrize("name", CASES)
def test_vectors_give_the_values_and_follow_their_factors(name):
    theory, size = CASES[name]
    likelihood = Likelihood(theory, make_design())
    draws = draw_from_prior(likelihood, 1500, 0)
    effects = SubjectEffects(likelihood, draws, np.random.default_rng(0))
    assert effects.fitted.shape == (1500, 4, size)
    actual = effects.build_values(slice(7, 9), effects.fitted[7:9])
    for parameter, expected in extract_parameter_values(likelihood, draws).items():
        np.testing.assert_allclose(actual[parameter][1], expected[8], rtol=1e-9, atol=1e-12)
    latents = np.matvec(np.linalg.inv(effects.factors)[:, None], effects.fitted).reshape(1500, -1)
    np.testing.assert_allclose(latents.T @ latents / 1500, np.eye(4 * size), atol=0.13)
