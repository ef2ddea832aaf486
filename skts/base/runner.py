"""The one interface through which the core, and any wrapper, runs a model on arrays."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from skts.arrays import NEVER, after_observed
from skts.base.adjustment import NO_ORIGINS, Parts, Removal, no_forecasts
from skts.base.model import ForecastModel
from skts.clock.keys import require
from skts.distributions import Distribution, Gathered, Point
from skts.history import Data, Needs, Panel, owners
from skts.history.covariates import check_numeric
from skts.validation import TooShortError

AnyModel = TypeVar("AnyModel", bound=ForecastModel)
Stage = Callable[[Any, Data, np.ndarray, int], Distribution]
"""From a state, data, origins and a horizon to what may follow."""


class Runner(Generic[AnyModel]):
    """Runs a ``ForecastModel`` behind its adjustments, on the covariates that it reads.

    The arguments are those of the model's own methods. A caller only keeps the state and hands it
    back. If there are adjustments, it is a tuple of theirs and then the model's.
    """

    def __init__(self, model: AnyModel) -> None:
        self.model, self.adjustments = model, model._adjustments

    @property
    def needs(self) -> Needs:
        """How to read the data for this model."""
        return self.model._needs

    @property
    def has_intervals(self) -> bool:
        """Whether it gives distributions."""
        return self.model._has_intervals

    @property
    def splits_covariates(self) -> bool:
        """Whether ``parts`` has a part for each covariate that the model reads."""
        return self.model._splits_covariates or not self.needs.covariates

    @property
    def reads_targets(self) -> bool:
        """Whether it takes several targets as one Panel."""
        return self.model._reads_targets

    @property
    def is_joint(self) -> bool:
        """Whether it reads across the series: also in a hole of one, and for joint paths."""
        return self.model._is_joint

    def for_scenario(self) -> AnyModel:
        """A copy of the model that takes any values from the origin on as given."""
        return self.model._for_scenario()

    @property
    def n_warmup(self) -> Any:
        """The steps of history that a forecast needs: a number, or an array by series' number."""
        return self.model._n_warmup

    def warmups(self, series: np.ndarray) -> np.ndarray:
        """The warm-up of each of these series. The last entry serves any with a higher number."""
        return np.take(self.n_warmup, series, mode="clip")

    def fits_together(self, data: Panel) -> np.ndarray:
        """Which of these series one copy of a model of one series can fit, each as if alone."""
        return self.model._fits_together(data)

    def fit(self, data: Data) -> Any:
        """Fit the adjustments and the model, and return the state after ``data``."""
        if adjustments := tuple(self.model._choose_adjustments(data)):
            self.adjustments = self.model._adjustments = adjustments
        states = []
        for adjustment in adjustments:
            data, _, state = adjustment.fit(data)
            states.append(state)
        own = self.model._fit(data)
        return (*states, own) if states else own

    def fit_member(self, data: Data) -> Any:
        """Fit to another forecaster's arrays, and return the state at the last observed value."""
        data = observed = self.own_columns(data)
        for name in data.layout.categories:
            check_numeric(self.needs, name)
        if not data.ends_are_observed:
            panel = Panel.of(data)
            first, observed_end = panel.observed_extent()
            require(first < NEVER, None, "has no observed values: all are NaN.")
            observed = panel.between(first, observed_end)
            observed = observed if data is panel else observed.segment(0)
        state, own = self.fit(observed), vars(self.model)
        own.pop("_record", None)
        # It keeps no state, which updates would make a stale copy. Used alone, it computes one.
        own.update(n_features_in_=len(data.layout.names), _trained_on=(data, None))
        return state

    def with_series(self, data: Panel) -> AnyModel:
        """A copy of the model that also serves these whole series, which ``fit`` never saw."""
        data, model, adjustments = self.own_columns(data), copy(self.model), []
        for adjustment in self.adjustments:
            adjustments.append(adjustment.with_series(data))
            data = Panel.of(adjustments[-1].remove(None, data, NO_ORIGINS, no_forecasts).data)
        vars(model).update(_adjustments=tuple(adjustments))
        return model._with_series(data)

    def advance(self, state: object, data: Data) -> Any:
        """The state after ``data``."""
        data, removals = self._remove(0, state, self.own_columns(data), NO_ORIGINS)
        own = self.model._advance(self._state_at(state, -1), data)
        return (*(removal.state for removal in removals), own) if removals else own

    def forecast(self, state: object, data: Data, origins: np.ndarray, horizon: int) -> np.ndarray:
        """Point forecasts, of shape (origin, step)."""
        stage: Stage = partial(self._through, 0, spread=False)
        if any(adjustment.follows_forecast for adjustment in self.adjustments):
            stage = partial(self._across_holes, stage)
        return stage(state, self.own_columns(data), origins, horizon).mean

    def distribution(
        self, state: object, data: Data, origins: np.ndarray, horizon: int
    ) -> Distribution:
        """What may follow each origin, where the step before each is observed."""
        data = self.own_columns(data)
        return self._through(0, state, data, origins, horizon)

    def distribution_across_holes(
        self, state: object, data: Data, origins: np.ndarray, horizon: int
    ) -> Distribution:
        """``distribution``, also for origins in a hole."""
        result = self._across_holes(self.distribution, state, data, origins, horizon)
        if isinstance(result, Gathered) and result.source.skipped.any():
            result.mean = self.forecast(state, data, origins, horizon)
        return result

    def results(
        self,
        state: object,
        data: Data,
        origins: np.ndarray,
        horizon: int,
        levels: np.ndarray | None,
    ) -> np.ndarray:
        """Shape (origin, step, 1 + level): the forecast, then any quantiles."""
        if levels is None:
            return self.forecast(state, data, origins, horizon)[..., None]
        if not self.has_intervals:
            raise ValueError(
                f"This {type(self.model).__name__} has no intervals or quantiles. Wrap it in "
                "ConformalForecaster."
            )
        distribution = self.distribution_across_holes(state, data, origins, horizon)
        increasing, position = np.unique(levels, return_inverse=True)
        # Rounding must not make quantiles cross.
        values = np.maximum.accumulate(distribution.quantiles(increasing), axis=1)
        stacked = np.concatenate([distribution.mean[:, None], values[:, position]], axis=1)
        return stacked.swapaxes(1, 2)

    def parts(self, state: object, data: Data, origins: np.ndarray, horizon: int) -> Parts:
        """The point forecasts, split into the model's parts and those of its adjustments."""
        if not any(adjustment.follows_forecast for adjustment in self.adjustments):
            return self._parts(state, data, origins, horizon)
        found: list[Parts] = []

        def stage(state: object, data: Data, origins: np.ndarray, horizon: int) -> Distribution:
            found.append(self._parts(state, data, origins, horizon))
            return Point(found[-1]["level"])

        result = self._across_holes(stage, state, data, origins, horizon)
        if not isinstance(result, Gathered):
            return found[0]
        each = {name: [Point(parts[name]) for parts in found] for name in found[0]}
        return {name: Gathered(own, result.source, horizon).mean for name, own in each.items()}

    def _parts(self, state: object, data: Data, origins: np.ndarray, horizon: int) -> Parts:
        data, removals = self._remove(0, state, self.own_columns(data), origins)
        parts = self.model._parts(self._state_at(state, -1), data, origins, horizon)
        for adjustment, removal in zip(self.adjustments[::-1], removals[::-1]):
            parts = adjustment.explain(removal, parts)
        return parts

    def own_columns(self, data: Any) -> Any:
        """``data`` without the covariates that this model does not read.

        Those include another model's past covariates, which this one would take as known ahead.
        """
        if not data.X.shape[1]:
            return data
        needs, layout = self.needs, data.layout
        unread = set(layout.past) - set(needs.past)
        if needs.covariates and not unread:
            return data
        kept = [
            at for at, name in enumerate(layout.names) if needs.covariates and name not in unread
        ]
        layout = layout.keeping([layout.names[at] for at in kept])
        return replace(data, X=data.X[:, kept], layout=layout)

    def _state_at(self, state: Any, depth: int) -> Any:
        return state[depth] if self.adjustments and state is not None else state

    def _remove(
        self, depth: int, state: object, data: Data, origins: np.ndarray
    ) -> tuple[Data, list[Removal]]:
        """What the model sees behind the adjustments from ``depth`` on, and their passes."""
        removals = []
        for at, adjustment in enumerate(self.adjustments[depth:], depth):
            predict = partial(self._predict, state, at + 1)
            removals.append(adjustment.remove(self._state_at(state, at), data, origins, predict))
            data = removals[-1].data
        return data, removals

    def _through(
        self,
        depth: int,
        state: object,
        data: Data,
        origins: np.ndarray,
        horizon: int,
        spread: bool = True,
    ) -> Distribution:
        """The forecast behind the adjustments from ``depth`` on; with no ``spread``, a Point."""
        data, removals = self._remove(depth, state, data, origins)
        asked, model = (self._state_at(state, -1), data, origins, horizon), self.model
        forecast = model._distribution(*asked) if spread else Point(model._forecast(*asked))
        for removal in removals[::-1]:
            forecast = removal.restore(forecast)
        return forecast

    def _predict(
        self,
        state: object,
        depth: int,
        data: Data,
        origins: np.ndarray,
        horizon: int,
        levels: np.ndarray | None = None,
    ) -> np.ndarray:
        """The ``Predict`` of an adjustment."""
        result = no_forecasts(data, origins, horizon, levels)
        if not (ready := origins >= self._earliest(state, data, origins)).any():
            return result
        asked = state, data, origins[ready], horizon
        if levels is not None and self.has_intervals:
            with suppress(TooShortError):
                forecast = self._across_holes(partial(self._through, depth), *asked)
                result[ready, :, 0] = forecast.mean
                result[ready, :, 1:] = forecast.quantiles(levels).swapaxes(1, 2)
                return result
        mean = self._through(depth, *asked, spread=False).mean
        result[ready] = mean if levels is None else mean[..., None]
        return result

    def _earliest(self, state: object, data: Data, origins: np.ndarray) -> np.ndarray:
        """The first row of each origin's series that can be forecast."""
        own = owners(data, origins)
        return data.bounds[own] + (self.warmups(data.series[own]) if state is None else 0)

    def _across_holes(
        self, stage: Stage, state: object, data: Data, origins: np.ndarray, horizon: int
    ) -> Distribution:
        """Move an origin in a hole back to the last observed value, and drop the extra steps."""
        earliest = np.minimum(self._earliest(state, data, origins), origins)
        moved = np.maximum(after_observed(data.y, origins), earliest)
        if self.is_joint or not (skipped := origins - moved).any():
            return stage(state, data, origins, horizon)
        starts, start = np.unique(moved, return_inverse=True)
        reach = np.zeros(len(starts), np.intp)
        np.maximum.at(reach, start, skipped + horizon)
        lengths, part = np.unique(reach, return_inverse=True)
        parts, row = [], np.empty(len(starts), np.intp)
        for length in lengths:
            chosen = reach == length
            row[chosen] = np.arange(chosen.sum())
            parts.append(stage(state, data, starts[chosen], int(length)))
        return Gathered(parts, Gathered.Source(part[start], row[start], skipped), horizon)
