"""Find the series of a transformer's rows, and keep each series' history apart from the others'."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skts.arrays import as_slice, extent, forward_fill, latest_known, span
from skts.clock import Clock, Placement, Rows, key_names, read_keyed_rows, read_rows
from skts.clock.rows import as_times, to_pandas
from skts.hints import SeriesId, TableLike

LOST_KEYS = (
    "These are many series, but X does not say which row belongs to which. Pass a frame with its "
    "keys; after a stock step, keep them with pipeline.set_output(transform='pandas')."
)


def read_series_rows(X: TableLike, y: TableLike, series_id: SeriesId) -> Rows:
    """The rows with their series: by ``series_id``, or by the index levels beside the times."""
    frame, names = to_pandas(X), key_names(series_id)
    frame = frame.to_frame() if isinstance(frame, pd.Series) else frame
    if not isinstance(frame, pd.DataFrame):
        if names:
            raise ValueError(LOST_KEYS)
        return read_rows(X, y)
    if frame.index.nlevels == 1 and frame.index.name not in names:
        return read_keyed_rows(X, y, series_id)
    if isinstance(y, pd.Series | pd.DataFrame) and not y.index.equals(frame.index):
        raise ValueError("The indexes of X and y disagree. Take both from one frame.")
    levels = _levels(frame.index)
    others = {name: level for name, level in levels.items() if name not in names}
    timed = [name for name, level in others.items() if as_times(level.categories) is not None]
    # Beside the named keys, a single level of whole numbers counts the steps.
    clock = timed or (list(others) if names and len(others) == 1 else [])
    flat = frame.copy(deep=False)
    flat.index = pd.RangeIndex(len(frame))
    if len(clock) == 1:
        flat.index = others[clock[0]].categories.take(others[clock[0]].codes)
        if others[clock[0]].codes.min(initial=0) < 0:
            raise ValueError(f"The index level {clock[0]!r} has missing times. Drop those rows.")
    rows = read_rows(flat, None if y is None else np.asarray(to_pandas(y)), skip=names)
    if not names and rows.times is None:
        return read_rows(frame)
    names = names or [name for name in levels if name not in clock]
    keys = {name: levels[name] for name in names if name in levels}
    keys |= {name: frame[name].array for name in names if name in frame and name not in keys}
    keyed = read_keyed_rows(pd.DataFrame(keys), None, names)
    return replace(rows, table=frame, ids=keyed.ids, series=keyed.series, bounds=keyed.bounds)


def _levels(index: pd.Index) -> dict[Any, pd.Categorical]:
    """Each level of an index by name. As categories, its keys need not be hashed again."""
    index = index if isinstance(index, pd.MultiIndex) else pd.MultiIndex.from_arrays([index])
    return {
        f"level_{at}" if name is None else name: pd.Categorical.from_codes(codes, level)
        for at, (name, codes, level) in enumerate(zip(index.names, index.codes, index.levels))
    }


def check_one_series(rows: Rows, y: TableLike) -> None:
    """Refuse rows without ids, if an index of several levels suggests that they had some."""
    if getattr(getattr(rows.table, "index", None), "nlevels", 1) > 1:
        raise ValueError(
            "The index has several levels, but not exactly one of times. For many series, name "
            "their keys in series_id; for one, use reset_index(drop=True)."
        )
    if isinstance(y, pd.Series | pd.DataFrame) and y.index.nlevels > 1:
        raise ValueError(LOST_KEYS)


def with_new_series(clock: Clock, rows: Rows) -> Clock:
    """The clock with an empty series for each new id, which may begin at any step."""
    if (wider := clock.with_new_ids(rows)) is clock:
        return clock
    known = wider.starts < wider.ends
    return replace(wider, starts=wider.starts * known, ends=wider.ends * known)


def bounds_of(clock: Clock) -> np.ndarray:
    """With the series laid end to end, the first row of each and the end of the last."""
    return np.append(0, (clock.ends - clock.starts).cumsum())


def fill_each(values: np.ndarray, bounds: np.ndarray, *, leading: bool = False) -> np.ndarray:
    """``forward_fill`` within each of the series that lie end to end."""
    if len(bounds) == 2 or not (missing := np.isnan(values)).any():
        return forward_fill(values, leading=leading)
    firsts = bounds[:-1].repeat(np.diff(bounds))[:, None]
    filled = np.take_along_axis(values, np.maximum(latest_known(~missing), firsts), axis=0)
    return fill_each(filled[::-1], bounds[-1] - bounds[::-1])[::-1] if leading else filled


class SeriesRuns(NamedTuple):
    """Consecutive steps of each series that has rows, with their history, laid end to end."""

    values: np.ndarray
    positions: np.ndarray
    """Where each row is."""
    bounds: np.ndarray
    """Where each stretch begins, and where the last ends."""


def stretches(
    clock: Clock,
    seen: np.ndarray,
    filled: np.ndarray,
    values: np.ndarray,
    placed: Placement,
    n_warmup: int,
) -> SeriesRuns:
    """Put ``values`` among the training rows ``seen``, after ``n_warmup`` rows of history.

    The history comes from ``filled``, which is ``seen`` without holes. Before a series' start, its
    first row stands in.
    """
    n_fitted = len(clock.ends)
    low, high = extent(placed.series, placed.steps, max(n_fitted, placed.series.max() + 1))
    present = np.flatnonzero(low < high)
    old, new = np.split(present, [present.searchsorted(n_fitted)])
    begins = np.append(np.minimum(low[old], clock.ends[old]), low[new])
    bounds = np.append(0, (n_warmup + high[present] - begins).cumsum())
    firsts, shifts = bounds[:-1] + n_warmup, np.zeros(len(low), np.intp)
    shifts[present] = firsts - begins
    positions = placed.steps + (shifts[0] if len(low) == 1 else shifts[placed.series])

    result, back = np.full((bounds[-1], values.shape[1]), np.nan), np.arange(-n_warmup, 0)
    (old_firsts, new_firsts), begins = np.split(firsts, [len(old)]), begins[: len(old)]
    if len(old):
        offsets = clock.offsets[old]
        earlier = np.maximum(begins[:, None] + back, clock.starts[old, None])
        result[old_firsts[:, None] + back] = filled[offsets[:, None] + earlier]
        counts = np.minimum(high[old], clock.ends[old]) - begins
        if len(values) < bounds[-1] - n_warmup * len(present):  # Some steps have no row.
            result[span(old_firsts, counts)] = seen[span(offsets + begins, counts)]
    result[as_slice(positions)] = values
    result[new_firsts[:, None] + back] = result[new_firsts, None]
    return SeriesRuns(result, positions, bounds)
