"""The kernel that describes a target from the window before its origin.

The window is split into the effect of the drivers (the covariates that change), the seasons and
a smoothed level. Their sum at the target is the *baseline*, a plain statistical forecast, and its
recent error is the *unit*. Two kinds of feature follow, neither of which has a scale:

- a *term* is another guess at the target, or a correction to it, in units from the baseline;
- a *trait* says what kind of series and moment this is, and so which terms to trust.
"""

import math

import numpy as np

from skts.compiled.compilation import compiled, helper
from skts.forecasters.boosted.decomposition import N_PROFILES
from skts.forecasters.boosted.summary import (
    N_LEVELS,
    Summary,
    WindowSettings,
    log_ratio,
    n_shared_traits,
    put,
    summarise,
)
from skts.forecasters.boosted.trend import N_DRIFTS
from skts.forecasters.boosted.window import fill_holes, launch, mean_of, median_of, shortest_cycle

ZERO = 0
"""The term that guesses 0."""
ZEROS, LATE_ZEROS, LENGTH, LATE_CHANGE = 3, 4, 8, 12
"""The traits that hold the share of zeros, also in the latest values; ``log1p`` of the number of
values; and the ``log_ratio`` of the latest changes."""
MEASURES = ("baseline", "unit", "change", "size", "lowest", "spread", "noise")
"""What ``describe`` returns. All but the last two are on the scale of the series."""
_N_CYCLES = 12
"""The most cycles in which the target's phase is looked up."""
_TERMS_PER_SEASON = N_PROFILES + 9


def widths(n_seasons: int, n_drivers: int) -> tuple[int, int]:
    """The number of terms and of traits."""
    n_terms = 2 + N_DRIFTS + N_LEVELS + _TERMS_PER_SEASON * n_seasons
    n_traits = 3 + n_shared_traits(n_seasons) + 2 * n_seasons
    return n_terms + (3 + 4 * n_drivers if n_drivers else 0), n_traits + (n_drivers > 0)


@compiled
def describe(
    y: np.ndarray,
    X: np.ndarray,
    future: np.ndarray,
    clock: np.ndarray,
    firsts: np.ndarray,
    origins: np.ndarray,
    steps: np.ndarray,
    settings: WindowSettings,
    terms: np.ndarray,
    traits: np.ndarray,
) -> np.ndarray:
    """Write the features of targets, and return their ``MEASURES``.

    Parameters
    ----------
    y, X : ndarray
        Series laid end to end, of a usual size near 1, and their drivers, of spread 1.
    future : ndarray of shape (n_targets, n_drivers)
        The drivers at the targets.
    clock : ndarray
        The number of each row on the clock that the seasons follow.
    firsts, origins, steps : ndarray of shape (n_targets,)
        The first row of each target's series, its origin, and its rows after the origin.
        Targets that share an origin should be next to each other.
    """
    measures = np.zeros((len(MEASURES), len(origins)))
    stop = 0
    while stop < len(origins):
        begin, end = stop, origins[stop]
        while stop < len(origins) and origins[stop] == origins[begin]:
            stop += 1
        # The window begins and ends with an observed value.
        while end > firsts[begin] and np.isnan(y[end - 1]):
            end -= 1
        start = max(firsts[begin], end - settings.context)
        start += launch(y[start:end])
        while start < end and np.isnan(y[start]):
            start += 1
        if start == end:
            measures[:, begin:stop] = np.nan
            continue
        values, drivers, lowest = _window(y[start:end], X[start:end], clock[start:end], settings)
        summary = summarise(values, drivers, settings)
        for at in range(begin, stop):
            ahead = max(clock[origins[at] + steps[at]] - clock[end - 1] - 1, 0)
            expected, term, trait = _describe_level(summary, ahead, settings, terms[at], traits[at])
            roughness = summary.near_error
            for season in range(len(settings.periods)):
                phase_terms, phase_traits = terms[at, term:], traits[at, trait:]
                own = _describe_phase(
                    summary,
                    values,
                    ahead,
                    expected,
                    settings.periods,
                    season,
                    phase_terms,
                    phase_traits,
                )
                roughness = roughness if season else min(roughness, own)
                term, trait = term + _TERMS_PER_SEASON, trait + 2
            baseline = expected
            if len(drivers):
                baseline, traits[at, trait] = _describe_drivers(
                    summary, values, drivers, future[at], ahead, expected, terms[at, term:]
                )
            terms[at, ZERO] = -baseline / summary.unit
            noise = summary.near_error * (ahead + 1) ** summary.trend.error_growth
            spread = (
                math.hypot(noise, 0.1 * summary.trend.steady_drift * (ahead + 1)) / summary.unit
            )
            least = roughness / summary.unit
            measured = baseline, summary.unit, summary.change, summary.size, lowest, spread, least
            for k in range(len(MEASURES)):
                measures[k, at] = measured[k]
    return measures


