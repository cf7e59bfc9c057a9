"""Summaries of choices: shares and times by label, menu, stimulus, lead, attribute and subject."""

from itertools import compress

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from cogfit.datasets.sequences import is_learning_table
from cogfit.datasets.table import Table, find_distinct_rows
from cogfit.models.choice.learning_summaries import list_block_factors, summarize_transfer
from cogfit.models.choice.magnitudes.training import StudiedItems
from cogfit.models.summaries.factors import (
    Factor,
    Summaries,
    bin_values,
    cross_with_each,
    get_grouping_factors,
    mask_correct_labels,
    round_differences,
    summarize_labels,
)
from cogfit.utils.errors import InputError

MAX_DISTINCT_LEADS = 18
LEAD_BIN_COUNT = 8
# Quantiles of time need more trials in a bin than shares do.
MAX_DISTINCT_GAPS = 8
GAP_BIN_COUNT = 5
# Similarity falls by this many nats over a learner's mean distance from test to training items.
REFERENCE_SPECIFICITY = 4.0


def define_choice_summaries(data: Table) -> Summaries:
    """The statistics of the predictive check for a table of choices."""
    shares = summarize_labels(data)
    if "options" in data and len(data.levels("options")) > 1:
        menus = Factor.from_column(data, "options").format_names("on the menu {}")
        shares += cross_with_each(shares[0], [menus])
    if "stimulus" in data:
        shares += _summarize_stimuli(data)
    if (support := compute_support(data)) is not None:
        shares += _summarize_leads(data, *support)
    shares += [_summarize_attribute(data, attribute) for attribute in data.attributes]
    factors = [*get_grouping_factors(data), *_list_difficulty_factors(data, support)]
    if is_learning_table(data):
        factors += list_block_factors(data)
        shares += summarize_transfer(data, _group_by_role(data))
    is_correct = mask_correct_labels(data)
    if has_stated_answers(data):
        accuracy = Factor(np.where(is_correct, 0, -1), ["accuracy"])
        shares += [accuracy, *cross_with_each(accuracy, factors)]
    outcomes = Factor.from_correct_responses(is_correct, ["of errors", "of correct responses"])
    labels = Factor.from_labels(data).format_names("of response {}")
    return Summaries(shares, [*factors, outcomes, labels])


def has_stated_answers(data: Table) -> bool:
    """Whether a column, and not the evidence, says which response is correct."""
    return "label" in data or "target" in data


def derive_choice_columns(data: Table) -> dict[str, np.ndarray]:
    """The `lead` of each row's strongest option over the next."""
    if (support := compute_support(data)) is None:
        raise InputError(
            f"{data.name} has no evidence and no training items, so its options have no lead. "
            "Group by one of its columns."
        )
    return {"lead": round_differences(compute_gaps(support[0], data.offered)[:, 0])}


def compute_support(data: Table) -> tuple[np.ndarray, str] | None:
    """Each option's support from the stimulus, as rows × labels, and the name of that measure.

    None if the table has neither evidence nor training items.
    """
    if data.list_columns("evidence"):
        return data.by_label("evidence"), "evidence"
    if "training" in data.extras:
        return _compute_similarity_shares(StudiedItems.from_table(data)), "share of similarity"
    return None


