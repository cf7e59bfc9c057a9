"""The correlations between a population's effects, under an LKJ prior.

The columns of one effect, such as the contrasts of a factor, share an SD. They divide its variance
as in a Wishart matrix, which makes the prior the same for every choice of contrasts.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import isfinite, prod
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import scipy.linalg

from cogfit.models.parameters.keys import find_setting, list_keys
from cogfit.models.parameters.populations import INDEPENDENT, Member, Population
from cogfit.models.tensors import Tensor
from cogfit.utils.errors import InputError

CORRELATION = "correlation"
# Of the stored variables that prediction needs, and that are not estimates.
CHOLESKY_SUFFIX = "_cholesky"


@dataclass(frozen=True)
class LkjPrior:
    """`eta` = 1 is uniform over correlation matrices, and larger values favor the identity."""

    eta: float = 2.0

    @classmethod
    def parse(cls, text: str) -> LkjPrior:
        pattern = r"\s*LKJ\s*\(\s*(?:eta\s*=\s*)?([0-9]*\.?[0-9]+(?:e[-+]?[0-9]+)?)\s*\)\s*"
        match = re.fullmatch(pattern, str(text), re.IGNORECASE | re.ASCII)
        if not (match and isfinite(eta := float(match[1])) and eta > 0):
            raise InputError(f"The prior of {CORRELATION} must be like 'LKJ(2)', not {text!r}.")
        return cls(eta)

    def __str__(self) -> str:
        return f"LKJ({self.eta:g})"

    def format_exactly(self) -> str:
        return f"LKJ({self.eta!r})"


@dataclass(frozen=True, eq=False)
class _Entry:
    """A reported effect: `weights` times the population's columns. `sd_index` is its SD."""

    label: str
    weights: np.ndarray
    block: int
    sd_index: int


@dataclass(frozen=True, eq=False)
class Correlations:
    """Its Cholesky factor, times the SDs by row, is that of the population's covariance."""

    population: Population
    prior: LkjPrior

    @property
    def cholesky_name(self) -> str:
        return self.population.name + CHOLESKY_SUFFIX

    @property
    def labels(self) -> list[str]:
        grouping = self.population.grouping.name
        return [f"{first.label} & {second.label} | {grouping}" for first, second in self._pairs]

    def add_cholesky(self) -> Tensor:
        """Add the factor to the current model, from partial correlations (a C-vine)."""
        population = self.population
        size = population.size
        blocks = population.block_of_column
        is_paired = (blocks[:, None] == blocks) & (blocks != INDEPENDENT)
        block_sizes = is_paired.sum(axis=1)
        ranks = np.tril(is_paired, -1).sum(axis=1)
        rows, columns = np.nonzero(np.tril(is_paired, -1))
        # Lewandowski, Kurowicka and Joe (2009), section 2.4.
        shapes = self.prior.eta + (block_sizes[columns] - 2 - ranks[columns]) / 2
        shares = pm.Beta(f"{population.name}_partial_correlation", shapes, shapes)
        partial = pt.zeros((size, size))[rows, columns].set(2 * shares - 1)
        log_remainders = pt.log1p(-(partial**2))
        preceding = (log_remainders[:, :, None] * np.tri(size, k=-1).T).sum(axis=1)
        cholesky = (partial + np.eye(size)) * pt.exp(preceding / 2)
        cholesky = self._scale_rows(cholesky, self.prior.eta + (block_sizes - 1) / 2)
        dims = (f"{self.cholesky_name}_row", f"{self.cholesky_name}_column")
        pm.modelcontext(None).add_coords(dict.fromkeys(dims, range(size)))
        return pm.Deterministic(self.cholesky_name, cholesky, dims=dims)

    def _scale_rows(self, cholesky: Tensor, concentrations: np.ndarray) -> Tensor:
        """Give the columns that share an SD Dirichlet shares of its variance."""
        sds = self.population.sd_of_column
        is_shared = (np.bincount(sds)[sds] > 1) & (self.population.block_of_column != INDEPENDENT)
        if not is_shared.any():
            return cholesky
        weights = pm.Gamma(f"{self.population.name}_variance_share", concentrations[is_shared], 1)
        is_sibling = sds[is_shared, None] == sds[is_shared]
        means = (weights * is_sibling).sum(axis=1) / is_sibling.sum(axis=1)
        scales = pt.ones(len(sds))[np.flatnonzero(is_shared)].set(pt.sqrt(weights / means))
        return scales[:, None] * cholesky

    def build_values(self, cholesky: Tensor) -> Tensor:
        """The correlation of each pair in `labels`."""
        first, second = (
            pt.dot(np.array([entry.weights for entry in entries]), cholesky)
            for entries in zip(*self._pairs, strict=True)
        )
        return (first * second).sum(1) / pt.sqrt((first**2).sum(1) * (second**2).sum(1))

    def compute_log_prior(self, cholesky: np.ndarray) -> np.ndarray:
        """(η − 1) log det of the correlation matrix, for draws × columns × columns."""
        diagonal = np.diagonal(cholesky, axis1=1, axis2=2) / np.linalg.norm(cholesky, axis=2)
        return 2 * (self.prior.eta - 1) * np.log(diagonal).sum(axis=1)

    def convert_values(self, values: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """The factor with the correlations in `values`, if it has any. The others are 0."""
        settings = [find_setting(values, list_keys(CORRELATION, label)) for label in self.labels]
        if not any(settings):
            return {}
        matrix = np.eye(self.population.size)
        try:
            for pair, setting in zip(self._pairs, settings, strict=True):
                # The unpacking fails for a level that is a sum of several contrasts.
                (first,), (second,) = (np.flatnonzero(entry.weights) for entry in pair)
                matrix[first, second] = matrix[second, first] = setting[1] if setting else 0
            return {self.cholesky_name: scipy.linalg.cholesky(matrix, lower=True)}
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The values of {CORRELATION} must be numbers that form a correlation matrix, and "
                "can be set only between effects with one or two levels."
            ) from error

    @cached_property
    def _pairs(self) -> list[tuple[_Entry, _Entry]]:
        population = self.population
        entries = []
        for member, span in zip(population.members, population.spans, strict=True):
            if member.block is None:
                continue
            for label, member_weights in _list_reported_effects(member):
                weights = np.zeros(population.size)
                weights[span] = member_weights
                column = np.flatnonzero(weights)[0]
                block = population.block_of_column[column]
                entries.append(_Entry(label, weights, block, population.sd_of_column[column]))
        return [
            (first, second)
            for first, second in combinations(entries, 2)
            if first.block == second.block and first.sd_index != second.sd_index
        ]


def _list_reported_effects(member: Member) -> list[tuple[str, np.ndarray]]:
    """Each level's label and weights on the member's columns. Of two opposites, the first."""
    parameter = member.parameter
    regressor = member.effect.regressor
    term_count, link_size = member.shape
    identity = np.eye(link_size).reshape(link_size, *parameter.link_shape)
    item_basis = parameter.domain.expand_contrasts(identity).reshape(link_size, -1)
    items = [", ".join(labels) for labels in parameter.list_items()]
    terms = regressor.labels if regressor.covariates else [""]
    effects = []
    for term_index, term in enumerate(terms if term_count > 1 else terms[:1]):
        for item_index in range(prod(parameter.shape) if link_size > 1 else 1):
            weights = np.kron(regressor.basis[:, term_index], item_basis[:, item_index])
            label = list_keys(parameter.name, term or None, items[item_index] or None)[0]
            if weights.any():
                effects.append((label, weights))
    return effects
