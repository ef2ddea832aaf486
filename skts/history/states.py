"""A model's state for many series: an array with one row for each, or a tuple of such states."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from skts.history.segment import Data, Segment, owners


def take_rows(state: Any, series: np.ndarray) -> Any:
    """The state of these series."""
    if isinstance(state, tuple):
        return tuple(take_rows(part, series) for part in state)
    return None if state is None else state[series]


def put_rows(state: Any, series: np.ndarray, rows: Any, size: int) -> Any:
    """A state of ``size`` series: ``rows`` for these, and ``state``, if any, for the others."""
    if len(series) == size or rows is None:
        return rows
    if isinstance(rows, tuple):
        parts = zip(state or [None] * len(rows), rows)
        return tuple(put_rows(old, series, new, size) for old, new in parts)
    result = np.zeros((size, *rows.shape[1:]), rows.dtype)
    if state is not None:
        result[: len(state)] = state
    result[series] = rows
    return result


def boxed(states: Sequence[Any]) -> np.ndarray:
    """One state of any kind for each series."""
    return np.fromiter(states, object, len(states))


def each_series(
    state: np.ndarray | None, data: Data, origins: np.ndarray
) -> Iterator[tuple[int, Any, Segment, np.ndarray]]:
    """For each series that has origins: its number, its boxed state, its rows and its origins."""
    if isinstance(data, Segment):
        yield 0, None if state is None else state[0], data, origins
        return
    edges, numbers = origins.searchsorted(data.bounds).tolist(), data.series.tolist()
    origins = origins - data.bounds[owners(data, origins)]
    for i in np.flatnonzero(np.diff(edges)).tolist():
        own = origins[edges[i] : edges[i + 1]]
        yield numbers[i], None if state is None else state[i], data.segment(i), own


def box_rows(state: Any) -> np.ndarray:
    """The state of many series as one object for each."""
    if isinstance(state, tuple):
        return boxed(list(zip(*(repeat(None) if x is None else box_rows(x) for x in state))))
    return state.astype(object) if state.ndim == 1 else boxed(list(state))


def unbox_rows(rows: Any) -> Any:
    """Undo ``box_rows``."""
    if type(rows[0]) is tuple:
        return tuple(map(unbox_rows, zip(*rows)))
    return np.array(list(rows)) if isinstance(rows[0], np.ndarray | int | float) else boxed(rows)


def is_bulky(state: Any, lengths: np.ndarray) -> bool:
    """Whether a state takes far more room than series of these lengths."""
    return _size(state) > 100_000 + (10_000 + 8 * lengths).sum()


def _size(part: Any) -> int:
    return sum(map(_size, part)) if isinstance(part, list | tuple) else getattr(part, "nbytes", 0)
