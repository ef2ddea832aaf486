"""Keep an extreme value of a covariate, such as 9999 for a price, from steering the forecast."""

from dataclasses import replace
from typing import Any

import numpy as np

from skts.history import Data

_MIN_ROWS = 30
_EXTREME = 50
"""A value is extreme if it lies this many times the width of the usual range outside that range."""


def usual_ranges(data: Data) -> np.ndarray:
    """Rows of the low and the high end of each covariate's central 98%; infinite if it has none."""
    ranges = np.array([[-np.inf], [np.inf]]).repeat(data.X.shape[1], axis=1)
    for at, name in enumerate(data.layout.names if len(data) >= _MIN_ROWS else ()):
        column = data.X[:, at]
        low = np.quantile(column, 0.01, method="higher")
        high = np.quantile(column, 0.99, method="lower")
        trends = (np.diff(column[: data.bounds[1]]) > 0).all()  # So it will leave its range.
        if low < high and not trends and name not in data.layout.categories:
            ranges[:, at] = low, high
    return ranges


def clip_extremes(data: Any, ranges: np.ndarray) -> Any:
    """``data`` with each extreme covariate moved to the nearer end of its usual range."""
    inside = np.clip(data.X, *ranges)
    extreme = np.abs(data.X - inside) > _EXTREME * (ranges[1] - ranges[0])
    return replace(data, X=np.where(extreme, inside, data.X)) if extreme.any() else data
