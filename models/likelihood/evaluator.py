"""A likelihood as compiled functions of one draw of the parameters."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cogfit.datasets.schemas.timed_view import get_deadline, get_scored_window
from cogfit.models.kernel.compilation import (
    GRAPH_LOCK,
    CompiledFunction,
    compile_with_disk_cache,
    hash_graph,
)
from cogfit.models.likelihood.cells import Likelihood, get_group_column
from cogfit.models.likelihood.graphs import (
    GraphInputs,
    build_arguments,
    build_log_probability,
    get_table_input_name,
    make_placeholders,
)
from cogfit.models.likelihood.histories import split_into_passes
from cogfit.models.likelihood.marginal import integrate_over_time
from cogfit.models.parameters.prediction import DrawnValues, LinearValues
from cogfit.models.responses.layouts.base import Simulator
from cogfit.models.tensors import Arrays, Tensor
from cogfit.utils.errors import InputError

NORMALIZATION_TOLERANCE = 1e-4


class Evaluator:
    """Threads can share it. A `draw` maps each parameter to its table of values."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        self._functions: dict[str, CompiledFunction] = {}
        self._draw_responses: Callable[..., Any]

    @property
    def offered(self) -> np.ndarray:
        return self.likelihood.cells["offered"]

    def compute_log_probability(self, draw: Arrays, columns: Arrays) -> np.ndarray:
        """Of the response of each row of `columns`."""
        return self._bind_log_probability(columns)(draw)

    def _bind_log_probability(self, columns: Arrays) -> Callable[[Arrays], np.ndarray]:
        """Where `columns` has parts of sequences, complete those once for all draws."""
        likelihood = self.likelihood
        if not likelihood.histories or likelihood.histories.has_whole_sequences(columns):
            return lambda draw: self._evaluate_graph(self._build_log_probability, draw, columns)[0]
        cells = columns["cell"]
        passes = []
        for indices in split_into_passes(cells):
            names = ("response", *likelihood.layout.measures)
            answers = {name: columns[name][indices] for name in names}
            outcomes = likelihood.complete_outcomes(cells[indices], answers, np.ones(len(indices)))
            passes.append((indices, outcomes))

        def evaluate_passes(draw: Arrays) -> np.ndarray:
            log_probability = np.empty(len(cells))
            for indices, outcomes in passes:
                (values,) = self._evaluate_graph(
                    self._build_log_probability, draw, outcomes.columns
                )
                log_probability[indices] = values[outcomes.index_of_entry]
            return log_probability

        return evaluate_passes

    def compute_probabilities(self, draw: Arrays) -> np.ndarray:
        """Cells × labels. For a timed theory, they are conditional on a response in time."""
        if self.likelihood.layout.measures:
            return self.integrate_probabilities(draw, np.arange(len(self.offered)))
        probabilities = np.zeros(self.offered.shape)
        probabilities[self.offered] = np.exp(self._evaluate_possible_outcomes(draw))
        totals = probabilities.sum(axis=1, keepdims=True)
        if not np.abs(totals - 1).max() < NORMALIZATION_TOLERANCE:
            raise InputError(
                f"The probabilities of {self.likelihood.theory.name} do not sum to one over the "
                "offered responses. Check that its log_probability uses x.offered."
            )
        return probabilities / totals

    def integrate_probabilities(self, draw: Arrays, cells: np.ndarray) -> np.ndarray:
        """`cells` × labels, from a timed theory's density."""

        def compute_log_density(
            cell: np.ndarray, response: np.ndarray, rt: np.ndarray
        ) -> np.ndarray:
            columns = self.likelihood.select_cells(cell, {"response": response, "rt": rt})
            return self.compute_log_probability(draw, columns)

        data = self.likelihood.data
        return integrate_over_time(
            compute_log_density,
            cells,
            self.offered[cells],
            get_scored_window(data),
            has_deadline=get_deadline(data) is not None,
        )

    def bind_generator(self, cells: np.ndarray) -> Simulator[Arrays]:
        """The columns that the theory generates, with one trial for each entry of `cells`."""
        likelihood = self.likelihood
        positions: np.ndarray | slice = slice(None)
        if likelihood.histories:
            cells, positions, _ = likelihood.histories.complete_sequences(cells)
        columns = likelihood.select_cells(cells)

        def generate_trials(draw: Arrays, rng: np.random.Generator) -> Arrays:
            # A graph that simulates a closed loop needs noise for responses and for feedback.
            is_closed_loop = likelihood.theory.reads_responses
            noise = {"uniform": rng.random((len(cells), 2))} if is_closed_loop else {}
            values = self._evaluate_graph(self._build_generator_inputs, draw, columns | noise)
            generated = likelihood.layout.name_generated(self._draw_responses(rng, *values))
            return {name: column[positions] for name, column in generated.items()}

        return generate_trials

    @cached_property
    def trial_value_names(self) -> list[str]:
        with GRAPH_LOCK:
            inputs = make_placeholders(self.likelihood, self.likelihood.cells)
            return list(self._name_trial_values(inputs))

    def compute_trial_values(self, draw: Arrays, columns: Arrays) -> Arrays:
        """For the cells in `columns`, which must be whole sequences if the theory is sequential."""
        arrays = self._evaluate_graph(self._build_trial_values, draw, columns)
        return {
            name: np.broadcast_to(array, (len(columns["cell"]), *array.shape[1:]))
            for name, array in zip(self.trial_value_names, arrays, strict=True)
        }

    @cached_property
    def _evaluate_possible_outcomes(self) -> Callable[[Arrays], np.ndarray]:
        cells, response = np.nonzero(self.offered)
        columns = self.likelihood.select_cells(cells, {"response": response})
        return self._bind_log_probability(columns)

    def _build_log_probability(self, inputs: GraphInputs) -> list[Tensor]:
        return [build_log_probability(self.likelihood, inputs)]

    def _name_trial_values(self, inputs: GraphInputs) -> Mapping[str, Tensor]:
        return self.likelihood.theory.build_trial_values(*build_arguments(self.likelihood, inputs))

    def _build_trial_values(self, inputs: GraphInputs) -> list[Tensor]:
        return list(self._name_trial_values(inputs).values())

    def _build_generator_inputs(self, inputs: GraphInputs) -> list[Tensor]:
        arguments = build_arguments(self.likelihood, inputs)
        self._draw_responses, tensors = self.likelihood.theory.generator(*arguments)
        return list(tensors)

    def _evaluate_graph(
        self, build_outputs: Callable[[GraphInputs], list[Tensor]], draw: Arrays, columns: Arrays
    ) -> Sequence[np.ndarray]:
        tables = {get_table_input_name(name): table for name, table in draw.items()}
        values = self.likelihood.prepared | columns | tables
        key = build_outputs.__name__
        if key not in self._functions:
            with GRAPH_LOCK:
                outputs = build_outputs(make_placeholders(self.likelihood, columns))
            self._functions[key] = compile_with_disk_cache(
                hash_graph(outputs), lambda: CompiledFunction(outputs, values)
            )
        return self._functions[key](values)


