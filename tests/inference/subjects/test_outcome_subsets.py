"""Evaluating some subjects alone must give what evaluating all of them does."""

import numpy as np
import pytest

import cogfit
from cogfit.inference.prediction.prior import draw_from_prior
from cogfit.inference.scoring.choices import compute_choice_log_probability
from cogfit.inference.scoring.scores import extract_parameter_values
from cogfit.inference.subjects.sampling import SubjectResponses
from cogfit.models import Luce, RacingDiffusion
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.likelihood.evaluator import Evaluator, evaluate_draws

FORMULA = "sensitivity ~ 1 + (1 | subject)"


def make_learner():
    theory = Luce(magnitudes="delta_rule", formulas=FORMULA)
    data = cogfit.simulate(theory, cogfit.design("shepard", subjects=3, types=[1], blocks=1))
    return Likelihood(theory, data.assign(count=(np.arange(len(data)) % 5 > 0).astype(int)))


def make_race():
    theory = RacingDiffusion(formulas=FORMULA)
    design = cogfit.design("menus", subjects=3, options=2, stimuli=3, repeats=2)
    return Likelihood(theory, cogfit.simulate(theory, design))


@pytest.mark.parametrize(
    ("make_likelihood", "evaluate"),
    [
        (make_learner, Evaluator.compute_log_probability),
        (make_race, compute_choice_log_probability),
    ],
)
def test_last_subject_scores_the_same_alone(make_likelihood, evaluate):
    likelihood = make_likelihood()
    evaluator = Evaluator(likelihood)
    values = extract_parameter_values(likelihood, draw_from_prior(likelihood, 2, 0))
    responses = SubjectResponses.from_likelihood(likelihood)
    complete = evaluate_draws(evaluator, evaluate, values, responses.columns, 2)

    last = responses.select_subjects(np.array([2]))
    actual = evaluate_draws(evaluator, evaluate, values, last.columns, 2) @ last.counts.T
    np.testing.assert_allclose(actual[:, 0], (complete @ responses.counts.T)[:, 2])

    # Without its unscored rows, a sequence must be completed from the likelihood.
    scored = responses.counts[[2]].indices
    columns = {name: column[scored] for name, column in responses.columns.items()}
    actual = evaluate_draws(evaluator, evaluate, values, columns, 2)
    np.testing.assert_allclose(actual, complete[:, scored])
