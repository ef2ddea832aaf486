"""Maximum likelihood: where to start, and how to climb."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from skts.forecasters.arima.likelihood import N_CURVATURES, maximize
from skts.forecasters.arima.order import Lags, Order, first_lags
from skts.forecasters.arima.polynomials import FACTOR, STEP, describe
from skts.forecasters.arima.process import Pass, filter_series
from skts.forecasters.arima.regression import ROUNDING, Regression
from skts.forecasters.optimize import advance, begin

TOLERANCE = 1e-6
"""The log-likelihood that a climb may leave ungained."""
_AR_LIMIT = 9.0
"""Keeps partial autocorrelations 3e-8 short of 1."""
_OTHER_STARTS: list[tuple[list[float], ...]] = [
    ([0.9], [-0.95], [], []),
    ([-0.9], [0.95], [], []),
    ([], [-0.95, 0.0], [], []),
    ([], [], [0.9], [-0.9]),
    *(([x, -0.85], [-x, 0.92], [], []) for x in np.cos(np.radians([15, 60, 90, 150]))),
]
"""Partial autocorrelations of the four factors. Rival peaks have an MA root near the unit circle,
mostly with an AR root that nearly cancels it: at +1, at -1, in the season, or a pair at an angle.
These found the most peaks on the M3 series."""
_SCREEN = 1000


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
    starts = _starts(order.lags)
    if len(starts) > 1 and regression.columns is not None:
        starts = _screen(starts, regression.columns[-1:], order)
    peaks = [climb(regression, order, start, TOLERANCE) for start in starts]
    # An earlier peak wins a tie, so that rounding error cannot choose between them.
    least = min(peak.loss for peak in peaks) + 10 * TOLERANCE
    return next(peak.point for peak in peaks if peak.loss <= least)


@lru_cache(maxsize=256)
def _starts(lags: tuple[Lags, ...]) -> list[np.ndarray]:
    """White noise, then those of ``_OTHER_STARTS`` that the model has the lags for."""
    room = [len(some) * (some == first_lags(len(some))) for some in lags]
    starts = [np.zeros(sum(map(len, lags)))]
    for partials in _OTHER_STARTS:
        if all(len(some) <= most for some, most in zip(partials, room)):
            factors = [
                inverse(np.append(some, np.zeros(len(own) - len(some))))
                for inverse, some, own in zip([np.arctanh, np.arcsin] * 2, partials, lags)
            ]
            starts.append(np.concatenate(factors))
    return starts


def _screen(starts: list[np.ndarray], series: np.ndarray, order: Order) -> list[np.ndarray]:
    """On a long series, try the starts on its end, and keep those that find a rival peak."""
    length = max(_SCREEN, 10 * order.furthest_lag)
    if series.shape[1] < 2 * length:
        return starts
    end, limits = series[:, -length:].copy(), _limits(order)
    losses = [maximize(start, limits, order.terms, end, 0, TOLERANCE)[1] for start in starts]
    return [
        start
        for i, (start, loss) in enumerate(zip(starts, losses))
        if not i or (loss < min(losses) + 3 and all(abs(loss - x) > 1e-3 for x in losses[:i]))
    ]


def climb(regression: Regression, order: Order, start: np.ndarray, tolerance: float) -> Peak:
    """The peak of the likelihood above ``start``."""
    if regression.is_exact:
        return Peak(np.zeros(len(start)), regression.n_observed * math.log(ROUNDING))
    if regression.columns is None:
        return _climb_by_filter(regression, order, start, tolerance)
    point, loss = maximize(
        start, _limits(order), order.terms, regression.columns, regression.n_holes, tolerance
    )
    return Peak(point, loss + regression.offset)


def solve(regression: Regression, arma: np.ndarray) -> Solution:
    """Generalised least squares, by the Kalman filter."""
    run = filter_series(arma, regression.order.difference, None, regression.levels)
    white, n = run.whitened(), regression.n_observed
    weights, residuals = np.array([1.0]), white[-1]
    if len(white) > 1:
        products = white[:-1] @ white.T
        weights = np.append(-np.linalg.solve(products[:, :-1], products[:, -1]), 1.0)
        residuals = weights @ white
    variance = max(float(residuals @ residuals) / n, ROUNDING**2)
    loss = (n * math.log(variance) + run.log_determinant) / 2
    return Solution(run, weights, residuals, variance, loss)


@lru_cache(maxsize=1024)
def _limits(order: Order) -> np.ndarray:
    upper = np.where(order.terms[:, FACTOR] % 2, np.inf, _AR_LIMIT)
    return np.array([-upper, upper])


def _climb_by_filter(
    regression: Regression, order: Order, start: np.ndarray, tolerance: float
) -> Peak:
    """``likelihood.maximize`` for a series with many missing values."""

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray, float]:
        arma = describe(point, order.terms)[1]
        if not arma[2, 0] > 0:
            return math.nan, regression.levels[-1] * np.nan, math.nan
        solution = solve(regression, arma)
        return solution.loss, solution.residuals, solution.variance

    search = begin(start, *_limits(order), tolerance)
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
