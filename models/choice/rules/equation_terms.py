"""PyTensor expressions that the equations of several decision rules share."""

from math import inf

import pytensor.tensor as pt

from cogfit.models.tensors import Tensor


def select_response(values: Tensor, response: Tensor) -> Tensor:
    """Each row's entry of the rows × labels `values` at the index `response`."""
    return values[pt.arange(response.shape[0]), response]


def build_guarded_log(probability: Tensor) -> Tensor:
    """log(probability), with a gradient of 0 at 0, so that a mixture with lapses stays finite."""
    is_zero = pt.eq(probability, 0)
    return pt.where(is_zero, -inf, pt.log(pt.where(is_zero, 1, probability)))
