"""Whether a series is stationary: ADF and KPSS."""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from statsmodels.tsa.adfvalues import mackinnoncrit, mackinnonp

from skts.arrays import chunks
from skts.diagnostics.report import Report
from skts.diagnostics.series import ROUNDING_ERROR, centre, observed, read_series
from skts.forecasters.arima.kpss import CRITICAL, kpss
from skts.hints import Freq, TableLike
from skts.validation import check_choice, check_flag

LEVELS = {0.01: "1%", 0.05: "5%", 0.1: "10%"}
_VERDICTS = {  # By whether ADF, and KPSS, find the series stationary.
    (True, True): "Stationary{}: ADF rejects a unit root, and KPSS does not reject stationarity.",
    (False, False): "Not stationary{}: KPSS rejects stationarity, and ADF does not reject a unit "
    "root. Difference the series.",
    (True, False): "Unclear: ADF rejects a unit root, but KPSS rejects stationarity{}. Look for a "
    "trend or a shift in level.",
    (False, True): "Unclear: ADF does not reject a unit root, nor KPSS stationarity{}. The series "
    "may be too short to tell.",
    (None, True): "Unclear: KPSS does not reject stationarity{}, but ADF does not apply to a "
    "series with no noise.",
    (None, False): "Not stationary{}, by KPSS. ADF does not apply to a series with no noise.",
}


def stationarity(
    y: TableLike, *, trend: bool = False, alpha: float = 0.05, freq: Freq = None
) -> Report:
    """Test a series with ADF, whose null is a unit root, and KPSS, whose null is stationarity.

    Parameters
    ----------
    y : Series, array, or frame of times and values
        The series. Missing values are skipped.
    trend : bool, default=False
        Test for stationarity around a straight line rather than a constant.
    alpha : {0.01, 0.05, 0.1}, default=0.05
        The level of both tests.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Returns
    -------
    Report
        ``tests`` has the rows ADF and KPSS: the statistic, p-value, lags, observations and
        critical values. ADF's lags are chosen by AIC. KPSS's p-value is clipped to 0.01 to 0.1.

    Examples
    --------
    >>> from skts.datasets import load_co2
    >>> from skts.diagnostics import stationarity
    >>> stationarity(load_co2()).passed, stationarity(load_co2().diff()).passed
    (False, True)
    """
    check_choice("alpha", alpha, LEVELS)
    check_flag("trend", trend)
    values = observed(centre(read_series(y, freq)[0], trend))
    columns = ["statistic", "p_value", "lags", "observations", *LEVELS.values()]
    around = " around a line" if trend else ""
    if not values.any():
        verdict = f"Stationary{around}: the series is {'that line' if trend else 'constant'}."
        return Report(True, verdict, pd.DataFrame(np.nan, ["ADF", "KPSS"], columns))
    rows = [_adf(values, trend), _kpss(values, trend)]
    tests = pd.DataFrame(rows, ["ADF", "KPSS"], columns).astype({"lags": "Int64"})
    below = tests["statistic"] < tests[LEVELS[alpha]]
    by_adf = None if np.isnan(rows[0][0]) else bool(below["ADF"])
    by_kpss = bool(below["KPSS"])
    return Report(bool(by_kpss and by_adf), _VERDICTS[by_adf, by_kpss].format(around), tests)


def _adf(values: np.ndarray, trend: bool) -> list[float]:
    """The same test as statsmodels' ``adfuller(autolag="AIC")``, which fits once for each lag."""
    size, kind = len(values), "ct" if trend else "c"
    most = min(int(np.ceil(12 * (size / 100) ** 0.25)), size // 2 - len(kind) - 1)
    # One factorisation gives the residual sum of squares of every leading set of columns.
    n_rows = size - 1 - most
    squares = np.cumsum(_adf_qr_factor(values, most, len(kind))[::-1, -1] ** 2)[::-1]
    squares = np.maximum(squares[len(kind) + 1 :], n_rows * ROUNDING_ERROR**2)
    lags = int(np.argmin(n_rows * np.log(squares) + 2 * np.arange(len(squares))))
    # With the level as the last explanatory column, its t statistic follows from the last two rows
    # and columns of the factor.
    factor, n_rows = _adf_qr_factor(values, lags, len(kind)), size - 1 - lags
    factor[:, [len(kind), -2]] = factor[:, [-2, len(kind)]]
    (level, effect), (_, residual) = _qr_factor(factor)[-2:, -2:]
    scale = abs(residual) / np.sqrt(n_rows - factor.shape[1] + 1)
    statistic = p_value = np.nan
    if min(scale, abs(level)) > ROUNDING_ERROR:
        statistic = np.sign(level) * effect / scale
        p_value = mackinnonp(statistic, kind)
    return [statistic, p_value, lags, n_rows, *mackinnoncrit(1, kind, n_rows)]


def _qr_factor(table: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.qr(table, "r"))


def _adf_qr_factor(values: np.ndarray, lags: int, n_fixed: int) -> np.ndarray:
    """R of the QR decomposition of the ADF regression's table.

    The columns are time (if ``n_fixed`` is 2), a constant, the level, the earlier changes, and the
    change that they explain. It is built from blocks of rows, which stay in the cache and keep the
    memory small.
    """
    changes = sliding_window_view(np.diff(values), lags + 1)
    fixed = np.vander(np.linspace(-1, 1, len(changes)), n_fixed)
    columns = fixed, values[lags:-1], changes[:, -2::-1], changes[:, -1]
    factor = np.empty((0, n_fixed + lags + 2))
    for rows in chunks(len(changes), factor.shape[1], 100_000):
        block = np.column_stack([column[rows] for column in columns])
        factor = _qr_factor(np.vstack([factor, block]))
    return factor


def _kpss(values: np.ndarray, trend: bool) -> list[float]:
    statistic, critical = kpss(values), CRITICAL[trend]
    p_value = np.interp(-statistic, [-x for x in critical.values()], list(critical))
    return [statistic, float(p_value), np.nan, len(values), *(critical[level] for level in LEVELS)]
