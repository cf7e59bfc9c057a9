"""The trials of Badham et al. (2017), in which people learn four of Shepard's six types."""

import pandas as pd

from cogfit.datasets.catalog.downloads import DatasetSource
from cogfit.datasets.io.reading import read
from cogfit.datasets.table import Table

FILE_NAME = "badham2017deficits.csv"
SOURCE = DatasetSource(
    name="badham2017",
    description="33,440 trials with feedback, in which 95 people learn Shepard's types I to IV",
    citation=(
        "Badham, S. P., Sanborn, A. N., & Maylor, E. A. (2017). Deficits in category learning in "
        "older adults: Rule-based versus clustering accounts. Psychology and Aging, 32, 473–488."
    ),
    terms="As prepared by Jagadish et al. (2024), in a repository under the MIT license.",
    url=(
        "https://raw.githubusercontent.com/akjagadish/ermi/"
        "8870f1365c486e2cc301e3b0caa6028ad8730afb/categorisation/data/human/"
    ),
    files={FILE_NAME: "09c9814a7dc4922b9eb19077c51e52f0c15cef1be34e17cd39dcd1854f2b6a65"},
)
TYPE_NAMES = {1: "I", 2: "II", 3: "III", 4: "IV", 5: "V", 6: "VI"}


def load_badham2017() -> Table:
    """`condition` is the type, and `problem` its position in the subject's order, from 1."""
    raw = pd.read_csv(SOURCE.fetch(FILE_NAME))
    columns = {
        "subject": raw["participant"],
        "condition": raw["condition"].map(TYPE_NAMES),
        "problem": raw["block"] + 1,
        "feature_size": raw["feature1"],
        "feature_color": raw["feature2"],
        "feature_shape": raw["feature3"],
        "label": raw["correct_choice"],
        "response": raw["choice"],
    }
    return read(pd.DataFrame(columns))
