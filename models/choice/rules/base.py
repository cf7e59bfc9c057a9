"""The base class of decision rules: an account of magnitudes, response bias and lapses."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from cogfit.datasets.sequences import is_learning_table
from cogfit.datasets.table import Table
from cogfit.models.choice.magnitudes.base import Magnitudes, make_lognormal_prior
from cogfit.models.choice.magnitudes.typical_scale import estimate_typical_scale
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.parameters.supports import POSITIVE, ZeroSum, make_zero_sum_basis
from cogfit.models.responses.base import DesignLimits
from cogfit.models.responses.categorical import CategoricalResponse
from cogfit.models.specification import find_class
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs
from cogfit.models.theory import Theory
from cogfit.utils.errors import InputError


def _select_account_name(data: Table) -> str:
    if data.attributes:
        return "weighted"
    if data.list_columns("evidence"):
        return "linear"
    return "exemplar" if "training" in data.extras or is_learning_table(data) else "free"


@dataclass(frozen=True, kw_only=True)
class ChoiceRule(Theory):
    """A decision rule, which maps the magnitudes of the options to choice probabilities.

    A subclass defines `noise_sd` and `log_choice`, and works with every account of magnitudes.

    Parameters
    ----------
    magnitudes : Magnitudes or str, default "auto"
        An account of magnitudes, or its name. "auto" selects one from the table's columns.
    bias : bool, default False
        Add a response bias for each label.
    lapse : bool, default False
        Add a proportion of trials on which the response is a uniform guess among the offered
        options.

    Examples
    --------
    >>> from cogfit.models import Luce
    >>> isinstance(Luce(magnitudes="power", lapse=True), ChoiceRule)
    True
    """

    citation: ClassVar[str] = (
        "Wills, A. J., Reimers, S., Stewart, N., Suret, M., & McLaren, I. P. L. (2000). Tests of "
        "the ratio rule in categorization. Quarterly Journal of Experimental Psychology, 53A, "
        "983–1011."
    )

    magnitudes: Magnitudes | str = "auto"
    bias: bool = False
    lapse: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.magnitudes, Magnitudes | str):
            raise InputError(f"magnitudes needs an account such as Power(), not {self.magnitudes}.")
        if self.magnitudes != "auto":
            object.__setattr__(self, "magnitudes", self.account)

    @property
    def account(self) -> Magnitudes:
        """`magnitudes` as an object."""
        if isinstance(self.magnitudes, str):
            return find_class(self.magnitudes, Magnitudes)()  # type: ignore[type-abstract]
        return self.magnitudes

    @property
    def sequential(self) -> bool:
        return self.magnitudes != "auto" and self.account.sequential

    @property
    @abstractmethod
    def noise_sd(self) -> float:
        """The SD of Gaussian noise that gives similar choices. Priors scale with it."""

    @abstractmethod
    def log_choice(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        """Build the log probability of each row's response, before lapses are mixed in.

        Parameters
        ----------
        p : ParameterValues
            The parameters.
        x : TrialInputs
            The inputs, with `x.offered` and `x.response`.

        Returns
        -------
        Tensor
            Of shape (rows,).
        """

    def settle(self, data: Table) -> Self:
        rule = self
        if self.magnitudes == "auto":
            rule = replace(self, magnitudes=_select_account_name(data))
        return replace(
            self,
            magnitudes=rule.account.settle(data, self.has_setting),
            bias=self.bias or self.has_setting("bias"),
            lapse=self.lapse or self.has_setting("lapse"),
        )

    def sensitivity(self, data: Table) -> Parameter:
        """Declare the parameter that scales magnitudes to utilities."""
        if self.account.absorbs_sensitivity:
            description = "scale of the magnitudes, relative to the group's"
            by = "subject" if self.account.saturated else ()
            return Parameter(
                "sensitivity", "Normal(0, 1)", description, by, POSITIVE, relative=True
            )
        prior = make_lognormal_prior(self.noise_sd / estimate_typical_scale(self.account, data).gap)
        return Parameter("sensitivity", prior, "gain in utility for a unit of magnitude", "subject")

    def rule_parameters(self, data: Table) -> list[Parameter]:
        """Declare the parameters of the rule and its account, without bias and lapses."""
        return [self.sensitivity(data), *self.account.parameters(data, self.noise_sd)]

    def parameters(self, data: Table) -> list[Parameter]:
        parameters = self.rule_parameters(data)
        if self.bias:
            is_absorbed = self.account.saturated and not data.list_columns("role")
            bias = self._declare_bias(data, 0.4 * self.noise_sd)
            parameters.append(bias.fix_if("free magnitudes absorb it" if is_absorbed else "", 0.0))
        return parameters + CategoricalResponse(self.lapse).declare_parameters(DesignLimits())

    def _declare_bias(self, data: Table, prior_sd: float) -> Parameter:
        return Parameter(
            "bias",
            f"Normal(0, {prior_sd:.2g})",
            "pull towards each label",
            support=ZeroSum(make_zero_sum_basis(len(data.labels))),
            spread=f"HalfNormal({prior_sd:.2g})",
            dims={"option": data.labels},
        )

    def prepare(self, data: Table) -> Arrays:
        return self.account.prepare(data)

    def inputs(self, data: Table, prepared: Arrays) -> Arrays:
        return self.account.inputs(data, prepared)

    def validate_new_data(self, fitted: Table, data: Table) -> None:
        self.account.validate_new_data(fitted, data)

    def trial_values(self, p: ParameterValues, x: TrialInputs) -> Mapping[str, Tensor]:
        return self.account.trial_values(p, x)

    def trial_value_labels(self, data: Table, prepared: Arrays) -> Mapping[str, Sequence[str]]:
        return self.account.trial_value_labels(data)

    def utility(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        """sensitivity × magnitude + bias, as rows × labels."""
        utility = p.sensitivity[:, None] * self.account.value(p, x)
        return utility + p.bias if self.bias else utility

    def log_probability(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        return CategoricalResponse(self.lapse).compute_log_density(self.log_choice, p, x)
