"""A parameter on its natural scale, as a function of each predictor of its formula.

Other numeric predictors are at their means, other factors are averaged on the link scale, and
random effects are 0. So the values are those of the median subject.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd
import xarray as xr

from cogfit.datasets.table import Table, make_categorical
from cogfit.inference.intervals import compute_interval
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.parameters.design import build_reference_matrix
from cogfit.models.parameters.formulas.columns import read_numbers
from cogfit.models.parameters.formulas.covariates import Factor
from cogfit.models.parameters.model import ParameterModel

CURVE_POINT_COUNT = 41
# The values at which a numeric predictor is held, where it interacts with another.
MODERATOR_QUANTILES = (0.1, 0.5, 0.9)

type Points = Sequence[str | float]


@dataclass(frozen=True, eq=False)
class Effect:
    """`values` is draws × points, for one element of a parameter.

    `given` states the value of an interacting predictor, or is "" for the average.
    """

    parameter: str
    item: str
    predictor: str
    given: str
    points: Points
    values: np.ndarray

    @property
    def labels(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in ("parameter", "item", "predictor", "given")}


def compute_effects(likelihood: Likelihood, draws: xr.Dataset) -> Iterator[Effect]:
    """Yield each predictor's effect on average, and at each value of those it interacts with."""
    data = likelihood.data
    for model in likelihood.parameter_models:
        if not model.predictor.formula:
            continue
        products = [term.regressor.columns for term in model.predictor.fixed_terms]
        for column in dict.fromkeys(name for columns in products for name in columns):
            yield from _evaluate_grid(model, draws, data, column, None)
            others = (name for columns in products if column in columns for name in columns)
            for moderator in dict.fromkeys(name for name in others if name != column):
                yield from _evaluate_grid(model, draws, data, column, moderator)


def tabulate_effects(likelihood: Likelihood, draws: xr.Dataset) -> pd.DataFrame:
    tables = []
    for effect in compute_effects(likelihood, draws):
        lower, upper = compute_interval(effect.values)
        summary = {"mean": effect.values.mean(axis=0), "lower": lower, "upper": upper}
        points = pd.Series(effect.points, dtype=object)
        tables.append(pd.DataFrame({**effect.labels, "value": points, **summary}))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def tabulate_effect_contrasts(likelihood: Likelihood, draws: xr.Dataset) -> pd.DataFrame:
    """Between each pair of a factor's levels, and between the ends of a number's range."""
    rows = []
    for effect in compute_effects(likelihood, draws):
        points = effect.points
        is_factor = isinstance(points[0], str)
        for first, second in combinations(range(len(points)), 2) if is_factor else [(-1, 0)]:
            difference = effect.values[:, first] - effect.values[:, second]
            lower, upper = compute_interval(difference)
            rows.append(
                {
                    **effect.labels,
                    "contrast": f"{_format_point(points[first])} − {_format_point(points[second])}",
                    "mean": difference.mean(),
                    "lower": lower,
                    "upper": upper,
                    "p_positive": np.mean(difference > 0),
                }
            )
    return pd.DataFrame(rows)


def _evaluate_grid(
    model: ParameterModel, draws: xr.Dataset, data: Table, column: str, moderator: str | None
) -> Iterator[Effect]:
    points = _list_points(model, data, column, is_moderator=False)
    levels: Points = [""]
    if moderator:
        levels = _list_points(model, data, moderator, is_moderator=True)
    level_column, point_column = zip(*product(levels, points), strict=True)
    columns = {column: point_column} | ({moderator: level_column} if moderator else {})
    rows = {
        name: make_categorical(values) if isinstance(values[0], str) else values
        for name, values in columns.items()
    }
    grid = Table(data.kind, pd.DataFrame(rows).assign(count=1), name=data.name)
    matrix = build_reference_matrix(model.predictor, grid, columns)
    values = model.apply_matrix(matrix, draws).compute_groups(np.arange(len(grid)))
    values = values.reshape(len(values), len(levels), len(points), -1)
    for item_index, item in enumerate(model.parameter.list_items()):
        for level_index, level in enumerate(levels):
            given = f"{moderator} = {_format_point(level)}" if moderator else ""
            curve = values[:, level_index, :, item_index]
            yield Effect(model.name, ", ".join(item), column, given, points, curve)


def _list_points(model: ParameterModel, data: Table, column: str, *, is_moderator: bool) -> Points:
    for term in model.predictor.fixed_terms:
        for covariate in term.regressor.covariates:
            if covariate.column == column and isinstance(covariate, Factor):
                return list(covariate.levels)
    values = read_numbers(data, column)[data.counts > 0]
    if is_moderator:
        return np.unique(np.quantile(values, MODERATOR_QUANTILES, method="nearest")).tolist()
    # Points are denser at the ends, where a logarithm bends most.
    shares = (1 - np.cos(np.linspace(0, np.pi, CURVE_POINT_COUNT))) / 2
    return (values.min() + np.ptp(values) * shares).tolist()


def _format_point(point: str | float) -> str:
    return point if isinstance(point, str) else f"{point:.6g}"
