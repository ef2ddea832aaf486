"""The contract that every forecaster keeps."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from skts import intervals
from skts.arrays import distinct
from skts.clock import read_target
from skts.estimator import Estimator
from skts.history import Panel, PanelRecord, Segment, SeriesRecord
from skts.validation import MAX_HORIZON, all_or_nothing, check_cells, check_fraction, check_int


def _gives_intervals(model: "BaseForecaster") -> bool:
    return model._has_intervals


class BaseForecaster(RegressorMixin, Estimator):
    """A regressor for which ``y`` is the series, and ``X`` says when and what is known ahead.

    This class validates the input, keeps the clock and provides the public methods. A subclass
    stores its parameters, ``freq`` among them, and supplies arithmetic on a
    :class:`~skts.history.Segment`: ``_fit``, ``_advance``, ``_forecast`` and, for intervals,
    ``_simulate``.

    The *state* is whatever the model needs to know about the steps before a segment. It is never
    changed in place. A state of None means that the segment opens a series, and then its first
    value is observed.

    Examples
    --------
    >>> import numpy as np
    >>> from skts import BaseForecaster
    >>> class Highest(BaseForecaster):
    ...     def __init__(self, freq=None):
    ...         self.freq = freq
    ...     def _fit(self, data):
    ...         return self._advance(None, data)
    ...     def _advance(self, state, data):
    ...         return self._running(state, data)[-1]
    ...     def _forecast(self, state, data, origins, horizon):
    ...         return np.repeat(self._running(state, data)[origins, None], horizon, axis=1)
    ...     def _running(self, state, data):
    ...         return np.fmax.accumulate(np.append(np.nan if state is None else state, data.y))
    >>> Highest().fit(None, [1, 5, 2]).forecast(2).tolist()
    [5.0, 5.0]
    """

    freq: Any
    _record: Any

    _n_warmup = 1
    """The steps of history that a forecast needs; ``_fit`` may set it."""
    _uses_covariates = False
    _takes_categories = False
    _takes_text = False
    _is_recursive = False
    """Whether the model needs the covariates of a gap, rather than those of observed steps."""

    # The arithmetic that a model supplies.

    def _fit(self, data: Segment) -> Any:
        """Estimate the parameters, and return the state after ``data``, whose ends are observed."""
        raise NotImplementedError

    def _advance(self, state: Any, data: Segment) -> Any:
        """The state after ``data``."""
        raise NotImplementedError

    def _forecast(self, state: Any, data: Segment, origins: np.ndarray, horizon: int) -> np.ndarray:
        """Forecast ``horizon`` rows from each origin, reading ``data.y`` only before it.

        ``origins`` are increasing rows of ``data``, which reaches to the last row forecast.
        The result has shape (n_origins, horizon).
        """
        raise NotImplementedError

    def _simulate(
        self, state: Any, data: Segment, origins: np.ndarray, shocks: np.ndarray
    ) -> np.ndarray:
        """Paths of shape (n_origins, n_paths, horizon), from normal shocks (n_paths, horizon).

        Each origin follows an observed value; a forecast across missing ones starts earlier.
        """
        raise NotImplementedError

    def _bounds(
        self, state: Any, data: Segment, origins: np.ndarray, horizon: int, coverage: float
    ) -> np.ndarray:
        """Interval ends, shape (n_origins, horizon, 2). Override it where there is a formula."""
        return intervals.from_paths(self, state, data, origins, horizon, coverage)

    def _check_interval(self, horizon: int, coverage: float) -> None:
        """Raise if the paths of ``_simulate`` cannot support this interval."""

    @property
    def _has_intervals(self) -> bool:
        return type(self)._simulate is not BaseForecaster._simulate

    @property
    def _freq(self) -> Any:
        return self.freq

    @property
    def _series_id(self) -> Any:
        """The column that names each row's series. If there is one, the data is a Panel."""
        return getattr(self, "series_id", None)

    def _past_columns(self) -> list[Any]:
        """The covariates that are known only up to the origin."""
        return []

    # The public methods.

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the model to a series.

        Parameters
        ----------
        X : None, times, array or frame
            When each row is, and its covariates. A column that is ``y`` is left out.
        y : Series or array of shape (n_rows,)
            The series. NaN marks a missing value.

        Returns
        -------
        self
        """
        return self._fit_rows(X, y, None)

    def predict(self, X: Any) -> np.ndarray:
        """Forecast rows after the data, and give one-step fitted values for rows of the data.

        Parameters
        ----------
        X : times, array or frame
            The rows, in any order.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._fitted_record().predict(self, X, None, None)[:, 0]

    @available_if(_gives_intervals)
    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Give a prediction interval for each row.

        Parameters
        ----------
        X : times, array or frame
            The rows, as for ``predict``.
        coverage : float, default=0.9
            The chance that the interval holds the value.

        Returns
        -------
        ndarray of shape (n_rows, 2)
        """
        coverage = check_fraction("coverage", coverage)
        return self._fitted_record().predict(self, X, None, coverage)[:, 1:]

    def forecast(self, horizon: int, X: Any = None, *, history: Any = None) -> pd.Series:
        """Forecast the next steps.

        Parameters
        ----------
        horizon : int
            The number of steps.
        X : array or frame, optional
            The covariates of those steps and, with ``history``, of its steps too.
        history : Series or array, optional
            Another series to continue, with the fitted parameters.

        Returns
        -------
        Series
            Indexed by time; for many series, by series and time.
        """
        record = self._fitted_record()
        values, index = record.forecast(self, check_int("horizon", horizon), X, history, None)
        return pd.Series(values[:, 0], index, name=record.layout.target, copy=False)

    @available_if(_gives_intervals)
    def forecast_interval(self, horizon: int, X: Any = None, coverage: float = 0.9) -> pd.DataFrame:
        """Forecast the next steps, with a prediction interval.

        Parameters
        ----------
        horizon : int
            The number of steps.
        X : array or frame, optional
            The covariates of those steps.
        coverage : float, default=0.9
            The chance that the interval holds the value.

        Returns
        -------
        DataFrame
            The columns ``forecast``, ``lower`` and ``upper``, indexed as by ``forecast``.
        """
        horizon, coverage = check_int("horizon", horizon), check_fraction("coverage", coverage)
        values, index = self._fitted_record().forecast(self, horizon, X, None, coverage)
        return pd.DataFrame(values, index, ["forecast", "lower", "upper"])

    def forecast_origins(
        self,
        origins: Any,
        horizon: int,
        X: Any = None,
        y: Any = None,
        *,
        coverage: float | None = None,
    ) -> np.ndarray:
        """Forecast from many origins in one pass, leaving the model as it is.

        Parameters
        ----------
        origins : array of int
            How many steps after the model's data each forecast has seen. 0 is the plain
            forecast, and a negative origin lies inside the data.
        horizon : int
            The number of steps from each origin.
        X, y : optional
            Further rows, as for ``update``. A forecast reads ``y`` only before its origin.
        coverage : float, optional
            Also give prediction intervals.

        Returns
        -------
        ndarray of shape (n_origins, horizon)
            With ``coverage``, a last axis holds the forecast, lower and upper. For many series,
            a first axis follows ``series_ids_``.
        """
        record, horizon = self._fitted_record(), check_int("horizon", horizon)
        origins = np.asarray(origins)
        if origins.ndim != 1 or not origins.size or origins.dtype.kind not in "iu":
            raise ValueError("origins must be a non-empty list of whole numbers.")
        check_int("The last origin", max(origins.max(), 0), 0, MAX_HORIZON + np.size(y))
        check_cells("The forecasts", origins.size * horizon)
        if coverage is not None:
            coverage = check_fraction("coverage", coverage)
            if not self._has_intervals:
                raise ValueError(
                    f"This {type(self).__name__} has no intervals. Wrap it in ConformalForecaster."
                )
        origins, order = distinct(origins)
        result = record.forecast_origins(self, origins.astype(np.intp), horizon, X, y, coverage)
        return result[..., order, :, 0] if coverage is None else result[..., order, :, :]

    def locate(self, X: Any, y: Any = None) -> np.ndarray:
        """Say how many steps after the model's data each row is; 1 is the next step.

        Parameters
        ----------
        X, y
            Rows, as for ``update``.

        Returns
        -------
        ndarray of int, shape (n_rows,)
        """
        return self._fitted_record().locate(self, X, y)

    def update(self, X: Any, y: Any) -> Self:
        """Take in observations without estimating the parameters again.

        Parameters
        ----------
        X : None, times, array or frame
            When each row is, and its covariates.
        y : Series or array of shape (n_rows,)
            The observations. At times that the model has seen, they replace the old ones.

        Returns
        -------
        self
        """
        self._record = self._fitted_record().updated(self, X, y)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the R² of ``predict``, skipping missing values of ``y``.

        Parameters
        ----------
        X, y
            The rows, and their true values.
        sample_weight : array of shape (n_rows,), optional
            The weight of each row.

        Returns
        -------
        float
        """
        predicted = self._fitted_record().predict(self, X, y, None)[:, 0]
        actual = read_target(y)[0]
        known = ~np.isnan(actual)
        weight = None if sample_weight is None else np.asarray(sample_weight)[known]
        return r2_score(actual[known], predicted[known], sample_weight=weight)

    @property
    def series_ids_(self) -> pd.Index:
        """The ids of the series, sorted, if the model was fitted to many."""
        return self._record.ids

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_record")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        # scikit-learn's test data is not a series: only its covariates can predict it.
        tags.regressor_tags.poor_score = not self._uses_covariates
        return tags

    # Shared by the records, and by forecasters that hold other forecasters.

    def _fit_rows(self, X: Any, y: Any, sample_weight: Any) -> Self:
        record = SeriesRecord if self._series_id is None else PanelRecord
        with all_or_nothing(self):
            self._record = record.fit(self, X, y, sample_weight)
        return self

    def _fit_segment(self, data: Any) -> Any:
        """Fit as a member of another forecaster, and return the state at the last value."""
        record = PanelRecord if isinstance(data, Panel) else SeriesRecord
        self._record = record.of_segment(self, data)
        return self._record.state

    def _results(
        self, state: Any, data: Segment, origins: np.ndarray, horizon: int, coverage: float | None
    ) -> np.ndarray:
        """Finite forecasts, with a last axis of the forecast and, if asked for, lower and upper."""
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            result = self._forecast(state, data, origins, horizon)[..., None]
            if coverage is not None:
                bounds = intervals.across_gaps(self, state, data, origins, horizon, coverage)
                result = np.concatenate([result, bounds], axis=-1)
        if not np.isfinite(result).all():
            step = np.isfinite(result).all(axis=(0, 2)).argmin() + 1
            raise ValueError(
                f"The forecast of {type(self).__name__} is not finite at step {step}: the model "
                "explodes, or leaves the range of a transform. Use a shorter horizon or a more "
                "stable model."
            )
        return result

    def _fitted_record(self) -> Any:
        if not hasattr(self, "_record"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._record
