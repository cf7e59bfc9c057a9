"""A PyMC model as compiled functions of one unconstrained vector.

The functions load from Numba's cache, and accept any data of the same structure.
"""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from math import prod

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pytensor.graph import ancestors, clone_replace, rewrite_graph
from scipy.optimize import OptimizeResult, minimize

from cogfit.inference.sampling.standardization import Standardizer
from cogfit.models.kernel.compilation import CompiledFunction
from cogfit.models.nuts.adapter import RECORD_VARIABLE, Chains, FunctionModel, LogDensity
from cogfit.models.tensors import Arrays, Tensor

LBFGS_OPTIONS = {"maxcor": 60, "maxiter": 400, "ftol": 1e-8}
# Half-widths of the uniform jitter of initial points: around `Density.start`, and around a mode.
DEFAULT_JITTER = 1.0
MODE_JITTER = 0.1
# A coordinate of `linear_names` is logarithmic below about 1 / this of its initial value.
SOFTPLUS_SHARPNESS = 4.0


class Density:
    """A model's log density with its gradient, and the variables `names` to record at each draw.

    `data` are example values of shared variables. They are not stored, so every use must supply
    values for them. The `standardizers` map their populations' coordinates to latent variables.
    The positive scalars `linear_names` get coordinates that are linear, except near 0.

    Attributes
    ----------
    start : the model's initial point, as an unconstrained vector.
    slices : the part of that vector that belongs to each free variable.
    location_indices : its coordinates that are neither latent nor part of a population's factor.
    shapes, dims, coords : those of the recorded variables.
    """

    def __init__(
        self,
        model: pm.Model,
        names: list[str],
        data: Arrays | None = None,
        standardizers: Sequence[Standardizer] = (),
        linear_names: Sequence[str] = (),
    ) -> None:
        initial_point = model.initial_point(random_seed=0)
        parts = [initial_point[value.name] for value in model.value_vars]
        self.start = np.concatenate([part.ravel() for part in parts])
        slices = _make_slices(part.shape for part in parts)
        self.slices = {rv.name: span for rv, span in zip(model.free_RVs, slices, strict=True)}
        self.standardizers = standardizers
        factors = model.replace_rvs_by_values(
            [model[standardizer.factor_name] for standardizer in standardizers]
        )
        locations = _list_location_variables(model, standardizers, factors)
        self.location_indices = self._list_indices(locations)

        logp = rewrite_graph(model.logp(), include=["canonicalize", "stabilize"])
        recorded = model.replace_rvs_by_values([model[name] for name in names])
        latents, log_jacobian = _build_latents(model, standardizers, factors, locations)
        replacements = dict(latents)
        for name in linear_names:
            value = model.rvs_to_values[model[name]]
            replacements[value], log_slope = _linearize_coordinate(value, initial_point[value.name])
            log_jacobian += log_slope
        # One replacement, so that the latent variables and the Jacobian share their nodes.
        placeholder = pt.dscalar()
        replacements[placeholder] = log_jacobian
        logp, *recorded = clone_replace([logp + placeholder, *recorded], replacements)
        gradient = pt.concatenate([part.ravel() for part in pt.grad(logp, model.value_vars)])

        position = pt.tensor("position", shape=self.start.shape)
        unpacked = {
            value: position[span].reshape(part.shape)
            for value, span, part in zip(model.value_vars, slices, parts, strict=True)
        }
        example = {"position": self.start, **(data or {})}
        self._logp = CompiledFunction(clone_replace([logp, gradient], unpacked), example)
        outputs = [*recorded, *latents.values(), *factors]
        self._record = CompiledFunction(clone_replace(outputs, unpacked), example)
        values = zip(names, self._record(example), strict=False)
        self.shapes = {name: value.shape for name, value in values}
        self.dims = {name: model.named_vars_to_dims.get(name) or () for name in names}
        self.coords = {dim: list(model.coords[dim]) for dims in self.dims.values() for dim in dims}

    @property
    def group_level_indices(self) -> np.ndarray:
        """The coordinates that belong to no one level: all but the latent ones, and their means."""
        is_group_level = np.ones(len(self.start), dtype=bool)
        for standardizer in self.standardizers:
            span = self.slices[standardizer.name]
            mean_count = standardizer.shape[1] if standardizer.separates_mean else 0
            is_group_level[span.start + mean_count : span.stop] = False
        return np.flatnonzero(is_group_level)

    def _list_indices(self, names: Iterable[str]) -> np.ndarray:
        indices = range(len(self.start))
        return np.array([index for name in names for index in indices[self.slices[name]]], int)

    def undo_standardization(
        self, data: Arrays, position: np.ndarray
    ) -> tuple[np.ndarray, Sequence[np.ndarray]]:
        """Return `position` in the non-centered form, and each population's factor there."""
        outputs = self._record.bind_data(data)(position)[len(self.shapes) :]
        position = position.copy()
        for standardizer, latent in zip(self.standardizers, outputs, strict=False):
            position[self.slices[standardizer.name]] = latent.ravel()
        return position, outputs[len(self.standardizers) :]

    def log_density(self, data: Arrays) -> LogDensity:
        """Return the function from a position to the log density and its gradient."""
        logp = self._logp.bind_data(data)

        def compute_log_density(position: np.ndarray) -> tuple[float, np.ndarray]:
            try:
                value, gradient = logp(position)
            except ArithmeticError:
                return np.nan, position
            return float(value), gradient

        return compute_log_density

    def shift_start(self, shifts: Mapping[str, float]) -> np.ndarray:
        """Return `start` plus `shifts`. Names that are not free variables are ignored."""
        position = self.start.copy()
        for name in shifts.keys() & self.slices.keys():
            position[self.slices[name]] += shifts[name]
        return position

    def find_map_estimate(self, data: Arrays, starts: int, seed: int, cores: int) -> np.ndarray:
        """Return the best optimum of L-BFGS runs from `starts` random points."""
        log_density = self.log_density(data)

        def compute_loss(position: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = log_density(position)
            return (-value, -gradient) if np.isfinite(value) else (np.inf, 0 * position)

        def minimize_loss(start: np.ndarray) -> OptimizeResult:
            return minimize(compute_loss, start, jac=True, method="L-BFGS-B", options=LBFGS_OPTIONS)

        rng = np.random.default_rng(seed)
        jitter = rng.uniform(-DEFAULT_JITTER, DEFAULT_JITTER, (starts, len(self.start)))
        with ThreadPoolExecutor(cores) as pool:
            optima = pool.map(minimize_loss, self.start + jitter)
            return min(optima, key=lambda optimum: optimum.fun).x

    def compute_recorded_variables(self, data: Arrays, position: np.ndarray) -> Arrays:
        """Return the recorded variables at `position`."""
        return dict(zip(self.shapes, self._record.bind_data(data)(position), strict=False))

    def make_sampler_model(self, data: Arrays, mode: np.ndarray | None = None) -> FunctionModel:
        """Bind `data` to the shared variables, by name. Chains start near `mode`, if given."""
        record = self._record.bind_data(data)
        center = self.start if mode is None else mode
        jitter = DEFAULT_JITTER if mode is None else MODE_JITTER

        def make_initial_point(seed: int) -> np.ndarray:
            return center + np.random.default_rng(seed).uniform(-jitter, jitter, center.shape)

        return FunctionModel(
            dimension=len(self.start),
            log_density=self.log_density(data),
            record=lambda position: np.concatenate(record(position)[: len(self.shapes)], axis=None),
            record_size=sum(map(prod, self.shapes.values())),
            make_initial_point=make_initial_point,
        )

    def unpack_draws(self, chains: Chains) -> xr.Dataset:
        """Return the recorded variables."""
        flat = chains.posterior[RECORD_VARIABLE]
        slices = _make_slices(self.shapes.values())
        variables = {}
        for (name, shape), span in zip(self.shapes.items(), slices, strict=True):
            dims = self.dims[name] or [f"{name}_axis{axis}" for axis in range(len(shape))]
            values = flat.to_numpy()[..., span].reshape(*flat.shape[:2], *shape)
            variables[name] = (("chain", "draw", *dims), values.copy())
        return xr.Dataset(variables, {dim: flat[dim] for dim in ("chain", "draw")} | self.coords)


def _list_location_variables(
    model: pm.Model, standardizers: Sequence[Standardizer], factors: Sequence[Tensor]
) -> list[str]:
    excluded = set(ancestors(factors)) | {model.rvs_to_values[model[s.name]] for s in standardizers}
    return [rv.name for rv in model.free_RVs if model.rvs_to_values[rv] not in excluded]


def _build_latents(
    model: pm.Model,
    standardizers: Sequence[Standardizer],
    factors: Sequence[Tensor],
    locations: Sequence[str],
) -> tuple[dict[Tensor, Tensor], Tensor]:
    """The graph that replaces each latent variable, and the log Jacobian of them all."""
    context = [model.rvs_to_values[model[name]].ravel() for name in locations] or [pt.zeros(0)]
    latents = {}
    total = pt.zeros(())
    for standardizer, factor in zip(standardizers, factors, strict=True):
        value = model.rvs_to_values[model[standardizer.name]]
        latent, log_jacobian = standardizer.build_latent(value, factor, pt.concatenate(context))
        latents[value] = latent.reshape(value.type.shape)
        context.append((latent[:, None] * factor).sum(axis=2).ravel())
        total += log_jacobian
    return latents, total


def _linearize_coordinate(position: Tensor, start: np.ndarray) -> tuple[Tensor, Tensor]:
    """The log of a value that is a softplus of `position`, and the log of that map's derivative.

    Near `start`, the map is close to the identity.
    """
    scaled = SOFTPLUS_SHARPNESS * (1 + position - start)
    log_ratio = pt.log(pt.softplus(scaled) / SOFTPLUS_SHARPNESS)
    return start + log_ratio, -(pt.softplus(-scaled) + log_ratio).sum()


def _make_slices(shapes: Iterable[tuple[int, ...]]) -> list[slice]:
    """The slice of each array in the concatenation of the flattened arrays."""
    offsets = np.cumsum([0, *map(prod, shapes)]).tolist()
    return [slice(start, stop) for start, stop in pairwise(offsets)]
