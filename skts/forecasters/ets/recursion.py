"""The compiled recursion of exponential smoothing, with its forecasts, variances and paths.

With ``base = level + phi * slope`` and the one-step error ``e``, a step is::

    additive season                     multiplicative season
    mean   = base + season              mean   = base * season
    level  = base + alpha * e           level  = base + alpha * e / season
    slope  = phi * slope + beta * e     slope  = phi * slope + beta * e / season
    season = season + gamma * e         season = season + gamma * e / level

See Hyndman, Koehler, Ord and Snyder (2008), chapter 2. The last line divides by the new level, as
Winters (1960) and statsmodels do. A missing value has ``e = 0``. A model with no trend has a slope
and a beta of 0, and one with no season has additive seasons and a gamma of 0.

``rates`` is ``(alpha, beta, gamma, phi)``. A *state* is an array of the level, the slope, and the
season of each coming step.
"""

import math
from typing import TypeVar

import numpy as np

from skts.compiled.compilation import compiled, helper
from skts.compiled.lanes import Lanes

Rates = tuple[float, float, float, float]
Number = TypeVar("Number", float, Lanes)


@helper
def expect(level: Number, slope: Number, season: Number, phi: Number, scales: bool) -> Number:
    """The mean of the next step; ``scales`` says that the season is multiplicative."""
    base = level + phi * slope
    return base * season if scales else base + season


@helper
def absorb(
    level: Number, slope: Number, season: Number, error: Number, rates: tuple, scales: bool
) -> tuple:
    """The level, slope and season after an error. The numbers may be floats or lanes."""
    alpha, beta, gamma, phi = rates
    adjusted = error / season if scales else error
    level = level + phi * slope + alpha * adjusted
    season = season + gamma * (error / level if scales else error)
    return level, phi * slope + beta * adjusted, season


@helper
def _step(state: np.ndarray, slot: int, mean: float, y: float, rates: Rates, scales: bool) -> None:
    error = 0.0 if math.isnan(y) else y - mean
    state[0], state[1], season = absorb(state[0], state[1], state[slot], error, rates, scales)
    # A factor must stay positive, even if a series that was positive does not.
    if not scales or (y > 0 and state[0] > 0 and season > 0):
        state[slot] = season


@helper
def _next(slot: int, state: np.ndarray) -> int:
    return slot + 1 if slot + 1 < len(state) else 2


@helper
def _rates(row: np.ndarray) -> Rates:
    return row[0], row[1], row[2], row[3]


@compiled
def run(
    states: np.ndarray,
    rates: np.ndarray,
    scales: np.ndarray,
    weights: np.ndarray,
    units: np.ndarray,
    y: np.ndarray,
    firsts: np.ndarray,
    edges: np.ndarray,
    origins: np.ndarray,
    reach: int,
) -> np.ndarray:
    """Filter stretches of ``y``; return the states at each origin, with ``reach`` seasons.

    Stretch i starts at row ``firsts[i]``, counts in ``units[i]``, and holds the origins from
    ``edges[i]`` to ``edges[i + 1]``. ``states`` (used as work space), ``rates`` and ``weights``
    have a row for each stretch and a column for each form. Models with no weight are skipped.
    """
    result = np.zeros((len(origins), len(scales), 2 + reach))
    for i in range(len(firsts)):
        for j in range(len(scales)):
            state, own, slot, done = states[i, j], _rates(rates[i, j]), 2, firsts[i]
            for row in range(edges[i], edges[i + 1] if weights[i, j] else 0):
                for t in range(done, origins[row]):
                    mean = expect(state[0], state[1], state[slot], own[3], scales[j])
                    _step(state, slot, mean, y[t] / units[i], own, scales[j])
                    slot = _next(slot, state)
                result[row, j, 0], result[row, j, 1] = state[0], state[1]
                done, coming = origins[row], slot
                for column in range(2, 2 + reach):
                    result[row, j, column], coming = state[coming], _next(coming, state)
    return result


@compiled
def project(
    states: np.ndarray, rates: np.ndarray, scales: np.ndarray, weights: np.ndarray, horizon: int
) -> np.ndarray:
    """For each row of states, the weighted sum of their paths with no errors."""
    result = np.zeros((len(states), horizon))
    for row in range(len(states)):
        for j in range(len(scales)):
            state, phi = states[row, j], rates[row, j, 3]
            level, slope, slot = state[0], state[1], 2
            for step in range(horizon if weights[row, j] else 0):
                mean = expect(level, slope, state[slot], phi, scales[j])
                result[row, step] += weights[row, j] * mean
                level, slope, slot = level + phi * slope, phi * slope, _next(slot, state)
    return result


