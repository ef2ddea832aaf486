"""How quickly a series has returned to its usual level, after a spell above or below it.

A unit root test takes slow swings, such as the weather's, for a random walk, whose forecast keeps
a hot day's load for ever. A long history shows how much of such a swing is left after each cycle.
"""

from typing import NamedTuple

import numpy as np

MEMORY = 20
"""The usual level is an exponential mean over about this many cycles."""
_LEAST_CYCLES, _MOST_CYCLES, _N_LAGS = 25, 400, 10
_WIDEST = 2.0
"""A swing beyond this many standard deviations is a shift, and the excess stays."""


class Reversion(NamedTuple):
    """The share of a swing that is gone at some steps ahead, and the size of the widest swing."""

    steps: np.ndarray
    shares: np.ndarray
    limit: float

    def pull(self, swings: np.ndarray) -> np.ndarray:
        """The change to a forecast that lies this far from the usual level at each step."""
        shares = np.interp(np.arange(len(swings)), self.steps, self.shares)
        return -shares * np.nan_to_num(swings).clip(-self.limit, self.limit)


def fit_reversion(adjusted: np.ndarray, period: int) -> Reversion | None:
    """Regress later cycles' swings on each cycle's; None if the series is too short to tell."""
    n_cycles = min(len(adjusted) // period, _MOST_CYCLES)
    if n_cycles < _LEAST_CYCLES:
        return None
    cycles = adjusted[-n_cycles * period :].reshape(n_cycles, period)
    counts = np.count_nonzero(~np.isnan(cycles), axis=1)
    levels = np.nansum(cycles, axis=1)[counts > 0] / counts[counts > 0]
    usual, mean = np.empty(len(levels)), 0.0
    for cycle, level in enumerate(levels.tolist()):
        usual[cycle] = mean = mean + (level - mean) / min(cycle + 1, MEMORY)
    swings, lags = levels - usual, np.arange(1, _N_LAGS + 1)
    if len(levels) < _LEAST_CYCLES or not swings[:-_N_LAGS].any():
        return None
    left = [
        (levels[lag:] - usual[:-lag]) @ swings[:-lag] / (swings[:-lag] @ swings[:-lag])
        for lag in lags
    ]
    # What comes back later was not gone, so the shares only rise.
    shares = np.minimum.accumulate(1 - np.clip(left, 0, 1)[::-1])[::-1]
    limit = _WIDEST * float(np.sqrt(np.mean(swings**2)))
    return Reversion(np.append(0, lags * period), np.append(0, shares), limit)
