"""What is read off each series before any regression: its unit, its closures and its limits."""

from typing import NamedTuple

import numpy as np

from skts.forecasters.structural.covariates import Ranges
from skts.forecasters.structural.design import Frame


class Traits(NamedTuple):
    """Each array has a row for each series."""

    unit: np.ndarray
    """The mean absolute value."""
    offset: np.ndarray
    """What is added before the logarithm, in units."""
    activity: np.ndarray
    """The share of values that are not 0."""
    signed: np.ndarray
    counts: np.ndarray
    """Whether the values are whole, and often 0."""
    usual: np.ndarray
    """A low and a high value that the series has reached in every part of its history."""
    leeway: np.ndarray
    """How many times the distance from those to its extremes a forecast may go beyond them."""
    closed: np.ndarray
    seen: Ranges

    @classmethod
    def of(cls, frame: Frame, seen: Ranges, closed: np.ndarray) -> "Traits":
        """The traits of whole series."""
        data, y = frame.data, frame.y
        firsts, size = data.bounds[:-1], np.abs(np.nan_to_num(y))
        count = np.maximum(np.add.reduceat(~np.isnan(y), firsts, dtype=float), 1)
        active = np.add.reduceat(size > 0, firsts, dtype=float)
        unit = np.where(active > 0, np.add.reduceat(size / count[frame.owner], firsts), 1)
        logs = np.log(np.where(size > 0, size / unit[frame.owner], 1))
        typical = np.exp(np.add.reduceat(logs, firsts) / np.maximum(active, 1))
        activity = np.maximum(active, 1) / count
        # Enough to tame the logarithms of the smallest values, unless an elasticity needs them.
        slight = 1e-6 if frame.design.drivers.has("elasticity") else 0.05
        changes = np.abs(np.nan_to_num(np.diff(y / unit[frame.owner], prepend=np.nan)))
        changes[firsts] = 0
        rough = np.add.reduceat(changes, firsts) / count
        offset = slight * (typical + 3 * rough) + typical * np.sqrt(1 - activity)
        signed = np.logical_or.reduceat(y < 0, firsts)
        counts = (activity < 0.9) & ~signed & np.logical_and.reduceat(size == size.round(), firsts)
        parts = (firsts[:, None] + data.lengths[:, None] * np.arange(6) // 6).ravel()
        lows, highs = (f.reduceat(y, parts).reshape(-1, 6) for f in (np.fmin, np.fmax))
        usual = np.column_stack([np.fmax.reduce(lows, axis=1), np.fmin.reduce(highs, axis=1)])
        usual = np.where(usual[:, :1] == usual[:, 1:], [np.inf, -np.inf], usual)
        return cls(unit, offset, activity, signed, counts, usual, 3 + 300 / count, closed, seen)

    def scaled(self, y: np.ndarray, owner: np.ndarray, logs: bool) -> np.ndarray:
        """Values on the additive or the multiplicative scale."""
        y = y / self.unit[owner]
        return np.log(np.maximum(y, 0) + self.offset[owner]) if logs else y

    def limits(
        self, own: np.ndarray, extremes: np.ndarray, new: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest forecast, given the extremes so far.

        They bind only on a series that keeps coming back to the same extreme, as a turbine does,
        and not at the steps that are ``new``, where a covariate is outside its range.
        """
        usual = self.usual[own]
        beyond = np.abs(extremes - usual) * self.leeway[own, None]
        low = np.fmin(extremes[:, 0], usual[:, 0]) - np.nan_to_num(beyond[:, 0], nan=np.inf)
        high = np.fmax(extremes[:, 1], usual[:, 1]) + np.nan_to_num(beyond[:, 1], nan=np.inf)
        low, high = np.where(new, -np.inf, low[:, None]), np.where(new, np.inf, high[:, None])
        return np.where(extremes[:, :1] < 0, low, np.maximum(low, 0)), high
