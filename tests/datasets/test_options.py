"""Every reading option has an effect, or is an error."""

import pandas as pd
import pytest

import cogfit
from cogfit import InputError
from cogfit.models import Luce

CHOICE = pd.DataFrame({"evidence_A": 1, "evidence_B": range(10), "response": list("AB") * 5})
TIMED_CHOICE = CHOICE.assign(rt=[0.05, *[0.6] * 8, 4.0])
COMPARISON = pd.DataFrame({"left": [1, 3], "right": 2, "question": "more", "response": "left"})
CONCEPT = pd.DataFrame({"concept": "c", "set": range(3), "object": 1, "feature_hue": "red"}).assign(
    label=["yes", "no", "no"], response=["yes", "no", "NA"]
)


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (TIMED_CHOICE, {}),
        (CHOICE.assign(ms=TIMED_CHOICE["rt"] * 1000), {"columns": {"rt": "ms"}, "rt_unit": "ms"}),
    ],
)
def test_rt_window_excludes_choice_rows(frame, options):
    table = cogfit.read(frame, rt_window=(0.2, 3), **options)
    assert table.counts.tolist() == [0, *[1] * 8, 0]
    assert table.left_out == {"response times outside 0.2 to 3 s": 2}


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (CHOICE, {"rt_window": (0.2, 3)}, "no column 'rt'"),
        (CHOICE, {"rt_unit": "s"}, "no column 'rt'"),
        (CHOICE, {"deadline": 2}, "no column 'rt'"),
        (TIMED_CHOICE, {"deadline": 2000}, "at most 100 seconds"),
        (TIMED_CHOICE, {"deadline": 0.1}, "later than the deadline"),
        (CHOICE, {"attributes": ["price"]}, "no column 'price_A'"),
        (CHOICE, {"items": CHOICE}, "--items.*is for comparison tables"),
        (CHOICE, {"worksheet": "Trials"}, "not a workbook"),
        (CHOICE, {"subject_from": "file"}, "no file name"),
        (CHOICE, {"constants": {"phase": "test"}}, "'phase' is not read"),
        (CHOICE, {"constants": {"evidence_C": 0}, "labels": ["A", "B"]}, "'evidence_C' is not"),
        (CHOICE, {"constants": {"count": 1}, "columns": {"count": "evidence_A"}}, "both define"),
        (CHOICE, {"constants": {"options": "A|B"}, "options_from": ["p", "q"]}, "both define"),
        (CHOICE, {"constants": {"subject": 1}, "subject_from": "file"}, "both define"),
        (COMPARISON, {"labels": ["a", "l"]}, "--labels.*is for choice and concept"),
        (COMPARISON, {"options_from": ["left", "right"]}, "--options-from.*is for choice"),
        (CONCEPT, {"rt_window": (0.2, 3)}, "read as a concept table"),
        (CONCEPT, {"rt_unit": "ms"}, "read as a concept table"),
        (CONCEPT, {"items": CHOICE}, "read as a concept table"),
        (CONCEPT, {"constants": {"yes": 3}}, "'yes' is not read"),
        (CONCEPT.assign(label="NA"), {"labels": ["yes", "no"]}, "Add NA to --labels"),
    ],
)
def test_option_without_effect_raises(frame, options, message):
    with pytest.raises(InputError, match=message):
        cogfit.read(frame, **options)


def test_column_renamed_only_for_filter_is_accepted():
    frame = CHOICE.assign(part=["practice", *["test"] * 9])
    assert cogfit.read(frame, columns={"phase": "part"}, where="phase=test").trials == 9


def test_concept_labels_make_na_a_missed_trial():
    table = cogfit.read(CONCEPT, labels=["yes", "no"])
    assert table.labels == ("yes", "no")
    assert table.left_out == {"missed trials": 1}


def test_unmatched_code_adds_note():
    table = cogfit.read(CHOICE, codes={"response": {"a": "A", "z": None}})
    assert "Codes of response that match no cell: z" in table.notes


@pytest.mark.parametrize("ages", [range(20, 30), [f"{age},5" for age in range(20, 29)] + ["NA"]])
def test_vary_by_numeric_column_raises(ages):
    table = cogfit.read(CHOICE.assign(age=ages), keep=["age"])
    with pytest.raises(InputError, match=r"unrelated levels.*use a formula"):
        Luce(vary={"sensitivity": "age"}).describe(table)


@pytest.mark.parametrize("column", ["subject", "session"])
def test_vary_accepts_numeric_names_and_few_numbers(column):
    table = cogfit.read(CHOICE.assign(subject=range(10), session=[1, 2] * 5), keep=["session"])
    assert Luce(vary={"sensitivity": column}).describe(table)["varies by"][0] == column
