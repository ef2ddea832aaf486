"""Following a model's errors, once its fit no longer describes the series."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from skts.distributions import Distribution

Sums = tuple[float, ...]
"""Fading sums over the errors so far: of ones, of the errors, and of their distances from the
mean of those before."""
NO_ERRORS = 0.0, 0.0, 0.0

_MEMORY = 0.85
_MIN_WEIGHT = 3.0
"""The first few errors are mostly noise, so their mean is shrunk as if there were this many."""


class Shift(NamedTuple):
    """How far confirmed shifts have taken a series from the level that its model knows."""

    offset: float = 0.0
    home: float = 0.0
    """The level before them."""
    n_away: int = 0
    n_back: int = 0
    """How many values have stayed away since; and the latest run of values nearer to home."""


def follow(shift: Shift, y: np.ndarray, jumps: np.ndarray, season: int) -> tuple[np.ndarray, Shift]:
    """The offset before each value and after the last. ``jumps`` are the shifts they confirmed.

    A series may come back too gently for the screen to see. So the offset is withdrawn once the
    series has been nearer to home for as long as it was away, or for a season, or right at
    home for three values.
    """
    offset, home, n_away, n_back = shift
    offsets = [offset]
    for value, jump in zip(y.tolist(), jumps.tolist()):
        if jump:
            offset, home, n_back = offset + jump, home if offset else value - jump, 0
        elif (
            offset and not math.isnan(value) and (value or not home)
        ):  # A zero may be a closed day.
            share = (value - home) / offset
            n_away, n_back = (n_away, n_back + 1) if share < 0.5 else (n_away + 1, 0)
            if n_back >= min(n_away + 1, 3 if abs(share) < 0.25 else max(season, 3)):
                offset, n_away, n_back = offset * share * (share > 0.25), n_away * (share > 0.25), 0
        offsets.append(offset)
    return np.array(offsets), Shift(offset, home, n_away, n_back)


def follow_factors(
    shift: Shift,
    y: np.ndarray,
    stand_ins: np.ndarray,
    confirms: np.ndarray,
    size: float,
    season: int,
) -> tuple[np.ndarray, Shift]:
    """``follow`` on logarithms, for a series of about this size whose zeros must stay zeros."""
    logs, expected = (np.log(np.maximum(x, size / 1000)) for x in (y, stand_ins))
    jumps = np.where(confirms, logs - expected, 0.0)
    known = np.where(confirms | ((y > 0) & (y == stand_ins)), logs, np.nan)
    offsets, shift = follow(shift, known, jumps, season)
    return np.exp(offsets), shift


def track(
    sums: Sums, errors: np.ndarray, unseen: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Sums]:
    """The running mean and standard deviation before each error and after the last; the sums.

    ``unseen`` is a further part of each error, which counts in the deviation only.
    """

    def fading(first: float, values: np.ndarray) -> np.ndarray:
        if not values.any():  # The usual case, which need not wait for the import.
            return first * _MEMORY ** np.arange(len(values) + 1)
        from scipy.signal import lfilter

        return lfilter([1.0], [1.0, -_MEMORY], np.append(first, values))

    full, totals = 1 / (1 - _MEMORY), fading(sums[1], errors)
    weights = full + fading(sums[0] - full, np.zeros(len(errors)))
    means = totals / np.maximum(weights, _MIN_WEIGHT)
    distances = fading(sums[2], np.abs(errors + unseen - means[:-1]))
    spreads = math.sqrt(math.pi / 2) * distances / np.maximum(weights, 1)
    return means, spreads, (float(weights[-1]), float(totals[-1]), float(distances[-1]))


class Widened(Distribution):
    """Another distribution plus noise, so that its first step has at least a given deviation."""

    def __init__(self, source: Distribution, least: np.ndarray) -> None:
        """``least`` has a number for each origin."""
        self.source, self.mean, self.least = source, source.mean, least

    @cached_property
    def std(self) -> np.ndarray:
        """That of the added noise."""
        low, high = self.source.quantiles(ndtr([-1.0, 1.0]))[..., 0].T
        own = np.minimum((high - low) / 2, self.least)
        return (np.sqrt(self.least - own) * np.sqrt(self.least + own))[:, None, None]

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        asked, position = np.unique(np.append(levels, 0.5), return_inverse=True)
        values, scores = self.source.quantiles(asked)[:, position], ndtri(levels)[:, None]
        reach = np.hypot(values[:, :-1] - values[:, -1:], scores * self.std)
        return values[:, -1:] + np.sign(scores) * reach

    def paths(self, rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        # Each path takes its noise from another's shocks, which are independent of its own.
        return self.source.paths(rows, shocks) + self.std[rows] * np.roll(shocks, 1, axis=0)

    def check(self, levels: np.ndarray) -> None:
        self.source.check(levels)
