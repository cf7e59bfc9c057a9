"""Simulated experiments, one for each draw of a theory's parameters."""

from collections.abc import Mapping

import numpy as np

from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.likelihood.evaluator import Evaluator, select_draw
from cogfit.models.parameters.prediction import DrawnValues
from cogfit.models.responses.layouts.base import Responses, Simulator
from cogfit.utils.cores import create_thread_pool
from cogfit.utils.progress import collect_with_progress

MAX_THREADS = 4
# With fewer simulated values per draw than this, threads only contend for the GIL.
MIN_VALUES_FOR_THREADS = 3000


def count_simulated_values(likelihood: Likelihood) -> int:
    offered = likelihood.cells["offered"]
    return likelihood.layout.count_simulated_values(likelihood.data.trials, offered)


class Experiments:
    """Runs a simulator on each draw of `values`, with a random stream that `seed` determines."""

    def __init__(
        self, likelihood: Likelihood, values: Mapping[str, DrawnValues], seed: int
    ) -> None:
        self.likelihood = likelihood
        self.values = values
        self.seed = seed
        self.data = likelihood.data
        self.evaluator = Evaluator(likelihood)
        self.draws = len(next(iter(values.values())))

    @property
    def predicts_times(self) -> bool:
        return "rt" in self.likelihood.layout.measures

    def bind_simulator(self, rows: np.ndarray, trial_counts: np.ndarray) -> Simulator[Responses]:
        """Simulate `trial_counts[i]` trials like the row `rows[i]`, as the group i."""
        cells = self.likelihood.cell_of_row[rows]
        return self.likelihood.layout.bind_group_simulator(self.evaluator, cells, trial_counts)

    def map_draws[T](self, simulate: Simulator[T]) -> list[T]:
        """Call `simulate` for each draw, in threads where that pays."""
        is_large = count_simulated_values(self.likelihood) > MIN_VALUES_FOR_THREADS
        with create_thread_pool(MAX_THREADS if is_large else 1) as pool:
            results = pool.map(lambda index: self.run_draw(simulate, index), range(self.draws))
            return collect_with_progress(results, "Simulating experiments", self.draws)

    def run_draw[T](self, simulate: Simulator[T], index: int) -> T:
        return simulate(select_draw(self.values, index), np.random.default_rng([self.seed, index]))
