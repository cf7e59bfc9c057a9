"""A free magnitude for each item, estimated from the comparisons alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cogfit.datasets.schemas.comparison import REFERENCE_QUESTIONS, SIDES
from cogfit.datasets.schemas.comparison_ranges import list_group_columns
from cogfit.datasets.table import Table, find_distinct_rows, sort_naturally
from cogfit.models.magnitudes.displays import has_question
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.parameters.supports import ZeroSum, make_zero_sum_basis
from cogfit.models.tensors import Arrays, ParameterValues, TrialInputs
from cogfit.utils.errors import InputError, require_known

MAX_ITEM_COUNT = 500
# With unit variances, the median pair then has a d_a of 1.9.
PRIOR_SD = 2


def list_free_items(data: Table) -> tuple[str, ...]:
    """The label of each magnitude that the trials of `data` involve."""
    labels = pd.unique(_label_items(data).ravel())
    if len(labels) > MAX_ITEM_COUNT:
        raise InputError(
            f"{data.name} has {len(labels):,} items, and magnitudes=free allows "
            f"{MAX_ITEM_COUNT}. Use stated or learned magnitudes."
        )
    return tuple(sort_naturally(labels))


def _label_items(data: Table) -> np.ndarray:
    """Rows × sides: the item's name, followed by its dimension if the table has that column."""

    def get_names(column: str) -> np.ndarray:
        return np.array(data.levels(column), dtype=object)[data.codes(column)]

    names = np.column_stack([get_names(side) for side in SIDES])
    return names + " (" + get_names("dimension")[:, None] + ")" if "dimension" in data else names


@dataclass(frozen=True, eq=False)
class FreeMagnitudes:
    """The trials of `data` as a graph: its nodes are `labels`, and its edges the compared pairs."""

    data: Table
    labels: Sequence[str]

    def __post_init__(self) -> None:
        if has_question(self.data, *REFERENCE_QUESTIONS).any():
            raise InputError(
                f"{self.data.name} asks which item is closer or farther, which does not identify "
                "the direction of free magnitudes. State the magnitudes, or leave those trials "
                "out (--where)."
            )

    @cached_property
    def item_indices(self) -> np.ndarray:
        """Rows × sides: each item's index in `labels`."""
        labels = _label_items(self.data)
        require_known("item (each has its own magnitude)", pd.unique(labels.ravel()), self.labels)
        return pd.Index(self.labels).get_indexer(labels.ravel()).reshape(labels.shape)

    @cached_property
    def components(self) -> np.ndarray:
        """The connected component of each label."""
        left, right = self.item_indices.T
        edges = coo_array((np.ones(len(left)), (left, right)), shape=(len(self.labels),) * 2)
        return connected_components(edges, directed=False)[1]

    @property
    def grouping_columns(self) -> tuple[str, ...]:
        """The columns by which the table's own items differ, and so the free magnitudes too."""
        columns = list_group_columns(self.data.extras.get("items", pd.DataFrame()))
        return tuple(column for column in columns if column != "dimension")

    @property
    def absorbs_side_bias(self) -> bool:
        """Whether some change of the magnitudes adds the same amount to every trial's d_a."""
        direction = np.where(has_question(self.data, "more"), 1, -1)
        rows = find_distinct_rows(direction, self.item_indices)[0]
        left, right = self.item_indices[rows].T
        identity = np.eye(len(self.labels))
        incidence = direction[rows, None] * (identity[right] - identity[left])
        change = np.linalg.lstsq(incidence, np.ones(len(rows)))[0]
        return np.allclose(incidence @ change, 1)

    def declare_parameter(self) -> Parameter:
        """Declare `magnitude`, which sums to zero within each connected component."""
        identity = np.eye(len(self.labels))
        members = [identity[self.components == index] for index in np.unique(self.components)]
        basis = np.concatenate([make_zero_sum_basis(len(rows)) @ rows for rows in members])
        if not len(basis):
            raise InputError(
                f"In {self.data.name} the two items never differ. Check the columns left and right."
            )
        return Parameter(
            "magnitude",
            f"Normal(0, {PRIOR_SD})",
            "of each item, in SDs of its noise",
            by=self.grouping_columns,
            support=ZeroSum(basis),
            spread=f"HalfNormal({PRIOR_SD})",
            dims={"compared_item": self.labels},
        )

    def require_linked_pairs(self, new_data: Table) -> None:
        """Raise if a trial of `new_data` compares items of different components."""
        indices = FreeMagnitudes(new_data, self.labels).item_indices
        left, right = self.components[indices].T
        if (left != right).any():
            row = (left != right).argmax()
            first, second = (self.labels[index] for index in indices[row])
            raise InputError(
                f"New trial {row + 1} compares {first!r} with {second!r}. No chain of fitted pairs "
                "links them, so their free magnitudes have no common origin. Fit trials that do."
            )

    def build_inputs(self) -> Arrays:
        left, right = self.item_indices.T
        marked = has_question(self.data, "less").astype(float)
        return {"left_item": left, "right_item": right, "marked": marked}


def compute_free_relations(p: ParameterValues, x: TrialInputs) -> TrialInputs:
    """The inputs of `discriminability` that need no reference point, from `build_inputs`."""
    # `p.magnitude` has a single row if all trials share it.
    rows = pt.arange(x.marked.shape[0]) % p.magnitude.shape[0]
    difference = p.magnitude[rows, x.right_item] - p.magnitude[rows, x.left_item]
    ones = pt.ones_like(x.marked)
    constants = dict.fromkeys(("sign", "left_variance", "right_variance"), ones)
    return TrialInputs(
        constants | {"marked": x.marked, "advantage": (1 - 2 * x.marked) * difference}
    )
