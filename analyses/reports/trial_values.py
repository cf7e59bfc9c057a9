"""The table of each trial's latent quantities, for the fits that have any."""

from collections.abc import Iterator, Sequence

import pandas as pd

from cogfit.analyses.reports.parts import Listing
from cogfit.inference.fit import Fit
from cogfit.models.likelihood.evaluator import Evaluator

DISPLAYED_TRIAL_COUNT = 5
CAPTION = (
    f"Posterior means on the first {DISPLAYED_TRIAL_COUNT} rows. trial_values.csv has every row of "
    "the table, with 95% intervals."
)


def build_trial_value_listings(fits: Sequence[Fit]) -> Iterator[Listing]:
    tables = {
        fit.name: fit.get_trial_values()
        for fit in fits
        if Evaluator(fit.likelihood).trial_value_names
    }
    if not tables:
        return
    table = pd.concat(tables, names=["model", "row"]).reset_index()
    # Single precision halves the file, and is far finer than the Monte Carlo error.
    is_estimate = table.dtypes.eq(float) & ~table.columns.isin(fits[0].data.rows.columns)
    table = table.astype(dict.fromkeys(table.columns[is_estimate], "float32"))
    # Whole trial numbers are written without decimals.
    table = table.assign(**table.filter(["trial"]).convert_dtypes())
    is_displayed = ~table.columns.str.endswith(("_lower", "_upper"))
    excerpt = table.groupby("model", sort=False).head(DISPLAYED_TRIAL_COUNT).loc[:, is_displayed]
    yield Listing("trial_values", "Trial by trial", table, CAPTION, excerpt, collapsed=True)
