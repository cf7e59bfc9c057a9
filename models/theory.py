"""The contract between a theory and everything else."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import ClassVar, Self

import pandas as pd
import pymc as pm

from cogfit.datasets.catalog.registry import convert_to_table, load
from cogfit.datasets.sequences import include_order_columns
from cogfit.datasets.table import Table
from cogfit.models.likelihood.cells import Likelihood, hide_responses
from cogfit.models.likelihood.pymc_model import build_model
from cogfit.models.parameters.collection import ParameterCollection
from cogfit.models.parameters.declaration import FixedValue, Parameter
from cogfit.models.parameters.description import tabulate_priors
from cogfit.models.parameters.formulas.columns import OUTCOME_COLUMNS
from cogfit.models.parameters.formulas.identification import require_identified
from cogfit.models.parameters.resolution import (
    ParameterSettings,
    parse_formulas,
    resolve_parameters,
    validate_groupings,
)
from cogfit.models.responses.layouts.base import ResponseGenerator, ResponseLayout
from cogfit.models.responses.layouts.registry import get_layout
from cogfit.models.shorthand import expand_shorthand
from cogfit.models.specification import Spec, parse_specification
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs
from cogfit.utils.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Theory(Spec, ABC):
    """A generative model of one response: its parameters, its inputs and its log probability.

    Parameters
    ----------
    fix : dict, optional
        Maps a parameter to its value, or to a dict of values by condition.
    priors : dict, optional
        Maps a name in `describe(data)` to text such as "Normal(0, 1)".
    vary : dict, optional
        Maps a parameter to "subject", "condition", a list of both, or "none".
    formulas : sequence of str, optional
        Regressions such as "sensitivity ~ log(trial) + (1 | subject)", at most one per parameter.
    correlate : bool, default False
        Correlate the subjects' effects across parameters.
    pooled : bool, default False
        Use one value for all subjects, unless `vary` or a formula says otherwise.
    label : str, optional
        The theory's name in tables and plots.

    Attributes
    ----------
    kind : str
        The kind of table that it fits: "choice", "comparison" or "concept". A class variable.
    citation : str
        The reference that reports list. A class variable.

    Notes
    -----
    Subclass it as a frozen dataclass, and implement `parameters`, `inputs` and `log_probability`.
    The tables that these methods get have no responses.

    Examples
    --------
    >>> import pytensor.tensor as pt
    >>> @dataclass(frozen=True, kw_only=True)
    ... class Softmax(Theory):
    ...     def parameters(self, data):
    ...         return [Parameter("gain", "LogNormal(0, 1)", by="subject")]
    ...
    ...     def inputs(self, data, prepared):
    ...         return {"evidence": data.by_label("evidence")}
    ...
    ...     def log_probability(self, p, x):
    ...         utility = pt.where(x.offered, p.gain[:, None] * x.evidence, -1e9)
    ...         return pt.special.log_softmax(utility, axis=1)
    >>> Softmax().describe(load("example"))["parameter"].tolist()
    ['gain', 'gain_spread']
    """

    kind: ClassVar[str] = "choice"
    citation: ClassVar[str] = ""

    fix: Mapping[str, FixedValue] = field(default_factory=dict)
    priors: Mapping[str, str] = field(default_factory=dict)
    vary: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    formulas: Sequence[str] = ()
    correlate: bool = False
    pooled: bool = False
    label: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.formulas, list | tuple):
            object.__setattr__(self, "formulas", (self.formulas,))
        super().__post_init__()
        parse_formulas(self.formulas)

    @abstractmethod
    def parameters(self, data: Table) -> Sequence[Parameter]:
        """Declare the parameters and their defaults.

        Parameters
        ----------
        data : Table
            The design, by which priors may be scaled.

        Returns
        -------
        sequence of Parameter
        """

    @abstractmethod
    def inputs(self, data: Table, prepared: Arrays) -> Arrays:
        """Return the arrays that the theory reads. Rows that agree in all of them are merged.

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
    def log_probability(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        """Build the graph of the log probability.

        Parameters
        ----------
        p : ParameterValues
            `p.NAME` is a parameter, with one entry per row or a single row.
        x : TrialInputs
            `x.NAME` is an input or a prepared array.

        Returns
        -------
        Tensor
            The log probability of each row's response, or rows × labels for all responses.
        """

    def settle(self, data: Table) -> Self:
        """Decide the automatic options, so that new data cannot change them.

        Parameters
        ----------
        data : Table
            The design.

        Returns
        -------
        Theory
            A copy with those options set. Settling it again must not change it.
        """
        return self

    def prepare(self, data: Table) -> Arrays:
        """Do the costly, seeded work. Wrap it in `cogfit.models.cached`.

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

    @property
    def timed(self) -> bool:
        """Whether a response is a choice together with its time in seconds."""
        return False

    @property
    def sequential(self) -> bool:
        """Whether its graphs get whole sequences in the order shown, and not merged rows.

        `x.is_first` then marks where each starts, and `x.observed` has the actual responses.
        """
        return False

    @property
    def reads_responses(self) -> bool:
        """Whether it is `sequential` and reads `x.observed`, so that `generator` simulates it."""
        return False

    def generator(self, p: ParameterValues, x: TrialInputs) -> ResponseGenerator:
        """Say how to simulate responses. It is needed if `timed` or `reads_responses` is true.

        Parameters
        ----------
        p : ParameterValues
        x : TrialInputs
            As in `log_probability`, without `x.response` and `x.rt`.

        Returns
        -------
        draw : callable
            `draw(rng, *values)` returns the array of responses or, if the theory is `timed`, the
            arrays of responses and of times.
        tensors : sequence of Tensor
            The graphs of those values.
        """
        reason = "is timed" if self.timed else "reads responses"
        raise NotImplementedError(f"{self.name} {reason}, so it must implement `generator`.")

    def trial_values(self, p: ParameterValues, x: TrialInputs) -> Mapping[str, Tensor]:
        """Build the graphs of latent quantities, for `Fit.get_trial_values`.

        Parameters
        ----------
        p : ParameterValues
        x : TrialInputs
            As in `log_probability`, without `x.response` and `x.rt`.

        Returns
        -------
        dict of Tensor
            Each with one value per row, or rows × k.
        """
        return {}

    def trial_value_labels(self, data: Table, prepared: Arrays) -> Mapping[str, Sequence[str]]:
        """Name the columns of the `trial_values` that are rows × k.

        Parameters
        ----------
        data : Table
            The design.
        prepared : dict of numpy.ndarray
            The result of `prepare`.

        Returns
        -------
        dict of sequence of str
            The k names, by the name of the value.
        """
        return {}

    @property
    def categorical_trial_values(self) -> Sequence[str]:
        """Those `trial_values` that are probabilities of k alternatives, such as held rules."""
        return ()

    @property
    def safe_start(self) -> Mapping[str, float]:
        """Where chains start, if they can stall far from the posterior.

        It maps a parameter to a shift from its prior's center, on the unbounded scale.
        """
        return {}

    @property
    def starts(self) -> int:
        """If the posterior can have minor modes, the number of optimizations before sampling.

        Chains then start around the highest optimum.
        """
        return 0

    def example(self) -> Table:
        """Return a table on which `print(theory)` shows the parameters."""
        return load("example")

    def validate_new_fit(self, data: Table) -> None:
        """Raise `InputError` if the settled theory must not be fitted to `data`.

        `data` has its responses, if any. Saved fits are exempt, so that they keep loading.
        """
        validate_groupings(self._get_settings(), data)

    def validate_new_data(self, fitted: Table, data: Table) -> None:
        """Raise `InputError` if a fit to the table `fitted` cannot predict the trials of `data`."""

    def build(self, data: Table | pd.DataFrame) -> pm.Model:
        """Build the PyMC model.

        Parameters
        ----------
        data : Table or pandas.DataFrame
            The trials, with or without responses.

        Returns
        -------
        pymc.Model
            Its observed variable is `response`. That has a log-likelihood for each set of equal
            trials or, if the theory is `timed`, for each trial.

        Examples
        --------
        >>> from cogfit.models import Luce
        >>> Luce().build(load("example")).observed_RVs
        [response]
        """
        return build_model(Likelihood(self, convert_to_table(data)))

    def describe(self, data: Table | pd.DataFrame) -> pd.DataFrame:
        """List the parameters and priors that the theory has on a table.

        Parameters
        ----------
        data : Table or pandas.DataFrame
            The trials, with or without responses.

        Returns
        -------
        pandas.DataFrame
            With the columns `parameter`, `prior`, `varies by` and `meaning`.

        Examples
        --------
        >>> from cogfit.models import Luce
        >>> Luce(pooled=True).describe(load("example"))["parameter"].tolist()
        ['sensitivity']
        """
        table = self.include_columns(convert_to_table(data))
        settled = self.settle_on_table(table)
        table = settled.layout.select_scored_trials(table)
        settled.validate_new_fit(table)
        return tabulate_priors(settled.resolve_parameters(table))

    @property
    def layout(self) -> ResponseLayout:
        """What a response consists of."""
        return get_layout(self.timed, self.reads_responses)

    @property
    def title(self) -> str:
        """The `label`, or else the theory as text."""
        return self.label or self.format_text()

    @property
    def required_columns(self) -> Sequence[str]:
        """The columns of the user's file that it reads, so that they need no `keep`.

        By default, those that `formulas` and `vary` name.
        """
        return self._get_settings().columns

    def include_columns(self, data: Table) -> Table:
        """Return `data` with those `required_columns` that are not outcomes."""
        if self.sequential:
            data = include_order_columns(data)
        return self.derive_columns(data).include_columns(
            [name for name in self.required_columns if name not in OUTCOME_COLUMNS]
        )

    def derive_columns(self, data: Table) -> Table:
        """Return `data` with those `required_columns` that are computed from its design."""
        return data

    def build_log_probability(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        """Call `log_probability`. A base class overrides this to change what that method gets."""
        return self.log_probability(p, x)

    def build_trial_values(self, p: ParameterValues, x: TrialInputs) -> Mapping[str, Tensor]:
        """Call `trial_values`, as `build_log_probability` does `log_probability`."""
        return self.trial_values(p, x)

    def has_setting(self, parameter: str) -> bool:
        """Whether `fix`, `priors`, `vary` or a formula names `parameter`."""
        return self._get_settings().has_setting(parameter)

    def resolve_parameters(
        self, data: Table, fitted_priors: Mapping[str, str] | None = None
    ) -> ParameterCollection:
        """Apply the user's settings to the declared parameters.

        `fitted_priors` are those of a saved fit, whose terms are not checked again.
        """
        settings = self._get_settings(fitted_priors or {})
        declared = self.parameters(hide_responses(data))
        parameters = resolve_parameters(declared, settings, data, self.name)
        for model in parameters:
            if model.predictor.formula and fitted_priors is None:
                require_identified(model.predictor, data)
        return parameters

    def accepts_table(self, data: Table) -> bool:
        """Whether `data` is of a kind that the theory fits."""
        return data.kind == self.kind

    def settle_on_table(self, data: Table) -> Self:
        """Check that `data` suits the theory, and `settle` on its design."""
        if not self.accepts_table(data):
            raise InputError(
                f"{self.name} is a theory of {self.kind} trials, and {data.name} holds "
                f"{data.kind} trials. `cogfit models` lists the theories of each kind."
            )
        settled = self.settle(data.design())
        for column in settled.layout.measures:
            if data.answered and column not in data:
                raise InputError(
                    f"{data.name} has no column {column!r}, and {self.name} predicts "
                    f"{settled.layout.description}. Name it (--column {column}=NAME), or fit "
                    "choices alone: with outcome=choice, or a theory such as luce."
                )
        return settled

    def _get_settings(
        self, fitted_priors: Mapping[str, str] = MappingProxyType({})
    ) -> ParameterSettings:
        return ParameterSettings(
            fix=self.fix,
            priors=self.priors,
            vary=self.vary,
            formulas=parse_formulas(self.formulas),
            correlate=self.correlate,
            pooled=self.pooled,
            fitted_priors=fitted_priors,
        )

    def __str__(self) -> str:
        heading = f"{self.title}: {(self.__doc__ or '').strip().splitlines()[0]}"
        try:
            table = self.describe(self.example()).to_string(index=False, justify="left")
        except InputError:
            return f"{heading}\nIts parameters depend on the table: see describe(data)."
        return f"{heading}\n{table}\nPriors scale with the design: see describe(data) for yours."


def include_required_columns(theories: Sequence[Theory], data: Table) -> Table:
    """Return one table that has the columns of all `theories`."""
    for theory in theories:
        data = theory.include_columns(data)
    return data


def parse_theory(text: str) -> Theory:
    """Build a theory from text such as `thurstone(lapse=True)` or `alcove`."""
    return parse_specification(expand_shorthand(text), Theory)  # type: ignore[type-abstract]
