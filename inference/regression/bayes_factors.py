"""Savage–Dickey Bayes factors for the terms of formulas (Dickey and Lientz, 1970)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

from cogfit.models.parameters.collection import ParameterCollection
from cogfit.models.parameters.prediction import extract_prior_scale_values
from cogfit.models.parameters.terms import LinearPredictor

# With fewer effective draws near zero, a kernel estimate is noise.
MIN_NEARBY_DRAWS = 20
# Far in a tail, the density says only that the evidence is decisive.
MAX_BAYES_FACTOR = 1000


def tabulate_bayes_factors(parameters: ParameterCollection, draws: xr.Dataset) -> pd.DataFrame:
    """One row for each term whose prior has 0 inside its support."""
    return pd.DataFrame(
        [row for model in parameters for row in _test_terms(model.predictor, draws)]
    )


def _test_terms(predictor: LinearPredictor, draws: xr.Dataset) -> Iterator[dict[str, object]]:
    items = [", ".join(labels) for labels in predictor.parameter.list_items()]
    for term in predictor.coefficients:
        for entry in term.priors:
            if not entry.prior.support.lower < 0 < entry.prior.support.upper:
                continue
            values = extract_prior_scale_values(predictor, term, entry, draws)
            values = values.reshape(len(values), -1)
            values = values[:, np.ptp(values, axis=0) > 0]
            log_posterior, method = estimate_log_density_at_zero(values)
            log_prior = entry.prior.compute_log_density(np.zeros(values.shape[1])).sum()
            log_factor = log_prior - log_posterior
            is_capped = log_factor > np.log(MAX_BAYES_FACTOR)
            yield {
                "parameter": predictor.parameter.name,
                "item": "" if entry.element is None else items[entry.element],
                "term": term.regressor.name,
                "bayes_factor": MAX_BAYES_FACTOR if is_capped else np.exp(log_factor),
                "method": "lower bound" if is_capped else method,
                "prior": str(entry.prior),
            }


def estimate_log_density_at_zero(values: np.ndarray) -> tuple[float, str]:
    """From draws × dimensions, with the name of the method.

    The draws are shrunk so that the kernel estimate keeps their covariance. It is then unbiased for
    a normal posterior, and with a bandwidth of 1 it is the normal approximation.
    """
    draw_count, dimension = values.shape
    cholesky = np.linalg.cholesky(np.atleast_2d(np.cov(values, rowvar=False)))
    mean = values.mean(axis=0)
    points = np.linalg.solve(cholesky, (values - mean).T).T
    origin = np.linalg.solve(cholesky, -mean)

    def compute_log_kernels(bandwidth: float) -> np.ndarray:
        distances = ((np.sqrt(1 - bandwidth**2) * points - origin) ** 2).sum(axis=1)
        log_volume = np.log(np.sqrt(2 * np.pi) * bandwidth * np.diag(cholesky)).sum()
        return -0.5 * distances / bandwidth**2 - log_volume

    # Scott's rule.
    log_kernels = compute_log_kernels(draw_count ** (-1 / (dimension + 4)))
    method = "kernel density"
    if 2 * logsumexp(log_kernels) - logsumexp(2 * log_kernels) < np.log(MIN_NEARBY_DRAWS):
        log_kernels = compute_log_kernels(1.0)
        method = "normal approximation"
    return float(logsumexp(log_kernels) - np.log(draw_count)), method
