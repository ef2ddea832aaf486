"""One way to fit an ARIMA in skts and in each peer, and a referee for their coefficients.

Each function takes the series and the two orders, fits a mean if nothing is differenced, and
returns a function that gives the ARMA coefficients in statsmodels' order.
"""

import numpy as np
import pmdarima_rs
import rustima
import skforecast.stats
import statsforecast.models
from scipy import linalg
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.arima_process import arma_acovf
from statsmodels.tsa.statespace.sarimax import SARIMAX

from skts import ARIMARegressor

NO_SEASON = (0, 0, 0, 0)


def _has_mean(order, seasonal):
    return order[1] + seasonal[1] == 0


def _count(order, seasonal):
    return order[0] + order[2] + seasonal[0] + seasonal[2]


def fit_skts(y, order, seasonal):
    model = ARIMARegressor(order, seasonal).fit(None, y)
    return lambda: model.params_.to_numpy()[-_count(order, seasonal) :]


def fit_statsmodels(y, order, seasonal):
    if _has_mean(order, seasonal):
        model = ARIMA(y, order=order, seasonal_order=seasonal).fit(cov_type="none")
    else:
        model = SARIMAX(y, order=order, seasonal_order=seasonal, simple_differencing=True)
        model = model.fit(disp=False, cov_type="none")
    return lambda: model.params[-1 - _count(order, seasonal) : -1]


def fit_statsforecast(y, order, seasonal):
    model = statsforecast.models.ARIMA(order, seasonal[3] or 1, seasonal[:3]).fit(y)
    return lambda: np.array(list(model.model_["coef"].values()))[: _count(order, seasonal)]


def fit_skforecast(y, order, seasonal):
    model = skforecast.stats.Arima(order, seasonal[:3], seasonal[3] or 1).fit(y)
    return lambda: model.coef_[: _count(order, seasonal)]


def fit_rustima(y, order, seasonal):
    trend = "c" if _has_mean(order, seasonal) else "n"
    model = rustima.SARIMAXModel(y, order, seasonal, trend=trend, simple_differencing=True).fit()
    return lambda: model.params[-1 - _count(order, seasonal) : -1]


def fit_pmdarima_rs(y, order, seasonal):
    model = pmdarima_rs.ARIMA(order, seasonal, with_intercept=_has_mean(order, seasonal)).fit(y)
    return lambda: np.asarray(model.params())[-1 - _count(order, seasonal) : -1]


PEERS = {
    "statsmodels": fit_statsmodels,
    "statsforecast": fit_statsforecast,
    "skforecast": fit_skforecast,
    "rustima": fit_rustima,
    "pmdarima-rs": fit_pmdarima_rs,
}


def label(order, seasonal):
    """Such as (0,1,1)(0,1,1)12."""
    text = f"{order}{seasonal[:3]}{seasonal[3]}" if seasonal[3] else str(order)
    return text.replace(" ", "")


def referee(y, order, seasonal, coefficients):
    """The exact log-likelihood at these coefficients, with the best mean and variance for them.

    It factors the covariance matrix of the differenced series, and so shares no code with any of
    the rivals' filters. Coefficients that are not stationary score minus infinity.
    """
    (p, d, q), (P, D, _, season) = order, seasonal
    ar, ma, seasonal_ar, seasonal_ma = np.split(np.asarray(coefficients), np.cumsum([p, q, P]))
    for lag in [1] * d + [season] * D:
        y = y[lag:] - y[:-lag]

    def product(plain, by_season):
        spaced = np.zeros(len(by_season) * season + 1)
        spaced[:: season or 1] = [1, *by_season]
        return np.convolve([1, *plain], spaced)

    try:
        gamma = arma_acovf(product(-ar, -seasonal_ar), product(ma, seasonal_ma), len(y))
        factor = linalg.cholesky(linalg.toeplitz(gamma), lower=True)
    except (ValueError, linalg.LinAlgError):
        return -np.inf
    errors, ones = linalg.solve_triangular(factor, np.c_[y, np.ones(len(y))], lower=True).T
    if _has_mean(order, seasonal):
        errors = errors - ones * (ones @ errors) / (ones @ ones)
    variance = errors @ errors / len(y)
    return -len(y) / 2 * np.log(2 * np.pi * np.e * variance) - np.log(factor.diagonal()).sum()
