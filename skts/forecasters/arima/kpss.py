"""The test of Kwiatkowski, Phillips, Schmidt and Shin (1992), whose null is stationarity."""

import numpy as np

CRITICAL = {
    False: {0.01: 0.739, 0.025: 0.574, 0.05: 0.463, 0.1: 0.347},
    True: {0.01: 0.216, 0.025: 0.176, 0.05: 0.146, 0.1: 0.119},
}
"""The statistic at each level of significance, by whether the null allows a linear trend."""


def kpss(residuals: np.ndarray, n_lags: int | None = None) -> float:
    """The statistic for what a mean or a line leaves of a series, which has no holes.

    The long-run variance reads ``n_lags`` autocovariances. None chooses their number by the rule
    of Hobijn, Franses and Ooms (2004), as statsmodels does.
    """
    n_lags = _choose_lags(residuals) if n_lags is None else n_lags
    long_run = residuals @ residuals
    for lag in range(1, n_lags + 1):
        long_run += 2 * (1 - lag / (n_lags + 1)) * (residuals[lag:] @ residuals[:-lag])
    sums = residuals.cumsum()
    return float(sums @ sums / (len(residuals) * long_run))


def _choose_lags(residuals: np.ndarray) -> int:
    n = len(residuals)
    lags = np.arange(1, int(n ** (2 / 9)) + 1)
    products = 2 * np.array([residuals[lag:] @ residuals[:-lag] for lag in lags])
    long_run = residuals @ residuals + products.sum()
    if not long_run:
        return n - 1
    return min(int(1.1447 * (n * (lags @ products / long_run) ** 2) ** (1 / 3)), n - 1)
