"""How a model's bias grows with the horizon after a lasting step in the series.

A model that reverts to its old mean is only a little wrong one step ahead, and wholly wrong far
ahead. One that follows the step is no more wrong far ahead than near. To tell which, the model is
fed its own forecasts, with and without a step.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from skts.arrays import ranges
from skts.base.adjustment import Predict
from skts.history import Data, Panel, owners

KNOTS = np.array([1, 2, 4, 8, 16, 32])
"""The last step of each stretch of the horizon over which the bias is averaged."""
MIDDLES = (np.append(0, KNOTS[:-1]) + KNOTS + 1) / 2
_AGE = 14
"""For about how many steps the model has seen the step."""
_LEAST_LEFT = 0.1
"""The share of a step that any model is taken to miss."""


def gains_after(data: Data, rows: np.ndarray, steps: np.ndarray, predict: Predict) -> np.ndarray:
    """The bias at the ``KNOTS`` over that at the first, for ``steps`` after these ``rows``.

    Each row is in another series. The covariates stay as they are there.
    """
    season, panel, own = data.layout.season_length(), Panel.of(data), owners(data, rows)
    age = _AGE + -_AGE % season if season < KNOTS[-1] else _AGE
    lasts, added = data.bounds[:-1].copy(), np.zeros(len(data.series), np.intp)
    lasts[own], added[own] = rows, age + KNOTS[-1]
    lengths = lasts + 1 - data.bounds[:-1] + added
    source = np.minimum(ranges(data.bounds[:-1], lengths), lasts.repeat(lengths))
    bounds = np.append(0, lengths.cumsum())
    longer = replace(panel, X=data.X[source], bounds=bounds, weight=None)
    later = bounds[own + 1, None] + np.arange(-age - KNOTS[-1], 0)

    def forecast(fed: np.ndarray, horizon: int) -> np.ndarray:
        y = data.y[source]
        y[later], y[later[:, : fed.shape[1]]] = np.nan, fed
        fed_data = replace(longer, y=y)
        return predict(
            fed_data if data is panel else fed_data.segment(0), later[:, fed.shape[1]], horizon
        )

    usual = forecast(np.zeros((len(rows), 0)), age)
    plain, moved = (forecast(usual + x * (usual != 0), KNOTS[-1]) for x in (0, steps[:, None]))
    left = np.where(plain == 0, np.nan, 1 - (moved - plain) / steps[:, None])  # 0 if it is closed.
    stretches = KNOTS.searchsorted(np.arange(KNOTS[-1]), "right")
    left = pd.DataFrame(left.T).groupby(stretches).mean().bfill().ffill().fillna(1).to_numpy().T
    left = left.clip(_LEAST_LEFT, 2)
    return left / left[:, :1]