@compiled
def walk(
    states: np.ndarray, rates: np.ndarray, scales: bool, relative: bool, shocks: np.ndarray
) -> np.ndarray:
    """A path from each state for each row of errors, as shares of the mean if ``relative``."""
    paths = np.empty((len(states), shocks.shape[0], shocks.shape[1]))
    state, own = np.empty(states.shape[1]), _rates(rates)
    for row in range(len(states)):
        for path in range(len(shocks)):
            for column in range(len(state)):
                state[column] = states[row, column]
            slot = 2
            for step in range(shocks.shape[1]):
                mean = expect(state[0], state[1], state[slot], own[3], scales)
                y = paths[row, path, step] = mean + shocks[path, step] * (mean if relative else 1.0)
                _step(state, slot, mean, y, own, scales)
                slot = _next(slot, state)
    return paths


@compiled
def variances(
    states: np.ndarray,
    rates: np.ndarray,
    scales: bool,
    relative: bool,
    slope_variance: np.ndarray,
    horizon: int,
) -> np.ndarray:
    """The variance of each step's forecast error, over sigma². Each state has its own rates.

    It carries forward the covariances of the level (l), the slope (b) and each season (s). That is
    exact for an additive model, and right to first order in sigma for a multiplicative one.
    ``slope_variance`` is the doubt about the slope at the origin, in units of one error's variance.
    Relative errors keep at least their size at the origin, so that the interval of a falling
    forecast does not narrow.
    """
    period = states.shape[1] - 2
    result = np.empty((len(states), horizon))
    ls, bs, ss = np.zeros(period), np.zeros(period), np.zeros(period)
    for row in range(len(states)):
        alpha, beta, gamma, phi = _rates(rates[row])
        kept, gathered = 1.0, 0.0  # What one season does to a slope, and to the level through it.
        for _ in range(period):
            kept *= phi
            gathered += kept
        level, slope = states[row, 0], states[row, 1]
        ll, lb, bb = 0.0, 0.0, slope_variance[row] * (level * level if relative else 1.0)
        for step in range(horizon):
            i = step % period
            if step < period:
                ls[i] = bs[i] = ss[i] = 0.0
            season = states[row, 2 + i]
            base = max(level + phi * slope, states[row, 0])
            error = expect(base, 0.0, season, phi, scales) ** 2 if relative else 1.0
            level, slope = level + phi * slope, phi * slope
            ll, lb, bb = ll + phi * (2 * lb + phi * bb), phi * (lb + phi * bb), phi * phi * bb
            ls[i], bs[i] = ls[i] + gathered * bs[i], kept * bs[i]
            by_l, by_s = (season, base) if scales else (1.0, 1.0)
            result[row, step] = error + by_l * (by_l * ll + 2 * by_s * ls[i]) + by_s * by_s * ss[i]
            to_l, to_b, to_s = alpha / by_l, beta / by_l, gamma / by_s if by_s > 0 else 0.0
            ll += error * to_l * to_l
            lb += error * to_l * to_b
            bb += error * to_b * to_b
            ls[i] += error * to_l * to_s
            bs[i] += error * to_b * to_s
            ss[i] += error * to_s * to_s
    return result


@helper
def horizon_error(
    state: np.ndarray, y: np.ndarray, rates: Rates, scales: bool, horizon: int
) -> float:
    """The total absolute error of forecasts of ``horizon`` steps, from origins all along ``y``.

    ``state`` is used as work space.
    """
    total, slot, stride = 0.0, 2, 1 + horizon // 3
    for t in range(len(y)):
        if t % stride == 0:
            level, slope, coming = state[0], state[1], slot
            for ahead in range(t, min(t + horizon, len(y))):
                error = y[ahead] - expect(level, slope, state[coming], rates[3], scales)
                total += 0.0 if math.isnan(error) else abs(error)
                slope *= rates[3]
                level, coming = level + slope, _next(coming, state)
        mean = expect(state[0], state[1], state[slot], rates[3], scales)
        _step(state, slot, mean, y[t], rates, scales)
        slot = _next(slot, state)
    return total
