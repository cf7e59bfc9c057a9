"""Magnitudes from a single-layer network, trained on each person's own items."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from cogfit.datasets.sequences import is_learning_table, require_learning_table
from cogfit.datasets.table import Table
from cogfit.models.choice.learners.delta_rule import DeltaRuleLearner
from cogfit.models.choice.magnitudes import curves
from cogfit.models.choice.magnitudes.base import Magnitudes, make_lognormal_prior
from cogfit.models.choice.magnitudes.training import StudiedItems, require_built_in
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.parameters.supports import TabulatedRange
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs
from cogfit.utils.errors import InputError


@dataclass(frozen=True, kw_only=True)
class DeltaRule(Magnitudes):
    """Each training item moves the weights by learning rate × (target − output) × input.

    The weights start at zero, and the magnitudes are the network's outputs. On a learning table,
    every row with a label is a training item for the rows after it.

    Parameters
    ----------
    passes : int, default 1
        How many times the training rows before a test were studied, in their order.
    fit_rate : bool, default False
        Whether the learning rate is a free parameter. On a learning table, it always is.
    fastest : float, optional
        The maximum learning rate. By default, the rate that learns the item with the largest
        norm in one trial.
    coding : {"auto", "raw", "centered"}, default "auto"
        "raw" takes the features as inputs, so that 0 is an absent cue. "centered" maps the range
        of each feature to [−1, 1], and adds a constant input. It needs a learning table, where it
        is the default.

    Examples
    --------
    >>> import cogfit
    >>> from cogfit.models import Luce
    >>> design = cogfit.design("wills-experiment-2", subjects=2)
    >>> theory = Luce(magnitudes=DeltaRule(fit_rate=True), pooled=True)
    >>> theory.describe(design)["parameter"].tolist()
    ['sensitivity', 'learning_rate']
    """

    default_rule: ClassVar[str] = "luce"

    passes: int = 1
    fit_rate: bool = False
    fastest: float | None = None
    coding: Literal["auto", "raw", "centered"] = "auto"

    def settle(self, data: Table, named: Callable[[str], bool]) -> Magnitudes:
        if is_learning_table(data):
            return self._make_learner().settle(data, named)
        if self.coding == "centered":
            require_learning_table(data, f"{self.name}(coding=centered)")
        items = StudiedItems.from_table(data).items
        fastest = self.fastest or 1 / float((items**2).sum(axis=1).max() or 1)
        return replace(self, fastest=fastest, fit_rate=self.fit_rate or named("learning_rate"))

    def _make_learner(self) -> DeltaRuleLearner:
        require_built_in(self)
        if self.passes != 1:
            raise InputError(
                f"A learning table lists every trial, so `passes` must be 1, got {self.passes}."
            )
        coding = "centered" if self.coding == "auto" else self.coding
        return DeltaRuleLearner(coding=coding, fastest=self.fastest)

    @property
    def _rate_support(self) -> TabulatedRange:
        return TabulatedRange((self.fastest or 1) / 1000, self.fastest or 1)

    @property
    def _default_rate(self) -> float:
        """With twelve active binary features, this is the 0.0025 of Wills et al. (2000)."""
        return float(f"{0.03 * self._rate_support.upper:.2g}")

    def parameters(self, data: Table, noise_sd: float) -> list[Parameter]:
        return [
            Parameter(
                "learning_rate",
                make_lognormal_prior(self._default_rate),
                "step size of the delta rule",
                support=self._rate_support,
                fixed=None if self.fit_rate else self._default_rate,
                why_fixed="slow learning and low sensitivity give the same choices",
            )
        ]

    def _compute_outputs(self, training: StudiedItems, rates: np.ndarray) -> np.ndarray:
        """Train one network per learning rate, and return rates × probes × labels."""
        outputs = np.empty((len(rates), len(training.probes), training.label_count))
        targets = np.eye(training.label_count)[training.category]
        for person in np.unique(training.person):
            person_probes = np.flatnonzero(training.person == person)
            start = training.start[person]
            weights = np.zeros((len(rates), training.label_count, training.items.shape[1]))
            learned_count = 0
            for studied_count in np.unique(training.studied_count[person_probes]):
                if self.passes != 1:
                    # Several passes over a longer list do not continue those over a shorter one.
                    weights[:] = 0
                    learned_count = 0
                for i in list(range(start + learned_count, start + studied_count)) * self.passes:
                    error = targets[i] - weights @ training.items[i]
                    weights += (rates[:, None] * error)[..., None] * training.items[i]
                learned_count = studied_count
                probes = person_probes[training.studied_count[person_probes] == studied_count]
                outputs[:, probes] = training.probes[probes] @ weights.swapaxes(1, 2)
        return outputs

    def prepare(self, data: Table) -> Arrays:
        outputs = self._compute_outputs(
            StudiedItems.from_table(data), curves.make_grid(self._rate_support)
        )
        return curves.fit_splines(outputs)

    def inputs(self, data: Table, prepared: Arrays) -> Arrays:
        return {"probe": StudiedItems.from_table(data).probe_of_row}

    def examples(self, data: Table) -> np.ndarray:
        training = StudiedItems.from_table(data)
        outputs = self._compute_outputs(training, np.array([self._default_rate]))
        return outputs[0, training.probe_of_row]

    def extremes(self, data: Table) -> tuple[float, float]:
        if not self.fit_rate:
            return super().extremes(data)
        # A B-spline lies within the range of its coefficients.
        coefficients = self.prepare(data)["curves"]
        return min(float(coefficients.min()), 0.0), float(coefficients.max())

    def value(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        return curves.interpolate_magnitudes(p.learning_rate, self._rate_support, x)
