"""Reading of the file formats that experiment software writes. All trials are synthetic."""

import dataclasses
import inspect
import io
import subprocess
import sys

import pandas as pd
import pytest

import cogfit
from cogfit import InputError
from cogfit.datasets.io.decoding import MAX_TEXT_BYTES
from cogfit.datasets.io.options import ReadOptions
from cogfit.datasets.io.writing import write_table

VALID_CSV = """subject,evidence_L,evidence_R,response
007,1.5,0.25,L
007,0.5,2,R
7,1,3.75,L
7,2,1,R
"""
HEADER, *ROWS = VALID_CSV.splitlines(keepends=True)


@pytest.fixture
def read_text(tmp_path):
    def write_and_read(text, encoding="utf-8", **options):
        (tmp_path / "trials.csv").write_bytes(text.encode(encoding))
        return cogfit.read(tmp_path / "trials.csv", **options)

    return write_and_read


def test_read_parses_valid_csv(read_text):
    table = read_text(VALID_CSV)
    assert table.levels("subject") == ("007", "7")
    assert table.by_label("evidence").tolist() == [[1.5, 0.25], [0.5, 2], [1, 3.75], [2, 1]]
    assert table.rows["response"].tolist() == list("LRLR")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        pytest.param(VALID_CSV, "utf-8-sig", id="byte-order mark"),
        pytest.param(
            "C:\\run.edat2\r\n" + VALID_CSV.replace(",", "\t").replace("\n", "\r\n"),
            "utf-16",
            id="E-Prime",
        ),
        pytest.param("Étude 3,,,\n\n" + VALID_CSV, "cp1252", id="title"),
        pytest.param(VALID_CSV + "END OF FILE\n", "utf-8", id="Gorilla"),
        pytest.param(VALID_CSV.replace(",", ";").replace(".", ","), "utf-8", id="decimal commas"),
        pytest.param(VALID_CSV.replace("evidence_", "Evidence "), "utf-8", id="words"),
        pytest.param(HEADER.upper() + "".join(ROWS), "utf-8", id="capitals"),
        pytest.param(HEADER + "\n,,,\n".join(ROWS), "utf-8", id="empty rows"),
        pytest.param(
            HEADER + "007,,,space\n" + "7,null,null, \n".join(ROWS), "utf-8", id="instructions"
        ),
        pytest.param(HEADER + HEADER.join(ROWS), "utf-8", id="joined files"),
        pytest.param(VALID_CSV.replace(",", " , "), "utf-8", id="spaces"),
    ],
)
def test_format_variants_give_same_table(read_text, text, encoding):
    assert (
        read_text(text, encoding).compute_fingerprint()
        == read_text(VALID_CSV).compute_fingerprint()
    )


@pytest.mark.parametrize(("name", "encoding"), [("勒附绰廖", "utf-8"), ("Zoë", "cp1252")])
def test_non_ascii_names_are_preserved(read_text, name, encoding):
    assert name in read_text(VALID_CSV.replace("007", name), encoding).levels("subject")


def test_workbook_and_dataframe_match_csv(read_text, tmp_path):
    frame = pd.read_csv(io.StringIO(VALID_CSV), dtype={"subject": str})
    original = frame.copy()
    frame.to_excel(tmp_path / "trials.xlsx", index=False, startrow=2)
    assert (
        cogfit.read(tmp_path / "trials.xlsx").compute_fingerprint()
        == read_text(VALID_CSV).compute_fingerprint()
    )
    assert cogfit.read(frame).compute_fingerprint() == read_text(VALID_CSV).compute_fingerprint()
    pd.testing.assert_frame_equal(frame, original)


@pytest.mark.parametrize("missed", ["None", "null", "", "NA"])
def test_missed_trials_are_counted_and_retained(read_text, missed):
    table = read_text(VALID_CSV + f"7,1,1,{missed}\n")
    assert (table.trials, len(table)) == (4, 5)
    assert "Left out (1): missed trials" in str(table)


def test_off_menu_responses_are_counted(read_text):
    table = read_text("options,response\nA|B,A\nA|B,C\nb|c,C\n")
    assert table.left_out == {"responses that were not on the trial's menu": 1}
    assert table.offered.tolist() == [[True, True, False]] * 2 + [[False, True, True]]


