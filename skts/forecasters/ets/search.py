"""The compiled loop that fits every form to every series, from a guess at its initial state."""

import math

import numpy as np

from skts.compiled.compilation import compiled, helper
from skts.forecasters.ets.form import MULTIPLICATIVE, NONE, THETA
from skts.forecasters.ets.likelihood import ALPHA, START, maximize
from skts.forecasters.ets.patterns import EARLY, OVERALL, RECENT
from skts.forecasters.ets.recursion import horizon_error

_FEW = 12
"""With fewer values than this, Theta shrinks a slope that may be due to chance."""


@compiled
def fit_forms(
    y: np.ndarray,
    bounds: np.ndarray,
    patterns: np.ndarray,
    wanted: np.ndarray,
    relative: np.ndarray,
    trend: np.ndarray,
    seasonal: np.ndarray,
    boxes: np.ndarray,
    fastest: np.ndarray,
    theta: float,
    has_slope: bool,
    horizon: int,
) -> tuple[np.ndarray, ...]:
    """For each series and ``wanted`` form: the results of ``maximize``, and the ``horizon_error``.

    ``patterns`` are those of ``decompose``; ``boxes`` and ``fastest`` have an entry for each form.
    A ``theta`` of 0 is to be estimated. Where there is no fit the loss is infinite, and the state
    is only a guess.
    """
    shape, period = wanted.shape, patterns.shape[3]
    initial, rates = np.zeros((shape[0], shape[1], 2 + period)), np.zeros((shape[0], shape[1], 4))
    losses, sigmas, errors = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    for i in range(shape[0]):
        own = y[bounds[i] : bounds[i + 1]]
        for j in range(shape[1]):
            losses[i, j], scales = math.inf, seasonal[j] == MULTIPLICATIVE
            if not wanted[i, j]:
                continue
            guess = _seasons(patterns[i, seasonal[j]], period if seasonal[j] else 1, trend[j])
            rows, adjusted = _adjusted(own, guess[0], scales)
            _guess_trend(rows, adjusted, trend[j], relative[j], theta, guess)
            if not has_slope:
                guess[0, 1] = guess[1, 1] = 0.0
            for k in range(guess.shape[1]):
                initial[i, j, k] = guess[0, k]
            box, start = boxes[j], boxes[j, START, ALPHA]
            for attempt in range(2):
                if attempt:  # The guessed line falls below zero, so start on the data.
                    guess[0, 0], guess[0, 1] = adjusted[0], guess[0, 1] * (trend[j] == THETA)
                    start = 0.9
                state, found, loss, sigma = maximize(
                    own, guess, box, start, fastest[j], scales, relative[j]
                )
                if loss < math.inf:
                    losses[i, j], sigmas[i, j] = loss, sigma
                    rates[i, j, 0], rates[i, j, 1], rates[i, j, 2], rates[i, j, 3] = found
                    for k in range(len(state)):
                        initial[i, j, k] = state[k]
                    if horizon:
                        errors[i, j] = horizon_error(state, own, found, scales, horizon)
                    break
    return initial, rates, losses, sigmas, errors


@helper
def _seasons(patterns: np.ndarray, period: int, trend: int) -> np.ndarray:
    """The seasons of a guess for ``maximize``. Theta's stay fixed, so it takes the recent ones."""
    guess = np.zeros((2, 2 + period))
    for phase in range(period):
        guess[0, 2 + phase] = patterns[RECENT if trend == THETA else OVERALL, phase]
        if trend != THETA:
            guess[1, 2 + phase] = patterns[EARLY, phase] - patterns[OVERALL, phase]
    return guess


@helper
def _adjusted(y: np.ndarray, state: np.ndarray, scales: bool) -> tuple[np.ndarray, np.ndarray]:
    """The observed rows, and their values without the seasons of a state."""
    rows, values, n, slot = np.empty(len(y)), np.empty(len(y)), 0, 2
    for t in range(len(y)):
        if not math.isnan(y[t]):
            rows[n], values[n] = t, y[t] / state[slot] if scales else y[t] - state[slot]
            n += 1
        slot = slot + 1 if slot + 1 < len(state) else 2
    return rows[:n], values[:n]


@helper
def _guess_trend(
    rows: np.ndarray,
    values: np.ndarray,
    trend: int,
    relative: bool,
    theta: float,
    guess: np.ndarray,
) -> None:
    """Write the level and the slope, above the units in which the search moves them."""
    n, n_early = len(values), min(max(10, 2 * (guess.shape[1] - 2)), len(values))
    # With relative errors, measure the noise at the start, where the initial state acts.
    noise, n_noisy = 0.0, n_early if relative else n
    for t in range(1, n_noisy):
        noise += abs(values[t] - values[t - 1])
    noise /= n_noisy
    mean, level, slope, _ = _line(rows, values, min(n, 3) if trend == THETA else n_early)
    if trend == THETA:
        _, _, unit, credibility = _line(rows, values, n)
        unit *= credibility if not theta and n < _FEW else 1.0
        guess[0, 0], guess[0, 1], guess[1, 1] = mean, unit * (1 - 1 / (theta or 2.0)), unit
    elif trend == NONE:
        guess[0, 0] = mean
    else:
        guess[0, 0], guess[0, 1], guess[1, 1] = level, slope, noise / 3
    guess[1, 0] = noise * math.sqrt(n_noisy) / 2


@helper
def _line(rows: np.ndarray, values: np.ndarray, n: int) -> tuple[float, float, float, float]:
    """The mean of the first ``n`` values; their least-squares line, as its value just before row 0
    and its slope; and the share of that slope to believe, if the values are few.
    """
    middle = mean = product = square = total = 0.0
    for i in range(n):
        middle, mean = middle + rows[i], mean + values[i]
    middle, mean = middle / n, mean / n
    for i in range(n):
        product += (rows[i] - middle) * (values[i] - mean)
        square += (rows[i] - middle) * (rows[i] - middle)
        total += (values[i] - mean) * (values[i] - mean)
    slope, spare, credibility = product / square if square else 0.0, n - 2.0, 0.0
    if spare >= 1 and slope:
        signal = slope * product
        noise = max(total - signal, 0.0) / spare
        credibility = signal / (signal + noise * 100 / (spare * spare * spare))
    return mean, mean - slope * (middle + 1), slope, credibility
