"""Read series and backtests as users have them, for the plots to draw."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from skts.clock import Clock, Rows, check_timeless
from skts.clock.rows import read_lone_series, to_pandas
from skts.plotting.canvas import positions

_BACKTEST = ("cutoff", "time", "step", "y", "forecast")
_LONG_GAP = 10


def by_name(data: Any, name: str) -> dict[Any, Any]:
    """A dict of several things to draw as it is, or one thing under ``name``."""
    named = dict(data) if isinstance(data, Mapping) else {name: data}
    if not named:
        raise ValueError("The dict is empty, so there is nothing to draw.")
    return named


def choose_series(data: Any, series: Any, id_name: Any = None) -> Any:
    """The rows of one series, if ``data`` has ids in the column ``id_name`` or in its index."""
    data = to_pandas(data)
    if isinstance(data, pd.DataFrame) and id_name is not None and id_name in data:
        ids, data = pd.Index(data[id_name]), data.drop(columns=id_name)
    elif isinstance(index := getattr(data, "index", None), pd.MultiIndex):
        level = id_name if id_name is not None and id_name in index.names else 0
        ids, data = index.get_level_values(level), data.droplevel(level)
    else:
        return data
    known = ids.unique()
    if series is None and len(known) == 1:
        return data
    if not pd.api.types.is_hashable(series) or series not in known:
        raise ValueError(
            f"Choose one of the {len(known)} series with series=, such as {known[:3].tolist()}; "
            f"got {series!r}."
        )
    return data[ids.isin([series])]


def read_values(data: Any, name: str) -> pd.Series:
    """One series as floats, sorted and indexed by its times or labels; an array's count from 0."""
    rows, values, label = read_lone_series(data, name)
    if not len(values):
        raise ValueError(f"{name} is empty, so there is nothing to draw.")
    check_timeless(rows)
    y = pd.Series(values, rows.labels if rows.times is None else rows.times, name=label)
    if y.index.has_duplicates:
        raise ValueError(
            f"{name} has {y.index[y.index.duplicated()][0]} twice. Give one value for each time; "
            "for many series, keep their ids and choose one with series=."
        )
    return y.sort_index()


def kind_of(index: pd.Index) -> str:
    """What an index holds. Two kinds cannot share an axis."""
    if index.dtype.kind in "iu":
        return "no times"
    return "zoned times" if getattr(index, "tz", None) else "times with no zone"


def broken_at_holes(y: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The points of a line, with a NaN wherever rows are absent."""
    x, values = positions(y.index), y.to_numpy()
    rows = Rows(len(y), labels=x) if x.dtype.kind in "iu" else Rows(len(y), y.index)
    try:
        is_hole = np.diff(Clock.fit(rows)[1]) > 1
    except ValueError:  # Irregular or sparse times have no steps, but can still be drawn.
        gaps = np.diff(x)
        is_hole = gaps > _LONG_GAP * np.median(gaps) if len(gaps) else np.zeros(0, bool)
    after = np.flatnonzero(is_hole) + 1
    return np.insert(x, after, x[after]), np.insert(values, after, np.nan)


def read_backtest(results: Any) -> tuple[pd.DataFrame, Any]:
    """Check the frame of a backtest, and find its column of ids, which comes first."""
    results = to_pandas(results)
    if not isinstance(results, pd.DataFrame) or not set(_BACKTEST) <= set(results.columns):
        raise ValueError(
            f"results must be the frame that backtest returns, with the columns {list(_BACKTEST)}."
        )
    if results.empty:
        raise ValueError("The backtest has no rows, so there is nothing to draw.")
    return results, None if results.columns[0] in _BACKTEST else results.columns[0]


def check_has_ids(series: Any, has_ids: bool) -> None:
    """Refuse a choice among series where there is only one."""
    if series is not None and not has_ids:
        raise ValueError(f"series={series!r} was given, but the forecasts have no series ids.")
