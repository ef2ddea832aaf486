"""Kernels that find the level and the drift of a window, once its seasons are out."""

import math
from typing import NamedTuple

import numpy as np

from skts.compiled.compilation import helper
from skts.forecasters.boosted.window import mean_change, mean_of

N_SPANS, N_DRIFTS = 6, 5


class Trend(NamedTuple):
    """*Near* is one step ahead, and *far* is about two thirds of the horizon."""

    levels: np.ndarray
    """Exponentially smoothed, from the shortest memory to the longest."""
    errors: np.ndarray
    """Their recent errors, near and far."""
    near_level: float
    far_level: float
    near_error: float
    far_error: float
    error_growth: float
    """The power of the step by which errors grow."""
    steady_drift: float
    drifts: np.ndarray
    """Other guesses at the change per step."""


@helper
def find_trend(values: np.ndarray, recent: int, spans: np.ndarray, horizon: int) -> Trend:
    """Smooth the ``recent`` values around their steady drift, and blend the best smoothers."""
    n, steady_drift, tail = len(values), _steady_drift(values), np.empty(recent)
    for t in range(recent):
        tail[t] = values[n - recent + t] + steady_drift * (recent - 1 - t)
    lead = max(min((2 * horizon + 2) // 3, recent // 3), 1)
    levels, errors, totals = np.empty(N_SPANS), np.empty((2, N_SPANS)), np.empty(N_SPANS)
    for k in range(N_SPANS):
        levels[k], errors[0, k], errors[1, k] = smooth(tail, spans[k], lead)
        totals[k] = errors[0, k] + errors[1, k]
    near_level, near_error = _best_level(levels, errors[0])
    far_level, total = _best_level(levels, totals)  # Far errors are few, so near ones help.
    far_error = max(total - near_error, 0.0)

    growth = 0.5  # That of a random walk, until the errors show otherwise.
    if lead > 1 and near_error > 0 and far_error > 0:
        measured = min(max(math.log(far_error / near_error) / math.log(lead), 0.0), 1.0)
        growth += (measured - growth) * n / (n + 8 * lead)

    drifts = np.empty(N_DRIFTS)
    for k in range(N_DRIFTS - 1):
        drifts[k] = _drift(values, int(2 * spans[k + 1]) if k else n)
    earlier = far_level - drifts[2] * min(spans[3], n / 2)  # The same growth, as a percentage.
    drifts[-1] = drifts[2] * (min(far_level / earlier, 3.0) if min(earlier, far_level) > 0 else 1.0)
    return Trend(
        levels, errors, near_level, far_level, near_error, far_error, growth, steady_drift, drifts
    )


@helper
def smooth(values: np.ndarray, span: float, lead: int) -> tuple[float, float, float]:
    """Exponential smoothing: the last level, and its recent errors 1 and ``lead`` steps ahead."""
    n = len(values)
    levels, level = np.empty(n), values[0]
    warmup = min(int(span), n)
    for t in range(warmup):
        level += (values[t] - level) / (t + 1)
        levels[t] = level
    gain = 1 / span
    for t in range(warmup, n):
        level = (1 - gain) * level + gain * values[t]
        levels[t] = level
    return level, _recent_error(values, levels, 1), _recent_error(values, levels, lead)


@helper
def _recent_error(values: np.ndarray, levels: np.ndarray, lead: int) -> float:
    """The mean absolute error of levels as forecasts, with weights that rise towards the end."""
    actual, total, weights = values[lead:], 0.0, 1e-300
    for t in range(len(actual)):
        weight = (t + 1.0) ** 2
        total += weight * abs(actual[t] - levels[t])
        weights += weight
    return total / weights


@helper
def _best_level(levels: np.ndarray, errors: np.ndarray) -> tuple[float, float]:
    """The levels and their errors, each averaged with most weight on the smallest errors."""
    least = np.inf
    for error in errors:
        least = min(least, error)
    level, mean_error, weights = 0.0, 0.0, 0.0
    for k in range(len(errors)):
        weight = ((least + 1e-300) / (errors[k] + 1e-300)) ** 12
        level += weight * (levels[k] - levels[0])
        mean_error += weight * errors[k]
        weights += weight
    return levels[0] + level / weights, mean_error / weights


@helper
def _drift(values: np.ndarray, reach: int) -> float:
    """The change per step over the last ``reach`` steps, between means at both ends."""
    n = len(values)
    reach = min(reach, n - 1)
    width = reach // 6 + 1
    start = n - 1 - reach
    rise = mean_of(values[n - width :]) - mean_of(values[start : start + width])
    return rise / max(reach - width + 1, 1)


@helper
def _steady_drift(values: np.ndarray) -> float:
    """The long-run drift, as far as a random walk would not show it and the last values keep it."""
    n, drift = len(values), _drift(values, len(values))
    evidence = (n - 1) * (drift / (mean_change(values, 1) + 1e-150)) ** 2
    if evidence <= 3:
        return 0.0
    sign, noise = math.copysign(1.0, drift), 0.0
    for t in range(max(n - 6, 2), n):
        noise += abs(values[t] - 2 * values[t - 1] + values[t - 2]) / 24
    lately = min(sign * _drift(values, 4) + noise, 1.5 * sign * _drift(values, n // 3 + 1))
    return sign * min(abs(drift), max(lately, 0.0)) * min((1 - 3 / evidence) * (1 + 3 / n), 1.0)
