import re
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import cogfit
from cogfit import InputError

ITEMS = pd.DataFrame({"item": ["ant", "cat", "cow", "whale"], "magnitude_size": [1, 4, 8, 99]})


def make_trials(items=(1, 2, 5, 9), unanswered_pair=None):
    """Make two subjects' answered pairs, each preceded by `unanswered_pair`."""
    rows = [(*pair, "left") for pair in permutations(items, 2)]
    if unanswered_pair:
        rows.insert(0, (*unanswered_pair, None))
    block = pd.DataFrame(rows, columns=["left", "right", "response"]).assign(question="more")
    return pd.concat([block.assign(subject=name) for name in "pq"], ignore_index=True)


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (make_trials(unanswered_pair=(99, 99)), {}),
        (make_trials(unanswered_pair=(5, 0)), {}),
        (
            make_trials(["ant", "cat", "cow"], ("cat", "whale")).assign(dimension="size"),
            {"items": ITEMS},
        ),
    ],
)
def test_unanswered_end_of_range_raises_with_working_remedies(frame, options):
    with pytest.raises(InputError, match=r"row 0.*end of the range, which is 1 to [89]") as error:
        cogfit.read(frame, **options)
    row_filter = re.search(r'--where "(.*?)"', str(error.value))[1]
    assert re.search("Range: 1 to [89]", str(cogfit.read(frame, where=row_filter, **options)))
    frame_with_counts = frame.assign(count=frame["response"].notna().astype(int))
    assert re.search("Range: (1 to 99|0 to 9)", str(cogfit.read(frame_with_counts, **options)))


def test_item_of_another_context_raises_without_filter_advice():
    narrow = make_trials(unanswered_pair=(99, 5)).assign(context="narrow")
    frame = pd.concat([narrow, make_trials([1, 99]).assign(context="wide")])
    with pytest.raises(InputError, match=r"end of the range.*remove them\. "):
        cogfit.read(frame)


def test_missed_trials_of_item_that_others_judged_are_accepted():
    frame = make_trials()
    has_nine = frame[["left", "right"]].eq(9).any(axis=1)
    frame.loc[has_nine & (frame["subject"] == "p"), "response"] = None
    assert "Range: 1 to 9" in str(cogfit.read(frame))


def test_missed_extreme_among_unique_numbers_is_accepted():
    numbers = np.arange(200.0)
    frame = pd.DataFrame({"left": numbers[::2], "right": numbers[1::2], "question": "more"})
    table = cogfit.read(frame.assign(response=[None, *["right"] * 99]))
    assert table.left_out == {"missed trials": 1}


def test_design_is_accepted():
    assert "Range: 1 to 99" in str(cogfit.read(make_trials(unanswered_pair=(99, 99)), design=True))


def test_summary_gives_range_of_each_context():
    design = cogfit.design("comparison", subjects=3, restricted=(3, 5, 7))
    assert "Ranges (2): 1 to 9 (full), 3 to 7 (restricted)" in str(design)
