"""Keep a wild value of a covariate, such as 9999 for a price, from steering the forecast."""

from dataclasses import replace
from typing import Any

import numpy as np

from skts.history import Data

_LEAST_ROWS = 30
_WILD = 50
"""A value is wild if it lies this many times the width of the usual range outside that range."""


def usual_ranges(data: Data) -> np.ndarray:
    """Rows of the low and the high end of each covariate's central 98%; infinite if it has none."""
    ranges = np.array([[-np.inf], [np.inf]]).repeat(data.X.shape[1], axis=1)
    for at, name in enumerate(data.layout.names if len(data) >= _LEAST_ROWS else ()):
        column = data.X[:, at]
        low, high = (
            np.quantile(column, 0.01, method="higher"),
            np.quantile(column, 0.99, method="lower"),
        )
        trends = (np.diff(column[: data.bounds[1]]) > 0).all()  # It is meant to leave its range.
        if low < high and not trends and name not in data.layout.categories:
            ranges[:, at] = low, high
    return ranges


def tamed(data: Any, ranges: np.ndarray) -> Any:
    """``data`` with each wild covariate moved to the nearer end of its usual range."""
    inside = np.clip(data.X, *ranges)
    wild = np.abs(data.X - inside) > _WILD * (ranges[1] - ranges[0])
    return replace(data, X=np.where(wild, inside, data.X)) if wild.any() else data
