"""BARTlet (Chen, Lu & Holyoak, 2014): variance grows with distance from a reference point."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from cogfit.datasets.io.cells import normalize_cell
from cogfit.datasets.table import Table, make_categorical
from cogfit.models.kernel.elementary_kernel import row_exp
from cogfit.models.magnitudes.comparison import ComparisonTheory
from cogfit.models.magnitudes.displays import ItemMagnitudes
from cogfit.models.magnitudes.identification import Design
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs

# Section 2.4: α = 0.1, and β = 4.6 for unmarked and 5.3 for marked questions.
PUBLISHED_PARAMETERS = {"variance_scale": 0.1, "slope": 4.6, "markedness": 0.7}
# Halfway between no effect and the published one.
TYPICAL_SLOPE = 2.5


def compute_discriminability(
    p: ParameterValues, x: TrialInputs, exp: Callable[[Tensor], Tensor] = row_exp
) -> Tensor:
    """d_a (Equation 6), with each variance scaled by α·exp(βδ) (section 2.4).

    With `exp=np.exp`, it evaluates NumPy arrays.
    """
    slope = p.slope + p.markedness * x.marked
    left_variance = x.left_variance * exp(slope * x.left_remoteness)
    right_variance = x.right_variance * exp(slope * x.right_remoteness)
    return x.advantage / (p.variance_scale * (left_variance + right_variance) / 2) ** 0.5


@dataclass(frozen=True, kw_only=True)
class Bartlet(ComparisonTheory):
    """Magnitudes are most precise near the reference point that the question sets.

    An item's variance is multiplied by `variance_scale` × exp(β × δ), where δ is its relative
    distance from the reference point. β is `slope`, plus `markedness` for "less" and "farther".

    Parameters
    ----------
    reference : float or str, optional
        The number or item that is the reference point of trials that name none (section 5.2).
        By default, the end of the range that the question points to.

    See Also
    --------
    ComparisonTheory : The options that all theories of comparison share.

    Examples
    --------
    >>> import cogfit
    >>> design = cogfit.design("comparison", subjects=2, timed=False)
    >>> Bartlet(pooled=True).describe(design)["parameter"].tolist()
    ['variance_scale', 'slope', 'markedness', 'side_bias', 'lapse']
    """

    citation: ClassVar[str] = (
        "Chen, D., Lu, H., & Holyoak, K. J. (2014). The discovery and comparison of symbolic "
        "magnitudes. Cognitive Psychology, 71, 27–54."
    )
    reads = (
        "advantage",
        "marked",
        "left_remoteness",
        "right_remoteness",
        "left_variance",
        "right_variance",
    )

    reference: float | str | None = None

    def own_parameters(self, design: Design) -> Sequence[Parameter]:
        return [
            design.variance_scale(
                "α: scales the variance at the reference point",
                log_factor=0.0 if design.no_gradient else TYPICAL_SLOPE / 2,
            ),
            Parameter(
                "slope",
                f"Normal({TYPICAL_SLOPE}, 2.5)",
                "β of unmarked questions: growth of log variance over the range",
                by="subject",
            ).fix_if(design.no_gradient, 0.0),
            Parameter(
                "markedness",
                "Normal(0, 1)",
                "β of marked questions, less that of unmarked ones",
                by="subject",
                spread="HalfNormal(0.5)",
            ).fix_if(design.no_markedness, 0.0),
        ]

    def discriminability(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        return compute_discriminability(p, x)

    def build_displays(self, data: Table, magnitudes: ItemMagnitudes) -> Arrays:
        if self.reference is not None:
            if "reference" not in data:
                data = data.assign(reference=[None] * len(data))
            references = data.rows["reference"].astype(object).fillna(self.reference)
            data = data.assign(reference=make_categorical(references.map(normalize_cell)))
        return super().build_displays(data, magnitudes)
