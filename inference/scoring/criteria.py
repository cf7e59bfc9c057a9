"""LOO and WAIC in total, from the pointwise scores."""

import warnings

import pandas as pd
import xarray as xr
from arviz_stats.utils import ELPDDataLOO

from cogfit.inference.scoring.scores import Scores, compute_standard_error, get_pareto_k_limit

# The posterior variance of a log-likelihood above which WAIC fails (Vehtari et al., 2017).
MAX_WAIC_PENALTY = 0.4


def summarize_loo(scores: Scores) -> ELPDDataLOO:
    draw_count = len(scores.total)
    responses = scores.rows.loc[scores.rows.index.repeat(scores.rows["count"])]
    totals = _summarize_column(scores, "elpd_loo")
    return ELPDDataLOO(
        elpd=totals["elpd"],
        se=totals["se"],
        p=totals["p"],
        n_samples=draw_count,
        n_data_points=len(responses),
        scale="log",
        warning=bool(scores.rows["unreliable"].any()),
        good_k=get_pareto_k_limit(draw_count),
        elpd_i=xr.DataArray(responses["elpd_loo"].to_numpy(), dims="trial"),
        pareto_k=xr.DataArray(responses["pareto_k"].fillna(0).to_numpy(), dims="trial"),
    )


def count_unreliable_waic(scores: Scores) -> int:
    rows = scores.rows
    return int(rows["count"][rows["lppd"] - rows["elpd_waic"] > MAX_WAIC_PENALTY].sum())


def summarize_waic(scores: Scores) -> pd.Series:
    if count := count_unreliable_waic(scores):
        warnings.warn(
            f"WAIC is unreliable: the log-likelihood of {count:,} of the responses has a posterior "
            f"variance above {MAX_WAIC_PENALTY}. Use LOO, which `cogfit.compare` repairs.",
            stacklevel=3,
        )
    return pd.Series(_summarize_column(scores, "elpd_waic"))


def _summarize_column(scores: Scores, column: str) -> dict[str, float]:
    elpd = scores.sum_column(column)
    error = compute_standard_error(scores.rows[column].to_numpy(), scores.rows["count"].to_numpy())
    return {"elpd": elpd, "se": error, "p": scores.sum_column("lppd") - elpd}
