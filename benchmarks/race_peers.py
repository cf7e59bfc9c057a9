"""Racing diffusion by subject on krajbich2011: cogfit beside the same model in NumPyro.

    python benchmarks/race_peers.py [--only CONTENDER,...] [--subjects N] [--draws N] [--chains N]

Every contender runs 400 tuning steps in a new process. The time is that process's CPU time, with
cogfit's compile cache filled. For the peer, only its imports and its sampling loop
count. ESS is the smallest over the
group-level parameters. The peer has cogfit's priors and contaminants, and works in probability
space. It omits the truncation to the window, which holds nearly all the mass. Its effects are
centered, and its non-decision time starts low. `numpyro-dense` also
adapts a dense mass matrix.
"""

import argparse
import pickle
import resource
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from processes import run_python

TUNE = 400
MAX_PEER_BYTES = 12 * 2**30
SUBJECT_PARAMETERS = ("sensitivity", "base_drift", "threshold")


class RaceJob(NamedTuple):
    """`evidence` is relative to the menu, and is options × trials with the chosen option first."""

    subject_count: int
    subject: np.ndarray
    evidence: np.ndarray
    rt: np.ndarray
    window: np.ndarray
    priors: dict[str, tuple[str, list[float]]]


def load_data(subject_count):
    import cogfit

    data = cogfit.datasets.load("krajbich2011")
    return data.subset(data.codes("subject") < subject_count)


def make_job(subject_count):
    from cogfit.models import RacingDiffusion
    from cogfit.models.likelihood.cells import Likelihood

    likelihood = Likelihood(RacingDiffusion(), load_data(subject_count))
    data = likelihood.data.subset(likelihood.data.counts > 0)
    evidence = data.by_label("evidence")
    order = (data.codes("response")[:, None] + np.arange(3)) % 3
    relative = np.take_along_axis(evidence, order, axis=1) - evidence.mean(axis=1, keepdims=True)
    priors = {}
    for model in likelihood.parameter_models:
        for name, prior in model.priors.items():
            family, _, arguments = prior.format_exactly().removesuffix(")").partition("(")
            priors[name] = (family, [float(value) for value in arguments.split(",")])
    trials = (data.codes("subject"), relative.T.copy(), data.rows["rt"].to_numpy())
    return RaceJob(len(data.levels("subject")), *trials, likelihood.prepared["window"], priors)


def compute_log_likelihood(job, p, t0, lapse):
    from jax import numpy as jnp
    from jax.scipy.special import ndtr

    sensitivity, base_drift, threshold = (p[name][job.subject] for name in SUBJECT_PARAMETERS)
    drift = base_drift + sensitivity * job.evidence
    has_started = job.rt > t0
    t = jnp.where(has_started, job.rt - t0, 1.0)
    inverse_sd = 1 / jnp.sqrt(t)
    z = (threshold - drift * t) * inverse_sd
    density = threshold * inverse_sd**3 * jnp.exp(-(z[0] ** 2) / 2) / np.sqrt(2 * np.pi)
    exponent = jnp.minimum(2 * threshold * drift[1:], 300)
    survival = ndtr(z[1:]) - jnp.exp(exponent) * ndtr(-(threshold + drift[1:] * t) * inverse_sd)
    race = jnp.where(has_started, density * survival[0] * survival[1], 0)
    guess = 1 / (3 * job.rt * np.log(job.window[1] / job.window[0]))
    return jnp.log((1 - lapse) * race + lapse * guess).sum()


