"""Fit one order to each series of a panel; those that are complete, in one compiled loop."""

import math
from collections.abc import Callable

import numpy as np

from skts.compiled.compilation import compiled
from skts.forecasters.arima.estimate import TOLERANCE, limits_of, long_length, starts_of
from skts.forecasters.arima.kalman import State
from skts.forecasters.arima.likelihood import maximize
from skts.forecasters.arima.model import Model
from skts.forecasters.arima.order import Order
from skts.forecasters.arima.regression import (
    ROUNDING,
    check_work_space,
    differences,
    orthogonal,
    scaled,
    standardized,
)
from skts.forecasters.arima.solution import least_squares
from skts.history import Data, Segment

Fit = tuple[Model, State]


def fit_each(data: Data, order: Order, fit_alone: Callable[[Segment, Order], Fit]) -> list[Fit]:
    """``fit_alone`` takes a series that has holes, is long, or may be too short."""
    design, bounds = order.design(data), data.bounds
    least, most = order.least_length(len(design)), long_length(order)
    check_work_space(len(design), min(len(data), most))
    search = starts_of(order.lags), limits_of(order), order.terms
    series = np.array(data.y), design, np.array(bounds), least, most
    found = {
        i: Model.of(solution, order, kept.tolist(), n_observed, scale)
        for i, solution, kept, n_observed, scale in _fit_complete(
            *series, *search, order.difference_lags, order.difference
        )
    }
    return [found.get(i) or fit_alone(data.segment(i), order) for i in range(len(bounds) - 1)]


@compiled
def _fit_complete(
    y: np.ndarray,
    design: np.ndarray,
    bounds: np.ndarray,
    least: int,
    most: int,
    starts: np.ndarray,
    limits: np.ndarray,
    terms: np.ndarray,
    lags: np.ndarray,
    difference: np.ndarray,
) -> list[tuple]:
    """The steps of ``Regression``, ``estimate`` and ``solve``, for series of these lengths."""
    fits = []
    for i in range(len(bounds) - 1):
        suits = least <= bounds[i + 1] - bounds[i] < most
        for t in range(bounds[i], bounds[i + 1] if suits else 0):
            suits = suits and not math.isnan(y[t])
        if not suits:
            continue
        levels, sizes = scaled(y, design, bounds[i], bounds[i + 1])
        changes = differences(levels, lags)
        kept, levels, changes, to_slopes, spread = orthogonal(levels, sizes, changes)
        point, n = starts[0], changes.shape[1]
        if spread > ROUNDING:
            columns = standardized(changes, spread)
            point = maximize(starts, limits, terms, columns, np.intp(0), TOLERANCE)[0]
        solution = least_squares(point, terms, difference, levels, to_slopes, sizes[-1], n)
        fits.append((i, solution, kept, n, sizes[-1]))
    return fits
