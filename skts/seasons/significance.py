"""An F test for a season, which a trend or a random walk does not fool."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import fdtrc

from skts.compiled.compilation import compiled, helper
from skts.seasons.classical import ROUNDING, classical
from skts.seasons.periods import estimable_seasons

SIGNIFICANCE = 0.05
_N_PARTS = 12


def supported_seasons(y: np.ndarray, periods: Sequence[float]) -> list[float]:
    """Those of the increasing ``periods`` that the test finds in ``y``, which may hold NaN.

    A season is tested on the means of the shorter one's cycles, so a week must add something to its
    days. A fractional one is tested on the means of twelve parts, as a year on its months.
    """
    found, shorter, known = [], 1.0, np.flatnonzero(~np.isnan(y))
    values = y[known] / (np.abs(y[known]).max() or 1.0)
    for period in estimable_seasons(y, periods):
        n_parts = round(period / shorter)
        n_parts = min(n_parts, _N_PARTS) if period % shorter else n_parts
        parts = ((known + 0.5) * n_parts // period).astype(np.intp)
        counts = np.bincount(parts)
        means = np.bincount(parts, values) / np.where(counts, counts, np.nan)
        bounds, tested = np.array([0, len(means)]), np.array([len(means) >= 2 * n_parts > 2])
        if season_p_values(means, bounds, n_parts, tested)[0] <= SIGNIFICANCE:
            found.append(period)
        shorter = period
    return found


def season_p_values(
    y: np.ndarray, bounds: np.ndarray, period: int, tested: np.ndarray
) -> np.ndarray:
    """For each series, the chance of so strong a pattern with no season; 1 unless it is tested.

    This is the F test of a mean for each phase, in a regression on time and on the value before.
    Those two keep a trend or a random walk from passing for a season. ``y`` is of a size near 1.
    """
    n_signal, n_noise, ratios = _f_ratios(y, bounds, period, tested)
    p_values = fdtrc(n_signal, n_noise, ratios)
    for i in np.isnan(ratios).nonzero()[0]:  # An exact fit, as of a line or a zigzag.
        p_values[i] = np.ptp(classical(y[bounds[i] : bounds[i + 1]], period)[1]) < ROUNDING**0.5
    return p_values


@compiled
def _f_ratios(
    y: np.ndarray, bounds: np.ndarray, period: int, tested: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The degrees of freedom, and F. That is NaN where no season is needed for an exact fit."""
    n_signal, n_noise, ratios = np.zeros(len(tested)), np.zeros(len(tested)), np.zeros(len(tested))
    for i in range(len(tested)):
        n_signal[i] = n_noise[i] = 1.0
        if not tested[i]:
            continue
        own = y[bounds[i] : bounds[i + 1]]
        noise, n_means, n_rows = _unexplained(own, period)
        if n_means > 1 and n_rows > n_means + 2:
            n_signal[i], n_noise[i] = n_means - 1, n_rows - n_means - 2
            without = _unexplained(own, np.intp(1))[0]
            gain = max(without / max(noise, ROUNDING**4) - 1, 0.0)
            exact = without <= n_rows * ROUNDING**2
            ratios[i] = math.nan if exact else gain * n_noise[i] / n_signal[i]
    return n_signal, n_noise, ratios


@helper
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
        for later in range(column + 1, 3 if square > n * ROUNDING**2 else 0):
            slope = 0.0
            for i in range(n):
                slope += table[column, i] * table[later, i] / square
            for i in range(n):
                table[later, i] -= slope * table[column, i]
    for count in counts:
        n_means += 1 if count else 0
    return square, n_means, n
