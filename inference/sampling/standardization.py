"""A parameterization of random effects that samples well with few trials or many.

Centered effects suit subjects with many trials, and non-centered ones subjects with few. Let a
subject's effects be b = Lw with w standard normal, and let their log-likelihood have a gradient of
roughly h − Jb − Hθ. The *context* θ has the group-level values, and the effects of populations with
fewer levels. Given L and θ, w is then normal with the precision CCᵀ = I + LᵀJL, and the sampler
moves in its standard units z:

    w = C⁻ᵀ(C⁻¹Lᵀ(h − Hθ) + z)

Any J, h and H give the same posterior. Zeros give the non-centered form.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pytensor
import pytensor.tensor as pt
import scipy.sparse

from cogfit.inference.sampling.standardization_kernel import Standardize
from cogfit.models.parameters.populations import Population
from cogfit.models.tensors import Arrays, Tensor


@dataclass(frozen=True, eq=False)
class GaussianLikelihood:
    """J as levels × d × d, h as levels × d, and H with one row for each element of hᵀ."""

    information: np.ndarray
    score: np.ndarray
    coupling: scipy.sparse.sparray

    @classmethod
    def make_flat(cls, level_count: int, size: int) -> GaussianLikelihood:
        information = np.zeros((level_count, size, size))
        coupling = scipy.sparse.coo_array((level_count * size, 0))
        return cls(information, np.zeros((level_count, size)), coupling)


@dataclass(frozen=True)
class Standardizer:
    """The map for one population, whose latent variable `name` has `shape`: levels × d.

    separates_mean: the likelihood hardly constrains the mean over levels, because other effects
    absorb it. A reflection then makes that mean the first level's coordinate, with its own step.
    """

    name: str
    factor_name: str
    shape: tuple[int, int]
    separates_mean: bool

    def format_arrays(self, likelihood: GaussianLikelihood) -> Arrays:
        """The values of the map's shared variables."""
        level_count = self.shape[0]
        normal = np.zeros(0)
        if self.separates_mean and likelihood.information.any():
            normal = np.eye(1, level_count)[0] + level_count**-0.5
            normal /= np.linalg.norm(normal)
        entries = scipy.sparse.coo_array(likelihood.coupling)
        arrays = {
            "information": np.moveaxis(likelihood.information, 0, -1),
            "score": likelihood.score.T,
            "rows": entries.row.astype(np.uint32),
            "columns": entries.col.astype(np.uint32),
            "coupling": entries.data,
            "normal": normal,
        }
        return {f"shared.{self.name}.{key}": np.array(a, order="C") for key, a in arrays.items()}

    def build_latent(
        self, position: Tensor, factor: Tensor, context: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return w with `shape`, and the log of the Jacobian's determinant."""
        arrays = self.format_arrays(GaussianLikelihood.make_flat(*self.shape))
        shared = [pytensor.shared(array, name) for name, array in arrays.items()]
        latent, log_jacobian, *_ = Standardize()(
            position.reshape(self.shape), factor, context, *shared
        )
        return pt.specify_shape(latent, self.shape), pt.specify_shape(log_jacobian, 1).sum()


def make_standardizers(populations: Sequence[Population]) -> list[Standardizer]:
    standardizers = []
    for index, population in enumerate(populations):
        shape = (len(population.grouping), population.size)
        names = {member.parameter.name for member in population.members}
        later_names = {
            m.parameter.name for later in populations[index + 1 :] for m in later.members
        }
        sums_to_zero = any(member.effect.sums_to_zero for member in population.members)
        standardizers.append(
            Standardizer(
                population.latent_name,
                population.factor_name,
                (shape[0] * shape[1], 1) if population.is_isotropic else shape,
                separates_mean=sums_to_zero or not names.isdisjoint(later_names),
            )
        )
    return standardizers
