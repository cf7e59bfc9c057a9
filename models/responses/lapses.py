"""Lapses: a mixture of any response model with guesses."""

import pytensor.tensor as pt

from cogfit.models.parameters.declaration import Parameter
from cogfit.models.parameters.supports import Range
from cogfit.models.tensors import Tensor

# Without an upper bound, "every response is a guess" would be a second mode of any posterior.
BINARY_LAPSE = Parameter(
    "lapse", "Beta(1.5, 60)", "share of responses that are guesses", support=Range(0, 0.5)
)


def scale_mixture_components(
    density: Tensor, lapse: Tensor, guess_density: Tensor | float
) -> tuple[Tensor, Tensor]:
    """The mixture's two terms. A kernel that adds them itself passes their constant factors."""
    return (1 - lapse) * density, lapse * guess_density


def mix_lapses(density: Tensor, lapse: Tensor, guess_density: Tensor | float) -> Tensor:
    """log((1 − lapse) · density + lapse · guess_density)."""
    attentive, guessed = scale_mixture_components(density, lapse, guess_density)
    return pt.log(attentive + guessed)
