"""The predictions of the paper's models at its published parameters."""

import numpy as np

from cogfit.analyses.reproductions.wills2000.measures import (
    ELEMENTS,
    SHAPE,
    compute_expected_shares,
)
from cogfit.datasets.designs.choice import make_wills_experiment_2
from cogfit.inference.prediction.prior import prior_predictive
from cogfit.models.choice.magnitudes.evidence import Power
from cogfit.models.choice.network.simulator import Network
from cogfit.models.choice.rules.base import ChoiceRule
from cogfit.models.choice.rules.ratio import Ratio
from cogfit.models.choice.rules.thurstone import Thurstone

# Equation 13, and the thresholds of the three-choice, two-choice and novel-elements conditions.
SLOPE = 0.047
INTERCEPT = 0.012
THRESHOLDS = (0.65, 0.18, 0.72)
# Indices of conditions.
TWO_CHOICE = 1
NOVEL_ELEMENTS = 2
SIMPLE_NOISE_WIDTH = 0.7
RACE_COUNT = 200_000
# The paper's Figure 1 is a sketch, and gives no exponents.
EXPONENTS = {"accelerating": 2.0, "decelerating": 0.5}


def simulate_network_shares(seed: int) -> np.ndarray:
    shares = np.zeros(SHAPE)
    for condition, threshold in enumerate(THRESHOLDS):
        for b_count in ELEMENTS:
            magnitudes = INTERCEPT + SLOPE * np.array([4, b_count, 8 - b_count])
            if condition == NOVEL_ELEMENTS:
                magnitudes[0] = 0
            offered = slice(1, None) if condition == TWO_CHOICE else slice(None)
            stream = [seed, condition, b_count]
            win_shares = Network().shares(magnitudes[offered], threshold, RACE_COUNT, stream)
            shares[condition, b_count, offered] = win_shares
    return shares


def _predict_shares(rule: ChoiceRule) -> np.ndarray:
    return compute_expected_shares(
        prior_predictive(rule, make_wills_experiment_2(subjects=3), draws=1)
    )


def predict_simple_network_shares() -> np.ndarray:
    sensitivity = SLOPE / (SIMPLE_NOISE_WIDTH / np.sqrt(12))
    return _predict_shares(
        Thurstone(noise="rectangular", fix={"sensitivity": sensitivity, "lapse": 0})
    )


def predict_ratio_shares(exponent: float) -> np.ndarray:
    return _predict_shares(Ratio(magnitudes=Power(), fix={"exponent": exponent, "background": 0.5}))
