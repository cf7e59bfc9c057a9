"""Each subject's random effects as one vector, whose distribution given a draw is normal.

The vector has one part for each population whose grouping includes the subject. If a subject has
several levels of that grouping, such as subject:item, the part has a slot for each.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr

from cogfit.datasets.table import Table
from cogfit.inference.scoring.scores import extract_parameter_values
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.parameters.design import build_design
from cogfit.models.parameters.model import ParameterModel
from cogfit.models.parameters.populations import Population
from cogfit.models.parameters.prediction import (
    DrawnValues,
    LinearValues,
    extract_coefficients,
    extract_effects,
    extract_sds,
)
from cogfit.models.parameters.terms import LinearPredictor, RandomEffect
from cogfit.utils.errors import InputError

# The cost of a sample grows with the cube of this, and importance sampling fails long before.
MAX_EFFECT_COUNT = 100


@dataclass(frozen=True, eq=False)
class _Placement:
    """Where an effect lies in subjects × vector: both index levels × free values × link size."""

    subjects: np.ndarray
    positions: np.ndarray


def _list_subject_populations(likelihood: Likelihood) -> list[tuple[Population, np.ndarray]]:
    """The populations whose grouping includes the subject, each with the subject of every level."""
    populations = []
    for population in likelihood.parameter_models.populations:
        grouping = population.grouping
        if "subject" in grouping.columns and "subject" in likelihood.data:
            axis = grouping.columns.index("subject")
            names = [level[axis] for level in grouping.levels]
            subjects = pd.Index(likelihood.data.levels("subject")).get_indexer(pd.Index(names))
            populations.append((population, subjects))
    return populations


def count_subject_effects(likelihood: Likelihood) -> int:
    """The size of a subject's vector."""
    populations = _list_subject_populations(likelihood)
    return sum(group.size * int(np.bincount(subjects).max()) for group, subjects in populations)


def can_integrate_effects(likelihood: Likelihood) -> bool:
    return 0 < count_subject_effects(likelihood) <= MAX_EFFECT_COUNT


def require_integrable_effects(likelihood: Likelihood) -> None:
    if (size := count_subject_effects(likelihood)) > MAX_EFFECT_COUNT:
        raise InputError(
            f"{likelihood.theory.title} has {size:,} effects for each subject, and at most "
            f"{MAX_EFFECT_COUNT} can be integrated out. Let fewer parameters vary by subject."
        )


