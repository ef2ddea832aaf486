"""The protocol for taking something out of a series, and putting it back into the forecasts."""

from collections.abc import Callable, Hashable
from copy import copy
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from skts.distributions import Distribution, Point
from skts.history import Data, Panel, owners

OwnState = TypeVar("OwnState")

Parts = dict[Hashable, np.ndarray]
"""Arrays of shape (origin, step) by name, "level" among them, which sum to a point forecast."""

_TINY = 1e-6
NO_ORIGINS = np.zeros(0, np.intp)


class Predict(Protocol):
    """The forecasts (origin, step) of what lies inside an adjustment; NaN in the warm-up.

    With ``levels``, a last axis holds the forecast and then its quantiles. Those of a model that
    has no intervals equal the forecast.
    """

    def __call__(
        self, data: Data, origins: np.ndarray, horizon: int, levels: np.ndarray | None = None
    ) -> np.ndarray: ...


def no_forecasts(
    data: Data, origins: np.ndarray, horizon: int, levels: np.ndarray | None = None
) -> np.ndarray:
    """The ``Predict`` of a model that has not been fitted to these series yet."""
    return np.full((len(origins), horizon, *([] if levels is None else [1 + len(levels)])), np.nan)


def rows_read(data: Data, origins: np.ndarray) -> np.ndarray:
    """Which rows are observed, and before an origin of their series if there are any origins."""
    stops = np.zeros(len(data.series), np.intp) if len(origins) else data.bounds[1:].copy()
    stops[owners(data, origins)] = origins
    return ~np.isnan(data.y) & (np.arange(len(data)) < stops.repeat(data.lengths))


class Removal(NamedTuple):
    """One pass of an adjustment over some data."""

    data: Data
    """What the model sees. It has the same rows, and a row depends on no later value."""
    restore: Callable[[Distribution], Distribution] = lambda forecast: forecast
    """Puts the adjustment back into the model's forecast from the origins."""
    state: Any = None
    """The adjustment's state after the data: an array with a row for each series, or a tuple."""


class Adjustment(Generic[OwnState]):
    """Something that a model does not see, such as outliers, a season or a change of scale.

    A model lists its adjustments in ``_choose_adjustments``, and its ``Runner`` applies them: first
    to last on the way in, and last to first on the way out. ``data`` may hold many series.
    """

    name = "other"
    """What its part of a forecast is called."""
    follows_forecast = False
    """Whether ``restore`` runs along the forecast, which must then begin at an observed value."""
    reads_covariates = False
    """Whether it needs the covariates, even if the model does not."""

    def __sklearn_clone__(self) -> Self:
        """``clone`` would copy it deeply, with any fitted model that it holds."""
        return copy(self)

    def remove(
        self, state: OwnState | None, data: Data, origins: np.ndarray, predict: Predict
    ) -> Removal:
        """Take it out of ``data``, and say how to put it back into forecasts from ``origins``.

        ``state`` sums up the steps before ``data``, and is None at the start of the series. There
        are no origins when only the state after ``data`` is wanted.
        """
        raise NotImplementedError

    def fit(self, data: Data) -> Removal:
        """Learn from the training data, and take it out of that. Here, later values may be read."""
        return self.remove(None, data, NO_ORIGINS, no_forecasts)

    def with_series(self, data: Panel) -> Self:
        """A copy that also serves these whole series, which ``fit`` never saw."""
        return self

    def explain(self, removal: Removal, parts: Parts) -> Parts:
        """The parts of the restored forecast, from those of the model's own."""
        before = total(parts)
        return added(parts, {self.name: removal.restore(Point(before)).mean - before})


class Rescaling(Adjustment[OwnState]):
    """A change of scale, such as a logarithm, which adds no part of its own."""

    def explain(self, removal: Removal, parts: Parts) -> Parts:
        """The level is restored alone. The others share the rest in proportion to their size."""
        whole, others = total(parts), {name: x for name, x in parts.items() if name != "level"}
        # Where the other parts cancel, they are scaled by the slope of the scale.
        rest, tiny = total(others), _TINY * np.abs(list(parts.values())).max(axis=0) + 1e-300
        step = np.where(np.abs(rest) < tiny, tiny, rest)
        low, high = (removal.restore(Point(x)).mean for x in (whole - step, whole))
        others = {name: x * (high - low) / step for name, x in others.items()}
        return {"level": high - total(others)} | others


def total(parts: Parts) -> np.ndarray:
    """The forecast that these parts make up."""
    return np.sum(list(parts.values()), axis=0)


def added(*each: Parts) -> Parts:
    """The parts of a sum of forecasts."""
    names = dict.fromkeys(name for parts in each for name in parts)
    return {name: np.sum([x[name] for x in each if name in x], axis=0) for name in names}
