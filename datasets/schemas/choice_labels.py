"""Infer the labels of a choice table from the most explicit source that it has."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from cogfit.datasets.io.cells import match_cells, match_names, normalize_cell
from cogfit.datasets.io.menus import (
    MAX_OPTIONS,
    list_marker_labels,
    require_label_limit,
    split_menu,
)
from cogfit.datasets.io.raw_table import RawTable
from cogfit.datasets.io.responses import find_scored_rows, name_subjects, read_counts
from cogfit.datasets.table import sort_naturally
from cogfit.utils.errors import InputError, format_names

# Keys that dismiss an instruction screen.
CONTINUE_KEYS = ("space", "spacebar", "enter", "return", "{space}", "{enter}")
# A response that is never the target, but is this frequent, may be a lure and not a stray key.
MIN_LURE_COUNT = 3
MIN_LURE_FRACTION = 0.01
# A rarer spelling of a target is a typing error.
MIN_SPELLING_FRACTION = 0.1


def map_suffixes(raw_table: RawTable, prefix: str) -> dict[str, str]:
    """Map the SUFFIX of each column `prefix_SUFFIX` to that column."""
    return {name.removeprefix(f"{prefix}_"): name for name in raw_table.list_columns(prefix)}


def infer_labels(raw_table: RawTable, training: RawTable | None) -> list[str]:
    """`training` has the rows that give feedback. In a learning table, it is `raw_table`."""
    if raw_table.options.labels:
        names = [normalize_cell(label) for label in raw_table.options.labels]
    else:
        names = _list_implied_labels(raw_table, training)
    require_label_limit(raw_table, len(names), len(raw_table))
    max_count = len(names) if "options" in raw_table else MAX_OPTIONS
    if not 2 <= len(set(names)) == len(names) <= max_count:
        raise InputError(
            f"{raw_table.name} needs 2 to {MAX_OPTIONS} different options on a trial, and has "
            f"{len(names):,}: {format_names(names, 6)}. Check the response column, list the "
            "options with --labels, or give each trial's menu with --options-from."
        )
    return names


def _list_implied_labels(raw_table: RawTable, training: RawTable | None) -> list[str]:
    responses = _count_values(raw_table, "response")
    menus = raw_table.read_text("options") if "options" in raw_table else pd.Series([None])
    menu_items = [split_menu(menu) for menu in menus.dropna().unique()]
    options = [item for items in menu_items for item in items]
    # Names that one menu or one header lists side by side are distinct, whatever their case.
    distinct_groups = menu_items
    if evidence := map_suffixes(raw_table, "evidence"):
        names = list(evidence)
        distinct_groups = [names]
    elif raw_table.options.attributes:
        names = _list_attribute_labels(raw_table)
        distinct_groups = [names]
    elif training is not None:
        is_required = training is not raw_table
        names = list(training.read_names("label", fold_case=True, required=is_required).categories)
    elif menus.notna().all():
        names = options
    elif "target" in raw_table:
        targets = _count_values(raw_table, "target", list_marker_labels(raw_table))
        _reject_case_variants(raw_table, targets)
        names = [*options, *targets]
        _reject_lures(raw_table, responses, names)
    else:
        _reject_non_responses(raw_table)
        names = [*options, *responses]
    return _merge_spellings(raw_table, names, responses, distinct_groups)


def _count_values(raw_table: RawTable, column: str, keep: Sequence[str] = ()) -> dict[str, int]:
    """Count the rows with each value of `column`, in order of first appearance."""
    if column not in raw_table:
        return {}
    return raw_table.read_text(column, keep).value_counts(sort=False).to_dict()


def _merge_spellings(
    raw_table: RawTable,
    names: Sequence[str],
    responses: dict[str, int],
    distinct_groups: Sequence[Sequence[str]],
) -> list[str]:
    """Merge case variants. The responses' spelling is preferred, since software changes headers."""
    distinct_names = set()
    for group in distinct_groups:
        counts = Counter(name.casefold() for name in set(group))
        distinct_names |= {name for name in group if counts[name.casefold()] > 1}
    by_frequency = sorted(responses, key=responses.__getitem__, reverse=True)
    spellings = {name.casefold(): name for name in reversed([*by_frequency, *sorted(names)])}
    labels = {name if name in distinct_names else spellings[name.casefold()] for name in names}
    folded_labels = {label.casefold() for label in labels}
    if merged := [n for n in responses if n not in labels and n.casefold() in folded_labels]:
        raw_table.notes.append(
            f"Responses merged with another letter case: {format_names(merged, 6)}. To keep them "
            "apart, list all with --labels"
        )
    return sort_naturally(labels)


def _list_attribute_labels(raw_table: RawTable) -> list[str]:
    """List the labels of the last attribute in sorted order, whose name prefixes no other."""
    attribute = max(raw_table.options.attributes)
    if suffixes := map_suffixes(raw_table, attribute):
        return list(suffixes)
    raise InputError(
        f"{raw_table.name} has no column {attribute}_LABEL. Add one for each option, or correct "
        "--attributes."
    )


def _reject_case_variants(raw_table: RawTable, targets: dict[str, int]) -> None:
    totals: Counter[str] = Counter()
    for name, count in targets.items():
        totals[name.casefold()] += count
    variants = {
        name
        for name, count in targets.items()
        if MIN_SPELLING_FRACTION <= count / totals[name.casefold()] <= 1 - MIN_SPELLING_FRACTION
    }
    raw_table.raise_for_invalid_rows(
        match_cells(raw_table.cells["target"], variants.__contains__),
        "target",
        "also appears in another letter case. List the options with --labels: with both "
        "spellings to keep them apart, or with one to merge them.",
    )


def _reject_lures(raw_table: RawTable, responses: dict[str, int], names: Sequence[str]) -> None:
    folded_names = {name.casefold() for name in names}
    if all(response.casefold() in folded_names for response in responses):
        return
    text = raw_table.read_text("response")
    counts = pd.Series(read_counts(raw_table) * find_scored_rows(raw_table), text.index)
    totals = counts.groupby(text.array).transform("sum")
    is_frequent = totals >= max(MIN_LURE_COUNT, MIN_LURE_FRACTION * counts.sum())
    is_lure = (is_frequent & match_names(text, names).isna()).to_numpy()
    raw_table.raise_for_invalid_rows(
        is_lure,
        "response",
        f"is never the target{name_subjects(raw_table, is_lure)}. If it is an option, list all "
        "options with --labels. Otherwise translate it with --code response:OLD=NEW, or mark it "
        "as missed: --code response:OLD=",
    )


def _reject_non_responses(raw_table: RawTable) -> None:
    """Where only the responses define the labels, raise for those that are probably no choice."""
    if "response" not in raw_table:
        return
    cells = raw_table.cells["response"]
    remedy = "Filter such rows out (--where), or list the options (--labels)."
    is_continue_key = match_cells(cells, lambda cell: cell.casefold() in CONTINUE_KEYS)
    raw_table.raise_for_invalid_rows(
        is_continue_key, "response", f"may end an instruction screen. {remedy}"
    )
    is_list = match_cells(cells, lambda cell: cell.startswith(("['", '["')))
    raw_table.raise_for_invalid_rows(is_list, "response", f"lists several keys. {remedy}")
    for marker in list_marker_labels(raw_table):
        raw_table.notes.append(
            f"The response {marker!r} is read as a missed trial. If it is an option, list all "
            "options with --labels"
        )
