"""The three-way snack choices of Krajbich & Rangel (2011)."""

import pandas as pd

from cogfit.datasets.catalog.downloads import DatasetSource
from cogfit.datasets.io.reading import read
from cogfit.datasets.table import Table

FILE = "krajbich2011_prep_all.csv"
SOURCE = DatasetSource(
    name="krajbich2011",
    description="2,966 timed choices among three rated snacks, by 30 people",
    citation=(
        "Krajbich, I., & Rangel, A. (2011). Multialternative drift-diffusion model predicts the "
        "relationship between visual fixations and choice in value-based decisions. PNAS, 108, "
        "13852–13857. Data: as prepared by Thomas et al. (2019)."
    ),
    terms="The repository that holds the file is under the MIT license.",
    url=(
        "https://raw.githubusercontent.com/glamlab/gaze-bias-differences/"
        "4a4f230fb5aa2500d81bfc16b44da3478519ca4f/data/krajbich_2011_pnas/"
    ),
    files={FILE: "39c9ad7bc7afb982d624063cf810ff0b9d4b51500267a91f4e9cc2043aaea25a"},
)
# Includes every response.
RT_WINDOW = (0.2, 30.0)


def load_krajbich2011() -> Table:
    """Label the options by position, 0 to 2, with the subject's own ratings as evidence."""
    columns = {f"evidence_{index}": f"item_value_{index}" for index in range(3)}
    return read(
        pd.read_csv(SOURCE.fetch(FILE)),
        columns={**columns, "response": "choice"},
        rt_unit="ms",
        rt_window=RT_WINDOW,
    )
