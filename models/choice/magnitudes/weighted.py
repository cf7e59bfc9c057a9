"""Magnitudes as a weighted sum of the options' attributes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from cogfit.datasets.table import Table, find_distinct_rows
from cogfit.models.choice.magnitudes.base import Magnitudes
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs
from cogfit.utils.errors import InputError, format_names, require_known

# In SDs of the rule's noise, for the typical range of an attribute within a menu.
WEIGHT_PRIOR = "Normal(0, 3)"
SPREAD_PRIOR = "HalfNormal(1.5)"


@dataclass(frozen=True, kw_only=True)
class Weighted(Magnitudes):
    """The sum of weight × attribute. Under Luce's rule, this is the multinomial logit.

    Weights are signed, in units of utility, and vary by subject.

    Parameters
    ----------
    attributes : sequence of str, optional
        Some of the table's attributes. By default, all of them.
    origins : sequence of float, optional
        The value of each attribute that has a utility of 0. It matters only to rules that use
        absolute magnitudes, such as the network. By default, its mean in the table.

    Examples
    --------
    >>> import cogfit
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"price_A": [2, 5], "price_B": [3, 1], "response": ["A", "B"]})
    >>> data = cogfit.read(frame, attributes=["price"])
    >>> cogfit.models.Luce().describe(data)["parameter"].tolist()
    ['sensitivity', 'weight[price]']
    """

    positive: ClassVar[bool] = True
    scaled: ClassVar[bool] = True

    attributes: tuple[str, ...] = ()
    origins: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.attributes, list | tuple):
            object.__setattr__(self, "attributes", (self.attributes,))
        super().__post_init__()

    def settle(self, data: Table, named: Callable[[str], bool]) -> Self:
        if not data.attributes:
            raise InputError(
                f"weighted magnitudes need attributes, and {data.name} has none. Name them with "
                "--attributes price,time (in Python, attributes=)."
            )
        require_known("attribute", self.attributes, data.attributes)
        attributes = tuple(dict.fromkeys(self.attributes or data.attributes))
        means = [float(data.by_label(name)[data.offered].mean()) for name in attributes]
        origins = self.origins or means
        is_numeric = isinstance(origins, list | tuple) and np.asarray(origins).dtype.kind in "if"
        if not is_numeric or len(origins) != len(attributes):
            raise InputError(f"origins needs one number for each of {format_names(attributes)}.")
        return replace(self, attributes=attributes, origins=tuple(origins))

    def parameters(self, data: Table, noise_sd: float) -> list[Parameter]:
        return [
            Parameter(
                "weight",
                WEIGHT_PRIOR,
                "gain in utility for a unit of the attribute",
                by="subject",
                spread=SPREAD_PRIOR,
                dims={"attribute": self.attributes},
                element_scales=tuple((noise_sd / self._measure_ranges(data)).tolist()),
            )
        ]

    def examples(self, data: Table) -> np.ndarray:
        return self._stack_attributes(data) @ (1 / self._measure_ranges(data))

    def inputs(self, data: Table, prepared: Arrays) -> Arrays:
        return {"attributes": self._stack_attributes(data)}

    def value(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        # A sum over a short last axis would not vectorize.
        indices = range(len(self.attributes))
        return sum(x.attributes[:, :, index] * p.weight[:, index, None] for index in indices)

    def log_strength(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        return self.value(p, x)

    def _stack_attributes(self, data: Table) -> np.ndarray:
        """Rows × labels × attributes, less their origins, and 0 for an option not offered."""
        values = np.stack([data.by_label(name) for name in self.attributes], axis=-1)
        return (values - np.array(self.origins)) * data.offered[:, :, None]

    def _measure_ranges(self, data: Table) -> np.ndarray:
        """Each attribute's RMS range within a menu. Raise if the weights are not identified."""
        values = self._stack_attributes(data)
        rows = find_distinct_rows(values, data.offered)[0]
        offered = data.offered[rows]
        menus = np.where(offered[:, :, None], values[rows], np.nan)
        minima = np.nanmin(menus, axis=1)
        ranges = np.sqrt(np.mean((np.nanmax(menus, axis=1) - minima) ** 2, axis=0))
        deviations = (menus - np.nanmean(menus, axis=1, keepdims=True))[offered]
        for index, name in enumerate(self.attributes):
            columns = deviations[:, : index + 1] / np.where(ranges > 0, ranges, np.inf)[: index + 1]
            if np.linalg.matrix_rank(columns, rtol=1e-8) <= index:
                earlier = format_names(self.attributes[:index])
                problem = f"is collinear with {earlier}" if ranges[index] else "is the same"
                raise InputError(
                    f"In every menu of {data.name}, the attribute {name!r} {problem}, so its "
                    "weight cannot be estimated. Leave it out: weighted(attributes=[...])."
                )
        return ranges
