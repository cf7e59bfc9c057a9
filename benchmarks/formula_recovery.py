"""Formulas on simulated data: calibration, convergence with few and many trials, and memory.

python benchmarks/formula_recovery.py calibration | convergence | memory
"""

import resource
import sys
import time

import numpy as np
import pandas as pd
from scipy.stats import kstest

import cogfit
from cogfit.models import Luce

FORMULA = "sensitivity ~ condition + log(trial) + (1 + log(trial) | subject) + (1 | item)"
TRUE_VALUES = {
    "sensitivity": 1.0,
    "sensitivity_coefficient": 0.2,
    "sensitivity_spread": 0.4,
    "correlation": 0.5,
}


def make_design(subject_count, trial_count, item_count=10):
    rng = np.random.default_rng(0)
    row_count = subject_count * trial_count
    columns = {
        "subject": np.repeat(np.arange(subject_count), trial_count),
        "trial": np.tile(np.arange(1, trial_count + 1), subject_count),
        "condition": rng.choice(["easy", "hard"], row_count),
        "item": rng.integers(item_count, size=row_count),
        "evidence_A": rng.choice([-2, -1, 1, 2], row_count),
        "evidence_B": 0,
    }
    return cogfit.read(pd.DataFrame(columns), design=True)


def measure_calibration():
    """Every parameter is drawn from its default prior. Each data set gets one short run."""
    theory = Luce(formulas=[FORMULA])
    recovery = cogfit.recover(theory, make_design(15, 30), datasets=100, retries=0)
    estimates = recovery.estimates
    is_covered = estimates["true"].between(estimates["lower"], estimates["upper"])
    groups = estimates.assign(covered=is_covered).groupby("parameter", sort=False)
    table = groups[["covered", "converged"]].mean()
    table["p of uniform ranks"] = groups["rank"].agg(lambda ranks: kstest(ranks, "uniform").pvalue)
    print(table.round(3).to_string())


def fit_simulated_data(subject_count, trial_count, seed):
    theory = Luce(formulas=[FORMULA])
    design = make_design(subject_count, trial_count)
    data = cogfit.simulate(theory, design, values=TRUE_VALUES, seed=seed)
    start_time = time.process_time()
    fit = cogfit.fit(theory, data, seed=seed, progress=False)
    print(
        f"{subject_count} people × {trial_count} trials: {fit.convergence} "
        f"{fit.sampling.tune} tuning steps, {time.process_time() - start_time:.0f} s",
        flush=True,
    )
    return fit


def measure_convergence():
    for trial_count, seeds in ((20, range(5)), (500, range(2))):
        for seed in seeds:
            fit_simulated_data(20, trial_count, seed)


def measure_memory():
    """A fit with its LOO and its predictive check."""
    print(fit_simulated_data(200, 1000, seed=0).conclusion)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    print(f"Peak {usage.ru_maxrss / 1024:,.0f} MB, {time.process_time():.0f} s of processor time")


if __name__ == "__main__":
    {
        "calibration": measure_calibration,
        "convergence": measure_convergence,
        "memory": measure_memory,
    }[sys.argv[1]]()
