"""Choices, by subject: cogfit beside the same model in NumPyro and in plain PyMC.

    python benchmarks/choice_peers.py [RULE:DATA ...] [--only CONTENDER,...] [--repeats N]

RULE is thurstone, luce or ratio, with DATA wills2000 or `large` (ten times as many simulated
people); or bartlet, distance-ratio or equal-variance, with DATA `digits` (20 simulated people).
Every contender runs 4 chains of 400 tuning steps and 1,000 draws, in a new process, cold and warm.
Each repeat has another seed, since the smallest ESS varies much between seeds.
The peers get precomputed merged counts, a closed form for two options and their compile caches;
PyMC also gets nutpie's low-rank adaptation, where it helps. Their effects are centered for the
choice rules and non-centered for comparisons, and `numpyro-other` tries the other parameterization.
Their quadrature has the 20 nodes that match cogfit's accuracy. `numpyro-rough` trades accuracy for
speed, with 12 nodes and float32.
"""

import argparse
import pickle
import sys
import time
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from peer_models import COMPARISONS, PeerJob, compute_log_likelihood, declare_parameters
from processes import make_cache_environment, run_python
from steps import CASES

CHAINS = 4
TUNE = 400
DRAWS = 1000


class SamplerResult(NamedTuple):
    """`draws` is group-level variables × chains × draws."""

    draws: np.ndarray
    end_time: float
    sampling_seconds: float


class FinishedSampler:
    """Replaces nutpie's background sampler, once that has finished."""

    def __init__(self, trace):
        self.trace = trace

    def wait(self):
        return self.trace


def sample_with_numpyro(job, seed, low_precision=False, swap_parameterization=False):
    import numpyro

    numpyro.set_host_device_count(CHAINS)
    numpyro.enable_x64(not low_precision)
    import jax
    from numpyro import distributions
    from numpyro.infer import MCMC, NUTS, init_to_median

    def add_variable(name, family, *arguments, size=None):
        prior = getattr(distributions, family)(*arguments)
        return numpyro.sample(name, prior.expand([size]) if size else prior)

    def define_model():
        is_centered = (job.rule in COMPARISONS) == swap_parameterization
        p = declare_parameters(jax.numpy, job, add_variable, is_centered)
        node_count = 12 if low_precision else 20
        total = compute_log_likelihood(jax.numpy, jax.scipy.special.erfc, job, p, node_count)
        numpyro.factor("choices", total)

    compile_seconds = []

    def record_compile_time(event, seconds, **_):
        if "/core/compile/" in event:
            compile_seconds.append(seconds)

    jax.monitoring.register_event_duration_secs_listener(record_compile_time)
    kernel = NUTS(define_model, init_strategy=init_to_median)
    start_time = time.time()
    mcmc = MCMC(kernel, num_warmup=TUNE, num_samples=DRAWS, num_chains=CHAINS, progress_bar=False)
    mcmc.run(jax.random.key(seed))
    posterior = mcmc.get_samples(group_by_chain=True)
    draws = np.array([posterior[name] for name in job.list_group_variables()])
    end_time = time.time()
    return SamplerResult(draws, end_time, end_time - start_time - sum(compile_seconds))


def sample_with_pymc(job, seed):
    import nutpie
    import pymc as pm
    import pytensor.tensor as pt

    def add_variable(name, family, *arguments, size=None):
        return getattr(pm, family)(name, *arguments, size=size)

    with pm.Model() as model:
        p = declare_parameters(pt, job, add_variable, is_centered=job.rule not in COMPARISONS)
        pm.Potential("choices", compute_log_likelihood(pt, pt.erfc, job, p))
    compiled = nutpie.compile_pymc_model(model)
    start_time = time.time()
    # With hundreds of subjects, low-rank adaptation is slow and the chains do not mix.
    adaptation = "low_rank" if job.subject_count < 100 else "diag"
    posterior = nutpie.sample(
        compiled,
        seed=seed,
        tune=TUNE,
        draws=DRAWS,
        chains=CHAINS,
        adaptation=adaptation,
        progress_bar=False,
    ).posterior
    draws = np.array([posterior[name] for name in job.list_group_variables()])
    end_time = time.time()
    return SamplerResult(draws, end_time, end_time - start_time)


