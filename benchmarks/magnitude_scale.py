"""Time and memory at the typical size and at ten times that, on simulated data.

python benchmarks/magnitude_scale.py subjects NUMBER
python benchmarks/magnitude_scale.py features NUMBER
"""

import resource
import sys
from contextlib import contextmanager
from time import perf_counter, process_time

import numpy as np
import pandas as pd
from magnitude_recovery import TRUE_VALUES
from scipy.stats import spearmanr

import cogfit
from cogfit.models import Bartlet, MagnitudeLearner, Training


@contextmanager
def time_step(step):
    wall_start = perf_counter()
    cpu_start = process_time()
    yield
    wall_seconds = perf_counter() - wall_start
    cpu_seconds = process_time() - cpu_start
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{step}: {wall_seconds:.1f} s ({cpu_seconds:.1f} s of CPU), peak {peak_megabytes:,.0f} MB",
        flush=True,
    )


def measure_fit(subject_count):
    """BARTlet with times and every default, on 120 trials per subject."""
    design = cogfit.design("comparison", subjects=subject_count, numbers=(1, 3, 6, 9), repeats=5)
    values = {name: TRUE_VALUES[name] for name in Bartlet().describe(design)["parameter"]}
    data = cogfit.simulate(Bartlet(), design, values=values, seed=1)
    with time_step("fit"):
        fit = cogfit.fit(Bartlet(), data, seed=1, progress=False)
    print(fit.convergence, fit.sampling)
    with time_step("LOO"):
        _ = fit.scores
    with time_step("predictive plot"):
        cogfit.plot_ppc(fit)


def measure_learning(feature_count):
    """1,000 items with 20 latent traits. Half of them supply 400 pairs and 100 examples."""
    rng = np.random.default_rng(1)
    traits = rng.normal(size=(1000, 20))
    loadings = rng.normal(0, 0.2, (20, feature_count))
    features = traits @ loadings + rng.normal(0, 0.5, (1000, feature_count))
    true_magnitude = traits[:, 0]
    order = np.argsort(-true_magnitude[:500])
    pairs = order[np.sort([rng.choice(500, 2, replace=False) for _ in range(400)], axis=1)]
    examples = pd.Series(np.arange(100) < 50, np.r_[order[:50], order[-50:]])
    training = Training.of(pd.DataFrame(features), pairs, examples)
    with time_step("learning"):
        mean, _ = MagnitudeLearner().learn(training).magnitudes(features)
    correlation = spearmanr(mean[500:], true_magnitude[500:])[0]
    print(f"Spearman's ρ for the 500 held-out items: {correlation:.2f}")


COMMANDS = {"subjects": measure_fit, "features": measure_learning}

if __name__ == "__main__":
    COMMANDS[sys.argv[1]](int(sys.argv[2]))
