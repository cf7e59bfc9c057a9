"""Active bounds: those at which a posterior concentrates, so that they determine the estimate."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import isfinite

import numpy as np
import xarray as xr

from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.parameters.prediction import extract_prior_scale_values, extract_table
from cogfit.models.parameters.supports import Range, TabulatedRange
from cogfit.models.parameters.terms import LinearPredictor, Term, TermPrior

# A bound is active if the draws' distances from it have a 5% quantile below this fraction of
# their median. The ratio is 0.07 to 0.1 if the density peaks at the bound, and 0.3 two SDs away.
MAX_QUANTILE_RATIO = 0.14
# A flat posterior has such a ratio too, but its median distance exceeds this fraction of the range.
MAX_MEDIAN_DISTANCE = 0.25
# Subjects' values never reach a bound. It is active if more than `MAX_EDGE_MASS` of them lie
# within `EDGE_WIDTH` of it, as a fraction of the range.
EDGE_WIDTH = 0.02
MAX_EDGE_MASS = 0.1


@dataclass(frozen=True)
class ActiveBound:
    """`is_numerical` marks an end of the range that cogfit can compute, not of a prior."""

    parameter: str
    value: float
    is_numerical: bool

    @property
    def origin(self) -> str:
        return "a numerical bound" if self.is_numerical else "the prior’s bound"

    def __str__(self) -> str:
        return f"{self.origin} on {self.parameter} at {self.value:g}"

    def format_advice(self) -> str:
        remedy = "The theory may fit better past it." if self.is_numerical else "Widen the prior."
        return (
            f"The estimate of {self.parameter} is decided by {self.origin} at {self.value:g}, "
            f"not by the data. {remedy}"
        )


def find_active_bounds(likelihood: Likelihood, draws: xr.Dataset) -> list[ActiveBound]:
    """Return the bounds that determine an estimate. `draws` has its chains stacked."""
    bounds = (
        bound
        for model in likelihood.parameter_models
        for term in model.predictor.terms
        for entry in term.priors
        for bound in _find_term_bounds(model.predictor, term, entry, draws)
    )
    return list(dict.fromkeys(bounds))


def _find_term_bounds(
    predictor: LinearPredictor, term: Term, entry: TermPrior, draws: xr.Dataset
) -> Iterator[ActiveBound]:
    values = extract_prior_scale_values(predictor, term, entry, draws)
    support = term.prior_support
    is_tabulated = isinstance(support, TabulatedRange)
    interval = entry.prior.truncate_support(support)
    for bound, limit in ((interval.lower, support.lower), (interval.upper, support.upper)):
        # No value lies beyond 0 for a positive parameter, or beyond 1 for a probability.
        is_natural_limit = bound == 0 or (bound == 1 and support.lower == 0 and not is_tabulated)
        if not isfinite(bound) or (bound == limit and is_natural_limit):
            continue
        is_numerical = bound == limit and is_tabulated
        if _is_concentrated_at(values, bound, interval) or (
            is_numerical and _has_edge_mass(extract_table(predictor, draws), bound, interval)
        ):
            yield ActiveBound(entry.key, float(bound), is_numerical)


def _measure_distance(values: np.ndarray, bound: float, interval: Range) -> np.ndarray:
    """As a fraction of a finite `interval`; on the log scale if that spans orders of magnitude."""
    if not isfinite(interval.upper - interval.lower):
        return np.abs(values - bound)
    scale = np.log if interval.upper > 100 * interval.lower > 0 else np.asarray
    return np.abs(scale(values) - scale(bound)) / (scale(interval.upper) - scale(interval.lower))


def _is_concentrated_at(values: np.ndarray, bound: float, interval: Range) -> bool:
    distance = _measure_distance(values, bound, interval)
    low_quantile, median = np.quantile(distance, [0.05, 0.5], axis=0)
    is_near = (median < MAX_MEDIAN_DISTANCE) | (not isfinite(interval.upper - interval.lower))
    return bool((is_near & (low_quantile <= MAX_QUANTILE_RATIO * median)).any())


def _has_edge_mass(values: np.ndarray, bound: float, interval: Range) -> bool:
    return bool(np.mean(_measure_distance(values, bound, interval) < EDGE_WIDTH) > MAX_EDGE_MASS)
