"""Data quality: a summary by subject and condition, and warnings about suspect subjects."""

import numpy as np
import pandas as pd

from cogfit.datasets.accuracy import find_correct_labels
from cogfit.datasets.io.exclusions import NON_TRIAL_REASON
from cogfit.datasets.table import GROUP_COLUMNS, WARNING_PREFIX, Table, find_distinct_rows
from cogfit.utils.errors import format_names

# A bound on the probability that one kind of warning fires by chance anywhere in a table.
FALSE_ALARM_RATE = 0.005
# "Far" below chance is under this fraction of the accuracy of guessing.
MAX_FRACTION_OF_CHANCE = 0.75
# Two subjects with this many different times, all equal, are no coincidence.
MIN_DISTINCT_TIMES = 8


def summarize_subjects(table: Table) -> pd.DataFrame:
    """Tabulate the trials of each subject in each condition, as ``cogfit check`` does.

    Parameters
    ----------
    table : Table
        The trials.

    Returns
    -------
    pandas.DataFrame
        The scored `trials`, the number `left_out` and its `reasons`. Also `accuracy` if some
        trial has a correct response, and `median_rt` in seconds if some has a time.

    Examples
    --------
    >>> import cogfit
    >>> frame = pd.DataFrame({"subject": 1, "target": list("ABA"), "response": ["A", "A", None]})
    >>> cogfit.datasets.summarize_subjects(cogfit.read(frame))
      subject  trials  left_out  accuracy           reasons
    0       1       2         1       0.5  1: missed trials
    """
    keys = [name for name in GROUP_COLUMNS if name in table]
    totals = _sum_scores(table, keys)
    summary = totals[["trials"]].assign(left_out=0)
    if totals["judged"].any():
        summary["accuracy"] = totals["correct"] / totals["judged"].replace(0, np.nan)
    if "rt" in table and table.rows["rt"].notna().any():
        trials = np.arange(len(table)).repeat(table.counts)
        times = pd.Series(table.rows["rt"].to_numpy()[trials])
        groups = [pd.Series(group.array[trials]) for group in _list_groups(table, keys)]
        summary["median_rt"] = times.groupby(groups).median()
    summary = summary.reset_index()
    exclusions = table.exclusions
    if not keys:
        keys = ["subject"]
        exclusions = pd.DataFrame(table.left_out.items(), columns=["reason", "count"])
        exclusions["subject"] = "all"
    if exclusions is None or exclusions.empty:
        return summary
    return _add_exclusions(summary.astype(dict.fromkeys(keys, "str")), exclusions, keys)


def _add_exclusions(
    summary: pd.DataFrame, exclusions: pd.DataFrame, keys: list[str]
) -> pd.DataFrame:
    """Fill `left_out` and `reasons`, with further rows for the groups that have no trial left."""
    entries = exclusions.groupby([*keys, "reason"], sort=False, as_index=False)["count"].sum()
    entries["reason"] = entries["count"].map("{:,}: ".format) + entries["reason"]
    totals = entries.groupby(keys, sort=False).agg(
        n=("count", "sum"), reasons=("reason", "; ".join)
    )
    summary = summary.set_index(keys)
    summary = summary.reindex(summary.index.union(totals.index, sort=False))
    summary = summary.assign(left_out=totals["n"], reasons=totals["reasons"])
    summary = summary.fillna({"trials": 0, "left_out": 0, "reasons": ""})
    return summary.astype({"trials": int, "left_out": int}).reset_index()


def _sum_scores(table: Table, keys: list[str]) -> pd.DataFrame:
    """Count by `keys` the scored, judged and correct trials, and those correct by chance."""
    correct_labels = find_correct_labels(table)
    responses = table.codes("response")
    judged = table.counts * (correct_labels >= 0) * (responses >= 0)
    menu_sizes = table.offered.sum(axis=1) if "options" in table else len(table.labels)
    scores = {
        "trials": table.counts,
        "judged": judged,
        "correct": judged * (responses == correct_labels),
        "chance": judged / menu_sizes,
    }
    return pd.DataFrame(scores).groupby(_list_groups(table, keys)).sum()


def _list_groups(table: Table, keys: list[str]) -> list[pd.Series]:
    """Return the columns `keys` or, if there are none, a subject named "all"."""
    everyone = pd.Categorical.from_codes(np.zeros(len(table), dtype=np.int8), ["all"])
    columns = {key: table.rows[key].array for key in keys} or {"subject": everyone}
    return [pd.Series(values, name=key) for key, values in columns.items()]


