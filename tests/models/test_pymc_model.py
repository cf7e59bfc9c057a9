"""`theory.build(data)` with PyMC's own tools."""

from functools import cache

import numpy as np
import pymc as pm
import pytensor
import pytest
import xarray as xr
from pymc.blocking import DictToArrayBijection, RaveledVars
from scipy import stats
from scipy.special import softmax

import cogfit
from cogfit.models import Bartlet, DistanceRatio, EqualVariance, Luce, Ratio, Thurstone
from cogfit.models.kernel.compilation import INTERPRETED_MODE
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.likelihood.pymc_model import build_model

THEORIES = {
    "luce": Luce(bias=True, lapse=True),
    "ratio": Ratio(),
    "ratio with scaling": Ratio(response_scaling=True, pooled=True),
    "thurstone": Thurstone(),
    "thurstone rectangular": Thurstone(noise="rectangular", pooled=True),
    "bartlet": Bartlet(outcome="choice", pooled=True),
    "equal variance": EqualVariance(outcome="choice"),
    "distance ratio": DistanceRatio(outcome="choice", pooled=True),
}
TIMED_THEORY = EqualVariance(outcome="rt", pooled=True)
COMPILE_OPTIONS = {"compile_kwargs": {"mode": INTERPRETED_MODE}, "progressbar": False}


@pytest.fixture(autouse=True)
def disable_c_compiler():
    """Even in an interpreted graph, PyTensor would compile the Hessian's `scan` with g++."""
    with pytensor.config.change_flags(cxx=""):
        yield


@cache
def simulate_data(kind, timed=False):
    if kind == "choice":
        design = cogfit.design("menus", subjects=2, options=4, stimuli=4, repeats=10)
        return cogfit.simulate(Luce(pooled=True), design, values={"sensitivity": 0.5}, seed=1)
    design = cogfit.design("comparison", subjects=2, numbers=(1, 2, 5, 9), repeats=3)
    theory = TIMED_THEORY if timed else EqualVariance(outcome="choice", pooled=True)
    return cogfit.simulate(theory, design, seed=1)


def draw_prior_as_posterior(model):
    """Two prior draws, in the posterior group."""
    names = [variable.name for variable in model.free_RVs]
    prior = pm.sample_prior_predictive(
        2, model, var_names=names, random_seed=1, compile_kwargs={"mode": INTERPRETED_MODE}
    )
    return xr.DataTree.from_dict({"posterior": prior["prior"].to_dataset()})


def compute_log_likelihood(model, trace):
    pm.compute_log_likelihood(trace, model=model, **COMPILE_OPTIONS)
    return trace["log_likelihood"]["response"].to_numpy()[0]


def get_observed(model):
    return model.rvs_to_values[model["response"]].data


def test_luce_log_likelihood_matches_scipy_multinomial():
    data = simulate_data("choice")
    theory = Luce(pooled=True)
    model = theory.build(data)
    trace = draw_prior_as_posterior(model)
    _, first_rows = np.unique(Likelihood(theory, data).cell_of_row, return_index=True)
    evidence = np.where(data.offered, data.by_label("evidence"), -np.inf)[first_rows]
    counts = get_observed(model)
    expected = [
        stats.multinomial.logpmf(counts, counts.sum(axis=1), softmax(value * evidence, axis=1))
        for value in trace["posterior"]["sensitivity"].to_numpy()[0]
    ]
    np.testing.assert_allclose(compute_log_likelihood(model, trace), expected, atol=1e-9)


@pytest.mark.parametrize("theory", [*THEORIES.values(), TIMED_THEORY], ids=[*THEORIES, "timed"])
def test_pointwise_log_density_sums_to_the_samplers_total(theory):
    data = simulate_data(theory.kind, theory.timed)
    likelihood = Likelihood(theory, data)
    model = theory.build(data)
    point = model.initial_point()
    (pointwise,) = model.compile_logp(model.observed_RVs, sum=False, mode=INTERPRETED_MODE)(point)
    total_model = build_model(likelihood, pointwise=False)
    total = total_model.compile_logp(total_model.observed_RVs, mode=INTERPRETED_MODE)(point)
    assert pointwise.shape == (data.counts.sum() if theory.timed else len(likelihood.trial_counts),)
    assert pointwise.sum() == pytest.approx(total, abs=1e-9)


