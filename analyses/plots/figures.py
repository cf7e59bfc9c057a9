"""Figures for any theory. The predictive plots of each family come from the registry."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import arviz_plots
import matplotlib.pyplot as plt
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from cogfit.analyses.plots.by_columns import ColumnPlot
from cogfit.analyses.plots.grouping import Predictions, align_trials, get_predicted_table
from cogfit.analyses.plots.registry import get_family_plots
from cogfit.analyses.plots.style import FIGURE_WIDTH, escape_label, register_notebook_hook
from cogfit.analyses.reports.parts import Panel
from cogfit.datasets.catalog.registry import convert_to_table
from cogfit.datasets.table import Table
from cogfit.inference.comparison.outcomes import require_same_choices
from cogfit.inference.comparison.ranking import Comparison
from cogfit.inference.diagnostics.convergence import name_scalars
from cogfit.inference.fit import Fit, require_same_data
from cogfit.inference.prediction.measures import Measure
from cogfit.inference.prediction.prior import prior_predictive
from cogfit.models.theory import Theory
from cogfit.utils.errors import InputError, make_unknown_name_error

MAX_TRACES = 10


def draw_panels(predictions: Predictions) -> Iterator[Panel]:
    """Draw the predictive plots of the table's family lazily, the main one first."""
    family = get_family_plots(get_predicted_table(predictions))
    return family.draw_panels(align_trials(predictions))


def _draw_figure(
    predictions: Predictions,
    which: str | None,
    by: str | Sequence[str] | None,
    measure: Measure | None,
    bins: int | None,
) -> Figure:
    if by is None and measure is None and bins is None:
        return _select_figure(predictions, which)
    if which is not None:
        raise InputError(
            f"which={which!r} names a default plot, which takes no `by`, `measure` or `bins`. "
            "Omit either."
        )
    predictions = align_trials(predictions)
    theories = [predictive.likelihood.theory for predictive in predictions.values()]
    tables = [predictive.data for predictive in predictions.values()]
    columns = [] if by is None else by
    plot = ColumnPlot.from_request(
        theories, tables, columns, "share" if measure is None else measure, bins
    )
    return plot.draw_figure(predictions)


def _select_figure(predictions: Predictions, which: str | None) -> Figure:
    available_names = []
    for panel in draw_panels(predictions):
        name = panel.name.removeprefix("ppc_")
        if which is None or name == which:
            return panel.figure
        available_names.append(name)
        plt.close(panel.figure)
    raise make_unknown_name_error("plot of these data:", which, available_names)


def plot_ppc(
    fits: Fit | Sequence[Fit],
    which: str | None = None,
    *,
    by: str | Sequence[str] | None = None,
    measure: Measure | None = None,
    bins: int | None = None,
    data: Table | pd.DataFrame | None = None,
    new_subjects: bool = False,
    draws: int | None = None,
    seed: int | None = None,
) -> Figure:
    """Plot the observed responses against each fit's 95% posterior predictive intervals.

    Parameters
    ----------
    fits : Fit or sequence of Fit
        Fits to one table.
    which : str, optional
        The name of a report's `ppc_*.png`, such as "subject". By default, the family's main plot.
    by : str or sequence of str, optional
        Columns for a plot of your own. The first is the x axis, and the others are panels.
    measure : {"share", "accuracy", "rt", "rt_quantiles"} or callable, optional
        What that plot shows, as in `Fit.predict`. By default, "share".
    bins : int, optional
        The number of bins for each numeric column of `by` that has more values than this.
    data : Table or pandas.DataFrame, optional
        New trials, which need no responses. By default, the fitted ones.
    new_subjects : bool, default False
        Draw every subject from the population.
    draws : int, optional
        The number of simulated experiments. By default 100 to 500, by the table's size.
    seed : int, optional
        By default, that of each fit.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import cogfit
    >>> data = cogfit.datasets.load("example")
    >>> fit = cogfit.fit(cogfit.models.Luce(pooled=True), data, seed=1, progress=False)
    >>> cogfit.plot_ppc(fit, draws=20).get_supxlabel()
    'Stimulus'
    >>> cogfit.plot_ppc(fit, by="subject", measure="accuracy", draws=20).get_supylabel()
    'Share correct'
    """
    fits = [fits] if isinstance(fits, Fit) else fits
    is_mixed = len({fit.timed for fit in fits}) > 1
    (require_same_choices if is_mixed else require_same_data)(fits)
    predictions = {
        fit.name: fit.predictive(data, new_subjects=new_subjects, draws=draws, seed=seed)
        for fit in fits
    }
    return _draw_figure(predictions, which, by, measure, bins)


