"""The kernel that describes a target from the window before its origin.

The window is split into the effect of the drivers (the covariates that change), the seasons and
a smoothed level. Their sum at the target is the *baseline*, a plain statistical forecast, and its
recent error is the *unit*. Two kinds of feature follow, neither of which has a scale:

- a *term* is another guess at the target, or a correction to it, in units from the baseline;
- a *trait* says what kind of series and moment this is, and so which terms to trust.
"""

from typing import NamedTuple

import numpy as np

from skts.compose.boosted.window import (
    N_PROFILES,
    fill_holes,
    mean_change,
    mean_of,
    median_of,
    regress,
    remove_season,
    remove_shifts,
    remove_spikes,
    smooth,
)
from skts.forecasters.compilation import compiled, helper

N_SPANS = 6
LAGS = (2, 3, 4, 6)
N_CYCLES = 12
"""The most cycles in which the target's phase is looked up."""
ZERO = 0
"""The term that guesses 0."""
MEASURES = ("baseline", "unit", "change", "size", "lowest", "spread")
"""What ``describe`` returns. All but the last are on the scale of the series."""


class Settings(NamedTuple):
    """What the kernel needs to know besides the data."""

    periods: np.ndarray
    """The lengths of the seasons, shortest first; they need not be whole."""
    spans: np.ndarray
    """The memories of the smoothed levels, from 1 step up."""
    context: int
    """The length of a window."""
    horizon: int


class Summary(NamedTuple):
    """What all targets of one origin share."""

    plain: np.ndarray
    """The window without the drivers' effect."""
    adjusted: np.ndarray
    """The window without the seasons either."""
    slopes: np.ndarray
    """The drivers' slopes, from their changes and from their levels."""
    usual: np.ndarray
    """The drivers' means, of late and over the window."""
    cycles: np.ndarray
    """For each season, the next cycle of each of its profiles."""
    near_level: float
    far_level: float
    unit: float
    near_error: float
    error_growth: float
    """The power of the step by which errors grow."""
    change: float
    """The mean absolute change over a season, by which errors are commonly scaled."""
    size: float
    levels: np.ndarray
    drifts: np.ndarray
    steady_drift: float
    traits: np.ndarray


def widths(n_seasons: int, n_drivers: int) -> tuple[int, int]:
    """The number of terms and of traits."""
    n_terms = 1 + 5 + (N_SPANS + len(LAGS) + 3) + (N_PROFILES + 9) * n_seasons
    n_traits = 1 + _n_shared_traits(n_seasons) + 2 + 2 * n_seasons
    return n_terms + (3 + 4 * n_drivers if n_drivers else 0), n_traits + (n_drivers > 0)


@helper
def _n_shared_traits(n_seasons: int) -> int:
    return 11 + 2 * N_SPANS + 3 * n_seasons


@helper
def _put(row: np.ndarray, at: int, value: float) -> int:
    row[at] = value
    return at + 1


