"""Read a series as users have it, for the tests to work on."""

import numpy as np

from skts.arrays import on_steps
from skts.clock import Clock, check_timeless
from skts.clock.rows import read_lone_series
from skts.hints import Freq, TableLike
from skts.validation import check_int

MIN_OBSERVED = 10
MAX_LAGS = 1000
ROUNDING_ERROR = 1e-12


def read_series(y: TableLike, freq: Freq, name: str = "y") -> tuple[np.ndarray, int]:
    """The values step by step, scaled to at most 1 and NaN where missing; and the season length."""
    rows, values, _ = read_lone_series(y, name)
    if (count := len(observed(values))) < MIN_OBSERVED:
        raise ValueError(f"{name} needs at least {MIN_OBSERVED} observations, but has {count}.")
    check_timeless(rows)
    clock, steps = Clock.fit(rows, freq)
    values = on_steps(values / (np.nanmax(np.abs(values)) or 1), steps, clock.end)
    known = np.flatnonzero(~np.isnan(values))
    return values[known[0] : known[-1] + 1], min(clock.grid.season, MAX_LAGS // 2)


def observed(values: np.ndarray) -> np.ndarray:
    """The values that are not missing."""
    return values[~np.isnan(values)]


def centre(values: np.ndarray, trend: bool = False) -> np.ndarray:
    """Subtract the mean or the line from values scaled to 1; zeros if only rounding is left."""
    values = values - np.nanmean(values)
    if trend:
        steps = np.flatnonzero(~np.isnan(values))
        values[steps] -= np.polynomial.Polynomial.fit(steps, values[steps], 1)(steps)
    return values if np.nanstd(values) > ROUNDING_ERROR else values * 0


def check_lags(lags: int | None, usual: int, values: np.ndarray) -> int:
    """Check a ``lags`` parameter; None is the usual number, if the series is long enough."""
    most = min((len(observed(values)) - 1) // 2, MAX_LAGS)
    return min(usual, most) if lags is None else check_int("lags", lags, 1, most)
