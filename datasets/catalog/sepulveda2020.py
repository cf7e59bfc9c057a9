"""The experiments of Sepulveda et al. (2020), in which each pair is judged under both questions."""

from dataclasses import replace

import pandas as pd

from cogfit.datasets.catalog.downloads import DatasetSource
from cogfit.datasets.io.reading import read
from cogfit.datasets.table import Table

DATA_URL = (
    "https://raw.githubusercontent.com/BDMLab/Sepulveda_et_al_2020/"
    "df9e91a98291bd74a513d6db2d5b0accd488b649/data/"
)
LIKE_FILE = "GlamDataFF2018_Like_NoBin.csv"
DISLIKE_FILE = "GlamDataFF2018_Dislike_NoBin.csv"
DOTS_FILE = "DataPerceptualFramingNotebook.csv"
FOOD_SOURCE = DatasetSource(
    name="sepulveda2020",
    description="7,440 timed choices of the snack that is liked, or disliked, by 31 people",
    citation=(
        "Sepulveda, P., Usher, M., Davies, N., Benson, A. A., Ortoleva, P., & De Martino, B. "
        "(2020). Visual attention modulates the integration of goal-relevant evidence and not "
        "value. eLife, 9, e60705."
    ),
    terms="No license is stated.",
    url=DATA_URL + "value/",
    files={
        LIKE_FILE: "e769b9bf4a31abae329e5f81abd6457d3bd6d450f3110d78bac1aa1436101ee4",
        DISLIKE_FILE: "79be42fc36aea7a5604bc15aa9811bfd6f4a82db6584eceb5cb720a30c0309cb",
    },
)
DOTS_SOURCE = replace(
    FOOD_SOURCE,
    name="sepulveda2020-dots",
    description="7,680 timed choices of the circle with the most, or fewest, dots, by 32 people",
    url=DATA_URL + "perceptual/",
    files={DOTS_FILE: "25328d95f158c8189214539d07ba1c898cc9d17fd99f766469e40cb6fe33cc58"},
    directory=FOOD_SOURCE.name,
)
# Responses had no deadline. This excludes two anticipations, and four pauses of 44 to 99 s.
RT_WINDOW = (0.2, 40.0)
SIDE_CODES = {0: "left", 1: "right"}


def load_food() -> Table:
    """Code each snack by the subject's own bid, "like" as "more", and "dislike" as "less"."""
    frames = [
        pd.read_csv(FOOD_SOURCE.fetch(file), index_col=0).assign(question=question)
        for file, question in ((LIKE_FILE, "more"), (DISLIKE_FILE, "less"))
    ]
    return read(
        pd.concat(frames, ignore_index=True),
        columns={"left": "item_value_0", "right": "item_value_1", "response": "choice"},
        codes={"response": SIDE_CODES},
        rt_unit="ms",
        rt_window=RT_WINDOW,
    )


def load_dots() -> Table:
    names = {
        "Part": "subject",
        "TrialN": "trial",
        "LValue": "left",
        "RValue": "right",
        "BlockCond": "question",
        "ChosenITM": "response",
        "ChoiceRT": "rt",
        "Conf": "confidence",
    }
    frame = pd.read_csv(DOTS_SOURCE.fetch(DOTS_FILE), usecols=list(names)).rename(columns=names)
    return read(frame, codes={"response": SIDE_CODES}, rt_unit="ms", rt_window=RT_WINDOW)
