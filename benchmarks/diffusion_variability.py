"""The cost of an effective draw of the diffusion on rouder2005, with and without variability.

python benchmarks/diffusion_variability.py [SUBJECTS] [CHAINS]

The time is the CPU time of one run of the sampler, without compiling and without retries. ESS is
over the group-level parameters.
"""

import sys
import time

import cogfit
from cogfit.inference.sampling.sampler import compile_density
from cogfit.models import EqualVariance
from cogfit.models.likelihood.cells import Likelihood

THEORIES = {
    "plain": EqualVariance(nondecision_range=False),
    "time": EqualVariance(nondecision_range=True),
    "drift and time": EqualVariance(nondecision_range=True, drift_sd=True),
}


def main(subject_count="12", chain_count="4"):
    data = cogfit.datasets.load("rouder2005")
    data = data.subset(data.codes("subject") < int(subject_count))
    for name, theory in THEORIES.items():
        compile_density(Likelihood(theory, data))
        start_time = time.process_time()
        fit = cogfit.fit(theory, data, seed=1, chains=int(chain_count), retries=0, progress=False)
        milliseconds = 1000 * (time.process_time() - start_time)
        ess = fit.summary().query("parameter in @fit.group_level")["ess_bulk"]
        print(
            f"{name}: {milliseconds / ess.min():.1f} ms per effective draw of the slowest "
            f"parameter, {milliseconds / ess.median():.1f} of the median one; "
            f"{float(fit.sample_stats['n_steps'].mean()):.0f} steps, "
            f"{fit.convergence.divergences} divergences, elpd_loo {fit.loo().elpd:.1f}, "
            f"{fit.scores.sum_column('unreliable'):.0f} responses with a high Pareto k",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
