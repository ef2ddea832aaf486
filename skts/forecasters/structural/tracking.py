"""The causal filter that follows a series: it ignores a spike, and follows a step of any size.

It is the filter of ``kalman.py`` with three additions. A surprise counts as noise of a larger
variance (Masreliez and Martin, 1977). The size of the errors is tracked. And the likeliest recent
jump of the level is watched through its *signature*, the part of a unit jump that the states have
not absorbed yet (Willsky and Jones, 1976), and is adopted once the odds favour it.
"""

import math
from typing import NamedTuple

import numpy as np

from skts.compiled.compilation import compiled, helper
from skts.forecasters.structural.kalman import (
    DIFFUSE,
    Covariance,
    System,
    Vector,
    add_outer,
    first_covariance,
    next_covariance,
    next_vector,
    observe,
    read_system,
)

SURPRISE = 2.5
"""The standard deviations beyond which an error loses weight."""
_GROSS = 6.0
"""A larger error that the states follow counts as a jump in the regression."""
_OUTLIER_RATE = 0.03
_JUMP_RATE = 6e-4
"""The prior chance of a jump in a step of daily data."""
_MOST_EVIDENCE = 4.0
"""The most that one value multiplies the odds of a jump by, since outliers come in runs."""
_ADOPTED = 3.0
"""The odds at which a jump is taken as a fact."""
_MOVING = 0.09
"""Like the rate of outliers, for a large error that follows one of the same sign."""
_MEMORY = 30.0
"""The steps of daily data over which the size of the errors is averaged."""
_RETURN = 0.1
"""The chance that a jump is undone, just after it was adopted."""
_SURE_DRIFT = 6.0
"""The t statistic at which half of a daily drift goes on. A weaker one is often a season, so it
falls after the first year."""
_EVEN = 0.2
"""Keeps the weight of a calm stretch finite."""
_CALMEST = 1e-3
"""The least variance of the errors, as a share of the fitted one."""


class Habits(NamedTuple):
    """How the filter treats each series. Sizes are in standard deviations of the fit."""

    systems: np.ndarray
    drift: np.ndarray
    drift_variance: np.ndarray
    drift_decay: np.ndarray
    """How much of the steady drift is left after each step of a forecast."""
    bend: np.ndarray
    """How fast growth slows as it goes on, so that logarithms do not explode."""
    tolerance: np.ndarray
    """The standard deviations up to which the states follow an error in full."""
    n_fitted: np.ndarray
    activity: np.ndarray
    """The share of values that are not 0. A rare sale is large, and yet no surprise."""


class Residuals(NamedTuple):
    """Series laid end to end."""

    values: np.ndarray
    loading: np.ndarray
    slots: np.ndarray
    bounds: np.ndarray


class Track(NamedTuple):
    """What the filter saw at each row, and what it forecast from each origin."""

    errors: np.ndarray
    """One step ahead."""
    spreads: np.ndarray
    """Their expected variance; 0 where there is no error."""
    deviations: np.ndarray
    """The distance from the level."""
    precision: np.ndarray
    outliers: np.ndarray
    jumps: np.ndarray
    forecast: np.ndarray
    seasons: np.ndarray
    """The part of the forecast that is the drift of each season."""
    variance: np.ndarray


MEMORY_SIZE = 29
"""The numbers that ``follow`` keeps for a series, before those of its slots."""


class Jump(NamedTuple):
    """The jump that is being watched, and the last one that was adopted."""

    odds: float
    size: float
    information: float
    age: float
    adopted: float
    since: float


@helper
def _density(square: float) -> float:
    """Of a standardised error, given its square: a normal one, or an outlier of any size."""
    return 1 / (1 + min(square, 1e4) / 64) ** 32 + _OUTLIER_RATE / math.sqrt(square + 9)


@helper
def _plus(x: Vector, y: Vector, times: float) -> Vector:
    return x[0] + times * y[0], x[1] + times * y[1], x[2] + times * y[2], x[3] + times * y[3]


