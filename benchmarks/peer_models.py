"""Theories of choices written directly for NumPyro and plain PyMC, and their input data.

`xp` is `jax.numpy` or `pytensor.tensor`, and `p` maps each parameter to its values by subject.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

COMPARISONS = ("bartlet", "distance-ratio", "equal-variance")


class SubjectPrior(NamedTuple):
    """The priors of a parameter's group mean and spread, on the log scale if `is_positive`."""

    mean: float
    sd: float
    spread_scale: float
    is_positive: bool


class MenuTrials(NamedTuple):
    """Merged choices from menus of one size. `rival_evidence` is rivals × rows."""

    subject: np.ndarray
    chosen_evidence: np.ndarray
    rival_evidence: np.ndarray
    trial_count: np.ndarray


@dataclass(frozen=True)
class PeerJob:
    """One model and its data. cogfit opens `source`, and the peers get the merged `trials`."""

    rule: str
    source: str
    subject_count: int
    subject_priors: dict[str, SubjectPrior]
    trials: list[MenuTrials] | dict[str, np.ndarray]
    lapse_prior: tuple[float, ...] | None

    @classmethod
    def from_likelihood(cls, rule, source, likelihood):
        subject_priors = {}
        for model in likelihood.parameter_models:
            if model.unit:
                group, spread = model.priors.values()
                subject_priors[model.name] = SubjectPrior(
                    *group.arguments, *spread.arguments, is_positive=group.family == "LogNormal"
                )
        columns = likelihood.outcomes.columns
        if rule in COMPARISONS:
            trials = columns
            lapse_prior = likelihood.parameter_models.priors["lapse"].arguments
        else:
            (parameter,) = subject_priors
            trials = [_select_menu_trials(columns, parameter, size) for size in (2, 3)]
            lapse_prior = None
        subject_count = len(likelihood.data.levels("subject"))
        return cls(rule, source, subject_count, subject_priors, trials, lapse_prior)

    def list_group_variables(self):
        names = [name + suffix for name in self.subject_priors for suffix in ("", "_spread")]
        if self.lapse_prior:
            names.append("lapse")
        return names


def _select_menu_trials(columns, parameter, menu_size):
    is_selected = columns["offered"].sum(axis=1) == menu_size
    is_chosen = columns["response"][:, None] == np.arange(3)
    is_rival = is_selected[:, None] & columns["offered"] & ~is_chosen
    return MenuTrials(
        subject=columns[f"{parameter}.group"][is_selected],
        chosen_evidence=columns["evidence"][is_chosen][is_selected],
        rival_evidence=columns["evidence"][is_rival].reshape(-1, menu_size - 1).T,
        trial_count=columns["weight"][is_selected],
    )


def declare_parameters(xp, job, add_variable, is_centered):
    """`add_variable(name, family, *arguments, size=None)` adds a variable to the peer's model."""
    p = {}
    if job.lapse_prior:
        p["lapse"] = add_variable("lapse", "Beta", *job.lapse_prior)
    for name, prior in job.subject_priors.items():
        mean = add_variable(name, "Normal", prior.mean, prior.sd)
        spread = add_variable(f"{name}_spread", "HalfNormal", prior.spread_scale)
        subject_variable = f"{name}_by_subject"
        if is_centered:
            values = add_variable(subject_variable, "Normal", mean, spread, size=job.subject_count)
        else:
            z = add_variable(subject_variable, "Normal", 0, 1, size=job.subject_count)
            values = mean + spread * z
        p[name] = xp.exp(values) if prior.is_positive else values
    return p


def compute_log_likelihood(xp, erfc, job, p, node_count=20):
    """`node_count` is the order of the Gauss–Hermite quadrature for Thurstone's rule."""
    if job.rule in COMPARISONS:
        return _compute_comparison_log_likelihood(xp, erfc, job.rule, p, job.trials)
    (subject_values,) = p.values()
    nodes, weights = np.polynomial.hermite_e.hermegauss(node_count)
    total = 0.0
    for subject, chosen, rivals, trial_count in job.trials:
        value = subject_values[subject]
        leads = chosen - rivals
        if job.rule == "ratio":
            probability = (chosen + value) / (chosen + rivals.sum(0) + (len(rivals) + 1) * value)
        elif job.rule == "luce":
            probability = 1 / (1 + sum(xp.exp(-value * lead) for lead in leads))
        elif len(rivals) == 1:
            probability = erfc(-value * leads[0] / 2) / 2
        else:
            first_cdf, second_cdf = (
                erfc(-((value * lead)[:, None] + nodes) / 2**0.5) / 2 for lead in leads
            )
            probability = (first_cdf * second_cdf * (weights / weights.sum())).sum(axis=1)
        total += (trial_count * xp.log(probability)).sum()
    return total


def _compute_comparison_log_likelihood(xp, erfc, rule, p, x):
    by_row = {name: value[x["side_bias.group"]] for name, value in p.items() if name != "lapse"}
    if rule == "equal-variance":
        d_a = x["advantage"] / xp.sqrt(by_row["variance_scale"])
    elif rule == "bartlet":
        slope = by_row["slope"] + by_row["markedness"] * x["marked"]
        total = xp.exp(slope * x["left_remoteness"]) + xp.exp(slope * x["right_remoteness"])
        d_a = x["advantage"] / xp.sqrt(by_row["variance_scale"] * total / 2)
    else:
        offset = by_row["offset"] * xp.exp(by_row["markedness"] * x["marked"])
        ratio = (x["left_remoteness"] + offset) / (x["right_remoteness"] + offset)
        d_a = x["sign"] * by_row["sensitivity"] * (0.5 + by_row["offset"]) * xp.log(ratio)
    z = (2 * x["response"] - 1) * (d_a / 2**0.5 + by_row["side_bias"])
    probability = p["lapse"] / 2 + (1 - p["lapse"]) * erfc(-z / 2**0.5) / 2
    return (x["weight"] * xp.log(probability)).sum()