@pytest.mark.parametrize(
    "theory", [THEORIES["thurstone"], THEORIES["bartlet"], TIMED_THEORY], ids=lambda t: t.title
)
def test_posterior_predictive_draws_have_a_log_likelihood(theory):
    model = theory.build(simulate_data(theory.kind, theory.timed))
    trace = draw_prior_as_posterior(model)
    observed = get_observed(model)
    log_likelihood = compute_log_likelihood(model, trace)
    assert log_likelihood.shape == (2, len(observed))
    predictive = pm.sample_posterior_predictive(trace, model, random_seed=1, **COMPILE_OPTIONS)
    draws = predictive["posterior_predictive"]["response"].to_numpy()[0]
    assert draws.shape == (2, *observed.shape)
    if theory.timed:
        assert set(draws[..., 0].flat) == {0, 1}
        assert (draws[..., 1] > 0).all()
    else:
        assert (draws.sum(axis=2) == observed.sum(axis=1)).all()

    # A symbolic value takes another code path than observed data do.
    value = model["response"].type()
    values = {rv: trace["posterior"][rv.name].to_numpy()[0, 0] for rv in model.free_RVs}
    log_density = pm.logp(model["response"], value, warn_rvs=False)
    options = {"mode": INTERPRETED_MODE, "on_unused_input": "ignore"}
    actual = log_density.eval(values | {value: observed}, **options)
    np.testing.assert_allclose(actual, log_likelihood[0], atol=1e-9)
    assert np.isfinite(log_density.eval(values | {value: draws[0]}, **options)).all()


def draw_point(model):
    rng = np.random.default_rng(0)
    return {
        name: value + rng.uniform(-0.3, 0.3, value.shape)
        for name, value in model.initial_point().items()
    }


@pytest.mark.parametrize("theory", THEORIES.values(), ids=THEORIES)
def test_d2logp_matches_finite_differences(theory):
    model = theory.build(simulate_data(theory.kind))
    point = draw_point(model)
    position = DictToArrayBijection.map({v.name: point[v.name] for v in model.value_vars})
    dlogp = model.compile_dlogp(mode=INTERPRETED_MODE)

    def compute_gradient(values):
        return dlogp(DictToArrayBijection.rmap(RaveledVars(values, position.point_map_info)))

    steps = 1e-6 * np.eye(len(position.data))
    expected = [
        (compute_gradient(position.data + step) - compute_gradient(position.data - step)) / 2e-6
        for step in steps
    ]
    actual = model.compile_d2logp(negate_output=False, mode=INTERPRETED_MODE)(point)
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-2)


@pytest.mark.slow
@pytest.mark.parametrize("theory", THEORIES.values(), ids=THEORIES)
def test_numpyro_samples_the_same_density(theory):
    import jax
    from pymc.sampling.jax import get_jaxified_logp

    model = theory.build(simulate_data(theory.kind))
    point = draw_point(model)
    values = [point[variable.name] for variable in model.value_vars]
    logp, gradients = jax.jit(jax.value_and_grad(get_jaxified_logp(model)))(values)
    assert logp == pytest.approx(model.compile_logp(mode=INTERPRETED_MODE)(point), abs=1e-4)
    expected = model.compile_dlogp(mode=INTERPRETED_MODE)(point)
    np.testing.assert_allclose(np.concatenate(gradients, axis=None), expected, atol=1e-3)

    trace = pm.sample(
        draws=50,
        tune=100,
        chains=1,
        model=model,
        nuts_sampler="numpyro",
        random_seed=1,
        progressbar=False,
        compute_convergence_checks=False,
    )
    assert np.isfinite(trace["sample_stats"]["lp"]).all()
    assert trace["sample_stats"]["acceptance_rate"].mean() > 0.5
