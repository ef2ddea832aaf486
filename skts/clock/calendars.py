"""Grids that pandas has no frequency for: set days of each month, and retail calendars."""

from copy import copy
from itertools import product

import numpy as np
import pandas as pd

from skts.clock.grids import DAY, ONE_DAY, ONE_MONTH, YEAR, TimeGrid

_WEEKS = {12: np.tile([[4, 4, 5], [4, 5, 4], [5, 4, 4]], 4), 13: np.full((1, 13), 4)}
"""The weeks in each period of a retail year, by the number of periods."""
_EARLIEST_DAYS = (-3, -4, -6, -7, 0, -1)
"""How early a retail year may turn, in days from the first of a month.

The year ends on a weekday that is nearest to a month's end, or last in a month, or it begins on
the first such weekday. Each rule is here twice, for rows dated by their first and last day.
"""


class MonthDaysGrid(TimeGrid):
    """Steps on the same few days of every month, such as the 5th and 20th; 31 is the last."""

    def __init__(self, times: pd.DatetimeIndex, per_month: int) -> None:
        super().__init__(times, 0, None)
        # A month's last day may stand for any later day, so it counts as the latest one seen.
        days = times.day.to_numpy()
        days = np.where(times.is_month_end, days.max(), days)
        seen, counts = np.unique(days, return_counts=True)
        self.days = np.sort(seen[np.argsort(-counts, kind="stable")[:per_month]])
        self.first = int(np.abs(self.days - days[0]).argmin())

    def __str__(self) -> str:
        return f"days {self.days.tolist()} of each month"

    @property
    def seconds(self) -> float:
        return YEAR / 12 / len(self.days)

    def _count(self, days: np.ndarray) -> np.ndarray:
        months = days.astype("M8[M]")
        within = np.minimum(self.days.searchsorted(_whole(days - months) + 1), len(self.days) - 1)
        return _whole(months - self.anchor.astype("M8[M]")) * len(self.days) + within - self.first

    def _date(self, steps: np.ndarray) -> np.ndarray:
        ahead, within = np.divmod(steps + self.first, len(self.days))
        months = self.anchor.astype("M8[M]") + ahead * ONE_MONTH
        dates = months.astype("M8[D]") + (self.days[within] - 1) * ONE_DAY
        return np.minimum(dates, (months + ONE_MONTH).astype("M8[D]") - ONE_DAY)


class RetailGrid(TimeGrid):
    """Periods of whole weeks: a 4-4-5, 4-5-4 or 5-4-4 calendar, or 13 periods of 4 weeks.

    Every five or six years the last period has an extra week, and a short series does not show
    when. So ``rules`` holds every calendar that fits the rows so far, and a later row may follow
    any of them. The first one dates the forecasts.

    A rule is a row of five numbers: whether it has 53rd weeks, the month (counted from 1970) near
    whose first day the anchor's year began, one of ``_EARLIEST_DAYS``, a row of ``_WEEKS``, and
    the anchor's period in its year.
    """

    def __init__(self, times: pd.DatetimeIndex, periods: int) -> None:
        super().__init__(times, 0, None)
        self.periods = periods
        month, patterns = int(self.anchor.astype("M8[M]").astype(int)), range(len(_WEEKS[periods]))
        choices = product(range(periods), (0, 1), _EARLIEST_DAYS, patterns)
        rules = [(0, 0, 0, pattern, 0) for pattern in patterns] + [
            (1, month - period * 12 // periods + later, earliest, pattern, period)
            for period, later, earliest, pattern in choices
        ]
        self.rules = np.array(sorted(rules, key=lambda rule: (rule[0], rule[1] % 12)))
        self.rules = self.rules[self._dates(np.zeros(1, int))[:, 0] == self._first_day]
        days = self._values(times).astype("M8[D]")
        spacings = np.rint(_whole(np.diff(days)) * DAY / self.seconds).astype(int)
        self.rules = self._best_rules(days, np.append(0, np.cumsum(spacings)))

    def __str__(self) -> str:
        return f"a retail calendar of {self.periods} periods"

    @property
    def seconds(self) -> float:
        return YEAR / self.periods

    def _dates(self, steps: np.ndarray) -> np.ndarray:
        """The date of each step, in a row for each rule."""
        leaps, month, earliest, pattern, first = self.rules.T[:, :, None]
        years, period = np.divmod(steps + first, self.periods)
        turn = (month + 12 * years).astype("M8[M]").astype("M8[D]") + earliest * ONE_DAY
        turn += _whole(self._first_day - turn) % 7 * ONE_DAY
        weeks = _WEEKS[self.periods]
        earlier_weeks = (np.cumsum(weeks, axis=1) - weeks)[pattern, period]
        new_year = np.where(leaps, turn, self._first_day + 364 * years * ONE_DAY)
        return new_year + 7 * earlier_weeks * ONE_DAY

    def _best_rules(self, days: np.ndarray, steps: np.ndarray) -> np.ndarray:
        misses = (self._dates(steps) != days).sum(axis=1)
        return self.rules[misses == misses.min()]

    def _date(self, steps: np.ndarray) -> np.ndarray:
        return self._dates(steps)[0]

    def _count(self, days: np.ndarray) -> np.ndarray:
        year = YEAR / DAY if self.rules[0, 0] else 364
        return np.rint(_whole(days - self._first_day) * self.periods / year).astype(np.int64)

    def measure(self, keys: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        steps = super().measure(keys)[0]
        return steps, TimeGrid.measure(self.extended(keys, steps), keys)[1]

    def extended(self, keys: pd.Index, steps: np.ndarray) -> "RetailGrid":
        grid = copy(self)
        grid.rules = self._best_rules(self._values(keys).astype("M8[D]"), steps)
        return grid


def _whole(durations: np.ndarray) -> np.ndarray:
    return durations.astype(np.int64)
