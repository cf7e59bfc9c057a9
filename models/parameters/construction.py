"""The PyMC variables of a population and of a linear predictor.

Free variables are in standard units, so that a sampler sees the same density
whatever the units of a covariate.
"""

from collections.abc import Mapping, Sequence
from math import prod

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from cogfit.models.parameters.populations import Population
from cogfit.models.parameters.terms import (
    TERM_SUFFIX,
    GroupTerm,
    LinearPredictor,
    RandomEffect,
    Term,
    get_grouping_dimension,
)
from cogfit.models.tensors import Tensor

# Each is levels × coefficients × the size of its parameter on the link scale.
type EffectValues = Mapping[RandomEffect, Tensor]


def add_population(population: Population, cholesky: Tensor | None) -> EffectValues:
    """Add the SDs and the latent variables to the current model, in non-centered form."""
    sds = [sd for member in population.members for sd in _add_free_variables(member.effect, ())]
    level_count = len(population.grouping)
    latent = pm.Normal(population.latent_name, shape=(level_count, population.size))
    sd_of_column = [0] if population.is_isotropic else population.sd_of_column
    column_sds = pt.stack([sds[index] for index in sd_of_column])
    factor = column_sds[:, None] * (np.eye(len(sd_of_column)) if cholesky is None else cholesky)
    pm.Deterministic(population.factor_name, factor)
    columns = latent * column_sds if cholesky is None else pt.dot(latent, factor.T)
    effects = {}
    for member, span in zip(population.members, population.spans, strict=True):
        free_values = columns[:, span].reshape((level_count, *member.shape))
        values = _expand_free_values(member.effect, free_values)
        effects[member.effect] = values - values.mean() if member.effect.sums_to_zero else values
    return effects


def add_grid_predictor(
    predictor: LinearPredictor, group: GroupTerm, effects: EffectValues
) -> Tensor:
    """For a predictor without a formula. Return its table of values: groups × shape."""
    value, linked = _add_group_term(predictor, group)
    if predictor.effects:
        _add_spreads(predictor)
        linked = linked[None] if group.index is None else linked[group.index, None]
        for effect in predictor.effects:
            linked = linked + effects[effect]
        value = _add_unit_values(predictor, linked)
    return value.reshape((prod(predictor.get_shape(predictor.axes)), *predictor.parameter.shape))


def add_formula_predictor(
    predictor: LinearPredictor, group: GroupTerm, effects: EffectValues
) -> Tensor:
    """Return the coefficients of its design matrix: columns × the size on the link scale."""
    link_shape = predictor.parameter.link_shape
    link_size = prod(link_shape)
    blocks = [_add_group_term(predictor, group)[1]]
    for term in predictor.coefficients:
        shape = (len(term.regressor.basis), link_size)
        blocks.append(_expand_free_values(term, _add_free_array(term, shape)))
    if predictor.coefficients:
        labels = [label for term in predictor.coefficients for label in term.regressor.labels]
        name = predictor.coefficients[0].name
        _add_link_values(predictor, name, pt.concatenate(blocks[1:]), {name + TERM_SUFFIX: labels})
    _add_spreads(predictor)
    for grouping in dict.fromkeys(effect.grouping for effect in predictor.effects):
        members = [effect for effect in predictor.effects if effect.grouping == grouping]
        name = predictor.get_effect_name(grouping)
        coords = {
            get_grouping_dimension(grouping): grouping.labels,
            name + TERM_SUFFIX: [label for effect in members for label in effect.regressor.labels],
        }
        values = pt.concatenate([effects[effect] for effect in members], axis=1)
        _add_link_values(predictor, name, values, coords)
    blocks += [effects[effect].reshape((-1, link_size)) for effect in predictor.effects]
    return pt.concatenate(blocks)


def add_stored_variable(name: str, value: Tensor, coords: Mapping[str, Sequence[str]]) -> Tensor:
    pm.modelcontext(None).add_coords({dim: list(labels) for dim, labels in coords.items()})
    shape = tuple(map(len, coords.values()))
    return pm.Deterministic(name, value.reshape(shape), dims=tuple(coords))


