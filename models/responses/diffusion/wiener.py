"""The first-passage distribution of the Wiener diffusion, as PyTensor Ops."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, disconnected_type, grad_undefined
from pytensor.graph.basic import Apply, Variable

from cogfit.models.kernel import Kernel, RowKernel
from cogfit.models.responses.diffusion import (
    density_kernel,
    passage_kernel,
    survival_kernel,
    variability_kernel,
    window_kernel,
)
from cogfit.models.responses.layouts.base import ResponseGenerator
from cogfit.models.responses.timed.passage import FirstPassage, TimedTrials
from cogfit.models.responses.timed.simulation import require_seconds
from cogfit.models.tensors import Tensor

# In seconds: a time by which every diffusion has ended.
END_OF_TIME = 1e30
# The inputs of a `_RunKernel` after its parameters: `run_edges`, `is_upper` and `rt`.
TRIAL_INPUT_COUNT = 3


class _RunKernel(Kernel):
    """From parameters of runs to values of trials. Its second output has partial derivatives."""

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        parameter_count = len(node.inputs) - TRIAL_INPUT_COUNT
        return [[index < parameter_count] * 2 for index in range(len(node.inputs))]

    def accumulate_gradient(
        self, inputs: Sequence[Variable], partials: Variable, cotangent: Variable
    ) -> Variable:
        """Parameters × runs."""
        return _sum_over_runs(inputs[-TRIAL_INPUT_COUNT], partials, cotangent)

    def pullback(
        self,
        inputs: Sequence[Variable],
        outputs: Sequence[Variable],
        cotangents: Sequence[Variable],
    ) -> list[Variable]:
        if not isinstance(cotangents[1].type, DisconnectedType):
            return [grad_undefined(self, index, value) for index, value in enumerate(inputs)]
        gradient = self.accumulate_gradient(inputs, outputs[1], cotangents[0])
        gradients = [gradient[index] for index in range(len(inputs) - TRIAL_INPUT_COUNT)]
        return gradients + [disconnected_type() for _ in range(TRIAL_INPUT_COUNT)]


class _LogMixture(_RunKernel):
    """`density_kernel.compute_log_mixture`, whose partial derivatives are by scaled parameters."""

    def accumulate_gradient(
        self, inputs: Sequence[Variable], partials: Variable, cotangent: Variable
    ) -> Variable:
        drift, boundary, _, _, weight, _, run_edges, *_ = inputs
        return _accumulate_gradient(drift, boundary, weight, run_edges, partials, cotangent)


_compute_log_mixture = _LogMixture(density_kernel.compute_log_mixture, (1, 2))
_accumulate_gradient = Kernel(density_kernel.accumulate_gradient, (2,))
_compute_window_mass = RowKernel(window_kernel.compute_window_mass, (1,) * 5)
_compute_variable_mixture = _RunKernel(variability_kernel.compute_log_mixture, (1, 2))
_sum_over_runs = Kernel(variability_kernel.sum_over_runs, (2,))
_compute_variable_survival = RowKernel(survival_kernel.compute_survival, (1,) * 8)


class WienerParameters(NamedTuple):
    """Each of shape (runs,). `start` and `nondecision_time` are the centers of their ranges."""

    drift: Tensor
    boundary: Tensor
    start: Tensor
    nondecision_time: Tensor
    drift_sd: Tensor
    nondecision_range: Tensor
    start_range: Tensor


@dataclass(frozen=True, eq=False)
class WienerPassage(FirstPassage):
    """A diffusion whose parameters are the same in all trials of a run.

    Each run offers two labels. The first is at the lower boundary, and is 0 if `lower_label` is
    None.
    """

    parameters: WienerParameters
    offered: Tensor
    lower_label: Tensor | None = None

    def compute_log_density(self, trials: TimedTrials) -> Tensor:
        weight = pt.ones_like(self.parameters.drift)
        return self.compute_log_mixture(trials, weight, 0 * weight)

    def compute_log_mixture(
        self, trials: TimedTrials, weight: Tensor, contaminant_weight: Tensor
    ) -> Tensor:
        inputs = (*self.parameters[:4], weight, contaminant_weight)
        return _compute_log_mixture(*inputs, *self._get_trial_inputs(trials))[0]

    def compute_survival(self, time: Tensor) -> Tensor:
        return self.compute_window_mass(pt.stack([time, END_OF_TIME]))

    def compute_window_mass(self, window: Tensor) -> Tensor:
        return _compute_window_mass(*self.parameters[:4], window)[0]

    def build_generator(self, window: Tensor) -> ResponseGenerator:
        return draw_responses, [window, self.offered, *self.parameters]

    def _get_trial_inputs(self, trials: TimedTrials) -> tuple[Tensor, Tensor, Tensor]:
        is_upper = trials.response
        if self.lower_label is not None:
            is_upper = (trials.response > self.lower_label[trials.run_index]).astype("int64")
        return trials.run_edges, is_upper, trials.rt


class VariableWienerPassage(WienerPassage):
    """The drift is normal between trials, and the start and non-decision time are uniform."""

    def compute_log_mixture(
        self, trials: TimedTrials, weight: Tensor, contaminant_weight: Tensor
    ) -> Tensor:
        density_weight = weight / self.parameters.boundary**2
        inputs = (*self._scale_parameters(), density_weight, contaminant_weight)
        return _compute_variable_mixture(*inputs, *self._get_trial_inputs(trials))[0]

    def compute_survival(self, time: Tensor) -> Tensor:
        return _compute_variable_survival(*self._scale_parameters(), time[None])[0]

    def compute_window_mass(self, window: Tensor) -> Tensor:
        # Quadrature error can exceed the mass of a very narrow window.
        return pt.maximum(FirstPassage.compute_window_mass(self, window), 0)

    def _scale_parameters(self) -> tuple[Tensor, ...]:
        """The leading inputs of both kernels."""
        drift, boundary, start, time, drift_sd, time_range, start_range = self.parameters
        scaled_drift = (drift * boundary, (drift_sd * boundary) ** 2)
        return *scaled_drift, start, start_range, 1 / boundary**2, time, time_range


def draw_responses(
    rng: np.random.Generator, window: np.ndarray, offered: np.ndarray, *parameters: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Draw labels and times within `window`, for the `WienerParameters` of each trial."""
    values = WienerParameters(*(np.array(value, float) for value in parameters))
    require_seconds(float(np.median(values.nondecision_time)))
    is_upper, rt = passage_kernel.draw_passages(rng, *values, np.array(window, float))
    labels = np.flatnonzero(offered) % offered.shape[1]
    return labels[2 * np.arange(len(rt)) + is_upper], rt
