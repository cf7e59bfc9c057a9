"""The training rows of a choice table, and which of them precede each test row."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from cogfit.datasets.io.cells import VALID_NAME_MARKERS, map_cells, match_cells
from cogfit.datasets.io.files import MAX_TRIALS
from cogfit.datasets.io.raw_table import ROW_INDEX, RawTable
from cogfit.datasets.table import Column, make_categorical
from cogfit.utils.errors import InputError

PHASES = {
    "training": "training",
    "train": "training",
    "learning": "learning",
    "test": "test",
    "transfer": "test",
}
TRAINING_REASON = "responses on training rows (to score them, --code phase:training=learning)"
# How many training items of its subject and condition precede a test row. All, if it is absent.
STUDIED_COUNT = "studied_count"
LEARNER_COLUMNS = ("subject", "condition")
# The code of a training row that applies to every subject, or to every condition.
SHARED = -1


def read_phases(raw_table: RawTable) -> pd.Series:
    phase = raw_table.read_keywords("phase", PHASES)
    raw_table.raise_for_invalid_rows(
        phase.isna(), "phase", "is empty. Write training, learning or test."
    )
    return phase


def read_feature(raw_table: RawTable, column: str) -> np.ndarray:
    raw_table.raise_for_invalid_rows(
        raw_table.parse_numbers(column).is_text,
        column,
        f"is not a number. Correct it, or give each name a number: --code {column}:NAME=0.",
    )
    return raw_table.read_numbers(column)


def split_off_training(raw_table: RawTable) -> RawTable:
    """Remove the training rows from `raw_table`, and return them."""
    phase = read_phases(raw_table)
    if phase.nunique() < 2:
        raise InputError(
            f"{raw_table.name}: with feature columns, `phase` needs training and test rows, or "
            "learning rows. If each response was followed by its label, use --constant "
            "phase=learning."
        )
    training = raw_table.select_rows(phase == "training")
    if "response" in training:
        is_answered = ~training.find_empty_rows("response")
        raw_table.exclusions.add_rows(training.cells, is_answered.astype(np.int64), TRAINING_REASON)
    raw_table.cells = raw_table.cells[phase == "test"]
    return training


def read_training(
    training: RawTable, tests: RawTable, label: pd.Categorical, groups: dict[str, Column]
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Return the training items, one row per presentation, and new columns for the test rows.

    The items have a `condition`, and the test rows a `studied_count`, only if that changes what
    some test row is scored with. Tables without either keep the fingerprint of saved fits.
    """
    presentation_indices = np.arange(len(training)).repeat(_read_presentation_counts(training))
    filtered_tests = _select_filtered_tests(tests)
    levels = _list_levels(tests, filtered_tests, groups)
    item_keys = _encode_rows(training, levels).iloc[presentation_indices]
    test_keys = _encode_rows(tests, levels)
    filtered_keys = _encode_rows(filtered_tests, levels).query(f"subject != {SHARED}")

    items = pd.DataFrame({"label": label})
    subjects = _read_subjects(training, tests, levels)
    if subjects.notna().any():
        items["subject"] = make_categorical(subjects)
    # Rows of a subject who has no test row apply to nobody.
    is_foreign = subjects.notna().to_numpy()[presentation_indices] & (
        item_keys["subject"] == SHARED
    )
    item_keys.loc[is_foreign, "subject"] = len(levels["subject"])
    features = {name: read_feature(training, name) for name in tests.list_columns("feature")}
    items = pd.concat([items, pd.DataFrame(features)], axis=1).iloc[presentation_indices]

    total_count = _count_items(item_keys, test_keys)
    if (total_count < _count_items(item_keys.assign(condition=SHARED), test_keys)).any():
        conditions = pd.Categorical.from_codes(item_keys["condition"], levels["condition"])
        items.insert(1, "condition", conditions)
        tests.notes.append("Each condition is scored with its own training rows")
    studied_count = _count_studied(tests, item_keys, test_keys, filtered_keys, total_count)
    items = _expand_shared_rows(items.reset_index(drop=True), groups)
    if not (is_early := studied_count < total_count).any() and total_count.all():
        return items, {}
    tests.notes.append(
        f"Test rows scored with only the training above them: {is_early.sum():,}; "
        f"with nothing studied yet: {(studied_count == 0).sum():,}"
    )
    return items, {STUDIED_COUNT: studied_count}


