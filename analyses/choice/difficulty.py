"""The order in which a fitted learner finds the six types of Shepard et al. (1961) difficult."""

import numpy as np
import pandas as pd

from cogfit.datasets.designs.registry import design
from cogfit.datasets.sequences import is_learning_table
from cogfit.datasets.table import Table
from cogfit.inference.fit import Fit
from cogfit.inference.intervals import INTERVAL_MASS
from cogfit.utils.errors import InputError

# People's mean error rates in Nosofsky, Gluck, Palmeri, McKinley and Glauthier (1994).
HUMAN_ERROR_RATES = {"I": 0.010, "II": 0.032, "III": 0.061, "IV": 0.065, "V": 0.075, "VI": 0.145}
DIFFICULTY_COLUMNS = ["type", "error_rate", "lower", "upper", "p_harder", "people"]


def tabulate_difficulty(
    fit: Fit, *, subjects: int = 100, blocks: int = 6, draws: int = 100, seed: int = 0
) -> pd.DataFrame:
    """Simulate new subjects who learn all six types, and order the types by their error rates.

    Parameters
    ----------
    fit : Fit
        Of any theory, to a learning table with three binary features and two labels.
    subjects : int, default 100
        The subjects in each simulated experiment.
    blocks : int, default 6
        The blocks of 16 trials for each type.
    draws : int, default 100
        The number of experiments, each with its own draw from the posterior.
    seed : int, default 0

    Returns
    -------
    pandas.DataFrame
        One row per `type`, easiest first: its mean `error_rate`, the `lower` and `upper` end of
        the 95% interval over experiments, and as `p_harder` the share of experiments in which it
        has more errors than the type before it. `people` is the error rate in Nosofsky et al.
        (1994). That experiment was longer, so only the order is comparable.

    Examples
    --------
    >>> tabulate_difficulty(fit)["type"].tolist()  # doctest: +SKIP
    """
    template = design("shepard", subjects=subjects, blocks=blocks, seed=seed)
    trials = _recode_design(template, fit.data)
    predictive = fit.predictive(trials, new_subjects=True, draws=draws, seed=seed)
    data = predictive.data
    is_error = data.codes("label")[:, None] != np.arange(len(data.labels))
    types = template.levels("condition")
    bins = np.where(is_error, template.codes("condition")[:, None], -1)
    errors = predictive.simulate_shares(bins, len(types))
    table = errors.to_frame().assign(type=types).rename(columns={"predicted": "error_rate"})
    table = table.sort_values("error_rate")
    is_harder = np.diff(errors.simulated[:, table.index], axis=1) > 0
    table["p_harder"] = np.append(np.nan, is_harder.mean(axis=0))
    table["people"] = table["type"].map(HUMAN_ERROR_RATES)
    return table[DIFFICULTY_COLUMNS].reset_index(drop=True)


def format_difficulty(table: pd.DataFrame) -> str:
    """Write the result of `tabulate_difficulty` as an order.

    Parameters
    ----------
    table : pandas.DataFrame

    Returns
    -------
    str
        Neighbors are joined by "<" if 95% of experiments have that order, and otherwise by "≈".

    Examples
    --------
    >>> format_difficulty(pd.DataFrame({"type": ["I", "IV", "III"], "p_harder": [None, 1, 0.6]}))
    'I < IV ≈ III'
    """
    text = str(table["type"].iloc[0])
    for row in table.iloc[1:].itertuples():
        text += f" {'<' if row.p_harder >= INTERVAL_MASS else '≈'} {row.type}"
    return text


def _recode_design(template: Table, fitted: Table) -> pd.DataFrame:
    """The rows of `template`, with the features, their values and the labels of `fitted`."""
    names = fitted.list_columns("feature")
    values = [np.unique(fitted.rows[name]) for name in names]
    if not is_learning_table(fitted) or [*map(len, values), len(fitted.labels)] != [2] * 4:
        raise InputError(
            "Shepard's types need a fit to a learning table with three binary features and two "
            f"labels, which {fitted.name} is not. Use fit.predict with a design of your own."
        )
    trials = template.rows[["subject", "problem", "trial", "condition"]].copy()
    for name, levels, column in zip(names, values, template.list_columns("feature"), strict=True):
        trials[name] = levels[template.rows[column].to_numpy(np.int64)]
    return trials.assign(label=np.array(fitted.labels)[template.codes("label")])
