"""*Closures*: steps at which a series is regularly missing, such as nights, Sundays or winters.

A model never learns their values, so it cannot fill them with forecasts. They take the latest
earlier value instead: in training, in the history, and inside a forecast. In data finer than a
day, a closed day repeats the day before, which keeps the daily shape in the lags.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from skts.clock.grids import FixedGrid, Grid
from skts.clock.lookup import LookupGrid
from skts.history import Data, owners, steps_of
from skts.seasons.finder import repeating_lags

_MAX_OBSERVED = 0.1
"""A *phase* of a cycle is closed if at most this share of its steps has a value."""
_CALENDAR = ("day", "week", "months", "year")

Cycle = str | int
"""One of ``_CALENDAR``, or a number of steps."""


@dataclass
class Closures:
    """For each cycle, the sorted codes of the pairs of a series and a phase that are closed."""

    cycles: list[Cycle] = field(default_factory=list)
    codes: list[np.ndarray] = field(default_factory=list)
    day: int = 1
    """How many steps back a closed day's values come from."""

    def __bool__(self) -> bool:
        return bool(self.cycles)

    def __add__(self, other: "Closures") -> "Closures":
        codes = dict(zip(self.cycles, self.codes))
        for cycle, own in zip(other.cycles, other.codes):
            codes[cycle] = np.union1d(codes.get(cycle, own), own)
        return Closures(list(codes), list(codes.values()), self.day)

    @classmethod
    def of(cls, data: Data, reach: int = 1) -> "Closures":
        """The closures of each series, for a model that remembers ``reach`` steps."""
        grid, found = data.layout.times, cls()
        if (missing := np.isnan(data.y)).any():
            found = cls.find(missing, data.series.repeat(data.lengths), steps_of(data), grid)
        day = np.timedelta64(1, "D") / grid.step if isinstance(grid, FixedGrid) else 1
        found.day = int(day) if day % 1 == 0 and day <= reach else 1
        return found

    def filled(self, data: Data) -> Data:
        """``data`` with an earlier value in each closed step, unless that is missing too."""
        if not self or not len(holes := np.flatnonzero(np.isnan(data.y))):
            return data
        own, source = owners(data, holes), np.arange(len(data))
        back = self.at(data.series[own], steps_of(data)[holes], data.layout.times)
        source[holes] -= np.where(holes - back >= data.bounds[own], back, 0)
        while (source[holes] != (further := source[source[holes]])).any():
            source[holes] = further
        return replace(data, y=data.y[source])

    @classmethod
    def find(
        cls, missing: np.ndarray, series: np.ndarray, steps: np.ndarray, grid: Grid | None
    ) -> "Closures":
        """Find the phases that are missing more regularly than chance would have them."""
        found = cls()
        for named in [*(_CALENDAR if _has_calendar(grid) else ()), None]:
            if np.count_nonzero(missing) < 2:
                break
            # Holes that the calendar does not explain may have a season of their own.
            for cycle in [named] if named else map(int, repeating_lags([1.0 * missing])):
                codes = _codes(cycle, series, steps, grid)
                if len(closed := _always_missing(codes, missing, 2 if named else 3)):
                    found.cycles.append(cycle)
                    found.codes.append(closed)
                    missing = missing & ~np.isin(codes, closed)
        return found

    def at(self, series: np.ndarray, steps: np.ndarray, grid: Grid | None) -> np.ndarray:
        """How many steps back each step's value comes from; 0 if it is open.

        ``series`` broadcasts against ``steps``.
        """
        back = np.zeros(steps.shape, np.intp)
        for cycle, codes in zip(self.cycles, self.codes):
            if _has_calendar(grid) or not isinstance(cycle, str):
                closed = np.isin(_codes(cycle, series, steps, grid), codes) & (back != 1)
                back[closed] = self.day if cycle in _CALENDAR[1:] else 1
        return back


def _has_calendar(grid: Grid | None) -> bool:
    return grid is not None and not isinstance(grid, LookupGrid)


def _codes(cycle: Cycle, series: np.ndarray, steps: np.ndarray, grid: Grid | None) -> np.ndarray:
    """One number for each pair of a series and a phase of the cycle."""
    if not isinstance(cycle, str):
        return (series.astype(np.int64) << 32) + steps % cycle
    assert grid is not None
    first = steps.min()
    times = grid.keys(np.arange(first, steps.max() + 1))
    times = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times.tz_localize(None)
    if cycle in ("day", "week"):
        seconds = times.to_numpy().astype("M8[s]").view(np.int64)
        phases = seconds % (86_400 if cycle == "day" else 7 * 86_400)
    else:
        phases = np.asarray(times.month * 32 + times.day * (cycle == "year"))
    return (series.astype(np.int64) << 32) + phases[steps - first]


def _always_missing(codes: np.ndarray, missing: np.ndarray, least: int) -> np.ndarray:
    """The codes that are nearly always missing, and come round at least ``least`` times."""
    distinct, phase, counts = np.unique(codes, return_inverse=True, return_counts=True)
    is_first = np.append(True, codes[1:] != codes[:-1])
    visits = np.bincount(phase, is_first)
    closed = (visits >= least) & (np.bincount(phase, ~missing) <= _MAX_OBSERVED * counts)
    series = np.unique(distinct >> 32, return_inverse=True)[1]
    rate = np.bincount(series[phase], missing) / np.bincount(series[phase])
    by_chance = np.bincount(series, (visits >= least) * rate[series] ** np.ceil(0.9 * visits))
    number = np.bincount(series, closed)
    # Among scattered holes, a few phases are always missing by chance. So test the number of such
    # phases against a Poisson count, and more strictly unless they explain most of the holes.
    explains_most = 2 * np.bincount(series[phase], closed[phase]) >= np.bincount(
        series[phase], missing
    )
    chance = pdtrc(np.maximum(number - 1, 0), by_chance)
    is_significant = (number > 2 * by_chance) & (chance < np.where(explains_most, 0.1, 0.001))
    return distinct[closed & is_significant[series]]
