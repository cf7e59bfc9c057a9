"""A linear predictor evaluated at posterior draws: values for any table, and the log prior.

In every `draws`, the chains are stacked along the dimension `draw`. Coefficients are on the link
scale, and their last axis is the parameter's size there.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod

import numpy as np
import scipy.sparse
import xarray as xr

from cogfit.models.parameters.declaration import Parameter
from cogfit.models.parameters.populations import Population
from cogfit.models.parameters.terms import (
    TERM_SUFFIX,
    GroupTerm,
    LinearPredictor,
    RandomEffect,
    Term,
    TermPrior,
)


@dataclass(frozen=True, eq=False)
class LinearValues:
    """A parameter's draws × groups × shape, computed when it is indexed by a draw.

    With a covariate by trial there are as many groups as trials, so the array is never held.
    `coefficients` is draws × the columns of `matrix` × link size.
    """

    parameter: Parameter
    matrix: scipy.sparse.csr_array
    coefficients: np.ndarray

    def __len__(self) -> int:
        return len(self.coefficients)

    def __getitem__(self, draw_index: int) -> np.ndarray:
        return self._apply_inverse_link(self.matrix @ self.coefficients[draw_index])

    def compute_groups(self, groups: np.ndarray) -> np.ndarray:
        """Draws × `groups` × shape."""
        matrix = self.matrix[groups]
        used = np.unique(matrix.indices)
        coefficients = self.coefficients[:, used].swapaxes(0, 1).reshape(len(used), -1)
        linked = (matrix[:, used] @ coefficients).reshape(len(groups), len(self), -1)
        return self._apply_inverse_link(linked.swapaxes(0, 1))

    def _apply_inverse_link(self, linked: np.ndarray) -> np.ndarray:
        shape = linked.shape[:-1] + self.parameter.link_shape
        return self.parameter.domain.unlink(linked.reshape(shape))


# A parameter's table of values at each draw.
type DrawnValues = np.ndarray | LinearValues


def extract_table(predictor: LinearPredictor, draws: xr.Dataset) -> np.ndarray:
    """Return the variable `predictor.value_name` as draws × groups × shape."""
    values = draws[predictor.value_name].to_numpy()
    return values.reshape(draws.sizes["draw"], -1, *predictor.parameter.shape)


def extract_coefficients(predictor: LinearPredictor, term: Term, draws: xr.Dataset) -> np.ndarray:
    """Return a fixed term's draws × coefficients × link size."""
    parameter = predictor.parameter
    values = _select_term(term, draws).reshape(draws.sizes["draw"], -1, *parameter.shape)
    if isinstance(term, GroupTerm):
        return _flatten_link(parameter, parameter.domain.link(values))
    return _flatten_link(parameter, parameter.domain.extract_contrasts(values))


def extract_effects(
    predictor: LinearPredictor, effect: RandomEffect, draws: xr.Dataset
) -> np.ndarray:
    """Return the fitted draws × levels × coefficients × link size."""
    parameter = predictor.parameter
    if predictor.formula:
        name = predictor.get_effect_name(effect.grouping)
        values = draws[name].sel({name + TERM_SUFFIX: effect.regressor.labels}).to_numpy()
        return _flatten_link(parameter, parameter.domain.extract_contrasts(values))
    # Without a formula, only the sum of a unit's effects is stored. The last effect gets all of it.
    assert predictor.group
    linked = _flatten_link(parameter, parameter.domain.link(extract_table(predictor, draws)))
    linked = linked.reshape(len(linked), len(effect.grouping), -1, linked.shape[-1])
    if effect is not predictor.effects[-1]:
        return np.zeros_like(linked[:, :, :1])
    group = extract_coefficients(predictor, predictor.group, draws)
    index = predictor.group.index
    return linked - (group[:, None] if index is None else group[:, index, None])


def extract_sds(effect: RandomEffect, draws: xr.Dataset) -> np.ndarray:
    """Return draws × 1 × either 1 or the link size, to broadcast against a member's shape."""
    return _select_term(effect, draws).reshape(draws.sizes["draw"], 1, -1)


def scale_effects(
    population: Population,
    cholesky: np.ndarray | None,
    draws: xr.Dataset,
    noise: Mapping[RandomEffect, np.ndarray],
) -> Iterator[tuple[RandomEffect, np.ndarray]]:
    """Yield each member's draws × levels × coefficients × link size.

    `noise` is standard normal: draws × levels × the member's columns.
    """
    columns = np.concatenate([noise[member.effect] for member in population.members], axis=2)
    draw_count, level_count, _ = columns.shape
    if cholesky is not None:
        columns = columns @ cholesky.swapaxes(1, 2)
    for member, span in zip(population.members, population.spans, strict=True):
        sds = extract_sds(member.effect, draws)[:, None]
        free_values = sds * columns[:, :, span].reshape(draw_count, level_count, *member.shape)
        yield member.effect, member.effect.regressor.basis.T @ free_values


def extract_prior_scale_values(
    predictor: LinearPredictor, term: Term, entry: TermPrior, draws: xr.Dataset
) -> np.ndarray:
    """Return the draws of the quantities that the prior `entry` of `term` is on."""
    values = convert_to_prior_scale(predictor, term, _select_term(term, draws))
    return values if entry.element is None else values[..., entry.element]


def convert_to_prior_scale(
    predictor: LinearPredictor, term: Term, values: np.ndarray
) -> np.ndarray:
    """Convert draws × a term's stored shape to draws × the shape of its free values."""
    parameter = predictor.parameter
    if isinstance(term, RandomEffect):
        return values.reshape(len(values), *(parameter.shape if parameter.element_scales else ()))
    if not isinstance(term, GroupTerm):
        coefficients = _flatten_link(parameter, parameter.domain.extract_contrasts(values))
        return np.linalg.pinv(term.regressor.basis.T) @ coefficients
    if term.contrasts is None:
        return values
    if term.coding == "level contrasts":
        values = parameter.domain.link(values).reshape(len(values), -1)
    return term.contrasts.link(values)


def sum_log_priors(predictor: LinearPredictor, draws: xr.Dataset) -> np.ndarray:
    """Sum the terms' priors at each draw, without the density of the effects given their SD."""
    total = np.zeros(draws.sizes["draw"])
    for term in predictor.terms:
        for entry in term.priors:
            values = extract_prior_scale_values(predictor, term, entry, draws)
            total += entry.prior.compute_log_density(values).reshape(len(total), -1).sum(axis=1)
    return total


def _select_term(term: Term, draws: xr.Dataset) -> np.ndarray:
    variable = draws[term.name]
    if term.labels is not None:
        variable = variable.sel({term.name + TERM_SUFFIX: list(term.labels)})
    return variable.to_numpy()


def _flatten_link(parameter: Parameter, values: np.ndarray) -> np.ndarray:
    leading_shape = values.shape[: values.ndim - len(parameter.link_shape)]
    return values.reshape(*leading_shape, prod(parameter.link_shape))
