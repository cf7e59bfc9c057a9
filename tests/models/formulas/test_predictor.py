"""Design matrices, priors and validation. Nothing here is sampled."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cogfit
from cogfit import InputError
from cogfit.inference.prediction.prior import draw_from_prior
from cogfit.models import Luce, Weighted
from cogfit.models.configuration import configure_theories
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.parameters.priors import Prior
from cogfit.models.theory import parse_theory

ROW_COUNT = 240


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    subject = np.arange(ROW_COUNT) // 20
    return pd.DataFrame(
        {
            "subject": subject,
            "school": subject % 3,
            "group": np.where(subject < 6, "young", "old"),
            "age": rng.uniform(20, 70, 12)[subject],
            "trial": np.arange(ROW_COUNT) % 20 + 1,
            "dose": rng.choice(["low", "mid", "high"], ROW_COUNT),
            "hand": rng.choice(["left", "right"], ROW_COUNT),
            "item": rng.integers(5, size=ROW_COUNT),
            "evidence_A": rng.normal(size=ROW_COUNT),
            "evidence_B": 0.0,
            "response": rng.choice(["A", "B"], ROW_COUNT),
        }
    )


def make_likelihood(terms, frame, **settings):
    return Likelihood(Luce(formulas=[f"sensitivity ~ {terms}"], **settings), cogfit.read(frame))


def compute_log_values(likelihood, draws):
    """Draws × rows."""
    model = likelihood.parameter_models.models[0]
    return np.log(model.extract_values(draws).compute_groups(model.design.index_of_row))


def test_values_equal_the_formula_written_out(frame):
    terms = "dose * scale(age) + log(trial) + (1 + log(trial) | subject) + (1 | item)"
    likelihood = make_likelihood(terms, frame)
    draws = draw_from_prior(likelihood, 3, seed=1)
    age = stats.zscore(frame["age"])
    practice = np.log(frame["trial"]) - np.log(frame["trial"]).mean()
    for index, actual in enumerate(compute_log_values(likelihood, draws)):
        draw = draws.isel(draw=index)
        b = draw["sensitivity_coefficient"].to_series()
        dose = "dose[" + frame["dose"] + "]"
        subjects = draw["sensitivity_subject_effect"].to_numpy()[frame["subject"]]
        expected = (
            np.log(draw["sensitivity"].item())
            + b[dose].to_numpy()
            + (b["scale(age)"] + b[dose + ":scale(age)"].to_numpy()) * age
            + (b["log(trial)"] + subjects[:, 1]) * practice
            + subjects[:, 0]
            + draw["sensitivity_item_effect"].to_numpy()[frame["item"], 0]
        )
        np.testing.assert_allclose(actual, expected)
        np.testing.assert_allclose(b.filter(regex=r"^dose\[\w+\]$").sum(), 0, atol=1e-12)
        by_subject = expected.groupby(frame["subject"]).mean()
        np.testing.assert_allclose(np.log(draw["sensitivity_by_subject"]), by_subject)


def test_units_and_origin_change_no_value(frame):
    terms = "hand * age + spline(trial, 3) + (1 + trial | subject)"
    converted = frame.assign(age=frame["age"] * 365 + 7000, trial=frame["trial"] / 1000 - 3)
    first, second = (make_likelihood(terms, table) for table in (frame, converted))
    np.testing.assert_allclose(
        *(compute_log_values(each, draw_from_prior(each, 4, seed=2)) for each in (first, second)),
        atol=1e-8,
    )


def test_prior_treats_all_levels_alike(frame):
    draws = draw_from_prior(make_likelihood("dose + (1 + dose | subject)", frame), 1500, seed=3)
    np.testing.assert_allclose(draws["sensitivity_coefficient"].std("draw"), 1, atol=0.07)
    correlations = draws["correlation"].to_numpy().T
    assert len(correlations) == 3
    # LKJ(2) in three dimensions.
    for values in correlations:
        assert stats.kstest((values + 1) / 2, stats.beta(2.5, 2.5).cdf).pvalue > 0.001


def test_correlations_have_the_lkj_marginal(frame):
    terms = "(1 + trial + hand + evidence_A | subject)"
    likelihood = make_likelihood(terms, frame, priors={"correlation": "LKJ(1)"})
    correlations = draw_from_prior(likelihood, 1000, seed=4)["correlation"].to_numpy().T
    assert len(correlations) == 6
    for values in correlations:
        assert stats.kstest((values + 1) / 2, stats.beta(2, 2).cdf).pvalue > 0.001


def test_new_subjects_have_the_given_covariance(frame):
    likelihood = make_likelihood("(1 | subject)", frame, vary={"bias": "subject"}, correlate=True)
    values = {"sensitivity_spread": 0.5, "bias_spread": 2.0, "correlation": -0.7, "bias": 0}
    draws = draw_from_prior(likelihood, 300, 5, values | {"sensitivity": 1})
    rng = np.random.default_rng(0)
    new, _ = likelihood.parameter_models.predict_values(
        draws, likelihood.data, rng, new_subjects=True
    )
    fitted = (draws["sensitivity_by_subject"].to_numpy(), draws["bias_by_subject"].to_numpy())
    drawn = [new[name].compute_groups(np.arange(12)) for name in ("sensitivity", "bias")]
    assert abs(np.corrcoef(fitted[1].ravel(), drawn[1].ravel())[0, 1]) < 0.06
    for sensitivity, bias in (fitted, drawn):
        covariance = np.cov(np.log(sensitivity).ravel(), np.sqrt(2) * bias[..., 0].ravel())
        np.testing.assert_allclose(covariance, [[0.25, -0.7], [-0.7, 4]], rtol=0.1)


def test_term_without_its_margin_is_not_centered(frame):
    likelihood = make_likelihood("hand:trial", frame)
    values = {"sensitivity": 1, "sensitivity_coefficient": [0.1, 0.3]}
    (actual,) = compute_log_values(likelihood, draw_from_prior(likelihood, 1, 0, values))
    np.testing.assert_allclose(actual, np.where(frame["hand"] == "left", 0.1, 0.3) * frame["trial"])


def test_spline_is_linear_beyond_its_knots(frame):
    likelihood = make_likelihood("spline(trial)", frame)
    draws = draw_from_prior(likelihood, 1, seed=0)
    new = cogfit.read(frame[:4].assign(trial=[20, 30, 40, 1]), keep="trial")
    values, indices = likelihood.parameter_models.predict_values(
        draws, new, np.random.default_rng(0), new_subjects=False
    )
    log_values = np.log(values["sensitivity"][0][indices["sensitivity"]])
    knot_values = (np.log(draws["sensitivity"]) + draws["sensitivity_coefficient"]).to_numpy()[0]
    np.testing.assert_allclose(log_values[[3, 0]], knot_values[[0, -1]])
    np.testing.assert_allclose(np.diff(log_values[:3], 2), 0, atol=1e-12)


def test_equal_trials_still_merge(frame):
    likelihood = make_likelihood("hand + (1 | subject)", frame.assign(evidence_A=1))
    assert len(likelihood.cells["cell"]) == 24


def test_specific_prior_overrides_general_one(frame):
    priors = {
        "sensitivity_coefficient": "Normal(0, 0.5)",
        "sensitivity_coefficient[log(trial)]": "HalfNormal(2)",
        "sensitivity_spread[1|item]": "Exponential(3)",
    }
    theory = Luce(
        formulas="sensitivity ~ hand + log(trial) + (1|subject) + (1|item)", priors=priors
    )
    assert theory.describe(frame)["prior"].tolist()[1:] == [
        "Normal(0, 0.5)",
        "HalfNormal(2)",
        "HalfNormal(1)",
        "Exponential(3)",
    ]
    assert parse_theory(theory.format_text(include_defaults=True)) == theory


@pytest.mark.parametrize(
    "text",
    ["Normal(1, 2)", "StudentT(4, 1, 2)", "LogNormal(1, 2)", "Exponential(3)", "Gamma(2, 3)"],
)
def test_rescaled_prior_is_a_change_of_variables(text):
    prior = Prior.parse(text)
    values = np.array([0.3, 1.7])
    expected = prior.compute_log_density(values) - np.log(5)
    np.testing.assert_allclose(prior.rescale(5).compute_log_density(5 * values), expected)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("agee", "Unknown column 'agee'. Did you mean 'age'"),
        ("response", "is an outcome"),
        ("age + scale(age)", r"scale\(age\) is collinear with age"),
        ("group + C(subject)", r"C\(subject\) is collinear with group"),
        ("dose:hand", "dose:hand is collinear with the intercept"),
        ("evidence_B", "evidence_B has one value"),
        ("0 + age", "needs an intercept"),
        ("log(item)", r"log\(item \+ 1\)"),
        ("scale(dose)", "must hold numbers"),
        ("spline(school)", "over 4 distinct values"),
        ("(1 + age | subject)", "age is constant within each subject"),
        ("(0 + group | subject)", r"Write \|\|"),
        ("(1 | subject) + (1 | school:subject)", "in the same way"),
        ("(1 | subject) + (trial | subject)", "twice"),
        ("dose + (1 | dose)", "its own value"),
        ("(1 | subject:trial)", "has one trial"),
        ("(1 | evidence_B)", "it has one evidence_B"),
    ],
)
def test_unidentified_term_is_named(frame, terms, message):
    with pytest.raises(InputError, match=message):
        make_likelihood(terms, frame)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vary": {"sensitivity": "subject"}}, "Choose one"),
        ({"correlate": True}, "needs two effects"),
        ({"priors": {"correlation": "LKJ(2)"}}, "Unknown free parameter"),
        ({"priors": {"sensitivity_coefficient[hnad]": "Normal(0, 1)"}}, "Did you mean"),
        ({"priors": {"sensitivity_coefficient": "Normal(1, 1)"}}, "sum to zero"),
    ],
)
def test_setting_without_effect_is_rejected(frame, settings, message):
    with pytest.raises(InputError, match=message):
        make_likelihood("hand + (1 | subject)", frame, **settings)


def test_missing_covariate_is_an_error_only_in_scored_rows(frame):
    incomplete = frame.assign(age=frame["age"].mask(frame.index == 45))
    with pytest.raises(InputError, match=r"'age' is empty in 1 rows \(subjects: 2\)"):
        make_likelihood("age", incomplete)
    missed = incomplete.assign(response=frame["response"].mask(frame.index == 45))
    assert np.isfinite(
        make_likelihood("age", missed).parameter_models.models[0].design.matrix.data
    ).all()


def test_mistyped_number_does_not_become_a_factor(frame):
    with pytest.raises(InputError, match=r"mixes numbers with text \('1O'\)"):
        make_likelihood("trial", frame.assign(trial=frame["trial"].astype(str).replace("10", "1O")))


def test_shared_formula_applies_where_the_parameter_exists(frame):
    texts = ["luce", "luce(fix={sensitivity: 1}, lapse=True)", "ratio(magnitudes=exponential)"]
    formula = "sensitivity ~ age + (1 | subject)"
    theories = configure_theories(texts, cogfit.read(frame), {}, formulas=[formula])
    assert [theory.formulas for theory in theories] == [(formula,), (), ()]


def test_weight_priors_follow_each_attribute(frame):
    def describe_weights(factor, **settings):
        columns = {"price_A": factor * frame["trial"], "time_A": frame["age"]}
        table = frame.assign(**columns, price_B=0, time_B=0)
        data = cogfit.read(table, attributes=["price", "time"])
        return Likelihood(replace(Luce(), **settings), data).parameter_models.priors

    dollars, cents = describe_weights(1), describe_weights(100)
    for key in ("weight[price]", "weight_spread[price]"):
        np.testing.assert_allclose(dollars[key].arguments, 100 * np.array(cents[key].arguments))
    assert dollars["weight[time]"] == cents["weight[time]"]
    assert list(describe_weights(1, magnitudes=Weighted(attributes="time"), pooled=True)) == [
        "weight[time]"
    ]
    with pytest.raises(InputError, match="'price' is the same"):
        describe_weights(0)


def test_rule_weights_take_no_formula():
    with pytest.raises(InputError, match="cannot vary"):
        cogfit.models.SimpleBoolean(fit_grammar=True, formulas=["rule_weight ~ set"])
