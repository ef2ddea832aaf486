"""A test for a season that holds its level on trends and random walks."""

import math

import numpy as np
from scipy.special import fdtrc

from skts.forecasters.compilation import compiled
from skts.forecasters.seasonal import classical

_ROUNDING = 1e-12


def season_p_value(y: np.ndarray, period: int) -> float:
    """The chance of so strong a pattern in a series with no season. ``y`` is of a size near 1.

    This is the F test of a mean for each phase, in a regression on time and on the value before.
    Those two keep a trend or a random walk from passing for a season.
    """
    noise, n_means, n_rows = _unexplained(y, period)
    n_signal, n_noise = n_means - 1, n_rows - n_means - 2
    if min(n_signal, n_noise) < 1:
        return 1.0
    if (without := _unexplained(y, 1)[0]) <= n_rows * _ROUNDING**2:  # A line, or a zigzag.
        return float(np.ptp(classical(y, period)[1]) < _ROUNDING**0.5)
    gain = max(without / max(noise, _ROUNDING**4) - 1, 0)
    return float(fdtrc(n_signal, n_noise, gain * n_noise / n_signal))


@compiled
def _unexplained(y: np.ndarray, period: int) -> tuple[float, int, int]:
    """The residual sum of squares of that regression, its number of means, and its rows."""
    table, phases = np.zeros((3, len(y))), np.zeros(len(y), np.intp)  # Time, value before, value.
    sums, counts, before, n = np.zeros((3, period)), np.zeros(period), math.nan, 0
    for t in range(len(y)):
        if not math.isnan(y[t] + before):
            table[0, n], table[1, n], table[2, n], phases[n] = t / len(y), before, y[t], t % period
            for column in range(3):
                sums[column, t % period] += table[column, n]
            counts[t % period] += 1
            n += 1
        before = before if math.isnan(y[t]) else y[t]
    square, n_means = 0.0, 0
    for column in range(3):
        for i in range(n):
            table[column, i] -= sums[column, phases[i]] / counts[phases[i]]
    for column in range(3):  # Gram-Schmidt: take each column out of the later ones.
        square = 0.0
        for i in range(n):
            square += table[column, i] * table[column, i]
        for later in range(column + 1, 3 if square > n * _ROUNDING**2 else 0):
            slope = 0.0
            for i in range(n):
                slope += table[column, i] * table[later, i] / square
            for i in range(n):
                table[later, i] -= slope * table[column, i]
    for count in counts:
        n_means += 1 if count else 0
    return square, n_means, n
