"""ALCOVE by subject on badham2017: cogfit beside the same model as a `scan` in NumPyro.

    python benchmarks/learning_peers.py [--only CONTENDER,...] [--subjects N] [--tune N]
        [--draws N] [--chains N] [--peer-chains N] [--save FILE] [--gradients]

Every contender runs in a new process, without retries. The time is that process's CPU time, with
cogfit's compile cache filled and JAX's compile time subtracted. ESS is the smallest over the
group-level parameters. The peer has cogfit's priors, and is checked against its likelihood. It
updates all sequences at once, takes the differences from the nodes as data, and computes one of
the two opposite outputs. Its steps are checkpointed, which is faster than storing or unrolling
them. Its effects are centered, and it starts at the priors' medians. `--save` writes cogfit's fit.
`--gradients` times one gradient of each contender, and does not sample.
"""

import argparse
import pickle
import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from processes import run_python

MAX_PEER_BYTES = 8 * 2**30
CUBE = np.array(list(np.ndindex(2, 2, 2)))
CHECK_VALUES = {"sensitivity": 1.5, "specificity": 3, "learning_rate": 0.05, "attention_rate": 0.2}


class AlcoveJob(NamedTuple):
    """Trials are steps × sequences, and coded as ±1, with 0 after the end of a sequence.

    `features` is steps × features × sequences. `log_likelihood` is cogfit's at `CHECK_VALUES`.
    """

    subject: np.ndarray
    features: np.ndarray
    teacher: np.ndarray
    response: np.ndarray
    priors: dict[str, list[float]]
    bounds: dict[str, float]
    log_likelihood: float


def make_likelihood(subject_count):
    import cogfit
    from cogfit.models import Alcove, Luce
    from cogfit.models.likelihood.cells import Likelihood

    data = cogfit.datasets.load("badham2017")
    return Likelihood(
        Luce(magnitudes=Alcove(), label="alcove"),
        data.subset(data.codes("subject") < subject_count),
    )


def make_job(subject_count):
    from cogfit.inference.sampling.sampler import compile_density
    from cogfit.models.likelihood.evaluator import Evaluator

    likelihood = make_likelihood(subject_count)
    compile_density(likelihood)
    sequences = likelihood.histories.sequences
    columns = likelihood.outcomes.columns

    def pad_sequences(values):
        padded = np.zeros((sequences.positions.max() + 1, len(sequences), *values.shape[1:]))
        padded[sequences.positions, sequences.sequence_indices] = values
        return padded

    draw = {name: np.full(subject_count, float(value)) for name, value in CHECK_VALUES.items()}
    draw |= {name: draw[name][:1] for name in ("specificity", "attention_rate")}
    account = likelihood.theory.account
    return AlcoveJob(
        subject=columns["sensitivity.group"][columns["is_first"]],
        features=pad_sequences(columns["features"]).swapaxes(1, 2),
        teacher=pad_sequences(columns["teachers"][:, 0]),
        response=pad_sequences(1 - 2 * columns["response"]),
        priors={name: p.arguments for name, p in likelihood.parameter_models.priors.items()},
        bounds={
            "learning_rate": account.max_learning_rate,
            "attention_rate": account.max_attention_rate,
        },
        log_likelihood=Evaluator(likelihood).compute_log_probability(draw, columns).sum(),
    )


def compute_log_likelihood(job, sensitivity, specificity, learning_rate, attention_rate):
    """`sensitivity` and `learning_rate` have one value for each sequence."""
    import jax
    from jax import numpy as jnp

    # Steps × features × nodes × sequences, and steps × nodes × sequences.
    differences = np.abs(job.features[:, :, None] - CUBE.T[:, :, None])
    exists = np.maximum.accumulate(differences.sum(axis=1) == 0).astype(float)
    attention_step = 2 * attention_rate / learning_rate

    def run_trial(state, trial):
        weights, attention = state
        difference, mask, teacher = trial
        hidden = mask * jnp.exp(-sum(a * d for a, d in zip(attention, difference, strict=True)))
        evidence = weights * hidden
        output = evidence.sum(axis=0)
        error = teacher * jnp.maximum(1 - teacher * output, 0)
        slope = (evidence * difference).sum(axis=1)
        attention = jnp.maximum(attention - attention_step * error * slope, 0)
        return (weights + learning_rate * error * hidden, attention), output

    sequence_count = len(job.subject)
    state = (jnp.zeros((len(CUBE), sequence_count)), jnp.full((3, sequence_count), specificity / 3))
    step = jax.checkpoint(run_trial, prevent_cse=False)
    outputs = jax.lax.scan(step, state, (differences, exists, job.teacher))[1]
    return jnp.sum(job.response**2 * jax.nn.log_sigmoid(2 * sensitivity * job.response * outputs))


def define_model(job):
    import jax
    import numpyro
    from numpyro import distributions

    def sample_group(name):
        if name not in job.bounds:
            return numpyro.sample(name, distributions.LogNormal(*job.priors[name]))
        value = numpyro.sample(name, distributions.Uniform(0, job.bounds[name]))
        numpyro.factor(f"{name}_prior", distributions.LogNormal(*job.priors[name]).log_prob(value))
        return value

    def sample_subjects(name, center):
        spread_prior = distributions.HalfNormal(*job.priors[f"{name}_spread"])
        spread = numpyro.sample(f"{name}_spread", spread_prior)
        with numpyro.plate("subjects", job.subject.max() + 1):
            return numpyro.sample(f"{name}_values", distributions.Normal(center, spread))

    p = {name: sample_group(name) for name in CHECK_VALUES}
    log_values = sample_subjects("sensitivity", jax.numpy.log(p["sensitivity"]))
    p["sensitivity"] = jax.numpy.exp(log_values)[job.subject]
    bound = job.bounds["learning_rate"]
    logits = sample_subjects("learning_rate", jax.scipy.special.logit(p["learning_rate"] / bound))
    p["learning_rate"] = bound * jax.nn.sigmoid(logits)[job.subject]
    numpyro.factor("trials", compute_log_likelihood(job, **p))


