"""Identify subjects by file name or by column, without merging two people who share an ID."""

from pathlib import Path

import numpy as np
import pandas as pd

from cogfit.datasets.io.cells import VALID_NAME_MARKERS
from cogfit.datasets.io.formats import get_stem
from cogfit.datasets.io.raw_table import RawTable
from cogfit.utils.errors import InputError, format_names

# The source's own subject column, where `subject` is derived from the file names.
SOURCE_SUBJECT = "source subject"


def assign_subjects(raw_table: RawTable, *, has_multiple_files: bool) -> None:
    """Set the `subject` column according to the option `subject_from`."""
    subject_from = raw_table.options.subject_from
    if subject_from in ("column", "both"):
        raw_table.require_columns("subject")
    if subject_from is None and has_multiple_files and "subject" not in raw_table:
        subject_from = "file"
    if subject_from not in ("file", "both"):
        return
    index = raw_table.cells.index
    stems = pd.Index([get_stem(Path(file)) for file in index.levels[0]])
    if stems.has_duplicates:
        raise InputError(
            f"Two files of {raw_table.name} share the name {stems[stems.duplicated()][0]!r}. "
            "Rename one, or list the files to read."
        )
    names = pd.Series(pd.Categorical.from_codes(index.codes[0], stems), index)
    if subject_from == "both":
        subjects = raw_table.read_text("subject", keep=VALID_NAME_MARKERS)
        # No file name contains a slash, so different pairs give different names.
        names = names.astype("str") + "/" + subjects.astype("str")
    else:
        if "subject" in raw_table:
            raw_table.cells[SOURCE_SUBJECT] = raw_table.cells["subject"]
        raw_table.notes.append("Subjects are named after their files")
    raw_table.cells["subject"] = names


def validate_subjects(raw_table: RawTable) -> None:
    """Raise if a subject could be two people, or one person's trials could be read twice."""
    subject_from = raw_table.options.subject_from
    if SOURCE_SUBJECT in raw_table:
        for file, subjects in _list_repeats(raw_table, SOURCE_SUBJECT, "file", "subject"):
            raise InputError(
                f"{file} has the subjects {format_names(subjects, 4)}, whom --subject-from file "
                "would merge. Use --subject-from both."
            )
    if "subject" not in raw_table or len(raw_table.grids) < 2:
        return
    for subject, files in _list_repeats(raw_table, "subject", "subject", "file"):
        if subject_from is None:
            raise InputError(
                f"Subject {subject!r} appears in {format_names(files, 4)}. If these are different "
                "people, use --subject-from file (or both, to add the column's names); if they "
                "are one person's sessions, use --subject-from column."
            )
        if len({Path(file).parent / get_stem(Path(file)) for file in files}) < len(files):
            raise InputError(
                f"Subject {subject!r} appears in {format_names(files, 4)}, which may be one "
                "session in two formats. List the files to read, or rename one."
            )


def _list_repeats(
    raw_table: RawTable, column: str, key: str, value: str
) -> list[tuple[str, list[str]]]:
    """Of the pairs of "file" and "subject", list each `key` that has more than one `value`."""
    index = raw_table.cells.index
    pairs = pd.DataFrame({"subject": raw_table.read_text(column).array, "file": index.codes[0]})
    pairs = pairs.dropna().drop_duplicates()
    pairs["file"] = np.asarray(index.levels[0])[pairs["file"]]
    repeated = pairs[pairs.duplicated(key, keep=False)]
    return [(name, list(values)) for name, values in repeated.groupby(key)[value]]
