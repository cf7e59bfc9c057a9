"""Spline interpolation of magnitudes that depend on one positive parameter."""

from math import log

import numpy as np
import pytensor.tensor as pt
from scipy.interpolate import make_interp_spline

from cogfit.models.choice.spline_kernel import evaluate_splines
from cogfit.models.kernel import RowKernel, broadcast_to_rows
from cogfit.models.parameters.supports import TabulatedRange
from cogfit.models.tensors import Arrays, Tensor, TrialInputs

KNOT_COUNT = 64
_evaluate_splines = RowKernel(evaluate_splines, (2, 2))


def make_grid(support: TabulatedRange) -> np.ndarray:
    """The parameter's values at the knots, evenly spaced on the log scale."""
    return np.geomspace(support.lower, support.upper, KNOT_COUNT)


def fit_splines(values: np.ndarray) -> Arrays:
    """Convert grid × probes × labels of values to probes × coefficients × labels."""
    # At each end, the third derivative equals the third finite difference.
    boundary_conditions = [[(3, np.diff(end, 3, axis=0)[0])] for end in (values[:4], values[-4:])]
    knots = np.arange(-3.0, KNOT_COUNT + 3)
    spline = make_interp_spline(
        range(KNOT_COUNT), values, t=knots, bc_type=tuple(boundary_conditions)
    )
    return {"curves": np.ascontiguousarray(spline.c.swapaxes(0, 1))}


def interpolate_magnitudes(parameter: Tensor, support: TabulatedRange, x: TrialInputs) -> Tensor:
    """Rows × labels: the splines `x.curves` of each row's `x.probe`, evaluated at `parameter`."""
    knots_per_log_unit = (KNOT_COUNT - 1) / log(support.upper / support.lower)
    position = pt.log(parameter / support.lower) * knots_per_log_unit
    return _evaluate_splines(broadcast_to_rows(position, x), x.probe, x.curves)[0]
