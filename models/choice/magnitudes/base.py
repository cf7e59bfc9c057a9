"""The interface between a decision rule and an account of magnitudes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from math import log
from typing import ClassVar

import numpy as np

from cogfit.datasets.table import Table, find_distinct_rows
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.specification import Spec
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs


class Magnitudes(Spec, ABC):
    """An account of how strongly a trial supports each option.

    Subclass it as a frozen dataclass, and implement `inputs`, `examples` and `value`. Any
    `ChoiceRule` then accepts an instance as its `magnitudes`. The methods mirror those of `Theory`.

    Attributes
    ----------
    positive : bool
        Whether the account implements `log_strength`, so that the ratio rule needs no background
        noise. A class variable.
    scaled : bool
        Whether `value` is in units of utility, so that it absorbs sensitivity. A class variable.
    saturated : bool
        Whether every stimulus has its own scale, which absorbs sensitivity and bias. A class
        variable.
    sequential : bool
        Whether its graphs need whole sequences in the order shown, as `Theory.sequential`. A class
        variable.
    default_rule : str
        If given, the account's name is also a model's, short for `RULE(magnitudes=NAME)`. A class
        variable.
    includes_background : bool
        Whether it declares the ratio rule's `background` itself. A class variable.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> from cogfit.datasets import load
    >>> from cogfit.models import Luce
    >>> @dataclass(frozen=True, kw_only=True)
    ... class SquaredEvidence(Magnitudes):
    ...     def examples(self, data):
    ...         return data.by_label("evidence") ** 2
    ...
    ...     def inputs(self, data, prepared):
    ...         return {"squared": self.examples(data)}
    ...
    ...     def value(self, p, x):
    ...         return x.squared
    >>> Luce(magnitudes=SquaredEvidence()).build(load("example")).observed_RVs
    [response]
    """

    positive: ClassVar[bool] = False
    scaled: ClassVar[bool] = False
    saturated: ClassVar[bool] = False
    sequential: ClassVar[bool] = False
    default_rule: ClassVar[str] = ""
    includes_background: ClassVar[bool] = False

    @property
    def absorbs_sensitivity(self) -> bool:
        """Whether it is `scaled` or `saturated`."""
        return self.scaled or self.saturated

    def settle(self, data: Table, named: Callable[[str], bool]) -> Magnitudes:
        """Decide the automatic options, so that new data cannot change them.

        Parameters
        ----------
        data : Table
            The design.
        named : callable
            `named(parameter)` is whether the rule's `fix`, `priors` or `vary` names `parameter`.

        Returns
        -------
        Magnitudes
            A copy with those options set. Settling it again must not change it.
        """
        return self

    def parameters(self, data: Table, noise_sd: float) -> list[Parameter]:
        """Declare the parameters of the account. By default, it has none.

        Parameters
        ----------
        data : Table
            The design.
        noise_sd : float
            The SD of the rule's noise, by which priors may be scaled.

        Returns
        -------
        list of Parameter
        """
        return []

    def prepare(self, data: Table) -> Arrays:
        """Do the costly, seeded work.

        Parameters
        ----------
        data : Table
            The design.

        Returns
        -------
        dict of numpy.ndarray
            Arrays that `x` and the saved fit hold.
        """
        return {}

    def validate_new_data(self, fitted: Table, data: Table) -> None:
        """Raise `InputError` if a fit to the table `fitted` cannot predict the trials of `data`."""

    @abstractmethod
    def inputs(self, data: Table, prepared: Arrays) -> Arrays:
        """Return the arrays that `value` reads. Rows that agree in all of them are merged.

        Parameters
        ----------
        data : Table
            The design.
        prepared : dict of numpy.ndarray
            The result of `prepare`.

        Returns
        -------
        dict of numpy.ndarray
            Each with one entry per row of `data`.
        """

    @abstractmethod
    def examples(self, data: Table) -> np.ndarray:
        """Return the magnitudes at typical parameter values, by which priors are scaled.

        Parameters
        ----------
        data : Table
            The design.

        Returns
        -------
        numpy.ndarray
            Rows × labels.
        """

    @abstractmethod
    def value(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        """Build the graph of the magnitudes, for rules that add noise to them.

        Parameters
        ----------
        p : ParameterValues
        x : TrialInputs
            As in `Theory.log_probability`.

        Returns
        -------
        Tensor
            Rows × labels.
        """

    def log_strength(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        """Build the graph of the log magnitudes, for the ratio rule. Required if `positive`.

        Parameters
        ----------
        p : ParameterValues
        x : TrialInputs
            As in `Theory.log_probability`.

        Returns
        -------
        Tensor
            Rows × labels.
        """
        raise NotImplementedError

    def trial_values(self, p: ParameterValues, x: TrialInputs) -> Mapping[str, Tensor]:
        """Build the graphs of latent quantities, as `Theory.trial_values`. By default, none.

        Parameters
        ----------
        p : ParameterValues
        x : TrialInputs

        Returns
        -------
        dict of Tensor
            Each with one value per row, or rows × k.
        """
        return {}

    def trial_value_labels(self, data: Table) -> Mapping[str, Sequence[str]]:
        """Name the columns of the `trial_values` that are rows × k.

        Parameters
        ----------
        data : Table
            The design.

        Returns
        -------
        dict of sequence of str
            The k names, by the name of the value.
        """
        return {}

    def extremes(self, data: Table) -> tuple[float, float]:
        """Return bounds on `value` that include zero and hold for all parameter values.

        Parameters
        ----------
        data : Table
            The design.

        Returns
        -------
        lower, upper : float
            By default, those of `examples`.
        """
        offered_values = self.examples(data)[data.offered]
        return min(float(offered_values.min()), 0.0), max(float(offered_values.max()), 0.0)

    def typical_gap(self, data: Table) -> float:
        """Return the difference in magnitude that scales the prior of the sensitivity.

        Parameters
        ----------
        data : Table
            The design.

        Returns
        -------
        float
            The RMS range of the offered options' `examples` over the distinct trials, or 1 if
            that is 0.
        """
        values = self.examples(data)
        offered = data.offered
        rows = find_distinct_rows(values, offered)[0]
        offered_values = np.where(offered[rows], values[rows], np.nan)
        gaps = np.nanmax(offered_values, axis=1) - np.nanmin(offered_values, axis=1)
        return float(np.sqrt(np.mean(gaps**2))) or 1.0


def make_lognormal_prior(median: float) -> str:
    """A prior that has 95% of its mass within a factor of seven of `median`."""
    return f"LogNormal({log(median):.2f}, 1)"
