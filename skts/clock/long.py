"""The clock of many series in long format: one grid that all of them share."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from skts.clock.frequency import commonest, find_grid, is_rows
from skts.clock.grids import Grid
from skts.clock.ledger import Ledger
from skts.clock.rows import Rows, is_foreign, read_rows, to_pandas

NEVER = 2**60


def read_long(X: Any, y: Any, series_id: Any) -> tuple[Rows, pd.Series]:
    """The rows of a long frame, and the id of each; the id may be a column or an index level."""
    unlabelled = is_foreign(X)
    X = to_pandas(getattr(y, "index", None) if X is None else X)
    if isinstance(X, pd.MultiIndex):
        X = pd.DataFrame(index=X)
    X = X.to_frame() if isinstance(X, pd.Series) else X
    if not isinstance(X, pd.DataFrame) or series_id not in [*X.columns, *X.index.names]:
        raise ValueError(
            f"series_id={series_id!r} must be a column or an index level of the frame X."
        )
    if isinstance(X.index, pd.MultiIndex):
        if isinstance(y, pd.Series | pd.DataFrame):
            if not y.index.equals(X.index):
                raise ValueError("The indexes of X and y disagree. Take both from one frame.")
            y = y.to_numpy()
        X = X.reset_index(series_id, drop=series_id in X.columns)
    elif series_id not in X.columns:
        X, y = X.reset_index(), None if y is None else np.asarray(y)
    rows = read_rows(X, y, skip=series_id)
    if rows.times is None and (rows.labels is None or unlabelled):
        raise ValueError(
            "Many series need times: give X a datetime column or index (see pd.to_datetime), or "
            "an integer index of steps."
        )
    return rows, X[series_id]


def number_series(ids: pd.Series, known: pd.Index | None = None) -> tuple[np.ndarray, pd.Index]:
    """The position of each row's id among the ``known`` ids, or among its own sorted ids."""
    codes, found = _factorize_runs(ids, sort=known is None)
    if len(codes) and codes.min() < 0:
        raise ValueError(f"The series id of row {codes.argmin()} is missing. Drop or label it.")
    found = pd.Index(np.asarray(found), name=ids.name)
    if known is None:
        return codes, found
    positions = known.get_indexer(found)
    if (positions < 0).any():
        raise ValueError(
            f"The series {found[positions < 0][:5].tolist()} are unknown: fit never saw these ids. "
            "Leave them out, or fit again with them."
        )
    return positions[codes], known


def _factorize_runs(ids: pd.Series, sort: bool) -> tuple[np.ndarray, Any]:
    """``pd.factorize``, hashing each run of equal Python objects only once."""
    if ids.dtype == object and len(ids):
        cells = ids.to_numpy()
        with suppress(TypeError):  # pd.NA cannot be compared; it is reported as a missing id.
            starts = np.flatnonzero(np.append(True, cells[1:] != cells[:-1]))
            codes, found = pd.factorize(cells[starts], sort=sort)
            return np.repeat(codes, np.diff(starts, append=len(cells))), found
    return pd.factorize(ids, sort=sort)


def shared_grid(rows: Rows, freq: Any) -> tuple[Grid, np.ndarray]:
    """The grid of all the distinct times, and the step of each row."""
    codes, keys = pd.factorize(_keys(rows), sort=True)
    if is_rows(freq):
        return Ledger.of(keys, np.arange(len(keys)), None), codes
    if rows.times is None:
        return Grid(int(keys[0])), rows.labels - keys[0]
    grid, steps = find_grid(keys.rename(rows.times.name), freq)
    return grid, steps[codes]


def steps_on(grid: Grid, rows: Rows, dated: bool) -> np.ndarray:
    """The step of each later row."""
    if dated != (rows.times is not None):
        raise ValueError(
            f"The model was fitted {'with' if dated else 'without'} times; X must be too."
        )
    codes, keys = pd.factorize(_keys(rows))
    return grid.steps(keys)[codes]


def long_order(series: np.ndarray, steps: np.ndarray, rows: Rows, ids: pd.Index) -> Any:
    """The order that sorts rows by series and step, or None if they are; a repeat is an error."""
    key = series * (int(np.ptp(steps)) + 1) + (steps - steps.min())
    if (key[1:] > key[:-1]).all():
        return None
    order = np.argsort(key, kind="stable")
    if (repeated := np.diff(key[order]) == 0).any():
        row = order[repeated.argmax()]
        raise ValueError(
            f"The time {_keys(rows)[row]} is repeated in series {ids[series[row]]!r}. Keep one "
            "row for each series and time."
        )
    if rows.times is None and (np.diff(order)[np.diff(series[order]) == 0] < 0).any():
        raise ValueError(
            "There are no times, and the index does not increase within each series. Keep the "
            "time column; if the rows were shuffled, split with PanelTimeSeriesSplit instead."
        )
    return order


def place_long(rows: Rows, series: np.ndarray, ids: pd.Index, freq: Any) -> tuple[Grid, Any, Any]:
    """The grid of the training rows, the step of each, and the order from ``long_order``."""
    rows.require_any()
    grid, steps = shared_grid(rows, freq)
    order = long_order(series, steps, rows, ids)
    if not isinstance(grid, Ledger):
        in_order = slice(None) if order is None else order
        _check_shared_step(grid, series[in_order], steps[in_order])
    return grid, steps, order


def extent(series: np.ndarray, steps: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The first step of each series, and the one after its last; ``NEVER`` and below 0 if none."""
    low, high = np.full(size, NEVER), np.full(size, -NEVER)
    np.minimum.at(low, series, steps)
    np.maximum.at(high, series, steps)
    return low, high + 1


def half_observed_extent(
    series: np.ndarray, steps: np.ndarray, ids: pd.Index
) -> tuple[np.ndarray, np.ndarray]:
    """The ``extent`` of each series, at least half of which must have rows."""
    start, end = extent(series, steps, len(ids))
    require(
        2 * np.bincount(series, minlength=len(ids)) >= end - start,
        ids,
        "has rows for less than half of its steps. Correct a mistyped time, set freq, or add the "
        "missing rows.",
    )
    return start, end


def require(holds: np.ndarray, ids: pd.Index, problem: str) -> None:
    """Raise, naming the first series for which ``holds`` is false."""
    if not holds.all():
        others = np.count_nonzero(~holds) - 1
        more = f" (and {others} more)" if others else ""
        raise ValueError(f"Series {ids.tolist()[holds.argmin()]!r}{more} {problem}")


def _check_shared_step(grid: Grid, series: np.ndarray, steps: np.ndarray) -> None:
    """Raise if sorted series step more slowly than the grid of all their times together."""
    gaps = np.diff(steps)[series[1:] == series[:-1]]
    if len(gaps) and 2 * np.count_nonzero(gaps == 1) <= len(gaps) and gaps[commonest(gaps)] > 1:
        raise ValueError(
            f"The series do not share one grid: all their times together have {grid}, but each "
            "series steps more slowly. Give X a time column, with common times (see to_period)."
        )


def _keys(rows: Rows) -> Any:
    return rows.labels if rows.times is None else rows.times
