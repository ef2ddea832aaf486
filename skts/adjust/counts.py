"""Forecasts of small counts, in whole numbers."""

from dataclasses import dataclass

import numpy as np

from skts.base.adjustment import Adjustment, Predict, Removal
from skts.distributions import Distribution
from skts.distributions.kinds import spread_evenly
from skts.history import Data, owners


class Counts(Adjustment[np.ndarray]):
    """While a series has held zeros and no fraction, its quantiles and paths are whole.

    The point forecast stays an expected value. The state is whether it has held each kind.
    """

    name = "level"

    def remove(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, predict: Predict
    ) -> Removal:
        kinds = [np.flatnonzero(mask) for mask in (data.y == 0, data.y > np.floor(data.y))]
        before = np.column_stack([rows.searchsorted(data.bounds) for rows in kinds])
        earlier = np.zeros((len(data.series), 2), bool) if state is None else state

        def restore(forecast: Distribution) -> Distribution:
            own, seen = owners(data, origins), [rows.searchsorted(origins) for rows in kinds]
            zeros, fractions = (earlier[own] | (np.column_stack(seen) > before[own])).T
            return Rounded(forecast, zeros & ~fractions) if (zeros & ~fractions).any() else forecast

        return Removal(data, restore, earlier | (before[1:] > before[:-1]))


@dataclass
class Rounded(Distribution):
    """``source``, rounded at the ``whole`` origins."""

    source: Distribution
    whole: np.ndarray

    def __post_init__(self) -> None:
        self.mean, self.floor = self.source.mean, self.source.floor

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        values = self.source.quantiles(levels)
        return np.where(self.whole[:, None, None], values.round() + 0.0, values)  # No -0.0.

    def paths(self, rows: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        """A fraction is the chance of rounding up, which keeps the mean."""
        values, draws = self.source.paths(rows, shocks), spread_evenly(shocks.size, 7**0.5)
        rounded = np.floor(values + draws.reshape(shocks.shape))
        return np.where(self.whole[rows, None, None], rounded, values)
