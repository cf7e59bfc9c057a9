"""Response models of choices with times: a process, fed by a pair of items or by a menu."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import pytensor.tensor as pt

from cogfit.datasets.table import Table
from cogfit.models.kernel import broadcast_to_rows
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.responses.base import DesignLimits, Representation, ResponseModel
from cogfit.models.responses.lapses import BINARY_LAPSE
from cogfit.models.responses.layouts.base import ResponseGenerator, ResponseLayout
from cogfit.models.responses.layouts.timed import TIMED_LAYOUT
from cogfit.models.responses.timed import observation
from cogfit.models.responses.timed.drift import DRIFT_EXPONENT, compute_drift
from cogfit.models.responses.timed.parameters import (
    CHOICE_NONDECISION_TIME,
    NONDECISION_TIME,
    SAFE_START,
)
from cogfit.models.responses.timed.passage import FirstPassage
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs

START_POINT = Parameter(
    "start_point",
    "Beta(20, 20)",
    "start of the diffusion: 0 left, 1 right",
    by="subject",
    spread="HalfNormal(0.2)",
)


@dataclass(frozen=True, eq=False)
class MenuEvidence:
    """What a menu gives a process. Each tensor has one entry per row, or a single row.

    Attributes
    ----------
    utility, bias : (rows, labels)
        The bias is the log of the factor by which an option needs less evidence. Without one, it
        has a single column.
    mean_utility : (rows,)
        Over the offered options.
    total_effect : (rows,)
        `sum_effect` times the sum of the offered utilities, or 0.
    """

    utility: Tensor
    bias: Tensor
    mean_utility: Tensor
    total_effect: Tensor


class Process(ABC):
    """An accumulation of evidence. It reads its own parameters and `nondecision_time`."""

    # The declaration of that parameter for choice tables.
    menu_nondecision_time: ClassVar[Parameter] = CHOICE_NONDECISION_TIME

    @property
    def safe_start(self) -> Mapping[str, float]:
        """As `Theory.safe_start`."""
        return SAFE_START

    @abstractmethod
    def declare_parameters(self) -> list[Parameter]:
        """All but the non-decision time, the bias and lapses."""

    @abstractmethod
    def bind_pair(
        self, drift: Tensor, start: Tensor, p: ParameterValues, x: TrialInputs
    ) -> FirstPassage:
        """For two labels. A `drift` above 0, and a `start` above ½, favor the second."""

    @abstractmethod
    def bind_menu(self, evidence: MenuEvidence, p: ParameterValues, x: TrialInputs) -> FirstPassage:
        """For the offered options."""


@dataclass(frozen=True)
class TimedResponse(ResponseModel):
    """A process as an experiment observes it: in a window, with contaminants and any deadline."""

    layout: ClassVar[ResponseLayout] = TIMED_LAYOUT

    process: Process

    @property
    def safe_start(self) -> Mapping[str, float]:
        return self.process.safe_start

    @abstractmethod
    def build_passage(
        self, representation: Representation, p: ParameterValues, x: TrialInputs
    ) -> FirstPassage:
        """The process on each row of `x`."""

    def prepare_arrays(self, data: Table) -> Arrays:
        return observation.prepare_window(data)

    def compute_log_density(
        self, representation: Representation, p: ParameterValues, x: TrialInputs
    ) -> Tensor:
        build_passage = partial(self.build_passage, representation)
        return observation.compute_observed_log_density(build_passage, p, x)

    def build_generator(
        self, representation: Representation, p: ParameterValues, x: TrialInputs
    ) -> ResponseGenerator:
        build_passage = partial(self.build_passage, representation)
        return observation.build_observed_generator(build_passage, p, x)


class PairResponse(TimedResponse):
    """Its representation is d_a (Chen et al., 2014, section 2.5), which sets the drift's scale."""

    def declare_parameters(self, limits: DesignLimits) -> list[Parameter]:
        return [
            DRIFT_EXPONENT.fix_if(limits.why_link_fixed, 1.0),
            *self.process.declare_parameters(),
            NONDECISION_TIME,
            START_POINT.fix_if(limits.why_bias_fixed, 0.5),
            BINARY_LAPSE,
        ]

    def build_passage(
        self, representation: Representation, p: ParameterValues, x: TrialInputs
    ) -> FirstPassage:
        drift = compute_drift(broadcast_to_rows(representation(p, x), x), p.drift_exponent)
        return self.process.bind_pair(drift, p.start_point, p, x)


@dataclass(frozen=True)
class MenuResponse(TimedResponse):
    """Its representation is rows × labels of utilities. It reads any `bias` and `sum_effect`."""

    has_lapses: bool

    def declare_parameters(self, limits: DesignLimits) -> list[Parameter]:
        parameters = [*self.process.declare_parameters(), self.process.menu_nondecision_time]
        return [*parameters, BINARY_LAPSE] if self.has_lapses else parameters

    def build_passage(
        self, representation: Representation, p: ParameterValues, x: TrialInputs
    ) -> FirstPassage:
        utility = pt.where(x.offered, representation(p, x), 0)
        total = utility.sum(axis=1)
        evidence = MenuEvidence(
            utility=utility,
            bias=p.bias if "bias" in p else pt.zeros((1, 1)),
            mean_utility=total / x.offered.sum(axis=1),
            total_effect=p.sum_effect * total if "sum_effect" in p else pt.zeros(1),
        )
        return self.process.bind_menu(evidence, p, x)
