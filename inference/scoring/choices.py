"""A timed theory's scores on its choices alone.

The score is the marginal probability of a choice, given a response in time. The importance weights
come from the joint likelihood that was fitted, so that the left-out trial's time informs nothing.
"""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

from cogfit.inference.scoring.psis import compute_smoothed_weights
from cogfit.inference.scoring.scores import Scores, map_outcome_blocks
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.likelihood.evaluator import Evaluator
from cogfit.models.responses.layouts.base import MISSED
from cogfit.models.tensors import Arrays

# A draw costs an integral for each cell, and a mean of probabilities needs few of them.
MAX_DRAW_COUNT = 400


def score_choices(likelihood: Likelihood, draws: xr.Dataset, joint: Scores) -> Scores:
    """The scores of the answered rows. A row is unreliable if its weights were, in `joint`."""
    blocks = map_outcome_blocks(likelihood, thin_draws(draws), _score_block, _evaluate_both)
    rows = joint.rows.assign(
        unreliable=joint.rows["unreliable"] | joint.rows["refitted"], refitted=False
    )
    values = pd.concat(blocks).iloc[likelihood.outcomes.index_of_entry]
    rows[values.columns] = values.to_numpy()
    return Scores(rows[likelihood.scored_responses.response != MISSED], joint.total)


def compute_choice_log_predictive(likelihood: Likelihood, draws: xr.Dataset) -> np.ndarray:
    """For each scored row, the log of its choice's mean probability; NaN if it was missed."""
    blocks = map_outcome_blocks(likelihood, thin_draws(draws), _score_block, _evaluate_both)
    values = pd.concat(blocks)["lppd"].to_numpy()[likelihood.outcomes.index_of_entry]
    return np.where(likelihood.scored_responses.response == MISSED, np.nan, values)


def thin_draws(draws: xr.Dataset) -> xr.Dataset:
    return draws.isel(draw=slice(None, None, -(-draws.sizes["draw"] // MAX_DRAW_COUNT)))


def compute_choice_log_probability(
    evaluator: Evaluator, draw: Arrays, columns: Arrays
) -> np.ndarray:
    """Of each outcome's choice, or 0 if it was missed."""
    cells, cell_index = np.unique(columns["cell"], return_inverse=True)
    probabilities = evaluator.integrate_probabilities(draw, cells)
    response = columns["response"]
    return np.log(np.where(response == MISSED, 1.0, probabilities[cell_index, response]))


def _evaluate_both(evaluator: Evaluator, draw: Arrays, columns: Arrays) -> np.ndarray:
    """Outcomes × 2: the joint log density, and the log probability of the choice."""
    joint = evaluator.compute_log_probability(draw, columns)
    return np.column_stack([joint, compute_choice_log_probability(evaluator, draw, columns)])


def _score_block(block: np.ndarray, _weight: np.ndarray) -> pd.DataFrame:
    """`block` is 2 × outcomes × draws, from `_evaluate_both`."""
    joint, choice = block
    draw_count = joint.shape[1]
    lppd = logsumexp(choice, axis=1) - np.log(draw_count)
    # WAIC's penalty is the first-order effect of leaving out the joint response.
    penalty = ((joint - joint.mean(axis=1, keepdims=True)) * choice).sum(axis=1) / (draw_count - 1)
    elpd_loo = logsumexp(choice, b=compute_smoothed_weights(joint), axis=1)
    return pd.DataFrame({"elpd_loo": elpd_loo, "elpd_waic": lppd - penalty, "lppd": lppd})
