"""Each trial's display as magnitudes: the two items, the context's range, and the question."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import ModuleType

import numpy as np
import pandas as pd

from cogfit.datasets.schemas.comparison import REFERENCE_QUESTIONS
from cogfit.datasets.schemas.comparison_ranges import (
    find_item_rows,
    get_dimension_column,
    list_group_columns,
)
from cogfit.datasets.table import Table, find_distinct_rows
from cogfit.models.tensors import Arrays, Tensor
from cogfit.utils.errors import InputError, format_names, require_known

MARKED_QUESTIONS = ("less", "farther")
# The keys of a display that are points on the scale of magnitudes, and its other keys.
POSITION_NAMES = ("left", "right", "low", "high", "goal", "reference")
TRAIT_NAMES = ("sign", "marked", "left_variance", "right_variance")


def list_dimensions(data: Table) -> tuple[str, ...]:
    """The names of the dimensions. Without a `dimension` column, there is one empty name."""
    return data.levels("dimension") if "dimension" in data else ("",)


def has_question(data: Table, *questions: str) -> np.ndarray:
    """For each row, whether it asks one of `questions`."""
    return data.rows["question"].isin(questions).to_numpy()


def get_context_codes(data: Table) -> np.ndarray:
    """For each row, the index of its combination of subject, context and dimension."""
    columns = (data.codes(name) for name in ("subject", "context", "dimension") if name in data)
    return find_distinct_rows(np.zeros(len(data)), *columns)[1]


@dataclass(frozen=True, eq=False)
class ItemMagnitudes:
    """Means and variances, dimensions × items. Without `items`, the trials hold numbers.

    If an item is listed several times, `groups` has the columns that tell its entries apart.
    """

    items: pd.Index | None = None
    mean: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    variance: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    groups: pd.DataFrame = field(default_factory=pd.DataFrame)

    @classmethod
    def from_stated(cls, data: Table) -> ItemMagnitudes:
        """Read the magnitudes that `data` states. Variances that it does not state are 1."""
        if "items" not in data.extras:
            if not pd.api.types.is_numeric_dtype(data.rows["left"]):
                raise InputError(
                    f"{data.name} compares {format_names(data.levels('left'), 3)}, whose "
                    "magnitudes are not known. Give a table of them: --items FILE (in Python, "
                    "items=). Or estimate them: equal-variance(magnitudes=free)."
                )
            return cls()
        items = data.extras["items"]
        means = []
        variances = []
        for dimension in list_dimensions(data):
            if (column := get_dimension_column(items, "magnitude", dimension)) is None:
                expected_column = f"magnitude_{dimension}".rstrip("_")
                raise InputError(
                    f"The table of items has no column {expected_column!r}. Add it, or give the "
                    "trials a `dimension` that it has."
                )
            means.append(column.to_numpy(float))
            stated = get_dimension_column(items, "variance", dimension)
            variances.append(np.ones(len(items)) if stated is None else stated.to_numpy(float))
        names = pd.Index(items["item"].astype(str))
        return cls(names, np.array(means), np.array(variances), items[list_group_columns(items)])

    def get_moments(self, data: Table, column: str) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of the item that each row names. An empty cell gives NaN."""
        if self.items is None:
            try:
                return data.rows[column].to_numpy(float), np.ones(len(data))
            except (TypeError, ValueError) as error:
                raise InputError(f"The {column} must be a number, like the items.") from error
        names = data.levels(column)
        codes = data.codes(column)
        require_known("item", sorted(set(names) - set(self.items)), self.items)
        item_index = find_item_rows(data.rows, self.groups.assign(item=self.items), column)
        dimension_index = data.codes("dimension") if "dimension" in data else 0
        mean = np.where(item_index >= 0, self.mean[dimension_index, item_index], np.nan)
        variance = self.variance[dimension_index, item_index]
        scope = f" under the trial's {format_names(self.groups)}" if self.groups.size else ""
        for quantity, values in (("magnitude", mean), ("variance", variance)):
            if (is_missing := np.isnan(values) & (codes >= 0)).any():
                missing_codes = np.unique(codes[is_missing])
                missing_items = format_names((names[code] for code in missing_codes), 6)
                raise InputError(
                    f"The table of items has no {quantity} for {missing_items}{scope}. Fill it in."
                )
        return mean, variance


def build_displays(data: Table, magnitudes: ItemMagnitudes) -> Arrays:
    """Build the arrays of `POSITION_NAMES` and `TRAIT_NAMES`, with one entry per row.

    The correct answer is the item nearer to `goal`, or farther from it if `sign` is −1.
    `reference` is the end of the range that the question points to (Chen et al., 2014, section
    2.4), unless the trial names a reference point (section 5.2).
    """
    left, left_variance = magnitudes.get_moments(data, "left")
    right, right_variance = magnitudes.get_moments(data, "right")
    context = get_context_codes(data)
    low = pd.Series(np.minimum(left, right)).groupby(context).transform("min").to_numpy()
    high = pd.Series(np.maximum(left, right)).groupby(context).transform("max").to_numpy()
    endpoint = np.where(has_question(data, "more"), high, low)
    trial_reference = (
        magnitudes.get_moments(data, "reference")[0] if "reference" in data else endpoint
    )
    return {
        "left": left,
        "right": right,
        "low": low,
        "high": high,
        "goal": np.where(has_question(data, *REFERENCE_QUESTIONS), trial_reference, endpoint),
        "reference": np.where(np.isnan(trial_reference), endpoint, trial_reference),
        "sign": np.where(has_question(data, "farther"), -1.0, 1.0),
        "marked": has_question(data, *MARKED_QUESTIONS).astype(float),
        "left_variance": left_variance,
        "right_variance": right_variance,
    }


def compute_relations(
    displays: Mapping[str, np.ndarray | Tensor], math: ModuleType = np
) -> dict[str, np.ndarray | Tensor]:
    """Derive the inputs that `ComparisonTheory.reads` can name. `math` is NumPy or PyTensor.

    An item's remoteness is δ of section 2.4.
    """
    left = displays["left"]
    right = displays["right"]
    goal = displays["goal"]
    reference = displays["reference"]
    max_distance = math.maximum(displays["high"] - reference, reference - displays["low"])
    # In a context of one item, every distance is zero.
    max_distance = math.maximum(max_distance, 1e-100)
    return {name: displays[name] for name in TRAIT_NAMES} | {
        "advantage": displays["sign"] * (abs(left - goal) - abs(right - goal)),
        "left_remoteness": abs(left - reference) / max_distance,
        "right_remoteness": abs(right - reference) / max_distance,
    }
