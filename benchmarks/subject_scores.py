"""The accuracy and the cost of each subject's marginal likelihood.

python benchmarks/subject_scores.py accuracy|cost

`accuracy` simulates ten effects per subject, refits without each subject, and integrates their
effects by an independent method. `cost` times scoring against fitting, in CPU seconds.
"""

import sys
import time

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, log_expit, logsumexp

import cogfit
from cogfit.inference.refits import refit_without
from cogfit.inference.subjects.scores import score_subjects
from cogfit.models import EqualVariance, Luce, Thurstone
from cogfit.models.nuts.settings import Sampling

SUBJECT_COUNT = 24
TRIAL_COUNT = 60
EFFECT_COUNT = 10
SAMPLE_COUNT = 8000


def simulate_subjects():
    """The table, and each trial's attributes signed by its response."""
    rng = np.random.default_rng(0)
    shape = (SUBJECT_COUNT, TRIAL_COUNT, EFFECT_COUNT)
    attributes = rng.normal(size=shape)
    weights = rng.normal(0.4, 0.4, (SUBJECT_COUNT, 1, EFFECT_COUNT))
    chose_a = rng.random(shape[:2]) < expit(np.vecdot(attributes, weights))
    names = [f"x{index}" for index in range(EFFECT_COUNT)]
    frame = pd.DataFrame(attributes.reshape(-1, EFFECT_COUNT), columns=[f"{x}_A" for x in names])
    frame = frame.assign(
        **{f"{name}_B": 0 for name in names},
        subject=np.arange(SUBJECT_COUNT).repeat(TRIAL_COUNT),
        response=np.where(chose_a.ravel(), "A", "B"),
    )
    return cogfit.read(frame, attributes=names), attributes * np.where(chose_a, 1, -1)[..., None]


def integrate_weights(signed_attributes, means, sds, proposal):
    """The log mean likelihood over the mixture of the populations in `means` and `sds`."""
    weights = proposal.rvs(SAMPLE_COUNT)
    log_populations = (
        weights @ (means / sds**2).T
        - weights**2 @ (0.5 / sds**2).T
        - (0.5 * (means / sds) ** 2 + np.log(sds * np.sqrt(2 * np.pi))).sum(axis=1)
    )
    log_population = logsumexp(log_populations, axis=1) - np.log(len(means))
    log_likelihood = log_expit(weights @ signed_attributes.T).sum(axis=1)
    return logsumexp(log_likelihood + log_population - proposal.logpdf(weights), b=1 / SAMPLE_COUNT)


def measure_accuracy():
    data, signed_attributes = simulate_subjects()
    fit = cogfit.fit(Luce(), data, seed=0, progress=False)
    unrepaired = score_subjects(fit, repair=False, progress=False)
    scores = score_subjects(fit, progress=False)
    expected = []
    for subject in range(SUBJECT_COUNT):
        held_counts = data.counts * (data.codes("subject") == subject)
        sampling = Sampling(chains=2)
        draws, _ = refit_without(fit.likelihood, held_counts, sampling, seed=1)
        own = fit.draws["weight_by_subject"].to_numpy()[:, subject]
        proposal = stats.multivariate_t(own.mean(axis=0), np.cov(own.T), df=10, seed=0)
        population = (draws[name].to_numpy() for name in ("weight", "weight_spread"))
        expected.append(integrate_weights(signed_attributes[subject], *population, proposal))
    table = scores.assign(error=scores["elpd"] - expected, unrepaired=unrepaired["elpd"] - expected)
    print(table.round(3).to_string())


def measure_cost():
    wills = cogfit.datasets.load("wills2000")
    digits = cogfit.datasets.load("rouder2005")
    cases = {
        "luce, wills2000": (Luce(), wills),
        "thurstone, wills2000": (Thurstone(), wills),
        "luce, 360 simulated subjects": (
            Luce(),
            cogfit.simulate(
                Luce(), cogfit.design("menus", subjects=360), values={"sensitivity": 1}
            ),
        ),
        "ten effects, simulated": (Luce(), simulate_subjects()[0]),
        "diffusion, 12 subjects of rouder2005": (
            EqualVariance(),
            digits.subset(digits.codes("subject") < 12),
        ),
    }
    for name, (theory, data) in cases.items():
        warm_up = cogfit.fit(theory, data, draws=25, tune=25, retries=0, progress=False)
        score_subjects(warm_up, repair=False, progress=False)
        times = [time.process_time()]
        fit = cogfit.fit(theory, data, seed=0, progress=False)
        times.append(time.process_time())
        scores = score_subjects(fit, repair=False, progress=False)
        fit_time, score_time = np.diff([*times, time.process_time()])
        print(
            f"{name}: fit {fit_time:.1f} s, scores {score_time:.1f} s; "
            f"{scores['unreliable'].sum()} of {len(scores)} need a refit"
        )


if __name__ == "__main__":
    {"accuracy": measure_accuracy, "cost": measure_cost}[sys.argv[1]]()
