"""Kernels that take the seasons and the drivers' effects out of a window."""

import numpy as np

from skts.compiled.compilation import helper
from skts.forecasters.boosted.window import mean_change, mean_of

N_PROFILES = 4
_SLOW, _FAST = 0.08, 0.4
"""The weight of the newest cycle in a slowly and in a quickly changing seasonal profile."""


@helper
def moving_average(values: np.ndarray, width: int) -> np.ndarray:
    """The centred mean of ``width`` values, continued to both ends along its slope."""
    n, half = len(values), width // 2
    last = half + n - width
    means = np.empty(n)
    total = mean_of(values[:width]) * width
    means[half] = total / width
    entering, inner = values[width:], means[half + 1 :]
    for t in range(n - width):
        total += entering[t] - values[t]
        inner[t] = total / width
    reach = min(width, n - width)
    for t in range(half):
        means[t] = means[half] - (half - t) * (means[half + reach] - means[half]) / width
    for t in range(last + 1, n):
        means[t] = means[last] + (t - last) * (means[last] - means[last - reach]) / width
    return means


@helper
def _running_profile(swings: np.ndarray, period: float, gain: float, profile: np.ndarray) -> None:
    """Write, for each step and one more cycle, a fading mean of its phase in earlier cycles."""
    n, m = len(swings), round(period)
    usual = mean_change(swings, m)
    profile[:] = 0.0
    start = m
    for cycle in range(int(n / period), -1, -1):  # Counted back from the end.
        lag = round((cycle + 1) * period) - round(cycle * period)
        stop = n - round((cycle - 1) * period) if cycle else len(profile)
        while start < stop:
            # The first cycles are averaged plainly.
            seen = max(start // m, 1)
            end = min(stop, (seen + 1) * m)
            share, source = max(gain, 1 / seen), max(start - lag, 0)
            limit = (1 + 8 * share) * usual if seen > 3 else np.inf  # One odd cycle counts less.
            new, old, swing = profile[start:end], profile[source:], swings[source:]
            for t in range(min(len(new), len(swing))):
                new[t] = old[t] + share * min(max(swing[t] - old[t], -limit), limit)
            start = end


@helper
def remove_season(values: np.ndarray, period: float, cycle: np.ndarray) -> tuple[float, float]:
    """Subtract a season from ``values``, each step's being estimated from earlier cycles.

    Four profiles compete: slow, fast, smoothed across phases, and in proportion to the level.
    The best is shrunk by its regression coefficient. The rows of ``cycle`` receive the next cycle
    of each profile, and then of the one used.

    Returns the coefficient, and the share of the variance that the season explains.
    """
    n, m = len(values), round(period)
    trend = moving_average(values, m)
    swings, ratios = np.empty(n), np.empty(n)
    floor, lowest = 0.1 * abs(mean_of(trend)), np.inf
    for t in range(n):
        swings[t] = values[t] - trend[t]
        trend[t] = max(trend[t], 0.0) + floor
        ratios[t] = swings[t] / trend[t]
        lowest = min(lowest, values[t])
    profiles = np.empty((N_PROFILES, n + m))
    _running_profile(swings, period, _SLOW, profiles[0])
    _running_profile(swings, period, _FAST, profiles[1])
    _running_profile(moving_average(swings, 2 * (m // 48) + 3), period, _SLOW, profiles[2])
    proportional = floor > 0 and lowest > -floor
    _running_profile(ratios if proportional else swings, period, 2 * _SLOW, profiles[3])
    if proportional:
        for t in range(n + m):
            profiles[3, t] *= trend[min(t, n - 1)]

    first = max(m, n - max(8 * m, 100))
    best, coefficient, explained = 0, 0.0, 0.0
    for k in range(N_PROFILES):
        actual, fitted = swings[first:], profiles[k, first:]
        cross, fitted_squares, squares = 0.0, 1e-300, 1e-300
        for t in range(len(actual)):
            cross += actual[t] * fitted[t]
            fitted_squares += fitted[t] ** 2
            squares += actual[t] ** 2
        slope = min(max(cross / fitted_squares, 0.0), 1.0)
        share = slope * (2 * cross - slope * fitted_squares) / squares
        if share > explained + 1e-9:
            best, coefficient, explained = k, slope, share
    # A fit on few values may be luck.
    evidence = (n - first) * explained / max(1 - explained, 1e-9)
    coefficient *= max(1 - 2 / max(evidence, 1e-9), 0.0) * min((n - first) / min(m, 8), 1.0)
    used = profiles[best]
    for t in range(m):
        used[t] = used[t + m]  # The first cycle has none before it.
        for k in range(N_PROFILES):
            cycle[k, t] = profiles[k, n + t]
        cycle[N_PROFILES, t] = coefficient * used[n + t]
    for t in range(n):
        values[t] -= coefficient * used[t]
    return coefficient, explained


@helper
def regress(values: np.ndarray, drivers: np.ndarray, lag: int) -> np.ndarray:
    """The slopes of ``values`` on each row of ``drivers``, with little weight on large errors.

    Both are taken as changes over ``lag`` steps or, with a lag of 0, from their means.
    """
    k, n = len(drivers), max(len(values) - lag, 0)
    table = np.empty((k + 1, n))
    for i in range(k + 1):
        series = drivers[i] if i < k else values
        later, row, mean = series[lag:], table[i], mean_of(series)
        for t in range(n):
            row[t] = later[t] - (series[t] if lag else mean)
    weights, errors = np.ones(n), table[k].copy()
    slopes = _shrunk_slopes(table, weights)
    for i in range(k):
        for t in range(n):
            errors[t] -= slopes[i] * table[i, t]
    for t in range(n):
        errors[t] = abs(errors[t])
    limit = 1.5 * mean_of(errors) + 1e-300
    for t in range(n):
        weights[t] = limit / max(errors[t], limit) * (0.5 + t / n)
    return _shrunk_slopes(table, weights)


@helper
def _shrunk_slopes(table: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Regress the last row on the others by coordinate descent; a weak slope shrinks to 0."""
    k, n = len(table) - 1, len(weights)
    gram = np.empty((k + 1, k + 1))
    for i in range(k + 1):
        for j in range(i + 1):
            total = 0.0
            for t in range(n):
                total += weights[t] * table[i, t] * table[j, t]
            gram[i, j] = gram[j, i] = total
    slopes = np.zeros(k)
    for _ in range(20):
        unexplained = gram[k, k]
        for i in range(k):
            unexplained -= slopes[i] * gram[i, k]
        noise = max(unexplained, 0.0) / max(n - k, 1)
        for i in range(k):
            cross = gram[i, k]
            for j in range(k):
                cross -= gram[i, j] * slopes[j] * (i != j)
            if n > 3 and gram[i, i] > 1e-9 and cross != 0:
                trust = max(1 - 3 * noise * gram[i, i] / cross / cross, 0.0)
                slopes[i] = trust * cross / gram[i, i] / (1 + 1 / n)
    return slopes