class SubjectEffects:
    """A fit's parameters, as a function of the subjects' vectors at each draw.

    Attributes
    ----------
    factors : draws × size × size. The vectors are `factors @ latent`, with standard normal latents.
    fitted : draws × subjects × size, the posterior's own vectors.
    group_values : draws × values, the group-level coefficients on their link scales.
    """

    def __init__(self, likelihood: Likelihood, draws: xr.Dataset, rng: np.random.Generator) -> None:
        require_integrable_effects(likelihood)
        self._placements: dict[RandomEffect, _Placement] = {}
        self.factors = self._place_populations(likelihood, draws)
        draw_count, size, _ = self.factors.shape
        # A slot that a subject does not use keeps this draw from its population.
        noise = rng.normal(size=(draw_count, len(likelihood.data.levels("subject")), size))
        self.fitted = noise @ self.factors.mT
        self._values = extract_parameter_values(likelihood, draws)
        self._columns: dict[str, dict[RandomEffect, slice]] = {}
        for model in likelihood.parameter_models:
            if self._placements.keys() & set(model.predictor.effects):
                self._separate_effects(model, likelihood.data, draws, rng)
        models = sorted(likelihood.parameter_models, key=lambda m: m.name not in self._columns)
        coefficients = [
            extract_coefficients(model.predictor, term, draws).reshape(draw_count, -1)
            for model in models
            for term in model.predictor.fixed_terms
        ]
        self.group_values = np.hstack(coefficients)

    def build_values(self, draws: slice, vectors: np.ndarray) -> dict[str, DrawnValues]:
        """Each parameter's values at those `draws`, given draws × subjects × size."""
        values: dict[str, DrawnValues] = {}
        for name, table in self._values.items():
            if not isinstance(table, LinearValues):
                values[name] = table[draws]
                continue
            coefficients = table.coefficients[draws].copy()
            for effect, columns in self._columns.get(name, {}).items():
                placement = self._placements[effect]
                free_values = vectors[:, placement.subjects, placement.positions]
                expanded = effect.regressor.basis.T @ free_values
                coefficients[:, columns] += expanded.reshape(coefficients[:, columns].shape)
            values[name] = replace(table, coefficients=coefficients)
        return values

    def _place_populations(self, likelihood: Likelihood, draws: xr.Dataset) -> np.ndarray:
        """Fill `_placements`, and return the factors."""
        correlations = likelihood.parameter_models.correlations
        choleskys = {block.population: draws[block.cholesky_name] for block in correlations}
        size = count_subject_effects(likelihood)
        factors = np.zeros((draws.sizes["draw"], size, size))
        start = 0
        for population, subjects in _list_subject_populations(likelihood):
            slot_of_level = pd.Series(subjects).groupby(subjects).cumcount().to_numpy()
            starts = start + population.size * slot_of_level[:, None, None]
            for member, span in zip(population.members, population.spans, strict=True):
                positions = starts + np.arange(span.start, span.stop).reshape(member.shape)
                self._placements[member.effect] = _Placement(subjects[:, None, None], positions)
            cholesky = np.asarray(choleskys.get(population, np.eye(population.size)))
            factor = _extract_column_sds(population, draws)[:, :, None] * cholesky
            for _ in range(slot_of_level.max() + 1):
                span = slice(start, start + population.size)
                factors[:, span, span] = factor
                start = span.stop
        return factors

    def _separate_effects(
        self, model: ParameterModel, data: Table, draws: xr.Dataset, rng: np.random.Generator
    ) -> None:
        """Move the subjects' effects from the parameter's coefficients to `fitted`."""
        predictor = model.predictor
        design = model.design or build_design(predictor, data)
        group_indices = model.get_group_indices(data)
        row_of_group = np.zeros(group_indices.max() + 1, dtype=np.int64)
        row_of_group[group_indices] = design.index_of_row
        stored = [extract_effects(predictor, effect, draws) for effect in predictor.effects]
        blocks = []
        self._columns[model.name] = {}
        start = sum(term.regressor.size for term in predictor.fixed_terms)
        for effect, (values, mean) in zip(
            predictor.effects, _restore_effects(predictor, stored, draws, rng), strict=True
        ):
            columns = slice(start, start + values.shape[1] * values.shape[2])
            start = columns.stop
            if placement := self._placements.get(effect):
                free_values = np.linalg.pinv(effect.regressor.basis.T) @ values
                self.fitted[:, placement.subjects, placement.positions] = free_values
                self._columns[model.name][effect] = columns
                blocks.append(np.broadcast_to(-mean, values.shape))
            else:
                blocks.append(values - mean)
        self._values[model.name] = model.apply_matrix(design.matrix[row_of_group], draws, blocks)


def _extract_column_sds(population: Population, draws: xr.Dataset) -> np.ndarray:
    """Draws × the population's columns."""
    sds = [
        (extract_sds(member.effect, draws) * np.ones(member.shape)).reshape(-1, member.size)
        for member in population.members
    ]
    return np.hstack(sds)


def _restore_effects(
    predictor: LinearPredictor,
    stored: list[np.ndarray],
    draws: xr.Dataset,
    rng: np.random.Generator,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each effect as independent normal values, with the mean that the model subtracts.

    What a fit does not store is drawn from its conditional posterior: the mean of an effect that
    sums to zero, and without a formula, the split of a sum into effects between and within units.
    """
    variances = [extract_sds(effect, draws)[:, None] ** 2 for effect in predictor.effects]
    means = [
        effect.sums_to_zero * rng.normal(0, np.sqrt(variance / values[0].size))
        for effect, variance, values in zip(predictor.effects, variances, stored, strict=True)
    ]
    restored = [values + mean for values, mean in zip(stored, means, strict=True)]
    if not predictor.formula and len(stored) == 2:
        total = restored[0] + restored[1]
        between, within = variances
        precision = 1 / between + total.shape[2] / within
        unit_values = rng.normal(
            total.sum(axis=2, keepdims=True) / within / precision, precision**-0.5
        )
        restored = [unit_values, total - unit_values]
    return zip(restored, means, strict=True)
