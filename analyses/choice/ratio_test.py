"""The test of the ratio rule: q = (P on a reduced menu − P on the full menu) / P on the full menu.

If choice is a ratio of strengths, removing options raises all that remain by one factor, so q is
the same for each of them. Subjects may differ between menus, so predictions are for new subjects.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cogfit.analyses.plots.style import (
    add_legend,
    create_grid,
    draw_shares,
    escape_label,
    set_category_ticks,
)
from cogfit.analyses.reports.parts import Listing, Panel
from cogfit.datasets.table import Table, find_distinct_rows, sort_naturally
from cogfit.inference.fit import Fit
from cogfit.inference.intervals import INTERVAL_MASS
from cogfit.models.summaries.factors import Factor
from cogfit.utils.errors import InputError

MAX_PANELS = 12
MAX_STIMULI = 30
# With fewer trials on either menu, a ratio of shares is mostly noise.
MIN_TRIALS = 20
TITLE = "The test of the ratio rule"
CAPTION = (
    "q is an option’s relative gain when others leave the menu. The ratio rule gives all "
    "options of a stimulus the same q. Bars hold 95% of repeats with new subjects."
)


@dataclass(frozen=True, eq=False)
class MenuPairs:
    """The pairs of shares that q compares. Row i of `keys` describes pair i.

    `reduced_index` and `full_index` hold each pair's two indices in `groups`.
    """

    keys: pd.DataFrame
    groups: Factor
    reduced_index: np.ndarray
    full_index: np.ndarray


def summarize_statistic(observed: np.ndarray, simulated: np.ndarray) -> pd.DataFrame:
    """Tabulate the predictive median and interval. q can be infinite, so a mean is undefined."""
    tail = (1 - INTERVAL_MASS) / 2
    quantiles = pd.DataFrame(simulated).quantile([0.5, tail, 1 - tail], interpolation="nearest")
    return quantiles.T.set_axis(["predicted", "lower", "upper"], axis=1).assign(observed=observed)


def compute_relative_gain(reduced: np.ndarray, full: np.ndarray) -> np.ndarray:
    """Compute q, which is Equation 4 of Wills et al. (2000)."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return (reduced - full) / full


def _find_menu_pairs(data: Table) -> MenuPairs | None:
    """Pair each option on a reduced menu with that option on the full menu, if there are any."""
    role_names, role_codes = data.roles
    role_count = len(role_names)
    rows = np.arange(len(data))[:, None]
    menu = np.zeros((len(data), role_count))
    menu[rows, role_codes] = data.offered
    evidence = np.zeros_like(menu)
    if data.list_columns("evidence"):
        evidence[rows, role_codes] = data.by_label("evidence") * data.offered
    stimuli = Factor.from_column(data, "stimulus")
    conditions = Factor.from_column(data, "condition")
    stimulus = stimuli.codes[:, 0]
    condition = conditions.codes[:, 0]
    first_rows, cell = find_distinct_rows(stimulus, condition, menu, evidence)
    has_enough_trials = np.bincount(cell, data.counts) >= MIN_TRIALS
    is_full = menu[first_rows].all(axis=1)

    def format_stimulus(row: int) -> str:
        if "stimulus" in data:
            return str(data.rows["stimulus"].iloc[row])
        values = zip(role_names, evidence[row], strict=True)
        return ", ".join(f"{value:g} for {role}" for role, value in values if value)

    keys = []
    bin_pairs = []
    for reduced_cell in np.flatnonzero(has_enough_trials & ~is_full):
        reduced_row = first_rows[reduced_cell]
        options = np.flatnonzero(menu[reduced_row])
        is_match = (evidence[first_rows] == evidence[reduced_row])[:, options].all(axis=1)
        is_match &= stimulus[first_rows] == stimulus[reduced_row]
        for full_cell in np.flatnonzero(has_enough_trials & is_full & is_match):
            full_row = first_rows[full_cell]
            menu_keys = {
                "stimulus": format_stimulus(full_row),
                "full menu in": str(conditions.names[condition[full_row]]),
                "reduced menu in": str(conditions.names[condition[reduced_row]]),
                "reduced menu": "|".join(role_names[option] for option in options),
            }
            for option in options:
                keys.append(menu_keys | {"option": role_names[option]})
                bin_pairs.append(np.array([reduced_cell, full_cell]) * role_count + option)
    if not keys:
        return None
    # A bin is one option in one cell. Only the bins of some pair become groups.
    bins = cell[:, None] * role_count + role_codes
    paired_bins, indices = np.unique(np.stack(bin_pairs), return_inverse=True)
    codes = pd.Index(paired_bins).get_indexer(bins.ravel()).reshape(bins.shape)
    groups = Factor(codes, [role_names[index % role_count] for index in paired_bins])
    return MenuPairs(pd.DataFrame(keys), groups, indices[:, 0], indices[:, 1])


