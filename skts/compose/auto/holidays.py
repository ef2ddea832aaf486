"""Holidays as covariates that the members get without being passed them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skts.clock.grids import DAY
from skts.history import Data, steps_of
from skts.preprocessing.calendar import CalendarFeaturizer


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
        table = self.calendar.fit_transform(grid.keys(np.union1d(steps_of(data), [0, 1])))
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
        table = self.calendar.transform(data.layout.times.keys(steps))[self.names].to_numpy(float)
        layout = replace(data.layout, names=[*data.layout.names, *self.names])
        return replace(data, X=np.hstack([data.X, table[at]]), layout=layout)
