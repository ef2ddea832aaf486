"""The public estimator."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags

from skts.adjust.bounds import stated_bounds
from skts.base import Adjustment, BaseForecaster, Director, Runner
from skts.base.adjustment import Parts, total
from skts.base.members import Members
from skts.base.parts import with_seasons
from skts.base.recipe import recipe_of
from skts.base.steps import flatten
from skts.distributions import Distribution
from skts.hints import Freq, SeriesId, TableLike
from skts.history import Data, History, Needs, Panel, Record
from skts.pipeline import inspection, routing
from skts.pipeline.engines import make_engine, needs_of
from skts.pipeline.fit_options import FitOptions
from skts.pipeline.joint_engine import JointEngine
from skts.pipeline.lag_engine import LagEngine
from skts.pipeline.level_effects import EffectEngine
from skts.pipeline.parts import split
from skts.pipeline.regressors import quantile_levels
from skts.preprocessing.differencer import Differencer
from skts.preprocessing.lags import LagFeaturizer
from skts.seasons.periods import suggested_seasons
from skts.validation import all_or_nothing, as_list, check_fraction, check_int, check_length


class _WeightsIfRegressor:
    """Hides ``sample_weight`` where the last step is a forecaster, since tools look for it."""

    def __init__(self, fit: Callable[..., Any]) -> None:
        self.fit = fit

    def __get__(self, model: "PipelineForecaster | None", owner: type) -> Any:
        weighs = model is None or model._member is None
        return (self.fit if weighs else BaseForecaster.fit).__get__(model, owner)


class PipelineForecaster(BaseForecaster):
    """Run a stock ``Pipeline`` on the series, and forecast many steps in the series' own units.

    Steps before the ``LagFeaturizer`` transform the series, and are undone on the way out. Later
    steps and the regressor see the lag table with the covariates joined on. If the last step is a
    forecaster, all earlier steps transform the series. With neither, the pipeline regresses on the
    covariates alone. With several targets, the table holds the lags of all.

    Parameters
    ----------
    estimator : Pipeline, regressor or forecaster
        What to run. Nested pipelines are flattened.
    covariates : transformer, optional
        Applied to the covariates, as a frame indexed by time, such as a ``CalendarFeaturizer``.
        It may also name the time column or the series id. A level that fit never saw is missing.
    past_covariates : list of str, optional
        Columns of ``X`` that are known only up to the origin. They pass the series steps, except
        a function such as a log, and are lagged like the series. A category gives 0/1 columns.
        For ``"recursive"`` they are forecast along with it.
    strategy : {"recursive", "direct"}, default="recursive"
        Feed each forecast back as a lag, or fit a model for each step ahead.
    max_horizon : int, optional
        For ``"direct"``, the furthest step.
    scale_by_origin : bool, default=False
        Measure each row's lags and target from its latest lag, in units of the lags' standard
        deviation. Any regressor can then follow a trend, and learn from series of any size.
    validation_fraction : float, default=0.1
        The share of the rows, the last in time, on which LightGBM, XGBoost or CatBoost stops
        early if it is set to.
    series_id : str or list of str, optional
        The columns that name each row's series. One regressor then learns from all the series,
        and the series steps are fitted to each. So is a forecaster, unless it has a ``series_id``.
    missing_rows : {"unknown", "zero"}, default="unknown"
        What a step with no row means. ``"zero"`` suits a table of sales.
    freq : str or offset, optional
        The frequency, if it is not the commonest step; ``"rows"`` makes each row a step.

    Attributes
    ----------
    estimator_ : Pipeline or forecaster
        The fitted steps. For many series it has no series steps, and for ``"direct"`` it ends in
        the model of the first step.
    regressors_ : list
        The fitted regressor; for ``"direct"``, one for each step unless one serves all: a network,
        or a regressor of several outputs if there are no covariates, weights, holes or table steps.
        With several targets, each step has one for each, unless a network serves all.
    table_columns_ : list of str
        The columns of the lag table.
    effects_ : Series or DataFrame
        With a step such as a ``Differencer``, each covariate's slope on the level of the series as
        that step gets it; a row for each of many series. The last step learns what is left.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.pipeline import make_pipeline
    >>> from skts import Differencer, LagFeaturizer, PipelineForecaster
    >>> pipe = make_pipeline(Differencer(), LagFeaturizer(2), Ridge())
    >>> PipelineForecaster(pipe).fit(None, range(0, 20, 2)).forecast(2).tolist()
    [20.0, 22.0]
    """

    _engine: Any
    _options: FitOptions | None = None
    """What ``fit`` was given besides the data, for as long as it runs."""

    def __init__(
        self,
        estimator: BaseEstimator,
        *,
        covariates: BaseEstimator | None = None,
        past_covariates: Sequence[Any] | None = None,
        strategy: str = "recursive",
        max_horizon: int | None = None,
        scale_by_origin: bool = False,
        validation_fraction: float = 0.1,
        series_id: SeriesId = None,
        missing_rows: str = "unknown",
        freq: Freq = None,
    ) -> None:
        self.estimator = estimator
        self.covariates = covariates
        self.past_covariates = past_covariates
        self.strategy = strategy
        self.max_horizon = max_horizon
        self.scale_by_origin = scale_by_origin
        self.validation_fraction = validation_fraction
        self.series_id = series_id
        self.missing_rows = missing_rows
        self.freq = freq

    @_WeightsIfRegressor
    def fit(
        self, X: TableLike, y: TableLike, sample_weight: TableLike = None, **params: Any
    ) -> Self:
        """Fit the pipeline to a series.

        Parameters
        ----------
        X : None, times, array or frame
            When each row is, and its covariates. A column that is ``y`` is left out.
        y : Series or array of shape (n_rows,)
            The series. NaN marks a missing value.
        sample_weight : array of shape (n_rows,), optional
            The weight of each row as a target, for a regressor that takes weights.
        **params
            For the ``fit`` of a step after the lags, as ``<step>__<name>``; with no prefix, for
            the regressor. An ``eval_set`` may hold later rows of ``X`` and ``y``.

        Returns
        -------
        self
        """
        if not params:
            return self._fit_rows(X, y, sample_weight)
        Director(self).fit_recipe(recipe_of(X, y), y, has_params=True)  # Refuses earlier steps.
        parts, size = split(self.estimator), len(np.asarray(y))
        if sample_weight is not None:
            params = params | {"sample_weight": sample_weight}
        routed = routing.route(self.estimator, parts, params)
        options = FitOptions(params=routed, by_row=routing.pop_by_row(routed, size))
        validation = routing.pop_validation_rows(routed.get(parts.final[0], {}), X)
        with all_or_nothing(self):
            # Pass the rows' numbers as weights, so that they are sorted along with the data.
            # routing.in_data_order then uses them to sort the parameters that go by row.
            numbers = np.arange(1, size + 1) if options.by_row else None
            history, data = History.of_rows(self, X, y, self._needs, numbers)
            if validation is not None:
                record = Record.of_training(history, data, self._needs)[0]
                options.validation = inspection.with_rows(self, record, *validation)[1:]
            self._options = options
            Director(self).fit_history(history, data)
            del self._options
        return self

    def make_table(self, X: TableLike, y: TableLike, step: int = 1) -> tuple[pd.DataFrame, Any]:
        """Give the features and target that the fitted regressor sees, as for SHAP.

        Parameters
        ----------
        X, y
            Rows of the training data or later ones, as for ``update``. The model is unchanged.
        step : int, default=1
            For ``"direct"``, the step ahead whose model is meant.

        Returns
        -------
        features : DataFrame
            The table after the last transformer, indexed by the series and time of the target.
            Rows with no target, or too short a history, are left out.
        target : Series or DataFrame
            After the series steps; a column for each step if one model serves all.

        Examples
        --------
        >>> from sklearn.linear_model import Ridge
        >>> from sklearn.pipeline import make_pipeline
        >>> from skts import LagFeaturizer, PipelineForecaster
        >>> model = PipelineForecaster(make_pipeline(LagFeaturizer(2), Ridge()))
        >>> model.fit(None, [1, 2, 4, 8]).make_table(None, [1, 2, 4, 8])[0]
           y_lag_2  y_lag_1
        2      1.0      2.0
        3      2.0      4.0
        """
        fitted = self._fitted_record()
        if self._member is not None:
            raise ValueError("The pipeline ends in a forecaster, which reads no table.")
        check_int("step", step, 1, getattr(self._inner, "max_horizon", None) or 1)
        record, data, chosen = inspection.with_rows(self, fitted, X, y)
        engine = Director(self).with_new_series(fitted, Panel.of(data)).model._engine
        if isinstance(engine, EffectEngine):
            data, engine = engine.removed(data)[0], engine.inner
        model, rows = engine.examples(data, chosen, step - 1)
        return inspection.as_frames(model, rows, data, record)

    def get_metadata_routing(self) -> Any:
        """Give scikit-learn's metadata request, which includes those of the steps after the lags.

        Returns
        -------
        MetadataRequest
        """
        return routing.with_requests_of_steps(super().get_metadata_routing(), self.estimator)

    def _choose_adjustments(self, data: Data) -> list[Adjustment]:
        """A step bends the forecasts, but only this knows the time of a value that is outside."""
        return [*stated_bounds(self.estimator)]

    def _fit(self, data: Data) -> Any:
        parts = split(self.estimator)
        state: Any
        self._engine = engine = make_engine(self, parts, data)
        if isinstance(engine, Members):
            state = engine.fit([self._of_one_series()], Panel.of(data))
            self._n_warmup = engine.n_warmup
            return state
        longest, fix = data.lengths.max(), "use fewer lags and differences"
        options = replace(
            self._options or FitOptions(),
            validation_fraction=check_fraction("validation_fraction", self.validation_fraction),
            memory=getattr(self.estimator, "memory", None),
            scale_by_origin=self.scale_by_origin,
            require_length=partial(check_length, self, longest, fix=fix),
        )
        data, options = routing.in_data_order(data, options, parts.final[0])
        state = engine.fit(parts, data, options)
        self._n_warmup = engine.n_warmup
        if isinstance(data, Panel) and self._member is None:
            # A series shorter than the warm-up is still forecast, by what the model has learnt from
            # the others. So is any new series, for which the last entry stands.
            self._n_warmup = np.ones(len(data.ids) + 1, np.intp)
            self._n_warmup[data.series[data.lengths >= engine.n_warmup]] = engine.n_warmup
        return state

    def _of_one_series(self) -> Self:
        return clone(self).set_params(series_id=None)

    def _advance(self, state: object, data: Data) -> Any:
        return self._engine.advance(state, data)

    def _forecast(self, state: object, data: Data, origins: np.ndarray, horizon: int) -> np.ndarray:
        return self._engine.forecast(state, data, origins, horizon)

    def _distribution(
        self, state: object, data: Data, origins: np.ndarray, horizon: int
    ) -> Distribution:
        return self._engine.distribution(state, data, origins, horizon)

    def _parts(self, state: object, data: Data, origins: np.ndarray, horizon: int) -> Parts:
        """The seasons are those that the lags, the differences or the last step can see."""
        reach, steps = np.max(self._n_warmup), split(self.estimator).series
        if self._member is not None or self.covariates is not None:
            reach = max(reach, data.layout.season_length())
        periods = [round(m) for m in suggested_seasons(data.layout.times) if round(m) <= reach]
        lags = [lag for _, x in steps if isinstance(x, Differencer) for lag in as_list(x.lag)]
        periods = periods or sorted(set(lags))
        parts = with_seasons(partial(super()._parts, state), periods, data, origins, horizon)
        if self.covariates is None or len(parts) == 1:
            return parts
        # Features of the dates may hold holidays too, which cannot be told from the seasons.
        return {"level": parts.pop("level"), "calendar": total(parts)}

    def _with_series(self, data: Panel) -> Self:
        model = copy(self)
        if isinstance(self._engine, Members):
            model._engine = self._engine.with_series([self._of_one_series()], data)
        else:
            model._engine = self._engine.with_series(split(self.estimator), data)
        if self._member is not None:
            model._n_warmup = model._engine.n_warmup
        return model

    def _for_scenario(self) -> Self:
        if not isinstance(self._inner, JointEngine | LagEngine) or self._inner.max_horizon:
            return super()._for_scenario()
        model, inner = copy(self), copy(self._inner)
        inner.is_scenario = True
        model._engine = inner if self._engine is self._inner else replace(self._engine, inner=inner)
        return model

    @property
    def estimator_(self) -> Any:
        if isinstance(self._engine, Members):
            raise AttributeError("Each series has its own model; PerSeriesForecaster shows them.")
        steps = inspection.fitted_steps(self._engine, split(self.estimator), self._record)
        return Pipeline(steps) if isinstance(self.estimator, Pipeline) else steps[-1][1]

    @property
    def regressors_(self) -> list[Any]:
        return [model.regressor for model in self._inner.models]

    @property
    def table_columns_(self) -> list[str]:
        return list(self._inner.models[0].columns.names)

    @property
    def effects_(self) -> pd.Series | pd.DataFrame:
        if not isinstance(self._engine, EffectEngine):
            raise AttributeError("effects_ needs covariates, a step with memory, and one model.")
        return inspection.effects(self._engine, self._record)

    @property
    def _inner(self) -> Any:
        """The engine that holds the last step."""
        return self._engine.inner if isinstance(self._engine, EffectEngine) else self._engine

    # What the base class asks of a model follows from the last step.

    @property
    def _member(self) -> BaseForecaster | None:
        """The last step, if it is a forecaster."""
        steps = flatten(self.estimator)
        return steps[-1][1] if steps and isinstance(steps[-1][1], BaseForecaster) else None

    @property
    def _reads_targets(self) -> bool:  # type: ignore[override]
        return any(isinstance(step, LagFeaturizer) for _, step in flatten(self.estimator))

    @property
    def _has_intervals(self) -> bool:
        if self._member is not None:
            return Runner(self._member).has_intervals
        return any(quantile_levels(step) is not None for _, step in flatten(self.estimator)[-1:])

    @property
    def _needs(self) -> Needs:
        return needs_of(self)

    def __sklearn_tags__(self) -> Tags:
        tags, steps = super().__sklearn_tags__(), [step for _, step in flatten(self.estimator)]
        if steps and hasattr(steps[-1], "__sklearn_tags__") and is_regressor(steps[-1]):
            # Differencing data that is no series only adds noise.
            differences = any(hasattr(step, "transform_after") for step in steps)
            poor = get_tags(steps[-1]).regressor_tags.poor_score
            tags.regressor_tags.poor_score = differences or poor
        return tags
