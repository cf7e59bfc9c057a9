from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import cogfit
from cogfit import InputError
from cogfit.models import Luce, Power, Theory, Thurstone, cached
from cogfit.models.configuration import configure_theories
from cogfit.models.kernel.compilation import INTERPRETED_MODE
from cogfit.models.specification import parse_specification

DATA = cogfit.datasets.load("example")


def list_variables(theory):
    return set(theory.build(DATA).named_vars) - {"response"}


def test_sensitivity_varies_by_subject_unless_pooled():
    assert "sensitivity_by_subject" in list_variables(Luce())
    assert list_variables(Luce(pooled=True)) == {"sensitivity"}
    assert list_variables(Luce(fix={"sensitivity": 1}, priors={"lapse": "Beta(1, 9)"})) == {"lapse"}


def test_prior_draws_follow_the_requested_priors():
    theory = Luce(priors={"sensitivity": "Gamma(9, 3)", "sensitivity_spread": "Uniform(0.2, 0.21)"})
    model = theory.build(DATA)
    group, by_subject = pm.draw(
        [model["sensitivity"], model["sensitivity_by_subject"]], 500, 1, mode=INTERPRETED_MODE
    )
    assert stats.kstest(group, stats.gamma(9, scale=1 / 3).cdf).pvalue > 0.001
    assert np.log(by_subject / group[:, None]).std() == pytest.approx(0.205, abs=0.01)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fix": {"sensitivty": 1}}, "Did you mean 'sensitivity'"),
        ({"priors": {"slope": "Normal(0, 1)"}}, "Valid names: sensitivity, sensitivity_spread"),
        ({"priors": {"sensitivity": "Normal(0, -1)"}}, "no distribution"),
        ({"priors": {"sensitivity": "Cauchy(0, 1)"}}, "Valid names: Normal"),
        ({"priors": {"sensitivity": "Uniform(-2, -1)"}}, "no mass"),
        ({"vary": {"sensitivity": "block"}}, "Valid names: subject, condition"),
        ({"fix": {"lapse": 2}}, "between 0 and 1"),
        ({"fix": {"sensitivity": {"two options": 1}}}, "four options"),
        ({"fix": {"lapse": 0.1}, "vary": {"lapse": "subject"}}, "both fixed and"),
    ],
)
def test_invalid_settings_raise_input_error(settings, message):
    with pytest.raises(InputError, match=message):
        Luce(**settings).build(DATA)


def test_specification_is_parsed_without_evaluation(tmp_path):
    assert parse_specification(
        "Thurstone(magnitudes=power(top=3), lapse=true)", Theory
    ) == Thurstone(magnitudes=Power(top=3), lapse=True)
    with pytest.raises(InputError):
        parse_specification(f"luce(label=open({str(tmp_path / 'created')!r}, 'w'))", Theory)
    assert not list(tmp_path.iterdir())


def test_theories_are_immutable():
    theory = Luce(fix={"lapse": 0.1})
    with pytest.raises(FrozenInstanceError):
        theory.bias = True
    with pytest.raises(TypeError):
        theory.fix["lapse"] = 0.2


def test_shared_settings_apply_to_the_theories_that_accept_them():
    luce, wta = configure_theories(
        ["luce", "wta"], DATA, {"bias": True}, fix={"threshold": 0.4, "lapse": 0.1}
    )
    assert (luce.bias, luce.fix, luce.title) == (True, {"lapse": 0.1}, "luce")
    assert wta.fix == {"threshold": 0.4, "lapse": 0.1}
    with pytest.raises(InputError, match="threshold"):
        configure_theories(["luce"], DATA, {}, fix={"threshold": 0.4})


def test_explicit_default_in_a_specification_overrides_a_shared_option():
    rules = configure_theories(["luce(bias=False)", "thurstone"], DATA, {"bias": True})
    assert [rule.bias for rule in rules] == [False, True]


def test_shared_prior_of_a_spread_applies_to_the_theory_with_that_parameter():
    priors = {"background_spread": "HalfNormal(2)"}
    luce, ratio = configure_theories(["luce", "ratio"], DATA, {}, priors=priors)
    assert not luce.priors
    assert ratio.priors == priors
    with pytest.raises(InputError, match="Unknown parameter 'background_spread'"):
        configure_theories(["luce"], DATA, {}, priors=priors)


CALLS = []


def double_values(values):
    CALLS.append(values)
    return {"twice": 2 * values}


def test_preparation_is_cached_by_content():
    results = [
        cached(double_values, np.array(values))["twice"].tolist() for values in ([1], [1], [2])
    ]
    assert results == [[2], [2], [4]]
    assert len(CALLS) == 2
    with pytest.raises(TypeError, match="top-level"):
        cached(lambda: {"hidden": np.array(results)})


def test_cache_key_covers_the_code_of_a_notebook_function():
    for value in (1, 2):
        namespace = {}
        exec(f"def cell(): return {{'x': {value}}}", namespace)
        assert cached(namespace["cell"])["x"] == value


def test_pymc_can_sample_and_simulate_the_model():
    frame = pd.DataFrame(
        {"evidence_A": 1, "evidence_B": 0, "response": ["A", "B"], "count": [750, 250]}
    )
    with Luce().build(frame):
        trace = pm.sample(
            200, tune=200, chains=1, nuts_sampler="pymc", random_seed=1, progressbar=False
        )
        simulated = pm.sample_posterior_predictive(trace, random_seed=1, progressbar=False)
    assert float(trace.posterior["sensitivity"].mean()) == pytest.approx(np.log(3), abs=0.04)
    assert float(simulated.posterior_predictive["response"][..., 0].mean()) == pytest.approx(
        750, abs=10
    )
