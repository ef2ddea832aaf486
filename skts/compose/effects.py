"""A forecaster of what the covariates leave of a series, as a member of a combination."""

from dataclasses import replace
from typing import Any

import numpy as np

from skts.compose.wrapper import Wrapper
from skts.distributions import Distribution, Mapped
from skts.evaluation.fitting import fit_member
from skts.history import Segment


class AfterCovariates(Wrapper):
    """Takes a known linear effect of the covariates out for ``estimator``, and adds it back.

    ``inflation`` multiplies the variance, for the error of slopes that were fitted to this data.
    """

    _uses_covariates = True

    def __init__(
        self, estimator: Any, slopes: np.ndarray, inflation: float = 1.0, *, freq: Any = None
    ) -> None:
        self.estimator = estimator
        self.slopes = slopes
        self.inflation = inflation
        self.freq = freq

    def _fit(self, data: Segment) -> Any:
        self._centre = data.X.mean(axis=0)
        self.estimator_, state = fit_member(self.estimator, self._rest(data))
        self._n_warmup = self.estimator_._n_warmup
        return state

    def _effect(self, data: Segment) -> np.ndarray:
        return ((data.X - self._centre) * self.slopes).sum(axis=1)

    def _rest(self, data: Segment) -> Segment:
        layout = replace(data.layout, names=[], categories={})
        return replace(data, y=data.y - self._effect(data), X=data.X[:, :0], layout=layout)

    def _ahead(self, data: Segment, origins: np.ndarray, horizon: int) -> np.ndarray:
        return self._effect(data)[origins[:, None] + np.arange(horizon)]

    def _advance(self, state: Any, data: Segment) -> Any:
        return self.estimator_._advance(state, self._rest(data))

    def _forecast(self, state: Any, data: Segment, origins: np.ndarray, horizon: int) -> np.ndarray:
        rest = self.estimator_._forecast(state, self._rest(data), origins, horizon)
        return rest + self._ahead(data, origins, horizon)

    def _distribution(
        self, state: Any, data: Segment, origins: np.ndarray, horizon: int
    ) -> Distribution:
        rest = self.estimator_._distribution(state, self._rest(data), origins, horizon)
        stretch = self.inflation**0.5
        offset = self._ahead(data, origins, horizon) + (1 - stretch) * rest.mean
        return Mapped(rest, lambda rows, values: stretch * values + offset[rows, None])
