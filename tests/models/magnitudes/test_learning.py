import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import log_expit, softmax
from scipy.stats import norm, spearmanr

import cogfit
from cogfit import InputError
from cogfit.models import Bartlet, EqualVariance, MagnitudeLearner, Training
from cogfit.models.kernel.compilation import INTERPRETED_MODE
from cogfit.models.likelihood.cells import Likelihood
from cogfit.models.magnitudes.learning.ranking import fit_rank_svm


def make_small_training():
    """Three examples in five dimensions, so that two directions keep their prior."""
    features = np.random.default_rng(0).normal(size=(8, 5))
    return Training(features, np.array([[0, 1], [2, 3]]), np.arange(3), np.array([1, 0, 1], bool))


def estimate_moments_by_importance_sampling(training, prior_mean):
    """Equations 1 to 3 by weighting draws from the prior."""
    weights = prior_mean + np.random.default_rng(1).normal(size=(400_000, len(prior_mean)))
    magnitudes = weights @ training.features.T
    signed = magnitudes[:, training.examples] * (2 * training.positive - 1)
    importance = softmax(log_expit(signed).sum(axis=1))
    mean = importance @ magnitudes
    return mean, importance @ (magnitudes - mean) ** 2


def test_rank_svm_minimizes_its_objective():
    differences = np.random.default_rng(0).normal(0.3, 1, (60, 7))

    def compute_loss(w):
        return w @ w / 2 + 0.1 / 2 * (np.maximum(0, 1 - differences @ w) ** 2).sum()

    np.testing.assert_allclose(
        fit_rank_svm(differences, 0.1), minimize(compute_loss, np.zeros(7)).x, atol=1e-4
    )


@pytest.mark.parametrize(("posterior", "tolerance"), [("exact", 0.06), ("variational", 0.35)])
def test_magnitudes_of_seen_and_unseen_items_match_importance_sampling(posterior, tolerance):
    training = make_small_training()
    learner = MagnitudeLearner(prior_scale=5, posterior=posterior, draws=4000)
    weights = learner.learn(training)
    mean, variance = weights.magnitudes(training.features)
    expected_mean, expected_variance = estimate_moments_by_importance_sampling(
        training, learner.compute_prior_mean(training)
    )
    assert (abs(mean - expected_mean) < tolerance * np.sqrt(expected_variance)).all()
    np.testing.assert_allclose(variance, expected_variance, rtol=tolerance)
    magnitude_draws = weights.draws(np.random.default_rng(0)) @ training.features.T
    np.testing.assert_allclose(magnitude_draws.var(axis=0), variance, rtol=0.06)


def test_pymc_model_matches_equations_1_and_2():
    training = make_small_training()
    learner = MagnitudeLearner(prior_scale=5)
    shift = np.linspace(-1, 1, 5)
    scores = training.features[:3] @ (learner.compute_prior_mean(training) + shift)
    expected = norm.logpdf(shift).sum() + log_expit(scores * [1, -1, 1]).sum()
    actual = learner.build(training).compile_logp(mode=INTERPRETED_MODE)({"shift": shift})
    assert actual == pytest.approx(expected)


def test_default_prior_mean_has_the_norm_of_the_weights_learned_without_pairs():
    training = make_small_training()
    weights_without_pairs = MagnitudeLearner(prior_scale=0).learn(training).mean
    prior_norm = np.linalg.norm(MagnitudeLearner().compute_prior_mean(training))
    assert prior_norm == pytest.approx(np.linalg.norm(weights_without_pairs))


def make_embedded_items():
    """120 items in 300 dimensions, of which the last 40 take no part in training."""
    rng = np.random.default_rng(2)
    traits = rng.normal(size=(120, 6))
    features = traits @ rng.normal(size=(6, 300)) / 3 + rng.normal(0, 0.5, (120, 300))
    names = np.array([f"item{i}" for i in range(120)])
    size = traits[:, 0]
    items = pd.DataFrame(features).add_prefix("feature_").assign(item=names, example=None)
    order = np.argsort(size[:80])
    items.loc[order[:10], "example"] = "negative"
    items.loc[order[-10:], "example"] = "positive"
    pairs = np.sort([rng.choice(80, 2, replace=False) for _ in range(200)], axis=1)
    return items, pd.DataFrame(names[order[pairs]], columns=["lesser", "greater"]), size


def make_design(*items):
    frame = pd.DataFrame({"left": ["item80", "item81"], "right": "item90", "question": "more"})
    return cogfit.read(frame, items=list(items), design=True)


def test_embeddings_give_magnitudes_of_items_never_seen_in_training():
    items, pairs, size = make_embedded_items()
    design = make_design(items, pairs)
    likelihood = Likelihood(Bartlet(), design)
    mean = likelihood.prepared["magnitude_mean"][0]
    variance = likelihood.prepared["magnitude_variance"][0]
    assert spearmanr(mean[80:], size[80:]).statistic > 0.9
    np.testing.assert_allclose(likelihood.cells["advantage"], mean[90] - mean[80:82])
    np.testing.assert_allclose(likelihood.cells["left_variance"], variance[80:82])
    equal_variance = Likelihood(EqualVariance(), design).cells["left_variance"]
    np.testing.assert_allclose(equal_variance, np.median(variance))


def test_learning_without_examples_raises_input_error():
    items, pairs, _ = make_embedded_items()
    with pytest.raises(InputError, match="marked positive or negative in 'example'"):
        Likelihood(Bartlet(), make_design(items.assign(example=None), pairs))
    with pytest.raises(InputError, match="'bee' has no features"):
        Training.of(pd.DataFrame({"a": [1.0]}, ["ant"]), [], pd.Series({"bee": True}))
