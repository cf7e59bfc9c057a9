"""Files as labs save them: each is read to the right table, or is an error that gives a remedy."""

import gzip
import json
import subprocess
import sys

import pandas as pd
import pytest

import cogfit
from cogfit import InputError
from cogfit.datasets.io import files
from cogfit.datasets.io.writing import write_csv

TARGETS = "subject,target,response\n" + "1,a,a\n1,b,b\n" * 25
PAIRS = "p,q,response\n" + "1,2,2\n2,3,1\n3,1,2\n" * 4
LONG = "trial,option,chosen,evidence,day\n1,a,1,2,5\n1,b,0,3,5\n2,c,0,1,6\n2,b,1,4,\n"
LONG += "3,a,,1,7\n3,c,,1,7\n"
CONCEPT = "concept,set,object,feature_a,label,response\nc,1,1,1,yes,f\nc,2,1,2,no,j\n"
MERGED = {"columns": {"response": ["one", "two"]}}
NUMBERED = {"columns": {"target": 2, "response": 3}}
MIXED = "response\ngrün\nblau\n".encode() + "grün\n".encode("cp1252")


@pytest.fixture
def read_file(tmp_path):
    def write_and_read(content, name="trials.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return cogfit.read(tmp_path / name, **options)

    return write_and_read


def list_responses(table):
    return table.rows["response"].repeat(table.counts).tolist()


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("target,response\nnone,none\nnone,left\nleft,left\n", {}, "none left left"),
        ("target,response\nNone,space\na,a\nb,None\nb,b\n", {}, "a b"),
        ("stimulus,response\ntone,yes\nnone,no\nNA,no\n", {}, "yes no"),
        ("p,q,response\na,none,none\na,b,b\n", {"options_from": ["p", "q"]}, "none b"),
        ("evidence_a,evidence_A,response\n1,5,a\n2,6,A\n", {}, "a A"),
        ("options,response\n,space\na|b,a\nb|c,c\n,a\n", {}, "a c a"),
        ("options,response\nb|B,B\nb|B,b\n", {}, "B b"),
        ("target,response\nb,b\nB,B\n", {"labels": ["b", "B"], "where": "target=B"}, "B"),
        ("target,response\na,a\nb,b\n" + "a,a\n" * 9 + "a,x\n", {}, "a b" + " a" * 9),
        (PAIRS, {"options_from": ["p", "q"], "response_is": "position"}, "2 2 1 " * 4),
        ("options,response\nb|a,1\nc|a|b,3\nb|a,\n", {"response_is": "position"}, "b b"),
        (CONCEPT, {"codes": {"response": {"f": "yes", "j": "no"}}}, "yes no"),
        ("c,response\n0.10,a\n0.1,b\n1e-1,a\n0.2,b\n", {"where": "c=0.1"}, "a b a"),
        ("c,response\n7,a\n007,a\n7.00,b\n", {"where": "c=7"}, "a b"),
        ("one,two,x\n['q'],None,1\n,['p'],1\n", MERGED, "q p"),
        ('Id,response\nResponse ID,Which?\n"{""ImportId"":1}",x\n1,a\n2,b\n', {}, "a b"),
        ("response,x,y\na,,\nb,1,2\n---,---,---\n", {}, "a b"),
        ("subject,x,response\n1,2,a\n1,2,b\nTotal,4,2\n", {}, "a b"),
        ('subject  target response\n1 x "y z"\n 1 "y z" x\n', {}, ["y z", "x"]),
        ("x,response" + "," * 1000 + "\n1,a\n2,b\n", {}, "a b"),
        ("response,x,y\n" + "a,1,2\nb,1,2\n\nEND\n" * 30, {"where": "x=1"}, "a b " * 30),
        ('"a;b" response\n1 x\n2 y\n', {}, "x y"),
        ("response\nNew York\nRome\n", {}, ["New York", "Rome"]),
        ("1 x y\n1 y x\n", NUMBERED, "y x"),
        ("3,x,y\n1,y,x\n", {**NUMBERED, "header": False}, "y x"),
        ("id,3\n1,x\n1,y\n", {"columns": {"response": "3"}, "header": True}, "x y"),
        ('response,note\na,"one, two\nthree"\nb,' + "x" * 140_000, {}, "a b"),
        ("response\nда\nнет\n".encode("cp1251"), {"encoding": "cp1251"}, "да нет"),
        (MIXED, {"encoding": "utf-8,cp1252"}, "grün blau grün"),
        ('[{"response": "f"}][{"response": ["j"]}]\n', {}, "f j"),
        ('{"response": ["f", "j"], "x": [1, 2]}', {}, "f j"),
        (",ba,da,Total\nba,2,1,3\nda,,1,1\nTotal,2,2,4\n", {"layout": "counts"}, "ba ba da da"),
        (LONG, {"layout": "long"}, "a b"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_file_gives_expected_responses(read_file, content, options, expected):
    expected = expected.split() if isinstance(expected, str) else expected
    assert list_responses(read_file(content, **options)) == expected


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("target,response\nb,b\nB,B\nd,d\n", {}, "another letter case.*--labels"),
        ("condition,response\nfast,a\nfast,a\nfast.,b\n", {}, "row 4.*as 'fast'"),
        ("stimulus,response\nbig dog,a\nbig\u00a0dog,b\n", {}, "spelling"),
        ("stimulus,response\ntone,yes\ntone,no\nNone,no\n", {}, "name or a missing value"),
        ("count,response\n" + "".join(f"{i},{i % 2}\n" for i in range(9)), {}, "trial counter"),
        (TARGETS + "2,a,f\n" * 5, {}, "subject 2"),
        (TARGETS + "2,a,f\n" * 5, {"labels": ["a", "b"]}, "subject 2 would lose 5 of 5"),
        (TARGETS + "2,a,\n" * 5, {}, "subject 2 would lose.*missed trials"),
        (
            "condition,response,rt\n" + "young,a,1\nyoung,b,1\n" * 15 + "old,a,12\n" * 5,
            {"rt_window": (0.1, 10)},
            "condition old would lose",
        ),
        (TARGETS + "1,a,c\n" * 3, {}, "never the target.*--labels.*--code"),
        (PAIRS + "3,2,1\n", {"options_from": ["p", "q"]}, "--response-is position"),
        ("options,response\na|b,0\n", {"response_is": "position"}, "counted from 1"),
        (CONCEPT, {"codes": {"response": {"j": "no"}}}, "'f' is read as an abbreviation"),
        ('response,note\na,"5 inch\nb,x\na,"other\n', {}, "row 2.*quote"),
        ('response,note\na,"5 inch\nb,x\n', {}, "quotes are closed"),
        ("one,two\nq,p\n", MERGED, "row 2: one, two are all filled"),
        ("one,too\nq,\np,\n", MERGED, "Unknown column.*'two'"),
        ("response,x\n\"['q', 'p']\",1\n['q'],1\n", {}, "several keys"),
        ("id,first response time\n1,2\n", {}, "no column 'response'.*id, first response"),
        ("a b response\n1 2 x\n1 y\n", {}, "row 3: fewer cells"),
        ("3,x,y\n1,y,x\n", NUMBERED, "--no-header"),
        ("id,shown,key\n1,y,x\n", NUMBERED, "--header"),
        (MIXED, {}, "line 2 is in UTF-8.*utf-8,cp1252"),
        (MIXED, {"encoding": "utf-8"}, "line 4: the text is not in utf-8"),
        (TARGETS, {"encoding": "rot13"}, "Unknown encoding"),
        ("evidence_A,evidence_B,response\n1,,A\n", {}, "column `options`"),
        ("response\n" + "\n".join(map(str, range(51))), {}, "2 to 50.*--options-from"),
        ("*** Header Start ***\nSubject: 1\n".encode("utf-16"), {}, "E-Prime"),
        (b"MATLAB 5.0 MAT-file", {}, "a MATLAB file"),
        (b"\x7fELF\0\0\1", {}, "binary file"),
        (TARGETS, {"name": "trials.xlsx"}, "cannot be read as a workbook"),
        (TARGETS, {"name": "trials.parquet"}, "cannot be read as Parquet"),
        (gzip.compress(TARGETS.encode())[:-9], {"name": "trials.csv.gz"}, "cannot be read"),
        (LONG + "3,a,0,1,7\n", {"layout": "long"}, "row 8.*twice in one trial"),
        (LONG + "1,c,1,1,5\n", {"layout": "long"}, "several chosen"),
        (LONG + "1,c,0,1,9\n", {"layout": "long", "keep": "day"}, "differs between the options"),
        ("stimulus,ba,da,age\nba,2,1,30\nda,0,1,30\n", {"layout": "counts"}, "age.*--labels"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_doubtful_file_raises(read_file, content, options, message):
    with pytest.raises(InputError, match=message):
        read_file(content, **options)


@pytest.mark.parametrize(
    ("cells", "separator", "decimal", "expected"),
    [
        (["500", "150,000"], ";", ".", [500, 150_000]),
        (["500", "150.000"], ",", ",", [500, 150_000]),
        (["50", "2.500"], ",", ",", [50, 2500]),
        (["1.234", "2.345"], ";", ",", [1234, 2345]),
        (["1,234.5", "2,500"], ";", None, [1234.5, 2500]),
        (["1 234,5", "−2"], ";", None, [1234.5, -2]),
        (["1.234", "2"], ",", None, [1.234, 2]),
    ],
)
def test_thousands_are_never_guessed(read_file, cells, separator, decimal, expected):
    rows = [("evidence_A", "evidence_B", "response"), *((cell, "0", "A") for cell in cells)]
    text = "\n".join(map(separator.join, rows))
    assert read_file(text, decimal=decimal).rows["evidence_A"].tolist() == expected
    if decimal:
        with pytest.raises(InputError, match="--decimal"):
            read_file(text)


def test_workbook_cells_keep_their_types(tmp_path):
    frame = pd.DataFrame({"subject": ["p2", 1, 3], "response": ["A", "B", None], "x": [1, "a", 2]})
    frame = frame.assign(evidence_A=[1.234, 500, "1,5"], evidence_B=0)
    frame.to_excel(tmp_path / "trials.xlsx", index=False)
    for source in (frame, tmp_path / "trials.xlsx"):
        table = cogfit.read(source, decimal=",")
        assert table.levels("subject") == ("1", "3", "p2")
        assert table.rows["evidence_A"].tolist() == [1.234, 500, 1.5]
        assert table.left_out == {"missed trials": 1}


def test_long_layout_keeps_menus_and_spare_columns(read_file):
    table = read_file(LONG, layout="long", score="trial>1").include_columns("day")
    assert table.rows["options"].tolist() == ["a|b", "b|c", "a|c"]
    assert table.by_label("evidence").tolist() == [[2, 3, 0], [0, 4, 1], [1, 0, 1]]
    assert table.rows["day"].tolist() == [5, 6, 7]
    assert table.counts.tolist() == [0, 1, 0]


def test_jatos_results_are_numbered(read_file):
    trials = [{"task": "intro"}, *({"task": "x", "response": key} for key in "fj")]
    text = f"{json.dumps(trials)}\n{json.dumps({'trials': trials})}\n"
    table = read_file(text, "results.txt", where="task=x", columns={"subject": "result"})
    assert table.rows["subject"].tolist() == list("1122")


def test_limit_of_options_applies_to_menus():
    items = [f"i{index}" for index in range(300)]
    frame = pd.DataFrame({"p": items, "q": items[1:] + items[:1], "response": items})
    table = cogfit.read(frame, options_from=["p", "q"])
    assert table.offered.shape == (300, 300)
    assert (table.offered.sum(axis=1) == 2).all()
    with pytest.raises(InputError, match="limit of 50"):
        cogfit.read(frame.assign(q=["", *frame["q"][1:]]), options_from=["p", "q"])


def test_legacy_encoding_is_named(read_file):
    assert "Encoding: cp1252" in str(read_file("response\ngrün\nblau\n".encode("cp1252")))
    assert "Encoding" not in str(read_file("response\ngrün\nblau\n".encode("utf-16")))


def test_directory_accounts_for_every_file(tmp_path):
    (tmp_path / "p1.csv").write_text("target,response\n" + "a,a\nb,b\n" * 3)
    (tmp_path / "p2.csv").write_text("target,response\n" + "a,b\nb,b\n" * 3)
    (tmp_path / "p3.csv").write_text("trial_type\nconsent\n")
    (tmp_path / "p4.csv").write_text("response\nagree\n")
    (tmp_path / "p5.psydat").write_text("")
    table = cogfit.read(tmp_path)
    assert (table.trials, table.levels("subject")) == (12, ("p1", "p2"))
    warnings = [note for note in table.notes if note.startswith("Warning")]
    assert sorted(note.rpartition(" ")[2] for note in warnings) == ["p3.csv", "p4.csv", "p5.psydat"]
    assert cogfit.read(tmp_path, where="subject!=p2").levels("subject") == ("p1",)
    for name, text, message in [
        ("p1 - Copy.csv", (tmp_path / "p1.csv").read_text(), r"Copy.csv.*p1.csv are identical"),
        ("p6.xls", "", "p6.xls cannot be read"),
        ("p7.csv", "target,key\n" + "a,a\n" * 6, "p7.csv has no column 'response'"),
    ]:
        (tmp_path / name).write_text(text)
        with pytest.raises(InputError, match=message):
            cogfit.read(tmp_path)
        (tmp_path / name).unlink()


def test_files_of_several_subjects_are_not_merged(tmp_path):
    for name in "AB":
        (tmp_path / f"{name}.csv").write_text("subject,response\n1,x\n2,y\n")
    with pytest.raises(InputError, match="--subject-from both"):
        cogfit.read(tmp_path, subject_from="file")
    assert cogfit.read(tmp_path, subject_from="both").levels("subject") == (
        "A/1",
        "A/2",
        "B/1",
        "B/2",
    )


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_DATA")
def test_too_many_rows_raise_under_memory_limit(tmp_path):
    path = tmp_path / "trials.csv.gz"
    path.write_bytes(gzip.compress(b"response\n" + b"A\n" * (files.MAX_TRIALS + 1), 1))
    code = (
        "import resource, sys, cogfit; read = cogfit.read; "
        "resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31)); read(sys.argv[1])"
    )
    process = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
    assert "over 20,000,000 rows" in process.stderr


def test_csv_output_has_byte_order_mark_only_if_needed(tmp_path):
    for label, start in [("勒", b"\xef\xbb\xbfresponse"), ("A", b"response")]:
        write_csv(pd.DataFrame({"response": [label]}), tmp_path / "out.csv")
        assert (tmp_path / "out.csv").read_bytes().startswith(start)
