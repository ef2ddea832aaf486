"""Kernels that measure and fill a *window*: the last values of a series before an origin."""

import numpy as np

from skts.compiled.compilation import helper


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
        value = values[i]
        for at in range(i):  # An insertion sort with no branch for the processor to guess.
            values[at], value = min(values[at], value), max(values[at], value)
        values[i] = value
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
def launch(values: np.ndarray) -> int:
    """The step at which a run of opening zeros gives way to regular sales, or else 0."""
    first = 0
    while first < len(values) and values[first] == 0:
        first += 1
    sales = 0
    for t in range(first, len(values) if first >= 8 else 0):
        sales += abs(values[t]) > 0
    return first if sales >= max(5, 0.8 * (len(values) - first)) else 0
