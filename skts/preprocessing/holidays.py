"""Public holidays and the user's own events, counted in the days that each row covers."""

import datetime as dt
import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from skts.clock.grids import ONE_DAY, ONE_MONTH
from skts.clock.rows import as_times, to_pandas

if TYPE_CHECKING:
    from holidays import HolidayBase

Events = dict[str, np.ndarray]
"""The sorted days of each event, by the name of its column."""

Dated = list[tuple[dt.date | np.datetime64, str]]
"""Days, each with the name of its event."""

_FORMS = (
    "holidays must be a country such as 'US' or 'US-CA', a list of dates, a dict from date to "
    "name, a table with a column of dates and at most one of names, or a list of these"
)


class HolidayColumn(NamedTuple):
    """A column that marks the day ``days_after`` an event; a negative number is before it."""

    name: str
    event: str
    days_after: int


def read_events(
    holidays: Any, first: np.datetime64, last: np.datetime64, observed: bool = True
) -> Events:
    """The events of a ``holidays`` parameter; public holidays cover the days first to last."""
    years = range(max(_year(first), 1), min(_year(last), 9999) + 1)
    pairs = [pair for part in _parts(holidays) for pair in _dated(part, years, observed)]
    days: dict[str, list[dt.date | np.datetime64]] = {"holiday": []}
    for day, name in pairs:
        days["holiday"].append(day)
        if word := re.sub(r"\W+", "_", name.replace("'", "")).strip("_").lower():
            days.setdefault(f"holiday_{word}", []).append(day)
    return {name: np.unique(np.array(days[name], "M8[D]")) for name in sorted(days)}


class HolidaySource(NamedTuple):
    """The public holidays, or one list of the user's events. Days are counted from 1970."""

    public: bool
    days: np.ndarray
    """All of them, with the days off in lieu."""
    events: dict[str, np.ndarray]
    """The days of each name, without those in lieu: shops that close at Christmas open then."""

    def during(self, first: int, last: int) -> "HolidaySource":
        """The events that fall from day ``first`` to day ``last``."""
        kept = {name: days[(days >= first) & (days <= last)] for name, days in self.events.items()}
        return self._replace(events={name: days for name, days in kept.items() if len(days)})


def read_sources(holidays: Any, first: int, last: int) -> list[HolidaySource]:
    """The sources of a ``holidays`` parameter; public holidays cover the days first to last."""
    low, high = (_year(np.datetime64(int(day), "D")) for day in (first - 7, last + 7))
    years, parts = range(max(low, 1), min(high, 9999) + 1), _parts(holidays)
    public = [part for part in parts if _is_code(part) or hasattr(part, "get_list")]
    own = [[part] for part in parts if not any(part is each for each in public)]
    sources = []
    for some in [public] * bool(public) + own:
        named: dict[str, list[dt.date | np.datetime64]] = {}
        for day, name in (pair for part in some for pair in _dated(part, years, False)):
            named.setdefault(name, []).append(day)
        days = _numbered([day for part in some for day, _ in _dated(part, years, True)])
        events = {name: _numbered(dates) for name, dates in named.items()}
        # By date, so that the order is the same in every language.
        events = dict(sorted(events.items(), key=lambda item: item[1].tolist()))
        sources.append(HolidaySource(some is public, days, events))
    return sources


def recognised(
    known: list[HolidaySource], holidays: Any, first: int, last: int
) -> list[HolidaySource]:
    """The ``known`` sources with their days from ``first`` to ``last``.

    An event is found by the days that it had, since names change with the language and between
    releases of the holidays package.
    """
    past = [days[at] for source in known for days in source.events.values() for at in (0, -1)]
    today = (
        [] if holidays is None else read_sources(holidays, min([first, *past]), max([last, *past]))
    )
    if [source.public for source in today] != [source.public for source in known]:
        raise ValueError("holidays has other countries or lists than fit learned from. Fit again.")
    return [new._replace(events=_found(old.events, new.events)) for old, new in zip(known, today)]


def _found(known: Events, today: Events) -> Events:
    """For each known event, the days of the one of today's that shares the most days with it."""
    sets, events = {name: set(days.tolist()) for name, days in today.items()}, {}
    for name, days in known.items():
        own = set(days.tolist())
        others = [name] if name in sets and own <= sets[name] else sets
        shared = {other: (len(own & sets[other]), other == name) for other in others}
        best = max(shared, key=shared.__getitem__, default="")
        events[name] = today[best] if shared and any(shared[best]) else days
    return events


