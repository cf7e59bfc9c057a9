"""The theories, and what it takes to write one. Importing a class registers its name."""

from cogfit.utils.garbage_collection import suspend_garbage_collection

with suspend_garbage_collection():
    from cogfit.models.choice.learners.alcove import Alcove
    from cogfit.models.choice.magnitudes.base import Magnitudes
    from cogfit.models.choice.magnitudes.delta_rule import DeltaRule
    from cogfit.models.choice.magnitudes.evidence import Exponential, Linear, Monotone, Power
    from cogfit.models.choice.magnitudes.free import Free
    from cogfit.models.choice.magnitudes.similarity import Exemplar, Prototype
    from cogfit.models.choice.magnitudes.weighted import Weighted
    from cogfit.models.choice.network.simulator import Network
    from cogfit.models.choice.network.theory import WinnerTakeAll
    from cogfit.models.choice.rules.base import ChoiceRule
    from cogfit.models.choice.rules.luce import Luce
    from cogfit.models.choice.rules.ratio import Ratio
    from cogfit.models.choice.rules.thurstone import Thurstone
    from cogfit.models.choice.rules.timed import Diffusion, Lba, RacingDiffusion, TimedRule
    from cogfit.models.concepts.learner import Learner
    from cogfit.models.concepts.mixture import RulesAndExemplars
    from cogfit.models.concepts.sampler.theory import HypothesisSampler
    from cogfit.models.concepts.search.driver import Search
    from cogfit.models.concepts.theory import (
        ExtendedLogic,
        Quantifiers,
        ResponseBiased,
        RuleLearner,
        SetFunctions,
        SimpleBoolean,
    )
    from cogfit.models.magnitudes.bartlet import Bartlet
    from cogfit.models.magnitudes.comparison import ComparisonTheory
    from cogfit.models.magnitudes.learning.learner import MagnitudeLearner, Training
    from cogfit.models.magnitudes.rivals import DistanceRatio, EqualVariance
    from cogfit.models.parameters.declaration import Parameter
    from cogfit.models.sequential import SequentialTheory
    from cogfit.models.tensors import ParameterValues, TrialInputs
    from cogfit.models.theory import Theory
    from cogfit.utils.cache.arrays import cached

__all__ = [
    "Alcove",
    "Bartlet",
    "ChoiceRule",
    "ComparisonTheory",
    "DeltaRule",
    "Diffusion",
    "DistanceRatio",
    "EqualVariance",
    "Exemplar",
    "Exponential",
    "ExtendedLogic",
    "Free",
    "HypothesisSampler",
    "Lba",
    "Learner",
    "Linear",
    "Luce",
    "MagnitudeLearner",
    "Magnitudes",
    "Monotone",
    "Network",
    "Parameter",
    "ParameterValues",
    "Power",
    "Prototype",
    "Quantifiers",
    "RacingDiffusion",
    "Ratio",
    "ResponseBiased",
    "RuleLearner",
    "RulesAndExemplars",
    "Search",
    "SequentialTheory",
    "SetFunctions",
    "SimpleBoolean",
    "Theory",
    "Thurstone",
    "TimedRule",
    "Training",
    "TrialInputs",
    "Weighted",
    "WinnerTakeAll",
    "cached",
]
