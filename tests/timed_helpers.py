"""The timed response models as functions of arrays, without a table or a theory."""

from functools import cache

import numpy as np
import pytensor
import pytensor.tensor as pt
from scipy.integrate import cumulative_trapezoid

from cogfit.models.kernel.compilation import INTERPRETED_MODE
from cogfit.models.responses.diffusion import wiener
from cogfit.models.responses.races import passage
from cogfit.models.responses.timed import observation
from cogfit.models.tensors import IndexedValues, ParameterValues, TrialInputs


def bind_wiener(p, x):
    """Its values are the first four `WienerParameters`."""
    columns = [p.values[:, index] for index in range(4)]
    parameters = wiener.WienerParameters(*columns, *[0 * columns[0]] * 3)
    return wiener.WienerPassage(parameters, x.offered)


def bind_variable_wiener(p, x):
    parameters = wiener.WienerParameters(*(p.values[:, index] for index in range(7)))
    return wiener.VariableWienerPassage(parameters, x.offered)


def bind_race(accumulator, p, x):
    """Its values are each label's drift, each label's threshold, start range and t₀."""
    label_count = x.offered.shape[1]
    drift = p.values[:, :label_count]
    threshold = p.values[:, label_count : 2 * label_count]
    times = (p.values[:, -2], p.values[:, -1])
    return passage.RacePassage(accumulator, drift, threshold, *times, x.offered)


def bind_racing_diffusion(p, x):
    return bind_race(passage.WALD, p, x)


def bind_lba(p, x):
    return bind_race(passage.BALLISTIC, p, x)


@cache
def compile_model(bind, has_deadline):
    """The functions of the density with its gradient and of the generator's inputs, and `draw`."""
    runs = pt.dmatrix()
    cell, response = pt.lvectors(2)
    rt, weight, window, deadline = pt.dvectors(4)
    offered = pt.matrix(dtype=bool)
    tables = {"values": runs[:, :-1], "lapse": runs[:, -1]}
    p = ParameterValues({name: IndexedValues(table, cell) for name, table in tables.items()})
    constants = {"window": window} | ({"deadline": deadline} if has_deadline else {})
    x = TrialInputs({"cell": cell, "response": response, "rt": rt, "offered": offered}, constants)
    value = observation.compute_observed_log_density(bind, p, x)
    draw, tensors = observation.build_observed_generator(bind, p, x)
    inputs = [runs, cell, offered, window, deadline]
    options = {"mode": INTERPRETED_MODE, "on_unused_input": "ignore"}
    outputs = [value, pt.grad(value @ weight, runs)]
    density = pytensor.function([*inputs, response, rt, weight], outputs, **options)
    return density, pytensor.function(inputs, tensors, **options), draw


class TimedModel:
    """A row of `runs` has the values that `bind` reads, and then the lapse rate."""

    def __init__(self, bind, window, deadline=None, offered=(True, True)):
        self.window = window
        self.deadline = deadline
        self.offered = np.array(offered)
        self._density, self._get_draw_inputs, self._draw = compile_model(bind, bool(deadline))

    def _build_inputs(self, runs, cell):
        offered = np.broadcast_to(self.offered, (len(cell), self.offered.shape[-1]))
        return np.array(runs, float, ndmin=2), cell, offered, self.window, [self.deadline or 0.0]

    def evaluate(self, runs, rt, response, cell=0, weight=1.0):
        """Each trial's log density, and the gradient of their weighted sum, shaped like `runs`."""
        rt = np.asarray(rt, float)
        cell, response, weight = (np.full(len(rt), value) for value in (cell, response, weight))
        return self._density(*self._build_inputs(runs, cell), response, rt, weight)

    def draw(self, rng, runs, trial_count):
        """`trial_count` responses and times for each run."""
        cell = np.arange(len(np.atleast_2d(runs))).repeat(trial_count)
        return self._draw(rng, *self._get_draw_inputs(*self._build_inputs(runs, cell)))

    def encode(self, response, rt):
        """One number for each trial: its label, plus its time as a share of twice the window."""
        return response + rt / (2 * self.window[1])

    def integrate(self, case, point_count=20_001):
        """A grid of `encode`d responses, the cumulative mass on it, and that of a miss."""
        times = np.geomspace(self.window[0], self.deadline or self.window[1], point_count)
        labels = np.flatnonzero(self.offered)
        densities = np.exp([self.evaluate(case, times, label)[0] for label in labels])
        masses = cumulative_trapezoid(densities, times, initial=0)
        masses += (masses[:, -1].cumsum() - masses[:, -1])[:, None]
        miss = np.exp(self.evaluate(case, [self.deadline], -1)[0][0]) if self.deadline else 0.0
        return self.encode(labels[:, None], times).ravel(), masses.ravel(), miss
