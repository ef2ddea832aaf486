"""Kernels that measure and clean a *window*: the last values of a series before an origin."""

import numpy as np

from skts.forecasters.compilation import helper

_SPIKE, _SHIFT = 8.0, 6.0
"""How many usual changes make a lone value an outlier, and a lasting change a shift."""
_MAX_JUMPS = 3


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

    The last values have only one side, so they are outliers until a third agrees with them.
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
        for stop in range(t + 1, t + 3 if 0 < t < n - 1 else t + 2):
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
    if stop == len(values):  # A return to the usual level, after an outage, is no outlier.
        alike = 0
        for value in values:
            alike += abs(value - values[start]) < 0.4 * size
        if alike > len(values) / 2:
            return False
    earlier, n_earlier = _changes(values[max(start - 12, 0) : start])
    later, n_later = _changes(values[stop : stop + 12])
    return size > _SPIKE * (earlier + later) / max(n_earlier + n_later, 1)


@helper
def remove_shifts(values: np.ndarray, periods: np.ndarray) -> int:
    """Undo sudden changes of level, and return the step at which the present level began.

    Three values confirm a shift, and the earlier values are then brought to the new level. One
    that is soon reversed, such as an outage, is filled like a hole instead. A series that jumps
    often is left alone.
    """
    n, m = len(values), shortest_cycle(periods)
    least = _SHIFT * min(mean_change(values, 1), mean_change(values, m if n > 3 * m else 1))
    jumps, n_jumps = np.empty(_MAX_JUMPS, np.intp), 0
    for t in range(1, n):
        if abs(values[t] - values[t - 1]) > least and not _is_seasonal_jump(values, t, periods):
            if n_jumps == _MAX_JUMPS:
                return 0
            jumps[n_jumps], n_jumps = t, n_jumps + 1
    began, done = 0, 0
    for t in jumps[:n_jumps]:
        if t <= done or not 3 <= t <= n - 3 or _is_seasonal_jump(values, t, periods):
            continue
        jump = values[t] - values[t - 1]
        nearby_change = max(mean_change(values[t - 3 : t], 1), mean_change(values[t : t + 3], 1))
        if abs(jump) <= 3 * nearby_change:
            continue  # Part of a ramp or a swing.
        stop = t + 1
        while stop < n and not _reverses(values, stop, jump, m):
            stop += 1
        if stop == n:
            _relevel(values, began, t, m)
            began = t
        elif stop - t <= n // 4:
            for odd in range(t, stop):
                values[odd] = np.nan
            fill_holes(values, m)
            done = stop
    return began


@helper
def _is_seasonal_jump(values: np.ndarray, t: int, periods: np.ndarray) -> bool:
    """Whether the jump into step ``t`` also happened a cycle earlier or, in the first, later."""
    jump = values[t] - values[t - 1]
    for period in periods:
        other = t - round(period) if t > round(period) else t + round(period)
        if other < len(values) and (values[other] - values[other - 1]) / jump > 0.6:
            return True
    return jump == 0


@helper
def _reverses(values: np.ndarray, t: int, jump: float, period: int) -> bool:
    """Whether step ``t`` takes back most of a jump, other than by its regular fall to 0."""
    if t > period > 1 and values[t] == values[t - period] == 0 != values[t - period - 1]:
        return False
    return (values[t] - values[t - 1]) / jump < -0.5


@helper
def launch(values: np.ndarray) -> int:
    """The step at which a run of opening zeros gives way to regular sales, or else 0."""
    first = 0
    while first < len(values) and values[first] == 0:
        first += 1
    sales = 0
    for t in range(first, len(values) if first >= 8 else 0):
        sales += abs(values[t]) > 0
    return first if sales >= max(5, 0.8 * (len(values) - first)) else 0


@helper
def _relevel(values: np.ndarray, start: int, shift: int, period: int) -> None:
    """Move the values before ``shift``, whose level dates from ``start``, to the level after it."""
    # Like is compared with like: whole cycles, or the same phases of two.
    width = min(max(period, 3), len(values) - shift, shift - start)
    first = shift - period if shift - period >= start and period > width else shift - width
    before, after = mean_of(values[first : first + width]), mean_of(values[shift : shift + width])
    # The season and the noise shrink with a fall, and grow a little with a rise.
    ratio = after / before if after >= 0 and before > 0 else 1.0
    closes = False  # A series that goes down to 0 in each cycle can only have been multiplied.
    for t in range(max(shift - period, 0), shift):
        closes |= values[t] == 0
    ratio = ratio if closes else min(ratio, np.sqrt(ratio), 2.0)
    for t in range(shift):
        values[t] = after + ratio * (values[t] - before)
