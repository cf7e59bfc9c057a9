"""The network against two races on choices with their times, which the paper did not analyze."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import pandas as pd

from cogfit.analyses.reports.claims import Claim, combine_verdicts, judge_interval
from cogfit.analyses.reports.document import Report
from cogfit.analyses.reproductions.estimates import format_interval
from cogfit.analyses.reproductions.timed_contest import build_contest_report
from cogfit.analyses.reproductions.wills2000.predictions import THRESHOLDS
from cogfit.datasets.catalog.wills2000 import CONDITIONS
from cogfit.datasets.table import Table
from cogfit.inference.fit import Fit
from cogfit.inference.fitting import fit
from cogfit.inference.intervals import compute_interval
from cogfit.models.choice.network.theory import WinnerTakeAll
from cogfit.models.choice.rules.timed import Lba, RacingDiffusion

# Each theory has four values per person, one of which is a slope over trials, and a threshold for
# each condition. Practice acts on the parameter that scales decision times.
RACE_FORMULAS = ("threshold ~ 0 + condition + log(trial) + (1 + log(trial) | subject)",)
NETWORK_FORMULAS = (
    "threshold ~ 0 + condition + (1 | subject)",
    "cycle_time ~ log(trial) + (1 + log(trial) | subject)",
)
THEORIES = (
    WinnerTakeAll(
        outcome="rt",
        formulas=NETWORK_FORMULAS,
        vary={"nondecision_time": "none"},
        label="wta (times)",
    ),
    RacingDiffusion(formulas=RACE_FORMULAS, label="racing diffusion (times)"),
    Lba(formulas=RACE_FORMULAS, label="lba (times)"),
)
PAPER_THRESHOLDS = dict(zip(CONDITIONS, THRESHOLDS, strict=True))
# A fitted threshold agrees with the paper's if it is within this distance.
THRESHOLD_MARGIN = 0.1


def run_contest(data: Table, seed: int = 0) -> Report:
    """Fit `THEORIES` to `data`, which is `wills2000`, and judge the claims on times."""
    network, *races = THEORIES
    # One subject's threshold has two modes. A retry would take many times as long as this fit.
    network_fit = fit(network, data, seed=seed, retries=0)
    return build_report([network_fit, *(fit(race, data, seed=seed) for race in races)])


def build_report(fits: Sequence[Fit]) -> Report:
    """Compare the fits of `THEORIES`, in that order."""

    def judge_network(network: Fit) -> Iterator[Claim]:
        return judge_thresholds(network.draws["threshold"].transpose(..., "condition").to_pandas())

    return build_contest_report(fits, "wta", judge_network)


def judge_thresholds(draws: pd.DataFrame) -> Iterator[Claim]:
    """`draws` has the posterior of the group's threshold, with one column per condition."""
    for condition, published in PAPER_THRESHOLDS.items():
        lower, upper = compute_interval(draws[condition].to_numpy())
        yield Claim(
            f"times_support_threshold_{condition.replace('-', '_')}",
            published,
            round(draws[condition].median(), 3),
            f"The 95% interval of the fitted threshold is within {THRESHOLD_MARGIN} of the "
            f"paper’s. This fails if all of it is further away ({format_interval(lower, upper)}).",
            judge_interval(
                lower, upper, above=published - THRESHOLD_MARGIN, below=published + THRESHOLD_MARGIN
            ),
        )
    ascending = sorted(PAPER_THRESHOLDS, key=PAPER_THRESHOLDS.__getitem__)
    intervals = {
        f"{high} less {low}": compute_interval((draws[high] - draws[low]).to_numpy())
        for low, high in pairwise(ascending)
    }
    yield Claim(
        "times_support_threshold_order",
        " < ".join(ascending),
        "; ".join(f"{name}: {format_interval(*ends)}" for name, ends in intervals.items()),
        "The 95% interval of each difference between successive thresholds is above zero.",
        combine_verdicts(judge_interval(*ends, above=0) for ends in intervals.values()),
    )
