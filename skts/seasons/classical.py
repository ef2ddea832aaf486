"""Classical seasonal decomposition: a moving mean, and a mean for each phase."""

import math

import numpy as np

from skts.compiled.compilation import compiled, helper

ROUNDING = 1e-12
_FILLING_ROUNDS = 6


def classical(y: np.ndarray, period: int) -> tuple[np.ndarray, np.ndarray]:
    """``trend_and_means`` of an additive season, with no trend for half a season at each end."""
    return trend_and_means(np.array(y), period, False, False)


@compiled
def trend_and_means(
    y: np.ndarray, period: int, multiplicative: bool, to_ends: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The trend, a centred mean over one season; and for each phase, the mean of what it leaves.

    ``y`` is scaled to a size of 1, spans two seasons or more, and may hold NaN. The means are
    shares of the trend if ``multiplicative``, and are not centred. The trend is NaN for half a
    season at each end, unless ``to_ends``.
    """
    trend, means, complete = np.zeros(len(y)), np.zeros(period), True
    for value in y:
        complete = complete and not math.isnan(value)
    # Filling holes needs the seasonal means, and those need the holes filled: so iterate.
    for _ in range(1 if complete else _FILLING_ROUNDS):
        _moving_mean(y if complete else fill(y, means, multiplicative), period, trend)
        _continue_to_ends(trend, period, multiplicative, to_ends)
        for phase in range(period):
            total, count = 0.0, 0
            for t in range(phase, len(y), period):
                rest = detrended(y[t], trend[t], multiplicative)
                if not math.isnan(rest):
                    total, count = total + rest, count + 1
            means[phase] = total / max(count, 1)
    return trend, means


@helper
def detrended(value: float, trend: float, multiplicative: bool) -> float:
    """What the trend leaves of a value, as a share of the trend if ``multiplicative``."""
    return value / trend - 1 if multiplicative else value - trend


@compiled
def fill(y: np.ndarray, means: np.ndarray, multiplicative: bool) -> np.ndarray:
    """Fill holes: interpolate the series without its seasonal means, and put those back."""
    filled, before, earlier = np.zeros(len(y)), -1, 0.0
    for t in range(len(y)):
        if math.isnan(y[t]):
            continue
        season = means[t % len(means)]
        adjusted = y[t] / max(1 + season, ROUNDING) if multiplicative else y[t] - season
        slope = (adjusted - earlier) / (t - before) if before >= 0 else 0.0
        for u in range(before + 1, t + 1):
            filled[u] = adjusted - slope * (t - u)
        before, earlier = t, adjusted
    for t in range(len(y)):
        level, season = filled[t] if t <= before else earlier, means[t % len(means)]
        filled[t] = level * max(1 + season, ROUNDING) if multiplicative else level + season
    return filled


@helper
def _moving_mean(y: np.ndarray, period: int, trend: np.ndarray) -> None:
    """Write the mean over the season around each step that has a whole one."""
    sums, lowest, half = np.zeros(len(y) + 1), y[0], period // 2
    for t in range(len(y)):
        sums[t + 1], lowest = sums[t] + (y[t] - y[0]), min(lowest, y[t])
    for t in range(half, len(y) - half):
        early = sums[t - half + period] - sums[t - half]  # These two differ if the period is even.
        late = sums[t + half + 1] - sums[t + half + 1 - period]
        trend[t] = max(y[0] + (early + late) / (2 * period), lowest)  # Rounding could go lower.


@helper
def _continue_to_ends(trend: np.ndarray, period: int, multiplicative: bool, to_ends: bool) -> None:
    """Write half a season at each end: at the trend's own pace if ``to_ends``, else NaN."""
    half = period // 2
    span = min(period, len(trend) - 2 * half - 1)
    for end, outwards in (half, -1), (len(trend) - 1 - half, 1):
        inner, outer = trend[end - outwards * span], trend[end]
        for step in range(1, half + 1):
            value = outer + (outer - inner) * step / span
            if multiplicative and outer < inner:  # A line could fall below zero.
                value = outer * (outer / inner) ** (step / span)
            trend[end + outwards * step] = value if to_ends else math.nan
