"""The network as a distribution of choices with their times, and the parameters of those times."""

from functools import partial

import numpy as np
import pytensor.tensor as pt

from cogfit.models.choice.network.simulator import Network
from cogfit.models.choice.network.timed import density_kernel, emulator
from cogfit.models.choice.network.timed.mixture_kernel import LOG_CYCLE_TIME_SD
from cogfit.models.choice.network.timed.table_kernel import tabulate_mixtures
from cogfit.models.kernel import Kernel, RowKernel, broadcast_to_rows
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.responses.layouts.base import ResponseGenerator
from cogfit.models.responses.timed.passage import FirstPassage, TimedTrials
from cogfit.models.responses.timed.simulation import draw_by_rejection, require_seconds
from cogfit.models.tensors import ParameterValues, Tensor, TrialInputs

CYCLE_TIME = Parameter(
    "cycle_time",
    "LogNormal(-2.5, 1)",
    "seconds per cycle of the race",
    by="subject",
    spread="HalfNormal(0.5)",
)

_tabulate_mixtures = Kernel(tabulate_mixtures, (4, 2))
_compute_log_density = RowKernel(density_kernel.compute_log_density, (1, 2, 1, 1, 1))
_compute_survival = RowKernel(density_kernel.compute_survival, (1, 2, 1, 1, 1))


class NetworkPassage(FirstPassage):
    """Its density is the emulator's, and its draws are races. `inputs` is runs × labels."""

    def __init__(
        self, network: Network, inputs: Tensor, p: ParameterValues, x: TrialInputs
    ) -> None:
        values = (inputs, p.threshold, p.cycle_time, p.nondecision_time)
        self.parameters = [broadcast_to_rows(value, x).astype("float64") for value in values]
        self.network = network
        self.offered = x.offered
        settings = emulator.get_feature_settings(network)
        self.table = _tabulate_mixtures(*self.parameters[:2], x.offered, x.timed_weights, settings)

    def compute_log_density(self, trials: TimedTrials) -> Tensor:
        parameters = (value[trials.run_index] for value in self.parameters)
        observed = (trials.run_index, trials.response, trials.rt)
        return _compute_log_density(*parameters, *self.table, *observed)[0]

    def compute_survival(self, time: Tensor) -> Tensor:
        return _compute_survival(*self.parameters, *self.table, pt.stack([time]))[0]

    def build_generator(self, window: Tensor) -> ResponseGenerator:
        draw = partial(draw_by_rejection, partial(draw_races, self.network))
        return draw, [window, *self.parameters, self.offered]


def draw_races(
    network: Network,
    rng: np.random.Generator,
    inputs: np.ndarray,
    threshold: np.ndarray,
    cycle_time: np.ndarray,
    nondecision_time: np.ndarray,
    offered: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each trial's response and time. `inputs` and `offered` are trials × labels."""
    require_seconds(float(np.median(nondecision_time)))
    response = np.empty(len(offered), np.int64)
    passage_time = np.empty(len(offered))
    sizes = offered.sum(axis=1)
    for size in np.unique(sizes):
        trials = np.flatnonzero(sizes == size)
        labels = np.nonzero(offered[trials])[1].reshape(-1, size)
        menus = inputs[trials[:, None], labels]
        winners, passage_times = emulator.run_races(network, rng, menus, threshold[trials, None])
        response[trials] = np.take_along_axis(labels, winners, axis=1)[:, 0]
        passage_time[trials] = passage_times[:, 0]
    trial_cycle_time = cycle_time * rng.lognormal(0, LOG_CYCLE_TIME_SD, len(offered))
    return response, nondecision_time + trial_cycle_time * passage_time
