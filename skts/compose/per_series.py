"""A separate model for each of many series."""

from typing import Any

import numpy as np

from skts.base import BaseForecaster
from skts.compose.members import Members
from skts.compose.wrapper import Wrapper
from skts.evaluation.fitting import searched
from skts.history import Panel


class PerSeriesForecaster(Wrapper):
    """Fit one copy of a forecaster to each series of a long frame.

    Parameters
    ----------
    estimator : forecaster, or a search over one
        The model for each series.
    series_id : str, optional
        The column or index level that names each row's series. None means one series.
    n_jobs : int, optional
        The joblib workers that fit the series, in batches.
    fallback : forecaster, optional
        Answers for a series where ``estimator`` cannot be fitted. Without one, that is an error
        that names the series.
    freq : str or offset, optional
        The frequency that all the series share, if it is not the commonest step.

    Attributes
    ----------
    estimators_ : dict
        The model of each id, as it was after ``fit``.
    failures_ : dict
        For each id that went to the fallback, the reason.

    Examples
    --------
    >>> import pandas as pd
    >>> from skts import NaiveForecaster, PerSeriesForecaster
    >>> days = pd.date_range("2024-01-01", periods=2)
    >>> X = pd.DataFrame({"shop": ["a", "a", "b", "b"], "day": [*days, *days]})
    >>> model = PerSeriesForecaster(NaiveForecaster("drift"), "shop").fit(X, [1, 2, 10, 20])
    >>> model.forecast(1)
    shop  day
    a     2024-01-03     3.0
    b     2024-01-03    30.0
    dtype: float64
    """

    def __init__(
        self,
        estimator: Any,
        series_id: Any = None,
        n_jobs: int | None = None,
        *,
        fallback: Any = None,
        freq: Any = None,
    ) -> None:
        self.estimator = estimator
        self.series_id = series_id
        self.n_jobs = n_jobs
        self.fallback = fallback
        self.freq = freq

    def _fit(self, data: Any) -> Any:
        for model in self._models:
            if not isinstance(model, BaseForecaster) or model._series_id is not None:
                raise ValueError(
                    "estimator and fallback must be forecasters of one series, or searches over "
                    f"one; got {model!r}. Put a Pipeline in PipelineForecaster."
                )
        self._members, panel = Members(), Panel.of(data)
        state = self._members.fit(self.estimator, panel, self._freq, self.fallback, self.n_jobs)
        self.estimators_ = dict(
            zip(panel.ids[panel.series].tolist(), self._members.models.values())
        )
        self.failures_ = self._members.failures
        self._n_warmup = self._members.n_warmup if data is panel else self._members.n_warmup[0]  # type: ignore[assignment]
        return state

    def _advance(self, state: Any, data: Any) -> Any:
        return self._members.advance(state, Panel.of(data))

    def _forecast(self, state: Any, data: Any, origins: np.ndarray, horizon: int) -> np.ndarray:
        return self._members.forecast(state, Panel.of(data), origins, horizon)

    def _bounds(self, state: Any, data: Any, origins: np.ndarray, *request: Any) -> np.ndarray:
        return self._members.bounds(state, Panel.of(data), origins, *request)

    def _results(self, state: Any, data: Any, origins: np.ndarray, *request: Any) -> np.ndarray:
        return self._members.results(state, Panel.of(data), origins, *request)

    @property
    def _models(self) -> list[Any]:
        given = [self.estimator] if self.fallback is None else [self.estimator, self.fallback]
        return [searched(model) for model in given]