# From an evaluator, one draw and the columns of some outcomes to a result for each outcome.
type OutcomeFunction = Callable[[Evaluator, Arrays, Arrays], np.ndarray]


def evaluate_draws(
    evaluator: Evaluator,
    evaluate: OutcomeFunction,
    values: Mapping[str, DrawnValues],
    columns: Arrays,
    draw_count: int,
) -> np.ndarray:
    """The results of `evaluate`, stacked over draws."""
    histories = evaluator.likelihood.histories
    is_complete = histories is None or histories.has_whole_sequences(columns)
    # Any other evaluation selects cells from the likelihood, whose groups are not renumbered.
    if evaluate is Evaluator.compute_log_probability and is_complete:
        values, columns = restrict_values(values, columns)
    first = evaluate(evaluator, select_draw(values, 0), columns)
    results = np.empty((draw_count, *first.shape))
    results[0] = first
    for index in range(1, draw_count):
        results[index] = evaluate(evaluator, select_draw(values, index), columns)
    return results


def restrict_values(
    values: Mapping[str, DrawnValues], columns: Arrays
) -> tuple[dict[str, DrawnValues], Arrays]:
    """Compute a formula's values only for the groups in `columns`, and renumber those groups.

    The values are valid only with the returned columns.
    """
    restricted = dict(values)
    columns = dict(columns)
    for name, table in values.items():
        if isinstance(table, LinearValues):
            column = get_group_column(name)
            groups, columns[column] = np.unique(columns[column], return_inverse=True)
            restricted[name] = table.compute_groups(groups)
    return restricted, columns


def select_draw(values: Mapping[str, DrawnValues], index: int) -> Arrays:
    return {name: np.array(table[index], order="C") for name, table in values.items()}