def _numbered(days: list[dt.date | np.datetime64]) -> np.ndarray:
    return np.unique(np.array(days, "M8[D]")).view(np.int64)


def _parts(holidays: Any) -> list[Any]:
    """The countries, calendars and tables in a ``holidays`` parameter."""
    if not isinstance(holidays, list | tuple):
        return [holidays]
    if all(isinstance(part, list | tuple) and len(part) == 2 for part in holidays):
        return [holidays]  # Pairs of a date and a name.
    dates = [part for part in holidays if not (_is_code(part) or _is_collection(part))]
    return [part for part in holidays if _is_code(part) or _is_collection(part)] + [dates] * bool(
        dates
    )


def _is_collection(value: Any) -> bool:
    return np.iterable(value) and not isinstance(value, str)


def _dated(part: Any, years: range, observed: bool) -> Dated:
    if _is_code(part):
        return [pair for year in years for pair in _public_holidays(part, year, observed)]
    if not hasattr(part, "get_list"):
        return _of_table(part)
    own, usual = _names(part, years), _names(part, years, part.observed)
    in_lieu = set() if observed else usual.keys() - _names(part, years, False).keys()
    # The years that it holds already may be named in another language than those it fills in now.
    own |= {day: usual[day] for day in own if len(usual.get(day, ())) == len(own[day])}
    return [(day, name) for day in own if day not in in_lieu for name in own[day]]


def _names(calendar: "HolidayBase", years: range, observed: bool | None = None) -> dict:
    """The names of each day. With ``observed`` they are made anew, without the user's changes."""
    calendar = deepcopy(calendar)  # It fills in on demand.
    if observed is not None:
        calendar.observed = observed
    for year in years:
        calendar.get(dt.date(year, 1, 1))
    # Drop remarks, so that "Christmas Day (observed)" shares the column of Christmas Day.
    return {day: [name.partition(" (")[0] for name in calendar.get_list(day)] for day in calendar}


def _year(day: np.datetime64) -> int:
    return int(day.astype("M8[Y]").astype(int)) + 1970


def _is_code(value: Any) -> bool:
    return isinstance(value, str) and value[:1].isalpha()


@lru_cache(maxsize=4096)
def _public_holidays(code: str, year: int, observed: bool) -> Dated:
    names = _names(_calendar(code, observed), range(year, year + 1))
    return [(day, name) for day in names for name in names[day]]


def _calendar(code: str, observed: bool = True) -> "HolidayBase":
    import holidays  # It takes long to import, and few models need it.

    country, _, subdivision = code.partition("-")
    try:
        # A fixed language keeps the names of the columns the same on every machine.
        return holidays.country_holidays(
            country, subdivision or None, observed=observed, language="en_US"
        )
    except NotImplementedError as error:
        raise ValueError(
            f"holidays={code!r} is unknown ({error}). Give an ISO 3166 code such as 'US' or "
            "'DE-BY'; holidays.list_supported_countries() lists them."
        ) from None


def in_each_language(holidays: Any) -> Iterator["HolidayBase"]:
    """The public calendars of a ``holidays`` parameter, in every language that they have."""
    for part in _parts(holidays):
        calendar = _calendar(part) if _is_code(part) else part
        for language in getattr(calendar, "supported_languages", ()):
            twin = deepcopy(calendar)
            twin.language = language
            yield twin


