"""The user's data, read and sorted once, from which a backtest cuts its windows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skts.arrays import latest_known, marked, ranges
from skts.clock import Clock, Rows, long, read_rows, read_target
from skts.history.batch import check_timeless, on_steps

_ONE = pd.Index([None])


@dataclass(slots=True)
class Dataset:
    """Every step of each series from its first row to its last, the series laid end to end.

    A hole has become a row with a missing value.
    """

    y: np.ndarray
    target: Any
    table: pd.DataFrame | None
    """The columns of ``X``, row for row with ``y``."""
    time_name: Any
    starts: np.ndarray
    ends: np.ndarray
    """The first step of each series, and the one after its last."""
    times: pd.Index
    """The time, label or number of each step."""
    freq: Any
    season: int
    ids: pd.Index | None
    """The sorted ids, named as their column; None for a single series."""

    @classmethod
    def read(cls, X: Any, y: Any, freq: Any, series_id: Any) -> "Dataset":
        """Check the rows as a forecaster would, and put them in order."""
        values, target = read_target(y)
        if series_id is None:
            rows, ids = read_rows(X, y if hasattr(y, "__len__") else values), None
            series, (grid, steps) = np.zeros(rows.size, np.intp), _place_series(rows, freq)
        else:
            rows, labels = long.read_long(X, y, series_id)
            series, ids = long.number_series(labels)
            grid, steps, _ = long.place_long(rows, series, ids, freq)
        starts, ends = long.half_observed_extent(series, steps, _ONE if ids is None else ids)
        if ends.max() > 2 * len(steps):
            raise ValueError("The series lie far apart, with no rows between. Is a time mistyped?")
        size = int((ends - starts).sum())
        places = (np.cumsum(ends - starts) - ends)[series] + steps
        table = time_name = None
        if rows.table is not None:
            table = _spread(pd.DataFrame(rows.table), places, size, series_id)
            time_name = None if rows.time_column is None else table.columns[rows.time_column]
        dated = rows.times is not None
        return cls(
            on_steps(values, places, size),
            target,
            table,
            time_name,
            starts,
            ends,
            grid.span(0, int(ends.max())),
            grid.offset if freq is None else freq,
            grid.season if dated else 1,
            ids,
        )

    @property
    def offsets(self) -> np.ndarray:
        """The row that step 0 of each series would have."""
        return np.cumsum(self.ends - self.starts) - self.ends

    def index(self) -> pd.Index:
        """What the models get as the index of each step; labels give way to step numbers."""
        if self.times.dtype.kind in "iu":
            return pd.RangeIndex(len(self.times))
        return self.times.rename(None)

    def whole(self) -> tuple[pd.DataFrame | None, pd.Series]:
        """``X`` and ``y`` of a single series."""
        return self._frames(slice(None), self.index())

    def cut(self, series: np.ndarray, begin: int, stop: int, pad: bool = False) -> tuple[Any, Any]:
        """``X`` and ``y`` of these series, from step ``begin`` to before ``stop``.

        With ``pad``, a series that ends earlier repeats its last row. Only forecasts that lie
        beyond its end read those, and they spare the model a gap that is not one.
        """
        first, ends = np.maximum(self.starts[series], begin), self.ends[series]
        lengths = (stop if pad else np.minimum(ends, stop)) - first
        steps = ranges(first, lengths)
        rows = np.minimum(steps, np.repeat(ends - 1, lengths))
        rows += np.repeat(self.offsets[series], lengths)
        return self._frames(rows, self.index().take(steps))

    def count_observed(self, begin: int, stop: int) -> np.ndarray:
        """The observed values of each series from step ``begin`` to before ``stop``."""
        before = np.append(0, np.cumsum(~np.isnan(self.y)))
        low, high = (self.offsets + np.clip(s, self.starts, self.ends) for s in (begin, stop))
        return before[high] - before[low]

    def _frames(self, rows: Any, index: pd.Index) -> tuple[pd.DataFrame | None, pd.Series]:
        y = pd.Series(self.y[rows], index, name=self.target, copy=False)
        if self.table is None:
            return None, y
        return retimed(self.table.iloc[rows], index, self.time_name), y


def retimed(table: pd.DataFrame, index: pd.Index, time_name: Any) -> pd.DataFrame:
    """A copy with other times, in its index and in its time column if it has one."""
    table = table.set_axis(index)
    if time_name is not None:
        table[time_name] = index
    return table


def _spread(table: pd.DataFrame, places: np.ndarray, size: int, skip: Any) -> pd.DataFrame:
    """The rows at their places. In a hole floats are NaN, and other types repeat the last row."""
    given, source = marked(places, size), np.empty(size, np.intp)
    source[places] = np.arange(len(places))
    table = table.take(source[latest_known(given)]).reset_index(drop=True)
    if not given.all():
        table.loc[~given, table.select_dtypes("floating").columns.difference([skip], False)] = (
            np.nan
        )
    return table


def _place_series(rows: Rows, freq: Any) -> tuple[Any, np.ndarray]:
    check_timeless(None, rows)
    clock, steps = Clock.fit(rows, freq)
    return clock.times or clock.labels or clock.grid, steps
