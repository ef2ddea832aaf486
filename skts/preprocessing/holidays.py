"""Public holidays and the user's own events, counted in the days that each row covers."""

import datetime as dt
import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from skts.clock.rows import as_times, to_pandas

if TYPE_CHECKING:
    from holidays import HolidayBase

Events = dict[str, np.ndarray]
"""The sorted days of each event, by the name of its column."""

Dated = list[tuple[dt.date | np.datetime64, str]]
"""Days, each with the name of its event."""

_FORMS = (
    "holidays must be a country such as 'US' or 'US-CA', a list of countries, a list of dates, a "
    "dict from date to name, or a table with a column of dates and at most one of names"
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
    codes = [holidays] if isinstance(holidays, str) else holidays
    if isinstance(codes, list | tuple) and codes and all(map(_is_code, codes)):
        pairs = [
            pair
            for code in codes
            for year in years
            for pair in _public_holidays(code, year, observed)
        ]
    elif hasattr(holidays, "get_list"):  # A calendar of the holidays package fills in on demand.
        pairs = _of_calendar(deepcopy(holidays), years)
    else:
        pairs = _of_table(holidays)
    days: dict[str, list[dt.date | np.datetime64]] = {"holiday": []}
    for day, name in pairs:
        days["holiday"].append(day)
        if word := re.sub(r"\W+", "_", name.replace("'", "")).strip("_").lower():
            days.setdefault(f"holiday_{word}", []).append(day)
    return {name: np.unique(np.array(days[name], "M8[D]")) for name in sorted(days)}


def _year(day: np.datetime64) -> int:
    return int(day.astype("M8[Y]").astype(int)) + 1970


def _is_code(value: Any) -> bool:
    return isinstance(value, str) and value[:1].isalpha()


@lru_cache(maxsize=4096)
def _public_holidays(code: str, year: int, observed: bool) -> Dated:
    import holidays  # It takes long to import, and few models need it.

    country, _, subdivision = code.partition("-")
    try:
        # A fixed language keeps the names of the columns the same on every machine.
        calendar = holidays.country_holidays(
            country, subdivision or None, observed=observed, language="en_US"
        )
    except NotImplementedError as error:
        raise ValueError(
            f"holidays={code!r} is unknown ({error}). Give an ISO 3166 code such as 'US' or "
            "'DE-BY'; holidays.list_supported_countries() lists them."
        ) from None
    return _of_calendar(calendar, range(year, year + 1))


def _of_calendar(calendar: "HolidayBase", years: range) -> Dated:
    for year in years:
        calendar.get(dt.date(year, 1, 1))
    # Drop remarks, so that "Christmas Day (observed)" shares the column of Christmas Day.
    return [(day, name.partition(" (")[0]) for day in calendar for name in calendar.get_list(day)]


def _of_table(table: Any) -> Dated:
    table = to_pandas(table)
    if isinstance(table, Mapping):
        table = pd.Series(table)
    if isinstance(table, str) or not np.iterable(table):
        raise ValueError(f"{_FORMS}; got {table!r}.")
    frame = pd.DataFrame(table)
    if not len(frame):
        return []
    columns = [frame.index, *(column for _, column in frame.items())]
    times = [as_times(column) for column in columns]
    dates = [found for found in times if found is not None]
    names = [column for column, found in zip(columns[1:], times[1:]) if found is None]
    names = [column for column in names if column.dtype.kind not in "fiub"]
    if len(dates) != 1 or len(names) > 1 or frame.shape[1] > 2:
        raise ValueError(
            f"{_FORMS}. Its columns are {frame.columns.tolist()}, with {len(dates)} of dates. "
            "Select those two, and convert dates that are not ISO 8601 with pd.to_datetime."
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
        first = days.astype("M8[M]") - np.where(ends, months - 1, 0)
        return first.astype("M8[D]"), (first + months).astype("M8[D]") - 1
    # pandas names a week after its last day, but a Monday is nearly always the first.
    ends = (length % 7 == 0) & (times.day_of_week != 0) if label is None else label == "end"
    first = days - np.where(ends, length - 1, 0)
    return first, first + length - 1


def count_holidays(
    holidays: Any, columns: Sequence[HolidayColumn], first: np.ndarray, last: np.ndarray
) -> np.ndarray:
    """For each column and row, how many of its days lie from ``first`` to ``last``."""
    reach = max(abs(since) for _, _, since in columns)
    events = read_events(holidays, first.min() - reach, last.max() + reach)
    _, distinct, back = np.unique(first, return_index=True, return_inverse=True)
    counts = np.zeros((len(columns), len(distinct)))
    for row, (_, event, since) in zip(counts, columns):
        if event in events:
            days = events[event] + since
            row[:] = days.searchsorted(last[distinct], "right") - days.searchsorted(first[distinct])
    return counts[:, back]


def _days(times: pd.DatetimeIndex) -> np.ndarray:
    return times.to_numpy().astype("M8[D]")
