"""Each subject's likely rule over time, under the hypothesis sampler."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cogfit.analyses.plots.style import create_grid, escape_label, get_color
from cogfit.analyses.reports.parts import Listing, Panel
from cogfit.analyses.reports.saving import make_file_names
from cogfit.datasets.sequences import find_sequences
from cogfit.inference.fit import Fit
from cogfit.models.concepts.sampler.theory import HypothesisSampler
from cogfit.models.likelihood.cells import Likelihood
from cogfit.utils.errors import InputError

MAX_PANELS = 4
MAX_PLOTTED_RULES = 6
OTHER_RULES = "other rules"
MAX_MARKER_AREA = 40
REPORT_DRAW_COUNT = 40
DISPLAYED_ROW_COUNT = 12


def _split_sequences(values: pd.DataFrame) -> tuple[list[tuple[dict, pd.DataFrame]], str]:
    """Return each sequence's keys and rows, one per trial or set, and the column of their order."""
    if "held_rule" not in values:
        raise InputError(
            "`values` has no column 'held_rule'. Pass the get_trial_values() of a fit of "
            "hypothesis-sampler."
        )
    is_concept = "set" in values and "object" in values
    order = "set" if is_concept else "trial"
    names = ("subject", "condition", "concept", "list") if is_concept else ("subject", "problem")
    keys = [name for name in names if name in values]
    # The last row of a set is conditioned on all of its responses.
    rows = values.drop_duplicates([*keys, order], keep="last").sort_values(order)
    if not keys:
        return [({}, rows)], order
    groups = rows.groupby(keys, observed=True, dropna=False)
    return [(dict(zip(keys, key, strict=True)), group) for key, group in groups], order


def tabulate_held_rules(values: pd.DataFrame) -> pd.DataFrame:
    """List the runs of trials, or of sets, with the same most probable rule.

    Parameters
    ----------
    values : pandas.DataFrame
        The `get_trial_values()` of a fit of `HypothesisSampler`, or some of its rows.

    Returns
    -------
    pandas.DataFrame
        One row per run, with the columns that identify its sequence, its `first` and `last` trial
        or set, the `rule`, and that rule's mean `probability`.

    Examples
    --------
    >>> rules = ["no rule", "A if size(x) == 1", "A if size(x) == 1"]
    >>> values = pd.DataFrame({"subject": "p1", "trial": [1, 2, 3], "held_rule": rules})
    >>> tabulate_held_rules(values.assign(held_rule_probability=[0.3, 0.6, 0.8]))
      subject  first  last               rule  probability
    0      p1      1     1            no rule          0.3
    1      p1      2     3  A if size(x) == 1          0.7
    """
    sequences, order = _split_sequences(values)
    runs = []
    for keys, rows in sequences:
        run_indices = rows["held_rule"].ne(rows["held_rule"].shift()).cumsum()
        table = rows.groupby(run_indices).agg(
            first=(order, "first"),
            last=(order, "last"),
            rule=("held_rule", "first"),
            probability=("held_rule_probability", "mean"),
        )
        runs.append(table.assign(**keys)[[*keys, *table]])
    return pd.concat(runs, ignore_index=True)


