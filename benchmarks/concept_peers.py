"""The quantifier learner, summed over the same hypotheses, in cogfit and in NumPyro.

Both run 4 chains of 400 + 1,000 draws on two cores. Times exclude the search. They include
compiling, or loading compiled code from the cache where there is one.
"""

import time

import arviz as az
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

import cogfit
from cogfit.datasets.catalog.piantadosi2016 import CONCEPTS_OF_2010
from cogfit.models import Quantifiers, Search
from cogfit.models.concepts.search.answer_kernel import ERROR_BITS
from cogfit.models.concepts.stimuli import YES

HYPOTHESIS_COUNT = 128
PARAMETER_NAMES = ["reliability", "memory_decay", "lapse"]


def build_dense_arrays(learner):
    """Unpack the hypothesis space for JAX.

    Returns the log priors (sets, hypotheses), the errors (sets, ages, hypotheses), and whether each
    hypothesis answers yes (objects, hypotheses).
    """
    space = learner.space
    shape = (len(space["layout"]), learner.stimuli.earlier_set_counts.max(), HYPOTHESIS_COUNT)
    errors = np.zeros(shape, np.float32)
    for set_index, (_, earlier_set_count, _, offset, _) in enumerate(space["layout"]):
        packed = space["errors"][offset : offset + earlier_set_count * HYPOTHESIS_COUNT]
        packed = packed.reshape(earlier_set_count, HYPOTHESIS_COUNT)
        errors[set_index, :earlier_set_count] = sum(np.divmod(packed[::-1], 2**ERROR_BITS))
    predicts_yes = (space["outputs"].reshape(-1, HYPOTHESIS_COUNT) == YES).astype(np.float32)
    return space["log_prior"][space["members"]].reshape(-1, HYPOTHESIS_COUNT), errors, predicts_yes


def define_numpyro_model(log_prior, errors, predicts_yes, set_indices, trial_counts, yes_counts):
    reliability = numpyro.sample("reliability", dist.Uniform(0, 0.9999))
    decay = numpyro.sample("memory_decay", dist.LogNormal(-0.5, 0.8))
    lapse = numpyro.sample("lapse", dist.Beta(1, 4))
    age_weights = jnp.arange(1.0, errors.shape[1] + 1) ** -decay
    cost = jnp.log1p(2 * reliability / (1 - reliability))
    posterior = jax.nn.softmax(log_prior - cost * jnp.einsum("a,sah->sh", age_weights, errors))
    share = (posterior[set_indices] * predicts_yes).sum(axis=1)
    numpyro.sample(
        "yes", dist.Binomial(trial_counts, (1 - lapse) * share + lapse / 2), obs=yes_counts
    )


def print_result(label, seconds, draws):
    ess = min(float(az.ess(np.asarray(draws[name]))) for name in PARAMETER_NAMES)
    means = ", ".join(f"{name} {float(draws[name].mean()):.4f}" for name in PARAMETER_NAMES)
    print(f"{label}: {seconds:.1f} s, min ESS {ess:.0f}, {ess / seconds:.0f} per second; {means}")


def main():
    numpyro.set_host_device_count(4)
    data = cogfit.datasets.load("piantadosi2016")
    data = data.subset((data.rows["list"] == "L1") & data.rows["concept"].isin(CONCEPTS_OF_2010))
    theory = Quantifiers(search=Search(hypotheses=HYPOTHESIS_COUNT, doublings=0))
    learner = theory.learner(data)
    object_of_row = learner.stimuli.object_of_row
    is_yes = data.codes("response") == YES
    trial_counts = np.bincount(object_of_row, data.counts).astype(int)
    yes_counts = np.bincount(object_of_row, data.counts * is_yes).astype(int)
    arguments = (
        *build_dense_arrays(learner),
        learner.stimuli.set_of_object,
        trial_counts,
        yes_counts,
    )

    for run in ("first fit", "second fit"):
        start_time = time.perf_counter()
        fit = cogfit.fit(theory, data, seed=1, progress=False)
        print_result(f"cogfit, {run}", time.perf_counter() - start_time, fit.posterior)
    start_time = time.perf_counter()
    sampler = numpyro.infer.MCMC(
        numpyro.infer.NUTS(define_numpyro_model, dense_mass=True),
        num_warmup=400,
        num_samples=1000,
        num_chains=4,
        progress_bar=False,
    )
    sampler.run(jax.random.key(1), *arguments)
    draws = jax.block_until_ready(sampler.get_samples(group_by_chain=True))
    print_result("NumPyro", time.perf_counter() - start_time, draws)


if __name__ == "__main__":
    main()
