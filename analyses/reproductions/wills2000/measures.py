"""The four functions by which Wills et al. (2000) test the ratio rule, and their trends.

All are computed from response shares, as condition × number of b elements × role.
"""

from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from cogfit.analyses.choice.ratio_test import compute_relative_gain
from cogfit.datasets.catalog.wills2000 import CONDITIONS
from cogfit.datasets.table import Table
from cogfit.inference.prediction.predictive import Predictive

ELEMENTS = np.arange(9)
SHAPE = (len(CONDITIONS), len(ELEMENTS), 3)
BIN_COUNT = prod(SHAPE)
TITLES = {"pa": "P(a)", "pa_novel": "P(a)′", "q": "q", "q_novel": "q′"}
TARGETS = [f"{count}b {8 - count}c" for count in ELEMENTS]
SLOPE_GAP = "slope of q′ − slope of q"
RESAMPLE_COUNT = 4000


class Shares(NamedTuple):
    """`observed` has the shape `SHAPE`, and `simulated` has a leading axis for draws."""

    observed: np.ndarray
    simulated: np.ndarray


def _assign_bins(data: Table) -> np.ndarray:
    """Rows × labels: each response's flat index in the shares, or -1 for a dummy stimulus."""
    condition = pd.Index(CONDITIONS).get_indexer(data.levels("condition"))[data.codes("condition")]
    elements = pd.Index(TARGETS).get_indexer(data.levels("stimulus"))[data.codes("stimulus")]
    index = (condition * len(ELEMENTS) + elements)[:, None] * 3 + data.roles[1]
    return np.where(elements[:, None] >= 0, index, -1)


def simulate_shares(predictive: Predictive) -> Shares:
    """Compute the observed shares, and those of each simulated experiment."""
    shares = predictive.simulate_shares(_assign_bins(predictive.data), BIN_COUNT)
    return Shares(shares.observed.reshape(SHAPE), shares.simulated.reshape(-1, *SHAPE))


def bootstrap_shares(data: Table, seed: int) -> np.ndarray:
    """The observed shares in resamples of each condition's subjects, resamples first."""
    subject = data.codes("subject")
    subject_count = len(data.levels("subject"))
    index = np.where(data.offered, _assign_bins(data), -1)
    is_chosen = data.codes("response")[:, None] == np.arange(len(data.labels))
    # The last column takes the responses whose index is -1.
    chosen = np.zeros((subject_count, BIN_COUNT + 1))
    offered = np.zeros_like(chosen)
    np.add.at(chosen, (subject[:, None], index), is_chosen * data.counts[:, None])
    np.add.at(offered, (subject[:, None], index), data.counts[:, None])
    rng = np.random.default_rng(seed)
    weights = np.zeros((RESAMPLE_COUNT, subject_count))
    for members in pd.Series(subject).groupby(data.codes("condition")).unique():
        probabilities = np.full(len(members), 1 / len(members))
        weights[:, members] = rng.multinomial(len(members), probabilities, RESAMPLE_COUNT)
    with np.errstate(invalid="ignore"):
        return (weights @ chosen / (weights @ offered))[:, :-1].reshape(-1, *SHAPE)


def compute_expected_shares(predictive: Predictive) -> np.ndarray:
    table = predictive.tabulate_shares(_assign_bins(predictive.data), BIN_COUNT)
    return table["predicted"].to_numpy().reshape(SHAPE)


def compute_generalization(shares: np.ndarray) -> np.ndarray:
    """Condition × x: the mean of P(b | x b elements) and P(c | x c elements)."""
    return (shares[..., 1] + shares[..., ::-1, 2]) / 2


def compute_measures(shares: np.ndarray) -> dict[str, np.ndarray]:
    three, two, novel = np.moveaxis(compute_generalization(shares), -2, 0)
    return {
        "pa": shares[..., 0, :, 0],
        "pa_novel": shares[..., 2, :, 0],
        "q": compute_relative_gain(two, three),
        "q_novel": compute_relative_gain(novel, three),
    }


def fit_polynomial(values: np.ndarray, degree: int = 2) -> np.ndarray:
    """Unweighted least-squares coefficients over the last axis, highest power first."""
    with np.errstate(invalid="ignore"):
        return values @ np.linalg.pinv(np.vander(np.arange(values.shape[-1]), degree + 1)).T


def compute_trends(shares: np.ndarray) -> dict[str, np.ndarray]:
    """Each function's straight-line slope and x² coefficient, and the gap between q's and q′'s."""
    trends = {}
    for name, values in compute_measures(shares).items():
        trends[f"slope of {TITLES[name]}"] = fit_polynomial(values, 1)[..., 0]
        trends[f"x² of {TITLES[name]}"] = fit_polynomial(values)[..., 0]
    with np.errstate(invalid="ignore"):
        return trends | {SLOPE_GAP: trends["slope of q′"] - trends["slope of q"]}


def get_axis_label(measure: str) -> str:
    return "Category b elements" if measure.startswith("pa") else "Category-appropriate elements"
