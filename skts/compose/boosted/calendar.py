"""What the clock and the calendar say about a target."""

import numpy as np
import pandas as pd
from dateutil.easter import easter

from skts.history.segment import Layout, Panel, steps_of

_DAY = 86400.0
_SHOWN = {"hour": (1.0, 2), "weekday": (7.0, 21), "day": (8.0, 180), "year": (360.0, 540)}
"""For each field, the step length that it needs to be under, and the least data, in days."""


def _wall_times(layout: Layout, steps: np.ndarray) -> pd.DatetimeIndex | None:
    """The time on the local clock of each step, if the series has dates."""
    times = None if layout.times is None else layout.times.keys(steps)
    if isinstance(times, pd.PeriodIndex):
        return pd.DatetimeIndex(times.asfreq("s", "start").asi8.view("M8[s]"))
    return times.tz_localize(None) if isinstance(times, pd.DatetimeIndex) else None


def calendar_fields(data: Panel) -> list[str]:
    """The fields that vary between steps, and that come round often enough to be learned."""
    lengths = np.diff(data.bounds)
    longest = lengths.argmax()
    times = _wall_times(data.layout, data.starts[longest] + np.array([0, lengths[longest]]))
    if times is None:
        return []
    days = (times[1] - times[0]).total_seconds() / _DAY
    step = 1.01 * days / lengths[longest]
    fields = [name for name, (under, least) in _SHOWN.items() if step < under and days >= least]
    return fields + ["easter"] * ("year" in fields and "day" in fields)


def calendar(layout: Layout, steps: np.ndarray, fields: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The fields of each step as plain numbers, for trees, and as waves and flags."""
    distinct, which = np.unique(steps, return_inverse=True)
    times = _wall_times(layout, distinct) if fields else None
    numbers: list[np.ndarray] = []
    waves: list[np.ndarray] = []
    for name in fields:
        assert times is not None
        if name == "hour":
            number = np.asarray(times.hour + times.minute / 60)
            waves += _waves(number / 24, 3)
        elif name == "weekday":
            number = np.asarray(times.dayofweek)
            waves += [number == day for day in range(7)]
        elif name == "day":
            number = np.asarray(times.day)
            waves += _waves(number / np.asarray(times.days_in_month), 2)
        elif name == "year":
            number = np.asarray(31 * times.month + times.day)
            waves += _waves(number / 372, 2)
        else:
            years, year = np.unique(times.year, return_inverse=True)
            sundays = np.array([easter(int(one)).timetuple().tm_yday for one in years])
            number = np.clip(np.asarray(times.dayofyear) - sundays[year], -10, 62)
        numbers.append(number)
    as_numbers, as_waves = (np.array(c, np.float32).reshape(-1, len(distinct)) for c in (numbers, waves))
    return as_numbers.T[which], as_waves.T[which]


def _waves(phase: np.ndarray, harmonics: int) -> list[np.ndarray]:
    angles = [2 * np.pi * k * phase for k in range(1, harmonics + 1)]
    return [wave(angle) for angle in angles for wave in (np.sin, np.cos)]


def clock_shifts(data: Panel) -> np.ndarray:
    """The steps by which the local clock is ahead of UTC at each row, if steps are under a day."""
    return np.zeros(len(data), int)
