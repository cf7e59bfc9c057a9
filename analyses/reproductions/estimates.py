"""Estimates with their sampling uncertainty, and the claims that rest on several of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from cogfit.analyses.reports.claims import Claim, combine_verdicts, judge_interval
from cogfit.inference.prediction.predictive_check import SIGNIFICANCE_LEVEL
from cogfit.inference.scoring.scores import compute_standard_error


@dataclass(frozen=True)
class Estimate:
    """A value with a Student's t sampling distribution."""

    value: float
    standard_error: float
    degrees_of_freedom: float = inf

    def __neg__(self) -> Estimate:
        return replace(self, value=-self.value)

    def __add__(self, constant: float) -> Estimate:
        return replace(self, value=self.value + constant)

    def compute_interval(self, test_count: int = 1) -> tuple[float, float]:
        """Compute the 95% interval, Bonferroni-corrected for `test_count` tests."""
        if self.degrees_of_freedom < 1:
            return -inf, inf
        quantile = stdtrit(self.degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / (2 * test_count))
        half_width = float(quantile * self.standard_error)
        return self.value - half_width, self.value + half_width


def estimate_mean(values: ArrayLike, weights: ArrayLike | None = None) -> Estimate:
    """Estimate the weighted mean of `values`, one for each independent unit."""
    samples = np.asarray(values, float)
    counts = np.ones(len(samples)) if weights is None else np.asarray(weights, float)
    mean = float(np.average(samples, weights=counts))
    if len(samples) < 2:
        return Estimate(mean, inf, 0)
    error = compute_standard_error(samples, counts, np.arange(len(samples))) / counts.sum()
    return Estimate(mean, float(error), len(samples) - 1)


def estimate_by_jackknife(value: float, leave_one_out_values: ArrayLike) -> Estimate:
    """Attach the jackknife standard error to `value`."""
    replicates = np.asarray(leave_one_out_values, float)
    degrees_of_freedom = len(replicates) - 1
    error = replicates.std() * np.sqrt(degrees_of_freedom)
    return Estimate(float(value), float(error), degrees_of_freedom)


def compute_correlation_interval(
    correlation: float, sample_size: int, *, ranked: bool = False
) -> tuple[float, float]:
    """Compute Fisher's 95% interval. `ranked` adds Bonett and Wright's factor for Spearman's ρ."""
    variance = (1 + correlation**2 / 2 if ranked else 1) / (sample_size - 3)
    with np.errstate(divide="ignore"):
        transformed = Estimate(np.arctanh(correlation), np.sqrt(variance))
    lower, upper = np.tanh(transformed.compute_interval())
    return float(lower), float(upper)


def format_interval(lower: float, upper: float) -> str:
    return f"95% interval {lower:.3f} to {upper:.3f}".replace("-", "−")


def judge_estimates(
    name: str,
    published: float | str,
    rule: str,
    estimates: Mapping[str, Estimate],
    *,
    above: float = 0.0,
    below: float = inf,
    obtained: float | None = None,
) -> Claim:
    """Judge the claim that all `estimates` lie between `above` and `below`.

    It holds if every 95% interval is inside that region. One estimate suffices to refute it, so it
    fails only if an interval corrected for their number is outside. The rule's text gains the
    deciding estimate, and `obtained` defaults to the smallest value.
    """
    verdicts: dict[str, bool | None] = {}
    for label, estimate in estimates.items():
        inside = judge_interval(*estimate.compute_interval(), above=above, below=below)
        corrected = estimate.compute_interval(len(estimates))
        verdicts[label] = inside or judge_interval(*corrected, above=above, below=below)
    holds = combine_verdicts(verdicts.values())
    deciding_labels = [label for label, verdict in verdicts.items() if verdict is holds]
    label = min(deciding_labels, key=lambda label: estimates[label].compute_interval())
    interval = format_interval(*estimates[label].compute_interval())
    evidence = f"weakest is {label}, " if len(estimates) > 1 else ""
    if obtained is None:
        obtained = min(estimate.value for estimate in estimates.values())
    return Claim(name, published, obtained, f"{rule} ({evidence}{interval})", holds)
