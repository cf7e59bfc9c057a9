"""What a model of choices with times supplies: a density, a survival function and draws."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import pytensor.tensor as pt

from cogfit.models.kernel import RowKernel
from cogfit.models.responses.layouts.base import ResponseGenerator
from cogfit.models.responses.timed.mixture_kernel import log_mixture
from cogfit.models.tensors import ParameterValues, Tensor, TrialInputs


def build_mixture_equation(
    log_density: Tensor, weight: Tensor, contaminant_density: Tensor
) -> Tensor:
    """log(weight · density + contaminant_density) for each row."""
    return pt.log(weight * pt.exp(log_density) + contaminant_density)


MIXTURE_OP = RowKernel(log_mixture, (1, 1, 1, 1), equation=build_mixture_equation)


@dataclass(frozen=True, eq=False)
class TimedTrials:
    """Responses in *runs*: consecutive trials of one cell, which share all their parameters.

    Attributes
    ----------
    run_edges : (runs + 1,)
        Trials `run_edges[i]:run_edges[i + 1]` form the run `i`.
    run_index : (trials,)
        The run of each trial.
    response, rt : (trials,)
        An offered label, and a time in seconds that includes the non-decision time.
    """

    run_edges: Tensor
    run_index: Tensor
    response: Tensor
    rt: Tensor


class FirstPassage(ABC):
    """The distribution of a choice and its time in each run, without window or contaminants.

    All times are response times in seconds. A process may have some probability of never ending.
    """

    @abstractmethod
    def compute_log_density(self, trials: TimedTrials) -> Tensor:
        """(trials,). Where the density is 0, it is -inf or very low, and has a finite gradient."""

    @abstractmethod
    def compute_survival(self, time: Tensor) -> Tensor:
        """(runs,): the probability of no response by the scalar `time`."""

    @abstractmethod
    def build_generator(self, window: Tensor) -> ResponseGenerator:
        """Draw one passage for each run, given that its time lies within `window`, of shape (2,).

        The time is NaN if no such passage is found. The end of `window` may be infinite, and then
        includes passages that never end. See `simulation.draw_by_rejection`.
        """

    def compute_window_mass(self, window: Tensor) -> Tensor:
        """(runs,): the probability of a response within the finite `window`, of shape (2,)."""
        return self.compute_survival(window[0]) - self.compute_survival(window[1])

    def compute_log_mixture(
        self, trials: TimedTrials, weight: Tensor, contaminant_weight: Tensor
    ) -> Tensor:
        """(trials,): log(weight · density + contaminant_weight / rt), for weights of each run."""
        contaminant_density = contaminant_weight[trials.run_index] / trials.rt
        log_density = self.compute_log_density(trials)
        return MIXTURE_OP(log_density, weight[trials.run_index], contaminant_density)[0]


# It gets one row of `p` and `x` for each run, without `x.response` and `x.rt`.
type PassageBuilder = Callable[[ParameterValues, TrialInputs], FirstPassage]
