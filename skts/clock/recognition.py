"""Tell from their values whether rows that have no times are rows of the training data."""

from collections.abc import Callable

import numpy as np

from skts.arrays import same
from skts.validation import warn

Equal = Callable[[np.ndarray, np.ndarray], bool]

_MIN_DISTINCT = 20
"""With fewer rows, all may differ although the values are periodic, as the months of a year."""
_CYCLES = frozenset({24, 28, 29, 30, 31, 48, 52, 53, 60, 96, 144, 168, 288, 336, 365, 366, 8760})
"""After this many rows, calendar features begin again with their first row."""
_CHANCE = 1e-3
_AMBIGUOUS = (
    "These rows equal the training rows, but so would the next steps, because the values are "
    "constant or periodic. They are read as the next steps. Give them a time index (in a "
    "Pipeline, with set_output(transform='pandas')) to say which."
)


def recognise(values: np.ndarray, data: np.ndarray, new: bool, equal: Equal) -> np.ndarray | None:
    """The row of ``data`` that each of the leading rows of ``values`` is; None if none is.

    Any further rows of ``values`` are taken to come after the data.
    Observations, which are ``new``, are recognised only if they begin with all of the data.
    """
    if len(values) < len(data) or not len(data) or not equal(values[: len(data)], data):
        return None if new else _look_up(values, data)
    if _repeats(data):
        warn(_AMBIGUOUS)
        return None
    return np.arange(len(data))


def _look_up(values: np.ndarray, data: np.ndarray) -> np.ndarray | None:
    """Find some of the rows, if no two rows of the data are alike and chance is ruled out."""
    if len(data) < _MIN_DISTINCT or not (data == values[0]).all(axis=1).any():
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
    in_one_piece = len(found) == len(values) or found[-1] == len(data) - 1
    if not (all_distinct and in_one_piece and _is_beyond_chance(found, data)):
        return None
    if found[0] == 0 and len(data) in _CYCLES and all(map(_is_regular, data.T)):
        warn(_AMBIGUOUS)
        return None
    return found


def _is_beyond_chance(found: np.ndarray, data: np.ndarray) -> bool:
    """Whether the next steps would hardly have had the values of these rows of the data."""
    moves, last = np.diff(found), len(data) - 1
    if found[0] >= last - 1 and (moves == -1).all():
        return False  # The last row carried forward, or a curve that turns and comes back.
    if len(found) > 2 and (moves == 1).all():
        return True
    taken = len(data) / np.prod([_possible_values(column) for column in data.T])
    return min(taken, 1) ** len(found) < _CHANCE


def _possible_values(column: np.ndarray) -> float:
    """How many values the column could take in its range: few for counts, even if rescaled."""
    spacings = np.diff(np.unique(column[~np.isnan(column)]))
    if not len(spacings):
        return 1
    units = spacings / spacings.min()
    return units.sum() + 1 if np.abs(units - units.round()).max() < 0.01 else np.inf


def _is_regular(column: np.ndarray) -> bool:
    """Whether the same changes recur, as in a counter, an indicator or a whole wave."""
    changes = np.abs(np.diff(column)) / (np.ptp(column) or 1)
    return len(np.unique(changes.round(5))) < 0.75 * len(changes)


def _repeats(values: np.ndarray) -> bool:
    """Whether the rows are a whole number of repeats of a shorter block."""
    size = len(values)
    periods = np.arange(1, size // 2 + 1)
    return size == 1 or any(
        same(values[period], values[0]) and same(values[period:], values[:-period])
        for period in periods[size % periods == 0]
    )
