"""From free parameters to the polynomials and autocovariances of an ARMA process, in lanes.

The process is ``ar(B) w = ma(B) e``, where B steps back in time and e has variance 1. Each side is
a product of a plain and a seasonal factor, and is stored from its leading 1 on.

``terms`` describes the coefficients, one row each, in the order AR, MA, seasonal AR, seasonal MA.
Its columns are ``LAG``, ``FACTOR`` (0 to 3 in that order, so MA factors are odd) and ``RANK``: the
coefficient's place in its factor, or -1 if the parameter is the coefficient itself.
"""

import math

import numpy as np

from skts.compiled.compilation import compiled, helper
from skts.compiled.lanes import WIDTH, LaneArray, Lanes, largest, spread, with_lane, zeros

LAG, FACTOR, RANK = range(3)
STEP = 1e-6
"""The step of the finite differences."""
_LARGEST_VARIANCE = 1e11
"""Beyond this, stacked AR roots near 1 leave too few digits in the likelihood."""


@helper
def coefficients(point: np.ndarray, terms: np.ndarray, first: int) -> LaneArray:
    """The coefficients at ``point`` in lane 0, and after a step in each parameter from ``first``.

    A parameter maps to a partial autocorrelation, so every factor is stationary or invertible
    (Jones, 1980). AR factors use tanh. MA factors use sin, which reaches the unit circle, where the
    maximum often lies.
    """
    values = zeros(len(point))
    for i in range(len(point)):
        rank, is_ma = terms[i, RANK], terms[i, FACTOR] % 2
        value, moved = point[i], point[i] + STEP
        if rank >= 0 and is_ma:
            value, moved = math.sin(value), math.sin(moved)
        elif rank >= 0:
            value, moved = math.tanh(value), math.tanh(moved)
        values[i] = value
        if first <= i < first + WIDTH - 1:
            values[i] = with_lane(values[i], 1 + i - first, moved)
        if rank > 0:
            _reflect(values, i - rank, rank, values[i] * (2 * is_ma - 1), spread(1.0))
    return values


@helper
def _reflect(values: LaneArray, low: int, count: int, partial: Lanes, scale: Lanes) -> None:
    """One step of Levinson's recursion: add ``partial`` times the reversed values, and scale."""
    high = low + count - 1
    while low <= high:
        left, right = values[low], values[high]
        values[low] = (left + partial * right) * scale
        values[high] = (right + partial * left) * scale
        low, high = low + 1, high - 1


@helper
def state_size(terms: np.ndarray) -> int:
    """The length of the state: the degree of ``ar``, or one more than that of ``ma``."""
    ar_degree, ma_length = 0, 1
    for i in range(len(terms)):
        if i + 1 == len(terms) or terms[i + 1, FACTOR] != terms[i, FACTOR]:
            is_ma = terms[i, FACTOR] % 2
            ma_length += is_ma * terms[i, LAG]
            ar_degree += (1 - is_ma) * terms[i, LAG]
    return ar_degree if ar_degree > ma_length else ma_length


@helper
def multiply_out(values: LaneArray, terms: np.ndarray, size: int) -> tuple[LaneArray, LaneArray]:
    """The polynomials ``ar`` and ``ma``, each of length ``size + 1``."""
    ar, ma = zeros(size + 1), zeros(size + 1)
    ar[0] = ma[0] = 1.0
    for i in range(len(terms)):
        product, sign = (ma, 1.0) if terms[i, FACTOR] % 2 else (ar, -1.0)
        product[terms[i, LAG]] += sign * values[i]
        for j in range(i):
            if terms[j, FACTOR] + 2 == terms[i, FACTOR]:
                product[terms[i, LAG] + terms[j, LAG]] += values[i] * values[j]
    return ar, ma


@helper
def find_taps(polynomial: LaneArray, length: int) -> tuple[np.ndarray, int]:
    """The lags whose coefficients matter, and their number. Seasonal polynomials have few."""
    lags, count = np.empty(length, np.intp), 0
    for lag in range(length):
        if not largest(abs(polynomial[lag])) < 1e-13:
            lags[count] = lag
            count += 1
    return lags, count


