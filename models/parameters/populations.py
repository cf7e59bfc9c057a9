"""The joint normal distribution of the random effects that share a grouping.

Each level of the grouping has one vector of effects, `factor @ latent`, where `latent` is standard
normal. A column of that vector is one free value of one effect of one parameter.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from math import prod

import numpy as np

from cogfit.models.parameters.declaration import Parameter
from cogfit.models.parameters.formulas.regressors import Grouping
from cogfit.models.parameters.terms import LinearPredictor, RandomEffect, get_grouping_dimension
from cogfit.utils.errors import InputError

# The sampler's cost for each level grows with the cube of a population's column count.
MAX_JOINT_COLUMNS = 12
MAX_CORRELATED_COLUMNS = 40
INDEPENDENT = -1


@dataclass(frozen=True, eq=False)
class Member:
    """One random effect. Members with equal `block` are correlated, unless it is None."""

    parameter: Parameter
    effect: RandomEffect
    block: tuple[str, int] | None

    @property
    def shape(self) -> tuple[int, int]:
        """The regressor's free values × the size of the parameter on its link scale."""
        return len(self.effect.regressor.basis), prod(self.parameter.link_shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def prior_of_column(self) -> np.ndarray:
        """The index in `effect.priors` of each column's SD."""
        return np.arange(self.size) % len(self.effect.priors)


@dataclass(frozen=True, eq=False)
class Population:
    """`name` is the prefix of its variables."""

    name: str
    grouping: Grouping
    members: tuple[Member, ...]

    @property
    def latent_name(self) -> str:
        """The levels × columns of standard normal variables."""
        return f"{self.name}_latent"

    @property
    def factor_name(self) -> str:
        """The Cholesky factor of the covariance. It is 1 × 1 if `is_isotropic`."""
        return f"{self.name}_factor"

    @property
    def size(self) -> int:
        return sum(member.size for member in self.members)

    @property
    def spans(self) -> list[slice]:
        """The columns of each member."""
        stops = np.cumsum([member.size for member in self.members]).tolist()
        return [
            slice(stop - member.size, stop)
            for stop, member in zip(stops, self.members, strict=True)
        ]

    @property
    def sd_of_column(self) -> np.ndarray:
        """The index of each column's SD among the priors of all members."""
        offsets = np.cumsum([0, *(len(member.effect.priors) for member in self.members)])
        members = zip(offsets, self.members, strict=False)
        return np.concatenate([offset + member.prior_of_column for offset, member in members])

    @property
    def block_of_column(self) -> np.ndarray:
        """Columns with the same block are correlated, unless it is `INDEPENDENT`."""
        blocks = [member.block for member in self.members]
        indices = [blocks.index(block) if block else INDEPENDENT for block in blocks]
        return np.repeat(indices, [member.size for member in self.members])

    @property
    def is_correlated(self) -> bool:
        return any(member.block for member in self.members)

    @property
    def is_isotropic(self) -> bool:
        """Whether it has many independent columns with one SD, each like a level of its own."""
        return self.size > MAX_JOINT_COLUMNS and not self.sd_of_column.any()


def group_effects(predictors: Sequence[LinearPredictor], *, correlate: bool) -> list[Population]:
    """The populations, by ascending number of levels. `correlate` joins subjects' blocks."""
    members = [member for predictor in predictors for member in _list_members(predictor, correlate)]
    sd_counts = dict.fromkeys((member.block for member in members), 0)
    for member in members:
        sd_counts[member.block] += len(member.effect.priors)
    if correlate and sd_counts.get(_SUBJECT_BLOCK, 0) < 2:
        raise InputError(
            "correlate needs two effects that vary by subject. Let another parameter vary, as "
            "with --vary bias=subject (in Python, vary={'bias': 'subject'}), or omit it."
        )
    members = [
        member if sd_counts[member.block] > 1 else Member(member.parameter, member.effect, None)
        for member in members
    ]
    members.sort(key=lambda member: (len(member.effect.grouping), member.effect.grouping.columns))
    return [
        population
        for grouping, group in groupby(members, lambda member: member.effect.grouping)
        for population in _pack_members(grouping, list(group))
    ]


_SUBJECT_BLOCK = ("", 0)


def _list_members(predictor: LinearPredictor, correlate: bool) -> list[Member]:
    """With `correlate`, the first of a parameter's effects by subject brings in its block."""
    parameter = predictor.parameter
    by_subject = [effect for effect in predictor.effects if effect.grouping.name == "subject"]
    members = []
    for effect in predictor.effects:
        block = None if effect.block is None else (parameter.name, effect.block)
        if correlate and by_subject:
            first = by_subject[0]
            if effect is first or (block is not None and effect.block == first.block):
                block = _SUBJECT_BLOCK
        members.append(Member(parameter, effect, block))
    return members


def _pack_members(grouping: Grouping, members: list[Member]) -> list[Population]:
    """One population for the correlated and the small members, and one for each other member."""
    size = sum(member.size for member in members if member.block)
    if size > MAX_CORRELATED_COLUMNS:
        raise InputError(
            f"{size:,} correlated effects by {grouping.name} are past the limit of "
            f"{MAX_CORRELATED_COLUMNS}. Write || in place of |, or omit correlate."
        )
    joint: list[Member] = []
    separate = []
    for member in members:
        if member.block:
            joint.append(member)
        elif size + member.size <= MAX_JOINT_COLUMNS:
            joint.append(member)
            size += member.size
        else:
            separate.append([member])
    name = get_grouping_dimension(grouping)
    return [
        Population(f"{name}_{index}" if index else name, grouping, tuple(group))
        for index, group in enumerate(filter(None, [joint, *separate]))
    ]
