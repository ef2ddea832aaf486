"""Which seasons the model looks at."""

from typing import Any

import numpy as np
from scipy.signal import correlate

from skts.clock.grids import Grid
from skts.clock.lookup import LookupGrid
from skts.forecasters.seasons import check_seasons, suggested_seasons
from skts.history import Panel

LONGEST_SUGGESTED = 4000
"""A window holds four cycles, so longer seasons are left to the calendar."""
_LONGEST_SOUGHT = 1500


def choose_periods(data: Panel, season_length: Any) -> list[float]:
    """The given periods, or else those of the frequency, or else those that the data shows."""
    grid = data.layout.times
    if season_length is not None:
        periods = check_seasons(season_length)
    elif grid is None or (type(grid) in (Grid, LookupGrid) and grid.season == 1):
        periods = find_periods(data)
    else:
        periods = [m for m in suggested_seasons(grid) if m <= LONGEST_SUGGESTED]
    return [period for period in periods if period + 1 < data.lengths.max()]


def find_periods(data: Panel) -> list[float]:
    """Up to two periods of series with no dates: lags at which values differ least.

    The depth of a lag is how far its mean squared difference lies under that of the lags around
    it. The first period is the shortest with much of the greatest depth; the second is a multiple.
    """
    differences, n_values = _variogram(data)
    lags = np.arange(2, 2 * len(differences) // 3)
    if not len(lags):
        return []
    totals = np.append(0, differences.cumsum())
    around = (totals[lags + lags // 2 + 1] - totals[lags - lags // 2]) / (2 * (lags // 2) + 1)
    depths = 1 - differences[lags] / around
    if depths.max() < 0.03 + 3 / np.sqrt(n_values):
        return []
    shortest = lags[np.argmax(depths > 0.6 * depths.max())]
    nearby = np.arange(shortest, min(int(1.4 * shortest), lags[-1]) + 1)
    # Multiples of the period tell it from its neighbours.
    n_cycles = min((len(differences) - 1) // nearby[-1], 7)
    period = int(
        nearby[differences[np.outer(nearby, np.arange(1, n_cycles + 1))].sum(axis=1).argmin()]
    )
    cycles = differences[period::period][:32]
    dips = np.minimum(cycles[:-2], cycles[2:]) > (1.05 + 3 / np.sqrt(n_values)) * cycles[1:-1]
    return [period, period * (2 + int(dips.argmax()))] if dips.any() else [period]


def _variogram(data: Panel) -> tuple[np.ndarray, int]:
    """The mean squared difference at each lag, over some series, and their number of values."""
    n_lags = min(int(np.median(data.lengths)) // 2 + 1, 3 * _LONGEST_SOUGHT // 2)
    sums, counts, n_values = np.zeros(n_lags), np.zeros(n_lags), 0
    for number in range(0, len(data.lengths), len(data.lengths) // 100 + 1):
        y = data.segment(number).y[-20 * _LONGEST_SOUGHT :]
        steps = np.flatnonzero(~np.isnan(y))
        if len(steps) < 8 or len(y) < n_lags:
            continue
        rest = y[steps] / (np.abs(y[steps]).max() or 1)
        rest -= np.polyval(np.polyfit(steps, rest, 1), steps)
        if rest.std() < 1e-9:
            continue
        values, known = np.zeros((2, len(y)))
        values[steps], known[steps] = (rest / rest.std()).clip(-4, 4), 1
        pairs = [(values**2, known), (known, values**2), (-2 * values, values), (known, known)]
        products = [correlate(a, b)[len(y) - 1 :][:n_lags] for a, b in pairs]
        sums += sum(products[:3])
        counts += products[3]
        n_values += len(steps)
    return np.where(counts > 0.5, sums / np.maximum(counts, 1), 2).clip(1e-9), max(n_values, 1)
