"""Concept tables: sets of labeled objects in presentation order, with the responses to each."""

import numpy as np
import pandas as pd

from cogfit.datasets.io.building import build_table
from cogfit.datasets.io.cells import map_cells, match_cells, normalize_cell
from cogfit.datasets.io.options import format_option
from cogfit.datasets.io.raw_table import RawTable
from cogfit.datasets.io.responses import apply_score_filters, read_responses
from cogfit.datasets.schemas.schema import TableSchema
from cogfit.datasets.table import Column, Table, find_distinct_rows, make_categorical
from cogfit.utils.errors import InputError, format_names

LABELS = ("yes", "no", "NA")
LABEL_KEYWORDS = {
    **dict.fromkeys(("yes", "true", "y", "t", "1"), "yes"),
    **dict.fromkeys(("no", "false", "n", "f", "0"), "no"),
    **dict.fromkeys(("na", "n/a"), "NA"),
}
MAX_OBJECTS = 10
MAX_SETS = 500
MAX_FEATURES = 12
MAX_FEATURE_VALUES = 30


def parse_concept_table(raw_table: RawTable) -> Table:
    raw_table.require_columns("concept", "set", "object", "label")
    features = raw_table.list_columns("feature")
    if not 0 < len(features) <= MAX_FEATURES:
        raise InputError(
            f"{raw_table.name} needs 1 to {MAX_FEATURES} features, and has {len(features)}. "
            "Name each column feature_NAME, or map yours: --column feature_shape=NAME."
        )
    raw_table.drop_non_trials(["object", "label", *features])
    columns: dict[str, Column] = {
        **raw_table.read_groups(),
        **{name: raw_table.read_names(name) for name in ("concept", "list") if name in raw_table},
        "set": raw_table.read_nonnegative_integers("set"),
        "object": raw_table.read_names("object"),
        **{name: _read_feature(raw_table, name) for name in features},
    }
    raw_table.notes += [_describe_feature_values(name, columns[name]) for name in features]
    label = raw_table.read_keywords("label", LABEL_KEYWORDS)
    _check_empty_labels(raw_table, label)
    has_counts = "response" not in raw_table and "yes" in raw_table
    if has_counts:
        raw_table.reject_unused_columns(["count"], "beside the counts yes and no")
    else:
        raw_table.reject_unused_columns(["yes", "no", "na"], "beside a column of responses")
    labels = _infer_labels(raw_table, label, has_counts)
    rows = pd.DataFrame(columns | {"label": make_categorical(label, labels)})
    rows["sequence"] = _assign_sequences(raw_table, rows)
    _validate_sizes(raw_table, rows)
    if has_counts:
        return build_table(raw_table, "concept", _unpivot_counts(raw_table, rows, labels))
    if "subject" in rows and "count" not in raw_table:
        is_duplicate = rows.duplicated(["subject", "sequence", "set", "object"])
        remedy = "Number the objects within each set, and distinguish repeats with a list column."
        raw_table.raise_for_invalid_rows(
            is_duplicate, "object", f"appears twice in this subject's set. {remedy}"
        )
    response, counts = read_responses(raw_table, labels)
    return build_table(raw_table, "concept", rows.assign(response=response, count=counts))


def _read_feature(raw_table: RawTable, column: str) -> Column:
    """Read a feature as ordered numbers if most cells are numeric, and otherwise as names."""
    values: Column
    is_boolean = pd.api.types.is_bool_dtype(raw_table.cells[column])
    if not is_boolean and raw_table.parse_numbers(column).is_text.mean() < 0.5:
        values = raw_table.read_numbers(column)
    else:
        values = raw_table.read_names(column, fold_case=True)
    raw_table.raise_for_invalid_rows(
        pd.factorize(values)[0] >= MAX_FEATURE_VALUES,
        column,
        f"exceeds the limit of {MAX_FEATURE_VALUES} values for one feature. Group them into fewer.",
    )
    return values


def _describe_feature_values(column: str, values: Column) -> str:
    """List a feature's values, so that the user can see a mistyped one."""
    names = map(normalize_cell, sorted(pd.unique(values)))
    return f"{column}: {format_names(names, MAX_FEATURE_VALUES)}"


def _check_empty_labels(raw_table: RawTable, label: pd.Series) -> None:
    """Count the rows without feedback in a note, and raise if no row has any."""
    if label.isna().all():
        raise InputError(
            f"{raw_table.name}: the column 'label' is empty in every row, so there is nothing to "
            "learn from. Write yes, no or NA where feedback was given."
        )
    if label.isna().any():
        raw_table.notes.append(
            f"Rows without feedback (an empty label): {label.isna().sum():,}. If pandas read the "
            "label NA as empty, use keep_default_na=False"
        )


def _infer_labels(raw_table: RawTable, label: pd.Series, has_counts: bool) -> tuple[str, ...]:
    """Return the labels, with NA if it was an option, and normalize the responses in place."""
    requested_labels = {LABEL_KEYWORDS.get(name.casefold()) for name in raw_table.options.labels}
    if requested_labels and requested_labels not in (set(LABELS), set(LABELS[:2])):
        raise InputError(
            f"The labels of a concept table are yes and no, or {format_names(LABELS)}."
        )
    has_na_responses = has_counts and "na" in raw_table
    if "response" in raw_table:
        responses = map_cells(
            raw_table.cells["response"], lambda cell: LABEL_KEYWORDS.get(cell.casefold(), cell)
        )
        _reject_merged_keys(raw_table, responses)
        raw_table.cells["response"] = responses
        has_na_responses = (responses == "NA").any()
    if requested_labels and "NA" not in requested_labels:
        if (label == "NA").any() or (has_counts and has_na_responses):
            raise InputError(
                f"{raw_table.name} has NA as a label or a count. Add NA to "
                f"{format_option('labels')}, or omit that option."
            )
        return LABELS[:2]
    if "NA" in requested_labels or (label == "NA").any():
        return LABELS
    if has_na_responses:
        raw_table.notes.append(
            "NA counts as a third response, though no label is NA. If it marks missed trials, "
            + ("remove the column na" if has_counts else "use --code response:NA=")
        )
    return LABELS if has_na_responses else LABELS[:2]


