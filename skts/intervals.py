"""Prediction intervals from simulated paths or standard deviations, and across missing values."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import ndtri

from skts.arrays import after_observed, chunks
from skts.history import Segment
from skts.validation import check_cells

N_PATHS = 2000


def normal_bounds(mean: np.ndarray, std: np.ndarray, coverage: float) -> np.ndarray:
    """The ends of a central normal interval, on a new last axis."""
    half = ndtri((1 + coverage) / 2) * std
    return np.stack([mean - half, mean + half], axis=-1)


@lru_cache(maxsize=4)
def normal_shocks(horizon: int) -> np.ndarray:
    """Fixed standard normal shocks, shape (N_PATHS, horizon).

    Each step holds the same evenly spread quantiles, and each path has a mirror image, which
    keeps the sampling error low. A longer horizon begins with the same shocks.
    """
    check_cells("The simulated paths", 4 * N_PATHS * horizon)
    half = N_PATHS // 2
    quantiles = ndtri((np.arange(half, N_PATHS) + 0.5) / N_PATHS) * np.resize([1, -1, -1, 1], half)
    shocks = np.random.default_rng(0).permuted(np.tile(quantiles, (horizon, 1)), axis=1).T
    shocks = np.ascontiguousarray(np.concatenate([shocks, -shocks]))
    shocks.flags.writeable = False
    return shocks


def from_paths(
    model: Any, state: Any, data: Segment, origins: np.ndarray, horizon: int, coverage: float
) -> np.ndarray:
    """Interval ends as quantiles of the model's paths, a few origins at a time."""
    shocks, tails = normal_shocks(horizon), [(1 - coverage) / 2, (1 + coverage) / 2]
    bounds, done = np.empty((len(origins), horizon, 2)), 0
    for rows in chunks(len(origins), shocks.size):
        some = origins[rows]
        if rows.start:
            state, done = model._advance(state, data[done : some[0]]), some[0]
        paths = model._simulate(state, data[done : some[-1] + horizon], some - done, shocks)
        ends = np.quantile(paths, tails, axis=1, method="hazen")
        bounds[rows] = np.moveaxis(ends, 0, -1)
    return bounds


def across_gaps(
    model: Any, state: Any, data: Segment, origins: np.ndarray, horizon: int, coverage: float
) -> np.ndarray:
    """Interval ends; an origin after missing values counts its steps from the last observed one."""
    which = data.bounds.searchsorted(origins, "right") - 1
    warmup = np.take(model._n_warmup, data.series[which], mode="clip") if state is None else 0
    earliest = np.minimum(data.bounds[which] + warmup, origins)
    moved = np.maximum(after_observed(data.y, origins), earliest)
    skipped = origins - moved
    if not skipped.any():
        return model._bounds(state, data, origins, horizon, coverage)
    starts, which = np.unique(moved, return_inverse=True)
    reach = np.zeros(len(starts), np.intp)
    np.maximum.at(reach, which, skipped + horizon)
    bounds = np.empty((len(origins), horizon, 2))
    for length in np.unique(reach):
        chosen = reach == length
        ends = model._bounds(state, data, starts[chosen], int(length), coverage)
        rows = np.flatnonzero(chosen[which])
        within = (np.cumsum(chosen) - 1)[which[rows]]
        bounds[rows] = ends[within[:, None], skipped[rows, None] + np.arange(horizon)]
    return bounds
