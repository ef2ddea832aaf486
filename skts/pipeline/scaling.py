"""Measure each row of the lag table, and its target, from the row's own level and spread."""

from dataclasses import dataclass

import numpy as np

from skts.preprocessing.lag_plan import LagPlan
from skts.preprocessing.rolling import STATISTICS


@dataclass
class OriginScaler:
    """The level is the latest lag, and the spread is the standard deviation of the lags."""

    n_lags: int
    n_windows: int
    usual_spread: float | None = None
    """Stands in where the lags are all equal. It is learned from the first table."""
    stats: tuple[str, ...] = STATISTICS
    windows: tuple[int, ...] = ()

    @classmethod
    def of(cls, plan: LagPlan) -> "OriginScaler":
        """The scaler for this plan's table."""
        if len(plan.lags) < 2 and not plan.windows:
            raise ValueError("scale_by_origin needs at least 2 lags, or a window, for the spread.")
        return cls(len(plan.lags), len(plan.windows), stats=plan.stats, windows=tuple(plan.windows))

    def apply(self, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scale the columns of the series in place, and return each row's level and spread."""
        names = ["lag"] * self.n_lags + [*self.stats] * self.n_windows
        own, level = table[:, : len(names)], table[:, self.n_lags - 1].copy()
        own -= level[:, None]
        stds = [at for at, name in enumerate(names) if name.endswith("std")]
        own[:, stds] += level[:, None]
        for at, window in zip((at for at, name in enumerate(names) if name == "sum"), self.windows):
            own[:, at] -= (window - 1) * level
        spread = own[:, stds[-1]].copy() if stds else own.std(axis=1)
        varies = spread > 1e-9 * np.abs(level)
        if self.usual_spread is None:
            self.usual_spread = float(np.median(spread[varies])) if varies.any() else 1.0
        spread[~varies] = self.usual_spread
        own /= spread[:, None]
        return level, spread
