"""Any forecaster, behind some adjustments."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from skts.base import Adjustment, Runner
from skts.base.adjustment import Parts
from skts.base.wrapper import Wrapper, fit_member
from skts.distributions import Distribution
from skts.hints import Freq
from skts.history import Data, Needs, Panel
from skts.validation import ParameterError


class Adjusted(Wrapper[object]):
    """Forecasts what ``adjustments`` leave of a series with ``estimator``, and puts them back."""

    def __init__(
        self, estimator: BaseEstimator, adjustments: Sequence[Adjustment], *, freq: Freq = None
    ) -> None:
        self.estimator = estimator
        self.adjustments = adjustments
        self.freq = freq

    @property
    def _needs(self) -> Needs:
        if any(adjustment.reads_covariates for adjustment in self._checked_adjustments()):
            return super()._needs._replace(covariates=True, categories=True, text=True)
        return super()._needs

    def _checked_adjustments(self) -> Sequence[Adjustment]:
        given = self.adjustments
        if not (isinstance(given, Sequence) and all(isinstance(x, Adjustment) for x in given)):
            raise ParameterError(
                f"adjustments must be a list of instances, such as [Floor()]; got {given!r}."
            )
        return given

    def _choose_adjustments(self, data: Data) -> list[Adjustment]:
        return [copy(adjustment) for adjustment in self.adjustments]

    def _fit(self, data: Data) -> object:
        self.estimator_, state = fit_member(self.estimator, data)
        self._n_warmup = Runner(self.estimator_).n_warmup
        # That state stops at the last value, and an adjustment may hide a closed day after it.
        return state if data.ends_are_observed else self._advance(None, data)

    def _with_series(self, data: Panel) -> Self:
        self.estimator_ = Runner(self.estimator_).with_series(data)
        self._n_warmup = Runner(self.estimator_).n_warmup
        return self

    def _advance(self, state: object, data: Data) -> object:
        return Runner(self.estimator_).advance(state, data)

    def _forecast(self, state: object, data: Data, origins: np.ndarray, horizon: int) -> np.ndarray:
        return Runner(self.estimator_).forecast(state, data, origins, horizon)

    def _distribution(
        self, state: object, data: Data, origins: np.ndarray, horizon: int
    ) -> Distribution:
        return Runner(self.estimator_).distribution(state, data, origins, horizon)

    def _parts(self, state: object, data: Data, origins: np.ndarray, horizon: int) -> Parts:
        return Runner(self.estimator_).parts(state, data, origins, horizon)
