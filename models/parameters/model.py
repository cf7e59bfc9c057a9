"""One parameter on one table, as the likelihood and inference use it."""

from collections.abc import Mapping, Sequence
from math import prod

import numpy as np
import pytensor
import pytensor.tensor as pt
import scipy.sparse
import xarray as xr

from cogfit.datasets.table import Table
from cogfit.models.parameters import construction
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.parameters.design import Design, build_design
from cogfit.models.parameters.formulas.columns import find_level_indices
from cogfit.models.parameters.formulas.syntax import Formula
from cogfit.models.parameters.prediction import (
    DrawnValues,
    LinearValues,
    extract_coefficients,
    extract_effects,
    extract_table,
)
from cogfit.models.parameters.sparse_kernel import Segments, multiply_sparse
from cogfit.models.parameters.specification import specify_predictor
from cogfit.models.parameters.values import convert_group_values
from cogfit.models.tensors import Arrays, Tensor


class ParameterModel:
    """A parameter's table of values, and each row's index in it.

    The table is a constant if the parameter is fixed. With a formula, it has one entry for each
    distinct row of `design`. Otherwise it is the grid of the levels of `predictor.axes`.
    In every `draws`, the chains are stacked along the dimension `draw`.
    """

    def __init__(
        self, parameter: Parameter, formula: Formula | None, data: Table, priors: Mapping[str, str]
    ) -> None:
        self.parameter = parameter
        self.name = parameter.name
        self.shape = parameter.shape
        self.predictor = predictor = specify_predictor(parameter, formula, data, priors)
        self.unit = predictor.unit
        self.factor = predictor.factor
        self.levels = predictor.levels
        self.priors = {entry.key: entry.prior for term in predictor.terms for entry in term.priors}
        self.design: Design | None = None
        # The design matrix, and then its mean row for each unit.
        self._matrices: dict[str, Segments] = {}
        if formula:
            self.design = build_design(predictor, data)
            self._matrices["design"] = Segments.from_matrix(self.design.matrix)
        if self.design and self.unit:
            unit_rows = self.design.average_rows(data.codes(self.unit), data.counts)
            self._matrices["units"] = Segments.from_matrix(unit_rows)
        if parameter.fixed is not None:
            # Raises InputError for an invalid value.
            self.get_fixed_values()

    @property
    def is_shared(self) -> bool:
        """Whether all rows have one value."""
        return not (self.design or self.predictor.axes)

    @property
    def group_level_names(self) -> list[str]:
        """The stored variables that have priors of their own."""
        return list(dict.fromkeys(term.name for term in self.predictor.terms))

    @property
    def variables(self) -> list[str]:
        """The variables that a fit stores."""
        predictor = self.predictor
        names = self.group_level_names
        if self.unit:
            names.append(predictor.value_name)
        if predictor.formula:
            names += dict.fromkeys(predictor.get_effect_name(e.grouping) for e in predictor.effects)
        return names

    def count_scalars(self) -> int:
        """Return the number of values that a fit stores for each draw, apart from a few SDs."""
        column_count = self.design.matrix.shape[1] if self.design else 0
        return prod(self.shape) * (prod(map(len, self.levels.values())) + column_count)

    def get_structure(self) -> object:
        """Return everything that `add_to_model` depends on, other than `get_shared_values`."""
        return self.predictor, [matrix.shape for matrix in self._matrices.values()]

    def get_shared_values(self) -> Arrays:
        """Return the arrays that enter the model as shared variables, by their names."""
        return {
            name: array
            for kind in self._matrices
            for name, array in self._name_segments(kind).items()
        }

    def get_group_indices(self, data: Table) -> np.ndarray:
        """Return each row's index in the table of values. `data` has the fitted rows."""
        if self.design:
            return self.design.index_of_row
        indices = np.zeros(len(data), dtype=np.int64)
        for column in self.predictor.axes:
            levels = self.levels[column]
            indices = indices * len(levels) + find_level_indices(data, column, levels)
        return indices

    def get_fixed_values(self) -> np.ndarray:
        """Return a fixed parameter's table of values: groups × shape."""
        assert self.parameter.fixed is not None
        return convert_group_values(self.predictor, self.parameter.fixed)

    def add_to_model(self, effects: construction.EffectValues) -> Tensor:
        """Add the variables to the current model. Return the table of values: groups × shape."""
        predictor = self.predictor
        if predictor.group is None:
            return pt.as_tensor(self.get_fixed_values())
        if not predictor.formula:
            return construction.add_grid_predictor(predictor, predictor.group, effects)
        coefficients = construction.add_formula_predictor(predictor, predictor.group, effects)
        tables = {}
        for kind, matrix in self._matrices.items():
            row_count, length = matrix.shape
            segments = [pytensor.shared(a, name) for name, a in self._name_segments(kind).items()]
            linked = multiply_sparse(segments, length, row_count, coefficients)
            linked = linked.reshape((row_count, *self.parameter.link_shape))
            tables[kind] = self.parameter.domain.unlink(linked, pt)
        if self.unit:
            coords = {self.unit: self.levels[self.unit], **self.parameter.dims}
            construction.add_stored_variable(predictor.value_name, tables["units"], coords)
        return tables["design"]

    def extract_values(self, draws: xr.Dataset) -> DrawnValues:
        """Return the table of values at each draw: draws × groups × shape."""
        predictor = self.predictor
        if predictor.group is None:
            fixed = self.get_fixed_values()
            return np.broadcast_to(fixed, (draws.sizes["draw"], *fixed.shape))
        if not self.design:
            return extract_table(predictor, draws)
        effects = [extract_effects(predictor, effect, draws) for effect in predictor.effects]
        return self.apply_matrix(self.design.matrix, draws, effects)

    def apply_matrix(
        self, matrix: scipy.sparse.csr_array, draws: xr.Dataset, effects: Sequence[np.ndarray] = ()
    ) -> LinearValues:
        """Return the values at the rows of a design matrix, given the values of its `effects`."""
        predictor = self.predictor
        blocks = [extract_coefficients(predictor, term, draws) for term in predictor.fixed_terms]
        blocks += [values.reshape(len(values), -1, values.shape[-1]) for values in effects]
        return LinearValues(self.parameter, matrix, np.concatenate(blocks, axis=1))

    def _name_segments(self, kind: str) -> Arrays:
        arrays = self._matrices[kind]._asdict()
        return {f"shared.{self.name}.{kind}.{name}": array for name, array in arrays.items()}
