"""The results of a recovery study on simulated data."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import kstest

from cogfit.inference.intervals import compute_rate_interval

UNDECIDED = "undecided"


@dataclass(frozen=True, eq=False)
class Recovery:
    """Parameter and model recovery on simulated data, as `recover` returns it.

    Attributes
    ----------
    estimates : pandas.DataFrame
        One row per data set and group-level parameter of the generating theory.
    decisions : pandas.DataFrame
        One row per data set, with the winner and whether all its fits converged. If one did not,
        there is no winner.
    from_prior : bool
        Whether all true values were drawn from the priors.

    Examples
    --------
    >>> study = cogfit.recover([Luce(), Thurstone()], design)  # doctest: +SKIP
    >>> study.conclusion  # doctest: +SKIP
    """

    estimates: pd.DataFrame
    decisions: pd.DataFrame
    from_prior: bool

    def parameters(self) -> pd.DataFrame:
        """Summarize how well each parameter is recovered.

        Returns
        -------
        pandas.DataFrame
            For each sample size, theory and parameter: the rank correlation with the true values,
            the bias, the width and coverage of 95% intervals, the Monte Carlo interval of that
            coverage, and the p value of a test for uniform ranks.

        Examples
        --------
        >>> study.parameters()[["parameter", "coverage"]]  # doctest: +SKIP
        """
        groups = self.estimates.groupby(["subjects", "model", "parameter"], sort=False)
        return groups.apply(self._summarize_parameter).astype({"datasets": int}).reset_index()

    def confusion(self) -> pd.DataFrame:
        """Tabulate how often each theory won.

        Returns
        -------
        pandas.DataFrame
            One row per sample size and generating theory, and one column of shares per winner.

        Examples
        --------
        >>> study.confusion()["undecided"]  # doctest: +SKIP
        """
        rows = self.decisions
        table = pd.crosstab([rows["subjects"], rows["model"]], rows["winner"], normalize="index")
        table = table.reindex(columns=[*rows["model"].unique(), UNDECIDED], fill_value=0.0)
        return table.rename_axis(columns=None).reset_index()

    def win_rates(self) -> pd.DataFrame:
        """Tabulate the shares of `confusion` with their Monte Carlo intervals.

        Returns
        -------
        pandas.DataFrame
            One row per sample size, generating theory and `winner`: its `rate`, and the `lower`
            and `upper` end of Wilson's 95% interval.

        Examples
        --------
        >>> study.win_rates().query("model == winner")  # doctest: +SKIP
        """
        keys = ["subjects", "model"]
        rates = self.confusion().melt(keys, var_name="winner", value_name="rate")
        rates = rates.join(self.decisions.groupby(keys).size().rename("datasets"), on=keys)
        win_counts = (rates["rate"] * rates["datasets"]).round().astype(int)
        intervals = map(compute_rate_interval, win_counts, rates["datasets"], strict=True)
        rates[["lower", "upper"]] = list(intervals)
        return rates.sort_values(keys, kind="stable", ignore_index=True)

    def subjects_needed(self, power: float = 0.8) -> int | None:
        """Find the smallest sample size from which on every theory is recovered.

        Parameters
        ----------
        power : float, default 0.8
            The share of its own data sets that each theory must win.

        Returns
        -------
        int or None
            None if the largest simulated size is too small.

        Examples
        --------
        >>> study.subjects_needed(power=0.9)  # doctest: +SKIP
        """
        return self._find_sufficient_size("rate", power)

    def subjects_needed_interval(self, power: float = 0.8) -> tuple[int | None, int | None]:
        """Find the Monte Carlo interval of `subjects_needed`.

        Parameters
        ----------
        power : float, default 0.8
            As in `subjects_needed`.

        Returns
        -------
        lower, upper : int or None
            The size that is needed if every rate is at the upper, or at the lower, end of its
            interval. None if the largest simulated size is then too small.

        Examples
        --------
        >>> study.subjects_needed_interval()  # doctest: +SKIP
        """
        return self._find_sufficient_size("upper", power), self._find_sufficient_size(
            "lower", power
        )

    @property
    def conclusion(self) -> str:
        """The sample size that tells the theories apart, and the coverage of the intervals."""
        mean_coverage = self.parameters()["coverage"].mean()
        coverage = f"95% intervals held the true value in {mean_coverage:.0%} of cases."
        if self.decisions.empty:
            return coverage
        power = self._format_power()
        if unconverged_count := int((~self.decisions["converged"]).sum()):
            power += (
                f" In {unconverged_count} of {len(self.decisions)} data sets a fit did not "
                "converge, which counts as undecided: more draws may help."
            )
        return f"{power} {coverage}"

    def __repr__(self) -> str:
        tables = [self.parameters()]
        if not self.decisions.empty:
            tables.append(self.confusion())
        texts = [table.round(3).to_string(index=False) for table in tables]
        return "\n\n".join([*texts, f"Simulated data. {self.conclusion}"])

    def _find_sufficient_size(self, column: str, power: float) -> int | None:
        rates = self.win_rates()
        worst = rates[rates["model"] == rates["winner"]].groupby("subjects")[column].min()
        is_sufficient = (worst >= power)[::-1].cummin()
        return int(is_sufficient[is_sufficient].index.min()) if is_sufficient.any() else None

    def _format_power(self) -> str:
        largest = self.decisions["subjects"].max()
        if (subject_count := self.subjects_needed()) is not None:
            text = (
                f"With {subject_count} subjects, each theory wins on at least 80% of its own data."
            )
        else:
            text = (
                f"Up to {largest} subjects, this design does not let each theory win on 80% of its "
                "own data."
            )
        lower, upper = self.subjects_needed_interval()
        if lower == upper:
            return text
        return (
            f"{text} Within Monte Carlo error, the number needed is from {lower} to "
            f"{upper or f'over {largest}'}; more data sets would narrow that."
        )

    def _summarize_parameter(self, rows: pd.DataFrame) -> pd.Series:
        true_values = rows["true"]
        is_varied = len(rows) > 2 and true_values.std() > 1e-12
        is_covered = true_values.between(rows["lower"], rows["upper"])
        coverage_lower, coverage_upper = compute_rate_interval(int(is_covered.sum()), len(rows))
        return pd.Series(
            {
                "datasets": len(rows),
                "correlation": true_values.corr(rows["mean"], "spearman") if is_varied else np.nan,
                "bias": (rows["mean"] - true_values).mean(),
                "interval_width": (rows["upper"] - rows["lower"]).median(),
                "coverage": is_covered.mean(),
                "coverage_lower": coverage_lower,
                "coverage_upper": coverage_upper,
                # Ranks are uniform only if the true values were drawn from the prior.
                "rank_p": kstest(rows["rank"], "uniform").pvalue if self.from_prior else np.nan,
                "converged": rows["converged"].mean(),
            }
        )