def plot_prior(
    theories: Theory | Sequence[Theory],
    data: Table | pd.DataFrame,
    which: str | None = None,
    *,
    by: str | Sequence[str] | None = None,
    measure: Measure | None = None,
    bins: int | None = None,
    seed: int = 0,
) -> Figure:
    """Plot each theory's 95% prior predictive intervals for a design.

    Parameters
    ----------
    theories : Theory or sequence of Theory
    data : Table or pandas.DataFrame
        The trials. Their responses, if any, are plotted but do not affect the intervals.
    which : str, optional
        The name of a report's `ppc_*.png`, such as "subject". By default, the family's main plot.
    by, measure, bins : optional
        A plot of your own, as in `plot_ppc`.
    seed : int, default 0
        The seed of the prior draws and the simulations.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import cogfit
    >>> figure = cogfit.plot_prior(cogfit.models.Luce(), cogfit.datasets.load("example"))
    >>> figure.get_supylabel()
    'Share of choices'
    """
    theories = [theories] if isinstance(theories, Theory) else theories
    table = convert_to_table(data)
    predictions = {theory.title: prior_predictive(theory, table, seed=seed) for theory in theories}
    return _draw_figure(predictions, which, by, measure, bins)


@contextmanager
def _apply_arviz_style() -> Iterator[None]:
    # Load the backend now. A notebook's enables interactive mode, which `rc_context` would revert.
    plt.draw_if_interactive()
    with (
        plt.rc_context({"font.size": 9, "axes.spines.top": False, "axes.spines.right": False}),
        warnings.catch_warnings(action="ignore", category=FutureWarning),
    ):
        # The verdict reports a low ESS already.
        warnings.filterwarnings("ignore", "At least one parameter has an ESS")
        yield


def _make_figure_kwargs(height: float) -> dict[str, object]:
    return {"figsize": (FIGURE_WIDTH, height), "figsize_units": "inches", "layout": "constrained"}


def plot_compare(comparison: Comparison) -> Figure:
    """Plot each theory's difference in ELPD from the best theory.

    Thick bars span one clustered standard error, and thin bars the 95% interval.

    Parameters
    ----------
    comparison : Comparison
        The result of `cogfit.compare` or `cogfit.cross_validate`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import cogfit
    >>> from cogfit.models import Luce
    >>> data = cogfit.datasets.load("example")
    >>> theories = [Luce(pooled=True), Luce(pooled=True, bias=True)]
    >>> fits = [cogfit.fit(theory, data, seed=1, progress=False) for theory in theories]
    >>> cogfit.plot_compare(cogfit.compare(fits, progress=False)).savefig("comparison.png")
    """
    table = pd.DataFrame(comparison).rename(columns={"diff_se": "dse"})
    table.index = pd.Index([escape_label(name, 48) for name in table["model"]])
    with _apply_arviz_style():
        collection = arviz_plots.plot_compare(
            table,
            backend="matplotlib",
            figure_kwargs=_make_figure_kwargs(1 + 0.36 * len(table)),
            visuals={"title": False, "error_bar": {"width": 3}},
        )
    figure = register_notebook_hook(collection.viz["figure"].item())
    axes = figure.axes[0]
    axes.hlines(range(len(table), 0, -1), table["diff_lower"], table["diff_upper"], "black", lw=0.8)
    axes.set(
        xlabel="Expected log predictive density, less the best theory’s",
        ylim=(0.4, len(table) + 0.6),
    )
    return figure


def plot_posterior(fit: Fit) -> Figure:
    """Plot each chain's density and trace for the first `MAX_TRACES` group-level parameters."""
    names, values = name_scalars(fit.posterior[fit.group_level])
    varying = [(name, draws) for name, draws in zip(names, values, strict=True) if draws.std() > 0]
    # A slash would denote a group of the DataTree.
    variables = {
        escape_label(name, 50).replace("/", "∕"): (("chain", "draw"), draws)
        for name, draws in varying[:MAX_TRACES]
    }
    coords = {dim: fit.posterior[dim] for dim in ("chain", "draw")}
    groups = {"posterior": xr.Dataset(variables, coords), "sample_stats": fit.sample_stats}
    with _apply_arviz_style():
        collection = arviz_plots.plot_trace_dist(
            xr.DataTree.from_dict(groups),
            backend="matplotlib",
            figure_kwargs=_make_figure_kwargs(0.3 + 1.2 * len(variables)),
            compact=False,
            visuals={"trace": {"width": 0.4}, "xlabel_trace": False},
        )
    return register_notebook_hook(collection.viz["figure"].item())
