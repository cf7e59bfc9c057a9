"""One small design for every theory, on which the contract test runs it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import cogfit
from cogfit import models


@dataclass(frozen=True)
class Case:
    """`values` are true parameter values. Any others are drawn from the priors.

    `uses_stimulus` is False for a baseline that ignores the stimulus by definition.
    `is_slow` marks a theory that shares all but its kernel with another case.
    """

    theory: models.Theory
    design: Callable
    values: dict = field(default_factory=dict)
    uses_stimulus: bool = True
    is_slow: bool = False


def make_menu_design():
    return cogfit.design("menus", subjects=5, options=3, stimuli=8, repeats=20)


CASES = [
    Case(models.Luce(), make_menu_design, {"sensitivity": 0.8, "sensitivity_spread": 0.3}),
    Case(models.Thurstone(), make_menu_design, {"sensitivity": 0.6, "sensitivity_spread": 0.3}),
    Case(models.Ratio(), make_menu_design, {"background": 0.4, "background_spread": 0.3}),
    Case(models.WinnerTakeAll(pooled=True), make_menu_design, {"sensitivity": 0.1}),
]


def make_timed_design(options=3):
    return cogfit.design("menus", subjects=3, options=options, stimuli=8, repeats=12)


TIMES = {"sensitivity": 0.8, "nondecision_time": 0.3, "lapse": 0.02}
CASES += [
    Case(
        models.RacingDiffusion(pooled=True),
        make_timed_design,
        TIMES | {"base_drift": 1.5, "threshold": 1.5},
    ),
    Case(
        models.Lba(pooled=True),
        make_timed_design,
        TIMES | {"base_drift": 2, "threshold": 2},
        is_slow=True,
    ),
    Case(
        models.Diffusion(pooled=True),
        lambda: make_timed_design(2),
        TIMES | {"boundary": 1.5},
        is_slow=True,
    ),
]
CASES += [
    Case(
        models.WinnerTakeAll(outcome="rt", pooled=True),
        make_timed_design,
        TIMES | {"sensitivity": 0.15, "threshold": 0.4, "cycle_time": 0.05},
        is_slow=True,
    )
]


def make_digit_design(timed=True):
    return cogfit.design("comparison", subjects=5, numbers=(1, 3, 6, 9), repeats=6, timed=timed)


CASES += [
    Case(
        models.Bartlet(pooled=True),
        make_digit_design,
        {"variance_scale": 0.7, "slope": 3.0, "markedness": 0.7},
    ),
    Case(
        models.EqualVariance(),
        lambda: make_digit_design(False),
        {"variance_scale": 4.0, "variance_scale_spread": 0.5},
    ),
    Case(
        models.DistanceRatio(pooled=True),
        lambda: make_digit_design(False),
        {"sensitivity": 4.0, "offset": 0.3},
    ),
]


def make_concept_design():
    concepts = ["circle or blue", "one of the largest"]
    return cogfit.design("piantadosi2010", subjects=6, sets=10, concepts=concepts)


LEARNING = {"reliability": 0.7, "memory_decay": 0.6, "lapse": 0.15}
SHORT_SEARCH = models.Search(combinations=5000, steps=100, persistence=2, hypotheses=8, doublings=1)
CASES += [
    Case(learner(pooled=True, search=SHORT_SEARCH), make_concept_design, LEARNING)
    for learner in (
        models.SimpleBoolean,
        models.SetFunctions,
        models.Quantifiers,
        models.ExtendedLogic,
    )
]
CASES += [
    Case(models.RulesAndExemplars(pooled=True, search=SHORT_SEARCH), make_concept_design, LEARNING)
]
CASES += [
    Case(
        models.ResponseBiased(pooled=True, search=SHORT_SEARCH),
        make_concept_design,
        LEARNING,
        uses_stimulus=False,
    )
]


def make_type_one_design():
    return cogfit.design("shepard", subjects=8, types=[1], blocks=3)


CASES += [
    Case(
        models.HypothesisSampler(pooled=True, max_size=3),
        make_type_one_design,
        {"reliability": 0.7, "adherence": 0.9, "abandonment": 0.1, "spontaneous_switch": 0.01},
        is_slow=True,
    )
]
