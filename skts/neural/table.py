"""How a network reads a lag table: which column is which step, and in what units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV

from skts.validation import check_cells

_LAG_NAME = re.compile(r"(.*)_lag_(\d+)", re.DOTALL)
_PENALTIES = np.logspace(-10, 1, 12)
_NEGLIGIBLE = 1e-12


def sequence_columns(names: Sequence[str] | None, n_columns: int) -> tuple[tuple[int, ...], ...]:
    """For each time step, oldest first, the column that feeds each of the network's inputs.

    A column that is not a lag is shown at every step. Where a series lacks a lag that another
    has, the entry is ``n_columns``, which stands for a column of zeros.

    Examples
    --------
    >>> sequence_columns(["y_lag_1", "y_lag_12", "price"], 3)
    ((1, 2), (0, 2))
    """
    if names is None:
        return tuple((column,) for column in range(n_columns))
    channels: dict[str, dict[int, int]] = {}
    others = []
    for column, name in enumerate(names):
        if match := _LAG_NAME.fullmatch(name):
            if channels.setdefault(match[1], {}).setdefault(int(match[2]), column) != column:
                raise ValueError(f"X has lag {int(match[2])} of {match[1]!r} twice. Drop one.")
        else:
            others.append(column)
    lags = sorted({lag for channel in channels.values() for lag in channel}, reverse=True) or [0]
    check_cells("One row's sequence", len(lags) * (len(channels) + len(others)))
    return tuple(
        (*(channel.get(lag, n_columns) for channel in channels.values()), *others) for lag in lags
    )


def time_order(X: Any) -> np.ndarray | slice:
    """The rows of ``X``, oldest first. Only an index of times can reorder them."""
    index = getattr(X, "index", None)
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) and not index.is_monotonic_increasing:
        return index.argsort(kind="stable")
    return slice(None)


@dataclass
class Scaling:
    """The float64 arithmetic around a network, which itself sees numbers near 1.

    With ``table = (X - center) / scale``, the prediction is
    ``table @ coef + intercept + spread * network(table)``.
    """

    center: np.ndarray
    scale: np.ndarray
    coef: np.ndarray
    intercept: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, y: np.ndarray, linear_path: bool) -> Self:
        """Standardise the columns, and leave the network what a linear model cannot explain.

        The linear path is solved, not trained: lags are so nearly collinear that gradient
        steps would add more noise to its coefficients than a smooth series has.
        """
        center, scale = _moments(X)
        y_center, y_scale = _moments(y)
        table, target = (X - center) / scale, (y - y_center) / y_scale
        coef = np.zeros((X.shape[1], y.shape[1]))
        if linear_path and len(X) > 2:
            ridge = RidgeCV(len(X) * _PENALTIES, alpha_per_target=True, gcv_mode="svd")
            coef = ridge.fit(table, target).coef_.reshape(y.shape[1], -1).T
        spread = np.maximum(np.std(target - table @ coef, axis=0), _NEGLIGIBLE)
        return cls(center, scale, coef * y_scale, y_center, spread * y_scale)

    def split(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The network's input, and the part of the prediction that goes around it."""
        with np.errstate(over="ignore", invalid="ignore"):
            table = (X - self.center) / self.scale
            return table.astype(np.float32), table @ self.coef + self.intercept


def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, or its size if it is constant."""
    size = np.abs(values).max(axis=0)
    size[size == 0] = 1
    shrunk = values / size  # Squares of the values themselves could overflow.
    deviation = shrunk.std(axis=0)
    return shrunk.mean(axis=0) * size, np.where(deviation > _NEGLIGIBLE, deviation, 1) * size
