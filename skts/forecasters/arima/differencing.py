"""How often to difference a series."""

import numpy as np

from skts.forecasters.arima.regression import ROUNDING
from skts.forecasters.kpss import CRITICAL, kpss
from skts.forecasters.seasonal import seasonal_strength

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
