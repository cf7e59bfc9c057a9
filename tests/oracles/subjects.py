"""A logistic theory with effects by subject, and its marginal likelihoods by quadrature."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from scipy import stats
from scipy.special import expit, log_expit, logsumexp, softmax

from cogfit.models import Parameter, Theory


@dataclass(frozen=True, kw_only=True)
class Logistic(Theory):
    """The log odds of A are offset + gain × its evidence."""

    def parameters(self, data):
        return [Parameter(name, "Normal(0, 1)", by="subject") for name in ("gain", "offset")]

    def inputs(self, data, prepared):
        return {"evidence": data.by_label("evidence")[:, 0]}

    def log_probability(self, p, x):
        log_odds = p.offset + p.gain * x.evidence
        return -pt.softplus(pt.where(pt.eq(x.response, 0), -log_odds, log_odds))


def simulate_counts(gains, offsets, repeat_count, seed, evidence=(-2, -1, 1, 2)):
    """A frame of counts for subjects 0, 1, …"""
    index = pd.MultiIndex.from_product(
        [range(len(gains)), evidence], names=["subject", "evidence_A"]
    )
    frame = index.to_frame(index=False).assign(evidence_B=0)
    log_odds = np.take(offsets, frame.subject) + np.take(gains, frame.subject) * frame.evidence_A
    chose_a = np.random.default_rng(seed).binomial(repeat_count, expit(log_odds))
    parts = [
        frame.assign(response="A", count=chose_a),
        frame.assign(response="B", count=repeat_count - chose_a),
    ]
    return pd.concat(parts, ignore_index=True).query("count > 0").reset_index(drop=True)


def compute_log_evidence(frame, *, has_offset):
    """The log marginal likelihood of all rows of `frame`, under the priors of `Logistic`."""
    nodes = np.linspace(-7, 7, 421)
    means, sds = np.meshgrid(np.linspace(-3, 3, 41), (np.arange(25) + 0.5) * 0.14)
    log_prior = (stats.norm.logpdf(means) + stats.norm.logpdf(sds)).ravel()
    log_prior -= logsumexp(log_prior)
    populations = softmax(stats.norm.logpdf(nodes, means.reshape(-1, 1), sds.reshape(-1, 1)), 1)
    offsets = nodes if has_offset else np.zeros(1)
    offset_populations = populations if has_offset else np.ones((1, 1))
    total = log_prior[:, None] + (log_prior if has_offset else 0)
    for _, rows in frame.groupby("subject"):
        log_likelihood = 0
        for row in rows.itertuples():
            sign = 1 if row.response == "A" else -1
            log_odds = nodes[:, None] * row.evidence_A + offsets
            log_likelihood += row.count * log_expit(sign * log_odds)
        peak = log_likelihood.max()
        marginal = populations @ np.exp(log_likelihood - peak) @ offset_populations.T
        total = total + peak + np.log(marginal + 1e-300)
    return logsumexp(total)


def compute_left_out_scores(frame, *, has_offset):
    """log p(subject | all others), for each subject."""
    total = compute_log_evidence(frame, has_offset=has_offset)
    return np.array(
        [
            total - compute_log_evidence(frame[frame.subject != subject], has_offset=has_offset)
            for subject in np.unique(frame.subject)
        ]
    )
