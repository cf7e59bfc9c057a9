"""A fitted theory, and what can be asked of it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.utils import ELPDDataLOO

from cogfit.datasets.catalog.registry import convert_to_table
from cogfit.datasets.table import Table
from cogfit.inference import export
from cogfit.inference.diagnostics.bounds import ActiveBound, find_active_bounds
from cogfit.inference.diagnostics.convergence import Convergence, compute_relative_ess
from cogfit.inference.diagnostics.verdict import format_verdict
from cogfit.inference.estimates import summarize_posterior, tabulate_contrasts
from cogfit.inference.prediction.measures import Measure
from cogfit.inference.prediction.new_data import apply_to_new_data
from cogfit.inference.prediction.predictive import Predictive, get_default_draw_count
from cogfit.inference.prediction.predictive_check import PredictiveCheck, run_predictive_check
from cogfit.inference.prediction.prior import draw_from_prior, make_predictive
from cogfit.inference.prediction.trial_values import DEFAULT_DRAW_COUNT, tabulate_trial_values
from cogfit.inference.record import DerivedResults, FitRecord
from cogfit.inference.regression.bayes_factors import tabulate_bayes_factors
from cogfit.inference.regression.effects import tabulate_effects
from cogfit.inference.scoring.criteria import summarize_loo, summarize_waic
from cogfit.inference.scoring.scores import Scores, stack_chains
from cogfit.inference.storage.netcdf import read_fit_file, write_fit_file
from cogfit.inference.subjects.reliability import tabulate_reliability
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.parameters.terms import get_variable_name
from cogfit.models.theory import Theory, parse_theory
from cogfit.utils.errors import InputError


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(FitRecord):
    """A theory's posterior on a table. `cogfit.fit` and `cogfit.load` return it.

    Attributes
    ----------
    name : str
        The theory's name in tables and plots.
    data : Table
        The fitted trials.
    posterior : xarray.Dataset
        The draws, by chain.
    priors : pandas.DataFrame
        The theory's `describe(data)` at the time of the fit.
    seed : int
        The seed that gives these draws.

    Examples
    --------
    >>> import cogfit
    >>> from cogfit.models import Luce
    >>> data = cogfit.datasets.load("example")
    >>> fit = cogfit.fit(Luce(pooled=True), data, seed=1, progress=False)
    >>> fit.converged, fit.summary()["mean"].round(1).item()
    (True, 0.9)
    """

    # Values of the cached properties that are known already.
    computed: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        vars(self).update(self.computed)

    @cached_property
    def theory(self) -> Theory:
        """The theory, with its automatic options decided."""
        return parse_theory(self.spec)

    @cached_property
    def likelihood(self) -> Likelihood[Theory]:
        """The theory on the table, under the priors of the fit."""
        theory = self.theory.settle_on_table(self.data)
        models = theory.resolve_parameters(self.data, self.fitted_priors)
        return Likelihood(theory, self.data, self.prepared, models)

    @cached_property
    def draws(self) -> xr.Dataset:
        """The posterior with its chains joined."""
        return stack_chains(self.posterior)

    @cached_property
    def convergence(self) -> Convergence:
        """R-hat, effective sample sizes and divergences."""
        return Convergence.from_draws(self.posterior, self.sample_stats)

    @property
    def converged(self) -> bool:
        """Whether every R-hat and effective sample size passes, and no transition diverged."""
        return self.convergence.converged

    @cached_property
    def scores(self) -> Scores:
        """The pointwise LOO and WAIC."""
        return Scores.from_draws(self.likelihood, self.draws, compute_relative_ess(self.posterior))

    @cached_property
    def active_bounds(self) -> list[ActiveBound]:
        """The bounds against which the posterior piles up."""
        return find_active_bounds(self.likelihood, self.draws) if self._has_theory_class() else []

    @cached_property
    def verdict(self) -> str:
        """Whether to trust the sampling and the estimates, and what to do next."""
        return format_verdict(
            self.likelihood,
            self.posterior,
            self.sampling,
            self.convergence,
            self.scores,
            self.active_bounds,
        )

    @cached_property
    def predictive_check(self) -> PredictiveCheck:
        """The omnibus posterior predictive check: its `p`, and a `table` of summaries."""
        if not self._has_theory_class():
            return PredictiveCheck.make_empty()
        return run_predictive_check(self.predictive())

    @property
    def conclusion(self) -> str:
        """The verdict, and whether the theory fits."""
        return f"{self.verdict} {self.predictive_check.format_conclusion(self.name)}"

    @property
    def group_level(self) -> list[str]:
        """The variables of the posterior that have priors of their own."""
        return list(dict.fromkeys(map(get_variable_name, self.fitted_priors)))

    def summary(self) -> pd.DataFrame:
        """Tabulate every estimate on its natural scale.

        Returns
        -------
        pandas.DataFrame
            One row per number: its `mean` and `sd`, the `lower` and `upper` end of its central 95%
            interval, `r_hat`, `ess_bulk` and `ess_tail`.
        """
        return summarize_posterior(self.posterior, self.convergence)

    def contrasts(self) -> pd.DataFrame:
        """Tabulate differences in the group-level parameters, on their natural scale.

        Returns
        -------
        pandas.DataFrame
            One row per pair of conditions, or of the levels of a formula's factor. A numeric
            predictor has one row, between the ends of its range. `p_positive` is the posterior
            probability that the difference is above zero.
        """
        return tabulate_contrasts(self.likelihood, self.posterior)

    def effects(self) -> pd.DataFrame:
        """Tabulate each parameter against each predictor of its formula, on its natural scale.

        Other predictors are at their means, and random effects at 0.

        Returns
        -------
        pandas.DataFrame
            The `mean`, `lower` and `upper` at each `value` of the `predictor`. `given` states the
            value of a predictor with which it interacts, and is empty for the average.
        """
        return tabulate_effects(self.likelihood, self.draws)

    def bayes_factors(self) -> pd.DataFrame:
        """Test each fixed term of the formulas against its absence, by the Savage–Dickey ratio.

        Returns
        -------
        pandas.DataFrame
            A `bayes_factor` above 1 favors the term. It depends on the term's `prior`, and is
            capped at 1,000. `method` says how the posterior density at 0 was estimated.
        """
        return tabulate_bayes_factors(self.likelihood.parameter_models, self.draws)

    def reliability(self) -> pd.DataFrame:
        """Measure how well the subjects' estimates of each parameter capture their differences.

        Returns
        -------
        pandas.DataFrame
            One row per parameter, or term of a formula, that varies by subject. On the link scale,
            `sd_of_estimates` is the SD of the subjects' posterior means, and `error_sd` their
            typical posterior SD. `reliability` is the first one's share of the two variances.
        """
        return tabulate_reliability(self.likelihood, self.draws)

    def prior_sensitivity(self) -> pd.DataFrame:
        """Measure how far each group-level estimate moves under power-scaling.

        Returns
        -------
        pandas.DataFrame
            The sensitivity to the `prior` and to the `likelihood`, and a `diagnosis`.
        """
        return export.compute_prior_sensitivity(
            self.likelihood, self.posterior, self.scores.total, self.active_bounds
        )

    def pointwise(self) -> pd.DataFrame:
        """Tabulate LOO, WAIC and Pareto k for one response of each scored row.

        Returns
        -------
        pandas.DataFrame
            Indexed like `data.rows`.
        """
        return self.scores.rows.copy()

    def loo(self) -> ELPDDataLOO:
        """Estimate the predictive accuracy of single responses by PSIS-LOO.

        Returns
        -------
        arviz_stats.utils.ELPDDataLOO
            As ArviZ's `loo` would give it.
        """
        return summarize_loo(self.scores)

    def waic(self) -> pd.Series:
        """Estimate the predictive accuracy of single responses by WAIC.

        Returns
        -------
        pandas.Series
            `elpd`, its standard error `se`, and the effective number of parameters `p`.

        Warns
        -----
        UserWarning
            If WAIC is unreliable, because some response has a large influence.
        """
        return summarize_waic(self.scores)

    def predict(
        self,
        data: Table | pd.DataFrame | None = None,
        *,
        by: str | Sequence[str] | None = None,
        measure: Measure = "share",
        bins: int | None = None,
        new_subjects: bool = False,
        draws: int | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """Tabulate a measure, observed and predicted, in groups of trials.

        Parameters
        ----------
        data : Table or pandas.DataFrame, optional
            New trials, which need no responses. By default, the fitted ones.
        by : str or sequence of str, optional
            The columns to group by. By default, the distinct trials, pooled over subjects.
        measure : {"share", "accuracy", "rt", "rt_quantiles"} or callable, default "share"
            Each response's share, the share of correct responses, the median time, five quantiles
            of time, or a function from a DataFrame with one row per trial to a number.
        bins : int, optional
            The number of bins for each numeric column of `by` that has more values than this. By
            default, a column with over 30 values gets 8.
        new_subjects : bool, default False
            Draw every subject from the population. Unknown subjects always are.
        draws : int, optional
            The number of simulated experiments. By default 100 to 500, by the table's size.
        seed : int, optional
            By default, that of the fit.

        Returns
        -------
        pandas.DataFrame
            `observed`, `predicted`, and the `lower` and `upper` end of the 95% interval for a
            repeat of those `trials`.

        Examples
        --------
        >>> import cogfit
        >>> data = cogfit.datasets.load("example")
        >>> fit = cogfit.fit(cogfit.models.Luce(pooled=True), data, seed=1, progress=False)
        >>> fit.predict(by="condition")["response"].tolist()
        ['A', 'B', 'C', 'D', 'A', 'B']
        """
        predictive = self.predictive(data, new_subjects=new_subjects, draws=draws, seed=seed)
        return predictive.table(by, measure, bins=bins)

    def predictive(
        self,
        data: Table | pd.DataFrame | None = None,
        *,
        new_subjects: bool = False,
        draws: int | None = None,
        seed: int | None = None,
    ) -> Predictive:
        """Simulate trials from the posterior.

        Parameters
        ----------
        data, new_subjects, draws, seed
            As in `predict`.

        Returns
        -------
        Predictive
        """
        seed = self.seed if seed is None else seed
        available_count = self.draws.sizes["draw"]
        count = min(draws or get_default_draw_count(self.likelihood), available_count)
        thinned = self.draws.isel(draw=(2 * np.arange(count) + 1) * available_count // (2 * count))
        if data is None and not new_subjects:
            return make_predictive(self.likelihood, thinned, seed)
        table = self.data if data is None else convert_to_table(data, like=self.data)
        likelihood, values = apply_to_new_data(self.likelihood, thinned, table, seed, new_subjects)
        return Predictive(likelihood, values, seed)

    def get_trial_values(
        self, data: Table | pd.DataFrame | None = None, *, draws: int = DEFAULT_DRAW_COUNT
    ) -> pd.DataFrame:
        """Tabulate the theory's latent quantities on each trial, such as prediction errors.

        Parameters
        ----------
        data : Table or pandas.DataFrame, optional
            New trials. By default, the fitted ones.
        draws : int, default 400
            The number of posterior draws to summarize.

        Returns
        -------
        pandas.DataFrame
            Indexed like `data.rows`, scored or not. A value has its posterior mean under `NAME`,
            and its 95% interval under `NAME_lower` and `NAME_upper`. A vector has such columns
            for each `NAME_LABEL`. For a categorical value, such as a held rule, `NAME` is the most
            probable alternative, and the three columns are those of `NAME_probability`.

        Raises
        ------
        InputError
            If the theory has no trial values.
        """
        return tabulate_trial_values(self.predictive(data, draws=draws))

    def prior_predictive(self) -> Predictive:
        """Simulate the fitted trials from the priors.

        Returns
        -------
        Predictive
        """
        prior = draw_from_prior(self.likelihood, get_default_draw_count(self.likelihood), self.seed)
        return make_predictive(self.likelihood, prior, self.seed)

    def to_arviz(self, *, trials: bool = True) -> xr.DataTree:
        """Convert to a tree for ArviZ's functions.

        Parameters
        ----------
        trials : bool, default True
            Include the draws × trials groups: `log_likelihood`, `posterior_predictive`,
            `prior_predictive` and `observed_data`.

        Returns
        -------
        xarray.DataTree
            It also has `posterior`, `sample_stats` and, if the theory's class is defined, `prior`
            and `log_prior`.
        """
        groups = {"posterior": self.posterior.copy(), "sample_stats": self.sample_stats.copy()}
        if trials or self._has_theory_class():
            groups |= export.build_prior_groups(self.likelihood, self.posterior, self.seed)
        if trials:
            prior = groups["prior"]
            groups |= export.build_trial_groups(self.likelihood, self.posterior, prior, self.seed)
        return xr.DataTree.from_dict(groups)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the fit, with its trials, to one netCDF file: whole or not at all.

        Parameters
        ----------
        path : str or path-like

        Returns
        -------
        pathlib.Path
        """
        results = DerivedResults(
            scores=self.scores,
            verdict=self.verdict,
            active_bounds=self.active_bounds or None,
            predictive_check=None if self.predictive_check.table.empty else self.predictive_check,
        )
        write_fit_file(self, results, Path(path))
        return Path(path)

    def replace_scores(self, scores: Scores) -> Fit:
        """Copy the fit with other `scores`, keeping the results that do not depend on them."""
        names = ("theory", "likelihood", "convergence", "active_bounds", "predictive_check")
        computed = {name: value for name, value in vars(self).items() if name in names}
        return replace(self, computed=computed | {"scores": scores})

    def _has_theory_class(self) -> bool:
        """False for a loaded fit of a user's theory whose class is not defined."""
        try:
            return bool(self.theory)
        except InputError:
            return False

    def __repr__(self) -> str:
        return f"{self.name} on {self.data.name} ({self.data.trials:,} trials)\n{self.conclusion}"


