"""The convergence diagnostics of a fit."""

from dataclasses import asdict, dataclass
from itertools import product

import numpy as np
import pandas as pd
import xarray as xr

from cogfit.models.nuts.mixing import compute_mean_ess, compute_mixing
from cogfit.models.nuts.retry import RECOMMENDED_ESS, ConvergenceCriterion
from cogfit.models.parameters.correlations import CHOLESKY_SUFFIX
from cogfit.models.parameters.terms import TERM_SUFFIX

FIT_CRITERION = ConvergenceCriterion(max_rhat=1.01, min_ess=RECOMMENDED_ESS)
GROUPING_COLUMNS = ("subject", "condition", "concept")


def flatten_posterior(posterior: xr.Dataset) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a row of labels for each scalar, and the values as scalars × chains × draws."""
    rows = []
    values = []
    for name, variable in posterior.data_vars.items():
        if str(name).endswith(CHOLESKY_SUFFIX):
            continue
        dims = variable.dims[2:]
        for labels in product(*(map(str, variable[dim].values) for dim in dims)):
            label_of_dim = dict(zip(dims, labels, strict=True))
            groups = {column: label_of_dim.pop(column, "") for column in GROUPING_COLUMNS}
            term = label_of_dim.pop(f"{name}{TERM_SUFFIX}", "")
            item = ", ".join(label_of_dim.values())
            rows.append({"parameter": name, "term": term, **groups, "item": item})
        values.append(np.moveaxis(variable.to_numpy().reshape(*variable.shape[:2], -1), -1, 0))
    table = pd.DataFrame(rows)
    return table.loc[:, (table != "").any()], np.concatenate(values)


def name_scalars(posterior: xr.Dataset) -> tuple[list[str], np.ndarray]:
    """As `flatten_posterior`, with names such as `bias[A]` in place of the labels."""
    table, values = flatten_posterior(posterior)
    names = [
        f"{name}[{', '.join(filter(None, labels))}]" if any(labels) else name
        for name, *labels in table.itertuples(index=False)
    ]
    return names, values


def compute_relative_ess(posterior: xr.Dataset) -> float:
    """Return the effective sample size per draw, averaged over the scalars."""
    _, values = flatten_posterior(posterior)
    return float(compute_mean_ess(values).mean() / values[0].size)


@dataclass(frozen=True, eq=False)
class Convergence:
    """The convergence diagnostics of a fit, as `Fit.convergence` returns them.

    Attributes
    ----------
    table : pandas.DataFrame
        `r_hat`, `ess_bulk` and `ess_tail` of each scalar of the posterior; NaN for a constant.
    divergences : int
        The number of divergent transitions after tuning.
    draw_count : int
        The number of draws in all chains.

    Examples
    --------
    >>> draws = np.random.default_rng(0).normal(size=(4, 500))
    >>> posterior = xr.Dataset({"gain": (("chain", "draw"), draws)})
    >>> statistics = xr.Dataset({"diverging": xr.zeros_like(posterior["gain"], dtype=bool)})
    >>> Convergence.from_draws(posterior, statistics).converged
    True
    """

    table: pd.DataFrame
    divergences: int
    draw_count: int

    @classmethod
    def from_draws(cls, posterior: xr.Dataset, statistics: xr.Dataset) -> Convergence:
        """Diagnose `posterior`. `statistics` are the sampler's, with `diverging`."""
        labels, values = flatten_posterior(posterior)
        is_variable = np.ptp(values, axis=(1, 2)) > 0
        mixing = pd.DataFrame(asdict(compute_mixing(values)))
        table = labels.join(mixing[is_variable].fillna(np.inf))
        return cls(table, int(statistics["diverging"].sum()), values[0].size)

    @property
    def r_hat(self) -> float:
        """The largest R-hat."""
        return float(self.table["r_hat"].max())

    @property
    def ess(self) -> float:
        """The smallest bulk or tail effective sample size."""
        return float(self.table[["ess_bulk", "ess_tail"]].min(axis=None))

    @property
    def mixed(self) -> bool:
        """Whether `r_hat` is at most 1.01 and `ess` at least 400."""
        return FIT_CRITERION.has_mixed(self)

    @property
    def converged(self) -> bool:
        """Whether the chains have mixed without divergences."""
        return FIT_CRITERION.has_converged(self)

    def __str__(self) -> str:
        summary = (
            f"largest R-hat {self.r_hat:.3f}, smallest ESS {self.ess:,.0f}, "
            f"{self.divergences:,} divergence{'' if self.divergences == 1 else 's'}"
        )
        if self.converged:
            return f"Converged: {summary}."
        return f"Not converged: {summary}. Do not rely on this fit."
