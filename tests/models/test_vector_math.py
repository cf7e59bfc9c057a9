import numpy as np
import pytensor.tensor as pt
import pytest

from cogfit.models.concepts.weights_kernel import compute_weighted_sums
from cogfit.models.kernel.compilation import INTERPRETED_MODE
from cogfit.models.kernel.elementary_kernel import row_exp, row_log

EDGE_CASES = [0, 1, -1, np.inf, -np.inf, np.nan, 800, -800]


@pytest.mark.parametrize(("op", "reference"), [(row_exp, np.exp), (row_log, np.log)])
def test_row_exp_and_row_log_match_numpy(op, reference):
    rng = np.random.default_rng(1)
    x = np.r_[EDGE_CASES, rng.uniform(-290, 690, 999), np.exp(rng.uniform(-600, 6, 999))]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(
            op(pt.as_tensor(x)).eval(mode=INTERPRETED_MODE), reference(x), 1e-12
        )


@pytest.mark.parametrize("count", [0, 1, 15, 16, 17, 100])
def test_simd_sums_include_exactly_the_first_count_entries(count):
    weights, *values = np.random.default_rng(count).integers(1, 50, (4, 120)).astype(np.float32)
    expected = [weights[:count].sum(), *(weights[:count] @ vector[:count] for vector in values)]
    assert list(compute_weighted_sums(weights, tuple(values), count)) == expected
