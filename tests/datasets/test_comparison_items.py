"""Orders from premise pairs, items by group, and stated variances."""

from itertools import pairwise, permutations

import pandas as pd
import pytest

import cogfit
from cogfit import InputError
from cogfit.datasets.accuracy import find_correct_labels

ORDER = ["ash", "elm", "fir", "oak"]


def make_pairs(order=ORDER, **groups):
    return pd.DataFrame(pairwise(order), columns=["greater", "lesser"]).assign(**groups)


def make_trials(order=ORDER, **columns):
    """Every pair, answered correctly for the descending `order`."""
    trials = pd.DataFrame(permutations(order, 2), columns=["left", "right"])
    is_left = trials["left"].map(order.index) < trials["right"].map(order.index)
    responses = is_left.map({True: "left", False: "right"})
    return trials.assign(question="more", response=responses, **columns)


def test_premise_pairs_give_ranks_in_any_row_order():
    redundant = pd.DataFrame({"greater": ["ash"], "lesser": ["oak"]})
    pairs = pd.concat([make_pairs().iloc[[1, 2, 0]], redundant])
    items = cogfit.read(make_trials(), items=pairs).extras["items"]
    assert dict(zip(items["item"], items["magnitude"], strict=True)) == {
        "ash": 4,
        "elm": 3,
        "fir": 2,
        "oak": 1,
    }


@pytest.mark.parametrize("column", ["subject", "condition", "context", "dimension"])
def test_each_group_has_its_own_order(column):
    orders = {"p1": ORDER, "p2": ORDER[::-1]}
    pairs = pd.concat(make_pairs(order, **{column: name}) for name, order in orders.items())
    trials = pd.concat(make_trials(order, **{column: name}) for name, order in orders.items())
    table = cogfit.read(trials, items=pairs)
    assert (find_correct_labels(table) == table.codes("response")).all()
    stated = cogfit.read(trials, items=table.extras["items"])
    assert (find_correct_labels(stated) == table.codes("response")).all()


ITEMS = pd.DataFrame({"item": ORDER, "magnitude": [4, 3, 2, 1]})
TWO_SUBJECTS = pd.concat([make_pairs(subject="p1"), make_pairs(ORDER[::-1], subject="p2")])


@pytest.mark.parametrize(
    ("columns", "items", "message"),
    [
        ({}, make_pairs([*ORDER, "ash"]), "contradict each other"),
        ({}, make_pairs().iloc[[0, 2]], "do not determine the order of 'elm' and 'oak'"),
        ({}, TWO_SUBJECTS, "differs by 'subject'"),
        ({"subject": "p3"}, TWO_SUBJECTS, "row 0.*pairs of subject 'p3'"),
        ({"subject": "p1"}, [ITEMS, TWO_SUBJECTS], "cannot be learned by subject"),
        ({}, ITEMS.assign(variance=[1, 0, 1, 1]), "row 1.*above 0"),
        ({"left_variance": 1}, ITEMS, "no column 'right_variance'"),
        ({"left_variance": 1, "right_variance": -1}, ITEMS, "above 0"),
        ({"left_variance": 1, "right_variance": 1}, ITEMS.assign(variance=1), "Both"),
    ],
)
def test_invalid_items_are_rejected(columns, items, message):
    with pytest.raises(InputError, match=message):
        cogfit.read(make_trials(**columns), items=items)
