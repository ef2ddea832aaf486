"""Rare events that multiply a series, such as a closure at Christmas.

A sample of rows holds too few of them for the networks, which would take them for noise. So each
gets a factor: the values on its days over those of like days nearby. The model learns from
``y / factor``, and its forecasts are multiplied by the factor.
"""

from typing import NamedTuple

import numpy as np

from skts.history import Panel, owners

_RARE, _MOST_EVENTS = 0.05, 40
"""An event covers at most this share of the rows."""
_MARKED, _CERTAIN = 1 / 3, 4.0
"""An effect counts if it is this share of the usual value, and this many standard errors."""
_NEARBY = np.array([-3, -2, -1, 1, 2, 3])


class Event(NamedTuple):
    """The rows in which a covariate has some value."""

    column: int
    value: float
    factors: np.ndarray
    """One for each series, and a last one that serves any other."""


def event_factors(events: list[Event], data: Panel) -> np.ndarray:
    """The factor of each row: that of its rarest event, or else 1."""
    factors = np.ones(len(data))
    for column, value, by_series in reversed(events):
        rows = np.flatnonzero(data.X[:, column] == value)
        factors[rows] = by_series.take(data.series[owners(data, rows)], mode="clip")
    return factors


def find_events(data: Panel, categorical: list[int], n_known: int, cycle: int) -> list[Event]:
    """The marked events, rarest first. Values that are ``cycle`` steps apart are alike."""
    flags = _rare_flags(data, categorical, n_known)
    if not flags:
        return []
    events, y = [], data.y.copy()
    for column, value in flags:
        flagged = data.X[:, column] == value
        factors = _factors(data, y, flagged, cycle)
        if factors is not None:
            events.append(Event(column, value, factors))
            y[flagged] = np.nan  # Or a closure would count again, among all holidays.
    return events


def _rare_flags(data: Panel, categorical: list[int], n_known: int) -> list[tuple[int, float]]:
    """The rare values of the categories and the 0/1 columns that change, rarest first."""
    found: list[tuple[int, int, float]] = []
    for at, values in enumerate(data.X.T[:n_known]):
        is_flag = at in categorical or ((values == 0) | (values == 1)).all()
        if is_flag and (values != values[data.bounds[:-1]].repeat(data.lengths)).any():
            counts = np.bincount(values[values >= 0].astype(np.intp)).tolist()
            found += [(n, at, code) for code, n in enumerate(counts) if 1 < n <= _RARE * len(data)]
    return [(at, code) for _, at, code in sorted(found)[-_MOST_EVENTS:]]


def _factors(data: Panel, y: np.ndarray, flagged: np.ndarray, cycle: int) -> np.ndarray | None:
    """Each series' ratio, shrunk to that of all. None if the effect is small or uncertain."""
    rows = np.flatnonzero(flagged & ~np.isnan(y))
    own = owners(data, rows)
    near = rows[:, None] + cycle * _NEARBY
    inside = (near >= data.bounds[own, None]) & (near < data.bounds[own + 1, None])
    near = np.where(inside, near, rows[:, None])
    alike = np.where(flagged[near], np.nan, y[near])
    usable = np.count_nonzero(~np.isnan(alike), axis=1) > 1
    rows, own, alike = rows[usable], own[usable], alike[usable]
    if not len(rows) or np.mean(alike < 0) > 0.01:  # A ratio needs a true zero.
        return None
    # The hours of one holiday are one piece of evidence, and so is a day that all series share.
    begins = np.diff(rows, prepend=-2) > 1
    dates = (data.starts[own] + rows - data.bounds[own])[begins]
    usual, size = np.nanmean(alike, axis=1), len(data.series)
    expected, n_rows, n_times = (np.bincount(own, x, size) for x in (usual, None, begins))
    seen = expected > 0
    if len(np.unique(dates)) < 2 or not seen.any():
        return None
    ratios = np.bincount(own, y[rows].clip(0), size)[seen] / expected[seen]
    squares = np.nanvar(alike / np.where(seen, expected, 1)[own, None], axis=1, ddof=1)
    noise = (np.bincount(own, squares, size) * n_rows / n_times.clip(1))[seen] + 1e-12
    weights = 1 / (noise + np.median(noise))
    pooled = np.average(ratios, weights=weights)
    error = np.sqrt(weights**2 @ noise) / weights.sum()
    # The noise grows with the value, so a series that was closed each time has little.
    noise *= (ratios + pooled) / 2 + 1e-12
    between = max(np.average((ratios - pooled) ** 2 - 2 * noise, weights=weights), 0)
    is_shared = abs(pooled - 1) > max(_MARKED, _CERTAIN * error)
    shrunk = pooled + (ratios - pooled) * between / (between + noise)
    stands_out = np.abs(shrunk - 1) > np.maximum(_MARKED, _CERTAIN * np.sqrt(noise))
    stands_out &= n_times[seen] > 1
    if not is_shared and stands_out.mean() < _RARE:
        return None
    # Where some series close and others do not, their mean suits none.
    factors = np.full(data.series.max() + 2, pooled if between**0.5 < pooled / 2 + 0.05 else 1.0)
    factors[data.series[seen]] = shrunk
    return factors
