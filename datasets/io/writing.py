"""Write CSV files that `cogfit.read` reads back, with spreadsheet formulas escaped."""

import re
from pathlib import Path

import pandas as pd

from cogfit.datasets.table import OPTION_EXTRAS, Table
from cogfit.utils.atomic_files import write_atomically
from cogfit.utils.errors import InputError


def _escape_formula(cell: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    if not isinstance(cell, str) or re.fullmatch(r"-\d*\.?\d+", cell):
        return cell
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write `frame` atomically, without its index."""
    text = frame.select_dtypes(exclude=["number", "bool"])
    escaped = frame.copy()
    escaped[list(text)] = (
        text.apply(lambda column: column.map(_escape_formula)) if text.size else text
    )
    content = escaped.rename(columns=_escape_formula).to_csv(index=False)
    # Without a byte-order mark, Excel on Windows decodes the file in the local code page.
    encoding = "utf-8" if content.isascii() else "utf-8-sig"
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content.encode(encoding))


def write_table(table: Table, path: Path) -> list[Path]:
    """Write the trials and training items to `path`, and each other extra to a sibling file."""
    rows = table.rows
    extras = dict(table.extras)
    if "deadline" in extras and "missed" in rows:
        # Reading with the same deadline splits the trials into `count` and `missed` again.
        rows = rows.assign(count=rows[["count", "missed"]].max(axis=1)).drop(columns="missed")
    extras = {name: extra for name, extra in extras.items() if name not in OPTION_EXTRAS}
    if (training := extras.pop("training", None)) is not None and table.kind == "choice":
        if "condition" in training:
            # On reading, training rows of a condition without test rows would apply to all.
            training = training[training["condition"].isin(table.levels("condition"))]
        columns = dict.fromkeys(["phase", *rows, "label"])
        rows = pd.concat([training.assign(phase="training", count=1), rows.assign(phase="test")])
        rows = rows[list(columns)]
    if (rows["count"] == 1).all():
        rows = rows.drop(columns="count")
    frames_by_path = {path: rows.assign(simulated=True) if table.simulated else rows}
    frames_by_path |= {
        path.with_stem(f"{path.stem}-{name}"): extra for name, extra in extras.items()
    }
    if existing_files := [file for file in frames_by_path if file.exists()]:
        raise InputError(f"{existing_files[0]} already exists. Remove it, or choose another name.")
    for file, frame in frames_by_path.items():
        write_csv(frame, file)
    return list(frames_by_path)
