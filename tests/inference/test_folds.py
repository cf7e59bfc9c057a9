from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import cogfit
from cogfit.inference.comparison.differences import Clusters, PointwiseElpd
from cogfit.inference.comparison.folds import encode_units, split_into_folds


def read_pairs(pairs):
    frame = pd.DataFrame(pairs, columns=["left", "right"])
    response = np.where(frame["left"] > frame["right"], "left", "right")
    return cogfit.read(frame.assign(question="more", response=response, subject="p"))


PAIRS = read_pairs(list(permutations(range(1, 9), 2)))


@pytest.mark.parametrize("fold_count", [3, 10])
def test_item_is_never_fitted_in_the_fold_that_scores_it(fold_count):
    folds = split_into_folds(PAIRS, "item", fold_count, seed=0)
    assert (sum(fold.is_scored for fold in folds) == 1).all()
    items = PAIRS.rows[["left", "right"]].astype(str).to_numpy()
    for fold in folds:
        assert not set(items[fold.is_scored, 0]) & set(items[~fold.is_held_out].ravel())


def test_standard_of_every_trial_is_not_held_out():
    folds = split_into_folds(read_pairs([(2, 5), (5, 2), (5, 7), (8, 5)]), "item", 10, seed=0)
    held_rows = sorted(np.flatnonzero(fold.is_held_out).tolist() for fold in folds)
    assert held_rows == [[0, 1], [2], [3]]


def test_standard_error_is_clustered_by_both_items():
    units = encode_units(PAIRS, "item")
    differences = np.random.default_rng(0).normal(size=8)[units].sum(axis=1) - 5
    elpd = pd.DataFrame({"best": 0.0, "rival": differences})
    pointwise = PointwiseElpd(PAIRS, elpd, Clusters("item", units))
    residuals = differences - differences.mean()
    sums = [residuals[(units == item).any(axis=1)].sum() for item in range(8)]
    actual = pointwise.tabulate_differences("elpd")["diff_se"]["rival"]
    assert actual == pytest.approx(np.std(sums, ddof=1) * 8**0.5)
    assert pointwise.scope == "Uncertainty is taken over 8 items."


def test_few_held_out_conditions_are_clustered_by_subject():
    data = cogfit.datasets.load("example")
    elpd = pd.DataFrame(np.random.default_rng(0).normal(size=(len(data), 2)), columns=["a", "b"])
    pointwise = PointwiseElpd(data, elpd, Clusters("condition", encode_units(data, "condition")))
    assert "over 12 subjects, and speaks for these conditions only" in pointwise.scope
