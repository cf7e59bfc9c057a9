"""The winner-take-all network as a theory to fit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf, isfinite
from typing import ClassVar, Literal, Self

import pytensor.tensor as pt

from cogfit.datasets.table import Table
from cogfit.models.choice.magnitudes.base import make_lognormal_prior
from cogfit.models.choice.magnitudes.typical_scale import estimate_typical_scale
from cogfit.models.choice.network import emulator, outer_emulator
from cogfit.models.choice.network.emulator_kernel import CORE_UPPER, MAX_OPTIONS
from cogfit.models.choice.network.simulator import Network
from cogfit.models.choice.network.timed import emulator as timed_emulator
from cogfit.models.choice.network.timed.passage import CYCLE_TIME, NetworkPassage
from cogfit.models.choice.rules.base import ChoiceRule
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.parameters.supports import TabulatedRange
from cogfit.models.responses.lapses import BINARY_LAPSE
from cogfit.models.responses.layouts.base import ResponseGenerator
from cogfit.models.responses.timed import observation
from cogfit.models.responses.timed.parameters import (
    CHOICE_NONDECISION_TIME,
    SAFE_START,
    validate_fixed_times,
)
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs
from cogfit.utils.errors import InputError

PAPER_INTERCEPT = 0.012
# The threshold of the three-choice condition.
PAPER_THRESHOLD = 0.65
# The upper bound on what a free intercept, or a bias if `bounded`, adds to a unit's input.
MAX_INPUT_OFFSET = 0.1
# The upper bound on the prior median of `sensitivity` times the width of `magnitude_range`.
MAX_PRIOR_INPUT = 0.5
# The `magnitude_range` of magnitudes that are already utilities, such as free or weighted ones.
UTILITY_RANGE = (0.0, 1.0)
SIMPLE_WTA = "thurstone(noise=rectangular), the paper's simple WTA"


@dataclass(frozen=True, kw_only=True)
class WinnerTakeAll(ChoiceRule):
    """Noisy units compete, until one leads the rest by a threshold (Equations 10 to 13).

    Parameters
    ----------
    outcome : {"choice", "rt"}, default "choice"
        "rt" fits choices with their times. It adds `cycle_time`, `nondecision_time` and `lapse`,
        and estimates `threshold`.
    excitation : float, default 0.2
        The paper's E, the gain on a unit's net input.
    decay : float, default 0.1
        The paper's D, the rate at which a unit's output decays.
    noise_width : float, default 1.1
        The paper's N, the half-width of the uniform noise on each input.
    cycle_limit : int, default 2000
        The maximum number of cycles in a race, after which the unit with the largest output wins.
    magnitude_range : (LOW, HIGH), optional
        A magnitude of LOW gives the input `intercept`. The prior median of `sensitivity` is at
        most 0.5 / (HIGH - LOW). The default is the range of the design's typical rows,
        extended to zero unless linear evidence has a large common offset.
    bounded : bool, default False
        Restrict inputs to [-0.1, 0.9]. `magnitude_range` must then contain every magnitude, and
        sets an upper bound on `sensitivity`; `bias` enters as 0.1 tanh(bias / 0.1). It needs
        `outcome="choice"`.

    See Also
    --------
    Network : Simulates the same network, with the duration of each race.

    Notes
    -----
    Menus must have 2 to 4 options. The likelihood is a smooth approximation to simulated races.
    The first fit with new settings or a new menu size simulates them, and caches the result.

    Examples
    --------
    >>> from cogfit.datasets import load
    >>> WinnerTakeAll(pooled=True).describe(load("example"))["parameter"].tolist()
    ['sensitivity', 'threshold', 'intercept']
    >>> WinnerTakeAll(noise_width=0.8).network.noise_width
    0.8
    """

    name: ClassVar[str] = "wta"

    outcome: Literal["choice", "rt"] = "choice"
    excitation: float = Network.excitation
    decay: float = Network.decay
    noise_width: float = Network.noise_width
    cycle_limit: int = Network.cycle_limit
    magnitude_range: tuple[float, ...] = ()
    bounded: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_fixed_times(self.fix)
        if self.timed and self.bounded:
            raise InputError("wta(outcome=rt) covers all inputs. Leave out bounded=True.")

    @property
    def timed(self) -> bool:
        return self.outcome == "rt"

    @property
    def network(self) -> Network:
        """The simulator with this theory's settings."""
        return Network(
            excitation=self.excitation,
            decay=self.decay,
            noise_width=self.noise_width,
            cycle_limit=self.cycle_limit,
        )

    @property
    def noise_sd(self) -> float:
        return 1.0 if self.account.absorbs_sensitivity else self._input_noise_sd

    @property
    def _input_noise_sd(self) -> float:
        return 0.2 * self.noise_width

    @property
    def safe_start(self) -> Mapping[str, float]:
        # Saturation of all units is a local mode, which a jittered initial point can lead to.
        shifts = {} if self.bounded else {"sensitivity": -0.5, "sensitivity_spread": -1.0}
        return {**shifts, **SAFE_START} if self.timed else shifts

    @property
    def _max_drive(self) -> float:
        """The largest drive that keeps an input in the core, with any intercept and bias."""
        max_intercept = MAX_INPUT_OFFSET if self.has_setting("intercept") else PAPER_INTERCEPT
        max_bias = MAX_INPUT_OFFSET if self.bias else 0.0
        return CORE_UPPER - max_intercept - max_bias

    def settle(self, data: Table) -> Self:
        max_menu_size = data.offered.sum(axis=1).max()
        if max_menu_size > MAX_OPTIONS:
            rival = "racing-diffusion" if self.timed else SIMPLE_WTA
            raise InputError(
                f"wta can be fitted to menus of 2 to {MAX_OPTIONS} options, and {data.name} has "
                f"menus of {max_menu_size}. Use {rival}."
            )
        rule = super().settle(data)
        span = rule._resolve_bounded_range(data) if self.bounded else rule._resolve_range(data)
        return replace(rule, magnitude_range=span, lapse=rule.lapse or self.timed)

    def _resolve_range(self, data: Table) -> tuple[float, ...]:
        span = self.magnitude_range
        if not span and self.account.absorbs_sensitivity:
            return UTILITY_RANGE
        if not span:
            scale = estimate_typical_scale(self.account, data)
            return _make_nonempty_range(scale.lower, scale.upper)
        is_numeric = isinstance(span, tuple) and all(isinstance(end, int | float) for end in span)
        if not (is_numeric and len(span) == 2 and all(map(isfinite, span)) and span[0] < span[1]):
            raise InputError(
                f"magnitude_range must be [LOW, HIGH], finite and with LOW < HIGH, got {span}."
            )
        return span

    def _resolve_bounded_range(self, data: Table) -> tuple[float, ...]:
        is_utility = self.account.absorbs_sensitivity
        minimum, maximum = (0.0, 0.0) if is_utility else self.account.extremes(data)
        span = self.magnitude_range or _make_nonempty_range(minimum, maximum)
        if len(span) != 2 or minimum < span[0] or not maximum <= span[1] < inf:
            raise InputError(
                f"The magnitudes of {data.name} run from {minimum:g} to {maximum:g}, outside the "
                f"range of this network, {span}. Fit with bounded=False or a wider "
                "magnitude_range=[LOW, HIGH], or give a curve a higher top."
            )
        return span

    def sensitivity(self, data: Table) -> Parameter:
        parameter = super().sensitivity(data)
        if self.account.absorbs_sensitivity:
            return parameter
        parameter = replace(parameter, about="input to a unit for a unit of magnitude")
        minimum, maximum = self.magnitude_range
        if self.bounded:
            prior = make_lognormal_prior(self.noise_sd / self.account.typical_gap(data))
            support = TabulatedRange(0.0, self._max_drive / (maximum - minimum))
            return replace(parameter, prior=prior, support=support)
        median = self.noise_sd / estimate_typical_scale(self.account, data).gap
        # The likelihood is flat where all units saturate, so the prior must be centered below that.
        median = min(median, MAX_PRIOR_INPUT / (maximum - minimum))
        return replace(parameter, prior=make_lognormal_prior(median))

    def _declare_threshold(self) -> Parameter:
        span = emulator.compute_threshold_range(self.network)
        if self.timed:
            span = replace(span, lower=timed_emulator.compute_threshold_range(self.network).lower)
        prior = f"Uniform({span.lower}, {span.upper})"
        threshold = Parameter("threshold", prior, "lead that ends the race", support=span)
        if self.timed:
            # Subjects share it. Near the ceiling times have a heavy tail, which can give the
            # threshold of one subject with a few slow responses a second mode.
            return replace(threshold, spread="HalfNormal(0.5)")
        default_threshold = round(PAPER_THRESHOLD / emulator.PAPER_MAX_THRESHOLD * span.upper, 3)
        return replace(
            threshold,
            fixed=None if "sensitivity" in self.fix else default_threshold,
            why_fixed="it trades off with sensitivity; vary it or give it a prior to fit it",
        )

    def rule_parameters(self, data: Table) -> list[Parameter]:
        sensitivity, *magnitude_parameters = super().rule_parameters(data)
        intercept = Parameter(
            "intercept",
            f"Uniform(0, {MAX_INPUT_OFFSET})",
            "input to a unit at the lowest magnitude",
            support=TabulatedRange(0.0, MAX_INPUT_OFFSET),
            fixed=PAPER_INTERCEPT,
            why_fixed="it barely moves choices, so it has the paper's value",
        )
        return [sensitivity, self._declare_threshold(), intercept, *magnitude_parameters]

    def parameters(self, data: Table) -> list[Parameter]:
        parameters = super().parameters(data)
        if not self.timed:
            return parameters
        choice_parameters = [parameter for parameter in parameters if parameter.name != "lapse"]
        return [*choice_parameters, CYCLE_TIME, CHOICE_NONDECISION_TIME, BINARY_LAPSE]

    def example(self) -> Table:
        return super().example().design() if self.timed else super().example()

    def prepare(self, data: Table) -> Arrays:
        sizes = set(data.offered.sum(axis=1).tolist())
        prepared = super().prepare(data)
        if self.timed:
            weights = timed_emulator.prepare_weights(self.network, sizes)
            return prepared | observation.prepare_window(data) | {"timed_weights": weights}
        prepared = prepared | emulator.prepare_polynomials(self.network, sizes)
        if self.bounded:
            return prepared
        return prepared | outer_emulator.prepare_weights(self.network, sizes)

    def log_choice(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        approximation = emulator if self.bounded else outer_emulator
        inputs = self._compute_inputs(p, x)
        return approximation.compute_log_choice(self.network, inputs, p.threshold, x)

    def log_probability(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        if self.timed:
            return observation.compute_observed_log_density(self._build_passage, p, x)
        return super().log_probability(p, x)

    def generator(self, p: ParameterValues, x: TrialInputs) -> ResponseGenerator:
        return observation.build_observed_generator(self._build_passage, p, x)

    def _build_passage(self, p: ParameterValues, x: TrialInputs) -> NetworkPassage:
        return NetworkPassage(self.network, self._compute_inputs(p, x), p, x)

    def _compute_inputs(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        """Each unit's input before noise, as rows × labels (Equation 13)."""
        drive = p.sensitivity[:, None] * (self.account.value(p, x) - self.magnitude_range[0])
        if self.bounded:
            return p.intercept[:, None] + self._compute_bounded_drive(drive, p)
        if self.bias:
            drive = drive + p.bias
        if self.account.absorbs_sensitivity:
            drive = self._map_free_drive(drive)
        return p.intercept[:, None] + drive

    def _compute_bounded_drive(self, drive: Tensor, p: ParameterValues) -> Tensor:
        """Adds the bias, and keeps the inputs in the polynomials' core region."""
        if self.account.absorbs_sensitivity:
            drive = self._max_drive * pt.sigmoid(drive)
        if self.bias:
            drive = drive + MAX_INPUT_OFFSET * pt.tanh(p.bias / MAX_INPUT_OFFSET)
        return drive

    def _map_free_drive(self, drive: Tensor) -> Tensor:
        """A logistic curve from -noise_width to 1 + noise_width. Its slope at 0 is the noise SD."""
        span = 1 + 2 * self.noise_width
        return span * pt.sigmoid(drive * (4 * self._input_noise_sd / span)) - self.noise_width


def _make_nonempty_range(lower: float, upper: float) -> tuple[float, float]:
    """The given range, or one of width 1 if all magnitudes are equal."""
    if upper > lower:
        return lower, upper
    return lower, lower + 1
