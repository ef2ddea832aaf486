"""Choose the seasons' smoothing rates, by how well each cycle is predicted from earlier ones.

Only the shape of a cycle counts. Its level is the inner model's job, and judging that too would
favour seasons that change quickly just to keep up with a trend.

``knots`` holds the nearest knot of each season at each step.
"""

import math

import numpy as np

from skts.adjust.seasons.tracking import CLIP, clip
from skts.compiled.compilation import compiled, helper

_RATES = (0.0, 0.05, 0.1, 0.2, 0.35, 0.6, 0.9)


def choose_rates(y: np.ndarray, knots: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """The smoothing rates with the least loss, found one season at a time."""
    rates = np.full(len(periods), 0.1)
    for season in [*range(len(periods))] * min(len(periods), 2):
        losses = []
        for rate in _RATES:
            rates[season] = rate
            losses.append(round(shape_loss(y, knots, periods, rates, False), 10))
        rates[season] = _RATES[np.argmin(losses)]
    return rates


@compiled
def shape_loss(
    y: np.ndarray, knots: np.ndarray, periods: np.ndarray, rates: np.ndarray, logged: bool
) -> float:
    """How rough the adjusted series is: from step to step, and around the mean of each cycle.

    It is the geometric mean of those two absolute errors, from the third cycle on. If ``y`` is
    ``logged``, they are measured on the original scale.
    """
    adjusted, cycle = _adjust(y, knots, periods, rates), round(periods[0])
    changes, distances, previous = 0.0, 0.0, np.nan
    for start in range(2 * cycle, len(y), cycle):
        total, count, stop = 0.0, 0, min(start + cycle, len(y))
        for t in range(start, stop):
            if not math.isnan(adjusted[t]):
                total, count = total + adjusted[t], count + 1
        for t in range(start, stop):
            if not math.isnan(adjusted[t]):
                distances += _size(adjusted[t] - total / count, y[t], logged)
                changes += (
                    0.0 if math.isnan(previous) else _size(adjusted[t] - previous, y[t], logged)
                )
                previous = adjusted[t]
    return math.sqrt(changes * distances)


@helper
def _size(error: float, value: float, logged: bool) -> float:
    return abs(math.exp(value) - math.exp(value - error)) if logged else abs(error)


@compiled
def _adjust(y: np.ndarray, knots: np.ndarray, periods: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Take out seasons that start as running means, by the recursion of ``tracking``.

    The first value at a knot has a rate of 1, which cancels any average pattern that was taken out
    of ``y``. That pattern was fitted to the values being predicted, so it must not lower the loss.
    """
    shape, level_rate = (len(periods), knots.max() + 1), 1 / periods[0]
    seasons, counts, adjusted = np.zeros(shape), np.zeros(shape), np.empty(len(y))
    total, count = 0.0, 0
    for t in range(len(y)):
        if count < 2 * periods[0] and not math.isnan(y[t]):
            total, count = total + y[t], count + 1
    level, mean, scale, previous, count = total / max(count, 1), 0.0, 0.0, 0.0, 0
    for t in range(len(y)):
        effect = 0.0
        for j in range(len(periods)):
            effect += seasons[j, knots[j, t]]
        adjusted[t] = y[t] - effect + mean
        if math.isnan(y[t]):
            continue
        error, count = y[t] - level - effect, count + 1
        limit = CLIP * scale if count > 2 * periods[0] else np.inf
        level += level_rate * clip(error, limit, previous)
        previous, error = error, clip(error, limit, 0.0)
        scale += max(1 / count, min(level_rate, 1 / 24) / 2) * (abs(error) - scale)
        remaining = (1 - level_rate) * error
        for j in range(len(periods)):
            counts[j, knots[j, t]] += 1
            change = max(rates[j], 1 / counts[j, knots[j, t]]) * remaining
            seasons[j, knots[j, t]] += change
            mean, remaining = mean + change / periods[j], remaining - change
    return adjusted
