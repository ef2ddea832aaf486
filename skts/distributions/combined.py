"""Distributions made of others: the one way to combine forecasts, and a way to join origins."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from skts.arrays import groups
from skts.distributions.kinds import Distribution, spread_evenly

Weight = float | np.ndarray
"""A number, or an array that broadcasts against (origin, step)."""

_GOLDEN = (5**0.5 - 1) / 2


def weighted_mean(weights: Sequence[Weight], forecasts: Iterable[np.ndarray]) -> np.ndarray:
    """The combined point forecast. A member abstains by forecasting NaN."""
    stacked = np.array(list(forecasts))
    if all(isinstance(weight, float) for weight in weights) and np.isfinite(stacked.sum()):
        return (stacked.T * (np.array(weights) / sum(weights))).T.sum(axis=0)
    shares = shares_of(weights, stacked)
    return np.where(shares > 0, shares * stacked, 0 * shares).sum(axis=0)


def shares_of(weights: Sequence[Weight], forecasts: np.ndarray) -> np.ndarray:
    """Weights of shape (member, origin, step) that sum to 1, or NaN where all members abstain."""
    shares = np.empty(forecasts.shape)
    for share, weight in zip(shares, weights):
        share[:] = weight
    shares[np.isnan(forecasts)] = 0
    total = shares.sum(axis=0)
    return shares / np.where(total > 0, total, np.nan)


class Mixture(Distribution):
    """A weighted combination of the members' distributions.

    The median is the mean of their medians. The distance from it to a quantile is the mean of
    theirs, widened by their disagreement on both, as the variances of a mixture add.
    """

    def __init__(
        self,
        weights: Sequence[Weight],
        members: Sequence[Distribution],
        disagreement: float = 1.0,
        on_widths: float = 1.0,
    ) -> None:
        """The last two are the shares that count of the variance between medians, and widths."""
        means = np.array([member.mean for member in members])
        self.members, self.disagreement, self.on_widths = members, disagreement, on_widths
        self.shares = shares_of(weights, means)
        self.mean = weighted_mean(weights, means)
        self.floor = reduce(np.minimum, [member.floor for member in members])

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        if len(self.members) == 1:
            return self.members[0].quantiles(levels)
        asked, position = np.unique(np.append(levels, 0.5), return_inverse=True)
        shares = self.shares[:, :, None]
        values = np.array([member.quantiles(asked) for member in self.members])
        values = np.where(shares > 0, values, 0)
        medians = values[:, :, position[-1:]]
        centre = (shares * medians).sum(axis=0)
        reaches = np.abs(values[:, :, position[:-1]] - medians)
        reach = (shares * reaches).sum(axis=0)
        apart = self.disagreement**0.5 * ndtri(levels)[:, None] * (medians - centre)
        apart = np.hypot(apart, self.on_widths**0.5 * (reaches - reach)) * shares**0.5
        reach = np.hypot(reach, np.hypot.reduce(apart, axis=0))  # Safe for huge numbers.
        result = centre + np.sign(levels - 0.5)[:, None] * reach
        return np.maximum(result, np.reshape(self.floor, (-1, 1, 1)))

    def paths(self, rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        """Each member follows a share of the paths that is in proportion to its weight."""
        edges = np.cumsum(self.shares[:, rows, None], axis=0)
        draws = spread_evenly(len(shocks), _GOLDEN)[:, None]
        paths, low = np.full((len(rows), *shocks.shape), np.nan), np.zeros(1)
        for high, member in zip(edges, self.members):
            owned = (low <= draws) & (draws < high)
            if (some := owned.any(axis=(0, 2))).any():
                nearer = (1 - self.disagreement**0.5) * (self.mean - member.mean)[rows, None]
                own = member.paths(rows, shocks[some]) + nearer
                paths[:, some] = np.where(owned[:, some], own, paths[:, some])
            low = high
        return np.maximum(paths, np.broadcast_to(self.floor, len(self.mean))[rows, None, None])

    def check(self, levels: np.ndarray) -> None:
        for member in self.members:
            member.check(levels)


class Gathered(Distribution):
    """Origins drawn from several distributions, as for many series or across missing values."""

    class Source(NamedTuple):
        """For each origin: its distribution, its row there, and the steps to skip."""

        part: np.ndarray
        row: np.ndarray
        skipped: np.ndarray

    def __init__(self, parts: Sequence[Distribution], source: Source, horizon: int) -> None:
        self.parts, self.source, self.horizon = parts, source, horizon
        self.mean = self._gather([part.mean[:, None] for part in parts])[:, 0]
        floors = [np.broadcast_to(part.floor, len(part.mean)) for part in parts]
        self.floor = np.concatenate(floors)[_firsts(parts)[source.part] + source.row]

    @classmethod
    def in_turn(cls, parts: Sequence[Distribution]) -> Distribution:
        """The origins of each part after those of the one before."""
        if len(parts) == 1:
            return parts[0]
        part = np.repeat(np.arange(len(parts)), [len(each.mean) for each in parts])
        row = np.arange(len(part)) - _firsts(parts)[part]
        return cls(parts, cls.Source(part, row, 0 * row), parts[0].mean.shape[1])

    @classmethod
    def rows_of(cls, whole: Distribution, rows: np.ndarray) -> Distribution:
        """Some of the origins, in their order."""
        if len(rows) == len(whole.mean):
            return whole
        return cls([whole], cls.Source(0 * rows, rows, 0 * rows), whole.mean.shape[1])

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return self._gather([part.quantiles(levels) for part in self.parts])

    def paths(self, rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        paths = np.empty((len(rows), *shocks.shape))
        for some in groups(self.source.part[rows]):
            part = self.parts[self.source.part[rows[some[0]]]]
            extra = len(shocks), part.mean.shape[1] - self.horizon
            longer = np.hstack([np.random.default_rng(0).standard_normal(extra), shocks])
            own = part.paths(self.source.row[rows[some]], longer)
            paths[some] = self._steps(own, rows[some])
        return paths

    def check(self, levels: np.ndarray) -> None:
        for part in self.parts:
            part.check(levels)

    def _gather(self, values: list[np.ndarray]) -> np.ndarray:
        result = np.empty((len(self.source.part), values[0].shape[1], self.horizon))
        for rows in groups(self.source.part):
            result[rows] = self._steps(
                values[self.source.part[rows[0]]][self.source.row[rows]], rows
            )
        return result

    def _steps(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if values.shape[2] == self.horizon:
            return values
        steps = self.source.skipped[rows, None, None] + np.arange(self.horizon)
        return np.take_along_axis(values, steps, axis=2)


def _firsts(parts: Sequence[Distribution]) -> np.ndarray:
    return np.cumsum([0, *(len(part.mean) for part in parts)])
