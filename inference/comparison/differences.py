"""Differences in expected log predictive density (elpd), with their standard errors."""

from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import ndtri, stdtrit

from cogfit.datasets.table import Table
from cogfit.inference.scoring.scores import compute_standard_error

MIN_CLUSTERS = 5
PLURALS = {
    "subject": "subjects",
    "concept": "concepts",
    "condition": "conditions",
    "item": "items",
    "stimulus": "stimuli",
}


@dataclass(frozen=True, eq=False)
class Clusters:
    """`codes` is rows × the units of a row, which is in the cluster of each."""

    name: str
    codes: np.ndarray

    def __len__(self) -> int:
        return len(np.unique(self.codes))

    def select_rows(self, indices: np.ndarray | pd.Index) -> Clusters:
        return Clusters(self.name, self.codes[indices])


class PointwiseElpd:
    """The elpd of each scored row of `data`, with one column per theory.

    Standard errors are clustered by the `held_out` unit, or else by the table's, which is usually
    the subject. A unit needs at least `MIN_CLUSTERS` levels. If `is_joint`, the rows of a subject
    are shares of one joint score.
    """

    def __init__(
        self,
        data: Table,
        elpd: pd.DataFrame,
        held_out: Clusters | None = None,
        *,
        is_joint: bool = False,
    ) -> None:
        self.data = data
        self.is_joint = is_joint
        self.counts = data.counts[elpd.index]
        totals = pd.Series(self.counts @ elpd.to_numpy(), elpd.columns)
        self.totals = totals.sort_values(ascending=False, kind="stable")
        self.elpd = elpd[self.totals.index]
        self.best = str(self.totals.index[0])
        self.differences = self.elpd.sub(self.elpd[self.best], axis=0)
        unit = data.cluster or "subject"
        codes = data.codes(unit) if unit in data else np.zeros(len(data), dtype=np.int64)
        units = {} if held_out is None else {held_out.name: held_out}
        units.setdefault(unit, Clusters(unit, codes[:, None]))
        candidates = [clusters.select_rows(elpd.index) for clusters in units.values()]
        self.clusters = next((item for item in candidates if len(item) >= MIN_CLUSTERS), None)
        self._scarce_units = [
            item.name for item in takewhile(lambda item: item is not self.clusters, candidates)
        ]

    @classmethod
    def from_subjects(cls, data: Table, elpd: pd.DataFrame) -> PointwiseElpd:
        """Divide each subject's joint score equally among their responses. The index is codes."""
        codes = data.codes("subject")
        rows = np.flatnonzero(data.counts * np.isin(codes, elpd.index))
        means = elpd.div(np.bincount(codes, data.counts)[elpd.index], axis=0)
        result = cls(data, means.loc[codes[rows]].set_axis(rows), is_joint=True)
        # Equal shares say nothing about the variation between trials.
        result.clusters = Clusters("subject", codes[rows, None])
        result._scarce_units = []
        return result

    @property
    def scope(self) -> str:
        """A sentence that says what the standard errors generalize over."""
        clusters = self.clusters
        sample = "trials" if clusters is None else f"{len(clusters):,} {_pluralize(clusters.name)}"
        if not self._scarce_units:
            return f"Uncertainty is taken over {sample}."
        units = " and ".join(map(_pluralize, self._scarce_units))
        return (
            f"With fewer than {MIN_CLUSTERS} {units}, uncertainty is taken over {sample}, "
            f"and speaks for these {units.replace('subjects', 'people')} only."
        )

    def tabulate_differences(self, total_name: str) -> pd.DataFrame:
        """Each theory's total, and its difference from the best with a 95% interval."""
        difference = self.totals - self.totals[self.best]
        standard_error = self.differences.apply(
            lambda column: _compute_error(column.to_numpy(), self.counts, self.clusters)
        )
        if self.clusters is None:
            critical_value = ndtri(0.975)
        else:
            critical_value = stdtrit(len(self.clusters) - 1, 0.975)
        return pd.DataFrame(
            {
                total_name: self.totals,
                "elpd_diff": difference,
                "diff_se": standard_error,
                "diff_lower": difference - critical_value * standard_error,
                "diff_upper": difference + critical_value * standard_error,
                "weight": self._compute_weights(),
            }
        )

    def tabulate_levels(self, column: str) -> pd.DataFrame:
        """Each rival's difference from the overall best, within each level of `column`."""
        codes = self.data.codes(column)[self.elpd.index]
        levels = self.data.levels(column)
        rivals = {name: self.differences[name].to_numpy() for name in self.totals.index[1:]}
        rows = []
        for code, indices in pd.Series(codes).groupby(codes).indices.items():
            counts = self.counts[indices]
            clusters = None if self.clusters is None else self.clusters.select_rows(indices)
            if clusters is not None and len(clusters) < MIN_CLUSTERS:
                clusters = None
            unit = "trials" if clusters is None else _pluralize(clusters.name)
            for name, differences in rivals.items():
                total = counts @ differences[indices]
                error = _compute_error(differences[indices], counts, clusters)
                rows.append((levels[code], name, self.best, counts.sum(), total, error, unit))
        names = [column, "model", "reference", "trials", "elpd_diff", "diff_se", "se_over"]
        return pd.DataFrame(rows, columns=names)

    def _compute_weights(self) -> np.ndarray:
        if not self.is_joint:
            return compute_stacking_weights(self.elpd.to_numpy(), self.counts)
        subjects = self.data.codes("subject")[self.elpd.index]
        totals = self.elpd.mul(self.counts, axis=0).groupby(subjects).sum()
        return compute_stacking_weights(totals.to_numpy(), np.ones(len(totals)))


def _pluralize(unit: str) -> str:
    return PLURALS.get(unit, f"levels of {unit}")


def _compute_error(values: np.ndarray, counts: np.ndarray, clusters: Clusters | None) -> float:
    if clusters is None:
        return compute_standard_error(values, counts)
    width = clusters.codes.shape[1]
    return compute_standard_error(
        values.repeat(width), counts.repeat(width), clusters.codes.ravel()
    )


def compute_stacking_weights(elpd: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The mixture of theories that best predicts the rows of `elpd` (Yao et al., 2018)."""
    density = np.exp(elpd - elpd.max(axis=1, keepdims=True))
    shares = counts / counts.sum()

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        mixture = density @ weights + 1e-300
        return -shares @ np.log(mixture), -(shares / mixture) @ density

    theory_count = elpd.shape[1]
    optimum = minimize(
        compute_loss_and_gradient,
        np.full(theory_count, 1 / theory_count),
        jac=True,
        bounds=[(0, 1)] * theory_count,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        tol=1e-14,
    )
    # Adding 0.0 turns a negative zero into a positive one.
    return optimum.x.round(6) + 0.0
