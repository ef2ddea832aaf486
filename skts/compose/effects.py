"""A member of a combination that forecasts the residuals of a regression on the covariates."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skts.base import Runner
from skts.base.wrapper import Wrapper, fit_member
from skts.distributions import Distribution, Mapped
from skts.hints import Freq
from skts.history import Segment


class AfterCovariates(Wrapper):
    """Forecasts the series less the covariates' linear effect, and adds that effect back.

    ``inflation`` multiplies the variance, to allow for the error in the estimated ``slopes``.
    """

    _uses_covariates = True

    def __init__(
        self,
        estimator: BaseEstimator,
        slopes: np.ndarray,
        inflation: float = 1.0,
        *,
        freq: Freq = None,
    ) -> None:
        self.estimator = estimator
        self.slopes = slopes
        self.inflation = inflation
        self.freq = freq

    def _fit(self, data: Segment) -> Any:
        self._centre = data.X.mean(axis=0)
        self.estimator_, state = fit_member(self.estimator, self._residuals(data))
        self._n_warmup = Runner(self.estimator_).n_warmup
        return state

    def _effect(self, data: Segment) -> np.ndarray:
        return ((data.X - self._centre) * self.slopes).sum(axis=1)

    def _residuals(self, data: Segment) -> Segment:
        layout = replace(data.layout, names=[], categories={})
        return replace(data, y=data.y - self._effect(data), X=data.X[:, :0], layout=layout)

    def _effect_ahead(self, data: Segment, origins: np.ndarray, horizon: int) -> np.ndarray:
        return self._effect(data)[origins[:, None] + np.arange(horizon)]

    def _advance(self, state: Any, data: Segment) -> Any:
        return Runner(self.estimator_).advance(state, self._residuals(data))

    def _forecast(self, state: Any, data: Segment, origins: np.ndarray, horizon: int) -> np.ndarray:
        residual = Runner(self.estimator_).forecast(state, self._residuals(data), origins, horizon)
        return residual + self._effect_ahead(data, origins, horizon)

    def _distribution(
        self, state: Any, data: Segment, origins: np.ndarray, horizon: int
    ) -> Distribution:
        residual = Runner(self.estimator_).distribution(
            state, self._residuals(data), origins, horizon
        )
        stretch = self.inflation**0.5
        offset = self._effect_ahead(data, origins, horizon) + (1 - stretch) * residual.mean
        return Mapped(residual, lambda rows, values: stretch * values + offset[rows, None])
