"""Turn a log of events into a regular series of counts."""

import datetime as dt
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

from skts.clock import read_rows
from skts.clock.grids import in_zone
from skts.clock.rows import as_times, to_pandas
from skts.validation import check_choice, check_flag

MAX_BINS = 50_000_000
"""The longest series of counts; a year has 32 million seconds."""

_DAY = pd.Timedelta(days=1)
_CALENDAR = (
    offsets.MonthBegin,
    offsets.QuarterBegin,
    offsets.YearBegin,
    offsets.SemiMonthBegin,
    offsets.BusinessDay,
)


def count_events(
    times: Any,
    step: Any,
    *,
    start: Any = None,
    end: Any = None,
    closed: str = "left",
    keep_partial: bool = False,
) -> pd.Series:
    """Count events in consecutive bins of time.

    Parameters
    ----------
    times : array, Series, Index or frame
        The time of each event, in any order: timestamps, dates or ISO 8601 text. A frame gives
        its time index or its one time column.
    step : str, offset or Timedelta
        The width of a bin, such as ``"15min"``, ``"D"``, ``"24W"`` or ``"10MS"``. Days and longer
        follow the local calendar; hours and shorter are absolute time.
    start, end : time, optional
        When the log began and ended; events outside are left out. By default, its first and last
        event. A log of dates alone covers the whole of its last day. Bins of a fixed width begin
        at ``start``; without it, at midnight, and weeks on Monday (``"W-SAT"`` ends on Saturday).
    closed : {"left", "right"}, default="left"
        The edge that belongs to a bin; likewise, whether ``start`` or ``end`` is included.
    keep_partial : bool, default=False
        Keep a first or last bin that the log covers only in part. Its low count looks like a fall.

    Returns
    -------
    Series
        The counts, zeros included, indexed by the start of each bin.

    Examples
    --------
    >>> from skts.preprocessing import count_events
    >>> log = ["2024-03-31", "2024-01-01", "2024-01-20", "2024-04-02"]
    >>> count_events(log, "MS").tolist()
    [2, 0, 1]
    """
    check_choice("closed", closed, ("left", "right"))
    check_flag("keep_partial", keep_partial)
    offset, events = _read_step(step), _read_events(times)
    zone, unit = events.tz, "ns" if _needs_nanoseconds(events, offset) else "us"
    events = events.as_unit(unit)
    start, end = _read_bound("start", start, zone), _read_bound("end", end, zone)
    low, high = _covered(events, offset, start, end, closed)
    try:
        edges = _edges(low, high, offset, start is not None, unit)
    except (OverflowError, pd.errors.OutOfBoundsDatetime, pd.errors.OutOfBoundsTimedelta) as error:
        raise ValueError(f"step={step!r} reaches beyond the dates that pandas can hold.") from error

    limits = edges.where(edges > low, low).where(edges < high, high)
    counts = np.diff(events.sort_values().searchsorted(limits, closed))
    first = int(not keep_partial and edges[0] < low)
    stop = len(counts) - int(not keep_partial and edges[-1] > high)
    if first >= stop:
        raise ValueError(
            f"No whole bin of step={step!r} lies between {low} and {high}. Use a shorter step, "
            "say with start and end when the log began and ended, or set keep_partial=True."
        )
    return pd.Series(counts[first:stop], edges[first:stop].rename(events.name), name="count")


def _read_step(step: Any) -> offsets.BaseOffset:
    """An offset whose dates are the starts of bins."""
    try:
        offset = to_offset(pd.Timedelta(step) if isinstance(step, np.timedelta64) else step)
    except (ValueError, TypeError, OverflowError):
        offset = None
    if offset is not None and offset.n >= 1:
        kind, n = type(offset), offset.n
        if isinstance(step, dt.timedelta | np.timedelta64) and not pd.Timedelta(step) % _DAY:
            return offsets.Day(pd.Timedelta(step).days)  # As in pandas 2; pandas 3 makes it hours.
        if kind is offsets.MonthEnd:
            return offsets.MonthBegin(n)
        if kind is offsets.QuarterEnd:
            return offsets.QuarterBegin(n, startingMonth=offset.startingMonth % 3 + 1)
        if kind is offsets.YearEnd:
            return offsets.YearBegin(n, month=offset.month % 12 + 1)
        if isinstance(offset, (*_CALENDAR, offsets.Tick, offsets.Day, offsets.Week)):
            return offset
    raise ValueError(
        "step must be a positive Timedelta, or a frequency such as '15min', 'h', 'D', 'B', '24W', "
        f"'10MS', 'QS' or 'YS'; got {step!r}."
    )