@helper
def _log_ratio(size: float, unit: float) -> float:
    return np.log(min(size / unit, 1e4) + 0.05)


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
    roughness = 0.0
    for t in range(max(n - 6, 2), n):
        roughness += abs(values[t] - 2 * values[t - 1] + values[t - 2]) / 24
    lately = min(_drift(values, 4) * np.sign(drift) + roughness, 1.5 * _drift(values, n // 3 + 1) * np.sign(drift))
    pace = min(abs(drift), max(lately, 0.0))
    return np.sign(drift) * pace * min((1 - 3 / evidence) * (1 + 3 / n), 1.0)


@helper
def _summarise(values: np.ndarray, drivers: np.ndarray, settings: Settings) -> Summary:
    """Clean ``values`` in place, and decompose them."""
    periods, spans = settings.periods, settings.spans
    n, m = len(values), round(periods[0]) if len(periods) else 1
    fill_holes(values, m)
    recent = min(n, max(int(3 * spans[-1]), 48))

    lag = m if 3 * m < n and m < 50 else 1
    slopes, usual = np.zeros((2, len(drivers))), np.empty((2, len(drivers)))
    for i in range(len(drivers)):
        usual[0, i] = mean_of(drivers[i, max(n - int(spans[3]) - 1, 0) :])
        usual[1, i] = mean_of(drivers[i])
    for kind in range(2 if len(drivers) else 0):
        for i, slope in enumerate(regress(values, drivers, 0 if kind else lag)):
            slopes[kind, i] = slope
    plain = values.copy()
    for i in range(len(drivers)):
        for t in range(n):
            plain[t] -= slopes[0, i] * drivers[i, t]
    jump = plain[-1]
    remove_spikes(plain, periods)
    jump -= plain[-1]
    remove_shifts(plain, periods)

    adjusted = plain.copy()
    cycles = np.zeros((len(periods), N_PROFILES + 1, round(periods[-1]) if len(periods) else 0))
    strengths = np.zeros((len(periods), 2))
    for s in range(len(periods)):
        if n > periods[s] + 1:
            strengths[s, 0], strengths[s, 1] = remove_season(adjusted, periods[s], cycles[s])

    steady_drift, tail = _steady_drift(adjusted), np.empty(recent)
    for t in range(recent):
        tail[t] = adjusted[n - recent + t] + steady_drift * (recent - 1 - t)
    lead = max(min((2 * settings.horizon + 2) // 3, recent // 3), 1)
    levels, errors = np.empty(N_SPANS + len(LAGS) + 2), np.empty((3, N_SPANS))
    for k in range(N_SPANS):
        levels[k], errors[0, k], errors[1, k] = smooth(tail, spans[k], lead)
    near_level, near_error = _best_level(levels, errors[0])
    for k in range(N_SPANS):  # Far errors are few and noisy, so near ones help to choose.
        errors[2, k] = errors[0, k] + errors[1, k]
    far_level, far_error = _best_level(levels, errors[2])
    far_error = max(far_error - near_error, 0.0)
    for k in range(len(LAGS)):
        levels[N_SPANS + k] = adjusted[max(n - LAGS[k], 0)]
    levels[-2] = mean_of(adjusted)
    levels[-1] = median_of(tail[::-1][:: recent // 48 + 1][:15].copy())

    change, size = mean_change(plain, m if n > 2 * m else 1), abs(mean_of(values[n - recent :]))
    unit = 0.45 * (near_error + far_error) + 0.1 * min(change, mean_change(plain, 1))
    if unit <= 1e-9 * size + 1e-30:
        unit = near_error = change = (0.15 * size / n if size else 1.0) / n
    # With few values, errors are taken to grow as a random walk's do.
    growth = np.log((far_error + 1e-3 * unit) / (near_error + 1e-3 * unit)) / np.log(lead + 0.1)
    evidence = n / lead if lead > 1 else 0.0
    growth = (evidence * min(max(growth, 0.0), 1.0) + 8 * 0.5) / (evidence + 8)
    drifts = np.empty(5)
    drifts[0] = _drift(adjusted, n)
    for k in range(1, 4):
        drifts[k] = _drift(adjusted, int(2 * spans[k + 1]))
    earlier = far_level - drifts[2] * min(spans[3], n / 2)  # The same growth, as a percentage.
    drifts[4] = drifts[2] * (min(far_level / earlier, 3.0) if min(earlier, far_level) > 0 else 1.0)

    zeros, late_zeros, idle, above, rises = 0, 0, 0, 0, 0
    late = min(int(spans[3]) + 1, recent)
    for t in range(n - recent, n):
        zeros += values[t] == 0
        late_zeros += values[t] == 0 and t >= n - late
        idle = idle + 1 if values[t] == 0 else 0
        above += adjusted[t] > levels[N_SPANS - 1] + 1e-6 * unit
        rises += adjusted[t] > adjusted[max(t - 1, 0)] + 1e-6 * unit
    traits = np.empty(_n_shared_traits(len(periods)))
    at = _put(traits, 0, zeros / recent)
    for trait in (late_zeros / late, above / recent, rises / recent, np.arcsinh(jump / unit)):
        at = _put(traits, at, trait)
    for count in (idle, min(n, 2 * recent)):
        at = _put(traits, at, np.log1p(count))
    at = _put(traits, at, np.log(unit))
    at = _put(traits, at, _log_ratio(change, unit))
    at = _put(traits, at, _log_ratio(mean_change(adjusted[max(n - 5, 0) :], 1), unit))
    at = _put(traits, at, _log_ratio(mean_change(adjusted[max(n - 2 * late, 0) :], 1), unit))
    for k in range(N_SPANS):
        at = _put(traits, at, _log_ratio(errors[0, k], unit))
        at = _put(traits, at, _log_ratio(errors[1, k], unit))
    for s in range(len(periods)):
        m = round(periods[s])
        at = _put(traits, at, strengths[s, 0])
        at = _put(traits, at, -np.log(1.001 - strengths[s, 1]))
        at = _put(traits, at, _log_ratio(mean_change(plain[max(n - 3 * m, 0) :], m), unit))
    change = max(change, unit / 3)
    return Summary(
        plain,
        adjusted,
        slopes,
        usual,
        cycles,
        near_level,
        far_level,
        unit,
        max(near_error, unit / 10),
        growth,
        change,
        size,
        levels,
        drifts,
        steady_drift,
        traits,
    )


@helper
def _cycle_lag(periods: np.ndarray, season: int, cycles: int) -> int:
    """The steps in some cycles of a season, rounded to whole cycles of the shortest one."""
    shortest = round(periods[0]) if season and periods[season] > 20 * periods[0] else 1
    return round(cycles * periods[season] / shortest) * shortest


@helper
def _analog(
    values: np.ndarray, drivers: np.ndarray, now: np.ndarray, last: int, period: int
) -> tuple[float, float]:
    """The mean of earlier values of this phase that had like drivers, and how unlike they were."""
    total, weights, fading = 0.0, 1e-300, 1.0
    for t in range(last, max(last - 60 * period, -1), -period):
        distance = 0.0
        for i in range(len(now)):
            distance += (drivers[i, t] - now[i]) ** 2
        weight = fading / (1 + 2 * distance) ** 4
        total += weight * values[t]
        weights += weight
        fading *= 0.92
    return total / weights, np.log(weights + 1e-6)


@helper
def _describe(
    summary: Summary,
    values: np.ndarray,
    drivers: np.ndarray,
    now: np.ndarray,
    ahead: int,
    settings: Settings,
    terms: np.ndarray,
    traits: np.ndarray,
) -> float:
    """Write the features of the target ``ahead`` steps after the first; return its baseline."""
    plain, adjusted, unit, periods = summary.plain, summary.adjusted, summary.unit, settings.periods
    n, step = len(plain), min(ahead + 1, settings.horizon)
    blend = min((step - 1) / max(2 * settings.horizon / 3 - 1, 1), 1.0) ** 0.5
    level = summary.near_level + blend * (summary.far_level - summary.near_level)
    # Beyond the trained horizon, trends fade; a steady one lasts half as long as it has lasted.
    fading = 3.0 * settings.horizon + 12
    reach = step + fading * (1 - np.exp((step - 1 - ahead) / fading))
    level += summary.steady_drift * max(reach, min(ahead + 1, n / 2))
    effect, seasonal = 0.0, 0.0
    for i in range(len(now)):
        effect += summary.slopes[0, i] * now[i]
    for s in range(len(periods)):
        seasonal += summary.cycles[s, N_PROFILES, _phase(ahead, periods[s])]
    expected = level + seasonal

    term = _put(terms, ZERO, -(expected + effect) / unit)
    for k in range(len(summary.drifts)):
        term = _put(terms, term, (summary.drifts[k] - summary.steady_drift) * reach / unit)
    for other in summary.levels:
        term = _put(terms, term, (other - level) / unit)
    term = _put(terms, term, (plain[-1] - expected) / unit)
    trait = _put(traits, 0, np.log(step))
    for shared in summary.traits:
        trait = _put(traits, trait, shared)
    trait = _put(traits, trait, step / settings.horizon)
    trait = _put(traits, trait, np.arcsinh(seasonal / unit))

    same, moves = np.empty(N_CYCLES), np.empty(N_CYCLES)
    for s in range(len(periods)):
        phase, skipped = _phase(ahead, periods[s]), int(ahead / periods[s])
        used = summary.cycles[s, N_PROFILES, phase]
        for k in range(N_PROFILES):
            term = _put(terms, term, (summary.cycles[s, k, phase] - used) / unit)
        term = _put(terms, term, used / unit)
        count, n_moves, zeros, spread, surprise, last = 0, 0, 0, 0.0, 0.0, 0
        for cycle in range(skipped + 1, skipped + 1 + N_CYCLES):
            lag = _cycle_lag(periods, s, cycle)
            t = n + ahead - lag
            if 0 <= t < n:
                around = (adjusted[max(t - 2, 0)] + adjusted[min(t + 2, n - 1)]) / 2
                if count == 0:
                    last, surprise = t, adjusted[t] - around
                spread += abs(adjusted[t] - around)
                zeros += values[t] == 0
                count = _put(same, count, plain[t] - expected)
                if lag < n:  # The move from the origin's phase to the target's.
                    move = plain[t] - plain[n - 1 - lag]
                    n_moves = _put(moves, n_moves, plain[-1] + move - expected)
        if count == 0:
            count = _put(same, 0, 0.0)
        if n_moves == 0:
            n_moves = _put(moves, 0, 0.0)
        for guess in (same[0], same[min(1, count - 1)], moves[0], surprise):
            term = _put(terms, term, guess / unit)
        term = _put(terms, term, mean_of(moves[: min(n_moves, 4)]) / unit)
        term = _put(terms, term, median_of(same[: min(count, 3)]) / unit)
        term = _put(terms, term, median_of(same[:count]) / unit)
        term = _put(terms, term, median_of(moves[:n_moves]) / unit)
        trait = _put(traits, trait, _log_ratio(spread / count, unit))
        trait = _put(traits, trait, zeros / count)

    if len(now):
        m = round(periods[0]) if len(periods) and periods[0] < min(n / 3, 50) else 1
        last = n + ahead - m * (ahead // m + 1)
        analog, likeness = _analog(values, drivers, now, last, m)
        term = _put(terms, term, (analog - expected - effect) / unit)
        trait = _put(traits, trait, likeness)
        late_effect, regression = 0.0, summary.levels[-2] - expected - effect
        for i in range(len(now)):
            late, overall = summary.usual[0, i], summary.usual[1, i]
            late_effect += summary.slopes[0, i] * (now[i] - late)
            regression += summary.slopes[0, i] * overall + summary.slopes[1, i] * (now[i] - overall)
            for reference in (late, drivers[i, last], drivers[i, n - 1]):
                term = _put(terms, term, now[i] - reference)
            # Across series, an effect is in proportion to the level.
            term = _put(terms, term, (now[i] - late) * min(abs(terms[ZERO]), 30) / 8)
        term = _put(terms, term, late_effect / unit)
        term = _put(terms, term, regression / unit)
    return expected + effect


@helper
def _phase(ahead: int, period: float) -> int:
    return min(int(ahead % period + 0.5), round(period) - 1)


@compiled
def describe(
    y: np.ndarray,
    X: np.ndarray,
    future: np.ndarray,
    clock: np.ndarray,
    firsts: np.ndarray,
    origins: np.ndarray,
    steps: np.ndarray,
    settings: Settings,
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
        while start < end and np.isnan(y[start]):
            start += 1
        if start == end:
            measures[:, begin:stop] = np.nan
            continue
        # A clock change leaves a hole in the window, or writes an hour twice.
        n = max(clock[end - 1] - clock[start], 0) + 1
        values, drivers = np.full(n, np.nan), np.zeros((X.shape[1], n))
        lowest = np.inf
        for row in range(start, end):
            t = min(max(clock[row] - clock[start], 0), n - 1)
            if not np.isnan(y[row]):
                values[t], lowest = y[row], min(lowest, y[row])
            for i in range(X.shape[1]):
                drivers[i, t] = X[row, i] if t == 0 or not np.isnan(y[row]) else np.nan
        for i in range(X.shape[1]):
            fill_holes(drivers[i], round(settings.periods[0]) if len(settings.periods) else 1)
        summary = _summarise(values, drivers, settings)
        for at in range(begin, stop):
            row = origins[at] + steps[at]
            ahead = max(clock[row] - clock[end - 1] - 1, 0)
            measures[0, at] = _describe(
                summary, values, drivers, future[at], ahead, settings, terms[at], traits[at]
            )
            noise = summary.near_error * (ahead + 1) ** summary.error_growth
            spread = np.hypot(noise, 0.1 * summary.steady_drift * (ahead + 1)) / summary.unit
            measures[1, at], measures[2, at] = summary.unit, summary.change
            measures[3, at], measures[4, at], measures[5, at] = summary.size, lowest, spread
    return measures
