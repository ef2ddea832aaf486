"""Whether a model's errors are noise."""

import numpy as np
import pandas as pd
from scipy import stats

from skts.diagnostics.correlations import lag_correlations
from skts.diagnostics.report import Report
from skts.diagnostics.series import centre, check_lags, observed, read_series
from skts.hints import Freq, TableLike
from skts.validation import check_fraction, check_int


def check_residuals(
    residuals: TableLike,
    *,
    lags: int | None = None,
    n_params: int = 0,
    alpha: float = 0.05,
    freq: Freq = None,
) -> Report:
    """Test whether one-step errors are noise, or hold something that the model has missed.

    Parameters
    ----------
    residuals : Series, array, or frame of times and values
        The values less their one-step forecasts, without the model's warm-up rows.
    lags : int, optional
        The lags of the Ljung-Box test. By default 10, or two seasons, up to a fifth of the length.
    n_params : int, default=0
        The AR and MA coefficients that were fitted to these very values.
    alpha : float, default=0.05
        The level of each test.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Returns
    -------
    Report
        ``tests`` has the rows autocorrelation (Ljung-Box), bias (t-test), changing variance
        (Ljung-Box on the squares) and non-normality (Jarque-Bera). The first two decide
        ``passed``; the others concern only intervals.

    Examples
    --------
    >>> from skts.datasets import load_co2
    >>> from skts.diagnostics import check_residuals
    >>> check_residuals(load_co2().diff()).passed
    False
    """
    alpha, n_params = check_fraction("alpha", alpha), check_int("n_params", n_params, 0)
    values, season = read_series(residuals, freq, "residuals")
    usual = max(min(max(10, 2 * season), len(observed(values)) // 5), n_params + 3)
    lags = check_lags(lags, usual, values)
    if lags <= n_params:
        raise ValueError(f"lags={lags} must exceed n_params={n_params}; that may need more data.")
    errors, centred = observed(values), centre(values)
    results = [(np.nan, np.nan), (np.nan, float(not errors.any())), *[(np.nan, np.nan)] * 2]
    if observed(centred).any():
        results = [
            _ljung_box(centred, lags, n_params),
            tuple(stats.ttest_1samp(errors, 0)),
            _ljung_box(centre(centred**2), lags, 0),
            tuple(stats.jarque_bera(observed(centred))),
        ]
    names = ["autocorrelation", "bias", "changing variance", "non-normality"]
    tests = pd.DataFrame(results, names, ["statistic", "p_value"])
    tests["found"] = found = tests["p_value"] < alpha
    faults, cautions = (" and ".join(part.index[part]) for part in (found[:2], found[2:]))
    verdict = "The residuals show no autocorrelation or bias."
    if faults:
        verdict = f"The residuals show {faults}: the forecasts can be improved."
    if cautions:
        verdict += f" Normal intervals may be off, because of {cautions}."
    return Report(not faults, verdict, tests)


def _ljung_box(centred: np.ndarray, lags: int, n_params: int) -> tuple[float, float]:
    size, (acf, pairs) = len(centred), lag_correlations(centred, lags)
    statistic = size * (size + 2) * np.sum(pairs * (acf / (size - np.arange(1, lags + 1))) ** 2)
    return statistic, stats.chi2.sf(statistic, lags - n_params)
