"""The papers of `cogfit reproduce`. Each is imported only when it runs, since it loads PyMC."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cogfit.analyses.reports.document import Report


@dataclass(frozen=True)
class Reproduction:
    """`name` is the command's argument, and `run` takes the seed."""

    name: str
    run: Callable[[int], Report]


def _reproduce_wills2000(seed: int) -> Report:
    from cogfit.analyses.reproductions.wills2000.reproduction import reproduce

    return reproduce(seed)


def _reproduce_chen2014(seed: int) -> Report:
    from cogfit.analyses.reproductions.chen2014.reproduction import reproduce

    return reproduce(seed)


def _reproduce_piantadosi2010(seed: int) -> Report:
    from cogfit.analyses.reproductions.piantadosi2010.reproduction import reproduce

    return reproduce(seed)


def _reproduce_piantadosi2016(seed: int) -> Report:
    from cogfit.analyses.reproductions.piantadosi2016 import reproduce

    return reproduce(seed)


REPRODUCTIONS = {
    reproduction.name: reproduction
    for reproduction in (
        Reproduction("wills2000", _reproduce_wills2000),
        Reproduction("chen2014", _reproduce_chen2014),
        Reproduction("piantadosi2010", _reproduce_piantadosi2010),
        Reproduction("piantadosi2016", _reproduce_piantadosi2016),
    )
}