def _tabulate_q(fit: Fit, pairs: MenuPairs) -> pd.DataFrame:
    predictive = fit.predictive(new_subjects=True)
    shares = predictive.simulate_shares(pairs.groups.codes, len(pairs.groups.names))

    def compute_q(values: np.ndarray) -> np.ndarray:
        reduced = values[..., pairs.reduced_index]
        return compute_relative_gain(reduced, values[..., pairs.full_index])

    summary = summarize_statistic(compute_q(shares.observed), compute_q(shares.simulated))
    return pairs.keys.loc[:, pairs.keys.ne("").any()].join(summary)


def q_check(fit: Fit) -> pd.DataFrame:
    """Compare the observed q with its posterior predictive distribution for new subjects.

    Parameters
    ----------
    fit : Fit
        A fit to choice trials in which some stimulus has at least 20 trials on the full menu and
        at least 20 on a reduced one.

    Returns
    -------
    pandas.DataFrame
        One row per stimulus, pair of menus and remaining `option`: the `observed` q, its
        `predicted` median, and the `lower` and `upper` end of its 95% interval.

    Raises
    ------
    InputError
        If the table has no such stimulus.

    Examples
    --------
    >>> import cogfit
    >>> data = cogfit.datasets.load("example")
    >>> fit = cogfit.fit(cogfit.models.Luce(pooled=True), data, seed=1, progress=False)
    >>> q_check(fit)["option"].unique().tolist()
    ['A', 'B']
    """
    pairs = _find_menu_pairs(fit.data)
    if pairs is None:
        raise InputError(
            f"q needs a stimulus that {fit.data.name} shows both with all options and with fewer, "
            f"at least {MIN_TRIALS} times each. Check its `options` and `stimulus` columns."
        )
    return _tabulate_q(fit, pairs)


def build_report_parts(fits: Sequence[Fit]) -> Iterator[Panel | Listing]:
    """Plot and tabulate q for all `fits`, if their table has a full and a reduced menu."""
    data = fits[0].data
    pairs = None if data.offered.all() else _find_menu_pairs(data)
    if pairs is None:
        return
    tables = {fit.name: _tabulate_q(fit, pairs) for fit in fits}
    yield _draw_q(tables, pairs.keys, data)
    table = pd.concat(tables, names=["model"]).reset_index("model")
    yield Listing("q", TITLE, table, CAPTION, collapsed=True)


def _draw_q(tables: Mapping[str, pd.DataFrame], keys: pd.DataFrame, data: Table) -> Panel:
    groups = list(keys.groupby(["full menu in", "reduced menu in", "reduced menu", "option"]))
    stimuli = sort_naturally(keys["stimulus"].unique())[:MAX_STIMULI]
    positions = pd.Index(stimuli).get_indexer(keys["stimulus"])
    max_columns = 2 if len(groups) < 5 else 4
    figure, grid = create_grid(min(len(groups), MAX_PANELS), max_columns, sharey=True)
    for axes, ((full_condition, _, menu, option), rows) in zip(grid, groups, strict=False):
        index = rows.index[positions[rows.index] >= 0]
        draw_shares(axes, positions[index], [table.loc[index] for table in tables.values()])
        set_category_ticks(axes, stimuli, 100 // max_columns)
        title = f"Chose {option} from {menu}, against {full_condition or 'all'}"
        axes.set_title(escape_label(title, 30), fontsize=9)
    figure.supylabel("q", fontsize=10)
    figure.supxlabel("Stimulus" if "stimulus" in data else "Evidence for options", fontsize=10)
    add_legend(figure, tables, data)
    caption = CAPTION
    if len(groups) > MAX_PANELS or -1 in positions:
        caption += " Only some are drawn: q.csv has all."
    return Panel("q", TITLE, figure, caption)
