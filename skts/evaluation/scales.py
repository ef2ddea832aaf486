"""The denominators of MASE and RMSSE: the size of the naive errors in a series' history.

``y`` holds many series end to end. Each is the *stretch* from a row in ``firsts`` to before the row
in ``stops``, and each function gives one number for each stretch.
"""

import numpy as np

from skts.arrays import ranges


def mean_changes(y: np.ndarray, firsts: np.ndarray, stops: np.ndarray, lag: int) -> np.ndarray:
    """The mean absolute change over ``lag`` rows in each stretch of ``y``; NaN if it has none."""
    changes, stretch = _changes(y, firsts, stops, lag)
    return _means(changes, stretch, len(firsts))


def root_mean_squared_changes(
    y: np.ndarray, firsts: np.ndarray, stops: np.ndarray, lag: int
) -> np.ndarray:
    """The scale of RMSSE in each stretch of ``y``, from its first value that is not 0."""
    nonzero = np.append(np.flatnonzero(np.abs(y) > 0), len(y))
    changes, stretch = _changes(y, nonzero[nonzero.searchsorted(firsts)], stops, lag)
    units = _means(changes, stretch, len(firsts))  # Keeps the squares from overflowing.
    relative = changes / np.where(units > 0, units, 1)[stretch]
    return units * _means(relative**2, stretch, len(firsts)) ** 0.5


def _changes(
    y: np.ndarray, firsts: np.ndarray, stops: np.ndarray, lag: int
) -> tuple[np.ndarray, np.ndarray]:
    """The known absolute changes over ``lag`` rows, and the stretch that each lies in."""
    lengths = np.maximum(stops - firsts - lag, 0)
    rows, stretch = ranges(firsts, lengths), np.repeat(np.arange(len(firsts)), lengths)
    changes = np.abs(y[rows + lag] - y[rows])
    known = ~np.isnan(changes)
    return changes[known], stretch[known]


def _means(values: np.ndarray, stretch: np.ndarray, size: int) -> np.ndarray:
    counts = np.bincount(stretch, minlength=size)
    return np.bincount(stretch, values, size) / np.where(counts, counts, np.nan)


def scales_of(
    name: str, y: np.ndarray, firsts: np.ndarray, stops: np.ndarray, season: int
) -> np.ndarray:
    """The scale of "mase" or "rmsse". RMSSE's is over one step, as in the M5 competition."""
    if name == "mase":
        return mase_scales(y, firsts, stops, season)
    changes = root_mean_squared_changes(y, firsts, stops, 1)
    return np.where(changes > 0, changes, np.nan)


def mase_scales(y: np.ndarray, firsts: np.ndarray, stops: np.ndarray, season: int) -> np.ndarray:
    """The scale of MASE, or NaN if it is 0. A stretch shorter than a season uses a lag of 1."""
    scales = mean_changes(y, firsts, stops, season)
    short = np.isnan(scales)
    scales[short] = mean_changes(y, firsts[short], stops[short], 1)
    return np.where(scales > 0, scales, np.nan)