def list_warnings(table: Table) -> list[str]:
    """Return a note for each kind of suspect subject that the table has."""
    if not table.answered:
        return []
    problems = {
        "far below chance, as with reversed keys": _list_below_chance(table),
        "subjects with identical trials, as with a copied file": _list_duplicates(table),
        "subjects without any trial": _list_absent_subjects(table),
    }
    return [
        f"{WARNING_PREFIX}{problem} ({len(names):,}): {format_names(names, 8)}"
        for problem, names in problems.items()
        if names
    ]


def _list_absent_subjects(table: Table) -> list[str]:
    """Name the subjects who have rows, of which none describes a trial."""
    if table.exclusions is None or "subject" not in table:
        return []
    is_non_trial = table.exclusions["reason"].str.startswith(NON_TRIAL_REASON)
    return sorted(set(table.exclusions["subject"][is_non_trial]) - {"", *table.levels("subject")})


def _list_below_chance(table: Table) -> list[str]:
    """Name each subject in a condition or question whose accuracy guessing cannot explain."""
    keys = [name for name in (*GROUP_COLUMNS, "question") if name in table]
    totals = _sum_scores(table, keys)
    # Keys that are reversed throughout show sooner in all of a subject's trials together.
    tests = [totals, totals.groupby(level=0).sum()] if len(keys) > 1 else [totals]
    test_count = sum(map(len, tests))
    names = {}
    for test in reversed(tests):
        accuracy = test["correct"] / test["judged"]
        chance = test["chance"] / test["judged"]
        # By Chernoff's bound, guessing scores this low with a probability under exp(-surprisal).
        divergence = accuracy * np.log((accuracy / chance).replace(0, 1))
        divergence += (1 - accuracy) * np.log(((1 - accuracy) / (1 - chance)).replace(0, 1))
        is_low = accuracy < MAX_FRACTION_OF_CHANCE * chance
        is_low &= test["judged"] * divergence > np.log(test_count / FALSE_ALARM_RATE)
        for group, value in accuracy[is_low].items():
            levels = group if isinstance(group, tuple) else (group,)
            if levels[:1] not in names:
                name = " ".join(f"{key} {level}" for key, level in zip(keys, levels, strict=False))
                names[levels] = f"{name or 'all trials'} ({value:.0%} correct)"
    return list(names.values())


def _list_duplicates(table: Table) -> list[str]:
    """Name each group of subjects whose sequences of trials are equal beyond coincidence."""
    if "subject" not in table:
        return []
    subjects = table.codes("subject")
    # A copy may have been given another condition. A sequence may be named after its subject.
    rows = table.rows.drop(columns=["subject", "condition", "sequence"], errors="ignore")
    positions = pd.Series(subjects).groupby(subjects).cumcount().to_numpy(np.uint64)
    row_hashes = pd.util.hash_pandas_object(rows, index=False).to_numpy()
    digests = np.zeros(subjects.max() + 1, dtype=np.uint64)
    np.add.at(digests, subjects, pd.util.hash_array(row_hashes + positions))
    is_long = np.bincount(subjects) >= MIN_DISTINCT_TIMES
    candidates = pd.Series(digests)[pd.Index(digests).duplicated(keep=False) & is_long]
    if candidates.empty:
        return []
    min_surprisal = np.log(len(digests) ** 2 / 2 / FALSE_ALARM_RATE)
    rows_by_subject = rows.groupby(subjects).indices
    levels = table.levels("subject")
    return [
        " = ".join(levels[index] for index in group)
        for group in candidates.groupby(candidates, sort=False).groups.values()
        if _compute_surprisal(table, rows_by_subject[group[0]]) > min_surprisal
    ]


def _compute_surprisal(table: Table, row_indices: np.ndarray) -> float:
    """A lower bound on minus the log probability that someone else repeats these responses.

    Only different responses to one stimulus count, since people can share a consistent strategy.
    """
    rows = table.rows.iloc[row_indices]
    if "rt" in rows and rows["rt"].nunique() >= MIN_DISTINCT_TIMES:
        return np.inf
    stimuli = rows.drop(columns=["response", "count", "rt", "missed", "trial"], errors="ignore")
    stimulus_indices = find_distinct_rows(pd.util.hash_pandas_object(stimuli, index=False))[1]
    codes = rows["response"].cat.codes.to_numpy()
    surprisal = 0.0
    for indices in pd.Series(codes).groupby(stimulus_indices).indices.values():
        counts = np.unique(codes[indices], return_counts=True)[1]
        # Rows that are sorted by response, or merged into counts, have no order to compare.
        if np.count_nonzero(np.diff(codes[indices])) >= len(counts):
            surprisal -= float(counts @ np.log(counts / counts.sum()))
    return surprisal
