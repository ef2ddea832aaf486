"""Columns for the days of the month, the turn of the year, Easter and holidays."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from dateutil.easter import easter

from skts.preprocessing.holidays import Events, HolidaySource

_MOST_DAYS = 14
"""The days of an event that have effects of their own."""


class ColumnGroup(NamedTuple):
    """Columns that belong to one effect, and have one prior size."""

    effect: object
    columns: np.ndarray
    size: float
    """The prior standard deviation of a coefficient, over that of the noise."""
    labels: tuple[str, ...] = ()
    """If the columns have names, each has a size of its own, so a large one escapes shrinkage."""
    period: float = 0.0
    sign: int = 0
    sharp: bool = False
    """Whether the columns could follow an outlier or a burst."""


def waves(cycles: np.ndarray, first: int, last: int) -> np.ndarray:
    """The cosine and sine of each harmonic from ``first`` to ``last``."""
    turn = np.exp(2j * np.pi * (cycles % 1))[:, None]
    return turn.repeat(last, axis=1).cumprod(axis=1).view(float)[:, 2 * first - 2 :]


def crossed(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The product of each column of ``a`` with each of ``b``."""
    return (a[:, :, None] * b[:, None]).reshape(len(a), -1)


def one_hot(codes: np.ndarray, values: range | np.ndarray) -> np.ndarray:
    """A column for each of these values."""
    return codes[:, None] == np.asarray(values)


def among(days: np.ndarray, dates: np.ndarray) -> np.ndarray:
    """``np.isin`` for sorted dates, several times as fast."""
    return dates.searchsorted(days, "right") > dates.searchsorted(days)


def weekdays(days: np.ndarray) -> np.ndarray:
    """Monday is 0. Days are counted from 1970, which began on a Thursday."""
    return (days + 3) % 7


def _flags(
    effect: str, size: float, columns: dict[str, np.ndarray], period: float = 0
) -> ColumnGroup:
    return ColumnGroup(
        effect,
        np.array(list(columns.values())).T,
        size,
        tuple(columns),
        period,
        sharp=effect != "holidays",
    )


def _starts(days: np.ndarray, unit: str, later: int = 0) -> np.ndarray:
    periods = days.view("M8[D]").astype(f"M8[{unit}]").view(np.int64) + later
    return periods.view(f"M8[{unit}]").astype("M8[D]").view(np.int64)


def date_codes(days: np.ndarray) -> np.ndarray:
    """A number under 372 for the month and the day."""
    months = days.view("M8[D]").astype("M8[M]").view(np.int64)
    return months % 12 * 31 + days - _starts(days, "M")


