"""Groups of responses that predictive checks and plots summarize.

They are defined by the table alone, so that an observed value never depends on a fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cogfit.datasets.accuracy import find_correct_labels
from cogfit.datasets.table import Table, find_distinct_rows

# Bounds the draws × summaries array. A factor with more groups has few trials in each.
MAX_GROUPS = 50_000


@dataclass(frozen=True, eq=False)
class Factor:
    """`codes` broadcasts to rows × labels: each response's index in `names`, or -1 for none."""

    codes: np.ndarray
    names: Sequence[str]

    @classmethod
    def from_table(cls, data: Table, name: str = "") -> Factor:
        """One group of all responses."""
        return cls(np.zeros((len(data), 1), dtype=np.int64), [name])

    @classmethod
    def from_column(cls, data: Table, column: str, max_levels: float = np.inf) -> Factor:
        """One unnamed group, if the column is missing or has over `max_levels` levels."""
        if column not in data or len(data.levels(column)) > max_levels:
            return cls.from_table(data)
        return cls(data.codes(column)[:, None], data.levels(column))

    @classmethod
    def from_labels(cls, data: Table) -> Factor:
        return cls(np.arange(len(data.labels))[None], data.labels)

    @classmethod
    def from_correct_responses(cls, is_correct: np.ndarray, names: Sequence[str]) -> Factor:
        """Errors, then correct responses. A row with no correct response is in neither group."""
        return cls(np.where(is_correct.any(axis=1, keepdims=True), is_correct, -1), names)

    @classmethod
    def from_combinations(cls, data: Table, template: str, *columns: str) -> Factor:
        """The combinations of `columns` that occur, with their levels formatted by `template`."""
        first_rows, codes = find_distinct_rows(*(data.codes(column) for column in columns))
        levels = [np.array(data.levels(name))[data.codes(name)[first_rows]] for name in columns]
        return cls(codes[:, None], [template.format(*row) for row in zip(*levels, strict=True)])

    def format_names(self, template: str) -> Factor:
        return Factor(self.codes, [name and template.format(name) for name in self.names])

    def select_responses(self, is_selected: np.ndarray) -> Factor:
        return Factor(np.where(is_selected, self.codes, -1), self.names)

    def cross_with(self, inner: Factor, separator: str = " ") -> Factor:
        """All combinations of groups. Those of `inner` vary fastest."""
        names = [separator.join(filter(None, (a, b))) for a in self.names for b in inner.names]
        codes = self.codes * len(inner.names) + inner.codes
        return Factor(np.where((self.codes < 0) | (inner.codes < 0), -1, codes), names)

    def split_by(self, inner: Factor, separator: str = ", ") -> Factor:
        """The combinations that occur, of two factors with one code per row."""
        is_grouped = (self.codes >= 0) & (inner.codes >= 0)
        keys = (self.codes * len(inner.names) + inner.codes)[is_grouped]
        distinct, index = np.unique(keys, return_inverse=True)
        codes = np.full(is_grouped.shape, -1)
        codes[is_grouped] = index
        pairs = zip(*np.divmod(distinct, len(inner.names)), strict=True)
        names = [separator.join(filter(None, (self.names[a], inner.names[b]))) for a, b in pairs]
        return Factor(codes, names)

    def is_nested_in(self, other: Factor) -> bool:
        """Whether each group lies within one group of `other`. Both have one code per row."""
        return len(self.split_by(other).names) == len(np.unique(self.codes[self.codes >= 0]))


@dataclass(frozen=True, eq=False)
class Grouping:
    """A factor with a title, as on the axis of a plot.

    If the groups are numeric, `numbers` broadcasts to rows × labels and holds their members'
    values. `is_binned` says that the names of the groups are ranges of those.
    """

    title: str
    factor: Factor
    numbers: np.ndarray | None = None
    is_binned: bool = False

    @property
    def has_missing_group(self) -> bool:
        """Whether the last group of a numeric factor holds the rows without a number."""
        is_last = self.factor.codes == len(self.factor.names) - 1
        return self.numbers is not None and bool((np.isnan(self.numbers) & is_last).any())


