"""The columns that follow from the time alone: seasons, the calendar and holidays."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from skts.clock.grids import DAY, WEEK, YEAR, Grid, PeriodGrid, TimeGrid
from skts.forecasters.structural.calendar import (
    ColumnGroup,
    among,
    course_groups,
    crossed,
    date_codes,
    feast_groups,
    holiday_groups,
    month_groups,
    one_hot,
    waves,
    weekdays,
)
from skts.forecasters.structural.closures import Way
from skts.forecasters.structural.noise import Rhythm
from skts.hints import SeasonLengths
from skts.history import Panel
from skts.preprocessing.holidays import HolidaySource, covered_days, read_sources, recognised
from skts.seasons.finder import find_seasons
from skts.validation import warn

_BANDS = (1, 2), (3, 6), (7, 14), (15, 27), (28, 48)
"""The harmonics of a season that share a prior size."""
_LONGEST_DRIFTING = 2100
"""The most slots of a season that may drift: a week of 5 minutes."""


class Times(NamedTuple):
    """Some distinct steps, and what the wall clock and the holidays say about them."""

    steps: np.ndarray
    seconds: np.ndarray
    """Since 1970."""
    first: np.ndarray
    last: np.ndarray
    """The first and last day that each step covers, since 1970."""
    sources: list[HolidaySource]

    def take(self, some: slice | np.ndarray) -> "Times":
        """Some of the steps."""
        steps, seconds, first, last = (field[some] for field in self[:4])
        return Times(steps, seconds, first, last, self.sources)


@dataclass
class Timetable:
    """The seasons and holidays of a fitted model."""

    periods: list[float]
    step: float
    """The seconds in a step, or 0 without dates."""
    pace: float
    start: int
    """The step at which the seasons begin, unless they follow the wall clock."""
    sources: list[HolidaySource]
    """The holidays of the training years, by whose dates they are recognised later."""

    @classmethod
    def of(cls, data: Panel, season_length: SeasonLengths, holidays: object) -> "Timetable":
        """The timetable of the training data."""
        grid, longest = data.layout.times, data.lengths.max()
        dated = isinstance(grid, TimeGrid | PeriodGrid)
        step = grid.seconds if grid is not None and dated else 0.0
        if abs((months := 12 * step / YEAR) - round(months)) < 0.01 * months:
            step = round(months) * YEAR / 12
        periods = find_seasons(data, season_length)
        # Without dates, a longer series is taken to have shorter steps.
        pace = (DAY / step) ** 0.4 if step else (np.median(data.lengths) / 500) ** 0.5
        found = cls(
            [m for m in periods if m < 1.2 * longest],
            step,
            min(max(pace, 0.09), 20),
            int(data.starts.min()),
            [],
        )
        if holidays is None:
            return found
        if not step:
            raise ValueError("holidays needs times. Give X or y a datetime index or column.")
        ends = np.array([data.starts.min(), (data.starts + data.lengths).max() - 1])
        times = found.times(grid, ends, None)
        sources = read_sources(holidays, times.first[0], times.last[1])
        return replace(found, sources=[s.during(times.first[0], times.last[1]) for s in sources])

    def times(self, grid: Grid | None, steps: np.ndarray, holidays: object) -> Times:
        """Look up increasing steps. ``holidays`` is the parameter, which may have gained dates."""
        if not self.step or grid is None:
            return Times(steps, steps, steps, steps, [])
        keys, label = grid.keys(steps), None
        if isinstance(keys, pd.PeriodIndex):
            keys, label = pd.DatetimeIndex(keys.asfreq("s", "start").asi8.view("M8[s]")), "start"
        wall = keys.tz_localize(None)
        seconds = wall.to_numpy().astype("M8[s]").view(np.int64)
        first = last = seconds // DAY
        if self.step >= 2 * DAY:
            days = covered_days(wall, round(self.step / DAY), label)
            first, last = (each.view(np.int64) for each in days)
        sources = recognised(self.sources, holidays, first[0], last[-1])
        return Times(steps, seconds, first, last, sources)

    def check_events(self, times: Times) -> None:
        """Warn if these times pass the date at which a listed event should have come again."""
        for source in times.sources:
            for name, days in () if source.public else source.events.items():
                gaps = np.diff(days)[np.diff(days) > 1]  # An event may last several days.
                yearly = len(gaps) == 1 and 0.85 < gaps[0] * DAY / YEAR < 1.1
                regular = len(gaps) > 1 and gaps.max() < 2 * gaps.min()
                if (yearly or regular) and times.last[-1] >= days[-1] + gaps.max():
                    warn(
                        f"The event {name!r} has come regularly, but its last date in holidays is "
                        f"{days[-1].astype('M8[D]')}. Add later ones with set_params(holidays=...)."
                    )

    def _lasts(self, period: float, seconds: float) -> bool:
        return abs(period * self.step / seconds - 1) < 1e-3

    def _cycles(self, times: Times, period: float) -> np.ndarray:
        """The cycles that have passed: days, weeks and years of short steps by the wall clock."""
        for length in DAY, WEEK, 365.2425 * DAY:
            if self._lasts(period, length) and self.step < 2 * DAY:
                return (times.seconds + 3 * DAY) / length
        return (times.steps - self.start) / period

    def _n_slots(self, period: float) -> int:
        return 7 if self._lasts(period, WEEK) and period < 7 else round(period)

    @property
    def drifting(self) -> list[float]:
        """The periods of up to two seasons that follow the latest cycles."""
        whole = [m for m in self.periods if m <= _LONGEST_DRIFTING and (m % 1 == 0 or 20 < m < 60)]
        return whole[:2]

    @property
    def rhythm(self) -> Rhythm:
        """What the errors' model needs to know."""
        short, long, *_ = [*map(self._n_slots, self.drifting), 1, 1]
        return Rhythm(self.pace, (short, long))

    def slots(self, times: Times) -> np.ndarray:
        """The slot of each step in both drifting seasons. The second's follow the first's."""
        slots = np.zeros((len(times.steps), 2), np.intp)
        for column, period, count in zip(slots.T, self.drifting, self.rhythm.slots):
            column[:] = np.floor(self._cycles(times, period) * count + 1e-4) % count
        return slots + np.array([0, self.rhythm.slots[0]])

    def cells(self, times: Times) -> list[Way]:
        """Ways to sort the steps, by which a series may be closed."""
        slots, (short, long) = self.slots(times), self.rhythm.slots
        weekly = [m for m in self.drifting if not self._lasts(m, YEAR) or m <= 12]
        both = (slots[:, 0], short), (slots[:, 1] - short, long)
        cells = [Way(*each, self._lasts(m, YEAR)) for each, m in zip(both, weekly)]
        if self.n_dates:
            for source in times.sources:
                cells.append(Way(among(times.first, source.days) - 1, 1))
                named = np.full(len(slots), -1)
                for code, dates in enumerate(source.events.values()):
                    named[among(times.first, dates)] = code
                cells.append(Way(named, len(source.events)))
            cells.append(Way(date_codes(times.first), self.n_dates, is_yearly=True))
        return cells

    @property
    def n_dates(self) -> int:
        """The number of ``date_codes``, if a step lies within one day."""
        return 372 * (0 < self.step < 2 * DAY)

    def daily_waves(self, times: Times) -> np.ndarray:
        """What an effect may vary with: the time of the day, or else the day of the week."""
        if not self.periods or self.step >= 2 * DAY or not self.step:
            return np.zeros((len(times.steps), 0))
        return waves(self._cycles(times, self.periods[0]), 1, 3)

    def groups(self, times: Times) -> Iterator[ColumnGroup]:
        """All the columns."""
        yield from self._season_groups(times)
        if not 0 < self.step < YEAR / 3:
            return
        if self.step < 2 * DAY:
            days, day = np.unique(times.first, return_inverse=True)
            for group in self._day_groups(days, times.sources):
                yield group._replace(columns=group.columns[day])
            for source in times.sources if self.step < DAY else ():
                off = among(times.first, source.days) & (weekdays(times.first) < 5)
                yield ColumnGroup("holidays", off[:, None] * waves(times.seconds / DAY, 1, 4), 0.5)
            return
        days = np.arange(times.first[0], times.last[-1] + 1)
        for group in self._day_groups(days, times.sources):
            totals = np.pad(group.columns.cumsum(axis=0), ((1, 0), (0, 0)))
            sums = totals[times.last + 1 - days[0]] - totals[times.first - days[0]]
            yield group._replace(columns=sums * (DAY / self.step) ** 0.7)

    def _day_groups(self, days: np.ndarray, sources: list[HolidaySource]) -> Iterator[ColumnGroup]:
        daily, monthly = DAY <= self.step < 2 * DAY, self.step > 3 * WEEK
        if monthly:
            working = (weekdays(days)[:, None] < 5) - 5 / 7
            yield ColumnGroup("calendar", working, 1.5, ("working days",))
            yield ColumnGroup("calendar", one_hot(weekdays(days), range(7)) - 1 / 7, 1.0)
        else:
            yield from month_groups(days, daily)
        yield from feast_groups(days, 0 if sources else YEAR / self.step, monthly)
        for source, known in zip(sources, self.sources):
            yield from holiday_groups(days, source, daily)
            yield from (
                course_groups(days, source.events, known.events) if self.step < 2 * DAY else ()
            )

    def _season_groups(self, times: Times) -> Iterator[ColumnGroup]:
        for period in self.periods:
            name, cycles = f"season_{period:g}", self._cycles(times, period)
            shortest = self.periods[0]
            inner, repeats = self._cycles(times, shortest), period / shortest
            most = self._n_slots(shortest) // 2
            if repeats in range(2, 13):  # As a week of hours: each day has a shape of its own.
                day = np.floor(cycles % 1 * repeats + 1e-6)
                days = one_hot(day, range(int(repeats))) - 1 / repeats
                yield ColumnGroup(name, days, 0.3, period=period)
                yield ColumnGroup(
                    name, crossed(days, waves(inner, 1, min(most, 4))), 0.1, period=period
                )
                if self._lasts(period, WEEK):
                    weekend = (day[:, None] >= 5) - 2 / 7
                    yield ColumnGroup(name, weekend, 1.0)
                    for first, last in (1, min(most, 3)), (4, min(most, 12)):
                        yield ColumnGroup(name, weekend * waves(inner, first, last), 0.5 / first)
                continue
            long = period > shortest or (period > 13 and self._lasts(period, YEAR))
            highest = min(self._n_slots(period) // 2, 27 if long else 48)
            table = waves(cycles, 1, highest)
            for first, last in _BANDS:
                if first <= highest:
                    size = first ** (-1.2 if long else -0.7)
                    yield ColumnGroup(name, table[:, 2 * first - 2 : 2 * last], size, period=period)
            if period > shortest:  # The short season changes through the long one.
                columns = crossed(table[:, :2], waves(inner, 1, min(most, 4)))
                yield ColumnGroup(f"season_{shortest:g}", columns, 0.06, period=period)
