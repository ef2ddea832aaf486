"""Statistics of the window of values before each position."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from skts.arrays import chunks

STATISTICS = ("mean", "std", "min", "max")
"""The default ones, which are computed together."""
ALL_STATISTICS = (*STATISTICS, "median", "sum", "ewm_mean", "ewm_std")
_CACHE_CELLS = 50_000
"""About as many numbers as stay in the processor's cache."""

Runs = tuple[np.ndarray, ...]
"""For each run of consecutive values: the mean, summed squared deviations, minimum and maximum."""


def write_statistics(
    series: np.ndarray, positions: np.ndarray, window: int, names: Sequence[str], out: np.ndarray
) -> None:
    """Write the named statistics into the columns of ``out``. Each reads its own window only."""
    if tuple(names) == STATISTICS:
        return _write_defaults(series, positions, window, out)
    defaults = np.empty((len(STATISTICS), len(positions)))
    if {*STATISTICS, "sum"} & set(names):
        _write_defaults(series, positions, window, defaults.T)
    for name, column in zip(names, out.T):
        if name in STATISTICS:
            column[:] = defaults[STATISTICS.index(name)]
        elif name == "sum":
            column[:] = window * defaults[0]
        else:
            for rows in chunks(len(positions), window, _CACHE_CELLS):
                past = series[positions[rows, None] - np.arange(1, window + 1)]
                column[rows] = np.median(past, axis=1) if name == "median" else _ewm(past, name)


def exponential_weights(window: int) -> np.ndarray:
    """Weights that sum to 1, latest first: those of pandas' ``ewm(span=window)`` on a window."""
    weights = ((window - 1) / (window + 1)) ** np.arange(window)
    return weights / weights.sum()


def _ewm(past: np.ndarray, name: str) -> np.ndarray:
    """The weighted mean or standard deviation of windows that are given as rows, latest first."""
    weights = exponential_weights(past.shape[1])
    changes = past - past[:, :1]
    mean = changes @ weights
    if name == "ewm_mean":
        return past[:, 0] + mean
    return np.sqrt((changes - mean[:, None]) ** 2 @ weights / (1 - weights @ weights))


def _write_defaults(
    series: np.ndarray, positions: np.ndarray, window: int, out: np.ndarray
) -> None:
    for rows in chunks(len(positions), 1, max(_CACHE_CELLS // 4, 4 * window)):
        at = positions[rows]
        first, stop = at.min() - window, at.max()
        # For dense positions, it is cheaper to compute every window and pick those that are wanted.
        if len(at) * window > 8 * np.log2(window) * (stop - first):
            every = _of_every_window(series[first:stop], window)
        elif 2 * len(at) > stop - first:
            every = _of_columns(sliding_window_view(series[first:stop], window).T)
        else:
            for some in chunks(len(at), window, _CACHE_CELLS):
                past = series[at[some, None] - np.arange(1, window + 1)]
                out[rows][some] = _of_columns(np.ascontiguousarray(past.T)).T
            continue
        out[rows] = every.take(at - window - first, axis=1).T


def _of_columns(past: np.ndarray) -> np.ndarray:
    """The statistics of windows that are given as columns."""
    mean, low, high = past.sum(axis=0) / len(past), past.min(axis=0), past.max(axis=0)
    scaled = (past - mean) / np.where(high > low, high - low, 1)  # Keeps the squares in range.
    std = np.sqrt(np.einsum("ij,ij->j", scaled, scaled) / (len(past) - 1)) * (high - low)
    return np.array([mean, std, low, high])


def _of_every_window(values: np.ndarray, window: int) -> np.ndarray:
    """The statistics of every window, in O(log window) passes that merge runs of doubling length.

    A running sum would be O(1), but would carry rounding from one large value into later windows.
    """
    unit = 2.0 ** np.frexp(np.fmax.reduce(np.abs(values)))[1]
    values = values / unit
    single: Runs = (values, np.zeros_like(values), values, values)
    runs, size = single, 1
    for bit in f"{window:b}"[1:]:
        runs, size = _merge(runs, size, runs, size), 2 * size
        if bit == "1":
            runs, size = _merge(runs, size, single, 1), size + 1
    mean, squares, low, high = runs
    return unit * np.array([mean, np.sqrt(squares / (window - 1)), low, high])


def _merge(left: Runs, n_left: int, right: Runs, n_right: int) -> Runs:
    """Join each run of ``n_left`` values to the run of ``n_right`` values that follows it."""
    right = tuple(part[n_left:] for part in right)
    left = tuple(part[: len(right[0])] for part in left)
    shift, share = right[0] - left[0], n_right / (n_left + n_right)
    squares = left[1] + right[1] + shift**2 * (n_left * share)
    return (
        left[0] + shift * share,
        squares,
        np.minimum(left[2], right[2]),
        np.maximum(left[3], right[3]),
    )
