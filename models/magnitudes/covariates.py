"""The columns that a formula can name on a comparison table, although no file holds them."""

from collections.abc import Iterable

import numpy as np

from cogfit.datasets.table import Table
from cogfit.models.magnitudes.displays import build_displays, compute_relations
from cogfit.models.magnitudes.summaries import get_reference_magnitudes, mask_correct_sides
from cogfit.models.tensors import Arrays

COVARIATE_NAMES = ("pair_position", "congruity", "correct_side")


def add_covariates(data: Table, names: Iterable[str]) -> Table:
    """Derive those `names` that are in `COVARIATE_NAMES`, unless the table's source has them."""
    headers = {header.casefold() for header in data.spare.names}
    missing = [
        name
        for name in names
        if name in COVARIATE_NAMES and name not in data and name not in headers
    ]
    if not missing:
        return data
    covariates = _compute_covariates(data)
    return data.assign(**{name: covariates[name] for name in missing})


def _compute_covariates(data: Table) -> Arrays:
    """Each lies in [−1, 1], and depends on neither the theory nor the responses."""
    displays = build_displays(data, get_reference_magnitudes(data))
    span = displays["high"] - displays["low"]
    offset = displays["left"] + displays["right"] - displays["low"] - displays["high"]
    relations = compute_relations(displays | {"reference": displays["goal"]})
    proximity = 1 - relations["left_remoteness"] - relations["right_remoteness"]
    is_left_correct, is_right_correct = mask_correct_sides(data).T
    covariates = {
        "pair_position": offset / np.where(span > 0, span, 1),
        "congruity": np.where(span > 0, displays["sign"] * proximity, 0),
        "correct_side": is_right_correct.astype(float) - is_left_correct,
    }
    # Rounding errors would keep equal trials from merging, and hide a constant column.
    return {name: values.round(12) for name, values in covariates.items()}
