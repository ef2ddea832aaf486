"""What follows from given ARMA coefficients: the regression, the variance and the last state."""

import math
from typing import NamedTuple

import numpy as np

from skts.compiled.compilation import compiled, helper
from skts.compiled.optimize import newton_step
from skts.forecasters.arima.kalman import open_filter, run_filter
from skts.forecasters.arima.likelihood import cross_products
from skts.forecasters.arima.order import Order
from skts.forecasters.arima.polynomials import describe
from skts.forecasters.arima.regression import ROUNDING, Regression


class Solution(NamedTuple):
    """A fit at given coefficients. The residuals and the loss are those of the scaled series."""

    coefficients: np.ndarray
    arma: np.ndarray
    slopes: np.ndarray
    sigma: float
    deviation: float
    """The standard deviation of the series less its regression."""
    residuals: np.ndarray
    loss: float
    """NaN if the process is not stationary."""
    state: tuple
    """The fields of the filter's ``State`` after the data."""


def solve(point: np.ndarray, regression: Regression, order: Order) -> Solution:
    """The regression and the variance that are best at these free parameters."""
    data = regression.levels, regression.to_slopes, regression.scale, regression.n_observed
    return Solution._make(least_squares(point, order.terms, order.difference, *data))


@compiled
def least_squares(
    point: np.ndarray,
    terms: np.ndarray,
    difference: np.ndarray,
    levels: np.ndarray,
    to_slopes: np.ndarray,
    scale: float,
    n_observed: int,
) -> tuple:
    """The fields of a ``Solution``: generalised least squares, by the Kalman filter."""
    (coefficients, arma), (rows, n) = describe(point, terms), levels.shape
    first, weights, products = np.zeros(rows), np.zeros(rows), np.zeros((rows, rows))
    for row in range(rows):
        first[row] = levels[row, 0]
    process, means, covariance, diffuse, n_unknown = open_filter(arma, difference, first)
    none = np.zeros((0, 0))
    errors, precisions, log_determinant, n_unknown = run_filter(
        process, means, covariance, diffuse, n_unknown, levels, np.zeros(0, np.intp), none, none,
        0.0,
    )  # fmt: skip
    for row in range(rows):
        for t in range(n):
            errors[row, t] *= math.sqrt(precisions[t])
    cross_products(errors, products)
    newton_step(products, products[rows - 1], np.zeros(rows), weights[: rows - 1])
    weights[rows - 1] = 1.0
    residuals, variance = _combined(weights, errors, 1.0)[0], 0.0
    for residual in residuals:
        variance += residual * residual / n_observed
    variance = ROUNDING**2 if variance < ROUNDING**2 else variance
    loss = (n_observed * math.log(variance) + log_determinant) / 2 if arma[2, 0] > 0 else math.nan
    mean = _combined(weights, means, scale)
    state = process, mean, covariance, diffuse if n_unknown else none, n_unknown
    slopes, sigma = _combined(weights, to_slopes, 1.0)[0], scale * math.sqrt(variance)
    return coefficients, arma, slopes, sigma, scale * _deviation(levels[-1]), residuals, loss, state


@helper
def _combined(weights: np.ndarray, rows: np.ndarray, unit: float) -> np.ndarray:
    """``unit * weights @ rows``, as a row."""
    total = np.zeros((1, rows.shape[1]))
    for row in range(len(rows)):
        for i in range(rows.shape[1]):
            total[0, i] += unit * weights[row] * rows[row, i]
    return total


@helper
def _deviation(values: np.ndarray) -> float:
    count = mean = squares = 0.0
    for value in values:
        if not math.isnan(value):
            count, mean = count + 1, mean + value
    for value in values:
        if not math.isnan(value):
            squares += (value - mean / count) * (value - mean / count)
    return math.sqrt(squares / count)
