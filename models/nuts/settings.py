"""The settings of a NUTS run."""

from dataclasses import dataclass

from cogfit.utils.errors import InputError

MIN_ITERATIONS = 25
MIN_CHAINS = 2


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """The settings of the NUTS sampler.

    Parameters
    ----------
    draws, tune : int, default 1000 and 400
        The draws and the tuning steps of each chain.
    chains : int, default 4
    target_accept : float, default 0.8
        A higher value gives smaller steps, and fewer divergences.
    low_rank : bool, optional
        Adapt the mass matrix to correlations between parameters. By default, where that is faster.
    retries : int, default 3
        The maximum number of restarts of a run that has not converged.

    Examples
    --------
    >>> Sampling(draws=500).chains
    4
    """

    draws: int = 1000
    tune: int = 400
    chains: int = 4
    target_accept: float = 0.8
    low_rank: bool | None = None
    retries: int = 3

    def __post_init__(self) -> None:
        for name, value, minimum in (
            ("draws", self.draws, MIN_ITERATIONS),
            ("tune", self.tune, MIN_ITERATIONS),
            ("chains", self.chains, MIN_CHAINS),
        ):
            if value < minimum:
                raise InputError(f"`{name}` must be at least {minimum}, got {value}.")
        if not 0 < self.target_accept < 1:
            raise InputError(f"`target_accept` must be between 0 and 1, got {self.target_accept}.")