def _reject_merged_keys(raw_table: RawTable, responses: pd.Series) -> None:
    """Raise if a code leaves one response, since the uncoded key is an abbreviation such as f."""
    codes = raw_table.options.codes.get("response", {})
    if not codes or set(LABELS[:2]) <= set(responses.cat.categories):
        return
    coded_values = {normalize_cell(value).casefold() for value in codes.values()}
    is_coded = match_cells(raw_table.cells["response"], lambda c: c.casefold() in coded_values)
    is_label = responses.isin(LABELS[:2]).to_numpy()
    if (is_label & is_coded).any():
        raw_table.raise_for_invalid_rows(
            is_label & ~is_coded,
            "response",
            "is read as an abbreviation, which makes all responses the same. Give every key a "
            "code, as in --code response:f=yes --code response:j=no.",
        )


def _assign_sequences(raw_table: RawTable, rows: pd.DataFrame) -> pd.Categorical:
    """Name each row's sequence. Subjects share one unless their stimuli or labels differ."""
    stimulus_columns = [*raw_table.list_columns("feature"), "label"]
    # As a code, an empty label equals itself.
    rows = rows.assign(label=rows["label"].cat.codes)
    keys = [name for name in ("concept", "list") if name in rows]
    optional_keys = [name for name in ("condition", "subject") if name in rows]
    for extra_key_count in range(len(optional_keys) + 1):
        group_keys = keys + optional_keys[:extra_key_count]
        by_object = rows.groupby([*group_keys, "set", "object"], observed=True)
        first_values = by_object[stimulus_columns].transform("first")
        differs = first_values != rows[stimulus_columns]
        if not differs.any(axis=None):
            if extra_key_count:
                raw_table.notes.append(
                    f"Stimuli or labels differ by {group_keys[-1]}: each has its own sequence"
                )
            return join_keys(rows[group_keys])
    column = str(differs.any().idxmax())
    raw_table.raise_for_invalid_rows(
        differs[column],
        column,
        "contradicts an earlier row about the same concept, set and object. Correct it, or "
        "distinguish the sequences with a list column.",
    )
    raise AssertionError


def join_keys(keys: pd.DataFrame) -> pd.Categorical:
    """Join each row's keys into a name that is unique to that combination."""
    first_rows, group_indices = find_distinct_rows(*(keys[name].cat.codes for name in keys))
    names = pd.Series([" ".join(parts) for parts in keys.iloc[first_rows].itertuples(index=False)])
    # Different keys can give the same joined name if they contain spaces.
    occurrence = names.groupby(names).cumcount()
    names = names.where(occurrence == 0, names + " (" + (occurrence + 1).astype(str) + ")")
    return make_categorical(names.to_numpy()[group_indices])


def _validate_sizes(raw_table: RawTable, rows: pd.DataFrame) -> None:
    sets = rows.groupby("sequence", observed=True)["set"]
    objects = rows.groupby(["sequence", "set"], observed=True)["object"].transform("nunique")
    raw_table.raise_for_invalid_rows(
        objects > MAX_OBJECTS,
        "set",
        f"has {objects.max()} objects, and the limit is {MAX_OBJECTS}. Check that `object` "
        "numbers the objects within each set.",
    )
    raw_table.raise_for_invalid_rows(
        sets.rank(method="dense") > MAX_SETS,
        "set",
        f"exceeds the limit of {MAX_SETS} sets in a sequence. Keep the earlier ones (--where).",
    )
    if (sets.nunique() <= sets.max() - sets.min().clip(upper=1)).any():
        raw_table.notes.append(
            "Some set numbers are skipped: the learner sees only the listed sets"
        )


def _unpivot_counts(
    raw_table: RawTable, rows: pd.DataFrame, labels: tuple[str, ...]
) -> pd.DataFrame:
    """Convert the count columns yes, no and na to one row for each response that occurred."""
    names = [label.casefold() for label in labels]
    raw_table.require_columns(*names)
    counts = np.column_stack([raw_table.read_nonnegative_integers(name) for name in names])
    is_scored = apply_score_filters(raw_table, counts.sum(axis=1)) > 0
    if raw_table.options.design:
        missing_responses = make_categorical([None] * len(rows), labels)
        return rows.assign(response=missing_responses, count=counts.sum(axis=1) * is_scored)
    # An object that nobody answered was still presented, so it keeps one row.
    is_unanswered = ~counts.any(axis=1)
    row_indices, label_indices = np.nonzero(
        counts + np.outer(is_unanswered, np.arange(len(labels)) == 0)
    )
    response = make_categorical(
        np.where(is_unanswered[row_indices], None, np.array(labels)[label_indices]), labels
    )
    return rows.iloc[row_indices].assign(
        response=response, count=counts[row_indices, label_indices] * is_scored[row_indices]
    )


CONCEPT_SCHEMA = TableSchema(
    kind="concept",
    parse=parse_concept_table,
    columns=("concept", "list", "set", "object", "label", "yes", "no", "na"),
    prefixes=("feature",),
    identifying_columns=("set", "label"),
)
