"""A population in which subjects follow different theories.

A theory that few follow would be misjudged by a population fitted to everyone. So each theory is
refitted without the subjects who clearly follow another, and all subjects are scored again.
"""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cogfit.inference.comparison.outcomes import describe_unconverged
from cogfit.inference.fit import Fit
from cogfit.inference.intervals import compute_interval
from cogfit.inference.subjects.effects import count_subject_effects
from cogfit.inference.subjects.scores import MIN_SUBJECTS, join_column, score_with_members
from cogfit.inference.subjects.shares import Shares, estimate_shares
from cogfit.utils.errors import format_names

# Under one theory, a likelihood ratio of 20 against it has a probability of at most 5%.
LOG_STRONG_EVIDENCE = np.log(20)
CLEAR_PROBABILITY = 0.95
MAX_ROUNDS = 3
# A theory is refitted if more than this share of its members has changed.
MAX_CHANGED_SHARE = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class SubjectMixture:
    """Who follows which theory, as `compare_subjects` gives it in `Comparison.subjects`.

    Attributes
    ----------
    probabilities : pandas.DataFrame
        For each `subject` and `model`, the posterior `probability` that the subject follows it.
    shares : pandas.DataFrame
        Each theory's `share` of the population with its 95% interval, its
        `protected_exceedance` probability, and the number of `clear_subjects`, who follow it with a
        probability of at least 95%.
    scores : pandas.DataFrame
        For each `subject` and `model`: `elpd_subject` with its `mcse`, `pareto_k`, and whether it
        was `refitted` or is `unreliable`; and `elpd_mixture`, the score once the theory is fitted
        without those who clearly follow another.
    log_bayes_factor : float
        For a mixture of the theories, against the best single one.
    is_mixed : bool
        Whether subjects clearly differ in the theory that they follow.
    conclusion : str

    Examples
    --------
    >>> cogfit.compare_subjects(fits).subjects.shares  # doctest: +SKIP
    """

    probabilities: pd.DataFrame
    shares: pd.DataFrame
    scores: pd.DataFrame
    log_bayes_factor: float
    is_mixed: bool
    conclusion: str

    def __repr__(self) -> str:
        return f"{self.shares.round(2).to_string(index=False)}\n\n{self.conclusion}"


def fit_mixture(
    fits: Sequence[Fit],
    scores: Mapping[str, pd.DataFrame],
    *,
    repair: bool,
    executor: Executor | None,
    progress: bool,
) -> SubjectMixture:
    """`scores` has each fit's result of `score_subjects`."""
    current = dict(scores)
    members = {name: table.index for name, table in scores.items()}
    for _ in range(MAX_ROUNDS):
        elpd = join_column(current, "elpd")
        for fit in (fit for fit in fits if fit.converged):
            selected = _select_members(elpd, fit.name)
            changed = selected.symmetric_difference(members[fit.name])
            if len(changed) > MAX_CHANGED_SHARE * len(selected):
                members[fit.name] = selected
                current[fit.name] = score_with_members(
                    fit, selected.to_numpy(), repair=repair, executor=executor, progress=progress
                )
    elpd = join_column(current, "elpd")
    shares = estimate_shares(elpd.to_numpy(), fits[0].seed)
    log_bayes_factor = shares.log_evidence - join_column(scores, "elpd").sum().max()
    share_table = _tabulate_shares(shares, elpd.columns)
    objection = _find_objection(fits, current)
    is_mixed = bool(log_bayes_factor > LOG_STRONG_EVIDENCE and not objection)

    names = np.array(fits[0].data.levels("subject"))[elpd.index]
    index = pd.MultiIndex.from_product([names, elpd.columns], names=["subject", "model"])
    score_table = pd.DataFrame(
        {column: join_column(scores, column).to_numpy().ravel() for column in scores[fits[0].name]},
        index,
    )
    score_table = score_table.rename(columns={"elpd": "elpd_subject"})
    return SubjectMixture(
        pd.DataFrame({"probability": shares.probabilities.ravel()}, index).reset_index(),
        share_table,
        score_table.assign(elpd_mixture=elpd.to_numpy().ravel()).reset_index(),
        float(log_bayes_factor),
        is_mixed,
        _format_conclusion(share_table, len(elpd), log_bayes_factor, objection),
    )


def _select_members(elpd: pd.DataFrame, name: str) -> pd.Index:
    """All who do not clearly follow another theory, and at least the few who suit it best."""
    margins = elpd[name] - elpd.drop(columns=name).max(axis=1)
    return elpd.index[margins > -LOG_STRONG_EVIDENCE].union(margins.nlargest(MIN_SUBJECTS).index)


def _find_objection(fits: Sequence[Fit], scores: Mapping[str, pd.DataFrame]) -> str:
    if objection := describe_unconverged(fits):
        return objection
    if not any(count_subject_effects(fit.likelihood) for fit in fits):
        return (
            "no theory has a parameter that varies by subject, so differences in degree would "
            "pass for differences in kind"
        )
    # An unreliable score matters only where two theories compete for its subject.
    elpd = join_column(scores, "elpd")
    is_contender = elpd.gt(elpd.max(axis=1) - 2 * LOG_STRONG_EVIDENCE, axis=0)
    is_contested = is_contender.sum(axis=1) > 1
    matters = (join_column(scores, "unreliable") & is_contender)[is_contested].any()
    if matters.any():
        return f"some subjects' scores are unreliable for {format_names(matters.index[matters])}"
    return ""


def _tabulate_shares(shares: Shares, names: pd.Index) -> pd.DataFrame:
    lower, upper = compute_interval(shares.draws, axis=0)
    return pd.DataFrame(
        {
            "model": names,
            "share": shares.draws.mean(axis=0),
            "lower": lower,
            "upper": upper,
            "protected_exceedance": shares.protected_exceedance,
            "clear_subjects": (shares.probabilities >= CLEAR_PROBABILITY).sum(axis=0),
        }
    )


def _format_conclusion(
    shares: pd.DataFrame, subject_count: int, log_bayes_factor: float, objection: str
) -> str:
    if objection:
        return f"Whether subjects differ in kind is not decided: {objection}."
    ordered = shares.sort_values("share", ascending=False, kind="stable")
    clauses = [
        f"{row.share:.0%} follow {row.model} (95% interval {row.lower:.0%} to {row.upper:.0%})"
        for row in ordered.itertuples()
    ]
    if log_bayes_factor <= LOG_STRONG_EVIDENCE:
        return (
            f"There is no clear evidence that subjects differ in kind; an estimated {clauses[0]}."
        )
    return (
        f"Subjects differ in kind: an estimated {'; '.join(clauses)}. The theory is clear for "
        f"{shares['clear_subjects'].sum():,} of {subject_count:,} subjects."
    )
