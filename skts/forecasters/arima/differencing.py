"""How often to difference a series."""

import numpy as np

from skts.forecasters.arima.regression import ROUNDING

KPSS_5_PERCENT = 0.463
STRONG_SEASON = 0.64


def kpss(x: np.ndarray) -> float:
    """The statistic of Kwiatkowski, Phillips, Schmidt and Shin (1992) against a constant level."""
    x = x[~np.isnan(x)]
    if len(x) < 4 or np.ptp(x) < 10 * ROUNDING:
        return 0.0
    x, n = x - x.mean(), len(x)
    n_lags, long_run = int(3 * n**0.5 / 13), x @ x
    for lag in range(1, n_lags + 1):
        long_run += 2 * (1 - lag / (n_lags + 1)) * (x[lag:] @ x[:-lag])
    sums = x.cumsum()
    return float(sums @ sums / (n * long_run))


def seasonal_strength(x: np.ndarray, season: int) -> float:
    """The share of the detrended variance that the season explains (Wang, Smith, Hyndman, 2006).

    The trend is a centred mean over one season. Each step's seasonal value is the mean over the
    eleven nearest seasons, so that the pattern may change slowly.
    """
    window = np.convolve(np.ones(season), [0.5, 0.5] if season % 2 == 0 else [1.0]) / season
    steps, half = np.flatnonzero(~np.isnan(x)), season // 2
    trend = np.convolve(np.interp(np.arange(len(x)), steps, x[steps]), window, "valid")
    detrended = x[half : half + len(trend)] - trend
    known = ~np.isnan(detrended)
    if np.count_nonzero(known) <= season:
        return 0.0
    detrended = np.where(known, detrended - detrended[known].mean(), 0.0)
    n_seasons = -(-len(detrended) // season)
    table = np.zeros((2, (n_seasons + 1) * season))
    table[0, season:][: len(detrended)], table[1, season:][: len(detrended)] = detrended, known
    running = table.reshape(2, -1, season).cumsum(axis=1)
    first = np.clip(np.arange(n_seasons) - 5, 0, max(n_seasons - 11, 0))
    nearby = running[:, np.minimum(first + 11, n_seasons)] - running[:, first]
    sums, counts = nearby.reshape(2, -1)[:, np.flatnonzero(known)]
    rest, total = detrended[known] - sums / counts, detrended @ detrended
    if total <= len(x) * ROUNDING**2 or counts.max() == 1:
        return 0.0
    # The seasonal means fit some noise too; on a short series, most of it.
    return float(1 - rest @ rest / total / (1 - 1 / counts).mean())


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
        while d + seasonal_d < 2 and kpss(x) > KPSS_5_PERCENT:
            x, d = x[1:] - x[:-1], d + 1
    return d, seasonal_d