@helper
def _window(
    y: np.ndarray, X: np.ndarray, clock: np.ndarray, settings: WindowSettings
) -> tuple[np.ndarray, np.ndarray, float]:
    """The values and the drivers, with their holes filled alike, and the lowest value."""
    # A clock change leaves a hole, or writes an hour twice.
    n, lowest = max(clock[-1] - clock[0], 0) + 1, np.inf
    table = np.full((1 + X.shape[1], n), np.nan)
    for row in range(len(y)):
        if not np.isnan(y[row]):
            t = min(max(clock[row] - clock[0], 0), n - 1)
            table[0, t], lowest = y[row], min(lowest, y[row])
            for i in range(X.shape[1]):
                table[1 + i, t] = X[row, i]
    for i in range(len(table)):
        fill_holes(table[i], shortest_cycle(settings.periods))
    return table[0], table[1:], lowest


@helper
def _describe_level(
    summary: Summary, ahead: int, settings: WindowSettings, terms: np.ndarray, traits: np.ndarray
) -> tuple[float, int, int]:
    """Write the first features of the target ``ahead`` steps after the next.

    Returns its level plus its seasons, and the number of terms and of traits so far.
    """
    trend, unit, horizon = summary.trend, summary.unit, settings.horizon
    step = min(ahead + 1, horizon)
    farness = math.sqrt(min((step - 1) / max(2 * horizon / 3 - 1, 1.0), 1.0))
    level = trend.near_level + farness * (trend.far_level - trend.near_level)
    # Beyond the trained horizon, drifts fade; a steady one lasts half as long as it has lasted.
    fading = 3.0 * horizon + 12
    reach = step + fading * (1 - math.exp((step - 1 - ahead) / fading))
    level += trend.steady_drift * max(reach, min(ahead + 1.0, len(summary.plain) / 2))
    if not trend.steady_drift:  # If its errors do not grow, a series returns to its mean.
        returned = 1 - math.exp((step - 1 - ahead) / horizon)
        level += returned * max(1 - trend.error_growth / 0.4, 0.0) * (summary.levels[-1] - level)
    seasonal = 0.0
    for season, period in enumerate(settings.periods):
        seasonal += summary.cycles[season, N_PROFILES, _phase(ahead, period)]

    term = put(terms, ZERO + 1, ((summary.plain[-1] - level - seasonal) / unit,))
    for drift in trend.drifts:
        term = put(terms, term, ((drift - trend.steady_drift) * reach / unit,))
    for other in summary.levels:
        term = put(terms, term, ((other - level) / unit,))
    trait = put(traits, 0, (math.log(ahead + 1), step / horizon, math.asinh(seasonal / unit)))
    for shared in summary.traits:
        trait = put(traits, trait, (shared,))
    return level + seasonal, term, trait


