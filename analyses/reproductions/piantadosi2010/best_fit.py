"""Table 2 by the 2010 paper's procedure: each concept's best α and β, with a floor of 0.01."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit

from cogfit.datasets.table import Table
from cogfit.models.concepts.learner import Learner
from cogfit.models.concepts.theory import RuleLearner

FLOOR = 0.01
RELIABILITIES = expit(np.linspace(-4, 7, 45))
DECAYS = np.append(0, np.geomspace(0.05, 8, 24))


def apply_floor(shares: np.ndarray) -> np.ndarray:
    """Clip each probability to at least `FLOOR`, and subtract the excess from the largest."""
    raised = np.maximum(shares, FLOOR)
    raised[np.arange(len(raised)), raised.argmax(axis=1)] -= raised.sum(axis=1) - 1
    return raised


def _compute_log_likelihoods(
    learner: Learner, reliability: float, decay: float, response: np.ndarray
) -> np.ndarray:
    """Compute the floored log probability of each row's `response`."""
    shares = apply_floor(
        replace(learner, reliability=reliability, memory_decay=decay).compute_shares()
    )
    return np.log(shares[learner.stimuli.object_of_row, response])


def find_best_parameters(theory: RuleLearner, data: Table) -> pd.DataFrame:
    """Maximize each concept's log-likelihood per response over the grid of α and β."""
    learner = theory.learner(data)
    concept = data.codes("concept")
    response = data.codes("response")
    points = np.array(list(product(RELIABILITIES, DECAYS)))
    totals = []
    for reliability, decay in points:
        log_likelihoods = _compute_log_likelihoods(learner, reliability, decay, response)
        totals.append(np.bincount(concept, data.counts * log_likelihoods))
    best = points[np.argmax(totals, axis=0)]
    return pd.DataFrame(
        {
            "concept": data.levels("concept"),
            "language": theory.name,
            "log_likelihood": np.max(totals, axis=0) / np.bincount(concept, data.counts),
            "reliability": best[:, 0],
            "memory_decay": best[:, 1],
        }
    )


def score_sets(theories: Sequence[RuleLearner], data: Table, best: pd.DataFrame) -> pd.DataFrame:
    """Score each set at the α and β in `best`, which stacks the tables of `find_best_parameters`.

    Each row has a set's response `count`, and each theory's log-likelihood per response.
    """
    keys = ["concept", "sequence", "set"]
    totals = data.rows[keys].assign(count=data.counts)
    response = data.codes("response")
    for theory in theories:
        learner = theory.learner(data)
        log_likelihoods = np.empty(len(data))
        for row in best[best["language"] == theory.name].itertuples():
            mask = (data.rows["concept"] == row.concept).to_numpy()
            values = _compute_log_likelihoods(learner, row.reliability, row.memory_decay, response)
            log_likelihoods[mask] = values[mask]
        totals[theory.name] = data.counts * log_likelihoods
    sets = totals.groupby(keys, as_index=False).sum()
    names = [theory.name for theory in theories]
    sets[names] = sets[names].div(sets["count"], axis=0)
    return sets
