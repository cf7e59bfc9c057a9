"""A regression on a weight, beside the same model with the same priors in Bambi and NumPyro.

    python benchmarks/formula_peers.py PEER_PYTHON [PEOPLE ...]

PEER_PYTHON is the interpreter of an environment with bambi, nutpie and numpyro. The data are
simulated: 40 binary choices per person, among 20 items. Every contender runs 4 chains of 400 tuning
steps and 1,000 draws in a new process, after a short run that fills its compile cache. Bambi uses
nutpie. NumPyro runs with centered and with non-centered effects. Seconds are processor time.
"""

import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from processes import make_cache_environment

TRIAL_COUNT = 40
ITEM_COUNT = 20
CHAINS = 4
FORMULA = "weight ~ age + practice + (1 + practice || subject) + (1 | item)"
NAMES = ["weight", "age", "practice", "subject SD", "practice SD", "item SD"]


def simulate_trials(subject_count):
    """`age` and `practice` are centered, as cogfit would make them."""
    rng = np.random.default_rng(subject_count)
    subject = np.repeat(np.arange(subject_count), TRIAL_COUNT)
    item = rng.integers(ITEM_COUNT, size=len(subject))
    age = rng.normal(size=subject_count)[subject]
    age -= age.mean()
    practice = np.tile(np.log(np.arange(1, TRIAL_COUNT + 1)), subject_count)
    practice -= practice.mean()
    weight = 1.2 + 0.3 * age + rng.normal(0, 0.6, subject_count)[subject]
    weight += rng.normal(0.3, 0.3, subject_count)[subject] * practice
    weight += rng.normal(0, 0.4, ITEM_COUNT)[item]
    lead = rng.normal(0, 1.5, len(subject))
    chose_a = rng.logistic(size=len(subject)) < weight * lead
    columns = {"subject": subject, "item": item, "age": age, "practice": practice}
    return pd.DataFrame(columns | {"lead": lead, "chose_a": chose_a.astype(int)})


def sample_with_cogfit(trials, tune, draws):
    import cogfit

    response = np.where(trials["chose_a"], "A", "B")
    frame = trials.assign(size_A=trials["lead"], size_B=0, response=response)
    priors = {
        "weight": "Normal(0, 2)",
        "weight_coefficient": "Normal(0, 1)",
        "weight_spread": "HalfNormal(1)",
    }
    theory = cogfit.models.Luce(formulas=[FORMULA], priors=priors)
    data = cogfit.read(frame, attributes=["size"])
    fit = cogfit.fit(theory, data, seed=1, tune=tune, draws=draws, retries=0, progress=False)
    values = [fit.posterior[name].to_numpy().reshape(CHAINS, draws, -1) for name in priors]
    return np.concatenate(values, axis=2), fit.convergence.divergences


def sample_with_bambi(trials, tune, draws):
    import bambi

    trials = trials.assign(
        lead_age=trials["lead"] * trials["age"], lead_practice=trials["lead"] * trials["practice"]
    )
    effects = ["lead|subject", "lead_practice|subject", "lead|item"]
    sds = {"lead": 2, "lead_age": 1, "lead_practice": 1}
    priors = {name: bambi.Prior("Normal", mu=0, sigma=sd) for name, sd in sds.items()}
    for name in effects:
        priors[name] = bambi.Prior("Normal", mu=0, sigma=bambi.Prior("HalfNormal", sigma=1))
    terms = ["0", *sds, *(f"(0 + {name})" for name in effects)]
    model = bambi.Model(f"chose_a ~ {' + '.join(terms)}", trials, family="bernoulli", priors=priors)
    trace = model.fit(
        draws, tune, chains=CHAINS, inference_method="nutpie", random_seed=1, progressbar=False
    )
    values = [trace.posterior[name] for name in [*sds, *(f"{name}_sigma" for name in effects)]]
    return np.stack(values, axis=2), int(trace.sample_stats["diverging"].sum())