def test_read_applies_columns_codes_and_filters(read_text):
    text = "id,block,a,b,key\n1,practice,9,9,f\n1,main,1,2,f\n1,main,2,1,J\n"
    columns = {"subject": "id", "evidence_L": "a", "evidence_R": "b", "response": "key"}
    table = read_text(
        text, columns=columns, codes={"response": {"f": "L", "j": "R"}}, where="block=main"
    )
    assert table.rows["response"].tolist() == ["L", "R"]
    assert table.by_label("evidence").tolist() == [[1, 2], [2, 1]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            VALID_CSV.replace("0.5", "much"),
            {},
            r"trials.csv, row 3, column 'evidence_L'.*not a number",
        ),
        (VALID_CSV.replace("0.5", ""), {}, "row 3, column 'evidence_L'"),
        (VALID_CSV.replace(",R\n", ",j\n"), {}, "row 3, column 'response'.*--code"),
        (VALID_CSV.replace("response", "key"), {}, "no column 'response'.*key"),
        (VALID_CSV, {"columns": {"subjet": "subject"}}, "Did you mean 'subject'"),
        (VALID_CSV, {"where": "subject=8"}, "no trials left"),
        (VALID_CSV + "7,1,5,1,R\n", {}, "row 6: more cells"),
        ("response\nA\nspace\nB\n", {}, "instruction screen"),
        ("response,count\nA,1e12\nB,1\n", {}, "exceeds the limit"),
        ("", {}, "is empty"),
        (HEADER, {}, "no trials"),
    ],
)
def test_invalid_input_raises(read_text, text, options, message):
    with pytest.raises(InputError, match=message):
        read_text(text, **options)


def test_misspelled_keyword_raises_with_suggestion(read_text):
    with pytest.raises(
        TypeError, match=r"unexpected keyword argument 'wehre'.*Did you mean 'where'"
    ):
        read_text(VALID_CSV, wehre="x")


def test_read_has_keyword_for_every_option():
    _, *keywords = inspect.signature(cogfit.read).parameters
    assert keywords == [option.name for option in dataclasses.fields(ReadOptions)]


def test_import_defers_slow_dependencies():
    code = "import sys, cogfit.datasets; print({'scipy.io', 'pooch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_read_directory_with_one_file_per_subject(tmp_path):
    (tmp_path / "p1.csv").write_text("subject,response,note\n5,A,x\n5,B,x\n")
    (tmp_path / "p2.csv").write_text("Response;Subject\nB;5\n")
    with pytest.raises(InputError, match=r"Subject '5' appears in .*p1.csv.*p2.csv"):
        cogfit.read(tmp_path)
    assert cogfit.read(tmp_path, subject_from="file").rows["subject"].tolist() == ["p1", "p1", "p2"]
    assert cogfit.read(tmp_path, subject_from="column").levels("subject") == ("5",)
    (tmp_path / "p3.csv").write_text("subject,response,condition\n6,A,x\n")
    with pytest.raises(InputError, match=r"p1.csv.*condition"):
        cogfit.read(tmp_path, subject_from="file")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_DATA")
def test_oversized_file_raises_under_memory_limit(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(20 * MAX_TEXT_BYTES)
    code = (
        "import resource, sys, cogfit; resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)); "
        "cogfit.read(sys.argv[1])"
    )
    process = subprocess.run(
        [sys.executable, "-c", code, tmp_path / "huge.csv"], capture_output=True, text=True
    )
    assert "over the limit of 500 MB" in process.stderr


def test_written_table_round_trips_with_formulas_escaped(tmp_path):
    frame = pd.DataFrame({"subject": ["@p", "-1", "+q"], "response": ["=1+1", "<b>", "=1+1"]})
    table = cogfit.read(frame)
    (path,) = write_table(table, tmp_path / "out.csv")
    assert path.read_text().splitlines()[1:] == ["'@p,'=1+1", "-1,<b>", "'+q,'=1+1"]
    assert cogfit.read(path).compute_fingerprint() == table.compute_fingerprint()
    with pytest.raises(InputError, match="already exists"):
        write_table(table, path)


def test_unicode_names_are_normalized(read_text):
    table = read_text(VALID_CSV.replace("007", "Zo\u00eb").replace("7,", "Zoe\u0308,"))
    assert table.levels("subject") == ("Zo\u00eb",)


def test_header_with_unnamed_index_column_is_detected(read_text):
    table = read_text(",subject,stimulus,response\n0,s1,dog,yes\n1,s1,cat,no\n")
    assert table.rows["response"].tolist() == ["yes", "no"]


def test_training_row_is_repeated_by_count(read_text):
    table = read_text(
        "phase,label,feature_x,response,count\n"
        "training,A,1,,3\ntraining,B,2,,1\ntest,,1,A,4\ntest,,1,B,1\n"
    )
    assert table.extras["training"]["label"].tolist() == list("AAAB")