def configure_jax():
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_PEER_BYTES, MAX_PEER_BYTES))
    import numpyro

    numpyro.enable_x64()


def sample_with_numpyro(job, options):
    configure_jax()
    import jax
    from numpyro.infer import MCMC, NUTS, init_to_value

    np.testing.assert_allclose(compute_log_likelihood(job, **CHECK_VALUES), job.log_likelihood)
    compile_seconds = []

    def record_compile_time(event, seconds, **_):
        if "/core/compile/" in event:
            compile_seconds.append(seconds)

    start_seconds = time.process_time()
    jax.monitoring.register_event_duration_secs_listener(record_compile_time)
    start = {name: np.exp(job.priors[name][0]) for name in CHECK_VALUES}
    start |= {"sensitivity_spread": 0.7, "learning_rate_spread": 0.7}
    noise = np.random.default_rng(0).normal(0, 0.5, (2, job.subject.max() + 1))
    start["sensitivity_values"] = np.log(start["sensitivity"]) + noise[0]
    start["learning_rate_values"] = noise[1] - np.log(4)
    kernel = NUTS(lambda: define_model(job), init_strategy=init_to_value(values=start))
    lengths = {"num_warmup": options.tune, "num_samples": options.draws}
    chain_count = options.peer_chains or options.chains
    mcmc = MCMC(kernel, num_chains=chain_count, chain_method="sequential", **lengths)
    mcmc.run(jax.random.key(1), extra_fields=["diverging", "num_steps"])
    posterior = mcmc.get_samples(group_by_chain=True)
    statistics = mcmc.get_extra_fields()
    values = np.array([posterior[name] for name in job.priors])
    counts = (int(statistics["diverging"].sum()), float(statistics["num_steps"].mean()))
    return values, *counts, time.process_time() - start_seconds - sum(compile_seconds)


def sample_with_cogfit(job, options):
    """The time includes imports, reading the data, the pilot runs and the diagnostics."""
    import cogfit

    likelihood = make_likelihood(job.subject.max() + 1)
    settings = {name: getattr(options, name) for name in ("chains", "tune", "draws")}
    fit = cogfit.fit(
        likelihood.theory, likelihood.data, seed=1, retries=0, progress=False, **settings
    )
    cpu_seconds = time.process_time()
    if options.save:
        fit.save(options.save)
    values = np.array([fit.posterior[name] for name in job.priors])
    counts = (fit.convergence.divergences, float(fit.sample_stats["n_steps"].mean()))
    return values, *counts, cpu_seconds


def time_call(function, repeats=100):
    function()
    start = time.process_time()
    for _ in range(repeats):
        function()
    return (time.process_time() - start) / repeats


def time_gradients(job):
    configure_jax()
    import jax

    from cogfit.inference.sampling.sampler import compile_density
    from cogfit.models.likelihood.pymc_model import get_shared_values

    likelihood = make_likelihood(job.subject.max() + 1)
    density = compile_density(likelihood)
    log_density = density.log_density(get_shared_values(likelihood))
    print(f"cogfit: {1000 * time_call(lambda: log_density(density.start)):.2f} CPU ms")
    p = {name: np.array(value, float) for name, value in CHECK_VALUES.items()}
    p |= {name: np.full(len(job.subject), p[name]) for name in ("sensitivity", "learning_rate")}
    gradient = jax.jit(jax.value_and_grad(lambda p: compute_log_likelihood(job, **p)))
    np.testing.assert_allclose(gradient(p)[0], job.log_likelihood)
    print(f"numpyro: {1000 * time_call(lambda: jax.block_until_ready(gradient(p))):.2f} CPU ms")


CONTENDERS = {"cogfit": sample_with_cogfit, "numpyro": sample_with_numpyro}


def run_child(contender, directory):
    job, options = pickle.loads(Path(directory, "job").read_bytes())
    result = CONTENDERS[contender](job, options)
    Path(directory, "result").write_bytes(pickle.dumps(result))


def main():
    from arviz_stats.base import array_stats

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join(CONTENDERS))
    parser.add_argument("--subjects", type=int, default=95)
    parser.add_argument("--tune", type=int, default=400)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--chains", type=int, default=4)
    parser.add_argument("--peer-chains", type=int)
    parser.add_argument("--save")
    parser.add_argument("--gradients", action="store_true")
    options = parser.parse_args()
    job = make_job(options.subjects)
    if options.gradients:
        time_gradients(job)
        return
    print("means and ESS of", *job.priors)
    with TemporaryDirectory() as directory:
        Path(directory, "job").write_bytes(pickle.dumps((job, options)))
        for contender in options.only.split(","):
            run_python([__file__, "--child", contender, directory])
            result = pickle.loads(Path(directory, "result").read_bytes())
            values, divergence_count, step_count, cpu_seconds = result
            ess = array_stats.ess(values, method="bulk")
            print(
                f"{contender}: {ess.min() / cpu_seconds:.3f} ESS per CPU second "
                f"({cpu_seconds:.0f} CPU s, {step_count:.0f} steps, {divergence_count} "
                f"divergences)\n  {values.mean(axis=(1, 2)).round(3)}\n  {ess.round()}",
                flush=True,
            )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        run_child(*sys.argv[2:])
    else:
        main()
