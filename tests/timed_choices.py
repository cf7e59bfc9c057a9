"""A minimal theory of choices with times, and simulated trials to check it on."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import pytensor.tensor as pt

import cogfit
from cogfit.models import Luce, Parameter, Theory
from cogfit.models.responses.timed.observation import prepare_window

LOG_TIME_SD = 0.3
LUCE = Luce(fix={"sensitivity": 1.0})


def draw_trials(rng, utility, median_time, deadline):
    response = (utility + rng.gumbel(size=utility.shape)).argmax(axis=1)
    rt = median_time * rng.lognormal(0, LOG_TIME_SD, len(response))
    return np.where(rt > deadline, -1, response), np.minimum(rt, deadline)


@dataclass(frozen=True, kw_only=True)
class LognormalChooser(Theory):
    """Softmax choices, with independent lognormal times. It is simulated, and never fitted."""

    @property
    def timed(self):
        return True

    def parameters(self, data):
        return [Parameter("median_time", "LogNormal(0, 0.2)")]

    def prepare(self, data):
        return prepare_window(data)

    def inputs(self, data, prepared):
        return {"utility": np.where(data.offered, data.by_label("evidence"), -1e9)}

    def log_probability(self, p, x):
        return -0.5 * (pt.log(x.rt / p.median_time) / LOG_TIME_SD) ** 2

    def generator(self, p, x):
        deadline = x.deadline[0] if "deadline" in x else pt.constant(np.inf)
        return draw_trials, [x.utility, p.median_time, deadline]


def make_chooser(median_time=1.0):
    return LognormalChooser(fix={"median_time": median_time})


@cache
def simulate_trials(deadline=None):
    """Return a frame, with the answer in `best`, and the table that is read from it."""
    rng = np.random.default_rng(0)
    row_count = 600
    evidence = rng.permuted(np.tile([0.0, 1.0, 3.0], (row_count, 1)), axis=1)
    response, rt = draw_trials(rng, evidence, 1.0, deadline or np.inf)
    labels = np.array(["A", "B", "C", None])
    frame = pd.DataFrame(evidence, columns=["evidence_A", "evidence_B", "evidence_C"]).assign(
        subject=np.repeat(["p1", "p2", "p3"], 200),
        trial=np.tile(np.arange(1, 201), 3),
        dose=rng.choice([0.5, 2.0, np.nan], row_count),
        cue=rng.choice(np.array(["$x_$", "plain", None]), row_count),
        best=labels[evidence.argmax(axis=1)],
        response=labels[response],
        rt=rt,
    )
    return frame, cogfit.read(frame, deadline=deadline)


def predict_trials(theory=None, deadline=None, draws=20):
    data = simulate_trials(deadline)[1]
    return cogfit.prior_predictive(theory or make_chooser(), data, draws=draws)
