"""The compiled search for the parameters of one model.

A *point* holds seven numbers of order 1, so that one pass in lanes gives the loss and its gradient.
They are alpha, the root of beta's share of its limit, gamma's share of ``1 - alpha``, phi, and
moves of the initial level, slope and seasonal pattern.
"""

import math

import numpy as np

from skts.compiled.compilation import helper
from skts.compiled.lanes import Lanes, spread, with_lane, zeros
from skts.compiled.optimize import Search, advance, begin
from skts.forecasters.ets.recursion import Number, Rates, absorb, expect

ALPHA, BETA, GAMMA, PHI, LEVEL, SLOPE, BLEND = range(7)
SIZE = 7
START, LOWER, UPPER, PRECISION = range(4)
LEAST_SIGMA = 1e-12
"""Smaller errors, in a series scaled to a size of 1, are rounding."""
_STEP = 1e-7
_TOLERANCE = 1e-3
_N_CURVATURES = 4
_ALPHA_POWER = 0.5
"""The prior of alpha is this power of it. Otherwise short series often give an alpha of 0."""


@helper
def _rates(alpha: Number, beta: Number, gamma: Number, phi: Number, fastest: float) -> tuple:
    """The rates for the first four numbers of a point, each of which lies between 0 and 1."""
    return alpha, beta * beta * alpha * fastest, gamma * (1 - alpha), phi


@helper
def _nudged(point: np.ndarray, i: int) -> Lanes:
    return with_lane(spread(point[i]), i + 1, point[i] + _STEP)


@helper
def _loss(
    search: Search, y: np.ndarray, guess: np.ndarray, fastest: float, scales: bool, relative: bool
) -> tuple[float, float]:
    """Minus the log-likelihood less a constant, and sigma. Writes the gradient and curvature."""
    point, period = search.trial, guess.shape[1] - 2
    rates = _rates(
        _nudged(point, ALPHA), _nudged(point, BETA), _nudged(point, GAMMA), _nudged(point, PHI),
        fastest,
    )  # fmt: skip
    level = guess[0, 0] + guess[1, 0] * _nudged(point, LEVEL)
    slope = guess[0, 1] + guess[1, 1] * _nudged(point, SLOPE)
    seasons, products, blend = zeros(period), zeros(SIZE), _nudged(point, BLEND)
    for i in range(period):
        seasons[i] = guess[0, 2 + i] + guess[1, 2 + i] * blend
    squares, logs, ratios, slot, n = spread(0.0), spread(0.0), spread(1.0), 0, 0
    for t in range(len(y)):
        mean, error = expect(level, slope, seasons[slot], rates[3], scales), spread(0.0)
        if (scales or relative) and not mean[0] > 0:
            return math.inf, math.nan
        if not math.isnan(y[t]):
            residual = error = y[t] - mean
            n += 1
            if relative:
                residual, ratios = error / mean, ratios * (mean * (1 / y[t]))
                if n % 32 == 0:  # A logarithm costs more than the rest of the step.
                    logs, ratios = logs + math.log(ratios), spread(1.0)
            squares += residual * residual
            if search.n_evaluations < _N_CURVATURES:
                change = residual - residual[0]
                for i in range(SIZE):
                    products[i] += change * change[i + 1]
        level, slope, seasons[slot] = absorb(level, slope, seasons[slot], error, rates, scales)
        slot = slot + 1 if slot + 1 < period else 0
    variance = squares / n + LEAST_SIGMA**2
    loss = n / 2 * math.log(variance) + logs + math.log(ratios)
    for i in range(SIZE):
        free = search.lower[i] < search.upper[i]
        search.gradient[i] = (loss[i + 1] - loss[0]) / _STEP if free else 0.0
        for j in range(SIZE):
            search.curvature[i, j] = products[i][j + 1] / (_STEP**2 * variance[0]) if free else 0.0
    return loss[0], math.sqrt(variance[0])


@helper
def _prior(search: Search, box: np.ndarray) -> float:
    """Minus the log-density of the priors, whose gradient and curvature it adds to the loss's."""
    alpha = search.trial[ALPHA]
    cost = -_ALPHA_POWER * math.log(alpha)
    search.gradient[ALPHA] -= _ALPHA_POWER / alpha
    search.curvature[ALPHA, ALPHA] += _ALPHA_POWER / (alpha * alpha)
    for i in range(SIZE):
        distance = search.trial[i] - box[START, i]
        cost += box[PRECISION, i] * distance * distance / 2
        search.gradient[i] += box[PRECISION, i] * distance
        search.curvature[i, i] += box[PRECISION, i]
    return cost


@helper
def maximize(
    y: np.ndarray,
    guess: np.ndarray,
    box: np.ndarray,
    alpha: float,
    fastest: float,
    scales: bool,
    relative: bool,
) -> tuple[np.ndarray, Rates, float, float]:
    """The most probable initial state and rates, their loss, and the root mean squared residual.

    ``guess`` holds an initial state, and under it the units in which the last three
    numbers of a point move it. ``box`` has a column for each number of a point: where it starts,
    its bounds, and the precision of a normal prior around the start; but ``alpha`` is where that
    rate starts. The loss is infinite if a multiplicative model's mean is not positive at the start.
    """
    start = np.zeros(SIZE)
    for i in range(SIZE):
        start[i] = alpha if i == ALPHA else box[START, i]
    search = begin(start, box[LOWER], box[UPPER], _TOLERANCE)
    best_loss, best_sigma = math.inf, math.nan
    while search.running:
        loss, sigma = _loss(search, y, guess, fastest, scales, relative)
        before, steep = search.value, search.n_evaluations < _N_CURVATURES
        search = advance(search, loss + _prior(search, box), steep)
        if search.value < before:
            best_loss, best_sigma = loss, sigma
    point, state = search.best, np.empty(guess.shape[1])
    for i in range(len(state)):
        state[i] = guess[0, i] + guess[1, i] * point[LEVEL + i if i < 2 else BLEND]
    rates = _rates(point[ALPHA], point[BETA], point[GAMMA], point[PHI], fastest)
    return state, rates, best_loss, best_sigma
