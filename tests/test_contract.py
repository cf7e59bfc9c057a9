"""The behavior that every theory must have, whether it is built in or not."""

import runpy
from dataclasses import dataclass, replace
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from contract_cases import CASES, Case, make_menu_design

import cogfit
from cogfit.inference.prediction.prior import draw_from_prior
from cogfit.inference.scoring.scores import extract_parameter_values
from cogfit.models import Luce, Theory
from cogfit.models.kernel.compilation import INTERPRETED_MODE
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.likelihood.evaluator import Evaluator, select_draw
from cogfit.models.specification import list_classes, parse_specification

Satisficer = runpy.run_path(str(Path(__file__).parents[1] / "docs/examples/satisficer.py"))[
    "Satisficer"
]
ALL_CASES = [
    *CASES,
    Case(Satisficer(), make_menu_design, {"aspiration": 2, "pull": 2, "pull_spread": 0.2}),
]
SETTINGS = {"draws": 300, "tune": 300, "chains": 2, "retries": 0, "progress": False}


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(case, marks=pytest.mark.slow if case.is_slow else ()) for case in ALL_CASES
    ],
    ids=lambda case: case.theory.title,
)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def data(case):
    return cogfit.simulate(case.theory, case.design(), values=case.values, seed=1)


@pytest.fixture(scope="module")
def fit(case, data):
    return cogfit.fit(case.theory, data, seed=1, **SETTINGS)


def test_every_built_in_theory_has_a_case():
    built_in = {cls for cls in list_classes(Theory).values() if cls.__module__.startswith("cogfit")}
    assert built_in == {type(case.theory) for case in CASES}


def test_specification_round_trips(case):
    assert (
        parse_specification(case.theory.format_text(include_defaults=True), Theory) == case.theory
    )
    assert hash(parse_specification(case.theory.format_text(), Theory)) == hash(case.theory)
    assert "prior" in str(case.theory)


def test_build_returns_ordinary_pymc_model(case, data):
    model = case.theory.build(data)
    assert [rv.name for rv in model.observed_RVs] == ["response"]
    assert not model.potentials
    prior = pm.sample_prior_predictive(
        2, model, random_seed=1, compile_kwargs={"mode": INTERPRETED_MODE}
    )
    assert prior.prior_predictive["response"].shape[2:] == prior.observed_data["response"].shape


@pytest.mark.slow
def test_every_parameter_can_follow_a_formula_by_trial(case, data):
    """Each row must score as it does when all rows have its values."""
    models = Likelihood(case.theory, data).parameter_models
    # A grammar is shared by all rows, so a formula on `rule_weight` is an error.
    names = [model.name for model in models if model.priors and model.name != "rule_weight"]
    theory = replace(case.theory, formulas=[f"{name} ~ parity" for name in names])
    parity = np.arange(len(data)) % 2
    likelihood = Likelihood(theory, data.assign(parity=parity))
    # Coefficients that sum to zero are drawn from their priors.
    slopes = {f"{name}_coefficient": 0.2 for name in names if name not in ("guess", "bias")}
    values = {name: value for name, value in case.values.items() if name in names}
    draws = draw_from_prior(likelihood, 1, 0, values | slopes)
    draw = select_draw(extract_parameter_values(likelihood, draws), 0)
    evaluator = Evaluator(likelihood)

    def score_rows(tables):
        outcomes = likelihood.outcomes
        return evaluator.compute_log_probability(tables, outcomes.columns)[outcomes.index_of_entry]

    uniform = [score_rows(draw | {name: draw[name][[i, i]] for name in names}) for i in (0, 1)]
    assert not np.allclose(*uniform)
    expected = np.choose(parity[likelihood.scored_rows], uniform)
    actual = score_rows(draw)
    if theory.sequential:
        # The values of earlier rows act through the state, so only a first row is independent.
        assert not any(np.allclose(actual, scores) for scores in uniform)
        is_first = likelihood.cells["is_first"][likelihood.scored_responses.group]
        actual = actual[is_first]
        expected = expected[is_first]
    np.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_predictions_match_observed_shares(case, data, fit):
    for predictive in (
        cogfit.prior_predictive(case.theory, data, draws=20),
        fit.predictive(draws=100),
    ):
        table = predictive.table([])
        assert table["predicted"].between(0, 1).all()
    assert (table["observed"] - table["predicted"]).abs().max() < 0.08
    assert cogfit.plot_ppc(fit, draws=20).axes


