"""Convergence of the timed theories on real data, under the default settings.

python benchmarks/timed_convergence.py [CASE ...]

The time is the CPU time of the fit, with any compiling and retries.
"""

import sys
import time

import cogfit
from cogfit.models import Bartlet, Diffusion, EqualVariance
from cogfit.models.nuts.settings import Sampling

# The theory, the data set, and the condition to which the data are restricted.
CASES = {
    "food": (Bartlet(), "sepulveda2020", None),
    "dots": (Bartlet(), "sepulveda2020-dots", None),
    "digits": (EqualVariance(), "rouder2005", None),
    "digits-range": (EqualVariance(nondecision_range=True), "rouder2005", None),
    "categories": (Diffusion(), "wills2000", "two-choice"),
}


def main(*case_names):
    for name in case_names or CASES:
        theory, dataset_name, condition = CASES[name]
        data = cogfit.datasets.load(dataset_name)
        if condition:
            data = data.subset(data.rows["condition"] == condition)
        start_time = time.process_time()
        fit = cogfit.fit(theory, data, seed=0, progress=False)
        seconds = time.process_time() - start_time
        convergence = fit.convergence
        print(
            f"{name}: {fit.data.trials:,} trials, largest R-hat {convergence.r_hat:.3f}, smallest "
            f"ESS {convergence.ess:,.0f}, {convergence.divergences} divergences, "
            f"{Sampling.retries - fit.sampling.retries} retries, {seconds:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
