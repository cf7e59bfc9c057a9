"""What a likelihood needs from a theory. `Theory` implements it, and documents each member."""

from collections.abc import Mapping
from typing import ClassVar, Protocol, Self

from cogfit.datasets.table import Table
from cogfit.models.parameters.collection import ParameterCollection
from cogfit.models.responses.layouts.base import ResponseGenerator, ResponseLayout
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs


class TheoryContract(Protocol):
    name: ClassVar[str]

    @property
    def layout(self) -> ResponseLayout: ...

    @property
    def starts(self) -> int: ...

    @property
    def safe_start(self) -> Mapping[str, float]: ...

    def settle_on_table(self, data: Table) -> Self: ...

    def validate_new_fit(self, data: Table) -> None: ...

    def resolve_parameters(self, data: Table) -> ParameterCollection: ...

    def include_columns(self, data: Table) -> Table: ...

    def prepare(self, data: Table) -> Arrays: ...

    def inputs(self, data: Table, prepared: Arrays) -> Arrays: ...

    def log_probability(self, p: ParameterValues, x: TrialInputs) -> Tensor: ...

    def generator(self, p: ParameterValues, x: TrialInputs) -> ResponseGenerator: ...
