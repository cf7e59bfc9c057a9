"""Helpers that several test modules share."""

import numpy as np
import pandas as pd

import cogfit
from cogfit.inference.sampling.density import Density
from cogfit.models.kernel.compilation import compile_once


def make_design(evidence, menus=None, **columns):
    """Return a design with one row per row of `evidence`, and the labels A, B, C and so on."""
    evidence = np.atleast_2d(evidence)
    labels = np.array([chr(ord("A") + i) for i in range(evidence.shape[1])])
    frame = pd.DataFrame(evidence, columns=[f"evidence_{label}" for label in labels])
    if menus is not None:
        frame["options"] = ["|".join(labels[menu]) for menu in menus]
    return cogfit.read(frame.assign(**columns), design=True)


def compute_probabilities(theory, design):
    """Return rows × labels of probabilities, for a theory whose parameters are all fixed."""
    return cogfit.prior_predictive(theory, design, draws=1).probabilities()


def compute_central_differences(function, point, step=1e-5):
    """Return the numerical derivative of `function` for each element of `point`."""
    point = np.asarray(point, dtype=float)
    shifts = step * np.eye(point.size).reshape(-1, *point.shape)
    return np.array([(function(point + h) - function(point - h)) / (2 * step) for h in shifts])


def assert_gradient_matches(theory, data, seed=0):
    """Compare the sampler's gradient with finite differences of its log density."""

    def build_density():
        model = theory.build(data)
        return Density(model, [model.free_RVs[0].name])

    density = compile_once(f"test {theory!r} {data.compute_fingerprint()}", build_density)
    log_density = density.log_density({})
    point = density.start + np.random.default_rng(seed).uniform(-0.5, 0.5, density.start.shape)
    expected = compute_central_differences(lambda position: log_density(position)[0], point)
    np.testing.assert_allclose(log_density(point)[1], expected, rtol=1e-4, atol=1e-4)
