"""The one rule for models of a logarithm: when it is meaningful, and how it is undone."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skts.arrays import forward_fill
from skts.distributions import Distribution, Mapped
from skts.history import Segment

_TOKEN = 20.0
"""A value this many times smaller than the next is a token, whose exact size means nothing."""
_MAX_GROWTH = math.log(10)
"""No growth is trusted to compound beyond tenfold."""
_HEADROOM = 0.3
"""What is added to the logarithm of a growing series' ceiling, for its next seasonal peak."""
_STRAIGHT = 0.5
"""How far beyond the ceiling, as a share of it, the tangent goes."""

Marks = tuple[float, float]
"""The latest and the highest value so far. The latest is 0 once logarithms have lost meaning."""
NO_MARKS = math.inf, 0.0


def logarithm(data: Segment) -> Segment:
    """The logarithm of a series, missing where the series is not positive."""
    return replace(data, y=np.log(np.where(data.y > 0, data.y, np.nan)))


def suits_logarithms(y: np.ndarray) -> bool:
    """Whether the series is positive, with no token values, whose logarithms would rule a fit."""
    values = y[~np.isnan(y)]
    return bool(values.min() > 0 and (values[1:] / _TOKEN <= values[:-1]).all())


def marks(
    state: Marks, y: np.ndarray, origins: np.ndarray, forced: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The ``Marks`` at each origin. A token or a zero ends the logarithms, unless ``forced``."""
    past = y[: origins[-1]]
    past = np.where(past > 0, past, np.nan) if forced else past
    latest = forward_fill(np.concatenate([state[:1], past]))
    highest = np.fmax.accumulate(np.concatenate([state[1:], past]))
    if len(past) and not forced:
        ended = (past <= 0) | (past / _TOKEN > latest[:-1])
        latest[1:][np.logical_or.accumulate(ended)] = 0.0
    return latest[origins], highest[origins]


class Antilog(NamedTuple):
    """Undoes a logarithm: exponential up to a ceiling, then its tangent, and then ever flatter.

    The ceiling is the highest value so far, and rises at the series' steady growth. So growth
    compounds only as fast as it has always done, and doubt does not compound at all.
    """

    ceilings: np.ndarray
    """Their logarithms, of shape (origin, step). NaN where logarithms have lost meaning."""
    unit: float
    """What the series was divided by before its logarithm was taken."""

    @classmethod
    def of(
        cls, latest: np.ndarray, highest: np.ndarray, growth: float, horizon: int, unit: float = 1.0
    ) -> "Antilog":
        """From the ``marks`` at some origins, and the ``steady_growth``."""
        logs = np.log(np.where(latest > 0, highest / unit, np.nan))
        logs += _HEADROOM * (growth > 0)
        return cls(
            logs[:, None] + np.minimum(growth * np.arange(1, horizon + 1), _MAX_GROWTH), unit
        )

    def forecast(self, logs: np.ndarray) -> np.ndarray:
        """Point forecasts in the units of the series. They are medians."""
        return self.unit * _undo(logs, self.ceilings)

    def distribution(self, logs: Distribution) -> Distribution:
        """A distribution in the units of the series."""
        return Mapped(
            logs, lambda rows, values: self.unit * _undo(values, self.ceilings[rows, None])
        )


def _undo(logs: np.ndarray, ceilings: np.ndarray) -> np.ndarray:
    excess = np.maximum(logs - ceilings, 0) / _STRAIGHT
    beyond = _STRAIGHT * (np.minimum(excess, 1) + np.log(np.maximum(excess, 1)))
    return np.exp(np.minimum(logs, ceilings)) * (1 + beyond)
