from types import SimpleNamespace

import numpy as np

from cogfit.datasets.io.menus import MAX_LABELS
from cogfit.models.responses.layouts.choice import CHOICE_LAYOUT


def test_simulated_response_can_be_the_last_of_many_labels():
    probabilities = np.eye(1, MAX_LABELS, MAX_LABELS - 1)
    evaluator = SimpleNamespace(compute_probabilities=lambda draw: probabilities)
    simulate = CHOICE_LAYOUT.bind_trial_simulator(evaluator, np.zeros(1, dtype=int))
    assert simulate({}, np.random.default_rng(0)).response.tolist() == [MAX_LABELS - 1]
