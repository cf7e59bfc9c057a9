"""Draws of what an experiment records, from draws of first passages."""

from collections.abc import Callable

import numpy as np

from cogfit.models.responses.layouts.base import MISSED
from cogfit.utils.errors import InputError

# `draw(rng, *values)` returns the response and the response time of each trial.
type PassageSampler = Callable[..., tuple[np.ndarray, np.ndarray]]

# In seconds. A larger value is taken to be in milliseconds by mistake.
MAX_NONDECISION_TIME = 30.0
# The number of passages for each remaining trial, in the successive rounds of rejection.
ATTEMPT_COUNTS = (1, 1, 2, 4, 8, 16, 32, *(64,) * 15)


def require_seconds(nondecision_time: float) -> None:
    """Raise `InputError` if `nondecision_time` is too large to be in seconds."""
    if nondecision_time > MAX_NONDECISION_TIME:
        raise InputError(
            f"nondecision_time is in seconds, and {nondecision_time:g} looks like milliseconds."
        )


def draw_by_rejection(
    draw: PassageSampler, rng: np.random.Generator, window: np.ndarray, *values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Repeat `draw` for each trial until its time lies within `window`.

    Each of `values` has the trials as its first axis. A passage that never ends has an infinite
    time. The result has the time NaN where all of 1,024 attempts were outside `window`.
    """
    pending = np.arange(len(values[0]))
    response = np.zeros(len(pending), dtype=np.int64)
    rt = np.full(len(pending), np.nan)
    for attempt_count in ATTEMPT_COUNTS:
        trials = pending.repeat(attempt_count)
        drawn_response, drawn_rt = draw(rng, *(value[trials] for value in values))
        accepted = np.flatnonzero((drawn_rt >= window[0]) & (drawn_rt <= window[1]))
        accepted = accepted[np.diff(trials[accepted], prepend=-1) > 0]
        response[trials[accepted]] = drawn_response[accepted]
        rt[trials[accepted]] = drawn_rt[accepted]
        pending = pending[np.isnan(rt[pending])]
        if not len(pending):
            break
    return response, rt


def draw_observed(
    draw: PassageSampler,
    rng: np.random.Generator,
    lapse: np.ndarray,
    offered: np.ndarray,
    window: np.ndarray,
    deadline: np.ndarray,
    *values: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Mix the passages of `draw` with contaminants, and censor both at `deadline`.

    A trial without a passage in the window is a contaminant.

    Parameters
    ----------
    lapse : (trials,)
    offered : (trials, labels)
    window : (2,)
        The range of the contaminants' times.
    deadline : ()
        Infinite if there is none.
    """
    response, rt = draw(rng, *values)
    contaminants = np.flatnonzero((rng.random(len(rt)) < lapse) | np.isnan(rt))
    menus = offered[contaminants]
    response[contaminants] = np.where(menus, rng.random(menus.shape), -1).argmax(axis=1)
    rt[contaminants] = window[0] * (window[1] / window[0]) ** rng.random(len(contaminants))
    # Rounding can move a time at either end out of the window.
    return np.where(rt > deadline, MISSED, response), rt.clip(window[0], min(window[1], deadline))
