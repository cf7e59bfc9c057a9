"""Experiment 2 of Wills et al. (2000), from the authors' archive."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cogfit.datasets.catalog.downloads import DatasetSource
from cogfit.datasets.io.reading import read
from cogfit.datasets.table import Table

SOURCE = DatasetSource(
    name="wills2000",
    description=(
        "3,240 three-way and two-way categorizations by 36 people, with their training items"
    ),
    citation=(
        "Wills, A. J., Reimers, S., Stewart, N., Suret, M., & McLaren, I. P. L. (2000). Tests of "
        "the ratio rule in categorization. Quarterly Journal of Experimental Psychology, 53A, "
        "983–1011. Data: Wills, A. J. (2014), Data and Analysis Unit CAM1."
    ),
    terms="No licence is stated. The author asks for a citation, and to be told of its use.",
    url=(
        "https://raw.githubusercontent.com/ajwills72/ajwills72.github.io/"
        "202af908c13a1ff66f9fdd9940dbd31bf2ae4bb7/willslab-dau/cam1/"
    ),
    files={"cam1data.txt": "1952077e70a9362905f536b6a0bddf87b58d6110332df44e833c06bad0a3a2bf"},
)
CONDITIONS = ("three-choice", "two-choice", "novel-elements")
LABELS = np.array(["A", "B", "C"])
ICON_COUNT = 40
# Includes every response.
RT_WINDOW = (0.2, 40.0)


def load_wills2000() -> Table:
    raw = pd.read_csv(SOURCE.fetch("cam1data.txt"), sep="\t")
    icons = raw[[f"ic{i}" for i in range(1, 13)]].to_numpy()
    icon_counts = (icons[:, :, None] == np.arange(1, ICON_COUNT + 1)).sum(axis=1)
    subject_indices = pd.factorize(raw["subj"])[0]
    prototypes = icon_counts[(raw["phase"] == 0) & (raw["trial"] <= 3)].reshape(-1, 3, ICON_COUNT)
    is_dummy = (raw["phase"] == 2) & (raw["catordist"] > 9)
    is_used = ((raw["phase"] > 0) & ~is_dummy).to_numpy()
    trials = raw[is_used]
    is_training = (trials["phase"] == 1).to_numpy()
    frame = build_trial_rows(
        subject=trials["subj"].to_numpy(),
        condition=np.array(CONDITIONS)[trials["cond"] - 1],
        fixed_label=trials["fixed"].to_numpy() - 1,
        icon_counts=icon_counts[is_used],
        prototypes=prototypes[subject_indices[is_used]],
        training_label=np.where(is_training, trials["catordist"] - 1, -1),
    )
    responses = np.where(is_training, "", LABELS[trials["resp"].clip(1) - 1])
    frame = frame.assign(response=responses, **trials[["trial", "rt"]].reset_index(drop=True))
    table = read(frame, rt_window=RT_WINDOW)
    left_out = {"dummy stimuli, which the paper does not analyse": int(is_dummy.sum())}
    return replace(table, left_out=left_out | dict(table.left_out))


def build_trial_rows(
    subject: np.ndarray,
    condition: np.ndarray,
    fixed_label: np.ndarray,
    icon_counts: np.ndarray,
    prototypes: np.ndarray,
    training_label: np.ndarray,
) -> pd.DataFrame:
    """Build the rows of a choice table, without responses.

    Parameters
    ----------
    subject, condition : ndarray, shape (rows,)
        Each row's subject and condition.
    fixed_label : ndarray of int, shape (rows,)
        The index of the label that has the role of category *a*.
    icon_counts : ndarray of int, shape (rows, icons)
        How often each icon occurs in the stimulus.
    prototypes : ndarray of int, shape (rows, labels, icons)
        How often each icon occurs in each category's prototype.
    training_label : ndarray of int, shape (rows,)
        The index of a training item's label, or -1 for a test row.
    """
    element_counts = np.einsum("ti,tli->tl", icon_counts, prototypes)
    role_indices = (np.arange(3) - fixed_label[:, None]) % 3
    counts_by_role = np.take_along_axis(element_counts, role_indices.argsort(axis=1), axis=1)
    two_choice_menus = np.array(["B|C", "A|C", "A|B"])[fixed_label]
    target_mask = counts_by_role[:, 1] + counts_by_role[:, 2] == 8
    is_training = training_label >= 0
    columns = {
        "subject": subject,
        "condition": condition,
        "phase": np.where(is_training, "training", "test"),
        "label": np.where(is_training, LABELS[training_label], ""),
        "options": np.where(condition == "two-choice", two_choice_menus, "A|B|C"),
        "stimulus": [
            f"{b}b {c}c" if is_target else f"dummy {a}a {b}b {c}c"
            for (a, b, c), is_target in zip(counts_by_role, target_mask, strict=True)
        ],
    }
    for i, label in enumerate(LABELS):
        columns[f"evidence_{label}"] = element_counts[:, i]
        columns[f"role_{label}"] = np.array(["a", "b", "c"])[role_indices[:, i]]
    features = {f"feature_{i + 1}": icon_counts[:, i] for i in range(ICON_COUNT)}
    return pd.DataFrame(columns | features)
