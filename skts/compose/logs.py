"""A forecaster of the logarithm, as a member of a combination."""

from dataclasses import replace
from typing import Any

import numpy as np

from skts.compose.wrapper import Wrapper
from skts.distributions import Abstention, Distribution, Mapped
from skts.evaluation.fitting import fit_member
from skts.forecasters.arima.average import logarithm
from skts.history import Segment

_NO_EXTREMES = np.inf, -np.inf, None


class OnLogarithms(Wrapper):
    """Fits ``estimator`` to the logarithm. Once the series has not been positive, it abstains.

    The state is the lowest and the highest value so far, and the estimator's own state.
    """

    def __init__(self, estimator: Any, *, freq: Any = None) -> None:
        self.estimator = estimator
        self.freq = freq

    def _fit(self, data: Segment) -> tuple:
        self._unit = np.nanmax(data.y)
        self.estimator_, state = fit_member(self.estimator, self._logs(data))
        self._n_warmup = self.estimator_._n_warmup
        return np.nanmin(data.y), self._unit, state

    def _logs(self, data: Segment) -> Segment:
        # Never positive in the fit, whatever the units, so that the models are all additive.
        return logarithm(replace(data, y=data.y / self._unit))

    def _advance(self, state: Any, data: Segment) -> tuple:
        lowest, highest = (x[0] for x in _extremes(state, data, np.array([len(data)])))
        inner = (state or _NO_EXTREMES)[2]
        return (
            lowest,
            highest,
            self.estimator_._advance(inner, self._logs(data)) if lowest > 0 else None,
        )

    def _forecast(self, state: Any, data: Segment, origins: np.ndarray, horizon: int) -> np.ndarray:
        lowest, highest = _extremes(state, data, origins)
        if lowest[0] <= 0:
            return np.full((len(origins), horizon), np.nan)
        logs = self.estimator_._forecast(state and state[2], self._logs(data), origins, horizon)
        return self._undo(logs, np.where(lowest > 0, highest, np.nan)[:, None])

    def _distribution(
        self, state: Any, data: Segment, origins: np.ndarray, horizon: int
    ) -> Distribution:
        lowest, highest = _extremes(state, data, origins)
        if lowest[0] <= 0:
            return Abstention(len(origins), horizon)
        logs = self.estimator_._distribution(state and state[2], self._logs(data), origins, horizon)
        highest = np.where(lowest > 0, highest, np.nan)
        return Mapped(logs, lambda rows, values: self._undo(values, highest[rows, None, None]))

    def _undo(self, logs: np.ndarray, highest: np.ndarray) -> np.ndarray:
        """Exponential up to the highest value seen. Beyond it, growth does not compound."""
        excess = logs + np.log(self._unit / highest)
        return highest * (np.exp(np.minimum(excess, 0)) + np.maximum(excess, 0))


def _extremes(state: Any, data: Segment, origins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest value before each origin."""
    past, (lowest, highest, _) = data.y[: origins[-1]], state or _NO_EXTREMES
    return np.fmin.accumulate(np.append(lowest, past))[origins], np.fmax.accumulate(
        np.append(highest, past)
    )[origins]