def month_groups(days: np.ndarray, daily: bool) -> Iterator[ColumnGroup]:
    """The course of the month, and the single days on which things fall due."""
    first, following = _starts(days, "M"), _starts(days, "M", 1)
    day, left, weekday = days - first + 1, following - days - 1, weekdays(days)
    yield ColumnGroup("calendar", waves((day - 1) / (following - first), 1, 4), 0.08)
    usual = {f"day {k}": day == k for k in (1, 15)} | {"last day": left == 0}
    if not daily:
        yield _flags("calendar", 0.15, usual)
        return
    dates, working = days.view("M8[D]"), weekday < 5
    done = np.busday_count(first.view("M8[D]"), dates)
    to_do = np.busday_count(dates, following.view("M8[D]"))
    usual["first business day"] = working & (done == 0)
    usual["last business day"] = working & (to_do == 1)
    yield _flags("calendar", 0.15, usual)
    rare = {f"day {k}": day == k for k in range(2, 32) if k != 15}
    rare |= {f"day {k + 1} from the end": left == k for k in (1, 2)}
    rare |= {f"business day {k + 1}": working & (done == k) for k in (1, 2, 3, 4)}
    rare |= {f"business day {k} from the end": working & (to_do == k) for k in (2, 3)}
    for k in 10, 15, 20, 25:
        friday = (weekday == 4) & (day < k) & (day >= k - 2)
        rare[f"business day by day {k}"] = working & (day == k) | friday
    for number, name in enumerate(("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")):
        own = weekday == number
        rare |= {f"{name} {k + 1}": own & ((day - 1) // 7 == k) for k in range(4)}
        rare[f"last {name}"] = own & (left < 7)
        rare[f"every other {name}"] = own * (days // 7 % 2 - 0.5)
    yield _flags("calendar", 0.05, rare)


def feast_groups(days: np.ndarray, year: float, monthly: bool) -> Iterator[ColumnGroup]:
    """The days around Easter and New Year.

    If holidays were not asked for, ``year`` is its steps, and they must recur as a season must.
    """
    years, which = np.unique(days.view("M8[D]").astype("M8[Y]").view(np.int64), return_inverse=True)
    sundays = np.array([easter(min(max(1970 + k, 1), 9999)) for k in years], "M8[D]")
    since, effect = days - sundays.view(np.int64)[which], "calendar" if year else "holidays"
    columns = {"week before Easter": (since >= -7) & (since < 0)}
    columns["week from Easter"] = (since >= 0) & (since < 7)
    yield _flags(effect, 0.3, columns, year)
    if monthly:
        return
    yield _flags(effect, 0.5, {f"Easter {k:+}": since == k for k in range(-4, 3)}, year)
    turn = days - _starts(days + 180, "Y")
    columns = {f"New Year {k:+}": turn == k for k in range(-10, 3)}
    columns["Christmas to New Year"] = (turn >= -8) & (turn <= 1)
    columns["days before Christmas"] = (turn >= -13) & (turn < -8)
    columns["first week of January"] = (turn > 1) & (turn <= 6)
    yield _flags(effect, 1.0, columns, year)


def course_groups(days: np.ndarray, events: Events, known: Events) -> Iterator[ColumnGroup]:
    """The first, second and later days of each event that is ``known`` to last several."""
    for name, dates in events.items():
        starts = dates[~among(dates - 1, dates)]
        lengths = np.diff(np.flatnonzero(np.diff(known[name], prepend=-np.inf, append=np.inf) > 1))
        if (longest := lengths.max()) > 1 and len(lengths) > 1:
            since = np.where(
                among(days, dates), days - starts[starts.searchsorted(days + 1) - 1], -1
            )
            columns = {f"{name}, day {k + 1}": since == k for k in range(min(longest, _MOST_DAYS))}
            yield _flags("holidays", 0.5, columns)


def holiday_groups(days: np.ndarray, source: HolidaySource, daily: bool) -> Iterator[ColumnGroup]:
    """What all days of a source have in common, and how each holiday differs from that."""
    weekday, name = weekdays(days), "holiday" if source.public else "event"
    reach = np.arange(-2, 3)
    around = dict(zip(reach.tolist(), among(days - reach[:, None], source.days)))
    on, working = around.pop(0), weekday < 5
    yield _flags("holidays", 2.5, {name: on})
    yield _flags("holidays", 1.5, {f"{name} at a weekend": on & ~working})
    columns = {f"{name} {k:+}": flag & ~on for k, flag in around.items()}
    columns["bridge day"] = ~on & (around[1] & (weekday == 4) | around[-1] & (weekday == 0))
    columns["long weekend"] = ~on & ~working & (around[1] | around[2] | around[-1] | around[-2])
    named = np.sort([day for dates in source.events.values() for day in dates])
    columns["day in lieu"] = on & ~among(days, named)
    yield _flags("holidays", 0.4, columns)
    if source.events:
        events = {label: among(days, dates) for label, dates in source.events.items()}
        yield _flags("holidays", 1.0, events)
    if source.events and daily:
        columns = {
            f"{label} {k:+}": among(days - k, dates) & ~on
            for label, dates in source.events.items()
            for k in (-1, 1)
        }
        yield _flags("holidays", 0.3, columns)
