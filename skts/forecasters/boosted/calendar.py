"""What the clock and the calendar say about a target."""

import numpy as np
import pandas as pd
from dateutil.easter import easter

from skts.clock.grids import DAY
from skts.clock.lookup import LookupGrid
from skts.history import Layout, Panel

_SHOWN = {"hour": (1.0, 2), "weekday": (7.0, 21), "day": (8.0, 180), "year": (360.0, 540)}
"""For each field, the step length that it needs to be under, and the least data, in days."""


def _wall_times(layout: Layout, steps: np.ndarray) -> pd.DatetimeIndex | None:
    """The time on the local clock of each step, if the series has dates."""
    if layout.times is None or isinstance(layout.times, LookupGrid):  # It lacks the later times.
        return None
    times = layout.times.keys(steps)
    if isinstance(times, pd.PeriodIndex):
        return pd.DatetimeIndex(times.asfreq("s", "start").asi8.view("M8[s]"))
    return times.tz_localize(None) if isinstance(times, pd.DatetimeIndex) else None


def calendar_fields(data: Panel) -> list[str]:
    """The fields that vary between steps, and that come round often enough to be learned."""
    lengths = data.lengths
    longest = lengths.argmax()
    times = _wall_times(data.layout, data.starts[longest] + np.array([0, lengths[longest] - 1]))
    if times is None or lengths[longest] < 2:
        return []
    days = (times[1] - times[0]).total_seconds() / DAY
    step = 1.01 * days / (lengths[longest] - 1)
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
            number = np.asarray(times.day_of_week)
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
            number = np.clip(np.asarray(times.day_of_year) - sundays[year], -10, 62)
        numbers.append(number)
    as_numbers, as_waves = (
        np.array(c, np.float32).reshape(len(c), len(distinct)) for c in (numbers, waves)
    )
    return as_numbers.T[which], as_waves.T[which]


def _waves(phase: np.ndarray, harmonics: int) -> list[np.ndarray]:
    angles = [2 * np.pi * k * phase for k in range(1, harmonics + 1)]
    return [wave(angle) for angle in angles for wave in (np.sin, np.cos)]
