"""From a first-passage distribution to what an experiment records.

With probability `lapse`, a trial is a contaminant: a uniform guess at a log-uniform time. Other
trials come from the process, truncated to the window. With a deadline, only the start of the window
truncates: a later time of either kind is a missed trial.
"""

from functools import partial

import numpy as np
import pytensor.tensor as pt

from cogfit.datasets.schemas.timed_view import get_deadline, get_scored_window
from cogfit.datasets.table import Table
from cogfit.models.kernel import broadcast_to_rows
from cogfit.models.responses.lapses import scale_mixture_components
from cogfit.models.responses.layouts.base import MISSED, ResponseGenerator
from cogfit.models.responses.timed.passage import PassageBuilder, TimedTrials
from cogfit.models.responses.timed.simulation import draw_observed
from cogfit.models.tensors import (
    Arrays,
    ParameterValues,
    Tensor,
    TrialInputs,
    select_input_rows,
    select_parameter_rows,
)

# Contaminants extend to this multiple of a deadline, so that a lapse can explain a missed trial.
CONTAMINANT_DEADLINE_RATIO = 10.0
# Keeps the truncated density finite where the window holds almost no probability mass.
MIN_MASS = 1e-12
# Keeps the gradient finite where `lapse` is 0 and the survival function underflows.
MIN_MISS_PROBABILITY = 1e-130


def prepare_window(data: Table) -> Arrays:
    """The range of the contaminants' times as `window`, and the `deadline` if there is one."""
    min_rt, max_rt = get_scored_window(data)
    if get_deadline(data) is None:
        return {"window": np.array([min_rt, max_rt])}
    window = np.array([min_rt, CONTAMINANT_DEADLINE_RATIO * max_rt])
    return {"window": window, "deadline": np.array([max_rt])}


def compute_observed_log_density(
    build_passage: PassageBuilder, p: ParameterValues, x: TrialInputs
) -> Tensor:
    """The log density of each row's response and time, or the log probability of its miss."""
    trials = _find_runs(x)
    first_rows = trials.run_edges[:-1]
    run_p = select_parameter_rows(p, first_rows)
    run_x = select_input_rows(x, first_rows)
    passage = build_passage(run_p, run_x)
    has_deadline = "deadline" in x
    if has_deadline:
        mass = passage.compute_survival(x.window[0])
    else:
        mass = passage.compute_window_mass(x.window)
    weight, contaminant_weight = scale_mixture_components(
        1 / (mass + MIN_MASS), _get_lapse(run_p, run_x), 1 / pt.log(x.window[1] / x.window[0])
    )
    option_count = run_x.offered.sum(axis=1)
    log_density = passage.compute_log_mixture(trials, weight, contaminant_weight / option_count)
    if not has_deadline:
        return log_density
    deadline = x.deadline[0]
    late_contaminants = contaminant_weight * pt.log(x.window[1] / deadline)
    miss_probability = weight * passage.compute_survival(deadline) + late_contaminants
    log_miss = pt.log(miss_probability + MIN_MISS_PROBABILITY)[trials.run_index]
    return pt.where(pt.eq(x.response, MISSED), log_miss, log_density)


def build_observed_generator(
    build_passage: PassageBuilder, p: ParameterValues, x: TrialInputs
) -> ResponseGenerator:
    """The generator whose density is `compute_observed_log_density`."""
    has_deadline = "deadline" in x
    deadline = x.deadline[0] if has_deadline else pt.constant(np.inf, dtype="float64")
    window = pt.stack([x.window[0], np.inf]) if has_deadline else x.window
    draw_passages, tensors = build_passage(p, x).build_generator(window)
    arguments = [_get_lapse(p, x), x.offered, x.window, deadline, *tensors]
    return partial(draw_observed, draw_passages), arguments


def _find_runs(x: TrialInputs) -> TimedTrials:
    """A missed trial gets an offered response, whose density is computed and discarded."""
    is_new_run = pt.neq(x.cell[1:], x.cell[:-1])
    run_edges = pt.concatenate([[0], pt.flatnonzero(is_new_run) + 1, x.cell.shape])
    run_index = pt.concatenate([[0], is_new_run]).astype("int64").cumsum()
    response = x.response
    if "deadline" in x:
        response = pt.where(pt.eq(response, MISSED), x.offered.argmax(axis=1), response)
    return TimedTrials(run_edges, run_index, response, x.rt)


def _get_lapse(p: ParameterValues, x: TrialInputs) -> Tensor:
    return broadcast_to_rows(p.lapse if "lapse" in p else pt.zeros(1), x)
