"""How often to difference a series."""

import numpy as np

from skts.forecasters.arima.kpss import CRITICAL, kpss
from skts.forecasters.arima.regression import ROUNDING
from skts.seasons.classical import classical

STRONG_SEASON = 0.64


def choose_differences(
    x: np.ndarray, season: int, d: int | None, seasonal_d: int | None
) -> tuple[int, int]:
    """Fill in ``d`` and ``seasonal_d`` where they are None. ``x`` is scaled to a size of 1."""
    if seasonal_d is None:
        seasonal_d = int(season > 1 and seasonal_strength(x, season) > STRONG_SEASON)
    if d is None:
        for _ in range(seasonal_d):
            x = x[season:] - x[:-season]
        d = 0
        while d + seasonal_d < 2 and _wanders(x):
            x, d = x[1:] - x[:-1], d + 1
    return d, seasonal_d


def _wanders(x: np.ndarray) -> bool:
    """Whether KPSS rejects a constant level at 5%, with the few lags of R's ``ndiffs``."""
    x = x[~np.isnan(x)]
    if len(x) < 4 or np.ptp(x) < 10 * ROUNDING:
        return False
    return kpss(x - x.mean(), int(3 * len(x) ** 0.5 / 13)) > CRITICAL[False][0.05]


def seasonal_strength(y: np.ndarray, period: int) -> float:
    """The share of the detrended variance that the season explains (Wang, Smith, Hyndman, 2006).

    Each step's seasonal value is the mean over the eleven nearest seasons, so that the pattern may
    change slowly. One fixed pattern, or the F test of ``seasons.significance``, chooses the
    seasonal difference worse: on M4's hourly series and on the Tourism series respectively.
    """
    if len(y) < 2 * period:
        return 0.0
    detrended = (y - classical(y, period)[0])[period // 2 : -(period // 2)]
    known = ~np.isnan(detrended)
    if np.count_nonzero(known) <= period:
        return 0.0
    detrended = np.where(known, detrended - detrended[known].mean(), 0.0)
    n_seasons = -(-len(detrended) // period)
    table = np.zeros((2, (n_seasons + 1) * period))
    table[0, period:][: len(detrended)], table[1, period:][: len(detrended)] = detrended, known
    running = table.reshape(2, -1, period).cumsum(axis=1)
    first = np.clip(np.arange(n_seasons) - 5, 0, max(n_seasons - 11, 0))
    nearby = running[:, np.minimum(first + 11, n_seasons)] - running[:, first]
    sums, counts = nearby.reshape(2, -1)[:, np.flatnonzero(known)]
    rest, total = detrended[known] - sums / counts, detrended @ detrended
    if total <= len(y) * ROUNDING**2 or counts.max() == 1:
        return 0.0
    # The seasonal means fit some noise too; on a short series, most of it.
    return float(1 - rest @ rest / total / (1 - 1 / counts).mean())
