"""Choose the grid of a series: from ``freq``, from its index, or from its commonest step."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

from skts.clock import grids
from skts.clock.calendars import MonthDaysGrid, RetailGrid
from skts.hints import Freq

# For each offset of whole months: the months in it, its day, and whether weekends are avoided.
_MONTHLY = {
    offsets.MonthBegin: (1, 1, False),
    offsets.MonthEnd: (1, 31, False),
    offsets.QuarterBegin: (3, 1, False),
    offsets.QuarterEnd: (3, 31, False),
    offsets.YearBegin: (12, 1, False),
    offsets.YearEnd: (12, 31, False),
    offsets.BMonthBegin: (1, 1, True),
    offsets.BMonthEnd: (1, 31, True),
    offsets.BQuarterBegin: (3, 1, True),
    offsets.BQuarterEnd: (3, 31, True),
    offsets.BYearBegin: (12, 1, True),
    offsets.BYearEnd: (12, 31, True),
}
_MONTHLY_OFFSETS = {rule: kind for kind, rule in _MONTHLY.items()}

_ISO_WEEK = "pd.to_datetime(labels.astype(str) + '1', format='%G%V%u')"
_QUARTER = "pd.PeriodIndex([f'{str(n)[:4]}Q{n % 10}' for n in labels], freq='Q')"
_PARSE = "pd.to_datetime(labels.astype(str), format='{}')"
# Dates written as one number: the digits and range of each field after the year, and the fix.
_DATE_CODES = {
    "a year and a quarter": ([(1, 1, 4)], _QUARTER),
    "a year and its quarter": ([(2, 1, 4)], _QUARTER),
    "a year and a month": ([(2, 1, 12)], _PARSE.format("%Y%m")),
    "a year and a week": ([(2, 0, 53)], _ISO_WEEK),
    "a year and a day": ([(3, 1, 366)], _PARSE.format("%Y%j")),
    "a year, month and day": ([(2, 1, 12), (2, 1, 31)], _PARSE.format("%Y%m%d")),
    "a date and an hour": ([(2, 1, 12), (2, 1, 31), (2, 0, 23)], _PARSE.format("%Y%m%d%H")),
    "a date and a time": (
        [(2, 1, 12), (2, 1, 31), (2, 0, 23), (2, 0, 59)],
        _PARSE.format("%Y%m%d%H%M"),
    ),
}


def find_grid(times: pd.Index, freq: Freq) -> tuple[grids.Grid, np.ndarray]:
    """The grid of sorted, distinct times, with the first at step 0, and the step of each."""
    if isinstance(times, pd.PeriodIndex):
        grid = _period_grid(times, freq)
        return grid, grid.steps(times)
    if freq is None and times.freq is not None:
        steps = np.arange(len(times))
        if _loses_day(times, times.freq):
            return grids.OffsetGrid(times, 0, times.freq).extended(times, steps), steps
        return _grid_of(times, 0, times.freq), steps
    if freq is None and len(times) < 2:
        raise ValueError(
            "One time does not show the frequency (n_samples=1). Set freq, or give at least 2 rows."
        )
    # Anchor on a typical row, so that an error names the odd time even if it is the first.
    values = grids.instants(times)
    spacings = np.diff(values.astype("M8[s]") if _is_long(times) else values)
    row = commonest(spacings) if len(spacings) else 0
    candidates = _guess(times, row, spacings[row]) if freq is None else [_given(times, row, freq)]
    failures = []
    for offset in candidates:
        grid = _grid_of(times, row, offset)
        steps, off = grid.measure(times)
        if not off.any():
            if row:
                grid = _grid_of(times, 0, offset, like=grid)
                steps = grid.steps(times)
            return grid.extended(times, steps), steps
        failures.append((off.sum(), grid))
    for grid in _uneven_grids(times, spacings[row] if len(spacings) else np.timedelta64(0), freq):
        steps, off = grid.measure(times)
        if not off.any():
            return grid.extended(times, steps), steps
        failures.append((off.sum(), grid))
    nearest = min(failures, key=lambda failure: failure[0])[1]
    return nearest, nearest.steps(times)  # Raises, naming the first time off the grid.


def check_labels_are_steps(labels: np.ndarray, where: str = "The index") -> None:
    """Raise if sorted, distinct integer labels are really dates, such as 202152, 202201.

    Counted as steps, they would have a long hole at each new year or month.
    """
    if len(labels) < 3 or labels[0] < 10_000 or not np.ptp(spacings := np.diff(labels)):
        return
    for meaning, (fields, fix) in _DATE_CODES.items():
        size = 10 ** sum(digits for digits, _, _ in fields)
        if not 1700 <= labels[0] // size <= labels[-1] // size <= 2200:
            continue
        rest, valid, rolls_over = labels, True, False
        for digits, least, most in reversed(fields):
            rest, field = np.divmod(rest, 10**digits)
            valid &= least <= field.min() and field.max() <= most
            rolls_over |= bool((np.diff(field) < 0).any())
        if valid and rolls_over:
            row = spacings.argmax()
            raise ValueError(
                f"{where} looks like {meaning} ({labels[row]} is followed by {labels[row + 1]}), "
                f"but integer labels count steps. Make them dates with {fix}, or, if the rows "
                "are consecutive steps, use reset_index(drop=True)."
            )


def is_rows(freq: Freq) -> bool:
    """Whether ``freq`` makes each row a step."""
    return isinstance(freq, str) and freq == "rows"  # An offset would try to parse the word.


def commonest(values: np.ndarray) -> int:
    """The first position of the commonest value; the smallest value wins a tie."""
    if (values == values[0]).all():
        return 0
    _, first, counts = np.unique(values, return_index=True, return_counts=True)
    return int(first[counts.argmax()])


def _is_long(times: pd.DatetimeIndex) -> bool:
    """Whether the span could overflow a count of nanoseconds."""
    return times.unit == "ns" and int(times.asi8[-1]) - int(times.asi8[0]) >= 2**63


def parse_freq(freq: Freq) -> offsets.BaseOffset:
    """The pandas offset of a ``freq`` parameter; None for None and for "rows"."""
    if freq is None or is_rows(freq):
        return None
    try:
        offset = to_offset(freq)
    except (ValueError, TypeError) as error:
        raise ValueError(
            f"freq must be a pandas frequency such as 'D' or 'MS', or 'rows'; got {freq!r}."
        ) from error
    if offset.n < 1:
        raise ValueError(f"freq must step forward in time, got {freq!r}.")
    return offset


def _given(times: pd.DatetimeIndex, row: int, freq: Freq) -> offsets.BaseOffset:
    """The offset of a ``freq`` that is set, checked against one of the times."""
    offset = parse_freq(freq)
    if not offset.is_on_offset(times[row]):
        raise ValueError(
            f"{times[row]} is off the grid of freq={offset.freqstr!r}. Set freq to the true "
            "frequency, or leave it as None."
        )
    return offset


def _period_grid(times: pd.PeriodIndex, freq: Freq) -> grids.Grid:
    spacings = np.diff(times.asi8)
    if freq is None:
        return grids.PeriodGrid(
            times, int(spacings[commonest(spacings)]) if len(spacings) else times.freq.n
        )
    try:  # Periods have their own names for frequencies: "M" for "ME".
        offset = pd.PeriodDtype(freq).freq
    except (ValueError, TypeError, AttributeError):
        offset = parse_freq(freq)
    if offset == times.freq:
        return grids.PeriodGrid(times, offset.n)
    strides = np.diff(pd.date_range("2000", periods=9, freq=offset).to_period(times.freq).asi8)
    if strides.min() < 1 or np.ptp(strides):
        raise ValueError(
            f"freq={freq!r} is not a whole number of the series' periods ({times.dtype}). Leave "
            "freq as None, or convert the times with to_timestamp."
        )
    return grids.PeriodGrid(times, int(strides[0]))


def _months_in(offset: offsets.BaseOffset) -> int:
    """The months in a ``DateOffset`` of nothing but months and years; 0 for any other offset."""
    if type(offset) is not offsets.DateOffset or not set(offset.kwds) <= {"months", "years"}:
        return 0
    return offset.n * (offset.kwds.get("months", 0) + 12 * offset.kwds.get("years", 0))


def _loses_day(times: pd.DatetimeIndex, offset: offsets.BaseOffset) -> bool:
    """Whether pandas, adding months one step at a time, loses the day in a short month."""
    return bool(_months_in(offset)) and times[0].day > 28


def _uneven_grids(
    times: pd.DatetimeIndex, spacing: np.timedelta64, freq: Freq
) -> Iterator[grids.Grid]:
    """The grids to try when no offset fits, given the commonest spacing."""
    if freq is not None:
        if _loses_day(times, offset := parse_freq(freq)):
            yield grids.OffsetGrid(times, 0, offset)
        return
    days = round(spacing / np.timedelta64(1, "D"))
    if 9 <= days <= 17 and len(times) >= 6:
        yield MonthDaysGrid(times, 3 if days < 12 else 2)
    if days in (28, 35) and len(times) >= 4:
        yield from (RetailGrid(times, 12), RetailGrid(times, 13))
    if days >= 28 and _loses_day(times, offset := offsets.DateOffset(months=round(days / 30.44))):
        yield grids.OffsetGrid(times, 0, offset)


def _grid_of(
    times: pd.DatetimeIndex, row: int, offset: offsets.BaseOffset, like: grids.Grid | None = None
) -> grids.Grid:
    kind = type(offset)
    if kind in _MONTHLY:
        months, day, business = _MONTHLY[kind]
        return grids.MonthGrid(times, row, offset, months * offset.n, day, business)
    if kind in (offsets.Day, offsets.Week):
        return grids.DayGrid(times, row, offset)
    if isinstance(offset, offsets.Tick):
        return grids.FixedGrid(times, row, offset)
    if kind in (offsets.BusinessDay, offsets.CustomBusinessDay):
        return grids.BusinessGrid(times, row, offset)
    if months := _months_in(offset):
        day = int(times.day.max() if times[row].day >= 28 else times[row].day)
        day = like.day if isinstance(like, grids.MonthGrid) else day
        return grids.MonthGrid(times, row, offset, months, day, False)
    return grids.OffsetGrid(times, row, offset)


def _guess(
    times: pd.DatetimeIndex, row: int, spacing: np.timedelta64
) -> Iterator[offsets.BaseOffset]:
    """Offsets that the commonest spacing could stand for, the likeliest first."""
    hours = spacing / np.timedelta64(1, "h")
    days = round(hours / 24)
    if days and abs(hours - 24 * days) <= (times.tz is not None):  # A clock change is an hour.
        dates = times.tz_localize(None).values.astype("M8[D]")
        if days >= 26:
            yield from _guess_months(dates, row)
        if days == 1 and (week := _working_week(dates)):
            yield week
        weekday = times[row].weekday()
        if days in (28, 35) and (np.diff(dates).view(np.int64) % days).any():
            yield offsets.WeekOfMonth(week=min((times[row].day - 1) // 7, 3), weekday=weekday)
            yield offsets.LastWeekOfMonth(weekday=weekday)
        yield offsets.Day(days) if days % 7 else offsets.Week(days // 7, weekday=weekday)
        if 1 < days < 7 and isinstance(week := _working_week(dates), offsets.CustomBusinessDay):
            yield week
        if 13 <= days <= 16:
            yield from (offsets.SemiMonthBegin(), offsets.SemiMonthEnd())
    if not days or hours % 24 or times.tz is not None:
        nanos = pd.Timedelta(spacing).as_unit("ns").value
        yield offsets.Hour(24 * days) if hours == 24 * days else to_offset(pd.Timedelta(nanos))


def _guess_months(dates: np.ndarray, row: int) -> Iterator[offsets.BaseOffset]:
    numbers = dates.astype("M8[M]").view(np.int64)
    spacings = np.diff(numbers)
    months = int(spacings[commonest(spacings)])
    if not months:
        return
    unit = 12 if months % 12 == 0 else 3 if months % 3 == 0 else 1
    month = int(numbers[row] % 12) + 1
    anchor = {12: {"month": month}, 3: {"startingMonth": month}, 1: {}}[unit]
    day = 1 if dates[row] - dates[row].astype("M8[M]") < np.timedelta64(15, "D") else 31
    if unit == 3:  # Name quarters as pandas does: QS-JAN, QE-DEC.
        anchor["startingMonth"] = (month - 1) % 3 + (1 if day == 1 else 10)
    yield _MONTHLY_OFFSETS[unit, day, False](months // unit, **anchor)
    yield offsets.DateOffset(months=months)
    yield _MONTHLY_OFFSETS[unit, day, True](months // unit, **anchor)


def _working_week(dates: np.ndarray) -> offsets.BaseOffset | None:
    """The business-day offset of dates that skip the same weekdays every week, if they do."""
    days = dates.view(np.int64)
    used = np.bincount((days + 3) % 7, minlength=7) > 0  # Day 0 was a Thursday.
    crosses_weekend = (days[0] + 3) // 7 != (days[-1] + 3) // 7
    if used.all() or not crosses_weekend:
        return None
    # In a short series, holes could skip a weekday by chance: ask for repeats, and few holes.
    spanned = np.bincount(np.arange(days[0] + 3, min(days[-1], days[0] + 56) + 4) % 7, minlength=7)
    repeats = spanned[~used].min() >= 2 and spanned[~used].sum() >= 4
    clear = days[-1] - days[0] >= 56 or (repeats and len(days) >= 0.85 * spanned[used].sum())
    if clear and list(used) != [True] * 5 + [False] * 2:
        return offsets.CustomBusinessDay(weekmask="".join("01"[int(day)] for day in used))
    return None if used[5:].any() else offsets.BusinessDay()
