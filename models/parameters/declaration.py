"""A theory's declaration of one parameter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from numpy.typing import ArrayLike

from cogfit.models.parameters.priors import Prior
from cogfit.models.parameters.supports import Range, ZeroSum

# A number, an array in the parameter's shape, or either of them by condition.
type FixedValue = ArrayLike | Mapping[str, ArrayLike]


@dataclass(frozen=True)
class Parameter:
    """A parameter and its defaults, which a theory's settings override.

    Parameters
    ----------
    name : str
        The parameter is `p.NAME` in `Theory.log_probability`.
    prior : str
        The prior of the group-level value on its natural scale, such as "LogNormal(0, 1)".
    about : str, optional
        A short description, for the `meaning` column of `Theory.describe`.
    by : str or tuple of str, optional
        The columns that it varies by, if the table has them. "subject" or "concept" gets
        partially pooled values, and one other column gets an independent value per level.
    support : Range or ZeroSum, optional
        The values that it can take, which determine its link function. By default, the
        support of `prior`.
    spread : str, default "HalfNormal(1)"
        The prior of the SD between subjects, on the link scale.
    dims : dict of str to sequence of str, optional
        The labeled axes of a parameter that is not a scalar.
    pick : str, optional
        The name of an input that selects, for each row, one entry of the first of `dims`.
    fixed : float, array or dict, optional
        Its value, if it is not estimated by default.
    why_fixed : str, optional
        The reason for `fixed`, which `Theory.describe` and the verdict show.
    relative : bool, default False
        Estimate only ratios to the group's value, because another parameter absorbs its scale.
    element_scales : sequence of float, optional
        For an unbounded vector whose elements have different units, the factor on each one's
        default priors. Each element then has its own priors, and its own SD between subjects.

    Examples
    --------
    >>> gain = Parameter("gain", "LogNormal(0, 1)", "log odds per unit of evidence", by="subject")
    >>> gain.domain.scale
    'log'
    >>> Parameter("weight", "Beta(2, 2)", dims={"feature": ["size", "color"]}).shape
    (2,)
    """

    name: str
    prior: str
    about: str = ""
    by: str | tuple[str, ...] = ()
    support: Range | ZeroSum | None = None
    spread: str = "HalfNormal(1)"
    dims: Mapping[str, Sequence[str]] = field(default_factory=dict)
    pick: str | None = None
    fixed: FixedValue | None = None
    why_fixed: str = ""
    relative: bool = False
    element_scales: Sequence[float] = ()

    @property
    def domain(self) -> Range | ZeroSum:
        """`support`, or else the support of `prior`."""
        return self.support or Prior.parse(self.prior).support

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one value, from `dims`."""
        return tuple(len(labels) for labels in self.dims.values())

    @property
    def link_shape(self) -> tuple[int, ...]:
        """The shape of one value on the link scale."""
        support = self.domain
        if isinstance(support, ZeroSum):
            return (*self.shape[:-1], support.contrast_count)
        return self.shape

    def list_items(self) -> list[tuple[str, ...]]:
        """The labels of each element, in the order of the flattened value."""
        return list(product(*self.dims.values()))

    def fix_if(self, reason: str, value: float) -> Parameter:
        """Copy the parameter with `value` as its fixed default, unless `reason` is empty."""
        return replace(self, fixed=value, why_fixed=reason) if reason else self
