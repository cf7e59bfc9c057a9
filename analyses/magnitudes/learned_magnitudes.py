"""The table of the magnitudes that a theory learned from the items' features."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from cogfit.analyses.reports.parts import Listing
from cogfit.inference.fit import Fit


def build_report_parts(fits: Sequence[Fit]) -> Iterator[Listing]:
    """Tabulate the magnitudes of the first fit that learned any. They are not in its posterior."""
    fit = next((fit for fit in fits if "magnitude_mean" in fit.prepared), None)
    if fit is None:
        return
    dimensions = fit.data.levels("dimension") if "dimension" in fit.data else [""]
    items = fit.data.extras["items"]["item"].astype(str)
    index = pd.MultiIndex.from_product([dimensions, items], names=["dimension", "item"])
    mean = fit.prepared["magnitude_mean"].ravel()
    sd = np.sqrt(fit.prepared["magnitude_variance"].ravel())
    table = pd.DataFrame({"mean": mean, "sd": sd}, index).reset_index()
    caption = f"From the items’ features and examples alone, as used by {fit.name}."
    yield Listing("magnitudes", "Learned magnitudes", table, caption, collapsed=True)
