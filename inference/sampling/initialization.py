"""The chains' initial points and the sampler's coordinates, from short pilot runs."""

from dataclasses import dataclass

import numpy as np

from cogfit.inference.sampling.curvature import estimate_standardization
from cogfit.inference.sampling.density import Density
from cogfit.inference.sampling.whitening import MAX_WHITENED_SIZE, whiten_coordinates
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.likelihood.pymc_model import get_shared_values
from cogfit.models.nuts.adapter import FunctionModel, run_chains
from cogfit.models.nuts.settings import Sampling
from cogfit.models.tensors import Arrays

PILOT_SETTINGS = Sampling(chains=2, tune=100, draws=60)
PILOT_TREE_DEPTH = 4
# With no more group-level coordinates than a mean and an SD, one pilot run is enough.
MAX_SIMPLE_SIZE = 2


@dataclass(frozen=True, eq=False)
class _Pilot:
    """Both are draws × coordinates."""

    positions: np.ndarray
    gradients: np.ndarray


def can_whiten(density: Density) -> bool:
    """Whether `initialize_sampler` can decorrelate the group-level coordinates."""
    size = len(density.group_level_indices)
    return bool(density.standardizers) and MAX_SIMPLE_SIZE < size <= MAX_WHITENED_SIZE


def initialize_sampler(
    density: Density, likelihood: Likelihood, seed: int, cores: int, *, whiten: bool
) -> FunctionModel:
    """Bind the data, with random effects standardized by pilot runs. The first is non-centered."""
    theory = likelihood.theory
    data = get_shared_values(likelihood)
    start = density.shift_start(theory.safe_start) if theory.safe_start else None
    standardization: Arrays = {}
    is_simple = len(density.group_level_indices) <= MAX_SIMPLE_SIZE
    for _ in range(0 if not density.standardizers else 1 if is_simple else 2):
        pilot_data = data | standardization
        pilot = _run_pilot(density.make_sampler_model(pilot_data, start), seed, cores)
        standardization = estimate_standardization(density, data, pilot_data, pilot.positions, seed)
        start = pilot.positions.mean(axis=0)
        for standardizer in density.standardizers:
            start[density.slices[standardizer.name]] = 0
    data |= standardization
    if theory.starts:
        start = density.find_map_estimate(data, theory.starts, seed, cores)
    elif not theory.safe_start:
        # Dispersed chains can reveal a second mode.
        start = None
    model = density.make_sampler_model(data, start)
    if whiten and can_whiten(density):
        indices = density.group_level_indices
        return whiten_coordinates(model, indices, pilot.positions, pilot.gradients)
    return model


def _run_pilot(model: FunctionModel, seed: int, cores: int) -> _Pilot:
    statistics = run_chains(
        model,
        PILOT_SETTINGS,
        seed=seed,
        cores=cores,
        max_tree_depth=PILOT_TREE_DEPTH,
        store_gradients=True,
    ).sample_stats
    positions, gradients = (
        statistics[name].to_numpy().reshape(-1, model.dimension)
        for name in ("unconstrained_draw", "gradient")
    )
    return _Pilot(positions, gradients)