def _read_presentation_counts(training: RawTable) -> np.ndarray:
    if "count" not in training:
        return np.ones(len(training), dtype=np.int64)
    counts = training.read_nonnegative_integers("count")
    training.raise_for_invalid_rows(
        counts < 1, "count", "must be 1 or more on a training row. Remove the row."
    )
    is_over_limit = counts.cumsum() > MAX_TRIALS
    training.raise_for_invalid_rows(
        is_over_limit, "count", f"brings the total over {MAX_TRIALS:,} trials."
    )
    return counts


def _select_filtered_tests(tests: RawTable) -> RawTable:
    """Select the test rows that `where` removed, which still determine order and conditions."""
    cells = tests.cells.iloc[:0] if tests.filtered_cells is None else tests.filtered_cells
    is_test = match_cells(cells["phase"], lambda cell: PHASES.get(cell.casefold()) == "test")
    return replace(tests, cells=cells[is_test])


def _read_names(raw_table: RawTable, column: str) -> pd.Series:
    return raw_table.read_text(column, keep=VALID_NAME_MARKERS).reset_index(drop=True)


def _list_levels(
    tests: RawTable, filtered_tests: RawTable, groups: dict[str, pd.Categorical]
) -> dict[str, list[str]]:
    """List the subjects and conditions of the test rows. An absent column has one empty level."""
    levels = {
        column: list(groups[column].categories) if column in tests else [""]
        for column in LEARNER_COLUMNS
    }
    if "condition" in tests:
        spellings = {name.casefold(): name for name in levels["condition"]}
        for name in _read_names(filtered_tests, "condition").dropna().unique():
            spellings.setdefault(name.casefold(), name)
        levels["condition"] = list(spellings.values())
    return levels


def _encode_rows(raw_table: RawTable, levels: dict[str, list[str]]) -> pd.DataFrame:
    """Return each row's position and its indices in `levels`, with `SHARED` where it has none."""
    keys = pd.DataFrame({"position": raw_table.cells[ROW_INDEX].to_numpy(np.int64)})
    for column, names in levels.items():
        keys[column] = 0
        if column in raw_table:
            folded = map_cells(_read_names(raw_table, column), str.casefold)
            keys[column] = pd.Index([name.casefold() for name in names]).get_indexer(folded)
    return keys


def _read_subjects(training: RawTable, tests: RawTable, levels: dict[str, list[str]]) -> pd.Series:
    """Read each training row's subject, or None if the row applies to all subjects."""
    subjects = pd.Series([None] * len(training), dtype=object)
    if "subject" not in training:
        return subjects
    is_tested = _read_names(training, "subject").isin(levels["subject"]).to_numpy()
    is_named = is_tested | ~training.find_empty_rows("subject")
    spellings = {name.casefold(): name for name in levels["subject"]}
    names = training.select_rows(is_named).read_names("subject")
    subjects[is_named] = np.asarray(names.map(lambda name: spellings.get(name.casefold(), name)))
    if is_named.all():
        is_untrained = ~_read_names(tests, "subject").isin(subjects.unique())
        tests.raise_for_invalid_rows(
            is_untrained, "subject", "has no training rows. Add training rows for this subject."
        )
    return subjects


