"""The distributions that one model gives.

Quantiles and paths both have the axes (origin, level or path, step). ``rows`` are positions
along the first of them, and ``shocks`` are standard normal numbers of shape (path, step).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import chdtri, ndtri, stdtrit

from skts.arrays import chunks
from skts.validation import check_cells

Simulation = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From ``rows`` and ``shocks`` to paths."""

N_PATHS = 2000
FEWEST_DRAWN = 100
_MIN_PATHS = 200
_MAX_SHOCKS = 25_000_000


class Distribution:
    """The values that may follow each of some origins."""

    mean: np.ndarray
    """The point forecast, of shape (origin, step). After a transform it may be a median."""
    floor: np.ndarray | float = -np.inf
    """What no value falls below: one number, or one for each origin."""

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        """The quantiles at increasing levels; by default those of simulated paths."""
        self.check(levels)
        shocks = normal_shocks(self.mean.shape[1])
        rows = np.arange(len(self.mean))
        result = np.empty((len(rows), len(levels), shocks.shape[1]))
        for some in chunks(len(rows), shocks.size):
            paths = self.paths(rows[some], shocks)
            result[some] = np.quantile(paths, levels, axis=1, method="hazen").swapaxes(0, 1)
        return result

    def paths(self, rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        """The path that each row of shocks gives from each of these origins."""
        raise NotImplementedError

    def check(self, levels: np.ndarray) -> None:
        """Raise if the paths are too few to show quantiles at these levels."""
        if (source := getattr(self, "source", None)) is not None:  # What this one is made from.
            source.check(levels)

    def samples(self, n_samples: int, rng: np.random.Generator) -> np.ndarray:
        """Random paths, independent from origin to origin."""
        size, horizon = self.mean.shape
        # Some draws are spread evenly over the paths, so a few paths alone would be biased.
        drawn = max(n_samples, FEWEST_DRAWN)
        paths = self.paths(np.arange(size), rng.standard_normal((drawn, horizon)))
        order = rng.permuted(np.tile(np.arange(drawn), (size, 1)), axis=1)
        return np.take_along_axis(paths, order[:, :n_samples, None], axis=1)


@dataclass
class Point(Distribution):
    """A point forecast alone, for code that serves distributions too."""

    mean: np.ndarray


@dataclass
class Paths(Distribution):
    """Known by simulation alone."""

    mean: np.ndarray
    simulate: Simulation
    source: Distribution | None = None
    """The distribution whose paths these are made from, if any."""

    def paths(self, rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        return self.simulate(rows, shocks)


@dataclass
class Normal(Distribution):
    """Normal at each step, or Student's if the spread was estimated from few values."""

    mean: np.ndarray
    std: np.ndarray
    """Broadcasts against ``mean``."""
    simulate: Simulation
    """Gives the normal paths, and so how the steps move together."""
    freedom: float | np.ndarray = np.inf
    """One number, or a finite one for each origin."""

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        degrees, each = self._degrees(slice(None))
        scores = ndtri(levels) if degrees[0] == np.inf else stdtrit(degrees, levels)[each]
        std = np.broadcast_to(self.std, self.mean.shape)
        return self.mean[:, None] + scores[..., None] * std[:, None]

    def paths(self, rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        paths, (degrees, each) = self.simulate(rows, shocks), self._degrees(rows)
        if degrees[0] == np.inf:
            return paths
        # Student's t is a normal number over the root of a chi-square, here one for each path.
        stretch = np.sqrt(degrees / chdtri(degrees, spread_evenly(len(shocks), 2**0.5)))
        mean = self.mean[rows, None]
        return mean + stretch[each, :, None] * (paths - mean)

    def _degrees(self, rows: slice | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct degrees of freedom as a column, and which each origin has, for speed."""
        degrees = np.atleast_1d(self.freedom)
        if len(degrees) == 1:
            return degrees[:, None], np.zeros(1, np.intp)
        degrees, each = np.unique(degrees[rows], return_inverse=True)
        return degrees[:, None], each


@dataclass
class Quantiles(Distribution):
    """Known at some levels. Between and beyond them it is linear in the normal score."""

    mean: np.ndarray
    levels: np.ndarray
    """At least two, increasing."""
    values: np.ndarray
    """Sorted along the levels."""
    correlation: float | np.ndarray = 0.5
    """Of the normal scores of any two steps of a path: one number, or one for each origin."""

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return self.at(self.values, ndtri(levels)[None, :, None])

    def paths(self, rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        shared = np.broadcast_to(self.correlation, len(self.mean))[rows, None, None]
        common = ndtri(spread_evenly(shocks.shape[-2], 3**0.5))[:, None]
        return self.at(self.values[rows], shared**0.5 * common + (1 - shared) ** 0.5 * shocks)

    def at(self, values: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Interpolate ``values``, which are known at the levels, at these normal scores."""
        known = ndtri(self.levels)
        below = known[1:-1].searchsorted(scores, "right")
        low, high = (np.take_along_axis(values, below + side, axis=1) for side in (0, 1))
        return low + (high - low) * ((scores - known[below]) / np.diff(known)[below])


class Mapped(Distribution):
    """Another distribution, after a function of each value that only rises or only falls."""

    def __init__(
        self,
        source: Distribution,
        function: Callable[[np.ndarray, np.ndarray], np.ndarray],
        falls: bool = False,
    ) -> None:
        """``function`` takes ``rows``, and their quantiles or paths."""
        self.source, self.function, self.falls = source, function, falls
        self.mean = function(np.arange(len(source.mean)), source.mean[:, None])[:, 0]

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        rows = np.arange(len(self.mean))
        if self.falls:
            return self.function(rows, self.source.quantiles(1 - levels[::-1]))[:, ::-1]
        return self.function(rows, self.source.quantiles(levels))

    def paths(self, rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        return self.function(rows, self.source.paths(rows, shocks))


class Reshaped(Distribution):
    """Another distribution, whose values move by how far out they are. Paths keep their ranks."""

    def __init__(
        self,
        source: Distribution,
        mean: np.ndarray,
        function: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray],
        noise: np.ndarray | None = None,
    ) -> None:
        """``function`` takes ``rows``, their quantiles, and the normal score of each level.

        ``noise`` (origin, 1, step) is the deviation of any that the function adds.
        """
        self.source, self.mean, self.function = source, mean, function
        self.noise = np.zeros((len(mean), 1, 1)) if noise is None else noise

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        rows = np.arange(len(self.mean))
        return self.function(rows, self.source.quantiles(levels), ndtri(levels)[:, None])

    def paths(self, rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        paths, size = self.source.paths(rows, shocks), len(shocks)
        scores = ndtri((np.arange(size) + 0.5) / size)[:, None]
        values = self.function(rows, np.sort(paths, axis=1), scores)
        # Each path takes its noise from another's shocks, which are independent of its own.
        order = (paths + self.noise[rows] * np.roll(shocks, 1, axis=0)).argsort(axis=1)
        return np.take_along_axis(values, order.argsort(axis=1), axis=1)


def floored(source: Distribution, floor: np.ndarray) -> Distribution:
    """``source``, with no value below each origin's floor."""
    result = Mapped(source, lambda rows, values: np.maximum(values, floor[rows, None, None]))
    result.floor = floor
    return result


def spread_evenly(size: int, stride: float) -> np.ndarray:
    """Numbers that fill (0, 1) evenly. Different irrational strides give unrelated orders."""
    return np.arange(1, size + 1) * stride % 1


@lru_cache(maxsize=2)
def normal_shocks(horizon: int) -> np.ndarray:
    """Fixed standard normal shocks: ``N_PATHS`` paths, or fewer at a very long horizon.

    Each step holds the same evenly spread quantiles, and each path has a mirror image, which
    keeps the sampling error low. A longer horizon begins with the same shocks.
    """
    half = int(np.clip(_MAX_SHOCKS // horizon, _MIN_PATHS, N_PATHS)) // 2
    check_cells("The simulated paths", 80 * half * horizon)
    scores = ndtri((np.arange(half, 2 * half) + 0.5) / (2 * half)) * np.resize([1, -1, -1, 1], half)
    shocks = np.random.default_rng(0).permuted(np.tile(scores, (horizon, 1)), axis=1).T
    shocks = np.ascontiguousarray(np.concatenate([shocks, -shocks]))
    shocks.flags.writeable = False
    return shocks
