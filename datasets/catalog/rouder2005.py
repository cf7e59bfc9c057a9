"""The trials of Rouder et al. (2005), in which subjects compare a digit with 5."""

import numpy as np
import pandas as pd

from cogfit.datasets.catalog.downloads import DatasetSource
from cogfit.datasets.io.reading import read
from cogfit.datasets.table import Table

SOURCE = DatasetSource(
    name="rouder2005",
    description="19,440 timed comparisons of a digit with 5, by 54 people",
    citation=(
        "Rouder, J. N., Lu, J., Speckman, P., Sun, D., & Jiang, Y. (2005). A hierarchical model "
        "for estimating response time distributions. Psychonomic Bulletin & Review, 12, 195–223."
    ),
    terms="Released for public use without restriction.",
    url=(
        "https://raw.githubusercontent.com/PerceptionCognitionLab/data0/"
        "3ae53d2f844b68fb26778abdd7c0cf9b60badd22/lexDec-dist5/"
    ),
    files={"ld5.all": "23cd469a7d7e5713d92cfb75d1abe3d00ed9bc9ff4b523881ad93b875938f3b6"},
)
DIGITS = np.array([2, 3, 4, 6, 7, 8])
STANDARD = 5


def load_rouder2005() -> Table:
    """Code the standard as the left item: the response "left" means below 5, and "right" above."""
    names = ["subject", "block", "trial", "stimulus", "response", "rt", "error"]
    raw = pd.read_csv(SOURCE.fetch("ld5.all"), sep=r"\s+", names=names)
    frame = raw[["subject", "rt"]].assign(
        left=STANDARD,
        right=DIGITS[raw["stimulus"]],
        question="more",
        response=raw["response"].map({0: "left", 1: "right"}),
    )
    return read(frame, rt_unit="ms", rt_window=(0.2, 3.0))
