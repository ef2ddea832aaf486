"""A separate model for each of many series."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from skts.base import BaseForecaster, Runner
from skts.base.adjustment import Parts
from skts.base.members import Members
from skts.base.wrapper import Wrapper
from skts.compose.batched_members import BatchedMembers
from skts.distributions import Distribution
from skts.estimator import quick_clone, unwrap_search
from skts.hints import Freq, SeriesId
from skts.history import Data, Panel
from skts.validation import check_jobs


class PerSeriesForecaster(Wrapper):
    """Fit one copy of a forecaster to each series of a long frame.

    Parameters
    ----------
    estimator : forecaster, or a search over one
        The model for each series.
    series_id : str or list of str, optional
        The columns or index levels that name each row's series. None means one series.
    n_jobs : int, optional
        The joblib workers that fit the series, in batches. They are threads for the models that
        fit a whole batch in compiled code: ETS, Theta, ``ARIMARegressor`` and the intermittent one.
    fallback : forecaster, optional
        Answers for a series where ``estimator`` cannot be fitted. Without one, that is an error
        that names the series.
    missing_rows : {"unknown", "zero"}, default="unknown"
        What a step with no row means. ``"zero"`` suits a table of sales.
    freq : str or offset, optional
        The frequency that all the series share, if it is not the commonest step.

    Attributes
    ----------
    estimators_ : dict
        The model of each id, as it was when it was fitted. ``update`` fits those of new ids.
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
        estimator: BaseEstimator,
        series_id: SeriesId = None,
        n_jobs: int | None = None,
        *,
        fallback: Any = None,
        missing_rows: str = "unknown",
        freq: Freq = None,
    ) -> None:
        self.estimator = estimator
        self.series_id = series_id
        self.n_jobs = n_jobs
        self.fallback = fallback
        self.missing_rows = missing_rows
        self.freq = freq

    @property
    def _models(self) -> list[Any]:
        return [self.estimator] if self.fallback is None else [self.estimator, self.fallback]

    def _fit(self, data: Data) -> np.ndarray:
        for model in map(unwrap_search, self._models):
            if not isinstance(model, BaseForecaster) or Runner(model).needs.series_id is not None:
                raise ValueError(
                    "estimator and fallback must be forecasters of one series, or searches over "
                    f"one; got {model!r}. Put a Pipeline in PipelineForecaster."
                )
        check_jobs(self.n_jobs)
        panel, members = Panel.of(data), Members()
        # A subclass may change the arithmetic, so it is fitted series by series.
        if vars(type(self.estimator)).get("_fits_panels"):
            members = BatchedMembers(quick_clone(self.estimator))
        state = members.fit(self._models, panel, self.n_jobs)
        self._keep(members, panel)
        return state

    def _with_series(self, data: Panel) -> Self:
        self._keep(self._members.with_series(self._models, data, self.n_jobs), data)
        return self

    def _keep(self, members: Members, data: Panel) -> None:
        self._members, self.failures_ = members, members.failures
        self._n_warmup = members.n_warmup if len(data.ids) > 1 else members.n_warmup[0]
        self._ids = data.ids
        self.__dict__.pop("estimators_", None)

    @cached_property
    def estimators_(self) -> dict[Any, BaseForecaster]:
        """The model of each id."""
        numbers = self._members.numbers()
        return dict(zip(self._ids[numbers].tolist(), map(self._members.model, numbers)))

    def _advance(self, state: np.ndarray | None, data: Data) -> np.ndarray:
        return self._members.advance(state, Panel.of(data))

    def _forecast(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> np.ndarray:
        return self._members.forecast(state, Panel.of(data), origins, horizon)

    def _distribution(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> Distribution:
        return self._members.distribution(state, Panel.of(data), origins, horizon)

    def _parts(
        self, state: np.ndarray | None, data: Data, origins: np.ndarray, horizon: int
    ) -> Parts:
        return self._members.parts(state, Panel.of(data), origins, horizon)
