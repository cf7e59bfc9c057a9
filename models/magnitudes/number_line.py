"""Compressive scales for stated magnitudes: the logarithm, and a fitted power."""

import numpy as np
import pytensor.tensor as pt

from cogfit.models.parameters.declaration import Parameter
from cogfit.models.tensors import Tensor

EXPONENT = Parameter(
    "exponent", "Normal(0.5, 0.75)", "of the number line: 1 is linear, 0 logarithmic"
)


def apply_log_scale(value: np.ndarray, anchor: float) -> np.ndarray:
    """The logarithm with slope 1 at `anchor`, so that one prior on noise suits every scale."""
    return anchor * np.log(value / anchor)


def apply_power_scale(value: Tensor, anchor: float, exponent: Tensor) -> Tensor:
    """The Box–Cox transform with slope 1 at `anchor`. At `exponent` 0 it is the logarithm."""
    log_ratio = pt.log(value / anchor)
    is_near_zero = abs(exponent) < 1e-6
    nonzero_exponent = pt.switch(is_near_zero, 1.0, exponent)
    taylor_series = log_ratio + exponent * log_ratio**2 / 2
    box_cox = pt.expm1(nonzero_exponent * log_ratio) / nonzero_exponent
    return anchor * pt.switch(is_near_zero, taylor_series, box_cox)
