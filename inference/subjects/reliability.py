"""How well a task measures differences between subjects in each parameter."""

import numpy as np
import pandas as pd
import xarray as xr

from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.parameters.model import ParameterModel
from cogfit.models.parameters.prediction import extract_effects

COLUMNS = ["parameter", "term", "reliability", "sd_of_estimates", "error_sd"]


def tabulate_reliability(likelihood: Likelihood, draws: xr.Dataset) -> pd.DataFrame:
    """The share of the variance between subjects that their posterior means account for."""
    data = likelihood.data
    scored = np.unique(data.codes("subject")[data.counts > 0] if "subject" in data else 0)
    rows = []
    for model in likelihood.parameter_models if len(scored) > 1 else []:
        for term, effects in _list_subject_effects(model, draws):
            # Uncertainty that all subjects share does not blur their differences.
            deviations = effects[:, scored] - effects[:, scored].mean(axis=1, keepdims=True)
            explained = np.mean(deviations.mean(axis=0) ** 2)
            error = deviations.var(axis=0).mean()
            reliability = explained / (explained + error)
            rows.append((model.name, term, reliability, np.sqrt(explained), np.sqrt(error)))
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[2:], float))


def _list_subject_effects(model: ParameterModel, draws: xr.Dataset) -> list[tuple[str, np.ndarray]]:
    """Each term's name, with draws × subjects × coefficients × link size."""
    predictor = model.predictor
    effects = [effect for effect in predictor.effects if effect.grouping.name == "subject"]
    if predictor.formula:
        return [(e.regressor.name, extract_effects(predictor, e, draws)) for e in effects]
    # The last effect holds the sum of both, for each condition.
    return [
        ("", extract_effects(predictor, effect, draws).mean(axis=2, keepdims=True))
        for effect in effects[-1:]
    ]
