"""Read series and backtests as users have them, for the plots to draw."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import TypeAlias

import numpy as np
import pandas as pd

from skts.clock import Clock, Rows, check_timeless
from skts.clock.grids import Grid
from skts.clock.rows import read_lone_series, to_pandas
from skts.compose.hierarchy.structure import ALL
from skts.hints import TableLike
from skts.plotting.canvas import Axes, draw_line, positions
from skts.plotting.keys import equals, rows_of, wanted_keys

Forecasts: TypeAlias = pd.Series | pd.DataFrame | Mapping[Hashable, pd.Series | pd.DataFrame]

_BACKTEST = ("cutoff", "time", "step", "y", "forecast")
_HOLE_SPACINGS = 10
"""Among irregular times, a line breaks where two lie this many median spacings apart."""


def by_name(data: Forecasts, name: str) -> dict[Hashable, pd.DataFrame]:
    """A dict of several things to draw as it is, or one thing under ``name``."""
    if isinstance(data, Mapping) and not data:
        raise ValueError("The dict is empty, so there is nothing to draw.")
    return dict(data) if isinstance(data, Mapping) else {name: data}


def choose_values(keys: pd.DataFrame | None, data: pd.DataFrame, series: Hashable) -> TableLike:
    """The values of one series, or of a hierarchy's total, which ``data`` need not hold."""
    if keys is None:
        return data
    wanted = wanted_keys(keys, series)
    summed = [key for key, x in wanted.items() if x == ALL and not equals(keys[key], ALL).any()]
    if not summed:
        return data[rows_of(keys, series)]
    kept = tuple(value for key, value in wanted.items() if key not in summed)
    members = data[rows_of(keys.drop(columns=summed), kept)] if kept else data
    return _read(members, "history").groupby(level=0).sum(min_count=1)


def _read(data: TableLike, name: str) -> pd.Series:
    rows, values, label = read_lone_series(data, name)
    if not len(values):
        raise ValueError(f"{name} is empty, so there is nothing to draw.")
    check_timeless(rows)
    return pd.Series(values, rows.labels if rows.times is None else rows.times, name=label)


def read_values(data: TableLike, name: str) -> pd.Series:
    """One series as floats, sorted and indexed by its times or labels; an array's count from 0."""
    y = _read(data, name)
    if y.index.has_duplicates:
        raise ValueError(
            f"{name} has {y.index[y.index.duplicated()][0]} twice. Give one value for each time; "
            "for many series, keep their ids and choose one with series=."
        )
    return y.sort_index()


def read_times(data: TableLike) -> pd.Index:
    """The sorted distinct times or labels of many series."""
    return _read(data, "history").index.unique().sort_values()


def grid_of(times: pd.Index) -> Grid | None:
    """The grid of a forecast's or a panel's times. One sparse series alone may not reveal it."""
    with suppress(ValueError):  # Irregular times have no steps, but can still be drawn.
        if kind_of(times) != "no times":
            return Clock.fit(Rows(len(times), times), sparse=True)[0].grid
    return None


def with_zeros(y: pd.Series, times: pd.Index, ahead: bool) -> pd.Series:
    """``y`` with 0 for its absent rows.

    It is extended to the last of ``times`` or, if they are ``ahead`` of it, to before the first.
    """
    times = times if len(times) > 2 else times.union(y.index)
    if (grid := grid_of(times)) is None:
        raise ValueError("missing_rows='zero' needs times that show a frequency.")
    steps = grid.steps(y.index)
    later = times[times > y.index[-1]]
    end = steps[-1] + 1 if later.empty else grid.steps(later[[0 if ahead else -1]])[0] + (not ahead)
    values = np.zeros(end - steps[0])
    values[steps - steps[0]] = y
    return pd.Series(values, grid.span(steps[0], end), name=y.name)


def kind_of(index: pd.Index) -> str:
    """What an index holds. Two kinds cannot share an axis."""
    if index.dtype.kind in "iu":
        return "no times"
    return "zoned times" if getattr(index, "tz", None) else "times with no zone"


def draw_series(ax: Axes, y: pd.Series, grid: Grid | None = None, **style: object) -> None:
    """Draw a line that breaks wherever rows are absent."""
    x, values = positions(y.index), y.to_numpy()
    rows = Rows(len(y), labels=x) if x.dtype.kind in "iu" else Rows(len(y), y.index)
    try:
        is_hole = np.diff(Clock.fit(rows)[1] if grid is None else grid.steps(y.index)) > 1
    except ValueError:  # Irregular or sparse times have no steps, but can still be drawn.
        spacings = np.diff(x)
        is_hole = spacings > (_HOLE_SPACINGS * np.median(spacings) if len(y) > 1 else spacings)
    after = np.flatnonzero(is_hole) + 1
    draw_line(ax, np.insert(x, after, x[after]), np.insert(values, after, np.nan), **style)


def read_backtest(results: pd.DataFrame) -> tuple[pd.DataFrame, list[Hashable]]:
    """Check the frame of a backtest, and find its key columns, which come first."""
    results = to_pandas(results)
    if not isinstance(results, pd.DataFrame) or not set(_BACKTEST) <= set(results.columns):
        raise ValueError(
            f"results must be the frame that backtest returns, with the columns {list(_BACKTEST)}."
        )
    if results.empty:
        raise ValueError("The backtest has no rows, so there is nothing to draw.")
    return results, results.columns[: results.columns.isin(_BACKTEST).argmax()].tolist()
