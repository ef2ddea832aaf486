"""The public methods of every forecaster."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from skts.arrays import NEVER, distinct, marked
from skts.base.adjustment import Parts
from skts.base.director import Director
from skts.base.explaining import Explainer, Splitter
from skts.base.later_dates import pass_on_holidays
from skts.base.methods import IfIntervals, through_steps
from skts.base.model import ForecastModel, State
from skts.base.monitoring import Monitor
from skts.base.recipe import source_of
from skts.base.results import Levels, asked_levels, id_order
from skts.base.runner import Runner
from skts.base.steps import nested
from skts.base.targets import Targets, forget_fit, has_targets, scenario
from skts.clock import read_target
from skts.clock.rows import without_empty_rows
from skts.hints import Ids, Seed, TableLike
from skts.history import Data, Panel, Record
from skts.history.record import Request
from skts.history.states import is_bulky
from skts.history.table import OnMissing
from skts.storage.form import to_stored_form
from skts.validation import (
    MAX_HORIZON,
    all_or_nothing,
    check_cells,
    check_int,
    check_length,
    check_quantiles,
    interval_levels,
    read_seed,
)

_USUAL_LEVELS = (0.1, 0.5, 0.9)


class BaseForecaster(RegressorMixin, ForecastModel[State]):
    """A regressor for which ``y`` is the series, and ``X`` says when and what is known ahead.

    This class validates the input, keeps the clock and provides the public methods. A subclass
    stores its parameters, ``freq`` among them, and supplies arithmetic on a
    :class:`~skts.history.Segment`: ``_fit``, ``_advance``, ``_forecast`` and, for intervals,
    ``_simulate`` or ``_distribution``.

    The *state* is whatever the model needs to know about the steps before a segment. It is never
    changed in place. None is the initial state: the segment then begins at the series' first
    value, which is observed.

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

    _n_fitted = NEVER
    """The number of series before ``update`` brought others."""
    _needs_spare_rows = False
    """Whether it refuses data that has hardly more rows than covariates."""
    _max_horizon: int | None = None
    _pipeline: Any = None
    """After series steps in a bare ``Pipeline``, the ``PipelineForecaster`` that answers."""
    _targets: Targets | None = None
    """After a fit to several targets, what answers for them."""
    _trained_on: tuple[Data, Any]
    """The data and the state of a member of another forecaster."""

    def fit(self, X: TableLike, y: TableLike) -> Self:
        """Fit the model to a series.

        Parameters
        ----------
        X : None, times, array or frame
            When each row is, and its covariates. A column that is ``y`` is left out.
        y : Series, frame or array of shape (n_rows,) or (n_rows, n_targets)
            The series. NaN marks a missing value. With several columns, ``targets_`` names them,
            and every result has an axis or a column level for them.

        Returns
        -------
        self
        """
        return self._fit_rows(X, y, None)

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Later dates in ``holidays``, at any depth, count with no new fit."""
        dated = [name for name in params if name.rpartition("__")[2] == "holidays"]
        old = self.get_params() if dated and self.__sklearn_is_fitted__() else {}
        super().set_params(**params)
        for name in old.keys() & dated:
            pass_on_holidays(self, name, old[name])
        return self

    def _fit_rows(self, X: TableLike, y: TableLike, sample_weight: TableLike) -> Self:
        if has_targets(y):
            Targets.fit(self, X, y, sample_weight).show_on(self)
        elif self._targets is None:
            Director(self).fit_rows(X, y, sample_weight)
        else:
            with all_or_nothing(self):
                forget_fit(self)
                Director(self).fit_rows(X, y, sample_weight)
        return self

    @through_steps
    def predict(self, X: TableLike) -> np.ndarray:
        """Forecast rows after the data, and give one-step fitted values for rows of the data.

        Parameters
        ----------
        X : times, array or frame
            The rows, in any order.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return Director(self).predict_rows(X, None, None)[:, 0]

    @IfIntervals
    @through_steps
    def predict_interval(self, X: TableLike, coverage: float = 0.9) -> np.ndarray:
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
        return Director(self).predict_rows(X, None, interval_levels(coverage))[:, 1:]

    @IfIntervals
    @through_steps
    def predict_quantiles(
        self, X: TableLike, quantiles: Sequence[float] = _USUAL_LEVELS
    ) -> np.ndarray:
        """Give quantiles for each row.

        Parameters
        ----------
        X : times, array or frame
            The rows, as for ``predict``.
        quantiles : sequence of float, default=(0.1, 0.5, 0.9)
            The levels, each between 0 and 1.

        Returns
        -------
        ndarray of shape (n_rows, n_quantiles)
        """
        return Director(self).predict_rows(X, None, check_quantiles(quantiles))[:, 1:]

    @through_steps
    def forecast(
        self, horizon: int, X: TableLike = None, *, history: TableLike = None, series: Ids = None
    ) -> pd.Series:
        """Forecast the next steps.

        Parameters
        ----------
        horizon : int
            The number of steps.
        X : array or frame, optional
            The covariates of those steps and, with ``history``, of its steps too.
        history : Series or array, optional
            Another series to continue, with the fitted parameters.
        series : list, optional
            The ids to forecast, if not all; tuples for several keys. ``X`` needs only their rows.

        Returns
        -------
        Series
            Indexed by time; for many series, by series and time.
        """
        values, index, name = Director(self).forecast_ahead(
            check_int("horizon", horizon), X, history, None, series
        )
        return pd.Series(values[:, 0], index, name=name, copy=False)

    @IfIntervals
    @through_steps
    def forecast_interval(
        self,
        horizon: int,
        X: TableLike = None,
        coverage: float = 0.9,
        *,
        history: TableLike = None,
        series: Ids = None,
    ) -> pd.DataFrame:
        """Forecast the next steps, with a prediction interval.

        Parameters
        ----------
        horizon : int
            The number of steps.
        X : array or frame, optional
            The covariates of those steps.
        coverage : float, default=0.9
            The chance that the interval holds the value.
        history, series : optional
            Another series to continue, and the ids to forecast, as for ``forecast``.

        Returns
        -------
        DataFrame
            The columns ``forecast``, ``lower`` and ``upper``, indexed as by ``forecast``.
        """
        horizon, levels = check_int("horizon", horizon), interval_levels(coverage)
        values, index, _ = Director(self).forecast_ahead(horizon, X, history, levels, series)
        return pd.DataFrame(values, index, ["forecast", "lower", "upper"])

    @IfIntervals
    @through_steps
    def forecast_quantiles(
        self,
        horizon: int,
        X: TableLike = None,
        quantiles: Sequence[float] = _USUAL_LEVELS,
        *,
        history: TableLike = None,
        series: Ids = None,
    ) -> pd.DataFrame:
        """Forecast quantiles of the next steps. They never cross.

        Parameters
        ----------
        horizon : int
            The number of steps.
        X : array or frame, optional
            The covariates of those steps.
        quantiles : sequence of float, default=(0.1, 0.5, 0.9)
            The levels, each between 0 and 1.
        history, series : optional
            Another series to continue, and the ids to forecast, as for ``forecast``.

        Returns
        -------
        DataFrame
            A column for each level, named by the float, indexed as by ``forecast``.

        Examples
        --------
        >>> from skts import NaiveForecaster
        >>> model = NaiveForecaster().fit(None, [9, 10] * 500)
        >>> model.forecast_quantiles(2).round(1)
              0.1   0.5   0.9
        1000  8.7  10.0  11.3
        1001  8.2  10.0  11.8
        """
        horizon, levels = check_int("horizon", horizon), check_quantiles(quantiles)
        values, index, _ = Director(self).forecast_ahead(horizon, X, history, levels, series)
        return pd.DataFrame(values[:, 1:], index, levels)

    @IfIntervals
    @through_steps
    def forecast_samples(
        self,
        horizon: int,
        X: TableLike = None,
        n_samples: int = 1000,
        random_state: Seed = None,
        *,
        series: Ids = None,
    ) -> pd.DataFrame:
        """Draw whole paths of the next steps, as for the quantiles of a total over a lead time.

        Parameters
        ----------
        horizon : int
            The number of steps.
        X : array or frame, optional
            The covariates of those steps.
        n_samples : int, default=1000
            The number of paths.
        random_state : int, RandomState or Generator, optional
            Gives the same paths again.
        series : list, optional
            The ids to forecast, as for ``forecast``.

        Returns
        -------
        DataFrame
            One path in each column, indexed as by ``forecast``. The paths of different series are
            independent, except in a hierarchy; those of several targets are joint.

        Examples
        --------
        >>> from skts import NaiveForecaster
        >>> model = NaiveForecaster().fit(None, [9, 10] * 500)
        >>> totals = model.forecast_samples(3, n_samples=9999, random_state=0).sum()
        >>> totals.quantile([0.1, 0.9]).round().tolist()
        [25.0, 35.0]
        """
        horizon, n_samples = check_int("horizon", horizon), check_int("n_samples", n_samples)
        rng = read_seed(random_state)
        paths, index = Director(self).sample_ahead(horizon, X, n_samples, rng, series)
        return pd.DataFrame(paths, index, copy=False)

    def forecast_scenario(
        self, fixed: Any, X: TableLike = None, coverage: float | None = None
    ) -> pd.Series | pd.DataFrame:
        """Forecast given some targets or past covariates: for a VAR or a recursive pipeline.

        Parameters
        ----------
        fixed : frame, or dict of lists
            A row for each step to forecast, as for ``update``, with a column for each target or
            past covariate that is fixed. NaN leaves a value free.
        X : array or frame, optional
            The covariates of the same rows.
        coverage : float, optional
            Also give prediction intervals.

        Returns
        -------
        Series or DataFrame
            As from ``forecast`` or, with ``coverage``, from ``forecast_interval``.
        """
        X = X if self._pipeline is None else source_of(X)
        return scenario(self._pipeline or self, self._targets, fixed, X, coverage)

    @through_steps
    def forecast_components(
        self, horizon: int, X: TableLike = None, *, series: Ids = None
    ) -> pd.DataFrame:
        """Split the forecast into its level, seasons, holidays, covariates and so on.

        Parameters
        ----------
        horizon, X, series
            As for ``forecast``.

        Returns
        -------
        DataFrame
            Indexed as by ``forecast``, in the units of ``y``. Each row sums to the forecast. A
            covariate's column has its name, and is 0 where the covariate has its usual value.

        Examples
        --------
        >>> from skts import ETSForecaster
        >>> ETSForecaster(season_length=2).fit(None, [9, 11] * 20).forecast_components(2).round()
            level  season_2
        40   10.0      -1.0
        41   10.0       1.0
        """
        return Explainer(self).explain_ahead(check_int("horizon", horizon), X, series)

    @through_steps
    def predict_components(self, X: TableLike) -> pd.DataFrame:
        """Split the result of ``predict`` as ``forecast_components`` does, for the past too.

        Parameters
        ----------
        X : times, array or frame
            The rows, as for ``predict``.

        Returns
        -------
        DataFrame
            In the order of the rows, and indexed by their series and time.
        """
        return Explainer(self).explain_rows(X)

    @through_steps
    def forecast_origins(
        self,
        origins: Any,
        horizon: int,
        X: TableLike = None,
        y: TableLike = None,
        *,
        coverage: float | None = None,
        quantiles: Sequence[float] | None = None,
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
        quantiles : sequence of float, optional
            Also give these quantiles.

        Returns
        -------
        ndarray of shape (n_origins, horizon)
            With ``coverage`` or ``quantiles``, a last axis holds the forecast, lower and upper,
            and the quantiles. For many series, a first axis follows ``series_ids_``, and a series
            has NaN where it is too short, or if it is not among the further rows.
        """
        record, horizon = self._fitted_record(), check_int("horizon", horizon)
        origins = np.asarray(origins)
        if origins.ndim != 1 or not origins.size or origins.dtype.kind not in "iu":
            raise ValueError("origins must be a non-empty list of whole numbers.")
        check_int("The last origin", max(origins.max(), 0), 0, MAX_HORIZON + np.size(np.asarray(y)))
        clock, levels = record.history.clock, asked_levels(coverage, quantiles)
        check_cells("The forecasts", len(clock.ends) * origins.size * horizon)
        origins, position = distinct(clock.end + origins.astype(np.intp))
        if record.is_lone and origins[0] < record.observed_end[0]:
            seen = max(origins[0] - record.first[0], 0)
            check_length(self, seen, np.max(self._n_warmup), "later origins")
        batch = None if X is None and y is None else Director(self).read(record, X, y, new=True)
        size = len(clock.ends)
        series = np.arange(size)
        if batch is not None and not record.history.zero_filled:
            series = marked(batch.placed.series, size).nonzero()[0]
        on_missing: OnMissing = "not_passed" if batch is None else batch.on_missing("warn")
        request = Request(
            series.repeat(len(origins)), np.tile(origins, len(series)), horizon, None, on_missing
        )
        results = Director(self).run_rolling(record.with_rows(batch), request, levels)
        result = np.full((size, len(origins), *results.shape[1:]), np.nan)
        result[series] = results.reshape(len(series), *result.shape[1:])
        result = result[0 if record.is_lone else id_order(clock.ids, np.arange(size))]
        return result[..., position, :, 0] if levels is None else result[..., position, :, :]

    @IfIntervals
    @through_steps
    def score_anomalies(self, X: TableLike, y: TableLike) -> pd.DataFrame:
        """Say how surprising each new value is, one step ahead. The model stays as it is.

        Parameters
        ----------
        X, y
            Rows, as for ``update``. Gross anomalies are hidden from the forecasts after them.

        Returns
        -------
        DataFrame
            ``y``, ``forecast`` and the two-sided ``p_value``, in the order of the rows.

        Examples
        --------
        >>> from skts import NaiveForecaster
        >>> model = NaiveForecaster().fit(None, [9, 10] * 500)
        >>> model.score_anomalies(None, [11, 30, 10])["p_value"].round(2).tolist()
        [0.32, 0.0, 0.48]
        """
        return Monitor(self).anomalies(X, y)

    @through_steps
    def health(self) -> pd.DataFrame:
        """Say how each series has been forecast since the fit, one step ahead.

        Returns
        -------
        DataFrame
            A row for each series: the number of values ``n``; the ``bias``, as a share of their
            size, positive if forecasts were too high; the ``coverage`` of the 80% interval; the
            ``relative_error``, which is the MAE over that of the better of the naive and seasonal
            naive forecasts; and whether to ``refit``.

        Examples
        --------
        >>> from skts import NaiveForecaster
        >>> model = NaiveForecaster("mean").fit(None, [9, 11] * 50).update(None, [4, 6] * 10)
        >>> model.health()[["n", "bias", "refit"]].values.tolist()
        [[20, 1.0, True]]
        """
        return Monitor(self).health()

    @through_steps
    def locate(self, X: TableLike, y: TableLike = None) -> np.ndarray:
        """Say how many steps after the model's data each row is; 1 is the next step.

        Parameters
        ----------
        X, y
            Rows, as for ``update``.

        Returns
        -------
        ndarray of int, shape (n_rows,)
        """
        record = self._fitted_record()
        return (
            Director(self).read(record, X, y, new=True).placed.steps - record.history.clock.end + 1
        )

    def update(self, X: TableLike, y: TableLike) -> Self:
        """Take in observations without estimating the parameters again.

        Parameters
        ----------
        X : None, times, array or frame
            When each row is, and its covariates.
        y : Series or array of shape (n_rows,)
            The observations. At times that the model has seen, they replace the old ones.
            With several targets, NaN keeps the old value.
            For many series, they may have new ids. With no rows, nothing changes.

        Returns
        -------
        self
        """
        if self._targets is not None:
            self._targets.updated(X, y).show_on(self)
        elif self._pipeline is None:
            Director(self).update_rows(X, y)
        else:
            self._pipeline = copy(self._pipeline).update(source_of(X), y)
        return self

    @through_steps
    def score(self, X: TableLike, y: TableLike, sample_weight: TableLike = None) -> float:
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
        X, y, sample_weight = without_empty_rows(X, y, sample_weight)
        predicted = Director(self).predict_rows(X, y, None)[:, 0]
        actual = read_target(y)[0]
        known = ~np.isnan(actual)
        weight = None if sample_weight is None else np.asarray(sample_weight)[known]
        return r2_score(actual[known], predicted[known], sample_weight=weight)

    @property
    def series_ids_(self) -> pd.Index:
        """The ids of the series, sorted, if the model was fitted to many."""
        model = self._targets.model if self._targets else self._pipeline or self
        ids = Director(model).record.history.clock.ids
        if ids is None or (self._targets and not self._targets.keys):
            raise AttributeError("The model was fitted to one series, so it has no series_ids_.")
        ids = ids[id_order(ids, np.arange(len(ids)))]
        return ids if self._targets is None else ids.droplevel(-1).unique()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        # All take several targets, but this tag's check gives only 11 rows for 10 covariates.
        models = (own for own in nested(self) if isinstance(own, BaseForecaster))
        tags.target_tags.multi_output = not any(own._needs_spare_rows for own in models)
        # scikit-learn's test data is not a series: only its covariates can predict it.
        tags.regressor_tags.poor_score = not self._needs.covariates
        return tags

    @cached_property
    def _record(self) -> Record:
        """``fit`` sets this. A member of another forecaster makes it only if it is used alone."""
        if "_trained_on" not in vars(self):
            raise AttributeError("Each series has its own model; PerSeriesForecaster shows them.")
        data, state = self._trained_on
        record = Record.of_member(Panel.of(data), self._needs)
        return record.after(record.data(), state)

    def __sklearn_is_fitted__(self) -> bool:
        return any(
            name in vars(self) for name in ("_record", "_trained_on", "_pipeline", "_targets")
        )

    def _fitted_record(self) -> Record:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        if (record := self._record).state is None:  # It was not stored.
            data = record.data()
            self._record = record.after(data, Runner(self).advance(None, record.view(data)))
        return self._record

    def __getstate__(self) -> dict[str, Any]:
        """A state far larger than the data, as ARIMA's for a long season, is not stored."""
        own = dict(vars(self))
        if (record := own.get("_record")) and is_bulky(
            record.state, record.observed_end - record.first
        ):
            own["_record"] = replace(record, state=None)
        return to_stored_form(own)

    # A model whose series depend on each other overrides these, which see a whole request.

    def _run(self, record: Record, request: Request, levels: Levels) -> np.ndarray:
        """Results of shape (pair, step, 1 + level)."""
        state, data, origins = record.window(request)
        return Runner(self).results(state, record.view(data), origins, int(request.horizon), levels)

    def _explain(self, record: Record, request: Request) -> Parts:
        """The parts of the forecasts, each of shape (pair, step)."""
        state, data, origins = record.window(request)
        splitter = Splitter(record, request.series)
        return splitter.split(
            Runner(self), state, record.view(data), origins, request.horizon
        ).parts

    def _draw(
        self, record: Record, request: Request, n_samples: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Random paths, of shape (pair, step, path)."""
        state, data, origins = record.window(request)
        distribution = Runner(self).distribution_across_holes(
            state, record.view(data), origins, request.horizon
        )
        return distribution.samples(n_samples, rng).swapaxes(1, 2)
