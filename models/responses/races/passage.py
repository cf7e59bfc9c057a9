"""The first-passage distribution of a race: its Ops and its exact simulation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytensor.tensor as pt

from cogfit.models.kernel import RowKernel
from cogfit.models.responses.layouts.base import MISSED, ResponseGenerator
from cogfit.models.responses.races import equations, mass_kernel, race_kernel
from cogfit.models.responses.races.indexed_op import IndexedRowKernel
from cogfit.models.responses.timed.passage import FirstPassage, TimedTrials
from cogfit.models.responses.timed.simulation import draw_by_rejection, require_seconds
from cogfit.models.tensors import Tensor

# The inverse Gaussian needs a finite mean.
MIN_ABSOLUTE_DRIFT = 1e-6
KERNEL_NDIMS = (1, 2, 2, 1, 1)


def _draw_wald_times(
    rng: np.random.Generator, drift: np.ndarray, threshold: np.ndarray, _: np.ndarray
) -> np.ndarray:
    """A path with negative drift arrives with probability exp(2vb), at the time of drift −v."""
    times = rng.wald(threshold / np.maximum(abs(drift), MIN_ABSOLUTE_DRIFT), threshold**2)
    return np.where(rng.exponential(size=drift.shape) > -2 * drift * threshold, times, np.inf)


def _draw_ballistic_times(
    rng: np.random.Generator, drift: np.ndarray, threshold: np.ndarray, start_range: np.ndarray
) -> np.ndarray:
    rates = rng.normal(drift)
    distances = threshold * (1 - start_range * rng.random(drift.shape))
    return np.where(rates > 0, distances / rates, np.inf)


@dataclass(frozen=True)
class Accumulator:
    """One kind of accumulator. `draw_times` returns trials × labels of finishing times."""

    is_ballistic: bool
    density_op: RowKernel
    mass_op: RowKernel
    draw_times: Callable[..., np.ndarray]

    def draw_races(
        self,
        rng: np.random.Generator,
        drift: np.ndarray,
        threshold: np.ndarray,
        start_range: np.ndarray,
        nondecision_time: np.ndarray,
        offered: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw each trial's winner and response time, which is infinite if none finishes."""
        require_seconds(float(np.median(nondecision_time)))
        times = self.draw_times(rng, drift, threshold, start_range[:, None])
        times = np.where(offered, times, np.inf)
        return times.argmin(axis=1), nondecision_time + times.min(axis=1)


def _make_ops(equation: equations.AccumulatorEquation) -> tuple[RowKernel, RowKernel]:
    density_equation = partial(equations.build_race_equation, equation)
    mass_equation = partial(equations.build_mass_equation, equation)
    return (
        IndexedRowKernel(race_kernel.compute_log_race, KERNEL_NDIMS, equation=density_equation),
        RowKernel(mass_kernel.compute_race_mass, KERNEL_NDIMS, equation=mass_equation),
    )


WALD = Accumulator(False, *_make_ops(equations.build_wald_equation), _draw_wald_times)
BALLISTIC = Accumulator(True, *_make_ops(equations.build_ballistic_equation), _draw_ballistic_times)


@dataclass(frozen=True, eq=False)
class RacePassage(FirstPassage):
    """`offered` is runs × labels, and the others have the shapes of `race_kernel`."""

    accumulator: Accumulator
    drift: Tensor
    threshold: Tensor
    start_range: Tensor
    nondecision_time: Tensor
    offered: Tensor

    @property
    def _inputs(self) -> list[Tensor]:
        return [self.drift, self.threshold, self.start_range, self.nondecision_time, self.offered]

    @property
    def _is_ballistic(self) -> np.ndarray:
        return np.array([self.accumulator.is_ballistic])

    def compute_log_density(self, trials: TimedTrials) -> Tensor:
        return self._compute_log_race(trials.run_index, trials.response, trials.rt)

    def compute_survival(self, time: Tensor) -> Tensor:
        run_count = self.offered.shape[0]
        responses = [pt.full(run_count, MISSED, dtype="int64"), pt.full(run_count, time)]
        return pt.exp(self._compute_log_race(pt.arange(run_count), *responses))

    def _compute_log_race(self, run_index: Tensor, response: Tensor, rt: Tensor) -> Tensor:
        *tables, offered = self._inputs
        op = self.accumulator.density_op
        return op(*tables, run_index, offered, response, rt, self._is_ballistic)[0]

    def compute_window_mass(self, window: Tensor) -> Tensor:
        return self.accumulator.mass_op(*self._inputs, window, self._is_ballistic)[0]

    def build_generator(self, window: Tensor) -> ResponseGenerator:
        return partial(draw_by_rejection, self.accumulator.draw_races), [window, *self._inputs]
