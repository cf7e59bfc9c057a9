"""What a response consists of, how it is laid out as an observed variable, and its simulation.

Code outside `responses` handles choices and timed choices alike, through a `ResponseLayout`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol

import numpy as np

from cogfit.datasets.table import Table
from cogfit.models.tensors import Arrays, Tensor

# The response code of a trial that ended at its deadline.
MISSED = -1

# A function and tensors, such that `function(rng, *values of the tensors)` is (responses, times),
# or the responses alone if the theory is not timed, or a dict of simulated columns.
type ResponseGenerator = tuple[Callable[..., Any], Sequence[Tensor]]
# Its arguments are one draw of the parameters, and a source of randomness.
type Simulator[T] = Callable[[Arrays, np.random.Generator], T]


class CellEvaluator(Protocol):
    """A theory's compiled graphs. A cell is a set of trials that the theory cannot tell apart."""

    @property
    def offered(self) -> np.ndarray:
        """Cells × labels: which responses each cell allows."""

    def compute_probabilities(self, draw: Arrays) -> np.ndarray:
        """Cells × labels."""

    def bind_generator(self, cells: np.ndarray) -> Simulator[Arrays]:
        """The columns that the theory generates, with one trial for each entry of `cells`."""


@dataclass(frozen=True, eq=False)
class Responses:
    """Responses to groups of equal trials. `measures` holds any times and simulated feedback.

    Entry i says that `count[i]` trials of `group[i]` got the label `response[i]`. In a simulation,
    `expected_count` has the same expectation as `count`, with less noise where that is possible.
    A trial that passed its deadline has the response `MISSED`, and the deadline as its time.
    """

    group: np.ndarray
    response: np.ndarray
    count: np.ndarray
    measures: Arrays = field(default_factory=dict)
    expected_count: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class ObservedTerms:
    """The terms of the observed variable's log density, as arrays or as tensors.

    Its first axis has one element per cell or trial. Term i belongs to `element[i]`, and
    `log_constant` has each element's part that no parameter affects.
    """

    responses: Responses
    element: np.ndarray
    log_constant: np.ndarray


class ResponseLayout(ABC):
    """`measures` names the table's columns that a response has besides its label.

    By default, responses are simulated by the theory's generator.
    """

    description: ClassVar[str]
    measures: ClassVar[tuple[str, ...]]
    dtype: ClassVar[str]

    @abstractmethod
    def select_scored_trials(self, data: Table) -> Table:
        """`data` with the counts that this layout scores. Applying it twice changes nothing."""

    @abstractmethod
    def get_coordinates(
        self, trial_counts: np.ndarray, labels: Sequence[str]
    ) -> Mapping[str, Sequence[object]]:
        """The two axes of the observed variable, given the number of trials of each cell."""

    @abstractmethod
    def pack_observed(self, responses: Responses, offered: np.ndarray) -> np.ndarray:
        """The observed variable for `responses`, whose groups are cells."""

    @abstractmethod
    def unpack_observed(
        self, value: np.ndarray, scored: Responses, offered: np.ndarray
    ) -> ObservedTerms:
        """The terms of `value`, an array or a tensor with the trials of `scored`."""

    def bind_trial_simulator(
        self, evaluator: CellEvaluator, cells: np.ndarray
    ) -> Simulator[Responses]:
        """Simulate one trial for each entry of `cells`, in order."""
        return self.bind_group_simulator(evaluator, cells, np.ones(len(cells), dtype=np.int64))

    def bind_group_simulator(
        self, evaluator: CellEvaluator, cells: np.ndarray, trial_counts: np.ndarray
    ) -> Simulator[Responses]:
        """Simulate `trial_counts[i]` trials of `cells[i]`, as the group i."""
        group = np.arange(len(cells)).repeat(trial_counts)
        counts = np.ones(len(group), dtype=np.int64)
        generate_trials = evaluator.bind_generator(cells[group])

        def simulate_groups(draw: Arrays, rng: np.random.Generator) -> Responses:
            columns = generate_trials(draw, rng)
            response = columns.pop("response").astype(np.int64)
            return Responses(group, response, counts, columns, counts)

        return simulate_groups

    def simulate_observed(
        self,
        evaluator: CellEvaluator,
        scored: Responses,
        draw: Arrays,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """A draw of the observed variable, with the trials of `scored`."""
        responses = self.bind_group_simulator(evaluator, scored.group, scored.count)(draw, rng)
        by_cell = replace(responses, group=scored.group[responses.group])
        return self.pack_observed(by_cell, evaluator.offered)

    @abstractmethod
    def count_simulated_values(self, trial_count: int, offered: np.ndarray) -> int:
        """The size of one simulated experiment, as a measure of its cost."""

    def name_generated(self, result: Any) -> Arrays:
        """The result of a theory's generator, as columns by name."""
        if isinstance(result, dict):
            return result
        arrays = result if self.measures else [result]
        return dict(zip(("response", *self.measures), arrays, strict=True))

    def validate_prepared(self, data: Table, prepared: Arrays, name: str) -> None:  # noqa: B027
        """Raise `InputError` if the theory `name` lacks an array that scoring `data` needs."""

    def validate_normalization(self, evaluator: CellEvaluator, draw: Arrays) -> None:  # noqa: B027
        """Raise `InputError` if the theory's density is known not to integrate to one."""

    def compute_guessing_log_density(self, offered: np.ndarray) -> np.ndarray:
        """Each row's log density under pure guessing, or -inf if the layout does not define it."""
        return np.full(len(offered), -np.inf)