@compiled
def follow(
    rows: Residuals,
    habits: Habits,
    memory: np.ndarray,
    pace: float,
    origins: np.ndarray,
    horizon: int,
) -> Track:
    """Run through the rows, and forecast from the increasing ``origins`` on the way.

    ``memory`` has a row for each series, all 0 at its start, and is changed in place.
    """
    n, shape = len(rows.values), (len(origins), horizon)
    out = Track(
        np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n),
        np.zeros(shape), np.zeros((len(origins), horizon, 2)), np.zeros(shape),
    )  # fmt: skip
    values, loadings, slots, bounds = rows
    errors, spreads, deviations, precision, outliers, jumps = out[:6]
    due = 0
    for i in range(len(memory)):
        system, m, seasons = read_system(habits.systems[i]), memory[i], memory[i, MEMORY_SIZE:]
        x, signature = (m[0], m[1], m[2], m[3]), (m[4], m[5], m[6], m[7])
        covariance = m[8], m[9], m[10], m[11], m[12], m[13], m[14], m[15], m[16], m[17]
        odds, size, information, age, adopted, since = m[18], m[19], m[20], m[21], m[22], m[23]
        scale, calm, anchor, gap, steps = m[24], m[25], m[26], m[27], m[28]
        if scale == 0:
            covariance, scale, calm = first_covariance(system), 1.0, 1.0
        activity, tolerance, drift = habits.activity[i], habits.tolerance[i], habits.drift[i]
        rate = activity / (_MEMORY * max(pace, 0.5))
        for t in range(bounds[i], bounds[i + 1]):
            if due < len(origins) and origins[due] == t:
                watch = Jump(odds, size, information, age, adopted, since)
                state = x, signature, covariance, scale, calm, anchor, gap
                _forecast(state, watch, seasons, habits, i, rate, pace, rows, t, out, due)
                due += 1
            short, long, loading = slots[t, 0], slots[t, 1], loadings[t]
            value, passing = values[t] - seasons[short] - seasons[long], 0.0
            if not math.isnan(value):
                started = covariance[0] < DIFFUSE / 2
                if not started:
                    x = value, 0.0, 0.0, 0.0
                error = value - x[0] - loading * (x[2] + x[3])
                shared, usual = observe(covariance, system, loading)
                spread = usual * scale / activity
                square = error**2 / spread
                errors[t], spreads[t] = error, usual * scale * started
                deviations[t] = value - x[0]

                # Weigh the watched jump, and a new one at this step, against none.
                seen, none = (
                    signature[0] + loading * (signature[2] + signature[3]),
                    _density(square),
                )
                wider = 1 + seen**2 / (information * spread + 1e-300)
                rest = (error - seen * size) ** 2 / (spread * wider)
                # A run of outliers seldom lasts a third step, if the steps are long.
                most = _MOST_EVIDENCE / (min(pace, 1.0) if age > 1 else 1.0)
                likely = _density(rest) / math.sqrt(wider)
                # A launch or a collapse may take several steps, and so go further the same way.
                is_moving = min(error * seen * size, seen**2 * size**2) > _GROSS**2 * spread
                if is_moving and _MOVING / math.sqrt(square) > likely:
                    likely, information = _MOVING / math.sqrt(square), information * 9 / (rest + 9)
                odds *= min(likely / none, most)
                fresh = _JUMP_RATE / pace / (math.sqrt(square + 9) * none)
                if (error + adopted) ** 2 < adopted**2 / 4:
                    fresh *= 1 + _RETURN * 100
                if fresh > odds:
                    odds, size, information, age, rest = fresh, 0.0, 0.0, 0.0, square
                    signature, seen = (1.0, 0.0, 0.0, 0.0), 1.0
                information += seen**2 / spread
                size += seen * (error - seen * size) / (spread * information)

                excess = max(square / tolerance**2, 1.0)
                gain = 1 / (usual * excess)
                passing = loading * x[3] + gain * error * (usual - shared[0] - loading * shared[2])
                x, signature = (
                    _plus(x, shared, gain * error),
                    _plus(signature, shared, -gain * seen),
                )
                covariance = add_outer(covariance, shared, -gain)
                outliers[t] = usual * (excess - 1)
                heavy = max(square / SURPRISE**2, 1.0) if tolerance < np.inf else 1.0
                precision[t] = excess / heavy * 1 / (_EVEN + (1 - _EVEN) * scale)
                if started:
                    if excess == 1 and square > _GROSS**2 and t > bounds[i]:
                        jumps[t - 1] += error**2 - spread * _GROSS**2
                    counted = min(square, rest) if odds > 0.05 else square
                    # The noise after a large jump need not be that from before it.
                    now = max(rate, activity / (since + 4) * (adopted**2 > _GROSS**2 * scale))
                    scale *= 1 + now * (min(counted, 9.0) / activity - 1)
                    scale = max(scale, _CALMEST, 1 - activity)
                    calm *= 1 + now * 0.75 * (scale - calm) / (scale + calm)

                if odds > _ADOPTED:
                    x = _plus(x, signature, size)
                    covariance = add_outer(covariance, signature, 1 / (information * scale))
                    # A second jump the same way may start a trend that the fit has not seen.
                    trend = min(max(size * adopted, 0.0), size**2) / (since + 1) ** 2
                    trend *= steps + t - bounds[i] >= habits.n_fitted[i]
                    covariance = add_outer(covariance, (0.0, 1.0, 0.0, 0.0), trend / scale)
                    first = max(t - int(age), bounds[i] + 1)
                    jumps[first - 1] = size**2
                    for row in range(first, t + 1):
                        outliers[row] = 0.0
                        precision[row] = 1 / (_EVEN + (1 - _EVEN) * scale) * (precision[row] > 0)
                    undone = (size + adopted) ** 2 < adopted**2 / 4
                    odds, adopted, since = 0.0, 0.0 if undone else size, 0.0
            seasons[short] = system.season_decay * seasons[short] + system.short_gain * passing
            seasons[long] = system.season_decay * seasons[long] + system.long_gain * passing
            x = _plus(next_vector(x, system), (1.0, 0.0, 0.0, 0.0), drift)
            anchor, gap = (anchor, gap + 1) if math.isnan(value) else (x[0], 0.0)
            signature, age, since = next_vector(signature, system), age + 1, since + 1
            covariance = next_covariance(covariance, system, 0.0)
        kept = x + signature + covariance + (odds, size, information, age, adopted, since)
        for at in range(len(kept)):
            m[at] = kept[at]
        m[24], m[25], m[26], m[27], m[28] = (
            scale,
            calm,
            anchor,
            gap,
            steps + bounds[i + 1] - bounds[i],
        )
    return out


