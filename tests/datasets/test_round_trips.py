"""Random tables with awkward labels, written in every format and layout, read back equal."""

import csv
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import rdata
import xlwt

import cogfit

NAMES = [
    *("none", "007", "7", "1.5", "-1", "1e3", "TRUE", "2024-03-01", "a b", "a,b", "a;b", "c\td"),
    *('5" nail', "it's", "<b>", "[a]", "#x", "$x$", "é", "ß", "синий", "勒附", "🙂", "x_y"),
]
ROW_COUNT = 24


def write_xls(frame, path):
    workbook = xlwt.Workbook()
    worksheet = workbook.add_sheet("trials")
    for row, cells in enumerate([list(frame), *frame.to_numpy(object).tolist()]):
        for column, cell in enumerate(cells):
            worksheet.write(row, column, None if pd.isna(cell) else cell)
    workbook.save(path)


def make_text_writer(**options):
    return lambda frame, path: frame.to_csv(path, index=False, **options)


def convert_for_r(frame):
    return frame.astype(dict.fromkeys(frame.select_dtypes("str"), "string[python]"))


WRITERS = {
    "commas.csv": make_text_writer(),
    "semicolons.csv": make_text_writer(sep=";", decimal=",", encoding="utf-8-sig"),
    "tabs.tsv": make_text_writer(sep="\t", encoding="utf-16", lineterminator="\r\n"),
    "spaces.txt": make_text_writer(sep=" ", na_rep="NA", quoting=csv.QUOTE_NONNUMERIC),
    "t.iqdat": make_text_writer(sep="\t"),
    "t.csv.gz": make_text_writer(),
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "t.ods": lambda frame, path: frame.to_excel(path, index=False),
    "t.xls": write_xls,
    "t.json": lambda frame, path: frame.to_json(path, orient="records"),
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "t.parquet": lambda frame, path: frame.to_parquet(path),
    "t.feather": lambda frame, path: frame.to_feather(path),
    "t.sav": lambda frame, path: pyreadstat.write_sav(frame, path),
    "t.rds": lambda frame, path: rdata.write_rds(path, convert_for_r(frame)),
    "t.rda": lambda frame, path: rdata.write_rda(path, {"trials": convert_for_r(frame)}),
}
CONVERTERS = {"pandas": pd.DataFrame, "polars": pl.from_pandas, "arrow": pa.table}


def draw_names(rng, count):
    return [NAMES[index] for index in rng.choice(len(NAMES), count, replace=False)]


def draw_choices(rng):
    """Return the labels, and trials as (subject, stimulus, evidence by offered label, response)."""
    labels = draw_names(rng, 3)
    subjects = draw_names(rng, 2)
    stimuli = draw_names(rng, 3)
    trials = []
    for index in range(ROW_COUNT):
        menu = [labels[i] for i in sorted(rng.choice(3, rng.integers(2, 4), replace=False))]
        evidence = tuple((label, round(rng.normal(0, 900), 2)) for label in menu)
        response = menu[rng.integers(len(menu))] if index else None
        trials.append((subjects[index % 2], stimuli[index % 3], evidence, response))
    return labels, trials


def list_choices(table):
    evidence = [
        frozenset(
            (label, value) for label, value, is_on in zip(table.labels, *row, strict=True) if is_on
        )
        for row in zip(table.by_label("evidence"), table.offered, strict=True)
    ]
    responses = [None if pd.isna(value) else value for value in table.rows["response"]]
    return list(
        zip(table.rows["subject"], table.rows["stimulus"], evidence, responses, strict=True)
    )


def check_choices(rng, read_frame, layout):
    labels, trials = draw_choices(rng)
    if layout == "long":
        rows = [
            (subject, stimulus, index, label, value, int(label == response))
            for index, (subject, stimulus, evidence, response) in enumerate(trials)
            for label, value in evidence
        ]
        names = ["subject", "stimulus", "trial", "option", "evidence", "chosen"]
        options = {}
    else:
        rows = [
            (
                subject,
                stimulus,
                "|".join(dict(evidence)),
                response,
                *map(dict(evidence).get, labels),
            )
            for subject, stimulus, evidence, response in trials
        ]
        names = ["subject", "stimulus", "options", "response", "e0", "e1", "e2"]
        options = {"columns": {f"evidence_{label}": f"e{i}" for i, label in enumerate(labels)}}
    table = read_frame(pd.DataFrame(rows, columns=names), layout=layout, **options)
    assert list_choices(table) == [(a, b, frozenset(c), d) for a, b, c, d in trials]


def check_counts(rng, read_frame, labels):
    stimuli = draw_names(rng, 4)
    counts = pd.DataFrame(rng.integers(1, 50, (4, 3)), stimuli, labels)
    table = read_frame(counts.reset_index(names="stimulus"), layout="counts")
    actual = Counter(table.rows.set_index(["stimulus", "response"])["count"].to_dict())
    assert actual == counts.stack().to_dict()


def check_columns(read_frame, **columns):
    frame = pd.DataFrame(columns)
    rows = read_frame(frame).rows
    assert rows[list(frame)].to_numpy(object).tolist() == frame.to_numpy(object).tolist()


@pytest.mark.parametrize("name", [*WRITERS, *CONVERTERS])
@pytest.mark.parametrize("repeat", [0, *(pytest.param(i, marks=pytest.mark.slow) for i in (1, 2))])
def test_random_tables_round_trip(tmp_path, name, repeat):
    rng = np.random.default_rng([repeat, *name.encode()])

    def read_frame(frame, **options):
        if name in CONVERTERS:
            return cogfit.read(CONVERTERS[name](frame), **options)
        WRITERS[name](frame, tmp_path / name)
        return cogfit.read(tmp_path / name, **options)

    def draw_column(values):
        return [values[index] for index in rng.integers(len(values), size=ROW_COUNT)]

    for layout in ("wide", "long"):
        check_choices(rng, read_frame, layout)
    # SPSS allows only identifiers as headers.
    check_counts(rng, read_frame, ["é", "none", "x_y"] if name == "t.sav" else draw_names(rng, 3))
    check_columns(
        read_frame,
        subject=draw_column(draw_names(rng, 3)),
        left=rng.normal(0, 900, ROW_COUNT).round(2),
        right=rng.integers(-5, 5000, ROW_COUNT),
        question=draw_column(["more", "less"]),
        response=draw_column(["left", "right"]),
        rt=rng.uniform(0.3, 3, ROW_COUNT).round(2),
    )
    check_columns(
        read_frame,
        concept=draw_column(draw_names(rng, 2)),
        set=range(ROW_COUNT),
        object=draw_column(draw_names(rng, 2)),
        feature_size=draw_column([1, 2.5, 300]),
        label=draw_column(["yes", "no"]),
        response=draw_column(["yes", "no"]),
    )
