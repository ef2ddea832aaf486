"""Keep forecasts among the values that a series can take."""

from dataclasses import dataclass

import numpy as np

from skts.base.adjustment import Adjustment, Predict, Removal
from skts.distributions import Distribution, Mapped, floored
from skts.history import Data, owners


@dataclass
class Floor(Adjustment[np.ndarray]):
    """A series that has never been negative is not forecast negative.

    The state is whether each series has been negative so far.
    """

    name = "level"
    lifts: bool = False
    """Whether the whole distribution rises with a forecast that meets 0, and so keeps its width."""

    def remove(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, predict: Predict
    ) -> Removal:
        rows = (data.y < 0).nonzero()[0]
        before, earlier = rows.searchsorted(data.bounds), np.zeros(len(data.series), bool)
        earlier = earlier if state is None else state

        def restore(forecast: Distribution) -> Distribution:
            own = owners(data, origins)
            floor = np.where(earlier[own] | (rows.searchsorted(origins) > before[own]), -np.inf, 0)
            if self.lifts and (lift := np.fmax(floor[:, None] - forecast.mean, 0)).any():
                forecast = Mapped(forecast, lambda some, values: values + lift[some, None])
            return floored(forecast, floor)

        return Removal(data, restore, earlier | (before[1:] > before[:-1]))
