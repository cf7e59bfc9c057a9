"""The concept-learning experiment of Piantadosi, Tenenbaum & Goodman (2016), as counts."""

import pandas as pd

from cogfit.datasets.catalog.downloads import DatasetSource
from cogfit.datasets.io.reading import read
from cogfit.datasets.table import Table

SOURCE = DatasetSource(
    name="piantadosi2016",
    description=(
        "389,458 yes/no judgements, as counts, while people learn 112 concepts from two lists"
    ),
    citation=(
        "Piantadosi, S. T., Tenenbaum, J. B., & Goodman, N. D. (2016). The logical primitives of "
        "thought: Empirical foundations for compositional cognitive models. Psychological Review, "
        "123, 392–424. Data: the Fleet repository."
    ),
    terms="The repository that holds the file is under GPL-3.0.",
    url=(
        "https://raw.githubusercontent.com/piantado/Fleet/"
        "87bc8f23d12c40227e9f60181af487c522a83186/"
        "Models/GrammarInference-SetFunctionLearning/preprocessing/"
    ),
    files={"data.txt": "23298865119a33f07128522c68428b277b39b50b14a58930d8bfe64e5c8fe304"},
)
FEATURE_COLUMNS = ("feature_shape", "feature_color", "feature_size")
# The concepts that the 2010 paper studied too, in the order of its Table 2.
CONCEPTS_OF_2010 = {
    "hg03": "blue",
    "hg04": "circle",
    "hg06": "circle or blue",
    "hg09": "circle and blue",
    "hg17": "everything iff there is a triangle",
    "hg35": "there exists a smaller object",
    "hg29": "larger than all other objects",
    "hg32": "one of the largest",
    "hg103": "everything iff there is a single blue object",
    "hg44": "same shape as the largest",
    "hg55": "unique largest blue object",
    "hg57": "same shape as the unique largest blue object",
}


def load_piantadosi2016() -> Table:
    names = ["concept", "list", "set", "object", "label", *FEATURE_COLUMNS, "yes", "no"]
    return read(pd.read_csv(SOURCE.fetch("data.txt"), sep=" ", names=names))