def load(path: str | os.PathLike[str]) -> Fit:
    """Open a saved fit.

    Parameters
    ----------
    path : str or path-like
        A file from `Fit.save`, of this release or any earlier one.

    Returns
    -------
    Fit
        Its estimates and LOO need nothing but the file. Predictions need the theory's class.

    Examples
    --------
    >>> import cogfit
    >>> data = cogfit.datasets.load("example")
    >>> fit = cogfit.fit(cogfit.models.Luce(pooled=True), data, seed=1, progress=False)
    >>> cogfit.load(fit.save("luce.nc")).seed
    1
    """
    record, results = read_fit_file(Path(path))
    computed = {name: value for name, value in vars(results).items() if value is not None}
    return Fit(**vars(record), computed=computed)


def require_same_data(fits: Sequence[Fit]) -> Table:
    """Return the first fit's table. The fits may differ in the columns that they read."""
    data = fits[0].data
    for fit in fits[1:]:
        if fit.data is data:
            continue
        if _hash_shared_content(data, fit.data) != _hash_shared_content(fit.data, data):
            raise InputError(
                f"{fits[0].name} and {fit.name} were fitted to different data, or to the same "
                "rows in another order. Fit both to one table."
            )
    return data


def _hash_shared_content(table: Table, other: Table) -> str:
    """The fingerprint of the columns and extras that both have, and of the clustering column."""
    columns = [name for name in table.rows if name in other or name == table.cluster]
    extras = {name: rows for name, rows in table.extras.items() if name in other.extras}
    return replace(table, rows=table.rows[columns], extras=extras).compute_fingerprint()
