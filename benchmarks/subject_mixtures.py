"""Whether `compare_subjects` finds who follows which theory, on simulated data.

python benchmarks/subject_mixtures.py SCENARIO [DATA SETS]

In the scenarios 100, 75 and 50, that percentage of the population decides by size, and the rest by
a correlated glow, with a higher sensitivity. In `rules`, all follow Luce and Thurstone is a rival.
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from scipy.special import expit

import cogfit
from cogfit.inference.comparison.mixture import fit_mixture
from cogfit.inference.subjects.scores import score_subjects
from cogfit.models import Luce, Thurstone, Weighted

SUBJECT_COUNT = 24
STIMULUS_COUNT = 16
REPEAT_COUNT = 10
ATTRIBUTE_CORRELATION = 0.6
# A well-measured subject has at least this expected lead in log-likelihood over the best rival.
MIN_EXPECTED_LEAD = 4


def compute_expected_lead(log_odds, rival_attribute):
    def compute_expected_log_likelihood(predicted):
        losses = np.logaddexp(0, predicted) - expit(log_odds) * predicted
        return -REPEAT_COUNT * losses.sum(axis=-1)

    rival = compute_expected_log_likelihood(np.linspace(0, 10, 500)[:, None] * rival_attribute)
    return compute_expected_log_likelihood(log_odds) - rival.max()


def simulate_mixture(size_share, rng):
    """The table, and each subject's true theory with its expected lead."""
    covariance = [[1, ATTRIBUTE_CORRELATION], [ATTRIBUTE_CORRELATION, 1]]
    attributes = np.random.default_rng(0).multivariate_normal([0, 0], covariance, STIMULUS_COUNT).T
    frames = []
    truth = []
    for subject in range(SUBJECT_COUNT):
        index = int(rng.random() >= size_share)
        log_odds = rng.lognormal(np.log([1.0, 2.5][index]), 0.5) * attributes[index]
        chose_a = rng.binomial(REPEAT_COUNT, expit(log_odds))
        for response, count in (("A", chose_a), ("B", REPEAT_COUNT - chose_a)):
            columns = {"size_A": attributes[0], "glow_A": attributes[1], "size_B": 0, "glow_B": 0}
            frames.append(
                pd.DataFrame(columns).assign(subject=subject, response=response, count=count)
            )
        lead = compute_expected_lead(log_odds, attributes[1 - index])
        truth.append({"true": ["size", "glow"][index], "lead": lead})
    frame = pd.concat(frames).query("count > 0")
    return cogfit.read(frame, attributes=["size", "glow"]), pd.DataFrame(truth)


def run_dataset(scenario, seed):
    if scenario == "rules":
        design = cogfit.design("menus", subjects=SUBJECT_COUNT, stimuli=STIMULUS_COUNT)
        values = {"sensitivity": 1.2, "sensitivity_spread": 0.5}
        data = cogfit.simulate(Luce(), design, values=values, seed=seed)
        truth = pd.DataFrame({"true": ["luce"] * SUBJECT_COUNT, "lead": 0.0})
        theories = [Luce(), Thurstone()]
        true_share = 1.0
    else:
        true_share = int(scenario) / 100
        data, truth = simulate_mixture(true_share, np.random.default_rng(seed))
        theories = [
            Luce(magnitudes=Weighted(attributes=[name]), label=name) for name in ("size", "glow")
        ]
    fits = [cogfit.fit(theory, data, seed=seed, cores=1, progress=False) for theory in theories]
    with ThreadPoolExecutor(1) as executor:
        options = {"repair": True, "executor": executor, "progress": False}
        scores = {fit.name: score_subjects(fit, **options) for fit in fits}
        mixture = fit_mixture(fits, scores, **options)
    table = mixture.probabilities.pivot(index="subject", columns="model", values="probability")
    is_correct = truth["true"] == table.idxmax(axis=1)[list(data.levels("subject"))].to_numpy()
    is_well_measured = truth["lead"] >= MIN_EXPECTED_LEAD
    share = mixture.shares.iloc[0]
    return {
        "datasets": 1,
        "mixed": mixture.is_mixed,
        "undecided": "not decided" in mixture.conclusion,
        "covered": share["lower"] <= true_share <= share["upper"],
        "subjects": SUBJECT_COUNT,
        "correct": is_correct.sum(),
        "well_measured": is_well_measured.sum(),
        "well_measured_correct": is_correct[is_well_measured].sum(),
    }


def main(scenario, dataset_count="40"):
    results = pd.DataFrame([run_dataset(scenario, seed) for seed in range(int(dataset_count))])
    print(scenario, results.sum().to_dict())


if __name__ == "__main__":
    main(*sys.argv[1:])
