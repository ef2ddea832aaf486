"""Recognise counts, and give them quantiles and paths in whole numbers."""

import numpy as np
from scipy.special import ndtri, softmax

from skts.arrays import chunks
from skts.distributions import Distribution, Quantiles
from skts.history import Panel, owners

_STRAYS = 0.02
"""The share of the sales that may be fractions."""
_SCORES, _SHIFTS = np.linspace(-5, 6, 276), np.linspace(-2, 2, 33)
_CHANCES = softmax(-((_SCORES - _SHIFTS[:, None]) ** 2) / 2, axis=1)
"""The chance of each normal score, under each shift."""


def holds_counts(y: np.ndarray) -> bool:
    """Whether there are sales, and nearly all of them are whole."""
    return bool(np.count_nonzero(y > np.floor(y)) < _STRAYS * np.count_nonzero(np.abs(y) > 0))


def are_counts(data: Panel, origins: np.ndarray, context: int, default: bool) -> np.ndarray:
    """Whether the ``context`` values before each origin are whole numbers with zeros among them.

    Zeros alone say nothing about that, and get the ``default``.
    """
    starts = np.maximum(origins - context, data.bounds[owners(data, origins)])
    kinds = data.y == 0, np.abs(data.y) > 0, np.abs(data.y - np.rint(data.y)) > 0
    zeros, sales, fractions = (
        rows.searchsorted(origins) - rows.searchsorted(starts)
        for rows in map(np.flatnonzero, kinds)
    )
    return (zeros > 0) & np.where(sales > 0, fractions < _STRAYS * sales, default)


class Sales(Distribution):
    """``source``, rounded at the ``whole`` origins, with paths that average to an expected value.

    The mean and the quantiles are learned apart, and a few quantiles say little of a rare sale's
    chance. So where the forecast ``is_mean``, each step's normal scores are shifted to match it.
    """

    def __init__(
        self, source: Quantiles, whole: np.ndarray, is_mean: np.ndarray, has_returns: np.ndarray
    ) -> None:
        self.source, self.whole, self.is_mean, self.mean = source, whole, is_mean, source.mean
        self.least = np.where(has_returns, -np.inf, 0)[:, None, None]

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return self._rounded(slice(None), self.source.quantiles(levels))

    def paths(self, rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        shifts = np.zeros((len(rows), 1, shocks.shape[1]))
        matched = np.flatnonzero(self.is_mean[rows])
        for some in chunks(len(matched), len(_SCORES) * shocks.shape[1]):
            shifts[matched[some], 0] = self._shifts(rows[matched[some]])
        # A path's own shocks make up only a part of its scores.
        shifts /= np.sqrt(1 - self.source.correlation)
        return self._rounded(rows, self.source.paths(rows, shocks + shifts))

    def _rounded(self, rows: np.ndarray | slice, values: np.ndarray) -> np.ndarray:
        return np.where(self.whole[rows, None, None], values.round() + 0.0, values)  # No -0.0.

    def _shifts(self, rows: np.ndarray) -> np.ndarray:
        """The shift at which the mean of the sales is the forecast, as (origin, step)."""
        known = ndtri(self.source.levels)
        basis = self.source.at(np.eye(len(known))[None], _SCORES[None, :, None])[0]
        sales = self._rounded(rows, basis @ self.source.values[rows]).clip(self.least[rows])
        # From the forecast, so that a value that is certain gives exact zeros, and no shift.
        excess = _CHANCES @ (sales - self.mean[rows, None].clip(self.least[rows]))
        below = (excess[:, 1:-1] <= 0).sum(axis=1, keepdims=True)
        low, high = (np.take_along_axis(excess, below + side, axis=1)[:, 0] for side in (0, 1))
        part = np.divide(low, low - high, out=np.ones_like(low), where=high > low).clip(0, 1)
        shifts = _SHIFTS[below[:, 0]] + part * (_SHIFTS[1] - _SHIFTS[0])
        return np.where(excess[:, -1] > excess[:, 0], shifts, 0)
