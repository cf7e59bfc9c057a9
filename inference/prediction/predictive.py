"""Responses simulated from draws of a theory's parameters, one draw at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from cogfit.datasets.table import Table
from cogfit.inference.prediction.experiments import Experiments, count_simulated_values
from cogfit.inference.prediction.measures import Measure
from cogfit.inference.prediction.summary_statistics import GroupStatistics, simulate_summaries
from cogfit.inference.prediction.tables import tabulate_measure
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.likelihood.evaluator import select_draw
from cogfit.models.responses.layouts.base import MISSED, Responses
from cogfit.models.summaries.factors import Factor, Summaries
from cogfit.utils.progress import show_progress


def get_default_draw_count(likelihood: Likelihood) -> int:
    """Fewer for a large table, whose intervals are narrow anyway."""
    return int(np.clip(20_000_000 // count_simulated_values(likelihood), 100, 500))


class Predictive(Experiments):
    """Simulations of a table's trials: one experiment for each draw of the parameters.

    `cogfit.prior_predictive` and `Fit.predictive` return it. Every call simulates the same
    experiments again, so no draws × trials array is held.

    Examples
    --------
    >>> import cogfit
    >>> from cogfit.models import Luce
    >>> predictive = cogfit.prior_predictive(Luce(), cogfit.datasets.load("example"), draws=20)
    >>> predictive.table(by=[])["response"].tolist()
    ['A', 'B', 'C', 'D']
    """

    def table(
        self,
        by: str | Sequence[str] | None = None,
        measure: Measure = "share",
        *,
        bins: int | None = None,
    ) -> pd.DataFrame:
        """Tabulate a measure in each group of trials.

        Parameters
        ----------
        by : str or sequence of str, optional
            The columns to group by. By default, the distinct trials, pooled over subjects.
        measure : {"share", "accuracy", "rt", "rt_quantiles"} or callable, default "share"
            Each response's share, the share of correct responses, the median time, five quantiles
            of time, or a function from a DataFrame with one row per trial to a number.
        bins : int, optional
            The number of bins for each numeric column of `by` that has more values than this. By
            default, a column with over 30 values gets 8.

        Returns
        -------
        pandas.DataFrame
            The `observed` and `predicted` value, and the `lower` and `upper` end of its 95%
            interval for a repeat of those `trials`.

        Examples
        --------
        >>> import cogfit
        >>> from cogfit.models import Luce
        >>> predictive = cogfit.prior_predictive(Luce(), cogfit.datasets.load("example"), draws=20)
        >>> predictive.table("condition", lambda trials: trials["response"].nunique())["observed"]
        0    4.0
        1    2.0
        Name: observed, dtype: float64
        """
        return tabulate_measure(self, by, measure, bins)

    def probabilities(self) -> np.ndarray:
        """Return rows × labels of response probabilities, averaged over draws.

        For a theory of response times, they are conditional on a response in time. For one that
        reads responses, they are conditional on the earlier ones or, if the table has none, the
        shares of the simulated responses.
        """
        if self.likelihood.theory.reads_responses and not self.data.answered:
            return self._simulate_row_shares()
        with show_progress("Predicting responses", None, only_if_slow=True):
            draws = (select_draw(self.values, index) for index in range(self.draws))
            total = sum(map(self.evaluator.compute_probabilities, draws))
        return np.asarray(total)[self.likelihood.cell_of_row] / self.draws

    def _simulate_row_shares(self) -> np.ndarray:
        rows = np.arange(len(self.data))
        simulate_rows = self.bind_simulator(rows, np.ones_like(rows))
        counts = np.zeros(self.data.offered.shape)
        for index in range(self.draws):
            response = self.run_draw(simulate_rows, index).response
            counts[rows, response] += response != MISSED
        return counts / counts.sum(axis=1, keepdims=True)

    def simulate_shares(self, bins: np.ndarray, bin_count: int) -> GroupStatistics:
        """`bins` is rows × labels: the bin in which that response to that row counts, or -1."""
        factor = Factor(np.where(self.data.offered, bins, -1), [""] * bin_count)
        return simulate_summaries(self, Summaries([factor]), include_expected=True).shares[0]

    def tabulate_shares(self, bins: np.ndarray, bin_count: int) -> pd.DataFrame:
        """`simulate_shares` as a table, with the mean share and the 95% interval of a repeat."""
        return self.simulate_shares(bins, bin_count).to_frame()

    def iterate_experiments(self) -> Iterator[Table]:
        """Yield one simulated table for each draw. Rows that are not scored stay unscored."""
        design = self.data.design()
        # Later responses may depend on those of unscored rows, which the table must then keep.
        is_closed_loop = self.likelihood.theory.reads_responses
        trial_counts = np.ones_like(design.counts) if is_closed_loop else design.counts
        simulate_rows = self.bind_simulator(np.arange(len(design)), trial_counts)
        citation = f"Simulated from {self.likelihood.theory.title}; no people took part."
        for index in range(self.draws):
            rows = _build_rows(design, self.run_draw(simulate_rows, index))
            yield Table(
                design.kind, rows, design.extras, "simulation", citation=citation, simulated=True
            )


def _build_rows(design: Table, responses: Responses) -> pd.DataFrame:
    """The design's rows with `responses`, whose groups are those rows."""
    is_given = responses.count > 0
    unscored_rows = np.setdiff1d(np.flatnonzero(design.counts == 0), responses.group[is_given])
    rows = np.concatenate([responses.group[is_given], unscored_rows])
    order = np.argsort(rows, kind="stable")

    def pad_values(values: np.ndarray, missing: float) -> np.ndarray:
        return np.concatenate([values[is_given], np.full(len(unscored_rows), missing)])[order]

    frame = design.rows.iloc[rows[order]].reset_index(drop=True)
    codes = pad_values(responses.response, -1)
    frame["response"] = pd.Categorical.from_codes(codes, dtype=design.rows["response"].dtype)
    for name, values in responses.measures.items():
        frame[name] = pad_values(values, np.nan)
    frame["count"] = pad_values(responses.count * (design.counts[responses.group] > 0), 0)
    return frame
