"""The hypothesis sampler: its cost, its calibration, and its score on badham2017.

Usage: python benchmarks/hypothesis_sampler.py scaling | recovery [DATA SETS] | badham FIT.nc

`badham` fits all people and saves the fit, unless that file exists, and then scores it.
"""

import sys
import time
import tracemalloc
from pathlib import Path
from timeit import repeat

import numpy as np

import cogfit
from cogfit.inference.sampling.sampler import compile_density
from cogfit.inference.scoring.scores import compute_standard_error
from cogfit.inference.subjects.scores import score_subjects
from cogfit.models.concepts.sampler.theory import HypothesisSampler
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.likelihood.pymc_model import get_shared_values

SUBJECT_COUNT = 8
# Pairs of the number of problems and of blocks: more sequences, and then longer ones.
SCALING_SIZES = ((4, 6), (16, 6), (64, 6), (4, 24), (4, 96))
RECOVERY_SAMPLING = {"chains": 2, "tune": 150, "draws": 200, "retries": 0}
BADHAM_SAMPLING = {"tune": 250, "draws": 500, "retries": 0, "seed": 1}


def measure_gradient(problem_count, block_count):
    """Return the trials, and the CPU seconds and peak bytes of one gradient, on simulated data."""
    design = cogfit.design(
        "shepard", subjects=SUBJECT_COUNT, types=[2] * problem_count, blocks=block_count
    )
    likelihood = Likelihood(
        HypothesisSampler(), cogfit.simulate(HypothesisSampler(), design, seed=1)
    )
    density = compile_density(likelihood)
    log_density = density.log_density(get_shared_values(likelihood))
    times = repeat(lambda: log_density(density.start), timer=time.process_time, number=1, repeat=20)
    tracemalloc.start()
    log_density(density.start)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return len(design), min(times), peak_bytes


def run_scaling():
    for problem_count, block_count in SCALING_SIZES:
        trial_count, seconds, peak_bytes = measure_gradient(problem_count, block_count)
        print(
            f"{problem_count:4} problems, {block_count:3} blocks, {trial_count:6,} trials: "
            f"{seconds / trial_count * 1e9:4.0f} ns per trial, {peak_bytes / 1e6:.2f} MB"
        )


def run_recovery(dataset_count=8):
    """Draw true values from the priors."""
    design = cogfit.design("shepard", subjects=SUBJECT_COUNT, types=[1, 2, 4], blocks=3)
    study = cogfit.recover(
        HypothesisSampler(), design, datasets=int(dataset_count), **RECOVERY_SAMPLING
    )
    print(study)
    return study


def run_badham(path):
    if not Path(path).exists():
        data = cogfit.datasets.load("badham2017")
        cogfit.fit(HypothesisSampler(), data, **BADHAM_SAMPLING).save(path)
    fit = cogfit.load(path)
    scores = score_subjects(fit, repair=False, progress=False)
    numbers = np.array(fit.data.levels("subject"), int)[scores.index]
    trial_counts = np.bincount(fit.data.codes("subject"), fit.data.counts)[scores.index]
    for name, mask in ("all", numbers >= 0), ("even", numbers % 2 == 0), ("odd", numbers % 2 == 1):
        elpd = scores["elpd"].to_numpy()[mask]
        trial_count = trial_counts[mask].sum()
        mean = elpd.sum() / trial_count
        counts = trial_counts[mask]
        error = compute_standard_error(elpd / counts, counts, np.arange(len(elpd))) / trial_count
        flagged_count = scores["unreliable"][mask].sum()
        print(f"{name}: {mean:.4f} ± {error:.4f}, {flagged_count} of {mask.sum()} people flagged")
    return fit, scores


if __name__ == "__main__":
    studies = {"scaling": run_scaling, "recovery": run_recovery, "badham": run_badham}
    studies[sys.argv[1]](*sys.argv[2:])
