"""The stored parts of a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
import xarray as xr

from cogfit.datasets.table import Table
from cogfit.inference.diagnostics.bounds import ActiveBound
from cogfit.inference.prediction.predictive_check import PredictiveCheck
from cogfit.inference.scoring.scores import Scores
from cogfit.models.nuts.settings import Sampling
from cogfit.models.tensors import Arrays


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FitRecord:
    """What sampling produced, and from what.

    `spec` is the theory as text, with every option. `priors` is its `describe(data)`, for readers,
    and `fitted_priors` has the exact prior of each group-level variable.
    """

    name: str
    spec: str
    timed: bool
    priors: pd.DataFrame
    fitted_priors: Mapping[str, str]
    data: Table
    prepared: Arrays
    posterior: xr.Dataset
    sample_stats: xr.Dataset
    sampling: Sampling
    seed: int
    versions: Mapping[str, str]


@dataclass(frozen=True, eq=False, kw_only=True)
class DerivedResults:
    """What a file keeps of the results that need the theory's class. None: not yet computed."""

    scores: Scores
    verdict: str
    active_bounds: Sequence[ActiveBound] | None
    predictive_check: PredictiveCheck | None
