"""A theory's latent quantities on each trial, summarized over draws a few sequences at a time."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from cogfit.inference.intervals import compute_interval
from cogfit.inference.prediction.experiments import MAX_THREADS, Experiments
from cogfit.models.likelihood.cells import hide_responses
from cogfit.models.likelihood.evaluator import restrict_values, select_draw
from cogfit.models.tensors import Arrays
from cogfit.utils.cores import create_thread_pool
from cogfit.utils.errors import InputError
from cogfit.utils.progress import collect_with_progress

DEFAULT_DRAW_COUNT = 400
VALUES_PER_TASK = 4_000_000
# The columns of a table that identify a row.
KEY_COLUMNS = ("subject", "condition", "problem", "trial", "concept", "list", "set", "object")


def tabulate_trial_values(experiments: Experiments) -> pd.DataFrame:
    """Implement `Fit.get_trial_values`."""
    likelihood = experiments.likelihood
    theory = likelihood.theory
    if not experiments.evaluator.trial_value_names:
        raise InputError(
            f"{theory.title} has no trial values. The theories that learn trial by trial have "
            "them, and so does any that implements `trial_values`."
        )
    labels = theory.trial_value_labels(hide_responses(likelihood.data), likelihood.prepared)
    spans = likelihood.split_columns(likelihood.cells, _choose_task_size(experiments))
    with create_thread_pool(MAX_THREADS) as pool:
        tasks = pool.map(lambda span: _summarize_cells(experiments, span, labels), spans)
        frames = collect_with_progress(tasks, "Computing trial values", len(spans))
    rows = likelihood.data.rows
    values = pd.concat(frames).iloc[likelihood.cell_of_row].set_axis(rows.index)
    return rows[[name for name in KEY_COLUMNS if name in rows and name not in values]].join(values)


def _slice_cells(experiments: Experiments, span: slice) -> Arrays:
    return {name: column[span] for name, column in experiments.likelihood.cells.items()}


def _choose_task_size(experiments: Experiments) -> int:
    """The number of cells whose values fit in `VALUES_PER_TASK`, from those of the first."""
    likelihood = experiments.likelihood
    columns = _slice_cells(experiments, likelihood.split_columns(likelihood.cells, 1)[0])
    draw = select_draw(experiments.values, 0)
    size = 0
    for name, values in experiments.evaluator.compute_trial_values(draw, columns).items():
        if name in likelihood.theory.categorical_trial_values:
            size += values[0].size + experiments.draws
        else:
            size += values[0].size * experiments.draws
    return max(VALUES_PER_TASK // size, 1)


def _summarize_cells(
    experiments: Experiments, span: slice, labels: Mapping[str, Sequence[str]]
) -> pd.DataFrame:
    parameters, columns = restrict_values(experiments.values, _slice_cells(experiments, span))
    categorical_names = experiments.likelihood.theory.categorical_trial_values

    def compute_values(index: int) -> Arrays:
        return experiments.evaluator.compute_trial_values(select_draw(parameters, index), columns)

    # A categorical value may have thousands of alternatives, so a first pass finds each row's most
    # probable one, and only its draws are kept.
    totals: Arrays = {}
    for index in range(experiments.draws if categorical_names else 0):
        values = compute_values(index)
        totals = {name: totals.get(name, 0) + values[name] for name in categorical_names}
    modes = {name: total.argmax(axis=1) for name, total in totals.items()}

    def select_modes(values: Arrays) -> Arrays:
        return values | {name: values[name][np.arange(len(m)), m] for name, m in modes.items()}

    results = [select_modes(compute_values(index)) for index in range(experiments.draws)]
    table: dict[str, object] = {}
    for name in results[0]:
        draws = np.array([result[name] for result in results], dtype=float)
        if name in modes:
            table[name] = np.array(_get_labels(name, totals[name], labels), object)[modes[name]]
            table |= _summarize_draws(f"{name}_probability", draws)
        elif draws.ndim == 2:
            table |= _summarize_draws(name, draws)
        else:
            for index, label in enumerate(_get_labels(name, draws[0], labels)):
                table |= _summarize_draws(f"{name}_{label}", draws[:, :, index])
    return pd.DataFrame(table)


def _get_labels(
    name: str, values: np.ndarray, labels: Mapping[str, Sequence[str]]
) -> Sequence[str]:
    """The names of the columns of `values`: by default, their numbers from 1."""
    names = labels.get(name, [str(index + 1) for index in range(values.shape[1])])
    if values.shape[1:] != (len(names),):
        raise InputError(
            f"The trial value {name!r} must be rows × its {len(names):,} labels, got the shape "
            f"{values.shape}."
        )
    return names


def _summarize_draws(name: str, draws: np.ndarray) -> Arrays:
    lower, upper = compute_interval(draws)
    return {name: draws.mean(axis=0), f"{name}_lower": lower, f"{name}_upper": upper}
