"""All parameters of a theory on one table, with the populations that join their effects."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pytensor.tensor as pt
import xarray as xr

from cogfit.datasets.table import Table
from cogfit.models.parameters.construction import add_population, add_stored_variable
from cogfit.models.parameters.correlations import CORRELATION, Correlations, LkjPrior
from cogfit.models.parameters.declaration import FixedValue
from cogfit.models.parameters.design import build_design
from cogfit.models.parameters.formulas.regressors import group_rows
from cogfit.models.parameters.keys import list_keys, require_known_keys
from cogfit.models.parameters.model import ParameterModel
from cogfit.models.parameters.populations import Population, group_effects
from cogfit.models.parameters.prediction import (
    DrawnValues,
    extract_effects,
    scale_effects,
    sum_log_priors,
)
from cogfit.models.parameters.priors import Prior
from cogfit.models.parameters.terms import TERM_SUFFIX, RandomEffect
from cogfit.models.parameters.values import convert_term_values, list_value_keys
from cogfit.models.tensors import Arrays, Tensor


@dataclass(frozen=True, eq=False)
class ParameterCollection:
    """Iterating gives the `models`. In every `draws`, the chains are stacked along `draw`."""

    models: Sequence[ParameterModel]
    populations: Sequence[Population]
    correlations: Sequence[Correlations]

    @classmethod
    def from_models(
        cls, models: Sequence[ParameterModel], priors: Mapping[str, str], *, correlate: bool
    ) -> ParameterCollection:
        populations = group_effects([model.predictor for model in models], correlate=correlate)
        prior = LkjPrior.parse(priors[CORRELATION]) if CORRELATION in priors else LkjPrior()
        correlations = [
            Correlations(population, prior)
            for population in populations
            if population.is_correlated
        ]
        return cls(models, populations, correlations)

    def __iter__(self) -> Iterator[ParameterModel]:
        return iter(self.models)

    @property
    def priors(self) -> dict[str, Prior | LkjPrior]:
        """Every prior, by its most specific key."""
        priors: dict[str, Prior | LkjPrior] = {}
        for model in self:
            priors |= model.priors
        if self.correlations:
            priors[CORRELATION] = self.correlations[0].prior
        return priors

    @property
    def prior_keys(self) -> list[str]:
        """Every key that a theory's `priors` can have."""
        terms = (term for model in self for term in model.predictor.terms)
        keys = [key for term in terms for entry in term.priors for key in reversed(entry.keys)]
        return keys + self._correlation_names

    @property
    def value_keys(self) -> list[str]:
        """Every key that `convert_values` accepts."""
        labels = (label for block in self.correlations for label in block.labels)
        keys = [key for model in self for key in list_value_keys(model.predictor)]
        return keys + [key for label in labels for key in list_keys(CORRELATION, label)]

    @property
    def group_level_names(self) -> list[str]:
        """The stored variables that have priors of their own."""
        names = [name for model in self for name in model.group_level_names]
        return names + self._correlation_names

    @property
    def variables(self) -> list[str]:
        """The variables that a fit stores."""
        names = [name for model in self for name in model.variables]
        return (
            names + self._correlation_names + [block.cholesky_name for block in self.correlations]
        )

    @property
    def _correlation_names(self) -> list[str]:
        return [CORRELATION] if self.correlations else []

    def get_structure(self) -> object:
        """Return everything that `add_to_model` depends on, other than `get_shared_values`."""
        blocks = [population.block_of_column for population in self.populations]
        priors = [block.prior for block in self.correlations]
        return [model.get_structure() for model in self], blocks, priors

    def get_shared_values(self) -> Arrays:
        return {name: array for model in self for name, array in model.get_shared_values().items()}

    def add_to_model(self) -> dict[str, Tensor]:
        """Add the variables to the current model. Return each parameter's table of values."""
        choleskys = {block.population: block.add_cholesky() for block in self.correlations}
        if self.correlations:
            values = [
                block.build_values(choleskys[block.population]) for block in self.correlations
            ]
            labels = [label for block in self.correlations for label in block.labels]
            coords = {CORRELATION + TERM_SUFFIX: labels}
            add_stored_variable(CORRELATION, pt.concatenate(values), coords)
        effects: dict[RandomEffect, Tensor] = {}
        for population in self.populations:
            effects |= add_population(population, choleskys.get(population))
        return {model.name: model.add_to_model(effects) for model in self}

    def convert_values(self, values: Mapping[str, FixedValue]) -> Arrays:
        """Return the model's variables that give these group-level `values`."""
        require_known_keys("free parameter", values, self.value_keys)
        variables: Arrays = {}
        for model in self:
            variables |= convert_term_values(model.predictor, values)
        for correlations in self.correlations:
            variables |= correlations.convert_values(values)
        return variables

    def predict_values(
        self, draws: xr.Dataset, data: Table, rng: np.random.Generator, *, new_subjects: bool
    ) -> tuple[dict[str, DrawnValues], Arrays]:
        """Return each parameter's values for other `data`, and each row's index in them.

        Levels that were not fitted, and all subjects if `new_subjects`, get newly drawn effects.
        """
        effects = self._draw_effects(draws, data, rng)
        values: dict[str, DrawnValues] = {}
        indices = {}
        for model in self:
            predictor = model.predictor
            if not (predictor.formula or predictor.effects):
                values[model.name] = model.extract_values(draws)
                indices[model.name] = model.get_group_indices(data)
                continue
            design = build_design(predictor, data)
            for effect in predictor.effects:
                grouping = effect.grouping
                if new_subjects and "subject" in grouping.columns:
                    continue
                fitted_indices = grouping.find_levels(design.groupings[grouping.columns])
                is_fitted = fitted_indices >= 0
                fitted = extract_effects(predictor, effect, draws)
                effects[effect][:, is_fitted] = fitted[:, fitted_indices[is_fitted]]
            own_effects = [effects[effect] for effect in predictor.effects]
            values[model.name] = model.apply_matrix(design.matrix, draws, own_effects)
            indices[model.name] = design.index_of_row
        return values, indices

    def compute_log_priors(self, draws: xr.Dataset) -> Arrays:
        """Return the log density of the priors that a user can set, by parameter, at each draw."""
        log_priors = {m.name: sum_log_priors(m.predictor, draws) for m in self if m.priors}
        for block in self.correlations:
            log_prior = block.compute_log_prior(draws[block.cholesky_name].to_numpy())
            log_priors[CORRELATION] = log_priors.get(CORRELATION, 0) + log_prior
        return log_priors

    def _draw_effects(
        self, draws: xr.Dataset, data: Table, rng: np.random.Generator
    ) -> dict[RandomEffect, np.ndarray]:
        members = {member.effect: member for group in self.populations for member in group.members}
        noise = {}
        for effect in (effect for model in self for effect in model.predictor.effects):
            level_count = len(group_rows(data, effect.grouping.columns)[0])
            noise[effect] = rng.normal(
                size=(draws.sizes["draw"], level_count, members[effect].size)
            )
        choleskys = {c.population: draws[c.cholesky_name].to_numpy() for c in self.correlations}
        return {
            effect: values
            for population in self.populations
            for effect, values in scale_effects(population, choleskys.get(population), draws, noise)
        }
