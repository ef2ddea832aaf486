"""Holidays as covariates that the members get without being passed them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skts.clock.grids import DAY
from skts.history import Data, steps_of
from skts.preprocessing.calendar import CalendarFeaturizer
from skts.preprocessing.holidays import read_events


class HolidayColumns:
    """Flags any holiday and, for steps of a day or less, its neighbours and its name."""

    def __init__(self, holidays: Any, data: Data) -> None:
        grid = data.layout.times
        if grid is None:
            raise ValueError("holidays needs times. Give X or y a datetime index or column.")
        reach = int(grid.seconds < 2 * DAY)
        self.calendar = CalendarFeaturizer(
            [], holidays=holidays, days_before=reach, days_after=reach
        )
        # Two steps at least, to show how many days each covers.
        times = grid.keys(np.union1d(steps_of(data), [0, 1]))
        self.calendar.fit(times)
        table = self._table(times)
        general = ["holiday", "holiday_before_1", "holiday_after_1"][: 1 + 2 * reach]
        own = [name for name in table if reach and not name.endswith(("_before_1", "_after_1"))]
        # A holiday that came once says too little to be told from the others.
        recurring = [name for name in own if np.count_nonzero(np.diff(table[name]) > 0) > 1]
        self.names = [name for name in dict.fromkeys(general + recurring) if table[name].any()]
        if taken := set(self.names) & set(data.layout.names):
            raise ValueError(
                f"X already has a column {taken.pop()!r}. Rename it, or drop holidays."
            )

    def added_to(self, data: Any) -> Any:
        """``data`` with the columns after its own."""
        at, steps = pd.factorize(steps_of(data), sort=True)
        if not len(steps):
            return data
        table = self._table(data.layout.times.keys(steps))[self.names].to_numpy(float)
        layout = replace(data.layout, names=[*data.layout.names, *self.names])
        return replace(data, X=np.hstack([data.X, table[at]]), layout=layout)

    def _table(self, times: pd.Index) -> pd.DataFrame:
        """A day off in lieu is a holiday, but not by name: shops that close at Christmas open."""
        table, (first, last) = self.calendar.transform(times), self.calendar._covered_days(times)
        days = read_events(self.calendar.holidays, first.min(), last.max(), observed=False)
        for name in [name for name in days if name != "holiday" and name in table]:
            table[name] *= np.isin(first, days[name])
        return table
