"""Whether a series has grown steadily, and so how far its trend may be continued."""

import numpy as np

from skts.compiled.compilation import compiled, helper

_N_PARTS = 6
_FREE, _MOST = 2.0, 3.0
"""An unsteady series' forecast is free up to the first multiple of its largest size, and never
reaches the second."""


def steady_growth(y: np.ndarray, season: int) -> float:
    """The growth of the logarithm for each step, if a positive series has kept it up to the end.

    That is its slowest growth over a sixth of its length, or 0 if it was ever twice as fast.
    """
    if len(y) < 2 * _N_PARTS:
        return 0.0
    logs = np.log(y)
    least, most, _ = _paces(logs, lag := _lag(len(y), season), 1.0)
    if not most / 2 < least < np.inf:
        return 0.0
    changes = logs[max(lag, 2) :] - logs[: -max(lag, 2)]
    changes = changes[~np.isnan(changes)]
    usual = np.median(changes) if len(changes) else 0.0
    if not usual > 0 or usual - changes[-1] > 4 * np.median(np.abs(changes - usual)) + usual / 20:
        return 0.0  # It has just slowed.
    return least


@compiled
def is_steady(y: np.ndarray, season: int) -> bool:
    """Whether each sixth of a series moves the same way, and its end at half the best pace or more.

    A launch fails at its flat start or at its flat end, and a shift at both.
    """
    lag = _lag(len(y), season)
    sign = 1.0 if y[-1] > y[(len(y) - 1) % lag] else -1.0
    least, most, latest = _paces(y, lag, sign)
    if not least > (0 if len(y) >= 2 * _N_PARTS else 0.8 * most) or latest < most / 2:
        return False
    recent = min(lag * max(len(y) // (2 * _N_PARTS * lag), 3 // lag, 1), len(y) - 1)
    return not sign * (y[-1] - y[-1 - recent]) < most * recent / 4


@compiled
def survey(y: np.ndarray, bounds: np.ndarray, season: int) -> tuple[np.ndarray, ...]:
    """For each series: its largest size, and whether it has no noise or ``is_steady``."""
    size = len(bounds) - 1
    largest, steady = np.zeros(size), np.zeros(size, np.bool_)
    for i in range(size):
        own = y[bounds[i] : bounds[i + 1]]
        for value in own:
            largest[i] = abs(value) if abs(value) > largest[i] else largest[i]
        steady[i] = is_steady(own, season)
        for lag in 1, season:
            steady[i] |= _changes_evenly(own, lag)
    return largest, steady


@compiled
def largest_so_far(largest: np.ndarray, y: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The largest size before each row, from each series' ``largest``, which changes in place."""
    before = np.empty(len(y))
    for i in range(len(largest)):
        for t in range(bounds[i], bounds[i + 1]):
            before[t] = largest[i]
            largest[i] = abs(y[t]) if abs(y[t]) > largest[i] else largest[i]
    return before


@helper
def _changes_evenly(y: np.ndarray, lag: int) -> bool:
    """Whether all changes over ``lag`` steps are the same, but for rounding."""
    least, most = np.inf, -np.inf
    for t in range(lag, len(y)):
        change = y[t] - y[t - lag]
        if not np.isnan(change):
            least, most = min(least, change), max(most, change)
    return 0 <= most - least <= 1e-9 * max(abs(y[0]), abs(y[-1]))


@helper
def _lag(length: int, season: int) -> int:
    return season if length >= 3 * season else 1


@compiled
def _paces(y: np.ndarray, lag: int, sign: float) -> tuple[float, float, float]:
    """The least, greatest and last rise for each step, from one part of a series to the next.

    With a ``sign`` of -1, a fall counts as a rise.
    """
    span = lag * max(len(y) // (_N_PARTS * lag), 1)
    least, most, latest = np.inf, -np.inf, 0.0
    for end in range(len(y), 2 * span - 1, -span):
        total, count = 0.0, 0
        for t in range(end - span, end):
            if not np.isnan(y[t] - y[t - span]):
                total, count = total + (y[t] - y[t - span]), count + 1
        if count:
            pace = sign * total / (count * span)
            latest = pace if least == np.inf else latest
            least, most = min(least, pace), max(most, pace)
    return least, most, latest


def level_off(values: np.ndarray, largest: np.ndarray) -> np.ndarray:
    """Bend the values that go far beyond the largest size, which broadcasts against them."""
    excess = np.abs(values) - _FREE * largest
    if not (far := excess > 0).any():
        return values
    sizes, bent = np.broadcast_to(largest, far.shape)[far], values.copy()
    room = (_MOST - _FREE) * sizes + 1e-300
    bent[far] = np.sign(bent[far]) * (_FREE * sizes + room * np.tanh(excess[far] / room))
    return bent
