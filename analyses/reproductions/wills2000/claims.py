"""The claims of Wills et al. (2000), each with the rule by which it holds."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from cogfit.analyses.reports.claims import Claim, combine_verdicts, judge_interval
from cogfit.analyses.reproductions.wills2000.measures import TITLES, compute_trends
from cogfit.inference.intervals import compute_interval
from cogfit.inference.prediction.predictive_check import SIGNIFICANCE_LEVEL

PUBLISHED_QUADRATICS = {"pa": -0.006, "pa_novel": -0.003, "q": 0.049, "q_novel": -0.021}


def judge_quadratics(observed: np.ndarray) -> Iterator[Claim]:
    for key, published in PUBLISHED_QUADRATICS.items():
        obtained = float(compute_trends(observed)[f"x² of {TITLES[key]}"])
        rule = f"The x² coefficient of {TITLES[key]} rounds to the printed one."
        yield Claim(
            f"quadratic_{key}", published, round(obtained, 5), rule, round(obtained, 3) == published
        )


def _compute_interval(values: np.ndarray) -> np.ndarray:
    """Skip non-finite values: a resample with a share of zero has no finite q."""
    return compute_interval(values[np.isfinite(values)])


def judge_opposite_trends(observed: np.ndarray, resampled: np.ndarray) -> Claim:
    """`resampled` holds the shares of bootstrap samples of the subjects."""
    paper_signs = {"slope of q": -1, "slope of q′": 1, "x² of q": 1, "x² of P(a)": -1}
    estimates = compute_trends(observed)
    samples = compute_trends(resampled)
    descriptions = []
    verdicts = []
    for term, sign in paper_signs.items():
        lower, upper = _compute_interval(samples[term])
        descriptions.append(f"{term} {estimates[term]:.4f} ({lower:.4f} to {upper:.4f})")
        verdicts.append(judge_interval(*_compute_interval(sign * samples[term]), above=0))
    return Claim(
        "ratio_rule_fails",
        "opposite trends",
        "; ".join(descriptions),
        "q and q′ slope opposite ways, and q and P(a) bend opposite ways: each trend's 95% "
        "interval over subjects has the paper’s sign.",
        combine_verdicts(verdicts),
    )


def judge_slope_gaps(gap_p: pd.DataFrame, ratio_rules: Collection[str]) -> Iterator[Claim]:
    """`gap_p` has each rule's predictive p of the gap, in the columns "shared", "by condition"."""
    largest = float(gap_p.loc[gap_p.index.isin(ratio_rules), "shared"].max())
    yield Claim(
        "ratio_rule_fails_with_individual_differences",
        "not tested",
        round(largest, 4),
        "If conditions share all parameters, under 5% of repeats with new subjects part the "
        "slopes of q and q′ as far as people did, for every curve of magnitudes (largest p).",
        True if largest < SIGNIFICANCE_LEVEL else None,
    )
    is_passed = gap_p["by condition"] >= SIGNIFICANCE_LEVEL
    rivals = is_passed.drop("wta")
    yield Claim(
        "only_wta_explains_q_with_equal_freedom",
        "not tested",
        f"wta p = {gap_p.loc['wta', 'by condition']:.2f}; {rivals.sum()} of {len(rivals)} "
        "rivals pass",
        "With one parameter by condition in every rule, the network can produce the gap between "
        "the slopes of q and q′ (p ≥ 0.05), and no rival can.",
        bool(is_passed["wta"] and not rivals.any()),
    )


def judge_model_trends(
    name: str, resampled: np.ndarray, model: np.ndarray, misses: tuple[str, ...] = ()
) -> Iterator[Claim]:
    observed = compute_trends(resampled)
    predicted = compute_trends(model)
    for key, title in TITLES.items():
        terms = [f"x² of {title}"]
        if key.startswith("q"):
            terms.append(f"slope of {title}")
        has_same_signs = combine_verdicts(
            judge_interval(*_compute_interval(np.sign(predicted[term]) * observed[term]), above=0)
            for term in terms
        )
        is_miss = key in misses
        yield Claim(
            f"{name}_{'misses' if is_miss else 'trend'}_{key}",
            "wrong trend" if is_miss else "right trend",
            "; ".join(f"{term} {predicted[term]:.4f}" for term in terms),
            f"At the paper’s parameters, the model {'lacks' if is_miss else 'has'} the sign of "
            f"the people’s 95% interval in the {' and the '.join(terms)}.",
            None if has_same_signs is None else has_same_signs != is_miss,
        )