@dataclass(frozen=True, eq=False)
class Summaries:
    """What a predictive check compares. The name of a group describes its summary in full.

    shares: for each group, the share of its offered responses that were given.
    times: for each group, quantiles of the times of its responses.
    misses: for each group of rows, the share of its trials that passed the deadline.

    Missed trials count in `misses` alone. The last two need a theory that predicts times.
    """

    shares: Sequence[Factor] = ()
    times: Sequence[Factor] = ()
    misses: Sequence[Factor] = ()


def cross_with_each(outer: Factor, factors: Sequence[Factor]) -> list[Factor]:
    """Cross `outer` with each of `factors`, unless that gives over `MAX_GROUPS` groups."""
    max_count = MAX_GROUPS // len(outer.names)
    return [outer.cross_with(factor) for factor in factors if len(factor.names) <= max_count]


def count_answered(data: Table) -> np.ndarray:
    """Each row's trials, without the missed ones that only a theory of times scores."""
    return data.counts * (data.codes("response") >= 0) if data.answered else data.counts


def mask_correct_labels(data: Table) -> np.ndarray:
    """Rows × labels: whether that response is offered, and correct."""
    return (find_correct_labels(data)[:, None] == np.arange(len(data.labels))) & data.offered


def get_grouping_factors(data: Table) -> list[Factor]:
    """The conditions and the subjects, where the table has several."""
    templates = {"condition": "in condition {}", "subject": "for subject {}"}
    return [
        Factor.from_column(data, column).format_names(template)
        for column, template in templates.items()
        if column in data and len(data.levels(column)) > 1
    ]


def summarize_labels(data: Table) -> list[Factor]:
    """The share of each response label: overall, by condition and by subject."""
    labels = Factor.from_labels(data).format_names("share of response {}")
    return [labels, *cross_with_each(labels, get_grouping_factors(data))]


def bin_values(
    values: np.ndarray, trial_counts: np.ndarray, *, max_distinct: int, bin_count: int
) -> Factor:
    """The distinct values or, past `max_distinct`, about `bin_count` bins of equally many trials.

    No bin spans zero, and each is named by its mean. Both arrays broadcast to rows × labels, and a
    value without trials is in no bin.
    """
    values, trial_counts = np.broadcast_arrays(values, trial_counts)
    is_used = trial_counts > 0
    weights = trial_counts[is_used]
    distinct, index = np.unique(round_differences(values[is_used]), return_inverse=True)
    if len(distinct) > max_distinct:
        bins = assign_quantile_bins(np.bincount(index, weights), bin_count)
        index = np.unique(bins + bin_count * np.sign(distinct), return_inverse=True)[1][index]
    means = np.bincount(index, weights * values[is_used]) / np.bincount(index, weights)
    codes = np.full(values.shape, -1)
    codes[is_used] = index
    return Factor(codes, format_distinctly(means))


def assign_quantile_bins(trial_counts: np.ndarray, bin_count: int) -> np.ndarray:
    """The bin of each of the ascending distinct values that have these numbers of trials."""
    rank = (trial_counts.cumsum() - trial_counts / 2) / trial_counts.sum()
    return np.floor(bin_count * rank).astype(np.int64)


def round_differences(values: np.ndarray) -> np.ndarray:
    """Remove the rounding errors by which 0.3 − 0.2 and 0.2 − 0.1 are unequal."""
    scale = np.abs(values).max(initial=0) or 1.0
    return np.round(values, 10 - int(np.log10(scale)))


def compute_group_means(data: Table, factor: Factor, numbers: np.ndarray) -> np.ndarray:
    """The mean of `numbers` over each group's trials, or NaN if it has none."""
    codes, numbers, weights = np.broadcast_arrays(factor.codes, numbers, data.counts[:, None])
    is_used = (codes >= 0) & (weights > 0)
    if codes.shape[1] > 1:
        is_used &= data.offered
    totals, trial_counts = (
        np.bincount(codes[is_used], values, len(factor.names))
        for values in (numbers[is_used] * weights[is_used], weights[is_used])
    )
    return totals / np.where(trial_counts > 0, trial_counts, np.nan)


def format_distinctly(values: np.ndarray, distinct: np.ndarray | None = None) -> list[str]:
    """With the fewest significant digits, from three, at which all `distinct` values differ.

    By default, those are all of `values`.
    """
    distinct = values if distinct is None else distinct
    for digits in range(3, 16):
        if len({f"{value:.{digits}g}" for value in distinct}) == len(distinct):
            break
    return [f"{float(f'{value:.{digits}g}'):,.15g}" for value in values]
