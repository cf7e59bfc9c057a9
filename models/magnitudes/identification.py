"""What a comparison design can identify, and the scale that it sets for priors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cogfit.datasets.table import Table, find_distinct_rows
from cogfit.models.magnitudes.displays import (
    MARKED_QUESTIONS,
    compute_relations,
    get_context_codes,
    has_question,
)
from cogfit.models.magnitudes.free import FreeMagnitudes
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.parameters.supports import POSITIVE
from cogfit.models.tensors import Arrays
from cogfit.utils.errors import InputError

# Every theory's prior is centered on this d_a for a typical pair.
TYPICAL_DISCRIMINABILITY = 2.0
# For learned magnitudes, a typical pair is assumed to lie this many SDs apart, and to span this
# share of the range. So no prior depends on the result of the learning stage.
LEARNED_GAP = 2.0
LEARNED_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class Design:
    """The argument of `ComparisonTheory.own_parameters`.

    Its methods declare parameters whose priors match between theories, in any unit of magnitude.
    Its text properties give the reason why an effect cannot be identified, for `Parameter.fix_if`.

    Parameters
    ----------
    data : Table
        The trials, without responses.
    stated : dict of numpy.ndarray or None
        The displays of the trials, or None if the magnitudes are learned or free.
    log_sd : float, default 1.0
        The prior SD of log d_a for a typical pair.
    free : FreeMagnitudes, optional
        The graph of the compared items, if the magnitudes are free.

    Examples
    --------
    >>> import cogfit
    >>> design = Design(cogfit.design("comparison", subjects=2, questions="more"), stated=None)
    >>> markedness = Parameter("markedness", "Normal(0, 1)").fix_if(design.no_markedness, 0.0)
    >>> markedness.fixed, markedness.why_fixed
    (0.0, 'it needs both a question and its opposite')
    """

    data: Table
    stated: Arrays | None
    log_sd: float = 1.0
    free: FreeMagnitudes | None = None

    @cached_property
    def _pairs(self) -> pd.DataFrame:
        """Each distinct display that is not a tie: its gap, its share of the range, and its SD."""
        if self.stated is None:
            typical = {"gap": LEARNED_GAP, "share": LEARNED_SHARE, "sd": 1.0}
            return pd.DataFrame({"dimension": [0], **typical})
        relations = compute_relations(self.stated | {"reference": self.stated["goal"]})
        share = abs(relations["left_remoteness"] - relations["right_remoteness"])
        dimension = (
            self.data.codes("dimension") if "dimension" in self.data else np.zeros(len(share))
        )
        sd = np.sqrt((relations["left_variance"] + relations["right_variance"]) / 2)
        pairs = pd.DataFrame(
            {"dimension": dimension, "gap": relations["advantage"], "share": share, "sd": sd}
        )
        pairs = pairs.iloc[find_distinct_rows(dimension, *relations.values())[0]]
        pairs = pairs[pairs["share"] > 1e-12]
        if pairs.empty:
            raise InputError(
                f"In {self.data.name} the two items never differ in what is asked. Check the "
                "columns left and right, and the magnitudes."
            )
        return pairs

    @property
    def single_side(self) -> str:
        """Why a bias towards one side cannot be estimated, or "" if it can."""
        is_one_sided = self.stated is not None and np.sign(self._pairs["gap"]).nunique() == 1
        return "the right answer is always on one side" if is_one_sided else ""

    @property
    def one_question(self) -> bool:
        """Whether all trials ask the same question, and none names a reference point."""
        return len(self.data.levels("question")) == 1 and "reference" not in self.data

    @property
    def no_markedness(self) -> str:
        """Why marked and unmarked questions cannot be distinguished, or "" if they can."""
        marked = has_question(self.data, *MARKED_QUESTIONS)
        has_both = marked.any() and not marked.all()
        return "" if has_both else "it needs both a question and its opposite"

    @property
    def no_gradient(self) -> str:
        """Why a change of precision along the scale cannot be estimated, or "" if it can."""
        rows = self.data.rows
        items = pd.factorize(np.concatenate([rows["left"], rows["right"]]))[0].reshape(2, -1)
        context = get_context_codes(self.data)
        keys = [context, items.min(axis=0), items.max(axis=0)]
        if "reference" in self.data:
            keys.append(self.data.codes("reference"))
        pair_counts = np.bincount(context[find_distinct_rows(*keys)[0]])
        return "" if pair_counts.max() > 1 else "each context shows only one pair"

    @property
    def single_distance(self) -> str:
        """Why the link from distance to drift cannot be estimated, or "" if it can."""
        if self.free:
            return "a power link is infinitely steep where two free magnitudes are equal"
        if self.stated is None:
            return self.no_gradient
        distances = self._pairs["gap"].abs().groupby(self._pairs["dimension"])
        is_constant = np.allclose(distances.min(), distances.max(), rtol=1e-9, atol=0)
        return "all pairs lie the same distance apart" if is_constant else ""

    @property
    def _grouping_columns(self) -> tuple[str, ...]:
        """The columns by which the scale of d_a varies. Each stated dimension has its own unit."""
        return ("subject",) if self.stated is None else ("subject", "dimension")

    def _identify_scale(self, parameter: Parameter) -> Parameter:
        """Free magnitudes absorb the scale of d_a, so only ratios between subjects remain."""
        if not self.free:
            return parameter
        return replace(
            parameter,
            prior="Normal(0, 1)",
            about=f"{parameter.about}, relative to the group",
            by=() if "subject" in self.free.grouping_columns else parameter.by,
            support=POSITIVE,
            relative=True,
            why_fixed="free magnitudes set the scale",
        )

    def variance_scale(self, about: str, log_factor: float = 0.0) -> Parameter:
        """Declare α, for a theory whose d_a is an advantage divided by the square root of α.

        Parameters
        ----------
        about : str
            The parameter's description in tables.
        log_factor : float, default 0.0
            The log of the factor by which the theory multiplies α for a typical pair.

        Returns
        -------
        Parameter
            Named "variance_scale". Its prior is centered on d_a = 2 for a typical pair.
        """
        pairs = self._pairs
        gaps = (pairs["gap"].abs() / pairs["sd"]).groupby(pairs["dimension"]).median()
        log_centers = 2 * np.log(gaps / TYPICAL_DISCRIMINABILITY) - log_factor
        sd = np.hypot(2 * self.log_sd, log_centers.std(ddof=0))
        parameter = Parameter(
            "variance_scale",
            f"LogNormal({log_centers.mean():.2f}, {sd:.2f})",
            about,
            by=self._grouping_columns,
            spread=f"HalfNormal({self.log_sd})",
        )
        return self._identify_scale(parameter)

    def sensitivity(self, about: str) -> Parameter:
        """Declare the factor that converts a difference in remoteness to d_a.

        Parameters
        ----------
        about : str
            The parameter's description in tables.

        Returns
        -------
        Parameter
            Named "sensitivity". Its prior on d_a matches that of `variance_scale`.
        """
        log_center = np.log(TYPICAL_DISCRIMINABILITY / self._pairs["share"].median())
        parameter = Parameter(
            "sensitivity",
            f"LogNormal({log_center:.2f}, {self.log_sd})",
            about,
            by=self._grouping_columns,
            spread=f"HalfNormal({self.log_sd / 2})",
        )
        return self._identify_scale(parameter)
