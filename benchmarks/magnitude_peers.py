"""Whole-process speed on rouder2005: cogfit beside the same model in NumPyro and in plain PyMC.

    python benchmarks/magnitude_peers.py [DRAWS] [CONTENDER ...]

Each runs in a new process, with 4 chains, 400 tuning steps and float64. The peers get centered
subject effects, a start near the posterior, merged equal trials, and the truncated series below.
They skip the window's lower limit, which no posterior draw reaches.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np

CHAINS = 4
TUNE = 400
MIN_RT = 0.2
MAX_RT = 3.0


class PositiveParameter(NamedTuple):
    lognormal_arguments: tuple[float, float]
    spread_scale: float
    initial_value: float


# cogfit's priors under proportional drift.
POSITIVE_PARAMETERS = {
    "variance_scale": PositiveParameter((0.0, 2.0), 1.0, 0.5),
    "boundary": PositiveParameter((0.4, 0.4), 0.3, 1.4),
    "nondecision_time": PositiveParameter((-1.0, 0.4), 0.2, 0.33),
}
BY_SUBJECT = [*POSITIVE_PARAMETERS, "start_point"]
GROUP_VARIABLES = [*BY_SUBJECT, *(f"{name}_spread" for name in BY_SUBJECT), "lapse"]


def compute_log_likelihood(xp, trials, variance, boundary, nondecision_time, start, lapse):
    """`xp` is `jax.numpy` or `pytensor.tensor`. All parameters but `lapse` are by subject."""
    subject, cell, rt, side = (trials[name] for name in ("subject", "cell", "rt", "side"))
    # By cell: the probability of a response before MAX_RT.
    a = boundary[subject]
    w = start[subject]
    t0 = nondecision_time[subject]
    m = trials["distance"] / xp.sqrt(variance[subject]) * a
    max_u = (MAX_RT - t0) / a**2
    k = np.pi * np.arange(1.0, 4.0)[:, None]
    sines = k * xp.sin(k * w)
    rate = (m**2 + k**2) / 2
    drift_factors = xp.exp(-m * w) + np.array([[1], [-1], [1]]) * xp.exp(m * (1 - w))
    mass = 1 - (sines * drift_factors * xp.exp(-rate * max_u) / rate).sum(axis=0)

    # By trial: the density.
    u = (rt - t0[cell]) * (1 / a**2)[cell]
    has_started = u > 1e-9
    m = side * m[cell]
    w = 0.5 + side * (w[cell] - 0.5)
    u = xp.where(has_started, u, 1.0)
    image_series = sum(r * xp.exp(-(r**2) / (2 * u)) for r in (w, w - 2, w + 2))
    decay = xp.exp(-(np.pi**2) / 2 * u)
    sine_series = decay * (
        sines[0][cell] + side * sines[1][cell] * decay**3 + sines[2][cell] * decay**8
    )
    density = xp.where(u < 0.25, image_series / (u * xp.sqrt(2 * np.pi * u)), sine_series)
    density = density * xp.exp(-m * w - m**2 * u / 2) * ((1 - lapse) / (a**2 * mass))[cell]
    contaminant = lapse / (2 * np.log(MAX_RT / MIN_RT) * rt)
    return (trials["count"] * xp.log(xp.where(has_started, density, 0.0) + contaminant)).sum()


def sample_with_cogfit(_, draws):
    import cogfit

    data = cogfit.datasets.load("rouder2005")
    theory = cogfit.models.EqualVariance(fix={"drift_exponent": 1})
    fit = cogfit.fit(theory, data, seed=1, draws=draws, retries=0, progress=False)
    return fit.posterior, fit.sample_stats["diverging"]


def sample_with_numpyro(trials, draws):
    import numpyro

    numpyro.set_host_device_count(CHAINS)
    numpyro.enable_x64()
    import jax
    from numpyro import distributions as dist

    subject_count = int(trials["subject"].max()) + 1

    def add_subject_effects(name, prior, link, spread):
        group = numpyro.sample(name, prior)
        sd = numpyro.sample(f"{name}_spread", dist.HalfNormal(spread))
        return numpyro.sample(
            f"{name}_by_subject", dist.Normal(link(group), sd).expand([subject_count])
        )

    def define_model():
        values = [
            jax.numpy.exp(add_subject_effects(name, dist.LogNormal(*prior), jax.numpy.log, spread))
            for name, (prior, spread, _) in POSITIVE_PARAMETERS.items()
        ]
        start = add_subject_effects("start_point", dist.Beta(20, 20), jax.scipy.special.logit, 0.2)
        lapse = numpyro.sample("lapse", dist.Beta(1.5, 60))
        total = compute_log_likelihood(jax.numpy, trials, *values, jax.nn.sigmoid(start), lapse)
        numpyro.factor("responses", total)

    initial_values = {"lapse": 0.02}
    for name, (_, _, value) in POSITIVE_PARAMETERS.items():
        initial_values |= {name: value, f"{name}_by_subject": np.full(subject_count, np.log(value))}
    initial_values |= {"start_point": 0.5, "start_point_by_subject": np.zeros(subject_count)}
    initial_values |= {f"{name}_spread": 0.2 for name in BY_SUBJECT}
    nuts = numpyro.infer.NUTS(
        define_model, init_strategy=numpyro.infer.init_to_value(values=initial_values)
    )
    mcmc = numpyro.infer.MCMC(
        nuts, num_warmup=TUNE, num_samples=draws, num_chains=CHAINS, progress_bar=False
    )
    mcmc.run(jax.random.key(1))
    return mcmc.get_samples(group_by_chain=True), mcmc.get_extra_fields()["diverging"]


def sample_with_pymc(trials, draws):
    import nutpie
    import pymc as pm
    import pytensor.tensor as pt

    def add_subject_effects(name, center, spread):
        sd = pm.HalfNormal(f"{name}_spread", spread)
        return pm.Normal(f"{name}_by_subject", center, sd, shape=int(trials["subject"].max()) + 1)

    with pm.Model() as model:
        values = [
            pt.exp(
                add_subject_effects(name, pt.log(pm.LogNormal(name, *prior, initval=value)), spread)
            )
            for name, (prior, spread, value) in POSITIVE_PARAMETERS.items()
        ]
        start = add_subject_effects(
            "start_point", pm.math.logit(pm.Beta("start_point", 20, 20, initval=0.51)), 0.2
        )
        lapse = pm.Beta("lapse", 1.5, 60)
        pm.Potential(
            "responses", compute_log_likelihood(pt, trials, *values, pt.sigmoid(start), lapse)
        )
    compiled = nutpie.compile_pymc_model(model, jitter_rvs=set())
    trace = nutpie.sample(
        compiled, draws=draws, tune=TUNE, chains=CHAINS, seed=1, progress_bar=False
    )
    return trace.posterior, trace.sample_stats["diverging"]


CONTENDERS = {
    "cogfit": sample_with_cogfit,
    "numpyro": sample_with_numpyro,
    "pymc": sample_with_pymc,
}


def save_trials(path):
    import cogfit

    data = cogfit.datasets.load("rouder2005")
    rows = data.rows.assign(subject=data.codes("subject"), side=1.0 - 2 * data.codes("response"))
    rows = rows[data.counts > 0].assign(distance=lambda rows: rows["right"] - rows["left"])
    rows = rows.groupby(["subject", "distance", "side", "rt"], as_index=False)["count"].sum()
    cells = rows.groupby(["subject", "distance"], as_index=False)
    by_trial = rows[["side", "rt", "count"]].assign(cell=cells.ngroup())
    np.savez(path, **by_trial, **cells.first()[["subject", "distance"]])


def compare_contenders(draws="1000", *names):
    from arviz_stats.base import array_stats

    with tempfile.TemporaryDirectory() as directory:
        trials_path = Path(directory, "trials.npz")
        save_trials(trials_path)
        for name in names or CONTENDERS:
            result_path = Path(directory, f"{name}.npz")
            command = [sys.executable, __file__, "--run", name, draws, trials_path, result_path]
            start_time = perf_counter()
            subprocess.run(command, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
            seconds = perf_counter() - start_time
            result = dict(np.load(result_path))
            values = np.array([result[variable] for variable in GROUP_VARIABLES])
            ess = array_stats.ess(values, method="bulk").min()
            print(
                f"{name}: {seconds:.1f} s, smallest group-level ESS {ess:.0f}, {ess / seconds:.1f} "
                f"per second, R-hat {array_stats.rhat(values).max():.3f}, {result['divergences']} "
                f"divergences\n  means {values.mean(axis=(1, 2)).round(4)}",
                flush=True,
            )


def run_contender(name, draws, trials_path, result_path):
    posterior, diverging = CONTENDERS[name](dict(np.load(trials_path)), int(draws))
    group_draws = {variable: posterior[variable] for variable in GROUP_VARIABLES}
    np.savez(result_path, divergences=np.sum(np.asarray(diverging)), **group_draws)


if __name__ == "__main__":
    if "--run" in sys.argv:
        run_contender(*sys.argv[2:])
    else:
        compare_contenders(*sys.argv[1:])
