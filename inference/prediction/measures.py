"""The measures that a user can ask for, and the simulation of a user's own function."""

from collections.abc import Callable, Sequence
from numbers import Integral, Real

import numpy as np
import pandas as pd

from cogfit.datasets.table import Table
from cogfit.inference.prediction.experiments import Experiments
from cogfit.inference.prediction.summary_statistics import GroupStatistics
from cogfit.models.responses.layouts.base import Responses
from cogfit.models.summaries.columns import RESPONSE_COLUMNS, find_correct_responses, is_numeric
from cogfit.models.summaries.factors import Factor, count_answered
from cogfit.utils.errors import InputError, format_names, require_known
from cogfit.utils.progress import collect_with_progress

type MeasureFunction = Callable[[pd.DataFrame], float]
type Measure = str | MeasureFunction

TIME_MEASURES = ("rt", "rt_quantiles")
MEASURE_NAMES = ("share", "accuracy", *TIME_MEASURES)
FIVE_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
# What a theory of times predicts, besides the response.
OUTCOME_COLUMNS = ("rt", "missed")
# A function is called once for each group in each experiment.
MAX_FUNCTION_GROUPS = 500


def list_column_names(by: str | Sequence[str]) -> list[str]:
    names = [by] if isinstance(by, str) else list(by)
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise InputError(f"`by` must name distinct columns, got {by!r}.")
    return names


def validate_measure(measure: Measure, columns: Sequence[str], name: str, is_timed: bool) -> None:
    """Raise `InputError` if the theory `name` cannot predict `measure` by `columns`."""
    if not callable(measure):
        require_known("measure", [measure], MEASURE_NAMES)
    if measure in TIME_MEASURES and not is_timed:
        raise InputError(
            f"{name} predicts choices alone, so it has no measure {measure!r}. Use 'share' or "
            "'accuracy', or fit a theory of response times."
        )
    for column in columns:
        if column in OUTCOME_COLUMNS and is_timed:
            raise InputError(
                f"{name} predicts {column!r}, so its simulated trials cannot be grouped by the "
                "observed values. Use measure='rt', or a function that selects trials by their rt."
            )
        is_redundant = column == "response" and measure == "share"
        if column in RESPONSE_COLUMNS and measure not in TIME_MEASURES and not is_redundant:
            raise InputError(
                f"Only times can be grouped by {column!r}. Remove it from `by`, or use "
                "measure='rt'."
            )


def validate_bins(bins: int | None, data: Table, columns: Sequence[str]) -> None:
    if bins is None:
        return
    if not isinstance(bins, Integral) or bins < 2:
        raise InputError(f"`bins` must be an integer of at least 2, got {bins!r}.")
    if not any(is_numeric(data, column) for column in columns):
        raise InputError("`bins` needs a numeric column in `by`. Name one, or omit `bins`.")


def simulate_function(
    experiments: Experiments, data: Table, groups: Factor, function: MeasureFunction
) -> GroupStatistics:
    """Apply `function` to each group of rows, as observed and in each experiment.

    `data` is the table of `experiments`, with any further columns.
    """
    group_count = len(groups.names)
    if group_count > MAX_FUNCTION_GROUPS:
        raise InputError(
            f"A function can be the measure of at most {MAX_FUNCTION_GROUPS} groups, and `by` "
            f"gives {group_count:,}. Name fewer columns."
        )
    counts = experiments.data.counts
    row_of_trial = np.arange(len(data)).repeat(counts)
    trials_by_group = pd.Series(row_of_trial).groupby(groups.codes[row_of_trial, 0]).indices
    trials_by_group.pop(-1, None)
    design = data.rows.drop(columns=["response", *OUTCOME_COLUMNS], errors="ignore").assign(count=1)
    designs = {
        group: design.iloc[row_of_trial[trials]].reset_index(drop=True)
        for group, trials in trials_by_group.items()
    }
    is_correct = find_correct_responses(data)
    has_no_answer = None if is_correct is None else ~is_correct.any(axis=1)[row_of_trial]

    def apply_function(responses: Responses) -> np.ndarray:
        # The entries are in the order of their rows, as the trials are.
        response = responses.response.repeat(responses.count)
        columns = {name: v.repeat(responses.count) for name, v in responses.measures.items()}
        columns["response"] = pd.Categorical.from_codes(response, dtype=data.rows["response"].dtype)
        if is_correct is not None:
            is_trial_correct = is_correct[row_of_trial, response]
            columns["is_correct"] = pd.arrays.BooleanArray(is_trial_correct, has_no_answer)
        values = np.full(group_count, np.nan)
        for group, trials in trials_by_group.items():
            frame = designs[group].assign(**{name: v[trials] for name, v in columns.items()})
            if not (is_answered := response[trials] >= 0).all():
                frame = frame[is_answered].reset_index(drop=True)
            if len(frame):
                values[group] = _call_function(function, frame)
        return values

    scored = experiments.likelihood.scored_responses
    observed = apply_function(scored)
    simulate_rows = experiments.bind_simulator(np.arange(len(data)), counts)
    # The function need not be thread-safe, so the experiments run one after another.
    results = (
        apply_function(experiments.run_draw(simulate_rows, index))
        for index in range(experiments.draws)
    )
    simulated = np.array(collect_with_progress(results, "Applying the measure", experiments.draws))
    answered_counts = count_answered(experiments.data)
    trial_counts = np.bincount(groups.codes[:, 0] + 1, answered_counts, group_count + 1)[1:]
    return GroupStatistics(trial_counts, observed, simulated)


def _call_function(function: MeasureFunction, trials: pd.DataFrame) -> float:
    columns = trials.columns
    try:
        value = function(trials)
    except (KeyError, AttributeError) as error:
        raise InputError(
            f"The measure raised {error!r}. It receives a DataFrame with the columns "
            f"{format_names(columns[::-1], 20)}. It has `rt` only for a theory of response times, "
            "and `is_correct` only if accuracy is defined. Read other columns with keep=[NAME]."
        ) from error
    if value is pd.NA:
        return np.nan
    if not isinstance(value, Real | np.bool_):
        raise InputError(f"The measure must return one number, got {type(value).__name__}.")
    return float(value) if np.isfinite(float(value)) else np.nan