def _of_table(table: Any) -> Dated:
    table = to_pandas(table)
    if isinstance(table, Mapping):
        if any(map(_is_collection, table.values())):
            raise ValueError(
                "A dict in holidays goes from each date to its event's name. For an event of "
                "several days, use dict.fromkeys(dates, name)."
            )
        table = pd.Series(table)
    if isinstance(table, str) or not np.iterable(table):
        raise ValueError(f"{_FORMS}; got {table!r}.")
    frame = pd.DataFrame(table)
    if not len(frame):
        return []
    if frame.iloc[:, :2].isna().all(axis=1).any() and not isinstance(table, pd.Series):
        raise ValueError("holidays has a missing date. Drop it.")
    columns = [frame.index, *(column for _, column in frame.items())]
    times = [as_times(column) for column in columns]
    dates = [found for found in times if found is not None]
    names = [column for column, found in zip(columns[1:], times[1:]) if found is None]
    names = [column for column in names if column.dtype.kind not in "fiub"]
    if not dates:
        raise ValueError(
            f"holidays holds {frame.iloc[:3].to_numpy().ravel().tolist()} where dates should be. "
            "Write them as '2024-12-24', or convert them with pd.to_datetime."
        )
    if len(dates) > 1 or len(names) > 1 or frame.shape[1] > 2:
        raise ValueError(
            "A table in holidays needs one column of dates and at most one of names, but has "
            f"{frame.columns.tolist()}. Give each day of an event a row."
        )
    stamps = dates[0].to_timestamp() if isinstance(dates[0], pd.PeriodIndex) else dates[0]
    labels = ["" if pd.isna(name) else str(name) for name in names[0]] if names else None
    return list(zip(_days(stamps.tz_localize(None)), labels or [""] * len(frame)))


def holiday_columns(events: Events, before: int, after: int) -> list[HolidayColumn]:
    """A column for each event, and one for each of these days before and after it."""
    suffixes = {0: ""} | {-k: f"_before_{k}" for k in range(1, before + 1)}
    suffixes |= {k: f"_after_{k}" for k in range(1, after + 1)}
    return [
        HolidayColumn(event + end, event, since)
        for event in events
        for since, end in suffixes.items()
    ]


def row_days(
    times: pd.Index, spacing: pd.Timedelta | None, offset: pd.offsets.BaseOffset | None
) -> int:
    """The days that a row covers, from ``offset`` or else ``spacing``. February counts as 30."""
    if offset is not None and isinstance(times, pd.DatetimeIndex):
        start = times[0].tz_localize(None) + offset
        # The shorter of two steps, since one of business days may cross a weekend.
        spacing = min(np.diff([start + k * offset for k in range(3)]))
    days = 1 if spacing is None else max(round(spacing / pd.Timedelta(days=1)), 1)
    return 30 if 28 <= days <= 29 and times.day_of_week.nunique() > 1 else days


def covered_days(times: pd.Index, length: int, label: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The first and last day of each row, from its local time and its usual number of days."""
    if isinstance(times, pd.PeriodIndex):
        return _days(times.start_time), _days(times.end_time)
    days, months = _days(times), round(length / 30.4)
    if length >= 30 and abs(length - 30.4 * months) < 3:
        ends = times.day >= 26 if label is None else label == "end"
        first = days.astype("M8[M]") - np.where(ends, months - 1, 0) * ONE_MONTH
        return first.astype("M8[D]"), (first + months * ONE_MONTH).astype("M8[D]") - ONE_DAY
    # pandas names a week after its last day, but a Monday is nearly always the first.
    ends = (length % 7 == 0) & (times.day_of_week != 0) if label is None else label == "end"
    first = days - np.where(ends, length - 1, 0) * ONE_DAY
    return first, first + (length - 1) * ONE_DAY


def count_holidays(
    holidays: Any,
    known: Events,
    columns: Sequence[HolidayColumn],
    first: np.ndarray,
    last: np.ndarray,
) -> np.ndarray:
    """For each column and row, how many of its days lie from ``first`` to ``last``.

    The events are recognised by the days that are ``known`` of them, whatever they are called now.
    """
    reach = max(abs(since) for _, _, since in columns) * ONE_DAY
    days = np.concatenate([[first.min() - reach, last.max() + reach], *known.values()])
    events = read_events(holidays, days.min(), days.max())
    everything = {"holiday": events.pop("holiday")}
    events |= _found(known, events) | everything
    _, distinct, back = np.unique(first, return_index=True, return_inverse=True)
    counts = np.zeros((len(columns), len(distinct)))
    for row, (_, event, since) in zip(counts, columns):
        if event in events:
            days = events[event] + since * ONE_DAY
            row[:] = days.searchsorted(last[distinct], "right") - days.searchsorted(first[distinct])
    return counts[:, back]


def _days(times: pd.DatetimeIndex) -> np.ndarray:
    return times.to_numpy().astype("M8[D]")