def sample_with_numpyro(job, chains, draws, dense_mass=False):
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_PEER_BYTES, MAX_PEER_BYTES))
    import numpyro

    numpyro.set_host_device_count(chains)
    numpyro.enable_x64()
    import jax
    from numpyro import distributions
    from numpyro.infer import MCMC, NUTS, init_to_value

    def make_prior(name):
        family, arguments = job.priors[name]
        return getattr(distributions, family)(*arguments)

    def sample_subjects(name):
        center = jax.numpy.log(numpyro.sample(name, make_prior(name)))
        spread = numpyro.sample(f"{name}_spread", make_prior(f"{name}_spread"))
        with numpyro.plate("subjects", job.subject_count):
            values = numpyro.sample(f"{name}_values", distributions.Normal(center, spread))
        return jax.numpy.exp(values)

    def define_model():
        p = {name: sample_subjects(name) for name in SUBJECT_PARAMETERS}
        t0 = numpyro.sample("nondecision_time", make_prior("nondecision_time"))
        lapse = numpyro.sample("lapse", make_prior("lapse"))
        numpyro.factor("trials", compute_log_likelihood(job, p, t0, lapse))

    event_times = [time.process_time()]

    def record_compile_time(event, _seconds, **_):
        if "/core/compile/" in event:
            event_times.append(time.process_time())

    jax.monitoring.register_event_duration_secs_listener(record_compile_time)
    start = {name: float(make_prior(name).mean) for name in job.priors}
    start |= {f"{name}_values": np.full(job.subject_count, 0.1) for name in SUBJECT_PARAMETERS}
    start["nondecision_time"] = 0.15
    kernel = NUTS(define_model, init_strategy=init_to_value(values=start), dense_mass=dense_mass)
    mcmc = MCMC(kernel, num_warmup=TUNE, num_samples=draws, num_chains=chains, progress_bar=False)
    mcmc.run(jax.random.key(1), extra_fields=["diverging", "num_steps"])
    posterior = mcmc.get_samples(group_by_chain=True)
    statistics = mcmc.get_extra_fields()
    values = np.array([posterior[name] for name in job.priors])
    counts = (int(statistics["diverging"].sum()), float(statistics["num_steps"].mean()))
    # JAX reports wall times, so the run is found as the longest interval between compilations.
    sampling_seconds = np.diff([*event_times, time.process_time()]).max()
    return values, *counts, event_times[0] + sampling_seconds


def sample_with_cogfit(job, chains, draws):
    """With its default retries. The time includes reading the data and the diagnostics."""
    import cogfit

    settings = {"chains": chains, "draws": draws, "tune": TUNE, "seed": 1, "progress": False}
    fit = cogfit.fit(cogfit.models.RacingDiffusion(), load_data(job.subject_count), **settings)
    values = np.array([fit.posterior[name] for name in job.priors])
    counts = (fit.convergence.divergences, float(fit.sample_stats["n_steps"].mean()))
    return values, *counts, time.process_time()


def compile_cogfit(job):
    from cogfit.inference.sampling.sampler import compile_density
    from cogfit.models import RacingDiffusion
    from cogfit.models.likelihood.cells import Likelihood

    compile_density(Likelihood(RacingDiffusion(), load_data(job.subject_count)))


CONTENDERS = {
    "cogfit": sample_with_cogfit,
    "numpyro": sample_with_numpyro,
    "numpyro-dense": partial(sample_with_numpyro, dense_mass=True),
}


def run_child(contender, directory, chains, draws):
    job = pickle.loads(Path(directory, "job").read_bytes())
    result = CONTENDERS[contender](job, int(chains), int(draws))
    Path(directory, "result").write_bytes(pickle.dumps(result))


def main():
    from arviz_stats.base import array_stats

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join(CONTENDERS))
    parser.add_argument("--subjects", type=int, default=30)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--chains", type=int, default=4)
    options = parser.parse_args()
    job = make_job(options.subjects)
    compile_cogfit(job)
    print("means of", *job.priors)
    with TemporaryDirectory() as directory:
        Path(directory, "job").write_bytes(pickle.dumps(job))
        for contender in options.only.split(","):
            arguments = [__file__, "--child", contender, directory, options.chains, options.draws]
            process = run_python(arguments)
            result = pickle.loads(Path(directory, "result").read_bytes())
            values, divergence_count, step_count, cpu_seconds = result
            ess = array_stats.ess(values, method="bulk").min()
            print(
                f"{contender}: {ess / cpu_seconds:.2f} ESS per CPU second (ESS {ess:.0f}, "
                f"{cpu_seconds:.0f} CPU s, {process.seconds:.0f} s, {step_count:.0f} steps, "
                f"{divergence_count} divergences)\n  {values.mean(axis=(1, 2)).round(3)}",
                flush=True,
            )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        run_child(*sys.argv[2:])
    else:
        main()