@helper
def _ar_autocovariances(ar: LaneArray, size: int, length: int) -> LaneArray:
    """The autocovariances of ``ar(B) u = e``; NaN unless that is safely stationary.

    Levinson's recursion runs down to the partial autocorrelations, which give the variance, and
    back up, where the last Yule-Walker equation of each order gives one more lag.
    """
    taps, n_taps = find_taps(ar, size + 1)
    degree, work, variance = taps[n_taps - 1], zeros(size + 1), spread(1.0)
    for lag in range(degree + 1):
        work[lag] = ar[lag]
    stationary = True
    for order in range(degree, 0, -1):
        growth = 1 / (1 - work[order] * work[order])
        stationary &= largest(abs(work[order])) < 1
        variance *= growth
        _reflect(work, 1, order - 1, 0 - work[order], growth)
    gamma = zeros(length)
    gamma[0] = variance if stationary and largest(variance) < _LARGEST_VARIANCE else spread(np.nan)
    for lag in range(1, length):
        total = spread(0.0)
        if lag < degree:
            _reflect(work, 1, lag - 1, work[lag], spread(1.0))
            for j in range(1, lag + 1):
                total -= work[j] * gamma[lag - j]
        else:
            for j in range(1, n_taps):
                total -= ar[taps[j]] * gamma[lag - taps[j]]
        gamma[lag] = total
    return gamma


@helper
def state_covariances(ar: LaneArray, ma: LaneArray, size: int) -> LaneArray:
    """The stationary covariance of ``w`` with each element of the state, and a final 0.

    ``w = ma(B) u`` gives the autocovariances of ``w`` from those of ``u``. Applying ``ar(B)`` to
    them, from lag 0 on, leaves the covariances with the state.
    """
    pure, result = _ar_autocovariances(ar, size, 2 * size), zeros(size + 1)
    taps, n_taps = find_taps(ma, size)
    overlaps = zeros(size)
    for i in range(n_taps):
        for j in range(i + 1):
            overlaps[taps[i] - taps[j]] += ma[taps[i]] * ma[taps[j]]
    overlaps[0] *= 0.5
    taps, n_taps = find_taps(overlaps, size)
    for i in range(n_taps):
        for lag in range(size):
            result[lag] += overlaps[taps[i]] * (pure[lag + taps[i]] + pure[abs(lag - taps[i])])
    taps, n_taps = find_taps(ar, size)
    for lag in range(size - 1, 0, -1):
        for j in range(1, n_taps):
            if taps[j] <= lag:
                result[lag] += ar[taps[j]] * result[lag - taps[j]]
    return result


@compiled
def describe(point: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients at ``point``, and three rows: ``ar``, ``ma`` and ``state_covariances``."""
    size, values = state_size(terms), coefficients(point, terms, len(point))
    ar, ma = multiply_out(values, terms, size)
    covariances = state_covariances(ar, ma, size)
    plain, rows = np.zeros(len(point)), np.zeros((3, size + 1))
    for i in range(len(point)):
        plain[i] = values[i][0]
    for i in range(size + 1):
        rows[0, i], rows[1, i], rows[2, i] = ar[i][0], ma[i][0], covariances[i][0]
    return plain, rows


@compiled
def roots_are_clear(point: np.ndarray, terms: np.ndarray, least: float) -> bool:
    """Whether each factor's roots lie beyond ``least``, by the Schur-Cohn test.

    The lags of each factor must be evenly spaced from 0.
    """
    values = coefficients(point, terms, len(point))
    for i in range(len(point)):
        values[i] = values[i] * ((2 * (terms[i, FACTOR] % 2) - 1) * least ** (terms[i, RANK] + 1.0))
    for i in range(len(point) - 1, -1, -1):
        rank, last = terms[i, RANK], values[i]
        if abs(last[0]) >= 1:
            return False
        _reflect(values, i - rank, rank, 0 - last, 1 / (1 - last * last))
    return True
