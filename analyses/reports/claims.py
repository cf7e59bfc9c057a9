"""A paper's claims, and their three verdicts: True (holds), False (fails) and None (undecided)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf

import pandas as pd

UNDECIDED = "undecided"


@dataclass(frozen=True)
class Claim:
    """A statement of a paper, the rule that tests it, and the verdict: None is undecided."""

    claim: str
    published: float | str
    obtained: float | str
    rule: str
    holds: bool | None


def judge_interval(
    lower: float, upper: float, *, above: float = -inf, below: float = inf
) -> bool | None:
    """Judge the claim `above` < value < `below` from an interval estimate of the value.

    Returns True if the interval lies inside that region, False if it lies wholly outside, and None
    if it straddles a boundary or has a NaN end.
    """
    if above < lower and upper < below:
        return True
    if upper <= above or below <= lower:
        return False
    return None


def combine_verdicts(verdicts: Iterable[bool | None]) -> bool | None:
    """Judge a conjunction: False if any part fails, otherwise None if any part is undecided."""
    distinct = set(verdicts)
    if False in distinct:
        return False
    return None if None in distinct else True


def summarize_claims(claims: Sequence[Claim]) -> str:
    """Count the claims that hold, fail and are undecided, and name the failing ones."""
    holding_count = sum(bool(claim.holds) for claim in claims)
    undecided_count = sum(claim.holds is None for claim in claims)
    failing = [claim.claim for claim in claims if claim.holds is not None and not claim.holds]
    holding = f"{holding_count} of {len(claims)} claims {'holds' if holding_count == 1 else 'hold'}"
    if holding_count == len(claims):
        return holding
    failures = f"{len(failing)} {'fails' if len(failing) == 1 else 'fail'}"
    if failing:
        failures += f" ({', '.join(failing)})"
    undecided = f"{undecided_count} {'is' if undecided_count == 1 else 'are'} {UNDECIDED}"
    return f"{holding}, {failures} and {undecided}"


def tabulate_claims(claims: Sequence[Claim]) -> pd.DataFrame:
    """Build the table of claims.csv, whose `holds` is True, False or "undecided"."""
    verdicts = [UNDECIDED if claim.holds is None else bool(claim.holds) for claim in claims]
    return pd.DataFrame(claims).assign(holds=verdicts)
