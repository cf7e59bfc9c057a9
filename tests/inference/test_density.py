"""The sampler's coordinates leave the distribution of the recorded variables unchanged."""

import numpy as np
import pymc as pm
from scipy import stats
from scipy.integrate import cumulative_trapezoid

from cogfit.inference.sampling.density import Density
from cogfit.models.kernel.compilation import compile_once


def test_linear_coordinate_preserves_the_distribution():
    def build_density():
        with pm.Model() as model:
            pm.Gamma("time", 3, 10)
        return Density(model, ["time"], linear_names=["time"])

    density = compile_once("linear coordinate", build_density)
    log_density = density.log_density({})
    positions = density.start + np.linspace(-4, 8, 2401)[:, None]
    times = np.array([density.compute_recorded_variables({}, x)["time"] for x in positions])
    values, gradients = map(np.array, zip(*map(log_density, positions), strict=True))
    cdf = cumulative_trapezoid(np.exp(values), dx=0.005, initial=0)
    np.testing.assert_allclose(cdf, stats.gamma(3, scale=0.1).cdf(times), atol=1e-5)
    np.testing.assert_allclose(gradients[:, 0], np.gradient(values, 0.005), atol=1e-3)
    np.testing.assert_allclose(np.diff(times[800:]), 0.3 * 0.005, rtol=0.02)
