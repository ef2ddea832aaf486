"""Follow how each season departs from its average pattern, one observation at a time.

With ``y`` the series less its average patterns, and ``d[j]`` the departure of season ``j`` at the
step's position, this is exponential smoothing with several seasons::

    error  = y - level - sum(d)
    level += level_rate * error
    d[j]  += rate[j] * (the error, less what the level and shorter seasons took)

A *jump* is the change of the error from one step to the next. An outlying error is clipped, unless
the error one step or one cycle earlier was as large.

The effect at a step depends on earlier values only, so the adjusted series can be handed to any
forecaster, from any origin. Its forecasts go through the same recursion to give the seasons ahead.
"""

import math
from typing import NamedTuple

import numpy as np

from skts.adjust.seasons.patterns import locate
from skts.adjust.seasons.reversion import MEMORY
from skts.compiled.compilation import compiled, helper

CLIP = 4.0
"""An error moves a season by at most this many mean absolute errors, unless it recurs."""
_CHANCE_CORRELATION = 0.3
"""A rate rises when the errors' correlation with those of the last cycle passes this."""


class SeasonalState(NamedTuple):
    """The state of the recursion. Each two-dimensional array has a row for each season."""

    departures: np.ndarray
    """At each knot; rows are padded to the longest season."""
    last_errors: np.ndarray
    last_jumps: np.ndarray
    """At each knot, the error of the last cycle, and its change from the step before."""
    means: np.ndarray
    """The mean departure of each season, which belongs to the level."""
    covariances: np.ndarray
    variances: np.ndarray
    """For each season: the covariance of jumps with those a cycle earlier, and their variance."""
    level: float
    long_run_level: float
    """A slow mean of the adjusted series."""
    scale: float
    """The recent mean absolute error."""
    error: float
    clipped: float
    """The last error, before and after clipping."""
    n_observed: int

    @classmethod
    def start(cls, n_knots: np.ndarray, scale: float) -> "SeasonalState":
        """The state before any observation."""
        by_knot, by_season = np.zeros((len(n_knots), n_knots.max())), np.zeros(len(n_knots))
        return cls(
            by_knot, by_knot, by_knot, by_season, by_season, by_season, 0.0, 0.0, scale, 0.0, 0.0, 0
        )


@helper
def clip(error: float, limit: float, earlier: float) -> float:
    """Clip an error to ``limit``, or to a larger ``earlier`` error of the same sign."""
    limit = max(limit, abs(earlier)) if earlier * error > 0 else limit
    return min(max(error, -limit), limit)


@helper
def _effect(departures: np.ndarray, season: int, position: float, n_knots: int) -> float:
    before, after, share = locate(position, n_knots)
    return (1 - share) * departures[season, before] + share * departures[season, after]


@helper
def _move(departures: np.ndarray, season: int, position: float, n_knots: int, by: float) -> None:
    before, after, share = locate(position, n_knots)
    departures[season, before] += (1 - share) * by
    departures[season, after] += share * by


@compiled
def track(
    state: SeasonalState,
    y: np.ndarray,
    positions: np.ndarray,
    n_knots: np.ndarray,
    rates: np.ndarray,
    level_rate: float,
) -> tuple[np.ndarray, SeasonalState]:
    """Each season's departure at each step, known before that step, and the state after ``y``."""
    departures, means = state.departures.copy(), state.means.copy()
    last_errors, last_jumps = state.last_errors.copy(), state.last_jumps.copy()
    covariances, variances = state.covariances.copy(), state.variances.copy()
    level, long_run_level, scale, count = (
        state.level,
        state.long_run_level,
        state.scale,
        state.n_observed,
    )
    previous, clipped = state.error, state.clipped
    effects = np.empty(positions.shape)
    for t in range(len(y)):
        error = y[t] - level
        for j in range(len(n_knots)):
            departure = _effect(departures, j, positions[j, t], n_knots[j])
            effects[j, t], error = departure - means[j], error - departure
        if math.isnan(error):
            continue
        count += 1
        if count <= 3:  # Start from the median of three values, in case one is an outlier.
            level += error if count == 1 else clip(error, 0.0, previous)
            long_run_level, previous = level, error * (count == 2)
            continue
        limit = CLIP * scale
        level += max(level_rate, 1 / count) * clip(error, limit, previous)
        long_run_level += max(level_rate / MEMORY, 1 / count) * (
            level + means.sum() - long_run_level
        )
        for j in range(len(n_knots)):
            knot = locate(positions[j, t], n_knots[j])[0]
            limit = max(limit, abs(clip(error, limit, last_errors[j, knot])))
            last_errors[j, knot] = error
        previous, error = error, clip(error, limit, 0.0)
        scale += min(level_rate, 1 / 24) / 2 * (abs(error) - scale)
        if count * level_rate <= 1:  # In the first cycle, only the level learns.
            continue
        # A season has changed if the jumps correlate with those a cycle earlier. The errors
        # themselves would also correlate if only the level had wandered.
        jump, clipped, remaining = error - clipped, error, (1 - level_rate) * error
        for j in range(len(n_knots)):
            knot = locate(positions[j, t], n_knots[j])[0]
            earlier, last_jumps[j, knot] = last_jumps[j, knot], jump
            weight = 1 / max(2 * n_knots[j], 48)
            covariances[j] += weight * (jump * earlier - covariances[j])
            variances[j] += weight * ((jump**2 + earlier**2) / 2 - variances[j])
            correlation = covariances[j] / variances[j] if variances[j] > 0 else 0.0
            change = max(rates[j], correlation - _CHANCE_CORRELATION) * remaining
            _move(departures, j, positions[j, t], n_knots[j], change)
            means[j] += change / n_knots[j]
            remaining -= change
    arrays = departures, last_errors, last_jumps, means, covariances, variances
    return effects, SeasonalState(*arrays, level, long_run_level, scale, previous, clipped, count)


@compiled
def project(
    state: SeasonalState,
    paths: np.ndarray,
    positions: np.ndarray,
    n_knots: np.ndarray,
    rates: np.ndarray,
    level_rate: float,
) -> np.ndarray:
    """The total departure along each path (a row) of the adjusted series."""
    effects, limit = np.zeros(paths.shape), CLIP * state.scale
    for path in range(len(paths)):
        departures, level, mean = state.departures.copy(), state.level, state.means.sum()
        for t in range(paths.shape[1]):
            effects[path, t] = -mean
            for j in range(len(n_knots)):
                effects[path, t] += _effect(departures, j, positions[j, t], n_knots[j])
            error = paths[path, t] - level - mean
            if not math.isfinite(error):
                continue
            level += level_rate * error
            remaining = (1 - level_rate) * clip(error, limit, 0.0)
            for j in range(len(n_knots)):
                _move(departures, j, positions[j, t], n_knots[j], rates[j] * remaining)
                mean += rates[j] * remaining / n_knots[j]
                remaining *= 1 - rates[j]
    return effects
