"""The non-decision time, which every model of choices with times has."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType

from cogfit.models.parameters.declaration import FixedValue, Parameter
from cogfit.models.responses.timed.simulation import require_seconds

NONDECISION_TIME = Parameter(
    "nondecision_time",
    "LogNormal(-1, 0.4)",
    "seconds spent outside the decision",
    by="subject",
    spread="HalfNormal(0.2)",
)
# In a slow task the data hardly inform the spread. Its log then has the prior's width, but a steep
# upper limit at the fastest responses, so a prior with mass near 0 makes NUTS diverge.
CHOICE_NONDECISION_TIME = replace(NONDECISION_TIME, spread="Gamma(6, 40)")
# If the non-decision time exceeds all of a subject's response times, its gradient is 0.
SAFE_START: Mapping[str, float] = MappingProxyType({NONDECISION_TIME.name: -1.0})


def validate_fixed_times(fix: Mapping[str, FixedValue]) -> None:
    """Raise `InputError` if a theory's `fix` gives the non-decision time in milliseconds."""
    fixed = fix.get(NONDECISION_TIME.name)
    for value in fixed.values() if isinstance(fixed, Mapping) else [fixed]:
        if isinstance(value, int | float):
            require_seconds(value)