def _add_free_variables(
    term: Term, shape: tuple[int, ...], dims: tuple[str, ...] | None = None
) -> list[Tensor]:
    """One variable for each of the term's priors."""
    return [
        entry.prior.rescale(1 / entry.unit).add_variable(
            entry.sampled_name, term.prior_support, shape=shape, dims=dims
        )
        for entry in term.priors
    ]


def _add_free_array(term: Term, shape: tuple[int, ...]) -> Tensor:
    """If each element has its own prior, the elements are the last axis of `shape`."""
    if term.priors[0].element is None:
        return _add_free_variables(term, shape)[0]
    return pt.stack(_add_free_variables(term, shape[:-1]), axis=-1)


def _expand_free_values(term: Term, values: Tensor) -> Tensor:
    """From ... × free values × link size to ... × coefficients × link size."""
    regressor = term.regressor
    if regressor.has_contrasts:
        values = (values[..., None, :] * regressor.basis[:, :, None]).sum(axis=-3)
    return values * _get_units(term)


def _get_units(term: Term) -> np.ndarray:
    return np.array([entry.unit for entry in term.priors])


def _add_group_term(predictor: LinearPredictor, term: GroupTerm) -> tuple[Tensor, Tensor]:
    """Return the term on the natural scale, and as levels × link size on the link scale."""
    parameter = predictor.parameter
    axes = (predictor.factor,) if predictor.factor else ()
    coords = {**{axis: predictor.levels[axis] for axis in axes}, **parameter.dims}
    shape = predictor.get_shape(axes) + parameter.link_shape
    if term.priors[0].sampled_name == term.name:
        pm.modelcontext(None).add_coords({dim: list(labels) for dim, labels in coords.items()})
        (value,) = _add_free_variables(term, shape, tuple(coords))
        linked = parameter.domain.link(value, pt)
    elif term.contrasts is None:
        value = add_stored_variable(
            term.name, _add_free_array(term, shape) * _get_units(term), coords
        )
        linked = parameter.domain.link(value, pt)
    else:
        if term.coding == "item contrasts":
            linked = _add_free_array(term, shape)
        elif axes:
            contrasts = _add_free_array(term, (term.contrasts.contrast_count,))
            linked = term.contrasts.unlink(contrasts, pt)
        else:
            # A single level has no contrasts.
            linked = pt.zeros(())
        value = add_stored_variable(term.name, parameter.domain.unlink(linked, pt), coords)
    return value, linked.reshape((term.regressor.size, prod(parameter.link_shape)))


def _add_spreads(predictor: LinearPredictor) -> None:
    """Store the SDs in their regressors' units, unless a free variable is one already."""
    model = pm.modelcontext(None)
    for name in dict.fromkeys(effect.name for effect in predictor.effects):
        if name in model.named_vars:
            continue
        effects = [effect for effect in predictor.effects if effect.name == name]
        sds = [
            model[entry.sampled_name] * entry.unit for effect in effects for entry in effect.priors
        ]
        coords: dict[str, Sequence[str]] = {}
        if predictor.formula:
            coords[name + TERM_SUFFIX] = [effect.label for effect in effects]
        if predictor.parameter.element_scales:
            coords |= predictor.parameter.dims
        add_stored_variable(name, pt.stack(sds), coords)


def _add_unit_values(predictor: LinearPredictor, linked: Tensor) -> Tensor:
    parameter = predictor.parameter
    linked = linked.reshape(predictor.get_shape(predictor.axes) + parameter.link_shape)
    coords = {**{axis: predictor.levels[axis] for axis in predictor.axes}, **parameter.dims}
    return add_stored_variable(predictor.value_name, parameter.domain.unlink(linked, pt), coords)


def _add_link_values(
    predictor: LinearPredictor, name: str, values: Tensor, coords: Mapping[str, Sequence[str]]
) -> None:
    """Store `coords` × link size, with contrasts expanded to the parameter's own axes."""
    parameter = predictor.parameter
    values = values.reshape((*map(len, coords.values()), *parameter.link_shape))
    expanded = parameter.domain.expand_contrasts(values)
    add_stored_variable(name, expanded, {**coords, **parameter.dims})
