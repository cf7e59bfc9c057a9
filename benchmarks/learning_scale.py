"""The CPU time and peak memory of a learner's gradient, with ten times the trials.

    python benchmarks/learning_scale.py [MODEL ...]

The base design has 32 sequences of 96 trials. The time is the fastest of 10 calls. Memory is what
one call allocates at its peak, by `tracemalloc`, which sees Numba's arrays.
"""

import sys
import time
import tracemalloc

import numpy as np

import cogfit
from cogfit.inference.sampling.sampler import compile_density
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.likelihood.pymc_model import get_shared_values
from cogfit.models.theory import parse_theory

SIZES = {"base": (32, 6), "10× sequences": (320, 6), "10× length": (32, 60)}


def make_table(subject_count, block_count, is_continuous):
    design = cogfit.design("shepard", subjects=subject_count, blocks=block_count, types=[2])
    rng = np.random.default_rng(0)
    rows = design.rows.assign(response=rng.choice(design.labels, len(design)))
    for name in design.list_columns("feature") if is_continuous else ():
        rows[name] = rows[name] + rng.normal(0, 0.1, len(rows))
    return cogfit.read(rows)


def measure_gradient(theory, data):
    likelihood = Likelihood(theory, data)
    density = compile_density(likelihood)
    log_density = density.log_density(get_shared_values(likelihood))
    seconds = []
    for _ in range(10):
        start = time.process_time()
        log_density(density.start)
        seconds.append(time.process_time() - start)
    tracemalloc.start()
    log_density(density.start)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{1000 * min(seconds):.2f} ms, {peak_bytes / 1e6:.1f} MB"


def main(models):
    for model in models:
        # Settled once, with shared parameters, so that all tables use one compiled model.
        theory = parse_theory(f"{model}(pooled=True)").settle_on_table(make_table(32, 1, False))
        for is_continuous in (False, True):
            tables = {name: make_table(*size, is_continuous) for name, size in SIZES.items()}
            results = [f"{name}: {measure_gradient(theory, data)}" for name, data in tables.items()]
            kind = "continuous" if is_continuous else "binary"
            print(f"{model}, {kind}:", "; ".join(results), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["delta_rule", "exemplar", "prototype", "alcove"])
