"""The kernel that works out what all targets of one origin share."""

import math
from typing import NamedTuple

import numpy as np

from skts.compiled.compilation import helper
from skts.forecasters.boosted.decomposition import N_PROFILES, regress, remove_season
from skts.forecasters.boosted.trend import N_SPANS, Trend, find_trend
from skts.forecasters.boosted.window import (
    mean_change,
    mean_of,
    median_of,
    shortest_cycle,
)

LAGS = (2, 3, 4, 6)
N_LEVELS = N_SPANS + len(LAGS) + 2


class WindowSettings(NamedTuple):
    """What the kernel needs to know besides the data."""

    periods: np.ndarray
    """The lengths of the seasons, shortest first; they need not be whole."""
    spans: np.ndarray
    """The memories of the smoothed levels, from 1 step up."""
    context: int
    """The length of a window."""
    horizon: int


class Effects(NamedTuple):
    """How a window depends on its drivers."""

    slopes: np.ndarray
    """From a regression of the changes. The baseline uses these."""
    level_slopes: np.ndarray
    late_means: np.ndarray
    means: np.ndarray
    lag: int
    """The steps between values that are compared: a season, or 1."""


class Summary(NamedTuple):
    """A window, decomposed."""

    plain: np.ndarray
    """The values without the drivers' effect."""
    adjusted: np.ndarray
    """Without the seasons either."""
    effects: Effects
    cycles: np.ndarray
    """For each season, the next cycle of each of its profiles."""
    trend: Trend
    levels: np.ndarray
    """Guesses at the level; the last is the mean of the window."""
    unit: float
    near_error: float
    change: float
    """The mean absolute change over a season, by which errors are commonly scaled."""
    size: float
    traits: np.ndarray


@helper
def n_shared_traits(n_seasons: int) -> int:
    """The length of ``Summary.traits``."""
    return 10 + 2 * N_SPANS + 3 * n_seasons


@helper
def log_ratio(size: float, unit: float) -> float:
    """A size in units, on a bounded logarithmic scale."""
    return math.log(min(size / unit, 1e4) + 0.05)


@helper
def summarise(values: np.ndarray, drivers: np.ndarray, settings: WindowSettings) -> Summary:
    """Decompose a window that has no holes."""
    periods, spans = settings.periods, settings.spans
    n, m = len(values), shortest_cycle(periods)
    recent, late = min(n, max(int(3 * spans[-1]), 48)), min(n, int(spans[3]) + 1)

    plain = values.copy()
    effects = _remove_effects(plain, drivers, periods, late)
    adjusted, strengths = plain.copy(), np.zeros((len(periods), 2))
    cycles = np.zeros((len(periods), N_PROFILES + 1, round(periods[-1]) if len(periods) else 0))
    for s in range(len(periods)):
        if n > periods[s] + 1:
            is_covered = _is_covered_by_next(plain, periods, s)
            target = adjusted.copy() if is_covered else adjusted
            strengths[s, 0], strengths[s, 1] = remove_season(target, periods[s], cycles[s])
            for t in range(cycles.shape[2] * is_covered):
                cycles[s, N_PROFILES, t] = 0.0
    trend = find_trend(adjusted, recent, spans, settings.horizon)

    change, size = mean_change(plain, m if n > 2 * m else 1), abs(mean_of(values[n - recent :]))
    unit = 0.45 * (trend.near_error + trend.far_error) + 0.1 * min(change, mean_change(plain, 1))
    near_error = max(trend.near_error, unit / 10)
    if unit <= 1e-9 * size + 1e-30:  # A constant is believed more the longer it has lasted.
        unit = near_error = change = (0.15 * size / n if size else 1.0) / n

    zeros, late_zeros, idle, above, rises = 0, 0, 0, 0, 0
    for t in range(n - recent, n):
        zeros += values[t] == 0
        late_zeros += values[t] == 0 and t >= n - late
        idle = idle + 1 if values[t] == 0 else 0
        above += adjusted[t] > trend.levels[-1] + 1e-6 * unit
        rises += adjusted[t] > adjusted[max(t - 1, 0)] + 1e-6 * unit
    traits = np.empty(n_shared_traits(len(periods)))
    at = put(
        traits,
        0,
        (
            zeros / recent,
            late_zeros / min(late, recent),
            above / recent,
            rises / recent,
        ),
    )
    at = put(
        traits,
        at,
        (math.log1p(idle), math.log1p(min(n, 2 * recent)), math.log(unit)),
    )
    latest_change = mean_change(adjusted[max(n - 5, 0) :], 1)
    for other in (change, latest_change, mean_change(adjusted[max(n - 2 * late, 0) :], 1)):
        at = put(traits, at, (log_ratio(other, unit),))
    for k in range(N_SPANS):
        at = put(
            traits, at, (log_ratio(trend.errors[0, k], unit), log_ratio(trend.errors[1, k], unit))
        )
    for s in range(len(periods)):
        lag = round(periods[s])
        cycle_change = log_ratio(mean_change(plain[max(n - 3 * lag, 0) :], lag), unit)
        at = put(traits, at, (strengths[s, 0], -math.log(1.001 - strengths[s, 1]), cycle_change))

    levels, change = _levels(adjusted, trend.levels, recent), max(change, unit / 3)
    return Summary(
        plain, adjusted, effects, cycles, trend, levels, unit, near_error, change, size, traits
    )


@helper
def put(row: np.ndarray, at: int, features: tuple[float, ...]) -> int:
    """Write features from column ``at`` on, and return the column after them."""
    for k in range(len(features)):
        row[at + k] = features[k]
    return at + len(features)


@helper
def _is_covered_by_next(values: np.ndarray, periods: np.ndarray, season: int) -> bool:
    """Whether the next season holds this one and repeats much better, as an office's week does."""
    if season + 1 == len(periods) or periods[season + 1] % periods[season]:
        return False
    short, long = round(periods[season]), round(periods[season + 1])
    if len(values) < 1.5 * long:
        return False
    return mean_change(values, long) < 0.3 * mean_change(values, short)


@helper
def _remove_effects(
    values: np.ndarray, drivers: np.ndarray, periods: np.ndarray, late: int
) -> Effects:
    """Subtract the drivers' effect from ``values``."""
    n, k, m = len(values), len(drivers), shortest_cycle(periods)
    lag = m if m > 1 and m == periods[0] and 3 * m < n else 1
    late_means, means = np.empty(k), np.empty(k)
    if not k:
        return Effects(means, means, means, means, lag)
    slopes, level_slopes = regress(values, drivers, lag), regress(values, drivers, 0)
    for i in range(k):
        late_means[i], means[i] = mean_of(drivers[i, n - late :]), mean_of(drivers[i])
        for t in range(n):
            values[t] -= slopes[i] * drivers[i, t]
    return Effects(slopes, level_slopes, late_means, means, lag)


@helper
def _levels(values: np.ndarray, smoothed: np.ndarray, recent: int) -> np.ndarray:
    """The smoothed levels, some late values, a recent median, and the mean."""
    n, levels, stride = len(values), np.empty(N_LEVELS), recent // 48 + 1
    for k in range(N_SPANS):
        levels[k] = smoothed[k]
    for k in range(len(LAGS)):
        levels[N_SPANS + k] = values[max(n - LAGS[k], 0)]
    some = np.empty(min(15, (recent - 1) // stride + 1))
    for k in range(len(some)):
        some[k] = values[n - 1 - k * stride]
    levels[-2], levels[-1] = median_of(some), mean_of(values)
    return levels
