"""BARTlet's rivals: no reference point at all, and the ratio of distances from one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytensor.tensor as pt

from cogfit.datasets.schemas.comparison import VARIANCE_COLUMNS
from cogfit.datasets.table import Table
from cogfit.models.kernel.elementary_kernel import row_exp, row_log
from cogfit.models.magnitudes.comparison import ComparisonTheory
from cogfit.models.magnitudes.displays import ItemMagnitudes
from cogfit.models.magnitudes.identification import Design
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs


@dataclass(frozen=True, kw_only=True)
class EqualVariance(ComparisonTheory):
    """Every magnitude is equally noisy, whatever the question: only distance matters.

    See Also
    --------
    ComparisonTheory : The options that all theories of comparison share.

    Examples
    --------
    >>> import cogfit
    >>> design = cogfit.design("comparison", subjects=2, timed=False)
    >>> EqualVariance(pooled=True).describe(design)["parameter"].tolist()
    ['variance_scale', 'side_bias', 'lapse']
    """

    citation: ClassVar[str] = (
        "Moyer, R. S., & Landauer, T. K. (1967). Time required for judgments of numerical "
        "inequality. Nature, 215, 1519–1520."
    )
    reads = ("advantage", "left_variance")

    def own_parameters(self, design: Design) -> Sequence[Parameter]:
        return [design.variance_scale("α: scales the variance of every magnitude")]

    def discriminability(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        """Equation 6 with one variance."""
        return x.advantage / pt.sqrt(p.variance_scale * x.left_variance)

    def build_displays(self, data: Table, magnitudes: ItemMagnitudes) -> Arrays:
        if self.magnitudes != "learned":
            unit_variances = dict.fromkeys(VARIANCE_COLUMNS, np.ones(len(data)))
            return super().build_displays(data, magnitudes) | unit_variances
        median_variance = np.median(magnitudes.variance, axis=1, keepdims=True)
        variance = np.broadcast_to(median_variance, magnitudes.mean.shape)
        return super().build_displays(data, replace(magnitudes, variance=variance))


@dataclass(frozen=True, kw_only=True)
class DistanceRatio(ComparisonTheory):
    """People judge the ratio of the two items' distances from a reference point.

    Both distances are fractions of the range, and `offset` is added to each.

    See Also
    --------
    ComparisonTheory : The options that all theories of comparison share.

    Examples
    --------
    >>> import cogfit
    >>> design = cogfit.design("comparison", subjects=2, timed=False)
    >>> DistanceRatio(pooled=True).describe(design)["parameter"].tolist()
    ['sensitivity', 'offset', 'markedness', 'side_bias', 'lapse']
    """

    citation: ClassVar[str] = (
        "Holyoak, K. J. (1978). Comparative judgments with numerical reference points. "
        "Cognitive Psychology, 10, 203–243."
    )
    reads = ("sign", "marked", "left_remoteness", "right_remoteness")

    def own_parameters(self, design: Design) -> Sequence[Parameter]:
        return [
            design.sensitivity("discriminability per range, in the middle of the range"),
            Parameter(
                "offset",
                "LogNormal(-1, 1)",
                "how far the reference lies beyond the extreme item, in ranges",
                by="subject",
                spread="HalfNormal(0.5)",
            ).fix_if(design.no_gradient, 1.0),
            Parameter(
                "markedness",
                "Normal(0, 0.5)",
                "log of the offset of marked questions over that of unmarked ones",
                by="subject",
                spread="HalfNormal(0.25)",
            ).fix_if(design.no_markedness, 0.0),
        ]

    def discriminability(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        """The log ratio of distances (section 1.3)."""
        offset = p.offset * row_exp(p.markedness * x.marked)
        ratio = (x.left_remoteness + offset) / (x.right_remoteness + offset)
        # With the factor ½ + offset, sensitivity is the slope at mid-range for any offset.
        return x.sign * p.sensitivity * (0.5 + p.offset) * row_log(ratio)

    def build_displays(self, data: Table, magnitudes: ItemMagnitudes) -> Arrays:
        # The ratio decides the answer, so its distances must be from the question's goal.
        displays = super().build_displays(data, magnitudes)
        return displays | {"reference": displays["goal"]}