def sample_with_cogfit(job, seed):
    """The total time includes reading the data and the convergence diagnostics."""
    import nutpie

    import cogfit
    from cogfit.datasets.sources import open_data
    from cogfit.models.theory import parse_theory

    sampling_seconds = []
    original_sample = nutpie.sample

    def sample_with_timer(*arguments, **settings):
        start_time = time.time()
        trace = original_sample(*arguments, **settings).wait()
        sampling_seconds.append(time.time() - start_time)
        return FinishedSampler(trace)

    nutpie.sample = sample_with_timer
    theory = parse_theory(job.rule)
    data = open_data([job.source], {})
    fit = cogfit.fit(theory, data, seed=seed, progress=False, tune=TUNE, draws=DRAWS, retries=0)
    draws = np.array([fit.posterior[name] for name in job.list_group_variables()])
    # The peers sample the first variable on the log scale.
    draws[0] = np.log(draws[0])
    return SamplerResult(draws, time.time(), sum(sampling_seconds))


CONTENDERS = {
    "cogfit": sample_with_cogfit,
    "numpyro": sample_with_numpyro,
    "pymc": sample_with_pymc,
    "numpyro-rough": partial(sample_with_numpyro, low_precision=True),
    "numpyro-other": partial(sample_with_numpyro, swap_parameterization=True),
}


def make_job(rule, dataset_name, directory):
    import cogfit
    from cogfit.datasets.io.writing import write_table
    from cogfit.models.likelihood.cells import Likelihood
    from cogfit.models.theory import parse_theory

    theory = parse_theory(rule)
    if dataset_name == "large":
        design = cogfit.design("wills-experiment-2", subjects=360, dummies=False)
        rows = design.rows.drop(columns=design.list_columns("feature"))
        design = cogfit.datasets.Table("choice", rows)
        true_values = {"sensitivity": 0.22, "sensitivity_spread": 0.6}
        data = cogfit.simulate(cogfit.models.Thurstone(), design, values=true_values)
    elif dataset_name == "digits":
        case = CASES[rule]
        design = cogfit.design(**case.design_options)
        data = cogfit.simulate(theory, design, values=case.true_values, seed=7)
    else:
        data = cogfit.datasets.load("wills2000")
    source = dataset_name
    if dataset_name != "wills2000":
        source = str(write_table(data, Path(directory, "trials.csv"))[0])
    return PeerJob.from_likelihood(rule, source, Likelihood(theory, data))


def measure_contenders(rule, dataset_name, contenders, repeat_count):
    """One record per run. Contenders alternate, so that a change in load affects them equally."""
    from arviz_stats.base import array_stats

    records = []
    with TemporaryDirectory() as directory:
        job_path = Path(directory, "job")
        result_path = Path(directory, "result")
        job_path.write_bytes(pickle.dumps(make_job(rule, dataset_name, directory)))
        for seed, contender in product(range(repeat_count + 1), contenders):
            arguments = [__file__, "--child", contender, job_path, result_path, seed]
            process = run_python(arguments, make_cache_environment(Path(directory, contender)))
            result = pickle.loads(result_path.read_bytes())
            ess = array_stats.ess(result.draws, method="bulk")
            total_seconds = result.end_time - process.start_time
            records.append(
                {
                    "cache": "warm" if seed else "cold",
                    "contender": contender,
                    "total s": total_seconds,
                    "sampling s": result.sampling_seconds,
                    "MB": process.peak_megabytes,
                    "mean": result.draws[0].mean(),
                    "ESS/s": ess[0] / total_seconds,
                    "sampling ESS/s": ess[0] / result.sampling_seconds,
                    "smallest ESS/s": ess.min() / total_seconds,
                }
            )
    return records


def print_medians(case, records):
    import pandas as pd

    medians = pd.DataFrame(records).groupby(["cache", "contender"], sort=False).median()
    print(case, medians.round(2).to_string(), sep="\n", flush=True)


def run_child(contender, job_path, result_path, seed):
    job = pickle.loads(Path(job_path).read_bytes())
    result = CONTENDERS[contender](job, int(seed))
    Path(result_path).write_bytes(pickle.dumps(result))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["thurstone:wills2000"])
    parser.add_argument("--only", default=",".join(CONTENDERS))
    parser.add_argument("--repeats", type=int, default=3, help="warm runs, for a median")
    options = parser.parse_args()
    for case in options.cases:
        rule, dataset_name = case.split(":")
        records = measure_contenders(rule, dataset_name, options.only.split(","), options.repeats)
        print_medians(case, records)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        run_child(*sys.argv[2:])
    else:
        main()
