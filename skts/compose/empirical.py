"""The distribution of a forecast plus the errors of a backtest."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from skts.arrays import groups
from skts.distributions import Distribution
from skts.distributions.kinds import spread_evenly

_ENOUGH_FOR_SIGNS = 10
"""With fewer independent errors than this, quantiles are made partly symmetric."""


@dataclass
class Empirical(Distribution):
    """Conformal quantiles. Errors have the axes (series, origin, step), with NaN where unknown."""

    mean: np.ndarray
    errors: np.ndarray
    series: np.ndarray
    """The position of each origin's series in ``errors``."""
    factors: np.ndarray
    """What the errors are multiplied by at each origin."""
    pool: np.ndarray | None
    """All series' errors, of shape (1, origin, step), for a series with too few of its own."""
    units: np.ndarray
    """What the pool is multiplied by for each series."""
    too_few: Callable[[int, int, int, float], str]
    """The message for a series, a step, its count of errors and a level."""

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        offsets = self._offsets(levels)[self.series]
        return self.mean[:, None] + self.factors[:, None, None] * offsets

    def check(self, levels: np.ndarray) -> None:
        self._offsets(levels)

    def _offsets(self, levels: np.ndarray) -> np.ndarray:
        offsets, counts = conformal_offsets(self.errors, levels)
        if self.pool is not None and np.isnan(offsets).any():
            shared = self.units[:, None, None] * conformal_offsets(self.pool, levels)[0]
            offsets = np.where(np.isnan(offsets).any(axis=1, keepdims=True), shared, offsets)
        if np.isnan(offsets).any():
            series, step, level = np.argwhere(np.isnan(offsets.swapaxes(1, 2)))[0]
            raise ValueError(self.too_few(series, step + 1, counts[series, step], levels[level]))
        if (n_steps := offsets.shape[2]) < self.mean.shape[1]:
            raise ValueError(self.too_few(0, n_steps + 1, 0, levels[0]))
        return offsets

    def paths(self, rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        """Each path adds the errors of one backtest origin, so that they stay correlated."""
        self.check(np.array([0.25, 0.75]))
        paths = np.empty((len(rows), *shocks.shape))
        for some in groups(self.series[rows]):
            series = self.series[rows[some[0]]]
            errors = self.errors[series]
            n_whole = np.count_nonzero(~np.isnan(errors[:, -1]))
            if self.pool is not None and n_whole < _ENOUGH_FOR_SIGNS:
                errors = self.units[series] * self.pool[0]
            paths[some] = self.factors[rows[some], None, None] * _sequences(errors, shocks)
        return self.mean[rows, None] + paths


def _sign_weight(counts: np.ndarray) -> np.ndarray:
    """The weight of the signed errors against their sizes alone, from 0 to 1.

    Errors h steps ahead overlap, so only one in h counts as independent.
    """
    independent = counts / np.arange(1, counts.shape[-1] + 1)
    return np.clip((independent - 1) / (_ENOUGH_FOR_SIGNS - 1), 0, 1)


def conformal_offsets(errors: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Quantiles (series, level, step), NaN where errors are too few; and the counts of errors.

    Of n errors, an upper quantile is the ``ceil((n + 1) * level)``-th smallest, and a lower one
    mirrors that. Where few are independent, it moves towards the same rule on their sizes alone.
    """
    counts = np.count_nonzero(~np.isnan(errors), axis=1)
    n, levels = counts[:, None], levels[:, None]
    side, outer = np.sign(levels - 0.5), np.maximum(levels, 1 - levels)
    padded = np.pad(errors, [(0, 0), (0, 1), (0, 0)], constant_values=np.nan)
    signed, sizes = np.sort(padded, axis=1), np.sort(np.abs(padded), axis=1)

    def ranked(ordered: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """NaN sorts last, which is where a rank beyond the count lands."""
        return np.take_along_axis(ordered, np.clip(ranks - 1, 0, n).astype(np.intp), axis=1)

    symmetric = side * ranked(sizes, np.ceil((n + 1) * (2 * outer - 1) * (1 - 1e-12)))
    rank = np.ceil((n + 1) * outer * (1 - 1e-12))
    upper, lower = ranked(signed, rank), ranked(signed, n + 1 - rank)
    own = np.where(side > 0, upper, np.where(side < 0, lower, (upper + lower) / 2))
    own = np.where(rank > n, side * ranked(sizes, n + 0 * rank), own)
    weight = _sign_weight(counts)[:, None]
    blend = weight * own + (1 - weight) * symmetric
    # Adding 0 * symmetric keeps its NaN, which marks too few errors.
    return np.where(weight == 1, own + 0 * symmetric, blend), counts


def _sequences(errors: np.ndarray, shocks: np.ndarray) -> np.ndarray:
    """A row of ``errors`` for each path, with signs flipped at random where errors are few.

    Two more rows, of the largest error at each step, play the part of the ``+ 1`` in the rank.
    """
    errors = errors[~np.isnan(errors).all(axis=1)]
    sign_weight = _sign_weight(np.count_nonzero(~np.isnan(errors), axis=0))
    for step in errors.T:  # A sequence that lacks a step borrows it from another.
        missing = np.isnan(step)
        step[missing] = step[~missing].take(np.flatnonzero(missing), mode="wrap")
    largest = np.abs(errors).max(axis=0)
    chosen = np.floor(ndtr(shocks[:, 0]) * (len(errors) + 1) + 0.5).astype(np.intp)
    flipped = spread_evenly(len(shocks), 5**0.5)[:, None] < (1 - sign_weight) / 2
    return np.where(flipped, -1, 1) * np.vstack([-largest, errors, largest])[chosen]
