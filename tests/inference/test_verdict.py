"""Verdicts name the bounds and modes that decide a fit, with advice that works."""

import ast
import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest

import cogfit
from cogfit.inference.diagnostics.modes import find_two_modes
from cogfit.models import Luce, Parameter, Theory, Thurstone
from cogfit.models.parameters.supports import TabulatedRange


def fit_theory(theory, data=None, **settings):
    data = cogfit.datasets.load("example") if data is None else data
    return cogfit.fit(theory, data, seed=1, progress=False, **settings)


@pytest.mark.parametrize(
    ("prior", "bound"),
    [
        ("Uniform(0, 0.2)", 0.2),
        ("Uniform(0, 0.85)", 0.85),
        ("Uniform(2, 1000)", 2),
        ("Uniform(0, 1)", None),
        ("Uniform(0.1, 100)", None),
    ],
)
def test_prior_bound_is_named_only_where_it_decides_the_estimate(prior, bound):
    # Under a flat prior, the estimate is 0.86 with an SD of 0.03.
    fit = fit_theory(Luce(pooled=True, priors={"sensitivity": prior}))
    expected = f"the prior’s bound at {bound}"
    assert [active.value for active in fit.active_bounds] == ([bound] if bound else [])
    assert (expected in fit.verdict) == bool(bound)
    assert (expected in fit.prior_sensitivity()["diagnosis"].item()) == bool(bound)


@dataclass(frozen=True, kw_only=True)
class TabulatedLuce(Luce):
    def sensitivity(self, data):
        return replace(super().sensitivity(data), support=TabulatedRange(0.0, 0.2))


@pytest.mark.parametrize(
    ("loser", "reason"),
    [
        (Luce(pooled=True, priors={"sensitivity": "Uniform(0, 0.2)"}), "the prior’s bound"),
        (TabulatedLuce(pooled=True), "a numerical bound"),
    ],
)
def test_no_winner_is_named_while_the_loser_has_an_active_bound(loser, reason, tmp_path):
    fits = [fit_theory(Thurstone(pooled=True)), fit_theory(loser)]
    loaded = [cogfit.load(fit.save(tmp_path / f"{i}.nc")) for i, fit in enumerate(fits)]
    for comparison in (cogfit.compare(fits), cogfit.compare(loaded)):
        assert comparison["diff_upper"][1] < -4
        assert comparison.winner is None
        assert f"held back by {reason} on sensitivity at 0.2" in comparison.conclusion


@dataclass(frozen=True, kw_only=True)
class SquaredGain(Theory):
    """The sign of `gain` has no effect, so each subject's posterior has two modes."""

    def parameters(self, data):
        return [Parameter("gain", "Normal(0, 1)", by="subject")]

    def inputs(self, data, prepared):
        return {"evidence": data.by_label("evidence")}

    def log_probability(self, p, x):
        return pt.special.log_softmax(p.gain[:, None] ** 2 * x.evidence, axis=1)


def apply_advice(fit):
    option, value = re.search(r"(vary|fix)=(\{.*?\})", fit.verdict).groups()
    theory = fit.theory
    if "in place of its present settings" in fit.verdict:
        theory = replace(theory, vary={}, priors={})
    return replace(theory, **{option: getattr(theory, option) | ast.literal_eval(value)})


def test_two_modes_are_named_and_the_advice_is_accepted():
    frame = pd.DataFrame({"subject": np.repeat(list("abcd"), 2), "response": ["A", "B"] * 4})
    data = cogfit.read(frame.assign(evidence_A=1, evidence_B=0, count=[7311, 2689] * 4))
    fit = fit_theory(SquaredGain(), data, retries=0, chains=8)
    modes = re.search(
        r"two modes, with gain_by_subject\[.\] near (\S+) and near (\S+)\.", fit.verdict
    )
    assert [float(mode) for mode in modes.groups()] == pytest.approx([-1, 1], abs=0.02)
    assert "--vary gain=none" in fit.verdict
    pooled = fit_theory(apply_advice(fit), data, retries=0, chains=8)
    assert apply_advice(pooled).describe(data)["prior"].item().startswith("fixed at -1")


@pytest.mark.parametrize(
    "theory",
    [
        Luce(),
        Luce(vary={"sensitivity": "condition"}),
        Luce(pooled=True),
        Luce(pooled=True, priors={"sensitivity": "Gamma(2, 2)"}),
    ],
    ids=["by subject", "by condition", "pooled", "with a prior"],
)
def test_advice_for_a_short_run_names_a_setting_that_removes_parameters(theory):
    fit = fit_theory(theory, draws=25, retries=0)
    assert "draws=1000 (--draws 1000)" in fit.verdict
    assert "two modes" not in fit.verdict
    assert not apply_advice(fit).describe(fit.data).equals(fit.priors)


@pytest.mark.parametrize("distribution", ["normal", "uniform", "exponential", "standard_cauchy"])
def test_unimodal_draws_have_no_two_modes(distribution):
    rng = np.random.default_rng(0)
    assert not any(find_two_modes(getattr(rng, distribution)(size=1000)) for _ in range(50))
