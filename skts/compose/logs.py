"""A forecaster of the logarithm, as a member of a combination."""

from dataclasses import replace
from typing import Any

import numpy as np

from skts.compose.wrapper import Wrapper
from skts.distributions import Abstention, Distribution
from skts.evaluation.fitting import fit_member
from skts.forecasters.growth import steady_growth
from skts.forecasters.logarithm import NO_MARKS, Antilog, logarithm, marks
from skts.history import Segment

_NO_STATE = NO_MARKS, None


class OnLogarithms(Wrapper):
    """Fits ``estimator`` to the logarithm of a series that passes ``suits_logarithms``.

    It abstains from a value that is not positive, or is a token, on. The state is the latest
    and the highest value, and the estimator's own state.
    """

    def __init__(self, estimator: Any, *, freq: Any = None) -> None:
        self.estimator = estimator
        self.freq = freq

    def _fit(self, data: Segment) -> tuple:
        self._unit = np.nanmax(data.y)
        self.estimator_, state = fit_member(self.estimator, self._logs(data))
        self._n_warmup = self.estimator_._n_warmup
        self._growth = steady_growth(data.y, getattr(self.estimator_, "season_length_", 1))
        return (data.y[-1], self._unit), state

    def _logs(self, data: Segment) -> Segment:
        # Never positive in the fit, whatever the units, so that the models are all additive.
        return logarithm(replace(data, y=data.y / self._unit))

    def _advance(self, state: Any, data: Segment) -> tuple:
        before, own = state or _NO_STATE
        latest, highest = (x[0] for x in marks(before, data.y, np.array([len(data)])))
        return (latest, highest), self.estimator_._advance(
            own, self._logs(data)
        ) if latest else None

    def _antilog(
        self, state: Any, data: Segment, origins: np.ndarray, horizon: int
    ) -> Antilog | None:
        """None if it abstains at every origin."""
        latest, highest = marks((state or _NO_STATE)[0], data.y, origins)
        if not latest[0]:
            return None
        return Antilog.of(latest, highest, self._growth, horizon, self._unit)

    def _forecast(self, state: Any, data: Segment, origins: np.ndarray, horizon: int) -> np.ndarray:
        if (antilog := self._antilog(state, data, origins, horizon)) is None:
            return np.full((len(origins), horizon), np.nan)
        logs = self.estimator_._forecast(state and state[1], self._logs(data), origins, horizon)
        return antilog.forecast(logs)

    def _distribution(
        self, state: Any, data: Segment, origins: np.ndarray, horizon: int
    ) -> Distribution:
        if (antilog := self._antilog(state, data, origins, horizon)) is None:
            return Abstention(len(origins), horizon)
        logs = self.estimator_._distribution(state and state[1], self._logs(data), origins, horizon)
        return antilog.distribution(logs)
