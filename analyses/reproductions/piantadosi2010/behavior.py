"""The 2010 paper's analyses that involve no model: learning rates, and Table 1."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.optimize import fsolve
from scipy.special import expit

from cogfit.analyses.reproductions.estimates import Estimate, estimate_by_jackknife, estimate_mean
from cogfit.datasets.designs.concept import CONCEPTS, Concept, Item
from cogfit.datasets.table import Table
from cogfit.models.concepts.stimuli import get_label_codes

# Sizes ran to 5 in 2010, and run to 3 here. "Size ≥ 4" has no counterpart.
TOP_SIZE = "the greatest size"
MIDDLE_SIZE = "the middle size or more"
RIVALS: dict[str, Concept] = CONCEPTS | {
    TOP_SIZE: lambda item, items: item.size == 3,
    MIDDLE_SIZE: lambda item, items: item.size >= 2,
}
# Target, alternative, and the paper's share of responses that agree with the target.
TABLE_1 = (
    ("larger than all other objects", "one of the largest", 0.94),
    ("larger than all other objects", TOP_SIZE, 0.67),
    ("larger than all other objects", MIDDLE_SIZE, 0.88),
    ("unique largest blue object", "one of the largest", 0.66),
    ("unique largest blue object", "blue", 0.74),
    ("unique largest blue object", "larger than all other objects", 0.63),
    ("same shape as the unique largest blue object", "same shape as the largest", 0.58),
    ("one of the largest", TOP_SIZE, 0.46),
    ("one of the largest", MIDDLE_SIZE, 0.67),
    ("there exists a smaller object", TOP_SIZE, 0.67),
    ("there exists a smaller object", MIDDLE_SIZE, 0.91),
)
# The concept, its rival, and the paper's t for the difference of their learning rates.
CONTRASTS = {
    "simple_beats_conjunction": ("blue", "circle and blue", "t = 2.70"),
    "conjunction_beats_disjunction": ("circle and blue", "circle or blue", "t = 3.10"),
    "bound_variable_slows_learning": (
        "unique largest blue object",
        "same shape as the unique largest blue object",
        "t = 2.71",
    ),
    "uniqueness_costs_nothing": ("larger than all other objects", "one of the largest", "t < 1.26"),
}


def tabulate_objects(data: Table) -> pd.DataFrame:
    """Tabulate each object's `count` of responses, and how many of them were `correct`."""
    correct = data.counts * (data.codes("response") == get_label_codes(data))
    keys = ["concept", "sequence", "set", "object", *data.list_columns("feature"), "label"]
    return (
        data.rows.assign(correct=correct).groupby(keys, as_index=False)[["count", "correct"]].sum()
    )


def tabulate_agreement(objects: pd.DataFrame) -> pd.DataFrame:
    """Table 1: agreement with the target where the alternative differs, in the second half."""
    late_objects = objects[objects["set"] > objects["set"].max() / 2]
    records = []
    features = ["feature_shape", "feature_color", "feature_size"]
    for target, rival, published in TABLE_1:
        diagnostic_objects = []
        for _, rows in late_objects[late_objects["concept"] == target].groupby(["sequence", "set"]):
            items = [Item(*values) for values in rows[features].to_numpy()]
            rival_labels = [bool(RIVALS[rival](item, items)) for item in items]
            diagnostic_objects.append(rows[(rows["label"] == "yes") != rival_labels])
        rows = pd.concat(diagnostic_objects)
        sets = rows.groupby(["sequence", "set"])[["count", "correct"]].sum()
        share = estimate_mean(sets["correct"] / sets["count"], sets["count"])
        records.append(
            (target, rival, len(rows), len(sets), published, share.value, share.standard_error)
        )
    columns = ["target", "alternative", "objects", "sets", "published", "obtained", "se"]
    return pd.DataFrame(records, columns=columns)


def _fit_logistic_slope(sets: pd.DataFrame) -> float:
    """Regress accuracy on the set number, by solving the score equations."""
    number, count, correct = sets[["set", "count", "correct"]].to_numpy(float).T
    design = np.stack([np.ones(len(sets)), number])
    return fsolve(
        lambda coefficients: design @ (correct - count * expit(coefficients @ design)), np.zeros(2)
    )[1]


def estimate_learning_rates(objects: pd.DataFrame) -> pd.DataFrame:
    """Estimate each concept's gain per set in the log odds of accuracy, with a jackknife SE."""
    sets = objects.groupby(["concept", "sequence", "set"], as_index=False)[
        ["count", "correct"]
    ].sum()
    records = []
    for concept, rows in sets.groupby("concept"):
        replicates = [_fit_logistic_slope(rows.drop(index)) for index in rows.index]
        slope = estimate_by_jackknife(_fit_logistic_slope(rows), replicates)
        accuracy = rows["correct"].sum() / rows["count"].sum()
        records.append((concept, accuracy, slope.value, slope.standard_error))
    return pd.DataFrame(records, columns=["concept", "accuracy", "slope", "se"]).set_index(
        "concept"
    )


def estimate_slope_contrast(rates: pd.DataFrame, weights: Mapping[str, float]) -> Estimate:
    """Estimate a weighted sum of concepts' slopes, which are taken as independent."""
    terms = rates.loc[list(weights), ["slope", "se"]].mul(list(weights.values()), axis=0)
    return Estimate(float(terms["slope"].sum()), float(np.linalg.norm(terms["se"])))


def tabulate_rate_contrasts(rates: pd.DataFrame) -> pd.DataFrame:
    records = []
    for first, second, published in CONTRASTS.values():
        lead = rates.loc[first] - rates.loc[second]
        interval = estimate_slope_contrast(rates, {first: 1, second: -1}).compute_interval()
        records.append((first, second, published, lead["slope"], *interval, lead["accuracy"]))
    names = ["concept", "rival", "published", "slope_lead", "lower", "upper", "accuracy_lead"]
    return pd.DataFrame(records, list(CONTRASTS), names)