def test_loo_and_waic_are_per_response(fit):
    tree = fit.to_arviz()
    pointwise = tree.log_likelihood["response"].stack(sample=("chain", "draw")).to_numpy()
    assert len(pointwise) == fit.data.trials
    assert fit.loo().elpd == pytest.approx(az.loo(tree).elpd, abs=0.05)
    waic = np.log(np.exp(pointwise).mean(axis=1)) - pointwise.var(axis=1, ddof=1)
    assert fit.waic()["elpd"] == pytest.approx(waic.sum(), abs=1e-4)


def test_save_and_load_preserves_fit(fit, tmp_path):
    loaded = cogfit.load(fit.save(tmp_path / "fit.nc"))
    assert loaded.theory == fit.theory
    assert loaded.data.compute_fingerprint() == fit.data.compute_fingerprint()
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    pd.testing.assert_frame_equal(loaded.predict(by=[], draws=10), fit.predict(by=[], draws=10))
    assert loaded.loo().elpd == fit.loo().elpd


def test_recovery_covers_true_values(case):
    study = cogfit.recover(case.theory, case.design(), datasets=2, values=case.values, **SETTINGS)
    rows = study.estimates
    assert set(rows["dataset"]) == {0, 1}
    assert rows["true"].between(rows["lower"], rows["upper"]).mean() >= 0.5


def compute_stimulus_effect(fit):
    """The largest range of a predicted share among trials that differ in the stimulus alone."""
    table = fit.predictive(draws=100).table()
    context = [name for name in ("options", "question", "sequence", "set") if name in table]
    return table.groupby([*context, "response"], observed=True)["predicted"].agg(np.ptp).max()


def assert_predictions_depend_on_stimulus(fit):
    assert compute_stimulus_effect(fit) > 0.2, "The predictions ignore the stimulus."


def replace_posterior_with_prior(fit):
    prior = draw_from_prior(fit.likelihood, fit.posterior.sizes["draw"], seed=1)
    posterior = prior[list(fit.posterior)].expand_dims(chain=[0])
    return replace(fit, posterior=posterior, computed={})


def assert_posterior_is_narrower_than_prior(fit):
    """The spread of the total log-likelihood over draws must at least halve."""
    prior_fit = replace_posterior_with_prior(fit)
    ratio = fit.scores.total.std() / prior_fit.scores.total.std()
    assert ratio < 0.5, "The posterior is about as wide as the prior."


def test_predictions_depend_on_stimulus(case, fit):
    if case.uses_stimulus:
        assert_predictions_depend_on_stimulus(fit)
    else:
        assert compute_stimulus_effect(fit) < 1e-12


def test_posterior_is_narrower_than_prior(fit):
    assert_posterior_is_narrower_than_prior(fit)


@pytest.fixture(scope="module")
def luce_data():
    return cogfit.simulate(CASES[0].theory, CASES[0].design(), values=CASES[0].values, seed=1)


def test_contract_rejects_theory_that_ignores_stimulus(luce_data):
    @dataclass(frozen=True, kw_only=True)
    class StimulusBlind(Luce):
        def inputs(self, data, prepared):
            inputs = super().inputs(data, prepared)
            return {name: np.ones_like(values) for name, values in inputs.items()}

    fit = cogfit.fit(StimulusBlind(bias=True), luce_data, seed=1, **SETTINGS)
    with pytest.raises(AssertionError, match="ignore the stimulus"):
        assert_predictions_depend_on_stimulus(fit)


def test_contract_rejects_fit_that_returns_prior(luce_data):
    fit = replace_posterior_with_prior(cogfit.fit(Luce(), luce_data, seed=1, **SETTINGS))
    with pytest.raises(AssertionError, match="as wide as the prior"):
        assert_posterior_is_narrower_than_prior(fit)
