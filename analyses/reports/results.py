"""The report of a fit or a comparison."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from cogfit.analyses.plots import figures
from cogfit.analyses.plots.by_columns import (
    ColumnPlot,
    PlotColumns,
    define_report_plots,
    draw_report_plots,
)
from cogfit.analyses.plots.effects import plot_effects
from cogfit.analyses.plots.registry import get_family_plots
from cogfit.analyses.reports import subjects
from cogfit.analyses.reports.document import Report
from cogfit.analyses.reports.parts import Listing, Panel
from cogfit.analyses.reports.recovery import build_recovery_report
from cogfit.analyses.reports.saving import make_file_names, save_fits_on_error
from cogfit.analyses.reports.trial_values import build_trial_value_listings
from cogfit.inference.comparison.ranking import Comparison, compare
from cogfit.inference.fit import Fit
from cogfit.inference.recovery_results import Recovery
from cogfit.utils.errors import InputError, format_names
from cogfit.utils.progress import show_progress

DISPLAYED_MISS_COUNT = 5
# With more fits than this, their longer tables are collapsed.
MAX_EXPANDED_FITS = 4


def report(
    results: Fit | Sequence[Fit] | Comparison | Recovery,
    folder: str | os.PathLike[str],
    *,
    cross_validation: Comparison | None = None,
    plot_by: PlotColumns = (),
) -> Path:
    """Write a self-contained HTML report, with its figures, tables and fits as separate files.

    Parameters
    ----------
    results : Fit, sequence of Fit, Comparison or Recovery
        Several fits are compared first.
    folder : str or path-like
        The output directory, which is created if needed. Results already in it move to its
        subdirectory `earlier`. If the report fails, the fits are saved to `rescued`.
    cross_validation : Comparison, optional
        A result of `cogfit.cross_validate` to include with the fits.
    plot_by : sequence, optional
        Each entry is a column, or a list of columns as `plot_ppc` takes them. It adds figures of
        shares, accuracy and times, as far as those apply.

    Returns
    -------
    pathlib.Path
        The path of `report.html`.

    Examples
    --------
    >>> import cogfit
    >>> data = cogfit.datasets.load("example")
    >>> fit = cogfit.fit(cogfit.models.Luce(pooled=True), data, seed=1, progress=False)
    >>> cogfit.report(fit, "results").as_posix()
    'results/report.html'
    """
    if isinstance(results, Recovery):
        if plot_by:
            raise InputError("`plot_by` needs fits, and a recovery has none. Omit it.")
        return build_recovery_report(results).write(folder)
    comparison = None
    if isinstance(results, Comparison):
        comparison = results
    else:
        fits = [results] if isinstance(results, Fit) else list(results)
        if len(fits) != 1:
            comparison = compare(fits)
    if comparison is not None:
        fits = comparison.fits
    with show_progress("Writing the report", None, only_if_slow=True):
        with save_fits_on_error(fits, folder):
            theories = [fit.theory for fit in fits]
            plots = define_report_plots(theories, [fit.data for fit in fits], plot_by)
            document = _build_report(fits, comparison, cross_validation, plots)
        return document.write(folder)


def _build_report(
    fits: Sequence[Fit],
    comparison: Comparison | None,
    cross_validation: Comparison | None,
    plots: Sequence[ColumnPlot],
) -> Report:
    parts: list[Panel | Listing] = []
    if comparison is None:
        data = fits[0].data
        title = f"{fits[0].name} on {data.name}"
        conclusion = _format_estimates(fits[0])
    else:
        data = comparison.pointwise_elpd.data
        title = f"Which theory predicts {data.name} best?"
        conclusion = comparison.conclusion
        parts += build_comparison_parts(comparison)
    if cross_validation is not None:
        parts += build_comparison_parts(cross_validation, "cross_validation", "Cross-validation")
        conclusion += f" Cross-validation: {cross_validation.conclusion}"
    if fits:
        parts += _build_check_parts(fits, plots)
        parts += build_fit_listings(fits)
        parts += build_trial_value_listings(fits)
    if data.simulated:
        conclusion = f"These data are simulated. {conclusion}"
    document = Report(title=title, conclusion=conclusion, notes=[str(data)], parts=parts, fits=fits)
    if comparison is None or comparison.subjects is None:
        return document
    return replace(document, methods=subjects.METHODS, citations=subjects.REFERENCES)


def _format_estimates(fit: Fit) -> str:
    """State the scalar group-level estimates, if the fit converged, and then its conclusion."""
    summary = fit.summary()
    group_level = summary[summary["parameter"].isin(fit.group_level)]
    scalars = group_level.drop_duplicates("parameter", keep=False)
    if "term" in scalars:
        terms = scalars["term"].map(lambda term: f"[{term}]" if term else "")
        scalars = scalars.assign(parameter=scalars["parameter"] + terms)
    if scalars.empty or not fit.converged:
        return fit.conclusion
    clauses = (
        f"{row.parameter} is {row.mean:.3g} (95% interval {row.lower:.3g} to {row.upper:.3g})"
        for row in scalars.itertuples()
    )
    return f"The estimate of {'; of '.join(clauses)}. {fit.conclusion}"


def build_comparison_parts(
    comparison: Comparison, name: str = "comparison", title: str = "Comparison"
) -> Iterator[Panel | Listing]:
    """Plot and tabulate `comparison`, and tabulate it by condition, subject and concept."""
    data = comparison.pointwise_elpd.data
    table = pd.DataFrame(comparison)
    caption = "Further right is better. Thick bars are one standard error, thin bars 95% intervals."
    yield Panel(
        name,
        title,
        figures.plot_compare(comparison),
        f"{caption} {comparison.pointwise_elpd.scope}",
    )
    caption = (
        "elpd is the expected log predictive density; higher is better. weight is each theory’s "
        "share in the mixture that predicts best, not the probability that it is true. A "
        "predictive_p under 0.05 means that the theory does not fit."
    )
    hidden = ["refitted", "max_pareto_k", "waic_reliable"]
    if comparison.subjects:
        caption += " elpd_subject scores all responses of a new subject jointly."
        hidden += ["elpd_waic", "p_loo", "diff_lower", "diff_upper"]
    elif "waic_reliable" in table and not table["waic_reliable"].all():
        names = format_names(table["model"][~table["waic_reliable"]])
        caption += f" WAIC is unreliable for {names}."
    excerpt = table.drop(columns=hidden, errors="ignore").round({"weight": 2})
    yield Listing(name, title, table, caption, excerpt)
    if comparison.subjects:
        yield from subjects.build_mixture_parts(comparison.subjects)
    for column in ("condition", "subject", "concept"):
        if column in data:
            yield Listing(
                f"{name}_by_{column}",
                f"{title} by {column}",
                comparison.by(column),
                "Below zero, the reference predicts better.",
                collapsed=column != "condition",
            )


def _build_check_parts(
    fits: Sequence[Fit], plots: Sequence[ColumnPlot]
) -> Iterator[Panel | Listing]:
    data = fits[0].data
    predictions = {fit.name: fit.predictive() for fit in fits}
    yield from figures.draw_panels(predictions)
    yield from draw_report_plots(plots, predictions)
    stems = make_file_names(fit.name for fit in fits)
    for fit, stem in zip(fits, stems, strict=True):
        if not fit.effects().empty:
            caption = (
                "The median subject’s value with its 95% interval. Other numeric predictors are at "
                "their means, and other factors are averaged."
            )
            yield Panel(f"effects_{stem}", f"Effects in {fit.name}", plot_effects(fit), caption)
    yield from get_family_plots(data).build_report_parts(fits)
    prior = next(figures.draw_panels({fit.name: fit.prior_predictive() for fit in fits}))
    caption = "As the first predictive check, with parameters drawn from the priors alone."
    yield replace(prior, name="prior_predictive", title="Before the data", caption=caption)
    for fit, stem in zip(fits, stems, strict=True):
        caption = "Left, the posterior; right, the draws in order. The chains should overlap."
        title = f"Posterior and convergence of {fit.name}"
        yield Panel(f"posterior_{stem}", title, figures.plot_posterior(fit), caption)


def build_fit_listings(fits: Sequence[Fit]) -> Iterator[Listing]:
    """Tabulate predictive checks, estimates, contrasts, priors and prior sensitivity."""
    collapsed = len(fits) > MAX_EXPANDED_FITS

    def stack_tables(get_table: Callable[[Fit], pd.DataFrame]) -> pd.DataFrame:
        tables = {fit.name: get_table(fit) for fit in fits}
        table = pd.concat(tables, names=["model"]).reset_index("model").reset_index(drop=True)
        labels = table.select_dtypes(exclude="number").fillna("")
        return labels.loc[:, labels.ne("").any()].join(table.select_dtypes("number"))

    checks = stack_tables(lambda fit: fit.predictive_check.table)
    if len(checks):
        caption = (
            f"The {DISPLAYED_MISS_COUNT} largest misses of each theory. lower and upper hold 95% "
            "of repeats of the experiment, z is the miss in their SDs, and p is adjusted for the "
            "number of summaries."
        )
        largest_misses = checks.groupby("model", sort=False).head(DISPLAYED_MISS_COUNT)
        ordered = checks.sort_values("z", key=abs, ascending=False, kind="stable")
        title = "Where does each theory miss?"
        yield Listing(
            "predictive_checks", title, ordered, caption, largest_misses, collapsed=collapsed
        )
    estimates = stack_tables(Fit.summary)
    group_level_names = {name for fit in fits for name in fit.group_level}
    group = estimates[estimates["parameter"].isin(group_level_names)]
    excerpt = group.loc[:, (group.notna() & group.ne("")).any()].round(
        {"ess_bulk": 0, "ess_tail": 0}
    )
    caption = (
        "Group-level values on their natural scale, with 95% intervals. Spreads and coefficients "
        "are on the link scale that the table of priors gives."
    )
    yield Listing("parameters", "Estimates", estimates, caption, excerpt)
    reliability = stack_tables(Fit.reliability)
    if len(reliability):
        caption = (
            "reliability is the share of the variance between subjects that their estimates "
            "capture. Below 0.7, the estimates are too noisy to rank subjects, and their "
            "correlations with other measures are weakened. SDs are on the link scale."
        )
        title = "Can this task measure differences between subjects?"
        yield Listing("reliability", title, reliability, caption, collapsed=collapsed)
    contrasts = stack_tables(Fit.contrasts)
    if len(contrasts):
        caption = "p_positive is the posterior probability that the difference is above zero."
        yield Listing("contrasts", "Do the parameters differ?", contrasts, caption)
    bayes_factors = stack_tables(Fit.bayes_factors)
    if len(bayes_factors):
        caption = (
            "Savage–Dickey ratios. Above 1 favors the term, and below 1 its absence. A prior twice "
            "as wide about halves the factor for each coefficient that the data determine well."
        )
        yield Listing("bayes_factors", "Does each term matter?", bayes_factors, caption)
    yield Listing("priors", "Priors", stack_tables(lambda fit: fit.priors), collapsed=collapsed)
    caption = (
        "How far the posterior moves when the prior, or the likelihood, is raised to a power near "
        "one. A value above 0.05 under `prior` means that the prior matters."
    )
    table = stack_tables(Fit.prior_sensitivity)
    yield Listing("prior_sensitivity", "Do the priors matter?", table, caption, collapsed=collapsed)
