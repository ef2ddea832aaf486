"""Models of a logarithm: when it is meaningful, and how it is undone."""

import math
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from skts.adjust.growth import steady_growth
from skts.arrays import forward_fill
from skts.base.adjustment import Adjustment, Predict, Removal, Rescaling
from skts.distributions import Distribution, Mapped
from skts.history import AnyData, Data, owners

_TOKEN = 20.0
"""A value this many times smaller than the next is a token, whose exact size means nothing."""
_MAX_GROWTH = math.log(10)
"""No growth is trusted to compound beyond tenfold."""
_HEADROOM = 0.3
"""What is added to the logarithm of a growing series' ceiling, for its next seasonal peak."""
_STRAIGHT = 0.5
"""How far beyond the ceiling, as a share of it, the tangent goes."""


def suits_logarithms(y: np.ndarray) -> bool:
    """Whether the series is positive, with no token values, whose logarithms would rule a fit."""
    values = y[~np.isnan(y)]
    return bool(values.min() > 0 and (values[1:] / _TOKEN <= values[:-1]).all())


class Positive(Adjustment[None]):
    """Refuses a value that has no logarithm, before the screen can take it for an outlier."""

    name = "level"

    def remove(self, state: None, data: Data, origins: np.ndarray, predict: Predict) -> Removal:
        y = data.y[: origins[-1]] if len(origins) else data.y
        if (y <= 0).any():
            raise ValueError(
                f"log=True needs a positive series, but y holds {y[y <= 0][0]:g}. "
                "Use log='auto' or log=False."
            )
        return Removal(data)


@dataclass
class Logarithm(Rescaling[np.ndarray]):
    """Undone by the exponential up to a ceiling, then by its tangent, and then ever flatter.

    The ceiling is the highest value so far, and rises at the series' steady growth. So growth
    compounds only as fast as it has always done, and doubt does not compound at all.

    After a zero or a token the forecasts are NaN, by which a member of a combination abstains. The
    state is each series' latest value, which is 0 from then on, and its highest.
    """

    season: int = 1
    forced: bool = False
    """Whether to go on after a zero or a token."""
    relative: bool = False
    """Whether to divide by the highest training value, so that no logarithm is positive."""
    units: np.ndarray = field(default_factory=lambda: np.ones(1))
    growth: np.ndarray = field(default_factory=lambda: np.zeros(1))
    """These two by each series' number. The last entry serves any later series."""

    def fit(self, data: Data) -> Removal:
        self.units, self.growth = np.ones(data.series[-1] + 2), np.zeros(data.series[-1] + 2)
        for number, (first, stop) in zip(data.series, pairwise(data.bounds)):
            self.growth[number] = steady_growth(data.y[first:stop], self.season)
        if self.relative:
            self.units[data.series] = np.fmax.reduceat(data.y, data.bounds[:-1])
        return super().fit(data)

    def of(self, data: AnyData) -> AnyData:
        """The logarithms. A value that has none counts as 1: nothing is forecast after it."""
        units = self.units.take(data.series, mode="clip").repeat(data.lengths)
        return replace(data, y=np.log(np.where(data.y <= 0, 1.0, data.y / units)))

    def remove(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, predict: Predict
    ) -> Removal:
        starts = np.tile([np.inf, 0.0], (len(data.series), 1)) if state is None else state
        stretches = (data.y[first:stop] for first, stop in pairwise(data.bounds))
        marks = np.hstack(list(map(self._marks, starts, stretches))).T

        def restore(logs: Distribution) -> Distribution:
            own = owners(data, origins)
            latest, highest = marks[origins + own].T
            units, growth = (
                x.take(data.series[own], mode="clip") for x in (self.units, self.growth)
            )
            ceilings = np.log(np.where(latest > 0, highest / units, np.nan))
            rise = np.minimum(np.outer(growth, np.arange(1, logs.mean.shape[1] + 1)), _MAX_GROWTH)
            ceilings = (ceilings + _HEADROOM * (growth > 0))[:, None] + rise
            return Mapped(
                logs, lambda rows, x: units[rows, None, None] * _undo(x, ceilings[rows, None])
            )

        return Removal(self.of(data), restore, marks[data.bounds[1:] + np.arange(len(starts))])

    def _marks(self, start: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The latest and the highest value, before each row of one series and after its last."""
        y = np.where(y > 0, y, np.nan) if self.forced else y
        latest = forward_fill(np.concatenate([start[:1], y]))
        highest = np.fmax.accumulate(np.concatenate([start[1:], y]))
        if not self.forced:
            latest[1:][np.logical_or.accumulate((y <= 0) | (y / _TOKEN > latest[:-1]))] = 0.0
            latest *= start[0] > 0
        return np.array([latest, highest])


def _undo(logs: np.ndarray, ceilings: np.ndarray) -> np.ndarray:
    excess = np.maximum(logs - ceilings, 0) / _STRAIGHT
    beyond = _STRAIGHT * (np.minimum(excess, 1) + np.log(np.maximum(excess, 1)))
    return np.exp(np.minimum(logs, ceilings)) * (1 + beyond)
