"""The ACF and PACF of a series that may have holes."""

import numpy as np
import pandas as pd
from scipy import signal, stats
from statsmodels.tsa.stattools import levinson_durbin

from skts.diagnostics.series import ROUNDING_ERROR, centre, check_lags, read_series
from skts.hints import Freq, TableLike
from skts.validation import check_fraction


def autocorrelations(
    y: TableLike, lags: int | None = None, *, alpha: float = 0.05, freq: Freq = None
) -> pd.DataFrame:
    """Give the ACF and PACF of a series, and the bands beyond which they are significant.

    Parameters
    ----------
    y : Series, array, or frame of times and values
        The series. A lag counts steps, so a hole does not shift the values after it.
    lags : int, optional
        The last lag, less than half the length. By default 10 log10(n), or two seasons.
    alpha : float, default=0.05
        The level of the bands.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Returns
    -------
    DataFrame
        By lag, from 1: ``acf``, ``acf_band`` (Bartlett's), ``pacf`` and ``pacf_band``.

    Examples
    --------
    >>> from skts.datasets import load_sunspots
    >>> from skts.diagnostics import autocorrelations
    >>> autocorrelations(load_sunspots(), 2)["pacf"].round(2).tolist()
    [0.82, -0.68]
    """
    alpha = check_fraction("alpha", alpha)
    values, season = read_series(y, freq)
    usual = max(int(10 * np.log10(len(values))), 2 * season)
    return correlogram(centre(values), check_lags(lags, usual, values), alpha)


def correlogram(centred: np.ndarray, lags: int, alpha: float) -> pd.DataFrame:
    """The table of :func:`autocorrelations`."""
    acf, pairs = lag_correlations(centred, lags)
    index = pd.RangeIndex(1, lags + 1, name="lag")
    band = stats.norm.isf(alpha / 2) / np.sqrt(pairs + index.to_numpy())
    with np.errstate(all="ignore"):
        pacf = levinson_durbin(np.append(1, acf), lags, isacov=True)[2][1:]
    # With many holes the correlations can contradict each other, and no later lag is defined.
    pacf[np.logical_or.accumulate(~(np.abs(pacf) <= 1))] = np.nan
    widening = np.sqrt(1 + 2 * (np.cumsum(acf**2) - acf**2))
    columns = {"acf": acf, "acf_band": band * widening, "pacf": pacf, "pacf_band": band}
    return pd.DataFrame(columns, index)


def lag_correlations(centred: np.ndarray, lags: int) -> tuple[np.ndarray, np.ndarray]:
    """The autocorrelations from lag 1, and the pairs of observed values behind each."""
    size, known, x = len(centred), ~np.isnan(centred) * 1.0, np.nan_to_num(centred)

    def lagged(later: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        return signal.correlate(np.append(later[1:], np.zeros(lags)), earlier, "valid")

    pairs, squares = lagged(known, known).round(), x**2
    if not x.any():
        return np.zeros(lags), pairs
    # Holes would shrink the usual estimate. Scale it up by the share of the variance that is in
    # values whose lagged partner is missing.
    paired = lagged(squares, known) * lagged(known, squares)
    whole = lagged(squares, np.ones(size)) * lagged(np.ones(size), squares)
    usable = paired > ROUNDING_ERROR * squares.sum() ** 2
    correction = np.divide(whole, paired, out=np.ones(lags), where=usable)
    return lagged(x, x) / squares.sum() * np.sqrt(correction), pairs
