"""Decision rules that predict a choice together with its time."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from cogfit.datasets.designs.registry import design
from cogfit.datasets.table import Table
from cogfit.models.choice.rules.base import ChoiceRule
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.responses.base import DesignLimits
from cogfit.models.responses.diffusion.process import (
    CHOICE_BOUNDARY,
    DiffusionProcess,
    select_variability,
    settle_variability,
)
from cogfit.models.responses.layouts.base import ResponseGenerator
from cogfit.models.responses.races.process import LBA, RACING_DIFFUSION
from cogfit.models.responses.timed.models import MenuResponse, Process
from cogfit.models.responses.timed.parameters import validate_fixed_times
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs
from cogfit.utils.errors import InputError

# The prior SD of the log of the factor by which a label needs less evidence.
BIAS_SD = 0.2
SUM_EFFECT = Parameter(
    "sum_effect", "Normal(0, 0.3)", "effect of the sum of the offered utilities on the drift"
)


@dataclass(frozen=True, kw_only=True)
class TimedRule(ChoiceRule):
    """A decision rule that accumulates evidence, and predicts each choice with its time.

    Drifts depend on sensitivity × magnitude, relative to the menu. The noise has an SD of 1.

    Parameters
    ----------
    bias : bool, default False
        Let some labels need less evidence than others.
    lapse : bool, default True
        Mix in uniform guesses at log-uniform times, which absorb fast and slow outliers.
    sum_effect : bool, default False
        Let the drift also depend on the sum of the offered magnitudes.
    typical_magnitude : float, optional
        The origin of the magnitudes in that sum. By default, their mean in the table.

    Examples
    --------
    >>> isinstance(Lba(magnitudes="power", sum_effect=True), TimedRule)
    True
    """

    lapse: bool = True
    sum_effect: bool = False
    typical_magnitude: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_fixed_times(self.fix)
        if self.typical_magnitude is None:
            return
        if not isinstance(self.typical_magnitude, int | float):
            raise InputError(f"typical_magnitude needs a number, not {self.typical_magnitude!r}.")
        if not (self.sum_effect or self.has_setting(SUM_EFFECT.name)):
            raise InputError("typical_magnitude has no effect without sum_effect=True.")

    @property
    @abstractmethod
    def process(self) -> Process:
        """The accumulation of evidence."""

    @property
    def noise_sd(self) -> float:
        return 1.0

    @property
    def response_model(self) -> MenuResponse:
        """The model that converts utilities to a response."""
        return MenuResponse(self.process, self.lapse)

    @property
    def timed(self) -> bool:
        return True

    @property
    def safe_start(self) -> Mapping[str, float]:
        return self.response_model.safe_start

    def example(self) -> Table:
        return design("menus", subjects=4, options=2)

    def settle(self, data: Table) -> Self:
        rule = super().settle(data)
        if not (self.sum_effect or self.has_setting(SUM_EFFECT.name)):
            return rule
        origin = self.typical_magnitude
        if origin is None:
            origin = float(rule.account.examples(data)[data.offered].mean())
        return replace(rule, sum_effect=True, typical_magnitude=origin)

    def parameters(self, data: Table) -> list[Parameter]:
        parameters = self.rule_parameters(data)
        if self.sum_effect:
            totals = ((self.account.examples(data) - self.typical_magnitude) * data.offered).sum(1)
            # A free account has no examples. Its sums differ only between menus.
            is_constant = np.allclose(totals, totals[0]) and data.offered.all()
            reason = "all menus have the same sum of magnitudes" if is_constant else ""
            parameters.append(SUM_EFFECT.fix_if(reason, 0.0))
        if self.bias:
            parameters.append(self._declare_bias(data, BIAS_SD))
        return parameters + self.response_model.declare_parameters(DesignLimits())

    def prepare(self, data: Table) -> Arrays:
        return super().prepare(data) | self.response_model.prepare_arrays(data)

    def utility(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        """sensitivity × magnitude, as rows × labels. The bias acts on the thresholds instead."""
        return p.sensitivity[:, None] * (self.account.value(p, x) - (self.typical_magnitude or 0))

    def log_choice(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        """The log density of each choice and time. It includes lapses, since they have times."""
        return self.response_model.compute_log_density(self.utility, p, x)

    def log_probability(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        return self.log_choice(p, x)

    def generator(self, p: ParameterValues, x: TrialInputs) -> ResponseGenerator:
        return self.response_model.build_generator(self.utility, p, x)


@dataclass(frozen=True, kw_only=True)
class RacingDiffusion(TimedRule):
    """Each option has its own diffusion, and the first to reach the threshold is chosen.

    Examples
    --------
    >>> RacingDiffusion(pooled=True).describe(design("menus"))["parameter"].tolist()
    ['sensitivity', 'base_drift', 'threshold', 'nondecision_time', 'lapse']
    """

    citation: ClassVar[str] = (
        "Tillman, G., Van Zandt, T., & Logan, G. D. (2020). Sequential sampling models without "
        "random between-trial variability: The racing diffusion model of speeded decision making. "
        "Psychonomic Bulletin & Review, 27, 911–936."
    )

    @property
    def process(self) -> Process:
        return RACING_DIFFUSION


@dataclass(frozen=True, kw_only=True)
class Lba(TimedRule):
    """Each option rises linearly from a random start at a random rate, and the first one wins.

    Examples
    --------
    >>> Lba(pooled=True).describe(design("menus"))["parameter"].tolist()
    ['sensitivity', 'base_drift', 'threshold', 'start_range', 'nondecision_time', 'lapse']
    """

    citation: ClassVar[str] = (
        "Brown, S. D., & Heathcote, A. (2008). The simplest complete model of choice response "
        "time: Linear ballistic accumulation. Cognitive Psychology, 57, 153–178."
    )

    @property
    def process(self) -> Process:
        return LBA


@dataclass(frozen=True, kw_only=True)
class Diffusion(TimedRule):
    """The difference in evidence for two options diffuses until it reaches a boundary.

    Parameters
    ----------
    drift_sd : bool, default False
        Let the drift vary normally between trials.
    nondecision_range : bool, default True
        Let the non-decision time vary uniformly between trials.
    start_range : bool, default False
        Let the start point vary uniformly between trials.

    Examples
    --------
    >>> Diffusion(pooled=True).describe(design("menus", options=2))["parameter"].tolist()
    ['sensitivity', 'boundary', 'nondecision_range', 'nondecision_time', 'lapse']
    """

    citation: ClassVar[str] = (
        "Ratcliff, R. (1978). A theory of memory retrieval. Psychological Review, 85, 59–108."
    )

    drift_sd: bool = False
    nondecision_range: bool = True
    start_range: bool = False

    @property
    def process(self) -> Process:
        return DiffusionProcess(CHOICE_BOUNDARY, select_variability(self))

    @property
    def noise_sd(self) -> float:
        # The log odds are drift × boundary, so this is Luce's SD at the typical boundary.
        return 0.7

    def settle(self, data: Table) -> Self:
        if (menu_size := data.offered.sum(axis=1).max()) > 2:
            raise InputError(
                f"{self.name} needs two options in each trial, and {data.name} has menus of "
                f"{menu_size}. Use racing-diffusion or lba."
            )
        return replace(super().settle(data), **settle_variability(self, default_range=True))
