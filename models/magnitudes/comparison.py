"""The base of the theories of comparison: from a source of magnitudes to d_a."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Self

import numpy as np
import pandas as pd
import pytensor.tensor as pt

from cogfit.datasets.designs.comparison import make_comparison_design
from cogfit.datasets.schemas.comparison import VARIANCE_COLUMNS
from cogfit.datasets.table import Table
from cogfit.models.magnitudes import number_line
from cogfit.models.magnitudes.covariates import add_covariates
from cogfit.models.magnitudes.displays import (
    POSITION_NAMES,
    TRAIT_NAMES,
    ItemMagnitudes,
    build_displays,
    compute_relations,
)
from cogfit.models.magnitudes.free import FreeMagnitudes, compute_free_relations, list_free_items
from cogfit.models.magnitudes.identification import Design
from cogfit.models.magnitudes.learning.learner import MagnitudeLearner, has_training_examples
from cogfit.models.magnitudes.response import DiscriminabilityTheory
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.responses.base import DesignLimits
from cogfit.models.responses.timed.drift import PRIOR_WIDTH_FACTOR
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs
from cogfit.utils.errors import InputError


@dataclass(frozen=True, kw_only=True)
class ComparisonTheory(DiscriminabilityTheory):
    """A theory of which of two items is chosen, and how fast, from their discriminability.

    Parameters
    ----------
    outcome : {"auto", "choice", "rt"}, default "auto"
        Predict the choice alone, or with its response time. "auto" is "rt" if the table has times.
    magnitudes : {"auto", "stated", "learned", "free"}, default "auto"
        The source of the items' magnitudes. "auto" is "learned" if the items have features and
        training examples. "free" estimates one per item, if the theory has no reference point.
    free_items : sequence of str, optional
        The labels of the free magnitudes. By default, the items of the fitted trials.
    scale : {"linear", "log", "power"}, default "linear"
        The spacing of stated magnitudes. "power" fits the exponent.
    anchor : float, optional
        The magnitude at which a log or power scale has slope 1. By default, the geometric mean of
        the distinct magnitudes.
    learner : MagnitudeLearner, optional
        The settings of the learning stage.
    response : {"diffusion", "racing-diffusion", "lba"}, default "diffusion"
        The process that converts d_a to a choice with its time.
    drift_sd, start_range : bool, default False
        Let the diffusion's drift, or its start point, vary between trials.
    nondecision_range : bool, optional
        Let the diffusion's non-decision time vary between trials. By default, it does not.

    Attributes
    ----------
    reads : tuple of str
        The inputs of `discriminability`. Trials that agree in all of them are merged. A class
        variable, with any of these names:

        - "advantage": how much better the right item answers the question than the left one.
        - "left_remoteness", "right_remoteness": the item's distance from the reference point, as
          a fraction of the maximum distance in its context.
        - "left_variance", "right_variance": the variance of its magnitude; by default 1.
        - "marked": 1 for the questions "less" and "farther", and otherwise 0.
        - "sign": −1 for the question "farther", and otherwise 1.

    Notes
    -----
    Subclass it as a frozen dataclass with `reads`, `own_parameters` and `discriminability`. The
    subclass supports both outcomes and every kind of magnitude, except free ones if it reads a
    remoteness.

    Examples
    --------
    >>> @dataclass(frozen=True, kw_only=True)
    ... class RelativeDistance(ComparisonTheory):
    ...     reads = ("sign", "left_remoteness", "right_remoteness")
    ...
    ...     def own_parameters(self, design):
    ...         return [design.sensitivity("discriminability per range")]
    ...
    ...     def discriminability(self, p, x):
    ...         return p.sensitivity * x.sign * (x.left_remoteness - x.right_remoteness)
    >>> design = make_comparison_design(subjects=2, timed=False)
    >>> RelativeDistance(pooled=True).describe(design)["parameter"].tolist()
    ['sensitivity', 'side_bias', 'lapse']
    """

    kind: ClassVar[str] = "comparison"
    reads: ClassVar[tuple[str, ...]]

    magnitudes: Literal["auto", "stated", "learned", "free"] = "auto"
    free_items: Sequence[str] = ()
    scale: Literal["linear", "log", "power"] = "linear"
    anchor: float | None = None
    learner: MagnitudeLearner = field(default_factory=MagnitudeLearner)

    @abstractmethod
    def own_parameters(self, design: Design) -> Sequence[Parameter]:
        """Declare the parameters of `discriminability`.

        Parameters
        ----------
        design : Design
            Scales the priors, and reports what the trials cannot identify.

        Returns
        -------
        sequence of Parameter
        """

    @abstractmethod
    def discriminability(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        """Build the graph of d_a, which is positive in favor of the item on the right.

        Parameters
        ----------
        p : ParameterValues
            `p.NAME` is a parameter, with one entry per row or a single row.
        x : TrialInputs
            `x.NAME` is one of the inputs in `reads`.

        Returns
        -------
        Tensor
            One value per row.
        """

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.learner, MagnitudeLearner):
            raise InputError("learner needs a magnitude_learner(...), such as with prior_scale=5.")
        if self.anchor is not None and not (
            isinstance(self.anchor, int | float) and self.anchor > 0
        ):
            raise InputError(f"anchor must be a positive number, not {self.anchor!r}.")
        if self.free_items and self.magnitudes != "free":
            raise InputError("free_items needs magnitudes=free.")
        if self.magnitudes == "free" and {"left_remoteness", "right_remoteness"} & {*self.reads}:
            raise InputError(
                f"{self.name} measures each item's distance from a reference point, which needs "
                "stated or learned magnitudes. Give those (--items), or use "
                "equal-variance(magnitudes=free)."
            )

    def example(self) -> Table:
        return make_comparison_design(
            subjects=4, numbers=(1, 2, 3, 5, 8), timed=self.outcome != "choice"
        )

    def settle(self, data: Table) -> Self:
        settled = super().settle(data)
        if self.magnitudes == "auto":
            is_learned = has_training_examples(data)
            settled = replace(settled, magnitudes="learned" if is_learned else "stated")
        if self.magnitudes == "free":
            settled = replace(settled, free_items=self.free_items or list_free_items(data))
        if self.scale == "linear":
            return settled
        if settled.magnitudes != "stated":
            raise InputError("Only stated magnitudes can be compressed. Use magnitudes=stated.")
        displays = self.build_displays(data, ItemMagnitudes.from_stated(data))
        values = np.unique([displays[name] for name in POSITION_NAMES])
        if values[0] <= 0:
            raise InputError(
                f"A {self.scale} scale needs magnitudes above 0, and {data.name} has "
                f"{values[0]:g}. Shift them, or use scale=linear."
            )
        geometric_mean = np.exp(np.log(values).mean())
        return replace(settled, anchor=self.anchor or float(f"{geometric_mean:.3g}"))

    def derive_columns(self, data: Table) -> Table:
        return add_covariates(data, self.required_columns)

    def validate_new_data(self, fitted: Table, data: Table) -> None:
        if self.magnitudes == "free":
            FreeMagnitudes(fitted, self.free_items).require_linked_pairs(data)
        if self.magnitudes == "stated" and ("left_variance" in fitted) != ("left_variance" in data):
            raise InputError(
                "New trials must have the columns left_variance and right_variance if the fitted "
                "trials had them, and not otherwise."
            )

    def build_displays(self, data: Table, magnitudes: ItemMagnitudes) -> Arrays:
        """Build the arrays from which the inputs in `reads` derive.

        Override it to change the reference point or the variances.

        Parameters
        ----------
        data : Table
            The design.
        magnitudes : ItemMagnitudes
            The stated or learned magnitudes of the items.

        Returns
        -------
        dict of numpy.ndarray
            One entry per row of each of: the magnitudes "left" and "right"; the context's range,
            "low" and "high"; "goal", the point that the question is about; "reference"; and
            "sign", "marked", "left_variance" and "right_variance", as in `reads`.
        """
        displays = build_displays(data, magnitudes)
        if self.magnitudes == "learned" or "left_variance" not in data:
            return displays
        return displays | {name: data.rows[name].to_numpy(float) for name in VARIANCE_COLUMNS}

    def _build_design(self, data: Table) -> Design:
        if self.magnitudes == "free":
            return Design(data, None, free=FreeMagnitudes(data, self.free_items))
        if self.magnitudes == "learned":
            return Design(data, None)
        displays = self._build_scaled_displays(data, {})
        if "left_variance" not in self.reads:
            displays |= dict.fromkeys(VARIANCE_COLUMNS, np.ones(len(data)))
        return Design(data, displays)

    def parameters(self, data: Table) -> Sequence[Parameter]:
        design = self._build_design(data)
        scale_parameters = [self._declare_exponent(design)] if self.scale == "power" else []
        limits = DesignLimits(design.single_side, design.single_distance)
        if design.free:
            scale_parameters.append(design.free.declare_parameter())
            # Response times tell a start point from a shift of the drift.
            if not self.timed and design.free.absorbs_side_bias:
                limits = DesignLimits("free magnitudes absorb it", design.single_distance)
        response_parameters = self.response_model.declare_parameters(limits)
        if any(map(self._is_power_link, response_parameters)):
            design = replace(design, log_sd=PRIOR_WIDTH_FACTOR * design.log_sd)
        return [*self.own_parameters(design), *scale_parameters, *response_parameters]

    def _declare_exponent(self, design: Design) -> Parameter:
        reason = design.no_gradient
        if "left_remoteness" in self.reads and design.one_question:
            reason = "one question cannot tell compression from a reference point"
        return number_line.EXPONENT.fix_if(reason, 1.0)

    def prepare(self, data: Table) -> Arrays:
        prepared = self.learner.magnitudes(data) if self.magnitudes == "learned" else {}
        return prepared | self.response_model.prepare_arrays(data)

    def get_item_magnitudes(self, data: Table, prepared: Arrays) -> ItemMagnitudes:
        """Return the stated magnitudes of `data`, or the learned ones in `prepared`."""
        if self.magnitudes != "learned":
            return ItemMagnitudes.from_stated(data)
        items = pd.Index(data.extras["items"]["item"].astype(str))
        return ItemMagnitudes(items, prepared["magnitude_mean"], prepared["magnitude_variance"])

    def _get_anchor(self) -> float:
        assert self.anchor is not None, "`settle` sets the anchor of a log or power scale."
        return self.anchor

    def _build_scaled_displays(self, data: Table, prepared: Arrays) -> Arrays:
        """The displays, with a log scale applied. A power scale is applied in the graph."""
        displays = self.build_displays(data, self.get_item_magnitudes(data, prepared))
        if self.scale != "log":
            return displays
        anchor = self._get_anchor()
        return displays | {
            name: number_line.apply_log_scale(displays[name], anchor) for name in POSITION_NAMES
        }

    def inputs(self, data: Table, prepared: Arrays) -> Arrays:
        if self.magnitudes == "free":
            return FreeMagnitudes(data, self.free_items).build_inputs()
        displays = self._build_scaled_displays(data, prepared)
        if self.scale == "power":
            return displays
        relations = compute_relations(displays)
        return {name: value for name, value in relations.items() if name in self.reads}

    def _build_representation(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        if self.magnitudes == "free":
            x = compute_free_relations(p, x)
        if self.scale == "power":
            anchor = self._get_anchor()
            displays = {name: getattr(x, name) for name in TRAIT_NAMES}
            for name in POSITION_NAMES:
                displays[name] = number_line.apply_power_scale(getattr(x, name), anchor, p.exponent)
            x = TrialInputs(compute_relations(displays, pt))
        return self.discriminability(p, x)
