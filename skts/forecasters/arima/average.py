"""A weighted average of ARIMA models of a series, or of its logarithm."""

from dataclasses import dataclass
from itertools import repeat
from typing import Self

import numpy as np

from skts.adjust.logarithm import Logarithm
from skts.base.adjustment import NO_ORIGINS, Parts, Removal, no_forecasts
from skts.base.parts import averaged
from skts.distributions import Distribution, Mixture, Paths, weighted_mean
from skts.forecasters.arima.kalman import State
from skts.forecasters.arima.model import Model
from skts.forecasters.arima.search import Candidate
from skts.history import Segment

MAX_MEMBERS = 8
_MIN_ODDS = 0.02
"""A model whose weight is less than this share of the best one's is not worth its time."""

AverageState = tuple[np.ndarray | None, list[State]]
"""The state of the logarithm, if there is one, and that of each model."""


@dataclass
class Average:
    """Models on one scale, best first, with weights that sum to 1."""

    models: list[Model]
    weights: list[float]
    logarithm: Logarithm | None

    @classmethod
    def of(
        cls, ranked: list[Candidate], logarithm: Logarithm | None, data: Segment
    ) -> tuple[Self, AverageState]:
        """The average of the leading candidates by Akaike weights, and its state after ``data``."""
        best = ranked[0].score
        odds = [1.0, *(np.exp((best - c.score) / 2) for c in ranked[1:] if c.score < np.inf)]
        odds = [float(x) for x in odds if x >= _MIN_ODDS]
        fits = [Model.at(c.point, c.regression, c.order) for c in ranked[: len(odds)]]
        models = [model for model, _ in fits]
        for model in models:
            model.counts_estimates = 1.0
        marks = logarithm.fit(data).state if logarithm else None
        average = cls(models, [x / sum(odds) for x in odds], logarithm)
        return average, (marks, [state for _, state in fits])

    def advance(self, state: AverageState | None, data: Segment) -> AverageState:
        """The state after ``data``."""
        removal, each = self._each(state, data, NO_ORIGINS)
        return removal.state, [model.run(own, removal.data.segment(0)).state for model, own in each]

    def forecast(
        self, state: AverageState | None, data: Segment, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        """The point forecast, in the units of the series."""
        removal, each = self._each(state, data, origins)
        seen = removal.data.segment(0)
        means = np.array([model.forecast(own, seen, origins, horizon) for model, own in each])
        # As the paths of one distribution, all the models' forecasts are restored in one pass.
        together = removal.restore(Paths(means[0], lambda rows, _: means.swapaxes(0, 1)[rows]))
        restored = together.paths(np.arange(len(origins)), means[:, 0])
        return weighted_mean(self.weights, restored.swapaxes(0, 1))

    def parts(
        self,
        state: AverageState | None,
        data: Segment,
        origins: np.ndarray,
        horizon: int,
        usual: np.ndarray,
    ) -> Parts:
        """The parts of the point forecast; ``usual`` holds the covariates' usual values."""
        removal, each = self._each(state, data, origins)
        seen = removal.data.segment(0)
        members = [model.parts(own, seen, origins, horizon, usual) for model, own in each]
        if self.logarithm:
            members = [self.logarithm.explain(removal, parts) for parts in members]
        return averaged(self.weights, members)

    def distribution(
        self, state: AverageState | None, data: Segment, origins: np.ndarray, horizon: int
    ) -> Distribution:
        """The distribution, in the units of the series."""
        removal, each = self._each(state, data, origins)
        seen = removal.data.segment(0)
        members = (model.distribution(own, seen, origins, horizon) for model, own in each)
        return Mixture(self.weights, list(map(removal.restore, members)))

    def _each(
        self, state: AverageState | None, data: Segment, origins: np.ndarray
    ) -> tuple[Removal, list[tuple[Model, State | None]]]:
        marks, states = state or (None, repeat(None))
        removal = Removal(data)
        if self.logarithm:
            removal = self.logarithm.remove(marks, data, origins, no_forecasts)
        return removal, list(zip(self.models, states))
