"""The contract between a representation and a response model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from cogfit.datasets.table import Table
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.responses.layouts.base import ResponseGenerator, ResponseLayout
from cogfit.models.responses.layouts.choice import CHOICE_LAYOUT
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs

# How strongly each row speaks for a response. A response model chooses the rows to evaluate.
type Representation = Callable[[ParameterValues, TrialInputs], Tensor]


@dataclass(frozen=True)
class DesignLimits:
    """Why a design cannot identify a response bias, or the link from evidence; "" if it can."""

    why_bias_fixed: str = ""
    why_link_fixed: str = ""


class ResponseModel(ABC):
    """Turns a representation into a response, and owns the parameters of that step."""

    layout: ClassVar[ResponseLayout] = CHOICE_LAYOUT

    @property
    def safe_start(self) -> Mapping[str, float]:
        """As `Theory.safe_start`."""
        return {}

    @abstractmethod
    def declare_parameters(self, limits: DesignLimits) -> list[Parameter]:
        """The parameters, with those that the design cannot identify fixed."""

    @abstractmethod
    def compute_log_density(
        self, representation: Representation, p: ParameterValues, x: TrialInputs
    ) -> Tensor:
        """The log density of each row's response."""

    def prepare_arrays(self, data: Table) -> Arrays:
        """Constants of the table that the graphs read from `x`."""
        return {}

    def build_generator(
        self, representation: Representation, p: ParameterValues, x: TrialInputs
    ) -> ResponseGenerator:
        """Needed only if the layout cannot enumerate the responses."""
        raise NotImplementedError
