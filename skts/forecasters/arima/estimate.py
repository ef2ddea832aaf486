"""Maximum likelihood: where to start, and how to climb."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from skts.compiled.optimize import advance, begin
from skts.forecasters.arima.likelihood import N_CURVATURES, beats, maximize
from skts.forecasters.arima.order import Lags, Order, first_lags
from skts.forecasters.arima.polynomials import FACTOR, STEP
from skts.forecasters.arima.regression import ROUNDING, Regression
from skts.forecasters.arima.solution import solve

TOLERANCE = 1e-6
"""A climb stops when it expects to gain less log-likelihood than this."""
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


def estimate(regression: Regression, order: Order) -> np.ndarray:
    """The free parameters at the highest peak found."""
    starts, columns = starts_of(order.lags), regression.columns
    if len(starts) > 1 and columns is not None and columns.shape[1] >= long_length(order):
        starts = _screen(starts, columns[-1:], order)
    return climb(regression, order, starts, TOLERANCE).point


def long_length(order: Order) -> int:
    """The length from which the starts are first tried on the end of a series."""
    return 2 * max(_SCREEN, 10 * order.furthest_lag)


@lru_cache(maxsize=256)
def starts_of(lags: tuple[Lags, ...]) -> np.ndarray:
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
    return np.array(starts)


def _screen(starts: np.ndarray, series: np.ndarray, order: Order) -> np.ndarray:
    """Try the starts on the end of a series, and keep those that find a rival peak."""
    problem = limits_of(order), order.terms, series[:, -long_length(order) // 2 :].copy()
    losses = [maximize(start[None], *problem, 0, TOLERANCE)[1] for start in starts]
    rivals = [
        not i or (loss < min(losses) + 3 and all(abs(loss - x) > 1e-3 for x in losses[:i]))
        for i, loss in enumerate(losses)
    ]
    return starts[rivals]


def climb(regression: Regression, order: Order, starts: np.ndarray, tolerance: float) -> Peak:
    """The highest of the peaks of the likelihood above the rows of ``starts``."""
    if regression.is_exact:
        return Peak(np.zeros(starts.shape[1]), regression.n_observed * math.log(ROUNDING))
    if regression.columns is None:
        best, *rivals = (_climb_by_filter(regression, order, start, tolerance) for start in starts)
        for rival in rivals:
            best = rival if beats(rival.loss, best.loss, tolerance) else best
        return best
    point, loss = maximize(
        starts, limits_of(order), order.terms, regression.columns, regression.n_holes, tolerance
    )
    return Peak(point, loss + regression.offset)


@lru_cache(maxsize=1024)
def limits_of(order: Order) -> np.ndarray:
    """The lower and the upper bounds of the free parameters."""
    upper = np.where(order.terms[:, FACTOR] % 2, np.inf, _AR_LIMIT)
    return np.array([-upper, upper])


def _climb_by_filter(
    regression: Regression, order: Order, start: np.ndarray, tolerance: float
) -> Peak:
    """``likelihood.maximize`` for a series with many missing values."""

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray, float]:
        solution = solve(point, regression, order)
        return solution.loss, solution.residuals, (solution.sigma / regression.scale) ** 2

    search = begin(start, *limits_of(order), tolerance)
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
