"""The naive and seasonal naive forecasts of a whole panel in one pass."""

from itertools import repeat
from typing import Any

import numpy as np

from skts.arrays import forward_fill
from skts.base import BaseForecaster
from skts.compose.members import Members
from skts.evaluation.fitting import fit_member
from skts.forecasters.naive import NaiveForecaster
from skts.forecasters.tracking import NO_ERRORS
from skts.history import Panel, Segment, owners
from skts.history.states import boxed


def naive_members(estimator: NaiveForecaster, data: Panel) -> Members:
    """The quickest way to fit this estimator to each series."""
    if estimator.strategy not in ("last", "seasonal"):
        return Members()
    season = data.layout.season_length(estimator.season_length)
    lag = season if estimator.strategy == "seasonal" else 1
    # In a time zone, each series decides whether its season follows the wall clock.
    zoned = getattr(data.layout.times, "zone", None) is not None
    return Members() if zoned and lag > 1 else NaiveMembers(estimator, lag)


class NaiveMembers(Members):
    """Repeating the last season needs no parameters, so one model serves the series end to end.

    A series gets a model of its own only when that is asked for, as for an interval. One that is
    too short, or shows no noise, goes through the ordinary loop. The states are those of the loop.
    """

    def __init__(self, estimator: NaiveForecaster, lag: int) -> None:
        super().__init__()
        self.estimator, self.lag = NaiveForecaster(estimator.strategy, estimator.season_length), lag
        self.together = np.zeros(0, bool)
        """By a series' number, whether it is forecast in the one pass."""
        self.training: tuple[Panel, ...] = ()

    def fit(self, candidates: list[Any], data: Panel, n_jobs: int | None = None) -> np.ndarray:
        noisy = _has_noise(data, self.lag)
        self._admit(data)
        self.together = np.append(self.together, np.zeros(len(data.ids) - len(self.together), bool))
        self.together[data.series], self.n_warmup[data.series] = noisy, self.lag
        state = np.empty(len(noisy), object)
        if not noisy.all():
            state[~noisy] = super().fit(candidates, data.only(~noisy), n_jobs)
        if noisy.any():
            self.training = (*self.training, own := data.only(noisy))
            state[noisy] = self.advance(None, own)
        return state

    def numbers(self) -> list[int]:
        return sorted({*self.models, *np.flatnonzero(self.together).tolist()})

    def model(self, number: int) -> BaseForecaster:
        for data in () if number in self.models else self.training:  # The latest counts.
            if data.series.take(at := data.series.searchsorted(number), mode="clip") == number:
                self.models[number] = fit_member(self.estimator, data.segment(int(at)))[0]
        return self.models[number]

    def advance(self, state: Any, data: Panel) -> np.ndarray:
        apart = ~self.together[data.series]
        if apart.all():
            return super().advance(state, data)
        seasons = self._repeat(state, data, np.arange(len(apart)), data.bounds[1:], self.lag)
        result = boxed(list(zip(seasons, repeat(NO_ERRORS))))
        if apart.any():
            result[apart] = super().advance(
                state if state is None else state[apart], data.only(apart)
            )
        return result

    def forecast(self, state: Any, data: Panel, origins: np.ndarray, horizon: int) -> np.ndarray:
        own = owners(data, origins)
        apart = ~self.together[data.series[own]]
        if apart.all():
            return super().forecast(state, data, origins, horizon)
        result = self._repeat(state, data, own, origins, horizon)
        if apart.any():
            result[apart] = super().forecast(state, data, origins[apart], horizon)
        return result

    def _repeat(
        self, state: Any, data: Panel, own: np.ndarray, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        """Each series follows a full season of its own, so that it reads no other series."""
        lag, firsts, together = self.lag, data.bounds[:-1], self.together[data.series]
        if state is None:
            seasons = forward_fill(data.y.take(firsts + np.arange(lag)[:, None], mode="clip")).T
        else:
            seasons = np.zeros((len(firsts), lag))
            seasons[together] = [season for season, _ in state[together]]
        y = np.insert(data.y, firsts.repeat(lag), seasons.ravel())
        joined = Segment(y, np.empty((len(y), 0)), 0, data.layout)
        model = self.model(int(self.together.argmax()))
        return model._forecast(None, joined, origins + lag * (own + 1), horizon)


def _has_noise(data: Panel, lag: int) -> np.ndarray:
    """Whether each series has a change over one season that is far above rounding."""
    firsts, changes = data.bounds[:-1], np.zeros(len(data))
    changes[lag:] = np.abs(data.y[lag:] - data.y[:-lag])
    changes.put(firsts + np.arange(lag)[:, None], 0, mode="clip")
    return np.fmax.reduceat(changes, firsts) > 1e-6 * np.fmax.reduceat(np.abs(data.y), firsts)
