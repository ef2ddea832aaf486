"""Tell from their values whether rows that have no times are rows of the training data."""

from collections.abc import Callable

import numpy as np

from skts.arrays import same
from skts.validation import warn

Equal = Callable[[np.ndarray, np.ndarray], bool]

_LEAST_DISTINCT = 20
"""Fewer rows may all differ although their values come round again, as the months of a year do."""


def recognise(values: np.ndarray, data: np.ndarray, new: bool, equal: Equal) -> np.ndarray | None:
    """Which rows of ``data`` the first of ``values`` are; the rest follow it. None if all do.

    Observations, which are ``new``, are recognised only if they begin with all of the data.
    """
    if len(values) < len(data) or not len(data) or not equal(values[: len(data)], data):
        return None if new else _look_up(values, data)
    if _repeats(data):
        warn(
            "These rows equal the training rows, but so would the next steps, because the values "
            "are constant or periodic. They are read as the next steps. Give them a time index "
            "(in a Pipeline, with set_output(transform='pandas')) to say which."
        )
        return None
    return np.arange(len(data))


def _look_up(values: np.ndarray, data: np.ndarray) -> np.ndarray | None:
    """Find some of the rows, if no two rows of the data are alike and chance is ruled out."""
    if len(data) < _LEAST_DISTINCT or not (data == values[0]).all(axis=1).any():
        return None
    _, kinds, counts = np.unique(
        np.vstack([data, values]), return_inverse=True, return_counts=True, axis=0
    )
    own, asked = np.split(kinds.ravel(), [len(data)])
    row_of = np.full(len(counts), -1)
    row_of[own] = np.arange(len(data))
    found = row_of[asked]
    found = found[: np.append(found, -1).argmin()]
    all_distinct = len(np.unique(own)) == len(own) and len(np.unique(found)) == len(found)
    last = len(data) - 1
    # One row may match by chance, or be the last one's covariates carried forward.
    convincing = len(found) > 1 or (data.shape[1] > 1 and found[0] != last)
    return (
        found
        if all_distinct and convincing and (len(found) == len(values) or found[-1] == last)
        else None
    )


def _repeats(values: np.ndarray) -> bool:
    """Whether the rows are a whole number of repeats of a shorter block."""
    size = len(values)
    periods = np.arange(1, size // 2 + 1)
    return size == 1 or any(
        same(values[period], values[0]) and same(values[period:], values[:-period])
        for period in periods[size % periods == 0]
    )
