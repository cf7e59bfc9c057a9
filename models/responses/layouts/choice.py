"""The layout of choices alone."""

from collections.abc import Mapping, Sequence

import numpy as np
import pytensor.tensor as pt
from scipy.special import gammaln

from cogfit.datasets.schemas.timed_view import select_answered_trials
from cogfit.datasets.table import Table
from cogfit.models.responses.layouts.base import (
    CellEvaluator,
    ObservedTerms,
    ResponseLayout,
    Responses,
    Simulator,
)
from cogfit.models.tensors import Arrays


class ChoiceLayout(ResponseLayout):
    """A label alone. The observed variable is the cells × labels table of counts."""

    description = "choices alone"
    measures = ()
    dtype = "int64"

    def select_scored_trials(self, data: Table) -> Table:
        return select_answered_trials(data)

    def get_coordinates(
        self, trial_counts: np.ndarray, labels: Sequence[str]
    ) -> Mapping[str, Sequence[object]]:
        return {"cell": range(len(trial_counts)), "answer": labels}

    def pack_observed(self, responses: Responses, offered: np.ndarray) -> np.ndarray:
        counts = np.zeros(offered.shape, dtype=np.int64)
        np.add.at(counts, (responses.group, responses.response), responses.count)
        return counts

    def unpack_observed(
        self, value: np.ndarray, scored: Responses, offered: np.ndarray
    ) -> ObservedTerms:
        math, log_gamma = (np, gammaln) if isinstance(value, np.ndarray) else (pt, pt.gammaln)
        cells, response = math.nonzero(value)
        log_orderings = log_gamma(value.sum(axis=1) + 1.0) - log_gamma(value + 1.0).sum(axis=1)
        is_possible = math.all((value < 1) | offered, axis=1)
        log_constant = math.where(is_possible, log_orderings, -np.inf)
        return ObservedTerms(
            Responses(cells, response, value[cells, response]), cells, log_constant
        )

    def bind_trial_simulator(
        self, evaluator: CellEvaluator, cells: np.ndarray
    ) -> Simulator[Responses]:
        trials = np.arange(len(cells))
        counts = np.ones(len(cells), dtype=np.int64)

        def simulate_trials(draw: Arrays, rng: np.random.Generator) -> Responses:
            thresholds = evaluator.compute_probabilities(draw).cumsum(axis=1)[cells, :-1]
            response = (thresholds <= rng.random((len(cells), 1))).sum(axis=1, dtype=np.int16)
            return Responses(trials, response, counts, {}, counts)

        return simulate_trials

    def bind_group_simulator(
        self, evaluator: CellEvaluator, cells: np.ndarray, trial_counts: np.ndarray
    ) -> Simulator[Responses]:
        group, response = np.indices((len(cells), evaluator.offered.shape[1])).reshape(2, -1)

        def simulate_groups(draw: Arrays, rng: np.random.Generator) -> Responses:
            probabilities = evaluator.compute_probabilities(draw)[cells]
            counts = rng.multinomial(trial_counts, probabilities)
            expected = trial_counts[:, None] * probabilities
            return Responses(group, response, counts.ravel(), {}, expected.ravel())

        return simulate_groups

    def simulate_observed(
        self,
        evaluator: CellEvaluator,
        scored: Responses,
        draw: Arrays,
        rng: np.random.Generator,
    ) -> np.ndarray:
        trial_counts = np.bincount(scored.group, scored.count, len(evaluator.offered))
        return rng.multinomial(trial_counts.astype(np.int64), evaluator.compute_probabilities(draw))

    def count_simulated_values(self, trial_count: int, offered: np.ndarray) -> int:
        return offered.size

    def validate_normalization(self, evaluator: CellEvaluator, draw: Arrays) -> None:
        evaluator.compute_probabilities(draw)

    def compute_guessing_log_density(self, offered: np.ndarray) -> np.ndarray:
        return -np.log(offered.sum(axis=1))


CHOICE_LAYOUT = ChoiceLayout()