def sample_with_numpyro(trials, tune, draws, is_centered=False):
    import numpyro

    numpyro.set_host_device_count(CHAINS)
    numpyro.enable_x64()
    import jax
    from numpyro.distributions import BernoulliLogits, HalfNormal, Normal
    from numpyro.infer import MCMC, NUTS, init_to_median

    x = {name: column.to_numpy() for name, column in trials.items()}
    ages = x["age"][::TRIAL_COUNT]

    def sample_effects(name, mean, sd, size):
        if is_centered:
            return numpyro.sample(name, Normal(mean, sd).expand([size]))
        return mean + sd * numpyro.sample(name, Normal().expand([size]))

    def define_model():
        means = numpyro.sample("means", Normal(0, np.array([2.0, 1.0, 1.0])))
        sds = numpyro.sample("sds", HalfNormal(np.ones(3)))
        intercepts = sample_effects("intercepts", means[0] + means[1] * ages, sds[0], len(ages))
        slopes = sample_effects("slopes", means[2], sds[1], len(ages))
        items = sample_effects("items", 0, sds[2], ITEM_COUNT)
        # The design is balanced, so subjects broadcast without a gather.
        item, practice, lead, chose_a = (
            x[name].reshape(-1, TRIAL_COUNT) for name in ("item", "practice", "lead", "chose_a")
        )
        weight = intercepts[:, None] + slopes[:, None] * practice + items[item]
        numpyro.sample("chose_a", BernoulliLogits(weight * lead), obs=chose_a)

    kernel = NUTS(define_model, init_strategy=init_to_median)
    mcmc = MCMC(kernel, num_warmup=tune, num_samples=draws, num_chains=CHAINS, progress_bar=False)
    mcmc.run(jax.random.key(1))
    posterior = mcmc.get_samples(group_by_chain=True)
    values = np.concatenate([posterior["means"], posterior["sds"]], axis=2)
    return values, int(mcmc.get_extra_fields()["diverging"].sum())


CONTENDERS = {
    "cogfit": sample_with_cogfit,
    "bambi": sample_with_bambi,
    "numpyro": sample_with_numpyro,
    "numpyro, centered": lambda *arguments: sample_with_numpyro(*arguments, is_centered=True),
}


def run_contender(python, contender, subject_count, tune, draws, directory):
    """Return the draws as variables × chains × draws, the divergences and the seconds."""
    path = Path(directory, "draws.npz")
    arguments = [python, __file__, "--child", contender, subject_count, tune, draws, path]
    environment = make_cache_environment(directory)
    start = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(list(map(str, arguments)), env=environment, check=True)
    end = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = np.load(path)
    seconds = end.ru_utime + end.ru_stime - start.ru_utime - start.ru_stime
    return np.moveaxis(result["values"], 2, 0), int(result["divergences"]), seconds


def compare_contenders(peer_python, subject_count, directory):
    from arviz_stats.base import array_stats

    means = {}
    errors = {}
    for contender in CONTENDERS:
        python = sys.executable if contender == "cogfit" else peer_python
        # JAX compiles the numbers of steps into its loop, so only a full run fills its cache.
        warmup = (400, 1000) if contender.startswith("numpyro") else (25, 25)
        run_contender(python, contender, subject_count, *warmup, directory)
        values, divergences, seconds = run_contender(
            python, contender, subject_count, 400, 1000, directory
        )
        ess = array_stats.ess(values, method="bulk").min()
        means[contender] = values.mean(axis=(1, 2))
        errors[contender] = array_stats.mcse(values, method="mean")
        print(
            f"{subject_count} people, {contender}: {seconds:.1f} s, smallest ESS {ess:.0f}, "
            f"{ess / seconds:.1f} per second, {divergences} divergences",
            flush=True,
        )
    table = pd.DataFrame(means, NAMES)
    table["z, less bambi"] = (means["cogfit"] - means["bambi"]) / np.hypot(
        errors["cogfit"], errors["bambi"]
    )
    print(table.round(3), flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "--child":
        _, _, name, *sizes, result_path = sys.argv
        people, *steps = map(int, sizes)
        draws, divergence_count = CONTENDERS[name](simulate_trials(people), *steps)
        np.savez(result_path, values=draws, divergences=divergence_count)
    else:
        with TemporaryDirectory() as cache_directory:
            for people in sys.argv[2:] or (40, 400):
                compare_contenders(sys.argv[1], int(people), cache_directory)
