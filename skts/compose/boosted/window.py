"""Kernels that measure and clean a *window*: the last values of a series before an origin."""

import numpy as np

from skts.forecasters.compilation import helper

_SPIKE, _SHIFT = 8.0, 6.0
"""How many usual changes make a lone value an outlier, and a lasting change a shift."""
_MOST_JUMPS = 3


@helper
def shortest_cycle(periods: np.ndarray) -> int:
    """The steps in the first season, or 1 if there is none."""
    return round(periods[0]) if len(periods) else 1


@helper
def mean_of(values: np.ndarray) -> float:
    """The mean, or 0 if there are no values."""
    total = 0.0
    for t in range(len(values)):
        total += values[t]
    return total / max(len(values), 1)


@helper
def median_of(values: np.ndarray) -> float:
    """The median of a few values, which are sorted in place."""
    n = len(values)
    for i in range(1, n):
        value, at = values[i], i
        while at > 0 and values[at - 1] > value:
            values[at] = values[at - 1]
            at -= 1
        values[at] = value
    return (values[n // 2] + values[(n - 1) // 2]) / 2


@helper
def mean_change(values: np.ndarray, lag: int) -> float:
    """The mean absolute change over ``lag`` steps, or 0 if there is none."""
    later, total = values[lag:], 0.0
    for t in range(len(later)):
        total += abs(later[t] - values[t])
    return total / max(len(later), 1)


@helper
def fill_holes(values: np.ndarray, period: int) -> None:
    """Continue across each hole as the cycle before did, or else with the last value."""
    offset = 0.0
    for t in range(1, len(values)):
        if np.isnan(values[t]):
            if period == 1 or t <= period:
                values[t] = values[t - 1]
                continue
            # The gap to the cycle before fades, so that a long hole cannot build up a trend.
            offset = (offset or values[t - 1] - values[t - 1 - period]) * 0.5
            values[t] = values[t - period] + offset
        else:
            offset = 0.0


@helper
def _changes(values: np.ndarray) -> tuple[float, int]:
    """The sum and the number of the changes that are not zero."""
    later, total, count = values[1:], 0.0, 0
    for t in range(len(later)):
        change = abs(later[t] - values[t])
        total += change
        count += change > 0
    return total, count


@helper
def remove_spikes(values: np.ndarray, periods: np.ndarray) -> None:
    """Replace outliers, alone or in pairs, by the mean of the values on both sides.

    The last value has only one side, so it is an outlier until the next one agrees with it.
    """
    n = len(values)
    total, count = _changes(values)
    if count < 8:
        return
    # The least that a spike can be, given that its own changes are part of the total.
    least = _SPIKE * total / (count + 2 * _SPIKE)
    for t in range(n):
        before = values[t - 1 if t else 1]
        if abs(values[t] - before) <= least:
            continue
        for stop in range(t + 1, t + 3 if 0 < t < n - 2 else t + 2):
            after = values[stop] if stop < n else before
            low, high = min(values[t], values[stop - 1]), max(values[t], values[stop - 1])
            size = max(low - max(before, after), min(before, after) - high)
            if size > least and _is_outlier(values, t, stop, size, periods):
                for odd in range(t, stop):
                    values[odd] = (before + after) / 2
                break


@helper
def _is_outlier(
    values: np.ndarray, start: int, stop: int, size: float, periods: np.ndarray
) -> bool:
    """Whether a spike dwarfs the changes around it, and does not come every cycle."""
    for period in periods:
        for other in (start - round(period), start + round(period)):
            if 0 <= other < len(values) and abs(values[other] - values[start]) < 0.6 * size:
                return False
    earlier, n_earlier = _changes(values[max(start - 12, 0) : start])
    later, n_later = _changes(values[stop : stop + 12])
    return size > _SPIKE * (earlier + later) / max(n_earlier + n_later, 1)


@helper
def remove_shifts(values: np.ndarray, periods: np.ndarray) -> None:
    """Bring the values before a sudden, lasting change of level to the level after it.

    Three values confirm a shift. A series that jumps often is left alone: that is its nature.
    """
    n, m = len(values), shortest_cycle(periods)
    usual = min(mean_change(values, 1), mean_change(values, m if n > 3 * m else 1))
    found, n_found, n_jumps = np.empty(_MOST_JUMPS, np.intp), 0, 0
    for t in range(1, n):
        jump = values[t] - values[t - 1]
        if abs(jump) <= _SHIFT * usual:
            continue
        comes_round = False
        for period in periods:
            for other in (t - round(period), t + round(period)):
                if 0 < other < n and (values[other] - values[other - 1]) / jump > 0.6:
                    comes_round = True
        n_jumps += not comes_round
        if n_jumps > _MOST_JUMPS:
            return
        if not comes_round and 3 <= t <= n - 3:
            around = max(mean_change(values[t - 3 : t], 1), mean_change(values[t : t + 3], 1))
            if abs(jump) > 3 * around:
                found[n_found], n_found = t, n_found + 1
    for k in range(n_found):
        t, start, stop = found[k], found[k - 1] if k else 0, found[k + 1] if k + 1 < n_found else n
        # Like is compared with like: whole cycles, or the same phases of two.
        width = min(max(m, 3), stop - t, t - start)
        first = t - m if t - m >= start and m > width else t - width
        before, after = mean_of(values[first : first + width]), mean_of(values[t : t + width])
        # The season and the noise shrink with a fall, and grow a little with a rise.
        ratio = after / before if after >= 0 and before > 0 else 1.0
        ratio = min(ratio, np.sqrt(ratio), 2.0)
        for earlier in range(t):
            values[earlier] = after + ratio * (values[earlier] - before)