@helper
def _forecast(
    state: tuple[Vector, Vector, Covariance, float, float, float, float],
    watch: Jump,
    seasons: np.ndarray,
    habits: Habits,
    i: int,
    rate: float,
    pace: float,
    rows: Residuals,
    origin: int,
    out: Track,
    number: int,
) -> None:
    """Write the forecast of series ``i`` from one origin."""
    x, signature, covariance, scale, calm, anchor, gap = state
    system: System = read_system(habits.systems[i])
    if covariance[0] > DIFFUSE / 2:
        covariance = add_outer(covariance, (1.0, 0.0, 0.0, 0.0), 1 - covariance[0])
    chance = watch.odds / (1 + watch.odds)
    odds = watch.odds * (watch.age > 1 + gap)  # One value raises doubt, but moves nothing.
    x = _plus(x, signature, watch.size * odds**2 / (1 + odds**2))
    returning = _RETURN * watch.adopted**2 * math.exp(-4 * rate * watch.since)
    passing = system.noise + system.fast / (1 - system.fast_decay**2)
    # Growth counts from the last observed value, also if a hole follows it.
    drift, decay = habits.drift[i], habits.drift_decay[i]
    doubted = _SURE_DRIFT * min(pace, 1.0) ** 2 * math.sqrt(habits.drift_variance[i])
    doubted *= min(365 * pace**2.5 / habits.n_fitted[i], 1.0)
    drift *= drift**4 / (drift**4 + doubted**4 + 1e-300)
    start, drifted = anchor + x[0] - state[0][0], decay * (1 - decay**gap) / (1 - decay + 1e-300)
    left, fading = np.ones(len(seasons)), 1.0
    for step in range(min(out.forecast.shape[1], rows.bounds[i + 1] - origin)):
        loading, seasonal = rows.loading[origin + step], 0.0
        for which, gain in enumerate((system.short_gain, system.long_gain)):
            slot = rows.slots[origin + step, which]
            out.seasons[number, step, which] = seasons[slot] * left[slot]
            seasonal += gain**2 * (1 - left[slot] ** 2) / (1 - system.season_decay**2)
            left[slot] *= system.season_decay
        growth, bend = x[0] - start + drift * (drifted - gap), habits.bend[i]
        growth = math.log1p(growth * bend) / bend if growth > 0 else growth
        drifts = out.seasons[number, step, 0] + out.seasons[number, step, 1]
        out.forecast[number, step] = start + growth + loading * (x[2] + x[3]) + drifts
        usual = observe(covariance, system, loading)[1] + seasonal * passing * loading**2
        seen = signature[0] + loading * (signature[2] + signature[3])
        doubt = chance * (1 - chance) * (watch.size * seen) ** 2 + returning * (1 - fading**4)
        doubt += habits.drift_variance[i] * step**2
        out.variance[number, step] = usual * (calm + fading * (scale - calm)) + doubt
        x, signature = next_vector(x, system), next_vector(signature, system)
        covariance = next_covariance(covariance, system, 0.0)
        drifted, fading = decay * (drifted + 1), fading * (1 - rate)
