"""Which theories can be compared, and on which trials."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, get_args

import numpy as np

from cogfit.datasets.table import Table
from cogfit.inference.fit import Fit, require_same_data
from cogfit.models.responses.layouts.base import ResponseLayout
from cogfit.utils.errors import InputError, format_names, require_known

# "fitted" scores what each theory was fitted to. "choice" scores the choices alone.
type Outcome = Literal["fitted", "choice"]


def require_comparable(
    names: Sequence[str], layouts: Sequence[ResponseLayout], outcome: Outcome
) -> None:
    require_known("outcome", [outcome], get_args(Outcome.__value__))
    if len(names) < 2:
        raise InputError(f"A comparison needs at least two theories, got {len(names)}.")
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"Two theories are called {duplicates[0]!r}. Give one a label=, or drop it."
        )
    for name, layout in zip(names, layouts, strict=True):
        if layout is not layouts[0] and outcome != "choice":
            raise InputError(
                f"{names[0]} predicts {layouts[0].description}, and {name} {layout.description}. "
                "Fit all theories to the same outcome, or score their choices alone with "
                "`cogfit compare --outcome choice` (in Python, outcome='choice')."
            )


def describe_unconverged(fits: Sequence[Fit]) -> str:
    """The objection to any conclusion from `fits`, or "" if all of them converged."""
    names = [fit.name for fit in fits if not fit.converged]
    return f"the fit of {format_names(names)} did not converge" if names else ""


def select_common_choices(tables: Sequence[Table]) -> Table:
    """The first of several views of one table, scoring only the choices that all of them score."""
    counts = np.min([table.counts * (table.codes("response") >= 0) for table in tables], axis=0)
    return tables[0].assign(count=counts)


def require_same_choices(fits: Sequence[Fit]) -> Table:
    """As `require_same_data`, for fits that may differ in which times and misses they score."""
    if len({len(fit.data) for fit in fits}) > 1:
        return require_same_data(fits)
    common = select_common_choices([fit.data for fit in fits])

    def remove_times(fit: Fit) -> Fit:
        data = fit.data.assign(rt=0.0, missed=0).subset(common.counts > 0)
        return replace(fit, data=data, computed={})

    require_same_data([remove_times(fit) for fit in fits])
    return common