def plot_held_rules(values: pd.DataFrame, max_panels: int = MAX_PANELS) -> Figure:
    """Plot the most probable rule on each trial or set, with its probability as the marker's area.

    Parameters
    ----------
    values : pandas.DataFrame
        The `get_trial_values()` of a fit of `HypothesisSampler`, or some of its rows.
    max_panels : int, default 4
        The maximum number of sequences, one panel each. They are evenly spaced in `values`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> values = pd.DataFrame({"subject": "p1", "trial": [1, 2], "held_rule": "no rule"})
    >>> plot_held_rules(values.assign(held_rule_probability=0.5)).axes[0].get_title()
    'subject p1'
    """
    if max_panels < 1:
        raise InputError(f"`max_panels` must be at least 1, got {max_panels}.")
    sequences, order = _split_sequences(values)
    indices = np.unique(np.linspace(0, len(sequences) - 1, max_panels).round().astype(int))
    figure, grid = create_grid(len(indices), 1, 1.9, sharex=True)
    for axes, index in zip(grid, indices, strict=True):
        keys, rows = sequences[index]
        probability = rows["held_rule_probability"]
        leaders = probability.groupby(rows["held_rule"]).sum().nlargest(MAX_PLOTTED_RULES).index
        positions, rules = pd.factorize(
            rows["held_rule"].where(rows["held_rule"].isin(leaders), OTHER_RULES)
        )
        areas = MAX_MARKER_AREA * probability
        axes.scatter(rows[order], positions, areas, color=get_color(0), linewidths=0)
        axes.set_yticks(range(len(rules)), [escape_label(rule) for rule in rules], fontsize=7)
        axes.set_ylim(len(rules) - 0.5, -0.5)
        title = ", ".join(f"{name} {value}" for name, value in keys.items())
        axes.set_title(escape_label(title), fontsize=9)
        axes.grid(axis="y", color="0.93")
        axes.set_axisbelow(True)
        axes.locator_params(axis="x", integer=True)
    for level in (0.25, 1):
        area = MAX_MARKER_AREA * level
        grid[0].scatter([], [], area, color=get_color(0), linewidths=0, label=f"{level:g}")
    grid[0].legend(title="Probability", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    grid[-1].set_xlabel(order.capitalize())
    return figure


def count_fewest_errors(likelihood: Likelihood) -> pd.DataFrame:
    """Count the errors of the best rule on each subject's sequence of labels."""
    sequences = find_sequences(likelihood.data)
    stimuli = np.split(likelihood.cells["stimulus_index"], sequences.starts[1:-1])
    labels = np.split(likelihood.cells["label"], sequences.starts[1:-1])
    matches = likelihood.prepared["matches"]
    errors = [
        (1 - matches[stimulus, label][label >= 0]).sum(axis=0).min()
        for stimulus, label in zip(stimuli, labels, strict=True)
    ]
    first_rows = likelihood.data.rows.iloc[sequences.rows[sequences.starts[:-1]]]
    keys = first_rows.filter(["subject", "problem", "sequence"]).reset_index(drop=True)
    return keys.assign(fewest_errors=np.array(errors, int))


def describe_coverage(likelihood: Likelihood) -> str:
    """Say on how many sequences no rule gives every label, and how to enlarge the set of rules."""
    errors = count_fewest_errors(likelihood)["fewest_errors"]
    rule_count = len(likelihood.prepared["log_prior"])
    if not errors.any():
        return f"On every sequence, one of the {rule_count:,} rules gives all labels."
    return (
        f"On {np.count_nonzero(errors):,} of {len(errors):,} sequences, none of the {rule_count:,} "
        "rules gives all labels, so no subject can be found to hold the concept. Unless those "
        "labels are noisy, add a primitive that shortens the concept, or raise max_rules and the "
        "search’s combinations."
    )


def build_report_parts(fits: Sequence[Fit]) -> Iterator[Panel | Listing]:
    """Plot and list the held rules of each hypothesis sampler."""
    fits = [fit for fit in fits if isinstance(fit.theory, HypothesisSampler)]
    for fit, stem in zip(fits, make_file_names([fit.name for fit in fits]), strict=True):
        values = fit.get_trial_values(draws=REPORT_DRAW_COUNT)
        caption = (
            "The most probable rule, given the subject’s responses up to that point. A formula "
            "stands for all that give the same answers on this table. x is the object, and S its "
            f"set. {describe_coverage(fit.likelihood)}"
        )
        name = f"held_rules_{stem}"
        yield Panel(name, f"Held rules under {fit.name}", plot_held_rules(values), caption)
        runs = tabulate_held_rules(values)
        caption = f"The first runs with one most probable rule. {name}.csv has them all."
        excerpt = runs.head(DISPLAYED_ROW_COUNT)
        yield Listing(
            name, f"Runs of rules under {fit.name}", runs, caption, excerpt, collapsed=True
        )