def compute_leads(support: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """Each option's support minus the maximum over the other offered options."""
    ordered = np.sort(np.where(offered, support, -np.inf), axis=1)
    largest = ordered[:, -1:]
    second_largest = ordered[:, -2:-1]
    return support - np.where(support == largest, second_largest, largest)


def compute_gaps(support: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """Rows × 1: the lead of the strongest offered option."""
    leads = compute_leads(support, offered)
    return np.max(leads, axis=1, keepdims=True, where=offered, initial=0)


def compute_advantages(data: Table, attribute: str) -> np.ndarray:
    """Rows × labels: each option's `attribute` minus the mean of the other offered options."""
    offered = data.offered
    values = data.by_label(attribute)
    # Subtracting the minimum first makes the advantage among equal options exactly zero.
    values = values - np.min(values, axis=1, keepdims=True, where=offered, initial=np.inf)
    others = values.sum(axis=1, keepdims=True, where=offered) - values
    return values - others / (offered.sum(axis=1, keepdims=True) - 1)


def bin_gaps(data: Table, gaps: np.ndarray) -> Factor:
    """Bin the rows × 1 of `gaps`, weighted by the number of trials."""
    return bin_values(
        gaps, data.counts[:, None], max_distinct=MAX_DISTINCT_GAPS, bin_count=GAP_BIN_COUNT
    )


def bin_leads(data: Table, leads: np.ndarray) -> Factor:
    """Bin the rows × labels of `leads`, weighted by the number of trials."""
    trial_counts = data.offered * data.counts[:, None]
    return bin_values(
        leads, trial_counts, max_distinct=MAX_DISTINCT_LEADS, bin_count=LEAD_BIN_COUNT
    )


def group_by_menu_size(data: Table) -> Factor:
    """Group the rows by the number of offered options."""
    sizes, codes = np.unique(data.offered.sum(axis=1), return_inverse=True)
    return Factor(codes[:, None], [f"{size} options" for size in sizes])


def group_by_menu(data: Table, max_count: int, *, by_role: bool = False) -> Factor:
    """Group the rows by the labels, or the roles, that they offer.

    With over `max_count` menus, group by their size, with names that say how many are pooled.
    """
    names = data.labels
    offered = data.offered
    if by_role:
        names, role_codes = data.roles
        rows, labels = np.nonzero(offered)
        offered = np.zeros((len(data), len(names)), dtype=bool)
        offered[rows, role_codes[rows, labels]] = True
    first_rows, menu = find_distinct_rows(np.packbits(offered, axis=1))
    if len(first_rows) == 1:
        return Factor.from_table(data)
    if len(first_rows) <= max_count:
        texts = ["menu " + "|".join(compress(names, offered[row])) for row in first_rows]
        sorted_texts, index = np.unique(texts, return_inverse=True)
        return Factor(index[menu, None], sorted_texts.tolist())
    sizes = group_by_menu_size(data)
    menu_counts = np.bincount(sizes.codes[first_rows, 0])
    texts = [
        size if count == 1 else f"{count:,} menus of {size} pooled"
        for size, count in zip(sizes.names, menu_counts, strict=True)
    ]
    return Factor(sizes.codes, texts)


def _list_difficulty_factors(data: Table, support: tuple[np.ndarray, str] | None) -> list[Factor]:
    """Groups of rows by menu size, stimulus, correct label and the strongest option's lead."""
    sizes = group_by_menu_size(data).format_names("among {}")
    factors = [sizes]
    for column in ("stimulus", "label"):
        if column in data:
            factors.append(Factor.from_column(data, column).format_names(f"for {column} {{}}"))
    supports = [] if support is None else [support]
    for values, measure in [*supports, *((data.by_label(a), a) for a in data.attributes)]:
        bins = bin_gaps(data, compute_gaps(values, data.offered))
        names = [f"at a lead of {name} in {measure}" for name in bins.names]
        factors.append(Factor(bins.codes, names).cross_with(sizes))
    return factors


def _summarize_attribute(data: Table, attribute: str) -> Factor:
    bins = bin_leads(data, compute_advantages(data, attribute))
    names = [
        f"share of an option with an advantage of {name} in {attribute}" for name in bins.names
    ]
    return Factor(bins.codes, names).cross_with(group_by_menu_size(data).format_names("among {}"))


def _group_by_role(data: Table) -> Factor:
    role_names, role_codes = data.roles
    template = "share of role {}" if data.list_columns("role") else "share of response {}"
    return Factor(role_codes, role_names).format_names(template)


def _summarize_stimuli(data: Table) -> list[Factor]:
    factors = [Factor.from_combinations(data, "for stimulus {}", "stimulus")]
    for column, phrase in (("condition", "in condition"), ("options", "on the menu")):
        if column in data:
            template = f"for stimulus {{}} {phrase} {{}}"
            factor = Factor.from_combinations(data, template, "stimulus", column)
            if all(not np.array_equal(factor.codes, other.codes) for other in factors):
                factors.append(factor)
    return cross_with_each(_group_by_role(data), factors)


def _summarize_leads(data: Table, support: np.ndarray, measure: str) -> list[Factor]:
    leads = compute_leads(support, data.offered)
    bins = bin_leads(data, leads).format_names(
        f"share of an option that leads by {{}} in {measure}"
    )
    strongest = Factor(np.where(leads > 0, 0, -1), ["share of the strongest option"])
    return [
        bins.cross_with(group_by_menu_size(data).format_names("among {}")),
        *(strongest.cross_with(factor) for factor in get_grouping_factors(data)),
    ]


def _compute_similarity_shares(training: StudiedItems) -> np.ndarray:
    """Rows × labels: each category's share of the summed similarity at a reference specificity."""
    shares = np.zeros((len(training.probes), training.label_count))
    stages = pd.DataFrame({"person": training.person, "count": training.studied_count})
    for (person, studied_count), probes in stages.groupby(["person", "count"]).indices.items():
        studied = slice(training.start[person], training.start[person] + studied_count)
        distance = cdist(training.probes[probes], training.items[studied], "cityblock")
        if distance.any():
            excess = distance - distance.min(axis=1, keepdims=True)
            similarity = np.exp(-REFERENCE_SPECIFICITY * excess / distance.mean())
            totals = similarity @ np.eye(training.label_count)[training.category[studied]]
            shares[probes] = totals / totals.sum(axis=1, keepdims=True)
    return shares.round(9)[training.probe_of_row]
