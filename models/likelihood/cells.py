"""A theory on a table, with equal trials merged.

A *cell* is a set of trials that the theory cannot tell apart, whatever was answered. An
*outcome* is a cell with one response. Its log probability is computed once, and weighted.
For a sequential theory each row is a cell, and the outcomes are whole sequences, in which unscored
rows have the weight 0.
"""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any, Self

import numpy as np

from cogfit.datasets.table import Table, find_distinct_rows
from cogfit.models.likelihood.contract import TheoryContract
from cogfit.models.likelihood.histories import HISTORY_NAMES, Histories
from cogfit.models.parameters.collection import ParameterCollection
from cogfit.models.responses.layouts.base import ResponseLayout, Responses
from cogfit.models.tensors import Arrays
from cogfit.utils.errors import InputError, format_names

RESERVED_NAMES = {"cell", "constant", "label_count", "offered", "response", "rt", "weight"}


def get_group_column(parameter: str) -> str:
    """The cells' column of indices in a parameter's table. The dot keeps it apart from inputs."""
    return f"{parameter}.group"


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Distinct outcomes in the order of their cells, and the outcome of each merged entry.

    `columns` holds their cells' columns, their responses, and the `weight` of each.
    """

    columns: Arrays
    index_of_entry: np.ndarray

    def __len__(self) -> int:
        return len(self.columns["weight"])


class Likelihood[T: TheoryContract = Any]:
    """`prepared`, `parameter_models` and `group_indices` are given if a fit determined them.

    The attribute `data` is the table with the counts that the theory's layout scores.
    """

    def __init__(
        self,
        theory: T,
        data: Table,
        prepared: Arrays | None = None,
        parameter_models: ParameterCollection | None = None,
        group_indices: Arrays | None = None,
    ) -> None:
        if group_indices is None:
            data = theory.include_columns(data)
        self.theory = theory.settle_on_table(data)
        data = self.layout.select_scored_trials(data)
        self.data = data
        if prepared is None and parameter_models is None:
            self.theory.validate_new_fit(data)
        design = hide_responses(data)
        if parameter_models is None:
            parameter_models = self.theory.resolve_parameters(data)
        self.parameter_models = parameter_models
        if prepared is None:
            prepared = self.theory.prepare(design)
        self.prepared = {name: np.asarray(array, order="C") for name, array in prepared.items()}
        self.layout.validate_prepared(data, self.prepared, self.theory.name)
        if group_indices is None:
            group_indices = {
                model.name: model.get_group_indices(data) for model in parameter_models
            }
        columns = {
            **self._get_inputs(design),
            **{get_group_column(name): indices for name, indices in group_indices.items()},
            "offered": data.offered,
        }
        self.histories = None
        if self.theory.sequential:
            self.histories = Histories.from_table(data, self.theory.name)
            first_rows = self.histories.sequences.rows
            self.cell_of_row = np.argsort(first_rows)
        else:
            first_rows, self.cell_of_row = find_distinct_rows(*columns.values())
        self.cells = {name: np.asarray(column)[first_rows] for name, column in columns.items()}
        if self.histories:
            self.cells |= self.histories.build_columns(data)
        # Lets a response model do a cell's work once for all of its outcomes.
        self.cells["cell"] = np.arange(len(first_rows))

    def _get_inputs(self, design: Table) -> Arrays:
        inputs = self.theory.inputs(design, self.prepared)
        reserved_names = RESERVED_NAMES | (HISTORY_NAMES if self.theory.sequential else set())
        reserved = {*inputs, *self.prepared} & reserved_names
        if conflicts := reserved | (inputs.keys() & self.prepared.keys()):
            raise InputError(
                f"{self.theory.name} needs another name for its input {format_names(conflicts)}."
            )
        for name, column in inputs.items():
            if len(column) != len(design):
                raise InputError(
                    f"The input {name!r} of {self.theory.name} needs one entry per row: "
                    f"{len(design):,}, got {len(column):,}."
                )
        return inputs

    @property
    def layout(self) -> ResponseLayout:
        return self.theory.layout

    @property
    def variables(self) -> list[str]:
        """The variables that a fit stores."""
        return self.parameter_models.variables

    @property
    def free_names(self) -> list[str]:
        """The group-level variables, which have priors of their own."""
        return self.parameter_models.group_level_names

    @cached_property
    def trial_counts(self) -> np.ndarray:
        """The number of scored trials in each cell."""
        return np.bincount(self.cell_of_row, self.data.counts).astype(np.int64)

    @cached_property
    def scored_rows(self) -> np.ndarray:
        return np.flatnonzero(self.data.counts)

    @cached_property
    def scored_responses(self) -> Responses:
        """One entry for each scored row, with its cell as its group."""
        rows = self.scored_rows
        measures = self.data.rows.reindex(columns=self.layout.measures)
        return Responses(
            self.cell_of_row[rows],
            self.data.codes("response")[rows],
            self.data.counts[rows],
            {name: column.to_numpy(float)[rows] for name, column in measures.items()},
        )

    @cached_property
    def outcomes(self) -> Outcomes:
        """Their entries are the scored rows."""
        return self.merge_outcomes(self.scored_responses)

    def split_columns(self, columns: Arrays, size: int) -> list[slice]:
        """Runs of about `size` of the cells or outcomes in `columns`, which split no sequence."""
        count = len(columns["cell"])
        starts = np.arange(0, count, size)
        if self.histories:
            sequence_starts = np.flatnonzero(columns["is_first"])
            starts = np.unique(sequence_starts[sequence_starts.searchsorted(starts, "right") - 1])
        return list(starmap(slice, pairwise([*starts.tolist(), count])))

    def replace_counts(self, counts: np.ndarray) -> Self:
        """The same trials, all still shown, with other numbers of them scored."""
        other = copy(self)
        other.data = self.data.assign(count=counts)
        for name in ("trial_counts", "scored_rows", "scored_responses", "outcomes"):
            vars(other).pop(name, None)
        return other

    def select_cells(self, cells: np.ndarray, extra: Arrays | None = None) -> Arrays:
        """The columns of `cells` and the `extra` ones, contiguous as compiled graphs need them."""
        columns = {name: column[cells] for name, column in self.cells.items()} | (extra or {})
        return {name: np.ascontiguousarray(column) for name, column in columns.items()}

    def merge_outcomes(self, responses: Responses) -> Outcomes:
        """Merge equal entries of `responses`, whose groups are cells."""
        answers = {"response": responses.response, **responses.measures}
        if self.histories:
            return self.complete_outcomes(responses.group, answers, responses.count)
        order = np.lexsort((responses.response, responses.group))
        keys = (column[order] for column in (responses.group, *answers.values()))
        first_sorted, sorted_index = find_distinct_rows(*keys)
        index_of_entry = np.empty_like(sorted_index)
        index_of_entry[order] = sorted_index
        first_entries = order[first_sorted]
        columns = {name: column[first_entries] for name, column in answers.items()}
        columns["weight"] = np.bincount(index_of_entry, responses.count)
        return Outcomes(self.select_cells(responses.group[first_entries], columns), index_of_entry)

    def complete_outcomes(self, cells: np.ndarray, answers: Arrays, counts: np.ndarray) -> Outcomes:
        """The whole sequences of the distinct `cells`, whose responses are in `answers`."""
        assert self.histories is not None
        all_cells, positions, donors = self.histories.complete_sequences(cells)
        # A placeholder borrows a time of its own sequence, at which its density is positive.
        columns = {name: column[donors] for name, column in answers.items()}
        columns["response"] = self.cells["offered"][all_cells].argmax(axis=1)
        columns["response"][positions] = answers["response"]
        columns["weight"] = np.bincount(positions, counts, len(all_cells))
        return Outcomes(self.select_cells(all_cells, columns), positions)


def hide_responses(data: Table) -> Table:
    """What a theory may see. Where equal trials are merged, counts would reveal the responses."""
    design = data.design().assign(count=1)
    return design.assign(missed=0) if "missed" in design else design
