"""A linear predictor's design matrix: its rows times the coefficients give the values' links.

The columns follow `LinearPredictor.terms`. A random effect has those of its regressor once for
each level of its grouping.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import scipy.sparse

from cogfit.datasets.table import Table, find_distinct_rows
from cogfit.models.parameters.formulas.covariates import SparseRows
from cogfit.models.parameters.formulas.regressors import Grouping, group_rows
from cogfit.models.parameters.terms import LinearPredictor


@dataclass(frozen=True, eq=False)
class Design:
    """The distinct rows of the design matrix on a table, and each trial's index in them.

    `groupings` has the table's own levels, by the columns that define them.
    """

    matrix: scipy.sparse.csr_array
    index_of_row: np.ndarray
    groupings: Mapping[tuple[str, ...], Grouping]

    def average_rows(self, codes: np.ndarray, counts: np.ndarray) -> scipy.sparse.csr_array:
        """The mean row of the trials of each code. A code without `counts` weighs rows equally."""
        weights = np.where(np.bincount(codes, counts)[codes] > 0, counts, 1)
        shares = weights / np.bincount(codes, weights)[codes]
        shape = (codes.max() + 1, self.matrix.shape[0])
        return scipy.sparse.csr_array((shares, (codes, self.index_of_row)), shape) @ self.matrix


def build_design(predictor: LinearPredictor, data: Table) -> Design:
    grouped = {
        columns: group_rows(data, columns)
        for columns in dict.fromkeys(effect.grouping.columns for effect in predictor.effects)
    }
    blocks = [(term.regressor.encode_rows(data), term.regressor.size) for term in predictor.terms]
    for index, effect in enumerate(predictor.effects, len(predictor.fixed_terms)):
        (indices, values), size = blocks[index]
        grouping, level_of_row = grouped[effect.grouping.columns]
        blocks[index] = (
            SparseRows(indices + size * level_of_row[:, None], values),
            size * len(grouping),
        )
    first_rows, index_of_row = find_distinct_rows(*(array for rows, _ in blocks for array in rows))
    matrices = [
        convert_to_matrix(SparseRows(indices[first_rows], values[first_rows]), size)
        for (indices, values), size in blocks
    ]
    groupings = {columns: grouping for columns, (grouping, _) in grouped.items()}
    return Design(scipy.sparse.hstack(matrices, format="csr"), index_of_row, groupings)


def build_reference_matrix(
    predictor: LinearPredictor, grid: Table, columns: Collection[str]
) -> scipy.sparse.csr_array:
    """The fixed terms at the rows of `grid`, with all but `columns` at their reference values."""
    matrices = [
        convert_to_matrix(term.regressor.encode_rows(grid, columns), term.regressor.size)
        for term in predictor.fixed_terms
    ]
    return scipy.sparse.hstack(matrices, format="csr")


def convert_to_matrix(rows: SparseRows, column_count: int) -> scipy.sparse.csr_array:
    row_count, width = rows.values.shape
    arrays = (rows.values.ravel(), rows.indices.ravel(), np.arange(row_count + 1) * width)
    return scipy.sparse.csr_array(arrays, (row_count, column_count))
