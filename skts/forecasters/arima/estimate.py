"""Maximum likelihood: where to start, and how to climb."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from skts.forecasters.arima.likelihood import N_CURVATURES, maximize
from skts.forecasters.arima.order import Order
from skts.forecasters.arima.polynomials import FACTOR, RANK, STEP, describe
from skts.forecasters.arima.process import Pass, filter_series
from skts.forecasters.arima.regression import ROUNDING, Regression
from skts.forecasters.optimize import advance, begin

TOLERANCE = 1e-6
"""The log-likelihood that a climb may leave ungained."""
_AR_LIMIT = 9.0
"""Keeps partial autocorrelations 3e-8 short of 1."""


class Peak(NamedTuple):
    """A point in the space of free parameters, and its loss."""

    point: np.ndarray
    loss: float


class Solution(NamedTuple):
    """The regression and the variance that are best for given ARMA coefficients."""

    run: Pass
    weights: np.ndarray
    """The combination of ``Regression.levels`` that is the ARIMA process."""
    residuals: np.ndarray
    variance: float
    loss: float


def estimate(regression: Regression, order: Order) -> np.ndarray:
    """The free parameters at the highest peak found."""
    peaks = [climb(regression, order, start, TOLERANCE) for start in starts(order)]
    return min(peaks, key=lambda peak: peak.loss).point


@lru_cache(maxsize=1024)
def starts(order: Order) -> list[np.ndarray]:
    terms = order.terms
    result = [np.zeros(len(terms))]
    ar, ma = (np.flatnonzero((terms[:, FACTOR] == f) & (terms[:, RANK] >= 0)) for f in (0, 1))
    if len(ar) and len(ma):
        for sign in 1, -1:
            start = np.zeros(len(terms))
            start[ar[0]], start[ma[0]] = sign * math.atanh(0.9), -sign * math.asin(0.95)
            result.append(start)
    return result


def climb(regression: Regression, order: Order, start: np.ndarray, tolerance: float) -> Peak:
    """The peak of the likelihood above ``start``."""
    if regression.is_exact:
        return Peak(np.zeros(len(start)), regression.n_observed * math.log(ROUNDING))
    if regression.columns is None:
        return _climb_by_filter(regression, order.terms, start, tolerance)
    point, loss = maximize(
        start, _limits(order), order.terms, regression.columns, regression.n_holes, tolerance
    )
    return Peak(point, loss + regression.offset)


def solve(regression: Regression, arma: np.ndarray) -> Solution:
    """Generalised least squares, by the Kalman filter."""
    run = filter_series(arma, regression.order.difference, None, regression.levels)
    white, weights = run.whitened(), np.ones(len(regression.levels))
    if len(white) > 1:
        products = white[:-1] @ white.T
        weights[:-1] = -np.linalg.solve(products[:, :-1], products[:, -1])
    residuals, n = weights @ white, regression.n_observed
    variance = max(float(residuals @ residuals) / n, ROUNDING**2)
    loss = (n * math.log(variance) + run.log_determinant()) / 2
    return Solution(run, weights, residuals, variance, loss)


@lru_cache(maxsize=1024)
def _limits(order: Order) -> np.ndarray:
    upper = np.where(order.terms[:, FACTOR] % 2, np.inf, _AR_LIMIT)
    return np.array([-upper, upper])


def _climb_by_filter(
    regression: Regression, terms: np.ndarray, start: np.ndarray, tolerance: float
) -> Peak:
    """``likelihood.maximize`` for a series with many missing values."""

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray, float]:
        arma = describe(point, terms)[1]
        if not arma[2, 0] > 0:
            return math.nan, np.full(regression.n_observed, np.nan), math.nan
        solution = solve(regression, arma)
        return solution.loss, solution.residuals, solution.variance

    upper = np.where(terms[:, FACTOR] % 2, np.inf, _AR_LIMIT)
    search = begin(start, -upper, upper, tolerance)
    with np.errstate(invalid="ignore"):
        while search.running:
            loss, residuals, variance = evaluate(search.trial)
            slopes = np.empty((len(start), len(residuals)))
            for i, step in enumerate(STEP * np.eye(len(start))):
                moved_loss, moved, _ = evaluate(search.trial + step)
                search.gradient[i] = (moved_loss - loss) / STEP
                slopes[i] = (moved - residuals) / STEP
            search.curvature[:] = slopes @ slopes.T / variance
            search = advance(search, loss, search.n_evaluations < N_CURVATURES)
    return Peak(search.best, search.value)
