"""How quickly a series has returned to its long-run level, after a spell above or below it.

A unit root test takes slow swings, such as the weather's, for a random walk, whose forecast keeps
a hot day's load for ever. A long history shows how much of such a swing is left after each cycle.
"""

from typing import NamedTuple

import numpy as np

MEMORY = 20
"""The long-run level is an exponential mean over about this many cycles."""
_MIN_CYCLES, _MAX_CYCLES, _N_LAGS = 25, 400, 10
_MAX_DEVIATION = 2.0
"""In standard deviations. What lies beyond this is taken for a lasting shift in level."""


class Reversion(NamedTuple):
    """The ``shares`` of a deviation that are gone ``steps`` ahead, for one up to ``limit``."""

    steps: np.ndarray
    shares: np.ndarray
    limit: float

    def correction(self, deviations: np.ndarray) -> np.ndarray:
        """The change to a forecast that lies this far from the long-run level at each step."""
        shares = np.interp(np.arange(len(deviations)), self.steps, self.shares)
        return -shares * np.nan_to_num(deviations).clip(-self.limit, self.limit)


def fit_reversion(adjusted: np.ndarray, period: int) -> Reversion | None:
    """Regress later cycles' deviations on each cycle's; None if the series is too short to tell."""
    n_cycles = min(len(adjusted) // period, _MAX_CYCLES)
    if n_cycles < _MIN_CYCLES:
        return None
    cycles = adjusted[-n_cycles * period :].reshape(n_cycles, period)
    counts = np.count_nonzero(~np.isnan(cycles), axis=1)
    levels = np.nansum(cycles, axis=1)[counts > 0] / counts[counts > 0]
    long_run_level, mean = np.empty(len(levels)), 0.0
    for cycle, level in enumerate(levels.tolist()):
        long_run_level[cycle] = mean = mean + (level - mean) / min(cycle + 1, MEMORY)
    deviations, lags = levels - long_run_level, np.arange(1, _N_LAGS + 1)
    if len(levels) < _MIN_CYCLES or not deviations[:-_N_LAGS].any():
        return None
    remaining = [
        (levels[lag:] - long_run_level[:-lag])
        @ deviations[:-lag]
        / (deviations[:-lag] @ deviations[:-lag])
        for lag in lags
    ]
    # Make the shares rise with the lag, by taking the least of those at any later lag.
    shares = np.minimum.accumulate(1 - np.clip(remaining, 0, 1)[::-1])[::-1]
    limit = _MAX_DEVIATION * float(np.sqrt(np.mean(deviations**2)))
    return Reversion(np.append(0, lags * period), np.append(0, shares), limit)
