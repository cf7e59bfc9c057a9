"""The leading hypotheses, the grammar and the search diagnostics of a fitted rule learner."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cogfit.analyses.concepts import held_rules
from cogfit.analyses.plots.style import create_grid, escape_label, get_color
from cogfit.analyses.reports.parts import Listing, Panel
from cogfit.analyses.reports.saving import make_file_names
from cogfit.inference.fit import Fit
from cogfit.inference.intervals import compute_interval
from cogfit.models.concepts.learner import Learner
from cogfit.models.concepts.sampler.theory import HypothesisSampler
from cogfit.models.concepts.stimuli import StimulusIndex
from cogfit.models.concepts.theory import RuleLearner
from cogfit.utils.errors import InputError, format_names

DEFAULT_SEQUENCE_COUNT = 4
MAX_FORMULAS = 5
MAX_NAMED_SEQUENCES = 4
LEARNER_PARAMETERS = ("reliability", "memory_decay", "emphasis", "rule_weight")
TYPE_TITLES = {"bool": "Truth values", "object": "Objects", "set": "Sets"}


def _require_rule_learner(fit: Fit) -> RuleLearner:
    if not isinstance(fit.likelihood.theory, RuleLearner):
        raise InputError(f"{fit.name} has no hypotheses to show: it is not a rule learner.")
    return fit.likelihood.theory


def learner_of(fit: Fit) -> Learner:
    """Build a fit's learner at the posterior medians of its group-level parameters.

    Parameters
    ----------
    fit : Fit
        A fit of a rule learner, such as `SimpleBoolean`.

    Returns
    -------
    Learner

    Raises
    ------
    InputError
        If the theory is not a rule learner.

    Examples
    --------
    >>> import cogfit
    >>> from cogfit.models import Search, SimpleBoolean
    >>> theory = SimpleBoolean(search=Search(combinations=5000, steps=0, hypotheses=16))
    >>> design = cogfit.design("piantadosi2010", subjects=4, sets=10, concepts=["blue"])
    >>> data = cogfit.simulate(theory, design, seed=1)
    >>> fit = cogfit.fit(theory, data, seed=1, draws=100, retries=0, progress=False)
    >>> list(learner_of(fit).posterior("blue", top=1))
    ['set', 'formula', 'probability']
    """
    theory = _require_rule_learner(fit)
    if isinstance(theory, HypothesisSampler):
        raise InputError(f"In {fit.name}, beliefs depend on responses: see get_trial_values().")
    grammar = theory.grammar()
    medians: dict[str, Any] = {}
    for model in fit.likelihood.parameter_models:
        if model.name in LEARNER_PARAMETERS:
            draws = fit.draws[model.name].to_numpy() if model.priors else model.get_fixed_values()
            medians[model.name] = np.median(draws.reshape(-1, *model.shape), axis=0)
    return Learner(grammar, StimulusIndex(fit.data), fit.prepared, **medians)


def plot_hypotheses(learner: Learner, sequences: Sequence[str] = ()) -> Figure:
    """Plot the posterior probability of the five leading formulas before each set.

    Parameters
    ----------
    learner : Learner
        From `learner_of(fit)` or `theory.learner(data)`.
    sequences : str or sequence of str, optional
        The sequences to plot, one panel each. By default, four evenly spaced ones.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import cogfit
    >>> from cogfit.models import Search, SimpleBoolean
    >>> theory = SimpleBoolean(search=Search(combinations=5000, steps=0, hypotheses=16))
    >>> design = cogfit.design("piantadosi2010", subjects=4, sets=10, concepts=["blue"])
    >>> plot_hypotheses(theory.learner(design), ["blue"]).axes[0].get_title()
    'blue'
    """
    names = [sequences] if isinstance(sequences, str) else sequences
    if not names:
        all_names = learner.stimuli.sequence_names
        indices = np.linspace(0, len(all_names) - 1, DEFAULT_SEQUENCE_COUNT).astype(int)
        names = [all_names[index] for index in np.unique(indices)]
    figure, grid = create_grid(len(names), 1, 1.9, sharey=True)
    for axes, name in zip(grid, names, strict=True):
        posterior = learner.posterior(name, top=30)
        curves = posterior.pivot_table("probability", "set", "formula", "sum", fill_value=0)
        leaders = (curves.max() + curves.mean()).nlargest(MAX_FORMULAS).index
        for index, formula in enumerate(curves[leaders].idxmax().sort_values().index):
            axes.plot(curves[formula], color=get_color(index), label=escape_label(formula, 64))
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=8)
        axes.set_title(escape_label(name), fontsize=9)
        axes.set(ylim=(0, 1.02), ylabel="Posterior")
        axes.locator_params(axis="x", integer=True)
    grid[-1].set_xlabel("Trial" if learner.stimuli.is_symmetric else "Set")
    return figure


def rule_probabilities(fit: Fit) -> pd.DataFrame:
    """Tabulate each grammar rule's probability among the rules of its type.

    Parameters
    ----------
    fit : Fit
        A fit of a rule learner with `fit_grammar=True`.

    Returns
    -------
    pandas.DataFrame
        One row per `rule`, with its result `type` and the smallest lambda `depth` at which it is
        valid. At that depth: its `unfitted` probability, its posterior `mean`, and the `lower` and
        `upper` end of its 95% interval.

    Raises
    ------
    InputError
        If the theory is not a rule learner, or its grammar is fixed.

    Examples
    --------
    >>> import cogfit
    >>> from cogfit.models import Search, SimpleBoolean
    >>> search = Search(combinations=5000, steps=0, hypotheses=16)
    >>> theory = SimpleBoolean(search=search, fit_grammar=True)
    >>> design = cogfit.design("piantadosi2010", subjects=4, sets=10, concepts=["blue"])
    >>> data = cogfit.simulate(theory, design, seed=1)
    >>> fit = cogfit.fit(theory, data, seed=1, draws=100, retries=0, progress=False)
    >>> list(rule_probabilities(fit))
    ['type', 'rule', 'depth', 'unfitted', 'mean', 'lower', 'upper']
    """
    grammar = _require_rule_learner(fit).grammar()
    if "rule_weight" not in fit.posterior:
        raise InputError(f"{fit.name} has a fixed grammar. Fit it with fit_grammar=True.")
    depths = np.array([production.parent.depth for production in grammar.productions])
    shallowest = pd.Series(depths).groupby(grammar.rule_indices).idxmin().to_numpy()
    weight_draws = grammar.weights * np.exp(fit.draws["rule_weight"].to_numpy())
    draws = np.array([grammar.normalize_weights(weights)[shallowest] for weights in weight_draws])
    lower, upper = compute_interval(draws)
    return pd.DataFrame(
        {
            "type": [rule.result for rule in grammar.rules],
            "rule": grammar.labels,
            "depth": depths[shallowest],
            "unfitted": grammar.probabilities[shallowest],
            "mean": draws.mean(axis=0),
            "lower": lower,
            "upper": upper,
        }
    ).sort_values(["type", "mean"], ascending=[True, False], ignore_index=True)


def plot_grammar(table: pd.DataFrame) -> Figure:
    """Plot each grammar rule's probability before and after fitting, with one panel per type.

    Parameters
    ----------
    table : pandas.DataFrame
        The result of `rule_probabilities`, or some of its rows.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> table = pd.DataFrame({"type": "bool", "rule": ["and", "or"], "unfitted": 0.5})
    >>> table = table.assign(mean=[0.7, 0.3], lower=[0.6, 0.2], upper=[0.8, 0.4])
    >>> plot_grammar(table).axes[0].get_title(loc="left")
    'Truth values'
    """
    groups = list(table.groupby("type"))
    height_ratios = [len(rows) + 1 for _, rows in groups]
    height = 0.17 * sum(height_ratios) / len(groups) + 0.2
    figure, grid = create_grid(len(groups), 1, height, sharex=True, height_ratios=height_ratios)
    for axes, (result_type, rows) in zip(grid, groups, strict=True):
        positions = range(len(rows))
        axes.plot(rows["unfitted"], positions, "|", color="0.4", label="before fitting")
        axes.hlines(positions, rows["lower"], rows["upper"], get_color(0))
        axes.plot(rows["mean"], positions, "o", color=get_color(0), markersize=4, label="fitted")
        axes.set_yticks(positions, [escape_label(rule) for rule in rows["rule"]])
        axes.set(xscale="log", ylim=(len(rows) - 0.3, -0.7))
        axes.set_title(TYPE_TITLES[result_type], fontsize=9, loc="left")
        axes.grid(axis="y", color="0.93")
    grid[0].legend(loc="upper left", frameon=False)
    grid[-1].set_xlabel("Probability of the rule, among those of its type")
    return figure


def _describe_missed_concepts(name: str, max_size: int, report: pd.DataFrame) -> str:
    """Name the sequences on which every hypothesis makes avoidable errors, and the remedies."""
    missed = report[report["fewest_errors"] > report["contradictions"]]
    if missed.empty:
        return ""
    text = (
        f" {name} has no formula of at most max_size={max_size} primitives for the labels of "
        f"{format_names(missed['sequence'], MAX_NAMED_SEQUENCES)}"
    )
    remedy = "Add a primitive that shortens the concept, as in add=['iff'], or raise max_size"
    if (missed["enumerated_size"] == max_size).all():
        return (
            f"{text}, and more doublings cannot find one. {remedy} and the search’s combinations."
        )
    return f"{text}, among those found. {remedy} and the search’s combinations and steps."


def build_search_listing(learners: Mapping[str, Learner]) -> Listing:
    """Tabulate the `search_report` of each named learner, with advice in the caption."""
    reports = {name: learner.search_report() for name, learner in learners.items()}
    table = pd.concat(reports, names=["model"]).reset_index("model")
    summary = table.groupby("model", sort=False).agg(
        sequences=("sequence", "size"),
        error_free=("fewest_errors", lambda errors: (errors == 0).sum()),
        mean_shift=("mean_shift", "mean"),
        largest_shift=("largest_shift", "max"),
    )
    caption = (
        "error_free counts the sequences for which some hypothesis gives every label. A shift is "
        "how far the last doubling of the search moved one set’s predicted probabilities, on "
        "average. Where it passes 0.01, raise search=Search(doublings=...)."
    )
    for name, learner in learners.items():
        caption += _describe_missed_concepts(name, learner.grammar.language.max_size, reports[name])
    return Listing("search", "The search for hypotheses", table, caption, summary.reset_index())


def _build_hypotheses_panel(fit: Fit, learner: Learner, sequences: Sequence[str]) -> Panel:
    caption = (
        "Before each set, at the posterior medians of the group-level parameters. A formula stands "
        "for all that give the same answers on this sequence. x is the object, and S its set."
    )
    if learner.stimuli.is_symmetric:
        caption += " Each trial is a set of one object."
    if "lax_share" in fit.posterior:
        caption += " Only the strict rule learners are shown."
    figure = plot_hypotheses(learner, sequences)
    return Panel("hypotheses", f"Leading hypotheses of {fit.name}", figure, caption)


def build_report_parts(
    fits: Sequence[Fit], sequences: Sequence[str] = ()
) -> Iterator[Panel | Listing]:
    """Plot the first rule learner's hypotheses, held rules, fitted grammars and search results."""
    fits = [fit for fit in fits if isinstance(fit.likelihood.theory, RuleLearner)]
    searched = [fit for fit in fits if not isinstance(fit.likelihood.theory, HypothesisSampler)]
    learners = {fit.name: learner_of(fit) for fit in searched}
    if searched:
        yield _build_hypotheses_panel(searched[0], learners[searched[0].name], sequences)
    yield from held_rules.build_report_parts(fits)
    for fit, stem in zip(fits, make_file_names([fit.name for fit in fits]), strict=True):
        if "rule_weight" in fit.posterior:
            table = rule_probabilities(fit)
            title = f"Which primitives does {fit.name} favour?"
            caption = (
                "Means and 95% intervals. A dot in a rule marks an argument. The bound variables y "
                "and z compete with x only inside lambdas, and their probabilities are for there."
            )
            yield Panel(f"grammar_{stem}", title, plot_grammar(table), caption)
            yield Listing(f"grammar_{stem}", f"The grammar of {fit.name}", table, collapsed=True)
    if searched:
        yield build_search_listing(learners)
