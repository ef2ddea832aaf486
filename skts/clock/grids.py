"""Grids: the arithmetic between times and whole steps, one class for each kind of frequency."""

import datetime as dt
from collections.abc import Hashable
from contextlib import suppress
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries import offsets

from skts.validation import MAX_HORIZON

DAY, WEEK, YEAR = 86400, 7 * 86400, 365.25 * 86400
"""In seconds."""

ONE_DAY, ONE_MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "M")
_NANOSECONDS_END = np.datetime64("2262-01-01")
_LAST_DAY = np.datetime64("9999-12-31")


class Grid:
    """Evenly spaced integer labels, and the base of the grids of times. ``anchor`` is step 0.

    A *key* is what a row is indexed by: a time, or an integer label.
    """

    offset: Any = None

    def __init__(self, anchor: Any = 0, stride: int = 1, name: Hashable = None) -> None:
        self.anchor, self.stride, self.name = anchor, stride, name

    def __str__(self) -> str:
        return f"labels {self.stride} apart"

    @property
    def seconds(self) -> float:
        """How long a step lasts on average, weekends and nights included; 0 without times."""
        return 0.0

    @property
    def season(self) -> int:
        """The steps in the natural cycle: a day of hours, a week of days, a year of months."""
        return season_of(self.seconds)

    def measure(self, keys: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        """The step of each key, and whether it lies off the grid."""
        steps, rest = np.divmod(keys - self.anchor, self.stride)
        return steps, rest != 0

    def steps(self, keys: pd.Index) -> np.ndarray:
        """The step of each key; one off the grid is an error."""
        steps, off = self.measure(keys)
        if off.any():
            raise ValueError(
                f"{keys[off.argmax()]} is off the series' grid ({self}). Correct or resample it, "
                "set freq to the true frequency, or use freq='rows' to make each row a step. "
                "In a halving search, set resource= to a parameter."
            )
        return steps

    def keys(self, steps: np.ndarray) -> pd.Index:
        """The time or label of each step."""
        return pd.Index(self.anchor + self.stride * steps, name=self.name)

    def span(self, start: int, stop: int) -> pd.Index:
        """The index of consecutive steps."""
        first, last = self.anchor + self.stride * start, self.anchor + self.stride * stop
        return pd.RangeIndex(first, last, self.stride, name=self.name)

    def extended(self, keys: pd.Index, steps: np.ndarray) -> "Grid":
        """The grid after it has seen these later rows."""
        return self


class PeriodGrid(Grid):
    """Periods, which carry their own step numbers."""

    def __init__(self, first: pd.PeriodIndex, stride: int) -> None:
        super().__init__(first.asi8[0], stride, first.name)
        self.dtype = first.dtype

    def __str__(self) -> str:
        return f"{self.dtype}, {self.stride} apart"

    @property
    def seconds(self) -> float:
        first, last = self.keys(np.array([0, 20])).asfreq("s", "start").asi8
        return float(last - first) / 20

    @property
    def season(self) -> int:
        business = isinstance(self.dtype.freq, offsets.BusinessDay)
        return 5 if business and self.stride == 1 else super().season

    def measure(self, keys: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        if keys.dtype != self.dtype:
            raise ValueError(
                f"The series has times of type {self.dtype}, but these are {keys.dtype}. "
                "Convert them with to_period."
            )
        return super().measure(keys.asi8)

    def keys(self, steps: np.ndarray) -> pd.Index:
        ordinals = self.anchor + self.stride * steps
        return pd.PeriodIndex.from_ordinals(ordinals, freq=self.dtype.freq, name=self.name)

    def span(self, start: int, stop: int) -> pd.Index:
        return self.keys(np.arange(start, stop))


class TimeGrid(Grid):
    """Timestamps that step in calendar time, on the local wall clock."""

    def __init__(self, times: pd.DatetimeIndex, row: int, offset: offsets.BaseOffset) -> None:
        self.zone, self.name, self.offset = times.tz, times.name, offset
        self.anchor = self._values(times)[row]

    def __str__(self) -> str:
        return f"freq={self.offset.freqstr!r}"

    def _values(self, times: pd.DatetimeIndex) -> np.ndarray:
        if self.zone is not None:
            times = times.tz_convert(self.zone).tz_localize(None)
        return times.values

    def _count(self, days: np.ndarray) -> np.ndarray:
        """The step nearest to each date."""
        raise NotImplementedError

    def _date(self, steps: np.ndarray) -> np.ndarray:
        """The date of each step."""
        raise NotImplementedError

    @property
    def _first_day(self) -> np.datetime64:
        return self.anchor.astype("M8[D]")

    def _stamp(self, steps: np.ndarray) -> np.ndarray:
        """The time of each step, with no zone."""
        dates = self._date(steps)
        if len(dates) and dates.max() > _LAST_DAY:
            raise ValueError("These steps lie after the year 9999. Ask for a shorter horizon.")
        return self._with_nanoseconds(dates + (self.anchor - self._first_day).astype("m8[us]"))

    def _with_nanoseconds(self, stamps: np.ndarray) -> np.ndarray:
        """Add the anchor's nanoseconds, as in the period end 23:59:59.999999999."""
        rest = self.anchor - self.anchor.astype("M8[us]")
        return stamps + rest if rest and (stamps < _NANOSECONDS_END).all() else stamps

    def _nearest(self, values: np.ndarray) -> np.ndarray:
        """The step nearest to each of these times, which have no zone."""
        return self._count(values.astype("M8[D]"))

    def measure(self, keys: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        check_same_kind(keys, self.zone)
        values = self._values(keys)
        steps = self._nearest(values)
        off = self._stamp(steps) != values
        if self.zone is not None and off.any():  # A clock change may have skipped the usual hour.
            off &= self.keys(steps) != keys
        return steps, off

    def _localize(self, naive: pd.DatetimeIndex) -> pd.DatetimeIndex:
        return in_zone(naive, self.zone)

    def keys(self, steps: np.ndarray) -> pd.Index:
        times = pd.DatetimeIndex(self._stamp(steps), name=self.name)
        with suppress(pd.errors.OutOfBoundsDatetime):  # Nanoseconds end in the year 2262.
            times = times.as_unit(np.datetime_data(self.anchor.dtype)[0])
        return times if self.zone is None else self._localize(times)

    def span(self, start: int, stop: int) -> pd.Index:
        steps = np.arange(start, stop)
        # pandas has no frequency for "the 30th, or the month's end", nor for a skipped midnight,
        # where the type of its error depends on the zone library.
        with suppress(Exception):
            # Making a short range is quicker than having pandas check a frequency that is set.
            is_quick = len(steps) <= 24 or isinstance(self.offset, offsets.Tick | offsets.Day)
            if is_quick and self.zone is None and self.offset is not None:
                stamps, unit = self._stamp(steps), np.datetime_data(self.anchor.dtype)[0]
                times = pd.date_range(stamps[0], None, len(steps), self.offset, unit=unit)
                if (times.values == stamps).all():
                    times.name = self.name
                    return times
        times = self.keys(steps)
        with suppress(Exception):
            times.freq = self.offset
        return times


class FixedGrid(TimeGrid):
    """Steps of a fixed duration, in absolute time."""

    def _values(self, times: pd.DatetimeIndex) -> np.ndarray:
        return instants(times)

    @property
    def seconds(self) -> float:
        return self.offset.nanos / 1e9

    @property
    def step(self) -> np.timedelta64:
        nanos = self.offset.nanos
        return np.timedelta64(nanos, "ns") if nanos % 1000 else np.timedelta64(nanos // 1000, "us")

    def _nearest(self, values: np.ndarray) -> np.ndarray:
        return (values - self.anchor) // self.step

    def _stamp(self, steps: np.ndarray) -> np.ndarray:
        whole_microseconds = self.anchor.astype("M8[us]")
        anchor = whole_microseconds if whole_microseconds == self.anchor else self.anchor
        return anchor + steps * self.step

    def _localize(self, naive: pd.DatetimeIndex) -> pd.DatetimeIndex:
        return naive.tz_localize("UTC").tz_convert(self.zone)


class DayGrid(TimeGrid):
    """Steps of a whole number of days or weeks."""

    @property
    def _days(self) -> int:
        return self.offset.n * (7 if isinstance(self.offset, offsets.Week) else 1)

    @property
    def seconds(self) -> float:
        return self._days * DAY

    def _count(self, days: np.ndarray) -> np.ndarray:
        return (days - self._first_day).view(np.int64) // self._days

    def _date(self, steps: np.ndarray) -> np.ndarray:
        return self._first_day + steps * self._days


class BusinessGrid(TimeGrid):
    """Steps of working days."""

    @property
    def _week(self) -> dict[str, Any]:
        calendar = getattr(self.offset, "calendar", None)
        return {} if calendar is None else {"busdaycal": calendar}

    @property
    def _per_week(self) -> int:
        return int(self._week["busdaycal"].weekmask.sum()) if self._week else 5

    @property
    def seconds(self) -> float:
        return self.offset.n * WEEK / self._per_week

    @property
    def season(self) -> int:
        return self._per_week if self.offset.n == 1 else 1

    def _count(self, days: np.ndarray) -> np.ndarray:
        return np.busday_count(self._first_day, days, **self._week) // self.offset.n

    def _date(self, steps: np.ndarray) -> np.ndarray:
        return np.busday_offset(self._first_day, steps * self.offset.n, "forward", **self._week)


class MonthGrid(TimeGrid):
    """Steps of whole months, on one day of the month (31 is the last), or the nearest weekday."""

    def __init__(
        self,
        times: pd.DatetimeIndex,
        row: int,
        offset: offsets.BaseOffset,
        months: int,
        day: int,
        business: bool,
    ) -> None:
        super().__init__(times, row, offset)
        self.months, self.day, self.business = months, day, business

    @property
    def seconds(self) -> float:
        return self.months * YEAR / 12

    @property
    def season(self) -> int:
        return 1 if 12 % self.months else 12 // self.months

    def _count(self, days: np.ndarray) -> np.ndarray:
        return (days.astype("M8[M]") - self.anchor.astype("M8[M]")).view(np.int64) // self.months

    def _date(self, steps: np.ndarray) -> np.ndarray:
        months = self.anchor.astype("M8[M]") + steps * self.months * ONE_MONTH
        dates = months.astype("M8[D]")
        if self.day > 1:
            last = (months + ONE_MONTH).astype("M8[D]") - ONE_DAY
            dates = np.minimum(dates + (self.day - 1) * ONE_DAY, last)
        if self.business:
            return np.busday_offset(dates, 0, "forward" if self.day == 1 else "backward")
        return dates


class OffsetGrid(TimeGrid):
    """Any other pandas offset, walked one step at a time from the latest known time."""

    def __init__(self, times: pd.DatetimeIndex, row: int, offset: offsets.BaseOffset) -> None:
        super().__init__(times, row, offset)
        self.latest = (0, self.anchor)

    @property
    def seconds(self) -> float:
        first, last = self._stamp(np.array([0, 24]))  # Enough for uneven steps to average out.
        return float((last - first) / np.timedelta64(24, "s"))

    @property
    def season(self) -> int:
        if isinstance(self.offset, offsets.BusinessHour):
            per_day = np.unique(self._stamp(np.arange(72)).astype("M8[D]"), return_counts=True)[1]
            return int(per_day.max())
        return super().season

    def _walk(self, start: np.datetime64, **until: Any) -> np.ndarray:
        stamps = pd.date_range(start.astype("M8[us]"), freq=self.offset, unit="us", **until)
        return self._with_nanoseconds(stamps.values)

    def _nearest(self, values: np.ndarray) -> np.ndarray:
        step, start = self.latest if values.min() >= self.latest[1] else (0, self.anchor)
        sample = self._walk(start, periods=9)
        if (values.max() - start) / np.diff(sample).mean() > MAX_HORIZON + 8 * len(values):
            raise ValueError(f"{values.max()} is too far from the other times. Is it mistyped?")
        end = max(start, values.max()).astype("M8[us]")
        return step + self._walk(start, end=end).searchsorted(values)

    def measure(self, keys: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        steps, off = super().measure(keys)
        before = self._values(keys) < self.anchor
        return np.where(before, -1, steps), off & ~before

    def _stamp(self, steps: np.ndarray) -> np.ndarray:
        step, start = self.latest if steps.min() >= self.latest[0] else (0, self.anchor)
        return self._walk(start, periods=steps.max() - step + 1)[np.maximum(steps - step, 0)]

    def extended(self, keys: pd.Index, steps: np.ndarray) -> Grid:
        row = steps.argmax()
        grid = copy(self)
        grid.latest = (steps[row], self._values(keys)[row])
        return grid


def in_zone(local: pd.DatetimeIndex, zone: dt.tzinfo | None) -> pd.DatetimeIndex:
    """Wall-clock times in a zone: a repeated one is the first, and a skipped one moves forward."""
    summer = np.ones(len(local), bool)
    return local.tz_localize(zone, ambiguous=summer, nonexistent="shift_forward")


def instants(times: pd.DatetimeIndex) -> np.ndarray:
    """The times as numpy datetimes, in UTC if they have a zone."""
    return times.values if times.tz is None else times.asi8.view(f"M8[{times.unit}]")


def check_same_kind(times: pd.Index, zone: dt.tzinfo | None) -> None:
    """Raise unless ``times`` are timestamps, zoned if and only if the series is."""
    if not isinstance(times, pd.DatetimeIndex):
        raise ValueError("The series has timestamps, but these are periods. Use to_timestamp.")
    if (times.tz is None) != (zone is None):
        raise ValueError(
            f"Zoned and naive times cannot mix: the series has zone {zone} and these times have "
            f"{times.tz}. Use tz_localize on one of them."
        )


def cycle_of(seconds: float) -> float:
    """The seconds in the natural cycle of a series whose steps last this long; 0 for none."""
    cycles = (WEEK, YEAR), (DAY, WEEK), (300, DAY), (60, 3600), (1, 60)
    return next((cycle for shortest, cycle in cycles if seconds >= shortest), 0)


def season_of(seconds: float) -> int:
    """The steps in the natural cycle of a series whose steps last about this long."""
    if not (cycle := cycle_of(seconds)):
        return 1
    steps = max(round(cycle / seconds), 1)
    return steps if abs(cycle / seconds / steps - 1) <= (0.09 if cycle == YEAR else 0) else 1
