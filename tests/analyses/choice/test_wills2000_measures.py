import numpy as np
import pytest

import cogfit
from cogfit.analyses.reproductions.wills2000 import claims, figures, predictions
from cogfit.analyses.reproductions.wills2000.measures import (
    compute_measures,
    fit_polynomial,
    simulate_shares,
)
from cogfit.models import Luce


@pytest.mark.parametrize(("exponent", "curvature_sign"), [(2, -1), (0.5, 1)])
def test_ratio_rule_gives_all_four_functions_the_same_curvature(exponent, curvature_sign):
    measures = compute_measures(predictions.predict_ratio_shares(exponent))
    assert [np.sign(fit_polynomial(values)[0]) for values in measures.values()] == [
        curvature_sign
    ] * 4


@pytest.mark.real_data("wills2000")
def test_observed_quadratics_match_the_paper():
    predictive = cogfit.prior_predictive(Luce(), cogfit.datasets.load("wills2000"), draws=1)
    observed = simulate_shares(predictive).observed
    expected = [
        [-0.0063, 0.0368, 0.2917],
        [-0.0028, 0.0158, 0.1115],
        [0.0487, -0.6735, 2.4765],
        [-0.0206, 0.2436, -0.3683],
    ]
    np.testing.assert_allclose(
        [fit_polynomial(values) for values in compute_measures(observed).values()],
        expected,
        atol=6e-5,
    )
    assert all(claim.holds for claim in claims.judge_quadratics(observed))
    assert not any(claim.holds for claim in claims.judge_quadratics(1.5 - observed))
    assert len(figures.draw_figure_4(observed).figure.axes) == 3