def _count_items(
    item_keys: pd.DataFrame, test_keys: pd.DataFrame, *, preceding: bool = False
) -> np.ndarray:
    """Count the items that apply to each test row: all of them, or only the `preceding` ones."""
    keys = pd.concat([item_keys, test_keys])
    shape = keys[[*LEARNER_COLUMNS, "position"]].max().to_numpy() + 2

    def get_sort_key(
        subject: Column | int, condition: Column | int, position: Column | int
    ) -> np.ndarray:
        return np.ravel_multi_index((subject - SHARED, condition - SHARED, position), shape)

    sorted_keys = np.sort(get_sort_key(**item_keys))
    stop = test_keys["position"] if preceding else np.full(len(test_keys), shape[-1] - 1)
    counts = np.zeros(len(test_keys), dtype=np.int64)
    for subject, condition in product(*((test_keys[name], SHARED) for name in LEARNER_COLUMNS)):
        counts += sorted_keys.searchsorted(get_sort_key(subject, condition, stop))
        counts -= sorted_keys.searchsorted(get_sort_key(subject, condition, 0))
    return counts


def _count_studied(
    tests: RawTable,
    item_keys: pd.DataFrame,
    test_keys: pd.DataFrame,
    filtered_keys: pd.DataFrame,
    total_count: np.ndarray,
) -> np.ndarray:
    """Count how many of each test row's `total_count` items had been studied before it."""
    stated_count = _read_stated_counts(tests, total_count)
    is_inferred = np.isnan(stated_count)
    all_keys = pd.concat([test_keys, filtered_keys.query(f"condition != {SHARED}")])
    preceding_count = _count_items(item_keys, all_keys, preceding=True)
    # If no test row of a subject follows their training, the file is not in chronological order.
    chronological_subjects = all_keys["subject"][preceding_count > 0].unique()
    is_trained_first = ~test_keys["subject"].isin(chronological_subjects).to_numpy()
    if "condition" in tests:
        any_condition = item_keys.assign(condition=SHARED)
        follows_training = _count_items(any_condition, test_keys, preceding=True) > 0
        tests.raise_for_invalid_rows(
            is_inferred & (total_count == 0) & (follows_training | is_trained_first),
            "condition",
            "has no training rows, though another condition has. Leave `condition` empty on the "
            "training rows that apply to it or, if nothing was studied, add a column "
            f"`{STUDIED_COUNT}` with 0 on its rows.",
        )
    if (is_reordered := is_inferred & is_trained_first).any():
        subject_count = test_keys["subject"][is_reordered].nunique()
        tests.notes.append(
            f"Subjects whose training rows all stand last, read as trained first: {subject_count:,}"
        )
    inferred_count = np.where(is_trained_first, total_count, preceding_count[: len(tests)])
    return np.where(is_inferred, inferred_count, stated_count).astype(np.int64)


def _read_stated_counts(tests: RawTable, total_count: np.ndarray) -> np.ndarray:
    """Read the column `studied_count`, with NaN where it is to be inferred from the row order."""
    if STUDIED_COUNT not in tests:
        return np.full(len(tests), np.nan)
    counts = tests.read_numbers(STUDIED_COUNT, required=False)
    tests.raise_for_invalid_rows(
        (counts < 0) | (counts % 1 > 0) | (counts > total_count),
        STUDIED_COUNT,
        "must be a whole number from 0 to the number of training items of the row's subject and "
        "condition. Correct it, or leave it empty.",
    )
    return counts


def _expand_shared_rows(items: pd.DataFrame, groups: dict[str, pd.Categorical]) -> pd.DataFrame:
    """Repeat each item whose subject or condition is missing, once for every tested level."""
    for column in items.columns.intersection(LEARNER_COLUMNS):
        levels = np.asarray(groups[column].categories, dtype=object)
        is_shared = items[column].isna().to_numpy()
        copy_counts = np.where(is_shared, len(levels), 1)
        if copy_counts.sum() > MAX_TRIALS:
            raise InputError(
                f"The training rows without a {column}, repeated for each {column}, total over "
                f"{MAX_TRIALS:,} trials. Fit the table in parts."
            )
        items = items.iloc[np.arange(len(items)).repeat(copy_counts)].reset_index(drop=True)
        names = items[column].to_numpy(object, copy=True)
        names[is_shared.repeat(copy_counts)] = np.tile(levels, is_shared.sum())
        items[column] = make_categorical(names)
    return items
