"""The base class of a user's theory with a state that changes from trial to trial."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pytensor.tensor as pt

from cogfit.models.responses.layouts.base import ResponseGenerator
from cogfit.models.stepping import NamedTensors, Step, run_steps
from cogfit.models.tensors import (
    Arrays,
    ParameterValues,
    Tensor,
    TrialInputs,
    replace_inputs,
)
from cogfit.models.theory import Theory
from cogfit.utils.errors import InputError

# The inputs about the response to be scored, which is a placeholder on an unscored row.
SCORED_NAMES = ("response", "rt", "weight")


@dataclass(frozen=True, kw_only=True)
class SequentialTheory(Theory):
    """A theory whose state is initialized, read and updated over each subject's trials.

    Subclass it as a frozen dataclass, and implement `parameters`, `inputs`, `initialize_state`,
    `log_probability` and `update_state`. The state is a dict of tensors with one entry per row,
    which the methods read as `x.NAME`. They get many rows at once, each with its own state, and
    must not mix them. `log_probability` returns rows × labels.

    A sequence is one `subject` on one `problem`, in the order of `trial` or else of the rows.

    Examples
    --------
    >>> from cogfit.datasets import read
    >>> from cogfit.models import Parameter
    >>> import pandas as pd
    >>> @dataclass(frozen=True, kw_only=True)
    ... class Habit(SequentialTheory):
    ...     def parameters(self, data):
    ...         return [Parameter("gain", "Normal(0, 1)")]
    ...
    ...     def inputs(self, data, prepared):
    ...         return {}
    ...
    ...     def initialize_state(self, p, x):
    ...         return {"choice_count": pt.zeros(x.offered.shape)}
    ...
    ...     def log_probability(self, p, x):
    ...         return pt.special.log_softmax(p.gain[:, None] * x.choice_count, axis=1)
    ...
    ...     def update_state(self, p, x):
    ...         return {"choice_count": x.choice_count + x.is_chosen}
    >>> Habit().build(read(pd.DataFrame({"response": list("ABBB")}))).observed_RVs
    [response]
    """

    @abstractmethod
    def initialize_state(self, p: ParameterValues, x: TrialInputs) -> Mapping[str, Tensor]:
        """Build the state before the first trial.

        Parameters
        ----------
        p : ParameterValues
        x : TrialInputs
            Of the first row of each sequence.

        Returns
        -------
        dict of Tensor
            Each has the rows as its first axis, which may have length 1 if all rows are equal.
        """

    @abstractmethod
    def update_state(self, p: ParameterValues, x: TrialInputs) -> Mapping[str, Tensor]:
        """Build the state after a trial, scored or not.

        Parameters
        ----------
        p : ParameterValues
        x : TrialInputs
            It has the state before the trial. `x.observed` is the response, or -1 if there was
            none. `x.is_chosen` is the same as a mask of rows × labels.

        Returns
        -------
        dict of Tensor
            The entries of the state that change.
        """

    def draw_feedback(self, p: ParameterValues, x: TrialInputs) -> Mapping[str, Tensor]:
        """Simulate the inputs that depend on the response, such as the reward that it earned.

        Without it, a simulation keeps each row's recorded inputs, whatever the response.

        Parameters
        ----------
        p : ParameterValues
        x : TrialInputs
            As in `update_state`. `x.uniform` is a random number from 0 to 1 for each row.

        Returns
        -------
        dict of Tensor
            One number per row, under a name that is both an input and a column of the table.
        """
        return {}

    @property
    def sequential(self) -> bool:
        return True

    @property
    def reads_responses(self) -> bool:
        return True

    def build_log_probability(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        states = self._build_states(p, x)
        return self.log_probability(p, replace_inputs(x, states, without=["observed"]))

    def build_trial_values(self, p: ParameterValues, x: TrialInputs) -> Mapping[str, Tensor]:
        with_state = replace_inputs(x, self._build_states(p, x))
        return self.trial_values(p, _include_response(with_state, x.observed))

    def generator(self, p: ParameterValues, x: TrialInputs) -> ResponseGenerator:
        if self.timed:
            return super().generator(p, x)
        columns = self._run_steps(self._simulate_step, p, x)

        def name_columns(rng: np.random.Generator, *values: np.ndarray) -> Arrays:
            return dict(zip(columns, values, strict=True))

        return name_columns, list(columns.values())

    def _build_states(self, p: ParameterValues, x: TrialInputs) -> NamedTensors:
        """The state before each row, given the actual responses."""
        return self._run_steps(self._observe_step, p, x)

    def _run_steps(
        self,
        step: Step,
        p: ParameterValues,
        x: TrialInputs,
    ) -> NamedTensors:
        def initialize_state(p: ParameterValues, x: TrialInputs) -> NamedTensors:
            return self.initialize_state(p, replace_inputs(x, {}, without=["observed"]))

        return run_steps(initialize_state, step, p, replace_inputs(x, {}, without=SCORED_NAMES))

    def _observe_step(
        self, p: ParameterValues, x: TrialInputs, state: NamedTensors
    ) -> tuple[NamedTensors, NamedTensors]:
        return self.update_state(p, _include_response(replace_inputs(x, state), x.observed)), state

    def _simulate_step(
        self, p: ParameterValues, x: TrialInputs, state: NamedTensors
    ) -> tuple[NamedTensors, NamedTensors]:
        response_noise = x.uniform[:, 0]
        feedback_noise = x.uniform[:, 1]
        x = replace_inputs(x, state, without=["observed", "uniform"])
        log_probability = self.log_probability(p, x)
        if log_probability.ndim != 2:
            raise InputError(f"The log_probability of {self.name} must return rows × labels.")
        thresholds = pt.where(x.offered, pt.exp(log_probability), 0).cumsum(axis=1)
        response = (thresholds[:, :-1] <= response_noise[:, None] * thresholds[:, -1:]).sum(axis=1)
        x = _include_response(x, response)
        drawn = self.draw_feedback(p, replace_inputs(x, {"uniform": feedback_noise}))
        feedback = {name: value.astype(getattr(x, name).dtype) for name, value in drawn.items()}
        return self.update_state(p, replace_inputs(x, feedback)), {"response": response, **feedback}


def _include_response(x: TrialInputs, response: Tensor) -> TrialInputs:
    is_chosen = pt.eq(response[:, None], pt.arange(x.label_count))
    return replace_inputs(x, {"observed": response, "is_chosen": is_chosen})
