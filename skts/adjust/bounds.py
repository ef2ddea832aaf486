"""Keep forecasts among the values that a series can take."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from skts.base.adjustment import Adjustment, Predict, Removal, Rescaling
from skts.base.model import ForecastModel
from skts.base.steps import flatten
from skts.clock.keys import in_series
from skts.distributions import Distribution, Mapped, floored
from skts.estimator import Estimator, unwrap_search
from skts.history import Data, Panel, owners, steps_of

Limits = tuple[float | None, float | None]
"""The parameter ``bounds``: the least and the greatest possible value, or None for no limit."""

_POWER = 3
"""Of the curve that leads to a bound. A cubic is close to the tail of a logistic curve."""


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


@dataclass
class Bounds(Rescaling[np.ndarray]):
    """No forecast leaves the range from ``low`` to ``high``, and no value may.

    The model sees the series as it is, so zeros, counts and proportions keep their meaning. A
    forecast bends where it passes the most extreme value so far, and meets the bound with no slope
    left. The state is each series' least and greatest value.
    """

    low: float = -np.inf
    high: float = np.inf
    sharp: tuple[bool, bool] = (False, False)
    """Whether each bound only cuts, since the model nears it smoothly by itself."""

    @classmethod
    def of(cls, bounds: Limits, effects: object = None) -> "Bounds":
        """Check the parameter ``bounds``. ``effects`` is the model's parameter of that name."""
        # With an elasticity, a model nears 0 smoothly, and must be free to pass its least value.
        proportional = isinstance(effects, Mapping) and "elasticity" in effects.values()
        if isinstance(bounds, tuple | list | np.ndarray) and len(bounds) == 2:
            low, high = (far if x is None else x for x, far in zip(bounds, (-np.inf, np.inf)))
            if isinstance(low, Real) and isinstance(high, Real) and low < high:
                return cls(float(low), float(high), (proportional and float(low) <= 0, False))
        raise ValueError(
            f"bounds must be (low, high) with low < high, and either may be None; got {bounds!r}."
        )

    def remove(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, predict: Predict
    ) -> Removal:
        if (outside := self.excludes(data.y)).any():
            row, grid = outside.nonzero()[0][:1], data.layout.times
            step, series = steps_of(data)[row], data.series[owners(data, row)[0]]
            where = in_series(data.ids, series) if isinstance(data, Panel) else ""
            time = (step if grid is None else grid.keys(step))[0]
            raise self.error(f"y is {data.y[row][0]} at {time}{where}")
        before = np.tile([np.inf, -np.inf], (len(data.series), 1)) if state is None else state

        def restore(forecast: Distribution) -> Distribution:
            least, most = extremes_before(before, data, origins).T[..., None, None]
            result = Mapped(forecast, lambda rows, x: self.bend(x, least[rows], most[rows]))
            result.floor = np.maximum(forecast.floor, self.low)
            return result

        return Removal(data, restore, extremes_after(before, data))

    def excludes(self, values: np.ndarray) -> np.ndarray:
        """Which values lie outside. A missing one does not."""
        return (values < self.low) | (values > self.high)

    def error(self, value: str) -> ValueError:
        """The error for a value outside the bounds."""
        return ValueError(
            f"{value}, outside the bounds ({self.low}, {self.high}). Correct that value or make it "
            "NaN, or widen the bounds."
        )

    def bend(self, values: np.ndarray, least: np.ndarray, most: np.ndarray) -> np.ndarray:
        """Draw the values beyond ``least`` and ``most`` in, so that they stay inside the bounds."""
        bent = self._mapped(values, least, most, lambda x: 1 - (1 - x / _POWER).clip(0) ** _POWER)
        return bent.clip(self.low, self.high)

    def stretch(self, values: np.ndarray, least: np.ndarray, most: np.ndarray) -> np.ndarray:
        """The inverse of ``bend``."""
        return self._mapped(values, least, most, lambda x: _POWER * (1 - (1 - x) ** (1 / _POWER)))

    def _mapped(
        self,
        values: np.ndarray,
        least: np.ndarray,
        most: np.ndarray,
        curve: Callable[[np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """``curve`` takes and gives a share of the way from an extreme to its bound."""
        for bound, extreme, sharp in zip((self.low, self.high), (least, most), self.sharp):
            if np.isfinite(bound) and not sharp:
                with np.errstate(all="ignore"):
                    share = (values - extreme) / (gap := bound - extreme)
                    moved = bound - gap * (1 - curve(share))
                values = np.where((share > 0) & (gap != 0), moved, values)
        return values


def bounded_parts(estimator: BaseEstimator) -> list[BaseEstimator]:
    """The estimator, or those inside it, whose ``bounds`` are in the units of its ``y``."""
    if isinstance(estimator, Pipeline):  # A later step sees transformed values.
        return [part for _, step in flatten(estimator)[:1] for part in bounded_parts(step)]
    if getattr(estimator, "bounds", None) is not None and isinstance(estimator, Estimator):
        return [estimator]
    if not isinstance(own := unwrap_search(estimator), ForecastModel):
        return []
    inside = {name: x for name, x in own.get_params().items() if "__" not in name}
    return [part for name, x in inside.items() if name != "covariates" for part in bounded_parts(x)]


def stated_bounds(estimator: BaseEstimator) -> list[Bounds]:
    """What a wrapper cuts its forecasts at, since a model inside has bounds; or an empty list."""
    if not (each := [Bounds.of(part.bounds) for part in bounded_parts(estimator)]):
        return []
    return [Bounds(max(x.low for x in each), min(x.high for x in each), (True, True))]


def extremes_after(state: np.ndarray, data: Data) -> np.ndarray:
    """The least and greatest value of each series, given those before ``data``."""
    both = zip((np.fmin, np.fmax), state.T)
    return np.column_stack([f(f.reduceat(data.y, data.bounds[:-1]), old) for f, old in both])


def extremes_before(state: np.ndarray, data: Data, origins: np.ndarray) -> np.ndarray:
    """The least and greatest value before each origin, given those before ``data``."""
    result = np.empty((len(origins), 2))
    # Complex numbers are ordered by their real part first, so each series starts afresh.
    keyed = np.arange(len(data.series)).repeat(data.lengths).astype(complex)
    for at, sign in enumerate((-1, 1)):
        keyed.imag = np.append(-np.inf, np.fmax(sign * data.y[:-1], -np.inf))
        keyed.imag[data.bounds[:-1]] = sign * state[:, at]
        result[:, at] = sign * np.maximum.accumulate(keyed).imag[origins]
    return result
