"""The winner-take-all network as a simulator of choices and decision cycles."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cogfit.models.choice.network.race_kernel import LANE_COUNT, run_races
from cogfit.models.specification import Spec
from cogfit.utils.errors import InputError

MAX_RACE_COUNT = 100_000_000
MAX_UNIT_COUNT = 100

# A sequence may mix Python and NumPy integers, which have no common type.
type Seed = int | Sequence[Any]


class _RaceResults(NamedTuple):
    # Shape (thresholds, options).
    win_counts: np.ndarray
    # Both have shape (races,), and refer to the last threshold.
    winners: np.ndarray
    cycle_counts: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Network(Spec):
    """Units excite themselves and inhibit each other, until one leads by a threshold.

    It simulates Equations 10 to 12 of Wills et al. (2000). To fit it, use `WinnerTakeAll`.

    Parameters
    ----------
    excitation : float, default 0.2
        The paper's E, the gain on a unit's net input.
    decay : float, default 0.1
        The paper's D, the rate at which a unit's output decays.
    noise_width : float, default 1.1
        The paper's N, the half-width of the uniform noise on each input.
    cycle_limit : int, default 2000
        The maximum number of cycles in a race, after which the unit with the largest output wins.

    Examples
    --------
    >>> Network(noise_width=0.5).race([0.1, 0.9], threshold=0.65, races=3)["choice"].tolist()
    [1, 1, 1]
    """

    excitation: float = 0.2
    decay: float = 0.1
    noise_width: float = 1.1
    cycle_limit: int = 2000

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (min(self.excitation, self.noise_width, self.cycle_limit) > 0 and self.decay >= 0):
            raise InputError(
                "`excitation`, `noise_width` and `cycle_limit` must be above 0 and `decay` at "
                f"least 0, got excitation={self.excitation}, noise_width={self.noise_width}, "
                f"cycle_limit={self.cycle_limit} and decay={self.decay}."
            )

    @property
    def ceiling(self) -> float:
        """The upper bound on a lead: the asymptotic output of an uninhibited unit with input 1.

        Examples
        --------
        >>> round(Network().ceiling, 2)
        0.78
        """
        return (hypot(self.decay, 2 * self.excitation) - self.decay) / (2 * self.excitation)

    def race(
        self, magnitudes: ArrayLike, threshold: float, races: int, seed: int = 0
    ) -> pd.DataFrame:
        """Simulate races, and return the choice and the duration of each.

        Parameters
        ----------
        magnitudes : array_like of shape (options,)
            The input to each of 2 to 100 units, before noise is added.
        threshold : float
            The lead over the second largest output that ends a race.
        races : int
            The number of races.
        seed : int, default 0
            The seed of the noise.

        Returns
        -------
        pandas.DataFrame
            One row per race. `choice` is the winner's index in `magnitudes`, and `cycles` is the
            number of cycles.

        Examples
        --------
        >>> races = Network().race([0.2, 0.012, 0.388], threshold=0.65, races=1000, seed=1)
        >>> races.columns.tolist()
        ['choice', 'cycles']
        >>> races["choice"].value_counts().index.tolist()
        [2, 0, 1]
        """
        results = self._simulate_races(magnitudes, float(threshold), races, seed)
        return pd.DataFrame({"choice": results.winners, "cycles": results.cycle_counts})

    def shares(
        self,
        magnitudes: ArrayLike,
        thresholds: float | Sequence[float] | np.ndarray,
        races: int,
        seed: Seed = 0,
    ) -> np.ndarray:
        """Simulate races, and return the proportion that each option wins.

        Parameters
        ----------
        magnitudes : array_like of shape (options,)
            The input to each of 2 to 100 units, before noise is added.
        thresholds : float or sequence of float
            One threshold, or several in increasing order. All use the same races.
        races : int
            The number of races.
        seed : int or sequence of int, default 0
            The seed of the noise.

        Returns
        -------
        numpy.ndarray
            Shape (options,) for a scalar threshold, and otherwise (thresholds, options).

        Examples
        --------
        >>> Network().shares([0.2, 0.012, 0.388], 0.65, races=10_000).round(1).tolist()
        [0.2, 0.1, 0.7]
        >>> Network().shares([0.2, 0.012, 0.388], [0.18, 0.65], races=100).shape
        (2, 3)
        """
        win_counts = self._simulate_races(magnitudes, thresholds, races, seed).win_counts
        return win_counts.reshape(*np.shape(thresholds), -1) / races

    def _simulate_races(
        self,
        magnitudes: ArrayLike,
        thresholds: ArrayLike,
        race_count: int,
        seed: Seed,
    ) -> _RaceResults:
        magnitudes = np.array(magnitudes, np.float32)
        thresholds = np.array(thresholds, np.float32, ndmin=1)
        _validate_race_arguments(magnitudes, thresholds, race_count)
        seeds = np.random.default_rng(seed).integers(1, 2**32, (4, LANE_COUNT), dtype=np.uint32)
        settings = np.array([self.excitation, self.decay, self.noise_width], np.float32)
        results = run_races(seeds, magnitudes, thresholds, race_count, settings, self.cycle_limit)
        return _RaceResults(*results)


def _validate_race_arguments(
    magnitudes: np.ndarray, thresholds: np.ndarray, race_count: int
) -> None:
    if magnitudes.ndim != 1 or not 2 <= len(magnitudes) <= MAX_UNIT_COUNT:
        raise InputError(
            f"`magnitudes` must be a sequence of 2 to {MAX_UNIT_COUNT} numbers, got shape "
            f"{magnitudes.shape}."
        )
    if not 0 < race_count <= MAX_RACE_COUNT:
        raise InputError(f"`races` must be from 1 to {MAX_RACE_COUNT:,}, got {race_count}.")
    if not np.isfinite(magnitudes).all():
        raise InputError(f"`magnitudes` must be finite, got {magnitudes}.")
    if not (np.diff(thresholds, prepend=0) > 0).all():
        raise InputError(f"Thresholds must be above 0 and strictly increasing, got {thresholds}.")
