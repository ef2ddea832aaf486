"""A weighted average of ARIMA models of a series, or of its logarithm."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skts.distributions import Distribution, Mixture, weighted_mean
from skts.forecasters.arima.model import Model
from skts.forecasters.arima.search import Candidate
from skts.forecasters.logarithm import Antilog, logarithm
from skts.history import Segment

MAX_MEMBERS = 8
_MIN_ODDS = 0.02
"""A model whose weight is less than this share of the best one's is not worth its time."""


@dataclass(slots=True)
class Average:
    """Models on one scale, best first, with weights that sum to 1."""

    models: list[Model]
    weights: list[float]
    on_logs: bool

    @classmethod
    def of(cls, ranked: list[Candidate], on_logs: bool) -> tuple[Self, list[Any]]:
        """The average of the leading candidates by Akaike weights, and their states."""
        best = ranked[0].score
        odds = [1.0, *(np.exp((best - c.score) / 2) for c in ranked[1:] if c.score < np.inf)]
        odds = [float(x) for x in odds if x >= _MIN_ODDS]
        fits = [Model.at(c.point, c.regression, c.order) for c in ranked[: len(odds)]]
        models = [model for model, _ in fits]
        for model in models:
            model.counts_estimates = True
        average = cls(models, [x / sum(odds) for x in odds], on_logs)
        return average, [state for _, state in fits]

    def advance(self, states: list[Any] | None, data: Segment) -> list[Any]:
        """The models' states after ``data``."""
        return [result.state for result in self._each(Model.run, states, data)]

    def forecast(
        self,
        states: list[Any] | None,
        data: Segment,
        origins: np.ndarray,
        horizon: int,
        antilog: Antilog,
    ) -> np.ndarray:
        """The point forecast, in the units of the series."""
        means = self._each(Model.forecast, states, data, origins, horizon)
        return weighted_mean(self.weights, map(antilog.forecast, means) if self.on_logs else means)

    def distribution(
        self,
        states: list[Any] | None,
        data: Segment,
        origins: np.ndarray,
        horizon: int,
        antilog: Antilog,
    ) -> Distribution:
        """The distribution, in the units of the series."""
        members = self._each(Model.distribution, states, data, origins, horizon)
        return Mixture(
            self.weights, [antilog.distribution(m) if self.on_logs else m for m in members]
        )

    def _each(self, method: Any, states: list[Any] | None, data: Segment, *args: Any) -> Any:
        data = logarithm(data) if self.on_logs else data
        for model, state in zip(self.models, states or [None] * len(self.models)):
            yield method(model, state, data, *args)
