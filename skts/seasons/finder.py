"""The one place that decides which seasons a model looks at."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.fft import next_fast_len

from skts.clock.grids import Grid
from skts.clock.lookup import LookupGrid
from skts.history import Data, Layout
from skts.seasons.periods import check_seasons, suggested_seasons

_LONGEST_SOUGHT = 1500


def has_no_calendar(layout: Layout) -> bool:
    """Whether the times say nothing about seasons, so that only the values can."""
    grid = layout.times
    return grid is None or (type(grid) in (Grid, LookupGrid) and grid.season == 1)


def find_seasons(data: Data, given: float | Sequence[float] | None) -> list[float]:
    """The ``given`` periods, or else those of the frequency, or else those that the data shows."""
    if given is not None:
        return check_seasons(given)
    if has_no_calendar(data.layout):
        return repeating_lags([data.y[first:stop] for first, stop in pairwise(data.bounds)])
    return suggested_seasons(data.layout.times)


def find_season(data: Data, given: int | None) -> int:
    """The same for a model that has one season of whole steps; 1 for none."""
    if given is None and has_no_calendar(data.layout):
        return round(min(find_seasons(data, None), default=1))
    return data.layout.season_length(given)


def repeating_lags(series: list[np.ndarray]) -> list[float]:
    """Up to two periods: the lags at which values differ least.

    The depth of a lag is how far its mean squared difference lies under that of the lags around
    it. The first period is the shortest with much of the greatest depth; the second is a multiple.
    """
    differences, n_values = _variogram(series)
    lags = np.arange(2, 2 * len(differences) // 3)
    if not len(lags):
        return []
    totals, halves, chance = differences.cumsum(), lags // 2, 3 / n_values**0.5
    around = (totals[lags + halves] - totals[lags - halves - 1]) / (2 * halves + 1)
    depths = 1 - differences[lags] / around
    # A series that wanders has few independent values, so chance alone makes deeper dips in it.
    persistence = np.maximum(differences[lags] / differences[1], 1)
    depths *= depths > 0.03 + chance * np.sqrt(persistence)
    if not depths.any():
        return []
    shortest = lags[np.argmax(depths > 0.6 * depths.max())]
    nearby = np.arange(shortest, min(int(1.4 * shortest), lags[-1]) + 1)
    # Multiples of the period tell it from its neighbours.
    multiples = np.outer(nearby, np.arange(1, min((len(differences) - 1) // nearby[-1], 7) + 1))
    period = int(nearby[differences[multiples].sum(axis=1).argmin()])
    cycles = differences[period::period][:32]
    dips = np.minimum(cycles[:-2], cycles[2:]) > (1.05 + chance) * cycles[1:-1]
    return [period, period * (2 + int(dips.argmax()))] if dips.any() else [period]


def _variogram(series: list[np.ndarray]) -> tuple[np.ndarray, int]:
    """The mean squared difference at each lag, over some series, and their number of values."""
    length = sorted(map(len, series))[len(series) // 2]
    n_lags = min(length // 2 + 1, 3 * _LONGEST_SOUGHT // 2)
    (sums, counts), n_values = np.zeros((2, n_lags)), 0
    for y in series[:: len(series) // 100 + 1]:
        y = y[-20 * _LONGEST_SOUGHT :]
        steps = (~np.isnan(y)).nonzero()[0]
        if (n := len(steps)) < 8 or len(y) < n_lags:
            continue
        rest, time = y[steps] / (np.abs(y[steps]).max() or 1), steps - steps.sum() / n
        rest -= rest.sum() / n + time * (time @ rest) / (time @ time)
        if (spread := (rest @ rest / n) ** 0.5) < 1e-9:
            continue
        values, known = np.zeros((2, next_fast_len(len(y) + n_lags, real=True)))
        values[steps], known[steps] = (rest / spread).clip(-4, 4), 1
        # The sum over pairs of a * a - 2 * a * b + b * b, for all lags at once, by FFT.
        squares, plain, ones = np.fft.rfft([values**2, values, known])
        spectra = 2 * ((squares * ones.conj()).real - np.abs(plain) ** 2), np.abs(ones) ** 2
        total, n_pairs = np.fft.irfft(spectra, len(values))[:, :n_lags]
        sums, counts, n_values = sums + total, counts + n_pairs, n_values + n
    means = np.where(counts > 0.5, sums / np.maximum(counts, 1), 2)
    return np.maximum(means, 1e-9), max(n_values, 1)