def _read_events(log: Any) -> pd.DatetimeIndex:
    log = to_pandas(log)
    if isinstance(log, pd.DataFrame):
        times, found = read_rows(log).times, f"the columns {log.columns.tolist()}"
    elif np.ndim(log) != 1:
        raise ValueError("times must be a list, array or Series with one time for each event.")
    else:
        cells = log if isinstance(log, pd.Series | pd.Index) else pd.Index(log)
        times = as_times(cells)
        if times is None and cells.empty:
            return pd.DatetimeIndex([])
        found = repr(cells.to_numpy()[:1].tolist())[1:-1] if times is None else ""
    if times is None:
        raise ValueError(
            f"times must hold timestamps, dates or ISO 8601 text, but holds {found}. Convert the "
            "times with pd.to_datetime: give format= or dayfirst= for text, or unit= for numbers."
        )
    return times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times


def _read_bound(name: str, bound: Any, zone: dt.tzinfo | None) -> pd.Timestamp | None:
    if bound is None:
        return None
    times = None if isinstance(bound, Number) or bound is pd.NaT else as_times(pd.Index([bound]))
    if not isinstance(times, pd.DatetimeIndex):
        raise ValueError(f"{name} must be a timestamp, a date or ISO 8601 text; got {bound!r}.")
    if times.tz is not None and zone is None:
        raise ValueError(f"{name} has a zone, but the events do not. Use tz_localize on them.")
    return (in_zone(times, zone) if times.tz is None else times.tz_convert(zone))[0]


def _is_absolute(offset: offsets.BaseOffset) -> bool:
    """Whether the bins have a fixed duration. Days do not, since clocks change."""
    return isinstance(offset, offsets.Tick) and not isinstance(offset, offsets.Day)


def _needs_nanoseconds(events: pd.DatetimeIndex, offset: offsets.BaseOffset) -> bool:
    """Whether microseconds are too coarse. They are preferred: nanoseconds span only 292 years."""
    fine_events = events.unit == "ns" and (events.asi8 % 1000).any()
    return bool(fine_events) or isinstance(offset, offsets.Nano)


def _covered(
    events: pd.DatetimeIndex,
    offset: offsets.BaseOffset,
    start: pd.Timestamp | None,
    end: pd.Timestamp | None,
    closed: str,
) -> tuple[pd.Timestamp, pd.Timestamp]:
    """The span of time that the log covers, open at the same end as the bins."""
    if events.empty and (start is None or end is None):
        raise ValueError("There are no events. To get a series of zeros, give start and end.")
    instant = pd.Timedelta(1, events.unit).as_unit(events.unit)
    if start is None:
        start = events.min() - instant if closed == "right" else events.min()
    if end is None:
        end = events.max() if closed == "right" else events.max() + instant
        days = events.tz_localize(None).values
        if closed == "left" and (days == days.astype("M8[D]")).all():
            next_day = in_zone(pd.DatetimeIndex([days.max() + np.timedelta64(1, "D")]), events.tz)
            hourly = _is_absolute(offset) and offset.nanos < _DAY.value
            end = end if hourly else next_day[0]
    if start >= end:
        raise ValueError(f"start must be before end, but the log would run from {start} to {end}.")
    return start.as_unit(events.unit), end.as_unit(events.unit)


def _edges(
    low: pd.Timestamp,
    high: pd.Timestamp,
    offset: offsets.BaseOffset,
    starts_at_low: bool,
    unit: str,
) -> pd.DatetimeIndex:
    """The edges of the fewest bins that reach from ``low`` to ``high``.

    Unless ``starts_at_low``, the bins are aligned with midnight, or with the start of a week.
    """
    local = low.tz_localize(None)
    first = local if starts_at_low else local.normalize()
    if _is_absolute(offset):
        width = pd.Timedelta(offset).as_unit(unit)
        anchor = low if starts_at_low else in_zone(pd.DatetimeIndex([first]), low.tz)[0]
        anchor = low - (low - anchor) % width
        n_bins = -((anchor - high) // width)
        if n_bins > MAX_BINS:
            raise ValueError(
                f"From {low} to {high} there are {n_bins:,} bins of {offset.freqstr!r}, and the "
                f"limit is {MAX_BINS:,}. Use a longer step. Is a time mistyped?"
            )
        return pd.date_range(anchor, periods=n_bins + 1, freq=offset, unit=unit)

    increment = offset
    if isinstance(offset, offsets.Week):
        increment = offsets.Day(7 * offset.n)
        if not starts_at_low:
            last_day = 6 if offset.weekday is None else offset.weekday
            first -= dt.timedelta((first.weekday() - last_day - 1) % 7)
        offset = offsets.Week(offset.n, weekday=first.weekday())
    elif isinstance(offset, _CALENDAR):
        first = offset.base.rollback(first.normalize())
    local_edges = pd.date_range(
        first, high.tz_localize(None) + increment, freq=increment, unit=unit
    )
    edges = in_zone(local_edges, low.tz).unique()  # A zone may skip a whole day.
    edges = edges[: edges.searchsorted(high) + 1]
    # An edge that falls inside a clock change has been moved, so the index has no frequency.
    if not local_edges.tz_localize(low.tz, ambiguous="NaT", nonexistent="NaT").hasnans:
        edges.freq = offset
    return edges
