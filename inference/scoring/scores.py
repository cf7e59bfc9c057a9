"""How well a posterior predicts each response, computed once for each distinct outcome."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

from cogfit.inference.scoring.psis import compute_pointwise_scores
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.likelihood.evaluator import (
    Evaluator,
    OutcomeFunction,
    evaluate_draws,
    select_draw,
)
from cogfit.models.parameters.prediction import DrawnValues
from cogfit.models.tensors import Arrays
from cogfit.utils.cores import create_thread_pool
from cogfit.utils.progress import collect_with_progress

# A thread holds this many log-likelihoods at a time, and reduces them in smaller blocks.
VALUES_PER_TASK = 12_000_000
OUTCOMES_PER_BLOCK = 64
MAX_THREADS = 4


def stack_chains(posterior: xr.Dataset) -> xr.Dataset:
    """The draws of all chains along the one axis `draw`."""
    return (
        posterior.stack(sample=("chain", "draw"), create_index=False)
        .drop_vars(["chain", "draw"], errors="ignore")
        .rename(sample="draw")
        .transpose("draw", ...)
    )


def extract_parameter_values(likelihood: Likelihood, draws: xr.Dataset) -> dict[str, DrawnValues]:
    return {model.name: model.extract_values(draws) for model in likelihood.parameter_models}


def map_outcome_blocks[T](
    likelihood: Likelihood,
    draws: xr.Dataset,
    reduce: Callable[[np.ndarray, np.ndarray], T],
    evaluate: OutcomeFunction = Evaluator.compute_log_probability,
) -> list[T]:
    """`reduce(log-likelihood as outcomes × draws, weights)`, for a few outcomes at a time.

    If `evaluate` returns outcomes × k values for a draw, `reduce` gets k × outcomes × draws.
    """
    outcomes = likelihood.outcomes
    evaluator = Evaluator(likelihood)
    values = extract_parameter_values(likelihood, draws)
    draw_count = draws.sizes["draw"]
    # A theory that is not normalized would win or lose by its normalization.
    likelihood.layout.validate_normalization(evaluator, select_draw(values, 0))
    task_size = max(VALUES_PER_TASK // draw_count, 1)

    def run_task(span: slice) -> list[T]:
        columns = {name: array[span] for name, array in outcomes.columns.items()}
        weight = columns["weight"]
        log_likelihood = evaluate_draws(evaluator, evaluate, values, columns, draw_count)
        firsts = range(0, len(weight), OUTCOMES_PER_BLOCK)
        blocks = (slice(first, first + OUTCOMES_PER_BLOCK) for first in firsts)
        return [reduce(np.ascontiguousarray(log_likelihood[:, b].T), weight[b]) for b in blocks]

    spans = likelihood.split_columns(outcomes.columns, task_size)
    with create_thread_pool(MAX_THREADS) as pool:
        tasks = collect_with_progress(pool.map(run_task, spans), "Scoring responses", len(spans))
    return [result for results in tasks for result in results]


def compute_log_predictive(likelihood: Likelihood, draws: xr.Dataset) -> np.ndarray:
    """For each scored row, the log of its response's probability, averaged over draws."""
    log_sums = map_outcome_blocks(likelihood, draws, lambda block, _: logsumexp(block, axis=1))
    log_means = np.concatenate(log_sums) - np.log(draws.sizes["draw"])
    return log_means[likelihood.outcomes.index_of_entry]


@dataclass(frozen=True, eq=False)
class Scores:
    """`rows` has one response's values for each scored row of the table, under its index.

    `total` is the log-likelihood of all the data at each draw.
    """

    rows: pd.DataFrame
    total: np.ndarray

    @classmethod
    def from_draws(cls, likelihood: Likelihood, draws: xr.Dataset, relative_ess: float) -> Scores:
        def score_block(block: np.ndarray, weight: np.ndarray) -> tuple[Arrays, np.ndarray]:
            return compute_pointwise_scores(block, relative_ess), np.einsum(
                "o,od->d", weight, block
            )

        blocks, totals = zip(*map_outcome_blocks(likelihood, draws, score_block), strict=True)
        total = np.asarray(sum(totals))
        outcome = likelihood.outcomes.index_of_entry
        columns = {name: np.concatenate([b[name] for b in blocks])[outcome] for name in blocks[0]}
        rows = pd.DataFrame(columns, index=likelihood.scored_rows)
        is_unreliable = find_unreliable(rows, len(total))
        del rows["log_ratio_range"]
        counts = likelihood.scored_responses.count
        return cls(rows.assign(count=counts, unreliable=is_unreliable, refitted=False), total)

    def sum_column(self, column: str) -> float:
        """The total over all responses."""
        return float(self.rows[column] @ self.rows["count"].astype(float))


def find_unreliable(scores: pd.DataFrame, draw_count: int) -> pd.Series:
    """Mark the results of `compute_pointwise_scores` whose Pareto k is too high."""
    # If no importance ratio is twice another, the shape of their tail cannot matter.
    is_uneven = scores["log_ratio_range"] > np.log(2)
    return is_uneven & ~(scores["pareto_k"] <= get_pareto_k_limit(draw_count))


def get_pareto_k_limit(draw_count: int) -> float:
    return min(1 - 1 / np.log10(draw_count), 0.7)


def compute_standard_error(
    values: np.ndarray, counts: np.ndarray, cluster: np.ndarray | None = None
) -> float:
    """Of the total of `values`, each repeated `counts` times: over clusters, or else trials."""
    residuals = values - np.average(values, weights=counts)
    if cluster is None:
        return float(np.sqrt(counts @ residuals**2))
    cluster_count = len(np.unique(cluster))
    sum_of_squares = (np.bincount(cluster, counts * residuals) ** 2).sum()
    return float(np.sqrt(sum_of_squares * cluster_count / (cluster_count - 1)))
