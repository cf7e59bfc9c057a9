"""From the discriminability d_a of two items to a choice, or to a choice with its time."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

from cogfit.datasets.table import Table
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.responses.base import ResponseModel
from cogfit.models.responses.diffusion.process import (
    BOUNDARY,
    DiffusionProcess,
    select_variability,
    settle_variability,
)
from cogfit.models.responses.layouts.base import ResponseGenerator
from cogfit.models.responses.probit import ProbitResponse
from cogfit.models.responses.races.process import LBA, RACING_DIFFUSION
from cogfit.models.responses.timed.drift import DRIFT_EXPONENT
from cogfit.models.responses.timed.models import PairResponse
from cogfit.models.responses.timed.parameters import validate_fixed_times
from cogfit.models.tensors import ParameterValues, Tensor, TrialInputs
from cogfit.models.theory import Theory
from cogfit.utils.errors import InputError

RACES = {"racing-diffusion": RACING_DIFFUSION, "lba": LBA}


@dataclass(frozen=True, kw_only=True)
class DiscriminabilityTheory(Theory):
    """A theory whose representation is d_a. `ComparisonTheory` documents the options."""

    outcome: Literal["auto", "choice", "rt"] = "auto"
    response: Literal["diffusion", "racing-diffusion", "lba"] = "diffusion"
    drift_sd: bool = False
    nondecision_range: bool | None = None
    start_range: bool = False

    @abstractmethod
    def _build_representation(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        """d_a, from the arrays of `inputs`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_fixed_times(self.fix)
        if not isinstance(self.nondecision_range, bool | None):
            raise InputError(f"nondecision_range needs bool, not {self.nondecision_range!r}.")
        if self.response in RACES and self.outcome == "choice":
            raise InputError(f"response={self.response!r} predicts times. Use outcome=rt.")
        variability = select_variability(self)
        if variability and (self.response in RACES or self.outcome == "choice"):
            raise InputError(f"{variability[0].name}=True needs outcome=rt and response=diffusion.")

    @property
    def response_model(self) -> ResponseModel:
        """The model that converts d_a to a response."""
        # "auto" applies only until the theory is settled on a table.
        if self.outcome != "rt":
            return ProbitResponse()
        if self.response in RACES:
            return PairResponse(RACES[self.response])
        return PairResponse(DiffusionProcess(BOUNDARY, select_variability(self)))

    @property
    def timed(self) -> bool:
        return bool(self.response_model.layout.measures)

    @property
    def safe_start(self) -> Mapping[str, float]:
        return self.response_model.safe_start

    def settle(self, data: Table) -> Self:
        settled = self
        if self.outcome == "auto":
            is_timed = "rt" in data or self.response in RACES or select_variability(self)
            settled = replace(settled, outcome="rt" if is_timed else "choice")
        if settled.outcome == "rt" and self.response not in RACES:
            settled = replace(settled, **settle_variability(self, default_range=False))
        return settled

    def _is_power_link(self, parameter: Parameter) -> bool:
        """Whether `parameter` is the drift exponent, and may differ from 1."""
        name = parameter.name
        value = self.fix.get(name) if self.has_setting(name) else parameter.fixed
        return name == DRIFT_EXPONENT.name and value != 1

    def log_probability(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        return self.response_model.compute_log_density(self._build_representation, p, x)

    def generator(self, p: ParameterValues, x: TrialInputs) -> ResponseGenerator:
        return self.response_model.build_generator(self._build_representation, p, x)