@helper
def _describe_phase(
    summary: Summary,
    values: np.ndarray,
    ahead: int,
    expected: float,
    periods: np.ndarray,
    season: int,
    terms: np.ndarray,
    traits: np.ndarray,
) -> float:
    """Write what the target's phase of a season did in earlier cycles, and return its noise."""
    plain, adjusted, unit, period = summary.plain, summary.adjusted, summary.unit, periods[season]
    n, phase = len(plain), _phase(ahead, period)
    used = summary.cycles[season, N_PROFILES, phase]
    for k in range(N_PROFILES):
        terms[k] = (summary.cycles[season, k, phase] - used) / unit

    # A year of days is looked up in whole weeks; its profiles keep to the date.
    stride = shortest_cycle(periods) if period > 20 * periods[0] else 1
    same, moves = np.zeros(_N_CYCLES), np.zeros(_N_CYCLES)
    count, n_moves, zeros, roughness, surprise = 0, 0, 0, 0.0, 0.0
    for cycle in range(_N_CYCLES):
        lag = round((int(ahead / period) + 1 + cycle) * period / stride) * stride
        t = n + ahead - lag
        if not 0 <= t < n:
            continue
        bump = adjusted[t] - (adjusted[max(t - 2, 0)] + adjusted[min(t + 2, n - 1)]) / 2
        surprise, roughness = surprise if count else bump, roughness + abs(bump)
        zeros += values[t] == 0
        same[count] = (plain[t] - expected) / unit
        if lag < n:  # The last value, plus the move from its phase to the target's.
            moves[n_moves] = same[count] + (plain[-1] - plain[n - 1 - lag]) / unit
            n_moves += 1
        count += 1
    count, n_moves = max(count, 1), max(n_moves, 1)
    at = put(terms, N_PROFILES, (used / unit, surprise / unit, same[0], same[min(1, count - 1)]))
    at = put(terms, at, (moves[0], mean_of(moves[: min(n_moves, 4)])))
    # In this order, since a median sorts its values.
    at = put(terms, at, (median_of(same[: min(count, 3)]),))
    put(terms, at, (median_of(same[:count]), median_of(moves[:n_moves])))
    traits[0], traits[1] = log_ratio(roughness / count, unit), zeros / count
    return roughness / count / 1.5**0.5  # A bump holds the noise of three values.


@helper
def _describe_drivers(
    summary: Summary,
    values: np.ndarray,
    drivers: np.ndarray,
    now: np.ndarray,
    ahead: int,
    expected: float,
    terms: np.ndarray,
) -> tuple[float, float]:
    """Write the drivers' terms. Returns the baseline, and how like ``now`` earlier drivers were."""
    effects, unit, n = summary.effects, summary.unit, len(values)
    baseline, late_effect, regression = expected, 0.0, summary.levels[-1]
    for i in range(len(now)):
        baseline += effects.slopes[i] * now[i]
        late_effect += effects.slopes[i] * (now[i] - effects.late_means[i])
        regression += effects.slopes[i] * effects.means[i]
        regression += effects.level_slopes[i] * (now[i] - effects.means[i])
    last = n + ahead - effects.lag * (ahead // effects.lag + 1)
    analog, likeness = _analog(values, drivers, now, last, effects.lag)
    at = put(
        terms, 0, ((analog - baseline) / unit, late_effect / unit, (regression - baseline) / unit)
    )
    size = min(abs(baseline) / unit, 30.0) / 8  # Across series, an effect grows with the level.
    for i in range(len(now)):
        unusual = now[i] - effects.late_means[i]
        at = put(
            terms,
            at,
            (unusual, unusual * size, now[i] - drivers[i, last], now[i] - drivers[i, n - 1]),
        )
    return baseline, likeness


@helper
def _analog(
    values: np.ndarray, drivers: np.ndarray, now: np.ndarray, last: int, period: int
) -> tuple[float, float]:
    """The mean of earlier values of this phase that had like drivers, and how like they were."""
    total, weights, fading = 0.0, 1e-300, 1.0
    for t in range(last, max(last - 60 * period, -1), -period):
        distance = 0.0
        for i in range(len(now)):
            distance += (drivers[i, t] - now[i]) ** 2
        weight = fading / (1 + 2 * distance) ** 4
        total += weight * values[t]
        weights += weight
        fading *= 0.92
    return total / weights, math.log(weights + 1e-6)


@helper
def _phase(ahead: int, period: float) -> int:
    return min(int(ahead % period + 0.5), round(period) - 1)
